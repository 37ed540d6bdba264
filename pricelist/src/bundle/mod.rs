//! Packages with their requirements, charts and images as one file, for a site with no internet.
//!
//! A bundle carries no trust of its own. It holds the signed indexes as they were fetched, and
//! the receiver takes from it only what an index that they verify pins. Images are streamed.

mod create;
mod import;
mod open;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use wording::{Message, Worded, bail, message};

pub use create::create;
pub use import::Imported;
pub use open::Bundle;

use crate::Version;
use crate::fetch::{FetchError, Fetcher, Seen, VerifiedIndex};
use crate::image::{Image, ImageRef};
use crate::phrases::{in_chart, quoted};
use crate::resolve::{Catalog, RepositoryIndex};
use crate::seed::{Chosen, SeedError};
use crate::spec::ChartRef;

const CONTENTS_FILE: &str = "bundle.yaml";
const KIND: &str = "Bundle";

/// Why a bundle could not be made or used.
#[derive(Debug, thiserror::Error, Worded)]
#[worded("bundle")]
#[non_exhaustive]
pub enum BundleError {
    /// The file is not a whole bundle, or an option makes no sense.
    #[error(transparent)]
    Invalid(#[from] Message),
    /// An index could not be had, or is not believed.
    Repository {
        /// Its name.
        name: String,
        /// Why.
        cause: Box<FetchError>,
    },
    /// The packages could not be chosen or fetched.
    #[error(transparent)]
    Packages(#[from] SeedError),
    /// The mirror could not be written to.
    #[error(transparent)]
    Transfer(#[from] FetchError),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// A price list that packages are taken from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// What to call it.
    pub name: String,
    /// Its address.
    pub url: String,
    /// Higher wins a name.
    pub priority: i32,
}

#[derive(Serialize, Deserialize)]
struct Listed {
    name: String,
    version: Version,
    #[serde(default)]
    build: u32,
    repository: String,
}

/// `bundle.yaml`. It is not signed, so it only says where to look.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Contents {
    api_version: String,
    kind: String,
    created: Option<Timestamp>,
    repositories: Vec<Origin>,
    packages: Vec<Listed>,
    #[serde(skip_deserializing)]
    charts: Vec<ChartRef>,
    #[serde(skip_deserializing)]
    trees: Vec<String>,
    #[serde(skip_deserializing)]
    images: Vec<String>,
}

/// Fetches and verifies several price lists, and ranks them.
pub async fn catalog(
    fetcher: &Fetcher,
    origins: &[(Origin, signing::Trust)],
    now: Timestamp,
) -> Result<(Catalog, Vec<VerifiedIndex>), BundleError> {
    let (mut repos, mut indexes) = (Vec::<RepositoryIndex>::new(), Vec::new());
    for (
        Origin {
            name,
            url,
            priority,
        },
        trust,
    ) in origins
    {
        if !crate::spec::is_package_name(name) || repos.iter().any(|other| other.name == *name) {
            bail!("bundle-repository-name", name = quoted(name));
        }
        let index = fetcher.index(url, trust, &Seen::default(), now, None).await;
        let index = index.map_err(|error| BundleError::Repository {
            name: name.clone(),
            cause: Box::new(error),
        })?;
        repos.push(RepositoryIndex {
            name: name.clone(),
            priority: *priority,
            index: index.index.clone(),
        });
        indexes.push(index);
    }
    Ok((Catalog::new(repos), indexes))
}

/// Charts and images that are in the blob cache, verified.
#[derive(Debug, Default)]
struct Artifacts {
    charts: Vec<ChartRef>,
    /// Trees travel as images do.
    images: Vec<(ImageRef, Image)>,
    /// What an index names without a digest, and so cannot vouch for.
    unpinned: Vec<Message>,
}

impl Artifacts {
    async fn load(&mut self, fetcher: &Fetcher, package: &Chosen) -> Result<(), FetchError> {
        for chart in package.spec.charts() {
            chart.pin()?.ok_or_else(|| {
                FetchError::Invalid(in_chart(&chart.name, message!("bundle-chart-unpinned")))
            })?;
            if !self.charts.contains(chart) {
                fetcher.chart(chart).await?;
                self.charts.push(chart.clone());
            }
        }
        let trees = package
            .spec
            .source_ref
            .iter()
            .map(|tree| &tree.url)
            .filter(|url| !url.is_empty());
        for text in Vec::from_iter(package.spec.images.iter().chain(trees)) {
            let reference: ImageRef = text.parse()?;
            if reference.digest.is_none() {
                self.unpinned.push(message!(
                    "bundle-image-unpinned",
                    package = package.name,
                    text
                ));
            } else if !self.images.iter().any(|(known, _)| *known == reference) {
                let image = fetcher.whole_image(&reference).await?;
                self.images.push((reference, image));
            }
        }
        Ok(())
    }
}

fn of_package(package: &Chosen, cause: FetchError) -> BundleError {
    SeedError::Package {
        package: package.name.clone(),
        cause: Box::new(cause),
    }
    .into()
}
