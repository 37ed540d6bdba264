//! Mounting, with errors that name the place.

use std::ffi::CStr;

use protocol::Space;
use rustix::fs::StatVfsMountFlags;
use rustix::mount::{self, MountFlags};
use wording::{Context, Message, message};

/// Mounts a file system that has no device.
pub fn new(kind: &str, target: &str, flags: MountFlags, options: &CStr) -> Result<(), Message> {
    fs_err::create_dir_all(target)?;
    mount::mount(kind, target, kind, flags, options)
        .map_err(Message::quote)
        .context(|| message!("mount-failed", kind, target))
}

/// Of the file system that has `path`.
pub fn space(path: impl AsRef<std::path::Path>) -> std::io::Result<Space> {
    let found = rustix::fs::statvfs(path.as_ref())?;
    Ok(Space {
        free: found.f_bavail * found.f_frsize,
        total: found.f_blocks * found.f_frsize,
    })
}

pub fn bind(source: &str, target: &str) -> Result<(), Message> {
    mount::mount_bind_recursive(source, target)
        .map_err(Message::quote)
        .context(|| message!("mount-bind-failed", source, target))
}

/// Makes `folder` and the mounts directly in it read-only.
pub fn seal_all_under(folder: &str) -> Result<(), Message> {
    let inside = fs_err::read_dir(folder)?
        .flatten()
        .map(|entry| entry.path());
    for path in inside
        .filter(|path| !path.is_symlink())
        .chain([folder.into()])
    {
        // A user namespace may add restrictions, but must repeat those that are there.
        let present = rustix::fs::statvfs(&path)
            .map_err(std::io::Error::from)?
            .f_flag;
        let kept = StatVfsMountFlags::NOSUID | StatVfsMountFlags::NODEV | StatVfsMountFlags::NOEXEC;
        let kept = MountFlags::from_bits_truncate((present & kept).bits() as u32);
        match mount::mount_remount(&path, kept | MountFlags::BIND | MountFlags::RDONLY, "") {
            // It is an ordinary file or folder.
            Err(rustix::io::Errno::INVAL) => {}
            outcome => outcome
                .map_err(Message::quote)
                .context(|| message!("mount-seal-failed", path))?,
        }
    }
    Ok(())
}

/// What every root needs in memory.
pub fn scratch() -> Result<(), Message> {
    let plain = MountFlags::NOSUID | MountFlags::NODEV;
    new("tmpfs", "/run", MountFlags::empty(), c"mode=755")?;
    new("tmpfs", "/tmp", plain, c"mode=1777")?;
    new("tmpfs", "/dev/shm", plain, c"mode=1777")?;
    new("devpts", "/dev/pts", MountFlags::NOSUID, c"ptmxmode=0666")?;
    Ok(std::os::unix::fs::symlink("/proc/self/fd", "/dev/fd")?)
}
