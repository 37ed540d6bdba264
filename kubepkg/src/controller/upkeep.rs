//! Looking after an applied revision.

use std::time::Duration;

use tokio::time::Instant;

use super::actor::{Actor, State, backoff};
use super::status::Report;
use crate::api::{Package, Phase, keys, reason, some_of};
use crate::engine::{Engine, Fault, Work};
use crate::record::Record;

impl Actor {
    /// Looks after an applied revision: drift first, then health. Gives what is wrong with it.
    pub async fn maintain(
        &self,
        state: &mut State,
        package: &Package,
        report: &mut Report,
    ) -> Result<Option<String>, Fault> {
        let (context, engine) = (&*self.context, &self.context.engine);
        let applied = state
            .revisions
            .last()
            .is_some_and(|newest| newest.status.phase == Phase::Applied);
        report.drift(&[]);
        let Some(outline) = state.outline.as_ref().filter(|_| applied) else {
            return Ok(None);
        };
        // Right after a rollout the answers to our own writes stand in for the listings.
        if state.matches.is_none()
            && let Err(error) = engine.observe(outline).await
            && !error.is(404)
        {
            report.again_in(Duration::from_secs(5));
            return Ok(Some(format!("its objects cannot be watched: {error}")));
        }
        state.matches(engine).await;
        let State {
            revisions,
            outline: Some(outline),
            matches: Some(matches),
            inspection,
            examiner,
            repairs,
            ..
        } = state
        else {
            return Ok(None);
        };
        let Some(newest) = revisions.last_mut() else {
            return Ok(None);
        };
        let work = Work {
            engine,
            package: &self.name,
            spec: &package.spec,
            previous: None,
        };
        let mut findings = inspection.findings();
        let suspects = work.suspects(outline, matches, inspection);
        let now = Instant::now();
        match *repairs {
            _ if suspects.is_empty() => findings = inspection.findings(),
            // Another controller may keep putting its own value back.
            Some((_, allowed)) if allowed > now => {
                report.again_in(allowed - now);
                findings.extend(
                    findings
                        .is_empty()
                        .then(|| format!("{} keeps being changed", suspects[0])),
                );
            }
            _ => {
                let Some(record) = Record::of(&engine.cluster, newest).await? else {
                    state.outline = None;
                    return Err(Fault::Interrupted);
                };
                let repaired =
                    Box::pin(work.inspect(&record, &suspects, matches, inspection)).await?;
                let _ = engine.observe(outline).await;
                findings = inspection.findings();
                if package.spec.repairs_drift() && !(repaired.is_empty() && findings.is_empty()) {
                    let recent =
                        repairs.filter(|(_, allowed)| now < *allowed + Duration::from_secs(60));
                    let count = recent.map_or(0, |(count, _)| count + 1);
                    let pause = backoff(count, Duration::from_millis(25), Duration::from_secs(300));
                    *repairs = Some((count, Instant::now() + pause));
                    report.again_in(pause);
                }
                if !repaired.is_empty() {
                    let message = some_of(&repaired, "; ");
                    context.event(package, false, "DriftRepaired", &message);
                    report.repaired(message);
                }
            }
        }
        report.drift(&findings);
        let digests = Engine::field_digests(outline, matches);
        if digests != newest.status.field_digests {
            let mut status = newest.status.clone();
            status.field_digests = digests;
            *newest = context.store.set_status(newest, &status).await?;
        }
        let trouble = examiner.trouble(engine, outline).await?;
        if let Some(when) = examiner.next_inquiry() {
            report.again_in(
                when.saturating_duration_since(Instant::now())
                    .max(Duration::from_secs(1)),
            );
        }
        Ok(trouble)
    }
}

/// The Ready condition that the newest revision comes to.
pub fn standing(state: &State, trouble: Option<String>) -> (&'static str, String) {
    let Some(newest) = state.revisions.last() else {
        return (reason::PROGRESSING, "nothing is applied yet".to_owned());
    };
    let (version, requested) = (&newest.spec.version, newest.flag(keys::ROLLBACK_REQUESTED));
    let (failure, cause) = (
        &newest.status.message,
        newest.annotation(keys::CAUSE).unwrap_or_default(),
    );
    match (newest.status.phase, newest.spec.restored_from, trouble) {
        (Phase::Failed, Some(_), _) if requested => (reason::ROLLBACK_FAILED, failure.clone()),
        (Phase::Failed, Some(_), _) => (
            reason::ROLLBACK_FAILED,
            format!("{cause}; going back to {version} failed too: {failure}"),
        ),
        (Phase::Failed, None, _) => match &state.unrestorable {
            Some(why) => (
                reason::UPGRADE_FAILED,
                format!("{failure}; it cannot be rolled back: {why}"),
            ),
            None => (reason::UPGRADE_FAILED, failure.clone()),
        },
        (_, Some(_), _) if !requested => (
            reason::UPGRADE_ROLLED_BACK,
            format!("{cause}; {version} was restored"),
        ),
        (_, _, Some(trouble)) => (reason::UNHEALTHY, trouble),
        (_, restored, None) => {
            let mut parts = state.outline.iter().flat_map(|outline| &outline.parts);
            let unrecorded = parts.find(|part| part.helm_payload.is_none());
            let note = unrecorded.map(|part| {
                format!(
                    "; {} is too large for Helm's record, so Helm does not list it",
                    part.release
                )
            });
            let note = note.unwrap_or_default();
            match restored {
                Some(from) => (
                    reason::ROLLED_BACK,
                    format!(
                        "rolled back to {version} (revision {from}); it stays there until the Package changes{note}"
                    ),
                ),
                None if version.is_empty() => (reason::SUCCEEDED, format!("applied{note}")),
                None => (reason::SUCCEEDED, format!("{version} is applied{note}")),
            }
        }
    }
}
