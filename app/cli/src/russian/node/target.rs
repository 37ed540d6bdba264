//! Which node a command is for, and why it is believed to be that node.

use std::path::PathBuf;

use anyhow::{Context, anyhow, bail, ensure};
use builder::LocalNode;
use clap::Args;
use node::api::{ADMINISTRATORS, Client, ClientError, Pinned};
use node::layout::{API_PORT, NODE_PORT};
use node::pki::Authority;
use serde::{Deserialize, Serialize};

use crate::output;

#[derive(Args)]
pub struct Target {
    /// Адрес узла; не нужен, если узел один: запущенный здесь или уже знакомый
    #[arg(
        long = "адрес",
        visible_alias = "address",
        value_name = "ХОСТ[:ПОРТ]",
        env = "ASSNETES_NODE",
        global = true
    )]
    address: Option<String>,
    /// Отпечаток CA с экрана узла, хотя бы первые 24 знака; нужен один раз
    #[arg(
        long = "отпечаток",
        visible_alias = "fingerprint",
        value_name = "SHA256",
        global = true
    )]
    fingerprint: Option<String>,
    /// Ключ администратора; по умолчанию тот, с которым здесь собираются образы
    #[arg(
        long = "ключ-администратора",
        visible_alias = "admin-key",
        value_name = "ФАЙЛ",
        global = true
    )]
    key: Option<PathBuf>,
}

const FORMAT: u32 = 1;

/// `nodes.json`: the nodes whose fingerprints were checked.
#[derive(Serialize, Deserialize)]
struct Known {
    format: u32,
    nodes: Vec<Acquaintance>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Acquaintance {
    address: String,
    fingerprint: String,
}

impl Known {
    fn path() -> PathBuf {
        userfiles::folders::config().join("nodes.json")
    }

    fn read() -> anyhow::Result<Self> {
        let (path, nodes) = (Self::path(), Vec::new());
        if !path.exists() {
            let format = FORMAT;
            return Ok(Self { format, nodes });
        }
        let known = serde_json::from_slice::<Self>(&fs_err::read(&path)?).ok();
        known.filter(|known| known.format == FORMAT).with_context(|| {
            format!(
                "файл {} повреждён или записан более новой версией; удалите его и укажите --отпечаток",
                path.display()
            )
        })
    }

    /// A node has one address, and an address one node.
    fn remember(address: &str, fingerprint: &str) -> anyhow::Result<()> {
        let (address, fingerprint) = (address.to_owned(), fingerprint.to_owned());
        let (mut known, new) = (
            Self::read()?,
            Acquaintance {
                address,
                fingerprint,
            },
        );
        if !known.nodes.contains(&new) {
            (known.nodes)
                .retain(|old| old.address != new.address && old.fingerprint != new.fingerprint);
            known.nodes.push(new);
            userfiles::write_atomic(Self::path(), serde_json::to_vec_pretty(&known)?)?;
        }
        Ok(())
    }
}

/// A node whose certificate authority has been checked.
pub struct Node {
    pub client: Client,
    pub address: String,
    pub administrator: Authority,
    /// Its certificate authority, as PEM.
    pub authority: String,
    local: Option<LocalNode>,
    key: PathBuf,
}

fn local_address(node: &LocalNode) -> String {
    format!("127.0.0.1:{}", node.port)
}

/// Unlike a bake, this never makes a key.
pub fn open_key(key: &std::path::Path) -> anyhow::Result<Authority> {
    ensure!(
        key.is_file(),
        "нет ключа администратора {}; возьмите его с машины, где собран образ, и укажите \
         --ключ-администратора",
        key.display()
    );
    Authority::open(key, "")
}

impl Target {
    fn key(&self) -> PathBuf {
        self.key.clone().unwrap_or_else(builder::administrator_key)
    }

    pub fn administrator(&self) -> anyhow::Result<Authority> {
        open_key(&self.key())
    }

