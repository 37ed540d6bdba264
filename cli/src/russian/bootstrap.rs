//! `1sctl ввод-начальных-остатков`.

use std::path::PathBuf;

use clap::Args;
use kubepkg::api::GoDuration;

use super::Global;
use super::network::NetworkFlags;
use crate::bootstrap::{Action, Request};
use crate::shop::{Language, words};

/// `пакеты.бух`, as the API spells it.
const GROUP: &str = "xn--80akoss8c.xn--90a0bg";

#[derive(Args)]
pub struct Bootstrap {
    /// Положить сюда образ контроллера и встроенный прайс-лист и пользоваться ими
    #[arg(long = "реестр", visible_alias = "registry", value_name = "УЗЕЛ/ПУТЬ")]
    registry: Option<String>,
    /// Взять готовый образ контроллера
    #[arg(long = "образ", visible_alias = "image", value_name = "ОБРАЗ")]
    image: Option<String>,
    /// Подписаться на прайс-лист; можно повторять, каждый со своим --ключ
    #[arg(
        long = "прайс-лист",
        visible_alias = "price-list",
        value_name = "АДРЕС"
    )]
    price_lists: Vec<String>,
    /// Открытый ключ прайс-листа
    #[arg(long = "ключ", visible_alias = "key", value_name = "ФАЙЛ")]
    keys: Vec<PathBuf>,
    /// Не включать этот пакет во встроенный прайс-лист
    #[arg(
        long = "без",
        visible_alias = "without",
        value_name = "ПАКЕТ",
        requires = "registry"
    )]
    without: Vec<String>,
    /// Поставить только виды; контроллер тогда запускают командой «1sctl пакеты оператор»
    #[arg(
        long = "без-контроллера",
        visible_alias = "no-controller",
        conflicts_with = "image"
    )]
    no_controller: bool,
    /// Снять контроллер, оставив приложения и учёт
    #[arg(long = "снять", visible_alias = "uninstall", conflicts_with_all = ["registry", "image", "price_lists", "no_controller"])]
    uninstall: bool,
    /// Вместе с --снять стереть виды и учёт; приложения останутся
    #[arg(long = "с-учётом", visible_alias = "purge", requires = "uninstall")]
    purge: bool,
    /// Всё проверить и показать объекты, ничего не меняя
    #[arg(long = "пробно", visible_alias = "dry-run")]
    dry_run: bool,
    /// Сколько ждать контроллер, а затем прайс-листы
    #[arg(
        long = "таймаут",
        visible_alias = "timeout",
        value_name = "СРОК",
        default_value = "10m"
    )]
    timeout: GoDuration,
    #[command(flatten)]
    network: NetworkFlags,
}

impl Bootstrap {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let request = Request {
            language: Language::Russian,
            group: GROUP.to_owned(),
            action: Action::of(self.no_controller, self.uninstall, self.purge),
            registry: self.registry,
            image: self.image,
            price_lists: self.price_lists,
            keys: self.keys,
            without: self.without,
            fetcher: self.network.fetcher()?,
            dry_run: self.dry_run,
            timeout: self.timeout.0,
        };
        request
            .run(global.client().await?)
            .await
            .map_err(words::in_russian)
    }
}
