//! All Packages with their sources, and what they ask of each other. Nothing here does I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use pricelist::resolve::{Installed, Step};
use pricelist::spec::Requirement;
use pricelist::{Constraint, Digest, Version};
use serde_json::json;
use wording::{Message, message};

use crate::api::{Package, Revision, Source, keys, reason};
use crate::failure::Refusal;
use crate::render::{Passed, values};

#[derive(Default, Clone)]
pub struct PackageGraph {
    members: BTreeMap<String, Member>,
    /// Who provides each name, and who requires it or conflicts with it.
    providers: Index,
    referrers: Index,
}

/// Pairs of a package's or capability's name and a member's.
type Index = BTreeSet<(String, String)>;

/// All that goes by one name.
#[derive(Default, Clone)]
pub struct Member {
    pub package: Option<Arc<Package>>,
    pub source: Option<Arc<Source>>,
    /// Of the source's spec.
    pub digest: String,
    /// The requirements of the chosen variant and the Package's own, less the ignored ones.
    pub needs: Vec<Requirement>,
    /// Stands for what the Package's `valuesFrom` holds, as the controller last saw it.
    pub values_digest: String,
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

    /// Whether its versions, values and conflicts bind the other. A tenant's bind only its own.
    fn has_say_over(&self, other: Option<&Self>) -> bool {
        let account = |member: &Self| member.package.as_ref()?.spec.user();
        account(self).is_none_or(|own| other.and_then(account) == Some(own))
    }

    /// The source, if no repository gave it.
    pub fn hand_written(&self) -> Option<&Arc<Source>> {
        self.source
            .as_ref()
            .filter(|source| source.label(keys::REPOSITORY).is_none())
    }

    /// Whether the controller installed it for others, and keeps its constraint for them.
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

    fn provided(&self) -> impl Iterator<Item = &str> {
        let capabilities = self.source.iter().flat_map(|source| &source.spec.provides);
        let own = self.package.iter().map(|package| package.name());
        own.chain(capabilities.map(String::as_str))
    }

    fn referenced(&self) -> impl Iterator<Item = &str> {
        let needed = self.needs.iter().chain(self.running_needs());
        (needed.map(Requirement::target)).chain(self.conflicts().iter().map(String::as_str))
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

impl PackageGraph {
    pub fn new(packages: Vec<Package>, sources: Vec<Source>) -> Self {
        let mut graph = Self::default();
        for package in packages {
            let name = package.name().to_owned();
            graph.update(&name, |member| member.package = Some(Arc::new(package)));
        }
        for source in sources {
            let name = source.name().to_owned();
            graph.update(&name, |member| member.source = Some(Arc::new(source)));
        }
        graph
    }

    pub fn get(&self, name: &str) -> Option<&Member> {
        self.members.get(name)
    }

    pub fn package(&self, name: &str) -> Option<&Arc<Package>> {
        self.get(name)?.package.as_ref()
    }

    pub fn members(&self) -> impl Iterator<Item = (&str, &Member)> {
        self.members
            .iter()
            .map(|(name, member)| (name.as_str(), member))
    }

    /// Those with a Package that is not being deleted.
    pub fn wanted(&self) -> impl Iterator<Item = (&str, &Member)> {
        self.members()
            .filter(|(_, member)| member.wanted().is_some())
    }

    pub fn update(&mut self, name: &str, change: impl FnOnce(&mut Member)) {
        let mut member = self.members.remove(name).unwrap_or_default();
        let pair = |target: &str| (target.to_owned(), name.to_owned());
        for target in member.provided() {
            self.providers.remove(&pair(target));
        }
        for target in member.referenced() {
            self.referrers.remove(&pair(target));
        }
        let before = member.source.clone();
        change(&mut member);
        if before.as_ref().map(Arc::as_ptr) != member.source.as_ref().map(Arc::as_ptr) {
            member.digest = member
                .source
                .as_ref()
                .map(|source| source.spec.digest().to_string())
                .unwrap_or_default();
        }
        member.needs.clear();
        match (&member.package, &member.source) {
            (None, None) => return,
            (Some(package), Some(source)) => {
                let needs = source
                    .spec
                    .variant(package.spec.variant())
                    .map(|variant| variant.requirements());
                let earlier = package.spec.depends_on.iter().map(|name| Requirement {
                    package: name.clone(),
                    ..Requirement::default()
                });
                let needs = needs.into_iter().flatten().chain(earlier);
                (member.needs).extend(needs.filter(|need| !package.spec.ignores(need.target())));
            }
            _ => {}
        }
        self.providers.extend(member.provided().map(pair));
        self.referrers.extend(member.referenced().map(pair));
        self.members.insert(name.to_owned(), member);
    }

    fn look_up<'a>(
        &'a self,
        index: &'a Index,
        name: &str,
    ) -> impl Iterator<Item = (&'a str, &'a Member)> + use<'a> {
        let [first, end] = [name.to_owned(), format!("{name}\0")].map(|key| (key, String::new()));
        (index.range(first..end)).filter_map(|(_, found)| Some((found.as_str(), self.get(found)?)))
    }

