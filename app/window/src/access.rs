//! Who may use the window on a person's own machine.
//!
//! The secret in the printed address is traded for a cookie and a token. A browser sends the cookie
//! to every port of the machine, sites included, so it opens only the empty frame, and a file whose
//! ticket is known. All else needs the token, which the page keeps where no other port can read it.

use std::net::SocketAddr;
use std::sync::Mutex;

use axum::http::header::{AUTHORIZATION, COOKIE, HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderName};
use sha2::{Digest, Sha256};
use url::{Host, Url};

use crate::random_name;

/// The parameter that has the secret.
pub const SECRET: &str = "secret";

/// The header in which an ingress gives the address of the browser.
pub const CALLER: HeaderName = HeaderName::from_static("x-real-ip");

pub struct Access {
    secret: String,
    secret_for_one_visit: Mutex<Option<String>>,
    cookie: String,
    token: String,
}

/// Its time tells nothing of how much was right.
fn is_same(given: &str, right: &str) -> bool {
    Sha256::digest(given) == Sha256::digest(right)
}

pub fn header(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    Some(headers.get(name)?.to_str().unwrap_or_default())
}

pub fn token(headers: &HeaderMap) -> Option<&str> {
    header(headers, AUTHORIZATION)?.strip_prefix("Bearer ")
}

/// Whether a request names this machine, as a rebound DNS name would not, and comes from no other page.
pub fn is_own(headers: &HeaderMap) -> bool {
    let own = format!("http://{}", header(headers, HOST).unwrap_or_default());
    let is_loopback = Url::parse(&own).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    });
    is_loopback && header(headers, ORIGIN).is_none_or(|origin| origin == own)
}

impl Access {
    pub fn new(port: u16) -> Self {
        Self {
            secret: random_name(),
            secret_for_one_visit: Mutex::default(),
            cookie: format!("okno-{port}={}", random_name()),
            token: random_name(),
        }
    }

    pub fn address(&self, socket: SocketAddr) -> String {
        format!("http://{socket}/?{SECRET}={}", self.secret)
    }

    pub fn address_for_one_visit(&self, socket: SocketAddr) -> String {
        let mut kept = self.secret_for_one_visit.lock().unwrap();
        format!("http://{socket}/?{SECRET}={}", kept.insert(random_name()))
    }

    /// The `Set-Cookie` and the token, for a right secret.
    pub fn trade(&self, secret: &str) -> Option<(String, &str)> {
        let mut once = self.secret_for_one_visit.lock().unwrap();
        let is_right =
            is_same(secret, &self.secret) || once.take_if(|it| is_same(secret, it)).is_some();
        let cookie = format!("{}; Path=/; HttpOnly; SameSite=Strict", self.cookie);
        is_right.then_some((cookie, &self.token))
    }

    pub fn has_cookie(&self, headers: &HeaderMap) -> bool {
        // Another program on this machine may have set one that is not ASCII.
        let lines = headers
            .get_all(COOKIE)
            .iter()
            .map(|line| String::from_utf8_lossy(line.as_bytes()));
        lines
            .into_iter()
            .any(|line| line.split(';').any(|one| is_same(one.trim(), &self.cookie)))
    }

    pub fn has_token(&self, headers: &HeaderMap) -> bool {
        token(headers).is_some_and(|given| is_same(given, &self.token))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_secret_that_a_command_line_shows_opens_one_visit() {
        let (access, socket) = (Access::new(1), SocketAddr::from(([127, 0, 0, 1], 1)));
        let [lasting, single] = [access.address(socket), access.address_for_one_visit(socket)];
        let opens = |address: &str| access.trade(address.split_once('=').unwrap().1).is_some();
        let visits = [&lasting, "secret=", &single, &single, &lasting].map(opens);
        assert_eq!(visits, [true, false, true, false, true]);
    }
}
