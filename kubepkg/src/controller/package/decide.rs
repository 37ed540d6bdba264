//! What to do next, from the revisions alone. After a crash the same revisions give the same answer.

use std::time::Duration;

use jiff::Timestamp;

use crate::api::{Phase, Revision, keys};

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    /// Make a revision; it is this attempt at the desired state.
    Upgrade(u32),
    /// Go on applying the newest revision.
    Resume,
    /// Go back to this revision, since the newest has failed.
    Remediate(i64),
    /// The newest attempt failed; the next is due then.
    RetryAt(Timestamp),
    /// The newest attempt failed, and there is no other until one is asked for.
    Stall(StallReason),
    /// Keep the newest revision as it is.
    Keep,
}

/// How often one desired state is tried.
pub const MAX_ATTEMPTS: u32 = 5;

#[derive(Debug, PartialEq, Eq)]
pub enum StallReason {
    HookFailed,
    Held,
    OutOfTries,
}

pub struct Situation<'a> {
    /// Oldest first.
    pub revisions: &'a [Revision],
    /// Whether the newest one has its record.
    pub recorded: bool,
    /// Absent if there is no desired state at the moment.
    pub desired_digest: Option<&'a str>,
    pub order_digest: &'a str,
    /// Whether a failed upgrade may be undone.
    pub atomic: bool,
    /// Whether the Package is held, so that what has failed is not tried again.
    pub held: bool,
    pub backoff: (Duration, Duration),
    pub now: Timestamp,
}

/// The pause after `count` earlier ones.
pub fn backoff(count: u32, first: Duration, longest: Duration) -> Duration {
    first
        .saturating_mul(2u32.saturating_pow(count))
        .min(longest)
}

impl Situation<'_> {
    /// Whether the newest revision is a rollback that its owner has not moved on from.
    pub fn rolled_back(&self) -> bool {
        let newest = self
            .revisions
            .last()
            .filter(|newest| self.recorded && newest.flag(keys::ROLLBACK_REQUESTED));
        newest
            .is_some_and(|newest| newest.annotation(keys::ORDER_DIGEST) == Some(self.order_digest))
    }

    pub fn action(&self) -> Action {
        let Some(newest) = self.revisions.last().filter(|_| self.recorded) else {
            return Action::Upgrade(1);
        };
        let (phase, rolled_back) = (newest.status.phase, self.rolled_back());
        let changed = self
            .desired_digest
            .is_some_and(|digest| newest.annotation(keys::DESIRED_DIGEST) != Some(digest));
        let restored = newest.spec.restored_from.is_some();
        let good = self
            .revisions
            .iter()
            .rfind(|revision| revision.good() && revision.annotation(keys::RECORD).is_some());
        match (phase, good) {
            _ if !rolled_back && (changed || newest.flag(keys::ROLLBACK_REQUESTED)) => {
                Action::Upgrade(1)
            }
            (Phase::Applying, _) => Action::Resume,
            _ if rolled_back => Action::Keep,
            (Phase::Applied | Phase::Superseded, _) if !restored || self.held => Action::Keep,
            (Phase::Failed, Some(good))
                if !restored && self.atomic && newest.spec.rollback_safe =>
            {
                Action::Remediate(good.spec.revision)
            }
            _ if newest.flag(keys::HOOK_FAILED) => Action::Stall(StallReason::HookFailed),
            _ if newest.failed_at().is_none() => {
                Action::Upgrade(newest.attempt().saturating_add(1))
            }
            _ if self.held => Action::Stall(StallReason::Held),
            _ if newest.attempt() >= MAX_ATTEMPTS => Action::Stall(StallReason::OutOfTries),
            _ => {
                let (first, longest) = self.backoff;
                let pause = backoff(newest.attempt().saturating_sub(1), first, longest);
                match newest
                    .failed_at()
                    .and_then(|failed| failed.checked_add(pause).ok())
                {
                    Some(due) if due > self.now => Action::RetryAt(due),
                    _ => Action::Upgrade(newest.attempt().saturating_add(1)),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Action::*;
    use super::*;
    use crate::api::Phase::*;
    use crate::api::RevisionSpec;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// The newest revision, made for the digest `d` and the order `o`, after one good revision.
    fn action(phase: Phase, traits: &str, desired: Option<&str>, order: &str, now: i64) -> Action {
        let revision = |number, phase, traits: &str| {
            let spec = RevisionSpec {
                revision: number,
                rollback_safe: traits.contains("safe"),
                restored_from: traits.contains("restored").then_some(1),
                ..RevisionSpec::default()
            };
            let mut revision = Revision::new("a", spec);
            revision.status.phase = phase;
            let attempt = if traits.contains("fifth") { "5" } else { "2" };
            for (key, value) in [
                (keys::DESIRED_DIGEST, "d"),
                (keys::ORDER_DIGEST, "o"),
                (keys::RECORD, "r"),
                (keys::ATTEMPT, attempt),
            ] {
                revision.annotate(key, value);
            }
            revision.annotate(keys::HOOK_FAILED, traits.contains("hook").to_string());
            revision.annotate(keys::FAILED_AT, at(0).to_string());
            revision.annotate(
                keys::ROLLBACK_REQUESTED,
                traits.contains("requested").to_string(),
            );
            revision
        };
        Situation {
            revisions: &[revision(1, Superseded, ""), revision(2, phase, traits)],
            recorded: true,
            desired_digest: desired,
            order_digest: order,
            atomic: true,
            held: traits.contains("held"),
            backoff: (Duration::from_secs(30), Duration::from_secs(600)),
            now: at(now),
        }
        .action()
    }

    #[test]
    fn the_newest_revision_decides() {
        for (phase, traits, desired, order, now, expected) in [
            (Applied, "", Some("d"), "o", 0, Keep),
            (Applied, "", None, "o", 0, Keep),
            (Applied, "", Some("new"), "o", 0, Upgrade(1)),
            (Applying, "", None, "o", 0, Resume),
            (Applying, "", Some("new"), "o", 0, Upgrade(1)),
            (Failed, "safe", Some("d"), "o", 0, Remediate(1)),
            (Failed, "", Some("d"), "o", 59, RetryAt(at(60))),
            (Failed, "", Some("d"), "o", 60, Upgrade(3)),
            (
                Failed,
                "fifth",
                Some("d"),
                "o",
                999,
                Stall(StallReason::OutOfTries),
            ),
            (
                Failed,
                "held",
                Some("d"),
                "o",
                999,
                Stall(StallReason::Held),
            ),
            (
                Failed,
                "hook",
                Some("d"),
                "o",
                999,
                Stall(StallReason::HookFailed),
            ),
            (Failed, "hook safe", Some("d"), "o", 0, Remediate(1)),
            (
                Applied,
                "hook restored",
                Some("d"),
                "o",
                999,
                Stall(StallReason::HookFailed),
            ),
            (Failed, "hook fifth held", Some("new"), "o", 0, Upgrade(1)),
            (Failed, "safe restored", Some("d"), "o", 0, RetryAt(at(60))),
            (Applied, "restored", Some("d"), "o", 60, Upgrade(3)),
            (Applied, "restored held", Some("d"), "o", 60, Keep),
            (Applied, "restored requested", Some("new"), "o", 999, Keep),
            (Applying, "restored requested", Some("new"), "o", 0, Resume),
            (
                Applied,
                "restored requested",
                Some("new"),
                "new",
                0,
                Upgrade(1),
            ),
        ] {
            assert_eq!(
                action(phase, traits, desired, order, now),
                expected,
                "{phase:?} {traits} {desired:?} {order}"
            );
        }
    }
}
