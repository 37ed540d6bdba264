//! Where a price list is.

use std::fmt;
use std::str::FromStr;

use url::Url;
use wording::{Message, message};

use super::FetchError;
use super::http::{has_no_address, shown};
use crate::image::ImageRef;
use crate::phrases::quoted;

/// The address of a price list. It displays without a password.
#[derive(Clone, PartialEq, Eq)]
pub enum Location {
    /// The `https`, `http` or `file` URL of its index.
    Url(Url),
    /// A place in a registry, whose repository `index` holds the index.
    Registry(ImageRef),
}

impl Location {
    /// Whether its host is under `.invalid`, so that only a local copy of it can be used.
    pub fn is_offline_only(&self) -> bool {
        matches!(self, Self::Url(url) if has_no_address(url))
    }
}

impl FromStr for Location {
    type Err = FetchError;

    /// Reads a URL or a local path. `index.yaml` is added to one that names a folder.
    fn from_str(text: &str) -> Result<Self, FetchError> {
        let text = text.trim();
        let invalid = |problem: Message| {
            // With both marks there is no telling a password's `?` from a query's `@`.
            let what = match (text.rsplit_once('@'), text.split_once('?')) {
                (Some(_), Some(_)) => message!("fetch-hidden-address"),
                (Some((_, safe)), None) | (None, Some((safe, _))) => {
                    message!("fetch-address", text = quoted(safe))
                }
                (None, None) => message!("fetch-address", text = quoted(text)),
            };
            FetchError::Invalid(what.because(problem))
        };
        let mut url = match text
            .split_once("://")
            .map(|(scheme, _)| scheme.to_lowercase())
            .as_deref()
        {
            Some("oci") => {
                return Ok(Self::Registry(ImageRef::prefix(
                    text.trim_end_matches("/index.yaml"),
                )?));
            }
            Some("https" | "http" | "file") => {
                Url::parse(text).map_err(|error| invalid(Message::quote(error)))?
            }
            Some(_) => {
                return Err(invalid(message!("fetch-bad-scheme")));
            }
            None => {
                let path = std::path::absolute(text).map_err(|error| invalid(error.into()))?;
                Url::from_file_path(path.canonicalize().unwrap_or(path))
                    .map_err(|()| invalid(message!("fetch-not-a-path")))?
            }
        };
        if ![".yaml", ".yml", ".json"]
            .iter()
            .any(|ending| url.path().ends_with(ending))
        {
            url.set_path(&format!("{}/index.yaml", url.path().trim_end_matches('/')));
        }
        Ok(Self::Url(url))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Url(url) if url.scheme() == "file" => write!(f, "{url}"),
            Self::Url(url) => f.write_str(&shown(url)),
            Self::Registry(place) => write!(f, "oci://{place}"),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A file beside an index, with the index's login and query.
pub fn sibling(index: &Url, path: &str) -> Url {
    let mut url = index.clone();
    let folder = index
        .path()
        .rsplit_once('/')
        .map_or("", |(folder, _)| folder);
    url.set_path(&format!("{folder}/{path}"));
    url
}

/// An address that came from someone else, and so may not name a local file.
pub(super) fn web_address(text: &str) -> Result<Url, FetchError> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or_else(|| {
        FetchError::invalid(
            text.rsplit('@').next().unwrap_or(text),
            message!("fetch-not-http"),
        )
    })
}
