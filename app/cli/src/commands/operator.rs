//! `operator`: the controller in the foreground.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use clap::{ArgAction, Args};
use cluster::settings::ImagePolicy;
use kubepkg::controller::{self, Options, PolicyOptions};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use wording::{Message, ensure, message};

use super::Context;
use super::flags::{AccessFlags, ControllerFlags};
use crate::translation::Translated;

#[derive(Args)]
#[command(mut_arg("package_workers", |flag| flag.default_value("4")))]
#[command(mut_arg("retry_backoff", |flag| flag.default_value("30s")))]
#[command(mut_arg("retry_backoff_max", |flag| flag.default_value("10m")))]
pub struct Operator {
    /// Work only while holding the lease, so that a second controller waits
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "true", default_missing_value = "true")]
    #[arg(ru(
        "--выборы true|false",
        "Работать, только держа аренду, чтобы второй контроллер ждал"
    ))]
    leader_elect: bool,
    /// Where fetched charts are kept
    #[arg(
        long,
        value_name = "DIR",
        ru("--кэш КАТАЛОГ", "Где хранить полученные чарты")
    )]
    cache_dir: Option<PathBuf>,
    /// Helm 4, which renders templated charts; by default the one on the path, else conda-forge's
    #[arg(long, value_name = "FILE")]
    #[arg(ru(
        "--helm ФАЙЛ",
        "Helm 4 для чартов с шаблонами; по умолчанию из PATH, иначе с conda-forge"
    ))]
    helm: Option<PathBuf>,
    /// Only helm, which stands for our own engine; for Flux or Argo CD, see `render`
    #[arg(long, value_name = "NAME", default_value = "helm")]
    #[arg(ru(
        "--движок ИМЯ",
        "Только helm, то есть собственный; для Flux и Argo CD см. «переложить»"
    ))]
    backend: String,
    #[command(flatten)]
    controller: ControllerFlags,
    /// Where /metrics is served, or 0; :8080 in a pod, else nowhere
    #[arg(long, value_name = "ADDRESS", value_parser = bind)]
    #[arg(ru(
        "--адрес-метрик АДРЕС",
        "Где отдавать /metrics, или 0; в поде :8080, иначе нигде"
    ))]
    metrics_bind_address: Option<Bind>,
    /// Where /healthz and /readyz are served, or 0; :8081 in a pod, else nowhere
    #[arg(long, value_name = "ADDRESS", value_parser = bind)]
    #[arg(ru(
        "--адрес-проб АДРЕС",
        "Где отдавать /healthz и /readyz, или 0; в поде :8081, иначе нигде"
    ))]
    health_probe_bind_address: Option<Bind>,
    #[command(flatten)]
    access: AccessFlags,
    #[command(flatten)]
    webhook: WebhookFlags,
}

#[derive(Args)]
#[command(next_help_heading = "The image policy's webhook")]
struct WebhookFlags {
    /// Outside a pod, the address of this machine at which the API server reaches it
    #[arg(
        long,
        value_name = "IP",
        ru(
            "--адрес-проверки IP",
            "Вне пода: адрес этой машины, по которому до неё достанет сервер API"
        )
    )]
    webhook_host: Option<IpAddr>,
    /// Its port [default: 9443]
    #[arg(
        long,
        value_name = "PORT",
        ru("--порт-проверки ПОРТ", "Её порт; по умолчанию 9443")
    )]
    webhook_port: Option<u16>,
    /// The Service that leads to it [default: kubepkg-webhook]
    #[arg(
        long,
        value_name = "NAME",
        ru(
            "--услуга-проверки ИМЯ",
            "Услуга, которая к ней ведёт; по умолчанию kubepkg-webhook"
        )
    )]
    webhook_service: Option<String>,
    /// The Secret with its certificate [default: kubepkg-webhook-tls]
    #[arg(
        long,
        value_name = "NAME",
        ru(
            "--секрет-проверки ИМЯ",
            "Секрет с её сертификатом; по умолчанию kubepkg-webhook-tls"
        )
    )]
    webhook_secret: Option<String>,
    /// The namespace of both [default: $POD_NAMESPACE, else kubepkg-system]
    #[arg(
        long,
        value_name = "NAME",
        ru(
            "--подразделение-проверки ИМЯ",
            "Где они лежат; по умолчанию $POD_NAMESPACE, иначе kubepkg-system"
        )
    )]
    webhook_namespace: Option<String>,
    /// The name of its MutatingWebhookConfiguration [default: kubepkg-images]
    #[arg(
        long,
        value_name = "NAME",
        ru(
            "--имя-проверки ИМЯ",
            "Имя её MutatingWebhookConfiguration; по умолчанию kubepkg-images"
        )
    )]
    webhook_config: Option<String>,
}

