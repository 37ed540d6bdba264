//! What the node keeps for itself under `/var`: its name and its keys.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use protocol::LastBackup;
use protocol::pki::Authority;
use wording::{Context, Message, ensure, message};

use crate::cluster_networks::{CONTROL_PLANE, ClusterNetworks};
use crate::worker::Worker;

/// The second is that of a cluster with networks of its own, which the first release would ignore.
pub const FORMATS: [u32; 2] = [1, 2];
/// Under `/var`.
pub const LAST_BACKUP: &str = "lib/node/last-backup.json";
/// Beside `state.json`. No backup holds it.
const INSTALLATION: &str = "installation";
/// Marks, as empty files beside `state.json`.
pub const FOUNDED: &str = "founded";
pub const KEYS_LOST: &str = "keys-lost";
/// A mark in etcd's own folder, so that it goes with the database when a backup replaces that.
const FOUNDING: &str = "founding";

/// `state.json`, written once, on the first boot.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    format: u32,
    /// The node's name in the cluster. Volumes are tied to it.
    pub name: String,
    pub machine_id: String,
    /// Signs the tokens of service accounts.
    pub token_key: String,
    /// Encrypts Secrets in etcd.
    pub secrets_key: String,
    #[serde(default)]
    pub networks: ClusterNetworks,
}

pub struct State {
    folder: PathBuf,
    /// A worker has the name and the networks of its ticket here.
    pub record: Record,
    pub worker: Option<Worker>,
    /// A worker keeps its own, by which its API is known.
    pub cluster_ca: Authority,
    /// Vouches for the API server to aggregated APIs.
    pub proxy_ca: Authority,
}

/// How the boot before this one ended.
#[derive(Debug, PartialEq, Eq)]
pub enum LastBoot {
    CleanOrNone,
    Cut,
}

/// What a repair of the disk has taken from a cluster, if anything. Made anew, it would give a node
/// that looks well and has lost its data. Ask before the state is opened.
pub fn loss(var: &Path) -> io::Result<Option<Message>> {
    let (folder, has_data) = (var.join("lib/node"), var.join("lib/etcd/member").exists());
    if has_data && !folder.join("state.json").exists() {
        userfiles::write_atomic(folder.join(KEYS_LOST), "")?;
    }
    Ok(if folder.join(KEYS_LOST).exists() {
        Some(message!("state-keys-lost"))
    } else if !has_data && folder.join(FOUNDED).exists() {
        Some(message!("state-database-lost"))
    } else {
        None
    })
}

/// The last backup that is known to be whole.
pub fn last_backup(var: &Path) -> Option<LastBackup> {
    serde_json::from_slice(&std::fs::read(var.join(LAST_BACKUP)).ok()?).ok()
}

pub fn note_backup(var: &Path, backup: &LastBackup) -> io::Result<()> {
    userfiles::write_atomic(var.join(LAST_BACKUP), serde_json::to_vec(backup)?)
}

/// Tells this machine from another that was restored from its backup, and so has its name and keys.
pub fn installation() -> io::Result<String> {
    fs_err::read_to_string(Path::new(crate::layout::STATE).join(INSTALLATION))
}

/// Those of this node's cluster, once it is made.
pub fn networks() -> Option<ClusterNetworks> {
    if let Some(worker) = crate::worker::current() {
        return worker.ticket.networks.parse().ok();
    }
    let text = std::fs::read(Path::new(crate::layout::STATE).join("state.json"));
    Some(Record::parse(&text.ok()?).ok()?.networks)
}

pub fn format_for(networks: ClusterNetworks) -> u32 {
    FORMATS[usize::from(networks != ClusterNetworks::default())]
}

impl State {
    /// A new state takes `name`, and the networks that the settings give.
    pub fn open(folder: &Path, name: &str) -> Result<Self, Message> {
        let path = folder.join("state.json");
        let mut record = match fs_err::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let record = Record::generate(name, ClusterNetworks::current())?;
                userfiles::write_private(
                    &path,
                    serde_json::to_vec_pretty(&record).map_err(Message::quote)?,
                )?;
                record
            }
            text => Record::parse(&text?).context(|| Message::verbatim(path.display()))?,
        };
        if !folder.join(INSTALLATION).exists() {
            let mut random = [0; 16];
            getrandom::fill(&mut random).map_err(Message::quote)?;
            userfiles::write_atomic(folder.join(INSTALLATION), hex::encode(random))?;
        }
        let worker = Worker::read(&folder.join("../.."))?;
        if let Some(Worker { ticket, .. }) = &worker {
            (record.name, record.networks) = (ticket.name.clone(), ticket.networks.parse()?);
        }
        Ok(Self {
            worker,
            cluster_ca: Authority::open(&folder.join("cluster-ca.pem"), "cluster CA")?,
            proxy_ca: Authority::open(&folder.join("proxy-ca.pem"), "front proxy CA")?,
            folder: folder.to_owned(),
            record,
        })
    }

    /// That of the node that this process runs on, which has booted.
    pub fn current() -> Result<Self, Message> {
        Self::open(Path::new(crate::layout::STATE), "")
    }

    /// The node's place in its cluster.
    pub fn number(&self) -> u8 {
        self.worker
            .as_ref()
            .map_or(CONTROL_PLANE, |worker| worker.ticket.number)
    }

    pub fn inner_address(&self) -> std::net::Ipv4Addr {
        self.record.networks.inner_address(self.number())
    }

    pub fn begin_boot(&self) -> io::Result<LastBoot> {
        let mark = self.folder.join("running");
        if mark.exists() {
            return Ok(LastBoot::Cut);
        }
        userfiles::write_atomic(mark, "").map(|()| LastBoot::CleanOrNone)
    }

    /// etcd makes its log before it notes its own membership, and never recovers from a cut between
    /// the two. So a database in `etcd` that no boot has yet served is begun again.
    pub fn ready_database(&self, etcd: &Path) -> io::Result<()> {
        let (member, mark) = (etcd.join("member"), etcd.join(FOUNDING));
        if !member.exists() {
            fs_err::create_dir_all(etcd)?;
            fs_err::set_permissions(etcd, PermissionsExt::from_mode(0o700))?;
            userfiles::write_atomic(mark, "")
        } else if mark.exists() && !self.folder.join(FOUNDED).exists() {
            fs_err::remove_dir_all(member)
        } else {
            Ok(())
        }
    }

    /// Notes that etcd has a cluster, which it has flushed to the disk.
    pub fn founded(&self, etcd: &Path) -> io::Result<()> {
        if etcd.join(FOUNDING).exists() {
            fs_err::remove_file(etcd.join(FOUNDING))?;
            fs_err::File::open(etcd)?.sync_all()?;
        }
        userfiles::write_atomic(self.folder.join(FOUNDED), "")
    }

    /// Call it once everything else is on the disk.
    pub fn end_boot(&self) -> io::Result<()> {
        fs_err::remove_file(self.folder.join("running"))
    }
}

