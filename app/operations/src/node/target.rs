//! Which node a command is for, and why it is believed to be that node.

use std::path::PathBuf;

use protocol::api::{API_PORT, NODE_PORT};
use protocol::pki::{Authority, administrator_key};
use protocol::{Caller, Client, ClientError, LocalNode, Pinned};
use serde::{Deserialize, Serialize};
use wording::{Context, Message, bail, ensure, message};

/// What the user has said of a node. With nothing, it is the only one that runs here or is known.
#[derive(Default)]
pub struct Target {
    /// `HOST` or `HOST:PORT`.
    pub address: Option<String>,
    /// Of the node's certificate authority, as it is copied from the screen.
    pub fingerprint: Option<String>,
    /// The administrator's key, if it is not the user's own.
    pub key: Option<PathBuf>,
}

const FORMAT: u32 = 1;

/// `nodes.json`: the nodes whose fingerprints were checked.
#[derive(Serialize, Deserialize)]
struct Known {
    format: u32,
    nodes: Vec<KnownNode>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct KnownNode {
    address: String,
    fingerprint: String,
}

impl Known {
    fn path() -> PathBuf {
        userfiles::folders::config().join("nodes.json")
    }

    fn read() -> Result<Self, Message> {
        let (path, nodes) = (Self::path(), Vec::new());
        if !path.exists() {
            let format = FORMAT;
            return Ok(Self { format, nodes });
        }
        let known = serde_json::from_slice::<Self>(&fs_err::read(&path)?).ok();
        known
            .filter(|known| known.format == FORMAT)
            .context(|| message!("node-known-damaged", path))
    }

    fn write(&self) -> std::io::Result<()> {
        userfiles::write_atomic(Self::path(), serde_json::to_vec_pretty(self)?)
    }

    /// A node has one address, and an address one node.
    fn remember(address: &str, fingerprint: &str) -> Result<(), Message> {
        let (address, fingerprint) = (address.to_owned(), fingerprint.to_owned());
        let (mut known, new) = (
            Self::read()?,
            KnownNode {
                address,
                fingerprint,
            },
        );
        if !known.nodes.contains(&new) {
            (known.nodes)
                .retain(|old| old.address != new.address && old.fingerprint != new.fingerprint);
            known.nodes.push(new);
            known.write()?;
        }
        Ok(())
    }
}

/// A node whose certificate authority has been checked.
pub struct Node {
    pub(super) client: Client,
    pub address: String,
    /// None for a person who has only a token.
    pub(super) administrator: Option<Authority>,
    /// Its certificate authority, as PEM.
    pub(super) authority: String,
    pub(super) reached: Reached,
}

pub(super) enum Reached {
    /// From a user's machine, where the key is this file, and where the node may also run.
    FromOutside {
        key: PathBuf,
        local: Option<LocalNode>,
    },
    FromItsPod,
}

fn local_address(node: &LocalNode) -> String {
    format!("127.0.0.1:{}", node.port)
}

/// Unlike a bake, this never makes a key.
pub fn open_key(key: &std::path::Path) -> Result<Authority, Message> {
    ensure!(key.is_file(), "node-no-key", path = key);
    Authority::open(key, "")
}

impl Target {
    pub(super) fn key(&self) -> PathBuf {
        self.key.clone().unwrap_or_else(administrator_key)
    }

    pub(super) fn administrator(&self) -> Result<Authority, Message> {
        open_key(&self.key())
    }

