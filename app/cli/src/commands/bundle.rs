//! `bundle`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use operations::{Reporter, bundles};
use pricelist::bundle::Bundle;
use pricelist::fetch::Fetcher;
use pricelist::image::ImageRef;
use pricelist::seed::Chosen;
use serde_json::json;
use wording::{Message, message};

use super::Context;
use super::flags::{Listing, NetworkFlags};
use super::selection::{SelectionFlags, TrustFlags};
use crate::translation::Translated;

#[derive(Args)]
pub struct Received {
    /// The bundle
    #[arg(ru("ФАЙЛ", "Комплект"))]
    file: PathBuf,
    /// Unpack it in this folder meanwhile, instead of in the cache
    #[arg(long, value_name = "DIR")]
    #[arg(ru(
        "--рабочая-папка ПАПКА",
        "Распаковать его на время в эту папку, а не в кэш"
    ))]
    work_dir: Option<PathBuf>,
    #[command(flatten)]
    trust: TrustFlags,
    #[command(flatten)]
    network: NetworkFlags,
}

impl Received {
    async fn open(self, context: &Context<'_>) -> Result<(Fetcher, Bundle), Message> {
        let (fetcher, trust) = (self.network.fetcher()?, self.trust.trust()?);
        let scratch = self.work_dir.as_deref().unwrap_or(fetcher.cache().root());
        let bundle = bundles::open(&self.file, &trust, scratch, &context.terminal).await?;
        Ok((fetcher, bundle))
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Write packages, with their requirements, charts and images, into one file
    #[command(ru(
        "создать",
        "Записать в один файл пакеты со всем, что им нужно, с чартами и образами"
    ))]
    Create(Create),
    /// Verify a bundle with your keys, and list its packages
    #[command(
        listing(),
        ru("проверить", "Проверить комплект вашими ключами и показать его пакеты")
    )]
    Inspect(Received),
    /// Verify a bundle with your keys, and push it into a registry
    #[command(ru(
        "загрузить",
        "Проверить комплект вашими ключами и загрузить его в реестр"
    ))]
    Import(Import),
}

impl Command {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        match self {
            Self::Create(command) => command.run(context).await,
            Self::Inspect(bundle) => list(context, &bundle.open(context).await?.1.packages),
            Self::Import(command) => command.run(context).await,
        }
    }
}

#[derive(Args)]
pub struct Create {
    /// The file to write
    #[arg(short, long, default_value = "bundle.tar", value_name = "FILE")]
    #[arg(ru("--выход ФАЙЛ", "Куда записать комплект"))]
    output: PathBuf,
    /// Leave out images that an index names without a digest, instead of failing
    #[arg(
        long,
        ru(
            "--незакреплённые-образы",
            "Пропускать образы, у которых в прайс-листе нет контрольной суммы, а не отказывать"
        )
    )]
    allow_unpinned_images: bool,
    #[command(flatten)]
    selection: SelectionFlags,
}

impl Create {
    async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let (selection, file, terminal) = (
            self.selection.selection(context).await?,
            self.output,
            context.terminal,
        );
        let packages = selection.bundle(&file, self.allow_unpinned_images, &terminal);
        let packages = packages.await?;
        let size = terminal.size(fs_err::metadata(&file)?.len());
        terminal.progress(message!("bundle-written", file, size));
        list(context, &packages)
    }
}

#[derive(Args)]
pub struct Import {
    /// Where in the registry it goes
    #[arg(long, value_name = "oci://HOST/PATH")]
    #[arg(ru("--зеркало oci://ХОСТ/ПУТЬ", "Куда в реестре его положить"))]
    mirror: String,
    /// Also write the indexes into this folder, for a web server
    #[arg(long, value_name = "DIR")]
    #[arg(ru("--сайт ПАПКА", "Записать прайс-листы и в эту папку, для веб-сервера"))]
    site: Option<PathBuf>,
    /// Write containerd's hosts.toml files, and a patch for Talos, into this folder
    #[arg(long, value_name = "DIR")]
    #[arg(ru(
        "--настройки-узлов ПАПКА",
        "Записать в эту папку файлы hosts.toml для containerd и поправку для Talos"
    ))]
    node_config: Option<PathBuf>,
    /// Do not warn of images that did not travel because an index names them without a digest
    #[arg(long)]
    #[arg(ru(
        "--незакреплённые-образы",
        "Не предупреждать об образах, которых нет в комплекте из-за отсутствия контрольной суммы"
    ))]
    allow_unpinned_images: bool,
    #[command(flatten)]
    bundle: Received,
}

impl Import {
    async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let (mirror, terminal) = (ImageRef::prefix(&self.mirror)?, context.terminal);
        let (fetcher, bundle) = self.bundle.open(context).await?;
        let import = bundles::Import {
            mirror: &mirror,
            site: self.site.as_deref(),
            node_config: self.node_config.as_deref(),
            allow_unpinned_images: self.allow_unpinned_images,
        };
        let imported = import.run(&bundle, &fetcher, &terminal).await?;
        list(context, &bundle.packages)?;
        terminal.progress(message!("bundle-imported", mirror));
        for one in imported {
            terminal.progress(message!("bundle-subscribe", name = one.name, url = one.url));
        }
        Ok(())
    }
}

fn list(context: &Context<'_>, packages: &[Chosen]) -> Result<(), Message> {
    let object = |one: &Chosen| {
        json!({
            "name": one.name,
            "version": one.spec.version,
            "build": one.spec.build,
            "repository": one.repository,
            "images": one.spec.images,
        })
    };
    let row = |one: &Chosen| {
        vec![
            one.name.clone(),
            one.spec.version.clone(),
            one.spec.build.to_string(),
            one.repository.clone(),
            one.spec.images.len().to_string(),
        ]
    };
    context.show(&Vec::from_iter(packages.iter().map(object)), || {
        let rows = Vec::from_iter(packages.iter().map(row));
        context.wide_table(message!("bundle-header"), &rows)
    })
}
