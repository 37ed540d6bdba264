//! `образ экспорт`.

use std::path::PathBuf;

use anyhow::{bail, ensure};
use builder::Distro;
use pricelist::fetch::Location;

use super::signer::SignerFlags;
use crate::{built_in, output};

#[derive(clap::Args)]
pub struct Export {
    /// Папка с исходниками kuberoot
    #[arg(value_name = "ПАПКА")]
    checkout: PathBuf,
    /// Папка с profile.yaml и addons/ вместо встроенного дистрибутива
    #[arg(long = "дистрибутив", visible_alias = "distro", value_name = "ПАПКА")]
    distro: Option<PathBuf>,
    /// Адрес, по которому узел найдёт прайс-лист
    #[arg(long = "прайс-лист", visible_alias = "price-list", value_name = "URL")]
    price_list: Option<String>,
    #[command(flatten)]
    signer: SignerFlags,
}

impl Export {
    pub fn run(self) -> anyhow::Result<()> {
        const NO_COPY: &str = "в образе kuberoot нет копии прайс-листа; укажите в --прайс-лист \
                               адрес http(s), доступный узлу по сети";
        let own = built_in().distro()?;
        let source = self.distro.as_deref().unwrap_or(own.path());
        let distro = Distro::open(source)?;
        let price_list = match (self.price_list, distro.buys()) {
            (Some(address), true) => {
                let location: Location = address.parse()?;
                let is_web = matches!(&location, Location::Url(url) if url.scheme() != "file");
                ensure!(is_web && !location.is_offline_only(), NO_COPY);
                // It displays without a password, and an image holds no secret.
                Some((location.to_string(), self.signer.read()?))
            }
            (None, true) => bail!(NO_COPY),
            (Some(_), false) => {
                bail!("в profile.yaml указано packages: false, поэтому --прайс-лист не нужен")
            }
            (None, false) => None,
        };
        let folder = distro.export(&self.checkout, price_list)?;
        if source.join("images.yaml").exists() {
            output::note("Образы из images.yaml не перенесены: kuberoot такого файла не читает");
        }
        if !distro.modules().is_empty() {
            output::note(
                "kuberoot загружает только свои модули ядра; остальные включите в kernel.config",
            );
        }
        let name = distro.name();
        output::note(format!("Собирайте kuberoot с KUBEROOT_DISTRO={name}"));
        Ok(output::line(folder.display())?)
    }
}
