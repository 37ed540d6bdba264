//! Who may take a set's change now. It does no I/O, and remembers nothing but the set's status.

use wording::{Message, message};

use super::{Action, Facts, Report};
use crate::api::StoredMessage;
use crate::api::fleet::{Member, PAUSED, Progress, Set, SetStatus, Stage};
use crate::phrases::some_of;

/// A member, and its answer to what the set wants of it now, once it has given one.
pub type Heard<'a> = (&'a Member, Option<&'a Report>);

struct Entry<'a> {
    progress: Progress,
    is_canary: bool,
    facts: Option<&'a Result<Facts, Message>>,
}

impl Entry<'_> {
    fn is(&self, stage: Stage) -> bool {
        self.progress.stage == stage
    }

    fn say(&mut self, message: Option<Message>) {
        self.progress.message = message.map(|message| StoredMessage::new(message, 600));
    }

    fn is_unreachable(&self) -> bool {
        matches!(self.facts, Some(Err(_)))
    }
}

/// The set's next status. While it `is_fresh`, a member that has not answered yet keeps its turn.
pub fn next(set: &Set, members: &[Heard<'_>], is_fresh: bool) -> SetStatus {
    let change = set.spec.change();
    let (selected, others): (Vec<&Heard<'_>>, Vec<_>) =
        members.iter().partition(|(member, _)| set.selects(member));
    let mut entries = Vec::from_iter(
        selected
            .into_iter()
            .map(|heard| observe(set, &change, heard)),
    );
    entries.sort_by_key(|one| (!one.is_canary, one.progress.name.clone()));
    let pauses = set.spec.rollout.pause_on_failure != Some(false);
    let failed = entries.iter().find(|one| pauses && one.is(Stage::Failed));
    let pause = failed.map(|Entry { progress, .. }| {
        let cause = progress.message.clone().unwrap_or_default().get();
        message!("set-failed-on", member = progress.name, cause)
    });
    admit(set, &mut entries, pause.is_some(), is_fresh);
    let (total, ready) = (
        entries.len(),
        entries.iter().filter(|one| one.is(Stage::Done)).count(),
    );
    let updated = entries.iter().filter(|one| one.progress.updated).count();
    let leaving = dismiss(set, &change, &others, total == 0);

    let mut conditions = set.status.conditions.clone();
    let (reason, message) = match total {
        0 => ("NoClusters", message!("set-no-clusters")),
        _ if ready == total => ("AllReady", message!("set-ready", ready, total)),
        _ => ("Progressing", message!("set-ready", ready, total)),
    };
    conditions.set(
        "Ready",
        total > 0 && ready == total,
        reason,
        message,
        &set.metadata,
    );
    match pause {
        Some(cause) => conditions.set(PAUSED, true, "ClusterFailed", cause, &set.metadata),
        None => conditions.set(
            PAUSED,
            false,
            "Rolling",
            message!("set-rolling"),
            &set.metadata,
        ),
    }
    SetStatus {
        conditions,
        change,
        ready_clusters: ready,
        updated_clusters: updated,
        clusters: entries
            .into_iter()
            .chain(leaving)
            .map(|one| one.progress)
            .collect(),
    }
}

/// What is known of a selected member. One that does not answer stays as it was last seen.
fn observe<'a>(set: &Set, change: &str, (member, report): &Heard<'a>) -> Entry<'a> {
    let old = set.status.of(member.name());
    let kept = old.filter(|old| set.status.change == change && old.stage.is_admitted());
    let fresh = || Progress {
        name: member.name().to_owned(),
        total: set.spec.packages().len(),
        versions: old.map(|old| old.versions.clone()).unwrap_or_default(),
        ..Progress::default()
    };
    let mut entry = Entry {
        progress: kept.cloned().unwrap_or_else(fresh),
        is_canary: set
            .spec
            .rollout
            .canary
            .iter()
            .any(|canary| member.matches(canary)),
        facts: report.map(|report| &report.facts),
    };
    let facts = match entry.facts {
        Some(Ok(facts)) => facts,
        Some(Err(cause)) => {
            entry.say(Some(cause.clone()));
            return entry;
        }
        None => return entry,
    };
    let progress = &mut entry.progress;
    (progress.ready, progress.versions) = (facts.ready, facts.versions.clone());
    progress.updated = !facts.is_behind && facts.obstacles.is_empty();
    let at_rest = if facts.obstacles.is_empty() {
        Stage::Done
    } else {
        Stage::Obstructed
    };
    progress.stage = match progress.stage {
        Stage::Waiting if !progress.updated => Stage::Waiting,
        // What was in the way has gone, and writing in its place takes a new turn.
        Stage::Obstructed if facts.is_behind => Stage::Waiting,
        _ if !facts.failures.is_empty() => Stage::Failed,
        stage if facts.is_settled || stage == at_rest && facts.is_quiet() => at_rest,
        Stage::Failed => Stage::Failed,
        _ => Stage::Applying,
    };
    // The cause of a pause stays in sight while the member tries again.
    if !entry.is(Stage::Failed) || !facts.failures.is_empty() {
        let troubles = [&facts.failures[..], &facts.obstacles, &facts.pending].concat();
        entry.say((!troubles.is_empty()).then(|| some_of(&troubles, "; ")));
    }
    entry
}

