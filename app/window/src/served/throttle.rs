//! Slowing down whoever guesses passwords, without letting them keep anyone out.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};
use wording::{Message, ensure};

const FREE_FAILURES_OF_A_NAME: u32 = 5;
/// A whole office may share one address.
const FREE_FAILURES_OF_A_CALLER: u32 = 20;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const REMEMBERED: Duration = Duration::from_secs(15 * 60);

/// A digest, since the texts are a stranger's and may be long.
type Key = [u8; 32];

fn key(name: Option<&str>, caller: Option<&str>) -> Key {
    Sha256::digest(format!("{name:?} {caller:?}")).into()
}

#[derive(Default)]
pub struct Throttle {
    /// How many attempts have failed, and when the last did.
    failures: HashMap<Key, (u32, Instant)>,
    /// The names with the addresses from which they have entered.
    familiar: HashSet<Key>,
}

impl Throttle {
    /// What an attempt is counted under, each with the failures that cost nothing. A person at
    /// their usual address has a count of their own, which guesses from elsewhere do not touch.
    fn counts(&self, name: &str, caller: &str) -> Vec<(Key, u32)> {
        let pair = key(Some(name), Some(caller));
        match self.familiar.contains(&pair) {
            true => vec![(pair, FREE_FAILURES_OF_A_NAME)],
            false => vec![
                (key(Some(name), None), FREE_FAILURES_OF_A_NAME),
                (key(None, Some(caller)), FREE_FAILURES_OF_A_CALLER),
            ],
        }
    }

    /// Refuses an attempt that comes too soon.
    pub fn admit(&mut self, name: &str, caller: &str, now: Instant) -> Result<(), Message> {
        (self.failures).retain(|_, (_, last)| now < *last + REMEMBERED);
        let wait = |(key, free): (Key, u32)| {
            let (failures, last) = self.failures.get(&key)?;
            let pause = Duration::from_secs(2u64.saturating_pow(failures.checked_sub(free)? + 1));
            (*last + pause.min(LONGEST_PAUSE)).checked_duration_since(now)
        };
        let waits = self.counts(name, caller).into_iter().filter_map(wait);
        let wait = waits.max().unwrap_or_default();
        ensure!(wait.is_zero(), "too-soon", seconds = wait.as_secs() + 1);
        Ok(())
    }

    pub fn note_failure(&mut self, name: &str, caller: &str, now: Instant) {
        for (key, _) in self.counts(name, caller) {
            let (failures, last) = self.failures.entry(key).or_insert((0, now));
            (*failures, *last) = (*failures + 1, now);
        }
    }

    pub fn note_success(&mut self, name: &str, caller: &str) {
        let pair = key(Some(name), Some(caller));
        self.failures.remove(&pair);
        self.familiar.insert(pair);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many are admitted in an hour, at one a second. Anna has entered from her desk before.
    fn guesses(attempt: impl Fn(u64) -> [String; 2], hinders_anna: bool) -> usize {
        let (mut throttle, start) = (Throttle::default(), Instant::now());
        throttle.note_success("anna", "desk");
        let admitted = |second: &u64| {
            let ([name, caller], now) = (attempt(*second), start + Duration::from_secs(*second));
            let is_admitted = throttle.admit(&name, &caller, now).is_ok();
            if is_admitted {
                throttle.note_failure(&name, &caller, now);
            }
            assert!(hinders_anna || throttle.admit("anna", "desk", now).is_ok());
            is_admitted
        };
        (0..3600).filter(admitted).count()
    }

    #[test]
    fn a_guesser_gets_about_one_attempt_a_minute_and_keeps_out_nobody_else() {
        assert_eq!(guesses(|at| ["anna".into(), at.to_string()], false), 68);
        assert_eq!(guesses(|at| [at.to_string(), "desk".into()], false), 83);
        assert_eq!(guesses(|_| ["anna".into(), "desk".into()], true), 68);
    }
}
