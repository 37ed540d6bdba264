//! A Package as listings and waits show it.

use serde::Serialize;
use wording::{Message, message};

use crate::api::{Kept, Package, keys, reason};
use crate::phrases::applied;

/// One Package.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// Its name.
    pub name: String,
    /// The applied version; empty until one is.
    pub version: String,
    /// That version's build, if it is known.
    pub build: Option<u32>,
    /// Its newest revision; 0 until it has one.
    pub revision: i64,
    /// Whether it is Ready, as of its present spec.
    pub ready: bool,
    /// One of [`reason`].
    pub reason: String,
    /// The Ready condition's message.
    #[serde(serialize_with = "crate::phrases::english")]
    pub message: Message,
    /// Its version constraint.
    pub constraint: String,
    /// Whether it is held at its version.
    pub held: bool,
    /// Whether the controller leaves it alone. Its state is then the last one that it had.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub suspended: bool,
    /// The newest published version, if it is newer than the applied one.
    pub available: Option<String>,
    /// Drift that was left as it is, and the withdrawal of its version.
    #[serde(serialize_with = "crate::phrases::english_list")]
    pub warnings: Vec<Message>,
    /// What has left it and was not deleted.
    pub kept: Vec<Kept>,
    /// Whether its message says more than that its version is applied.
    #[serde(skip)]
    pub has_remarks: bool,
    #[serde(skip)]
    unseen: bool,
}

impl Row {
    pub(crate) fn of(package: &Package) -> Self {
        let status = &package.status;
        let current = status.observed_retry == package.retry()
            && package.annotation(keys::ROLLBACK_TO).is_none();
        let suspended = package.spec.suspend && !package.deleting();
        let ready = status.conditions.get("Ready").filter(|ready| {
            let seen = ready.observed_generation >= package.metadata.generation.unwrap_or(0);
            suspended
                || package.deleting() && seen
                || current && (seen || ready.reason == reason::PROGRESSING)
        });
        let pending = if package.deleting() {
            reason::REMOVING
        } else {
            reason::PROGRESSING
        };
        let warnings = ["Drifted", "Yanked"]
            .into_iter()
            .filter_map(|kind| status.conditions.get(kind));
        let mut row = Self {
            suspended,
            name: package.name().to_owned(),
            version: status.version.clone(),
            build: status.build,
            revision: status.current_revision,
            ready: ready.is_some_and(|ready| ready.status == "True"),
            reason: ready.map_or(pending, |ready| &ready.reason).to_owned(),
            message: ready.map_or_else(
                || message!("controller-awaited"),
                |ready| ready.message.get(),
            ),
            has_remarks: ready
                .is_none_or(|ready| !ready.message.is_only(&applied(&status.version))),
            unseen: ready.is_none(),
            constraint: package.spec.version.clone(),
            held: package.spec.hold,
            available: Some(status.available_version.clone()).filter(|version| !version.is_empty()),
            warnings: warnings.map(|condition| condition.message.get()).collect(),
            kept: status.kept.clone(),
        };
        if suspended && !row.ready {
            reason::SUSPENDED.clone_into(&mut row.reason);
            row.message =
                ready.map_or_else(|| message!("nothing-applied"), |ready| ready.message.get());
            row.unseen = false;
        }
        row
    }

    /// Whether the controller has yet to answer the latest change.
    pub fn is_unseen(&self) -> bool {
        self.unseen
    }

    /// Its reason, which Russian gives in words.
    pub fn state(&self) -> Message {
        message!("state", reason = self.reason)
    }

    /// Whether it will stay unready until someone changes something, or until a retry.
    pub fn failed(&self) -> bool {
        let passing = [
            reason::PROGRESSING,
            reason::REQUIREMENTS_NOT_MET,
            reason::UNHEALTHY,
            reason::REMOVING,
        ];
        !self.ready && !passing.contains(&self.reason.as_str())
    }
}
