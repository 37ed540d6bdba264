//! The subcommands of `repo` that a publisher uses.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use pricelist::publish;

use super::flags::{NetworkFlags, SignFlags, pair, warn};
use crate::output;

#[derive(Subcommand)]
pub enum RepoCommand {
    /// Make a signing key pair: PREFIX.key and PREFIX.pub. Nothing is overwritten
    Keygen {
        /// The files' name, without an ending
        prefix: PathBuf,
    },
    /// Write the index of a folder of PackageSource files, such as `build` makes
    Index(Box<Index>),
}

#[derive(Args)]
pub struct Index {
    /// The folder
    dir: PathBuf,
    /// The index to write [default: index.yaml in the folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Keep the versions of this published index [default: the one being written]
    #[arg(long, value_name = "FILE|URL")]
    merge: Option<Option<String>>,
    /// Drop the published versions that would no longer be listed, instead of refusing
    #[arg(long)]
    prune: bool,
    /// Download every chart, and check it against its digest
    #[arg(long)]
    verify: bool,
    /// Replace the beginning of charts' repositories
    #[arg(long, value_name = "OLD=NEW", value_parser = pair::<String>)]
    relocate: Vec<(String, String)>,
    #[command(flatten)]
    sign: SignFlags,
    #[command(flatten)]
    network: NetworkFlags,
}

impl Index {
    async fn run(self) -> anyhow::Result<()> {
        let output = self.output.unwrap_or_else(|| self.dir.join("index.yaml"));
        let merge = self
            .merge
            .map(|from| from.unwrap_or_else(|| output.to_string_lossy().into_owned()));
        let indexing = publish::Indexing {
            output,
            merge,
            prune: self.prune,
            verify: self.verify,
            relocate: self.relocate,
            signer: self.sign.signing().named()?,
        };
        let (index, mut warnings) = indexing.run(&self.network.fetcher()?, &self.dir).await?;
        let file = indexing.output.display();
        warnings.extend(indexing.signer.keys.is_empty().then(|| {
            format!("no key was given; sign it with `kubepkg trust sign {file} --key FILE.key`")
        }));
        warn(&warnings);
        Ok(output::line(format!(
            "wrote {file} (packages: {}, versions: {})",
            index.packages.len(),
            index.entries().count()
        ))?)
    }
}

impl RepoCommand {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Index(command) => command.run().await,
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
