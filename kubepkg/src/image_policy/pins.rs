//! Which images are pinned, and what that makes of a pod.

use std::collections::{BTreeMap, BTreeSet};

use cluster::object::{list, text};
use pricelist::image::ImageRef;
use serde_json::Value;

use crate::api::{Revision, Source};

/// The pins of the selected versions, and of every revision that is kept, since a package runs the
/// old version during an upgrade and may go back to it.
#[derive(Default)]
pub struct Pins {
    sources: BTreeMap<String, Version>,
    revisions: BTreeMap<String, Applied>,
}

struct Version {
    version: String,
    build: Option<u32>,
    images: Vec<ImageRef>,
}

struct Applied {
    package: String,
    number: i64,
    is_good: bool,
    namespaces: BTreeSet<String>,
    of: Version,
}

/// The packages in one namespace.
#[derive(Default)]
pub struct Residents {
    pub packages: BTreeSet<String>,
    /// One of them does not say which images it runs.
    pub has_unpinned: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Pinned,
    /// Its tag is pinned, so it is to run under this name.
    Pin(ImageRef),
    Unpinned,
}

fn parse(images: &[String]) -> Vec<ImageRef> {
    images
        .iter()
        .filter_map(|image| image.parse().ok())
        .collect()
}

impl Pins {
    pub fn note_source(&mut self, source: &Source) {
        let spec = &source.spec;
        let version = Version {
            version: spec.version.clone(),
            build: Some(spec.build),
            images: parse(&spec.images),
        };
        self.sources.insert(source.name().to_owned(), version);
    }

    pub fn note_revision(&mut self, revision: &Revision) {
        let spec = &revision.spec;
        let applied = Applied {
            package: spec.package.clone(),
            number: spec.revision,
            is_good: revision.good(),
            namespaces: spec
                .components
                .iter()
                .map(|one| one.namespace.clone())
                .collect(),
            of: Version {
                version: spec.version.clone(),
                build: revision.build(),
                images: parse(&revision.images()),
            },
        };
        self.revisions.insert(revision.name().to_owned(), applied);
    }

    pub fn forget_source(&mut self, name: &str) {
        self.sources.remove(name);
    }

    pub fn forget_revision(&mut self, name: &str) {
        self.revisions.remove(name);
    }

    /// The first release noted no images on a revision, so its source speaks for it while it can.
    fn images_of<'a>(&'a self, applied: &'a Applied) -> &'a [ImageRef] {
        let own = &applied.of;
        let is_same = |source: &&Version| {
            source.version == own.version && (own.build.is_none() || own.build == source.build)
        };
        match self.sources.get(&applied.package).filter(is_same) {
            Some(source) if own.images.is_empty() => &source.images,
            _ => &own.images,
        }
    }

    /// By namespace. What counts of a package is its last good revision, and any that came later.
    pub fn residents(&self) -> BTreeMap<String, Residents> {
        let mut last_good = BTreeMap::<&str, i64>::new();
        for one in self.revisions.values().filter(|one| one.is_good) {
            let number = last_good.entry(&one.package).or_default();
            *number = one.number.max(*number);
        }
        let is_current = |one: &&Applied| last_good.get(&*one.package) <= Some(&one.number);
        let mut all = BTreeMap::<String, Residents>::new();
        for one in self.revisions.values().filter(is_current) {
            let images = self.images_of(one);
            for namespace in &one.namespaces {
                let residents = all.entry(namespace.clone()).or_default();
                residents.packages.insert(one.package.clone());
                residents.has_unpinned |=
                    images.is_empty() || images.iter().any(|image| image.digest.is_none());
            }
        }
        all
    }