    pub async fn find(&self) -> anyhow::Result<Node> {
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
            ClientError::OtherNode if self.fingerprint.is_some() => anyhow!(
                "отпечаток не сходится: по адресу {address} отвечает другой узел или посредник; \
                 сверьте адрес и строку CA на экране узла"
            ),
            ClientError::OtherNode if here.is_none() && local.is_none() => anyhow!(
                "узел {address} ещё не знаком; укажите --отпечаток из строки CA на его экране"
            ),
            other => explain(other, &address, &self.key()),
        })?;
        let mut node = Node {
            client: first,
            key: self.key(),
            address,
            administrator,
            authority,
            local,
        };
        node.expect(&fingerprint)?;
        Ok(node)
    }
}

fn client(
    administrator: &Authority,
    address: &str,
    believed: Vec<String>,
) -> anyhow::Result<Client> {
    let identity = administrator.client("administrator", Some(ADMINISTRATORS))?;
    Client::new(address, Pinned::new(believed), &identity)
}

impl Node {
    /// From now on only this authority is believed at the node's address.
    pub fn expect(&mut self, fingerprint: &str) -> anyhow::Result<()> {
        self.client = client(
            &self.administrator,
            &self.address,
            vec![fingerprint.to_owned()],
        )?;
        match self.local {
            Some(_) => Ok(()),
            None => Known::remember(&self.address, fingerprint),
        }
    }

    /// The address of Kubernetes' API.
    pub fn server(&self) -> String {
        let host = self.address.rsplit_once(':').map_or("", |(host, _)| host);
        let port = self.local.as_ref().map_or(API_PORT, |local| local.api_port);
        format!("https://{host}:{port}")
    }

    /// Awaits a call, and puts its failure into words.
    pub async fn ask<T>(
        &self,
        call: impl Future<Output = Result<T, ClientError>>,
    ) -> anyhow::Result<T> {
        (call.await).map_err(|error| explain(error, &self.address, &self.key))
    }
}

pub fn forget(address: &str) -> anyhow::Result<()> {
    let (address, mut known) = (with_port(address)?, Known::read()?);
    let before = known.nodes.len();
    known.nodes.retain(|node| node.address != address);
    ensure!(
        known.nodes.len() < before,
        "узла {address} нет среди знакомых"
    );
    userfiles::write_atomic(Known::path(), serde_json::to_vec_pretty(&known)?)?;
    output::note(format!("Узел {address} забыт."));
    Ok(())
}

fn explain(error: ClientError, address: &str, key: &std::path::Path) -> anyhow::Error {
    match error {
        ClientError::Unreachable(cause) => anyhow!(
            "нет связи с узлом {address}: {cause}; проверьте, что он включён, и сверьте --адрес \
             с его экраном"
        ),
        ClientError::OtherNode => anyhow!(
            "по адресу {address} отвечает не тот узел, что прежде; если его заменили, укажите \
             --отпечаток из строки CA на его экране"
        ),
        ClientError::NotAdministrator => anyhow!(
            "узел {address} не признаёт ключ {}; укажите в --ключ-администратора тот, с которым \
             собран его образ или диск настроек",
            key.display()
        ),
        ClientError::Refused(cause) => anyhow!("узел отказал: {cause}"),
        other => other.into(),
    }
}

fn the_only(locals: &[LocalNode], known: &[Acquaintance]) -> anyhow::Result<String> {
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
        [] => bail!(
            "здесь не запущен ни один узел, и знакомых нет; укажите --адрес и --отпечаток с экрана узла"
        ),
        _ => {
            let lines = all
                .iter()
                .map(|(address, about)| format!("\n  --адрес {address}  {about}"));
            bail!(
                "узлов несколько; выберите один:{}",
                String::from_iter(lines)
            )
        }
    }
}

/// The screen shows an address with its network's length, which is dropped.
fn with_port(typed: &str) -> anyhow::Result<String> {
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
    address.with_context(|| format!("«{typed}» — не адрес; пример: --адрес 192.168.1.20"))
}

fn fingerprint(typed: &str) -> anyhow::Result<String> {
    let lower = typed.trim().to_lowercase();
    let digits = lower
        .trim_start_matches("sha256")
        .replace([' ', ':', '-'], "");
    ensure!(
        digits.chars().all(|c| c.is_ascii_hexdigit())
            && (Pinned::FEWEST_DIGITS..=64).contains(&digits.len()),
        "в отпечатке должно быть от {} до 64 знаков 0–9 и a–f, как в строке CA на экране узла",
        Pinned::FEWEST_DIGITS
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
