//! The steps of publishing one by one: PackageSource files, their signatures, and an index of them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use signing::{PrivateKey, Signatures, SignedRoot};
use userfiles::yaml;
use wording::{Message, Worded, message};

use super::{PublishError, Signed, Signer, difference, directory, run};
use crate::fetch::{Fetcher, IndexFiles, Location, optional};
use crate::phrases::{about, bullets, release};
use crate::recipe::{Built, Metadata};
use crate::spec::PackageSourceSpec;
use crate::{Digest, Entry, Index};

const KIND: &str = "PackageSource";
const SIGNATURES: &str = "kubepkg.dev/signatures";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source {
    api_version: String,
    kind: String,
    metadata: Metadata,
    spec: PackageSourceSpec,
}

fn invalid(file: &Path, problem: impl Worded) -> PublishError {
    about(file.display(), problem).into()
}

impl Source {
    /// The PackageSources of a file, and whether it holds nothing else.
    fn read(file: &Path) -> Result<(Vec<Self>, bool), PublishError> {
        let text = userfiles::read_text(file).map_err(Message::from)?;
        if !text.contains(KIND) {
            return Ok((Vec::new(), false));
        }
        let stream = yaml::Stream::parse(&text).map_err(|error| invalid(file, error))?;
        let ours = stream
            .documents()
            .filter(|node| node.get("kind").and_then(yaml::Node::text) == Some(KIND));
        let sources = ours
            .map(yaml::Node::read_strict)
            .collect::<Result<Vec<Self>, _>>()
            .map_err(|error| invalid(file, error))?;
        let alone = sources.len() == stream.documents().count();
        Ok((sources, alone))
    }

    fn entry(&self, file: &Path) -> Result<Entry, PublishError> {
        let name = &self.metadata.name;
        let mut problems = self.spec.problems();
        problems.extend((!crate::spec::is_package_name(name)).then(|| message!("source-bad-name")));
        let loose_tree = self
            .spec
            .source_ref
            .iter()
            .any(|tree| tree.kind == "OCIArtifact" && !tree.url.contains("@sha256:"));
        problems.extend(loose_tree.then(|| message!("source-unpinned-tree")));
        if !problems.is_empty() {
            return Err(invalid(file, about(name, Message::join(problems, "; "))));
        }
        let signatures = self
            .metadata
            .annotations
            .get(SIGNATURES)
            .map(|json| serde_json::from_str(json))
            .transpose();
        let signatures = signatures
            .map_err(|error| invalid(file, about(SIGNATURES, Message::quote(error))))?
            .unwrap_or_default();
        Ok(Entry {
            signatures,
            ..Entry::new(self.spec.clone()).map_err(|error| invalid(file, error))?
        })
    }

    fn to_yaml(&self) -> String {
        yaml::value_to_string(&serde_json::json!(self))
    }
}

/// Writes a built package as `<name>-<version>-<build>.yaml` in `dir`, and returns that file.
pub fn write_source(dir: &Path, built: &Built) -> std::io::Result<PathBuf> {
    let Built { metadata, spec, .. } = built.clone();
    let file = dir.join(format!(
        "{}-{}-{}.yaml",
        metadata.name, spec.version, spec.build
    ));
    let source = Source {
        api_version: "kubepkg.dev/v1".into(),
        kind: KIND.into(),
        metadata,
        spec,
    };
    userfiles::write_atomic(&file, source.to_yaml()).map(|()| file)
}

