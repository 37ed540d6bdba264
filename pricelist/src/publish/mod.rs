//! Publishing recipes as a signed price list, to a directory or a registry.
//!
//! A published version never changes and is never removed. The index is written last, so a
//! publish that is cut short leaves subscribers with the one before it.

mod artifacts;
mod difference;
mod directory;
mod earlier;
mod history;
mod key;
mod registry;
mod run;
mod sign;
mod sources;
mod store;

use std::sync::Arc;

use wording::{Message, Worded, message};

pub(crate) use artifacts::Artifact;
pub use artifacts::{push_chart, push_package, push_tree};
pub(crate) use directory::{OCI_LAYOUT, with_images};
pub use key::{KeyFileError, key_files, keygen, local_key, read_private_key, read_public_key};
pub use run::{publish, renew, yank};
use sign::Signed;
pub use sign::{Signer, source_date};
pub use sources::{Indexing, sign_file, write_source};
pub use store::Destination;

use crate::fetch::FetchError;
use crate::image::OwnLayer;
use crate::phrases::bullets;
use crate::recipe::{BuildError, Compiler};

/// Why nothing was published.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PublishError {
    /// A recipe could not be read or built.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// A version is published with other content.
    Changed {
        /// The package.
        package: String,
        /// The version.
        version: String,
        /// The build.
        build: u32,
        /// The first free build.
        next: u32,
        /// What differs.
        differences: Vec<Message>,
    },
    /// The index that is there is not signed by the publisher's keys.
    Foreign,
    /// An option or an input makes no sense.
    #[error(transparent)]
    Invalid(#[from] Message),
    /// A root of trust would not be believed.
    #[error(transparent)]
    Root(#[from] signing::Refusal),
    /// The destination could not be read or written.
    #[error(transparent)]
    Transfer(#[from] FetchError),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Worded for PublishError {
    fn message(&self) -> Message {
        match self {
            Self::Changed {
                package,
                version,
                build,
                next,
                differences,
            } => {
                let differences = bullets(differences);
                message!(
                    "publish-changed",
                    package,
                    version,
                    build,
                    next,
                    differences
                )
            }
            Self::Foreign => message!("publish-foreign"),
            Self::Invalid(problem) => problem.clone(),
            Self::Build(error) => error.message(),
            Self::Root(error) => error.message(),
            Self::Transfer(error) => error.message(),
            Self::Io(error) => error.message(),
        }
    }
}

shown_as_message!(PublishError);

/// Told the name and version of each package before it is built.
pub type Progress = Arc<dyn Fn(&str) + Send + Sync>;

/// How to publish. Whether the network is used is an option of the `Fetcher`.
#[derive(Clone, Default)]
pub struct Options {
    /// The keys, dates and roots.
    pub signer: Signer,
    /// What a `self` layer stands for.
    pub own: Option<OwnLayer>,
    /// Compiles `bsl` sources.
    pub compiler: Option<Arc<dyn Compiler>>,
    /// Where Debian and conda-forge packages come from.
    pub components: components::Cache,
    /// Packages to leave out.
    pub skip: Vec<String>,
    /// Go on without a package whose source cannot be downloaded.
    pub skip_unavailable: bool,
    /// Give changed content the next build, instead of refusing it.
    pub next_build: bool,
    /// Do not copy other people's images into a directory.
    pub leave_images: bool,
    /// In a directory, keep the images of only so many of each package's newest builds. The
    /// fetcher's cache loses the others too.
    pub builds_with_images: Option<usize>,
    /// Make every check, and leave the destination as it is.
    pub dry_run: bool,
    /// Hears how it goes.
    pub progress: Option<Progress>,
}

/// One version of a package.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Release {
    /// The package.
    pub package: String,
    /// The version.
    pub version: String,
    /// The build.
    pub build: u32,
}

/// What a publish did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Published {
    /// The address for subscribers.
    pub url: String,
    /// The versions that are new.
    pub added: Vec<Release>,
    /// Those that were there already.
    pub unchanged: Vec<Release>,
    /// Packages that were left out under [`Options::skip_unavailable`].
    pub unavailable: Vec<BuildError>,
    /// What the publisher should know.
    pub warnings: Vec<Message>,
    /// When the index expires.
    pub expires: Option<jiff::Timestamp>,
}
