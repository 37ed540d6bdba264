//! `bundle` and `sbom`: packages taken straight from price lists, with no cluster.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use jiff::Timestamp;
use pricelist::bundle::{self, Bundle, Origin};
use pricelist::fetch::Fetcher;
use pricelist::image::ImageRef;
use pricelist::seed::{Chosen, Wanted};
use signing::Trust;

use super::flags::{Format, NetworkFlags, warn};
use crate::output;

#[derive(Args)]
#[command(next_help_heading = "Trust")]
pub struct TrustFlags {
    /// Believe an index that this key signed
    #[arg(long, value_name = "FILE")]
    public_key: Vec<PathBuf>,
    /// Believe a root of trust that these keys signed
    #[arg(long, value_name = "FILE", conflicts_with = "public_key")]
    root_key: Vec<PathBuf>,
    /// How many of the root keys must have signed it
    #[arg(long, value_name = "N", default_value = "1", requires = "root_key")]
    root_threshold: usize,
    /// Believe any index
    #[arg(long, conflicts_with_all = ["public_key", "root_key"])]
    allow_unsigned: bool,
}

impl TrustFlags {
    fn trust(&self) -> anyhow::Result<Trust> {
        let pems = |files| {
            anyhow::Ok(Vec::from_iter(
                crate::publishing::public_keys(files)?
                    .iter()
                    .map(|key| key.to_pem()),
            ))
        };
        let (public, root) = (pems(&self.public_key)?, pems(&self.root_key)?);
        let root = (!root.is_empty()).then_some((&root[..], self.root_threshold));
        Trust::from_pems(&public, root, self.allow_unsigned).map_err(|error| match error {
            signing::TrustError::NoKeys => anyhow::anyhow!(
                "say whom you trust: give the publisher's key with --public-key or --root-key"
            ),
            other => other.into(),
        })
    }
}

#[derive(Args)]
pub struct Selection {
    /// Each comes with its requirements [default: the latest version of every package]
    #[arg(value_name = "PACKAGE[@CONSTRAINT]")]
    packages: Vec<String>,
    /// A price list's address or folder; of several, the earlier wins a name
    #[arg(long, required = true, value_name = "[NAME=]URL")]
    repo: Vec<String>,
    /// Do without this requirement
    #[arg(long, value_name = "PACKAGE")]
    without: Vec<String>,
    #[command(flatten)]
    trust: TrustFlags,
    #[command(flatten)]
    network: NetworkFlags,
}

impl Selection {
    fn origins(&self) -> Vec<Origin> {
        let origin = |(number, text): (i32, &String)| {
            let named = text
                .split_once('=')
                .filter(|(name, _)| !name.contains(['/', ':']));
            let unnamed = if number == 0 {
                "main".into()
            } else {
                format!("repo-{}", number + 1)
            };
            let (name, url) =
                named.map_or((unnamed, text.as_str()), |(name, url)| (name.into(), url));
            Origin {
                name,
                url: url.into(),
                priority: -number,
            }
        };
        (0..).zip(&self.repo).map(origin).collect()
    }

    fn wanted(&self) -> Wanted {
        Wanted {
            packages: self.packages.clone(),
            ignore: self.without.clone(),
        }
    }

    pub async fn sbom(self) -> anyhow::Result<()> {
        let (catalog, _) = bundle::catalog(
            &self.network.fetcher()?,
            &self.origins(),
            &self.trust.trust()?,
            Timestamp::now(),
        )
        .await?;
        Ok(output::line(format!(
            "{:#}",
            pricelist::sbom::cyclonedx(&self.wanted().choose(&catalog)?)
        ))?)
    }
}

#[derive(Args)]
pub struct Received {
    /// The bundle
    file: PathBuf,
    #[command(flatten)]
    trust: TrustFlags,
    #[command(flatten)]
    network: NetworkFlags,
}

impl Received {
    async fn open(&self) -> anyhow::Result<(Fetcher, Bundle)> {
        let fetcher = self.network.fetcher()?;
        let bundle = Bundle::open(
            &self.file,
            &self.trust.trust()?,
            Timestamp::now(),
            fetcher.cache().root(),
        )
        .await?;
        warn(&bundle.warnings);
        Ok((fetcher, bundle))
    }
}

