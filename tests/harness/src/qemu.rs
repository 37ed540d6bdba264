//! The emulator that tests use.

/// The words that run Debian 13's QEMU. Before 8.1, QEMU has a race in emulating several cores that
/// now and then crashes a Linux guest, and the machine's own may be that old.
pub fn qemu() -> Vec<String> {
    let mut words = crate::debian_program("qemu-system-x86", "qemu-system-x86_64");
    let usr = words.last().unwrap().replace("/bin/qemu-system-x86_64", "");
    for firmware in ["qemu", "seabios"] {
        words.extend(["-L".to_owned(), format!("{usr}/share/{firmware}")]);
    }
    words
}
