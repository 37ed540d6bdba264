//! All Packages with their sources, and what they ask of each other. Nothing here does I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use pricelist::resolve::Installed;
use pricelist::spec::Requirement;
use pricelist::{Constraint, Digest, Version};
use serde_json::json;

use crate::api::{Package, Revision, Source, keys, reason};
use crate::engine::Fault;
use crate::render::{Passed, values};

#[derive(Default, Clone)]
pub struct World(BTreeMap<String, Member>);

/// All that goes by one name.
#[derive(Default, Clone)]
pub struct Member {
    pub package: Option<Arc<Package>>,
    pub source: Option<Arc<Source>>,
    /// Of the source's spec.
    pub digest: String,
    /// The requirements of the chosen variant, less the ignored ones.
    pub needs: Vec<Requirement>,
}

impl Member {
    /// The Package, unless it is being deleted.
    pub fn wanted(&self) -> Option<&Arc<Package>> {
        self.package.as_ref().filter(|package| !package.deleting())
    }

    pub fn provides(&self, name: &str) -> bool {
        self.package
            .as_ref()
            .is_some_and(|package| package.name() == name)
            || self
                .source
                .as_ref()
                .is_some_and(|source| source.spec.provides.iter().any(|provided| provided == name))
    }

    pub fn conflicts(&self) -> &[String] {
        self.source
            .as_ref()
            .map_or(&[], |source| &source.spec.conflicts)
    }

    /// The source, if no repository gave it.
    pub fn hand_written(&self) -> Option<&Arc<Source>> {
        self.source
            .as_ref()
            .filter(|source| source.label(keys::REPOSITORY).is_none())
    }

    /// Whether the controller bought it for others, and keeps its constraint for them.
    pub fn managed(&self) -> bool {
        let package = self.package.as_ref();
        package.is_some_and(|package| {
            package.flag(keys::INSTALL_REQUIREMENTS)
                && package.annotation(keys::DEPENDENCY).is_some()
        })
    }

    /// The requirements of the applied version, less the ignored ones.
    fn running_needs(&self) -> impl Iterator<Item = &Requirement> {
        self.package.iter().flat_map(|package| {
            let requires = package.status.requires.iter();
            requires.filter(|need| !package.spec.ignores(need.target()))
        })
    }

    /// The requirements that bind others' versions. Those of a version that is being left do not,
    /// or two packages could never move together.
    fn binding_needs(&self) -> impl Iterator<Item = &Requirement> {
        let stays = self
            .package
            .as_ref()
            .is_some_and(|package| package.reason() == reason::ROLLED_BACK);
        let running = self.running_needs().filter(move |_| stays);
        running.chain(self.needs.iter().filter(move |_| !stays))
    }

    fn mentions(&self, other: &Self) -> bool {
        let needed = self
            .needs
            .iter()
            .chain(self.running_needs())
            .map(Requirement::target);
        needed
            .chain(self.conflicts().iter().map(String::as_str))
            .any(|name| other.provides(name))
    }
}

/// Whether a version, as a source or a status has it, meets a constraint.
pub fn meets(version: &str, constraint: &str) -> bool {
    let parsed = Version::lenient(version)
        .ok()
        .zip(Constraint::optional(constraint).ok());
    constraint.trim().is_empty()
        || parsed.is_some_and(|(version, constraint)| constraint.matches(&version))
}

impl World {
    pub fn new(packages: Vec<Package>, sources: Vec<Source>) -> Self {
        let mut world = Self::default();
        for package in packages {
            let name = package.name().to_owned();
            world.update(&name, |member| member.package = Some(Arc::new(package)));
        }
        for source in sources {
            let name = source.name().to_owned();
            world.update(&name, |member| member.source = Some(Arc::new(source)));
        }
        world
    }

    pub fn get(&self, name: &str) -> Option<&Member> {
        self.0.get(name)
    }

    pub fn package(&self, name: &str) -> Option<&Arc<Package>> {
        self.get(name)?.package.as_ref()
    }

