//! What the image policy would refuse of the pods that run now.

use std::collections::BTreeSet;

use cluster::Resource;
use cluster::object::text;
use serde::Serialize;

use super::{Error, Manager};
use crate::image_policy::pins::{self, Pins, Verdict};

/// An image that runs among packages, and that none of them pins.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct UnpinnedImage {
    /// Where it runs.
    pub namespace: String,
    /// What made the pod, or else the pod, as `Kind/name`.
    pub owner: String,
    /// As the pod names it.
    pub image: String,
    /// Those of the namespace.
    pub packages: BTreeSet<String>,
}

impl Manager {
    /// Sorted, and once for all the pods of one owner.
    pub async fn unpinned_images(&self) -> Result<BTreeSet<UnpinnedImage>, Error> {
        let (store, mut pins, mut all) = (&self.store, Pins::default(), BTreeSet::new());
        store
            .list("")
            .await?
            .iter()
            .for_each(|source| pins.note_source(source));
        store
            .list("")
            .await?
            .iter()
            .for_each(|revision| pins.note_revision(revision));
        for (namespace, residents) in pins.residents() {
            for pod in store
                .cluster
                .list_json(&Resource::pods(), &namespace, &[])
                .await?
            {
                let (kind, name) = pins::controller(&pod)
                    .map_or((&pod["kind"], &pod["metadata"]["name"]), |owner| {
                        (&owner["kind"], &owner["name"])
                    });
                let misses = pins::images(&pod)
                    .filter(|(_, image)| pins.judge(&namespace, image) == Verdict::Unpinned);
                all.extend(misses.map(|(_, image)| UnpinnedImage {
                    namespace: namespace.clone(),
                    owner: format!("{}/{}", text(kind), text(name)),
                    image: image.to_owned(),
                    packages: residents.packages.clone(),
                }));
            }
        }
        Ok(all)
    }
}
