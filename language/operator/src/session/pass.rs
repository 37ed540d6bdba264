//! One look at one object: the finalizer, the handler, the status, the event.
//!
//! The finalizer is written before a handler first runs and the status after it, so whenever the
//! process dies, the next pass finds work that is unfinished and does it again.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Call, Next, Outcome, Verdict};
use crate::api::{Answered, explain};
use crate::mirror::version;
use crate::runaway::{Hold, Streak, Write};
use crate::shared::Shared;
use crate::{GROUP, items, status};

const AFTER_FAILURE: Next = Next::BackOff(Duration::from_secs(300));

pub(crate) struct Pass<'a> {
    pub shared: &'a Arc<Shared>,
    pub index: usize,
    pub term: &'a CancellationToken,
}

impl Pass<'_> {
    /// Gives the version of the object that needs no further pass, and how long no wake may start one.
    pub async fn over(
        self,
        mut object: Arc<Value>,
        streak: &mut Streak,
    ) -> (String, Next, Duration) {
        let mut writes = Vec::new();
        let next = match self.attempt(&mut object, &mut writes).await {
            Ok((_, next)) => next,
            // It has changed or gone, and the watch is about to say so.
            Err(error) if error.is(409) || error.is(404) => AFTER_FAILURE,
            Err(error) => {
                tracing::warn!(
                    "{}: {}: {}",
                    self.shared.operator.title,
                    self.shared.operator.mention(&object),
                    explain(&error)
                );
                AFTER_FAILURE
            }
        };
        let own = &self.shared.operator.handlers.reconcilers[self.index];
        writes.retain(|Write { kind, .. }| {
            *kind == own.kind || own.owns.contains(kind) || own.watches.contains(kind)
        });
        let mut pause = Duration::ZERO;
        if let Some(hold) = streak.count(writes) {
            self.warn(&object, "Зацикливание", &self.explain_hold(&hold))
                .await;
            pause = hold.pause;
        }
        (version(&object).to_owned(), next, pause)
    }

    fn explain_hold(&self, Hold { kind, name, .. }: &Hold) -> String {
        format!(
            "Обработка при каждом проведении меняет объект {} «{name}» и этим будит себя снова, поэтому \
             теперь ждёт между проведениями до минуты. Уберите из того, что она записывает, время и \
             другие значения, которые каждый раз новые",
            kind.title(self.shared.operator.dictionary())
        )
    }

    async fn warn(&self, object: &Value, reason: &str, note: &str) {
        let operator = &self.shared.operator;
        tracing::warn!(
            "{}: {}: {reason}: {note}",
            operator.title,
            operator.mention(object)
        );
        if let Err(error) = self.shared.record(object, true, reason, note).await {
            tracing::warn!("событие не записано: {}", explain(&error));
        }
    }

    pub async fn attempt(
        &self,
        object: &mut Arc<Value>,
        writes: &mut Vec<Write>,
    ) -> Answered<(Verdict, Next)> {
        let reconciler = &self.shared.operator.handlers.reconcilers[self.index];
        let path = self
            .shared
            .api
            .resource(&reconciler.kind)
            .await?
            .path_of_json(object);
        let finalizer = Value::from(self.shared.operator.finalizer());
        let is_held = items(&object["metadata"]["finalizers"]).contains(&finalizer);
        let is_leaving = object["metadata"]["deletionTimestamp"].is_string();
        let procedure = match (is_leaving, is_held, &reconciler.before_delete) {
            (true, false, _) => return Ok((Verdict::Done, Next::Rest)),
            (true, true, None) => return self.release(&path, &finalizer).await,
            (true, true, Some(procedure)) => procedure,
            (false, false, Some(_)) => {
                let all = Vec::from_iter(
                    items(&object["metadata"]["finalizers"])
                        .iter()
                        .chain([&finalizer]),
                );
                let patch =
                    json!({"metadata": {"resourceVersion": version(object), "finalizers": all}});
                *object = self.write(&path, &patch).await?;
                &reconciler.post
            }
            (false, ..) => &reconciler.post,
        };
        let mut outcome = super::call(
            self.shared,
            procedure,
            Call::Object(object.clone()),
            self.term,
        )
        .await;
        writes.append(&mut outcome.writes);
        if is_leaving && outcome.verdict == Verdict::Done {
            return self.release(&path, &finalizer).await;
        }
        self.report(&path, object, outcome, is_leaving).await
    }

    async fn write(&self, path: &str, patch: &Value) -> Answered<Arc<Value>> {
        let written = Arc::new(self.shared.api.patch(path, patch).await?);
        self.shared.mirrors[self.index].refresh(written.clone());
        Ok(written)
    }

    async fn release(&self, path: &str, finalizer: &Value) -> Answered<(Verdict, Next)> {
        let live = self.shared.api.get(path).await?;
        if live["metadata"]["deletionTimestamp"].is_string() {
            let others = Vec::from_iter(
                items(&live["metadata"]["finalizers"])
                    .iter()
                    .filter(|other| *other != finalizer),
            );
            self.write(
                path,
                &json!({"metadata": {"resourceVersion": version(&live), "finalizers": others}}),
            )
            .await?;
        }
        Ok((Verdict::Done, Next::Rest))
    }

    async fn report(
        &self,
        path: &str,
        object: &mut Arc<Value>,
        outcome: Outcome,
        is_leaving: bool,
    ) -> Answered<(Verdict, Next)> {
        let Outcome {
            mut verdict,
            again,
            written,
            status,
            ..
        } = outcome;
        let before = written.unwrap_or_else(|| object.clone());
        let wanted = status.as_ref().unwrap_or(&before["status"]);
        let kind = &self.shared.mirrors[self.index].kind;
        if verdict == Verdict::Done
            && let Some(field) = self.shared.operator.unfilled_status(kind, wanted)
        {
            verdict = Verdict::Failed(format!("Не заполнено обязательное поле Состояние.{field}"));
        }
        let mut settled = self.write_status(path, &before, wanted, &verdict).await;
        if let Err(error) = &settled
            && (error.is(422) || error.is(403))
        {
            verdict = Verdict::Failed(format!("Состояние не записано: {}", explain(error)));
            settled = self
                .write_status(path, &before, &before["status"], &verdict)
                .await;
        }
        *object = settled?.unwrap_or(before);
        let after = |usual| again.unwrap_or(Next::After(Duration::from_secs(usual)));
        let (reason, note, next) = match (verdict.clone(), is_leaving) {
            (Verdict::Done, _) => return Ok((verdict, again.unwrap_or(Next::Rest))),
            (Verdict::Pending(_), _) => return Ok((verdict, after(15))),
            (Verdict::Refused(why), false) => ("Отказ", why, after(60)),
            (Verdict::Refused(why), true) => ("ОтказУдаления", why, after(30)),
            (Verdict::Failed(cause), false) => ("ОшибкаПроведения", cause, AFTER_FAILURE),
            (Verdict::Failed(cause), true) => ("ОшибкаУдаления", cause, AFTER_FAILURE),
        };
        self.warn(object, reason, &note).await;
        Ok((verdict, next))
    }

    /// Gives the object as written, unless somebody else has changed it too: that needs another pass.
    async fn write_status(
        &self,
        path: &str,
        before: &Value,
        wanted: &Value,
        verdict: &Verdict,
    ) -> Answered<Option<Arc<Value>>> {
        let (reason, message) = match verdict {
            Verdict::Done => ("Posted", ""),
            Verdict::Pending(why) => ("Progressing", why.as_str()),
            Verdict::Refused(why) => ("Refused", why.as_str()),
            Verdict::Failed(cause) => ("Failed", cause.as_str()),
        };
        // The conditions of other kinds belong to their own controllers.
        let status = match self.shared.mirrors[self.index].kind.group() {
            GROUP => {
                status::with_readiness(before, wanted, reason, message, self.shared.clock.now())
            }
            _ => wanted.clone(),
        };
        let Some(patch) = status::patch(before, &status) else {
            return Ok(None);
        };
        let after = self.write(&format!("{path}/status"), &patch).await?;
        Ok(Some(after).filter(|after| status::is_all_ours(before, &status, after)))
    }
}
