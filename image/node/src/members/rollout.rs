//! Upgrading the control plane, and then its workers. Each node's stage is stored before anything is
//! done in it, so the work goes on after a reboot, with nobody attending.

use std::io::{self, Read, Seek};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use protocol::members::{Pace, Rollout, Stage};
use protocol::{Status, System};
use wording::{Message, bail, ensure, message};

use super::objects::Objects;
use super::{Roster, presence};
use crate::control::{self, Command};
use crate::state::State;
use crate::vm::upgrade;

const BUNDLE: &str = "/var/lib/machine/rollout.bundle";
const LOOK_EVERY: Duration = Duration::from_secs(3);
/// A node that is neither kept nor back in the old system after so long has hung.
const LONGEST_BOOT: SignedDuration = SignedDuration::from_hours(1);

/// Keeps the bundle for the workers, and installs it here unless this node runs it already. Gives
/// its version, and whether the node must reboot.
pub fn begin(mut bundle: impl Read, pace: Pace) -> Result<(String, bool), Message> {
    let (roster, own) = (Roster::read()?, control::ask::<Status>(Command::Status)?);
    ensure!(
        roster
            .rollout
            .as_ref()
            .is_none_or(|rollout| rollout.active().is_empty()),
        "rollout-running"
    );
    let mut copy = userfiles::AtomicFile::create(BUNDLE)?;
    io::copy(&mut bundle, copy.file())?;
    copy.file().rewind()?;
    let release = upgrade::peek(&mut *copy.file())?;
    let target = System {
        version: release.version.to_string(),
        time: release.time,
    };
    let is_new = target != own.system;
    if is_new {
        copy.file().rewind()?;
        upgrade::install(&mut *copy.file())?;
    }
    copy.commit()?;
    let boot = if is_new { own.boot } else { String::new() };
    let first = (
        State::current()?.record.name,
        Stage::Booting {
            boot,
            since: Timestamp::now(),
        },
    );
    let workers = roster
        .workers()
        .map(|(name, ..)| (name.clone(), Stage::Waiting));
    let (version, nodes) = (
        target.version.clone(),
        [first].into_iter().chain(workers).collect(),
    );
    Roster::change(|roster| {
        roster.rollout = Some(Rollout {
            target,
            pace,
            nodes,
        });
        Ok((version, is_new))
    })
}

/// Never ends.
pub async fn keep() {
    let mut shown = None;
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let Ok(Roster {
            rollout: Some(rollout),
            ..
        }) = Roster::read()
        else {
            continue;
        };
        let Ok(own) = control::ask::<Status>(Command::Status) else {
            continue;
        };
        let mut active = rollout.active();
        if !active.is_empty() && rollout.nodes[0].1 == Stage::Done && own.system != rollout.target {
            active = vec![0];
        }
        for outcome in
            futures::future::join_all(active.iter().map(|at| advance(&rollout, *at, &own))).await
        {
            outcome.unwrap_or_else(|cause| println!("the upgrade of the nodes waits: {cause}"));
        }
        let differs = |(name, _): &(String, Stage)| {
            presence::status(name).is_none_or(|status| status.system != own.system)
        };
        let trouble = rollout
            .failure()
            .filter(|_| rollout.nodes.iter().skip(1).any(differs));
        if trouble != shown
            && control::ask::<()>(Command::Trouble("rollout".to_owned(), trouble.clone())).is_ok()
        {
            shown = trouble;
        }
    }
}

/// An error is Kubernetes' own, and the step is tried again.
async fn advance(rollout: &Rollout, at: usize, own: &Status) -> Result<(), Message> {
    let (name, stage) = &rollout.nodes[at];
    let next = match at {
        0 if *stage == Stage::Done => Stage::Failed {
            cause: message!("rollout-rolled-back"),
        },
        0 => judge(stage, &rollout.target, Some(own), Timestamp::now()),
        _ => step(rollout, name, stage).await?,
    };
    Roster::change(|roster| {
        let Some(stored) = &mut roster.rollout else {
            return Ok(());
        };
        stored
            .nodes
            .iter_mut()
            .filter(|(other, _)| other == name)
            .for_each(|node| node.1 = next.clone());
        if stored.active().is_empty() {
            let _ = std::fs::remove_file(BUNDLE);
        }
        Ok(())
    })
}

