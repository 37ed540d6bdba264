//! Preparing revisions: rendering or restoring a record, and checking it.

use pricelist::spec::Requirement;
use wording::message;

use super::Reconciler;
use super::preconditions::Desired;
use super::state::PackageState;
use crate::api::{Package, Revision, RevisionSpec, keys, reason};
use crate::controller::Delivery;
use crate::engine::{Journal, ResourceManager};
use crate::failure::ReconcileError;
use crate::record::Record;
use crate::render::Rendering;
use crate::{access, helm_record};

/// A revision that has passed its checks and is not written yet.
pub struct Draft {
    pub revision: Revision,
    pub record: Record,
    /// The record of the last good revision.
    pub previous: Option<Record>,
}

/// A draft that has not been checked yet.
pub struct UncheckedDraft {
    spec: RevisionSpec,
    record: Record,
    previous: Option<Record>,
    requires: Vec<Requirement>,
    images: Vec<String>,
    build: Option<u32>,
}

impl Reconciler {
    pub async fn good_record(
        &self,
        state: &PackageState,
    ) -> Result<Option<Record>, ReconcileError> {
        Ok(match state.good() {
            Some(good) => Record::of(&self.context.store.cluster, good).await?,
            None => None,
        })
    }

    pub async fn render(
        &self,
        state: &PackageState,
        package: &Package,
        desired: &Desired,
    ) -> Result<UncheckedDraft, ReconcileError> {
        let (context, source) = (&*self.context, &desired.source);
        let (cluster, options) = (&context.store.cluster, &context.options);
        let (repository, access) = {
            let (repositories, mut access) = (context.repositories(), options.access.clone());
            for repo in repositories.0.values() {
                access.plain_http_registries.extend(
                    repo.repository
                        .borrow()
                        .spec
                        .plain_http_registries
                        .iter()
                        .cloned(),
                );
            }
            let repo = source
                .label(keys::REPOSITORY)
                .and_then(|name| repositories.0.get(name));
            (
                repo.map(|repo| repo.repository.borrow().spec.clone()),
                access,
            )
        };
        let fetcher = access
            .fetcher(cluster, &context.fetchers, repository.as_ref())
            .await
            .map_err(ReconcileError::invalid)?;
        let local_charts = access::local_charts(cluster, source)
            .await
            .map_err(ReconcileError::invalid)?;
        let secret =
            (options.values_secret.as_ref()).filter(|_| !source.flag(keys::SKIP_PLATFORM_VALUES));
        let platform = access::platform_values(cluster, secret)
            .await
            .map_err(ReconcileError::invalid)?;
        let rendering = Rendering {
            cluster,
            helm: &context.helm,
            fetcher: &fetcher,
            reader: &package.spec.reader(cluster),
            local_charts: &local_charts,
            package,
            source: &source.spec,
            variant: source
                .spec
                .variant(package.spec.variant())
                .ok_or(ReconcileError::Interrupted)?,
            passed: &desired.passed,
            platform: &platform,
            adopt: package.flag(keys::ADOPT),
            newest: state.newest_record(),
            steps: Journal::steps(
                state
                    .revisions
                    .last()
                    .and_then(|newest| newest.annotation(keys::STEPS_DONE)),
            ),
            running: state.good().map(|good| good.spec.version.as_str()),
        };
        let ((mut record, components), previous) =
            tokio::try_join!(rendering.record(), self.good_record(state))?;
        if let Some(hook) = &options.before_apply {
            let delivery = Delivery {
                package: self.name.clone(),
                version: source.spec.version.clone(),
                build: source.spec.build,
                images: source.spec.images.clone(),
                repository_url: repository.map(|spec| spec.url),
            };
            hook(delivery).await.map_err(ReconcileError::invalid)?;
        }
        let moved = |part: &crate::record::Part| {
            record
                .parts
                .iter()
                .any(|new| new.name == part.name && new.release != part.release)
        };
        let spec = RevisionSpec {
            version: source.spec.version.clone(),
            variant: package.spec.variant().to_owned(),
            rollback_safe: source.spec.rollback_safe()
                && !previous.iter().flat_map(|old| &old.parts).any(moved),
            components,
            ..RevisionSpec::default()
        };
        let mut requires = rendering.variant.requirements();
        requires.iter_mut().for_each(|need| need.components.clear());
        record.settings = Some(package.spec.components.clone());
        Ok(UncheckedDraft {
            spec,
            record,
            previous,
            requires,
            images: source.spec.images.clone(),
            build: Some(source.spec.build),
        })
    }

