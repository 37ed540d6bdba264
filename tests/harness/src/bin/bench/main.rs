//! Benchmarks, each beside a peer in the same run: `bench [GROUP…]`, after building the programs.

mod appliance;
mod infobases;
mod language;
mod operators;
mod packages;
mod publishing;
mod queries;
mod served;
mod tables;
mod workers;

use std::path::Path;
use std::process::ExitCode;

/// A group's name, and what runs it given the path of `1sctl`.
type Group = (&'static str, fn(&Path));

const GROUPS: &[Group] = &[
    ("configmaps", packages::config_maps),
    ("many", packages::many),
    ("templated", packages::templated),
    ("waiting", packages::waiting),
    ("diff", packages::diff),
    ("fleet", packages::fleet),
    ("cnpg", packages::cloudnative_pg),
    ("parity", packages::parity),
    ("index", packages::index),
    ("scale", packages::scale),
    ("idle", packages::idle),
    ("language", language::run),
    ("queries", queries::run),
    ("operator", operators::objects),
    ("check", operators::check),
    ("pods", tables::pods),
    ("window", tables::window),
    ("okno", served::run),
    ("publish", publishing::unchanged),
    ("bundle", publishing::bundle),
    ("bake", appliance::bake),
    ("sandbox", appliance::sandbox),
    ("workers", workers::run),
    ("idle-workers", workers::idle),
    ("infobase", infobases::run),
    ("vm", appliance::vm),
];

fn main() -> ExitCode {
    let ctl = std::env::current_exe().unwrap().with_file_name("1sctl");
    let wanted = Vec::from_iter(std::env::args().skip(1));
    let names = Vec::from_iter(GROUPS.iter().map(|(name, _)| *name));
    if !ctl.exists() || wanted.iter().any(|name| !names.contains(&name.as_str())) {
        eprintln!(
            "run `cargo build --release`, then `bench [{}]`",
            names.join("|")
        );
        return ExitCode::FAILURE;
    }
    for (name, run) in GROUPS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            run(&ctl);
        }
    }
    ExitCode::SUCCESS
}
