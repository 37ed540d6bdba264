//! `trust`: roots of trust, and signing by several people.

use std::path::PathBuf;

use anyhow::bail;
use clap::{Args, Subcommand};
use jiff::SignedDuration;
use pricelist::publish;
use signing::{RoleChange, RootChange, SignedRoot};

use super::flags::pair;
use crate::output;
use crate::publishing::{self, public_keys};

#[derive(Subcommand)]
pub enum TrustCommand {
    /// Write a root of trust, which names the keys of a price list
    #[command(subcommand)]
    Root(RootCommand),
    /// Add your signature to a root, an index, or a file of PackageSources
    Sign {
        /// What to sign
        file: PathBuf,
        /// A private key
        #[arg(long, value_name = "FILE", required_unless_present = "key_env")]
        key: Vec<PathBuf>,
        /// An environment variable that holds a private key
        #[arg(long, value_name = "NAME")]
        key_env: Vec<String>,
    },
}

#[derive(Subcommand)]
pub enum RootCommand {
    /// Write root version 1, unsigned
    New(RootFlags),
    /// Write the next version of a root, unsigned; what is not given stays as it was
    Next {
        /// The current root
        file: PathBuf,
        #[command(flatten)]
        flags: RootFlags,
    },
}

#[derive(Args)]
pub struct RootFlags {
    /// A public key that signs roots; repeat it for each
    #[arg(long, value_name = "FILE")]
    root_key: Vec<PathBuf>,
    /// How many of those must sign
    #[arg(long, value_name = "N")]
    root_threshold: Option<usize>,
    /// A public key that signs the index; repeat it for each
    #[arg(long, value_name = "FILE")]
    index_key: Vec<PathBuf>,
    /// How many of those must sign
    #[arg(long, value_name = "N")]
    index_threshold: Option<usize>,
    /// How long the root is valid
    #[arg(long, value_name = "TIME", default_value = "8760h", value_parser = publishing::life)]
    expires: SignedDuration,
    /// Packages whose every version a team must sign too
    #[arg(long, value_name = "TEAM=GLOB,…", value_parser = pair::<String>)]
    delegate: Vec<(String, String)>,
    /// A public key of that team; repeat it for each
    #[arg(long, value_name = "TEAM=FILE", value_parser = pair::<PathBuf>)]
    delegate_key: Vec<(String, PathBuf)>,
    /// How many of the team's keys must sign
    #[arg(long, value_name = "TEAM=N", value_parser = pair::<usize>)]
    delegate_threshold: Vec<(String, usize)>,
    /// End a team's delegation
    #[arg(long, value_name = "TEAM")]
    undelegate: Vec<String>,
    /// The file to write [default: root.yaml for the first, then root-N.yaml]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl RootFlags {
    fn change(&self) -> anyhow::Result<RootChange> {
        let globs = |(team, globs): &(String, String)| {
            (
                team.clone(),
                globs
                    .split(',')
                    .map(|glob| glob.trim().to_owned())
                    .collect(),
            )
        };
        let mut change = RootChange {
            root: RoleChange {
                keys: public_keys(&self.root_key)?,
                threshold: self.root_threshold,
            },
            index: RoleChange {
                keys: public_keys(&self.index_key)?,
                threshold: self.index_threshold,
            },
            delegate: self.delegate.iter().map(globs).collect(),
            undelegate: self.undelegate.clone(),
            ..RootChange::default()
        };
        for (team, file) in &self.delegate_key {
            change
                .delegates
                .entry(team.clone())
                .or_default()
                .keys
                .push(publish::read_public_key(file)?);
        }
        for (team, threshold) in &self.delegate_threshold {
            change.delegates.entry(team.clone()).or_default().threshold = Some(*threshold);
        }
        Ok(change)
    }

    fn write(self, current: Option<PathBuf>) -> anyhow::Result<()> {
        let previous = current.as_ref().map(userfiles::read_text).transpose()?;
        let previous = previous
            .map(|text| SignedRoot::parse(text.as_bytes()))
            .transpose()?
            .map(|root| root.signed);
        if previous.is_none() && (self.root_key.is_empty() || self.index_key.is_empty()) {
            bail!(
                "the first root needs --root-key and --index-key; make keys with `kubepkg repo keygen`"
            );
        }
        let root = self.change()?.apply(
            previous.as_ref(),
            publish::source_date()?.checked_add(self.expires)?,
        )?;
        let version = root.signed.version;
        let file = self.output.unwrap_or_else(|| {
            if version == 1 {
                "root.yaml".into()
            } else {
                format!("root-{version}.yaml").into()
            }
        });
        if file.exists() && Some(&file) != current.as_ref() {
            bail!("{} exists; name another file with -o", file.display());
        }
        userfiles::write_atomic(&file, root.to_file())?;
        output::line(format!(
            "{} is root version {version}, valid until {}",
            file.display(),
            root.signed.expires
        ))?;
        let whose = if version == 1 {
            "its root keys"
        } else {
            "the root keys of both this version and the one before"
        };
        output::note(format!(
            "Have {whose} sign it: kubepkg trust sign {} --key FILE.key",
            file.display()
        ));
        Ok(())
    }
}

impl TrustCommand {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Root(RootCommand::New(flags)) => flags.write(None),
            Self::Root(RootCommand::Next { file, flags }) => flags.write(Some(file)),
            Self::Sign { file, key, key_env } => {
                let said = publish::sign_file(&file, &publishing::private_keys(&key, &key_env)?)?;
                Ok(said.into_iter().try_for_each(output::line)?)
            }
        }
    }
}
