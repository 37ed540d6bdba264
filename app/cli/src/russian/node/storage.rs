//! `узел хранилище`.

use std::io::{self, IsTerminal, Read};

use clap::{Args, Subcommand, ValueEnum};
use operations::node::{self, Target, moment};
use presentation::node::storage_plan;
use protocol::storage::{Contents, Login, Protocol, RemoteCopy, Retention, Storage};

use super::json;
use crate::failure::Failure;
use crate::output;
use crate::russian::Global;
use crate::russian::alerts::time_of_day;
use crate::terminal::Terminal;

#[derive(Subcommand)]
pub enum Action {
    /// Проверить хранилище и слать в него копии узла и выгрузки баз; имя и пароль команда спросит
    #[command(name = "подключить", visible_alias = "connect")]
    Connect(Connect),
    /// Показать копии узлов и выгрузки баз, которые лежат в хранилище
    #[command(name = "список", visible_alias = "list")]
    List,
    /// Удалить копию из хранилища
    #[command(name = "удалить", visible_alias = "delete")]
    Delete {
        /// Имя из «1sctl узел хранилище список»
        #[arg(value_name = "ИМЯ")]
        name: String,
        /// Не спрашивать подтверждения
        #[arg(long = "да", visible_alias = "yes", short = 'y')]
        yes: bool,
    },
    /// Больше ничего не слать и забыть пароль; сделанные копии останутся
    #[command(name = "отключить", visible_alias = "disconnect")]
    Disconnect,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    S3,
    Webdav,
}

#[derive(Args)]
pub struct Connect {
    /// Какое это хранилище
    #[arg(value_name = "ПРОТОКОЛ", ignore_case = true)]
    kind: Kind,
    /// Папка WebDAV, или для S3 — https://сервер/бакет, можно с папкой
    #[arg(value_name = "URL")]
    url: String,
    /// Регион S3
    #[arg(
        long = "регион",
        visible_alias = "region",
        value_name = "ИМЯ",
        default_value = "us-east-1"
    )]
    region: String,
    /// Когда каждый день слать копию узла, по часовому поясу из «1sctl настройки»
    #[arg(
        long = "в",
        visible_alias = "at",
        value_name = "ЧЧ:ММ",
        default_value = "04:00",
        value_parser = time_of_day
    )]
    at: jiff::civil::Time,
    /// За сколько последних дней хранить по копии; иначе как было, а сначала 7
    #[arg(long = "дней", visible_alias = "days", value_name = "ЧИСЛО")]
    days: Option<u16>,
    /// За сколько последних недель хранить по копии; иначе как было, а сначала 4
    #[arg(long = "недель", visible_alias = "weeks", value_name = "ЧИСЛО")]
    weeks: Option<u16>,
    /// За сколько последних месяцев хранить по копии; иначе как было, а сначала 6
    #[arg(long = "месяцев", visible_alias = "months", value_name = "ЧИСЛО")]
    months: Option<u16>,
}

impl Action {
    pub async fn run(self, target: &Target, global: &Global) -> Result<(), Failure> {
        match self {
            Self::Connect(connect) => connect.run(target).await?,
            Self::List => {
                let contents = target.find().await?.storage().await?;
                output::line(match global.json() {
                    true => json(&contents)?,
                    false => describe(&contents),
                })?;
            }
            Self::Delete { name, yes } => {
                let node = target.find().await?;
                let copy = node.remote_copy(&name).await?;
                output::note("Эта копия пропадёт навсегда:");
                output::note(table(std::slice::from_ref(&copy)));
                Terminal::RUSSIAN.confirm(yes)?;
                node.delete_remote_copy(&copy).await?;
                output::note("Копия удалена.");
            }
            Self::Disconnect => {
                target.find().await?.disconnect_storage().await?;
                output::note("Хранилище отключено; сделанные копии остались в нём.");
            }
        }
        Ok(())
    }
}

impl Connect {
    async fn run(self, target: &Target) -> Result<(), Failure> {
        let region = self.region;
        let (protocol, questions) = match self.kind {
            Kind::S3 => (
                Protocol::S3 { region },
                ["Идентификатор ключа: ", "Секретный ключ: "],
            ),
            Kind::Webdav => (Protocol::WebDav, ["Имя пользователя: ", "Пароль: "]),
        };
        let mut storage = Storage {
            protocol,
            address: self.url,
            retention: Retention::default(),
        };
        node::check_storage(&storage, &Terminal::RUSSIAN)?;
        let node = target.find().await?;
        // A new password must not cost the copies that a longer retention has kept.
        let present = node.storage_terms().await?;
        let kept = present.map_or(storage.retention, |it| it.storage.retention);
        storage.retention = Retention {
            days: self.days.unwrap_or(kept.days),
            weeks: self.weeks.unwrap_or(kept.weeks),
            months: self.months.unwrap_or(kept.months),
        };
        let plan = storage_plan(&storage, self.at);
        node.connect_storage(storage, login(questions)?, self.at)
            .await?;
        output::note(format!(
            "Хранилище работает. {plan}\nОтправить копию узла сейчас: 1sctl узел копия --в-хранилище"
        ));
        Ok(())
    }
}

/// From the terminal, or else from the first two lines of standard input.
fn login([first, second]: [&str; 2]) -> Result<Login, Failure> {
    let screen = console::Term::stderr();
    let text = if io::stdin().is_terminal() && screen.is_term() {
        screen.write_str(first)?;
        let user = screen.read_line()?;
        screen.write_str(second)?;
        format!("{user}\n{}", screen.read_secure_line()?)
    } else {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes)?;
        userfiles::decode(&bytes)?.into_owned()
    };
    let mut lines = text.lines().map(str::trim);
    let [user, password] = [(); 2].map(|()| lines.next().unwrap_or_default().to_owned());
    Ok(Login { user, password })
}

fn describe(contents: &Contents) -> String {
    let copies = match contents.copies.is_empty() {
        true => "Копий в хранилище пока нет.".to_owned(),
        false => table(&contents.copies),
    };
    let plan = storage_plan(&contents.storage, contents.at);
    format!("{plan}\n\n{copies}")
}

fn table(copies: &[RemoteCopy]) -> String {
    let row = |copy: &RemoteCopy| {
        let Some(header) = &copy.header else {
            return vec![copy.name.clone(), "повреждена".to_owned()];
        };
        let what = match copy.file {
            Some(_) => "выгрузка",
            None => "узел",
        };
        vec![
            copy.name.clone(),
            format!("{what} {}", header.node.replace(char::is_control, " ")),
            moment(header.time),
            Terminal::RUSSIAN.size(copy.size),
        ]
    };
    let rows = Vec::from_iter(copies.iter().map(row));
    output::table(&["КОПИЯ", "ЧТО", "СДЕЛАНА", "РАЗМЕР"], &rows, 2)
}
