//! What a server is shown to let us in.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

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
    /// A bearer token that the registry takes as it is.
    RegistryToken(String),
}

impl Login {
    pub(super) fn secret(&self) -> &str {
        match self {
            Self::Password {
                password: secret, ..
            }
            | Self::IdentityToken(secret)
            | Self::RegistryToken(secret) => secret,
        }
    }

    /// From an entry of `auths`.
    pub(super) fn of(entry: &Value) -> Option<Self> {
        let field = |name| {
            let text = entry[name].as_str().filter(|text| !text.is_empty());
            text.map(str::to_owned)
        };
        let encoded = || {
            let pair = String::from_utf8(BASE64_STANDARD.decode(field("auth")?).ok()?).ok()?;
            let (user, password) = pair.split_once(':')?;
            Some((user.to_owned(), password.trim_matches('\0').to_owned()))
        };
        let password = encoded().or_else(|| field("username").zip(field("password")));
        (field("registrytoken").map(Self::RegistryToken))
            .or(field("identitytoken").map(Self::IdentityToken))
            .or(password.map(|(user, password)| Self::Password { user, password }))
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Login(…)")
    }
}
