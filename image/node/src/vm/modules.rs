//! Kernel modules. The root has modprobe; the initramfs is too small for it, and reads depmod's
//! lists by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use wording::{Context, Message, message};

use super::Machine;
use crate::children::run_tool;
use crate::console::Console;
use crate::layout::MODULES;

/// depmod's `modules.dep` and `modules.alias`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct ModuleIndex {
    /// For each module, its file and then those that it needs; the last is loaded first.
    files: BTreeMap<String, Vec<String>>,
    /// Patterns of device names, each with its driver.
    aliases: Vec<(String, String)>,
}

fn module_name(file: &str) -> String {
    let base = file.rsplit('/').next().unwrap_or(file);
    base.split('.').next().unwrap_or(base).replace('-', "_")
}

impl ModuleIndex {
    /// Reads the lists in a kernel's module folder.
    pub fn read(folder: &Path) -> std::io::Result<Self> {
        let read = |name| fs_err::read_to_string(folder.join(name));
        Ok(Self::parse(&read("modules.dep")?, &read("modules.alias")?))
    }

    fn parse(dependencies: &str, aliases: &str) -> Self {
        let files = dependencies.lines().filter_map(|line| {
            let words = line.split([':', ' ']).filter(|word| !word.is_empty());
            let files = Vec::from_iter(words.map(str::to_owned));
            Some((module_name(files.first()?), files))
        });
        let aliases = aliases.lines().filter_map(|line| {
            let (pattern, module) = line.strip_prefix("alias ")?.rsplit_once(' ')?;
            Some((pattern.to_owned(), module.to_owned()))
        });
        Self {
            files: files.collect(),
            aliases: aliases.collect(),
        }
    }

    /// The part of the index for `wanted` and all that they need. Each is a module's name, or a
    /// folder such as `kernel/net/netfilter/`. The error is one that matches nothing.
    pub fn select<'a>(&self, wanted: impl IntoIterator<Item = &'a str>) -> Result<Self, &'a str> {
        let mut names = BTreeSet::new();
        for want in wanted {
            let name = want.replace('-', "_");
            let matching = (self.files.iter())
                .filter(|(module, files)| **module == name || files[0].starts_with(want));
            let mut files = matching.flat_map(|(_, files)| files).peekable();
            files.peek().ok_or(want)?;
            names.extend(files.map(|file| module_name(file)));
        }
        let files = self.files.iter().filter(|(name, _)| names.contains(*name));
        let aliases = self.aliases.iter().filter(|(_, name)| names.contains(name));
        Ok(Self {
            files: files
                .map(|(name, files)| (name.clone(), files.clone()))
                .collect(),
            aliases: aliases.cloned().collect(),
        })
    }

    /// Each module's file, relative to the module folder.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.files.values().map(|files| files[0].as_str())
    }

    /// The names and contents of the two lists.
    pub fn lists(&self) -> [(&'static str, String); 2] {
        let dependency = |files: &Vec<String>| format!("{}: {}\n", files[0], files[1..].join(" "));
        let alias = |(pattern, module): &(String, String)| format!("alias {pattern} {module}\n");
        [
            ("modules.dep", self.files.values().map(dependency).collect()),
            ("modules.alias", self.aliases.iter().map(alias).collect()),
        ]
    }

    fn drivers<'a>(&'a self, device: &'a str) -> impl Iterator<Item = &'a str> {
        let matches = move |pattern: &str| {
            // Compiling a pattern is slow under emulation, and its plain start rules most out.
            let plain = pattern.split(['*', '?', '[']).next().unwrap_or_default();
            let glob = || globset::Glob::new(pattern);
            device.starts_with(plain) && glob().is_ok_and(|g| g.compile_matcher().is_match(device))
        };
        let aliases = self
            .aliases
            .iter()
            .filter(move |(pattern, _)| matches(pattern));
        aliases.map(|(_, module)| module.as_str())
    }
}

