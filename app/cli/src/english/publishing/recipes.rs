//! `init`, `validate`, `images`, `build` and `push`.

use std::path::PathBuf;

use anyhow::bail;
use clap::Args;
use k8s_openapi::api::core::v1::Pod;
use pricelist::image::ImageRef;
use pricelist::publish;
use pricelist::recipe::{Naming, Recipe, Scaffold, container_images};

use super::flags::{NetworkFlags, ValueFlags, warn};
use crate::english::Global;
use crate::output;

#[derive(Args)]
pub struct Init {
    /// The recipe's folder
    dir: PathBuf,
    /// A Helm chart: REPOSITORY/NAME@VERSION, or a local folder or archive
    #[arg(long, conflicts_with = "manifest")]
    chart: Option<String>,
    /// Plain manifests: a URL, a file or a folder
    #[arg(long)]
    manifest: Vec<String>,
    /// The package's name [default: the folder's]
    #[arg(long)]
    name: Option<String>,
    /// Where it is installed [default: the manifests' namespace, else its name]
    #[arg(long)]
    namespace: Option<String>,
    /// Its version [default: the chart's, else 0.1.0]
    #[arg(long)]
    version: Option<pricelist::Version>,
    /// Do not pin its images
    #[arg(long)]
    no_images: bool,
    #[command(flatten)]
    values: ValueFlags,
    #[command(flatten)]
    network: NetworkFlags,
}

impl Init {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self {
            dir,
            chart,
            manifest: manifests,
            name,
            namespace,
            version,
            no_images,
            values,
            network,
        } = self;
        let scaffold = Scaffold {
            chart,
            manifests,
            name,
            namespace,
            version: version.map(|one| one.to_string()),
            no_images,
            values: values.values()?,
        };
        warn(&network.builder()?.1.scaffold(&dir, &scaffold).await?);
        output::line(dir.join("recipe.yaml").display())?;
        output::note(
            "A failed upgrade to this version is undone only if you set `rollback.safe: true` there.",
        );
        output::note(format!(
            "Look it over, then run: kubepkg publish {} --to site",
            dir.display()
        ));
        Ok(())
    }
}

#[derive(Args)]
pub struct Validate {
    /// Recipes' folders, or folders with recipes under them
    #[arg(required = true, value_name = "DIR")]
    dirs: Vec<PathBuf>,
    #[command(flatten)]
    values: ValueFlags,
    #[command(flatten)]
    network: NetworkFlags,
}

impl Validate {
    pub async fn run(self) -> anyhow::Result<()> {
        let (_, builder) = self.network.builder()?;
        let (values, mut problems) = (self.values.values()?, Vec::new());
        for dir in &self.dirs {
            for recipe in Recipe::find(dir)
                .map_err(|error| problems.push(error.to_string()))
                .unwrap_or_default()
            {
                let Ok(found) = builder
                    .inspect(&recipe, &values)
                    .await
                    .map_err(|error| problems.push(error.to_string()))
                else {
                    continue;
                };
                warn(&found.warnings);
                problems.extend(
                    found
                        .problems
                        .iter()
                        .map(|problem| format!("{}: {problem}", recipe.name())),
                );
                if found.problems.is_empty() {
                    let (name, version) = (recipe.name(), recipe.version());
                    output::line(format!(
                        "{name} {version} is valid (objects: {}, CRDs: {})",
                        found.objects,
                        found.crds.len()
                    ))?;
                }
            }
        }
        if !problems.is_empty() {
            bail!(problems.join("\nerror: "));
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Images {
    /// The recipe's folder
    dir: PathBuf,
    /// Add the images that run in the package's namespaces, such as those that an operator starts
    #[arg(long)]
    cluster: bool,
    #[command(flatten)]
    values: ValueFlags,
    #[command(flatten)]
    network: NetworkFlags,
}

impl Images {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let (fetcher, builder) = self.network.builder()?;
        let mut found = builder
            .inspect(&Recipe::load(&self.dir)?, &self.values.values()?)
            .await?;
        for namespace in found.namespaces.iter().filter(|_| self.cluster) {
            let pods = kube::Api::<Pod>::namespaced(global.client().await?, namespace)
                .list(&Default::default())
                .await?;
            let specs = serde_json::json!(Vec::from_iter(pods.iter().map(|pod| &pod.spec)));
            let running = container_images(&specs)
                .into_iter()
                .filter_map(|text| text.parse::<ImageRef>().ok());
            found
                .images
                .extend(running.filter(|image| !image.registry.ends_with(".invalid")));
        }
        let mut pins = std::collections::BTreeSet::new();
        for image in &found.images {
            pins.insert(fetcher.pin(image).await?);
        }
        Ok(output::line(
            userfiles::yaml::to_string(&serde_json::json!({ "images": pins }))?.trim_end(),
        )?)
    }
}

#[derive(Args)]
pub struct Build {
    /// A recipe's folder, or a folder with recipes under it
    dir: PathBuf,
    /// Where the charts and images go
    #[arg(long, value_name = "oci://HOST/PATH")]
    registry: String,
    /// The folder for the PackageSource files
    #[arg(short, long, default_value = "dist", value_name = "DIR")]
    output: PathBuf,
    /// Also leave the charts' archives in this folder
    #[arg(long, value_name = "DIR")]
    work_dir: Option<PathBuf>,
    #[command(flatten)]
    network: NetworkFlags,
}

impl Build {
    pub async fn run(self) -> anyhow::Result<()> {
        let (fetcher, builder) = self.network.builder()?;
        let naming = Naming::Registry(ImageRef::prefix(&self.registry)?);
        for recipe in Recipe::find(&self.dir)? {
            let draft = builder.draft(&recipe, &naming).await?;
            warn(&draft.warnings);
            let mut built = draft.seal(recipe.build())?;
            for (chart, dir) in built.charts.iter().zip(self.work_dir.iter().cycle()) {
                userfiles::write_atomic(
                    dir.join(recipe.name()).join(chart.reference.file_name()),
                    &chart.tgz,
                )?;
            }
            warn(&publish::push_package(&fetcher, &mut built).await?);
            output::line(publish::write_source(&self.output, &built)?.display())?;
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Push {
    /// A folder of charts
    dir: PathBuf,
    /// Where it goes
    #[arg(value_name = "oci://HOST/PATH:TAG")]
    to: ImageRef,
    #[command(flatten)]
    network: NetworkFlags,
}

impl Push {
    pub async fn run(self) -> anyhow::Result<()> {
        if self.to.registry == "docker.io" && self.to.repository.starts_with("library/") {
            bail!("name the registry too, as in oci://registry.example/team/tree:1.0");
        }
        let pinned = publish::push_tree(&self.network.fetcher()?, &self.dir, &self.to).await?;
        Ok(output::line(format!("oci://{pinned}"))?)
    }
}
