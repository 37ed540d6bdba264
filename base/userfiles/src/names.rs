//! Names that Windows takes for something other than a file: a drive, a stream or a device.

use std::io;

use wording::message;

/// Whether Windows can hold a file at this relative path, which has `/` between its parts.
pub fn fits_windows(path: &str) -> bool {
    path.split('/').all(|name| {
        let is_forbidden = |c: char| c < ' ' || r#"<>:"\|?*"#.contains(c);
        !name.contains(is_forbidden) && !name.ends_with(['.', ' ']) && !is_device(name)
    })
}

fn is_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end();
    let stem = stem.to_ascii_uppercase();
    match stem.strip_prefix("COM").or(stem.strip_prefix("LPT")) {
        Some(port) => port.chars().count() == 1 && "123456789¹²³".contains(port),
        None => ["AUX", "CON", "CONIN$", "CONOUT$", "NUL", "PRN"].contains(&&*stem),
    }
}

/// Refuses a relative path from an archive or a server that this system would misread. On Windows,
/// `C:/x` would lead out of any folder that it is joined to.
pub fn check_path(path: &str) -> io::Result<()> {
    match cfg!(windows) && !fits_windows(path) {
        true => Err(io::Error::other(message!("name-not-for-windows", path))),
        false => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drives_streams_and_devices_do_not_fit() {
        for path in [
            "C:/x", "a/b:c", r"a\b", "a./b", "a ", "x/nul", "Aux.yaml", "com1/x",
        ] {
            assert!(!fits_windows(path), "{path}");
        }
        for path in [
            "папка/Мой файл.bsl",
            ".helmignore",
            "common.yaml",
            "com10",
            "null",
        ] {
            assert!(fits_windows(path), "{path}");
        }
    }
}
