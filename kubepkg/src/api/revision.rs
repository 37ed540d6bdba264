//! PackageRevision: one attempt to bring a package to a state.

use serde::{Deserialize, Serialize};
use wording::{Message, message};

use super::{Kind, Revision, StoredMessage, is_default, keys};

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
    #[serde(flatten)]
    pub message: Option<StoredMessage>,
    #[serde(skip_serializing_if = "is_default")]
    pub components: Vec<ComponentStatus>,
    /// For each object, a digest of the fields that we held in it when it last matched the record.
    #[serde(skip_serializing_if = "is_default")]
    pub field_digests: String,
}

impl RevisionStatus {
    pub fn set_message(&mut self, message: Message) {
        self.message = Some(StoredMessage::new(message, 3000));
    }

    pub fn text(&self) -> &str {
        self.message.as_ref().map_or("", StoredMessage::text)
    }

    /// Why the revision failed.
    pub fn failure(&self) -> Message {
        self.message
            .as_ref()
            .map_or_else(|| Message::verbatim(""), StoredMessage::get)
    }

    /// The server's warnings about its objects.
    pub fn warnings(&self) -> Option<Message> {
        let message = self.message.as_ref()?;
        message.ending(|warnings| message!("cluster-warns", warnings))
    }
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

    pub fn images(&self) -> Vec<String> {
        self.noted(keys::IMAGES).unwrap_or_default()
    }

    pub fn set_images(&mut self, images: &[String]) {
        if !images.is_empty() {
            self.annotate(keys::IMAGES, serde_json::json!(images).to_string());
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

    /// The failure that this revision undoes.
    pub fn cause(&self) -> Message {
        let text = self.annotation(keys::CAUSE).unwrap_or_default();
        StoredMessage::from_parts(text, self.annotation(keys::CAUSE_DETAILS)).get()
    }

    pub fn set_cause(&mut self, cause: Message) {
        let cause = StoredMessage::new(cause, 4000);
        self.annotate(keys::CAUSE, cause.text());
        if let Some(details) = cause.details_json() {
            self.annotate(keys::CAUSE_DETAILS, details);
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
