//! Whom a node is to believe about its price list.

use std::path::PathBuf;

use anyhow::bail;
use builder::Signer;
use pricelist::publish;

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
    pub fn read(&self) -> anyhow::Result<Signer> {
        if self.root_keys.is_empty() {
            return Ok(Signer::Key(match &self.key {
                Some(file) => publish::read_public_key(file)?,
                None => publish::local_key()?.0.public(),
            }));
        }
        let mut keys = Vec::new();
        for file in &self.root_keys {
            let key = publish::read_public_key(file)?;
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        let (threshold, count) = (self.root_threshold.unwrap_or(1), keys.len());
        if !(1..=count).contains(&threshold) {
            bail!(
                "--порог {threshold}: нужно число от 1 до {count}, по числу разных корневых ключей"
            );
        }
        Ok(Signer::Root { keys, threshold })
    }
}
