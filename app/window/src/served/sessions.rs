//! Who has entered. A restart of the pod ends all sessions.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use operations::people::Login;
use sha2::{Digest, Sha256};

use crate::random_name;

const LIFETIME: Duration = Duration::from_secs(12 * 3600);
const MOST_OF_ONE_PERSON: usize = 20;

struct Session {
    /// Of its token, so that the time of a comparison tells nothing.
    digest: [u8; 32],
    login: Login,
    until: Instant,
}

/// The newest first.
#[derive(Default)]
pub struct Sessions(Mutex<VecDeque<Session>>);

fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}

impl Sessions {
    /// Gives its token.
    pub fn begin(&self, login: Login, now: Instant) -> String {
        let (token, mut all) = (random_name(), self.0.lock().unwrap());
        let mut places = 1..MOST_OF_ONE_PERSON;
        all.retain(|old| {
            let is_another = old.login.person.account() != login.person.account();
            old.until > now && (is_another || places.next().is_some())
        });
        all.push_front(Session {
            digest: digest(&token),
            until: now + LIFETIME,
            login,
        });
        token
    }

    pub fn end(&self, token: &str) {
        let ended = digest(token);
        self.0.lock().unwrap().retain(|it| it.digest != ended);
    }

    pub fn find(&self, token: &str, now: Instant) -> Option<Login> {
        let sought = digest(token);
        self.first(now, |session| session.digest == sought)
    }

    pub fn newest_of(&self, account: &str, now: Instant) -> Option<Login> {
        self.first(now, |session| session.login.person.account() == account)
    }

    fn first(&self, now: Instant, fits: impl Fn(&Session) -> bool) -> Option<Login> {
        let all = self.0.lock().unwrap();
        let found = all.iter().find(|it| it.until > now && fits(it))?;
        Some(found.login.clone())
    }
}
