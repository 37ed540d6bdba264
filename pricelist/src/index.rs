//! `index.yaml`: every published version of every package.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use signing::Signatures;
use userfiles::yaml::{self, Node};
use wording::{Message, Worded, message};

use crate::phrases::quoted;
use crate::spec::{PackageSourceSpec, PackedSpec, is_default, is_package_name};
use crate::{Digest, Version};

const KIND: &str = "RepositoryIndex";
pub(crate) const API_VERSION: &str = "kubepkg.dev/v1alpha1";

/// Why a file is not an index.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Worded)]
#[worded("index-invalid")]
pub struct IndexError(Message);

impl From<yaml::Error> for IndexError {
    fn from(error: yaml::Error) -> Self {
        Self(error.into())
    }
}

/// The content of a price list.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Index {
    /// When it was written.
    #[serde(skip_serializing_if = "is_default")]
    pub generated: Option<Timestamp>,
    /// When subscribers stop accepting it.
    #[serde(skip_serializing_if = "is_default")]
    pub expires: Option<Timestamp>,
    /// The packages by name.
    pub packages: BTreeMap<String, Listing>,
}

/// One package of an index.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Listing {
    /// One line about it.
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// Its home page.
    #[serde(skip_serializing_if = "is_default")]
    pub home: String,
    /// Newest first: by version, then by build.
    pub versions: Vec<Entry>,
}

/// One published version.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The same as the spec's.
    pub version: Version,
    /// The same as the spec's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub build: u32,
    /// The digest of the spec.
    pub digest: Digest,
    /// What is installed.
    pub spec: PackedSpec,
    /// Signatures of [`Entry::message`] by the keys of a delegation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub signatures: Signatures,
    /// Why the publisher withdrew it. The index's signature covers this; the digest does not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub yanked: Option<String>,
}

impl Entry {
    /// The entry for a spec, whose version must be strict semver.
    pub fn new(spec: PackageSourceSpec) -> Result<Self, crate::VersionError> {
        Ok(Self {
            version: spec.version.parse()?,
            build: spec.build,
            digest: spec.digest(),
            spec: spec.into(),
            signatures: Signatures::default(),
            yanked: None,
        })
    }

    /// Its place in the order of versions.
    pub fn key(&self) -> (&Version, u32) {
        (&self.version, self.build)
    }

    /// The bytes that a delegation's keys sign.
    pub fn message(&self, package: &str) -> Vec<u8> {
        #[derive(Serialize)]
        struct Message<'a> {
            r#type: &'a str,
            package: &'a str,
            version: &'a Version,
            build: u32,
            digest: Digest,
        }
        let Self {
            version,
            build,
            digest,
            ..
        } = self;
        signing::go_json(&Message {
            r#type: "kubepkg.dev/package-version",
            package,
            version,
            build: *build,
            digest: *digest,
        })
    }
}

impl Listing {
    /// The version to show as the latest: the newest stable one, else the newest prerelease.
    /// Yanked ones do not count.
    pub fn latest(&self) -> Option<&Entry> {
        let offered = || self.versions.iter().filter(|entry| entry.yanked.is_none());
        offered()
            .find(|entry| !entry.version.is_prerelease())
            .or_else(|| offered().next())
    }

    /// The entry with this version and build.
    pub fn get(&self, version: &Version, build: u32) -> Option<&Entry> {
        self.versions
            .iter()
            .find(|entry| entry.key() == (version, build))
    }

    /// Puts an entry in its place, instead of any with the same version and build.
    pub fn insert(&mut self, entry: Entry) {
        match self
            .versions
            .binary_search_by(|other| entry.key().cmp(&other.key()))
        {
            Ok(at) => self.versions[at] = entry,
            Err(at) => self.versions.insert(at, entry),
        }
    }
}

impl Index {
    /// Reads an index and checks every digest; signatures are not looked at. Also returns a
    /// warning for each version that was left out because this program cannot understand it.
    pub fn parse(file: &[u8]) -> Result<(Self, Vec<Message>), IndexError> {
        let text = str::from_utf8(file).map_err(|_| IndexError(message!("index-not-utf8")))?;
        let (stream, drained) =
            yaml::Stream::parse_draining(text, Some("packages"), &read_package)?;
        let top = stream.only()?;
        if top.get("kind").and_then(Node::text) != Some(KIND) {
            return Err(IndexError(message!("index-wrong-kind", kind = KIND)));
        }
        let mut index = Self {
            generated: field(top, "generated")?,
            expires: field(top, "expires")?,
            packages: BTreeMap::new(),
        };
        let mut warnings = Vec::new();
        let rest = top.get("packages").map(Node::entries).transpose()?;
        let rest = rest.into_iter().flatten();
        for package in (drained.into_iter()).chain(rest.map(|(key, node)| read_package(key, node)))
        {
            let mut package = package?;
            warnings.append(&mut package.warnings);
            if !package.listing.versions.is_empty()
                && (index.packages.insert(package.name.clone(), package.listing)).is_some()
            {
                return Err(IndexError::from(yaml::Error {
                    line: Some(package.line),
                    message: message!("index-package-twice", name = package.name),
                }));
            }
        }
        Ok((index, warnings))
    }