    /// Connects, and remembers a node that does not run here.
    pub async fn find(&self) -> Result<Node, Message> {
        let (locals, known) = (LocalNode::all(), Known::read()?.nodes);
        let typed = self.fingerprint.as_deref().map(fingerprint).transpose()?;
        let address = match &self.address {
            Some(address) => with_port(address)?,
            None => the_only(&locals, &known)?,
        };
        let local = locals
            .into_iter()
            .find(|node| local_address(node) == address);
        let here = known.iter().find(|node| node.address == address);
        let believed = match (typed, &local, here) {
            (Some(typed), ..) => vec![typed],
            (None, Some(local), _) => vec![local.fingerprint.clone()],
            (None, None, Some(here)) => vec![here.fingerprint.clone()],
            // A node that has moved.
            (None, None, None) => known.iter().map(|node| node.fingerprint.clone()).collect(),
        };
        let administrator = self.administrator()?;
        let first = client(&administrator, &address, believed)?;
        let (authority, fingerprint) = first.authority().await.map_err(|error| match error {
            ClientError::OtherNode if self.fingerprint.is_some() => {
                message!("node-wrong-fingerprint", address)
            }
            ClientError::OtherNode if here.is_none() && local.is_none() => {
                message!("node-unknown", address)
            }
            other => explain(other, &address, Some(&self.key())),
        })?;
        let mut node = Node {
            client: first,
            reached: Reached::FromOutside {
                key: self.key(),
                local,
            },
            administrator: Some(administrator),
            address,
            authority,
        };
        node.expect(&fingerprint)?;
        Ok(node)
    }
}

pub(super) fn client(
    administrator: &Authority,
    address: &str,
    believed: Vec<String>,
) -> Result<Client, Message> {
    let identity = administrator.administrator()?;
    Client::new(
        address,
        Pinned::new(believed),
        Caller::Certificate(&identity),
    )
}

impl Node {
    /// What seals and opens its backups.
    pub(super) fn administrator(&self) -> Result<&Authority, Message> {
        (self.administrator.as_ref()).context(|| message!("node-needs-key"))
    }

    /// From now on only this authority is believed at the node's address.
    pub(super) fn expect(&mut self, fingerprint: &str) -> Result<(), Message> {
        // A pod ends with the node that it has known.
        let Reached::FromOutside { local, .. } = &self.reached else {
            return Ok(());
        };
        let believed = vec![fingerprint.to_owned()];
        self.client = client(self.administrator()?, &self.address, believed)?;
        match local {
            Some(_) => Ok(()),
            None => Known::remember(&self.address, fingerprint),
        }
    }

    /// The address of Kubernetes' API.
    pub(super) fn server(&self) -> String {
        match &self.reached {
            Reached::FromOutside { local, .. } => server_of(&self.address, local.as_ref()),
            Reached::FromItsPod => server_of(&self.address, None),
        }
    }

