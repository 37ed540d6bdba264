//! The price lists that a cluster is subscribed to.

use base64::prelude::{BASE64_STANDARD, Engine};
use kubepkg::api::{RepositorySpec, SecretRef};
use kubepkg::{ClusterInfo, Logins, SYSTEM_NAMESPACE};
use pricelist::fetch::{Fetcher, Location, Login, Seen};
use pricelist::image::ImageRef;
use pricelist::{Digest, publish};
use serde_json::{Value, json};
use signing::{PublicKey, Trust};
use wording::{Context, Message, bail, ensure};

use super::Bootstrap;

const BUILT_IN: &str = "assnetes";
const FIRST_PRIORITY: i32 = 100;

pub struct Subscription {
    pub name: String,
    pub spec: RepositorySpec,
    /// As it was typed, so with the password if it has one.
    address: String,
    key: PublicKey,
    /// The user and password of its server.
    login: Option<(String, String)>,
}

impl Subscription {
    /// Fetches the index, and gives its digest.
    pub async fn verify(&self, fetcher: &Fetcher) -> Result<Digest, Message> {
        let (trust, fetcher) = (Trust::Keys(vec![self.key.clone()]), fetcher.online()?);
        let index = fetcher
            .index(
                &self.address,
                &trust,
                &Seen::default(),
                jiff::Timestamp::now(),
                None,
            )
            .await;
        let index = index.context(|| Message::verbatim(&self.spec.url))?;
        Ok(index.digest)
    }

    pub fn objects(&self, group: &str) -> Vec<Value> {
        let secret = self.spec.secret_ref.iter().zip(&self.login).map(|(name, (user, password))| json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name.name, "namespace": name.namespace},
            "type": "kubernetes.io/basic-auth",
            "data": {"username": BASE64_STANDARD.encode(user), "password": BASE64_STANDARD.encode(password)},
        }));
        let repository = json!({
            "apiVersion": format!("{group}/v1"),
            "kind": "Repository",
            "metadata": {"name": self.name},
            "spec": self.spec,
        });
        secret.chain([repository]).collect()
    }
}

impl Bootstrap {
    /// The built-in price list first if there is a registry for it, then the named ones, each
    /// verified. One that is named earlier hides a later one's package of the same name.
    pub(super) async fn subscriptions(
        &self,
        registry: Option<&ImageRef>,
        cluster: &ClusterInfo,
        logins: &Logins,
    ) -> Result<Vec<Subscription>, Message> {
        ensure!(
            self.price_lists.len() == self.keys.len(),
            "bootstrap-unpaired-keys"
        );
        let mut all = Vec::new();
        if let Some(registry) = registry {
            let (key, file) = publish::local_key()?;
            all.push((
                BUILT_IN.to_owned(),
                format!("oci://{registry}"),
                Location::Registry(registry.clone()),
                key.public(),
                file,
            ));
        }
        for (url, file) in self.price_lists.iter().zip(&self.keys) {
            let (location, key): (Location, _) = (url.parse()?, publish::read_public_key(file)?);
            ensure!(
                !host(&location).is_empty(),
                "bootstrap-not-served",
                folder = url
            );
            all.push((
                name_for(&location),
                url.clone(),
                location,
                key,
                file.clone(),
            ));
        }
        let lowest = cluster.repositories.values().map(|old| old.priority).min();
        let mut next_priority = lowest.map_or(FIRST_PRIORITY, |lowest| lowest.saturating_sub(10));
        let mut subscriptions = Vec::new();
        for (name, address, location, key, file) in all {
            let old = cluster.repositories.get(&name);
            if old.is_some_and(|old| !trusts(old, &key)) {
                bail!("bootstrap-another-key", name, file);
            }
            let mut spec = old.cloned().unwrap_or_else(|| {
                let priority = next_priority;
                next_priority = priority.saturating_sub(10);
                RepositorySpec {
                    priority,
                    public_keys: vec![key.to_pem()],
                    ..RepositorySpec::default()
                }
            });
            spec.url = location.to_string();
            let options = self.fetcher.options();
            let server = host(&location);
            let plain = options.plain_http_everywhere || options.plain_http.contains(&server);
            if plain && !spec.plain_http_registries.contains(&server) {
                spec.plain_http_registries.push(server);
            }
            if !options.ca_pems.is_empty() {
                spec.ca_bundle = options.ca_pems.join("\n");
            }
            let login = login(&location, &self.fetcher, logins).await;
            if login.is_some() {
                let (namespace, name) = (SYSTEM_NAMESPACE.to_owned(), format!("repository-{name}"));
                spec.secret_ref = Some(SecretRef { namespace, name });
            }
            let subscription = Subscription {
                name,
                spec,
                address,
                key,
                login,
            };
            // The built-in one is yet to be published.
            if subscription.name != BUILT_IN {
                subscription.verify(&self.fetcher).await?;
            }
            subscriptions.push(subscription);
        }
        Ok(subscriptions)
    }
}

/// From the address itself, else the one for pulling, else the user's own.
async fn login(
    location: &Location,
    fetcher: &Fetcher,
    logins: &Logins,
) -> Option<(String, String)> {
    let decoded = |text: &str| {
        percent_encoding::percent_decode_str(text)
            .decode_utf8_lossy()
            .into_owned()
    };
    if let Location::Url(url) = location
        && !url.username().is_empty()
    {
        return Some((
            decoded(url.username()),
            decoded(url.password().unwrap_or_default()),
        ));
    }
    let place = match location {
        Location::Registry(place) => match logins.for_pulling(&place.registry) {
            Some(login) => return Some(login),
            None => place.name(),
        },
        Location::Url(url) => host(location) + url.path(),
    };
    match fetcher.login(&place).await {
        Some(Login::Password { user, password }) => Some((user, password)),
        _ => None,
    }
}

fn trusts(spec: &RepositorySpec, key: &PublicKey) -> bool {
    spec.public_keys
        .iter()
        .any(|pem| PublicKey::from_pem(pem).is_ok_and(|trusted| trusted == *key))
}

/// `host[:port]`; empty for a folder.
fn host(location: &Location) -> String {
    match location {
        Location::Registry(place) => place.registry.clone(),
        Location::Url(url) => url[url::Position::BeforeHost..url::Position::AfterPort].to_owned(),
    }
}

/// A Repository's name from its address, so that the same address finds the same Repository.
fn name_for(location: &Location) -> String {
    let address = location.to_string().to_lowercase();
    let bare = address
        .split_once("://")
        .map_or(&*address, |(_, bare)| bare);
    let words = bare
        .trim_end_matches("index.yaml")
        .split(|c: char| !c.is_ascii_alphanumeric());
    let name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    match name.get(..44).filter(|_| name.len() > 52) {
        Some(start) => format!(
            "{start}{}",
            &pricelist::Digest::of(address.as_bytes()).hex()[..8]
        ),
        None => name,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_is_short_plain_and_without_a_password() {
        let name = |address: &str| super::name_for(&address.parse().unwrap());
        assert_eq!(
            name("https://me:secret@Prices.example:8443/main/"),
            "prices-example-8443-main"
        );
        assert_eq!(name("oci://r.example/a_b"), "r-example-a-b");
        let [a, b] =
            ["a", "b"].map(|end| name(&format!("https://x.example/{}{end}", "long/".repeat(20))));
        assert!(a != b && a.len() == 52 && pricelist::spec::is_package_name(&a));
    }
}
