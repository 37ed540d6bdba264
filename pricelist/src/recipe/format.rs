//! `recipe.yaml`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use wording::{Message, message};

use crate::Version;
use crate::phrases::{did_you_mean, in_chart, in_component, in_source, quoted};
use crate::spec::{ChartRef, PackageSourceSpec};

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecipeFile {
    #[serde(default, rename = "apiVersion")]
    _api_version: String,
    pub kind: String,
    pub metadata: super::Metadata,
    pub spec: Spec,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Spec {
    pub version: Version,
    #[serde(default)]
    pub build: u32,
    #[serde(default)]
    pub sources: BTreeMap<String, Source>,
    #[serde(default)]
    pub charts: BTreeMap<String, Chart>,
    #[serde(default)]
    pub package: PackageSourceSpec,
    #[serde(default)]
    pub verify: Verify,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Source {
    pub url: String,
    pub sha256: String,
    pub path: String,
    pub chart: Option<ChartRef>,
    pub dir: String,
    pub bsl: String,
    pub operators: String,
    pub plugin: String,
    pub with: Value,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Chart {
    pub from: Vec<String>,
    /// What templates see as `.Chart.Name`, if not the chart's own name.
    pub name: String,
    pub exclude: Vec<Selector>,
    pub patches: Vec<Patch>,
    pub crds_dir: bool,
    pub values: Option<serde_json::Map<String, Value>>,
    pub overlay: String,
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Selector {
    pub kind: String,
    pub name: String,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Patch {
    pub kind: String,
    pub name: String,
    pub merge: serde_json::Map<String, Value>,
    /// RFC 6902 operations, which unlike `merge` can change one item of a list.
    pub ops: Vec<Value>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Step {
    pub plugin: String,
    pub with: Value,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Verify {
    pub images: Vec<ImageRule>,
    pub charts: Vec<ChartRule>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ImageRule {
    pub repositories: Vec<String>,
    pub key: String,
    pub identity: String,
    pub issuer: String,
    pub signature_digest: String,
    pub ignore_transparency_log: bool,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct ChartRule {
    pub sources: Vec<String>,
    pub keyring: String,
}

fn unknown<T>(what: &str, name: &str, known: &BTreeMap<String, T>) -> Option<Message> {
    (!known.contains_key(name)).then(|| {
        let hint = did_you_mean(name, known.keys());
        message!(
            "recipe-unknown",
            what,
            is_chart = what == "chart",
            name = quoted(name),
            hint
        )
    })
}

impl Source {
    fn problem(&self) -> Option<Message> {
        let kinds = [
            &self.url,
            &self.dir,
            &self.bsl,
            &self.operators,
            &self.plugin,
        ]
        .iter()
        .filter(|text| !text.is_empty())
        .count();
        Some(match &self.chart {
            chart if kinds + usize::from(chart.is_some()) != 1 => {
                message!("recipe-source-kind")
            }
            Some(chart) if !matches!(chart.pin(), Ok(Some(_))) => {
                message!("recipe-source-digest")
            }
            _ if !self.url.is_empty() && self.pin().is_none() => {
                message!("recipe-source-sha256")
            }
            _ if self.url.is_empty() && self.path.len() + self.sha256.len() > 0 => {
                message!("recipe-source-extra")
            }
            _ => return None,
        })
    }

    pub fn pin(&self) -> Option<crate::Digest> {
        crate::Digest::from_hex(self.sha256.trim_start_matches("sha256:")).ok()
    }
}

impl Spec {
    /// Everything that is wrong with it and shows without building.
    pub fn problems(&self) -> Vec<Message> {
        let mut problems = self.package.problems();
        if !self.package.version.is_empty()
            || self.package.build > 0
            || self.package.source_ref.is_some()
        {
            problems.push(message!("recipe-package-extra"));
        }
        if i32::try_from(self.build).is_err() {
            problems.push(message!("spec-build-too-large", limit = i32::MAX));
        }
        problems.extend(
            self.sources
                .iter()
                .filter_map(|(name, source)| Some(in_source(name, source.problem()?))),
        );
        for (name, chart) in &self.charts {
            let mut own = Vec::from_iter(
                chart
                    .from
                    .iter()
                    .filter_map(|source| unknown("source", source, &self.sources)),
            );
            let selectors = chart
                .exclude
                .iter()
                .map(|one| (&one.kind, &one.name))
                .chain(chart.patches.iter().map(|one| (&one.kind, &one.name)));
            own.extend(
                selectors
                    .filter(|(kind, name)| kind.is_empty() && name.is_empty())
                    .map(|_| message!("recipe-empty-selector")),
            );
            own.extend(chart.from.is_empty().then(|| message!("recipe-no-from")));
            own.extend(
                (!crate::spec::is_package_name(name)).then(|| message!("recipe-chart-name")),
            );
            own.extend(
                (!self.package.components().any(|one| one.path == *name))
                    .then(|| message!("recipe-chart-unused")),
            );
            problems.extend(own.into_iter().map(|problem| in_chart(name, problem)));
        }
        for component in self.package.components() {
            let own = match &component.chart {
                Some(chart) if !matches!(chart.pin(), Ok(Some(_))) => {
                    Some(message!("recipe-component-digest"))
                }
                _ if component.libraries.len() + component.values_files.len() > 0 => {
                    Some(message!("recipe-component-extra"))
                }
                None if !component.path.is_empty() => {
                    unknown("chart", &component.path, &self.charts)
                }
                _ => None,
            };
            problems.extend(own.map(|problem| in_component(&component.name, problem)));
        }
        for image in &self.package.images {
            if !image.parse::<crate::image::ImageRef>().is_ok_and(|read| {
                read.to_string() == *image && (read.tag.is_some() || read.digest.is_some())
            }) {
                problems.push(message!("recipe-image-short", image));
            }
        }
        for source in self.verify.charts.iter().flat_map(|rule| &rule.sources) {
            if self
                .sources
                .get(source)
                .is_none_or(|one| one.chart.is_none())
            {
                problems.push(message!("recipe-verify-not-chart", source));
            }
        }
        if self
            .verify
            .images
            .iter()
            .any(|rule| rule.key.is_empty() == (rule.identity.is_empty() || rule.issuer.is_empty()))
        {
            problems.push(message!("recipe-verify-rule"));
        }
        problems
    }
}
