//! The files that are inside the three programs. They are here, above all the code, so that a
//! change to a package compiles only this crate.

use include_dir::include_dir;
use operations::BuiltIn;

pub static BUILT_IN: BuiltIn = BuiltIn {
    packages: &include_dir!("$CARGO_MANIFEST_DIR/../../packages"),
    distro: &include_dir!("$CARGO_MANIFEST_DIR/../../image/distros/assnetes"),
    controller_image: option_env!("ASSNETES_CONTROLLER_IMAGE"),
};

// A node and its ingress answer with the codes of their messages, and only Linux builds those crates.
#[cfg(not(target_os = "linux"))]
wording::internal::submit! {
    wording::internal::Catalogue::new("node", &[include_str!(concat!(env!("OUT_DIR"), "/node.ftl"))])
}
#[cfg(not(target_os = "linux"))]
wording::internal::submit! {
    wording::internal::Catalogue::new("ingress", &[include_str!(concat!(env!("OUT_DIR"), "/ingress.ftl"))])
}
