//! What an apply has done to objects, or would do.

use std::ops::{Deref, DerefMut};

use cluster::object::Key;
use serde::Serialize;
use serde_json::Value;
use wording::Message;

/// The objects that an apply affects, in the order of their application. Those that it leaves as
/// they are, as far as it can tell, have no entry.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct ChangeSet(Vec<ObjectChange>);

impl Deref for ChangeSet {
    type Target = Vec<ObjectChange>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for ChangeSet {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl ChangeSet {
    pub(crate) fn add(&mut self, package: &str, key: &Key, effect: Effect) {
        self.0.push(ObjectChange {
            package: package.to_owned(),
            object: key.to_string(),
            kind: key.kind.clone(),
            effect,
        });
    }

    /// For the log.
    pub(crate) fn summary(&self) -> String {
        let count = |is: fn(&Effect) -> bool| self.iter().filter(|one| is(&one.effect)).count();
        let created = count(|effect| *effect == Effect::Create);
        let configured = count(|effect| matches!(effect, Effect::Update(_)));
        let pruned = count(|effect| *effect == Effect::Delete);
        format!("{created} created, {configured} configured, {pruned} pruned")
    }
}

/// What happens to one object.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ObjectChange {
    /// The package whose object it is; empty if it is no package's.
    pub package: String,
    /// Its kind, namespace and name.
    pub object: String,
    #[serde(skip)]
    pub(crate) kind: String,
    /// What happens.
    #[serde(flatten)]
    pub effect: Effect,
}

/// The ways in which an object can be affected.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "lowercase", tag = "effect", content = "details")]
pub enum Effect {
    /// It is new.
    Create,
    /// These fields change. With none, it is not known which do.
    Update(Vec<FieldChange>),
    /// The package no longer has it, and it goes.
    Delete,
    /// The package no longer has it, and it stays. This command deletes it.
    Leave(String),
    /// It is a hook, and runs at this event.
    Hook(String),
    /// It differs from the chart's on purpose, in this way.
    Note(#[serde(serialize_with = "crate::phrases::english")] Message),
    /// It is someone else's, or the API server would refuse it, for this cause.
    Refuse(#[serde(serialize_with = "crate::phrases::english")] Message),
}

impl Effect {
    pub(crate) fn of_write(created: bool) -> Self {
        match created {
            true => Self::Create,
            false => Self::Update(Vec::new()),
        }
    }
}

/// One field that differs. The values of a Secret are masked.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct FieldChange {
    /// Such as `spec.template.spec.containers[0].image`.
    pub path: String,
    /// Absent if the field is added.
    pub before: Option<Value>,
    /// Absent if the field is removed.
    pub after: Option<Value>,
}
