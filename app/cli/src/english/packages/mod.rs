//! The commands that work on a cluster's packages.

mod flags;
mod operator;
mod repo;

use clap::Subcommand;
use kubepkg::{Manager, RemovalOptions};

use self::flags::{AccessFlags, AllowFlags, Asking, Output, WishFlags};
use super::Global;
use crate::shop::buying::Wish;
use crate::shop::{Language, Shop};

#[derive(Subcommand)]
pub enum Command {
    /// List the packages on offer
    Search {
        /// A part of a name or of a description
        term: Option<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Show what `install` would do, and change nothing
    Plan {
        #[command(flatten)]
        wish: WishFlags,
        /// Also show the objects and fields that would change; Secrets are masked
        #[arg(long)]
        diff: bool,
        #[command(flatten)]
        access: AccessFlags,
        #[command(flatten)]
        output: Output,
    },
    /// Install or upgrade packages, with all that they require
    Install {
        #[command(flatten)]
        wish: WishFlags,
        #[command(flatten)]
        asking: Asking,
    },
    /// List the installed packages
    List {
        #[command(flatten)]
        output: Output,
    },
    /// Remove packages; their CRDs, volumes and namespaces stay unless asked
    Remove {
        /// The packages
        #[arg(required = true, value_name = "PACKAGE")]
        packages: Vec<String>,
        /// Also remove requirements that nothing needs any more
        #[arg(long)]
        autoremove: bool,
        /// Let the packages that require these do without them
        #[arg(long)]
        exclude: bool,
        /// Also delete their CRDs, with every object of those kinds
        #[arg(long)]
        delete_crds: bool,
        /// Also delete their volumes and claims
        #[arg(long)]
        delete_claims: bool,
        /// Also delete the Namespace objects in their charts, with all that is in them
        #[arg(long)]
        delete_namespaces: bool,
        /// Do not run their delete hooks
        #[arg(long)]
        no_hooks: bool,
        #[command(flatten)]
        asking: Asking,
    },
    /// List a package's revisions
    History {
        /// The package
        package: String,
        #[command(flatten)]
        output: Output,
    },
    /// Go back to an earlier revision, and stay there
    Rollback {
        /// The package
        package: String,
        /// The revision, instead of the previous good one
        #[arg(long, value_name = "REVISION")]
        to: Option<i64>,
        /// Only show what would happen to each object
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        asking: Asking,
    },
    /// Take over a Helm release, or objects and fields that are in a package's way
    Adopt {
        /// NAME, for the version that runs, or NAME@CONSTRAINT
        package: String,
        /// The Helm release of a component, if it is not found or there are several
        #[arg(long, value_name = "NAME=NAMESPACE/RELEASE")]
        component: Vec<String>,
        /// The variant to install
        #[arg(long, value_name = "NAME")]
        variant: Option<String>,
        /// Take the package from this repository only
        #[arg(long, value_name = "NAME")]
        repository: Option<String>,
        #[command(flatten)]
        allowed: AllowFlags,
        #[command(flatten)]
        access: AccessFlags,
        #[command(flatten)]
        asking: Asking,
    },
    /// Keep packages at their versions
    Hold {
        /// The packages
        #[arg(required = true, value_name = "PACKAGE")]
        packages: Vec<String>,
    },
    /// Let held packages follow their constraints again
    Unhold {
        /// The packages
        #[arg(required = true, value_name = "PACKAGE")]
        packages: Vec<String>,
    },
    /// Subscriptions, keys and indexes
    #[command(subcommand)]
    Repo(repo::Command),
    /// Run the controller in the foreground
    Operator(operator::Operator),
}

impl Global {
    async fn shop(&self, output: Output) -> anyhow::Result<Shop> {
        let manager = Manager::find(self.client().await?, self.api_group.as_deref()).await?;
        Ok(Shop {
            manager,
            language: Language::English,
            json: output.json(),
        })
    }
}

impl Command {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let shop = || global.shop(Output::default());
        match self {
            Self::Search { term, output } => {
                global
                    .shop(output)
                    .await?
                    .search(&term.unwrap_or_default())
                    .await
            }
            Self::Plan {
                wish,
                diff,
                access,
                output,
            } => {
                global
                    .shop(output)
                    .await?
                    .plan(
                        Wish {
                            access: access.into(),
                            ..wish.into()
                        },
                        diff,
                    )
                    .await
            }
            Self::Install { wish, asking } => {
                shop().await?.install(wish.into(), asking.into()).await
            }
            Self::List { output } => global.shop(output).await?.list().await,
            Self::Remove {
                packages,
                autoremove,
                exclude,
                delete_crds,
                delete_claims,
                delete_namespaces,
                no_hooks,
                asking,
            } => {
                let options = RemovalOptions {
                    autoremove,
                    exclude,
                    delete_crds,
                    delete_claims,
                    delete_namespaces,
                    skip_hooks: no_hooks,
                };
                shop()
                    .await?
                    .remove(&packages, options, asking.into())
                    .await
            }
            Self::History { package, output } => global.shop(output).await?.history(&package).await,
            Self::Rollback {
                package,
                to,
                dry_run,
                asking,
            } => {
                shop()
                    .await?
                    .rollback(&package, to, dry_run, asking.into())
                    .await
            }
            Self::Adopt {
                package,
                component,
                variant,
                repository,
                allowed,
                access,
                asking,
            } => {
                let wish = Wish {
                    packages: vec![package],
                    variant,
                    repository,
                    adopt: Some(component),
                    access: access.into(),
                    ..Wish::default()
                };
                shop()
                    .await?
                    .adopt(wish, allowed.into(), asking.into())
                    .await
            }
            Self::Hold { packages } => shop().await?.hold(&packages, true).await,
            Self::Unhold { packages } => shop().await?.hold(&packages, false).await,
            Self::Repo(command) => command.run(global).await,
            Self::Operator(command) => command.run(global).await,
        }
    }
}