fn admit(set: &Set, entries: &mut [Entry<'_>], is_paused: bool, is_fresh: bool) {
    let limit = set.spec.rollout.max_in_progress;
    let mut busy = entries
        .iter()
        .filter(|one| one.is(Stage::Applying) || one.is(Stage::Failed))
        .count();
    let canaries_done = entries
        .iter()
        .all(|one| !one.is_canary || one.is(Stage::Done));
    for entry in entries
        .iter_mut()
        .filter(|one| one.is(Stage::Waiting) && !one.is_unreachable())
    {
        if is_paused {
            entry.say(Some(message!("set-waits-paused")));
        } else if !entry.is_canary && !canaries_done {
            entry.say(Some(message!("set-waits-canaries")));
        } else if limit > 0 && busy >= limit {
            entry.say(Some(message!("set-waits-turn")));
        } else if entry.facts.is_some() {
            entry.progress.stage = Stage::Applying;
            busy += 1;
        } else {
            busy += usize::from(is_fresh);
        }
    }
}

/// The members that are no longer selected. Each stays listed until it is clean. A selector that
/// takes nobody is believed to be a slip, and changes nothing.
fn dismiss<'a>(
    set: &Set,
    change: &str,
    others: &[&Heard<'a>],
    takes_nobody: bool,
) -> Vec<Entry<'a>> {
    let is_clean = |report: &Report| {
        let has_nothing =
            |facts: &Facts| facts.held == 0 && (facts.removing == 0 || set.deleting());
        report.order.action == Action::Release && report.facts.as_ref().is_ok_and(has_nothing)
    };
    let remaining = others
        .iter()
        .filter(|(_, report)| !report.is_some_and(is_clean));
    let mut entries = Vec::from_iter(remaining.filter_map(|(member, report)| {
        Some(Entry {
            progress: set.status.of(member.name())?.clone(),
            is_canary: false,
            facts: report.map(|report| &report.facts),
        })
    }));
    let mut busy = entries
        .iter()
        .filter(|one| one.is(Stage::Leaving) && !one.is_unreachable())
        .count();
    let limit = set.spec.rollout.max_in_progress.max(1);
    for entry in &mut entries {
        let has_turn = !takes_nobody && busy < limit && matches!(entry.facts, Some(Ok(_)));
        let leaves = entry.is(Stage::Leaving) || set.deleting() || has_turn;
        busy += usize::from(leaves && !entry.is(Stage::Leaving));
        if leaves || !takes_nobody || set.status.change != change {
            entry.progress.stage = if leaves {
                Stage::Leaving
            } else {
                Stage::Deselected
            };
            entry.progress.updated = false;
        }
        entry.say(Some(match entry.facts {
            Some(Err(cause)) => cause.clone(),
            Some(Ok(facts)) if leaves && !facts.failures.is_empty() => {
                some_of(&facts.failures, "; ")
            }
            _ if leaves => message!("set-leaving"),
            _ if takes_nobody => message!("set-kept"),
            _ => message!("set-deselected"),
        }));
    }
    entries
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::*;
    use crate::api::fleet::MemberSpec;
    use crate::fleet::Order;

    fn set(rollout: Value) -> Set {
        let spec = json!({"packages": [{"name": "p"}], "rollout": rollout});
        Set::new("s", serde_json::from_value(spec).unwrap())
    }

    /// Members a, b and c answer as the letters say: old, pending, failed, done, namesake, empty,
    /// `x` for unreachable and `?` for not yet. Gives their stages by name.
    fn step(set: &mut Set, answers: &str) -> String {
        let members = ["a", "b", "c"].map(|name| {
            let mut member = Member::new(name, MemberSpec::default());
            member.set_label("name", name);
            member
        });
        let (spec, change) = (Arc::new(set.spec.clone()), set.spec.change());
        let reports =
            Vec::from_iter(members.iter().zip(answers.chars()).map(|(member, letter)| {
                let when = |own| Vec::from_iter((letter == own).then(|| Message::verbatim(own)));
                let facts = Facts {
                    is_behind: letter == 'o',
                    held: usize::from(letter != 'e'),
                    pending: when('p'),
                    failures: when('f'),
                    obstacles: when('n'),
                    is_settled: "dn".contains(letter),
                    ..Facts::default()
                };
                let order = Order::of(set, (&spec, &change), member).filter(|_| letter != '?')?;
                let facts = when('x').pop().map_or(Ok(facts), Err);
                Some(Report { order, facts })
            }));
        let heard = Vec::from_iter(members.iter().zip(reports.iter().map(Option::as_ref)));
        let status = next(set, &heard, true);
        set.status = serde_json::from_value(json!(status)).unwrap();
        assert_eq!(set.status, status);
        let stages = members.iter().filter_map(|member| status.of(member.name()));
        Vec::from_iter(stages.map(|one| format!("{:?}", one.stage))).join(" ")
    }

    #[test]
    fn a_pause_holds_until_the_failed_member_is_done_or_the_set_changes() {
        let mut set = set(json!({"canary": {"matchLabels": {"name": "c"}}, "maxInProgress": 2}));
        assert_eq!(step(&mut set, "ooo"), "Waiting Waiting Applying");
        for answers in ["oof", "oop", "oox", "oo?"] {
            assert_eq!(step(&mut set, answers), "Waiting Waiting Failed");
            assert!(set.status.pause().is_some());
        }
        assert_eq!(step(&mut set, "xod"), "Waiting Applying Done");
        assert_eq!(step(&mut set, "xfd"), "Waiting Failed Done");
        assert_eq!(step(&mut set, "opd"), "Waiting Failed Done");
        set.spec.packages = None;
        assert_eq!(step(&mut set, "ooo"), "Waiting Waiting Applying");
    }

    #[test]
    fn a_pause_stops_the_admitted_and_outlasts_a_slip_in_the_selector() {
        let mut set = set(json!({}));
        assert_eq!(step(&mut set, "oox"), "Applying Applying Waiting");
        assert_eq!(step(&mut set, "fxx"), "Failed Applying Waiting");
        let content = (&Arc::new(set.spec.clone()), &*set.spec.change());
        let order = Order::of(&set, content, &Member::new("b", MemberSpec::default()));
        assert_eq!(order.unwrap().action, Action::Look);
        set.spec.cluster_selector.match_labels = Some([("a".into(), "slip".into())].into());
        step(&mut set, "xoo");
        set.spec.cluster_selector.match_labels = None;
        assert_eq!(step(&mut set, "xoo"), "Failed Applying Waiting");
    }

    #[test]
    fn a_place_is_kept_by_the_unreachable_and_freed_by_the_obstructed() {
        let mut set = set(json!({"maxInProgress": 1}));
        assert_eq!(step(&mut set, "?oo"), "Waiting Waiting Waiting");
        assert_eq!(step(&mut set, "noo"), "Applying Waiting Waiting");
        assert_eq!(step(&mut set, "xoo"), "Applying Waiting Waiting");
        assert_eq!(step(&mut set, "noo"), "Obstructed Applying Waiting");
        assert_eq!(step(&mut set, "ndo"), "Obstructed Done Applying");
        assert_eq!(step(&mut set, "odp"), "Waiting Done Applying");
    }

    #[test]
    fn members_leave_in_turn_and_not_for_a_selector_that_takes_nobody() {
        let mut set = set(json!({}));
        assert_eq!(step(&mut set, "ddd"), "Done Done Done");
        let select = |set: &mut Set, name: &str| {
            set.spec.cluster_selector.match_labels = Some([("name".into(), name.into())].into())
        };
        select(&mut set, "slip");
        assert_eq!(step(&mut set, "ddd"), "Done Done Done");
        select(&mut set, "c");
        assert_eq!(step(&mut set, "ddd"), "Leaving Deselected Done");
        assert_eq!(step(&mut set, "ddd"), "Leaving Deselected Done");
        assert_eq!(step(&mut set, "xdd"), "Leaving Leaving Done");
        assert_eq!(step(&mut set, "xed"), "Leaving Done");
    }
}
