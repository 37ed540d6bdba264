//! Looking after an applied revision.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::actor::{Actor, State, backoff};
use super::status::Report;
use crate::api::{Package, Phase, RevisionSpec, keys, some_of};
use crate::engine::{Engine, Fault, Work};
use crate::record::Record;
use crate::render::values_from::Mask;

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
        let mut findings = inspection.findings(outline);
        let suspects = work.suspects(outline, matches, inspection);
        let now = Instant::now();
        match *repairs {
            _ if suspects.is_empty() => findings = inspection.findings(outline),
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
                let Some(mut record) = Record::of(&engine.cluster, newest).await? else {
                    state.outline = None;
                    return Err(Fault::Interrupted);
                };
                let repaired =
                    Box::pin(work.inspect(&mut record, &suspects, matches, inspection)).await?;
                if record.ceded != outline.ceded {
                    let noted = json!({keys::CEDED: json!(record.ceded).to_string()});
                    *newest =
                        (context.store.annotate::<RevisionSpec>(newest.name(), noted)).await?;
                    outline.ceded = record.ceded;
                }
                let _ = engine.observe(outline).await;
                findings = inspection.findings(outline);
                if package.spec.repairs_drift()
                    && (!repaired.is_empty() || inspection.has_failures())
                {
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
        if inspection.has_failures() {
            let mask = Mask::of(&engine.cluster, package).await;
            findings.iter_mut().for_each(|one| *one = mask.text(one));
        }
        report.drift(&findings);
        report.kept(engine.kept(outline));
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
