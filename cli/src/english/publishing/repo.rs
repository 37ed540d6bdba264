//! The subcommands of `repo` that a publisher uses.

use std::path::PathBuf;

use clap::Subcommand;
use pricelist::publish;

use crate::output;

#[derive(Subcommand)]
pub enum RepoCommand {
    /// Make a signing key pair: PREFIX.key and PREFIX.pub. Nothing is overwritten
    Keygen {
        /// The files' name, without an ending
        prefix: PathBuf,
    },
}

impl RepoCommand {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Keygen { prefix } => {
                publish::keygen(&prefix)?;
                let [private, public] = publish::key_files(&prefix);
                Ok(output::line(format!(
                    "{} signs: keep it secret\n{} verifies: give it to subscribers",
                    private.display(),
                    public.display()
                ))?)
            }
        }
    }
}