impl Record {
    fn generate(name: &str, networks: ClusterNetworks) -> Result<Self, Message> {
        let mut random = [0; 48];
        getrandom::fill(&mut random).map_err(Message::quote)?;
        Ok(Self {
            format: format_for(networks),
            networks,
            name: name.to_owned(),
            machine_id: hex::encode(&random[..16]),
            token_key: protocol::pki::new_key()
                .map_err(Message::quote)?
                .serialize_pem(),
            secrets_key: BASE64_STANDARD.encode(&random[16..]),
        })
    }

    fn parse(text: &[u8]) -> Result<Self, Message> {
        let value: serde_json::Value = serde_json::from_slice(text).map_err(Message::quote)?;
        let format = &value["format"];
        let is_known = FORMATS.iter().any(|known| *format == *known);
        ensure!(is_known, "state-newer", format, known = FORMATS[1]);
        serde_json::from_value(value).map_err(Message::quote)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_keeps_its_name_and_keys_and_notices_a_power_cut() {
        let dir = tempfile::tempdir().unwrap();
        let first = State::open(dir.path(), "first").unwrap();
        assert_eq!(first.begin_boot().unwrap(), LastBoot::CleanOrNone);
        let second = State::open(dir.path(), "renamed").unwrap();
        assert_eq!(second.begin_boot().unwrap(), LastBoot::Cut);
        assert_eq!(second.record.name, "first");
        assert_eq!(second.record.secrets_key, first.record.secrets_key);
        second.end_boot().unwrap();
        assert_eq!(second.begin_boot().unwrap(), LastBoot::CleanOrNone);
    }

    #[test]
    fn lost_keys_or_a_lost_database_are_noticed_on_every_boot() {
        let var = tempfile::tempdir().unwrap();
        let (var, path) = (var.path(), |name: &str| var.path().join("lib").join(name));
        assert_eq!(loss(var).unwrap(), None);
        let state = State::open(&path("node"), "a").unwrap();
        assert_eq!(loss(var).unwrap(), None);
        state.founded(&path("etcd")).unwrap();
        assert!(loss(var).unwrap().unwrap().to_string().contains("database"));
        std::fs::create_dir_all(path("etcd/member")).unwrap();
        assert_eq!(loss(var).unwrap(), None);
        std::fs::remove_file(path("node/state.json")).unwrap();
        for _ in 0..2 {
            assert!(loss(var).unwrap().unwrap().to_string().contains("keys"));
            State::open(&path("node"), "a").unwrap();
        }
    }

    #[test]
    fn only_a_database_that_has_never_served_is_begun_again() {
        let var = tempfile::tempdir().unwrap();
        let (etcd, member) = (var.path().join("etcd"), var.path().join("etcd/member"));
        let [first, fresh] =
            ["a", "b"].map(|node| State::open(&var.path().join(node), node).unwrap());
        let survives = |state: &State| {
            std::fs::create_dir_all(&member).unwrap();
            state.ready_database(&etcd).unwrap();
            member.exists()
        };
        first.ready_database(&etcd).unwrap();
        assert!(!survives(&first) && !survives(&first));
        first.founded(&etcd).unwrap();
        // The fresh node has had it restored from a backup.
        assert!(survives(&first) && survives(&fresh));
    }

    #[test]
    fn only_a_state_with_other_networks_is_closed_to_the_first_release() {
        let stored = |networks| serde_json::json!(Record::generate("a", networks).unwrap());
        let parsed = |state: &serde_json::Value| {
            let record = Record::parse(state.to_string().as_bytes()).unwrap();
            (record.format, record.networks)
        };
        let other = "172.30.0.0/16,172.31.0.0/16".parse().unwrap();
        assert_eq!(parsed(&stored(other)), (2, other));
        let mut old = stored(ClusterNetworks::default());
        old.as_object_mut().unwrap().remove("networks");
        assert_eq!(parsed(&old).0, 1);
        assert_eq!(parsed(&old).1.to_string(), "10.200.0.0/16,10.201.0.0/16");
    }

    #[test]
    fn a_newer_state_is_refused_and_left_alone() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("state.json"), r#"{"format": 3}"#).unwrap();
        let error = format!("{:#}", State::open(dir.path(), "a").err().unwrap());
        assert!(error.contains("boot a newer image"), "{error}");
        assert_eq!(dir.path().read_dir().unwrap().count(), 1);
    }
}
