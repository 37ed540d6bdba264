//! `образ собрать`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use builder::{Bake, DiskFormat, Distro, PriceList};
use clap::Args;
use pricelist::fetch::Fetcher;
use pricelist::publish::Destination;

use super::interrupts::Interrupts;
use super::signer::SignerFlags;
use crate::terminal::Terminal;
use crate::{built_in, output};
use operations::Network;

#[derive(Args)]
pub struct BakeFlags {
    /// Формат образа, если не по расширению файла; vmdk-stream — для импорта в vSphere
    #[arg(long = "формат", visible_alias = "format", value_name = "ФОРМАТ")]
    format: Option<Format>,
    /// Папка с profile.yaml и addons/ вместо встроенного дистрибутива
    #[arg(long = "дистрибутив", visible_alias = "distro", value_name = "ПАПКА")]
    distro: Option<PathBuf>,
    /// Опубликованный прайс-лист вместо встроенного
    #[arg(
        long = "прайс-лист",
        visible_alias = "price-list",
        value_name = "ПАПКА|URL"
    )]
    price_list: Option<String>,
    #[command(flatten)]
    signer: SignerFlags,
    /// Не закупать этот пакет; можно повторять
    #[arg(long = "без", visible_alias = "without", value_name = "ПАКЕТ")]
    without: Vec<String>,
    /// Версия системы, например 1.2.0; узел принимает обновление только с более новой
    #[arg(
        long = "версия-образа",
        visible_alias = "image-version",
        value_name = "ВЕРСИЯ"
    )]
    version: Option<pricelist::Version>,
    /// Брать чужие манифесты и образы только из кэша
    #[arg(long = "офлайн", visible_alias = "offline")]
    offline: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Raw,
    Qcow2,
    Vhdx,
    Vmdk,
    VmdkStream,
}

impl BakeFlags {
    fn format(&self) -> Option<DiskFormat> {
        self.format.map(|format| match format {
            Format::Raw => DiskFormat::Raw,
            Format::Qcow2 => DiskFormat::Qcow2,
            Format::Vhdx => DiskFormat::Vhdx,
            Format::Vmdk => DiskFormat::Vmdk,
            Format::VmdkStream => DiskFormat::VmdkStream,
        })
    }

    /// The image's name when the user gives none.
    pub fn usual_name(&self) -> PathBuf {
        Path::new("assnetes").with_extension(self.format().unwrap_or(DiskFormat::Raw).extension())
    }
}

/// What to do about a package whose source or images cannot be had.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unavailable {
    Fail,
    GoWithout,
}

pub async fn run(image: &Path, flags: BakeFlags, unavailable: Unavailable) -> anyhow::Result<()> {
    let mut interrupts = Interrupts::catch()?;
    tokio::select! {
        outcome = bake(image, flags, unavailable) => outcome,
        () = interrupts.next() => bail!("сборка прервана; образ не записан"),
    }
}

async fn bake(image: &Path, flags: BakeFlags, unavailable: Unavailable) -> anyhow::Result<()> {
    let format = flags.format().map_or_else(|| DiskFormat::of(image), Ok)?;
    format.check()?;
    let own_distro = built_in().distro()?;
    let distro = Distro::open(flags.distro.as_deref().unwrap_or(own_distro.path()))?;
    let network = Network {
        offline: flags.offline,
        ..Network::default()
    };
    let (fetcher, components) = (
        network.fetcher()?,
        operations::components(&Terminal::RUSSIAN.shared()),
    );
    let version = flags.version.clone();
    let price_list = match distro.buys() {
        true => Some(price_list(flags, unavailable, &fetcher, &components).await?),
        false if flags.price_list.is_some() || !flags.without.is_empty() => {
            bail!("в profile.yaml указано packages: false, поэтому --прайс-лист и --без не нужны")
        }
        false => None,
    };
    output::note("Собирается образ");
    let baked = Bake::new(distro, price_list, fetcher, components)
        .with_version(version)
        .write(image.to_owned(), format)
        .await?;
    for left_out in &baked.left_out {
        go_without(&left_out.package, &left_out.cause);
    }
    let size = fs_err::metadata(image)?;
    output::note(format!(
        "Образ собран: {} (диск на {} ГиБ, занимает {} МиБ)",
        image.display(),
        baked.disk_size >> 30,
        (size.blocks() * 512) >> 20
    ));
    if !baked.packages.is_empty() {
        let packages = baked
            .packages
            .iter()
            .map(|(name, version)| format!("{name} {version}"));
        output::note(format!(
            "  закупит: {}",
            Vec::from_iter(packages).join(", ")
        ));
    }
    if baked.offline_only {
        output::note("  у прайс-листа нет адреса, поэтому обновлений узел получать не будет");
    }
    output::note(format!("  состав (SBOM): {}", baked.sbom.display()));
    let key = builder::administrator_key();
    output::note(format!(
        "  ключ администратора, без которого в кластер не войти: {}",
        key.display()
    ));
    Ok(())
}

fn go_without(package: &str, cause: &impl std::fmt::Display) {
    output::note(format!(
        "Пакет {package} недоступен, обойдёмся без него: {cause}"
    ));
}

async fn price_list(
    flags: BakeFlags,
    unavailable: Unavailable,
    fetcher: &Fetcher,
    components: &components::Cache,
) -> anyhow::Result<PriceList> {
    let signer = flags.signer.read()?;
    let folder = userfiles::folders::data().join("pricelist");
    let own = folder
        .to_str()
        .context("путь к папке данных не в UTF-8; задайте XDG_DATA_HOME")?;
    let mut list = PriceList::new(flags.price_list.clone().unwrap_or(own.to_owned()), signer);
    list.without = flags.without;
    list.skip_unavailable = unavailable == Unavailable::GoWithout;
    if flags.price_list.is_some() {
        return Ok(list);
    }
    output::note(format!("Публикуется прайс-лист в {own}"));
    let to = Destination::Directory {
        path: folder,
        base_url: None,
    };
    for missing in built_in()
        .publish(fetcher, components, &to, &list.without)
        .await?
        .unavailable
    {
        let (package, cause) = (missing.package, missing.cause);
        if unavailable == Unavailable::Fail {
            bail!(
                "{package}: {cause}; чтобы собрать образ без этого пакета, добавьте --без {package}"
            );
        }
        go_without(&package, &cause);
        list.unpublished.push(package);
    }
    Ok(list)
}
