//! The site's settings: its time zone, its certificate authorities, its proxy and its image policy.
//!
//! They are a ConfigMap, and a Secret of the same name for the proxy's address, which may hold a
//! password. Either may be absent.

pub mod check;
mod image_policy;
mod outside;

pub use image_policy::ImagePolicy;
pub use outside::why_unreachable;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::StreamExt;
use futures::stream::BoxStream;
use jiff::tz::{TimeZone, TimeZoneDatabase};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wording::{Message, message};

use crate::object::text;
use crate::{ApiError, Change, Cluster, Json, Resource, View};

/// Where the ConfigMap and the Secret are.
pub const NAMESPACE: &str = "kube-system";
/// The name of both.
pub const NAME: &str = "assnetes-settings";
/// The zone of a site that has named none.
pub const USUAL_ZONE: &str = "Europe/Moscow";
/// The variable that gives a pod the site's authorities, as PEM.
pub const SITE_CA: &str = "SITE_CA";
/// What is never asked of a proxy.
pub const INSIDE: &str = "localhost,127.0.0.1,.invalid,.svc,.cluster.local";

const TIME_ZONE: &str = "time-zone";
const CA: &str = "ca.crt";
const NO_PROXY: &str = "no-proxy";
const PROXY: &str = "proxy";
const IMAGE_POLICY: &str = "image-policy";

/// The settings as they are stored, unchecked.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    /// A name from the time zone database.
    pub time_zone: Option<String>,
    /// Authorities that are trusted beside the public ones, as PEM. It may be empty.
    pub ca: String,
    /// It may hold a password.
    pub proxy: Option<String>,
    /// Names, domains and networks that are reached directly, besides [`INSIDE`].
    pub no_proxy: Vec<String>,
    /// An [`ImagePolicy`], for an appliance's own package manager.
    pub image_policy: Option<String>,
}

