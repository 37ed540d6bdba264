//! What a Package's task remembers between reconciles.

use cluster::ApiError;
use tokio::time::Instant;
use wording::Message;

use crate::api::{Package, PackageSpec, Phase, Revision};
use crate::controller::context::Context;
use crate::engine::{DriftState, Engine, HealthChecker, Matches};
use crate::record::Record;
use crate::store::History;

/// What the task knows of its package. It is the only writer of the revisions.
#[derive(Default)]
pub struct PackageState {
    pub uid: Option<String>,
    /// Oldest first.
    pub revisions: Vec<Revision>,
    /// The newest revision's record, without bodies.
    pub outline: Option<Record>,
    /// Absent until the watches have been compared with the newest revision.
    pub matches: Option<Matches>,
    /// Stands for the `driftIgnore` under which they match.
    pub rule_digits: String,
    /// The addresses of the stored records, oldest first. A crash may have left one that no revision names.
    pub records: Vec<String>,
    /// Whether older revisions and Helm's records have been brought in line with the newest.
    pub history_pruned: bool,
    /// Why the last good revision cannot be restored.
    pub unrestorable: Option<Message>,
    pub drift_state: DriftState,
    pub health_checker: HealthChecker,
    /// How often drift was repaired in a row, and when it may be again.
    pub repairs: Option<(u32, Instant)>,
}

impl PackageState {
    pub async fn load(
        context: &Context,
        package: &Package,
        History {
            mut revisions,
            records,
        }: History,
    ) -> Result<Self, ApiError> {
        let uid = package.metadata.uid.clone();
        let orphaned = |revision: &mut Revision| !package.may_own(&revision.metadata);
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
            .owner_index
            .set_record(package.name(), outline.as_ref());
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
    pub async fn matches(&mut self, engine: &Engine, spec: &PackageSpec) -> &mut Matches {
        let rule_digits = Engine::rule_digits(spec);
        if rule_digits != self.rule_digits {
            self.matches.iter_mut().for_each(Matches::clear);
            (self.rule_digits, self.drift_state) = (rule_digits, DriftState::default());
        }
        let applied = self
            .revisions
            .last()
            .filter(|newest| newest.status.phase == Phase::Applied);
        if let (None, Some(newest), Some(outline)) = (&self.matches, applied, &self.outline)
            && engine.observe(outline).await.is_ok()
        {
            self.matches = Some(engine.recall(outline, &newest.status.field_digests, spec));
        }
        self.matches.get_or_insert_default()
    }

    /// The phase that a revision has or is about to be given; `age` is 0 for the newest.
    pub fn phase_of(&self, revision: &Revision, age: usize) -> Phase {
        let finished = self
            .revisions
            .iter()
            .rev()
            .take(age)
            .any(|later| later.status.phase != Phase::Applying);
        match revision.status.phase {
            Phase::Applied if finished => Phase::Superseded,
            Phase::Applying if age > 0 => Phase::Failed,
            phase => phase,
        }
    }

    pub fn newest_record(&self) -> Option<(&Record, bool)> {
        Some((self.outline.as_ref()?, self.revisions.last()?.good()))
    }
}
