//! Waiting for objects to work, or to be gone.

use std::time::{Duration, Instant};

use cluster::Json;
use cluster::health::State;
use cluster::object::is_deleting;
use wording::{Message, ensure, message};

use super::connection::Connection;
use super::kind::Object;
use crate::Reporter;

const PAUSE: Duration = Duration::from_millis(300);
/// A failure or a cause of waiting is news only once it has lasted so long.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Working,
    Gone,
}

enum Progress {
    Reached,
    Pending,
    Failing,
}

struct Watched<'a> {
    object: &'a mut Object,
    failing_since: Option<Instant>,
    cause: Option<Message>,
    /// The last cause that was reported.
    reported: Option<Message>,
}

impl Watched<'_> {
    async fn look(&mut self, connection: &Connection, goal: Goal) -> Result<Progress, Message> {
        let uid = &self.object.json["metadata"]["uid"];
        let live = match connection.cluster.get(&self.object.path(), Json).await {
            Ok(live) => live.filter(|live| live["metadata"]["uid"] == *uid),
            Err(error) if error.is(401) || error.is(403) => return Err(error.into()),
            Err(error) => {
                self.cause = Some(error.into());
                return Ok(Progress::Pending);
            }
        };
        let Some(live) = live else {
            ensure!(
                goal == Goal::Gone,
                "wait-deleted",
                object = self.object.mention()
            );
            return Ok(Progress::Reached);
        };
        self.object.json = live;
        let progress = match (goal, self.object.state()) {
            (Goal::Working, _) if is_deleting(&self.object.json) => Progress::Failing,
            (Goal::Working, State::Ready) => return Ok(Progress::Reached),
            // A pod that has failed is deleted all the same, but an operator may refuse.
            (_, State::Faulty | State::Failed)
                if goal == Goal::Working || self.object.kind.is_document() =>
            {
                Progress::Failing
            }
            _ => Progress::Pending,
        };
        self.cause = connection.cause(self.object).await;
        Ok(progress)
    }

    fn report(&mut self, reporter: &dyn Reporter) {
        if let Some(cause) = self.cause.as_ref().filter(|_| self.cause != self.reported) {
            reporter.progress(message!(
                "wait-cause",
                object = self.object.mention(),
                cause
            ));
            self.reported.clone_from(&self.cause);
        }
    }

    fn failure(&self, what: Message) -> Message {
        let failure = Message::verbatim(self.object.mention()).because(what);
        Message::join([&failure].into_iter().chain(&self.cause), "\n  ")
    }
}

/// Brings `objects` up to date as it goes, and gives `each` the result of every one as it comes.
/// The first failure ends the wait, since the others may depend on that object.
pub async fn wait(
    connection: &Connection,
    objects: &mut [Object],
    goal: Goal,
    limit: Duration,
    reporter: &dyn Reporter,
    mut each: impl FnMut(Result<&Object, Message>),
) {
    let (stopped, late) = match goal {
        Goal::Working => (
            message!("wait-posting-failed"),
            message!("wait-posting-late"),
        ),
        Goal::Gone => (
            message!("wait-deletion-failed"),
            message!("wait-deletion-late"),
        ),
    };
    let mut pending = Vec::from_iter(objects.iter_mut().map(|object| Watched {
        object,
        failing_since: None,
        cause: None,
        reported: None,
    }));
    let (started, mut has_failed) = (Instant::now(), false);
    loop {
        for mut one in std::mem::take(&mut pending) {
            let failure = match one.look(connection, goal).await {
                Ok(Progress::Reached) => {
                    each(Ok(one.object));
                    continue;
                }
                Ok(Progress::Pending) => {
                    one.failing_since = None;
                    if started.elapsed() > GRACE {
                        one.report(reporter);
                    }
                    None
                }
                Ok(Progress::Failing) => {
                    let since = *one.failing_since.get_or_insert_with(Instant::now);
                    (since.elapsed() > GRACE).then(|| one.failure(stopped.clone()))
                }
                Err(error) => Some(error),
            };
            has_failed |= failure.is_some();
            match failure {
                Some(error) => each(Err(error)),
                None => pending.push(one),
            }
        }
        if pending.is_empty() || has_failed || started.elapsed() >= limit {
            break;
        }
        // A long wait need not ask as often.
        tokio::time::sleep((started.elapsed() / 10).clamp(PAUSE, GRACE)).await;
    }
    for one in pending {
        each(Err(one.failure(late.clone())));
    }
}
