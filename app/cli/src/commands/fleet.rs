//! `cluster` and `set`: a hub's fleet.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use kubepkg::{Manager, MemberRow, NewMember, SetMemberRow, SetRow};
use operations::Reporter;
use wording::{Message, message};

use super::flags::{Listing, label};
use super::listings::{cell, lines, table};
use super::{Context, names};
use crate::terminal::Terminal;
use crate::translation::Translated;
use crate::{connection, output};

#[derive(Subcommand)]
pub enum Members {
    /// On a member: write a kubeconfig for the hub, with rights on Packages and Repositories alone
    #[command(ru(
        "пропуск",
        "В филиале: выписать центру пропуск, который даёт права только на пакеты и поставщиков"
    ))]
    Invite(Invite),
    /// Add the cluster that --kubeconfig leads to, or renew its credentials; the hub is the usual cluster, or --context
    #[command(ru(
        "добавить",
        "Добавить филиал, к которому ведёт --kubeconfig, или заменить его пропуск; центр — обычный кластер или --контекст"
    ))]
    Add(Add),
    /// List them
    #[command(listing(), ru("список", "Показать филиалы"))]
    List,
    /// Forget one; it keeps its packages
    #[command(ru("удалить", "Забыть филиал; его пакеты остаются"))]
    Remove {
        /// The cluster
        #[arg(value_parser = names::object(), ru("ИМЯ", "Филиал"))]
        name: String,
    },
    /// Install the kinds Cluster and PackageSet, as the first `add` does
    #[command(ru(
        "завести",
        "Установить виды Cluster и PackageSet, как это делает первое «добавить»"
    ))]
    Init,
}

#[derive(Args)]
pub struct Invite {
    /// The file to write
    #[arg(long, value_name = "FILE", ru("--выход ФАЙЛ", "В какой файл записать"))]
    out: PathBuf,
    /// The address at which the hub reaches this cluster, if not the one that you use
    #[arg(long, value_name = "URL")]
    #[arg(ru(
        "--сервер URL",
        "По какому адресу центр достанет до этого кластера, если не по вашему"
    ))]
    server: Option<url::Url>,
}

impl Invite {
    async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let (client, manager) = (context.client().await?, context.manager().await?);
        let mut endpoint = operations::connect::endpoint(context.cluster.options()).await?;
        if let Some(server) = &self.server {
            endpoint.reach_at(server);
        }
        operations::fleet::invite_hub(client, &manager, &endpoint, &self.out, &context.terminal)
            .await?;
        if endpoint.is_loopback() {
            context
                .terminal
                .notice(message!("people-loopback", server = endpoint.server));
        }
        context.say(message!("fleet-invited", file = self.out))
    }
}

#[derive(Args)]
pub struct Add {
    /// A name for it on the hub
    #[arg(value_parser = names::object(), ru("ИМЯ", "Имя филиала в центре"))]
    name: String,
    /// Its context in that file, if not the current one
    #[arg(long, value_name = "NAME")]
    #[arg(ru("--контекст-филиала ИМЯ", "Его контекст в этом файле, если не текущий"))]
    member_context: Option<String>,
    /// A label for sets to select it by; those that it has stay
    #[arg(long = "label", value_name = "NAME=VALUE", value_parser = label)]
    #[arg(ru(
        "--метка ИМЯ=ЗНАЧЕНИЕ",
        "Метка, по которой его отбирают наборы; прежние остаются"
    ))]
    labels: Vec<(String, String)>,
    /// Where the Secret with its credentials goes
    #[arg(long = "namespace", value_name = "NAME", default_value = kubepkg::SYSTEM_NAMESPACE)]
    #[arg(ru("--подразделение-секрета ИМЯ", "Где хранить секрет с его пропуском"))]
    secret_namespace: String,
}

impl Add {
    async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let mut options = context.cluster.options();
        let new = NewMember {
            name: &self.name,
            kubeconfig: options
                .kubeconfig
                .take()
                .ok_or_else(|| message!("fleet-no-kubeconfig"))?,
            context: self.member_context.as_deref(),
            labels: &self.labels,
            namespace: &self.secret_namespace,
        };
        let hub = connection::client(options, context.terminal).await?;
        let hub = Manager::find(hub, context.group.as_deref()).await?;
        if let Some(cause) = hub.add_member(&new).await? {
            context.terminal.warning(message!("fleet-unusable", cause));
        }
        context.say(message!("fleet-added", name = self.name))
    }
}