    pub fn members(&self) -> impl Iterator<Item = (&str, &Member)> {
        self.0.iter().map(|(name, member)| (name.as_str(), member))
    }

    /// Those with a Package that is not being deleted.
    pub fn wanted(&self) -> impl Iterator<Item = (&str, &Member)> {
        self.members()
            .filter(|(_, member)| member.wanted().is_some())
    }

    pub fn update(&mut self, name: &str, change: impl FnOnce(&mut Member)) {
        let member = self.0.entry(name.to_owned()).or_default();
        let before = member.source.clone();
        change(member);
        if before.as_ref().map(Arc::as_ptr) != member.source.as_ref().map(Arc::as_ptr) {
            member.digest = member
                .source
                .as_ref()
                .map(|source| source.spec.digest().to_string())
                .unwrap_or_default();
        }
        member.needs.clear();
        match (&member.package, &member.source) {
            (None, None) => drop(self.0.remove(name)),
            (Some(package), Some(source)) => {
                let needs = source
                    .spec
                    .variant(package.spec.variant())
                    .map(|variant| variant.requirements());
                member.needs.extend(
                    needs
                        .into_iter()
                        .flatten()
                        .filter(|need| !package.spec.ignores(need.target())),
                );
            }
            _ => {}
        }
    }

    /// The packages whose state may depend on this one's.
    pub fn related(&self, name: &str) -> Vec<String> {
        let Some(member) = self.get(name) else {
            return Vec::new();
        };
        let related = self.members().filter(|(other, them)| {
            *other != name && (member.mentions(them) || them.mentions(member))
        });
        related.map(|(other, _)| other.to_owned()).collect()
    }

