//! One Package's task: reconcile it or remove it, then sleep until something changes.

mod conditions;
mod decide;
mod drift;
mod history;
mod preconditions;
mod prepare;
mod reconcile;
mod requirements;
mod rollback;
mod selection;
mod state;
mod status;
mod uninstall;
mod upgrade;
mod values_watch;

pub use self::preconditions::desired_state;
pub use self::selection::select;
pub use self::state::PackageState;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;
use wording::message;

use self::decide::backoff;
use self::status::{Requeue, StatusWriter};
use self::upgrade::RefusedUpgrade;
use self::values_watch::ValuesWatch;
use super::context::Context;
use crate::api::{Package, reason};
use crate::failure::ReconcileError;

pub struct Reconciler {
    pub context: Arc<Context>,
    pub name: String,
    pub trigger: Arc<Notify>,
    /// Absent after an error, when it is read from the cluster again.
    state: Option<Box<PackageState>>,
    /// The revision or removal in hand and when this process took it up, for its deadline.
    pub begun: Option<(i64, Instant)>,
    pub refusal: Option<RefusedUpgrade>,
    values_watch: Option<Box<ValuesWatch>>,
    failures: u32,
}

impl Reconciler {
    pub fn new(context: Arc<Context>, name: String, state: Option<PackageState>) -> Self {
        let trigger = context.engine.owner_index.trigger(&name);
        Self {
            context,
            name,
            trigger,
            state: state.map(Box::new),
            begun: None,
            refusal: None,
            values_watch: None,
            failures: 0,
        }
    }

    pub async fn run(mut self) {
        let mut change_counts = self.context.change_counts.subscribe();
        loop {
            change_counts.mark_unchanged();
            self.note_rest(false);
            let again = match Box::pin(self.step()).await {
                Ok(Requeue::Now) | Err(ReconcileError::Interrupted) => continue,
                Ok(Requeue::After(again)) => {
                    self.failures = 0;
                    again
                }
                Err(error) => Some(Box::pin(self.back_off(&error)).await),
            };
            let blocked = (self.package())
                .is_some_and(|package| !package.deleting() && !package.status.conditions.ready());
            self.note_rest(true);
            tokio::select! {
                () = self.trigger.notified() => {}
                _ = change_counts.changed(), if blocked => {}
                () = tokio::time::sleep_until(again.unwrap_or_else(Instant::now)), if again.is_some() => {}
            }
        }
    }

    fn note_rest(&self, rests: bool) {
        if let Some(scope) = &self.context.scope {
            scope.send_modify(|all| all.extend([(self.name.clone(), rests)]));
        }
    }

    /// Gives the time of the next try. An error that persists is put into the status.
    async fn back_off(&mut self, error: &ReconcileError) -> Instant {
        self.failures += 1;
        if self.failures > 2 {
            tracing::warn!("package {}: {error}", self.name);
        }
        if let Some(package) = self.package().filter(|_| self.failures > 5) {
            let reason = if package.deleting() {
                reason::REMOVAL_FAILED
            } else {
                reason::PROGRESSING
            };
            let _ = StatusWriter::new(&package)
                .send(&self.context, reason, message!("retrying", error))
                .await;
        }
        let pause = backoff(
            self.failures,
            Duration::from_millis(50),
            Duration::from_secs(15),
        );
        // A change does not cut the shortest pauses, so that a failing write cannot spin.
        tokio::time::sleep(pause.min(Duration::from_millis(500))).await;
        Instant::now() + pause.saturating_sub(Duration::from_millis(500))
    }

    pub fn package(&self) -> Option<Arc<Package>> {
        self.context.graph().package(&self.name).cloned()
    }

    async fn step(&mut self) -> Result<Requeue, ReconcileError> {
        let Some(package) = self.package() else {
            return Ok(Requeue::After(None));
        };
        let untouched =
            self.failures == 0 && !package.has_finalizer() && package.reason().is_empty();
        let mut state = match self
            .state
            .take()
            .filter(|state| state.uid == package.metadata.uid)
        {
            Some(state) => state,
            None if untouched => Box::new(PackageState {
                uid: package.metadata.uid.clone(),
                ..PackageState::default()
            }),
            None => {
                let mut histories = self.context.store.histories(Some(&self.name)).await?;
                let history = histories.remove(&self.name).unwrap_or_default();
                Box::new(PackageState::load(&self.context, &package, history).await?)
            }
        };
        let step = match package.deleting() {
            true => Box::pin(self.remove(&mut state, &package)).await?,
            false => self.reconcile(&mut state, &package).await?,
        };
        self.state = Some(state);
        Ok(step)
    }
}
