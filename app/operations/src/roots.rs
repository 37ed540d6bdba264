//! Writing roots of trust.

use std::path::PathBuf;

use jiff::SignedDuration;
use pricelist::publish;
use signing::{RoleChange, RootChange, SignedRoot};
use wording::{Message, ensure, message};

use crate::keys::public_keys;

/// The next version of a root. What is not given stays as it was.
pub struct NextRoot {
    /// The root that it follows, unless it is the first.
    pub current: Option<PathBuf>,
    pub root_keys: Vec<PathBuf>,
    pub root_threshold: Option<usize>,
    pub index_keys: Vec<PathBuf>,
    pub index_threshold: Option<usize>,
    pub life: SignedDuration,
    /// Each team with the globs of its packages, between commas.
    pub delegate: Vec<(String, String)>,
    pub delegate_keys: Vec<(String, PathBuf)>,
    pub delegate_thresholds: Vec<(String, usize)>,
    pub undelegate: Vec<String>,
    /// By default `root.yaml` for the first, then `root-N.yaml`.
    pub output: Option<PathBuf>,
}

impl NextRoot {
    /// Writes it unsigned, over no file but the current root's.
    pub fn write(self) -> Result<(PathBuf, SignedRoot), Message> {
        let previous = match &self.current {
            Some(file) => Some(SignedRoot::parse(userfiles::read_text(file)?.as_bytes())?.signed),
            None => None,
        };
        let has_keys = !self.root_keys.is_empty() && !self.index_keys.is_empty();
        ensure!(previous.is_some() || has_keys, "root-needs-keys");
        let expires = publish::source_date()?.checked_add(self.life);
        let expires = expires.map_err(|_| message!("root-too-late"))?;
        let root = self.change()?.apply(previous.as_ref(), expires)?;
        let file = self.output.unwrap_or_else(|| match root.signed.version {
            1 => "root.yaml".into(),
            version => format!("root-{version}.yaml").into(),
        });
        let is_free = !file.exists() || Some(&file) == self.current.as_ref();
        ensure!(is_free, "root-file-exists", file);
        userfiles::write_atomic(&file, root.to_file())?;
        Ok((file, root))
    }

    fn change(&self) -> Result<RootChange, Message> {
        let globs = |(team, globs): &(String, String)| {
            let globs = globs.split(',').map(|glob| glob.trim().to_owned());
            (team.clone(), globs.collect())
        };
        let mut change = RootChange {
            root: RoleChange {
                keys: public_keys(&self.root_keys)?,
                threshold: self.root_threshold,
            },
            index: RoleChange {
                keys: public_keys(&self.index_keys)?,
                threshold: self.index_threshold,
            },
            delegate: self.delegate.iter().map(globs).collect(),
            undelegate: self.undelegate.clone(),
            ..RootChange::default()
        };
        for (team, file) in &self.delegate_keys {
            let role = change.delegates.entry(team.clone()).or_default();
            role.keys.push(publish::read_public_key(file)?);
        }
        for (team, threshold) in &self.delegate_thresholds {
            change.delegates.entry(team.clone()).or_default().threshold = Some(*threshold);
        }
        Ok(change)
    }
}
