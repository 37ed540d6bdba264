//! `init`, `validate`, `images`, `build` and `push`.

use std::path::PathBuf;

use clap::Args;
use operations::Reporter;
use operations::recipes::Recipes;
use pricelist::Version;
use pricelist::image::ImageRef;
use pricelist::recipe::{Recipe, Scaffold};
use serde_json::{Map, Value, json};
use wording::{Message, message};

use super::Context;
use super::flags::{NetworkFlags, ValueFlags, parsed};
use crate::failure::Failure;
use crate::output;
use crate::translation::{Translated, is_russian};

fn recipes(context: &Context<'_>, network: NetworkFlags) -> Result<Recipes, Message> {
    Ok(Recipes::new(network.fetcher()?, context.terminal.shared()))
}

#[derive(Args)]
struct RenderFlags {
    #[command(
        flatten,
        next_help_heading = "Values to render the charts with; they are not published"
    )]
    values: ValueFlags,
    #[command(flatten)]
    network: NetworkFlags,
}

impl RenderFlags {
    fn open(self, context: &Context<'_>) -> Result<(Recipes, Map<String, Value>), Message> {
        let values = self.values.settings()?.values()?;
        Ok((recipes(context, self.network)?, values))
    }
}

#[derive(Args)]
pub struct Init {
    /// The recipe's folder
    #[arg(ru("ПАПКА", "Папка рецепта"))]
    dir: PathBuf,
    /// A Helm chart: REPOSITORY/NAME@VERSION, or a local folder or archive
    #[arg(long, conflicts_with = "manifest")]
    #[arg(ru("--чарт ЧАРТ", "Чарт Helm: АДРЕС/ИМЯ@ВЕРСИЯ, папка или архив"))]
    chart: Option<String>,
    /// Plain manifests: a URL, a file or a folder
    #[arg(
        long,
        ru("--манифест ФАЙЛ|АДРЕС", "Готовые манифесты: адрес, файл или папка")
    )]
    manifest: Vec<String>,
    /// The package's name [default: the folder's]
    #[arg(long, ru("--имя ИМЯ", "Имя пакета; по умолчанию как у папки"))]
    name: Option<String>,
    /// Where it is installed [default: the manifests' namespace, else its name]
    #[arg(long, short = is_russian().then_some('n'))]
    #[arg(ru(
        "--подразделение ИМЯ",
        "Куда он ставится; по умолчанию как в манифестах, иначе по имени пакета"
    ))]
    namespace: Option<String>,
    /// Its version [default: the chart's, else 0.1.0]
    #[arg(long, value_parser = parsed::<Version>)]
    #[arg(ru("--версия ВЕРСИЯ", "Его версия; по умолчанию как у чарта, иначе 0.1.0"))]
    version: Option<Version>,
    /// One line about it [default: the chart's]
    #[arg(long, value_name = "TEXT")]
    #[arg(ru("--описание ТЕКСТ", "Одна строка о нём; по умолчанию как у чарта"))]
    description: Option<String>,
    /// Do not pin its images
    #[arg(long, ru("--без-образов", "Не закреплять его образы"))]
    no_images: bool,
    #[command(flatten)]
    render: RenderFlags,
}

impl Init {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let (recipes, values) = self.render.open(context)?;
        let scaffold = Scaffold {
            chart: self.chart,
            manifests: self.manifest,
            name: self.name,
            namespace: self.namespace,
            version: self.version.map(|version| version.to_string()),
            description: self.description,
            no_images: self.no_images,
            values,
        };
        output::line(recipes.init(&self.dir, &scaffold).await?.display())?;
        let next = message!("init-done", folder = self.dir);
        context.terminal.progress(next);
        Ok(())
    }
}

#[derive(Args)]
pub struct Validate {
    /// Recipes' folders, or folders with recipes under them
    #[arg(required = true, value_name = "DIR")]
    #[arg(ru("ПАПКА", "Папки рецептов или папки с рецептами"))]
    dirs: Vec<PathBuf>,
    #[command(flatten)]
    render: RenderFlags,
}

impl Validate {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Failure> {
        let (recipes, values) = self.render.open(context)?;
        let mut problems = Vec::new();
        for folder in &self.dirs {
            let found = Recipe::find(folder).unwrap_or_else(|cause| {
                problems.push(cause.into());
                Vec::new()
            });
            for recipe in found {
                match recipes.validate(&recipe, &values).await {
                    Ok(found) => context.say(message!(
                        "validate-valid",
                        name = recipe.name(),
                        version = recipe.version(),
                        objects = found.objects,
                        crds = found.crds.len(),
                    ))?,
                    Err(more) => problems.extend(more),
                }
            }
        }
        for cause in &problems {
            context.terminal.progress(message!("error", cause));
        }
        problems.is_empty().then_some(()).ok_or(Failure::Exit(1))
    }
}

