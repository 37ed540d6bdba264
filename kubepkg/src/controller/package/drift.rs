//! Drift correction and health checks for an applied revision.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;
use wording::{Message, message};

use super::Reconciler;
use super::decide::backoff;
use super::state::PackageState;
use super::status::StatusWriter;
use crate::api::{Package, Phase, RevisionSpec, keys};
use crate::engine::{Engine, ResourceManager};
use crate::failure::ReconcileError;
use crate::phrases::some_of;
use crate::record::Record;
use crate::render::values_from::Mask;

impl Reconciler {
    /// Looks after an applied revision: drift first, then health. Gives what is wrong with it.
    pub async fn correct_drift(
        &self,
        state: &mut PackageState,
        package: &Package,
        report: &mut StatusWriter,
    ) -> Result<Option<Message>, ReconcileError> {
        let (context, engine) = (
            &*self.context,
            &self.context.engine.writing_for(&package.spec),
        );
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
            return Ok(Some(message!("cannot-watch", error)));
        }
        state.matches(engine, &package.spec).await;
        let PackageState {
            revisions,
            outline: Some(outline),
            matches: Some(matches),
            drift_state,
            health_checker,
            repairs,
            ..
        } = state
        else {
            return Ok(None);
        };
        let Some(newest) = revisions.last_mut() else {
            return Ok(None);
        };
        let resources = ResourceManager {
            engine,
            package: &self.name,
            spec: &package.spec,
            previous: None,
        };
        let mut findings = drift_state.findings(outline);
        let possibly_drifted = resources.possibly_drifted(outline, matches, drift_state);
        let now = Instant::now();
        match *repairs {
            _ if possibly_drifted.is_empty() => findings = drift_state.findings(outline),
            // Another controller may keep putting its own value back.
            Some((_, allowed)) if allowed > now => {
                report.again_in(allowed - now);
                findings.extend(
                    findings
                        .is_empty()
                        .then(|| message!("keeps-changing", key = possibly_drifted[0])),
                );
            }
            _ => {
                let Some(mut record) = Record::of(&engine.cluster, newest).await? else {
                    state.outline = None;
                    return Err(ReconcileError::Interrupted);
                };
                let repaired = Box::pin(resources.inspect(
                    &mut record,
                    &possibly_drifted,
                    matches,
                    drift_state,
                ))
                .await?;
                if record.ignored_fields != outline.ignored_fields {
                    let noted =
                        json!({keys::IGNORED_FIELDS: json!(record.ignored_fields).to_string()});
                    *newest =
                        (context.store.annotate::<RevisionSpec>(newest.name(), noted)).await?;
                    outline.ignored_fields = record.ignored_fields;
                }
                let _ = engine.observe(outline).await;
                findings = drift_state.findings(outline);
                if package.spec.repairs_drift()
                    && (!repaired.is_empty() || drift_state.has_failures())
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
        if drift_state.has_failures() {
            let mask = Mask::of(&package.spec.reader(&engine.cluster), package)
                .await
                .with(package, &outline.hidden_values);
            findings
                .iter_mut()
                .for_each(|one| *one = mask.message(one.clone()));
        }
        report.drift(&findings);
        report.kept(engine.kept(outline));
        let digests = Engine::field_digests(outline, matches, &package.spec);
        if digests != newest.status.field_digests {
            let mut status = newest.status.clone();
            status.field_digests = digests;
            *newest = context.store.set_status(newest, &status).await?;
        }
        if !package.spec.waits() {
            return Ok(None);
        }
        let trouble = health_checker.trouble(engine, outline).await?;
        if let Some(when) = health_checker.next_inquiry() {
            report.again_in(
                when.saturating_duration_since(Instant::now())
                    .max(Duration::from_secs(1)),
            );
        }
        Ok(trouble)
    }
}
