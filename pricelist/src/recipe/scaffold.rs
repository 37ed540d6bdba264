//! A first recipe for a chart or for manifests, with everything pinned.

use std::path::Path;

use serde_json::json;
use userfiles::yaml;
use wording::{Message, bail, message};

use super::{BuildError, Builder, Cause, RECIPE_FILE, Recipe, read_tree, tools};
use crate::archive::{self, Files};
use crate::chart::{self, CHART_FILE, IGNORE_FILE, Ignore};
use crate::phrases::quoted;
use crate::spec::ChartRef;
use crate::{Digest, Version};

const EXAMPLE: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: example\ndata:\n  note: Replace this file with your manifests.\n";

const ROLLBACK: &str = "    rollback:
      # While this is false, a failed upgrade to this version is not undone by itself.
      # Set it to true if the previous version still works on what this one leaves behind.
      safe: false
";

/// What a new recipe is made from. With neither a chart nor manifests, it gets an example.
#[derive(Debug, Clone, Default)]
pub struct Scaffold {
    /// `REPOSITORY/NAME@VERSION`, or a chart's folder or archive.
    pub chart: Option<String>,
    /// URLs, files or folders.
    pub manifests: Vec<String>,
    /// By default the name of the recipe's folder.
    pub name: Option<String>,
    /// By default the one that the manifests name, else the package's name.
    pub namespace: Option<String>,
    /// By default the chart's, else 0.1.0.
    pub version: Option<String>,
    /// By default the chart's.
    pub description: Option<String>,
    /// Do not look up the digests of images.
    pub no_images: bool,
    /// What the chart is rendered with, to find its CRDs and images. They are not written down.
    pub values: serde_json::Map<String, serde_json::Value>,
}

/// The parts of a recipe's text.
#[derive(Default)]
struct Outline {
    name: String,
    version: String,
    description: String,
    namespace: String,
    sources: Vec<(String, serde_json::Value)>,
    crds: Vec<String>,
    images: Vec<String>,
}

/// `key: value` in block style, at this depth.
fn block(depth: usize, key: &str, value: impl serde::Serialize) -> String {
    let text = yaml::value_to_string(&json!({ key: value }));
    text.lines()
        .map(|line| format!("{}{line}\n", "  ".repeat(depth)))
        .collect()
}

impl Outline {
    fn text(&self) -> String {
        let Self {
            name,
            version,
            description,
            namespace,
            sources,
            crds,
            images,
        } = self;
        let lists = [("crds", crds), ("images", images)]
            .into_iter()
            .filter(|(_, list)| !list.is_empty());
        let component = json!({"name": name, "path": name, "install": {"namespace": namespace}});
        [
            format!(
                "apiVersion: {}\nkind: Recipe\nmetadata:\n",
                crate::index::API_VERSION
            ),
            block(1, "name", name),
            block(1, "annotations", json!({ super::DESCRIPTION: description })),
            "spec:\n".into(),
            block(1, "version", version),
            "  build: 1 # raise it when the package changes and the version does not\n".into(),
            block(
                1,
                "sources",
                serde_json::Map::from_iter(sources.iter().cloned()),
            ),
            block(
                1,
                "charts",
                json!({name: {"from": Vec::from_iter(sources.iter().map(|(name, _)| name))}}),
            ),
            "  package:\n".into(),
            lists.map(|(key, list)| block(2, key, list)).collect(),
            ROLLBACK.into(),
            "    variants:\n    - name: default\n".into(),
            block(3, "components", [component]),
        ]
        .concat()
    }
}

fn placed(folder: &str, files: Files) -> impl Iterator<Item = (String, Vec<u8>)> {
    files
        .into_iter()
        .map(move |(path, content)| (format!("{folder}/{path}"), content))
}

impl Builder {
    /// Writes a recipe into `dir`, overwriting nothing, and returns warnings. It is built first,
    /// and nothing is written if that fails.
    pub async fn scaffold(&self, dir: &Path, from: &Scaffold) -> Result<Vec<Message>, BuildError> {
        let failed = |cause| BuildError::new(dir.display(), cause);
        if dir.join(RECIPE_FILE).exists() {
            return Err(failed(Cause::Invalid(message!("init-exists"))));
        }
        let (mut outline, mut files) = self.outline(dir, from).await.map_err(failed)?;
        let stage = tempfile::tempdir().map_err(|error| failed(error.into()))?;
        tools::write_tree(stage.path(), &files).map_err(|error| failed(error.into()))?;
        let found = self
            .inspect(
                &Recipe::parse(&outline.text(), stage.path().into(), dir)?,
                &from.values,
            )
            .await?;
        if let (None, [only]) = (&from.namespace, &Vec::from_iter(found.named_namespaces)[..]) {
            outline.namespace.clone_from(only);
        }
        outline.crds.extend(found.crds);
        let mut warnings = Vec::new();
        for image in found.images.iter().filter(|_| !from.no_images) {
            match self.fetcher.pin(image).await {
                Ok(pinned) => outline.images.push(pinned.to_string()),
                Err(error) => warnings.push(message!("init-unpinned", image, error)),
            }
        }
        files.insert(RECIPE_FILE.into(), outline.text().into_bytes());
        let taken = files.iter().find(|(path, content)| {
            std::fs::read(dir.join(path)).is_ok_and(|there| there != **content)
        });
        if let Some((path, _)) = taken {
            return Err(failed(Cause::Invalid(message!("init-file-taken", path))));
        }
        let written = files
            .iter()
            .try_for_each(|(path, content)| userfiles::write_atomic(dir.join(path), content));
        written
            .map(|()| warnings)
            .map_err(|error| failed(error.into()))
    }

