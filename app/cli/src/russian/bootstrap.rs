//! `1sctl ввод-начальных-остатков`.

use std::path::PathBuf;

use clap::Args;
use kubepkg::api::{GoDuration, SecretRef};

use super::Global;
use super::network::NetworkFlags;
use crate::bootstrap::{Action, ControllerOptions, Request};
use crate::shop::{Language, operator, words};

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
    /// Файл настроек Docker с паролями только для чтения; пакеты получают лишь их
    #[arg(
        long = "пароли-загрузки",
        visible_alias = "pull-config",
        value_name = "ФАЙЛ",
        conflicts_with = "uninstall"
    )]
    pull_config: Option<PathBuf>,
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
        value_name = "СРОК", value_parser = crate::russian::durations::parse,
        default_value = "10m"
    )]
    timeout: GoDuration,
    /// Не спрашивать перед --с-учётом
    #[arg(long = "да", visible_alias = "yes", short)]
    yes: bool,
    #[command(flatten)]
    controller: ControllerFlags,
    #[command(flatten)]
    network: NetworkFlags,
}

#[derive(Args)]
struct ControllerFlags {
    /// Брать чарты из этого места в реестре, а не по их адресам
    #[arg(
        long = "зеркало",
        visible_alias = "mirror",
        value_name = "ХОСТ/ПУТЬ",
        conflicts_with = "uninstall"
    )]
    mirror: Option<String>,
    /// Секрет типа dockerconfigjson с паролями к реестрам
    #[arg(
        long = "секрет-реестра",
        visible_alias = "registry-secret",
        value_name = "ПОДРАЗДЕЛЕНИЕ/ИМЯ",
        conflicts_with = "uninstall"
    )]
    registry_secrets: Vec<SecretRef>,
    /// Секрет, чей values.yaml лежит под значениями каждого пакета
    #[arg(
        long = "общие-значения",
        visible_alias = "values-secret",
        value_name = "ПОДРАЗДЕЛЕНИЕ/ИМЯ",
        conflicts_with = "uninstall"
    )]
    values_secret: Option<SecretRef>,
    /// Метка для подразделений, в которые ставятся пакеты
    #[arg(long = "метка-подразделения", visible_alias = "namespace-label", value_name = "ИМЯ=ЗНАЧЕНИЕ", value_parser = operator::label, conflicts_with = "uninstall")]
    namespace_labels: Vec<(String, String)>,
    /// Сколько пакетов проводится одновременно
    #[arg(
        long = "исполнителей",
        visible_alias = "package-workers",
        value_name = "ЧИСЛО",
        conflicts_with = "uninstall"
    )]
    package_workers: Option<usize>,
    /// Пауза перед первым повтором непроведённой редакции
    #[arg(
        long = "пауза",
        visible_alias = "retry-backoff",
        value_name = "СРОК", value_parser = crate::russian::durations::parse,
        conflicts_with = "uninstall"
    )]
    retry_backoff: Option<GoDuration>,
    /// Самая долгая такая пауза
    #[arg(
        long = "предел-паузы",
        visible_alias = "retry-backoff-max",
        value_name = "СРОК", value_parser = crate::russian::durations::parse,
        conflicts_with = "uninstall"
    )]
    retry_backoff_max: Option<GoDuration>,
    /// Сначала забыть аргументы, реплики, ресурсы и выбор узлов, заданные контроллеру
    #[arg(
        long = "сбросить-параметры",
        visible_alias = "reset-options",
        conflicts_with = "uninstall"
    )]
    reset: bool,
}

impl From<ControllerFlags> for ControllerOptions {
    fn from(flags: ControllerFlags) -> Self {
        Self {
            mirror: flags.mirror,
            registry_secrets: flags.registry_secrets,
            values_secret: flags.values_secret,
            namespace_labels: flags.namespace_labels,
            package_workers: flags.package_workers,
            retry_backoff: flags.retry_backoff,
            retry_backoff_max: flags.retry_backoff_max,
            reset: flags.reset,
        }
    }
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
            pull_config: self.pull_config,
            fetcher: self.network.fetcher()?,
            controller: self.controller.into(),
            yes: self.yes,
            dry_run: self.dry_run,
            timeout: self.timeout.0,
        };
        request
            .run(global.client().await?)
            .await
            .map_err(words::in_russian)
    }
}