#[derive(Args)]
pub struct Images {
    /// The recipe's folder
    #[arg(required_unless_present = "cluster", ru("ПАПКА", "Папка рецепта"))]
    dir: Option<PathBuf>,
    /// Add the images that run in the package's namespaces, such as those that an operator starts; with no folder, list those that no package pins
    #[arg(
        long,
        ru(
            "--кластер",
            "Добавить образы, которые работают в подразделениях пакета, например запущенные оператором; без папки — показать те, что не закреплены ни одним пакетом"
        )
    )]
    cluster: bool,
    #[command(flatten)]
    render: RenderFlags,
}

impl Images {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let Some(dir) = &self.dir else {
            return super::audit::unpinned_images(context).await;
        };
        let (recipes, values) = self.render.open(context)?;
        let recipe = Recipe::load(dir)?;
        let cluster = match self.cluster {
            true => Some(context.client().await?),
            false => None,
        };
        let pins = recipes.images(&recipe, &values, cluster).await?;
        let yaml = userfiles::yaml::value_to_string(&json!({ "images": pins }));
        Ok(output::line(yaml.trim_end())?)
    }
}

#[derive(Args)]
pub struct Build {
    /// A recipe's folder, or a folder with recipes under it
    #[arg(ru("ПАПКА", "Папка рецепта или папка с рецептами"))]
    dir: PathBuf,
    /// Where the charts and images go; without it they are only built
    #[arg(long, value_name = "oci://HOST/PATH")]
    #[arg(ru(
        "--реестр oci://ХОСТ/ПУТЬ",
        "Куда положить чарты и образы; без него они только собираются"
    ))]
    registry: Option<String>,
    /// The folder for the PackageSource files
    #[arg(short, long, default_value = "dist", value_name = "DIR")]
    #[arg(ru("--выход ПАПКА", "Папка для файлов PackageSource"))]
    output: PathBuf,
    /// Also leave the charts' archives in this folder
    #[arg(long, value_name = "DIR")]
    #[arg(ru("--рабочая-папка ПАПКА", "Оставить архивы чартов и в этой папке"))]
    work_dir: Option<PathBuf>,
    #[command(flatten)]
    network: NetworkFlags,
}

impl Build {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let recipes = recipes(context, self.network)?;
        let registry = self.registry.as_deref().map(ImageRef::prefix).transpose()?;
        for recipe in Recipe::find(&self.dir)? {
            let file = recipes.build(
                &recipe,
                registry.as_ref(),
                &self.output,
                self.work_dir.as_deref(),
            );
            match file.await? {
                Some(file) => output::line(file.display())?,
                None => context.say(message!(
                    "build-only",
                    name = recipe.name(),
                    version = recipe.version()
                ))?,
            }
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Push {
    /// A folder of charts
    #[arg(ru("ПАПКА", "Папка с чартами"))]
    dir: PathBuf,
    /// Where it goes
    #[arg(value_name = "oci://HOST/PATH:TAG", value_parser = parsed::<ImageRef>)]
    #[arg(ru("oci://ХОСТ/ПУТЬ:МЕТКА", "Куда её положить"))]
    to: ImageRef,
    /// Note where it comes from, such as a Git address
    #[arg(long, value_name = "URL")]
    #[arg(ru("--источник АДРЕС", "Записать, откуда она, например адрес в Git"))]
    source: Option<String>,
    /// Note its revision there
    #[arg(long, value_name = "TEXT")]
    #[arg(ru("--ревизия ТЕКСТ", "Записать её ревизию в источнике"))]
    revision: Option<String>,
    #[command(flatten)]
    network: NetworkFlags,
}

impl Push {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let recipes = recipes(context, self.network)?;
        let notes = [
            ("org.opencontainers.image.source", &self.source),
            ("org.opencontainers.image.revision", &self.revision),
        ];
        let notes = notes
            .iter()
            .filter_map(|(key, value)| Some((*key, value.as_deref()?)));
        let pinned = recipes
            .push(&self.dir, &self.to, &Vec::from_iter(notes))
            .await?;
        Ok(output::line(format!("oci://{pinned}"))?)
    }
}
