//! `kubepkg repo`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use kubepkg::api::{GoDuration, SecretRef};

use super::flags::Output;
use crate::english::Global;
use crate::english::publishing::RepoCommand;
use crate::shop::subscribing::Subscription;

#[derive(Subcommand)]
pub enum Command {
    /// Verify a price list and subscribe the cluster to it, or change what is named of a subscription
    Add(Box<Add>),
    /// List the subscriptions
    List {
        #[command(flatten)]
        output: Output,
    },
    /// End a subscription; its packages stay
    Remove {
        /// The repository
        name: String,
    },
    #[command(flatten)]
    Publishing(RepoCommand),
}

#[derive(Args)]
pub struct Add {
    /// A name for it in this cluster
    name: String,
    /// Its address: https://, http://, oci:// or file://
    url: String,
    /// A key that may sign its index
    #[arg(long, value_name = "FILE")]
    public_key: Vec<PathBuf>,
    /// A key of its first root of trust
    #[arg(long, value_name = "FILE")]
    root_key: Vec<PathBuf>,
    /// How many root keys must have signed; 1 by default
    #[arg(long, value_name = "N", requires = "root_key")]
    root_threshold: Option<u32>,
    /// Accept an index without a signature
    #[arg(long, conflicts_with_all = ["public_key", "root_key"])]
    allow_unsigned: bool,
    /// Of the repositories that list a name, the highest hides the rest; 0 by default
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// How often it is fetched; 10m by default
    #[arg(long, value_name = "DURATION")]
    interval: Option<GoDuration>,
    /// A Secret with .dockerconfigjson, or with username and password
    #[arg(long, value_name = "NAMESPACE/NAME")]
    secret: Option<SecretRef>,
    /// Trust the certificate authorities in this PEM file too
    #[arg(long, value_name = "FILE")]
    ca_file: Vec<PathBuf>,
    /// Reach this registry without TLS
    #[arg(long, value_name = "HOST[:PORT]")]
    plain_http_registry: Vec<String>,
    /// Do not ask before an existing subscription's trust is weakened
    #[arg(long, short)]
    yes: bool,
}

impl Command {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        match self {
            Self::Add(add) => {
                global
                    .shop(Output::default())
                    .await?
                    .subscribe((*add).into())
                    .await
            }
            Self::List { output } => global.shop(output).await?.repositories().await,
            Self::Remove { name } => {
                global
                    .shop(Output::default())
                    .await?
                    .unsubscribe(&name)
                    .await
            }
            Self::Publishing(command) => command.run().await,
        }
    }
}

impl From<Add> for Subscription {
    fn from(add: Add) -> Self {
        Self {
            name: add.name,
            url: add.url,
            priority: add.priority,
            interval: add.interval,
            public_keys: add.public_key,
            root_keys: add.root_key,
            root_threshold: add.root_threshold,
            allow_unsigned: add.allow_unsigned,
            plain_http_registries: add.plain_http_registry,
            secret: add.secret,
            ca_files: add.ca_file,
            yes: add.yes,
        }
    }
}
