//! Mounting, with errors that name the place.

use std::ffi::CStr;

use anyhow::Context;
use rustix::fs::StatVfsMountFlags;
use rustix::mount::{self, MountFlags};

/// Mounts a file system that has no device.
pub fn new(kind: &str, target: &str, flags: MountFlags, options: &CStr) -> anyhow::Result<()> {
    fs_err::create_dir_all(target)?;
    mount::mount(kind, target, kind, flags, options)
        .with_context(|| format!("cannot mount {kind} on {target}"))
}

pub fn bind(source: &str, target: &str) -> anyhow::Result<()> {
    mount::mount_bind_recursive(source, target)
        .with_context(|| format!("cannot bind {source} to {target}"))
}

/// Makes `folder` and the mounts directly in it read-only.
pub fn seal_all_under(folder: &str) -> anyhow::Result<()> {
    let inside = fs_err::read_dir(folder)?
        .flatten()
        .map(|entry| entry.path());
    for path in inside
        .filter(|path| !path.is_symlink())
        .chain([folder.into()])
    {
        // A user namespace may add restrictions, but must repeat those that are there.
        let present = rustix::fs::statvfs(&path)?.f_flag;
        let kept = StatVfsMountFlags::NOSUID | StatVfsMountFlags::NODEV | StatVfsMountFlags::NOEXEC;
        let kept = MountFlags::from_bits_truncate((present & kept).bits() as u32);
        match mount::mount_remount(&path, kept | MountFlags::BIND | MountFlags::RDONLY, "") {
            // It is an ordinary file or folder.
            Err(rustix::io::Errno::INVAL) => {}
            outcome => outcome.with_context(|| format!("cannot seal {}", path.display()))?,
        }
    }
    Ok(())
}

/// What every root needs in memory.
pub fn scratch() -> anyhow::Result<()> {
    let plain = MountFlags::NOSUID | MountFlags::NODEV;
    new("tmpfs", "/run", MountFlags::empty(), c"mode=755")?;
    new("tmpfs", "/tmp", plain, c"mode=1777")?;
    new("tmpfs", "/dev/shm", plain, c"mode=1777")?;
    new("devpts", "/dev/pts", MountFlags::NOSUID, c"ptmxmode=0666")?;
    Ok(std::os::unix::fs::symlink("/proc/self/fd", "/dev/fd")?)
}
