//! Running operators written in the 1C language.

use std::net::SocketAddr;
use std::path::PathBuf;

use operations::scripts::Operators;
use operator::{Clock, Options, Placement};
use tokio_util::sync::CancellationToken;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use wording::Message;

use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Operate {
    /// Каталог обработки или каталог с их каталогами
    #[arg(value_name = "КАТАЛОГ", required = true)]
    folders: Vec<PathBuf>,
    /// Из копий с одним именем проводит только одна; по умолчанию — имя первой обработки
    #[arg(long = "имя", visible_alias = "name", value_name = "ИМЯ")]
    name: Option<String>,
    /// Выполнить расписания ещё и при запуске
    #[arg(long = "сразу", visible_alias = "at-once")]
    at_once: bool,
    /// Где принимать проверки заполнения
    #[arg(
        long = "адрес-проверок",
        visible_alias = "checks-address",
        value_name = "IP:ПОРТ",
        default_value = "127.0.0.1:0"
    )]
    checks_address: SocketAddr,
    /// Как до проверок добраться серверу API, если он на другой машине
    #[arg(
        long = "внешний-адрес",
        visible_alias = "advertise",
        value_name = "УЗЕЛ:ПОРТ",
        conflicts_with = "in_pod"
    )]
    advertised: Option<String>,
    /// Где отвечать на /healthz, /readyz и /metrics
    #[arg(
        long = "адрес-проб",
        visible_alias = "probes-address",
        value_name = "IP:ПОРТ"
    )]
    probes_address: Option<SocketAddr>,
    // For tests against a real cluster: a file that holds the time, as 2026-10-25T12:00:00+03:00.
    #[arg(long = "часы", alias = "clock", value_name = "ФАЙЛ", hide = true)]
    clock: Option<PathBuf>,
    /// Показывать и Журнал.Отладка
    #[arg(long = "отладка", visible_alias = "debug")]
    debug: bool,
    /// Ничего не устанавливать: виды, права и проверки принёс пакет
    #[arg(long = "в-поде", visible_alias = "in-pod")]
    in_pod: bool,
}

impl Operate {
    pub async fn run(self, global: &super::Global) -> Result<(), Message> {
        let operators = Operators::load(self.folders)?;
        let clock = self
            .clock
            .map(Clock::from_file)
            .transpose()
            .map_err(Message::verbatim)?
            .unwrap_or_default();
        let client = global.client().await?;
        let options = Options {
            name: self.name.unwrap_or_else(|| operators.first_name()),
            namespace: global
                .namespace
                .clone()
                .unwrap_or_else(|| client.default_namespace().to_owned()),
            placement: if self.in_pod {
                Placement::Pod
            } else {
                Placement::Outside {
                    advertised: self.advertised,
                }
            },
            checks_address: self.checks_address,
            probes_address: self.probes_address,
            schedules_at_start: self.at_once,
            clock,
        };
        let log = tracing_subscriber::fmt::layer()
            .with_writer(std::io::stderr)
            .with_ansi(false);
        let own = Targets::new().with_target(
            "operator",
            if self.debug {
                Level::DEBUG
            } else {
                Level::INFO
            },
        );
        tracing_subscriber::registry()
            .with(log.with_target(false))
            .with(own)
            .try_init()
            .map_err(Message::quote)?;
        let signal = crate::stop_signal()?;
        let stop = CancellationToken::new();
        let serve = operators.serve(client, options, &stop, &Terminal::RUSSIAN);
        let relay = async {
            signal.await;
            stop.cancel();
            std::future::pending().await
        };
        tokio::select! {
            ended = serve => ended,
            never = relay => never,
        }
    }
}