    /// The file. The same index always gives the same bytes.
    pub fn to_file(&self) -> String {
        let mut value = serde_json::json!(self);
        value["apiVersion"] = API_VERSION.into();
        value["kind"] = KIND.into();
        yaml::value_to_string(&value)
    }

    /// Every version, with its package's name.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.packages.iter().flat_map(|(name, listing)| {
            listing
                .versions
                .iter()
                .map(move |entry| (name.as_str(), entry))
        })
    }
}

fn field<T: serde::de::DeserializeOwned + Default>(map: Node, key: &str) -> Result<T, yaml::Error> {
    Ok(map
        .get(key)
        .map(Node::read)
        .transpose()?
        .unwrap_or_default())
}

/// One entry of `packages`. It has no versions if it was left out.
struct Package {
    name: String,
    line: usize,
    listing: Listing,
    warnings: Vec<Message>,
}

fn read_package(key: Node, node: Node) -> Result<Package, yaml::Error> {
    let (name, mut warnings) = (key.read::<String>()?, Vec::new());
    let listing = if is_package_name(&name) {
        read_listing(&name, node, &mut warnings)?
    } else {
        warnings.push(message!("index-bad-name", name = quoted(&name)));
        Listing::default()
    };
    Ok(Package {
        name,
        line: key.line(),
        listing,
        warnings,
    })
}

fn read_listing(
    name: &str,
    node: Node,
    warnings: &mut Vec<Message>,
) -> Result<Listing, yaml::Error> {
    let mut versions = Vec::new();
    for item in node
        .get("versions")
        .map(Node::items)
        .transpose()?
        .into_iter()
        .flatten()
    {
        let entry: Entry = item.read()?;
        let Entry {
            version,
            build,
            spec,
            ..
        } = &entry;
        if version.as_str() != spec.version || *build != spec.build {
            return Err(item.error(message!("index-spec-differs", name, version)));
        }
        if spec.digest() == entry.digest {
            versions.push(entry);
            continue;
        }
        match item.get("spec").map(Node::read_strict::<PackageSourceSpec>) {
            Some(Err(error)) => warnings.push(message!("index-too-new", name, version, error)),
            _ => {
                return Err(item.error(message!("index-digest-differs", name, version)));
            }
        }
    }
    versions.sort_by(|a, b| b.key().cmp(&a.key()));
    versions.dedup();
    versions.shrink_to_fit();
    versions.iter_mut().for_each(|entry| entry.spec.pack());
    if let Some(pair) = versions
        .windows(2)
        .find(|pair| pair[0].key() == pair[1].key())
    {
        return Err(node.error(message!(
            "index-build-twice",
            name,
            version = pair[0].version,
            build = pair[0].build
        )));
    }
    Ok(Listing {
        description: field(node, "description")?,
        home: field(node, "home")?,
        versions,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = r#"apiVersion: kubepkg.dev/v1alpha1
expires: "2027-02-01T00:00:00Z"
generated: "2027-01-02T00:00:00Z"
kind: RepositoryIndex
packages:
  demo:
    description: A demo
    versions:
    - build: 2
      digest: sha256:a16ae769f6d4b1d3956ff9a06b108830067c4d860816828f52b4c95b41ed3e4a
      spec:
        build: 2
        rollback: {}
        variants:
        - name: default
          requires:
          - package: base
            version: ">=1.0 <2"
        version: 1.0.0
      version: 1.0.0
"#;

    #[test]
    fn reads_and_writes_the_same_bytes() {
        let (index, warnings) = Index::parse(FILE.as_bytes()).unwrap();
        assert_eq!((index.to_file().as_str(), warnings.len()), (FILE, 0));
    }

    #[test]
    fn an_inconsistent_entry_spoils_the_whole_index() {
        for (from, to, problem) in [
            (
                "package: base",
                "package: bass",
                "line 9: the digest of demo 1.0.0 does not match",
            ),
            ("- build: 2", "- build: 3", "differ in version or build"),
            ("version: 1.0.0", "version: 1.0", "\"1.0\" is not a version"),
            ("RepositoryIndex", "Recipe", "its kind is not"),
        ] {
            let error = Index::parse(FILE.replace(from, to).as_bytes()).unwrap_err();
            assert!(error.to_string().contains(problem), "{error}");
        }
    }

    #[test]
    fn a_version_from_a_newer_publisher_is_left_out_alone() {
        let newer = FILE.replace("rollback: {}", "teleport: true");
        let (index, warnings) = Index::parse(newer.as_bytes()).unwrap();
        assert!(index.packages.is_empty());
        assert!(
            warnings[0].to_string().contains("unknown field `teleport`"),
            "{warnings:?}"
        );
    }

    #[test]
    fn the_digested_form_sorts_values_and_keeps_required_fields() {
        let spec: PackageSourceSpec = yaml::from_str(
            "{variants: [{requires: [{components: {b: {values: {z: 0, a: ''}}, a: {}}}]}], permissions: {rules: [{}]}}",
        )
        .unwrap();
        let expected = r#"{"permissions":{"rules":[{"verbs":null}]},"variants":[{"name":"","requires":[{"components":{"a":{},"b":{"values":{"a":"","z":0}}}}]}]}"#;
        assert_eq!(
            String::from_utf8(signing::go_json(&spec)).unwrap(),
            expected
        );
    }
}
