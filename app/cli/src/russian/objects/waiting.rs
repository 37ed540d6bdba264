//! Waiting for objects to work, or to be gone.

use std::time::{Duration, Instant};

use anyhow::anyhow;
use serde_json::Value;

use super::Tally;
use super::api::{Cluster, Resource};
use super::cause;
use super::state::{self, State};
use crate::output;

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
    resource: &'a Resource,
    object: &'a mut Value,
    failing_since: Option<Instant>,
    cause: String,
}

impl Watched<'_> {
    async fn look(&mut self, cluster: &Cluster, goal: Goal) -> anyhow::Result<Progress> {
        let live = match cluster.find(&self.resource.path_of(self.object)).await {
            Ok(live) => {
                live.filter(|live| live["metadata"]["uid"] == self.object["metadata"]["uid"])
            }
            Err(kube::Error::Api(status)) if matches!(status.code, 401 | 403) => {
                return Err(kube::Error::Api(status).into());
            }
            Err(error) => {
                self.cause = format!("кластер не отвечает: {error}");
                return Ok(Progress::Pending);
            }
        };
        let Some(live) = live else {
            anyhow::ensure!(goal == Goal::Gone, "{}: объект удалили", self.mention());
            return Ok(Progress::Reached);
        };
        *self.object = live;
        let kind = self.resource.standard_kind();
        let is_document = self.resource.api_version == manifest::OWN_API_VERSION;
        let progress = match (goal, State::of(kind, self.object)) {
            (Goal::Working, _) if state::is_deleting(self.object) => Progress::Failing,
            (Goal::Working, State::Working) => return Ok(Progress::Reached),
            // A pod that has failed is deleted all the same, but an operator may refuse.
            (_, State::Failed) if goal == Goal::Working || is_document => Progress::Failing,
            _ => Progress::Pending,
        };
        self.cause = cause::of(cluster, self.resource, self.object).await;
        Ok(progress)
    }

    fn mention(&self) -> String {
        self.resource.mention(self.object)
    }

    fn failure(&self, what: &str) -> anyhow::Error {
        match self.cause.as_str() {
            "" => anyhow!("{}: {what}", self.mention()),
            cause => anyhow!("{}: {what}\n  {cause}", self.mention()),
        }
    }
}

/// Brings `objects` up to date as it goes, and counts those that miss the goal in `tally`. The first
/// failure ends the wait, since the others may depend on that object.
pub async fn until(
    cluster: &Cluster,
    objects: &mut [(Resource, Value)],
    goal: Goal,
    limit: Duration,
    prints: bool,
    tally: &mut Tally,
) -> anyhow::Result<()> {
    let (sign, done, refused, late) = match goal {
        Goal::Working => (
            '✓',
            "проведён",
            "ошибка проведения",
            "проведение не закончено",
        ),
        Goal::Gone => ('✗', "удалён", "удаление остановилось", "удаление ещё идёт"),
    };
    let mut pending = Vec::from_iter(objects.iter_mut().map(|(resource, object)| {
        let (failing_since, cause) = (None, String::new());
        (
            Watched {
                resource,
                object,
                failing_since,
                cause,
            },
            String::new(),
        )
    }));
    let (started, mut has_failed) = (Instant::now(), false);
    loop {
        for (mut one, mut shown) in std::mem::take(&mut pending) {
            let failure = match one.look(cluster, goal).await {
                Ok(Progress::Reached) => {
                    if prints {
                        let done = one.resource.gender().agree(done);
                        output::line(format!("{sign} {} {done}", one.mention()))?;
                    }
                    continue;
                }
                Ok(Progress::Pending) => {
                    one.failing_since = None;
                    if started.elapsed() > GRACE && !one.cause.is_empty() && one.cause != shown {
                        output::note(format!("○ {}: {}", one.mention(), one.cause));
                        shown.clone_from(&one.cause);
                    }
                    None
                }
                Ok(Progress::Failing) => {
                    let since = *one.failing_since.get_or_insert_with(Instant::now);
                    (since.elapsed() > GRACE).then(|| one.failure(refused))
                }
                Err(error) => Some(error),
            };
            has_failed |= failure.is_some();
            match failure {
                Some(error) => tally.fail(error),
                None => pending.push((one, shown)),
            }
        }
        if pending.is_empty() || has_failed || started.elapsed() >= limit {
            break;
        }
        // A long wait need not ask as often.
        tokio::time::sleep((started.elapsed() / 10).clamp(PAUSE, GRACE)).await;
    }
    for (one, _) in pending {
        tally.fail(one.failure(late));
    }
    Ok(())
}
