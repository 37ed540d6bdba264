//! Package: what the cluster's owner asks for.

use std::collections::BTreeMap;
use std::time::Duration;

use cluster::Cluster;
use cluster::object::Key;
use http::{HeaderValue, Method};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use serde::{Deserialize, Serialize};

use super::{
    ComponentOverride, Conditions, GoDuration, IgnoreRule, Kind, Package, Phase, SecretRef,
    StoredMessage, ValuesReference, is_default, keys,
};

/// The reasons of a Package's Ready condition.
pub mod reason {
    /// Ready: the desired version is applied and healthy.
    pub const SUCCEEDED: &str = "ReconciliationSucceeded";
    /// Ready: an earlier revision was restored on request.
    pub const ROLLED_BACK: &str = "RolledBack";
    /// No repository offers a version that fits.
    pub const VERSION_NOT_AVAILABLE: &str = "VersionNotAvailable";
    /// There is no PackageSource, and no repository to take one from.
    pub const SOURCE_NOT_FOUND: &str = "PackageSourceNotFound";
    /// The version has no such variant.
    pub const VARIANT_NOT_FOUND: &str = "VariantNotFound";
    /// The PackageSource does not meet the constraint.
    pub const VERSION_MISMATCH: &str = "VersionMismatch";
    /// The packages that require this one disagree, or would be broken by the change.
    pub const CONFLICTING_REQUIREMENTS: &str = "ConflictingRequirements";
    /// A requirement is absent or not ready.
    pub const REQUIREMENTS_NOT_MET: &str = "RequirementsNotMet";
    /// A conflicting package is there, or an object or a field belongs to someone else.
    pub const CONFLICT: &str = "Conflict";
    /// A CRD belongs to another package.
    pub const CRD_OWNERSHIP_CONFLICT: &str = "CRDOwnershipConflict";
    /// The version cannot be fetched or rendered, or the API server would refuse it.
    pub const INVALID_CONFIGURATION: &str = "InvalidConfiguration";
    /// Work is under way.
    pub const PROGRESSING: &str = "Progressing";
    /// The revision failed and stays in place.
    pub const UPGRADE_FAILED: &str = "UpgradeFailed";
    /// The revision failed and the last good one was restored.
    pub const UPGRADE_ROLLED_BACK: &str = "UpgradeRolledBack";
    /// A rollback was refused or failed.
    pub const ROLLBACK_FAILED: &str = "RollbackFailed";
    /// The revision is applied, but one of its objects is no longer healthy.
    pub const UNHEALTHY: &str = "Unhealthy";
    /// It is not ready, and the controller leaves it alone. No status has this reason; listings do.
    pub const SUSPENDED: &str = "Suspended";
    /// The Package was deleted and its objects are being removed.
    pub const REMOVING: &str = "Removing";
    /// The removal cannot finish; it is tried again.
    pub const REMOVAL_FAILED: &str = "RemovalFailed";
}

/// A Package's spec. The order of the fields is part of the desired digest.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PackageSpec {
    /// Empty means `default`.
    #[serde(skip_serializing_if = "is_default")]
    pub variant: String,
    /// A constraint; empty accepts any version.
    #[serde(skip_serializing_if = "is_default")]
    pub version: String,
    /// The only Repository to select from.
    #[serde(skip_serializing_if = "is_default")]
    pub repository: String,
    /// Required packages or capabilities to do without.
    #[serde(skip_serializing_if = "is_default")]
    pub ignore_dependencies: Vec<String>,
    /// Settings by component name.
    #[serde(skip_serializing_if = "is_default")]
    pub components: BTreeMap<String, ComponentOverride>,
    /// How revisions are applied.
    #[serde(skip_serializing_if = "is_default")]
    pub upgrade: Option<UpgradePolicy>,
    /// How many revisions are kept; 10 if absent.
    #[serde(skip_serializing_if = "is_default")]
    pub revision_history_limit: Option<u32>,
    /// What becomes of CRDs that the package no longer has.
    #[serde(skip_serializing_if = "is_default")]
    pub crd_policy: Option<Retention>,
    /// The same for volumes, claims, StatefulSets and whatever owns one.
    #[serde(skip_serializing_if = "is_default")]
    pub claim_policy: Option<Retention>,
    /// The same for the Namespace objects in its charts.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace_policy: Option<Retention>,
    /// What is done when someone else edits or deletes one of its objects.
    #[serde(skip_serializing_if = "is_default")]
    pub drift_policy: Option<DriftPolicy>,
    /// Keeps the selected version, whatever is published later.
    #[serde(skip_serializing_if = "is_default")]
    pub hold: bool,
    /// The only build to select; if absent, the highest.
    #[serde(skip_serializing_if = "is_default")]
    pub build: Option<u32>,
    /// The published package of which this is a further instance.
    #[serde(skip_serializing_if = "is_default")]
    pub package: String,
    /// The namespace of all its releases, instead of the package's own.
    #[serde(skip_serializing_if = "is_default")]
    pub target_namespace: String,
    /// Whose rights its objects are written with.
    #[serde(skip_serializing_if = "is_default")]
    pub service_account: Option<SecretRef>,
    /// Packages that must be ready first.
    #[serde(skip_serializing_if = "is_default")]
    pub depends_on: Vec<String>,
    /// Fields that others may change.
    #[serde(skip_serializing_if = "is_default")]
    pub drift_ignore: Vec<IgnoreRule>,
    /// Stops upgrades and repairs.
    #[serde(skip_serializing_if = "is_default")]
    pub suspend: bool,
}