    async fn outline(&self, dir: &Path, from: &Scaffold) -> Result<(Outline, Files), Cause> {
        let folder = std::path::absolute(dir)?
            .file_name()
            .map(|name| name.to_string_lossy().to_lowercase());
        let name = from.name.clone().or(folder).unwrap_or_default();
        if !crate::spec::is_package_name(&name) {
            bail!("init-bad-name", name = quoted(&name));
        }
        let namespace = from.namespace.clone().unwrap_or(name.replace('.', "-"));
        let (mut outline, mut files) = (
            Outline {
                name,
                namespace,
                version: "0.1.0".into(),
                ..Outline::default()
            },
            Files::new(),
        );
        if let Some(chart) = &from.chart {
            let (source, content) = self.chart_source(chart).await?;
            let metadata = chart::metadata(&content)?;
            outline.description = metadata["description"]
                .as_str()
                .unwrap_or_default()
                .trim()
                .into();
            let version = metadata["version"]
                .as_str()
                .and_then(|text| text.parse::<Version>().ok());
            outline.version = version.map_or(outline.version, |version| version.bare().into());
            files.extend(
                source
                    .get("dir")
                    .map(|_| placed("chart", content))
                    .into_iter()
                    .flatten(),
            );
            outline.sources.push(("chart".into(), source));
        }
        let mut local = Files::new();
        for (number, place) in (1..).zip(&from.manifests) {
            let (path, name) = (Path::new(place), format!("download-{number}"));
            if place.contains("://") {
                let bytes = self
                    .fetcher
                    .download(place, None)
                    .await
                    .map_err(|error| Cause::Source(name.clone(), error))?;
                outline.sources.push((
                    name,
                    json!({"url": place, "sha256": Digest::of(bytes).hex()}),
                ));
                continue;
            }
            let file_name = path
                .with_extension("yaml")
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            let added = if path.is_dir() {
                read_tree(path, path)?
            } else {
                Files::from([(file_name, fs_err::read(path)?)])
            };
            if added.is_empty() || added.keys().any(|name| local.contains_key(name)) {
                bail!("init-empty-manifests", place);
            }
            local.extend(added);
        }
        if outline.sources.is_empty() && local.is_empty() {
            local.insert("example.yaml".into(), EXAMPLE.into());
        }
        outline
            .sources
            .extend((!local.is_empty()).then(|| ("manifests".into(), json!({"dir": "manifests"}))));
        files.extend(placed("manifests", local));
        outline.version = from.version.clone().unwrap_or(outline.version);
        outline.description = from.description.clone().unwrap_or(outline.description);
        Ok((outline, files))
    }

    async fn chart_source(&self, place: &str) -> Result<(serde_json::Value, Files), Cause> {
        let path = Path::new(place);
        if path.exists() {
            let files = if path.is_dir() {
                read_tree(path, path)?
            } else {
                let mut files =
                    archive::unpack_chart(&fs_err::read(path)?).map_err(Message::from)?;
                // It becomes a folder, but Helm loads all of an archive, whatever its rules say.
                if !Ignore::among(&files).is_ok_and(|rules| !files.keys().any(|f| rules.drops(f))) {
                    files.remove(IGNORE_FILE);
                }
                files
            };
            return files
                .contains_key(CHART_FILE)
                .then(|| (json!({"dir": "chart"}), files))
                .ok_or_else(|| Cause::Invalid(message!("init-not-a-chart", place)));
        }
        let parts = place
            .rsplit_once('@')
            .and_then(|(rest, version)| Some((rest.rsplit_once('/')?, version)))
            .filter(|_| place.contains("://"));
        let ((repository, name), version) =
            parts.ok_or_else(|| Cause::Invalid(message!("init-bad-chart")))?;
        let mut chart = ChartRef {
            repository: repository.into(),
            name: name.into(),
            version: version.into(),
            digest: String::new(),
        };
        let tgz = self
            .fetcher
            .chart(&chart)
            .await
            .map_err(|error| Cause::Source("chart".into(), error))?;
        chart.digest = Digest::of(&tgz).to_string();
        Ok((
            json!({ "chart": chart }),
            archive::unpack_chart(&tgz).map_err(Message::from)?,
        ))
    }
}