    /// Of several pins of one tag, that of the namespace's own newest revision wins.
    pub fn judge(&self, namespace: &str, image: &str) -> Verdict {
        let Ok(mut image) = image.parse::<ImageRef>() else {
            return Verdict::Unpinned;
        };
        let tag = image.tag.take().unwrap_or_else(|| "latest".to_owned());
        let fits = |pin: &ImageRef| {
            (&pin.registry, &pin.repository) == (&image.registry, &image.repository)
                && match image.digest {
                    Some(_) => pin.digest == image.digest,
                    None => pin.digest.is_some() && pin.tag.as_ref() == Some(&tag),
                }
        };
        let applied = self.revisions.values().map(|one| {
            (
                (one.namespaces.contains(namespace), one.number),
                self.images_of(one),
            )
        });
        let selected = self
            .sources
            .values()
            .map(|one| ((false, i64::MAX), &*one.images));
        let found = applied
            .chain(selected)
            .filter_map(|(rank, pins)| Some((rank, pins.iter().find(|pin| fits(pin))?)));
        match found.max() {
            None => Verdict::Unpinned,
            Some(_) if image.digest.is_some() => Verdict::Pinned,
            Some((_, pin)) => Verdict::Pin(pin.clone()),
        }
    }
}

/// Every image that a pod names, with its place as a JSON pointer.
pub fn images(pod: &Value) -> impl Iterator<Item = (String, &str)> {
    let places = [
        ("initContainers", "/image"),
        ("containers", "/image"),
        ("ephemeralContainers", "/image"),
        ("volumes", "/image/reference"),
    ];
    places.into_iter().flat_map(|(field, place)| {
        let entries = list(&pod["spec"][field]).iter().enumerate();
        entries.filter_map(move |(at, entry)| {
            Some((
                format!("/spec/{field}/{at}{place}"),
                text(entry.pointer(place)?),
            ))
        })
    })
}

/// The reference to what made a pod.
pub fn controller(pod: &Value) -> Option<&Value> {
    let mut owners = list(&pod["metadata"]["ownerReferences"]).iter();
    owners.find(|owner| owner["controller"] == true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{ComponentSnapshot, Phase, RevisionSpec};

    fn pinned(name: &str, content: &str) -> String {
        format!("{name}@{}", pricelist::Digest::of(content.as_bytes()))
    }

    fn revision(package: &str, number: i64, phase: Phase, images: &[String]) -> Revision {
        let spec = RevisionSpec {
            package: package.to_owned(),
            revision: number,
            version: format!("{number}.0.0"),
            components: vec![ComponentSnapshot {
                namespace: package.to_owned(),
                ..Default::default()
            }],
            ..Default::default()
        };
        let mut revision = Revision::new(&format!("{package}-{number}"), spec);
        revision.status.phase = phase;
        revision.set_images(images);
        revision
    }

    #[test]
    fn a_tag_gets_the_digest_of_its_own_namespaces_newest_revision() {
        let mut pins = Pins::default();
        for (package, number, content) in [("a", 9, "old"), ("a", 10, "new"), ("b", 11, "other")] {
            pins.note_revision(&revision(
                package,
                number,
                Phase::Applied,
                &[pinned("web:1", content)],
            ));
        }
        let pin = |content| Verdict::Pin(pinned("web:1", content).parse().unwrap());
        assert_eq!(pins.judge("a", "docker.io/library/web:1"), pin("new"));
        assert_eq!(pins.judge("b", "web:1"), pin("other"));
        assert_eq!(pins.judge("a", &pinned("web:any", "old")), Verdict::Pinned);
        for image in [
            "web",
            "web:2",
            "Web:1",
            "",
            &pinned("web:1", "changed"),
            &pinned("example.org/web:1", "new"),
        ] {
            assert_eq!(pins.judge("a", image), Verdict::Unpinned, "{image}");
        }
    }

    #[test]
    fn a_namespace_is_not_held_to_pins_while_a_version_with_unknown_ones_runs() {
        let (mut pins, image) = (Pins::default(), [pinned("web:1", "")]);
        let source = |version: &str| {
            Source::new(
                "a",
                serde_json::from_value(serde_json::json!({"version": version, "images": image}))
                    .unwrap(),
            )
        };
        pins.note_revision(&revision("a", 1, Phase::Applied, &[]));
        pins.note_source(&source("1.0.0"));
        assert!(!pins.residents()["a"].has_unpinned);
        pins.note_source(&source("2.0.0"));
        pins.note_revision(&revision("a", 2, Phase::Applying, &image));
        assert!(pins.residents()["a"].has_unpinned);
        pins.note_revision(&revision("a", 2, Phase::Applied, &image));
        assert!(!pins.residents()["a"].has_unpinned);
    }
}
