//! From a recipe to charts, images and a spec.

use std::collections::BTreeMap;

use serde_json::Value;
use wording::{Context, Message, bail, message};

use super::sources::Fetched;
use super::{BuildError, Builder, Cause, Metadata, Recipe, chart};
use crate::archive::{self, Files};
use crate::fetch::blocking;
use crate::image::{Image, ImageRef, ImageRefError};
use crate::phrases::{about, did_you_mean, in_chart, quoted};
use crate::spec::{ChartRef, PackageSourceSpec};
use crate::{Digest, Version};

/// The address of a price list that has none. Nothing is ever sent to its host.
pub const NO_ADDRESS: &str = "https://pricelist.invalid";
const PLACEHOLDER: &str = "$(image:";

/// Where a package's charts and images will be, which decides their names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Naming {
    /// In a directory that is served at this URL. Its images are named under [`NO_ADDRESS`],
    /// since a web server is no registry.
    Directory(String),
    /// Under this place in a registry.
    Registry(ImageRef),
}

impl Naming {
    fn chart_repository(&self, package: &str) -> String {
        match self {
            Self::Directory(base) => format!("{}/charts/{package}", base.trim_end_matches('/')),
            Self::Registry(place) => format!("oci://{place}/{package}"),
        }
    }

    fn image(
        &self,
        package: &str,
        name: &str,
        version: &Version,
    ) -> Result<ImageRef, ImageRefError> {
        let repository = match self {
            Self::Directory(_) => ImageRef::prefix(NO_ADDRESS.trim_start_matches("https://"))?
                .join(&format!("{package}/{name}")),
            Self::Registry(place) => place.join(&format!("{package}/images/{name}")),
        };
        repository?.tagged(version.bare())
    }
}

/// A package that lacks only its build number.
#[derive(Debug, Clone)]
pub struct Draft {
    /// The recipe's metadata.
    pub metadata: Metadata,
    /// The files of each chart.
    pub charts: BTreeMap<String, Files>,
    /// The images that were assembled, which are in the blob cache, under their pinned names.
    pub images: Vec<(ImageRef, Image)>,
    /// What looks like a slip, but does not stop the build.
    pub warnings: Vec<Message>,
    /// The own name of each chart that is published under another, if the recipe chooses neither.
    pub renamed: BTreeMap<String, String>,
    pub(super) spec: PackageSourceSpec,
    stray_secrets: BTreeMap<String, Vec<String>>,
    repository: String,
}

/// One version of a package, ready to be uploaded.
#[derive(Debug, Clone)]
pub struct Built {
    /// The recipe's metadata.
    pub metadata: Metadata,
    /// The spec, in which every chart and image is pinned.
    pub spec: PackageSourceSpec,
    /// The charts that were made.
    pub charts: Vec<BuiltChart>,
    /// The images that were assembled.
    pub images: Vec<(ImageRef, Image)>,
}

/// A packed chart.
#[derive(Debug, Clone)]
pub struct BuiltChart {
    /// How the spec names it.
    pub reference: ChartRef,
    /// The archive.
    pub tgz: Vec<u8>,
    /// The digest of the uncompressed tar, which does not depend on the compressor.
    pub content: Digest,
    /// Its `Chart.yaml`.
    pub description: Value,
    /// The publisher's own files in it that look secret, and that it does not use.
    pub(crate) stray_secrets: Vec<String>,
}

fn substitute(content: &mut Vec<u8>, images: &BTreeMap<&str, String>) -> Result<(), Message> {
    let Some(text) = str::from_utf8(content)
        .ok()
        .filter(|text| text.contains(PLACEHOLDER))
    else {
        return Ok(());
    };
    let mut pieces = text.split(PLACEHOLDER);
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece
            .split_once(')')
            .filter(|(name, _)| !name.contains('\n'))
            .context(|| message!("recipe-unclosed-image"))?;
        let hint = || did_you_mean(name, images.keys());
        result += images
            .get(name)
            .ok_or_else(|| message!("recipe-unknown-image", name = quoted(name), hint = hint()))?;
        result += rest;
    }
    *content = result.into_bytes();
    Ok(())
}

impl Builder {
    /// Fetches and verifies the sources, assembles the images and makes the charts. Only the
    /// cache is written to.
    pub async fn draft(&self, recipe: &Recipe, naming: &Naming) -> Result<Draft, BuildError> {
        self.make(recipe, naming)
            .await
            .map_err(|cause| BuildError::new(recipe.name(), cause))
    }