impl Kind for PackageSpec {
    const KIND: &str = "Package";
    const PLURAL: &str = "packages";
    type Status = PackageStatus;
}

impl PackageSpec {
    pub(crate) fn variant(&self) -> &str {
        if self.variant.is_empty() {
            "default"
        } else {
            &self.variant
        }
    }

    pub(crate) fn ignores(&self, name: &str) -> bool {
        self.ignore_dependencies
            .iter()
            .any(|ignored| ignored == name)
    }

    pub(crate) fn atomic(&self) -> bool {
        self.upgrade
            .as_ref()
            .and_then(|upgrade| upgrade.atomic)
            .unwrap_or(true)
    }

    pub(crate) fn timeout(&self) -> Duration {
        let timeout = self.upgrade.as_ref().and_then(|upgrade| upgrade.timeout);
        let timeout = timeout
            .map(|timeout| timeout.0)
            .filter(|timeout| !timeout.is_zero());
        timeout.unwrap_or(Duration::from_secs(600))
    }

    pub(crate) fn repairs_drift(&self) -> bool {
        self.drift_policy != Some(DriftPolicy::Report)
    }

    pub(crate) fn waits(&self) -> bool {
        self.upgrade.as_ref().and_then(|upgrade| upgrade.wait) != Some(false)
    }

    pub(crate) fn values_references(&self) -> impl Iterator<Item = &ValuesReference> {
        (self.components.values()).flat_map(|component| &component.values_from)
    }

    /// The name under which the API server knows its service account.
    pub(crate) fn user(&self) -> Option<String> {
        let SecretRef { namespace, name } = self.service_account.as_ref()?;
        Some(format!("system:serviceaccount:{namespace}:{name}"))
    }

    /// The connection, with the service account's rights for the requests with these methods.
    pub(crate) fn confined(&self, cluster: &Cluster, methods: fn(&Method) -> bool) -> Cluster {
        let nobody = HeaderValue::from_static("system:anonymous");
        match self.user() {
            Some(user) => cluster.impersonating(user.parse().unwrap_or(nobody), methods),
            None => cluster.clone(),
        }
    }

    /// The connection that values are read and templates look things up through.
    pub(crate) fn reader(&self, cluster: &Cluster) -> Cluster {
        self.confined(cluster, |_| true)
    }

    /// Without the fields that say nothing about what is to run. A change to those makes no revision.
    pub(crate) fn digested_fields(&self) -> Self {
        Self {
            depends_on: Vec::new(),
            drift_ignore: Vec::new(),
            suspend: false,
            claim_policy: None,
            namespace_policy: None,
            drift_policy: None,
            hold: false,
            ..self.clone()
        }
    }
}

impl Package {
    /// The name that its versions are published under.
    pub fn published_name(&self) -> &str {
        match self.spec.package.as_str() {
            "" => self.name(),
            name => name,
        }
    }

    /// The reason of its Ready condition; empty until the controller has seen it.
    pub fn reason(&self) -> &str {
        let ready = self.status.conditions.get("Ready");
        ready.map_or("", |ready| &ready.reason)
    }

    pub fn retry(&self) -> &str {
        self.annotation(keys::RETRY).unwrap_or_default()
    }

