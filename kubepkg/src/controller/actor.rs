//! One Package's task: observe, decide, act, report, and sleep until something changes.

use std::sync::Arc;
use std::time::Duration;

use cluster::ApiError;
use jiff::Timestamp;
use serde_json::json;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::context::Context;
use super::decide::{Next, Situation};
use super::gates::{self, Desired};
use super::revisions::Refusal;
use super::selection::select;
use super::standing::standing;
use super::status::{Report, Step};
use crate::api::{Package, Phase, Retry, Revision, keys, reason};
use crate::engine::{Engine, Examiner, Fault, Inspection, Matches};
use crate::record::Record;
use crate::store::Archive;
use crate::world::passed_digest;

pub struct Actor {
    pub context: Arc<Context>,
    pub name: String,
    pub bell: Arc<Notify>,
    /// Absent after an error, when it is read from the cluster again.
    state: Option<Box<State>>,
    /// The revision or removal in hand and when this process took it up, for its deadline.
    pub begun: Option<(i64, Instant)>,
    pub refusal: Option<Refusal>,
    failures: u32,
}

/// What the task knows of its package. It is the only writer of the revisions.
#[derive(Default)]
pub struct State {
    uid: Option<String>,
    /// Oldest first.
    pub revisions: Vec<Revision>,
    /// The newest revision's record, without bodies.
    pub outline: Option<Record>,
    /// Absent until the watches have been compared with the newest revision.
    pub matches: Option<Matches>,
    /// The addresses of the stored records, oldest first. A crash may have left one that no revision names.
    pub records: Vec<String>,
    /// Whether older revisions and Helm's records have been brought in line with the newest.
    pub tidy: bool,
    /// Why the last good revision cannot be restored.
    pub unrestorable: Option<String>,
    pub inspection: Inspection,
    pub examiner: Examiner,
    /// How often drift was repaired in a row, and when it may be again.
    pub repairs: Option<(u32, Instant)>,
}

pub fn backoff(count: u32, first: Duration, longest: Duration) -> Duration {
    first
        .saturating_mul(2u32.saturating_pow(count))
        .min(longest)
}

impl State {
    pub async fn load(
        context: &Context,
        package: &Package,
        Archive {
            mut revisions,
            records,
        }: Archive,
    ) -> Result<Self, ApiError> {
        let uid = package.metadata.uid.clone();
        let orphaned = |revision: &mut Revision| {
            revision
                .metadata
                .owner_references
                .iter()
                .flatten()
                .any(|owner| Some(&owner.uid) != uid.as_ref())
        };
        for orphan in Vec::from_iter(revisions.extract_if(.., orphaned)) {
            context.store.delete(&orphan).await?;
        }
        let outline = match revisions.last() {
            Some(newest) => Record::of(&context.store.cluster, newest)
                .await?
                .map(Record::outline),
            None => None,
        };
        context
            .engine
            .ledger
            .enter(package.name(), outline.as_ref());
        Ok(Self {
            uid,
            revisions,
            outline,
            records,
            ..Self::default()
        })
    }

    pub fn good(&self) -> Option<&Revision> {
        self.revisions.iter().rfind(|revision| revision.good())
    }

    /// What is known to match, which after a restart takes one look at the watches.
    pub async fn matches(&mut self, engine: &Engine) -> &mut Matches {
        let applied = self
            .revisions
            .last()
            .filter(|newest| newest.status.phase == Phase::Applied);
        if let (None, Some(newest), Some(outline)) = (&self.matches, applied, &self.outline)
            && engine.observe(outline).await.is_ok()
        {
            self.matches = Some(engine.recall(outline, &newest.status.field_digests));
        }
        self.matches.get_or_insert_default()
    }
}

impl Actor {
    pub fn new(context: Arc<Context>, name: String, state: Option<State>) -> Self {
        let bell = context.engine.ledger.bell(&name);
        Self {
            context,
            name,
            bell,
            state: state.map(Box::new),
            begun: None,
            refusal: None,
            failures: 0,
        }
    }