    /// The members that have this name or provide it.
    pub fn providers<'a>(
        &'a self,
        name: &str,
    ) -> impl Iterator<Item = (&'a str, &'a Member)> + use<'a> {
        self.look_up(&self.providers, name)
    }

    /// The other members that require this one or conflict with it.
    pub fn referrers(&self, name: &str) -> BTreeMap<&str, &Member> {
        let provided = self.get(name).into_iter().flat_map(Member::provided);
        let all = (provided.chain([name])).flat_map(|name| self.look_up(&self.referrers, name));
        all.filter(|(other, _)| *other != name).collect()
    }

    /// The same of those with a Package that is not being deleted.
    fn requirers(&self, name: &str) -> impl Iterator<Item = (&str, &Member)> + use<'_> {
        (self.referrers(name).into_iter()).filter(|(_, member)| member.wanted().is_some())
    }

    /// Those of them that have a say over it.
    fn binding_requirers(&self, name: &str) -> impl Iterator<Item = (&str, &Member)> + use<'_> {
        let member = self.get(name);
        (self.requirers(name)).filter(move |(_, them)| them.has_say_over(member))
    }

    /// The other members that this one conflicts with, or that conflict with it.
    pub fn rivals(&self, name: &str) -> impl Iterator<Item = (&str, &Member)> + use<'_> {
        let mut rivals = BTreeMap::new();
        if let Some(member) = self.get(name) {
            rivals = self.referrers(name);
            rivals.retain(|_, them| them.conflicts().iter().any(|one| member.provides(one)));
            rivals.extend(
                member
                    .conflicts()
                    .iter()
                    .flat_map(|one| self.providers(one)),
            );
            rivals.remove(name);
            rivals.retain(|_, them| them.has_say_over(Some(member)));
        }
        rivals.into_iter()
    }

    /// The packages whose state may depend on this one's.
    pub fn related(&self, name: &str) -> Vec<String> {
        let referenced = self.get(name).into_iter().flat_map(Member::referenced);
        let related = (referenced.flat_map(|one| self.providers(one))).chain(self.referrers(name));
        related.map(|(other, _)| other.to_owned()).collect()
    }

    /// A chain of requirements that leads from a package back to it, if there is one.
    pub fn circle<'a>(&'a self, name: &'a str) -> Option<Vec<&'a str>> {
        let (mut seen, mut open) = (BTreeSet::new(), vec![vec![name]]);
        while let Some(path) = open.pop() {
            let member = self.get(path[path.len() - 1]);
            for need in member.into_iter().flat_map(|member| &member.needs) {
                let longer = [&path[..], &[need.package.as_str()]].concat();
                if need.package == name {
                    return Some(longer);
                }
                open.extend(seen.insert(&need.package).then_some(longer));
            }
        }
        None
    }

    /// Whether a package may list the CRD among its own; `None` if there is no such package.
    pub fn lists_crd(&self, name: &str, crd: &str) -> Option<bool> {
        let source = &self.get(name).filter(|one| one.package.is_some())?.source;
        Some((source.as_ref()).is_none_or(|source| source.spec.crds.iter().any(|one| one == crd)))
    }

    /// What other packages ask of this one by its name.
    pub fn demands<'a>(
        &'a self,
        name: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a Requirement)> {
        let needs = self.binding_requirers(name).flat_map(|(requirer, member)| {
            member.binding_needs().map(move |need| (requirer, need))
        });
        needs.filter(move |(_, need)| need.package == name)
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
    pub fn broken_by_move(&self, name: &str, from: &str, to: &str) -> Option<Message> {
        let (requirer, need) = self
            .demands(name)
            .find(|(_, need)| meets(from, &need.version) && !meets(to, &need.version))?;
        Some(message!(
            "move-breaks",
            requirer,
            name,
            range = need.version,
            to
        ))
    }

    /// Why a package cannot go back to a revision: a package that it required is gone or has moved.
    pub fn lacking_for(&self, package: &Package, revision: &Revision) -> Option<Message> {
        let (name, version) = (package.name(), &revision.spec.version);
        let mut needs = revision
            .requires()
            .into_iter()
            .filter(|need| !need.package.is_empty() && !package.spec.ignores(&need.package));
        needs.find_map(
            |Requirement {
                 package: other,
                 version: range,
                 optional,
                 ..
             }| {
                let state = match self.get(&other).and_then(Member::wanted) {
                    None if !optional => message!("required-absent"),
                    Some(now) if !meets(&now.status.version, &range) => {
                        message!("required-at", version = now.status.version)
                    }
                    _ => return None,
                };
                Some(message!(
                    "rollback-lacks",
                    name,
                    version,
                    need = format!("{other} {range}").trim_end(),
                    state,
                    other
                ))
            },
        )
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
        let stays = |(other, them): &(&str, &Member)| {
            *other != name && them.wanted().is_some() && !leaving.contains(*other)
        };
        let needs = self
            .requirers(name)
            .filter(stays)
            .flat_map(|(requirer, them)| {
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
            member.provides(capability) && !self.providers(capability).any(|one| stays(&one))
        };
        needs
            .filter(|(_, need)| {
                !need.optional && (need.package == name || sole_provider(&need.capability))
            })
            .collect()
    }

    /// The values that other packages pass to this one. They must agree on those and on its variant.
    pub fn passed(&self, name: &str) -> Result<Passed, Refusal> {
        let needs = self
            .binding_requirers(name)
            .flat_map(|(requirer, member)| member.needs.iter().map(move |need| (requirer, need)));
        let mut demands = Vec::from_iter(needs.filter(|(_, need)| need.package == name));
        demands.retain(|(_, need)| !need.components.is_empty() || !need.variant.is_empty());
        let mut passed = Passed::new();
        for (at, (requirer, need)) in demands.iter().enumerate() {
            for (earlier, other) in &demands[..at] {
                let values = need.components.iter().find_map(|(component, own)| {
                    let path = values::disagreement(
                        own.values.as_ref()?,
                        other.components.get(component)?.values.as_ref()?,
                    )?;
                    Some(message!("disputed-value", path = path.join("."), component))
                });
                let variant = !need.variant.is_empty()
                    && !other.variant.is_empty()
                    && need.variant != other.variant;
                let variant = variant.then(|| {
                    message!(
                        "disputed-variant",
                        one = other.variant,
                        other = need.variant
                    )
                });
                if let Some(matter) = variant.or(values) {
                    return Err(Refusal::new(
                        reason::CONFLICTING_REQUIREMENTS,
                        message!("requirers-disagree", earlier, requirer, matter),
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
        self.members()
            .filter_map(|(name, _)| self.describe(name))
            .collect()
    }

    /// One package as the resolver takes it.
    pub fn describe(&self, name: &str) -> Option<Installed> {
        let member = self.get(name)?;
        let package = member.wanted()?;
        let own = package
            .annotation(keys::DEPENDENCY)
            .is_none()
            .then_some(&package.spec.version);
        let mut spec = member.source.as_ref().map(|source| source.spec.clone());
        // After a rollback the source is ahead of what runs.
        if let Some(spec) = spec
            .as_mut()
            .filter(|_| package.reason() == reason::ROLLED_BACK && member.hand_written().is_none())
        {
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
            fixed: spec.is_some() && (package.spec.hold || package.spec.suspend)
                || member.hand_written().is_some(),
            spec,
        })
    }
}

pub fn passed_digest(passed: &Passed) -> String {
    if passed.is_empty() {
        String::new()
    } else {
        Digest::of_json(passed).to_string()
    }
}

/// The value of the dependency annotation.
pub fn required_by(step: &Step) -> String {
    let requirers = step
        .required_by
        .iter()
        .map(|(name, version)| format!("{name} {version}"));
    format!("required by {}", Vec::from_iter(requirers).join(", "))
}
