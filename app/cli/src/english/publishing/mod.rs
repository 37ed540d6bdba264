//! The commands of a package's maintainer. None of them needs a cluster.

mod bundle;
mod flags;
mod matching;
mod publish;
mod recipes;
mod repo;
mod trust;

use clap::Subcommand;

pub use flags::NetworkFlags;
pub use repo::RepoCommand;

#[derive(Subcommand)]
pub enum Command {
    /// Start a recipe from a chart or from manifests
    Init(recipes::Init),
    /// Build and render recipes, and check what they declare
    Validate(recipes::Validate),
    /// Print the pinned images of a recipe, for its `images` list
    Images(recipes::Images),
    /// Build recipes, add them to a price list, and sign it
    Publish(publish::Publish),
    /// Withdraw a published version: it is never newly chosen
    Yank(publish::Yank),
    /// Build recipes into a registry, and write their PackageSources for `repo index`
    Build(recipes::Build),
    /// Push a folder of charts as an OCI artifact, for a hand-written PackageSource
    Push(recipes::Push),
    /// Roots of trust, and signing by several people
    #[command(subcommand)]
    Trust(trust::TrustCommand),
    /// Carry packages to a site with no internet
    #[command(subcommand)]
    Bundle(bundle::BundleCommand),
    /// Print a CycloneDX bill of materials for packages and their requirements
    Sbom(bundle::Selection),
    /// Print the versions that fit a constraint; exit 1 if none does, 2 if the input is invalid
    Match(matching::Match),
}

impl Command {
    pub async fn run(self, global: &super::Global) -> anyhow::Result<()> {
        match self {
            Self::Init(command) => command.run().await,
            Self::Validate(command) => command.run().await,
            Self::Images(command) => command.run(global).await,
            Self::Build(command) => command.run().await,
            Self::Push(command) => command.run().await,
            Self::Trust(command) => command.run(),
            Self::Bundle(command) => command.run().await,
            Self::Sbom(command) => command.sbom().await,
            Self::Publish(command) => command.run().await,
            Self::Yank(command) => command.run().await,
            Self::Match(command) => command.run(),
        }
    }
}
