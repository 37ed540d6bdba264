//! What a cluster follows and runs, for the commands that work on price lists directly.

use pricelist::Version;
use pricelist::bundle::Origin;
use pricelist::seed::Chosen;
use signing::Trust;
use wording::message;

use super::{Error, Manager};
use crate::api::{Repository, keys, reason};

impl Manager {
    /// Its repositories, each with the keys that it believes.
    pub async fn origins(&self) -> Result<Vec<(Origin, Trust)>, Error> {
        let (repositories, mut origins): (Vec<Repository>, _) =
            (self.store.list("").await?, Vec::new());
        for repository in &repositories {
            let origin = Origin {
                name: repository.name().to_owned(),
                url: repository.spec.url.clone(),
                priority: repository.spec.priority,
            };
            origins.push((origin, repository.spec.trusted()?));
        }
        Some(origins)
            .filter(|all| !all.is_empty())
            .ok_or(Error::NoRepositories)
    }

    /// The version of each package. One that is between two versions may run both, and is given twice.
    pub async fn running(&self) -> Result<Vec<Chosen>, Error> {
        let (graph, mut indexes, mut all) = (self.graph().await?, None, Vec::new());
        for (name, member) in graph.members() {
            let (package, source) = match (&member.package, &member.source) {
                (Some(package), Some(source)) => (package, source),
                (Some(package), None) if !package.status.version.is_empty() => {
                    return Err(message!(
                        "running-unlisted",
                        name,
                        version = package.status.version
                    )
                    .into());
                }
                _ => continue,
            };
            let (status, repository) = (&package.status, source.label(keys::REPOSITORY));
            let chosen = |spec| Chosen {
                name: name.to_owned(),
                repository: repository.unwrap_or_default().to_owned(),
                spec,
                variant: package.spec.variant.clone(),
            };
            let build = status.build.unwrap_or(source.spec.build);
            let is_same = (&status.version, build) == (&source.spec.version, source.spec.build);
            let was_left =
                [reason::ROLLED_BACK, reason::UPGRADE_ROLLED_BACK].contains(&package.reason());
            all.extend((is_same || !was_left).then(|| chosen(source.spec.clone())));
            if is_same || status.version.is_empty() {
                continue;
            }
            if indexes.is_none() {
                indexes = Some(self.indexes().await?);
            }
            let entry = indexes
                .as_ref()
                .zip(repository)
                .and_then(|(indexes, repository)| {
                    let (_, listing) =
                        (indexes.catalog).listing(package.published_name(), Some(repository))?;
                    listing.get(&Version::lenient(&status.version).ok()?, build)
                });
            let entry = entry
                .ok_or_else(|| message!("running-unlisted", name, version = status.version))?;
            all.push(chosen(entry.spec.unpacked()));
        }
        Ok(all)
    }
}
