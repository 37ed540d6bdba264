//! Repository: a subscription to a signed index.

use serde::{Deserialize, Serialize};
use wording::{Message, message};

use super::{Conditions, GoDuration, Kind, is_default};

/// A Repository's spec.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RepositorySpec {
    /// The index's address.
    pub url: String,
    /// Of the repositories that list a name, the highest hides the rest.
    #[serde(skip_serializing_if = "is_default")]
    pub priority: i32,
    /// How often the index is fetched; 10 minutes if absent.
    #[serde(skip_serializing_if = "is_default")]
    pub interval: Option<GoDuration>,
    /// PEM keys, any one of which may sign the index.
    #[serde(skip_serializing_if = "is_default")]
    pub public_keys: Vec<String>,
    /// A root of trust, which overrides `public_keys`.
    #[serde(skip_serializing_if = "is_default")]
    pub trust: Option<RootTrust>,
    /// Accepts an index without a signature when no keys are given.
    #[serde(skip_serializing_if = "is_default")]
    pub allow_unsigned: bool,
    /// Registries, as `host[:port]`, that are reached without TLS.
    #[serde(rename = "plainHTTPRegistries", skip_serializing_if = "is_default")]
    pub plain_http_registries: Vec<String>,
    /// A Secret with credentials: `.dockerconfigjson`, or `username` and `password` for the
    /// index's host.
    #[serde(skip_serializing_if = "is_default")]
    pub secret_ref: Option<SecretRef>,
    /// PEM certificates of private authorities, trusted beside the system's.
    #[serde(skip_serializing_if = "is_default")]
    pub ca_bundle: String,
}

impl Kind for RepositorySpec {
    const KIND: &str = "Repository";
    const PLURAL: &str = "repositories";
    type Status = RepositoryStatus;
}

/// The keys that the first root must be signed with.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RootTrust {
    /// PEM keys.
    pub root_keys: Vec<String>,
    /// How many of them must have signed; 1 if absent.
    #[serde(skip_serializing_if = "is_default")]
    pub root_threshold: Option<u32>,
}

/// The name of a Secret or a service account, which reads from `namespace/name`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SecretRef {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl std::fmt::Display for SecretRef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl std::str::FromStr for SecretRef {
    type Err = Message;

    fn from_str(text: &str) -> Result<Self, Message> {
        match text.split_once('/') {
            Some((namespace, name)) if !namespace.is_empty() && !name.is_empty() => Ok(Self {
                namespace: namespace.to_owned(),
                name: name.to_owned(),
            }),
            _ => Err(message!("not-a-secret-name", text = format!("{text:?}"))),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct RepositoryStatus {
    pub conditions: Conditions,
    pub packages: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub index_digest: String,
    #[serde(skip_serializing_if = "is_default")]
    pub last_fetched: String,
    #[serde(skip_serializing_if = "is_default")]
    pub index_generated: Option<jiff::Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub root_version: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub root_digest: String,
    /// The value of the refresh annotation that this status is about.
    #[serde(skip_serializing_if = "is_default")]
    pub observed_refresh: String,
}
