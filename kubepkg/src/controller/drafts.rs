//! Preparing revisions: rendering or restoring a record, and checking it.

use pricelist::spec::Requirement;

use super::Delivery;
use super::actor::{Actor, State};
use super::gates::Desired;
use super::revisions::Draft;
use crate::api::{Package, Revision, RevisionSpec, keys, reason};
use crate::engine::{Fault, Journal, Work, adoption_hint};
use crate::record::Record;
use crate::render::Rendering;
use crate::{helm_record, supply};

/// A draft that has not been checked yet.
pub struct Rendition {
    spec: RevisionSpec,
    record: Record,
    previous: Option<Record>,
    requires: Vec<Requirement>,
    build: Option<u32>,
}

impl Actor {
    pub async fn good_record(&self, state: &State) -> Result<Option<Record>, Fault> {
        Ok(match state.good() {
            Some(good) => Record::of(&self.context.store.cluster, good).await?,
            None => None,
        })
    }

    pub async fn render(
        &self,
        state: &State,
        package: &Package,
        desired: &Desired,
    ) -> Result<Rendition, Fault> {
        let (context, source) = (&*self.context, &desired.source);
        let (cluster, options) = (&context.store.cluster, &context.options);
        let (repository, access) = {
            let (supplies, mut access) = (context.supplies(), options.access.clone());
            for supply in supplies.0.values() {
                access.plain_http_registries.extend(
                    supply
                        .repository
                        .borrow()
                        .spec
                        .plain_http_registries
                        .iter()
                        .cloned(),
                );
            }
            let supply = source
                .label(keys::REPOSITORY)
                .and_then(|name| supplies.0.get(name));
            (
                supply.map(|supply| supply.repository.borrow().spec.clone()),
                access,
            )
        };
        let fetcher = access
            .fetcher(cluster, &context.depot, repository.as_ref())
            .await
            .map_err(Fault::invalid)?;
        supply::unshelve_charts(cluster, source, &context.depot.cache)
            .await
            .map_err(Fault::invalid)?;
        let platform = supply::platform_values(cluster, options.values_secret.as_ref(), source)
            .await
            .map_err(Fault::invalid)?;
        let rendering = Rendering {
            cluster,
            helm: &context.helm,
            fetcher: &fetcher,
            package: &self.name,
            spec: &package.spec,
            source: &source.spec,
            variant: source
                .spec
                .variant(package.spec.variant())
                .ok_or(Fault::Interrupted)?,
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
        if let Some(hook) = options
            .before_apply
            .as_ref()
            .filter(|_| !source.spec.images.is_empty())
        {
            let delivery = Delivery {
                package: self.name.clone(),
                version: source.spec.version.clone(),
                images: source.spec.images.clone(),
                repository_url: repository.map(|spec| spec.url),
            };
            hook(delivery).await.map_err(Fault::invalid)?;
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
        Ok(Rendition {
            spec,
            record,
            previous,
            requires,
            build: Some(source.spec.build),
        })
    }

    /// A draft that applies again what an earlier revision stored.
    pub async fn restoration(
        &self,
        state: &mut State,
        package: &Package,
        number: i64,
    ) -> Result<Draft, Fault> {
        let cluster = &self.context.store.cluster;
        let target = state
            .revisions
            .iter()
            .find(|revision| revision.spec.revision == number && revision.good());
        let target = target.ok_or_else(|| {
            Fault::invalid(format!(
                "revision {number} is not in the history, or was never applied whole"
            ))
        })?;
        let mut record = Record::of(cluster, target)
            .await?
            .ok_or_else(|| Fault::invalid(format!("the record of revision {number} is gone")))?;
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
                let message = format!("the release {} is someone else's by now", part.release);
                return Err(Fault::Refused(reason::CONFLICT, message));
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
        let build = target.build();
        let (requires, previous) = (target.requires(), self.good_record(state).await?);
        let rendition = Rendition {
            spec,
            record,
            previous,
            requires,
            build,
        };
        let mut draft = self.check(state, package, rendition).await?;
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
        state: &mut State,
        package: &Package,
        Rendition {
            mut spec,
            mut record,
            previous,
            requires,
            build,
        }: Rendition,
    ) -> Result<Draft, Fault> {
        let (context, engine) = (&*self.context, &self.context.engine);
        let still_wants = |owner: &str, crd: &str| {
            (context.world().lists_crd(owner, crd))
                .is_some_and(|lists| lists || !engine.ledger.listed(owner, crd))
        };
        let work = Work {
            engine,
            package: &self.name,
            spec: &package.spec,
            previous: previous.as_ref(),
        };
        if let Err(mut fault) = work
            .preflight(&mut record, state.matches(engine).await, &still_wants)
            .await
        {
            engine.ledger.enter(&self.name, state.outline.as_ref());
            if let Fault::Refused(_, message) = &mut fault
                && package.annotation(keys::DEPENDENCY).is_some()
                && message.contains(&adoption_hint(&self.name))
            {
                *message += &format!(
                    "; to use what is there instead, run `kubepkg remove {} --exclude`",
                    self.name
                );
            }
            return Err(fault);
        }
        spec.package.clone_from(&self.name);
        spec.revision = state
            .revisions
            .last()
            .map_or(0, |newest| newest.spec.revision)
            + 1;
        let mut revision = Revision::new(&format!("{}-{}", self.name, spec.revision), spec);
        revision.set_requires(&requires);
        revision.set_build(build);
        Ok(Draft {
            revision,
            record,
            previous,
        })
    }
}
