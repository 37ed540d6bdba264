//! Finding logins where Docker and Helm keep them.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;
use wording::{Message, message};

use super::Login;
use super::helpers::Helpers;

const DOCKER_HUB: &str = "docker.io";

/// The host and the path that a key or a place names, in one spelling.
fn host_and_path(address: &str) -> (String, &str) {
    let bare = address.split_once("://").map_or(address, |(_, bare)| bare);
    let (host, path) = bare.split_once('/').unwrap_or((bare, ""));
    let host = match host.to_lowercase().as_str() {
        "index.docker.io" | "registry-1.docker.io" => DOCKER_HUB.to_owned(),
        host => host.trim_end_matches(":443").to_owned(),
    };
    match path.trim_matches('/') {
        "v1" | "v2" => (host, ""),
        path => (host, path),
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    auths: Option<BTreeMap<String, Value>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

impl Config {
    /// An empty name in `credHelpers` exempts a host from the store.
    fn helper(&self, host: &str) -> Option<&String> {
        let mut helpers = self.cred_helpers.iter().flatten();
        let own = helpers.find(|(key, _)| host_and_path(key).0 == host);
        let name = own.map(|(_, name)| name).or(self.creds_store.as_ref());
        name.filter(|name| !name.is_empty())
    }

    /// Of the host's keys, the longest that leads to `path`, as for the kubelet; else any, as for Docker.
    fn stored(&self, host: &str, path: &str) -> Option<Login> {
        let logins = self.auths.iter().flatten().filter_map(|(key, entry)| {
            let (_, folder) = Some(host_and_path(key)).filter(|(own, _)| own == host)?;
            let leads = folder.is_empty() || format!("{path}/").starts_with(&format!("{folder}/"));
            Some((leads.then_some(folder.len()), Login::of(entry)?))
        });
        Some(logins.max_by_key(|(depth, _)| *depth)?.1)
    }
}

#[derive(Clone)]
enum Source {
    File(PathBuf),
    /// Only its `auths` count.
    Json(Vec<u8>),
    /// What `helm repo add` writes.
    HelmRepositories(PathBuf),
}

impl Source {
    /// A parser's complaint could quote a secret, so none is passed on.
    fn read(&self) -> Result<Config, Message> {
        let invalid = |what: Message| message!("login-bad-config", what);
        let only = |auths| Config {
            auths,
            ..Config::default()
        };
        match self {
            Self::File(file) | Self::HelmRepositories(file) if !file.exists() => Ok(only(None)),
            Self::File(file) => match userfiles::read_text(file)?.trim() {
                "" => Ok(only(None)),
                json => serde_json::from_str(json)
                    .map_err(|_| invalid(Message::verbatim(file.display()))),
            },
            Self::Json(json) => serde_json::from_slice(json)
                .map(|config: Config| only(config.auths))
                .map_err(|_| invalid(message!("login-secret-config"))),
            Self::HelmRepositories(file) => {
                let all: Value =
                    userfiles::yaml::from_str(&userfiles::read_text(file)?).unwrap_or_default();
                let repositories = all["repositories"].as_array().into_iter().flatten();
                let by_url = repositories
                    .filter_map(|entry| Some((entry["url"].as_str()?.to_owned(), entry.clone())));
                Ok(only(Some(by_url.collect())))
            }
        }
    }
}

/// The logins for one place.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Found {
    /// In the order in which to try them.
    pub logins: Vec<Login>,
    /// Why a file or a helper gave none. That matters only if the server wants a login.
    pub trouble: Option<Message>,
}

/// Where logins are looked up, in order. The default has none.
#[derive(Clone, Default)]
pub struct Credentials {
    sources: Vec<Source>,
    helpers: Helpers,
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Credentials({} sources)", self.sources.len())
    }
}

