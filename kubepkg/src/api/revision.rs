//! PackageRevision: one attempt to bring a package to a state.

use serde::{Deserialize, Serialize};

use super::{Kind, Revision, is_default, keys};

/// Where a revision stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// It is being applied. A revision without a status is in this phase.
    #[default]
    #[serde(alias = "Pending")]
    Applying,
    /// It is what runs now.
    Applied,
    /// It did not become ready.
    Failed,
    /// It was applied, and another has come since.
    #[serde(alias = "RolledBack")]
    Superseded,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct RevisionSpec {
    pub package: String,
    pub revision: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub version: String,
    #[serde(skip_serializing_if = "is_default")]
    pub variant: String,
    #[serde(skip_serializing_if = "is_default")]
    pub rollback_safe: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub restored_from: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub components: Vec<ComponentSnapshot>,
}

impl Kind for RevisionSpec {
    const KIND: &str = "PackageRevision";
    const PLURAL: &str = "packagerevisions";
    type Status = RevisionStatus;
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct ComponentSnapshot {
    pub name: String,
    pub release_name: String,
    pub namespace: String,
    #[serde(skip_serializing_if = "is_default")]
    pub depends_on: Vec<String>,
    pub chart_digest: String,
    pub values_digest: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct RevisionStatus {
    pub phase: Phase,
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    #[serde(skip_serializing_if = "is_default")]
    pub components: Vec<ComponentStatus>,
    /// For each object, a digest of the fields that we held in it when it last matched the record.
    #[serde(skip_serializing_if = "is_default")]
    pub field_digests: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct ComponentStatus {
    pub name: String,
    pub backend_revision: u32,
}

impl Revision {
    /// Whether it was once applied whole.
    pub fn good(&self) -> bool {
        matches!(self.status.phase, Phase::Applied | Phase::Superseded)
    }

    pub fn requires(&self) -> Vec<pricelist::spec::Requirement> {
        let json = self.annotation(keys::REQUIRES).unwrap_or_default();
        serde_json::from_str(json).unwrap_or_default()
    }

    pub fn set_requires(&mut self, requires: &[pricelist::spec::Requirement]) {
        if !requires.is_empty() {
            self.annotate(keys::REQUIRES, serde_json::json!(requires).to_string());
        }
    }

    pub fn build(&self) -> Option<u32> {
        self.annotation(keys::BUILD)?.parse().ok()
    }

    pub fn set_build(&mut self, build: Option<u32>) {
        if let Some(build) = build {
            self.annotate(keys::BUILD, build.to_string());
        }
    }

    pub fn attempt(&self) -> u32 {
        let attempt = self.annotation(keys::ATTEMPT);
        attempt.and_then(|text| text.parse().ok()).unwrap_or(1)
    }

    pub fn failed_at(&self) -> Option<jiff::Timestamp> {
        self.annotation(keys::FAILED_AT)?.parse().ok()
    }
}
