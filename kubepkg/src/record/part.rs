//! A rendered component: its objects and its hooks.

use std::collections::BTreeSet;

use cluster::Discovery;
use cluster::object::Key;
use pricelist::spec::{HealthCheckExpr, ReadyWhen};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Entry, Release};
use crate::fingerprint;

/// What a revision is to a release. It chooses the hooks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    #[default]
    Install,
    Upgrade,
    Rollback,
}

impl Operation {
    /// As the events of hooks spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Install => "install",
            Self::Upgrade => "upgrade",
            Self::Rollback => "rollback",
        }
    }
}

/// One rendered component.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    pub name: String,
    pub release: Release,
    #[serde(rename = "occasion")]
    pub operation: Operation,
    pub privileged: bool,
    /// Those of `crds/` come first.
    pub objects: Vec<Manifest>,
    /// In the order of their weights.
    pub hooks: Vec<Hook>,
    pub ready_when: Vec<ReadyWhen>,
    pub health_checks: Vec<HealthCheckExpr>,
    pub helm_revision: u32,
    /// The unchanging part of Helm's record; absent if that would not fit into a Secret.
    pub helm_payload: Option<String>,
    /// The rendered `NOTES.txt`, which may quote passwords.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub notes: String,
}

/// One object, ready to be sent.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub key: Key,
    pub version: String,
    /// Of the body.
    pub digest: u64,
    pub origin: Origin,
    pub body: Box<RawValue>,
}

/// Where in its chart an object stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    Template,
    /// In `crds/`.
    Definition,
    /// In `crds/`, with `upgradeCRDs: Skip`: it is only ever created.
    FrozenDefinition,
}

impl Manifest {
    pub fn value(&self) -> Value {
        serde_json::from_str(self.body.get()).unwrap_or_default()
    }

    pub fn new(key: Key, version: String, origin: Origin, body: &Value) -> Self {
        let body = serde_json::value::to_raw_value(body).expect("its keys are all text");
        let digest = fingerprint(body.get().as_bytes());
        Self {
            key,
            version,
            digest,
            origin,
            body,
        }
    }

    pub fn set(&mut self, body: &Value) {
        *self = Self::new(self.key.clone(), self.version.clone(), self.origin, body);
    }

    /// Whether it runs once: its end, and its deletion afterwards, are no drift.
    pub fn runs_once(&self) -> bool {
        self.key.sort() == ("batch", "Job")
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hook {
    pub manifest: Manifest,
    pub events: Vec<String>,
    pub weight: i64,
    pub delete_policies: Vec<String>,
    /// The events for which it has run in an earlier try of the install.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub done: BTreeSet<String>,
}

impl Hook {
    pub fn deleted(&self, policy: &str) -> bool {
        let key = &self.manifest.key;
        let named = self.delete_policies.iter().any(|named| named == policy);
        let by_default = self.delete_policies.is_empty() && policy == "before-hook-creation";
        (named || by_default) && !(key.is_crd() || key.is_namespace() || key.holds_data() && !named)
    }

    /// Whether its object is still of use after its event.
    pub fn lingers(&self) -> bool {
        !self.runs() && (!self.deleted("hook-succeeded") || self.manifest.key.holds_data())
    }

    /// Another try of an install repeats only those finished hooks that an upgrade would run too.
    pub fn is_due(&self, event: &str) -> bool {
        let on = |event: &str| self.events.iter().any(|named| named == event);
        on(event)
            && !(event.ends_with("install")
                && self.done.contains(event)
                && !on(&event.replace("install", "upgrade")))
    }

    /// Whether it is something that runs, which has to be made anew to run again.
    pub fn runs(&self) -> bool {
        matches!(self.manifest.key.sort(), ("batch", "Job") | ("", "Pod"))
    }
}

impl Part {
    pub fn entries(&self, rank: usize) -> impl Iterator<Item = Entry> {
        let entry = move |manifest: &Manifest| {
            Entry::new(manifest.key.clone(), manifest.version.clone(), rank)
        };
        let hooks = self.hooks.iter().map(move |hook| Entry {
            lingers: hook.lingers(),
            ..entry(&hook.manifest)
        });
        self.objects.iter().map(entry).chain(hooks)
    }

    /// Takes on which install hooks have run to their end in `before`, a failed try of the same
    /// install, of which `steps` were finished.
    pub fn continue_install(&mut self, before: &Self, steps: &BTreeSet<String>) {
        for hook in &mut self.hooks {
            if let Some(old) = before
                .hooks
                .iter()
                .find(|old| old.manifest.key == hook.manifest.key)
            {
                let finished = old
                    .events
                    .iter()
                    .filter(|event| steps.contains(&format!("{}/{event}", before.name)));
                hook.done = old.done.iter().chain(finished).cloned().collect();
            }
        }
    }

    /// An object whose kind was unknown at rendering was given the release's namespace.
    pub fn correct_scopes(&mut self, discovery: &Discovery) {
        let hooks = self.hooks.iter_mut().map(|hook| &mut hook.manifest);
        for Manifest { key, .. } in self.objects.iter_mut().chain(hooks) {
            discovery.correct_scope(key);
        }
    }
}
