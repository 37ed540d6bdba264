//! The runtime for Kubernetes operators written in the 1C language. It knows no particular operator.
//!
//! [`Operator::load`] compiles a folder, [`run`] serves operators against a cluster, and
//! [`Package::objects`] gives the objects that run them in a pod. [`check`] needs no cluster.
//!
//! Every call of a handler gets a thread and an interpreter of its own, so calls share nothing but
//! the cluster. An operator reaches the API only as its own user, who has the rights that it declares.

mod admission;
mod api;
mod author;
mod check;
mod clock;
mod compiled;
mod folder;
mod handlers;
mod install;
mod kind;
mod memory;
mod metrics;
mod mirror;
mod patch;
mod probes;
mod reconcile;
mod runaway;
mod runtime;
mod schedule;
mod session;
mod shared;
mod simulation;
mod site;
mod status;
mod target;
#[cfg(test)]
mod tests;
mod timetable;
mod turns;
mod vocabulary;

use cluster::OPERATOR_GROUP as GROUP;
use cluster::object::{list as items, text};
use wording::{Language, Worded};

pub use check::{Report, Tested, check};
pub use clock::Clock;
pub use compiled::Operator;
pub use folder::Files;
pub use install::Package;
pub use runtime::{Options, Placement, run};

/// Why operators cannot be loaded or started. The messages are in Russian.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A module or a metadata file is wrong.
    #[error(transparent)]
    Source(#[from] bsl::Error),
    /// A folder or a setting is wrong.
    #[error("{0}")]
    Invalid(String),
    /// The cluster refused a step of the start.
    #[error("не удалось {step}: {}", cause.message().render(Language::Russian))]
    Cluster {
        /// What was being done.
        step: String,
        /// The answer.
        cause: cluster::ApiError,
    },
}

/// The one of `known`, each a Russian and an English name with a space between, that `word` spells.
fn spelled<'k>(word: &str, known: &[&'k str]) -> Option<&'k str> {
    let loose = |name: &str| bsl::fold(name).replace('ё', "е");
    let word = loose(word);
    let found = known
        .iter()
        .find(|names| names.split(' ').any(|name| loose(name) == word));
    found.map(|names| russian(names))
}

fn russian(names: &str) -> &str {
    names.split(' ').next().unwrap_or(names)
}

/// [`spelled`], or an error that lists the choices.
fn choose<'k>(what: &str, word: &str, known: &[&'k str]) -> bsl::Result<&'k str> {
    spelled(word, known).ok_or_else(|| {
        let names = Vec::from_iter(known.iter().map(|names| russian(names)));
        let error = bsl::Error::new(format!("{what} ({word})"));
        error
            .hint(format!("здесь бывают: {}", names.join(", ")))
            .suggest(word, names)
    })
}

/// Points an error at a name in a program's text, unless it has a place already.
fn placed(program: &bsl::Program, name: &bsl::Name, error: bsl::Error) -> bsl::Error {
    match name.place() {
        Some(place) => error.at(&program.sources()[place.module as usize], place.offset),
        None => error,
    }
}

/// An error with its causes, without those that an outer message already quotes.
fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    causes
        .map(ToString::to_string)
        .fold(error.to_string(), |said, cause| {
            if said.contains(&cause) {
                said
            } else {
                format!("{said}: {cause}")
            }
        })
}

/// The first 16 hex digits of a SHA-256.
fn short_hash(text: &str) -> String {
    hex::encode(&<sha2::Sha256 as sha2::Digest>::digest(text)[..8])
}
