//! Which version a Package gets.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use pricelist::{Constraint, Version};

use super::context::{Standing, Supplies};
use crate::api::{Kind, Package, PackageSpec, Source, keys, reason};
use crate::engine::Fault;
use crate::suppliers::{home, tied};
use crate::world::World;

#[derive(Default)]
pub struct Selection {
    /// The PackageSource to write, if it has to change.
    pub source: Option<Source>,
    /// Why there is no version that fits.
    pub lack: Option<Fault>,
    /// The newest published version, if it is newer than the applied one.
    pub available: String,
    /// Why the publisher withdrew the applied version.
    pub yanked: Option<String>,
}

pub fn owner(package: &Package, group: &str) -> OwnerReference {
    OwnerReference {
        api_version: format!("{group}/v1"),
        kind: PackageSpec::KIND.to_owned(),
        name: package.name().to_owned(),
        uid: package.metadata.uid.clone().unwrap_or_default(),
        controller: Some(true),
        block_owner_deletion: None,
    }
}

pub fn select(world: &World, supplies: &Supplies, package: &Package, group: &str) -> Selection {
    let (name, mut selection) = (package.name(), Selection::default());
    let member = world.get(name).cloned().unwrap_or_default();
    if member.hand_written().is_some() {
        return selection;
    }
    let catalog = supplies.catalog();
    let only = Some(package.spec.repository.as_str())
        .filter(|only| !only.is_empty())
        .or_else(|| home(&member, &catalog, |giver| supplies.0.contains_key(giver)));
    let listed = catalog.listing(name, only);
    let selected = member
        .source
        .as_ref()
        .and_then(|source| Some((source.spec.parsed_version().ok()?, source.spec.build)));
    let current = selected.as_ref().map(|(version, build)| (version, *build));
    if let (Some((_, listing)), Ok(applied)) = (listed, Version::lenient(&package.status.version)) {
        let mut offered = listing
            .versions
            .iter()
            .filter(|entry| entry.yanked.is_none())
            .map(|entry| &entry.version);
        let newer = offered.find(|version| {
            **version > applied && (applied.is_prerelease() || !version.is_prerelease())
        });
        selection.available = newer.map(Version::to_string).unwrap_or_default();
        let running = |entry: &&pricelist::Entry| {
            let selected = current.filter(|now| *now.0 == applied).map(|now| now.1);
            let build = package.status.build.or(selected);
            entry.version == applied && build.is_none_or(|build| build == entry.build)
        };
        selection.yanked = listing
            .versions
            .iter()
            .find(running)
            .and_then(|entry| entry.yanked.clone());
    }
    let refuse = |mut selection: Selection, reason, message: String| {
        selection.lack = Some(Fault::Refused(reason, message));
        selection
    };

    // A repository without an index counts only if it could win the name, or gave the present version.
    let giver = member
        .source
        .as_ref()
        .and_then(|source| source.label(keys::REPOSITORY));
    let mut troubles = String::new();
    for (other, supply) in supplies
        .0
        .iter()
        .filter(|(other, supply)| supply.index.is_none() && only.is_none_or(|only| only == *other))
    {
        let priority = supply.repository.borrow().spec.priority;
        let outranks = listed.is_none_or(|(winner, _)| priority >= winner.priority);
        match &supply.standing {
            Standing::Failed(cause) if outranks && giver == Some(other) => {
                return refuse(
                    selection,
                    reason::VERSION_NOT_AVAILABLE,
                    format!("repository {other}: {cause}"),
                );
            }
            Standing::Failed(cause) => troubles += &format!("; repository {other}: {cause}"),
            _ if outranks => {
                return refuse(
                    selection,
                    reason::PROGRESSING,
                    format!("waiting for the index of the repository {other}"),
                );
            }
            _ => {}
        }
    }
    if supplies.0.is_empty() {
        let message = format!(
            "there is no PackageSource {name} and no repository; add one with `kubepkg repo add`"
        );
        return refuse(selection, reason::SOURCE_NOT_FOUND, message);
    }
    if let Some(tied) = tied(&catalog, name).filter(|_| only.is_none()) {
        let message = format!(
            "the repositories {} each offer a package {name}; name one in spec.repository",
            tied.join(" and ")
        );
        return refuse(selection, reason::VERSION_NOT_AVAILABLE, message);
    }
    let own = match Constraint::optional(&package.spec.version) {
        Ok(constraint) => constraint,
        Err(cause) => return refuse(selection, reason::VERSION_NOT_AVAILABLE, cause.to_string()),
    };
    let reference = owner(package, group);
    let ours = |source: &&Arc<Source>| {
        source
            .metadata
            .owner_references
            .iter()
            .flatten()
            .all(|owner| owner.uid == reference.uid)
    };
    let present = member.source.as_ref().filter(ours);
    let source_of = |repository: &str, entry: &pricelist::Entry| {
        let mut source = Source::new(name, entry.spec.clone());
        source.metadata.resource_version = member
            .source
            .as_ref()
            .and_then(|old| old.metadata.resource_version.clone());
        source.metadata.owner_references = Some(vec![reference.clone()]);
        source.set_label(keys::REPOSITORY, repository);
        source.annotate(keys::SPEC_DIGEST, entry.digest.to_string());
        source
    };
    if present.is_some() && package.spec.hold {
        // After a rollback the source is still that of the version which was left.
        let restored =
            [reason::UPGRADE_ROLLED_BACK, reason::ROLLED_BACK].contains(&package.reason());
        let of_build = |build| package.status.build.is_none_or(|applied| applied == build);
        let running = Version::lenient(&package.status.version)
            .ok()
            .filter(|running| {
                restored
                    && current
                        .is_some_and(|(version, build)| version != running || !of_build(build))
            });
        if let Some((running, (supplier, listing))) = running.zip(listed) {
            let entry = listing
                .versions
                .iter()
                .find(|entry| entry.version == running && of_build(entry.build));
            selection.source = entry.map(|entry| source_of(&supplier.name, entry));
        }
        return refuse(
            selection,
            reason::VERSION_MISMATCH,
            format!("it is held; release it with `kubepkg unhold {name}`"),
        );
    }
    // A withdrawn version stays where it runs, until its owner asks again.
    let leaving = package.annotation(keys::LEAVE) == Some(&member.digest);
    let tolerated = current.filter(|_| present.is_some() && !leaving);
    let pick = |constraint: &Constraint| match package.spec.build.zip(listed) {
        None => catalog
            .select(name, constraint, only, tolerated)
            .map_err(|lack| lack.to_string()),
        Some((build, (supplier, listing))) => listing
            .versions
            .iter()
            .filter(|entry| entry.yanked.is_none() || Some(entry.key()) == tolerated)
            .find(|entry| entry.build == build && constraint.matches(&entry.version))
            .map(|entry| (supplier, entry))
            .ok_or_else(|| {
                format!(
                    "repository {} offers no build {build} of {name} {constraint}",
                    supplier.name
                )
            }),
    };
    let suits_all = |version: &Version| {
        world
            .demands(name)
            .all(|(_, need)| crate::world::meets(version.as_str(), &need.version))
    };
    let (supplier, entry) = match pick(&own) {
        Err(lack) => {
            let stale = supplies
                .0
                .iter()
                .filter(|(_, supply)| supply.index.is_some());
            let stale = stale.filter_map(|(other, supply)| match &supply.standing {
                Standing::Failed(cause) => {
                    Some(format!("; repository {other} was not refreshed: {cause}"))
                }
                _ => None,
            });
            return refuse(
                selection,
                reason::VERSION_NOT_AVAILABLE,
                format!("{lack}{troubles}{}", stale.collect::<String>()),
            );
        }
        Ok(best) if suits_all(&best.1.version) => best,
        Ok(best) => match pick(&own.and(&world.demanded(name))) {
            Ok(fitting) if own.matches(&fitting.1.version) => fitting,
            _ if present.is_some() && current.is_some_and(|(version, _)| own.matches(version)) => {
                return selection;
            }
            _ => best,
        },
    };
    let digest = entry.digest.to_string();
    if present.is_none() || member.digest != digest || giver != Some(&supplier.name) {
        selection.source = Some(source_of(&supplier.name, entry));
    }
    selection
}
