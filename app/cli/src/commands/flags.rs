//! Flags that several commands have.

use std::convert::Infallible;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::{Arg, ArgMatches, Args, Command};
use cluster::settings::ImagePolicy;
use jiff::SignedDuration;
use kubepkg::api::{GoDuration, SecretRef};
use kubepkg::{Access, Manager, Settings, WaitTarget};
use operations::keys::Signing;
use operations::packages::{ChartAddress, read_values};
use operations::{DEFAULT_WAIT, Network};
use pricelist::fetch::Fetcher;
use wording::{Context, Message, message};

use super::names;
use crate::durations;
use crate::translation::{Translated, is_russian};

pub trait Listing {
    /// Gives `kubepkg`'s command the flag `-o`, which in `1sctl` belongs to the root.
    fn listing(self) -> Self;
}

impl Listing for Command {
    fn listing(self) -> Self {
        let flag = Arg::new("format")
            .long("output")
            .short('o')
            .value_name("FORMAT")
            .value_parser(["table", "json"])
            .default_value("table")
            .help_heading(None)
            .help("The form of the listing");
        self.args((!is_russian()).then_some(flag))
    }
}

/// Reads the flag of a [`Listing`].
pub fn asks_for_json(matches: &ArgMatches) -> bool {
    match matches.subcommand() {
        Some((_, inner)) => asks_for_json(inner),
        None => matches!(matches.try_get_one::<String>("format"), Ok(Some(form)) if form == "json"),
    }
}

/// Reads a value so that its error can be told in either language.
pub fn parsed<T: FromStr<Err: Into<Message>>>(text: &str) -> Result<T, Message> {
    T::from_str(text).map_err(Into::into)
}

/// Reads `NAME=VALUE`.
pub fn pair<T: FromStr>(text: &str) -> Result<(String, T), Message> {
    text.split_once('=')
        .filter(|(name, value)| !name.is_empty() && !value.is_empty())
        .and_then(|(name, value)| Some((name.to_owned(), value.parse().ok()?)))
        .context(|| message!("flag-pair"))
}

pub fn label(text: &str) -> Result<(String, String), Message> {
    let (name, value) = text.split_once('=').context(|| message!("flag-label"))?;
    Ok((name.to_owned(), value.to_owned()))
}

fn domain(text: &str) -> Result<String, Infallible> {
    Ok(idna::domain_to_ascii(text).unwrap_or_else(|_| text.to_owned()))
}

#[derive(Args)]
pub struct GroupFlag {
    /// The package manager's API group; by default the one that the cluster serves
    #[arg(id = "api_group", long = "api-group", global = true, value_name = "GROUP", value_parser = domain)]
    #[arg(ru(
        "--группа ГРУППА",
        "Группа API пакетного менеджера; обычно она находится сама"
    ))]
    pub name: Option<String>,
}

#[derive(Args)]
pub struct Packages {
    /// The packages
    #[arg(required = true, value_name = "PACKAGE", value_parser = names::package())]
    #[arg(ru("ПАКЕТ", "Пакеты"))]
    pub packages: Vec<String>,
}

#[derive(Args)]
pub struct Asking {
    /// Do not ask before making changes
    #[arg(long, short, ru("--да", "Не спрашивать подтверждения"))]
    pub yes: bool,
    /// Do not wait for the result; this is the default
    #[arg(long, hide = !is_russian(), conflicts_with_all = ["wait", "timeout"])]
    #[arg(ru("--не-ждать", "Не ждать результата"))]
    no_wait: bool,
    /// Wait for the result, show progress, and fail with the cause
    #[arg(long, ru("--ждать", "Ждать результата; так и делается по умолчанию"))]
    wait: bool,
    /// How long to wait, 15m by default; implies --wait
    #[arg(long, value_name = "DURATION", value_parser = durations::parse)]
    #[arg(ru("--таймаут СРОК", "Сколько ждать; по умолчанию 15m"))]
    timeout: Option<GoDuration>,
    #[arg(skip = is_russian())]
    waits_by_default: bool,
}

impl Asking {
    /// How long to wait for the result, if at all.
    pub fn limit(&self) -> Option<Duration> {
        let waits = self.wait || self.waits_by_default && !self.no_wait;
        (self.timeout.map(|timeout| timeout.0)).or(waits.then_some(DEFAULT_WAIT))
    }

    /// The same for packages. With no controller, not to wait for them is to do nothing.
    pub async fn limit_for(&self, manager: &Manager, targets: &[WaitTarget]) -> Option<Duration> {
        match self.limit() {
            None => manager
                .needs_stand_in(targets)
                .await
                .then_some(DEFAULT_WAIT),
            limit => limit,
        }
    }
}

