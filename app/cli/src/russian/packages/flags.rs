//! Flags that several package commands have, and the products' everyday names.

use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use kubepkg::Access;
use kubepkg::api::{GoDuration, SecretRef};

use crate::russian::network::TlsFlags;
use crate::shop::adopting::Allowed;
use crate::shop::buying::Wish;
use crate::shop::{DEFAULT_WAIT, Manner};

const PRODUCTS: [(&str, &[&str]); 7] = [
    ("1c-buhgalteriya", &["бухгалтерия"]),
    (
        "1c-upravlenie-torgovlej",
        &["торговля", "управлениеторговлей"],
    ),
    ("1c-crm", &["црм", "crm"]),
    ("1c-predpriyatie", &["предприятие", "платформа"]),
    ("1c-bitrix", &["битрикс", "1с-битрикс", "сайт"]),
    ("assnetes-obrabotki", &["обработки"]),
    ("assnetes", &["все"]),
];

/// A package's name for a product's, which may be in the accusative; any `@constraint` is kept.
pub fn product(typed: &str) -> Result<String, Infallible> {
    let (name, constraint) = typed.split_at(typed.find('@').unwrap_or(typed.len()));
    let word = name.to_lowercase().replace('ё', "е");
    let word = word
        .strip_suffix('ю')
        .map(|stem| format!("{stem}я"))
        .or(word.strip_suffix('у').map(|stem| format!("{stem}а")))
        .unwrap_or(word);
    let known = PRODUCTS
        .iter()
        .find(|(_, names)| names.contains(&word.as_str()));
    Ok(format!(
        "{}{constraint}",
        known.map_or(name, |(package, _)| package)
    ))
}

#[derive(Args)]
struct Waiting {
    /// Не ждать результата
    #[arg(long = "не-ждать", visible_alias = "no-wait", conflicts_with_all = ["wait", "timeout"])]
    no_wait: bool,
    /// Ждать результата; так и делается по умолчанию
    #[arg(long = "ждать", visible_alias = "wait")]
    wait: bool,
    /// Сколько ждать; по умолчанию 15m
    #[arg(long = "таймаут", visible_alias = "timeout", value_name = "СРОК", value_parser = crate::russian::durations::parse)]
    timeout: Option<GoDuration>,
}

impl Waiting {
    fn limit(&self) -> Option<Duration> {
        (self.wait || !self.no_wait).then(|| self.timeout.map_or(DEFAULT_WAIT, |timeout| timeout.0))
    }
}

#[derive(Args)]
pub struct Asking {
    /// Не спрашивать подтверждения
    #[arg(long = "да", visible_alias = "yes", short)]
    yes: bool,
    #[command(flatten)]
    waiting: Waiting,
}

impl From<Asking> for Manner {
    fn from(flags: Asking) -> Self {
        Self {
            yes: flags.yes,
            wait: flags.waiting.limit(),
        }
    }
}

#[derive(Args)]
pub struct AllowFlags {
    /// Согласиться на удаление объектов, которых нет в пакете
    #[arg(long = "разрешить-удаление", visible_alias = "allow-delete")]
    delete: bool,
    /// Согласиться на перезапуск или остановку подов
    #[arg(long = "разрешить-перезапуск", visible_alias = "allow-restart")]
    restart: bool,
    /// Согласиться на перезапись данных в секретах
    #[arg(long = "разрешить-перезапись", visible_alias = "allow-overwrite")]
    overwrite: bool,
}

impl From<AllowFlags> for Allowed {
    fn from(
        AllowFlags {
            delete,
            restart,
            overwrite,
        }: AllowFlags,
    ) -> Self {
        Self {
            delete,
            restart,
            overwrite,
        }
    }
}

