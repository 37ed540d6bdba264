//! A chart's files.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cluster::object::text;
use pricelist::archive::Files;
use pricelist::chart::Subchart;
use pricelist::spec::{Component, Variant};
use pricelist::{Constraint, Version, archive, chart};
use serde_json::{Value, json};
use wording::{Message, message};

use super::values::merge;
use crate::manifests;
use crate::manifests::Document;

pub const NOTES: &str = "templates/NOTES.txt";

pub struct Chart {
    pub files: Files,
    /// Chart.yaml, with the name and version that the chart had before it was published.
    pub metadata: Value,
    subcharts: Vec<Subchart>,
}

impl Chart {
    pub fn new(files: Files) -> Result<Self, Message> {
        let mut loaded = chart::load(files)?;
        numbers_to_text(&mut loaded.metadata);
        Ok(Self {
            files: loaded.files,
            metadata: loaded.metadata,
            subcharts: loaded.subcharts,
        })
    }

    /// The chart at a component's path in a package's tree, with its libraries and values files.
    pub fn from_tree(
        tree: &Files,
        base: &str,
        variant: &Variant,
        component: &Component,
    ) -> Result<Self, Message> {
        let folder = |path: &str, into: &str| {
            let parts = base
                .split('/')
                .chain(path.split('/'))
                .filter(|part| !matches!(*part, "" | "."));
            let prefix: String = parts.flat_map(|part| [part, "/"]).collect();
            let inside = tree.iter().filter_map(|(name, content)| {
                Some((
                    format!("{into}{}", name.strip_prefix(&prefix)?),
                    content.clone(),
                ))
            });
            Some(Files::from_iter(inside))
                .filter(|files| !files.is_empty())
                .ok_or_else(|| message!("tree-lacks-folder", prefix))
        };
        let mut files = folder(&component.path, "")?;
        for name in &component.libraries {
            let library = variant
                .libraries
                .iter()
                .find(|library| match library.name.as_str() {
                    "" => library.path.trim_end_matches('/').rsplit('/').next() == Some(name),
                    named => named == name,
                });
            let library = library.filter(|_| !name.contains(['/', '\\']) && name != "..");
            let library = library.ok_or_else(|| message!("no-library", name))?;
            files.extend(folder(&library.path, &format!("charts/{name}/"))?);
        }
        if !component.values_files.is_empty() {
            let mut values = json!({});
            for name in &component.values_files {
                if !files.contains_key(name) {
                    return Err(message!("no-values-file", name));
                }
                let layer = chart::values(&files, name)?;
                merge(&mut values, &layer);
            }
            files.insert(
                "values.yaml".to_owned(),
                userfiles::yaml::value_to_string(&values).into_bytes(),
            );
        }
        Self::new(chart::without_ignored(files)?)
    }

    pub fn schema(&self) -> Option<&[u8]> {
        self.files.get("values.schema.json").map(Vec::as_slice)
    }

    /// Its `NOTES.txt`, not rendered.
    pub fn notes(&self) -> String {
        String::from_utf8_lossy(self.files.get(NOTES).map_or(&[], Vec::as_slice)).into_owned()
    }

