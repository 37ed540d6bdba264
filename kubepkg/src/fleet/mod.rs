//! A hub's work on its members. [`rollout`] decides, and its decisions are stored in a set's status.
//! A task for each member takes its [`Order`] from what is stored, and answers with a [`Report`].

pub mod kubeconfig;
pub mod member;
pub mod objects;
pub mod rollout;

use std::collections::BTreeMap;
use std::sync::Arc;

use wording::Message;

use crate::api::fleet::{Member, Set, SetSpec, Stage};

/// What one set wants of one member.
#[derive(Debug, Clone, PartialEq)]
pub struct Order {
    pub set: String,
    pub change: String,
    pub spec: Arc<SetSpec>,
    pub is_selected: bool,
    pub action: Action,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Look,
    Write,
    Release,
}

impl Order {
    /// There is none for a member that the set has nothing to do with.
    pub fn of(set: &Set, (spec, change): (&Arc<SetSpec>, &str), member: &Member) -> Option<Self> {
        let is_selected = set.selects(member);
        let may_write = is_selected && set.status.change == change;
        let action = match set
            .status
            .of(member.name())
            .map(|one| (one.stage, one.updated))
        {
            None if !is_selected => return None,
            Some((Stage::Leaving, _)) if !is_selected => Action::Release,
            // It took its place before the pause, but has not been given the change yet.
            Some((Stage::Applying, false)) if set.status.pause().is_some() => Action::Look,
            Some((Stage::Applying | Stage::Done | Stage::Failed, _)) if may_write => Action::Write,
            _ => Action::Look,
        };
        Some(Self {
            set: set.name().to_owned(),
            change: change.to_owned(),
            spec: spec.clone(),
            is_selected,
            action,
        })
    }
}

/// What came of an order. The error says why the member could not be read.
#[derive(Debug, Clone)]
pub struct Report {
    pub order: Order,
    pub facts: Result<Facts, Message>,
}

/// A set's objects on one member.
#[derive(Debug, Clone, Default)]
pub struct Facts {
    /// Whether one that the set may write is absent, of another change, or no longer listed.
    pub is_behind: bool,
    /// How many have the set's label.
    pub held: usize,
    /// How many more have it, but are being deleted.
    pub removing: usize,
    /// How many Packages are ready.
    pub ready: usize,
    pub versions: BTreeMap<String, String>,
    /// Why each that is not ready is not.
    pub pending: Vec<Message>,
    pub failures: Vec<Message>,
    /// Those that belong to somebody else.
    pub obstacles: Vec<Message>,
    /// Whether nothing was pending on this visit and on the one before. A changed Repository is
    /// ready a moment before its Packages have begun to follow it.
    pub is_settled: bool,
}

impl Facts {
    fn is_quiet(&self) -> bool {
        !self.is_behind && self.pending.is_empty() && self.failures.is_empty()
    }
}
