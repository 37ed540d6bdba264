//! `1sctl`: everything, in Russian. Each command and flag has an English alias.

mod publish;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::anyhow;
use clap::{Args, Parser, Subcommand};

use crate::connect::{self, ConnectError};
use crate::{failure, output};

/// 1Ж:Оркестратор 8: Kubernetes на языке 1С
#[derive(Parser)]
#[command(name = "1sctl", version)]
pub struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
pub struct Global {
    /// Файл kubeconfig вместо KUBECONFIG и ~/.kube/config
    #[arg(long, global = true, value_name = "ФАЙЛ")]
    kubeconfig: Option<PathBuf>,
    /// Контекст из kubeconfig
    #[arg(
        long = "контекст",
        visible_alias = "context",
        global = true,
        value_name = "ИМЯ"
    )]
    context: Option<String>,
}

impl Global {
    pub async fn client(&self) -> anyhow::Result<kube::Client> {
        let client = connect::client(self.kubeconfig.as_deref(), self.context.as_deref()).await;
        client.map_err(|error| match error {
            ConnectError::NoKubeconfig => anyhow!(
                "нет файла kubeconfig: задайте KUBECONFIG, укажите --kubeconfig \
                 или поднимите кластер командой «1sctl демо»"
            ),
            ConnectError::Kubeconfig(cause) => anyhow!(cause).context("kubeconfig не годится"),
            ConnectError::Credentials(cause) => {
                anyhow!(cause).context("учётные данные из kubeconfig не годятся")
            }
        })
    }
}

#[derive(Subcommand)]
enum Command {
    /// Собрать рецепты, внести их в прайс-лист и подписать его
    #[command(name = "опубликовать", visible_alias = "publish")]
    Publish(Box<publish::Publish>),
    /// Показать версию программы
    #[command(name = "версия", visible_alias = "version")]
    Version,
}

pub fn main() -> ExitCode {
    let Cli { global, command } = Cli::parse();
    failure::report("Ошибка", crate::block_on(run(command, &global)))
}

async fn run(command: Command, global: &Global) -> anyhow::Result<()> {
    match command {
        Command::Publish(command) => command.run().await,
        Command::Version => Ok(output::line(concat!(
            "1Ж:Оркестратор 8 (Assnetes) ",
            env!("CARGO_PKG_VERSION")
        ))?),
    }
}
