//! What the publishing commands of both programs share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use jiff::SignedDuration;
use pricelist::fetch::Fetcher;
use pricelist::publish::{self, Destination, Published, Signer};
use signing::PrivateKey;

pub use operations::{Network, compiler, own_layer};

/// Private keys from files, and from environment variables that hold their PEM.
pub fn private_keys(files: &[PathBuf], variables: &[String]) -> anyhow::Result<Vec<PrivateKey>> {
    let mut keys = files
        .iter()
        .map(|file| publish::read_private_key(file))
        .collect::<Result<Vec<_>, _>>()?;
    for name in variables {
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            bail!("give the name of the variable that holds the key, not the key itself");
        }
        let pem = std::env::var(name).ok().filter(|pem| !pem.is_empty());
        let pem = pem.with_context(|| {
            format!("the variable {name} is not set; it must hold the text of a .key file")
        })?;
        keys.push(PrivateKey::from_pem(&pem).with_context(|| format!("the variable {name}"))?);
    }
    Ok(keys)
}

pub fn public_keys(files: &[PathBuf]) -> anyhow::Result<Vec<signing::PublicKey>> {
    Ok(files
        .iter()
        .map(|file| publish::read_public_key(file))
        .collect::<Result<_, _>>()?)
}

/// Who signs, in either program's flags.
pub struct Signing<'a> {
    pub key_files: &'a [PathBuf],
    pub key_variables: &'a [String],
    pub previous_keys: &'a [PathBuf],
    pub roots: &'a [PathBuf],
    pub life: Option<SignedDuration>,
}

impl Signing<'_> {
    /// A signer with the keys that were named, which may be none.
    pub fn named(&self) -> anyhow::Result<Signer> {
        let root = |file| userfiles::read_text(file).map(String::into_bytes);
        Ok(Signer {
            keys: private_keys(self.key_files, self.key_variables)?,
            previous_keys: public_keys(self.previous_keys)?,
            roots: self.roots.iter().map(root).collect::<Result<_, _>>()?,
            life: self.life,
            ..Signer::default()
        })
    }

    /// With no key named, the user's local key signs; then its public file is returned too.
    pub fn or_local(&self) -> anyhow::Result<(Signer, Option<PathBuf>)> {
        let signer = self.named()?;
        if !signer.keys.is_empty() {
            return Ok((signer, None));
        }
        let (key, public) = publish::local_key()?;
        Ok((
            Signer {
                keys: vec![key],
                ..signer
            },
            Some(public),
        ))
    }
}

/// What is to be published, in either program's flags.
pub struct Edition {
    /// With none, the index is only signed again.
    pub recipes: Option<PathBuf>,
    pub renew: bool,
    pub skip: Vec<String>,
    pub next_build: bool,
    pub leave_images: bool,
}

impl Edition {
    /// The two verbs begin the lines of progress.
    pub async fn publish(
        self,
        fetcher: &Fetcher,
        to: &Destination,
        signer: Signer,
        [downloading, building]: [&'static str; 2],
    ) -> Result<Published, publish::PublishError> {
        let options = publish::Options {
            signer: Signer {
                renew: self.renew,
                ..signer
            },
            own: own_layer().ok(),
            compiler: compiler(),
            components: components(downloading),
            skip: self.skip,
            next_build: self.next_build,
            leave_images: self.leave_images,
            progress: Some(Arc::new(move |what| {
                crate::output::note(format!("{building} {what}"))
            })),
            ..publish::Options::default()
        };
        match &self.recipes {
            Some(recipes) => publish::publish(fetcher, recipes, to, &options).await,
            None => publish::renew(fetcher, to, &options.signer).await,
        }
    }
}

/// Reads `720h`, `1h30m` or `30d`.
pub fn life(text: &str) -> Result<SignedDuration, String> {
    let days = text
        .strip_suffix(['d', 'д'])
        .and_then(|days| days.parse::<u16>().ok());
    let life = days
        .map(|days| SignedDuration::from_hours(24 * i64::from(days)))
        .or_else(|| text.parse().ok());
    let seconds = life
        .map(|life| life.as_secs())
        .filter(|seconds| *seconds > 0);
    seconds
        .map(SignedDuration::from_secs)
        .ok_or_else(|| "write a length of time such as 720h or 30d".into())
}

pub fn destination(to: &str, base_url: Option<&str>) -> anyhow::Result<Destination> {
    match to.parse()? {
        Destination::Directory { path, .. } => Ok(Destination::Directory {
            path,
            base_url: base_url.map(str::to_owned),
        }),
        _ if base_url.is_some() => {
            bail!("--base-url is for a folder; a registry has its own address")
        }
        registry => Ok(registry),
    }
}

/// The address that a subscriber on this machine can use: the folder itself, if it has no other.
pub fn address(published: &Published, to: &Destination) -> String {
    match to {
        Destination::Directory { path, .. }
            if published.url.starts_with(pricelist::recipe::NO_ADDRESS) =>
        {
            local_address(path).unwrap_or(published.url.clone())
        }
        _ => published.url.clone(),
    }
}

fn local_address(path: &Path) -> Option<String> {
    Some(
        url::Url::from_file_path(path.canonicalize().ok()?.join("index.yaml"))
            .ok()?
            .into(),
    )
}

pub fn as_json(published: &Published) -> serde_json::Value {
    serde_json::json!({
        "url": published.url,
        "added": published.added,
        "unchanged": published.unchanged,
        "expires": published.expires,
        "warnings": published.warnings,
    })
}

/// Rows of package, version, build and one of two words.
pub fn rows(published: &Published, [added, unchanged]: [&str; 2]) -> Vec<Vec<String>> {
    let all = published
        .added
        .iter()
        .map(|one| (one, added))
        .chain(published.unchanged.iter().map(|one| (one, unchanged)));
    let mut rows = Vec::from_iter(all.map(|(one, word)| {
        vec![
            one.package.clone(),
            one.version.clone(),
            one.build.to_string(),
            word.to_owned(),
        ]
    }));
    rows.sort_by(|a, b| a[0].cmp(&b[0]));
    rows
}

/// The cache of Debian's and conda-forge's packages, which says what it downloads.
pub fn components(verb: &'static str) -> components::Cache {
    components::Cache::default()
        .with_progress(move |what| crate::output::note(format!("{verb} {what}")))
}
