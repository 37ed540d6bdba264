//! Names of images, and of anything else in a registry.

use std::fmt;
use std::str::FromStr;

use wording::Worded;

use crate::Digest;
use crate::phrases::quoted;

/// A text that does not name an image.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Worded)]
#[worded("invalid-reference")]
pub struct ImageRefError(String);

/// `registry/repository[:tag][@digest]`. Docker's short names are spelled out when read.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ImageRef {
    /// The host, with its port if it has one.
    pub registry: String,
    /// The path in the registry.
    pub repository: String,
    /// The tag.
    pub tag: Option<String>,
    /// The manifest's digest, which wins over the tag.
    pub digest: Option<Digest>,
}

fn is_path(path: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let part = |part: &str| {
        part.starts_with(plain)
            && part.ends_with(plain)
            && part.chars().all(|c| plain(c) || "._-".contains(c))
    };
    path.split('/').all(part)
}

fn is_host(host: &str) -> bool {
    host.chars()
        .all(|c| c.is_ascii_alphanumeric() || ".-:[]".contains(c))
        && url::Url::parse(&format!("https://{host}")).is_ok()
}

fn is_tag(tag: &str) -> bool {
    let word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    tag.len() <= 128 && tag.starts_with(word) && tag.chars().all(|c| word(c) || ".-".contains(c))
}

impl ImageRef {
    /// Reads `[oci://]host[/path]`, a place under which things are kept. The first part is always
    /// the host, and the path may be empty.
    pub fn prefix(text: &str) -> Result<Self, ImageRefError> {
        let bare = text
            .strip_prefix("oci://")
            .unwrap_or(text)
            .trim_end_matches('/');
        let (registry, repository) = bare.split_once('/').unwrap_or((bare, ""));
        if !is_host(registry) || !repository.is_empty() && !is_path(repository) {
            // What stands before an `@` may be a password.
            let safe = text.rsplit_once('@').map(|(_, rest)| format!("…@{rest}"));
            return Err(ImageRefError(quoted(safe.as_deref().unwrap_or(text))));
        }
        Ok(Self {
            registry: registry.into(),
            repository: repository.into(),
            tag: None,
            digest: None,
        })
    }

    /// The repository `path` below this one, with no tag or digest.
    pub fn join(&self, path: &str) -> Result<Self, ImageRefError> {
        Self::prefix(&format!("{}/{path}", self.name()))
    }

    /// The same repository at a tag. A `+`, which tags cannot have, becomes `_`, as for Helm.
    pub fn tagged(&self, tag: &str) -> Result<Self, ImageRefError> {
        let tag = tag.replace('+', "_");
        if !is_tag(&tag) {
            return Err(ImageRefError(quoted(format!("{}:{tag}", self.name()))));
        }
        Ok(Self {
            tag: Some(tag),
            digest: None,
            ..self.clone()
        })
    }

    /// The same name, pinned.
    #[must_use]
    pub fn pinned(&self, digest: Digest) -> Self {
        Self {
            digest: Some(digest),
            ..self.clone()
        }
    }

    /// `registry/repository`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.registry, self.repository)
            .trim_end_matches('/')
            .to_owned()
    }

    /// Where, under this mirror, a copy of `host/path` is kept.
    pub fn mirror_of(&self, original: &str) -> Result<Self, ImageRefError> {
        let clean = |part: &str| {
            let part = part.to_lowercase();
            let runs = part
                .split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c))
                .filter(|run| !run.is_empty());
            Vec::from_iter(runs)
                .join("-")
                .trim_matches(['.', '_', '-'])
                .to_owned()
        };
        let bare = original
            .split_once("://")
            .map_or(original, |(_, rest)| rest);
        self.join(
            &Vec::from_iter(bare.split('/').map(clean).filter(|part| !part.is_empty())).join("/"),
        )
    }

    /// What a registry is asked for: the digest, else the tag, else `latest`.
    pub(crate) fn selector(&self) -> String {
        self.digest
            .map(|digest| digest.to_string())
            .or(self.tag.clone())
            .unwrap_or_else(|| "latest".into())
    }
}

impl FromStr for ImageRef {
    type Err = ImageRefError;

    fn from_str(text: &str) -> Result<Self, ImageRefError> {
        let invalid = || ImageRefError(quoted(text));
        let bare = text.strip_prefix("oci://").unwrap_or(text);
        let (name, digest) = match bare.split_once('@') {
            Some((name, digest)) => (name, Some(digest.parse().map_err(|_| invalid())?)),
            None => (bare, None),
        };
        let (name, tag) = name
            .rsplit_once(':')
            .filter(|(_, tag)| !tag.contains('/'))
            .map_or((name, None), |(name, tag)| (name, Some(tag)));
        let (registry, path) = match name.split_once('/') {
            Some(("index.docker.io", path)) => ("docker.io", path),
            Some((host, path))
                if host.contains(['.', ':']) || host == "localhost" || bare != text =>
            {
                (host, path)
            }
            _ => ("docker.io", name),
        };
        if !is_host(registry) || !is_path(path) || !tag.is_none_or(is_tag) {
            return Err(invalid());
        }
        let library = if registry == "docker.io" && !path.contains('/') {
            "library/"
        } else {
            ""
        };
        Ok(Self {
            registry: registry.into(),
            repository: format!("{library}{path}"),
            tag: tag.map(str::to_owned),
            digest,
        })
    }
}

impl fmt::Display for ImageRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name())?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest
            .iter()
            .try_for_each(|digest| write!(f, "@{digest}"))
    }
}

stored_as_text!(ImageRef);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn short_names_are_spelled_out_and_bad_ones_refused() {
        for (text, full) in [
            ("nginx:1", Some("docker.io/library/nginx:1")),
            ("team/app", Some("docker.io/team/app")),
            ("localhost:5000/app", Some("localhost:5000/app")),
            ("oci://registry/app:v1", Some("registry/app:v1")),
            ("quay.io/App", None),
            ("quay.io/a/../b", None),
            ("quay.io/a:1?x", None),
            ("quay.io/a@sha256:12", None),
        ] {
            assert_eq!(
                text.parse::<ImageRef>()
                    .ok()
                    .map(|one| one.to_string())
                    .as_deref(),
                full,
                "{text}"
            );
        }
        assert!(
            !ImageRef::prefix("oci://me:secret@host/a")
                .unwrap_err()
                .to_string()
                .contains("secret")
        );
    }

    #[test]
    fn a_mirror_path_is_made_of_what_a_registry_allows() {
        let mirror = ImageRef::prefix("oci://mirror.example/all/").unwrap();
        let copy = mirror
            .mirror_of("https://Charts.Example:8443/~team//_stable_")
            .unwrap();
        assert_eq!(
            copy.to_string(),
            "mirror.example/all/charts.example-8443/team/stable"
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_read_displays_as_itself(text in "[ab1./:@_я-]{0,12}") {
            if let Ok(read) = text.parse::<ImageRef>() {
                prop_assert_eq!(read.to_string().parse(), Ok(read));
            }
        }
    }
}
