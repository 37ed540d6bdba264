//! The flags that choose packages straight from price lists.

use std::path::PathBuf;

use clap::Args;
use operations::bundles::Selection;
use operations::keys;
use pricelist::bundle::Origin;
use pricelist::seed::Wanted;
use signing::Trust;
use wording::{Message, message};

use super::flags::NetworkFlags;
use super::{Context, names};
use crate::translation::Translated;

#[derive(Args)]
#[command(next_help_heading = "Trust")]
pub struct TrustFlags {
    /// Believe an index that this key signed
    #[arg(long, value_name = "FILE")]
    #[arg(ru("--ключ ФАЙЛ", "Верить прайс-листу, подписанному этим ключом"))]
    public_key: Vec<PathBuf>,
    /// Believe a root of trust that these keys signed
    #[arg(long, value_name = "FILE", conflicts_with = "public_key")]
    #[arg(ru(
        "--корневой-ключ ФАЙЛ",
        "Верить корню доверия, подписанному этими ключами"
    ))]
    root_key: Vec<PathBuf>,
    /// How many of the root keys must have signed it
    #[arg(long, value_name = "N", default_value = "1", requires = "root_key")]
    #[arg(ru("--порог ЧИСЛО", "Сколько корневых ключей должны его подписать"))]
    root_threshold: usize,
    /// Believe any index
    #[arg(long, conflicts_with_all = ["public_key", "root_key"])]
    #[arg(ru("--без-подписи", "Верить любому прайс-листу"))]
    allow_unsigned: bool,
}

impl TrustFlags {
    pub fn trust(&self) -> Result<Trust, Message> {
        keys::trust(
            &self.public_key,
            &self.root_key,
            self.root_threshold,
            self.allow_unsigned,
        )
    }
}

#[derive(Args)]
pub struct SelectionFlags {
    /// Each comes with its requirements [default: the latest version of every package]
    #[arg(value_name = "PACKAGE[@CONSTRAINT]", value_parser = names::package())]
    #[arg(ru(
        "ПАКЕТ[@ОГРАНИЧЕНИЕ]",
        "Каждый берётся со всем, что ему нужно; по умолчанию последние версии всех пакетов"
    ))]
    packages: Vec<String>,
    /// A price list's address or folder; of several, the earlier wins a name [default: the cluster's, with their keys]
    #[arg(long, value_name = "[NAME=]URL")]
    #[arg(ru(
        "--прайс-лист [ИМЯ=]АДРЕС",
        "Адрес или папка прайс-листа; из нескольких пакет берётся у названного раньше; по умолчанию поставщики кластера"
    ))]
    repo: Vec<String>,
    /// Do without this requirement
    #[arg(long, value_name = "PACKAGE", value_parser = names::package())]
    #[arg(ru("--без ПАКЕТ", "Обойтись без этого пакета, хотя он и требуется"))]
    without: Vec<String>,
    /// The variant of the named packages
    #[arg(long, value_name = "NAME", requires = "packages")]
    #[arg(ru("--вариант ИМЯ", "Вариант поставки названных пакетов"))]
    variant: Option<String>,
    #[command(flatten)]
    trust: TrustFlags,
    #[command(flatten)]
    pub network: NetworkFlags,
}

/// Reads `[NAME=]URL`, the `number`th from zero.
fn origin((number, text): (i32, &String)) -> Origin {
    let named = (text.split_once('=')).filter(|(name, _)| !name.contains(['/', ':']));
    let (name, url) = match named {
        Some((name, url)) => (name.into(), url.into()),
        None if number == 0 => ("main".into(), text.clone()),
        None => (format!("repo-{}", number + 1), text.clone()),
    };
    let priority = -number;
    Origin {
        name,
        url,
        priority,
    }
}

impl SelectionFlags {
    pub async fn selection(self, context: &Context<'_>) -> Result<Selection, Message> {
        let origins = if self.repo.is_empty() {
            let subscribed = async { Ok::<_, Message>(context.manager().await?.origins().await?) };
            let mut origins =
                (subscribed.await).map_err(|cause| message!("selection-no-repo", cause))?;
            if !(self.trust.public_key.is_empty() && self.trust.root_key.is_empty()) {
                let trust = self.trust.trust()?;
                origins
                    .iter_mut()
                    .for_each(|(_, own)| own.clone_from(&trust));
            }
            origins
        } else {
            let trust = self.trust.trust()?;
            (0..)
                .zip(&self.repo)
                .map(|one| (origin(one), trust.clone()))
                .collect()
        };
        Ok(Selection {
            fetcher: self.network.fetcher()?,
            origins,
            wanted: Wanted {
                packages: self.packages,
                ignore: self.without,
                variant: self.variant,
            },
        })
    }
}