    fn read<'a>(
        &self,
        files: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    ) -> Result<Vec<Document>, Message> {
        let mut documents = Vec::new();
        for (path, content) in files {
            let source = format!("{}/{path}", text(&self.metadata["name"]));
            let content = userfiles::decode(content)
                .map_err(|cause| message!("about", subject = source, cause))?;
            documents.extend(manifests::split(&source, &content)?);
        }
        Ok(documents)
    }

    fn under<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        let inside = self
            .files
            .iter()
            .filter(move |(path, _)| path.starts_with(folder));
        inside.map(|(path, content)| (path.as_str(), content.as_slice()))
    }

    /// The documents of its own `crds/`.
    pub fn definitions(&self) -> Result<Vec<Document>, Message> {
        self.read(crd_files(&self.files))
    }

    /// Those of its subcharts' `crds/`, enabled or not. Helm has the last word on a faulty file.
    pub fn definitions_of_subcharts(&self) -> Vec<Document> {
        let files = self.subcharts.iter().flat_map(|one| crd_files(&one.files));
        files
            .flat_map(|file| self.read([file]).unwrap_or_default())
            .collect()
    }

    /// All its documents, if reading them takes no template engine.
    pub fn plain(&self) -> Option<Result<Vec<Document>, Message>> {
        let templated_notes = self.notes().contains("{{");
        if self.schema().is_some() || !self.subcharts.is_empty() || templated_notes {
            return None;
        }
        let documents = match archive::wrapped_manifests(&self.files) {
            Some(manifests) => self.read(manifests),
            None => {
                let shown = |(path, _): &(&str, &[u8])| {
                    !path.ends_with("NOTES.txt")
                        && !path
                            .rsplit('/')
                            .next()
                            .is_some_and(|name| name.starts_with('_'))
                };
                let templates = Vec::from_iter(self.under("templates/").filter(shown));
                if templates
                    .iter()
                    .any(|(_, content)| content.windows(2).any(|pair| pair == b"{{"))
                {
                    return None;
                }
                self.read(templates)
            }
        };
        Some(
            self.definitions()
                .and_then(|definitions| Ok(definitions.into_iter().chain(documents?).collect())),
        )
    }

    /// Checks `kubeVersion` against the numbers of the server's version: a vendor's suffix, as in
    /// `v1.31.7-eks-4096722`, is no prerelease. Helm is spared the check if it might disagree.
    pub fn check_kube_version(&mut self, server: &str) -> Result<(), Message> {
        let wanted = text(&self.metadata["kubeVersion"]);
        let numbers = server.split(['-', '+']).next().unwrap_or_default();
        let constraint =
            Constraint::optional(wanted).map_err(|cause| message!("wrong-kube-version", cause))?;
        if Version::lenient(numbers).is_ok_and(|version| !constraint.matches(&version)) {
            return Err(message!("needs-kubernetes", wanted, server));
        }
        let fits_whole = Version::lenient(server).is_ok_and(|version| constraint.matches(&version));
        if let Some(file) = self.files.get_mut("Chart.yaml").filter(|_| !fits_whole) {
            let states_it = |line: &&str| line.starts_with("kubeVersion:") && line.contains(wanted);
            let kept: String = String::from_utf8_lossy(file)
                .split_inclusive('\n')
                .filter(|line| !states_it(line))
                .collect();
            *file = kept.into_bytes();
        }
        Ok(())
    }

    /// As Helm keeps it in a release, which is without its subcharts.
    pub fn for_helm_record(&self) -> Value {
        let (mut templates, mut files) = (Vec::new(), Vec::new());
        for (name, content) in &self.files {
            let list = match name.as_str() {
                "Chart.yaml" | "Chart.lock" | "values.yaml" | "values.schema.json" => continue,
                name if name.starts_with("charts/") && !name.ends_with(".prov") => continue,
                name if name.starts_with("templates/") => &mut templates,
                _ => &mut files,
            };
            list.push(json!({"name": name, "data": BASE64_STANDARD.encode(content)}));
        }
        let values = chart::values(&self.files, "values.yaml").ok();
        let schema = self.schema().map(|schema| BASE64_STANDARD.encode(schema));
        let mut chart = json!({"metadata": self.metadata, "values": values, "schema": schema});
        (chart["templates"], chart["files"]) = (templates.into(), files.into());
        chart
    }
}

fn crd_files(files: &Files) -> impl Iterator<Item = (&str, &[u8])> {
    let crds = files.iter().filter(|(path, _)| chart::is_crd_file(path));
    crds.map(|(path, content)| (path.as_str(), content.as_slice()))
}

/// Chart.yaml has no numeric field, but `appVersion: 2` reads as one.
fn numbers_to_text(value: &mut Value) {
    match value {
        Value::Number(number) => *value = number.to_string().into(),
        Value::Array(items) => items.iter_mut().for_each(numbers_to_text),
        Value::Object(fields) => fields.values_mut().for_each(numbers_to_text),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(files: &[(&str, &str)]) -> Files {
        files
            .iter()
            .map(|(name, content)| ((*name).to_owned(), content.as_bytes().to_vec()))
            .collect()
    }

    #[test]
    fn a_vendors_suffix_is_no_prerelease() {
        let chart = || {
            Chart::new(files(&[(
                "Chart.yaml",
                "name: a\nkubeVersion: '>=1.29.0'\n",
            )]))
            .unwrap()
        };
        let mut fitting = chart();
        fitting.check_kube_version("v1.31.7-eks-4096722").unwrap();
        assert_eq!(fitting.files["Chart.yaml"], b"name: a\n");
        let mut plain = chart();
        plain.check_kube_version("v1.31.7").unwrap();
        assert_eq!(plain.files, chart().files);
        assert!(
            chart()
                .check_kube_version("v1.28.9+k3s1")
                .unwrap_err()
                .to_string()
                .contains(">=1.29.0")
        );
    }

    #[test]
    fn a_chart_from_a_tree_gets_its_libraries_and_values() {
        let tree = files(&[
            ("base/app/Chart.yaml", "name: app"),
            ("base/app/values.yaml", "dropped: true"),
            ("base/app/a.yaml", "x: {p: 1, q: 1}"),
            ("base/app/b.yaml", "x: {q: 2}"),
            ("base/lib/common/Chart.yaml", "name: common"),
        ]);
        let variant: Variant = serde_json::from_value(json!({
            "name": "default",
            "libraries": [{"path": "lib/common"}],
            "components": [{"name": "app", "path": "./app", "libraries": ["common"], "valuesFiles": ["a.yaml", "b.yaml"]}],
        }))
        .unwrap();
        let chart = Chart::from_tree(&tree, "/base", &variant, &variant.components[0]).unwrap();
        assert!(chart.files.contains_key("charts/common/Chart.yaml"));
        assert_eq!(
            chart::values(&chart.files, "values.yaml").unwrap(),
            json!({"x": {"p": 1, "q": 2}})
        );
    }
}
