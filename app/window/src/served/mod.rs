//! The window in a pod: its people, and the appliance that it may be on.

pub mod entrance;
mod sessions;
mod throttle;
mod zone;

use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Instant;

use cluster::connect::{self, Endpoint};
use operations::node::{Node, OwnNode, Ownership};
use operations::people::{self, Login, Password, People, Person};
use protocol::pki::Authority;
use wording::{Context, Message, message};

use self::sessions::Sessions;
use self::throttle::Throttle;

/// What lies under this path needs no session.
pub const ENTRANCE: &str = "/entrance/";
const AUTHORITY: &str = "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt";

pub struct Served {
    /// With the pod's own account.
    pub people: People,
    endpoint: Endpoint,
    node: OwnNode,
    /// A node that has an owner keeps one for as long as the pod lives.
    is_owned: OnceLock<()>,
    sessions: Sessions,
    /// Whoever holds it is checking a password, so there is one hash in memory at a time.
    throttle: tokio::sync::Mutex<Throttle>,
}

impl Served {
    pub async fn start(host: IpAddr) -> Result<Self, Message> {
        let client = connect::in_pod()?;
        zone::follow(client.clone()).await;
        Ok(Self {
            people: People::of(client),
            endpoint: connect::endpoint(Default::default()).await?,
            node: OwnNode::new(host, fs_err::read_to_string(AUTHORITY)?)?,
            is_owned: OnceLock::new(),
            sessions: Sessions::default(),
            throttle: Default::default(),
        })
    }

    /// `caller` is the address that the attempt comes from.
    pub async fn log_in(
        &self,
        name: &str,
        password: &Password,
        caller: &str,
    ) -> Result<Login, Message> {
        let (mut throttle, folded) = (self.throttle.lock().await, people::comparable(name));
        throttle.admit(&folded, caller, Instant::now())?;
        let login = self.people.log_in(name, password).await?;
        match &login {
            Some(login) => {
                throttle.note_success(&folded, caller);
                println!("{:?} has entered from {caller:?}", login.person.name);
            }
            None => {
                throttle.note_failure(&folded, caller, Instant::now());
                println!("a wrong name or password from {caller:?}");
            }
        }
        login.context(|| message!("wrong-password"))
    }

    /// The cluster is asked each time, so a removal or a new password ends a session at once.
    pub async fn holder_of(&self, token: &str) -> Result<Option<Person>, Message> {
        let Some(login) = self.sessions.find(token, Instant::now()) else {
            return Ok(None);
        };
        Ok(self
            .people
            .still_admits(&login)
            .await?
            .then_some(login.person))
    }

    /// Whether the person of this account has any session.
    pub async fn is_inside(&self, account: &str) -> Result<bool, Message> {
        match self.sessions.newest_of(account, Instant::now()) {
            Some(login) => self.people.still_admits(&login).await,
            None => Ok(false),
        }
    }

    pub async fn client_of(&self, person: &Person) -> Result<kube::Client, Message> {
        self.people.client_of(person, &self.endpoint).await
    }

    /// Nothing in a cluster that is no appliance.
    pub async fn ownership(&self) -> Option<Ownership> {
        if self.is_owned.get().is_some() {
            return Some(Ownership::Owned);
        }
        let ownership = self.node.ownership().await;
        if ownership == Some(Ownership::Owned) {
            let _ = self.is_owned.set(());
        }
        ownership
    }

    pub async fn node_as(&self, person: &Person) -> Result<Node, Message> {
        self.ownership()
            .await
            .context(|| message!("no-appliance"))?;
        self.node.with_token(&self.people.node_token(person).await?)
    }

    pub fn node_with(&self, key: Authority) -> Result<Node, Message> {
        self.node.with_key(key)
    }
}
