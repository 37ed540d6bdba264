//! The copy of the price list that an image carries: the signed index, and the charts and
//! container images of all that the node will buy. Every byte is verified on the way in.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use node::baked::Purchase;
use pricelist::archive::unpack_chart;
use pricelist::fetch::{Fetcher, Location};
use pricelist::image::ImageRef;
use pricelist::recipe::NO_ADDRESS;
use pricelist::seed::{Chosen, Seeded, Wanted, seed};
use pricelist::{BlobCache, Index};
use signing::{PublicKey, Trust};
use wording::{Context, Message, Worded, bail, message};

/// A published price list, and what to do without.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PriceList {
    /// Its folder or URL.
    pub from: String,
    /// The publisher's key, or the keys of its first root of trust.
    pub signer: Signer,
    /// Requirements that the node does not buy.
    pub without: Vec<String>,
    /// The same, for packages that could not be published, and so may be unknown to the index.
    pub unpublished: Vec<String>,
    /// Whether to go without a package whose images cannot be had, rather than fail.
    pub skip_unavailable: bool,
}

/// Whom the node believes about its price list.
#[derive(Debug, Clone)]
pub enum Signer {
    /// This key alone. To replace it takes a new image.
    Key(PublicKey),
    /// Whoever the newest root of trust names, if `threshold` of these keys signed the first.
    Root {
        /// The first root's keys, each once.
        keys: Vec<PublicKey>,
        /// From 1 to their number.
        threshold: usize,
    },
}

impl Signer {
    fn trust(&self) -> Trust {
        match self.clone() {
            Self::Key(key) => Trust::Keys(vec![key]),
            Self::Root { keys, threshold } => Trust::Root { keys, threshold },
        }
    }
}

/// A package that could not be had.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LeftOut {
    /// Its name.
    pub package: String,
    /// Why.
    pub cause: Message,
}

pub struct Copied {
    pub purchase: Purchase,
    pub packages: Vec<Chosen>,
    pub left_out: Vec<LeftOut>,
    /// When the index was signed. It was unexpired at the bake, and so it was then.
    pub time: Timestamp,
    signer: Signer,
}

/// What the addons see as `Параметры`.
pub fn parameters(address: &str, signer: &Signer) -> BTreeMap<String, String> {
    let mut parameters = vec![("Адрес", address.to_owned())];
    match signer {
        Signer::Key(key) => parameters.push(("Ключ", key.to_pem())),
        Signer::Root { keys, threshold } => {
            let keys = Vec::from_iter(keys.iter().map(PublicKey::to_pem)).join(",");
            parameters.extend([("КорневыеКлючи", keys), ("Порог", threshold.to_string())]);
        }
    }
    let owned = |(name, value): (&str, String)| (name.to_owned(), value);
    parameters.into_iter().map(owned).collect()
}

impl Copied {
    pub fn parameters(&self) -> BTreeMap<String, String> {
        parameters(&self.purchase.url, &self.signer)
    }
}

impl PriceList {
    /// The whole of the price list at `from`.
    pub fn new(from: String, signer: Signer) -> Self {
        Self {
            from,
            signer,
            without: Vec::new(),
            unpublished: Vec::new(),
            skip_unavailable: false,
        }
    }

    pub(crate) async fn copy(
        &self,
        fetcher: &Fetcher,
        distro: &str,
        out: &Path,
    ) -> Result<Copied, Message> {
        let package = format!("kuberoot-{distro}");
        let mut wanted = Wanted {
            variant: None,
            packages: vec![package.clone()],
            ignore: [self.without.as_slice(), &self.unpublished].concat(),
        };
        let (trust, now) = (self.signer.trust(), Timestamp::now());
        let mut left_out = Vec::new();
        let seeded = loop {
            let seeded = seed(fetcher, &self.from, &trust, now, &wanted, out).await;
            let seeded = seeded.context(|| message!("price-list-refused"))?;
            let Some((package, cause)) = seeded.missing_images.first() else {
                break seeded;
            };
            if !self.skip_unavailable || wanted.ignore.contains(package) {
                bail!("price-list-unavailable", package, cause);
            }
            wanted.ignore.push(package.clone());
            left_out.push(LeftOut {
                package: package.clone(),
                cause: cause.message(),
            });
        };
        check_names(&self.without, &seeded.index.index)?;
        Ok(Copied {
            purchase: Purchase {
                url: self.address(&seeded)?,
                package,
                without: wanted.ignore,
                images: first_images(&seeded, out)?,
            },
            packages: seeded.packages.clone(),
            time: seeded
                .index
                .index
                .generated
                .map_or(now, |signed| signed.min(now)),
            signer: self.signer.clone(),
            left_out,
        })
    }

    /// The address that the node follows. A folder's is the one that it was published for.
    fn address(&self, seeded: &Seeded) -> Result<String, Message> {
        let location = self.from.parse::<Location>()?;
        if !matches!(&location, Location::Url(url) if url.scheme() == "file") {
            // It displays without a password, and an image holds no secret.
            return Ok(location.to_string());
        }
        let base = seeded.packages.iter().find_map(|chosen| {
            let folder = format!("/charts/{}", chosen.name);
            chosen
                .spec
                .charts()
                .find_map(|chart| chart.repository.strip_suffix(&folder))
        });
        Ok(format!("{}/index.yaml", base.unwrap_or(NO_ADDRESS)))
    }
}

/// The images that the charts' own pods run. The rest are for an operator to use later, or never.
fn first_images(seeded: &Seeded, seed: &Path) -> Result<Vec<ImageRef>, Message> {
    let (blobs, mut found) = (BlobCache::new(seed), Vec::new());
    for Chosen { spec, .. } in &seeded.packages {
        let mut texts = Vec::new();
        for pin in spec.charts().filter_map(|chart| chart.pin().ok()?) {
            let files = blobs.read(&pin)?.and_then(|tgz| unpack_chart(&tgz).ok());
            let files = files.into_iter().flat_map(BTreeMap::into_values);
            texts.extend(files.filter_map(|file| String::from_utf8(file).ok()));
        }
        let run = (spec.images.iter()).filter(|name| texts.iter().any(|text| runs(text, name)));
        let run = run.filter_map(|name| name.parse::<ImageRef>().ok());
        found.extend(run.filter(|image| image.registry.ends_with(".invalid")));
    }
    Ok(found)
}

/// Whether YAML or JSON has `image` as the value of a field of that name.
fn runs(manifest: &str, image: &str) -> bool {
    manifest.match_indices(image).any(|(at, _)| {
        let key = manifest[..at].trim_end_matches(['"', '\'', ':', ' ']);
        key.strip_suffix("image")
            .is_some_and(|before| before.ends_with(['"', ' ', '{']))
    })
}

/// A misspelt name would quietly leave its package in.
fn check_names(without: &[String], index: &Index) -> Result<(), Message> {
    let variants = index.entries().flat_map(|(_, entry)| &entry.spec.variants);
    let required = variants.flat_map(|variant| &variant.requires);
    let required = required.flat_map(|need| [&need.package, &need.capability]);
    let known = Vec::from_iter(required.chain(index.packages.keys()));
    match without.iter().find(|name| !known.contains(name)) {
        None => Ok(()),
        Some(name) => match userfiles::nearest(name, known) {
            Some(near) => bail!("price-list-unknown-near", name, near),
            None => bail!("price-list-unknown", name),
        },
    }
}
