//! Which repository a package comes from. The commands and the controller go by the same rules.

use pricelist::resolve::{Catalog, RepositoryIndex};

use crate::api::keys;
use crate::graph::Member;

/// The repository that an installed package stays with: the one that gave it. Once that subscription
/// has ended, one that lists the very same version stands in, as a mirror or a new name does.
pub fn origin<'a>(
    member: &'a Member,
    catalog: &'a Catalog,
    subscribed: impl Fn(&str) -> bool,
) -> Option<&'a str> {
    let (package, source) = (member.package.as_ref()?, member.source.as_ref()?);
    let giver = source
        .label(keys::REPOSITORY)
        .filter(|_| package.may_own(&source.metadata))?;
    if subscribed(giver) {
        return Some(giver);
    }
    let successor = catalog.repositories().iter().find(|repo| {
        let listing = repo.index.packages.get(package.published_name());
        let mut entries = listing.into_iter().flat_map(|listing| &listing.versions);
        entries.any(|entry| entry.digest.to_string() == member.digest)
    });
    Some(successor.map_or(giver, |successor| &successor.name))
}

/// The repositories that have an equal claim to a name, if they offer different things under it.
pub fn ambiguous(catalog: &Catalog, package: &str) -> Option<Vec<String>> {
    let (winner, _) = catalog.listing(package, None)?;
    let offer = |repo: &RepositoryIndex| {
        let listing = repo.index.packages.get(package)?;
        Some(listing.latest().map(|entry| entry.digest))
    };
    let equals = catalog.repositories().iter();
    let equals = equals.filter(|other| other.priority == winner.priority && offer(other).is_some());
    let differ = equals.clone().any(|other| offer(other) != offer(winner));
    differ.then(|| equals.map(|other| other.name.clone()).collect())
}
