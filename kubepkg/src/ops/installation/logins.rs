//! The registry logins that a cluster keeps: those that packages get, and those that they do not.

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use cluster::Cluster;
use serde_json::{Map, Value, json};

use crate::api::SYSTEM_NAMESPACE;
use crate::ops::Error;
use crate::render::pull_secret;

/// The Secret whose logins never leave the system namespace.
const OWN: &str = "kubepkg-controller";

/// Each set is the `auths` of a Docker config. It holds passwords, so it has no `Debug`.
#[derive(Clone, Default)]
pub struct Logins {
    own: Map<String, Value>,
    for_pulling: Map<String, Value>,
}

fn entry(user: &str, password: &str) -> Value {
    json!({"auth": BASE64.encode(format!("{user}:{password}"))})
}

impl Logins {
    /// Those of earlier runs.
    pub async fn stored(client: kube::Client) -> Result<Self, Error> {
        let cluster = Cluster::new(client, crate::MANAGER);
        let read = async |name| {
            let config = pull_secret::docker_config(&cluster, name).await;
            let auths = config?["auths"].as_object().cloned();
            Ok::<_, Error>(auths.unwrap_or_default())
        };
        Ok(Self {
            own: read(OWN).await?,
            for_pulling: read(pull_secret::NAME).await?,
        })
    }

    /// A login that the controller copies to packages, and pulls with itself.
    pub fn add_for_pulling(&mut self, host: &str, user: &str, password: &str) {
        self.own.remove(host);
        self.for_pulling
            .insert(host.to_owned(), entry(user, password));
    }

    /// A login for the controller alone. It is not stored if the host has one for pulling.
    pub fn add_own(&mut self, host: &str, user: &str, password: &str) {
        if !self.for_pulling.contains_key(host) {
            self.own.insert(host.to_owned(), entry(user, password));
        }
    }

    /// The user and the password that packages pull from this host with.
    pub fn for_pulling(&self, host: &str) -> Option<(String, String)> {
        let pair = BASE64.decode(self.for_pulling.get(host)?["auth"].as_str()?);
        let pair = String::from_utf8(pair.ok()?).ok()?;
        let (user, password) = pair.split_once(':')?;
        Some((user.to_owned(), password.to_owned()))
    }

    /// The names of the Secrets: both, or none if there is no login.
    pub(super) fn names(&self) -> &'static [&'static str] {
        match self.own.is_empty() && self.for_pulling.is_empty() {
            true => &[],
            false => &[pull_secret::NAME, OWN],
        }
    }

    /// The Secrets, in the system namespace.
    pub fn secrets(&self) -> Vec<Value> {
        let both = self.names().iter().zip([&self.for_pulling, &self.own]);
        let secrets =
            both.map(|(name, auths)| pull_secret::secret(SYSTEM_NAMESPACE, name, json!(auths)));
        secrets.collect()
    }
}