    pub async fn run(mut self) {
        let mut epochs = self.context.epochs.subscribe();
        loop {
            epochs.mark_unchanged();
            let again = match Box::pin(self.step()).await {
                Ok(Step::Again) | Err(Fault::Interrupted) => continue,
                Ok(Step::Rest(again)) => {
                    self.failures = 0;
                    again
                }
                Err(error) => Some(Box::pin(self.stumble(&error)).await),
            };
            let blocked = (self.package())
                .is_some_and(|package| !package.deleting() && !package.status.conditions.ready());
            tokio::select! {
                () = self.bell.notified() => {}
                _ = epochs.changed(), if blocked => {}
                () = tokio::time::sleep_until(again.unwrap_or_else(Instant::now)), if again.is_some() => {}
            }
        }
    }

    /// Gives the time of the next try. An error that persists is put into the status.
    async fn stumble(&mut self, error: &Fault) -> Instant {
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
            let _ = Report::new(&package)
                .send(
                    &self.context,
                    reason,
                    &format!("trying again after an error: {error}"),
                )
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
        self.context.world().package(&self.name).cloned()
    }

    async fn step(&mut self) -> Result<Step, Fault> {
        let Some(package) = self.package() else {
            return Ok(Step::Rest(None));
        };
        let untouched =
            self.failures == 0 && !package.has_finalizer() && package.reason().is_empty();
        let mut state = match self
            .state
            .take()
            .filter(|state| state.uid == package.metadata.uid)
        {
            Some(state) => state,
            None if untouched => Box::new(State {
                uid: package.metadata.uid.clone(),
                ..State::default()
            }),
            None => {
                let mut archives = self.context.store.archives(Some(&self.name)).await?;
                let archive = archives.remove(&self.name).unwrap_or_default();
                Box::new(State::load(&self.context, &package, archive).await?)
            }
        };
        let step = match package.deleting() {
            true => Box::pin(self.remove(&mut state, &package)).await?,
            false => self.reconcile(&mut state, &package).await?,
        };
        self.state = Some(state);
        Ok(step)
    }

    /// Before anything is written for the package, so that its deletion waits for the cleanup.
    async fn add_finalizer(&self, package: &Package) -> Result<bool, ApiError> {
        if package.has_finalizer() {
            return Ok(false);
        }
        let finalizers = Vec::from_iter(
            package
                .metadata
                .finalizers
                .iter()
                .flatten()
                .map(String::as_str)
                .chain([keys::CLEANUP]),
        );
        let patch = json!({"metadata": {"finalizers": finalizers, "resourceVersion": package.metadata.resource_version}});
        self.context
            .heard_of_package(self.context.store.patch(&self.name, &patch).await?, false);
        Ok(true)
    }

