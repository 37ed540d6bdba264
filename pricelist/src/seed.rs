//! A verified copy of part of a price list, for a machine that has no network.

use std::collections::BTreeSet;
use std::path::Path;

use jiff::Timestamp;
use signing::Trust;
use wording::{Worded, message};

use crate::Digest;
use crate::fetch::{FetchError, Fetcher, Seen, VerifiedIndex};
use crate::image::ImageRef;
use crate::resolve::{self, Catalog, Problem, RepositoryIndex, Request, Unsatisfiable};
use crate::spec::PackageSourceSpec;

/// Which packages to copy.
#[derive(Debug, Clone, Default)]
pub struct Wanted {
    /// `name` or `name@constraint`; each comes with its requirements. If there are none, the
    /// latest version of every package.
    pub packages: Vec<String>,
    /// Requirements to do without.
    pub ignore: Vec<String>,
    /// The variant of the named packages, if not the default one.
    pub variant: Option<String>,
}

/// Why there is no copy.
#[derive(Debug, thiserror::Error, Worded)]
#[worded("seed")]
#[non_exhaustive]
pub enum SeedError {
    /// The index could not be had, or is not believed.
    #[error(transparent)]
    Index(#[from] FetchError),
    /// A constraint cannot be read.
    #[error(transparent)]
    Constraint(#[from] crate::ConstraintError),
    /// The packages do not fit together.
    #[error(transparent)]
    Plan(#[from] Unsatisfiable),
    /// A chart or an image could not be had, or is not what the index pins.
    Package {
        /// The package that it belongs to.
        package: String,
        /// What went wrong.
        cause: Box<FetchError>,
    },
}

/// One version that is copied.
#[derive(Debug, Clone)]
pub struct Chosen {
    /// The package.
    pub name: String,
    /// The repository that lists it.
    pub repository: String,
    /// The version.
    pub spec: PackageSourceSpec,
    /// Its variant; empty for the default one.
    pub variant: String,
}

/// What was copied.
#[derive(Debug)]
#[non_exhaustive]
pub struct Seeded {
    /// The index.
    pub index: VerifiedIndex,
    /// The packages, requirements first.
    pub packages: Vec<Chosen>,
    /// Other people's images that could not be had, each with its package.
    pub missing_images: Vec<(String, FetchError)>,
}

impl Wanted {
    /// The versions that an empty cluster would buy. An API that no package provides is taken to
    /// be the cluster's own.
    pub fn choose(&self, catalog: &Catalog) -> Result<Vec<Chosen>, SeedError> {
        let listings = catalog.listings();
        if self.packages.is_empty() {
            let kept = listings
                .into_iter()
                .filter(|(name, _)| !self.ignore.iter().any(|ignored| ignored == name));
            let latest = kept.filter_map(|(name, (repo, listing))| {
                Some(Chosen {
                    name: name.into(),
                    repository: repo.name.clone(),
                    spec: listing.latest()?.spec.unpacked(),
                    variant: String::new(),
                })
            });
            return Ok(latest.collect());
        }
        let specs = || {
            listings
                .values()
                .flat_map(|(_, listing)| &listing.versions)
                .map(|entry| &*entry.spec)
        };
        let provided = BTreeSet::from_iter(specs().flat_map(|spec| &spec.provides));
        let required = specs()
            .flat_map(|spec| &spec.variants)
            .flat_map(|variant| &variant.requires)
            .map(|need| &need.capability);
        let served_apis = required
            .filter(|one| !provided.contains(one))
            .filter_map(|one| Some(one.strip_prefix("api:")?.to_owned()))
            .collect();
        let mut problem = Problem {
            ignore: self.ignore.clone(),
            served_apis,
            ..Problem::default()
        };
        for package in &self.packages {
            let (name, constraint) = package.split_once('@').unwrap_or((package, ""));
            problem.requests.push(Request {
                name: name.into(),
                constraint: crate::Constraint::optional(constraint)?,
                variant: self.variant.clone(),
                ..Request::default()
            });
        }
        let steps = resolve::resolve(catalog, &problem)?.steps.into_iter();
        Ok(steps
            .map(|step| Chosen {
                name: step.name,
                repository: step.repository.unwrap_or_default(),
                spec: step.spec,
                variant: step.variant,
            })
            .collect())
    }
}

/// Verifies the price list at `from` (a folder or a URL) as of `now`, and writes into `out` its
/// index files and, as `blobs/sha256/<hex>`, every chart and image part of the wanted packages.
/// `out` then serves as a seed of a `BlobCache`.
///
/// Every byte is read from the price list itself where it has it, not from the cache, so that a
/// price list with a damaged file is noticed before anyone else subscribes to it.
pub async fn seed(
    fetcher: &Fetcher,
    from: &str,
    trust: &Trust,
    now: Timestamp,
    wanted: &Wanted,
    out: &Path,
) -> Result<Seeded, SeedError> {
    let index = fetcher
        .index(from, trust, &Seen::default(), now, None)
        .await?;
    let catalog = Catalog::new([RepositoryIndex {
        name: "pricelist".into(),
        priority: 0,
        index: index.index.clone(),
    }]);
    let (packages, mut missing_images) = (wanted.choose(&catalog)?, Vec::new());
    let direct = Fetcher::new(crate::BlobCache::new(out), fetcher.options().clone())?.beside(from);
    for Chosen { name, spec, .. } in &packages {
        let failed = |cause| SeedError::Package {
            package: name.clone(),
            cause: Box::new(cause),
        };
        for chart in spec.charts() {
            match direct.chart(chart).await {
                Err(error) if error.is_unavailable() => {
                    out_of_cache(fetcher, out, chart.pin().ok().flatten())
                        .await
                        .map_err(|_| failed(error))?
                }
                outcome => _ = outcome.map_err(failed)?,
            }
        }
        let tree = spec
            .source_ref
            .iter()
            .map(|source| &source.url)
            .filter(|url| !url.is_empty());
        for (text, is_tree) in Vec::from_iter(
            spec.images
                .iter()
                .map(|text| (text, false))
                .chain(tree.map(|url| (url, true))),
        ) {
            let reference: ImageRef = text
                .parse()
                .map_err(|error| failed(FetchError::Name(error)))?;
            if reference.digest.is_none() {
                missing_images.push((
                    name.clone(),
                    FetchError::invalid(text, message!("seed-unpinned")),
                ));
                continue;
            }
            match direct.image(&reference).await {
                Err(error)
                    if error.is_unavailable()
                        && !is_tree
                        && !reference.registry.ends_with(".invalid") =>
                {
                    let offline = crate::fetch::Options {
                        offline: true,
                        ..fetcher.options().clone()
                    };
                    match Fetcher::new(fetcher.cache().clone(), offline)?
                        .image(&reference)
                        .await
                    {
                        Ok(image) => {
                            out_of_cache(fetcher, out, image.parts().map(|part| part.digest))
                                .await
                                .map_err(failed)?
                        }
                        Err(_) => missing_images.push((name.clone(), error)),
                    }
                }
                outcome => _ = outcome.map_err(failed)?,
            }
        }
    }
    index.files.write_dir(out).map_err(FetchError::from)?;
    Ok(Seeded {
        index,
        packages,
        missing_images,
    })
}

async fn out_of_cache(
    fetcher: &Fetcher,
    out: &Path,
    digests: impl IntoIterator<Item = Digest>,
) -> Result<(), FetchError> {
    let (out, digests) = (out.to_owned(), Vec::from_iter(digests));
    if digests.is_empty() {
        return Err(FetchError::NotFound(message!("seed-digest")));
    }
    Ok(fetcher
        .with_cache(move |cache| cache.copy_into(&out, digests))
        .await?)
}
