//! Running operators written in the 1C language.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use operator::{Clock, Operator, Options, Placement};
use tokio_util::sync::CancellationToken;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use wording::Message;

use super::objects::apply::{PROGRAMS, has_extension};
use crate::output;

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

/// How often the folders are looked at. A save counts when they have then stood still as long.
const LOOK: Duration = Duration::from_millis(300);

/// Each file's path, size and time of change.
type Snapshot = Vec<(PathBuf, u64, Option<SystemTime>)>;

/// The operators' folders, and their files as they were last loaded.
struct Sources {
    folders: Vec<PathBuf>,
    loaded: Snapshot,
}

impl Sources {
    fn new(folders: Vec<PathBuf>) -> Self {
        Self {
            folders,
            loaded: Snapshot::new(),
        }
    }

    fn snapshot(&self) -> Snapshot {
        let walk = |folder| walkdir::WalkDir::new(folder).sort_by_file_name();
        let entries = self.folders.iter().flat_map(walk).flatten();
        let own = entries
            .filter(|entry| Operator::owns(entry.path()) || has_extension(entry.path(), &PROGRAMS));
        own.filter_map(|entry| {
            let about = entry.path().metadata().ok()?;
            Some((entry.into_path(), about.len(), about.modified().ok()))
        })
        .collect()
    }

    fn load(&mut self) -> Result<Vec<Operator>, operator::Error> {
        self.loaded = self.snapshot();
        Operator::load(&self.folders)
    }

    /// Waits for a save that compiles.
    async fn saved(&mut self) -> Vec<Operator> {
        let mut last = self.loaded.clone();
        loop {
            tokio::time::sleep(LOOK).await;
            let before = std::mem::replace(&mut last, self.snapshot());
            if last == before && last != self.loaded {
                match self.load() {
                    Ok(operators) => return operators,
                    Err(error) => output::note(format!("Правки не приняты: {error}")),
                }
            }
        }
    }
}

impl Operate {
    pub async fn run(self, global: &super::Global) -> Result<(), Message> {
        let mut sources = Sources::new(self.folders);
        let mut operators = sources.load().map_err(Message::verbatim)?;
        let clock = self
            .clock
            .map(Clock::from_file)
            .transpose()
            .map_err(Message::verbatim)?
            .unwrap_or_default();
        let client = global.client().await?;
        let options = Options {
            name: self.name.unwrap_or_else(|| operators[0].name()),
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
        if self.in_pod {
            return operator::run(client, operators, options, signal)
                .await
                .map_err(Message::verbatim);
        }
        let stop = CancellationToken::new();
        let serve = async {
            let mut is_first = true;
            loop {
                let mut next = None;
                let ends = async { next = stop.run_until_cancelled(sources.saved()).await };
                let ended = operator::run(client.clone(), operators, options.clone(), ends).await;
                match ended {
                    Ok(()) => {}
                    Err(error) if is_first || stop.is_cancelled() => {
                        return Err(Message::verbatim(error));
                    }
                    // The cluster may refuse a kind as it was saved; the next save can mend that.
                    Err(error) => {
                        output::note(format!("Обработки остановлены: {error}"));
                        if next.is_none() {
                            next = stop.run_until_cancelled(sources.saved()).await;
                        }
                    }
                }
                let Some(saved) = next else { return Ok(()) };
                output::note("Правки приняты, обработки перезапускаются");
                (operators, is_first) = (saved, false);
            }
        };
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
