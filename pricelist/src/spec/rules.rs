//! What a spec means, and what makes one unsound.

use std::collections::BTreeSet;

use wording::{Message, message};

use super::{ChartRef, Component, PackageSourceSpec, Requirement, Variant};
use crate::phrases::{in_component, quoted};
use crate::{Constraint, Digest, Version, VersionError};

/// The variant that is installed when none is named.
pub const DEFAULT_VARIANT: &str = "default";

/// Whether a text can name a package: Kubernetes must take it as a name and as a label's value.
pub fn is_package_name(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let label = |part: &str| {
        part.starts_with(plain)
            && part.ends_with(plain)
            && part.chars().all(|c| plain(c) || c == '-')
    };
    name.len() <= 63 && name.split('.').all(label)
}

impl PackageSourceSpec {
    /// The digest that identifies it in an index.
    pub fn digest(&self) -> Digest {
        Digest::of_json(self)
    }

    /// Its version, which is [`Version::UNVERSIONED`] if the field is empty.
    pub fn parsed_version(&self) -> Result<Version, VersionError> {
        Version::lenient(if self.version.is_empty() {
            Version::UNVERSIONED
        } else {
            &self.version
        })
    }

    /// The variant with this name; an empty name means the default one.
    pub fn variant(&self, name: &str) -> Option<&Variant> {
        let name = if name.is_empty() {
            DEFAULT_VARIANT
        } else {
            name
        };
        self.variants.iter().find(|variant| variant.name == name)
    }

    /// Whether a failed upgrade to this version may be undone.
    pub fn rollback_safe(&self) -> bool {
        self.rollback.as_ref().is_some_and(|rollback| rollback.safe)
    }

    /// The published charts of all its variants.
    pub fn charts(&self) -> impl Iterator<Item = &ChartRef> {
        self.components()
            .filter_map(|component| component.chart.as_ref())
    }

    /// The components of all its variants.
    pub fn components(&self) -> impl Iterator<Item = &Component> {
        self.variants.iter().flat_map(|variant| &variant.components)
    }

    /// Everything that would keep it from being installed, one sentence each.
    pub fn problems(&self) -> Vec<Message> {
        let mut problems = Vec::new();
        if self.variants.is_empty() {
            problems.push(message!("spec-no-variants"));
        }
        if i32::try_from(self.build).is_err() {
            problems.push(message!("spec-build-too-large", limit = i32::MAX));
        }
        let mut names = BTreeSet::new();
        for variant in &self.variants {
            if variant.name.is_empty() || !names.insert(&variant.name) {
                problems.push(message!("spec-variant-name"));
            }
            let own = variant.problems().into_iter();
            problems.extend(
                own.map(|problem| message!("spec-in-variant", name = variant.name, problem)),
            );
        }
        problems
    }
}

impl Variant {
    /// `dependsOn` and `requires` as one list.
    pub fn requirements(&self) -> Vec<Requirement> {
        let plain = |name: &String| Requirement {
            package: name.clone(),
            ..Requirement::default()
        };
        self.depends_on
            .iter()
            .map(plain)
            .chain(self.requires.iter().cloned())
            .collect()
    }

    fn problems(&self) -> Vec<Message> {
        let mut problems = Vec::new();
        for requirement in self.requirements() {
            if requirement.package.is_empty() == requirement.capability.is_empty() {
                problems.push(message!("spec-requirement-target"));
            }
            match Constraint::optional(&requirement.version) {
                Ok(constraint) if constraint.names_metadata() => problems.push(message!(
                    "spec-constraint-metadata",
                    constraint,
                    target = requirement.target()
                )),
                Ok(_) => {}
                Err(error) => problems.push(error.into()),
            }
        }
        let mut names = BTreeSet::new();
        for component in &self.components {
            if component.name.is_empty() || !names.insert(&component.name) {
                problems.push(message!("spec-component-name"));
            }
            let own = self.component_problems(component).into_iter();
            problems.extend(own.map(|problem| in_component(&component.name, problem)));
        }
        problems
    }

    fn component_problems(&self, component: &Component) -> Vec<Message> {
        let mut problems = Vec::new();
        if component.path.is_empty() == component.chart.is_none() {
            problems.push(message!("spec-component-chart"));
        }
        let Some(install) = &component.install else {
            return problems;
        };
        if !is_package_name(&install.namespace) || install.namespace.contains('.') {
            problems.push(message!("spec-namespace"));
        }
        for other in &install.depends_on {
            if !self
                .components
                .iter()
                .any(|one| one.name == *other && one.name != component.name)
            {
                problems.push(message!("spec-unknown-component", other));
            }
        }
        for (field, value, allowed) in [
            (
                "upgradeCRDs",
                &install.upgrade_crds,
                &["Skip", "Create", "CreateReplace"][..],
            ),
            (
                "waitStrategy",
                &install.wait_strategy,
                &["poller", "legacy"],
            ),
            ("phase", &install.phase, &["PreUpgrade"]),
        ] {
            if !value.is_empty() && !allowed.contains(&value.as_str()) {
                problems.push(message!(
                    "spec-not-allowed",
                    field,
                    value = quoted(value),
                    either = allowed.join(" or "),
                    allowed = allowed.join(", ")
                ));
            }
        }
        problems
    }
}

impl Requirement {
    /// The package or the capability, whichever it names.
    pub fn target(&self) -> &str {
        if self.package.is_empty() {
            &self.capability
        } else {
            &self.package
        }
    }
}
