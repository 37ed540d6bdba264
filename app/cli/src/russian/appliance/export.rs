//! `образ экспорт`.

use std::path::PathBuf;

use super::signer::SignerFlags;
use crate::failure::Failure;
use crate::output;
use crate::terminal::Terminal;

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
    pub fn run(self) -> Result<(), Failure> {
        let export = operations::appliance::Export {
            built_in: crate::built_in(),
            distro: self.distro,
            price_list: self.price_list,
            signer: self.signer.files(),
        };
        Ok(output::line(
            export.run(&self.checkout, &Terminal::RUSSIAN)?.display(),
        )?)
    }
}
