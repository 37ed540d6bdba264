//! The commands for a cluster of several nodes.

use std::num::NonZeroU8;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use operations::Reporter;
use operations::node::{self, Node, moment};
use presentation::node::MEMBER_COLUMNS;
use protocol::Status;
use protocol::members::{Invitation, Joining, Members, Pace};

use super::{Global, json};
use crate::failure::Failure;
use crate::output;
use crate::terminal::Terminal;

/// How long a node may take to come back as a worker.
const JOIN_MINUTES: u16 = 30;

#[derive(Subcommand)]
pub enum Action {
    /// Показать главный узел, рабочие и ход их обновления
    #[command(name = "список", visible_alias = "list")]
    List,
    /// Выписать одноразовый билет, по которому новая машина станет рабочим узлом
    #[command(name = "пригласить", visible_alias = "invite")]
    Invite {
        /// Имя рабочего узла, латиницей: sklad-2
        #[arg(value_name = "ИМЯ")]
        name: String,
        /// Адрес или имя, по которому рабочий найдёт главный узел; по умолчанию его собственный адрес
        #[arg(long = "главный", visible_alias = "control-plane", value_name = "ХОСТ")]
        host: Option<String>,
        /// Сколько минут билет действует; не больше суток
        #[arg(
            long = "минут",
            visible_alias = "minutes",
            value_name = "ЧИСЛО",
            default_value_t = 60
        )]
        minutes: u16,
        /// Записать в файл вместо стандартного вывода
        #[arg(long = "выход", visible_alias = "out", value_name = "ФАЙЛ")]
        file: Option<PathBuf>,
    },
    /// Сделать узел, названный флагом --адрес, рабочим узлом чужого кластера; его собственный кластер пропадёт
    #[command(name = "присоединить", visible_alias = "join")]
    Join {
        /// Билет или файл с ним
        #[arg(value_name = "БИЛЕТ")]
        ticket: String,
        /// Согласиться с тем, что тома узла будут стёрты
        #[arg(long = "заменить", visible_alias = "replace")]
        replace: bool,
    },
    /// Увести поды с рабочего узла и навсегда убрать его из кластера, или отозвать билет
    #[command(name = "исключить", visible_alias = "exclude")]
    Exclude {
        /// Имя из «1sctl узел список»
        #[arg(value_name = "ИМЯ")]
        name: String,
        #[command(flatten)]
        patience: Patience,
        /// Не спрашивать
        #[arg(long = "да", visible_alias = "yes")]
        yes: bool,
    },
}

#[derive(Args)]
pub struct Patience {
    /// Сколько минут ждать, пока на рабочем узле закончатся сеансы; потом они оборвутся
    #[arg(
        long = "ждать-сеансы",
        visible_alias = "drain-minutes",
        value_name = "МИНУТ",
        default_value_t = 30
    )]
    drain_minutes: u16,
}

#[derive(Args)]
pub struct AllFlags {
    /// Обновить главный узел, а за ним рабочие, и дождаться конца; первый откат остановит остальных
    #[arg(long = "все", visible_alias = "all")]
    all: bool,
    /// Сколько рабочих узлов обновлять одновременно после первого; по умолчанию десятую часть
    #[arg(
        long = "сразу",
        visible_alias = "at-once",
        value_name = "ЧИСЛО",
        requires = "all"
    )]
    at_once: Option<NonZeroU8>,
    #[command(flatten)]
    patience: Patience,
}

impl AllFlags {
    pub fn pace(&self) -> Option<Pace> {
        self.all.then_some(Pace {
            at_once: self.at_once,
            patience_minutes: self.patience.drain_minutes,
        })
    }
}

pub fn describe(own: &Status, members: &Members) -> String {
    let (header, rows) = (
        MEMBER_COLUMNS.map(str::to_uppercase),
        presentation::node::members(own, members),
    );
    let rows = Vec::from_iter(rows.into_iter().map(|(_, cells)| cells.into()));
    output::table(&header.each_ref().map(String::as_str), &rows, 2)
}

impl Action {
    pub async fn run(self, node: Node, global: &Global) -> Result<(), Failure> {
        let terminal = &Terminal::RUSSIAN;
        match self {
            Self::List => {
                let (own, members) = (node.status().await?, node.members().await?);
                if let Some(host) = own.control_plane {
                    return Ok(output::line(format!(
                        "Это рабочий узел. Список ведёт главный, {host}."
                    ))?);
                }
                output::line(match global.json() {
                    true => json(&members)?,
                    false => describe(&own, &members),
                })?;
            }
            Self::Invite {
                name,
                host,
                minutes,
                file,
            } => {
                let invited = node
                    .invite(
                        &Invitation {
                            name: name.clone(),
                            host,
                            minutes,
                        },
                        terminal,
                    )
                    .await?;
                match &file {
                    Some(file) => userfiles::write_private(file, format!("{}\n", invited.ticket))?,
                    None => output::line(&invited.ticket)?,
                }
                let ticket = file.map_or("БИЛЕТ".to_owned(), |file| output::shell_word(&file));
                output::note(format!(
                    "Билет для узла «{name}» действует до {} и годится один раз. Передайте его одним из способов:\n  \
                     новой машине, до первого включения: 1sctl образ настройки --билет {ticket}\n  \
                     уже включённой: 1sctl узел присоединить {ticket} --адрес АДРЕС --отпечаток ОТПЕЧАТОК",
                    moment(invited.expires)
                ));
            }
            Self::Join { ticket, replace } => {
                let joining = Joining {
                    ticket: node::read_ticket(&ticket)?,
                    replace,
                };
                node.join(&joining, Some(JOIN_MINUTES), terminal).await?;
                output::line(format!(
                    "✓ Узел {} работает в кластере под именем «{}»",
                    node.address, joining.ticket.name
                ))?;
            }
            Self::Exclude {
                name,
                patience,
                yes,
            } => {
                let plan = node.plan_exclusion(&name).await?;
                let consequences = plan.consequences();
                consequences
                    .iter()
                    .for_each(|loss| terminal.warning(loss.clone()));
                terminal.confirm(yes || consequences.is_empty())?;
                plan.carry_out(patience.drain_minutes, terminal).await?;
                output::line(format!("✓ Узел «{name}» исключён"))?;
            }
        }
        Ok(())
    }
}
