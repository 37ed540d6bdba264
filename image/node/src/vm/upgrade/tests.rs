use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, Cursor, Write};
use std::os::unix::fs::FileExt;

use pricelist::Digest;
use signing::{PrivateKey, Signatures};

use super::bundle::{Bundle, Node};
use super::fat::{Disk, Volume};
use super::slots::{Failure, Slots, Standing};
use crate::release::{self, Manifest, Release, Slot};

fn release(version: u8) -> Release {
    Release {
        format: 1,
        distro: "kassa".to_owned(),
        version: format!("{version}.0.0").parse().unwrap(),
        time: "2026-01-01T00:00:00Z".parse().unwrap(),
        state_formats: vec![1],
        arguments: format!("release={version}"),
        root_size: 4,
        probation_seconds: 900,
    }
}

/// Long enough for its chain to cross a sector of the allocation table.
fn kernel(version: u8) -> Vec<u8> {
    vec![version; 70_000]
}

type Image = BTreeMap<u64, [u8; 512]>;

/// Keeps each batch of sectors that was written between two flushes.
#[derive(Default)]
struct Recorder {
    image: RefCell<Image>,
    batches: RefCell<Vec<Image>>,
    pending: RefCell<Image>,
}

impl FileExt for &Recorder {
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
        let sector = self.image.borrow().get(&(offset / 512)).copied();
        io::Read::read(
            &mut &sector.unwrap_or([0; _])[offset as usize % 512..],
            bytes,
        )
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        let mut image = self.image.borrow_mut();
        let sector = image.entry(offset / 512).or_insert([0; _]);
        let written = (&mut sector[offset as usize % 512..]).write(bytes);
        self.pending.borrow_mut().insert(offset / 512, *sector);
        written
    }
}

impl Disk for &Recorder {
    fn settle(&self) -> io::Result<()> {
        self.batches.borrow_mut().push(self.pending.take());
        Ok(())
    }
}

/// Stands for the root of slot B, in a sector beyond the volume.
const ROOT_B: u64 = 1 << 30;

impl Recorder {
    fn with(image: Image) -> Self {
        let image = image.into();
        Self {
            image,
            ..Self::default()
        }
    }

    fn slots(&self) -> Slots<&Self> {
        Slots(Volume::open(self).unwrap())
    }

    fn upgrade(&self, version: u8) {
        let files = [&kernel(version)[..], b"initramfs"];
        let root = || (self.write_all_at(&[version], ROOT_B)).and_then(|()| self.settle());
        (self.slots().fill(Slot::B, &release(version), files, root)).unwrap();
    }

    /// Chooses as systemd-boot does, requires the choice to be whole, and gives its version.
    fn boot(&self) -> u8 {
        let slots = self.slots();
        let entries = slots.entries().unwrap().into_iter();
        let usable = entries.filter(|entry| entry.standing != Standing::Tried);
        let slot = usable.max().unwrap().slot;
        let found = slots.release(slot).unwrap();
        let version = (1..9).find(|version| release(*version) == found).unwrap();
        let read = |name: &str| slots.0.read(&format!("{}/{name}", slot.folder())).unwrap();
        assert!(read("linux") == kernel(version) && read("initramfs") == b"initramfs");
        assert!(slot == Slot::A || self.image.borrow()[&(ROOT_B / 512)][0] == version);
        for name in slots.0.list(release::ENTRIES).unwrap() {
            let text = slots.0.read(&format!("loader/entries/{name}")).unwrap();
            let is_chosen = name.ends_with(".conf") && name.contains(&format!("-{slot}"));
            assert!(!is_chosen || text == found.entry(slot).as_bytes(), "{name}");
        }
        version
    }

    fn clusters_in_use(&self) -> usize {
        let image = self.image.borrow();
        let boot = image[&0];
        let start = u64::from(u16::from_le_bytes([boot[14], boot[15]]));
        let length = u64::from(u16::from_le_bytes([boot[36], boot[37]]));
        let entries = (image.range(start..start + length)).flat_map(|(_, sector)| sector.chunks(4));
        entries.filter(|entry| *entry != [0; 4]).count()
    }
}

fn baked() -> Image {
    let mut volume = Cursor::new(vec![0; 34 << 20]);
    let options = fatfs::FormatVolumeOptions::new().fat_type(fatfs::FatType::Fat32);
    fatfs::format_volume(&mut volume, options.bytes_per_cluster(512)).unwrap();
    volume.set_position(0);
    let system = fatfs::FileSystem::new(&mut volume, fatfs::FsOptions::new()).unwrap();
    for folder in "loader loader/entries assnetes assnetes/a assnetes/b".split(' ') {
        system.root_dir().create_dir(folder).unwrap();
    }
    let entry = format!("loader/entries/{}", release::FIRST_ENTRY);
    for (path, content) in [
        (&*entry, release(1).entry(Slot::A).into_bytes()),
        ("assnetes/a/linux", kernel(1)),
        ("assnetes/a/initramfs", b"initramfs".into()),
        (
            "assnetes/a/release.json",
            serde_json::to_vec(&release(1)).unwrap(),
        ),
    ] {
        let mut file = system.root_dir().create_file(path).unwrap();
        file.write_all(&content).unwrap();
    }
    system.unmount().unwrap();
    let sectors = (0..).zip(volume.get_ref().as_chunks().0.iter().copied());
    sectors.filter(|(_, sector)| *sector != [0; 512]).collect()
}

