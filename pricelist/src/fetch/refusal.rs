//! What an answer that is no success means.

use std::time::Duration;

use reqwest::{Response, StatusCode, header};
use serde_json::Value;
use wording::{Message, message};

use super::error::remark;
use super::http::header_text;
use super::{FetchError, Fetcher};

const MAX_WORDS: usize = 400;

/// `Retry-After` is a number of seconds or a date.
fn retry_after(text: &str, now: jiff::Timestamp) -> Option<Duration> {
    if let Ok(seconds) = text.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let then = jiff::fmt::rfc2822::parse(text).ok()?.timestamp();
    Some(now.duration_until(then).try_into().unwrap_or_default())
}

/// A registry's or a token server's explanation as one line, without the secrets that it may echo.
fn words(body: &Value, secrets: &[&str]) -> Option<String> {
    let first = &body["errors"][0];
    let parts = [
        &first["code"],
        &first["message"],
        &first["detail"],
        &body["message"],
        &body["details"],
        &body["error_description"],
    ];
    let parts = parts.into_iter().filter_map(Value::as_str);
    let mut text = Vec::from_iter(parts.filter(|part| !part.is_empty())).join(": ");
    for secret in secrets.iter().filter(|secret| !secret.is_empty()) {
        text = text.replace(secret, "***");
    }
    let printable = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    Some(String::from_iter(printable.take(MAX_WORDS))).filter(|text| !text.is_empty())
}

impl Fetcher {
    /// Turns a status that is no success into an error about `what`. Only a registry is quoted:
    /// for one, `secrets` is what the request carried.
    pub(super) async fn accept(
        &self,
        what: String,
        response: Response,
        secrets: Option<&[&str]>,
    ) -> Result<Response, FetchError> {
        let (status, url) = (response.status(), response.url().clone());
        if status.is_success() || status == StatusCode::NOT_MODIFIED {
            return Ok(response);
        }
        let retry_after = header_text(&response, header::RETRY_AFTER)
            .and_then(|text| retry_after(text, jiff::Timestamp::now()));
        let body = match secrets {
            Some(_) => self.body(&url, response, 1 << 16).await.unwrap_or_default(),
            None => Vec::new(),
        };
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let words = words(&body, secrets.unwrap_or_default()).map(Message::quote);
        let code = body["errors"][0]["code"].as_str();
        let remark = remark(&words);
        let cause = message!("fetch-answered", status, remark);
        // A registry says these of a blob that another client is uploading at that moment.
        let passing =
            code.is_some_and(|code| code == "DIGEST_INVALID" || code.ends_with("BLOB_UNKNOWN"));
        Err(match status.as_u16() {
            404 | 410 => {
                FetchError::NotFound(Message::join([Some(Message::verbatim(what)), remark], ""))
            }
            401 | 403 => FetchError::Denied {
                what,
                needs_login: words.is_none()
                    || code.map_or(status == 401, |code| code == "UNAUTHORIZED"),
                words,
            },
            code if code == 429 || code == 503 && retry_after.is_some() => FetchError::Busy {
                url: what,
                cause,
                retry_after,
            },
            code if code == 408 || code >= 500 || passing => {
                FetchError::Network { url: what, cause }
            }
            _ => FetchError::invalid(what, cause),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_read_as_seconds_or_as_a_date() {
        let now = "2015-10-21T07:28:00Z".parse().unwrap();
        for (text, seconds) in [
            ("3", Some(3)),
            ("Wed, 21 Oct 2015 07:28:20 GMT", Some(20)),
            ("Wed, 21 Oct 2015 07:00:00 GMT", Some(0)),
            ("soon", None),
        ] {
            assert_eq!(retry_after(text, now), seconds.map(Duration::from_secs));
        }
    }
}
