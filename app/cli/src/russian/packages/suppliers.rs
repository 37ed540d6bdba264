//! `1sctl пакеты поставщики`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use kubepkg::api::{GoDuration, SecretRef};

use crate::russian::network::TlsFlags;
use crate::shop::Shop;
use crate::shop::subscribing::Subscription;

#[derive(Subcommand)]
pub enum Command {
    /// Проверить прайс-лист и подписать на него кластер или изменить названное в подписке
    #[command(name = "добавить", visible_alias = "add")]
    Add(Box<Add>),
    /// Показать подписки
    #[command(name = "список", visible_alias = "list")]
    List,
    /// Отменить подписку; её пакеты остаются
    #[command(name = "удалить", visible_alias = "remove")]
    Remove {
        /// Поставщик
        #[arg(value_name = "ИМЯ")]
        name: String,
    },
}

#[derive(Args)]
pub struct Add {
    /// Имя поставщика в этом кластере
    #[arg(value_name = "ИМЯ")]
    name: String,
    /// Адрес прайс-листа: https://, http://, oci:// или file://
    #[arg(value_name = "АДРЕС")]
    url: String,
    /// Ключ, которым может быть подписан прайс-лист
    #[arg(long = "ключ", visible_alias = "public-key", value_name = "ФАЙЛ")]
    public_keys: Vec<PathBuf>,
    /// Ключ его первого корня доверия
    #[arg(
        long = "корневой-ключ",
        visible_alias = "root-key",
        value_name = "ФАЙЛ"
    )]
    root_keys: Vec<PathBuf>,
    /// Сколько корневых ключей должны подписать; по умолчанию 1
    #[arg(
        long = "порог",
        visible_alias = "root-threshold",
        value_name = "ЧИСЛО",
        requires = "root_keys"
    )]
    root_threshold: Option<u32>,
    /// Принимать прайс-лист без подписи
    #[arg(long = "без-подписи", visible_alias = "allow-unsigned", conflicts_with_all = ["public_keys", "root_keys"])]
    allow_unsigned: bool,
    /// Из поставщиков одного пакета виден только старший; по умолчанию 0
    #[arg(
        long = "приоритет",
        visible_alias = "priority",
        value_name = "ЧИСЛО",
        allow_negative_numbers = true
    )]
    priority: Option<i32>,
    /// Как часто его перечитывать; по умолчанию 10m
    #[arg(long = "период", visible_alias = "interval", value_name = "СРОК", value_parser = crate::russian::durations::parse)]
    interval: Option<GoDuration>,
    /// Секрет с .dockerconfigjson или с username и password
    #[arg(
        long = "секрет",
        visible_alias = "secret",
        value_name = "ПОДРАЗДЕЛЕНИЕ/ИМЯ"
    )]
    secret: Option<SecretRef>,
    /// Не спрашивать, если доверие к поставщику ослабляется
    #[arg(long = "да", visible_alias = "yes", short)]
    yes: bool,
    #[command(flatten)]
    tls: TlsFlags,
}

impl Command {
    pub async fn run(self, shop: &Shop) -> anyhow::Result<()> {
        match self {
            Self::Add(add) => {
                let Add {
                    name,
                    url,
                    public_keys,
                    root_keys,
                    root_threshold,
                    allow_unsigned,
                    priority,
                    interval,
                    secret,
                    yes,
                    tls:
                        TlsFlags {
                            ca_files,
                            plain_http_registries,
                        },
                } = *add;
                let name = manifest::api_name(&name);
                shop.subscribe(Subscription {
                    name,
                    url,
                    priority,
                    interval,
                    public_keys,
                    root_keys,
                    root_threshold,
                    allow_unsigned,
                    plain_http_registries,
                    secret,
                    ca_files,
                    yes,
                })
                .await
            }
            Self::List => shop.repositories().await,
            Self::Remove { name } => shop.unsubscribe(&manifest::api_name(&name)).await,
        }
    }
}