/// The names of the machine's devices that are not in `seen`, which they are added to.
fn new_devices(seen: &mut BTreeSet<String>) -> Vec<String> {
    let children = |folder: PathBuf| {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        entries.map(|entry| entry.path())
    };
    let devices = children("/sys/bus".into()).flat_map(|bus| children(bus.join("devices")));
    let names = devices.filter_map(|device| std::fs::read_to_string(device.join("modalias")).ok());
    let names = names.map(|name| name.trim().to_owned());
    names
        .filter(|name| !name.is_empty() && seen.insert(name.clone()))
        .collect()
}

/// Loads modules in the initramfs.
pub(super) struct Loader {
    folder: PathBuf,
    index: ModuleIndex,
    loaded: BTreeSet<String>,
    devices: BTreeSet<String>,
}

impl Loader {
    pub(super) fn open(_: &Machine) -> std::io::Result<Self> {
        let folder = Path::new(MODULES).join(&*rustix::system::uname().release().to_string_lossy());
        Ok(Self {
            index: ModuleIndex::read(&folder)?,
            folder,
            loaded: BTreeSet::new(),
            devices: BTreeSet::new(),
        })
    }

    pub(super) fn load(&mut self, module: &str) -> Result<(), Message> {
        const COMPRESSED_FILE: i32 = 4;
        let files = self.index.files.get(module).into_iter().flatten();
        for file in files
            .rev()
            .filter(|file| self.loaded.insert((*file).clone()))
        {
            let content = std::fs::File::open(self.folder.join(file))?;
            match rustix::system::finit_module(content, c"", COMPRESSED_FILE) {
                Err(rustix::io::Errno::EXIST) => {}
                outcome => outcome
                    .map_err(Message::quote)
                    .context(|| message!("machine-module", file))?,
            }
        }
        Ok(())
    }

    pub(super) fn load_for_devices(&mut self, console: &Console) {
        for device in new_devices(&mut self.devices) {
            for driver in Vec::from_iter(self.index.drivers(&device).map(str::to_owned)) {
                if let Err(error) = self.load(&driver) {
                    console.warn(error);
                }
            }
        }
    }
}

/// In the root: loads the drivers of all devices, and of those that they reveal.
pub(super) fn load_drivers(_: &Machine) -> Result<(), Message> {
    run_tool(&["modprobe", "--all", "evdev", "overlay", "ext4"], &[0])?;
    let mut seen = BTreeSet::new();
    loop {
        let devices = new_devices(&mut seen);
        if devices.is_empty() {
            return Ok(());
        }
        let mut words = vec!["modprobe", "--all", "--quiet", "--"];
        words.extend(devices.iter().map(String::as_str));
        // Most devices have no driver in the image, which modprobe counts as a failure.
        run_tool(&words, &[0, 1])?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn index() -> ModuleIndex {
        ModuleIndex::parse(
            "kernel/ata/ahci.ko.xz: kernel/ata/lib-ata.ko.xz\nkernel/ata/lib-ata.ko.xz:\n\
             kernel/snd.ko.xz:\n",
            "# comment\nalias pci:v*d*bc01sc0[56]* ahci\nalias pci:v1* snd\n",
        )
    }

    #[test]
    fn a_selection_has_its_dependencies_and_survives_being_written() {
        let chosen = index().select(["ahci"]).unwrap();
        let files = Vec::from_iter(chosen.files());
        assert_eq!(files, ["kernel/ata/ahci.ko.xz", "kernel/ata/lib-ata.ko.xz"]);
        assert_eq!(index().select(["kernel/ata/"]).unwrap(), chosen);
        let [(_, dependencies), (_, aliases)] = chosen.lists();
        assert_eq!(ModuleIndex::parse(&dependencies, &aliases), chosen);
        assert_eq!(index().select(["lib-ata", "drbd"]), Err("drbd"));
    }

    #[test]
    fn a_device_finds_its_driver() {
        assert_eq!(
            Vec::from_iter(index().drivers("pci:v8086d2922bc01sc06i01")),
            ["ahci"]
        );
        assert_eq!(index().drivers("pci:v8086d2922bc02sc06").count(), 0);
    }
}
