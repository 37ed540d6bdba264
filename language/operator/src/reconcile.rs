//! `&Обработка`: when each object is looked at. Every object has a task of its own, so one is never
//! handled twice at once and none waits for another.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use cluster::{Change, View};
use tokio::sync::Notify;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::GROUP;
use crate::handlers::Handlers;
use crate::kind::Kind;
use crate::mirror::{self, Key, Wake};
use crate::runaway::Streak;
use crate::session::{Next, Pass};
use crate::shared::Shared;

/// How often an object is looked at when nothing asks for it.
const RESYNC: Duration = Duration::from_secs(10 * 3600);
/// A wake that comes later than this after a pass is not an echo of its writes.
const ECHO: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Trigger {
    fired: Notify,
    /// Whether to run though the object is the same.
    insists: AtomicBool,
}

impl Trigger {
    fn fire(&self, insists: bool) {
        self.insists.fetch_or(insists, Ordering::SeqCst);
        self.fired.notify_one();
    }
}

/// Serves one reconciler until it is dropped.
pub(crate) async fn lead(shared: Arc<Shared>, index: usize, term: CancellationToken) {
    let (reconciler, mirror) = (
        &shared.operator.handlers.reconcilers[index],
        &shared.mirrors[index],
    );
    let (sender, mut wakes) = mpsc::unbounded_channel();
    let mut watches = JoinSet::new();
    for (kinds, is_owned) in [(&reconciler.owns, true), (&reconciler.watches, false)] {
        for kind in kinds {
            watches.spawn(relay(
                shared.clone(),
                index,
                kind.clone(),
                is_owned,
                sender.clone(),
            ));
        }
    }
    let all = sender.clone();
    let wake_all = move || drop(all.send(Wake::AllBut(None)));
    watches.spawn(shared.site.on_change(wake_all));
    mirror.report_to(sender.clone());
    let (mut triggers, mut tasks) = (HashMap::<Key, Arc<Trigger>>::new(), JoinSet::new());
    loop {
        let wake = tokio::select! {
            Some(wake) = wakes.recv() => wake,
            Some(Ok(gone)) = tasks.join_next() => {
                triggers.remove(&gone);
                // Another may have taken its name meanwhile.
                Wake::Changed(gone)
            }
        };
        match wake {
            Wake::Changed(key) => match triggers.get(&key) {
                Some(trigger) => trigger.fire(false),
                None if mirror.get(&key).is_some() => {
                    let trigger = triggers.entry(key.clone()).or_default().clone();
                    tasks.spawn(tend(shared.clone(), index, key, trigger, term.clone()));
                }
                None => {}
            },
            Wake::Owner(key) => triggers
                .get(&key)
                .into_iter()
                .for_each(|trigger| trigger.fire(true)),
            Wake::AllBut(cause) => triggers
                .iter()
                .filter(|(key, _)| cause.as_ref() != Some(key))
                .for_each(|(_, trigger)| trigger.fire(true)),
        }
    }
}

/// Whether a change of `own` wakes the handler of `watched`: they are one kind, or watch in a ring.
fn wakes_back(handlers: &Handlers, own: &Kind, watched: &Kind) -> bool {
    let mut woken = vec![own];
    while let Some(next) = handlers.reconcilers.iter().find(|other| {
        !woken.contains(&&other.kind) && other.watches.iter().any(|kind| woken.contains(&kind))
    }) {
        woken.push(&next.kind);
    }
    woken.contains(&watched)
}

/// Turns changes of a watched or owned kind into wakes.
async fn relay(
    shared: Arc<Shared>,
    index: usize,
    kind: Kind,
    is_owned: bool,
    wakes: UnboundedSender<Wake>,
) {
    let own = &shared.mirrors[index].kind;
    let send = |wake| drop(wakes.send(wake));
    // Every pass may change a status, so in a ring those changes would wake each other for ever.
    let skips_status =
        !is_owned && kind.group() == GROUP && wakes_back(&shared.operator.handlers, own, &kind);
    let mut seen = HashMap::new();
    let mut is_news = |change: &Change| {
        match change {
            Change::Present(object) => {
                let meta = object.metadata.clone();
                let outline = (meta.generation, meta.labels, meta.annotations);
                return seen.insert(meta.uid, outline.clone()) != Some(outline);
            }
            Change::Gone(object) => drop(seen.remove(&object.metadata.uid)),
            Change::Listing => seen.clear(),
            Change::Listed | Change::Broken(_) => {}
        }
        true
    };
    let each = |change: Change, is_listing: bool| match change {
        _ if skips_status && !is_news(&change) => {}
        Change::Listing | Change::Broken(_) => {}
        // Anything may have happened while there was no watch.
        Change::Listed => send(Wake::AllBut(None)),
        Change::Present(_) if is_listing => {}
        Change::Present(object) | Change::Gone(object) => {
            let namespace = object.metadata.namespace.unwrap_or_default();
            if !is_owned {
                let key = Key {
                    namespace,
                    name: object.metadata.name.unwrap_or_default(),
                };
                return send(Wake::AllBut(Some(key).filter(|_| kind == *own)));
            }
            for owner in object
                .metadata
                .owner_references
                .into_iter()
                .flatten()
                .filter(|owner| owner.kind == own.name)
            {
                // The owner is in the same namespace, or in none.
                for namespace in [namespace.clone(), String::new()] {
                    send(Wake::Owner(Key {
                        namespace,
                        name: owner.name.clone(),
                    }));
                }
            }
        }
    };
    mirror::watch(&shared.api, &kind, View::Metadata, each).await;
}

/// Looks after one object until it is gone.
async fn tend(
    shared: Arc<Shared>,
    index: usize,
    key: Key,
    trigger: Arc<Trigger>,
    term: CancellationToken,
) -> Key {
    let mirror = &shared.mirrors[index];
    let (mut handled, mut due, mut failures) = (None, Instant::now(), 0);
    let (mut streak, mut ended) = (Streak::default(), Instant::now());
    loop {
        let Some(is_new) = mirror
            .get(&key)
            .map(|object| handled.as_deref() != Some(mirror::version(&object)))
        else {
            return key;
        };
        if !is_new && !trigger.insists.load(Ordering::SeqCst) && Instant::now() < due {
            let _ = timeout_at(due, trigger.fired.notified()).await;
            continue;
        }
        if ended.elapsed() > ECHO {
            streak.end();
        }
        let pass = async {
            trigger.insists.store(false, Ordering::SeqCst);
            Some(
                Box::pin(
                    Pass {
                        shared: &shared,
                        index,
                        term: &term,
                    }
                    .over(mirror.get(&key)?, &mut streak),
                )
                .await,
            )
        };
        let Some((version, next, pause)) = shared.turns.take(pass).await else {
            return key;
        };
        failures = if matches!(next, Next::BackOff(_)) {
            failures + 1
        } else {
            0
        };
        handled = Some(version);
        due = Instant::now()
            + match next {
                Next::After(pause) => pause.min(RESYNC),
                Next::Rest => RESYNC,
                Next::BackOff(most) => most.min(Duration::from_millis(250 << failures.min(20))),
            };
        ended = due.min(Instant::now() + pause);
        sleep_until(ended).await;
    }
}
