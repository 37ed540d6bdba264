//! One pass over a Package: observe, decide, act, report.

use std::sync::Arc;
use std::time::Duration;

use cluster::{ApiError, Discovery};
use jiff::Timestamp;
use serde_json::json;

use super::Reconciler;
use super::conditions::ready_condition;
use super::decide::{Action, Situation};
use super::preconditions::{Desired, check_dependencies, desired_state, order_digest};
use super::selection::{Selection, select};
use super::state::PackageState;
use super::status::{Requeue, StatusWriter};
use crate::api::{Package, keys, reason};
use crate::controller::Options;
use crate::failure::{ReconcileError, Refusal};
use crate::graph::{Member, passed_digest};

/// What the cluster's Packages and sources say about one of them at one moment.
struct Observed {
    member: Member,
    discovery: Arc<Discovery>,
    desired: Result<Desired, Refusal>,
    /// Whether its requirements are met, and nothing conflicts with it.
    dependencies: Result<(), ReconcileError>,
}

impl Reconciler {
    pub async fn reconcile(
        &mut self,
        state: &mut PackageState,
        package: &Arc<Package>,
    ) -> Result<Requeue, ReconcileError> {
        // Its status stays too, so that it tells of no spec that was not acted on.
        if package.spec.suspend {
            // The time that a revision may take starts anew.
            self.begun = None;
            return Ok(Requeue::After(None));
        }
        Box::pin(self.watch_values(package)).await;
        let selection = select(
            &self.context.graph(),
            &self.context.repositories(),
            package,
            &self.context.store.group,
            self.context.options.keep_versions,
        );
        if self.write_inputs(package, &selection).await? {
            return Ok(Requeue::Now);
        }
        let report = &mut StatusWriter::new(package);
        let mut observed = self.observe(state, package, selection, report).await?;
        if let Some(target) = package.annotation(keys::ROLLBACK_TO) {
            return Box::pin(self.roll_back(state, package, report, target, &observed.member))
                .await;
        }
        if self
            .seek_requirements(package, &mut observed, report)
            .await?
        {
            return Ok(Requeue::Now);
        }

        let (action, rolled_back) = decide(state, package, &observed, &self.context.options);

        let desired = (observed.desired.map_err(ReconcileError::from))
            .and_then(|desired| observed.dependencies.map(|()| desired));
        let obstacle = match (&action, desired) {
            (Action::Resume, _) => return Box::pin(self.resume(state, package, report)).await,
            (Action::Remediate(good), _) => {
                return Box::pin(self.remediate(state, package, report, *good)).await;
            }
            (Action::Upgrade(attempt), Ok(desired)) => {
                match Box::pin(self.upgrade(state, package, report, &desired, *attempt)).await {
                    Err(ReconcileError::Refused(refusal)) => Some(refusal),
                    outcome => return outcome,
                }
            }
            (_, Err(ReconcileError::Refused(refusal))) => Some(refusal).filter(|_| !rolled_back),
            (_, Err(other)) => return Err(other),
            (_, Ok(_)) => None,
        };
        if matches!(action, Action::Upgrade(_)) {
            self.abandon(state).await?;
            report.revisions(state);
        }
        let unhealthy = Box::pin(self.correct_drift(state, package, report)).await?;

        if let (Action::RetryAt(due), Some(newest)) = (&action, state.revisions.last()) {
            report.retry(newest.attempt(), *due);
        }
        let (reason, message) = match obstacle.or_else(|| report.recent_refusal()) {
            Some(refusal) => (refusal.reason, refusal.message),
            None => ready_condition(state, package, &action, unhealthy),
        };
        report.send(&self.context, reason, message).await?;
        Box::pin(self.prune_history(state, package)).await?;
        Ok(Requeue::After(report.again))
    }

    /// Writes what a reconcile starts from: the finalizer, the selected source, and the constraint
    /// of a requirement. Tells whether any of them changed.
    async fn write_inputs(
        &self,
        package: &Package,
        selection: &Selection,
    ) -> Result<bool, ApiError> {
        let write_source = async {
            let Some(source) = &selection.source else {
                return Ok(false);
            };
            self.context
                .update_source(self.context.store.save(source).await?);
            Ok(true)
        };
        let written = tokio::try_join!(self.add_finalizer(package), write_source)?;
        Ok(written != (false, false) || self.follow_requirers(package).await?)
    }