/// Every state that a cut could leave while `batches` are written: the small batches with any of
/// their sectors, and the large ones with a half.
fn cuts(mut image: Image, batches: Vec<Image>) -> Vec<Image> {
    let mut states = Vec::new();
    for mut batch in batches {
        batch.retain(|place, sector| image.get(place) != Some(sector));
        let parts = match batch.len() {
            count @ ..=5 => Vec::from_iter(1..1u64 << count),
            _ => vec![0x5555_5555_5555_5555, 0xaaaa_aaaa_aaaa_aaaa, !0],
        };
        for part in parts {
            let written = (batch.iter().enumerate()).filter(|(at, _)| part >> (at % 64) & 1 == 1);
            let mut state = image.clone();
            state.extend(written.map(|(_, sector)| sector));
            states.push(state);
        }
        image.extend(batch);
    }
    states
}

#[test]
fn a_cut_at_any_write_leaves_a_system_to_boot_and_the_next_upgrade_works() {
    let start = baked();
    let disk = Recorder::with(start.clone());
    disk.upgrade(2);
    assert_eq!(disk.boot(), 2);
    let failure = Failure::Because(wording::message!("probation-unsteady"));
    disk.slots().fail(Slot::B, &failure).unwrap();
    assert_eq!(disk.boot(), 1);
    assert_eq!(disk.slots().failure(Slot::B).unwrap(), failure);
    disk.upgrade(3);
    disk.slots().pass(Slot::B).unwrap();
    assert_eq!((disk.boot(), disk.slots().failure(Slot::B)), (3, None));
    let in_use = disk.clusters_in_use();
    disk.slots().try_next(Slot::A).unwrap();
    disk.slots().pass(Slot::A).unwrap();
    assert_eq!(disk.boot(), 1);

    let mut booted = Vec::new();
    for state in cuts(start, disk.batches.take()) {
        let after = Recorder::with(state);
        booted.push(after.boot());
        after.upgrade(4);
        assert_eq!(after.boot(), 4);
        // The entries' folder may have grown, and slot A may have a second entry.
        assert!(after.clusters_in_use() <= in_use + 2);
    }
    assert!(booted.len() > 100, "{}", booted.len());
    booted.dedup();
    assert_eq!(booted, [1, 2, 1, 3, 1]);
}

fn files(release: Release, key: &PrivateKey) -> Vec<(&'static str, Vec<u8>)> {
    let manifest = Manifest {
        release,
        administrator: Some("mine".to_owned()),
        price_list: Some("https://ours".to_owned()),
        kernel: Digest::of("linux"),
        initramfs: Digest::of("initramfs"),
        root: Digest::of("root"),
    };
    let text = serde_json::to_vec(&manifest).unwrap();
    let signature = Signatures::of(&release::signed_text(&text), std::slice::from_ref(key));
    let mut files = vec![
        ("manifest.json", text),
        ("manifest.sig", signature.to_file().into()),
    ];
    files.extend(["linux", "initramfs", "root"].map(|name| (name, name.into())));
    files
}

fn archive(files: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(content.len() as u64);
        (archive.append_data(&mut header, name, &content[..])).unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn only_a_signed_whole_and_newer_bundle_of_this_distro_is_taken() {
    let key = PrivateKey::generate().unwrap();
    let node = Node {
        distro: "kassa".to_owned(),
        version: release(2).version,
        time: release(2).time,
        keys: vec![key.public()],
        administrator: Some("mine".to_owned()),
        price_list: Some("https://ours".to_owned()),
        slot_size: 100,
    };
    let read = |bytes: &[u8]| Bundle::read(bytes, &node, tempfile::tempfile().unwrap());
    let refused = |bytes: &[u8], words: &str| {
        let error = format!("{:#}", read(bytes).err().expect(words));
        assert!(error.contains(words), "{error}");
    };
    let changed = |version, change: fn(&mut Release)| {
        let mut release = release(version);
        change(&mut release);
        archive(&files(release, &key))
    };

    let good = files(release(10), &key);
    let taken = read(&archive(&good)).unwrap();
    assert_eq!(taken.release, release(10));
    assert_eq!(io::read_to_string(taken.root).unwrap(), "root");
    assert!(read(&changed(2, |it| it.time = jiff::Timestamp::MAX)).is_ok());

    refused(&changed(1, |it| it.time = jiff::Timestamp::MAX), "is older");
    refused(&changed(2, |_| ()), "already runs version 2.0.0");
    refused(&changed(3, |it| it.distro.push('2')), "distro kassa2");
    refused(&changed(3, |it| it.state_formats = vec![2]), "formats [2]");
    refused(&changed(3, |it| it.format = 2), "has format 2");
    refused(&changed(3, |it| it.root_size = 101), "the node's slot");
    let strangers = files(release(3), &PrivateKey::generate().unwrap());
    refused(&archive(&strangers), "does not trust");
    refused(&archive(&[&good[..1], &good[2..]].concat()), "not signed");
    for index in 0..good.len() {
        let mut altered = good.clone();
        altered[index].1[2] ^= 1;
        refused(&archive(&altered), "is altered");
    }
    let whole = archive(&good);
    refused(&whole[..whole.len() - 1534], "ends early");
    refused(b"", "not an upgrade bundle");
    refused(&[7; 4096], "not an upgrade bundle");

    let mut other = node;
    let refusal = |node: &Node| {
        let outcome = Bundle::read(&whole[..], node, tempfile::tempfile().unwrap());
        outcome.err().unwrap().to_string()
    };
    other.price_list = Some("https://theirs".to_owned());
    assert!(refusal(&other).contains("off its price list, https://theirs"));
    other.administrator = Some("another".to_owned());
    assert!(refusal(&other).contains("lock you out"));
}
