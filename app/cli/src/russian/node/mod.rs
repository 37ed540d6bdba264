//! `узел`: administering an appliance through its own API, with or without Kubernetes.

mod backups;
mod members;
mod status;
mod storage;

use std::path::PathBuf;

use clap::{Args, Subcommand};
use operations::Reporter;
use operations::node::{self, Target};

use super::Global;
use crate::failure::Failure;
use crate::output;
use crate::terminal::Terminal;

#[derive(Args)]
pub struct NodeCommand {
    #[command(flatten)]
    target: TargetFlags,
    #[command(subcommand)]
    action: Action,
}

#[derive(Args)]
struct TargetFlags {
    /// Адрес узла; не нужен, если узел один: запущенный здесь или уже знакомый
    #[arg(
        long = "адрес",
        visible_alias = "address",
        value_name = "ХОСТ[:ПОРТ]",
        env = "ASSNETES_NODE",
        global = true
    )]
    address: Option<String>,
    /// Отпечаток с экрана узла, хотя бы первые 24 знака; нужен один раз
    #[arg(
        long = "отпечаток",
        visible_alias = "fingerprint",
        value_name = "SHA256",
        global = true
    )]
    fingerprint: Option<String>,
    /// Ключ администратора; по умолчанию тот, с которым здесь собираются образы
    #[arg(
        long = "ключ-администратора",
        visible_alias = "admin-key",
        value_name = "ФАЙЛ",
        global = true
    )]
    key: Option<PathBuf>,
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
    /// Стать администратором узла, у которого нет владельца, по коду с его экрана
    #[command(name = "принять", visible_alias = "claim")]
    Claim {
        /// Двенадцать цифр из строки «Код»
        #[arg(long = "код", visible_alias = "code", value_name = "КОД")]
        code: String,
        /// Куда записать ключ, которым вы откроете узел и его копии, если потеряете этот компьютер
        #[arg(
            long = "ключ-восстановления",
            visible_alias = "recovery-key",
            value_name = "ФАЙЛ"
        )]
        recovery: PathBuf,
    },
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
    Members(members::Action),
    #[command(flatten)]
    Backups(backups::Action),
    /// Держать копии узла и выгрузки баз вне этой машины: в S3 или WebDAV
    #[command(name = "хранилище", visible_alias = "storage", subcommand)]
    Storage(storage::Action),
    /// Поставить подписанное обновление системы и перезагрузиться в него
    #[command(name = "обновить", visible_alias = "upgrade")]
    Upgrade {
        /// Файл обновления
        #[arg(value_name = "ФАЙЛ")]
        bundle: PathBuf,
        #[command(flatten)]
        wait: Wait,
        #[command(flatten)]
        all: members::AllFlags,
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

impl Wait {
    fn minutes(&self) -> node::Wait {
        self.wait.then_some(self.minutes)
    }
}

impl NodeCommand {
    pub async fn run(self, global: &Global) -> Result<(), Failure> {
        let TargetFlags {
            address,
            fingerprint,
            key,
        } = self.target;
        let target = Target {
            address,
            fingerprint,
            key,
        };
        let (node, terminal) = (target.find(), &Terminal::RUSSIAN);
        match self.action {
            Action::Status => {
                let node = node.await?;
                let status = node.status().await?;
                output::line(match global.json() {
                    true => json(&status)?,
                    false => status::describe(&status, jiff::Timestamp::now()),
                })?;
                let all = node.members().await.unwrap_or_default();
                if !global.json() && !all.workers.is_empty() {
                    output::line(format!("\n{}", members::describe(&status, &all)))?;
                }
            }
            Action::Claim { code, recovery } => {
                let address = target.claim(&code, &recovery).await?.address;
                output::line(format!("✓ Вы администратор узла {address}"))?;
                output::note(format!(
                    "Ключ восстановления: {}\n\
                     Храните его вне этого компьютера и отдельно от копий узла. Без него копии не открыть, а с ним можно всё.\n\
                     Дальше: 1sctl узел доступ --выход \"$HOME/.kube/config\"",
                    recovery.display()
                ));
            }
            Action::Kubeconfig { file: None, server } => {
                output::line(json(&node.await?.kubeconfig(server).await?)?)?;
            }
            Action::Kubeconfig {
                file: Some(file),
                server,
            } => {
                node.await?.write_kubeconfig(server, &file).await?;
                let file = std::path::absolute(file)?;
                output::line(output::set_variable("KUBECONFIG", &file))?;
            }
            Action::Log {
                service,
                lines,
                follow,
            } => {
                let mut out = output::log();
                node.await?.log(&service, lines, follow, &mut out).await?;
            }
            Action::Restart { service } => {
                node.await?.restart(&service).await?;
                output::note(format!("Служба {service} перезапущена."));
            }
            Action::Reboot(wait) => node.await?.reboot(wait.minutes(), terminal).await?,
            Action::ShutDown => {
                node.await?.shut_down().await?;
                output::note("Узел выключается.");
            }
            Action::Upgrade { bundle, wait, all } => match all.pace() {
                Some(pace) => {
                    node.await?
                        .upgrade_all(&bundle, pace, Some(wait.minutes), terminal)
                        .await?
                }
                None => {
                    node.await?
                        .upgrade(&bundle, wait.minutes(), terminal)
                        .await?
                }
            },
            Action::Members(action) => action.run(node.await?, global).await?,
            Action::RollBack(wait) => node.await?.roll_back(wait.minutes(), terminal).await?,
            Action::Backups(action) => action.run(&target, global).await?,
            Action::Storage(action) => action.run(&target, global).await?,
            Action::Packages { bundle } => {
                let taken = node.await?.send_packages(&bundle, terminal).await?;
                let rows =
                    (taken.packages.iter().cloned()).map(|(name, version)| vec![name, version]);
                output::line(output::table(
                    &["ПАКЕТ", "ВЕРСИЯ"],
                    &Vec::from_iter(rows),
                    2,
                ))?;
                for warning in taken.warnings() {
                    terminal.warning(warning);
                }
                output::note("Пакеты приняты. Ход обновления: 1sctl узел состояние");
            }
            Action::Forget { node } => {
                output::note(format!("Узел {} забыт.", node::forget(&node)?))
            }
        }
        Ok(())
    }
}

fn json(value: &impl serde::Serialize) -> std::io::Result<String> {
    Ok(serde_json::to_string_pretty(value)?)
}
