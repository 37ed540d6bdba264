//! Adding and removing files of a FAT32 volume so that the power may fail at any write.
//!
//! FAT has no journal, so the order of writes does its job. A file's content is on the disk before
//! its clusters are taken, and they are taken before a folder names them; a removal goes the other
//! way. A cut can then only leave clusters that nothing names, which the next change takes back.

use std::collections::btree_map::{BTreeMap, Entry};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;

use wording::message;

const SECTOR: u64 = 512;
const END_OF_CHAIN: u32 = 0x0fff_ffff;

/// A device that writes each sector whole, and in any order until it is flushed.
pub trait Disk: FileExt {
    fn settle(&self) -> io::Result<()>;
}

impl Disk for std::fs::File {
    fn settle(&self) -> io::Result<()> {
        self.sync_data()
    }
}

pub struct Volume<D> {
    disk: D,
    /// Where each copy of the allocation table starts.
    tables: Vec<u64>,
    /// Where the first cluster, number 2, starts.
    data: u64,
    cluster_size: u64,
    clusters: u64,
    root: u32,
    summary: u64,
}

type Folder<'a, 'b, D> = fatfs::Dir<'a, Draft<'b, D>>;

impl<D: Disk> Volume<D> {
    pub fn open(disk: D) -> io::Result<Self> {
        let mut boot = [0; SECTOR as usize];
        disk.read_exact_at(&mut boot, 0)?;
        let field = |offset: usize, size: usize| number(&boot[offset..][..size]);
        let (cluster_size, table_size) = (field(13, 1) * SECTOR, field(36, 4) * SECTOR);
        let start = |copy| field(14, 2) * SECTOR + copy * table_size;
        let data = start(field(16, 1));
        let clusters = (field(32, 4) * SECTOR).saturating_sub(data);
        let clusters = clusters.checked_div(cluster_size).unwrap_or(0) + 2;
        let is_fat32 = field(11, 2) == SECTOR && field(22, 2) == 0 && field(16, 1) > 0;
        if !is_fat32 || !(3..=table_size / 4).contains(&clusters) {
            return Err(io::Error::other(message!("slots-not-fat")));
        }
        Ok(Self {
            tables: (0..field(16, 1)).map(start).collect(),
            root: field(44, 4) as u32,
            summary: field(48, 2) * SECTOR,
            disk,
            data,
            cluster_size,
            clusters,
        })
    }

    /// The names of the files in `folder`.
    pub fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let names = |root: Folder<D>| {
            let files = root.open_dir(folder)?.iter();
            let files = files.filter(|file| file.as_ref().map_or(true, |file| file.is_file()));
            files.map(|file| Ok(file?.file_name())).collect()
        };
        Ok(self.draft(&[], names)?.0)
    }

    pub fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        self.draft(&[], |root| root.open_file(path)?.read_to_end(&mut content))?;
        Ok(content)
    }

    /// The file appears whole or not at all. One that is already there is removed first.
    pub fn add(&self, path: &str, content: &[u8]) -> io::Result<()> {
        self.remove(path)?;
        let table = self.take_back_lost_clusters()?;
        let ((), mut sectors) =
            self.draft(&table, |root| root.create_file(path)?.write_all(content))?;
        let folders = sectors.split_off(&self.data);
        self.disk.settle()?;
        self.write_together(&sectors)?;
        self.write_in_turn(&folders)
    }

    pub fn remove(&self, path: &str) -> io::Result<()> {
        let ((), mut sectors) = match self.draft(&[], |root| root.remove(path)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            outcome => outcome?,
        };
        self.write_in_turn(&sectors.split_off(&self.data))?;
        self.write_together(&sectors)
    }

    fn write_together(&self, sectors: &Sectors) -> io::Result<()> {
        for (offset, sector) in sectors {
            self.disk.write_all_at(sector, *offset)?;
        }
        self.disk.settle()
    }

    /// A long name can lie across two sectors of its folder.
    fn write_in_turn(&self, sectors: &Sectors) -> io::Result<()> {
        sectors.iter().try_for_each(|(offset, sector)| {
            self.disk.write_all_at(sector, *offset)?;
            self.disk.settle()
        })
    }

    /// Does `work`, and gives the sectors that it wants changed. Only clusters that are free in
    /// `table` are written at once.
    fn draft<T>(
        &self,
        table: &[u32],
        work: impl FnOnce(Folder<D>) -> io::Result<T>,
    ) -> io::Result<(T, Sectors)> {
        let mut sectors = Sectors::new();
        let draft = Draft {
            volume: self,
            table,
            sectors: &mut sectors,
            position: 0,
        };
        let options = fatfs::FsOptions::new().time_provider(&FirstDay);
        let system = fatfs::FileSystem::new(draft, options)?;
        let outcome = work(system.root_dir())?;
        system.unmount()?;
        // The boot sector was only marked as in use, and unmarked.
        sectors.remove(&0);
        Ok((outcome, sectors))
    }

    /// Frees every cluster that no folder leads to, and gives the allocation table.
    fn take_back_lost_clusters(&self) -> io::Result<Vec<u32>> {
        let read = |start| {
            let mut bytes = vec![0; (self.clusters * 4).next_multiple_of(SECTOR) as usize];
            self.disk.read_exact_at(&mut bytes, start).map(|()| bytes)
        };
        let found = read(self.tables[0])?;
        let found = |cluster: usize| number(&found[cluster * 4..][..4]) as u32;
        let mut table = vec![0; self.clusters as usize];
        (table[0], table[1]) = (found(0), found(1));
        let mut chains = vec![(self.root as usize, true)];
        while let Some((mut cluster, is_folder)) = chains.pop() {
            while cluster >= 2 && table.get(cluster) == Some(&0) {
                // A folder that grew during a cut may end in a cluster that is not yet taken.
                table[cluster] = match found(cluster) {
                    0 => END_OF_CHAIN,
                    next => next,
                };
                if is_folder {
                    chains.extend(self.children(cluster)?);
                }
                cluster = (table[cluster] & END_OF_CHAIN) as usize;
            }
        }

        let mut sectors = Sectors::new();
        for start in &self.tables {
            let mut bytes = read(*start)?;
            let entries = bytes.as_chunks_mut::<4>().0.iter_mut().zip(&table);
            let mut changed = Vec::new();
            for (index, (entry, wanted)) in entries.enumerate() {
                if u32::from_le_bytes(*entry) != *wanted {
                    *entry = wanted.to_le_bytes();
                    changed.push(index * 4 / SECTOR as usize);
                }
            }
            let whole = bytes.as_chunks().0;
            let place = |index: usize| (start + index as u64 * SECTOR, whole[index]);
            sectors.extend(changed.into_iter().map(place));
        }
        // The count of free clusters is only a hint, and all ones mean that it is unknown.
        self.disk.write_all_at(&[0xff; 4], self.summary + 488)?;
        self.write_together(&sectors)?;
        Ok(table)
    }

    /// The first cluster of each thing that this cluster of a folder names, and whether it is a
    /// folder.
    fn children(&self, cluster: usize) -> io::Result<Vec<(usize, bool)>> {
        const LABEL_OR_LONG_NAME: u8 = 0x08;
        const FOLDER: u8 = 0x10;
        let mut bytes = vec![0; self.cluster_size as usize];
        let start = self.data + (cluster as u64 - 2) * self.cluster_size;
        self.disk.read_exact_at(&mut bytes, start)?;
        let entries = bytes.chunks(32).take_while(|entry| entry[0] != 0);
        let named = entries.filter(|entry| entry[0] != 0xe5 && entry[11] & LABEL_OR_LONG_NAME == 0);
        let child = |entry: &[u8]| {
            let first = number(&entry[20..22]) << 16 | number(&entry[26..28]);
            (first as usize, entry[11] & FOLDER != 0)
        };
        Ok(named.map(child).collect())
    }
}

