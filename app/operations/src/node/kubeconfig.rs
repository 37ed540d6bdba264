//! The administrator's access to a node's Kubernetes.

use std::path::Path;

use kube::config::{Kubeconfig, NamedCluster};
use serde_json::Value;
use url::Url;
use wording::{Message, bail};

use super::Node;

impl Node {
    /// A new kubeconfig, for `server` if Kubernetes is not on the node's usual port.
    pub async fn kubeconfig(&self, server: Option<Url>) -> Result<Value, Message> {
        let status = self.status().await?;
        if let Some(host) = status.control_plane {
            bail!("node-is-worker", host);
        }
        let name = status.distro;
        let server = server.map_or_else(
            || self.server(),
            |url| url.as_str().trim_end_matches('/').to_owned(),
        );
        let identity = self.administrator()?.administrator()?;
        let mut config = identity.kubeconfig(&name, &server, &self.authority);
        // The certificate cannot name an address that may change.
        config["clusters"][0]["cluster"]["tls-server-name"] = "kubernetes".into();
        Ok(config)
    }

    /// Writes one to `file`, where it replaces nothing but an earlier one for this node.
    pub async fn write_kubeconfig(&self, server: Option<Url>, file: &Path) -> Result<(), Message> {
        let config = self.kubeconfig(server).await?;
        let authority = config["clusters"][0]["cluster"]["certificate-authority-data"].as_str();
        let is_of_this_node = |named: &NamedCluster| {
            let cluster = named.cluster.as_ref();
            cluster.and_then(|cluster| cluster.certificate_authority_data.as_deref()) == authority
        };
        let is_replaceable = Kubeconfig::read_from(file)
            .is_ok_and(|old| !old.clusters.is_empty() && old.clusters.iter().all(is_of_this_node));
        if !is_replaceable && file.metadata().is_ok_and(|old| old.len() > 0) {
            bail!("node-kubeconfig-foreign", file);
        }
        Ok(userfiles::write_private(file, format!("{config:#}\n"))?)
    }
}
