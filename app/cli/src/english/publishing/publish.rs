//! `publish` and `yank`.

use std::path::PathBuf;

use anyhow::{Context, anyhow};
use clap::Args;
use pricelist::publish::{self, PublishError};

use super::flags::{Format, NetworkFlags, SignFlags, warn};
use crate::{output, publishing};

#[derive(Args)]
pub struct Publish {
    /// A recipe's folder, or a folder with recipes under it
    #[arg(required_unless_present = "renew")]
    recipes: Option<PathBuf>,
    /// A folder, or oci://host/path
    #[arg(long, value_name = "DIR|URL")]
    to: String,
    /// The address at which the folder will be served [default: as before]
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Leave this package out
    #[arg(long, value_name = "PACKAGE")]
    skip: Vec<String>,
    /// Give changed content the next build number, instead of refusing it
    #[arg(long)]
    next_build: bool,
    /// Do not copy other people's images into the folder
    #[arg(long)]
    no_images: bool,
    /// Sign again with a new date and expiry; without RECIPES, do only that
    #[arg(long)]
    renew: bool,
    /// How to print the result
    #[arg(short, long, value_enum, default_value = "table")]
    output: Format,
    #[command(flatten)]
    sign: SignFlags,
    #[command(flatten)]
    network: NetworkFlags,
}

impl Publish {
    pub async fn run(self) -> anyhow::Result<()> {
        let to = publishing::destination(&self.to, self.base_url.as_deref())?;
        let (signer, local) = self.sign.signing().or_local()?;
        let fetcher = self.network.fetcher()?;
        let edition = publishing::Edition {
            recipes: self.recipes,
            renew: self.renew,
            skip: self.skip,
            next_build: self.next_build,
            leave_images: self.no_images,
        };
        let published = edition
            .publish(&fetcher, &to, signer, ["downloading", "building"])
            .await;
        let published = published.map_err(|error| match error {
            PublishError::Build(error) if error.is_unavailable() => anyhow!(
                "{error}\nTo publish the rest, add --skip {}.",
                error.package
            ),
            other => other.into(),
        })?;
        warn(&published.warnings);
        if self.output == Format::Json {
            return Ok(output::line(format!(
                "{:#}",
                publishing::as_json(&published)
            ))?);
        }
        let rows = publishing::rows(&published, ["published", "unchanged"]);
        if !rows.is_empty() {
            output::line(output::table(
                &["NAME", "VERSION", "BUILD", "STATE"],
                &rows,
                3,
            ))?;
        }
        published
            .expires
            .iter()
            .for_each(|at| output::note(format!("The index is valid until {at}.")));
        let beside = self
            .sign
            .signing()
            .key_files
            .first()
            .map(|key| key.with_extension("pub"));
        let trust = local
            .or(beside.filter(|file| file.is_file()))
            .map_or("--public-key FILE.pub".into(), |file| {
                format!("--public-key {}", file.display())
            });
        output::note(format!(
            "Subscribe with: kubepkg repo add NAME {} {trust}",
            publishing::address(&published, &to)
        ));
        Ok(())
    }
}

#[derive(Args)]
pub struct Yank {
    /// What to withdraw
    #[arg(value_name = "PACKAGE@VERSION")]
    version: String,
    /// The price list: a folder, or oci://host/path
    #[arg(long, value_name = "DIR|URL")]
    from: String,
    /// Only this build [default: all of the version]
    #[arg(long)]
    build: Option<u32>,
    /// What subscribers are told
    #[arg(long, required_unless_present = "undo")]
    reason: Option<String>,
    /// Offer the version again
    #[arg(long, conflicts_with = "reason")]
    undo: bool,
    #[command(flatten)]
    sign: SignFlags,
    #[command(flatten)]
    network: NetworkFlags,
}

impl Yank {
    pub async fn run(self) -> anyhow::Result<()> {
        let (package, version) = self
            .version
            .split_once('@')
            .context("name the version too, as in demo@1.2.3")?;
        let (signer, _) = self.sign.signing().or_local()?;
        let which = (package, &version.parse()?, self.build);
        let (builds, warnings) = publish::yank(
            &self.network.fetcher()?,
            &self.from.parse()?,
            &signer,
            which,
            self.reason.as_deref(),
        )
        .await?;
        warn(&warnings);
        for build in builds {
            output::line(format!(
                "{package} {version} build {build} is {}",
                if self.undo {
                    "offered again"
                } else {
                    "withdrawn"
                }
            ))?;
        }
        Ok(())
    }
}
