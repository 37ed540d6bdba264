//! The spec of a PackageSource.
//!
//! A published version is identified by the digest of these types in Go's JSON, so the order of
//! the fields, and which of them are left out when empty, must never change. Nothing is defaulted.

mod packed;
mod rules;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use packed::PackedSpec;
pub use rules::{DEFAULT_VARIANT, is_package_name};

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// One version of a package.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PackageSourceSpec {
    /// Strict semver; empty in a hand-written source that has none.
    #[serde(skip_serializing_if = "is_default")]
    pub version: String,
    /// Counts the packagings of one version.
    #[serde(skip_serializing_if = "is_default")]
    pub build: u32,
    /// Where components with a `path` come from.
    #[serde(skip_serializing_if = "is_default")]
    pub source_ref: Option<SourceRef>,
    /// Capabilities, beside the package's own name.
    #[serde(skip_serializing_if = "is_default")]
    pub provides: Vec<String>,
    /// Packages and capabilities that cannot be installed beside it.
    #[serde(skip_serializing_if = "is_default")]
    pub conflicts: Vec<String>,
    /// Names of the CRDs that it owns.
    #[serde(skip_serializing_if = "is_default")]
    pub crds: Vec<String>,
    /// The rights that it says it needs.
    #[serde(skip_serializing_if = "is_default")]
    pub permissions: Option<Permissions>,
    /// Whether a failed upgrade to it may be undone.
    #[serde(skip_serializing_if = "is_default")]
    pub rollback: Option<Rollback>,
    /// The ways to install it.
    #[serde(skip_serializing_if = "is_default")]
    pub variants: Vec<Variant>,
    /// Its container images, as `registry/repository:tag@sha256:…`.
    #[serde(skip_serializing_if = "is_default")]
    pub images: Vec<String>,
}

/// A tree of charts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SourceRef {
    /// `OCIArtifact`, `GitRepository` or `OCIRepository`.
    pub kind: String,
    /// The Flux source's name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// The Flux source's namespace.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    /// The artifact's address.
    #[serde(skip_serializing_if = "is_default")]
    pub url: String,
    /// The base directory in the tree.
    #[serde(skip_serializing_if = "is_default")]
    pub path: String,
}

/// Rights that are shown to the buyer, not enforced.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Permissions {
    /// Whether they reach beyond its namespaces.
    #[serde(skip_serializing_if = "is_default")]
    pub cluster_wide: bool,
    /// The rights.
    #[serde(skip_serializing_if = "is_default")]
    pub rules: Vec<PolicyRule>,
}

/// An RBAC rule.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicyRule {
    /// What may be done. An absent list and an empty one have different digests.
    pub verbs: Option<Vec<String>>,
    /// In which API groups.
    #[serde(skip_serializing_if = "is_default")]
    pub api_groups: Vec<String>,
    /// To which resources.
    #[serde(skip_serializing_if = "is_default")]
    pub resources: Vec<String>,
    /// To which objects.
    #[serde(skip_serializing_if = "is_default")]
    pub resource_names: Vec<String>,
    /// To which other paths.
    #[serde(rename = "nonResourceURLs", skip_serializing_if = "is_default")]
    pub non_resource_urls: Vec<String>,
}

/// What a package says about going back.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rollback {
    /// The previous version still works after this one has run.
    #[serde(skip_serializing_if = "is_default")]
    pub safe: bool,
}

/// One way to install a package.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Variant {
    /// `default`, unless the buyer names another.
    pub name: String,
    /// Required packages, at any version.
    #[serde(skip_serializing_if = "is_default")]
    pub depends_on: Vec<String>,
    /// Required packages and capabilities.
    #[serde(skip_serializing_if = "is_default")]
    pub requires: Vec<Requirement>,
    /// Library charts in the tree.
    #[serde(skip_serializing_if = "is_default")]
    pub libraries: Vec<Library>,
    /// What is installed; none in a meta package.
    #[serde(skip_serializing_if = "is_default")]
    pub components: Vec<Component>,
}

