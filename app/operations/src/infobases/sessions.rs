//! Ending sessions, and keeping new ones out.

use jiff::Timestamp;
use serde_json::json;
use wording::{Context, Message, ensure, message};

use super::actions::Action;
use super::base::Base;
use super::documents::Kind;
use super::following::{Ending, Waiting};
use super::summary::{Session, Summary};
use crate::Reporter;
use crate::objects::Posting;

fn will_end(session: &Session) -> Message {
    message!("session-will-end", session)
}

impl Summary {
    /// A line for each session of a person.
    pub(super) fn people_to_end(&self) -> Vec<Message> {
        let is_person = |session: &&Session| session.application != "BackgroundJob";
        self.sessions
            .iter()
            .filter(is_person)
            .map(will_end)
            .collect()
    }
}

pub struct Termination<'a> {
    base: &'a Base,
    sessions: Vec<Session>,
    is_for_all: bool,
}

/// Of the sessions with these numbers, or else of all.
pub async fn plan_termination<'a>(
    base: &'a Base,
    numbers: &[u64],
    reporter: &dyn Reporter,
) -> Result<Termination<'a>, Message> {
    base.ensure_made()?;
    let mut sessions = base.known_summary(reporter).await?.sessions;
    for number in numbers {
        let is_there = sessions.iter().any(|session| session.number == *number);
        ensure!(is_there, "session-absent", number, word = base.word());
    }
    let is_for_all = numbers.is_empty();
    sessions.retain(|session| is_for_all || numbers.contains(&session.number));
    Ok(Termination {
        base,
        sessions,
        is_for_all,
    })
}

impl Termination<'_> {
    /// A person must agree to these, if there are any.
    pub fn consequences(&self) -> Vec<Message> {
        self.sessions.iter().map(will_end).collect()
    }

    /// People see `message`. Tells how many sessions were ended.
    pub async fn carry_out(
        self,
        message: Option<&str>,
        waiting: Waiting<'_>,
    ) -> Result<usize, Message> {
        let ids = Vec::from_iter(self.sessions.iter().map(|session| &session.id));
        let action = Action {
            kind: Kind::Termination,
            title: "Завершение от",
            spec: json!({"Сеансы": (!self.is_for_all).then_some(ids), "Сообщение": message}),
        };
        let done = action.carry_out(self.base, waiting).await?;
        Ok(done.json["status"]["Сеансы"].as_array().map_or(0, Vec::len))
    }
}

#[derive(Default)]
pub struct Lock {
    /// For those who are kept out.
    pub message: Option<String>,
    pub from: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Whoever gives it may enter.
    pub code: Option<String>,
}

/// It takes the place of an earlier lock, and ends no session.
pub async fn lock(base: &Base, lock: &Lock, waiting: Waiting<'_>) -> Result<(), Message> {
    base.ensure_made()?;
    let start = lock.from.unwrap_or(Timestamp::MIN).max(Timestamp::now());
    ensure!(lock.until.is_none_or(|end| end > start), "lock-never");
    let [from, until] = [lock.from, lock.until].map(|at| at.map(|at| format!("{at:.0}")));
    let spec = json!({
        "Сообщение": lock.message,
        "Начало": from,
        "Конец": until,
        "КодРазрешения": lock.code,
    });
    let earlier = base.documents(Kind::Lock).await?.pop();
    let name = (earlier.as_ref()).map_or(base.name(), |one| manifest::display_name(&one.json));
    let (connection, document) = (&base.connection, base.document(Kind::Lock, &name, spec));
    let (mut posted, _) = Posting::new(connection).post(document).await?;
    let Ending::Failed(cause) = waiting.follow(connection, &mut posted).await? else {
        return Ok(());
    };
    if earlier.is_none() {
        waiting.delete(connection, &[posted]).await?;
    }
    Err(message!("lock-failed", name = base.name(), cause))
}

/// Lifts the lock, whoever has set it. Tells whether there was one.
pub async fn unlock(base: &Base, waiting: Waiting<'_>) -> Result<bool, Message> {
    let mut locks = base.documents(Kind::Lock).await?;
    if locks.is_empty() {
        let summary = base.known_summary(waiting.reporter).await?;
        if summary.lock.is_none() && summary.gap.is_none() {
            return Ok(false);
        }
        // It was set in 1C's own console, and the operator lifts only what a document has set.
        lock(base, &Lock::default(), waiting).await?;
        locks = base.documents(Kind::Lock).await?;
    }
    (waiting.delete(&base.connection, &locks).await)
        .context(|| message!("unlock-failed", name = base.name()))?;
    Ok(true)
}