/// Adds signatures to a root, an index or a file of PackageSources, and says what it now has.
pub fn sign_file(file: &Path, keys: &[PrivateKey]) -> Result<Vec<Message>, PublishError> {
    let text = userfiles::read_text(file).map_err(Message::from)?;
    let stream = yaml::Stream::parse(&text).map_err(|error| invalid(file, error))?;
    let first = stream.documents().next();
    let sign = |what: Message, message: &[u8], signatures: &mut Signatures| {
        keys.iter().for_each(|key| signatures.sign(message, key));
        message!("sign-count", what, count = signatures.0.len())
    };
    if first.is_some_and(|node| node.get("signed").is_some()) {
        let mut root = SignedRoot::parse(text.as_bytes())?;
        let said = sign(
            message!("the-root", version = root.signed.version),
            &root.signed.message(),
            &mut root.signatures,
        );
        userfiles::write_atomic(file, root.to_file())?;
        return Ok(vec![said]);
    }
    if first.is_some_and(|node| node.get("packages").is_some()) {
        let (bytes, beside) = (fs_err::read(file)?, file.with_added_extension("sig"));
        Index::parse(&bytes).map_err(|error| invalid(file, error))?;
        let mut signatures = if beside.exists() {
            Signatures::parse(&fs_err::read(&beside)?)?
        } else {
            Signatures::default()
        };
        let said = sign(message!("the-index"), &bytes, &mut signatures);
        userfiles::write_atomic(beside, signatures.to_list_file())?;
        return Ok(vec![said]);
    }
    let (mut sources, true) = Source::read(file)? else {
        return Err(invalid(file, message!("source-not-signable")));
    };
    let mut said = Vec::new();
    for source in &mut sources {
        if let Some(chart) = source.spec.charts().find(|chart| chart.digest.is_empty()) {
            return Err(invalid(
                file,
                message!("source-chart-unpinned", name = chart.name),
            ));
        }
        let (mut entry, name) = (source.entry(file)?, &source.metadata.name);
        said.push(sign(
            release(name, &entry.version, entry.build),
            &entry.message(name),
            &mut entry.signatures,
        ));
        source.metadata.annotations.insert(
            SIGNATURES.into(),
            serde_json::json!(entry.signatures).to_string(),
        );
    }
    userfiles::write_atomic(
        file,
        Vec::from_iter(sources.iter().map(Source::to_yaml)).join("---\n"),
    )?;
    Ok(said)
}

/// How to index a folder of PackageSource files.
#[derive(Debug, Clone, Default)]
pub struct Indexing {
    /// The index to write.
    pub output: PathBuf,
    /// A published index, as a path or URL, whose versions are kept.
    pub merge: Option<String>,
    /// Let published versions go that are neither in the folder nor merged.
    pub prune: bool,
    /// Download pinned charts too, to see that they are what their digests say.
    pub verify: bool,
    /// Prefixes of charts' repositories to replace, each with its successor.
    pub relocate: Vec<(String, String)>,
    /// With no keys, the index is left unsigned.
    pub signer: Signer,
}

impl Indexing {
    fn relocated(&self, entry: &mut Entry) {
        let charts = entry
            .spec
            .variants
            .iter_mut()
            .flat_map(|variant| &mut variant.components)
            .filter_map(|one| one.chart.as_mut());
        for chart in charts {
            let moved = self.relocate.iter().find_map(|(old, new)| {
                Some(format!("{new}{}", chart.repository.strip_prefix(old)?))
            });
            chart.repository = moved.unwrap_or(chart.repository.clone());
        }
        if entry.spec.digest() != entry.digest {
            (entry.digest, entry.signatures) = (entry.spec.digest(), Signatures::default());
        }
    }

    async fn gather(&self, fetcher: &Fetcher, dir: &Path) -> Result<Index, PublishError> {
        let mut index = Index::default();
        let found = crate::walk::walk(dir, |found| !found.is_hidden())?;
        for file in found.into_iter().map(|found| found.path).filter(|path| {
            path.is_file()
                && path
                    .extension()
                    .is_some_and(|end| end == "yaml" || end == "yml")
        }) {
            for source in Source::read(&file)?.0 {
                let mut entry = source.entry(&file)?;
                self.relocated(&mut entry);
                let charts = Vec::from_iter(
                    entry
                        .spec
                        .variants
                        .iter_mut()
                        .flat_map(|variant| &mut variant.components)
                        .filter_map(|one| one.chart.as_mut()),
                );
                for chart in charts {
                    if self.verify || chart.digest.is_empty() {
                        let loose = crate::spec::ChartRef {
                            digest: String::new(),
                            ..chart.clone()
                        };
                        let digest = Digest::of(
                            fetcher
                                .chart(&loose)
                                .await
                                .map_err(|error| invalid(&file, error))?,
                        )
                        .to_string();
                        if !["", &digest].contains(&chart.digest.as_str()) {
                            return Err(invalid(
                                &file,
                                message!(
                                    "source-chart-differs",
                                    name = chart.name,
                                    digest,
                                    pinned = chart.digest
                                ),
                            ));
                        }
                        chart.digest = digest;
                    }
                }
                entry.digest = entry.spec.digest();
                if index
                    .packages
                    .get(&source.metadata.name)
                    .is_some_and(|listing| listing.get(&entry.version, entry.build).is_some())
                {
                    return Err(invalid(
                        &file,
                        message!(
                            "source-twice",
                            name = source.metadata.name,
                            version = entry.version,
                            build = entry.build
                        ),
                    ));
                }
                run::list(&mut index, &source.metadata, entry);
            }
        }
        Ok(index)
    }