/// A package or a capability that must be there first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Requirement {
    /// A package's name; empty if `capability` is given.
    #[serde(skip_serializing_if = "is_default")]
    pub package: String,
    /// A capability, such as `api:cert-manager.io/v1`.
    #[serde(skip_serializing_if = "is_default")]
    pub capability: String,
    /// A constraint on the package.
    #[serde(skip_serializing_if = "is_default")]
    pub version: String,
    /// It may be absent, but must fit if present.
    #[serde(skip_serializing_if = "is_default")]
    pub optional: bool,
    /// The variant that the package must have.
    #[serde(skip_serializing_if = "is_default")]
    pub variant: String,
    /// Values for the package's components.
    #[serde(skip_serializing_if = "is_default")]
    pub components: BTreeMap<String, PassedValues>,
}

/// Values that one package gives to a component of another.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PassedValues {
    /// Helm values.
    #[serde(skip_serializing_if = "is_default")]
    pub values: Option<Value>,
}

/// A library chart.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Library {
    /// By default the last element of the path.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Its directory in the tree.
    pub path: String,
}

/// One chart of a package.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Component {
    /// Unique in the variant.
    pub name: String,
    /// The chart's directory in the tree; in a recipe, the name of one of its charts.
    #[serde(skip_serializing_if = "is_default")]
    pub path: String,
    /// A published chart, instead of `path`.
    #[serde(skip_serializing_if = "is_default")]
    pub chart: Option<ChartRef>,
    /// How it is installed; without this it is skipped.
    #[serde(skip_serializing_if = "is_default")]
    pub install: Option<Install>,
    /// Libraries to copy into the chart.
    #[serde(skip_serializing_if = "is_default")]
    pub libraries: Vec<String>,
    /// Files that, merged in order, replace `values.yaml`.
    #[serde(skip_serializing_if = "is_default")]
    pub values_files: Vec<String>,
}

/// A published Helm chart.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ChartRef {
    /// An `http`, `https` or `oci` address.
    pub repository: String,
    /// The chart's name.
    pub name: String,
    /// Its exact version.
    pub version: String,
    /// The digest of the `.tgz`; empty if it is not pinned.
    #[serde(skip_serializing_if = "is_default")]
    pub digest: String,
}

/// How a component is installed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Install {
    /// By default the component's name.
    #[serde(skip_serializing_if = "is_default")]
    pub release_name: String,
    /// Where it goes.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    /// Its namespace gets the privileged Pod Security level.
    #[serde(skip_serializing_if = "is_default")]
    pub privileged: bool,
    /// Components that must be ready first.
    #[serde(skip_serializing_if = "is_default")]
    pub depends_on: Vec<String>,
    /// `Skip` (the default), `Create` or `CreateReplace`.
    #[serde(rename = "upgradeCRDs", skip_serializing_if = "is_default")]
    pub upgrade_crds: String,
    /// `poller` or `legacy`.
    #[serde(skip_serializing_if = "is_default")]
    pub wait_strategy: String,
    /// Readiness rules in CEL.
    #[serde(skip_serializing_if = "is_default")]
    pub health_check_exprs: Vec<HealthCheckExpr>,
    /// `PreUpgrade` makes it a hook.
    #[serde(skip_serializing_if = "is_default")]
    pub phase: String,
    /// Conditions to wait for.
    #[serde(skip_serializing_if = "is_default")]
    pub ready_when: Vec<ReadyWhen>,
}

/// CEL expressions that tell the state of one kind of object.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HealthCheckExpr {
    /// The objects' API version.
    pub api_version: String,
    /// Their kind.
    pub kind: String,
    /// True when one is ready.
    pub current: String,
    /// True while it is on its way.
    #[serde(skip_serializing_if = "is_default")]
    pub in_progress: String,
    /// True when it has failed.
    #[serde(skip_serializing_if = "is_default")]
    pub failed: String,
}

/// A condition of one object.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReadyWhen {
    /// The object's API version.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// By default the component's.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    /// The condition's type.
    pub condition: String,
    /// By default `True`.
    #[serde(skip_serializing_if = "is_default")]
    pub status: String,
}
