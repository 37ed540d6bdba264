//! Packages as the objects of Flux, Argo CD or helmfile, for those who go on applying with these.

mod argo;
mod flux;
mod helmfile;

use std::collections::BTreeMap;

use pricelist::fetch::Fetcher;
use pricelist::recipe::NO_ADDRESS;
use pricelist::seed::Chosen;
use pricelist::spec::{ChartRef, Install};
use serde_json::{Value, json};
use wording::{Message, bail, ensure, message};

use crate::api::{Package, PackageSpec, Source};
use crate::graph::PackageGraph;
use crate::phrases::some_of;
use crate::record::Release;
use crate::render::layout;

/// The tool that is written for.
#[derive(Debug, Clone)]
pub enum Format {
    /// Namespaces, sources and HelmReleases.
    Flux {
        /// Whether registries are reached without TLS.
        insecure: bool,
    },
    /// Applications.
    Argo {
        /// Argo CD's own.
        namespace: String,
        /// Their project.
        project: String,
    },
    /// One `helmfile.yaml`.
    Helmfile,
}

/// A component as the other tools know it.
struct Planned {
    package: String,
    release: Release,
    chart: ChartRef,
    install: Install,
    values: Option<Value>,
    /// The releases that must be ready first.
    needs: Vec<Release>,
}

impl Planned {
    fn is_in_registry(&self) -> bool {
        self.chart.repository.starts_with("oci://")
    }
}

fn privileged_labels() -> Value {
    json!({"pod-security.kubernetes.io/enforce": "privileged"})
}

/// Sets a field, unless there is nothing to say in it.
fn set_any(object: &mut Value, field: &str, value: Value) {
    if ![json!(null), json!(""), json!([])].contains(&value) {
        object[field] = value;
    }
}

/// Puts the releases of packages in the order of their requirements.
struct Planner<'a> {
    graph: &'a PackageGraph,
    planned: Vec<Planned>,
    /// What it means to wait for each package that has been placed.
    awaited: BTreeMap<&'a str, Vec<Release>>,
    path: Vec<&'a str>,
    warnings: Vec<Message>,
}

impl<'a> Planner<'a> {
    fn visit(&mut self, name: &'a str) -> Result<Vec<Release>, Message> {
        if let Some(awaited) = self.awaited.get(name) {
            return Ok(awaited.clone());
        }
        let is_circle = self.path.contains(&name);
        self.path.push(name);
        ensure!(!is_circle, "render-circle", path = self.path.join(" → "));
        let (graph, mut required, mut needs) = (self.graph, Vec::new(), Vec::new());
        for need in graph.get(name).into_iter().flat_map(|member| &member.needs) {
            let fits = |other: &&str| *other != name && ["", *other].contains(&&*need.package);
            required.extend(
                graph
                    .providers(need.target())
                    .map(|(other, _)| other)
                    .filter(fits),
            );
        }
        required.sort_unstable();
        for other in required {
            for release in self.visit(other)? {
                needs.extend((!needs.contains(&release)).then_some(release));
            }
        }
        self.path.pop();
        let own = self.place(name, &needs);
        let own = own.map_err(|cause| message!("about", subject = name, cause))?;
        // To wait for a package without releases is to wait for what it requires.
        let awaited = if own.is_empty() { needs } else { own };
        self.awaited.insert(name, awaited.clone());
        Ok(awaited)
    }

    fn place(&mut self, name: &str, required: &[Release]) -> Result<Vec<Release>, Message> {
        let member = self.graph.get(name);
        let found = member.and_then(|one| {
            let package = one.package.as_ref()?;
            Some((
                package,
                one.source.as_ref()?.spec.variant(package.spec.variant())?,
            ))
        });
        let (package, variant) = found.ok_or_else(|| message!("no-source", name))?;
        let passed = self.graph.passed(name).map_err(|refusal| refusal.message)?;
        let mut own = Vec::<(&String, Release)>::new();
        for placed in layout(variant, package, &passed)? {
            let component = &placed.component.name;
            if placed.is_pre_upgrade() {
                (self.warnings).push(message!("render-pre-upgrade", package = name, component));
                continue;
            }
            let Some(chart) = placed.component.chart.clone() else {
                bail!("render-tree", component);
            };
            ensure!(
                !chart.repository.starts_with(NO_ADDRESS),
                "render-no-address"
            );
            if let Some(other) = self
                .planned
                .iter()
                .find(|one| one.release == placed.release)
            {
                bail!(
                    "release-taken",
                    release = placed.release,
                    other = other.package
                );
            }
            let earlier = own
                .iter()
                .filter(|(name, _)| placed.install.depends_on.contains(name));
            let needs = earlier
                .map(|(_, release)| release)
                .chain(required)
                .cloned()
                .collect();
            own.push((component, placed.release.clone()));
            self.planned.push(Planned {
                package: name.to_owned(),
                release: placed.release,
                chart,
                install: placed.install.clone(),
                values: Some(placed.values).filter(|values| *values != json!({})),
                needs,
            });
        }
        Ok(own.into_iter().map(|(_, release)| release).collect())
    }
}