#[derive(Args)]
pub struct ValueFlags {
    /// Values from a YAML file, or - for standard input
    #[arg(long = "values", short = 'f', value_name = "FILE")]
    #[arg(ru(
        "--значения ФАЙЛ",
        "Значения из файла YAML или из стандартного ввода (-)"
    ))]
    pub values_files: Vec<PathBuf>,
    /// Set values as Helm does: a.b=1,c[0]=x,d={p,q}
    #[arg(long, value_name = "NAME=VALUE")]
    #[arg(ru(
        "--задать ИМЯ=ЗНАЧЕНИЕ",
        "Задать значения, как в Helm: a.b=1,c[0]=x,d={p,q}"
    ))]
    set: Vec<String>,
    /// Like --set, but every value is a string
    #[arg(long, value_name = "NAME=VALUE")]
    #[arg(ru("--задать-строку ИМЯ=ЗНАЧЕНИЕ", "То же, но каждое значение — строка"))]
    set_string: Vec<String>,
}

impl ValueFlags {
    pub fn settings(self) -> Result<Settings, Message> {
        let typed = self.set.into_iter().map(|text| (text, false));
        let strings = self.set_string.into_iter().map(|text| (text, true));
        Ok(Settings {
            files: Result::from_iter(self.values_files.iter().map(|file| read_values(file)))?,
            assignments: typed.chain(strings).collect(),
            ..Settings::default()
        })
    }
}

#[derive(Args)]
pub struct ChartFlags {
    /// A chart as it is: a folder, an archive, https://REPOSITORY/NAME or oci://REGISTRY/PATH/NAME
    #[arg(long, value_name = "DIR|FILE|URL")]
    #[arg(ru(
        "--чарт ПАПКА|ФАЙЛ|АДРЕС",
        "Чарт как есть: папка, архив, https://РЕПОЗИТОРИЙ/ИМЯ или oci://РЕЕСТР/ПУТЬ/ИМЯ"
    ))]
    chart: Option<String>,
    /// The version of a chart in a repository, or a constraint; the newest stable one by default
    #[arg(long = "version", value_name = "VERSION", requires = "chart")]
    #[arg(ru(
        "--версия-чарта ВЕРСИЯ",
        "Версия чарта из репозитория или ограничение; по умолчанию последняя стабильная"
    ))]
    chart_version: Option<String>,
}

impl ChartFlags {
    pub fn address(self) -> Option<ChartAddress> {
        let version = self.chart_version;
        self.chart.map(|address| ChartAddress { address, version })
    }
}

#[derive(Args)]
pub struct TlsFlags {
    /// Trust the certificate authorities in this PEM file too
    #[arg(long = "ca-file", value_name = "FILE")]
    #[arg(ru(
        "--сертификат ФАЙЛ",
        "Доверять и удостоверяющим центрам из этого файла PEM"
    ))]
    pub ca_files: Vec<PathBuf>,
    /// Reach this registry without TLS
    #[arg(long = "plain-http-registry", value_name = "HOST[:PORT]")]
    #[arg(ru("--реестр-без-tls ХОСТ[:ПОРТ]", "Обращаться к этому реестру без TLS"))]
    pub plain_http_registries: Vec<String>,
}

#[derive(Args)]
pub struct RegistryFlags {
    /// Logins in Docker's format, tried before ~/.docker/config.json
    #[arg(long, value_name = "FILE", aliases = is_russian().then_some("пароли-реестров"))]
    #[arg(ru(
        "--пароли ФАЙЛ",
        "Пароли в формате Docker, прежде ~/.docker/config.json"
    ))]
    registry_config: Option<PathBuf>,
    #[command(flatten)]
    tls: TlsFlags,
    /// Reach every registry without TLS
    #[arg(long, ru("--без-tls", "Обращаться ко всем реестрам без TLS"))]
    pub plain_http: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Network")]
pub struct NetworkFlags {
    /// Take downloads and other people's images from the cache only
    #[arg(long, ru("--офлайн", "Брать загрузки и чужие образы только из кэша"))]
    offline: bool,
    #[command(flatten)]
    pub registries: RegistryFlags,
    /// Keep downloads here, instead of the user's cache folder
    #[arg(long, value_name = "DIR")]
    #[arg(ru("--кэш ПАПКА", "Хранить загрузки здесь, а не в кэше пользователя"))]
    cache_dir: Option<PathBuf>,
}

impl NetworkFlags {
    pub fn fetcher(self) -> Result<Fetcher, Message> {
        let network = Network {
            offline: self.offline,
            plain_http: self.registries.plain_http,
            plain_http_registries: self.registries.tls.plain_http_registries,
            registry_config: self.registries.registry_config,
            ca_files: self.registries.tls.ca_files,
            cache_dir: self.cache_dir,
        };
        network.fetcher()
    }
}

#[derive(Args)]
pub struct MirrorFlags {
    /// Pull charts from this registry path instead of their own addresses
    #[arg(long, value_name = "HOST/PATH")]
    #[arg(ru(
        "--зеркало ХОСТ/ПУТЬ",
        "Брать чарты из этого места в реестре, а не по их адресам"
    ))]
    pub mirror: Option<String>,
    /// A Secret of type dockerconfigjson with registry logins
    #[arg(long = "registry-secret", value_name = "NAMESPACE/NAME")]
    #[arg(ru(
        "--секрет-реестра ПОДРАЗДЕЛЕНИЕ/ИМЯ",
        "Секрет типа dockerconfigjson с паролями к реестрам"
    ))]
    pub registry_secrets: Vec<SecretRef>,
}

