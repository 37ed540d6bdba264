//! `1sctl`: everything, in Russian. Each command and flag has an English alias.

mod appliance;
mod bootstrap;
mod check;
mod durations;
mod network;
mod node;
mod objects;
mod operate;
mod packages;
mod publish;
mod refusal;
mod scripts;
mod usage;
mod voice;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::anyhow;
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use wording::Language;

use crate::connect::{self, ConnectError};
use crate::{failure, output};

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
    /// Файл kubeconfig вместо KUBECONFIG и ~/.kube/config
    #[arg(long, value_name = "ФАЙЛ")]
    kubeconfig: Option<PathBuf>,
    /// Контекст из kubeconfig
    #[arg(long = "контекст", visible_alias = "context", value_name = "ИМЯ")]
    context: Option<String>,
    /// Действовать от имени этого пользователя, с его правами
    #[arg(long = "от-имени", visible_alias = "as", value_name = "ИМЯ")]
    as_user: Option<String>,
    /// Группа этого пользователя; можно повторять
    #[arg(
        long = "от-группы",
        visible_alias = "as-group",
        value_name = "ИМЯ",
        requires = "as_user"
    )]
    as_groups: Vec<String>,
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
    #[command(flatten)]
    patience: connect::Patience,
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

    pub async fn client(&self) -> anyhow::Result<kube::Client> {
        let groups = &self.as_groups;
        let acting_as =
            (self.as_user.as_deref()).map(|user| connect::Impersonation { user, groups });
        let (file, context) = (self.kubeconfig.as_deref(), self.context.as_deref());
        let client =
            connect::client(file, context, acting_as, self.patience, Language::Russian).await;
        client.map_err(|error| match error {
            ConnectError::NoKubeconfig => anyhow!(
                "нет файла kubeconfig: задайте KUBECONFIG, укажите --kubeconfig \
                 или поднимите кластер командой «1sctl демо»"
            ),
            ConnectError::NoContext { name, known } => {
                anyhow!("в kubeconfig нет контекста «{name}»; есть: {known}")
            }
            ConnectError::BadName => anyhow!("в --от-имени и --от-группы нужно имя, одной строкой"),
            ConnectError::Kubeconfig(cause) => anyhow!(cause).context("kubeconfig не годится"),
            ConnectError::Credentials(cause) => {
                anyhow!("учётные данные из kubeconfig не годятся: {cause}")
            }
        })
    }
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Objects(objects::Command),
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
    Packages(Box<packages::Command>),
    /// Собрать рецепты, внести их в прайс-лист и подписать его
    #[command(name = "опубликовать", visible_alias = "publish")]
    Publish(Box<publish::Publish>),
    /// Напечатать сценарий автодополнения для оболочки
    #[command(name = "автодополнение", visible_alias = "completion")]
    Completion {
        /// Например: source <(1sctl автодополнение bash)
        #[arg(value_name = "ОБОЛОЧКА")]
        shell: clap_complete::Shell,
    },
    /// Поставить в кластер пакетный менеджер и подписать его на прайс-листы
    #[command(name = "ввод-начальных-остатков", visible_alias = "bootstrap")]
    Bootstrap(Box<bootstrap::Bootstrap>),
    #[command(flatten)]
    Appliance(appliance::Command),
    /// Управлять узлом: состояние, журналы, доступ, копии, обновления
    #[command(name = "узел", visible_alias = "node")]
    Node(Box<node::NodeCommand>),
    /// Показать версию программы
    #[command(name = "версия", visible_alias = "version")]
    Version,
}

pub fn main() -> ExitCode {
    let Cli {
        mut global,
        command,
    } = match usage::parse(std::env::args_os()) {
        Ok(cli) => cli,
        Err(code) => return code,
    };
    global.namespace.take_if(|name| name.trim().is_empty());
    let outcome = crate::block_on(run(command, &global));
    failure::report(Language::Russian, outcome.map_err(refusal::announce))
}

/// Each command's name and help.
pub fn reference() -> Vec<(String, String)> {
    usage::reference(Cli::command())
}

fn completion(shell: clap_complete::Shell) -> anyhow::Result<()> {
    let (mut tree, mut script) = (usage::for_completion(Cli::command()), Vec::new());
    let is_cyrillic = std::env::args_os()
        .next()
        .is_some_and(|program| program.to_string_lossy().ends_with("1сctl"));
    let name = if is_cyrillic { "1сctl" } else { "1sctl" };
    tree = tree.name(name);
    clap_complete::generate(shell, &mut tree, name, &mut script);
    Ok(output::line(String::from_utf8_lossy(&script).trim_end())?)
}

async fn run(command: Command, global: &Global) -> anyhow::Result<()> {
    anyhow::ensure!(
        global.as_user.is_none() || !matches!(command, Command::Operate(_) | Command::Node(_)),
        "--от-имени здесь не действует: обработка работает от своего имени, а узел признаёт только ключ администратора"
    );
    match command {
        Command::Packages(command) => command.run(global).await,
        Command::Publish(command) => command.run(global).await,
        Command::Objects(command) => command.run(global).await,
        Command::Run(command) => command.run(),
        Command::Check(command) => command.run().await,
        Command::Designer(command) => command.run(global),
        Command::Operate(command) => command.run(global).await,
        Command::Completion { shell } => completion(shell),
        Command::Version => {
            output::line(concat!(
                "1Ж:Оркестратор 8 (Assnetes) ",
                env!("CARGO_PKG_VERSION")
            ))?;
            Ok(global.say("приветствие", &voice::Subject::default())?)
        }
        Command::Bootstrap(command) => command.run(global).await,
        Command::Node(command) => command.run(global).await,
        Command::Appliance(command) => command.run().await,
    }
}
