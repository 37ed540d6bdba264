//! The clusters that this user can open: the kubeconfig's contexts, and the nodes that none of them names.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use cluster::connect::{self, Endpoint, Options};
use wording::{Context, Message, message};

use crate::node::{self, Node, Target};

#[derive(Debug, Clone)]
pub struct KnownCluster {
    /// The context's name, or else the node's address.
    pub name: String,
    pub server: String,
    pub is_current: bool,
    /// The address of its node's own API, if it is an appliance that this user knows.
    pub node: Option<String>,
    credentials: Credentials,
}

#[derive(Debug, Clone)]
enum Credentials {
    /// The context of this name, in this kubeconfig or the usual one.
    Context(Option<PathBuf>),
    /// The kubeconfig that a launcher has written.
    Launcher(PathBuf),
    /// Those that the administrator's key makes.
    Key,
}

fn fingerprint(cluster: &kube::config::Cluster) -> Option<String> {
    let pem = BASE64_STANDARD
        .decode(cluster.certificate_authority_data.as_ref()?)
        .ok()?;
    protocol::pki::fingerprint_of_pem(&String::from_utf8(pem).ok()?).ok()
}

/// `chosen` has the kubeconfig, and the context that stands for its current one.
pub fn all(chosen: Options<'_>) -> Result<Vec<KnownCluster>, Message> {
    let config = connect::read_kubeconfig(chosen.kubeconfig)?.unwrap_or_default();
    let (nodes, mut all) = (node::listed()?, Vec::new());
    for context in &config.contexts {
        let name = context.context.as_ref().map(|it| &it.cluster);
        let cluster = config.clusters.iter().find(|it| Some(&it.name) == name);
        let cluster = cluster
            .and_then(|it| it.cluster.clone())
            .unwrap_or_default();
        let (fingerprint, server) = (fingerprint(&cluster), cluster.server.unwrap_or_default());
        // A node that was restored from another's backup has the same authority.
        let mut alike = Vec::from_iter(
            nodes
                .iter()
                .filter(|it| Some(&it.fingerprint) == fingerprint.as_ref()),
        );
        alike.retain(|node| node.server == server);
        let node = alike.first().filter(|_| alike.len() == 1);
        all.push(KnownCluster {
            is_current: chosen.context.or(config.current_context.as_deref()) == Some(&context.name),
            name: context.name.clone(),
            node: node.map(|node| node.address.clone()),
            credentials: Credentials::Context(chosen.kubeconfig.map(Path::to_owned)),
            server,
        });
    }
    all.sort_by(|one, other| one.name.cmp(&other.name));
    for node in nodes {
        if all
            .iter()
            .all(|known| known.node.as_ref() != Some(&node.address))
        {
            all.push(KnownCluster {
                name: node.address.clone(),
                server: node.server,
                is_current: false,
                node: Some(node.address),
                credentials: (node.kubeconfig).map_or(Credentials::Key, Credentials::Launcher),
            });
        }
    }
    Ok(all)
}

impl KnownCluster {
    /// Whether only [`node::forget`] stands between it and leaving the list.
    pub fn is_remembered_node(&self) -> bool {
        matches!(self.credentials, Credentials::Key)
    }

    pub async fn find_node(&self) -> Result<Node, Message> {
        let address =
            (self.node.clone()).context(|| message!("connect-no-node", name = self.name))?;
        let target = Target {
            address: Some(address),
            ..Target::default()
        };
        target.find().await
    }

    /// The server's warnings are dropped.
    pub async fn connect(&self) -> Result<(kube::Client, Endpoint), Message> {
        let mut options = Options::default();
        match &self.credentials {
            Credentials::Context(file) => {
                (options.kubeconfig, options.context) = (file.as_deref(), Some(&*self.name));
            }
            Credentials::Launcher(file) => options.kubeconfig = Some(file),
            Credentials::Key => {
                let kubeconfig = self.find_node().await?.kubeconfig(None).await?;
                return Ok(connect::issued(&kubeconfig).await?);
            }
        }
        let client = connect::client(options, |_| {}).await?;
        Ok((client, connect::endpoint(options).await?))
    }
}