#[derive(Subcommand)]
pub enum BundleCommand {
    /// Write packages, with their requirements, charts and images, into one file
    Create {
        /// The file to write
        #[arg(short, long, default_value = "bundle.tar", value_name = "FILE")]
        output: PathBuf,
        /// Leave out images that an index names without a digest, instead of failing
        #[arg(long)]
        allow_unpinned_images: bool,
        #[command(flatten)]
        selection: Selection,
    },
    /// Verify a bundle with your keys, and list its packages
    Inspect {
        /// How to print the list
        #[arg(short, long, value_enum, default_value = "table")]
        output: Format,
        #[command(flatten)]
        bundle: Received,
    },
    /// Verify a bundle with your keys, and push it into a registry
    Import {
        /// Where in the registry it goes
        #[arg(long, value_name = "oci://HOST/PATH")]
        mirror: String,
        /// Also write the indexes into this folder, for a web server
        #[arg(long, value_name = "DIR")]
        site: Option<PathBuf>,
        /// Write containerd's hosts.toml files into this folder
        #[arg(long, value_name = "DIR")]
        node_config: Option<PathBuf>,
        #[command(flatten)]
        bundle: Received,
    },
}

fn list(packages: &[Chosen], format: Format) -> anyhow::Result<()> {
    if format == Format::Json {
        let one = |Chosen {
                       name,
                       repository,
                       spec,
                   }: &Chosen| {
            serde_json::json!({"name": name, "version": spec.version, "build": spec.build, "repository": repository, "images": spec.images})
        };
        return Ok(output::line(serde_json::to_string_pretty(
            &Vec::from_iter(packages.iter().map(one)),
        )?)?);
    }
    let row = |Chosen {
                   name,
                   repository,
                   spec,
               }: &Chosen| {
        vec![
            name.clone(),
            spec.version.clone(),
            spec.build.to_string(),
            repository.clone(),
            spec.images.len().to_string(),
        ]
    };
    Ok(output::line(output::table(
        &["NAME", "VERSION", "BUILD", "REPOSITORY", "IMAGES"],
        &Vec::from_iter(packages.iter().map(row)),
        3,
    ))?)
}

async fn import(
    received: &Received,
    mirror: &str,
    site: Option<&Path>,
    node_config: Option<&Path>,
) -> anyhow::Result<()> {
    let mirror = ImageRef::prefix(mirror)?;
    let (fetcher, bundle) = received.open().await?;
    let imported = bundle.import(fetcher.options().clone(), &mirror).await?;
    site.map_or(Ok(()), |dir| bundle.write_site(dir))?;
    node_config.map_or(Ok(()), |dir| {
        bundle.write_node_config(dir, &mirror, fetcher.options())
    })?;
    list(&bundle.packages, Format::Table)?;
    output::note(format!(
        "Run the package manager with --mirror oci://{mirror}, and subscribe with the same keys:"
    ));
    for one in imported {
        output::note(format!("  kubepkg repo add {} {}", one.name, one.url));
        warn(&Vec::from_iter(one.kept_newer.then(|| {
            format!("the mirror has a newer index of {}, which stays", one.name)
        })));
    }
    Ok(())
}

impl BundleCommand {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Create {
                output,
                allow_unpinned_images,
                selection,
            } => {
                let (fetcher, trust) = (selection.network.fetcher()?, selection.trust.trust()?);
                let (origins, wanted) = (selection.origins(), selection.wanted());
                let (packages, warnings) = bundle::create(
                    &fetcher,
                    &origins,
                    (&trust, Timestamp::now()),
                    &wanted,
                    allow_unpinned_images,
                    &output,
                )
                .await?;
                warn(&warnings);
                output::note(format!(
                    "Wrote {} ({}).",
                    output.display(),
                    indicatif::HumanBytes(fs_err::metadata(&output)?.len())
                ));
                list(&packages, Format::Table)
            }
            Self::Inspect { output, bundle } => list(&bundle.open().await?.1.packages, output),
            Self::Import {
                mirror,
                site,
                node_config,
                bundle,
            } => import(&bundle, &mirror, site.as_deref(), node_config.as_deref()).await,
        }
    }
}