#[derive(Args)]
pub struct WishFlags {
    /// ИМЯ или ИМЯ@ОГРАНИЧЕНИЕ, например бухгалтерия или podinfo@~6.5
    #[arg(required_unless_present = "from", value_name = "ПАКЕТ", value_parser = product)]
    packages: Vec<String>,
    /// Эта сборка версии, а не последняя
    #[arg(long = "сборка", visible_alias = "build", value_name = "НОМЕР")]
    build: Option<u32>,
    /// Вариант поставки
    #[arg(long = "вариант", visible_alias = "variant", value_name = "ИМЯ")]
    variant: Option<String>,
    /// Брать только у этого поставщика
    #[arg(long = "поставщик", visible_alias = "repository", value_name = "ИМЯ")]
    repository: Option<String>,
    /// Обойтись без этого пакета, хотя он и требуется
    #[arg(long = "без", visible_alias = "without", value_name = "ПАКЕТ", value_parser = product)]
    without: Vec<String>,
    /// Собрать рецепт из этого каталога и поставить его, не публикуя
    #[arg(long = "из", visible_alias = "from", value_name = "КАТАЛОГ")]
    from: Option<PathBuf>,
    /// Значения из файла YAML или из стандартного ввода (-), поверх прежних
    #[arg(
        long = "значения",
        visible_alias = "values",
        short = 'f',
        value_name = "ФАЙЛ"
    )]
    values_files: Vec<PathBuf>,
    /// Задать значения, как в Helm: a.b=1,c[0]=x,d={p,q}
    #[arg(long = "задать", visible_alias = "set", value_name = "ИМЯ=ЗНАЧЕНИЕ")]
    set: Vec<String>,
    /// То же, но каждое значение — строка
    #[arg(
        long = "задать-строку",
        visible_alias = "set-string",
        value_name = "ИМЯ=ЗНАЧЕНИЕ"
    )]
    set_string: Vec<String>,
    /// Сначала забыть прежние значения
    #[arg(long = "сбросить-значения", visible_alias = "reset-values")]
    reset_values: bool,
    /// Компонент, которому даны значения, если их в пакете несколько
    #[arg(long = "компонент", visible_alias = "component", value_name = "ИМЯ")]
    component: Option<String>,
}

impl From<WishFlags> for Wish {
    fn from(flags: WishFlags) -> Self {
        let WishFlags {
            packages,
            build,
            variant,
            repository,
            without,
            from,
            values_files,
            set,
            set_string,
            reset_values,
            component,
        } = flags;
        Self {
            packages,
            build,
            variant,
            repository,
            without,
            from,
            component,
            values_files,
            set,
            set_string,
            reset_values,
            ..Self::default()
        }
    }
}

#[derive(Args)]
pub struct AccessFlags {
    /// Брать чарты из этого места в реестре, а не по их адресам
    #[arg(long = "зеркало", visible_alias = "mirror", value_name = "ХОСТ/ПУТЬ")]
    mirror: Option<String>,
    /// Файл настроек Docker с паролями к реестрам
    #[arg(
        long = "пароли-реестров",
        visible_alias = "registry-config",
        value_name = "ФАЙЛ"
    )]
    registry_config: Option<PathBuf>,
    /// Секрет типа dockerconfigjson с паролями к реестрам
    #[arg(
        long = "секрет-реестра",
        visible_alias = "registry-secret",
        value_name = "ПОДРАЗДЕЛЕНИЕ/ИМЯ"
    )]
    registry_secrets: Vec<SecretRef>,
    #[command(flatten)]
    tls: TlsFlags,
    /// Обращаться ко всем реестрам без TLS
    #[arg(long = "без-tls", visible_alias = "plain-http")]
    plain_http: bool,
}

impl From<AccessFlags> for Access {
    fn from(flags: AccessFlags) -> Self {
        let AccessFlags {
            mirror,
            registry_config,
            registry_secrets,
            tls:
                TlsFlags {
                    ca_files,
                    plain_http_registries,
                },
            plain_http,
        } = flags;
        Self {
            plain_http_registries,
            plain_http,
            registry_config,
            registry_secrets,
            ca_files,
            mirror,
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn products_go_by_their_everyday_names() {
        for (typed, package) in [
            ("Бухгалтерию@~0.2", "1c-buhgalteriya@~0.2"),
            ("всё", "assnetes"),
            ("платформу", "1c-predpriyatie"),
            ("coredns", "coredns"),
        ] {
            assert_eq!(super::product(typed).unwrap(), package);
        }
    }
}
