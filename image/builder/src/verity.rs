//! The root's hash tree, in dm-verity's format.
//!
//! The hash is BLAKE2b: on a processor without SHA instructions, as an emulated one is, it costs
//! less than half of what SHA-256 does.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use blake2::{Blake2b256, Digest};
use node::release::Verity;

const BLOCK: u64 = Verity::BLOCK as u64;

/// Writes the tree of the `size` bytes at `start` after them. Gives the size of both together.
pub fn append(disk: &File, start: u64, size: u64) -> io::Result<(Verity, u64)> {
    let blocks = size.div_ceil(BLOCK);
    let mut level = hash_data(disk, start, blocks)?;
    let mut tree = Vec::new();
    while level.len() > Blake2b256::output_size() {
        level.resize(level.len().next_multiple_of(Verity::BLOCK), 0);
        let upper = hash_blocks(&level);
        // The top of the tree comes first.
        tree.splice(..0, std::mem::replace(&mut level, upper));
    }
    disk.write_all_at(&tree, start + blocks * BLOCK)?;
    let hash = hex::encode(level);
    Ok((Verity { blocks, hash }, blocks * BLOCK + tree.len() as u64))
}

fn hash_blocks(bytes: &[u8]) -> Vec<u8> {
    let hashes = bytes.chunks(Verity::BLOCK).map(Blake2b256::digest);
    hashes.flatten().collect()
}

fn hash_data(disk: &File, start: u64, blocks: u64) -> io::Result<Vec<u8>> {
    const AT_ONCE: u64 = 256;
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let share = blocks.div_ceil(threads as u64).max(1);
    let hash_share = |first: u64| {
        let (end, mut hashes, mut buffer) = (blocks.min(first + share), Vec::new(), Vec::new());
        for block in (first..end).step_by(AT_ONCE as usize) {
            buffer.resize((AT_ONCE.min(end - block) * BLOCK) as usize, 0);
            disk.read_exact_at(&mut buffer, start + block * BLOCK)?;
            hashes.extend(hash_blocks(&buffer));
        }
        io::Result::Ok(hashes)
    };
    std::thread::scope(|scope| {
        let firsts = (0..blocks).step_by(share as usize);
        let workers = Vec::from_iter(firsts.map(|first| scope.spawn(move || hash_share(first))));
        let mut all = Vec::new();
        for worker in workers {
            let hashes = worker.join();
            all.extend(hashes.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(all)
    })
}