/// One setting with its new value. An empty one is unset.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setting<'a> {
    TimeZone(&'a str),
    Ca(&'a str),
    Proxy(&'a str),
    NoProxy(&'a [String]),
    ImagePolicy(&'a str),
}

impl Settings {
    fn of(plain: &Value, secret: &Value) -> Self {
        let filled = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let proxy = BASE64_STANDARD.decode(text(&secret["data"][PROXY]));
        let exceptions = text(&plain["data"][NO_PROXY]).split([',', ' ', '\n']);
        Self {
            time_zone: filled(text(&plain["data"][TIME_ZONE])),
            ca: text(&plain["data"][CA]).to_owned(),
            proxy: filled(&String::from_utf8_lossy(&proxy.unwrap_or_default())),
            no_proxy: exceptions.filter_map(filled).collect(),
            image_policy: filled(text(&plain["data"][IMAGE_POLICY])),
        }
    }

    /// Whoever may not read Secrets gets no proxy.
    pub async fn read(cluster: &Cluster) -> Result<Self, ApiError> {
        let get = async |kind: Resource| cluster.get(&kind.path(NAMESPACE, NAME), Json).await;
        let plain = get(Resource::config_maps()).await?;
        let secret = match get(Resource::secrets()).await {
            Err(error) if error.is(403) => None,
            answer => answer?,
        };
        Ok(Self::of(
            &plain.unwrap_or_default(),
            &secret.unwrap_or_default(),
        ))
    }

    /// The settings now, and after each change. The stream goes on after an error.
    pub fn follow(cluster: &Cluster) -> BoxStream<'static, Result<Self, ApiError>> {
        let watch = |part: usize, kind: Resource| {
            let changes = cluster.watch_one(&kind, NAMESPACE, NAME);
            changes.map(move |change| (part, change))
        };
        let changes = futures::stream::select(
            watch(0, Resource::config_maps()),
            watch(1, Resource::secrets()),
        );
        let (mut objects, mut listed) = ([Value::Null, Value::Null], [false; 2]);
        let mut take = move |part: usize, change| {
            match change {
                Change::Broken(error) => return Some(Err(error)),
                Change::Listing => (objects[part], listed[part]) = (Value::Null, false),
                Change::Listed => listed[part] = true,
                Change::Present(object) => objects[part] = object.data,
                Change::Gone(_) => objects[part] = Value::Null,
            }
            (listed == [true; 2]).then(|| Ok(Self::of(&objects[0], &objects[1])))
        };
        changes
            .filter_map(move |(part, change)| std::future::ready(take(part, change)))
            .boxed()
    }

    /// These without the values that are wrong, and what is wrong with each of those.
    pub fn checked(self) -> (Self, Vec<Message>) {
        let mut faults = Vec::new();
        let mut take = |key: &str, outcome: Result<String, Message>| {
            let note = |cause: Message| faults.push(message!("settings-wrong", key, cause));
            outcome.map_err(note).ok()
        };
        let ca = Some(self.ca).filter(|ca| !ca.trim().is_empty());
        let ca = ca.and_then(|ca| take(CA, check::authorities(ca.as_bytes())));
        let settings = Self {
            time_zone: (self.time_zone).and_then(|name| take(TIME_ZONE, check::time_zone(&name))),
            ca: ca.unwrap_or_default(),
            proxy: self.proxy.and_then(|url| take(PROXY, check::proxy(&url))),
            no_proxy: (self.no_proxy.iter())
                .filter_map(|name| take(NO_PROXY, check::exception(name)))
                .collect(),
            image_policy: self.image_policy.and_then(|word| {
                take(
                    IMAGE_POLICY,
                    word.parse().map(|mode: ImagePolicy| mode.to_string()),
                )
            }),
        };
        (settings, faults)
    }

    /// Every setting that a seed disk can have, set or not.
    pub fn each(&self) -> [Setting<'_>; 4] {
        [
            Setting::TimeZone(self.time_zone.as_deref().unwrap_or_default()),
            Setting::Ca(&self.ca),
            Setting::NoProxy(&self.no_proxy),
            Setting::Proxy(self.proxy.as_deref().unwrap_or_default()),
        ]
    }

    /// The named zone, or the usual one if none is named or the name is unknown.
    pub fn zone(&self) -> TimeZone {
        let named = self.time_zone.as_deref().and_then(zone_named);
        named
            .or_else(|| zone_named(USUAL_ZONE))
            .unwrap_or(TimeZone::UTC)
    }

    /// Off, unless another is named.
    pub fn image_policy(&self) -> ImagePolicy {
        let named = self
            .image_policy
            .as_deref()
            .and_then(|word| word.parse().ok());
        named.unwrap_or_default()
    }

    /// All that is reached directly, as the variable `no_proxy` has it.
    pub fn exceptions(&self) -> String {
        let own = self.no_proxy.iter().map(String::as_str);
        Vec::from_iter([INSIDE].into_iter().chain(own)).join(",")
    }

    /// The variables of a pod that downloads. curl reads these names only in lower case.
    pub fn environment(&self) -> [(&'static str, String); 4] {
        let proxy = self.proxy.clone().unwrap_or_default();
        [
            ("http_proxy", proxy.clone()),
            ("https_proxy", proxy),
            ("no_proxy", self.exceptions()),
            (SITE_CA, self.ca.clone()),
        ]
    }
}

/// The zone of this name, in any case.
pub fn zone_named(name: &str) -> Option<TimeZone> {
    let zone = TimeZoneDatabase::bundled().get(name).ok();
    zone.filter(|zone| !zone.is_unknown())
}

impl Setting<'_> {
    /// Stores it, and leaves the others as they are.
    pub async fn store(self, cluster: &Cluster) -> Result<(), ApiError> {
        let (kind, key, value) = match self {
            Self::TimeZone(name) => (Resource::config_maps(), TIME_ZONE, name.to_owned()),
            Self::Ca(pem) => (Resource::config_maps(), CA, pem.to_owned()),
            Self::NoProxy(names) => (Resource::config_maps(), NO_PROXY, names.join(",")),
            Self::ImagePolicy(mode) => (Resource::config_maps(), IMAGE_POLICY, mode.to_owned()),
            Self::Proxy(url) => (Resource::secrets(), PROXY, BASE64_STANDARD.encode(url)),
        };
        let object = json!({
            "apiVersion": "v1",
            "kind": kind.kind,
            "metadata": {"name": NAME},
            "data": {key: value},
        });
        let collection = kind.collection(NAMESPACE);
        match cluster.create(&collection, &object, View::Metadata).await {
            Err(error) if error.is(409) => {
                let path = kind.path(NAMESPACE, NAME);
                cluster.patch(&path, &object, View::Metadata).await
            }
            created => created,
        }
        .map(drop)
    }
}
