//! From a PackageSource and a Package to the record of a revision. Nothing is written.

mod assemble;
pub mod assignments;
mod chart;
mod gateway;
mod helm;
mod layout;
mod patches;
pub mod pull_secret;
mod scratch;
mod service_addresses;
pub mod values;
pub mod values_from;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cluster::{Cluster, Discovery};
use pricelist::fetch::Fetcher;
use pricelist::spec::{ChartRef, HealthCheckExpr, PackageSourceSpec, Variant};
use pricelist::{Digest, archive};
use serde_json::{Value, json};
use wording::{Message, message};

use self::assemble::{assemble, without_repeats};
use self::chart::Chart;
use self::gateway::ExpectedCluster;
use crate::api::{ComponentSnapshot, Package, keys, reason};
use crate::failure::ReconcileError;
use crate::manifests::Document;
use crate::record::{Entry, Operation, Origin, Part, Record};
use crate::{compute, helm_record, record};

pub use self::helm::Helm;
pub use self::layout::{Placed, layout};

/// Values that other packages pass to this one, by component.
pub type Passed = BTreeMap<String, Value>;

/// All that a revision is made from.
pub struct Rendering<'a> {
    pub cluster: &'a Cluster,
    /// The connection for all that the Package or its charts ask to have read.
    pub reader: &'a Cluster,
    pub helm: &'a Helm,
    pub fetcher: &'a Fetcher,
    /// The archives that came with an unpublished package.
    pub local_charts: &'a [Vec<u8>],
    pub package: &'a Package,
    pub source: &'a PackageSourceSpec,
    pub variant: &'a Variant,
    pub passed: &'a Passed,
    /// The lowest layer of values.
    pub platform: &'a Value,
    pub adopt: bool,
    /// The newest revision's record, and whether that revision is applied.
    pub newest: Option<(&'a Record, bool)>,
    /// The steps that the newest revision has finished.
    pub steps: BTreeSet<String>,
    /// The version of the last good revision.
    pub running: Option<&'a str>,
}