async fn step(rollout: &Rollout, name: &str, stage: &Stage) -> Result<Stage, Message> {
    let (objects, status, now) = (
        Objects::connect().await?,
        presence::status(name),
        Timestamp::now(),
    );
    let next = match (stage, status) {
        (Stage::Booting { .. }, status) => judge(stage, &rollout.target, status.as_ref(), now),
        (_, None) if presence::is_silent(name) => Stage::Failed {
            cause: message!("member-silent", name),
        },
        (Stage::Waiting, Some(status)) if status.system == rollout.target => Stage::Booting {
            boot: String::new(),
            since: now,
        },
        (Stage::Waiting, Some(_)) => Stage::Draining {
            since: now,
            held: Vec::new(),
        },
        (Stage::Draining { .. }, _) if rollout.failure().is_some() => Stage::Waiting,
        (Stage::Draining { since, .. }, Some(status)) => {
            let held = objects.drain(name).await?;
            match held.is_empty()
                || now.duration_since(*since).as_mins() >= rollout.pace.patience_minutes.into()
            {
                true => Stage::Sending { boot: status.boot },
                false => Stage::Draining {
                    since: *since,
                    held,
                },
            }
        }
        (Stage::Sending { boot }, Some(_)) => match send(name, boot).await {
            Ok(()) => Stage::Booting {
                boot: boot.clone(),
                since: Timestamp::now(),
            },
            // It is being backed up.
            Err(cause) if cause == message!("api-busy") => stage.clone(),
            Err(cause) => Stage::Failed { cause },
        },
        _ => stage.clone(),
    };
    if *stage != Stage::Waiting
        && matches!(next, Stage::Waiting | Stage::Done | Stage::Failed { .. })
    {
        objects.cordon(name, false).await?;
    }
    Ok(next)
}

/// The control plane may have restarted after it had sent the bundle.
async fn send(name: &str, boot: &str) -> Result<(), Message> {
    let client = super::client(name)?;
    let status = client.status().await?;
    if status.boot == boot && !status.stopping {
        let Ok(bundle) = tokio::fs::File::open(BUNDLE).await else {
            bail!("rollout-no-bundle");
        };
        client.upgrade(bundle).await?;
    }
    Ok(())
}

/// What a node that is booting into the target has come to.
fn judge(stage: &Stage, target: &System, status: Option<&Status>, now: Timestamp) -> Stage {
    let Stage::Booting { boot, since } = stage else {
        return stage.clone();
    };
    match status.filter(|status| status.boot != *boot && !status.on_probation) {
        Some(status) if status.system != *target => {
            let cause = status.notes.troubles.get("upgrade").cloned();
            Stage::Failed {
                cause: cause.unwrap_or_else(|| message!("rollout-old-system")),
            }
        }
        Some(status) if status.ready => Stage::Done,
        _ if now.duration_since(*since) > LONGEST_BOOT => Stage::Failed {
            cause: message!("rollout-not-back"),
        },
        _ => stage.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_is_done_only_once_a_new_boot_is_kept_and_ready() {
        let since = Timestamp::UNIX_EPOCH;
        let system = |version: &str| System {
            version: version.into(),
            time: since,
        };
        let booting = Stage::Booting {
            boot: "old".into(),
            since,
        };
        let failed = |cause| Stage::Failed { cause };
        for (boot, version, on_probation, ready, next) in [
            ("old", "1", false, true, booting.clone()),
            ("new", "2", true, true, booting.clone()),
            ("new", "2", false, false, booting.clone()),
            ("new", "2", false, true, Stage::Done),
            (
                "new",
                "1",
                false,
                true,
                failed(message!("rollout-old-system")),
            ),
        ] {
            let status = Status {
                boot: boot.into(),
                system: system(version),
                on_probation,
                ready,
                ..Status::default()
            };
            assert_eq!(
                judge(&booting, &system("2"), Some(&status), since),
                next,
                "{boot} {version}"
            );
        }
        assert_eq!(
            judge(&booting, &system("2"), None, since + LONGEST_BOOT * 2),
            failed(message!("rollout-not-back"))
        );
    }
}
