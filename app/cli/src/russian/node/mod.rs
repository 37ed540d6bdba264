//! `узел`: administering an appliance through its own API, with or without Kubernetes.

mod backups;
mod status;
mod target;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use clap::{Args, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};
use node::api::{ADMINISTRATORS, ClientError};
use node::console::Status;

use super::Global;
use crate::output;
use target::{Node, Target};

#[derive(Args)]
pub struct NodeCommand {
    #[command(flatten)]
    target: Target,
    #[command(subcommand)]
    action: Action,
}

#[derive(Args)]
struct Wait {
    /// Дождаться, пока узел загрузится, всё закупит и вернёт работавшие поды
    #[arg(long = "ждать", visible_alias = "wait")]
    wait: bool,
    /// Сколько минут ждать
    #[arg(
        long = "минут",
        visible_alias = "minutes",
        value_name = "ЧИСЛО",
        default_value_t = 30
    )]
    minutes: u16,
}

#[derive(Subcommand)]
enum Action {
    /// Показать адрес, службы, закупку, свободное место и последнюю копию
    #[command(name = "состояние", visible_alias = "status")]
    Status,
    /// Выписать kubeconfig администратора
    #[command(name = "доступ", visible_alias = "kubeconfig")]
    Kubeconfig {
        /// Записать в файл вместо стандартного вывода
        #[arg(long = "выход", visible_alias = "out", value_name = "ФАЙЛ")]
        file: Option<PathBuf>,
        /// Адрес API Kubernetes, если это не порт 6443 узла
        #[arg(long = "сервер", visible_alias = "server", value_name = "URL")]
        server: Option<url::Url>,
    },
    /// Показать журнал службы узла
    #[command(name = "журнал", visible_alias = "logs")]
    Log {
        /// Имя из «1sctl узел состояние»
        #[arg(value_name = "СЛУЖБА")]
        service: String,
        /// Сколько последних строк показать
        #[arg(
            long = "строк",
            visible_alias = "tail",
            value_name = "ЧИСЛО",
            default_value_t = 200
        )]
        lines: usize,
        /// Показывать новые строки до Ctrl-C
        #[arg(long = "следить", visible_alias = "follow", short = 'f')]
        follow: bool,
    },
    /// Перезапустить службу узла
    #[command(name = "перезапустить", visible_alias = "restart")]
    Restart {
        /// Имя из «1sctl узел состояние»
        #[arg(value_name = "СЛУЖБА")]
        service: String,
    },
    /// Перезагрузить узел, дав подам завершиться
    #[command(name = "перезагрузить", visible_alias = "reboot")]
    Reboot(Wait),
    /// Выключить узел, дав подам завершиться
    #[command(name = "выключить", visible_alias = "shutdown")]
    ShutDown,
    #[command(flatten)]
    Backups(backups::Action),
    /// Поставить подписанное обновление системы и перезагрузиться в него
    #[command(name = "обновить", visible_alias = "upgrade")]
    Upgrade {
        /// Файл обновления
        #[arg(value_name = "ФАЙЛ")]
        bundle: PathBuf,
        #[command(flatten)]
        wait: Wait,
    },
    /// Передать узлу без сети новые пакеты; он проверит подпись и обновит закупленное
    #[command(name = "пакеты", visible_alias = "packages")]
    Packages {
        /// Файл от «kubepkg bundle create»
        #[arg(value_name = "ФАЙЛ")]
        bundle: PathBuf,
    },
    /// Вернуться к прежней версии системы и перезагрузиться в неё; данные не откатываются
    #[command(name = "откатить", visible_alias = "rollback")]
    RollBack(Wait),
    /// Убрать узел из знакомых; сам узел не меняется
    #[command(name = "забыть", visible_alias = "forget")]
    Forget {
        /// Его адрес
        #[arg(value_name = "ХОСТ[:ПОРТ]")]
        node: String,
    },
}

