//! Cluster and PackageSet: a hub's members, and what they should have.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::{Deserialize, Serialize};

use super::{Conditions, Kind, Object, PackageSpec, RepositorySpec, StoredMessage, is_default};

pub type Member = Object<MemberSpec>;
pub type Set = Object<SetSpec>;

/// The key of a member's Secret, unless it names another.
pub const KUBECONFIG_KEY: &str = "kubeconfig";
pub const PAUSED: &str = "RolloutPaused";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MemberSpec {
    pub kubeconfig_secret_ref: SecretKey,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SecretKey {
    pub namespace: String,
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct MemberStatus {
    pub conditions: Conditions,
    #[serde(skip_serializing_if = "is_default")]
    pub kubernetes_version: String,
}

impl Kind for MemberSpec {
    const KIND: &str = "Cluster";
    const PLURAL: &str = "clusters";
    type Status = MemberStatus;
}

impl Member {
    pub fn matches(&self, selector: &LabelSelector) -> bool {
        let (selector, none) = (Selector::try_from(selector.clone()), BTreeMap::new());
        selector
            .is_ok_and(|selector| selector.matches(self.metadata.labels.as_ref().unwrap_or(&none)))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SetSpec {
    pub cluster_selector: LabelSelector,
    pub repositories: Option<Vec<Listed<RepositorySpec>>>,
    pub packages: Option<Vec<Listed<PackageSpec>>>,
    pub rollout: Rollout,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Listed<K> {
    pub name: String,
    #[serde(default)]
    pub spec: K,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Rollout {
    /// 0 sets no bound.
    pub max_in_progress: usize,
    pub canary: Option<LabelSelector>,
    pub pause_on_failure: Option<bool>,
}

impl Kind for SetSpec {
    const KIND: &str = "PackageSet";
    const PLURAL: &str = "packagesets";
    type Status = SetStatus;
}

impl SetSpec {
    /// Names what members should have, as upstream's hub does.
    pub fn change(&self) -> String {
        #[derive(Serialize)]
        #[serde(rename_all = "PascalCase")]
        struct Content<R, P> {
            repositories: R,
            packages: P,
        }
        let content = Content {
            repositories: &self.repositories,
            packages: &self.packages,
        };
        pricelist::Digest::of_json(&content)
            .hex()
            .chars()
            .take(16)
            .collect()
    }

    pub fn packages(&self) -> &[Listed<PackageSpec>] {
        self.packages.as_deref().unwrap_or_default()
    }
}

impl Set {
    pub fn selects(&self, member: &Member) -> bool {
        !self.deleting() && member.matches(&self.spec.cluster_selector)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SetStatus {
    pub conditions: Conditions,
    pub change: String,
    pub ready_clusters: usize,
    pub updated_clusters: usize,
    /// In the order of the rollout.
    pub clusters: Vec<Progress>,
}

impl SetStatus {
    /// Why the rollout is paused, if it is.
    pub fn pause(&self) -> Option<&StoredMessage> {
        let pause = self.conditions.get(PAUSED)?;
        (pause.status == "True").then_some(&pause.message)
    }

    pub fn of(&self, member: &str) -> Option<&Progress> {
        self.clusters.iter().find(|one| one.name == member)
    }
}

/// How far one member is with the set's change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub name: String,
    pub ready: usize,
    pub total: usize,
    #[serde(default)]
    pub updated: bool,
    #[serde(flatten)]
    pub message: Option<StoredMessage>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub versions: BTreeMap<String, String>,
    #[serde(default)]
    pub stage: Stage,
}

/// It is stored before the member is written to, so a hub that dies loses no place and no pause.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    #[default]
    Waiting,
    Applying,
    Done,
    /// It stays so until it is done, or the set changes.
    Failed,
    /// All is ready but what the set may not write there. It holds no place.
    Obstructed,
    /// It is no longer selected, and waits for its turn to leave.
    Deselected,
    Leaving,
}

impl Stage {
    /// Whether it has had its turn.
    pub fn is_admitted(self) -> bool {
        !matches!(self, Self::Waiting | Self::Deselected | Self::Leaving)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_change_is_upstreams() {
        let text = "{packages: [{name: a}, {name: b, spec: {version: '~1.2'}}], rollout: {maxInProgress: 2}}";
        let spec: super::SetSpec = userfiles::yaml::from_str(text).unwrap();
        assert_eq!(spec.change(), "26890d8700a4ced3");
    }
}