/// The library's own date has month 0, and UEFI refuses to rename a file that bears it.
#[derive(Debug)]
struct FirstDay;

impl fatfs::TimeProvider for FirstDay {
    fn get_current_date(&self) -> fatfs::Date {
        let (year, month, day) = (1980, 1, 1);
        fatfs::Date { year, month, day }
    }

    fn get_current_date_time(&self) -> fatfs::DateTime {
        let time = fatfs::Time {
            hour: 0,
            min: 0,
            sec: 0,
            millis: 0,
        };
        fatfs::DateTime {
            date: self.get_current_date(),
            time,
        }
    }
}

fn number(little_endian: &[u8]) -> u64 {
    (little_endian.iter().rev()).fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// By their offsets.
type Sectors = BTreeMap<u64, [u8; SECTOR as usize]>;

/// The volume as the FAT library sees it, with the writes to what is in use held back.
struct Draft<'a, D> {
    volume: &'a Volume<D>,
    table: &'a [u32],
    sectors: &'a mut Sectors,
    position: u64,
}

impl<D: Disk> Draft<'_, D> {
    /// How much is left of the cluster at the position, if it is a free one.
    fn free_room(&self) -> Option<usize> {
        let offset = self.position.checked_sub(self.volume.data)?;
        let size = self.volume.cluster_size;
        let is_free = self.table.get((offset / size) as usize + 2) == Some(&0);
        is_free.then_some((size - offset % size) as usize)
    }

    /// The start of the sector at the position, and the part of it that `length` bytes cover.
    fn part(&self, length: usize) -> (u64, std::ops::Range<usize>) {
        let within = (self.position % SECTOR) as usize;
        let end = (within + length).min(SECTOR as usize);
        (self.position - within as u64, within..end)
    }
}

impl<D: Disk> Read for Draft<'_, D> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let (start, part) = self.part(bytes.len());
        let bytes = &mut bytes[..part.len()];
        match self.sectors.get(&start) {
            Some(sector) => bytes.copy_from_slice(&sector[part]),
            None => self.volume.disk.read_exact_at(bytes, self.position)?,
        }
        self.position += bytes.len() as u64;
        Ok(bytes.len())
    }
}

impl<D: Disk> Write for Draft<'_, D> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let disk = &self.volume.disk;
        let written = if let Some(room) = self.free_room() {
            disk.write_at(&bytes[..room.min(bytes.len())], self.position)?
        } else {
            let (start, part) = self.part(bytes.len());
            let sector = match self.sectors.entry(start) {
                Entry::Occupied(held) => held.into_mut(),
                Entry::Vacant(place) => {
                    let sector = place.insert([0; _]);
                    disk.read_exact_at(sector, start)?;
                    sector
                }
            };
            sector[part.clone()].copy_from_slice(&bytes[..part.len()]);
            part.len()
        };
        self.position += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<D> Seek for Draft<'_, D> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(step) => self.position.saturating_add_signed(step),
            SeekFrom::End(_) => return Err(io::ErrorKind::Unsupported.into()),
        };
        Ok(self.position)
    }
}
