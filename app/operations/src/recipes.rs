//! A maintainer's work on recipes, short of publishing them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use pricelist::fetch::Fetcher;
use pricelist::image::ImageRef;
use pricelist::publish;
use pricelist::recipe::{
    Builder, Inspection, NO_ADDRESS, Naming, Recipe, Scaffold, container_images,
};
use serde_json::{Map, Value, json};
use wording::{Message, ensure, message};

use crate::Reporter;
use crate::build_tools::{compiler, components, own_layer};
use crate::reporter::warn_of;

/// Builds recipes with all that this program can put into them.
pub struct Recipes {
    fetcher: Fetcher,
    builder: Builder,
    reporter: Arc<dyn Reporter>,
}

impl Recipes {
    pub fn new(fetcher: Fetcher, reporter: Arc<dyn Reporter>) -> Self {
        let own = own_layer().ok();
        Self {
            builder: Builder::new(&fetcher, components(&reporter), own, compiler()),
            fetcher,
            reporter,
        }
    }

    /// Starts a recipe in `folder`, and gives its file.
    pub async fn init(&self, folder: &Path, from: &Scaffold) -> Result<PathBuf, Message> {
        warn_of(&*self.reporter, &self.builder.scaffold(folder, from).await?);
        Ok(folder.join("recipe.yaml"))
    }

    /// What the recipe renders with these values, or all that is wrong with it.
    pub async fn validate(
        &self,
        recipe: &Recipe,
        values: &Map<String, Value>,
    ) -> Result<Inspection, Vec<Message>> {
        let found = self.builder.inspect(recipe, values).await;
        let found = found.map_err(|cause| vec![cause.into()])?;
        warn_of(&*self.reporter, &found.warnings);
        let problems = found.problems.iter();
        let problems = problems.map(|cause| Message::verbatim(recipe.name()).because(cause));
        match Vec::from_iter(problems) {
            problems if problems.is_empty() => Ok(found),
            problems => Err(problems),
        }
    }

    /// The recipe's images, pinned; with a `cluster`, also those that run in its namespaces there.
    pub async fn images(
        &self,
        recipe: &Recipe,
        values: &Map<String, Value>,
        cluster: Option<kube::Client>,
    ) -> Result<BTreeSet<ImageRef>, Message> {
        let mut found = self.builder.inspect(recipe, values).await?;
        if let Some(client) = cluster {
            for namespace in &found.namespaces {
                found
                    .images
                    .extend(running(client.clone(), namespace).await?);
            }
        }
        let mut pins = BTreeSet::new();
        for image in &found.images {
            pins.insert(self.fetcher.pin(image).await?);
        }
        Ok(pins)
    }

    /// Pushes the recipe's charts and images, and gives the PackageSource's file in `output`. With no
    /// registry it only builds them.
    pub async fn build(
        &self,
        recipe: &Recipe,
        registry: Option<&ImageRef>,
        output: &Path,
        keep_charts_in: Option<&Path>,
    ) -> Result<Option<PathBuf>, Message> {
        let naming =
            (registry.cloned()).map_or(Naming::Directory(NO_ADDRESS.into()), Naming::Registry);
        let draft = self.builder.draft(recipe, &naming).await?;
        warn_of(&*self.reporter, &draft.warnings);
        let mut built = draft.seal(recipe.build())?;
        if let Some(folder) = keep_charts_in {
            for chart in &built.charts {
                let file = folder.join(recipe.name()).join(chart.reference.file_name());
                userfiles::write_atomic(file, &chart.tgz)?;
            }
        }
        if registry.is_none() {
            return Ok(None);
        }
        let warnings = publish::push_package(&self.fetcher, &mut built).await?;
        warn_of(&*self.reporter, &warnings);
        Ok(Some(publish::write_source(output, &built)?))
    }

    /// Pushes a folder of charts as one artifact, and gives its pinned reference.
    pub async fn push(
        &self,
        folder: &Path,
        to: &ImageRef,
        annotations: &[(&str, &str)],
    ) -> Result<ImageRef, Message> {
        let is_bare_name = to.registry == "docker.io" && to.repository.starts_with("library/");
        ensure!(!is_bare_name, "push-no-registry");
        Ok(publish::push_tree(&self.fetcher, folder, to, annotations).await?)
    }
}

async fn running(client: kube::Client, namespace: &str) -> Result<Vec<ImageRef>, Message> {
    let pods = kube::Api::<Pod>::namespaced(client, namespace);
    let pods = pods.list(&Default::default()).await;
    let pods = pods.map_err(|cause| message!("images-pods-unreadable", namespace, cause))?;
    let specs = json!(Vec::from_iter(pods.iter().map(|pod| &pod.spec)));
    let images = container_images(&specs).into_iter();
    let images = images.filter_map(|text| text.parse::<ImageRef>().ok());
    Ok(Vec::from_iter(
        images.filter(|image| !image.registry.ends_with(".invalid")),
    ))
}
