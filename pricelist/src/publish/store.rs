//! A destination while it is being published to.

use std::path::PathBuf;
use std::str::FromStr;

use wording::{Message, bail, message};

use super::directory::Directory;
use super::history::History;
use super::registry::Registry;
use super::{PublishError, Signed, Signer};
use crate::Index;
use crate::fetch::{FetchError, Fetcher, Location};
use crate::image::ImageRef;
use crate::recipe::{NO_ADDRESS, Naming};

/// Where a price list is published.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Destination {
    /// Static files, for any web server or for baking.
    Directory {
        /// The folder.
        path: PathBuf,
        /// Where it will be served. If absent: where it was before, else [`NO_ADDRESS`].
        base_url: Option<String>,
    },
    /// `oci://host/path`, index included.
    Registry(String),
}

impl FromStr for Destination {
    type Err = PublishError;

    fn from_str(text: &str) -> Result<Self, PublishError> {
        match text.split_once("://") {
            Some(("oci", _)) => Ok(Self::Registry(text.into())),
            None => Ok(Self::Directory {
                path: text.into(),
                base_url: None,
            }),
            Some(_) => Err(PublishError::Invalid(message!("publish-bad-destination"))),
        }
    }
}

pub enum Backend {
    Directory(Directory),
    Registry(Box<Registry>),
}

pub struct Store {
    pub backend: Backend,
    pub naming: Naming,
    /// Finds the charts that are published here.
    pub fetcher: Fetcher,
    /// What is published now.
    pub base: Signed,
    /// What is to be published.
    pub index: Index,
    history: Option<History>,
}

fn check_base_url(text: &str) -> Result<String, PublishError> {
    let plain = |url: &url::Url| {
        ["http", "https"].contains(&url.scheme())
            && url.username().is_empty()
            && url.password().is_none()
            && url.query().is_none()
            && url.fragment().is_none()
    };
    let url = url::Url::parse(text).ok().filter(plain);
    let url = url.ok_or_else(|| PublishError::Invalid(message!("publish-bad-base-url")))?;
    Ok(url
        .as_str()
        .trim_end_matches("/index.yaml")
        .trim_end_matches('/')
        .to_owned())
}

fn former_base_url(directory: &Directory, index: &Index) -> Option<String> {
    index.entries().find_map(|(name, entry)| {
        let mut here = entry.spec.charts().filter(|chart| {
            directory
                .path
                .join("charts")
                .join(name)
                .join(chart.file_name())
                .exists()
        });
        here.find_map(|chart| chart.repository.strip_suffix(&format!("/charts/{name}")))
            .map(str::to_owned)
    })
}

impl Store {
    pub async fn open(
        fetcher: &Fetcher,
        destination: &Destination,
        signer: &Signer,
    ) -> Result<Self, PublishError> {
        if signer.keys.is_empty() {
            bail!("publish-no-key");
        }
        let history = signer.history.as_deref();
        let history = history
            .map(|folder| History::read(folder, destination))
            .transpose()?;
        let store = match destination {
            Destination::Directory { path, base_url } => {
                let base_url = base_url.as_deref().map(check_base_url).transpose()?;
                let directory = Directory::lock(path).await?;
                directory.sweep()?;
                let base = directory
                    .read()?
                    .map(|files| signer.verify_existing(files))
                    .transpose()?
                    .unwrap_or_default();
                let base_url = base_url.or_else(|| former_base_url(&directory, &base.index));
                Self {
                    naming: Naming::Directory(base_url.unwrap_or(NO_ADDRESS.into())),
                    fetcher: fetcher.beside(&path.join("index.yaml").to_string_lossy()),
                    backend: Backend::Directory(directory),
                    index: base.index.clone(),
                    base,
                    history,
                }
            }
            Destination::Registry(url) => {
                let prefix = ImageRef::prefix(url).map_err(FetchError::from)?;
                let fetcher = &fetcher.online()?;
                let (mut registry, mut base) = Registry::open(fetcher, &prefix, signer).await?;
                let mut index = base.index.clone();
                registry
                    .take_up_claims(fetcher, signer, &mut base, &mut index)
                    .await?;
                Self {
                    backend: Backend::Registry(Box::new(registry)),
                    naming: Naming::Registry(prefix),
                    fetcher: fetcher.clone(),
                    base,
                    index,
                    history,
                }
            }
        };
        if let Some(history) = &store.history {
            history.check(&store.base.index)?;
        }
        Ok(store)
    }

    /// The address for subscribers.
    pub fn url(&self) -> String {
        match &self.naming {
            Naming::Directory(base) => format!("{base}/index.yaml"),
            Naming::Registry(place) => Location::Registry(place.clone()).to_string(),
        }
    }

    /// Signs the index and puts it in place. Returns it with warnings.
    pub async fn commit(self, signer: &Signer) -> Result<(Signed, Vec<Message>), PublishError> {
        let (new, mut warnings) = match self.backend {
            Backend::Registry(mut registry) => {
                registry
                    .commit(&self.fetcher, signer, self.base, self.index)
                    .await?
            }
            Backend::Directory(directory) => {
                let (new, warnings) = signer.sign(&self.base, self.index)?;
                directory.commit(&new.index, &new.files)?;
                (new, warnings)
            }
        };
        if let Some(Err(cause)) = self.history.map(|history| history.write(&new.index)) {
            warnings.push(message!("publish-not-remembered", cause));
        }
        Ok((new, warnings))
    }
}
