//! The commands of a package's maintainer. None of them needs a cluster.

mod flags;
mod matching;
mod publish;
mod repo;

use clap::Subcommand;

pub use repo::RepoCommand;

#[derive(Subcommand)]
pub enum Command {
    /// Build recipes, add them to a price list, and sign it
    Publish(publish::Publish),
    /// Withdraw a published version: it is never newly chosen
    Yank(publish::Yank),
    /// Print the versions that fit a constraint; exit 1 if none does, 2 if the input is invalid
    Match(matching::Match),
    /// Keys and indexes
    #[command(subcommand)]
    Repo(RepoCommand),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Publish(command) => command.run().await,
            Self::Yank(command) => command.run().await,
            Self::Match(command) => command.run(),
            Self::Repo(command) => command.run().await,
        }
    }
}