    /// Before anything is written for the package, so that its deletion waits for the cleanup.
    async fn add_finalizer(&self, package: &Package) -> Result<bool, ApiError> {
        if package.has_finalizer() {
            return Ok(false);
        }
        let finalizers = [package.finalizers(), &[keys::CLEANUP.to_owned()]].concat();
        let patch = json!({"metadata": {"finalizers": finalizers, "resourceVersion": package.metadata.resource_version}});
        let patched = self.context.store.patch(&self.name, &patch).await?;
        self.context.update_package(patched, false);
        Ok(true)
    }

    /// Also puts what it finds into the status.
    async fn observe(
        &self,
        state: &mut PackageState,
        package: &Package,
        selection: Selection,
        report: &mut StatusWriter,
    ) -> Result<Observed, ApiError> {
        report.set_available(selection.available, selection.yanked);
        let discovery = self.context.store.cluster.discovery().await?;
        let graph = self.context.graph();
        let member = graph.get(&self.name).cloned().unwrap_or_default();
        let running = state.good().map(|good| good.spec.version.as_str());
        let recorded =
            (state.revisions.last()).and_then(|newest| newest.annotation(keys::DESIRED_DIGEST));
        let desired = desired_state(&graph, &member, package, selection.lack, running)
            .map(|desired| desired.continuing(recorded, &member, package));
        let apis = discovery.api_versions();
        let dependencies =
            check_dependencies(&graph, &member, &self.name, apis, report.dependencies());
        drop(graph);
        // A revision that does not name its build has that of the source which it was made from.
        if let (Ok(desired), Some(newest)) = (&desired, state.revisions.last_mut())
            && newest.build().is_none()
            && newest.spec.restored_from.is_none()
            && newest.annotation(keys::DESIRED_DIGEST) == Some(&desired.digest)
        {
            newest.set_build(Some(desired.source.spec.build));
        }
        let passed = desired
            .as_ref()
            .map(|desired| passed_digest(&desired.passed));
        report.observe(&member.digest, passed.unwrap_or_default());
        report.revisions(state);
        Ok(Observed {
            member,
            discovery,
            desired,
            dependencies: dependencies.map_err(ReconcileError::from),
        })
    }

    /// Looks again for the APIs that the package waits for, and orders the packages that it lacks.
    /// Tells whether the served APIs have changed since they were observed.
    async fn seek_requirements(
        &self,
        package: &Package,
        observed: &mut Observed,
        report: &mut StatusWriter,
    ) -> Result<bool, ApiError> {
        let unmet = matches!(&observed.dependencies, Err(ReconcileError::Refused(refusal)) if refusal.reason == reason::REQUIREMENTS_NOT_MET);
        if !unmet || observed.desired.is_err() {
            return Ok(false);
        }
        let (member, apis) = (&observed.member, observed.discovery.api_versions());
        if (member.needs.iter()).any(|need| need.capability.starts_with("api:")) {
            if self
                .context
                .store
                .cluster
                .rediscover()
                .await?
                .api_versions()
                != apis
            {
                return Ok(true);
            }
            report.again_in(Duration::from_secs(15));
        }
        if let Err(error) = Box::pin(self.install_requirements(package, member, apis)).await {
            observed.dependencies = Err(error);
        }
        Ok(false)
    }
}

/// What to do, and whether the package stays on a rollback that was asked for.
fn decide(
    state: &PackageState,
    package: &Package,
    observed: &Observed,
    options: &Options,
) -> (Action, bool) {
    let situation = Situation {
        revisions: &state.revisions,
        recorded: state.outline.is_some(),
        desired_digest: observed
            .desired
            .as_ref()
            .ok()
            .map(|desired| desired.digest.as_str()),
        order_digest: &order_digest(&observed.member, package),
        atomic: package.spec.atomic() && state.unrestorable.is_none(),
        held: package.spec.hold,
        backoff: (options.retry_backoff, options.retry_backoff_max),
        now: Timestamp::now(),
    };
    (situation.action(), situation.rolled_back())
}
