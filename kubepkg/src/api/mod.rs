//! The kinds of the kubepkg API. All are cluster-scoped, under a group chosen at run time.

mod crds;
mod duration;
pub(crate) mod fleet;
mod message;
mod overrides;
mod package;
mod repository;
mod revision;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::api::DynamicObject;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wording::{Message, message};

pub use crds::crds;
pub(crate) use crds::hub_crds;
pub use duration::GoDuration;
pub(crate) use message::StoredMessage;
pub use message::message_of;
pub use overrides::{ComponentOverride, IgnoreRule, Patch, Target, ValuesKind, ValuesReference};
pub(crate) use package::{Dependency, HistoryEntry, PackageStatus, Repair, Retry};
pub use package::{DriftPolicy, Kept, PackageSpec, Retention, UpgradePolicy, reason};
pub use repository::{RepositorySpec, RootTrust, SecretRef};
pub use revision::Phase;
pub(crate) use revision::{ComponentSnapshot, ComponentStatus, RevisionSpec, RevisionStatus};

/// The API group of upstream kubepkg, and ours unless another is chosen.
pub const DEFAULT_GROUP: &str = "kubepkg.dev";
/// Where the controller keeps its records, its copies of indexes and its lease.
pub const SYSTEM_NAMESPACE: &str = "kubepkg-system";

/// Labels, annotations and the finalizer. They keep this prefix under every API group.
pub(crate) mod keys {
    pub const CLEANUP: &str = "kubepkg.dev/cleanup";
    pub const ROLLBACK_TO: &str = "kubepkg.dev/rollback-to";
    pub const RETRY: &str = "kubepkg.dev/retry";
    pub const ADOPT: &str = "kubepkg.dev/adopt";
    pub const DEPENDENCY: &str = "kubepkg.dev/dependency";
    pub const INSTALL_REQUIREMENTS: &str = "kubepkg.dev/install-requirements";
    pub const SKIP_HOOKS: &str = "kubepkg.dev/skip-hooks";
    /// On a Package: its deletion leaves its objects in place.
    pub const ORPHAN: &str = "kubepkg.dev/orphan";
    /// On a Package that a node has ordered for itself, for admission policies to go by.
    pub const ORDERED_BY: &str = "kubepkg.dev/ordered-by";
    /// On a Package: the digest of a withdrawn version or a replaced chart that it is not to stay on.
    pub const LEAVE: &str = "kubepkg.dev/leave";
    /// On a revision: the build of its version.
    pub const BUILD: &str = "kubepkg.dev/build";
    /// On a Secret: the package whose adopted values it holds.
    pub const VALUES_OF: &str = "kubepkg.dev/values-of";
    pub const REFRESH: &str = "kubepkg.dev/refresh";
    pub const REPOSITORY: &str = "kubepkg.dev/repository";
    pub const SPEC_DIGEST: &str = "kubepkg.dev/spec-digest";
    pub const SKIP_PLATFORM_VALUES: &str = "kubepkg.dev/skip-platform-values";
    pub const PACKAGE: &str = "kubepkg.dev/package";
    pub const DESIRED_DIGEST: &str = "kubepkg.dev/desired-digest";
    pub const ORDER_DIGEST: &str = "kubepkg.dev/order-digest";
    pub const ATTEMPT: &str = "kubepkg.dev/attempt";
    pub const FAILED_AT: &str = "kubepkg.dev/failed-at";
    pub const CAUSE: &str = "kubepkg.dev/cause";
    /// On a revision: the code and the arguments of [`CAUSE`], as JSON.
    pub const CAUSE_DETAILS: &str = "kubepkg.dev/cause-details";
    pub const HOOKS_DONE: &str = "kubepkg.dev/hooks-done";
    pub const STEPS_DONE: &str = "kubepkg.dev/steps-done";
    pub const ROLLBACK_REQUESTED: &str = "kubepkg.dev/rollback-requested";
    pub const OWNED_BY: &str = "kubepkg.dev/owned-by";
    /// On a namespace: the package for which it was created.
    pub const CREATED_FOR: &str = "kubepkg.dev/created-for";
    pub const POD_SECURITY: &str = "kubepkg.dev/pod-security";
    pub const HOOK_RUN: &str = "kubepkg.dev/hook-run";
    /// On a revision: a hook of it has failed, so it is not tried again unasked.
    pub const HOOK_FAILED: &str = "kubepkg.dev/hook-failed";
    /// On a revision, or a Package that is being removed: the objects that stay, as JSON.
    pub const KEPT: &str = "kubepkg.dev/kept";
    /// On a revision: the fields that are left to others, as JSON.
    pub const IGNORED_FIELDS: &str = "kubepkg.dev/ceded";
    pub const RECORD: &str = "kubepkg.dev/record";
    /// A label of a revision whose record has a chart's notes.
    pub const HAS_NOTES: &str = "kubepkg.dev/has-notes";
    /// On a revision: what its version requires, as JSON.
    pub const REQUIRES: &str = "kubepkg.dev/requires";
    /// On a revision: the images that its version pins, as JSON.
    pub const IMAGES: &str = "kubepkg.dev/images";
    /// A label of a namespace, and an annotation beside it if the controller has set it.
    pub const IMAGE_POLICY: &str = "kubepkg.dev/image-policy";
    /// A label of what a hub has written: the PackageSet that it belongs to.
    pub const SET: &str = "kubepkg.dev/package-set";
    /// On a Cluster: the digest of its server's address.
    pub const ADDRESS: &str = "kubepkg.dev/address-digest";
    pub const SET_CHANGE: &str = "kubepkg.dev/package-set-change";
    pub const SET_CLEANUP: &str = "kubepkg.dev/package-set-cleanup";
    pub const CHARTS: &str = "kubepkg.dev/charts";
    /// A label of a PackageSource that was made from a chart alone.
    pub const FROM_CHART: &str = "kubepkg.dev/from-chart";
    /// In a chart that only repeats a release's manifest: the digest of the values that gave it.
    pub const FROZEN_VALUES: &str = "kubepkg.dev/frozen-values";
}

