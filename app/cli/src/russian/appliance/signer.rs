//! Whom a node is to believe about its price list.

use std::path::PathBuf;

use operations::appliance::SignerFiles;

// They follow a flag `price_list`.
#[derive(clap::Args)]
pub struct SignerFlags {
    /// Открытый ключ его издателя; по умолчанию ваш собственный
    #[arg(
        long = "ключ",
        visible_alias = "key",
        value_name = "ФАЙЛ",
        requires = "price_list"
    )]
    key: Option<PathBuf>,
    /// Ключ его первого корня доверия, чтобы узел сам следовал за сменой ключей; можно повторять
    #[arg(
        long = "корневой-ключ",
        visible_alias = "root-key",
        value_name = "ФАЙЛ",
        requires = "price_list",
        conflicts_with = "key"
    )]
    root_keys: Vec<PathBuf>,
    /// Сколько корневых ключей должны подписать; по умолчанию 1
    #[arg(
        long = "порог",
        visible_alias = "root-threshold",
        value_name = "ЧИСЛО",
        requires = "root_keys"
    )]
    root_threshold: Option<usize>,
}

impl SignerFlags {
    pub fn files(self) -> SignerFiles {
        SignerFiles {
            key: self.key,
            root_keys: self.root_keys,
            root_threshold: self.root_threshold,
        }
    }
}