    async fn make(&self, recipe: &Recipe, naming: &Naming) -> Result<Draft, Cause> {
        let mut sources = BTreeMap::new();
        for (name, source) in &recipe.spec.sources {
            sources.insert(name, self.source(recipe, name, source).await?);
        }
        let mut draft = Draft {
            metadata: recipe.metadata.clone(),
            charts: BTreeMap::new(),
            images: Vec::new(),
            warnings: Vec::new(),
            renamed: BTreeMap::new(),
            spec: PackageSourceSpec {
                version: recipe.version().to_string(),
                ..recipe.spec.package.clone()
            },
            stray_secrets: BTreeMap::new(),
            repository: naming.chart_repository(recipe.name()),
        };
        for text in &mut draft.spec.images {
            let Some(loose) = text
                .parse::<ImageRef>()
                .ok()
                .filter(|image| image.digest.is_none())
            else {
                continue;
            };
            match self.fetcher.pin(&loose).await {
                Ok(pinned) => *text = pinned.to_string(),
                Err(error) if error.is_unavailable() => draft.warnings.push(message!(
                    "recipe-image-stays-unpinned",
                    package = recipe.name(),
                    loose,
                    error
                )),
                Err(error) => return Err(Cause::Source(text.clone(), error)),
            }
        }
        self.verify_images(recipe, &draft.spec.images).await?;
        let mut names = BTreeMap::new();
        for (name, definition) in &recipe.images {
            let (assembler, definition, dir) = (
                self.assembler.clone(),
                definition.clone(),
                recipe.dir.clone(),
            );
            let image = blocking(move || assembler.assemble(&definition, &dir))
                .await
                .map_err(|error| Cause::Image(name.clone(), error))?;
            let reference = naming
                .image(recipe.name(), name, recipe.version())
                .map_err(Message::from)?
                .pinned(image.manifest.digest);
            names.insert(name.as_str(), reference.to_string());
            draft.spec.images.push(reference.to_string());
            draft.images.push((reference, image));
        }
        for (name, definition) in &recipe.spec.charts {
            let within = |problem: Message| in_chart(name, problem);
            let from = Vec::from_iter(
                definition
                    .from
                    .iter()
                    .map(|source| (source.as_str(), &sources[source])),
            );
            let (mut files, mut warnings) = chart::make(recipe, definition, &from)
                .await
                .map_err(within)?;
            for (path, content) in &mut files {
                substitute(content, &names).map_err(|problem| within(about(path, problem)))?;
            }
            crate::chart::carry_identity(&mut files, &definition.name).map_err(within)?;
            let own = crate::chart::own_name(&files);
            if let Some(own) = own.filter(|own| own != name && definition.name.is_empty()) {
                draft.renamed.insert(name.clone(), own);
            }
            if (draft.spec.components()).any(|one| one.path == *name && one.install.is_some()) {
                warnings.extend(crate::chart::load(files.clone()).map_err(within)?.warnings);
            }
            draft.warnings.extend(
                warnings
                    .into_iter()
                    .map(|warning| about(recipe.name(), within(warning))),
            );
            // What someone else has published is no secret.
            let is_fetched = |path: &String| {
                from.iter().any(|(source, fetched)| {
                    recipe.spec.sources[*source].dir.is_empty()
                        && matches!(fetched, Fetched::Tree(tree) if tree.get(path) == files.get(path))
                })
            };
            let stray = crate::chart::stray_secrets(&files).filter(|path| !is_fetched(path));
            draft
                .stray_secrets
                .insert(name.clone(), stray.cloned().collect());
            draft.charts.insert(name.clone(), files);
        }
        Ok(draft)
    }
}

impl Built {
    /// Refuses charts that would make a secret public.
    pub(crate) fn check_no_stray_secrets(&self) -> Result<(), Message> {
        for chart in &self.charts {
            if !chart.stray_secrets.is_empty() {
                let problem = message!("chart-stray-secrets", paths = chart.stray_secrets);
                return Err(about(
                    &self.metadata.name,
                    in_chart(&chart.reference.name, problem),
                ));
            }
        }
        Ok(())
    }
}

impl Draft {
    /// Packs the charts as this build.
    pub fn seal(&self, build: u32) -> Result<Built, BuildError> {
        let spec = PackageSourceSpec {
            build,
            ..self.spec.clone()
        };
        let version = format!("{}-{build}", spec.version.trim_start_matches('v'));
        let mut built = Built {
            metadata: self.metadata.clone(),
            spec,
            charts: Vec::new(),
            images: self.images.clone(),
        };
        for (name, files) in &self.charts {
            let chart = self
                .pack(name, &version, files.clone())
                .map_err(|cause| BuildError::new(&self.metadata.name, cause))?;
            let components = built
                .spec
                .variants
                .iter_mut()
                .flat_map(|variant| &mut variant.components);
            for component in components.filter(|component| component.path == *name) {
                (component.path, component.chart) = (String::new(), Some(chart.reference.clone()));
            }
            built.charts.push(chart);
        }
        Ok(built)
    }

    fn pack(&self, name: &str, version: &str, mut files: Files) -> Result<BuiltChart, Cause> {
        let description = chart::described(&files, name, version)?;
        crate::chart::set_metadata(&mut files, &description);
        let tar = archive::tar(&files, &format!("{name}/"))?;
        let tgz = archive::gzip(&tar)?;
        if tgz.len() as u64 > crate::fetch::MAX_CHART || tar.len() as u64 > archive::MAX_UNPACKED {
            bail!(
                "recipe-chart-too-large",
                name,
                limit = crate::fetch::MAX_CHART >> 20
            );
        }
        let digest = Digest::of(&tgz).to_string();
        let reference = ChartRef {
            repository: self.repository.clone(),
            name: name.into(),
            version: version.into(),
            digest,
        };
        Ok(BuiltChart {
            reference,
            tgz,
            content: Digest::of(tar),
            description,
            stray_secrets: self.stray_secrets.get(name).cloned().unwrap_or_default(),
        })
    }
}
