//! The node's own API: HTTP/1.1 over TLS on [`NODE_PORT`], whether or not Kubernetes is up. Its
//! paths begin with the protocol's version.
//!
//! Whatever an answer says in English, it also gives as a [`Message`] beside that. A node of the
//! first release gives the English alone, which is then shown as a quotation.

use http::HeaderMap;
use percent_encoding::{CONTROLS, percent_decode, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use wording::Message;

use crate::backup::{Plan, Recipient};

/// The API server's port.
pub const API_PORT: u16 = 6443;
/// The port of the node's own API.
pub const NODE_PORT: u16 = 50000;
/// The name in the API's certificate. A node is known by its authority, since its address changes.
pub const SERVER_NAME: &str = "node";

/// The audience of the Kubernetes tokens that the API takes in place of a certificate.
pub const TOKEN_AUDIENCE: &str = "assnetes-node";

/// The header of a restore that has the backup's key.
pub const KEY_HEADER: &str = "backup-key";
/// The trailers of a reply that breaks off: the cause in English, and as a message.
pub const FAILURE_TRAILERS: [&str; 2] = ["failure", "failure-message"];

/// The body of a reply that is not a success.
#[derive(Serialize, Deserialize)]
pub struct Refusal {
    error: String,
    message: Option<Message>,
}

impl Refusal {
    pub fn new(cause: Message) -> Self {
        Self {
            error: cause.to_string(),
            message: Some(cause),
        }
    }

    pub fn cause(self) -> Message {
        self.message.unwrap_or_else(|| Message::quote(self.error))
    }

    /// The same for a reply that has begun.
    pub fn to_trailers(&self) -> HeaderMap {
        let texts = [&self.error, &serde_json::json!(self.message).to_string()];
        let mut trailers = HeaderMap::new();
        for (name, text) in FAILURE_TRAILERS.into_iter().zip(texts) {
            let encoded = utf8_percent_encode(text, CONTROLS).to_string().parse();
            trailers.insert(
                name,
                encoded.unwrap_or(http::HeaderValue::from_static("unknown")),
            );
        }
        trailers
    }

    pub fn from_trailers(trailers: &HeaderMap) -> Option<Self> {
        let [error, message] = FAILURE_TRAILERS
            .map(|name| Some(percent_decode(trailers.get(name)?.as_bytes()).decode_utf8_lossy()));
        Some(Self {
            error: error?.into_owned(),
            message: message.and_then(|json| serde_json::from_str(&json).ok()),
        })
    }
}

/// The body of `POST /v1/claim`.
#[derive(Serialize, Deserialize)]
pub struct Claim {
    /// From the node's console. Only its digits count.
    pub code: String,
    /// The certificate of the new administrator's authority, as PEM.
    pub authority: String,
}

/// The body of `PUT /v1/schedule`.
#[derive(Serialize, Deserialize)]
pub struct NewSchedule {
    pub plan: Plan,
    #[serde(rename = "lock")]
    pub recipient: Recipient,
    /// The disk to erase first.
    pub format: Option<String>,
}

/// What a node took from a bundle of packages.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Taken {
    /// Each package's name and version.
    pub packages: Vec<(String, String)>,
    warnings: Vec<String>,
    messages: Option<Vec<Message>>,
}

impl Taken {
    pub fn new(packages: Vec<(String, String)>, warnings: Vec<Message>) -> Self {
        Self {
            packages,
            warnings: warnings.iter().map(Message::to_string).collect(),
            messages: Some(warnings),
        }
    }

    /// What the administrator should know.
    pub fn warnings(&self) -> Vec<Message> {
        let quoted = || self.warnings.iter().map(Message::quote).collect();
        self.messages.clone().unwrap_or_else(quoted)
    }
}

#[cfg(test)]
mod tests {
    use wording::{Language, message};

    use super::*;

    #[test]
    fn a_refusal_is_read_from_a_body_or_trailers_with_or_without_its_message() {
        let cause = message!("backup-not-one").because("копия\n1");
        let mut trailers = Refusal::new(cause.clone()).to_trailers();
        assert_eq!(Refusal::from_trailers(&trailers).unwrap().cause(), cause);
        trailers.remove("failure-message");
        let body = serde_json::json!({"error": cause.to_string()});
        for english in [
            Refusal::from_trailers(&trailers),
            serde_json::from_value(body).ok(),
        ] {
            assert_eq!(
                english.unwrap().cause().render(Language::Russian),
                format!("«{cause}»")
            );
        }
    }
}
