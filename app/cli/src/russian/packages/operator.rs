//! `1sctl пакеты оператор`.

use std::path::PathBuf;

use clap::Args;
use kubepkg::api::{GoDuration, SecretRef};
use kubepkg::controller::Options;

use super::flags::AccessFlags;
use crate::russian::Global;
use crate::shop::operator::{self, Bind};

#[derive(Args)]
pub struct Operator {
    /// Работать, только держа аренду, чтобы второй контроллер ждал
    #[arg(long = "выборы", visible_alias = "leader-elect", value_name = "true|false", num_args = 0..=1, require_equals = true, default_value = "true", default_missing_value = "true", action = clap::ArgAction::Set)]
    leader_elect: bool,
    /// Где хранить полученные чарты
    #[arg(long = "кэш", visible_alias = "cache-dir", value_name = "КАТАЛОГ")]
    cache_dir: Option<PathBuf>,
    /// Helm 4 для чартов с шаблонами; по умолчанию из PATH, иначе с conda-forge
    #[arg(long, value_name = "ФАЙЛ")]
    helm: Option<PathBuf>,
    /// Секрет, чей values.yaml лежит под значениями каждого пакета
    #[arg(
        long = "общие-значения",
        visible_alias = "values-secret",
        value_name = "ПОДРАЗДЕЛЕНИЕ/ИМЯ"
    )]
    values_secret: Option<SecretRef>,
    /// Метка для подразделений, в которые ставятся пакеты
    #[arg(long = "метка-подразделения", visible_alias = "namespace-label", value_name = "ИМЯ=ЗНАЧЕНИЕ", value_parser = operator::label)]
    namespace_labels: Vec<(String, String)>,
    /// Сколько пакетов проводится одновременно
    #[arg(
        long = "исполнителей",
        visible_alias = "package-workers",
        value_name = "ЧИСЛО",
        default_value_t = 4
    )]
    workers: usize,
    /// Пауза перед первым повтором непроведённой редакции
    #[arg(
        long = "пауза",
        visible_alias = "retry-backoff",
        value_name = "СРОК", value_parser = crate::russian::durations::parse,
        default_value = "30s"
    )]
    pause: GoDuration,
    /// Самая долгая такая пауза
    #[arg(
        long = "предел-паузы",
        visible_alias = "retry-backoff-max",
        value_name = "СРОК", value_parser = crate::russian::durations::parse,
        default_value = "10m"
    )]
    longest_pause: GoDuration,
    /// Где отдавать /metrics, или 0; в поде :8080, иначе нигде
    #[arg(long = "адрес-метрик", visible_alias = "metrics-bind-address", value_name = "АДРЕС", value_parser = operator::bind)]
    metrics: Option<Bind>,
    /// Где отдавать /healthz и /readyz, или 0; в поде :8081, иначе нигде
    #[arg(long = "адрес-проб", visible_alias = "health-probe-bind-address", value_name = "АДРЕС", value_parser = operator::bind)]
    probes: Option<Bind>,
    #[command(flatten)]
    access: AccessFlags,
}

impl Operator {
    pub async fn run(self, global: &Global, api_group: Option<String>) -> anyhow::Result<()> {
        let mut options = Options {
            api_group,
            helm: self.helm,
            leader_election: self.leader_elect,
            package_workers: self.workers,
            retry_backoff: self.pause.0,
            retry_backoff_max: self.longest_pause.0,
            values_secret: self.values_secret,
            namespace_labels: self.namespace_labels.into_iter().collect(),
            access: self.access.into(),
            ..Options::default()
        };
        options.cache_dir = self.cache_dir.unwrap_or(options.cache_dir);
        operator::run(global.client().await?, options, self.metrics, self.probes).await
    }
}