    /// A version that is listed again keeps its content and its withdrawal. The others stay only
    /// in a merge.
    fn keep_published(&self, index: &mut Index, published: &Index) -> Result<(), PublishError> {
        let merging = self.merge.is_some();
        for (name, old) in &published.packages {
            if !merging && !index.packages.contains_key(name) {
                continue;
            }
            let listing = index
                .packages
                .entry(name.clone())
                .or_insert_with(|| crate::Listing {
                    versions: Vec::new(),
                    ..old.clone()
                });
            for mut entry in old.versions.iter().cloned() {
                self.relocated(&mut entry);
                if let Some(new) = listing.get(&entry.version, entry.build) {
                    let mut differences = Vec::new();
                    difference::of_values(
                        "spec",
                        &serde_json::json!(entry.spec),
                        &serde_json::json!(new.spec),
                        &mut differences,
                    );
                    if !differences.is_empty() {
                        let next = old
                            .versions
                            .iter()
                            .filter(|one| one.version == entry.version)
                            .map(|one| one.build + 1)
                            .max()
                            .unwrap_or(1);
                        return Err(PublishError::Changed {
                            package: name.clone(),
                            version: entry.version.to_string(),
                            build: entry.build,
                            next,
                            differences,
                        });
                    }
                    entry.signatures.merge(&new.signatures);
                } else if !merging {
                    continue;
                }
                listing.insert(entry);
            }
        }
        Ok(())
    }

    /// What the file that is about to be replaced lists, and `index` does not. It is an error
    /// unless that was asked for.
    fn dropped(&self, index: &Index) -> Result<Vec<Message>, PublishError> {
        if !self.output.try_exists()? {
            return Ok(Vec::new());
        }
        let file = fs_err::read(&self.output)?;
        let (old, mut lost) = match Index::parse(&file) {
            Ok(read) => read,
            Err(_) if file.trim_ascii().is_empty() => Default::default(),
            Err(error) => (Index::default(), vec![message!("source-all-lost", error)]),
        };
        let gone = old.entries().filter(|(name, entry)| {
            let listing = index.packages.get(*name);
            listing.is_none_or(|one| one.get(&entry.version, entry.build).is_none())
        });
        lost.extend(gone.map(|(name, one)| release(name, &one.version, one.build)));
        if lost.is_empty() || self.prune {
            return Ok(Vec::from_iter(
                lost.iter().map(|what| message!("source-dropped", what)),
            ));
        }
        Err(invalid(
            &self.output,
            message!("source-would-drop", lost = bullets(lost)),
        ))
    }

    /// Writes the index of the PackageSources under `dir`. Returns it, with warnings.
    pub async fn run(
        &self,
        fetcher: &Fetcher,
        dir: &Path,
    ) -> Result<(Index, Vec<Message>), PublishError> {
        let mut index = self.gather(fetcher, dir).await?;
        let folder = std::path::absolute(&self.output)?.with_file_name("");
        let directory = directory::Directory::lock(&folder).await?;
        let place: Location = self
            .merge
            .as_deref()
            .unwrap_or(&self.output.to_string_lossy())
            .parse()?;
        let (files, mut warnings) = (
            optional(fetcher.index_files(&place, true, None).await)?,
            Vec::new(),
        );
        let old = match files {
            Some(files) if self.merge.is_some() => self.signer.verify_existing(files)?,
            Some(files) => {
                let index = Index::parse(&files.index).unwrap_or_default().0;
                // It adds no version, but its yanks and its dates are carried over and signed.
                if !index.packages.is_empty() && !self.signer.believes(&files) {
                    return Err(invalid(&self.output, message!("source-foreign")));
                }
                Signed { index, files }
            }
            None => {
                warnings.extend(
                    self.merge
                        .as_ref()
                        .map(|_| message!("source-nothing-to-merge", place)),
                );
                Signed {
                    index: Index::default(),
                    files: IndexFiles::default(),
                }
            }
        };
        self.keep_published(&mut index, &old.index)?;
        if index.packages.is_empty() {
            return Err(invalid(dir, message!("source-none")));
        }
        warnings.extend(self.dropped(&index)?);
        let (new, more) = self.signer.sign(&old, index)?;
        directory.write_roots(&new.files)?;
        directory::replace_index(&self.output, &new.files)?;
        Ok((new.index, [warnings, more].concat()))
    }
}
