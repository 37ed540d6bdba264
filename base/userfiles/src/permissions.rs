//! Who may read a new file: by its mode on Unix, and by its access list on Windows.

use std::fs::File;
use std::io;
use std::path::Path;

/// Who may read a new file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Readers {
    /// Whoever the system lets read any new file in that folder.
    Usual,
    /// Only the user who made it.
    Owner,
}

impl Readers {
    /// Makes a file that does not exist yet, and opens it for reading and writing.
    pub(crate) fn create(self, path: &Path) -> io::Result<File> {
        let mut options = fs_err::OpenOptions::new();
        options.read(true).write(true).create_new(true);
        if self == Self::Owner {
            #[cfg(unix)]
            fs_err::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            #[cfg(windows)]
            return create_private(path);
        }
        options.open(path).map(File::from)
    }
}

/// The standard library cannot give a file its access list as it creates it.
#[cfg(windows)]
#[expect(unsafe_code)]
fn create_private(path: &Path) -> io::Result<File> {
    use std::os::windows::ffi::OsStrExt;
    use std::os::windows::io::{HandleOrInvalid, OwnedHandle};

    use winapi::um::fileapi::{CREATE_NEW, CreateFileW};
    use winapi::um::minwinbase::SECURITY_ATTRIBUTES;
    use winapi::um::winnt;
    use windows_permissions::{LocalBox, SecurityDescriptor, utilities};

    let user = utilities::current_process_sid()?;
    // It inherits nothing from the folder, and its one entry allows the user everything.
    let list: LocalBox<SecurityDescriptor> = format!("D:P(A;;FA;;;{})", &*user).parse()?;
    let mut attributes = SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: list.as_ptr().cast(),
        bInheritHandle: 0,
    };
    let name = Vec::from_iter(path.as_os_str().encode_wide().chain([0]));
    // SAFETY: the name ends with a zero, all that is pointed to outlives the call, and nothing
    // else owns the handle.
    let handle = unsafe {
        HandleOrInvalid::from_raw_handle(
            CreateFileW(
                name.as_ptr(),
                winnt::GENERIC_READ | winnt::GENERIC_WRITE,
                winnt::FILE_SHARE_READ | winnt::FILE_SHARE_WRITE | winnt::FILE_SHARE_DELETE,
                &mut attributes,
                CREATE_NEW,
                winnt::FILE_ATTRIBUTE_NORMAL,
                std::ptr::null_mut(),
            )
            .cast(),
        )
    };
    OwnedHandle::try_from(handle)
        .map(File::from)
        .map_err(|_| io::Error::last_os_error())
}
