//! The appliance as one of its own pods reaches it.

use std::time::Duration;

use protocol::api::NODE_PORT;
use protocol::pki::{Authority, fingerprint_of_pem};
use protocol::{Caller, Client, ClientError, Pinned};
use wording::Message;

use super::Node;
use super::target::{Reached, client};

/// Another cluster's machine may drop what comes to the node's port.
const PATIENCE: Duration = Duration::from_secs(5);

/// The machine that this pod runs on, which need not be an appliance.
pub struct OwnNode {
    address: String,
    authority: String,
    fingerprint: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ownership {
    /// Whoever has the code on its screen may claim it.
    Unowned,
    Owned,
}

impl OwnNode {
    /// `authority` is the cluster's, as PEM.
    pub fn new(host: std::net::IpAddr, authority: String) -> Result<Self, Message> {
        Ok(Self {
            address: std::net::SocketAddr::new(host, NODE_PORT).to_string(),
            fingerprint: fingerprint_of_pem(&authority)?,
            authority,
        })
    }

    /// Nothing, unless it answers as an appliance does.
    pub async fn ownership(&self) -> Option<Ownership> {
        let client = self.client(Caller::Anyone).ok()?;
        match tokio::time::timeout(PATIENCE, client.status()).await.ok()? {
            Err(ClientError::NotAdministrator) => Some(Ownership::Owned),
            Err(ClientError::Refused(_)) => Some(Ownership::Unowned),
            _ => None,
        }
    }

    /// It can do all but seal and open backups.
    pub fn with_token(&self, token: &str) -> Result<Node, Message> {
        Ok(self.node(self.client(Caller::Token(token))?, None))
    }

    /// The first call tells whether this is its administrator's key.
    pub fn with_key(&self, key: Authority) -> Result<Node, Message> {
        let client = client(&key, &self.address, vec![self.fingerprint.clone()])?;
        Ok(self.node(client, Some(key)))
    }

    fn client(&self, caller: Caller<'_>) -> Result<Client, Message> {
        let pinned = Pinned::new(vec![self.fingerprint.clone()]);
        Client::new(&self.address, pinned, caller)
    }

    fn node(&self, client: Client, administrator: Option<Authority>) -> Node {
        Node {
            address: self.address.clone(),
            authority: self.authority.clone(),
            reached: Reached::FromItsPod,
            client,
            administrator,
        }
    }
}