    /// Awaits a call, and puts its failure into words.
    pub(super) async fn ask<T>(
        &self,
        call: impl Future<Output = Result<T, ClientError>>,
    ) -> Result<T, Message> {
        let key = match &self.reached {
            Reached::FromOutside { key, .. } => Some(key.as_path()),
            Reached::FromItsPod => None,
        };
        call.await.map_err(|error| match error {
            ClientError::NotAdministrator if self.administrator.is_none() => {
                message!("node-not-administrator")
            }
            other => explain(other, &self.address, key),
        })
    }
}

fn server_of(address: &str, local: Option<&LocalNode>) -> String {
    let host = address.rsplit_once(':').map_or("", |(host, _)| host);
    let port = local.map_or(API_PORT, |local| local.api_port);
    format!("https://{host}:{port}")
}

pub(crate) struct Listed {
    pub address: String,
    /// The address of Kubernetes' API.
    pub server: String,
    pub fingerprint: String,
    /// Its launcher's, if it runs here.
    pub kubeconfig: Option<PathBuf>,
}

/// The nodes that run here, and then those that are known.
pub(crate) fn listed() -> Result<Vec<Listed>, Message> {
    let listed = |address: String, fingerprint, local: Option<&LocalNode>| Listed {
        fingerprint,
        server: server_of(&address, local),
        kubeconfig: local.map(|local| PathBuf::from(&local.state).join("kubeconfig")),
        address,
    };
    let (locals, known) = (LocalNode::all(), Known::read()?.nodes.into_iter());
    let running = locals
        .iter()
        .map(|it| listed(local_address(it), it.fingerprint.clone(), Some(it)));
    Ok(running
        .chain(known.map(|it| listed(it.address, it.fingerprint, None)))
        .collect())
}

/// Drops a node from the known ones, and gives its whole address.
pub fn forget(address: &str) -> Result<String, Message> {
    let (address, mut known) = (with_port(address)?, Known::read()?);
    let before = known.nodes.len();
    known.nodes.retain(|node| node.address != address);
    ensure!(known.nodes.len() < before, "node-not-among-known", address);
    known.write()?;
    Ok(address)
}

fn explain(error: ClientError, address: &str, key: Option<&std::path::Path>) -> Message {
    match (error, key) {
        (ClientError::Refused(cause), _) => message!("node-refused", cause),
        (ClientError::Unreachable(cause), Some(_)) => message!("node-unreachable", address, cause),
        (ClientError::Unreachable(cause), None) => message!("node-own-unreachable", cause),
        (ClientError::OtherNode, Some(_)) => message!("node-replaced", address),
        (ClientError::NotAdministrator, Some(key)) => message!("node-wrong-key", address, key),
        (ClientError::NotAdministrator, None) => message!("node-foreign-key"),
        (other, _) => other.into(),
    }
}

fn the_only(locals: &[LocalNode], known: &[KnownNode]) -> Result<String, Message> {
    let running = locals
        .iter()
        .map(|node| (local_address(node), node.state.as_str()));
    let checked = known
        .iter()
        .map(|node| (node.address.clone(), node.fingerprint.as_str()));
    let mut all = Vec::from_iter(running.chain(checked));
    all.sort();
    all.dedup_by(|one, other| one.0 == other.0);
    match &all[..] {
        [(address, _)] => Ok(address.clone()),
        [] => bail!("node-none"),
        _ => {
            let lines = all
                .iter()
                .map(|(address, about)| message!("node-choice", address, about));
            bail!("node-several", choices = super::indented(lines))
        }
    }
}

/// The screen shows an address with its network's length, which is dropped.
fn with_port(typed: &str) -> Result<String, Message> {
    let bare = typed.trim().trim_start_matches("https://");
    let url = url::Url::parse(&format!("node://{bare}")).ok();
    let address = url.and_then(|url| {
        let host = url
            .host_str()
            .filter(|host| !host.is_empty())?
            .to_lowercase();
        let host = if host == "localhost" {
            "127.0.0.1"
        } else {
            &host
        };
        Some(format!("{host}:{}", url.port().unwrap_or(NODE_PORT)))
    });
    address.context(|| message!("node-bad-address", typed))
}

fn fingerprint(typed: &str) -> Result<String, Message> {
    let lower = typed.trim().to_lowercase();
    let digits = lower
        .trim_start_matches("sha256")
        .replace([' ', ':', '-'], "");
    ensure!(
        digits.chars().all(|c| c.is_ascii_hexdigit())
            && (Pinned::FEWEST_DIGITS..=64).contains(&digits.len()),
        "node-bad-fingerprint",
        fewest = Pinned::FEWEST_DIGITS
    );
    Ok(format!("sha256:{digits}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_copied_from_a_screen_is_understood() {
        for (typed, address) in [
            ("10.0.2.15/24", Some("10.0.2.15:50000")),
            (" https://Node.example:443/", Some("node.example:443")),
            ("localhost:5", Some("127.0.0.1:5")),
            ("[::1]", Some("[::1]:50000")),
            ("a:b", None),
            ("", None),
        ] {
            assert_eq!(with_port(typed).ok().as_deref(), address, "{typed}");
        }
        let typed = fingerprint("SHA256:0123 4567 89AB CDEF 01:23:45:67").unwrap();
        assert_eq!(typed, "sha256:0123456789abcdef01234567");
        assert!(fingerprint("0123456789abcdef0123456").is_err());
        assert!(fingerprint(&"g".repeat(64)).is_err());
    }
}
