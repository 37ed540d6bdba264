//! The files that are inside the three programs. They are here, above all the code, so that a
//! change to a package compiles only this crate.

use include_dir::include_dir;
use operations::BuiltIn;

pub static BUILT_IN: BuiltIn = BuiltIn {
    packages: &include_dir!("$CARGO_MANIFEST_DIR/../../packages"),
    distro: &include_dir!("$CARGO_MANIFEST_DIR/../../image/distros/assnetes"),
};

// A node answers with the codes of its crate's messages, and only Linux builds that crate.
#[cfg(not(target_os = "linux"))]
wording::internal::submit! {
    wording::internal::Catalogue::new("node", &[include_str!(concat!(env!("OUT_DIR"), "/node.ftl"))])
}