#[derive(Args)]
pub struct AccessFlags {
    #[command(flatten)]
    mirror: MirrorFlags,
    #[command(flatten)]
    registries: RegistryFlags,
}

impl From<AccessFlags> for Access {
    fn from(AccessFlags { mirror, registries }: AccessFlags) -> Self {
        Self {
            plain_http_registries: registries.tls.plain_http_registries,
            plain_http: registries.plain_http,
            registry_config: registries.registry_config,
            registry_secrets: mirror.registry_secrets,
            ca_files: registries.tls.ca_files,
            mirror: mirror.mirror,
        }
    }
}

#[derive(Args)]
pub struct ControllerFlags {
    /// A Secret whose values.yaml lies under every package's values
    #[arg(long, value_name = "NAMESPACE/NAME")]
    #[arg(ru(
        "--общие-значения ПОДРАЗДЕЛЕНИЕ/ИМЯ",
        "Секрет, чей values.yaml лежит под значениями каждого пакета"
    ))]
    pub values_secret: Option<SecretRef>,
    /// A label for the namespaces of releases
    #[arg(long = "namespace-label", value_name = "NAME=VALUE", value_parser = label)]
    #[arg(ru(
        "--метка-подразделения ИМЯ=ЗНАЧЕНИЕ",
        "Метка для подразделений, в которые ставятся пакеты"
    ))]
    pub namespace_labels: Vec<(String, String)>,
    /// What becomes of pods in packages' namespaces whose images no package pins: off, warn or enforce
    #[arg(long, value_name = "MODE", value_parser = parsed::<ImagePolicy>)]
    #[arg(ru(
        "--политика-образов РЕЖИМ",
        "Что делать с подами пакетов, чьи образы не закреплены: выключена, предупреждать или запрещать"
    ))]
    pub image_policy: Option<ImagePolicy>,
    /// The namespaces that it leaves alone [default: kube-system,kube-public,kube-node-lease]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    #[arg(ru(
        "--вне-политики ИМЕНА",
        "Подразделения, которых она не касается; по умолчанию kube-system, kube-public и kube-node-lease"
    ))]
    pub image_policy_exclude: Option<Vec<String>>,
    /// How many packages are rendered or applied at once
    #[arg(long, value_name = "N")]
    #[arg(ru("--исполнителей ЧИСЛО", "Сколько пакетов проводится одновременно"))]
    pub package_workers: Option<usize>,
    /// The pause before a failed revision is first tried again
    #[arg(long, value_name = "DURATION", value_parser = durations::parse)]
    #[arg(ru("--пауза СРОК", "Пауза перед первым повтором непроведённой редакции"))]
    pub retry_backoff: Option<GoDuration>,
    /// The longest such pause
    #[arg(long, value_name = "DURATION", value_parser = durations::parse)]
    #[arg(ru("--предел-паузы СРОК", "Самая долгая такая пауза"))]
    pub retry_backoff_max: Option<GoDuration>,
}

#[derive(Args)]
#[command(next_help_heading = "Signing")]
pub struct SignFlags {
    /// Sign with this private key; repeat it for several
    #[arg(long, value_name = "FILE")]
    #[arg(ru("--ключ-подписи ФАЙЛ", "Закрытый ключ подписи; можно повторять"))]
    sign_key: Vec<PathBuf>,
    /// Sign with the private key that this environment variable holds
    #[arg(long, value_name = "NAME")]
    #[arg(ru("--ключ-из-переменной ИМЯ", "Переменная окружения с закрытым ключом"))]
    sign_key_env: Vec<String>,
    /// Also believe the existing index under this public key, as when keys change
    #[arg(long, value_name = "FILE")]
    #[arg(ru(
        "--прежний-ключ ФАЙЛ",
        "Открытый ключ, которым прайс-лист был подписан раньше"
    ))]
    previous_key: Vec<PathBuf>,
    /// Publish this signed root of trust beside the index
    #[arg(long, value_name = "FILE")]
    #[arg(ru(
        "--корень ФАЙЛ",
        "Подписанный корень доверия, который нужно выложить рядом"
    ))]
    root: Vec<PathBuf>,
    /// How long the index is valid, such as 720h or 30d [default: as before]
    #[arg(long, value_name = "TIME", value_parser = durations::positive)]
    #[arg(ru(
        "--срок СРОК",
        "Срок действия прайс-листа, например 30д или 720h; по умолчанию прежний"
    ))]
    expires: Option<SignedDuration>,
}

impl From<SignFlags> for Signing {
    fn from(flags: SignFlags) -> Self {
        Self {
            key_files: flags.sign_key,
            key_variables: flags.sign_key_env,
            previous_keys: flags.previous_key,
            roots: flags.root,
            life: flags.expires,
        }
    }
}
