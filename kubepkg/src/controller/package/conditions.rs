//! The Ready condition that the newest revision comes to.

use wording::{Message, message};

use super::decide::{Action, MAX_ATTEMPTS, StallReason};
use super::state::PackageState;
use crate::api::{Package, Phase, Revision, keys, reason};
use crate::phrases::{applied, some_of, with_remarks};

/// Its reason and its message. `unhealthy` is what is wrong with the objects of an applied revision.
pub fn ready_condition(
    state: &PackageState,
    package: &Package,
    action: &Action,
    unhealthy: Option<Message>,
) -> (&'static str, Message) {
    let Some(newest) = state.revisions.last() else {
        return (reason::PROGRESSING, message!("nothing-applied"));
    };
    let (version, requested) = (&newest.spec.version, newest.flag(keys::ROLLBACK_REQUESTED));
    let failure = || newest.status.failure();
    let (reason, message) = match (newest.status.phase, newest.spec.restored_from, unhealthy) {
        (Phase::Failed, Some(_), _) if requested => (reason::ROLLBACK_FAILED, failure()),
        (Phase::Failed, Some(_), _) => (
            reason::ROLLBACK_FAILED,
            message!(
                "restore-failed",
                cause = newest.cause(),
                version,
                failure = failure()
            ),
        ),
        (Phase::Failed, None, _) => (
            reason::UPGRADE_FAILED,
            with_remarks(failure(), why_not_undone(state, package, newest)),
        ),
        (_, Some(_), _) if !requested => (
            reason::UPGRADE_ROLLED_BACK,
            message!("restored", cause = newest.cause(), version),
        ),
        (_, _, Some(unhealthy)) => (reason::UNHEALTHY, unhealthy),
        (_, Some(from), None) => (
            reason::ROLLED_BACK,
            with_remarks(message!("rolled-back", version, from), remarks(state)),
        ),
        (_, None, None) => (
            reason::SUCCEEDED,
            with_remarks(applied(version), remarks(state)),
        ),
    };
    let why = match action {
        Action::Stall(StallReason::HookFailed) => message!("hook-not-repeated"),
        Action::Stall(StallReason::Held) => message!("held-not-retried"),
        Action::Stall(StallReason::OutOfTries) => message!("out-of-tries", count = MAX_ATTEMPTS),
        _ => return (reason, message),
    };
    (
        reason,
        message!("stalled", cause = message, why, name = package.name()),
    )
}

/// Why a failed upgrade was not undone, and how to undo it.
fn why_not_undone(state: &PackageState, package: &Package, failed: &Revision) -> Option<Message> {
    let why = match (&state.unrestorable, state.good()) {
        (Some(why), _) => return Some(message!("cannot-roll-back", why)),
        (None, None) => return None,
        _ if !package.spec.atomic() => message!("not-atomic"),
        _ => message!("not-safe", version = failed.spec.version),
    };
    Some(message!("not-undone", why, name = package.name()))
}

fn remarks(state: &PackageState) -> Option<Message> {
    let outline = state.outline.as_ref()?;
    let unrecorded = (outline.parts.iter())
        .filter(|part| part.helm_payload.is_none())
        .map(|part| message!("too-large-for-helm", release = part.release));
    let crds = (outline.remarks().into_iter()).map(|(key, what)| message!("object-is", key, what));
    let warnings = state.revisions.last()?.status.warnings();
    let all = Vec::from_iter(unrecorded.chain(crds).chain(warnings));
    (!all.is_empty()).then(|| some_of(&all, "; "))
}