fn yes_or_no(terminal: Terminal, holds: bool) -> String {
    terminal.text(if holds {
        message!("fleet-yes")
    } else {
        message!("fleet-no")
    })
}

impl Members {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let terminal = context.terminal;
        let row = |one: &MemberRow| {
            let labels = Vec::from_iter(
                one.labels
                    .iter()
                    .map(|(name, value)| format!("{name}={value}")),
            );
            let ready = yes_or_no(terminal, one.ready);
            [
                one.name.clone(),
                one.kubernetes.clone(),
                ready,
                labels.join(","),
                terminal.text(one.message.clone()),
            ]
        };
        match self {
            Self::Invite(command) => command.run(context).await,
            Self::Add(command) => command.run(context).await,
            Self::List => {
                let all = context.manager().await?.members().await?;
                context.show(&all, || {
                    table(
                        terminal,
                        message!("fleet-members-header"),
                        all.iter().map(row),
                    )
                })
            }
            Self::Remove { name } => {
                context.manager().await?.remove_member(&name).await?;
                context.say(message!("fleet-removed", name))
            }
            Self::Init => {
                context.manager().await?.make_hub().await?;
                context.say(message!("fleet-hub"))
            }
        }
    }
}

#[derive(Subcommand)]
pub enum Sets {
    /// List each set's clusters
    #[command(listing(), ru("список", "Показать филиалы каждого набора"))]
    List,
    /// Show a set's versions on each cluster; * marks the unusual ones
    #[command(
        listing(),
        ru(
            "состояние",
            "Показать версии пакетов набора по филиалам; редкие отмечены звёздочкой"
        )
    )]
    Status {
        /// The set
        #[arg(value_parser = names::object(), ru("НАБОР", "Набор"))]
        set: String,
    },
}

impl Sets {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let (terminal, all) = (context.terminal, context.manager().await?.sets().await?);
        let Self::Status { set: name } = self else {
            let rows = all.iter().flat_map(|set| rows(terminal, set));
            return context.show(&all, || {
                table(terminal, message!("fleet-sets-header"), rows)
            });
        };
        let set = all.iter().find(|set| set.name == name);
        let set = set.ok_or_else(|| message!("fleet-no-set", name))?;
        context.show(set, || status(terminal, set))
    }
}

/// A set that has no cluster still has a row.
fn rows(terminal: Terminal, set: &SetRow) -> Vec<[String; 5]> {
    let row = |one: &SetMemberRow| {
        let message = one.message.clone().map(|message| terminal.text(message));
        let (updated, ready) = (
            yes_or_no(terminal, one.updated),
            format!("{}/{}", one.ready, one.total),
        );
        [
            set.name.clone(),
            one.name.clone(),
            updated,
            ready,
            message.unwrap_or_default(),
        ]
    };
    match set.clusters.is_empty() {
        true => {
            vec![[&*set.name, "", "", "", &terminal.text(set.message.clone())].map(str::to_owned)]
        }
        false => set.clusters.iter().map(row).collect(),
    }
}

fn status(terminal: Terminal, set: &SetRow) -> String {
    let row = |one: &SetMemberRow| {
        let cells = [one.name.clone(), yes_or_no(terminal, one.updated)]
            .into_iter()
            .chain(set.versions_of(one));
        cells.map(|text| cell(&text)).collect()
    };
    let header = terminal.text(message!("fleet-status-header"));
    let header = Vec::from_iter(
        header
            .split(' ')
            .chain(set.packages.iter().map(String::as_str)),
    );
    let versions = output::table(&header, &Vec::from_iter(set.clusters.iter().map(row)), 2);
    let summary = lines(
        terminal,
        [set.message.clone()].into_iter().chain(set.pause.clone()),
    );
    let remarks = set
        .clusters
        .iter()
        .filter_map(|one| Some(Message::verbatim(&one.name).because(one.message.as_ref()?)));
    format!("{summary}\n\n{versions}\n{}", lines(terminal, remarks))
        .trim()
        .to_owned()
}
