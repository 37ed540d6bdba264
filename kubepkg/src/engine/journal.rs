//! Remembering the steps that must not be repeated.

use std::collections::BTreeSet;

use cluster::{ApiError, Cluster, View};
use serde_json::{Value, json};
use wording::Message;

use crate::api::{StoredMessage, keys};
use crate::record::{Entry, IgnoredField};

/// What stands in a step between an attempt and the text of its failure, or that text's details.
const FAILED: &str = " failed: ";
const DETAILS: &str = " details: ";

/// The finished steps of one operation, kept in an annotation of the object that stands for it.
pub struct Journal<'a> {
    cluster: &'a Cluster,
    path: String,
    /// Tells this operation from every other.
    pub id: String,
    done: BTreeSet<String>,
}

impl<'a> Journal<'a> {
    pub const PRE_UPGRADE: &'static str = "preludes";

    pub fn new(cluster: &'a Cluster, path: String, id: String, noted: Option<&str>) -> Self {
        let done = Self::steps(noted);
        Self {
            cluster,
            path,
            id,
            done,
        }
    }

    /// The steps in the annotation's value.
    pub fn steps(noted: Option<&str>) -> BTreeSet<String> {
        noted
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default()
    }

    pub fn has(&self, step: &str) -> bool {
        self.done.contains(step)
    }

    /// Why an attempt failed, if it did.
    pub fn failure(&self, attempt: &str) -> Option<Message> {
        let after = |mark| {
            let start = format!("{attempt}{mark}");
            self.done.iter().find_map(|step| step.strip_prefix(&start))
        };
        Some(StoredMessage::from_parts(after(FAILED)?, after(DETAILS)).get())
    }

    pub async fn note_failure(
        &mut self,
        attempt: &str,
        cause: &StoredMessage,
    ) -> Result<(), ApiError> {
        let details = cause.details_json();
        self.done
            .extend(details.map(|json| format!("{attempt}{DETAILS}{json}")));
        self.note(&format!("{attempt}{FAILED}{}", cause.text()))
            .await
    }

    pub async fn save_kept(&self, kept: &[Entry]) -> Result<(), ApiError> {
        self.annotate(json!({keys::KEPT: json!(kept).to_string()}))
            .await
    }

    pub async fn save_ignored_fields(
        &self,
        ignored_fields: &[IgnoredField],
    ) -> Result<(), ApiError> {
        self.annotate(json!({keys::IGNORED_FIELDS: json!(ignored_fields).to_string()}))
            .await
    }

    pub async fn note(&mut self, step: &str) -> Result<(), ApiError> {
        self.done.insert(step.to_owned());
        let mut annotations = json!({keys::STEPS_DONE: json!(self.done).to_string()});
        if step == Self::PRE_UPGRADE {
            annotations[keys::HOOKS_DONE] = "true".into();
        }
        self.annotate(annotations).await
    }

    async fn annotate(&self, annotations: Value) -> Result<(), ApiError> {
        let patch = json!({"metadata": {"annotations": annotations}});
        self.cluster
            .patch(&self.path, &patch, View::Metadata)
            .await
            .map(drop)
    }
}
