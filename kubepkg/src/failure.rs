//! Why a reconcile, or a step of one, did not finish.

use cluster::ApiError;
use wording::{Message, Worded};

use crate::api::reason;

/// Stands for a reason in the refusal of a hook, which is not tried again unasked.
pub const HOOK_FAILED: &str = "HookFailed";

#[derive(Debug, thiserror::Error, Worded)]
#[worded("reconcile")]
pub enum ReconcileError {
    #[worded(transparent)]
    Refused(Refusal),
    /// Something else is wanted by now.
    Interrupted,
    /// A request failed; the operation can be run again.
    #[error(transparent)]
    Api(#[from] ApiError),
}

/// Why something cannot be done as things stand.
#[derive(Debug, Clone)]
pub struct Refusal {
    /// Of the Ready condition.
    pub reason: &'static str,
    pub message: Message,
    /// An admission webhook said no. It may change its mind at any time, and nothing tells of that.
    pub by_webhook: bool,
    /// An adoption would get past it.
    pub adoptable: bool,
}

impl Refusal {
    pub fn new(reason: &'static str, message: Message) -> Self {
        Self {
            reason,
            message,
            by_webhook: false,
            adoptable: false,
        }
    }

    /// One that the API server has answered a request with.
    pub fn of_request(reason: &'static str, message: Message, error: &ApiError) -> Self {
        Self {
            by_webhook: error.is_webhook_denial(),
            adoptable: !error.conflicts().is_empty(),
            ..Self::new(reason, message)
        }
    }
}

impl Worded for Refusal {
    fn message(&self) -> Message {
        self.message.clone()
    }
}

impl From<Refusal> for ReconcileError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl ReconcileError {
    pub fn refused(reason: &'static str, message: Message) -> Self {
        Refusal::new(reason, message).into()
    }

    pub fn invalid(message: Message) -> Self {
        Self::refused(reason::INVALID_CONFIGURATION, message)
    }

    pub fn failed(message: Message) -> Self {
        Self::refused(reason::UPGRADE_FAILED, message)
    }
}
