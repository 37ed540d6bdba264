//! `&Обработка`: when each object is looked at. Every object has a task of its own, so one is never
//! handled twice at once and none waits for another.

mod mirror;
mod pass;
pub(crate) mod status;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kube::api::DynamicObject;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::Event;
use serde_json::Value;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

pub(crate) use self::mirror::Mirror;
pub(crate) use self::pass::{Next, Pass};
use crate::handlers::Handlers;
use crate::kind::Kind;
use crate::runtime::Shared;
use crate::{GROUP, text};

/// How often an object is looked at when nothing asks for it.
const RESYNC: Duration = Duration::from_secs(10 * 3600);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Key {
    namespace: String,
    name: String,
}

impl Key {
    fn of(object: &Value) -> Self {
        let [namespace, name] =
            ["namespace", "name"].map(|field| text(&object["metadata"][field]).to_owned());
        Self { namespace, name }
    }
}

enum Wake {
    /// The object itself may have changed.
    Changed(Key),
    /// Something that it owns has.
    Owner(Key),
    /// Something that all watch has; the object that did so is left out.
    AllBut(Option<Key>),
}

/// Keeps a burst of objects from becoming a burst of threads. A pass that takes long gives its turn
/// to the next, so stuck ones hold up nobody until there are very many.
pub(crate) struct Turns {
    brisk: Semaphore,
    all: Semaphore,
}

impl Default for Turns {
    fn default() -> Self {
        Self {
            brisk: Semaphore::new(16),
            all: Semaphore::new(128),
        }
    }
}

impl Turns {
    async fn take<T>(&self, work: impl Future<Output = T>) -> T {
        let (_place, turn) = (self.all.acquire().await, self.brisk.acquire().await);
        let mut work = std::pin::pin!(work);
        match timeout(Duration::from_millis(500), &mut work).await {
            Ok(outcome) => outcome,
            Err(_) => {
                drop(turn);
                work.await
            }
        }
    }
}

#[derive(Default)]
struct Bell {
    rung: Notify,
    /// Whether to run though the object is the same.
    insists: AtomicBool,
}

impl Bell {
    fn ring(&self, insists: bool) {
        self.insists.fetch_or(insists, Ordering::SeqCst);
        self.rung.notify_one();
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
    mirror.report_to(sender.clone());
    let (mut bells, mut tasks) = (HashMap::<Key, Arc<Bell>>::new(), JoinSet::new());
    loop {
        let wake = tokio::select! {
            Some(wake) = wakes.recv() => wake,
            Some(Ok(gone)) = tasks.join_next() => {
                bells.remove(&gone);
                // Another may have taken its name meanwhile.
                Wake::Changed(gone)
            }
        };
        match wake {
            Wake::Changed(key) => match bells.get(&key) {
                Some(bell) => bell.ring(false),
                None if mirror.get(&key).is_some() => {
                    let bell = bells.entry(key.clone()).or_default().clone();
                    tasks.spawn(tend(shared.clone(), index, key, bell, term.clone()));
                }
                None => {}
            },
            Wake::Owner(key) => bells.get(&key).into_iter().for_each(|bell| bell.ring(true)),
            Wake::AllBut(cause) => bells
                .iter()
                .filter(|(key, _)| cause.as_ref() != Some(key))
                .for_each(|(_, bell)| bell.ring(true)),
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
    let mut is_news = |event: &Event<PartialObjectMeta<DynamicObject>>| {
        match event {
            Event::Apply(object) | Event::InitApply(object) => {
                let meta = object.metadata.clone();
                let outline = (meta.generation, meta.labels, meta.annotations);
                return seen.insert(meta.uid, outline.clone()) != Some(outline);
            }
            Event::Delete(object) => drop(seen.remove(&object.metadata.uid)),
            Event::Init => seen.clear(),
            Event::InitDone => {}
        }
        true
    };
    let each = |event: Event<PartialObjectMeta<DynamicObject>>| match event {
        _ if skips_status && !is_news(&event) => {}
        Event::Init | Event::InitApply(_) => {}
        // Anything may have happened while there was no watch.
        Event::InitDone => send(Wake::AllBut(None)),
        Event::Apply(object) | Event::Delete(object) => {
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
    mirror::watch(&shared.api, &kind, each).await;
}

/// Looks after one object until it is gone.
async fn tend(
    shared: Arc<Shared>,
    index: usize,
    key: Key,
    bell: Arc<Bell>,
    term: CancellationToken,
) -> Key {
    let mirror = &shared.mirrors[index];
    let (mut handled, mut due, mut failures) = (None, Instant::now(), 0);
    loop {
        let Some(is_new) = mirror
            .get(&key)
            .map(|object| handled.as_deref() != Some(mirror::version(&object)))
        else {
            return key;
        };
        if !is_new && !bell.insists.load(Ordering::SeqCst) && Instant::now() < due {
            let _ = timeout_at(due, bell.rung.notified()).await;
            continue;
        }
        let pass = async {
            bell.insists.store(false, Ordering::SeqCst);
            Some(
                Box::pin(
                    Pass {
                        shared: &shared,
                        index,
                        term: &term,
                    }
                    .over(mirror.get(&key)?),
                )
                .await,
            )
        };
        let Some((version, next)) = shared.turns.take(pass).await else {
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
    }
}
