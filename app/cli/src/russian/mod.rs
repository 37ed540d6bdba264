//! `1sctl`: everything, in Russian. Each command and flag has an English alias.

mod alerts;
#[cfg_attr(not(target_os = "linux"), path = "appliance_elsewhere.rs")]
mod appliance;
mod certificates;
mod check;
mod infobases;
mod node;
mod objects;
mod operate;
mod people;
mod query;
mod reports;
mod scripts;
mod settings;
mod trial_balance;
mod usage;
mod voice;
mod window;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use wording::{Language, Message, ensure};

use crate::commands::{self, Context, GroupFlag};
use crate::connection::ClusterFlags;
use crate::failure::Failure;
use crate::terminal::Terminal;
use crate::translation::in_language;
use crate::{durations, failure, output};

#[derive(Parser)]
#[command(
    name = "1sctl",
    version,
    about = "1Ж:Оркестратор 8: Kubernetes на языке 1С"
)]
pub struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

// Flags that may stand anywhere on the command line. A command's own flag of the same name wins.
#[derive(Args)]
pub struct Global {
    #[command(flatten)]
    cluster: ClusterFlags,
    /// Подразделение вместо записанного в контексте
    #[arg(
        long = "подразделение",
        visible_alias = "namespace",
        short = 'n',
        value_name = "ИМЯ"
    )]
    namespace: Option<String>,
    /// Объекты всех подразделений
    #[arg(
        long = "все-подразделения",
        visible_alias = "all-namespaces",
        short = 'A'
    )]
    all_namespaces: bool,
    /// Вид вывода; yaml и json — с русскими полями, api — как в Kubernetes
    #[arg(
        long = "вывод",
        visible_alias = "output",
        short = 'o',
        value_name = "ВИД",
        default_value = "таблица"
    )]
    output: Format,
    /// Без реплик бухгалтерии
    #[arg(long = "тихо", visible_alias = "quiet")]
    quiet: bool,
    /// Не напоминать про обед
    #[arg(long = "я-директор", visible_alias = "director")]
    director: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[value(name = "таблица", alias = "table")]
    Table,
    #[value(aliases = ["1с", "1c"])]
    Bsl,
    Yaml,
    Json,
    Api,
}

impl Global {
    /// Whether a listing is wanted as JSON.
    pub fn json(&self) -> bool {
        self.output == Format::Json
    }

    /// The format that was asked for, or `usual` for a command that has no table.
    fn output_or(&self, usual: Format) -> Format {
        if self.output == Format::Table {
            usual
        } else {
            self.output
        }
    }

    pub async fn client(&self) -> Result<kube::Client, Message> {
        self.cluster.client(Terminal::RUSSIAN).await
    }

    fn context(&self, group: Option<String>) -> Context<'_> {
        Context {
            terminal: Terminal::RUSSIAN,
            cluster: &self.cluster,
            group,
            namespace: self.namespace.as_deref(),
            json: self.json(),
        }
    }
}

#[derive(Subcommand)]
enum Command {
    /// Открыть окно 1Ж:Предприятие в браузере и работать до Ctrl-C
    ///
    /// В напечатанном адресе есть секрет, который даёт все ваши права. Он новый при каждом запуске.
    #[command(name = "гуи", visible_aliases = ["предприятие", "gui"])]
    Window(window::Open),
    /// Информационные базы 1С: создание, выгрузки, обновление, сеансы
    #[command(name = "база", visible_aliases = ["базы", "infobase"])]
    Infobase {
        #[command(subcommand)]
        command: Box<infobases::Command>,
    },
    #[command(flatten)]
    Objects(objects::Command),
    /// Выполнить запрос на языке запросов 1С к объектам кластера
    ///
    /// Каждый вид — это таблица: Кластер.Поды, Кластер.ИнформационныеБазы. В ней объекты всех
    /// подразделений, а с флагом -n — одного.
    #[command(name = "запрос", visible_alias = "query")]
    Query(query::Query),
    /// Показать оборотно-сальдовую ведомость: ресурсы узлов или стоимость подразделений
    #[command(name = "осв", visible_aliases = ["оборотно-сальдовая-ведомость", "trial-balance"])]
    TrialBalance(Box<trial_balance::TrialBalance>),
    /// Выполнить программу на языке 1С, без кластера
    #[command(name = "выполнить", visible_alias = "run")]
    Run(scripts::Run),
    /// Проверить манифесты и обработки и выполнить тесты обработок, без кластера
    #[command(name = "проверить", visible_alias = "check")]
    Check(check::Check),
    /// Показать CRD видов, описанных в метаданных обработки
    #[command(name = "конфигуратор", visible_alias = "designer")]
    Designer(scripts::Designer),
    /// Запустить обработки на этой машине и работать с кластером до Ctrl-C; сохранённые правки подхватываются
    #[command(name = "обработать", visible_alias = "operate")]
    Operate(operate::Operate),
    #[command(flatten)]
    Everyday(Box<commands::Everyday>),
    /// Все команды пакетного менеджера
    #[command(name = "пакеты", visible_alias = "packages")]
    Packages {
        #[command(flatten)]
        group: GroupFlag,
        #[command(subcommand)]
        command: Box<commands::Command>,
    },
    Publish(Box<commands::Publish>),
    /// Напечатать сценарий автодополнения для оболочки
    #[command(name = "автодополнение", visible_alias = "completion")]
    Completion {
        /// Например: source <(1sctl автодополнение bash)
        #[arg(value_name = "ОБОЛОЧКА")]
        shell: clap_complete::Shell,
    },
    Bootstrap(Box<commands::Bootstrap>),
    #[command(flatten)]
    Appliance(appliance::Command),
    /// Управлять узлом: состояние, журналы, доступ, копии, обновления
    #[command(name = "узел", visible_alias = "node")]
    Node(node::NodeCommand),
    /// Управлять пользователями: дать роль и файл доступа, отозвать доступ
    #[command(name = "пользователь", visible_alias = "user", subcommand)]
    People(people::Command),
    /// Показать или изменить часовой пояс, сертификаты и прокси
    #[command(name = "настройки", visible_alias = "settings")]
    Settings(settings::Settings),
    /// HTTPS: скачать сертификат узла для компьютеров, загрузить или заказать свой
    #[command(name = "сертификаты", visible_alias = "certificates")]
    Certificates(Box<certificates::Certificates>),
    /// Показать, что требует внимания, и настроить оповещения: почту, Telegram, вебхук
    #[command(name = "тревоги", visible_alias = "alerts")]
    Alerts(Box<alerts::AlertsCommand>),
    /// Показать версию программы
    #[command(name = "версия", visible_alias = "version")]
    Version,
}

