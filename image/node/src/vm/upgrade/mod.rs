//! Upgrades: writing the slot that is not running, and choosing which one boots next.

mod bundle;
mod fat;
pub(super) mod probation;
mod slots;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};

use protocol::Event;
use signing::PublicKey;
use wording::{Context, Message, bail, ensure, message};

use super::disk::Partition;
use super::{Machine, power};
use crate::baked::Baked;
use crate::console;
use crate::layout::{BOOT_PARTITION, ROOT_ARGUMENT};
use crate::release::Slot;
use bundle::Bundle;
pub use bundle::peek;
use slots::{Failure, Slots, Standing};

/// The disk that the machine was booted from. One process at a time has it open.
struct BootDisk {
    running: Slot,
    root: Partition,
    slots: Slots<File>,
}

impl BootDisk {
    fn open() -> Result<Self, Message> {
        let refusal = || message!("slots-sandbox");
        let name = super::argument(ROOT_ARGUMENT).context(refusal)?;
        let running = Slot::ALL.into_iter().find(|slot| slot.partition() == name);
        let root = Partition::named(&name)?.context(refusal)?;
        let boot = root.beside(BOOT_PARTITION)?;
        boot.lock()?;
        Ok(Self {
            running: running.context(refusal)?,
            slots: Slots(fat::Volume::open(boot).context(|| message!("slots-damaged"))?),
            root,
        })
    }

    fn is_good(&self, slot: Slot) -> io::Result<bool> {
        Ok(self.slots.standing(slot)? == Some(Standing::Good))
    }

    /// Whether the running slot has yet to prove itself, with a good one to fall back to.
    fn is_on_probation(&self) -> io::Result<bool> {
        Ok(!self.is_good(self.running)? && self.is_good(self.running.other())?)
    }

    fn spare_root(&self) -> Result<File, Message> {
        ensure!(!self.is_on_probation()?, "slots-on-probation");
        self.root.beside(self.running.other().partition())
    }
}

/// Verifies a bundle and writes it to the slot that is not running, which the next boot tries.
/// Gives its version. A refused bundle changes nothing.
pub fn install(stream: impl Read) -> Result<String, Message> {
    let slot_size = BootDisk::open()?.spare_root()?.seek(io::SeekFrom::End(0))?;
    let baked = Baked::read()?;
    let keys = [&baked.upgrade_key, &crate::settings::current().upgrade_key];
    let keys = keys.into_iter().flatten();
    let node = bundle::Node {
        keys: (keys.map(|pem| PublicKey::from_pem(pem))).collect::<Result<_, _>>()?,
        administrator: Some(baked.administrator()?).filter(|_| !crate::owner::outlasts_the_root()),
        price_list: (baked.purchase)
            .filter(|it| !it.is_offline_only())
            .map(|it| it.url),
        distro: baked.distro,
        version: baked.version,
        time: baked.time,
        slot_size,
    };
    let bundle = Bundle::read(stream, &node, tempfile::tempfile_in("/var/tmp")?)?;
    crate::images::keep_those_of_the_root()?;

    let disk = BootDisk::open()?;
    let mut root = disk.spare_root()?;
    let files = [bundle.kernel.as_slice(), &bundle.initramfs];
    let (version, slot) = (&bundle.release.version, disk.running.other());
    let slots = message!("slots-writing", version, slot);
    console::report(Event::Version { slots });
    (disk.slots).fill(slot, &bundle.release, files, || {
        let mut source = BufReader::with_capacity(1 << 20, &bundle.root);
        io::copy(&mut source, &mut root)?;
        root.sync_all()
    })?;
    Ok(bundle.release.version.to_string())
}

/// Restarts into the other slot if `check` finds this one's root damaged. Only a kept slot with a
/// good one beside it is checked: one on probation falls back at any crash.
pub(super) fn leave_if_damaged(
    machine: &Machine,
    check: impl FnOnce() -> io::Result<()>,
) -> Result<(), Message> {
    let disk = BootDisk::open()?;
    if !(disk.is_good(disk.running)? && disk.is_good(disk.running.other())?) {
        return Ok(());
    }
    bundle::reads_our_state(&disk.slots.release(disk.running.other())?)?;
    if let Err(error) = check() {
        let cause = message!("slots-root-damaged", cause = error);
        machine.console.warn(cause.clone());
        disk.slots.fail(disk.running, &Failure::Because(cause))?;
        power::reset();
    }
    Ok(())
}

/// Has the next boot return to the other slot, and gives its version.
pub fn fall_back() -> Result<String, Message> {
    let disk = BootDisk::open()?;
    let (slots, other) = (&disk.slots, disk.running.other());
    let Some(standing) = slots.standing(other)? else {
        bail!("slots-other-empty");
    };
    let release = slots.release(other)?;
    let version = release.version.to_string();
    ensure!(standing == Standing::Good, "slots-other-unproved", version);
    bundle::reads_our_state(&release)?;
    match disk.is_on_probation()? {
        true => slots.fail(disk.running, &Failure::ByHand)?,
        false => slots.try_next(other)?,
    }
    Ok(version)
}
