//! What a recipe installs with given values, compared with what it declares.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use wording::{Message, message};

use super::documents::CRD;
use super::{BuildError, Builder, Cause, NO_ADDRESS, Naming, Recipe, tools};
use crate::archive;
use crate::image::ImageRef;
use crate::phrases::{about, in_component};

/// The findings on one recipe.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Inspection {
    /// How many objects it installs.
    pub objects: usize,
    /// The CRDs among them.
    pub crds: BTreeSet<String>,
    /// The namespaces that its components go to.
    pub namespaces: BTreeSet<String>,
    /// The namespaces that its objects name.
    pub named_namespaces: BTreeSet<String>,
    /// Other people's images that its pods run or that it pins, without a digest unless they are
    /// named by nothing else.
    pub images: BTreeSet<ImageRef>,
    /// What must be mended.
    pub problems: Vec<Message>,
    /// What looks like a slip.
    pub warnings: Vec<Message>,
}

/// The images of the containers anywhere in an object, so also in custom kinds of workload.
pub fn container_images(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(container_images).collect(),
        Value::Object(fields) => {
            let lists = ["containers", "initContainers", "ephemeralContainers"]
                .map(|key| fields.get(key).and_then(Value::as_array));
            let own = lists
                .into_iter()
                .flatten()
                .flatten()
                .filter_map(|container| container["image"].as_str());
            own.chain(fields.values().flat_map(container_images))
                .collect()
        }
        _ => Vec::new(),
    }
}

fn covers(pin: &ImageRef, used: &ImageRef) -> bool {
    let tag = |image: &ImageRef| image.tag.clone().unwrap_or("latest".into());
    pin.name() == used.name()
        && if used.digest.is_some() {
            pin.digest == used.digest
        } else {
            tag(pin) == tag(used)
        }
}

impl Builder {
    /// Builds the recipe and renders its charts, with Helm if they are templated. Each gets
    /// `values` over its defaults.
    pub async fn inspect(
        &self,
        recipe: &Recipe,
        values: &Map<String, Value>,
    ) -> Result<Inspection, BuildError> {
        let draft = self
            .draft(recipe, &Naming::Directory(NO_ADDRESS.into()))
            .await?;
        let built = draft.seal(recipe.build())?;
        let mut objects = Vec::new();
        let mut found = Inspection {
            warnings: draft.warnings,
            ..Inspection::default()
        };
        for component in built.spec.components() {
            let (Some(chart), Some(install)) = (&component.chart, &component.install) else {
                continue;
            };
            let failed = |cause| BuildError::new(recipe.name(), cause);
            let tgz = match built.charts.iter().find(|made| made.reference == *chart) {
                Some(made) => made.tgz.clone(),
                None => self
                    .fetcher
                    .chart(chart)
                    .await
                    .map_err(|error| failed(Cause::Source(chart.name.clone(), error)))?,
            };
            let release = Some(&install.release_name).filter(|name| !name.is_empty());
            let release = release.unwrap_or(&component.name);
            let rendered = self.render(release, &install.namespace, &tgz, values).await;
            objects.extend(
                rendered.map_err(|cause| failed(in_component(&component.name, cause).into()))?,
            );
            found.namespaces.insert(install.namespace.clone());
        }
        found.objects = objects.len();
        let text =
            |object: &Value, field: &str| object["metadata"][field].as_str().map(str::to_owned);
        found.named_namespaces = objects
            .iter()
            .filter_map(|object| text(object, "namespace"))
            .collect();
        let (crds, others): (Vec<_>, Vec<_>) =
            objects.iter().partition(|object| object["kind"] == CRD);
        found.crds = crds.iter().filter_map(|crd| text(crd, "name")).collect();
        let unlisted = found
            .crds
            .iter()
            .filter(|crd| !built.spec.crds.contains(crd));
        found
            .problems
            .extend(unlisted.map(|crd| message!("recipe-unlisted-crd", crd)));

        let pins = Vec::from_iter(
            recipe
                .spec
                .package
                .images
                .iter()
                .filter_map(|text| text.parse::<ImageRef>().ok()),
        );
        let loose = pins.iter().filter(|pin| pin.digest.is_none());
        found
            .problems
            .extend(loose.map(|pin| message!("recipe-image-no-digest", pin)));
        found.images.extend(pins.iter().map(|pin| ImageRef {
            digest: pin.digest.filter(|_| pin.tag.is_none()),
            ..pin.clone()
        }));
        for text in BTreeSet::from_iter(others.into_iter().flat_map(container_images)) {
            match text.parse::<ImageRef>() {
                Err(error) => found.problems.push(error.into()),
                Ok(used)
                    if pins
                        .iter()
                        .chain(built.images.iter().map(|(own, _)| own))
                        .any(|pin| covers(pin, &used)) => {}
                Ok(used) => {
                    let remark = message!("recipe-image-unlisted", text);
                    if pins.is_empty() {
                        found.warnings.push(about(recipe.name(), remark))
                    } else {
                        found.problems.push(remark)
                    }
                    found.images.insert(used);
                }
            }
        }
        Ok(found)
    }

    /// A chart's objects and hooks as `helm template` gives them, with no cluster.
    pub async fn render(
        &self,
        release: &str,
        namespace: &str,
        tgz: &[u8],
        values: &Map<String, Value>,
    ) -> Result<Vec<Value>, Message> {
        let files = crate::chart::load(archive::unpack_chart(tgz)?)?.files;
        let read = |bytes: &[u8]| {
            userfiles::yaml::documents(&String::from_utf8_lossy(bytes)).map_err(Message::from)
        };
        if let Some(manifests) = archive::wrapped_manifests(&files) {
            let crds = files
                .iter()
                .filter(|(path, _)| crate::chart::is_crd_file(path))
                .map(|(_, content)| &content[..]);
            let each = crds
                .chain(manifests.into_iter().map(|(_, content)| content))
                .map(read);
            return Ok(each.collect::<Result<Vec<_>, _>>()?.concat());
        }
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("chart.tgz");
        fs_err::write(&file, archive::pack_quickly(&files, "chart/")?)?;
        let mut helm = self.tool("kubernetes-helm", "helm").await?;
        helm.args([
            "template",
            "--include-crds",
            "--skip-tests",
            "--values=-",
            "--namespace",
            namespace,
            "--",
            release,
        ])
        .arg(file);
        let values = userfiles::yaml::value_to_string(&Value::Object(values.clone()));
        let rendered =
            tools::run(Message::verbatim("helm template"), helm, values.as_bytes()).await;
        read(&rendered.map_err(|cause| message!("recipe-needs-value", cause))?)
    }
}
