//! Debian's kernel, the modules that the node needs, and the initramfs.

use std::path::{Path, PathBuf};
use std::process::Command;

use components::{Cache, DebianTree};
use node::{ModuleIndex, layout};
use wording::{Context, Message, ensure, message};

use crate::OwnFiles;
use crate::tree::Tree;

/// What it takes to reach the root under QEMU, Proxmox, VirtualBox, VMware and Hyper-V.
const TO_FIND_THE_ROOT: &str = "squashfs dm_verity blake2b_generic virtio_blk virtio_scsi sd_mod ahci ata_piix nvme \
    vmw_pvscsi mptspi mptsas sym53c8xx hv_storvsc";

/// All else. A name that ends in a slash is a folder.
const TO_RUN: &str = "ext4 overlay vfat nls_cp437 nls_ascii isofs sr_mod crc32c_generic \
    crc32c_intel evdev button virtio_rng virtio_balloon virtio_net e1000 e1000e vmxnet3 hv_netvsc \
    hv_utils softdog i6300esb wdat_wdt veth tun vxlan ip_tables kernel/net/netfilter/ kernel/net/ipv4/netfilter/ \
    kernel/net/ipv6/netfilter/";

pub struct Kernel {
    pub image: PathBuf,
    /// The module folder in a root.
    place: PathBuf,
    /// The modules, here.
    modules: PathBuf,
    /// depmod's output, here.
    lists: PathBuf,
    index: ModuleIndex,
}

impl Kernel {
    pub fn open(cache: &Cache, debian: &DebianTree) -> Result<Self, Message> {
        let all = debian.root.join("usr/lib/modules");
        let first = fs_err::read_dir(&all)?.next();
        let release = first.context(|| message!("kernel-absent"))??.file_name();
        let modules = all.join(&release);
        let lists = cache.entry(&format!("depmod-{}", debian.id), |out| {
            depmod(debian, &modules, out)
        })?;
        let lists = lists.join("lib/modules").join(&release);
        Ok(Self {
            image: debian
                .root
                .join(format!("boot/vmlinuz-{}", release.display())),
            place: Path::new(layout::MODULES).join(&release),
            index: ModuleIndex::read(&lists)?,
            modules,
            lists,
        })
    }

    fn add_modules<'a>(
        &self,
        tree: &mut Tree,
        wanted: impl Iterator<Item = &'a str>,
    ) -> Result<ModuleIndex, Message> {
        let chosen = self
            .index
            .select(wanted)
            .map_err(|name| message!("kernel-no-module", name))?;
        for file in chosen.files() {
            tree.copy(self.place.join(file), &self.modules.join(file), |_| false)?;
        }
        Ok(chosen)
    }

    /// Adds the node's modules and the distro's `extra` ones to a root, with modprobe's indexes.
    pub fn add_to_root<'a>(
        &self,
        root: &mut Tree,
        extra: impl Iterator<Item = &'a str>,
    ) -> Result<(), Message> {
        let own = [TO_FIND_THE_ROOT, TO_RUN]
            .into_iter()
            .flat_map(str::split_whitespace);
        self.add_modules(root, own.chain(extra))?;
        let unused = |path: &Path| path.ends_with("kernel") || path.ends_with("modules.symbols");
        Ok(root.copy(&self.place, &self.lists, unused)?)
    }

    pub fn initramfs(&self, own: &OwnFiles) -> Result<Vec<u8>, Message> {
        let mut tree = Tree::default();
        let chosen = self.add_modules(&mut tree, TO_FIND_THE_ROOT.split_whitespace())?;
        for (name, content) in chosen.lists() {
            tree.text(self.place.join(name), content);
        }
        for (place, source) in own.placed() {
            tree.program(place, source);
        }
        // The kernel starts the executable directly; its arguments set LD_LIBRARY_PATH.
        tree.link(&own.loader, layout::LOADER);
        tree.link("init", layout::EXECUTABLE);
        Ok(tree.to_compressed_cpio()?)
    }
}

/// Runs Debian's depmod through Debian's loader, so that the host needs neither.
fn depmod(debian: &DebianTree, modules: &Path, out: &Path) -> Result<(), Message> {
    let release = modules.file_name().unwrap_or_default();
    let lists = out.join("lib/modules").join(release);
    fs_err::create_dir_all(&lists)?;
    fs_err::os::unix::fs::symlink(modules.join("kernel"), lists.join("kernel"))?;
    for list in [
        "modules.order",
        "modules.builtin",
        "modules.builtin.modinfo",
    ] {
        fs_err::copy(modules.join(list), lists.join(list))?;
    }
    let words = debian.program("sbin/depmod");
    let output = Command::new(&words[0])
        .args(&words[1..])
        .args(["--config=/dev/null", "--basedir"])
        .args([out.as_os_str(), release])
        .output()
        .context(|| message!("kernel-depmod-not-started"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "kernel-depmod-failed", complaint);
    Ok(())
}