    /// What other packages ask of this one by its name.
    pub fn demands<'a>(
        &'a self,
        name: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a Requirement)> {
        let needs = self.wanted().flat_map(|(requirer, member)| {
            member.binding_needs().map(move |need| (requirer, need))
        });
        needs.filter(move |(requirer, need)| need.package == name && *requirer != name)
    }

    /// The constraints of all that require it, as one.
    pub fn demanded(&self, name: &str) -> Constraint {
        let constraints = BTreeSet::from_iter(self.demands(name).map(|(_, need)| &need.version));
        let constraints = constraints
            .into_iter()
            .filter_map(|text| Constraint::optional(text).ok());
        constraints.fold(Constraint::default(), |all, one| all.and(&one))
    }

    /// Why moving a package between versions would break one that it satisfies now, if it would.
    pub fn broken_by_move(&self, name: &str, from: &str, to: &str) -> Option<String> {
        let (requirer, need) = self
            .demands(name)
            .find(|(_, need)| meets(from, &need.version) && !meets(to, &need.version))?;
        Some(format!(
            "{requirer} requires {name} {}, so {name} cannot move to {to}",
            need.version
        ))
    }

    /// Why a package cannot go back to a revision: a package that it required is gone or has moved.
    pub fn lacking_for(&self, package: &Package, revision: &Revision) -> Option<String> {
        let (name, version) = (package.name(), &revision.spec.version);
        let mut needs = revision
            .requires()
            .into_iter()
            .filter(|need| !need.package.is_empty() && !package.spec.ignores(&need.package));
        needs.find_map(|Requirement { package: other, version: range, optional, .. }| {
            let state = match self.get(&other).and_then(Member::wanted) {
                None if !optional => "is not installed".to_owned(),
                Some(now) if !meets(&now.status.version, &range) => format!("is at {}", now.status.version),
                _ => return None,
            };
            Some(format!(
                "{name} {version} requires {}, which {state}; to move both, run `kubepkg install {name}@{version} {other}`",
                format!("{other} {range}").trim_end()
            ))
        })
    }

    /// The packages that would lack something if those in `leaving` were gone, each with what it asks for.
    pub fn dependents<'a>(
        &'a self,
        name: &str,
        leaving: &BTreeSet<String>,
    ) -> Vec<(&'a str, &'a Requirement)> {
        let Some(member) = self.get(name) else {
            return Vec::new();
        };
        let staying = || {
            self.wanted()
                .filter(|(other, _)| *other != name && !leaving.contains(*other))
        };
        let needs = staying().flat_map(|(requirer, them)| {
            let dropped = them.running_needs().filter(|old| {
                !them
                    .needs
                    .iter()
                    .any(|need| need.target() == old.target() && !need.optional)
            });
            them.needs
                .iter()
                .chain(dropped)
                .map(move |need| (requirer, need))
        });
        let sole_provider = |capability: &str| {
            member.provides(capability) && !staying().any(|(_, them)| them.provides(capability))
        };
        needs
            .filter(|(_, need)| {
                !need.optional && (need.package == name || sole_provider(&need.capability))
            })
            .collect()
    }

    /// The values that other packages pass to this one. They must agree on those and on its variant.
    pub fn passed(&self, name: &str) -> Result<Passed, Fault> {
        let needs = self
            .wanted()
            .flat_map(|(requirer, member)| member.needs.iter().map(move |need| (requirer, need)));
        let demands = Vec::from_iter(
            needs.filter(|(requirer, need)| need.package == name && *requirer != name),
        );
        let mut passed = Passed::new();
        for (at, (requirer, need)) in demands.iter().enumerate() {
            for (earlier, other) in &demands[..at] {
                let values = need.components.iter().find_map(|(component, own)| {
                    let path = values::disagreement(
                        own.values.as_ref()?,
                        other.components.get(component)?.values.as_ref()?,
                    )?;
                    Some(format!(
                        "the value {} of its component {component}",
                        path.join(".")
                    ))
                });
                let variant = !need.variant.is_empty()
                    && !other.variant.is_empty()
                    && need.variant != other.variant;
                let variant =
                    variant.then(|| format!("its variant: {} or {}", other.variant, need.variant));
                if let Some(matter) = variant.or(values) {
                    return Err(Fault::Refused(
                        reason::CONFLICTING_REQUIREMENTS,
                        format!("{earlier} and {requirer} disagree on {matter}"),
                    ));
                }
            }
            for (component, given) in &need.components {
                if let Some(given) = given.values.as_ref().filter(|given| given.is_object()) {
                    values::merge(passed.entry(component.clone()).or_insert(json!({})), given);
                }
            }
        }
        Ok(passed)
    }

    /// All of it as the resolver takes it.
    pub fn installed(&self) -> Vec<Installed> {
        let describe = |(name, member): (&str, &Member)| {
            let package = member.wanted()?;
            let own = package
                .annotation(keys::DEPENDENCY)
                .is_none()
                .then_some(&package.spec.version);
            let mut spec = member.source.as_ref().map(|source| source.spec.clone());
            // After a rollback the source is ahead of what runs.
            if let Some(spec) = spec.as_mut().filter(|_| {
                package.reason() == reason::ROLLED_BACK && member.hand_written().is_none()
            }) {
                spec.version.clone_from(&package.status.version);
                for variant in &mut spec.variants {
                    variant.depends_on.clear();
                    variant.requires.clone_from(&package.status.requires);
                }
            }
            Some(Installed {
                name: name.to_owned(),
                constraint: own
                    .and_then(|text| Constraint::optional(text).ok())
                    .unwrap_or_default(),
                variant: package.spec.variant.clone(),
                repository: Some(package.spec.repository.clone()).filter(|name| !name.is_empty()),
                ignore: package.spec.ignore_dependencies.clone(),
                fixed: spec.is_some() && package.spec.hold || member.hand_written().is_some(),
                spec,
            })
        };
        self.members().filter_map(describe).collect()
    }
}

pub fn passed_digest(passed: &Passed) -> String {
    if passed.is_empty() {
        String::new()
    } else {
        Digest::of_json(passed).to_string()
    }
}

impl Package {
    /// The reason of its Ready condition; empty until the controller has seen it.
    pub fn reason(&self) -> &str {
        self.status
            .conditions
            .get("Ready")
            .map_or("", |ready| &ready.reason)
    }

    pub fn retry(&self) -> &str {
        self.annotation(keys::RETRY).unwrap_or_default()
    }
}