impl NodeCommand {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let target = &self.target;
        match self.action {
            Action::Status => {
                let status = target.find().await?.status().await?;
                Ok(output::line(match global.json() {
                    true => serde_json::to_string_pretty(&status)?,
                    false => status::describe(&status, jiff::Timestamp::now()),
                })?)
            }
            Action::Kubeconfig { file, server } => {
                kubeconfig(&target.find().await?, file, server).await
            }
            Action::Log {
                service,
                lines,
                follow,
            } => {
                let node = target.find().await?;
                match node
                    .client
                    .log(&service, lines, follow, &mut std::io::stdout())
                    .await
                {
                    Err(ClientError::Output(error))
                        if error.kind() == std::io::ErrorKind::BrokenPipe =>
                    {
                        Ok(())
                    }
                    outcome => node.ask(async { outcome }).await,
                }
            }
            Action::Restart { service } => restart(&target.find().await?, &service).await,
            Action::Reboot(wait) => {
                let node = target.find().await?;
                let before = node.status().await?;
                node.ask(node.client.reboot()).await?;
                wait.for_boot(&node, &before).await.map(drop)
            }
            Action::ShutDown => {
                let node = target.find().await?;
                node.ask(node.client.shut_down()).await?;
                output::note("Узел выключается.");
                Ok(())
            }
            Action::Upgrade { bundle, wait } => {
                let bundle = sending(&bundle).await?;
                let node = target.find().await?;
                let before = node.status().await?;
                let version = node.ask(node.client.upgrade(bundle)).await?;
                output::note(format!("Версия {version} записана."));
                wait.for_version(&node, &before, &version).await
            }
            Action::RollBack(wait) => {
                let node = target.find().await?;
                let before = node.status().await?;
                let version = node.ask(node.client.roll_back()).await?;
                output::note(format!("Узел возвращается к версии {version}."));
                wait.for_version(&node, &before, &version).await
            }
            Action::Backups(action) => action.run(target, global).await,
            Action::Packages { bundle } => packages(&target.find().await?, &bundle).await,
            Action::Forget { node } => target::forget(&node),
        }
    }
}

impl Node {
    async fn status(&self) -> anyhow::Result<Status> {
        self.ask(self.client.status()).await
    }

    /// The first status that `is_done` likes. The node may be away meanwhile.
    async fn wait(&self, limit: Duration, is_done: impl Fn(&Status) -> bool) -> Option<Status> {
        let poll = async {
            loop {
                match self.client.status().await {
                    Ok(status) if is_done(&status) => return status,
                    _ => tokio::time::sleep(Duration::from_millis(500)).await,
                }
            }
        };
        tokio::time::timeout(limit, poll).await.ok()
    }
}

impl Wait {
    async fn for_version(&self, node: &Node, before: &Status, version: &str) -> anyhow::Result<()> {
        let after = self.for_boot(node, before).await?;
        if after.is_some_and(|status| status.troubles.contains_key("upgrade")) {
            bail!("версия {version} не прошла испытание, и узел вернулся к прежней");
        }
        Ok(())
    }

    /// The status of the next boot, if that was to be waited for.
    async fn for_boot(&self, node: &Node, before: &Status) -> anyhow::Result<Option<Status>> {
        output::note("Узел перезагружается.");
        if !self.wait {
            return Ok(None);
        }
        let limit = Duration::from_secs(u64::from(self.minutes) * 60);
        let status = node
            .wait(limit, |now| {
                now.boot != before.boot
                    && now.ready
                    && !now.on_probation
                    && now.starting_pods.is_empty()
            })
            .await;
        let status = status.with_context(|| {
            format!(
                "узел не загрузился за {} мин; посмотрите на его экран: адрес мог смениться",
                self.minutes
            )
        })?;
        output::note("Узел работает.");
        for text in status.troubles.values() {
            output::note(format!("внимание: {text}"));
        }
        Ok(Some(status))
    }
}

