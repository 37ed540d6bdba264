//! The flags that choose a cluster and a user.

use std::path::PathBuf;

use clap::Args;
use wording::Message;

use crate::connect;
use crate::terminal::Terminal;
use crate::translation::{Translated, is_russian};

// `1sctl` finds its root's flags anywhere on the line by itself.
#[derive(Args)]
pub struct ClusterFlags {
    /// The kubeconfig to use, instead of KUBECONFIG or ~/.kube/config
    #[arg(long, global = !is_russian(), value_name = "FILE")]
    #[arg(ru(
        "--kubeconfig ФАЙЛ",
        "Файл kubeconfig вместо KUBECONFIG и ~/.kube/config"
    ))]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = !is_russian(), value_name = "NAME")]
    #[arg(ru("--контекст ИМЯ", "Контекст из kubeconfig"))]
    context: Option<String>,
    /// Act as this user, as kubectl's --as does
    #[arg(long = "as", global = !is_russian(), value_name = "USER")]
    #[arg(ru(
        "--от-имени ИМЯ",
        "Действовать от имени этого пользователя, с его правами"
    ))]
    pub as_user: Option<String>,
    /// A group of that user; may be repeated
    #[arg(long = "as-group", global = !is_russian(), value_name = "GROUP", requires = "as_user")]
    #[arg(ru("--от-группы ИМЯ", "Группа этого пользователя; можно повторять"))]
    as_groups: Vec<String>,
    #[command(flatten)]
    patience: connect::Patience,
}

impl ClusterFlags {
    pub async fn client(&self, terminal: Terminal) -> Result<kube::Client, Message> {
        let groups = &self.as_groups;
        let acting_as =
            (self.as_user.as_deref()).map(|user| connect::Impersonation { user, groups });
        let (file, context) = (self.kubeconfig.as_deref(), self.context.as_deref());
        connect::client(file, context, acting_as, self.patience, terminal.0).await
    }
}
