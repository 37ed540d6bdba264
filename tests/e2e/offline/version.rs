use harness::User;

use crate::Programs;

#[test]
fn every_executable_names_its_version() {
    let user = User::new();
    let cyrillic = user.command(env!("CARGO_BIN_EXE_1сctl"), &["версия"]);
    for command in [user.kubepkg(&["version"]), user.ctl(&["version"]), cyrillic] {
        assert!(command.ok().contains(env!("CARGO_PKG_VERSION")));
    }
}
