//! A cluster of several nodes: inviting, joining, excluding, and upgrading them all.

use std::path::Path;
use std::time::{Duration, Instant};

use protocol::ClientError;
use protocol::members::{Invitation, Invited, Joining, Members, Pace, Rollout, Stage, Ticket};
use wording::{Context, Message, bail, message};

use super::{Node, Wait, upload};
use crate::Reporter;

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// From the ticket itself, or from the file that has it.
pub fn read_ticket(typed: &str) -> Result<Ticket, Message> {
    match Path::new(typed).is_file() {
        true => userfiles::read_text(typed)?.parse(),
        false => typed.parse(),
    }
}

pub fn stage_in_words(stage: &Stage) -> Message {
    match stage {
        Stage::Waiting => message!("stage-waiting"),
        Stage::Draining { held, .. } if !held.is_empty() => message!("stage-held", pods = held[..]),
        Stage::Draining { .. } => message!("stage-draining"),
        Stage::Sending { .. } => message!("stage-sending"),
        Stage::Booting { .. } => message!("stage-booting"),
        Stage::Done => message!("stage-done"),
        Stage::Failed { cause } => message!("stage-failed", cause),
    }
}

/// An exclusion that has changed nothing yet.
pub struct Exclusion<'a> {
    node: &'a Node,
    name: &'a str,
    volumes: Vec<String>,
    has_joined: bool,
}

impl Exclusion<'_> {
    /// A person must agree to these, if there are any.
    pub fn consequences(&self) -> Vec<Message> {
        let volumes = self
            .volumes
            .iter()
            .map(|claim| message!("exclusion-volume", claim));
        let end = self
            .has_joined
            .then(|| message!("exclusion-for-good", name = self.name));
        volumes.chain(end).collect()
    }

    /// Pods that must not stop yet get so many minutes.
    pub async fn carry_out(
        self,
        patience_minutes: u16,
        reporter: &dyn Reporter,
    ) -> Result<(), Message> {
        let (Self { node, name, .. }, started, mut shown) = (self, Instant::now(), Vec::new());
        loop {
            let held = node.ask(node.client.drain(name)).await?;
            if held.is_empty() || started.elapsed().as_secs() / 60 >= patience_minutes.into() {
                return node.ask(node.client.exclude(name)).await;
            }
            if held != shown {
                reporter.progress(
                    Message::verbatim(name).because(message!("stage-held", pods = held[..])),
                );
                shown = held;
            }
            tokio::time::sleep(3 * LOOK_EVERY).await;
        }
    }
}

impl Node {
    /// A node of a release that has no workers refuses the question.
    pub async fn members(&self) -> Result<Members, Message> {
        match self.client.members().await {
            Err(ClientError::Refused(_)) if self.status().await?.system == Default::default() => {
                Ok(Members::default())
            }
            outcome => self.ask(async { outcome }).await,
        }
    }

    /// The names of those that have joined.
    pub async fn workers(&self) -> Result<Vec<String>, Message> {
        let all = self.members().await?.workers.into_iter();
        Ok(all
            .filter(|(_, worker)| worker.has_joined())
            .map(|(name, _)| name)
            .collect())
    }

    pub async fn invite(
        &self,
        invitation: &Invitation,
        reporter: &dyn Reporter,
    ) -> Result<Invited, Message> {
        let invited = self.ask(self.client.invite(invitation)).await?;
        if invited.is_leased {
            reporter.warning(message!("invitation-leased", host = invited.host));
        }
        Ok(invited)
    }

    /// The node reboots as a worker, and has lost its own cluster then.
    pub async fn join(
        &self,
        joining: &Joining,
        wait: Wait,
        reporter: &dyn Reporter,
    ) -> Result<(), Message> {
        let before = self.status().await?;
        self.ask(self.client.join(joining)).await?;
        self.next_boot(&before, wait, reporter).await.map(drop)
    }

    pub async fn plan_exclusion<'a>(&'a self, name: &'a str) -> Result<Exclusion<'a>, Message> {
        let volumes = self.ask(self.client.volumes(name)).await?;
        let has_joined = self.workers().await?.iter().any(|worker| worker == name);
        Ok(Exclusion {
            node: self,
            name,
            volumes,
            has_joined,
        })
    }

    /// Hands the bundle to the control plane, which goes on whether or not anyone follows it.
    pub async fn upgrade_all(
        &self,
        bundle: &Path,
        pace: Pace,
        wait: Wait,
        reporter: &dyn Reporter,
    ) -> Result<(), Message> {
        if self.workers().await?.is_empty() {
            return self.upgrade(bundle, wait, reporter).await;
        }
        let version = self
            .ask(
                self.client
                    .upgrade_all(upload(bundle, reporter).await?, pace),
            )
            .await?;
        reporter.progress(message!("rollout-begun", version));
        let Some(minutes) = wait else {
            return Ok(());
        };
        let (mut shown, mut answered) = (None::<Rollout>, Instant::now());
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let Ok(members) = self.client.members().await else {
                if answered.elapsed().as_secs() / 60 >= minutes.into() {
                    bail!("node-not-back", minutes);
                }
                continue;
            };
            let rollout = members.rollout.context(|| message!("rollout-gone"))?;
            let is_news = |node: &&(String, Stage)| {
                node.1 != Stage::Waiting && !shown.iter().any(|old| old.nodes.contains(node))
            };
            for (name, stage) in rollout
                .nodes
                .iter()
                .filter(is_news)
                .filter(|(_, stage)| !matches!(stage, Stage::Failed { .. }))
            {
                reporter.progress(Message::verbatim(name).because(stage_in_words(stage)));
            }
            if rollout.active().is_empty() {
                return rollout.failure().map_or(Ok(()), Err);
            }
            (shown, answered) = (Some(rollout), Instant::now());
        }
    }
}