async fn kubeconfig(
    node: &Node,
    file: Option<PathBuf>,
    server: Option<url::Url>,
) -> anyhow::Result<()> {
    let name = node.status().await?.distro;
    let server = server.map_or_else(
        || node.server(),
        |url| url.as_str().trim_end_matches('/').to_owned(),
    );
    let identity = node
        .administrator
        .client("administrator", Some(ADMINISTRATORS))?;
    let mut config = identity.kubeconfig(&name, &server, &node.authority);
    // The certificate cannot name an address that may change.
    config["clusters"][0]["cluster"]["tls-server-name"] = "kubernetes".into();
    let Some(file) = file else {
        return Ok(output::line(format!("{config:#}"))?);
    };
    let authority = config["clusters"][0]["cluster"]["certificate-authority-data"].as_str();
    let is_of_this_node = |named: &kube::config::NamedCluster| {
        let cluster = named.cluster.as_ref();
        cluster.and_then(|cluster| cluster.certificate_authority_data.as_deref()) == authority
    };
    let is_replaceable = kube::config::Kubeconfig::read_from(&file)
        .is_ok_and(|old| !old.clusters.is_empty() && old.clusters.iter().all(is_of_this_node));
    if !is_replaceable && file.metadata().is_ok_and(|old| old.len() > 0) {
        bail!(
            "в файле {} есть не только доступ к этому узлу; укажите в --выход новый файл",
            file.display()
        );
    }
    userfiles::write_private(&file, format!("{config:#}\n"))?;
    let file = output::shell_word(&std::path::absolute(file)?);
    Ok(output::line(format!("export KUBECONFIG={file}"))?)
}

async fn restart(node: &Node, name: &str) -> anyhow::Result<()> {
    let before = node
        .status()
        .await?
        .services
        .get(name)
        .copied()
        .unwrap_or_default();
    node.ask(node.client.restart(name)).await?;
    let is_back = |status: &Status| {
        let service = status.services.get(name);
        service
            .is_some_and(|now| now.running && (now.restarts > before.restarts || !before.running))
    };
    let back = node.wait(Duration::from_secs(120), is_back).await;
    back.with_context(|| format!("служба не поднялась; причина в «1sctl узел журнал {name}»"))?;
    output::note(format!("Служба {name} перезапущена."));
    Ok(())
}

async fn packages(node: &Node, bundle: &Path) -> anyhow::Result<()> {
    let taken = node
        .ask(node.client.take_bundle(sending(bundle).await?))
        .await?;
    let rows = Vec::from_iter(
        taken
            .packages
            .into_iter()
            .map(|(name, version)| vec![name, version]),
    );
    output::line(output::table(&["ПАКЕТ", "ВЕРСИЯ"], &rows, 2))?;
    for warning in taken.warnings {
        output::note(format!("внимание: {warning}"));
    }
    output::note("Пакеты приняты. Ход обновления: 1sctl узел состояние");
    Ok(())
}

/// Shows on a terminal how many bytes have passed.
fn progress(length: Option<u64>) -> anyhow::Result<ProgressBar> {
    let (bar, template) = match length {
        Some(length) => (
            ProgressBar::new(length),
            "{bytes} из {total_bytes} {wide_bar}",
        ),
        None => (ProgressBar::no_length(), "{bytes}"),
    };
    let bar = bar.with_finish(indicatif::ProgressFinish::AndClear);
    Ok(bar.with_style(ProgressStyle::with_template(template)?))
}

/// A file to send to the node.
async fn sending(path: &Path) -> anyhow::Result<impl tokio::io::AsyncRead + Send + use<>> {
    use futures::TryStreamExt;
    let file = tokio::fs::File::open(path).await;
    let file = file.with_context(|| format!("не открыть файл {}", path.display()))?;
    let about = file.metadata().await?;
    anyhow::ensure!(!about.is_dir(), "{} — папка, а нужен файл", path.display());
    let bar = progress(Some(about.len()))?;
    let pieces = tokio_util::io::ReaderStream::with_capacity(file, 1 << 18);
    Ok(tokio_util::io::StreamReader::new(
        pieces.inspect_ok(move |piece| bar.inc(piece.len() as u64)),
    ))
}
