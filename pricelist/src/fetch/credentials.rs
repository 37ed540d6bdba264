//! Logins, in the format of Docker's `config.json`.

use std::fmt;
use std::path::PathBuf;

use docker_credential::{CredentialRetrievalError as Lookup, DockerCredential};

use super::FetchError;

/// A login for one host. `Debug` shows no secret.
#[derive(Clone, PartialEq, Eq)]
pub enum Login {
    /// A user and a password.
    Password {
        /// The user's name.
        user: String,
        /// Their password or access token.
        password: String,
    },
    /// An OAuth refresh token, as Azure's registry gives.
    IdentityToken(String),
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Login(…)")
    }
}

#[derive(Clone)]
enum Source {
    File(PathBuf),
    Json(Vec<u8>),
}

/// Where logins are looked up; the first source that has one wins. The default has none.
#[derive(Clone, Default)]
pub struct Credentials(Vec<Source>);

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Credentials({} sources)", self.0.len())
    }
}

impl Credentials {
    /// The user's `$DOCKER_CONFIG/config.json` or `~/.docker/config.json`, with its helpers.
    pub fn docker_config() -> Self {
        let folder = std::env::var_os("DOCKER_CONFIG")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".docker")));
        Self(Vec::from_iter(
            folder.map(|folder| Source::File(folder.join("config.json"))),
        ))
    }

    /// Puts a file in that format first. It is read at each look-up, and may name helpers.
    #[must_use]
    pub fn with_config_file(mut self, file: impl Into<PathBuf>) -> Self {
        self.0.insert(0, Source::File(file.into()));
        self
    }

    /// Puts the `.dockerconfigjson` of a Secret first. Only its `auths` count: it runs no helper.
    #[must_use]
    pub fn with_config_json(mut self, json: impl Into<Vec<u8>>) -> Self {
        self.0.insert(0, Source::Json(json.into()));
        self
    }

    /// The login for `host[:port]`. This blocks while a helper runs.
    pub fn lookup(&self, host: &str) -> Result<Option<Login>, FetchError> {
        let server = if host == "docker.io" {
            "https://index.docker.io/v1/"
        } else {
            host
        };
        for source in &self.0 {
            let (what, json) = match source {
                Source::Json(json) => {
                    let auths = serde_json::from_slice::<serde_json::Value>(json)
                        .ok()
                        .and_then(|all| all.get("auths").cloned());
                    let only_auths =
                        auths.map(|auths| serde_json::json!({ "auths": auths }).to_string());
                    (
                        "the Secret's .dockerconfigjson".to_owned(),
                        only_auths.unwrap_or_default(),
                    )
                }
                Source::File(file) if !file.exists() => continue,
                Source::File(file) => (
                    file.display().to_string(),
                    userfiles::read_text(file)
                        .map_err(|e| FetchError::invalid("credentials", e))?,
                ),
            };
            // A helper's output can hold secrets, so it is never quoted.
            let problem = match docker_credential::get_credential_from_reader(
                json.as_bytes(),
                server,
            ) {
                Ok(DockerCredential::UsernamePassword(user, password)) => {
                    return Ok(Some(Login::Password { user, password }));
                }
                Ok(DockerCredential::IdentityToken(token)) => {
                    return Ok(Some(Login::IdentityToken(token)));
                }
                Err(Lookup::NoCredentialConfigured) => continue,
                Err(Lookup::HelperFailure { stdout, .. })
                    if stdout.contains("credentials not found") =>
                {
                    continue;
                }
                Err(Lookup::HelperFailure { helper, .. }) => {
                    format!("the credential helper {helper} failed for {host}")
                }
                Err(Lookup::HelperCommunicationError) => {
                    "the credential helper that it names cannot be run; install it".into()
                }
                Err(_) => format!(
                    "it is not a valid Docker configuration; run `docker login {host}` to write one"
                ),
            };
            return Err(FetchError::invalid(what, problem));
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_gives_a_login_for_its_host_alone_and_runs_no_helper() {
        let json =
            r#"{"auths": {"a.example:5000": {"auth": "bWU6czNjcmV0"}}, "credsStore": "absent"}"#;
        let credentials = Credentials::default().with_config_json(json);
        let login = credentials.lookup("a.example:5000").unwrap();
        assert_eq!(
            login,
            Some(Login::Password {
                user: "me".into(),
                password: "s3cret".into()
            })
        );
        assert_eq!(
            format!("{login:?} {credentials:?}"),
            "Some(Login(…)) Credentials(1 sources)"
        );
        for other in ["a.example", "b.example:5000"] {
            assert_eq!(credentials.lookup(other).unwrap(), None);
        }
    }
}