impl Rendering<'_> {
    pub async fn record(&self) -> Result<(Record, Vec<ComponentSnapshot>), ReconcileError> {
        let mut record = Record {
            format: record::FORMAT,
            listed_crds: self.source.crds.clone(),
            adopt: self.adopt,
            ..Record::default()
        };
        let (mut snapshots, mut adopted) = (Vec::new(), Vec::new());
        let mut crds = Vec::new();
        let mut placed =
            layout(self.variant, self.package, self.passed).map_err(ReconcileError::invalid)?;
        placed.sort_by_key(|placed| !placed.is_pre_upgrade());
        for placed in &placed {
            let name = &placed.component.name;
            let (passed, settings) = (
                self.passed.get(name),
                self.package.spec.components.get(name),
            );
            let values =
                values_from::layered(self.reader, passed, settings, &mut record.hidden_values)
                    .await;
            let mut values = values.map_err(ReconcileError::invalid)?;
            if placed.is_pre_upgrade() {
                let Some(from) = self.running.filter(|from| *from != self.source.version) else {
                    continue;
                };
                values::merge(
                    &mut values,
                    &json!({"kubepkg": {"fromVersion": from, "toVersion": self.source.version}}),
                );
            }
            let in_component =
                |cause: Message| ReconcileError::invalid(message!("in-component", name, cause));
            let (part, chart) = tokio::join!(
                self.part(placed, &mut record, &mut adopted),
                self.chart(placed)
            );
            let (part, (chart, chart_digest)) = (part?, chart.map_err(in_component)?);
            let mut part = self
                .fill(part, chart, placed, &values, &record.parts, &mut crds)
                .await
                .map_err(in_component)?;
            if placed.is_pre_upgrade() {
                record.pre_upgrade.push(part);
                continue;
            }
            let before = self
                .newest
                .and_then(|(newest, _)| newest.part_of(&part.release));
            if let Some(before) = before.filter(|_| part.operation == Operation::Install) {
                part.continue_install(before, &self.steps);
            }
            record.parts.push(part);
            snapshots.push(ComponentSnapshot {
                name: placed.component.name.clone(),
                release_name: placed.release.name.clone(),
                namespace: placed.release.namespace.clone(),
                depends_on: placed.install.depends_on.clone(),
                chart_digest: chart_digest.to_string(),
                values_digest: Digest::of_json(&placed.values).to_string(),
            });
        }
        let discovery = with_crds(self.cluster.discovery().await?, &crds);
        record
            .parts
            .iter_mut()
            .for_each(|part| part.correct_scopes(&discovery));
        without_repeats(&mut record).map_err(ReconcileError::invalid)?;
        record.inherit(adopted, []);
        if let Some((newest, applied)) = self.newest {
            record.succeed(newest, applied);
        }
        Ok((record, snapshots))
    }

    /// A component without its objects: what this revision is to its release. If Helm has that
    /// release, its objects are added to `adopted`.
    async fn part(
        &self,
        placed: &Placed<'_>,
        record: &mut Record,
        adopted: &mut Vec<Entry>,
    ) -> Result<Part, ReconcileError> {
        let (release, install) = (&placed.release, placed.install);
        install
            .health_check_exprs
            .iter()
            .try_for_each(check_expressions)
            .map_err(ReconcileError::invalid)?;
        let history = helm_record::history(self.reader, release).await?;
        let before = self
            .newest
            .and_then(|(record, applied)| Some((record.part_of(release)?, applied)));
        // An applied revision has given up its leftover releases.
        let known = before.is_some()
            || self
                .newest
                .is_some_and(|(newest, applied)| !applied && newest.releases().contains(release));
        let live = history
            .last()
            .filter(|last| !known && last.status != "uninstalled");
        if let Some(live) = live {
            // A release of this very package was made by upstream kubepkg, or has lost its record.
            if live.package.as_deref() != Some(self.package.name()) && !self.adopt {
                let message = match &live.package {
                    Some(other) => message!("release-taken", release, other),
                    None => message!("release-of-helm", release, package = self.package.name()),
                };
                return Err(ReconcileError::refused(reason::CONFLICT, message));
            }
            (record.adopt, record.reclaims) = (true, !self.adopt);
            if live.package.as_deref() != Some(self.package.name()) {
                record.found.releases.insert(release.clone());
            }
            let entries = helm_record::entries(self.cluster, release, live.number, 0).await?;
            adopted.extend(entries.unwrap_or_default());
        }
        let upgrade = live.is_some()
            || before
                .is_some_and(|(part, applied)| applied || part.operation != Operation::Install);
        let last = history
            .last()
            .map(|stored| stored.number)
            .max(before.map(|(part, _)| part.helm_revision));
        Ok(Part {
            name: placed.component.name.clone(),
            release: release.clone(),
            operation: if upgrade {
                Operation::Upgrade
            } else {
                Operation::Install
            },
            privileged: install.privileged,
            ready_when: install.ready_when.clone(),
            health_checks: install.health_check_exprs.clone(),
            helm_revision: last.unwrap_or(0).saturating_add(1),
            ..Part::default()
        })
    }

    /// The `values.yaml` of each component's chart, by the component's name.
    pub async fn default_values(&self) -> Result<Vec<(String, String)>, Message> {
        let mut all = Vec::new();
        for placed in layout(self.variant, self.package, self.passed)? {
            let file = self.chart(&placed).await?.0.files.remove("values.yaml");
            let text = userfiles::decode(&file.unwrap_or_default())?.to_string();
            all.push((placed.component.name.clone(), text));
        }
        Ok(all)
    }

    async fn chart(&self, placed: &Placed<'_>) -> Result<(Chart, Digest), Message> {
        if let Some(reference) = &placed.component.chart {
            let is_it = |tgz: &&Vec<u8>| Digest::of(tgz).to_string() == reference.digest;
            let packed = match self.local_charts.iter().find(is_it) {
                Some(tgz) => tgz.clone(),
                None => self.fetcher.chart(reference).await?,
            };
            return compute(move || {
                let files = archive::unpack_chart(&packed)?;
                Ok((Chart::new(files)?, Digest::of(&packed)))
            })
            .await;
        }
        let tree = self
            .source
            .source_ref
            .as_ref()
            .filter(|tree| tree.kind == "OCIArtifact");
        let tree = tree.ok_or_else(|| message!("needs-source-ref"))?;
        let files = self.fetcher.tree(&tree.url).await?;
        let chart = Chart::from_tree(&files, &tree.path, self.variant, placed.component)?;
        let digests = BTreeMap::from_iter(
            chart
                .files
                .iter()
                .map(|(name, content)| (name, Digest::of(content))),
        );
        let digest = Digest::of_json(&digests);
        Ok((chart, digest))
    }

    /// Renders the chart into the part, and adds the names of its CRDs to `crds`.
    async fn fill(
        &self,
        mut part: Part,
        mut chart: Chart,
        placed: &Placed<'_>,
        own: &Value,
        earlier: &[Part],
        crds: &mut Vec<Value>,
    ) -> Result<Part, Message> {
        let spec = &self.package.spec;
        if let Some(frozen) = chart.metadata["annotations"][keys::FROZEN_VALUES].as_str()
            && frozen != Digest::of_json(own).to_string()
        {
            return Err(message!("chart-frozen", name = self.package.name()));
        }
        // What the cluster's owner shares among packages is not for those of a tenant.
        let is_trusted = spec.service_account.is_none();
        let mut values = match is_trusted {
            true => values::admitted(self.platform, chart.schema()),
            false => json!({}),
        };
        values::merge(&mut values, own);
        if chart.metadata["kubeVersion"].is_string() {
            let version = self.cluster.read("/version", "application/json").await?;
            let version: Value = serde_json::from_slice(&version).unwrap_or_default();
            chart.check_kube_version(cluster::object::text(&version["gitVersion"]))?;
        }
        let (plain, chart) = compute(move || (chart.plain(), chart)).await;
        let (mut documents, notes) = match plain {
            Some(documents) => (documents?, chart.notes()),
            None => {
                let served = self.cluster.rediscover().await?;
                let coming = with_crds(
                    served,
                    &[crds.clone(), crd_names(&chart.definitions()?)].concat(),
                );
                let objects = earlier.iter().flat_map(|part| &part.objects);
                let expected = ExpectedCluster {
                    discovery: coming,
                    objects: objects.cloned().collect(),
                };
                self.helm
                    .render(&chart, &part, &values, self.reader, expected)
                    .await
                    .map_err(|cause| {
                        cause.map_texts(&|text| values::masked(text.to_owned(), self.platform))
                    })?
            }
        };
        if !notes.trim().is_empty() {
            part.notes = notes;
        }
        if let Some(settings) = spec.components.get(&part.name) {
            patches::apply(&settings.patches, &mut documents, &part.release.namespace)?;
        }
        service_addresses::fit(self.cluster, &mut documents).await?;
        if is_trusted && !self.source.images.is_empty() {
            let logins = pull_secret::logins(self.cluster).await?;
            pull_secret::attach(&mut documents, &part.release, &logins);
        }
        crds.extend(crd_names(&documents));
        let discovery = with_crds(self.cluster.discovery().await?, crds);
        let definition = if placed.install.upgrade_crds == "Skip" {
            Origin::FrozenDefinition
        } else {
            Origin::Definition
        };
        let package = self.package.name().to_owned();
        compute(move || {
            assemble(
                part, &package, &discovery, &chart, values, documents, definition,
            )
        })
        .await
    }
}