impl Credentials {
    /// What the user has from `docker login`, `helm registry login` and `helm repo add`.
    pub fn of_user() -> Self {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let path = |name| variable(name).map(PathBuf::from);
        let home = |folder| Some(env::home_dir()?.join(folder));
        let settings = match env::consts::OS {
            "windows" => path("APPDATA"),
            "macos" => home("Library/Preferences"),
            _ => home(".config"),
        };
        let helm = path("HELM_CONFIG_HOME")
            .or_else(|| Some(path("XDG_CONFIG_HOME").or(settings)?.join("helm")));
        let of_helm = |name, file| path(name).or_else(|| Some(helm.as_ref()?.join(file)));
        let docker = path("DOCKER_CONFIG").or(home(".docker"));
        let sources = [
            variable("DOCKER_AUTH_CONFIG").map(|json| Source::Json(json.into_encoded_bytes())),
            docker.map(|folder| Source::File(folder.join("config.json"))),
            of_helm("HELM_REGISTRY_CONFIG", "registry/config.json").map(Source::File),
            of_helm("HELM_REPOSITORY_CONFIG", "repositories.yaml").map(Source::HelmRepositories),
        ];
        Self {
            sources: sources.into_iter().flatten().collect(),
            ..Self::default()
        }
    }

    /// Puts a Docker config first. It is read at each look-up, and may name helpers.
    #[must_use]
    pub fn with_config_file(mut self, file: impl Into<PathBuf>) -> Self {
        self.sources.insert(0, Source::File(file.into()));
        self
    }

    /// Puts the `.dockerconfigjson` of a Secret first. Only its `auths` count: it runs no helper.
    #[must_use]
    pub fn with_config_json(mut self, json: impl Into<Vec<u8>>) -> Self {
        self.sources.insert(0, Source::Json(json.into()));
        self
    }

    /// The hosts that the files name.
    pub fn hosts(&self) -> Result<BTreeSet<String>, Message> {
        let mut hosts = BTreeSet::new();
        for source in &self.sources {
            let config = source.read()?;
            let keys = config.auths.iter().flat_map(BTreeMap::keys);
            let keys = keys.chain(config.cred_helpers.iter().flat_map(BTreeMap::keys));
            hosts.extend(keys.map(|key| host_and_path(key).0));
        }
        Ok(hosts)
    }

    /// The logins for `host[:port][/path]`. This blocks while a helper runs, which happens only if
    /// no earlier source has a login.
    pub fn find(&self, place: &str) -> Found {
        let (host, path) = host_and_path(place);
        let server = match host.as_str() {
            DOCKER_HUB => "https://index.docker.io/v1/",
            _ => place.split('/').next().unwrap_or(place),
        };
        let Found {
            mut logins,
            mut trouble,
        } = Found::default();
        for source in &self.sources {
            let mut note = |problem| _ = trouble.get_or_insert(problem);
            let config = source.read().map_err(&mut note).unwrap_or_default();
            let helper = config.helper(&host).filter(|_| logins.is_empty());
            let helped =
                helper.and_then(|name| self.helpers.ask(name, server).map_err(note).ok()?);
            for login in helped.into_iter().chain(config.stored(&host, path)) {
                if !logins.contains(&login) {
                    logins.push(login);
                }
            }
        }
        Found { logins, trouble }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_gives_the_login_of_the_nearest_key_and_runs_no_helper() {
        let password = |password| json!({"username": "me", "password": password, "auth": ""});
        let config = json!({"credsStore": "absent", "auths": {
            "a.example:5000": {"auth": "bWU6czNjcmV0"},
            "https://b.example/v2/": password("host"),
            "b.example/team": password("team"),
            "b.example/team/empty": {"auth": ""},
            "c.example/team": password("only"),
            "https://index.docker.io/v1/": password("hub"),
            "https://index.docker.io/v1/access-token": password("desktop"),
            "d.example": {"auth": "bWU6", "identitytoken": "refresh"},
            "e.example": {"auth": "not base64"},
        }});
        let credentials = Credentials::default().with_config_json(config.to_string());
        for (place, secret) in [
            ("a.example:5000/x", "s3cret"),
            ("a.example/x", ""),
            ("b.example/teams/x", "host"),
            ("b.example/team/empty", "team"),
            ("c.example/other", "only"),
            ("docker.io/library/x", "hub"),
            ("registry-1.docker.io/x/y", "hub"),
            ("d.example", "refresh"),
            ("e.example", ""),
        ] {
            let found = credentials.find(place);
            assert_eq!(found.trouble, None);
            assert_eq!(
                found.logins.first().map_or("", Login::secret),
                secret,
                "{place}"
            );
        }
        let logins = credentials.find("a.example:5000").logins;
        assert_eq!(
            format!("{logins:?} {credentials:?}"),
            "[Login(…)] Credentials(1 sources)"
        );
    }
}
