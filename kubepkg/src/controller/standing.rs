//! The Ready condition that the newest revision comes to.

use super::actor::State;
use super::decide::{Finality, Next, TRIES};
use crate::api::{Package, Phase, Revision, keys, reason, some_of};

pub fn standing(
    state: &State,
    package: &Package,
    next: &Next,
    trouble: Option<String>,
) -> (&'static str, String) {
    let Some(newest) = state.revisions.last() else {
        return (reason::PROGRESSING, "nothing is applied yet".to_owned());
    };
    let (version, requested) = (&newest.spec.version, newest.flag(keys::ROLLBACK_REQUESTED));
    let (failure, cause) = (
        &newest.status.message,
        newest.annotation(keys::CAUSE).unwrap_or_default(),
    );
    let (reason, message) = match (newest.status.phase, newest.spec.restored_from, trouble) {
        (Phase::Failed, Some(_), _) if requested => (reason::ROLLBACK_FAILED, failure.clone()),
        (Phase::Failed, Some(_), _) => (
            reason::ROLLBACK_FAILED,
            format!("{cause}; going back to {version} failed too: {failure}"),
        ),
        (Phase::Failed, None, _) => (
            reason::UPGRADE_FAILED,
            format!("{failure}{}", way_back(state, package, newest)),
        ),
        (_, Some(_), _) if !requested => (
            reason::UPGRADE_ROLLED_BACK,
            format!("{cause}; {version} was restored"),
        ),
        (_, _, Some(trouble)) => (reason::UNHEALTHY, trouble),
        (_, Some(from), None) => (
            reason::ROLLED_BACK,
            format!(
                "rolled back to {version} (revision {from}); it stays there until the Package changes{}",
                remarks(state)
            ),
        ),
        (_, None, None) if version.is_empty() => {
            (reason::SUCCEEDED, format!("applied{}", remarks(state)))
        }
        (_, None, None) => (
            reason::SUCCEEDED,
            format!("{version} is applied{}", remarks(state)),
        ),
    };
    let why = match next {
        Next::GiveUp(Finality::HookFailed) => "a failed hook is not repeated unasked".to_owned(),
        Next::GiveUp(Finality::Held) => "a held package is not tried again unasked".to_owned(),
        Next::GiveUp(Finality::OutOfTries) => format!("it was tried {TRIES} times"),
        _ => return (reason, message),
    };
    let name = package.name();
    (
        reason,
        format!("{message}; {why}: to try again, run `kubepkg install {name}`"),
    )
}

/// Why a failed upgrade was not undone, and how to undo it.
fn way_back(state: &State, package: &Package, failed: &Revision) -> String {
    let why = match (&state.unrestorable, state.good()) {
        (Some(why), _) => return format!("; it cannot be rolled back: {why}"),
        (None, None) => return String::new(),
        _ if !package.spec.atomic() => "the Package has upgrade.atomic off".to_owned(),
        _ => format!(
            "{} is not marked as safe to roll back (rollback.safe)",
            failed.spec.version
        ),
    };
    let name = package.name();
    format!(
        "; it was not undone, since {why}: to go back all the same, run `kubepkg rollback {name}`"
    )
}

const WARNS: &str = "the cluster warns: ";

/// An applied revision's message, which ends with the server's warnings about its objects.
pub fn warned(note: String, warnings: &[String]) -> String {
    let separator = if note.is_empty() { "" } else { "; " };
    match warnings {
        [] => note,
        all => format!("{note}{separator}{WARNS}{}", some_of(all, "; ")),
    }
}

fn remarks(state: &State) -> String {
    let Some(outline) = &state.outline else {
        return String::new();
    };
    let unrecorded = outline
        .parts
        .iter()
        .filter(|part| part.helm_payload.is_none());
    let unrecorded = unrecorded.map(|part| {
        format!(
            "{} is too large for Helm's record, so Helm does not list it",
            part.release
        )
    });
    let crds = (outline.remarks().into_iter()).map(|(key, remark)| format!("{key} {remark}"));
    let message = state.revisions.last().map(|newest| &newest.status.message);
    let warnings = message.and_then(|text| Some(text[text.find(WARNS)?..].to_owned()));
    match &unrecorded.chain(crds).chain(warnings).collect::<Vec<_>>()[..] {
        [] => String::new(),
        all => format!("; {}", some_of(all, "; ")),
    }
}