/// The name and version that a published chart has for its templates.
pub async fn chart_identity(fetcher: &Fetcher, reference: &ChartRef) -> Option<[String; 2]> {
    let packed = fetcher.chart(reference).await.ok()?;
    let chart = compute(move || Chart::new(archive::unpack_chart(&packed).ok()?).ok()).await?;
    Some(["name", "version"].map(|field| cluster::object::text(&chart.metadata[field]).to_owned()))
}

fn with_crds(discovery: Arc<Discovery>, crds: &[Value]) -> Arc<Discovery> {
    if crds.is_empty() {
        discovery
    } else {
        Arc::new(discovery.with_crds(crds.to_vec()))
    }
}

/// The CRDs among the documents, without their schemas.
fn crd_names(documents: &[Document]) -> Vec<Value> {
    let objects = documents.iter().flat_map(|document| &document.objects);
    let crds = objects.filter(|object| object["kind"] == "CustomResourceDefinition").map(|crd| {
        let spec = &crd["spec"];
        let versions = cluster::object::list(&spec["versions"]).iter();
        let versions = Vec::from_iter(versions.map(|version| json!({"name": version["name"], "served": version["served"]})));
        json!({"spec": {"group": spec["group"], "names": spec["names"], "scope": spec["scope"], "versions": versions}})
    });
    crds.collect()
}

/// Checks that a package's CEL expressions are expressions.
fn check_expressions(check: &HealthCheckExpr) -> Result<(), Message> {
    for source in [&check.current, &check.in_progress, &check.failed] {
        if !source.is_empty() {
            cel::Program::compile(source)
                .map_err(|cause| message!("not-cel", source = format!("{source:?}"), cause))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_health_check_must_be_an_expression() {
        let check = |source: &str| {
            check_expressions(&HealthCheckExpr {
                current: source.to_owned(),
                ..HealthCheckExpr::default()
            })
        };
        assert!(check("a == 1").is_ok() && check("a ==").is_err());
    }
}
