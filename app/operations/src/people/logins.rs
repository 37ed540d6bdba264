//! Entering by a password, and acting as whoever has.
//!
//! The hash is in a Secret that is named as the person's account. The window reads those and asks
//! for the accounts' tokens, and so needs no right to impersonate anyone.

use base64::prelude::{BASE64_STANDARD, Engine};
use cluster::connect::{self, Endpoint};
use cluster::object::text;
use cluster::{Json, PEOPLE_NAMESPACE, Resource};
use jiff::SignedDuration;
use protocol::api::TOKEN_AUDIENCE;
use serde_json::json;
use wording::Message;

use super::{Password, People, Person, accounts};

const HASH: &str = "hash";
/// No operation that begins with it waits longer.
const CLUSTER_TOKEN: SignedDuration = SignedDuration::from_hours(24);
const NODE_TOKEN: SignedDuration = SignedDuration::from_hours(1);

/// A person who has given their password.
#[derive(Clone)]
pub struct Login {
    pub person: Person,
    hash: String,
}

impl Person {
    pub(super) fn password_path(&self) -> String {
        Resource::secrets().path(PEOPLE_NAMESPACE, &self.account)
    }
}

impl People {
    /// It ends the sessions that the last one has opened.
    pub async fn set_password(&self, person: &Person, password: &Password) -> Result<(), Message> {
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": person.account, "namespace": PEOPLE_NAMESPACE},
            "data": {HASH: BASE64_STANDARD.encode(password.hash()?)},
        });
        self.apply(&secret).await
    }

    /// Nothing, alike, for a wrong name and for a wrong password.
    pub async fn log_in(&self, name: &str, password: &Password) -> Result<Option<Login>, Message> {
        let login = match self.find(name).await? {
            Some(person) => (self.hash(&person).await?).map(|hash| Login { person, hash }),
            None => None,
        };
        let fits = password.fits(login.as_ref().map(|login| login.hash.as_str()));
        Ok(login.filter(|_| fits))
    }

    /// Whether the person is still there, with the same password.
    pub async fn still_admits(&self, login: &Login) -> Result<bool, Message> {
        let path = accounts().path(PEOPLE_NAMESPACE, &login.person.account);
        let (account, hash) = tokio::join!(self.0.get(&path, Json), self.hash(&login.person));
        Ok(account?.is_some() && hash?.as_ref() == Some(&login.hash))
    }

    /// A client that acts as the person, just as their kubeconfig would.
    pub async fn client_of(
        &self,
        person: &Person,
        endpoint: &Endpoint,
    ) -> Result<kube::Client, Message> {
        let spec = json!({"expirationSeconds": CLUSTER_TOKEN.as_secs()});
        let status = self.token(person, spec).await?;
        let kubeconfig = person.kubeconfig(endpoint, text(&status["token"]));
        Ok(connect::issued(&kubeconfig).await?.0)
    }

    /// A token that only the node's API takes.
    pub async fn node_token(&self, person: &Person) -> Result<String, Message> {
        let spec =
            json!({"expirationSeconds": NODE_TOKEN.as_secs(), "audiences": [TOKEN_AUDIENCE]});
        Ok(text(&self.token(person, spec).await?["token"]).to_owned())
    }

    async fn hash(&self, person: &Person) -> Result<Option<String>, Message> {
        let secret = self.0.get(&person.password_path(), Json).await?;
        let bytes = secret.and_then(|it| BASE64_STANDARD.decode(it["data"][HASH].as_str()?).ok());
        Ok(bytes.and_then(|bytes| String::from_utf8(bytes).ok()))
    }
}