/// The spec of one of our kinds.
pub(crate) trait Kind: Serialize + DeserializeOwned + Send + Sync + 'static {
    const KIND: &str;
    const PLURAL: &str;
    type Status: DeserializeOwned + Default + Clone + Send + Sync + std::fmt::Debug;
}

impl Kind for pricelist::spec::PackageSourceSpec {
    const KIND: &str = "PackageSource";
    const PLURAL: &str = "packagesources";
    type Status = Value;
}

/// An object of one of our kinds.
#[derive(Debug, Clone)]
pub(crate) struct Object<K: Kind> {
    pub metadata: ObjectMeta,
    pub spec: K,
    pub status: K::Status,
}

pub(crate) type Package = Object<PackageSpec>;
pub(crate) type Repository = Object<RepositorySpec>;
pub(crate) type Revision = Object<RevisionSpec>;
pub(crate) type Source = Object<pricelist::spec::PackageSourceSpec>;

impl<K: Kind> Object<K> {
    pub fn new(name: &str, spec: K) -> Self {
        let metadata = ObjectMeta {
            name: Some(name.to_owned()),
            ..ObjectMeta::default()
        };
        let status = K::Status::default();
        Self {
            metadata,
            spec,
            status,
        }
    }

    /// A status that cannot be read counts as empty, since the controller writes it anew.
    pub fn parse(mut object: DynamicObject) -> Result<Self, Message> {
        let mut take = |field| object.data.get_mut(field).map_or(json!({}), Value::take);
        let (spec, status) = (take("spec"), take("status"));
        object.metadata.managed_fields = None;
        Ok(Self {
            spec: serde_json::from_value(spec).map_err(|cause| {
                let name = object.metadata.name.as_deref().unwrap_or_default();
                message!("unreadable-spec", kind = K::KIND, name, cause)
            })?,
            status: serde_json::from_value(status).unwrap_or_default(),
            metadata: object.metadata,
        })
    }

    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        annotation(&self.metadata, key)
    }

    /// An annotation that holds JSON.
    pub fn noted<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.annotation(key)?).ok()
    }

    pub fn flag(&self, key: &str) -> bool {
        self.annotation(key) == Some("true")
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        label(&self.metadata, key)
    }

    pub fn annotate(&mut self, key: &str, value: impl Into<String>) {
        let annotations = self.metadata.annotations.get_or_insert_default();
        annotations.insert(key.to_owned(), value.into());
    }

    pub fn set_label(&mut self, key: &str, value: impl Into<String>) {
        let labels = self.metadata.labels.get_or_insert_default();
        labels.insert(key.to_owned(), value.into());
    }

    pub fn finalizers(&self) -> &[String] {
        self.metadata.finalizers.as_deref().unwrap_or_default()
    }

    pub fn deleting(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn body(&self, group: &str) -> Value {
        json!({
            "apiVersion": format!("{group}/v1"),
            "kind": K::KIND,
            "metadata": self.metadata,
            "spec": self.spec,
        })
    }
}

pub(crate) fn annotation<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    metadata.annotations.as_ref()?.get(key).map(String::as_str)
}

pub(crate) fn label<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    metadata.labels.as_ref()?.get(key).map(String::as_str)
}

/// The present, to the second, as Kubernetes writes times.
pub(crate) fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: String,
    #[serde(flatten)]
    pub message: StoredMessage,
    pub observed_generation: i64,
    pub last_transition_time: String,
}

/// A status's conditions.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Conditions(Vec<Condition>);

impl Conditions {
    pub fn get(&self, kind: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.kind == kind)
    }

    pub fn ready(&self) -> bool {
        self.get("Ready")
            .is_some_and(|ready| ready.status == "True")
    }

    /// The Ready condition, if it is about the object as it is now.
    pub fn current(&self, of: &ObjectMeta) -> Option<&Condition> {
        self.get("Ready")
            .filter(|ready| Some(ready.observed_generation) >= of.generation)
    }

    pub fn remove(&mut self, kind: &str) {
        self.0.retain(|condition| condition.kind != kind);
    }

    /// The transition time moves only when the condition flips.
    pub fn set(
        &mut self,
        kind: &str,
        holds: bool,
        reason: &str,
        message: Message,
        of: &ObjectMeta,
    ) {
        let status = if holds { "True" } else { "False" };
        let same = self.get(kind).filter(|old| old.status == status);
        let condition = Condition {
            kind: kind.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: StoredMessage::new(message, 4000),
            observed_generation: of.generation.unwrap_or(0),
            last_transition_time: same.map_or_else(now, |old| old.last_transition_time.clone()),
        };
        match self.0.iter_mut().find(|old| old.kind == kind) {
            Some(old) => *old = condition,
            None => self.0.push(condition),
        }
    }
}