    async fn reconcile(
        &mut self,
        state: &mut State,
        package: &Arc<Package>,
    ) -> Result<Step, Fault> {
        let context = self.context.clone();
        let selection = select(
            &context.world(),
            &context.supplies(),
            package,
            &context.store.group,
        );
        let write_source = async {
            let Some(source) = &selection.source else {
                return Ok(false);
            };
            context.heard_of_source(context.store.save(source).await?);
            Ok(true)
        };
        if tokio::try_join!(self.add_finalizer(package), write_source)? != (false, false)
            || self.follow_requirers(package).await?
        {
            return Ok(Step::Again);
        }
        let mut report = Report::new(package);
        report.offer(selection.available, selection.yanked);
        let discovery = context.store.cluster.discovery().await?;
        let (member, desired, mut admitted) = {
            let world = context.world();
            let member = world.get(&self.name).cloned().unwrap_or_default();
            let running = state.good().map(|good| good.spec.version.as_str());
            let desired = gates::desire(&world, &member, package, selection.lack, running);
            let recorded = state
                .revisions
                .last()
                .and_then(|newest| newest.annotation(keys::DESIRED_DIGEST));
            let desired = desired.map(|desired| desired.continuing(recorded, &member, package));
            let admitted = gates::admit(
                &world,
                &member,
                &self.name,
                discovery.api_versions(),
                report.dependencies(),
            );
            (member, desired, admitted)
        };
        // A revision that does not name its build has that of the source which it was made from.
        if let (Ok(desired), Some(newest)) = (&desired, state.revisions.last_mut())
            && newest.build().is_none()
            && newest.spec.restored_from.is_none()
            && newest.annotation(keys::DESIRED_DIGEST) == Some(&desired.digest)
        {
            newest.set_build(Some(desired.source.spec.build));
        }
        report.observe(
            &member.digest,
            desired
                .as_ref()
                .map(|desired| passed_digest(&desired.passed))
                .unwrap_or_default(),
        );
        report.revisions(state);
        let order_digest = gates::order_digest(&member, package);
        if let Some(target) = package.annotation(keys::ROLLBACK_TO) {
            return Box::pin(self.roll_back(state, package, &mut report, target, &member)).await;
        }
        if let (Ok(_), Err(Fault::Refused(reason::REQUIREMENTS_NOT_MET, _))) = (&desired, &admitted)
        {
            if member
                .needs
                .iter()
                .any(|need| need.capability.starts_with("api:"))
            {
                if context.store.cluster.rediscover().await?.api_versions()
                    != discovery.api_versions()
                {
                    return Ok(Step::Again);
                }
                report.again_in(Duration::from_secs(15));
            }
            admitted = Box::pin(self.buy_requirements(package, &member, discovery.api_versions()))
                .await
                .and(admitted);
        }
        let situation = Situation {
            revisions: &state.revisions,
            recorded: state.outline.is_some(),
            desired_digest: desired.as_ref().ok().map(|desired| desired.digest.as_str()),
            order_digest: &order_digest,
            atomic: package.spec.atomic() && state.unrestorable.is_none(),
            held: package.spec.hold,
            backoff: (
                context.options.retry_backoff,
                context.options.retry_backoff_max,
            ),
            now: Timestamp::now(),
        };
        let (next, rolled_back) = (situation.next(), situation.rolled_back());
        let cleared: Result<Desired, Fault> =
            desired.and_then(|desired| admitted.map(|()| desired));
        let obstacle = match (&next, cleared) {
            (Next::Resume, _) => return Box::pin(self.resume(state, package, &mut report)).await,
            (Next::Restore(good), _) => {
                return Box::pin(self.undo(state, package, &mut report, *good)).await;
            }
            (Next::Begin(attempt), Ok(desired)) => {
                match Box::pin(self.begin(state, package, &mut report, &desired, *attempt)).await {
                    Err(Fault::Refused(reason, message)) => Some((reason, message)),
                    outcome => return outcome,
                }
            }
            (_, Err(Fault::Refused(reason, message))) => {
                Some((reason, message)).filter(|_| !rolled_back)
            }
            (_, Err(other)) => return Err(other),
            (_, Ok(_)) => None,
        };
        if matches!(next, Next::Begin(_)) {
            self.abandon(state).await?;
            report.revisions(state);
        }
        let trouble = Box::pin(self.maintain(state, package, &mut report)).await?;
        if let (Next::Wait(due), Some(newest)) = (&next, state.revisions.last()) {
            report.retry(Retry {
                attempts: newest.attempt(),
                next_attempt: format!("{due:.0}"),
            });
            report.again_in(
                Timestamp::now()
                    .duration_until(*due)
                    .try_into()
                    .unwrap_or_default(),
            );
        }
        let (reason, message) = obstacle
            .or_else(|| report.recent_refusal())
            .unwrap_or_else(|| standing(state, package, &next, trouble));
        report.send(&context, reason, &message).await?;
        Box::pin(self.tidy(state, package)).await?;
        Ok(Step::Rest(report.again))
    }
}

impl Package {
    pub(crate) fn has_finalizer(&self) -> bool {
        self.metadata
            .finalizers
            .iter()
            .flatten()
            .any(|finalizer| finalizer == keys::CLEANUP)
    }
}