    pub fn has_finalizer(&self) -> bool {
        self.finalizers().iter().any(|name| name == keys::CLEANUP)
    }

    /// What an object that goes with this Package refers to it by.
    pub fn owner_reference(&self, group: &str) -> OwnerReference {
        OwnerReference {
            api_version: format!("{group}/v1"),
            kind: PackageSpec::KIND.to_owned(),
            name: self.name().to_owned(),
            uid: self.metadata.uid.clone().unwrap_or_default(),
            controller: Some(true),
            block_owner_deletion: None,
        }
    }

    /// Whether an object has no other owner, such as an earlier Package of this name.
    pub fn may_own(&self, metadata: &ObjectMeta) -> bool {
        let mut owners = metadata.owner_references.iter().flatten();
        owners.all(|owner| Some(&owner.uid) == self.metadata.uid.as_ref())
    }
}

/// How revisions are applied.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct UpgradePolicy {
    /// Whether a failed upgrade is rolled back when its version says that is safe; `true` if absent.
    #[serde(skip_serializing_if = "is_default")]
    pub atomic: Option<bool>,
    /// How long a revision may take; 10 minutes if absent.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<GoDuration>,
    /// Whether its objects have to be ready for the package to be; `true` if absent.
    #[serde(skip_serializing_if = "is_default")]
    pub wait: Option<bool>,
}

/// What becomes of objects that hold data, once their package no longer has them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Retention {
    /// They stay. This is the default.
    Retain,
    /// They are deleted.
    Delete,
}

/// The answer to someone else's change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum DriftPolicy {
    /// Report it and put the applied fields back. This is the default.
    Repair,
    /// Only report it.
    Report,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct PackageStatus {
    pub conditions: Conditions,
    #[serde(skip_serializing_if = "is_default")]
    pub dependencies: BTreeMap<String, Dependency>,
    #[serde(skip_serializing_if = "is_default")]
    pub version: String,
    #[serde(skip_serializing_if = "is_default")]
    pub current_revision: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub build: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub history: Vec<HistoryEntry>,
    #[serde(skip_serializing_if = "is_default")]
    pub retry: Option<Retry>,
    #[serde(skip_serializing_if = "is_default")]
    pub variant: String,
    #[serde(skip_serializing_if = "is_default")]
    pub available_version: String,
    /// The digest of the PackageSource spec that this status is about.
    #[serde(skip_serializing_if = "is_default")]
    pub observed_source: String,
    /// The value of the retry annotation that this status is about.
    #[serde(skip_serializing_if = "is_default")]
    pub observed_retry: String,
    /// The digest of the values passed by other packages that this status is about.
    #[serde(skip_serializing_if = "is_default")]
    pub observed_passed_values: String,
    #[serde(skip_serializing_if = "is_default")]
    pub last_repair: Option<Repair>,
    /// What the applied version requires, which the selected one may not.
    #[serde(skip_serializing_if = "is_default")]
    pub requires: Vec<pricelist::spec::Requirement>,
    #[serde(skip_serializing_if = "is_default")]
    pub kept: Vec<Kept>,
}

/// An object that has left its package and was not deleted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kept {
    /// Its kind, namespace and name.
    pub object: String,
    /// The command that deletes it.
    pub command: String,
}

impl Kept {
    /// The object with the command that deletes it.
    pub(crate) fn of(key: &Key) -> Self {
        let kind = format!("{}.{}", key.kind.to_lowercase(), key.group);
        let mut command = format!("kubectl delete {}", kind.trim_end_matches('.'));
        if !key.namespace.is_empty() {
            command += &format!(" -n {}", key.namespace);
        }
        // A role's name may hold anything.
        command += &match key
            .name
            .contains(|c: char| !c.is_alphanumeric() && !"-.:_".contains(c))
        {
            true => format!(" '{}'", key.name.replace('\'', r"'\''")),
            false => format!(" {}", key.name),
        };
        let object = key.to_string();
        Self { object, command }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Dependency {
    pub ready: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct HistoryEntry {
    pub revision: i64,
    #[serde(default)]
    pub version: String,
    #[serde(default)]
    pub phase: Phase,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Retry {
    pub attempts: u32,
    pub next_attempt: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Repair {
    pub time: String,
    #[serde(flatten)]
    pub message: StoredMessage,
}