impl WebhookFlags {
    fn options(self, flags: &ControllerFlags) -> Result<PolicyOptions, Message> {
        let (usual, mode) = (
            PolicyOptions::default(),
            flags.image_policy.unwrap_or_default(),
        );
        ensure!(
            mode == ImagePolicy::Off || is_in_pod() || self.webhook_host.is_some(),
            "operator-no-webhook-host"
        );
        let mut excluded = flags.image_policy_exclude.clone().unwrap_or(usual.excluded);
        excluded = excluded
            .iter()
            .map(|name| name.trim().to_owned())
            .filter(|name| !name.is_empty())
            .collect();
        let own_namespace = std::env::var("POD_NAMESPACE").ok();
        Ok(PolicyOptions {
            mode,
            fails_open: false,
            excluded,
            host: self.webhook_host,
            port: self.webhook_port.unwrap_or(usual.port),
            service: self.webhook_service.unwrap_or(usual.service),
            secret: self.webhook_secret.unwrap_or(usual.secret),
            namespace: self
                .webhook_namespace
                .or(own_namespace)
                .unwrap_or(usual.namespace),
            configuration: self.webhook_config.unwrap_or(usual.configuration),
        })
    }
}

fn is_in_pod() -> bool {
    std::env::var_os("KUBERNETES_SERVICE_HOST").is_some()
}

/// An address to listen on, or none.
#[derive(Clone, Copy)]
struct Bind(Option<SocketAddr>);

/// Reads `HOST:PORT`, `:PORT` for every interface, or `0` for none.
fn bind(text: &str) -> Result<Bind, Message> {
    let address = match text.strip_prefix(':') {
        _ if text == "0" => return Ok(Bind(None)),
        Some(port) => format!("0.0.0.0:{port}").parse(),
        None => text.replace("localhost:", "127.0.0.1:").parse(),
    };
    Ok(Bind(Some(address.map_err(|_| message!("flag-bind"))?)))
}

/// Only in a pod is the port open unasked.
fn address(flag: Option<Bind>, port: u16) -> Option<SocketAddr> {
    let in_pod = is_in_pod().then(|| ([0, 0, 0, 0], port).into());
    flag.map_or(in_pod, |Bind(address)| address)
}

impl Operator {
    /// Runs until it is told to end.
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        ensure!(
            self.backend == "helm",
            "operator-backend",
            name = self.backend
        );
        let client = context.client().await?;
        let is_built_in = kubepkg::Controller::is_built_in(client.clone()).await;
        ensure!(!is_built_in, "operator-built-in");
        let (flags, usual) = (self.controller, Options::default());
        let options = Options {
            image_policy: self.webhook.options(&flags)?,
            api_group: context.group.clone(),
            cache_dir: self.cache_dir.unwrap_or(usual.cache_dir),
            leader_election: self.leader_elect,
            helm: self.helm,
            access: self.access.into(),
            values_secret: flags.values_secret,
            namespace_labels: flags.namespace_labels.into_iter().collect(),
            package_workers: flags.package_workers.unwrap_or(usual.package_workers),
            retry_backoff: (flags.retry_backoff).map_or(usual.retry_backoff, |pause| pause.0),
            retry_backoff_max: (flags.retry_backoff_max)
                .map_or(usual.retry_backoff_max, |pause| pause.0),
            metrics_address: address(self.metrics_bind_address, 8080),
            probe_address: address(self.health_probe_bind_address, 8081),
            ..usual
        };
        let log = tracing_subscriber::fmt::layer()
            .with_writer(std::io::stderr)
            .with_ansi(false)
            .with_target(false);
        let _ = tracing_subscriber::registry()
            .with(log)
            .with(Targets::new().with_target("kubepkg", Level::INFO))
            .try_init();
        Ok(controller::run_until(client, options, crate::stop_signal()?).await?)
    }
}