    /// A draft that applies again what an earlier revision stored.
    pub async fn restoration(
        &self,
        state: &mut PackageState,
        package: &Package,
        number: i64,
    ) -> Result<Draft, ReconcileError> {
        let cluster = &self.context.store.cluster;
        let target = state
            .revisions
            .iter()
            .find(|revision| revision.spec.revision == number && revision.good());
        let target =
            target.ok_or_else(|| ReconcileError::invalid(message!("not-in-history", number)))?;
        let mut record = Record::of(cluster, target)
            .await?
            .ok_or_else(|| ReconcileError::invalid(message!("record-gone", number)))?;
        record = record.restored();
        for part in &mut record.parts {
            let stored = helm_record::history(cluster, &part.release).await?.pop();
            let newest = state
                .outline
                .as_ref()
                .and_then(|newest| Some(newest.part_of(&part.release)?.helm_revision));
            let given_up = newest.is_none()
                && state.newest_record().is_some_and(|(newest, applied)| {
                    applied || !newest.releases().contains(&part.release)
                });
            if given_up
                && stored
                    .as_ref()
                    .is_some_and(|last| last.package.as_ref() != Some(&self.name))
            {
                let message = message!("release-given-up", release = part.release);
                return Err(ReconcileError::refused(reason::CONFLICT, message));
            }
            let stored = stored.map(|stored| stored.number);
            part.helm_revision = stored.max(newest).unwrap_or(0).saturating_add(1);
        }
        if let Some((newest, applied)) = state.newest_record() {
            record.succeed(newest, applied);
        }
        let spec = RevisionSpec {
            restored_from: Some(number),
            ..target.spec.clone()
        };
        let (build, images) = (target.build(), target.images());
        let (requires, previous) = (target.requires(), self.good_record(state).await?);
        let unchecked = UncheckedDraft {
            spec,
            record,
            previous,
            requires,
            images,
            build,
        };
        let mut draft = self.check(state, package, unchecked).await?;
        for key in [keys::DESIRED_DIGEST, keys::ATTEMPT] {
            draft.revision.annotate(
                key,
                state
                    .revisions
                    .last()
                    .and_then(|newest| newest.annotation(key))
                    .unwrap_or_default(),
            );
        }
        Ok(draft)
    }

    pub async fn check(
        &self,
        state: &mut PackageState,
        package: &Package,
        UncheckedDraft {
            mut spec,
            mut record,
            previous,
            requires,
            images,
            build,
        }: UncheckedDraft,
    ) -> Result<Draft, ReconcileError> {
        let (context, engine) = (
            &*self.context,
            &self.context.engine.writing_for(&package.spec),
        );
        let still_wants = |owner: &str, crd: &str| {
            (context.graph().lists_crd(owner, crd))
                .is_some_and(|lists| lists || !engine.owner_index.listed(owner, crd))
        };
        let resources = ResourceManager {
            engine,
            package: &self.name,
            spec: &package.spec,
            previous: previous.as_ref(),
        };
        if let Err(mut error) = resources
            .preflight(
                &mut record,
                state.matches(engine, &package.spec).await,
                &still_wants,
            )
            .await
        {
            engine
                .owner_index
                .set_record(&self.name, state.outline.as_ref());
            if let ReconcileError::Refused(refusal) = &mut error
                && refusal.adoptable
                && package.annotation(keys::DEPENDENCY).is_some()
            {
                refusal.message =
                    message!("exclude-hint", cause = refusal.message, name = self.name);
            }
            return Err(error);
        }
        spec.package.clone_from(&self.name);
        spec.revision = state
            .revisions
            .last()
            .map_or(0, |newest| newest.spec.revision)
            + 1;
        let mut revision = Revision::new(&format!("{}-{}", self.name, spec.revision), spec);
        revision.set_requires(&requires);
        revision.set_images(&images);
        revision.set_build(build);
        Ok(Draft {
            revision,
            record,
            previous,
        })
    }
}