fn plan(packages: &[Chosen]) -> Result<(Vec<Planned>, Vec<Message>), Message> {
    let package = |one: &Chosen| {
        let variant = one.variant.clone();
        Package::new(
            &one.name,
            PackageSpec {
                variant,
                ..PackageSpec::default()
            },
        )
    };
    let sources = (packages.iter()).map(|one| Source::new(&one.name, one.spec.clone()));
    let graph = PackageGraph::new(packages.iter().map(package).collect(), sources.collect());
    let mut planner = Planner {
        graph: &graph,
        planned: Vec::new(),
        awaited: BTreeMap::new(),
        path: Vec::new(),
        warnings: Vec::new(),
    };
    for (name, _) in graph.members() {
        planner.visit(name)?;
    }
    Ok((planner.planned, planner.warnings))
}

/// Names the releases that have something which the tool is not told.
fn losses(planned: &[Planned], has_it: impl Fn(&Planned) -> bool) -> Option<Message> {
    let found = Vec::from_iter(
        planned
            .iter()
            .filter(|one| has_it(one))
            .map(|one| one.release.to_string()),
    );
    (!found.is_empty()).then(|| some_of(&found, ", "))
}

/// The documents that install these packages, and warnings of what the tool will not do for them.
pub async fn render(
    packages: &[Chosen],
    format: &Format,
    fetcher: &Fetcher,
) -> Result<(Vec<Value>, Vec<Message>), Message> {
    let (planned, mut warnings) = plan(packages)?;
    let is_flux = matches!(format, Format::Flux { .. });
    let is_helmfile = matches!(format, Format::Helmfile);
    let by_tag = losses(&planned, |one| {
        !(is_flux && one.is_in_registry()) || one.chart.digest.is_empty()
    });
    let unchecked = losses(&planned, |Planned { install, .. }| {
        !install.ready_when.is_empty() || !is_flux && !install.health_check_exprs.is_empty()
    });
    let unlabelled = losses(&planned, |one| is_helmfile && one.install.privileged);
    warnings.extend(by_tag.map(|releases| message!("render-by-tag", releases)));
    warnings.extend(unchecked.map(|releases| message!("render-readiness", releases)));
    warnings.extend(unlabelled.map(|releases| message!("render-privileged", releases)));
    let documents = match format {
        Format::Flux { insecure } => flux::documents(&planned, *insecure, fetcher).await?,
        Format::Argo { namespace, project } => argo::documents(&planned, namespace, project),
        Format::Helmfile => vec![helmfile::document(&planned)],
    };
    Ok((documents, warnings))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each component is its name and what its `install` has beside the namespace.
    fn chosen(name: &str, requires: Value, components: &[(&str, Value)]) -> Chosen {
        let component = |(name, install): &(&str, Value)| {
            let chart =
                json!({"repository": "https://charts.example", "name": name, "version": "1.0.0"});
            let mut component = json!({"name": name, "chart": chart, "install": install});
            component["install"]["namespace"] = json!("n");
            component
        };
        let components = Vec::from_iter(components.iter().map(component));
        let variant = json!({"name": "default", "requires": requires, "components": components});
        let spec = json!({"version": "1.0.0", "provides": [format!("{name}-ability")], "variants": [variant]});
        Chosen {
            name: name.to_owned(),
            repository: String::new(),
            spec: serde_json::from_value(spec).unwrap(),
            variant: String::new(),
        }
    }

    #[test]
    fn releases_wait_for_their_requirements_through_meta_packages() {
        let passing = json!({"package": "z", "components": {"db": {"values": {"size": 2}}}});
        let parts = [
            ("web", json!({"dependsOn": ["api"]})),
            ("api", json!({})),
            ("migrate", json!({"phase": "PreUpgrade"})),
        ];
        let (planned, warnings) = plan(&[
            chosen(
                "app",
                json!([{"capability": "meta-ability"}, {"package": "absent", "optional": true}]),
                &parts,
            ),
            chosen("meta", json!([passing]), &[]),
            chosen("z", json!([]), &[("db", json!({}))]),
        ])
        .unwrap();
        let line = |one: &Planned| {
            let needs = String::from_iter(one.needs.iter().map(|need| format!(" {need}")));
            format!("{}{needs} {}", one.release.name, json!(one.values))
        };
        assert_eq!(
            Vec::from_iter(planned.iter().map(line)),
            [r#"db {"size":2}"#, "api n/db null", "web n/api n/db null"]
        );
        assert!(warnings[0].to_string().contains("migrate"), "{warnings:?}");
    }

    #[test]
    fn a_circle_and_a_shared_release_are_refused() {
        let error = |packages: &[Chosen]| plan(packages).err().unwrap().to_string();
        let needing = |name, other: &str| chosen(name, json!([{"package": other}]), &[]);
        assert!(error(&[needing("a", "b"), needing("b", "a")]).contains("a → b → a"));
        let twin = |name| chosen(name, json!([]), &[("main", json!({}))]);
        assert!(error(&[twin("a"), twin("b")]).contains("n/main belongs to the package a"));
    }
}