pub fn main() -> ExitCode {
    let Cli {
        mut global,
        command,
    } = match parse(std::env::args_os()) {
        Ok(cli) => cli,
        Err(stop) => return stop.print(),
    };
    global.namespace.take_if(|name| name.trim().is_empty());
    let outcome = crate::block_on(run(command, &global));
    failure::report(Language::Russian, outcome)
}

fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Cli, usage::Stop> {
    in_language(Language::Russian, || usage::parse(arguments))
}

/// The usage error of a command line, if it has one.
pub fn check_command_line(words: &[String]) -> Result<(), String> {
    match parse(words.iter().map(OsString::from)) {
        Err(usage::Stop::Error(text)) => Err(text),
        _ => Ok(()),
    }
}

pub fn tree() -> clap::Command {
    in_language(Language::Russian, Cli::command)
}

/// Each command's name and help.
pub fn reference() -> Vec<(String, String)> {
    usage::reference(tree())
}

fn completion(shell: clap_complete::Shell) -> Result<(), Message> {
    let is_cyrillic = std::env::args_os().next().is_some_and(|program| {
        std::path::Path::new(&program)
            .file_stem()
            .is_some_and(|name| name == "1сctl")
    });
    let name = if is_cyrillic { "1сctl" } else { "1sctl" };
    Ok(output::completion(
        shell,
        usage::for_completion(tree()),
        name,
    )?)
}

async fn run(command: Command, global: &Global) -> Result<(), Failure> {
    ensure!(
        global.cluster.as_user.is_none()
            || !matches!(
                command,
                Command::Operate(_) | Command::Node(_) | Command::Window(_)
            ),
        "as-has-no-effect"
    );
    let context = &global.context(None);
    Ok(match command {
        Command::Packages { group, command } => {
            return command.run(&global.context(group.name)).await;
        }
        Command::Node(command) => return command.run(global).await,
        Command::Appliance(command) => return command.run().await,
        Command::Everyday(command) => return command.run(context).await,
        Command::Publish(command) => command.run(context).await,
        Command::Bootstrap(command) => command.run(context).await,
        Command::Infobase { command } => command.run(global).await,
        Command::Window(command) => command.run(global).await,
        Command::Objects(command) => command.run(global).await,
        Command::Query(command) => command.run(global).await,
        Command::TrialBalance(command) => command.run(global).await,
        Command::People(command) => command.run(global).await,
        Command::Settings(command) => command.run(global).await,
        Command::Certificates(command) => command.run(global).await,
        Command::Alerts(command) => command.run(global).await,
        Command::Run(command) => command.run(),
        Command::Check(command) => command.run().await,
        Command::Designer(command) => command.run(global),
        Command::Operate(command) => command.run(global).await,
        Command::Completion { shell } => completion(shell),
        Command::Version => version(global),
    }?)
}

fn version(global: &Global) -> Result<(), Message> {
    let number = env!("CARGO_PKG_VERSION");
    output::line(format!("1Ж:Оркестратор 8 (Assnetes) {number}"))?;
    Ok(global.say("приветствие", &voice::Subject::default())?)
}
