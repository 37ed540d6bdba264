//! Putting dm-verity between the root's partition and its file system.

use std::fs::File;
use std::io::{self, BufReader};

use rustix::ioctl::{self, Opcode, Updater};

use super::Machine;
use crate::release::Verity;

/// The size of the kernel's `dm_ioctl`.
const HEADER: usize = 312;
const CREATE: Opcode = ioctl::opcode::read_write::<[u8; HEADER]>(0xfd, 3);
const RESUME: Opcode = ioctl::opcode::read_write::<[u8; HEADER]>(0xfd, 6);
const LOAD_TABLE: Opcode = ioctl::opcode::read_write::<[u8; HEADER]>(0xfd, 9);

/// A `dm_ioctl`, and room for what follows it.
struct Request([u8; 1024]);

impl Request {
    fn new() -> Self {
        const READ_ONLY: u32 = 1;
        let mut request = Self([0; _]);
        let size = request.0.len() as u32;
        let (version, start) = (4, HEADER as u32);
        for (offset, value) in [(0, version), (12, size), (16, start), (28, READ_ONLY)] {
            request.put(offset, &value.to_ne_bytes());
        }
        request.put(48, b"root");
        request
    }

    /// With one `dm_target_spec` and its parameters.
    fn with_target(sectors: u64, parameters: &str) -> Self {
        let mut request = Self::new();
        request.put(20, &1u32.to_ne_bytes());
        request.put(HEADER + 8, &sectors.to_ne_bytes());
        request.put(HEADER + 24, b"verity");
        request.put(HEADER + 40, parameters.as_bytes());
        request
    }

    fn put(&mut self, offset: usize, bytes: &[u8]) {
        self.0[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    fn send<const COMMAND: Opcode>(mut self, control: &File) -> rustix::io::Result<()> {
        // SAFETY: each command takes a `dm_ioctl`, and the kernel touches no more than the size
        // that it states, which is the buffer's.
        #[expect(unsafe_code)]
        unsafe {
            ioctl::ioctl(control, Updater::<COMMAND, _>::new(&mut self.0))
        }
    }
}

/// The root, as it is read through dm-verity. A block that does not match the tree is never given
/// to anyone.
pub struct Root {
    control: File,
    sectors: u64,
    table: String,
}

impl Root {
    const DEVICE: &str = "/dev/dm-0";

    pub fn open(_: &Machine, partition: &str, verity: &Verity) -> io::Result<Self> {
        let (Verity { blocks, hash }, size) = (verity, Verity::BLOCK as u64);
        let control = fs_err::File::open("/dev/mapper/control")?.into_file();
        Request::new().send::<CREATE>(&control)?;
        Ok(Self {
            control,
            sectors: blocks * size / 512,
            table: format!(
                "1 {partition} {partition} {size} {size} {blocks} {blocks} blake2b-256 {hash} -"
            ),
        })
    }

    /// Reads every block, and fails on a damaged one.
    pub fn check(&self) -> io::Result<()> {
        self.load(&self.table)?;
        let mut device = BufReader::with_capacity(1 << 20, File::open(Self::DEVICE)?);
        io::copy(&mut device, &mut io::sink()).map(drop)
    }

    /// The device to mount. The kernel names a damaged block of it on the console, and restarts
    /// the machine.
    pub fn activate(self) -> io::Result<&'static str> {
        self.load(&format!("{} 1 panic_on_corruption", self.table))?;
        Ok(Self::DEVICE)
    }

    fn load(&self, table: &str) -> io::Result<()> {
        Request::with_target(self.sectors, table).send::<LOAD_TABLE>(&self.control)?;
        Ok(Request::new().send::<RESUME>(&self.control)?)
    }
}
