//! The hub: it follows Clusters and PackageSets, stores each set's next status, and only then
//! passes the orders in it to the members' tasks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use cluster::object::resource_version;
use cluster::{ApiError, Change, Resource};
use futures::{FutureExt, Stream, StreamExt, stream};
use serde_json::json;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::api::fleet::{Member, MemberSpec, Set, SetSpec};
use crate::api::keys;
use crate::fleet::member::{Answer, attend};
use crate::fleet::{Order, Report, rollout};
use crate::store::Store;
use crate::watch::{WatchEvent, follow};

/// How long after a set's change a member that has not answered keeps its turn.
const PATIENCE: Duration = Duration::from_secs(2);
/// News that comes within this time goes into one status.
const GATHERING: Duration = Duration::from_millis(50);

/// Works for as long as the cluster has a hub's kinds.
pub async fn run(store: Store) {
    let name = store.resource::<SetSpec>().crd_name();
    let mut changes = store.cluster.watch_one(&Resource::crds(), "", &name);
    loop {
        while !matches!(changes.next().await, Some(Change::Present(_))) {}
        let gone = async { while !matches!(changes.next().await, Some(Change::Gone(_))) {} };
        tokio::select! {
            () = gone => {}
            () = Box::pin(serve(&store)) => {}
        }
    }
}

enum News {
    Member(WatchEvent<MemberSpec>),
    Set(WatchEvent<SetSpec>),
    Answer(Answer),
}

struct Attended {
    member: Member,
    orders: watch::Sender<Vec<Order>>,
    /// Only those that answer the present orders.
    reports: Vec<Report>,
    /// Dropping it ends the member's task.
    _task: JoinSet<()>,
}

struct Hub<'a> {
    store: &'a Store,
    members: BTreeMap<String, Attended>,
    /// Each with the time when its generation was first seen.
    sets: BTreeMap<String, (Set, Instant)>,
    answers: mpsc::UnboundedSender<Answer>,
    is_listed: [bool; 2],
}

async fn serve(store: &Store) {
    let (answers, mut answered) = mpsc::unbounded_channel();
    let answered = stream::poll_fn(move |task| answered.poll_recv(task)).map(News::Answer);
    let objects = stream::select(
        follow(store).map(News::Member),
        follow(store).map(News::Set),
    );
    let mut news = stream::select(objects, answered);
    let mut hub = Hub {
        store,
        members: BTreeMap::new(),
        sets: BTreeMap::new(),
        answers,
        is_listed: [false; 2],
    };
    loop {
        if let Ok(Some(first)) = timeout(PATIENCE, news.next()).await {
            hub.hear(first);
            sleep(GATHERING).await;
            hub.hear_waiting(&mut news);
        }
        if hub.is_listed != [true; 2] {
            continue;
        }
        hub.dispatch();
        for name in Vec::from_iter(hub.sets.keys().cloned()) {
            if let Err(error) = hub.advance(&name).await {
                tracing::warn!("set {name}: {error}");
            }
        }
        hub.dispatch();
    }
}

impl Hub<'_> {
    fn hear_waiting(&mut self, news: &mut (impl Stream<Item = News> + Unpin)) {
        while let Some(Some(next)) = news.next().now_or_never() {
            self.hear(next);
        }
    }

    fn hear(&mut self, news: News) {
        match news {
            News::Member(WatchEvent::Present(member)) if member.deleting() => {
                _ = self.members.remove(member.name())
            }
            News::Member(WatchEvent::Present(member)) => self.update_member(*member),
            News::Member(WatchEvent::Gone(name)) => _ = self.members.remove(&name),
            News::Member(WatchEvent::Listed) => self.is_listed[0] = true,
            News::Set(WatchEvent::Present(set)) => self.update_set(*set),
            News::Set(WatchEvent::Gone(name)) => _ = self.sets.remove(&name),
            News::Set(WatchEvent::Listed) => self.is_listed[1] = true,
            News::Answer((name, mut reports)) => {
                if let Some(attended) = self.members.get_mut(&name) {
                    reports.retain(|report| attended.orders.borrow().contains(&report.order));
                    attended.reports = reports;
                }
            }
        }
    }

    fn update_member(&mut self, member: Member) {
        let is_same = |old: &Member| {
            (&old.metadata.uid, &old.spec, old.annotation(keys::REFRESH))
                == (
                    &member.metadata.uid,
                    &member.spec,
                    member.annotation(keys::REFRESH),
                )
        };
        if let Some(attended) = self
            .members
            .get_mut(member.name())
            .filter(|old| is_same(&old.member))
        {
            attended.member = member;
            return;
        }
        let ((orders, inbox), mut task) = (watch::channel(Vec::new()), JoinSet::new());
        task.spawn(attend(
            self.store.clone(),
            member.clone(),
            inbox,
            self.answers.clone(),
        ));
        let name = member.name().to_owned();
        self.members.insert(
            name,
            Attended {
                member,
                orders,
                reports: Vec::new(),
                _task: task,
            },
        );
    }

    /// The watch may be behind the answer to our own write.
    fn update_set(&mut self, set: Set) {
        let since = match self
            .sets
            .get(set.name())
            .filter(|(old, _)| old.metadata.uid == set.metadata.uid)
        {
            Some((old, _))
                if resource_version(&old.metadata) >= resource_version(&set.metadata) =>
            {
                return;
            }
            Some((old, since)) if old.metadata.generation == set.metadata.generation => *since,
            _ => Instant::now(),
        };
        self.sets.insert(set.name().to_owned(), (set, since));
    }

    fn dispatch(&mut self) {
        let sets = self.sets.values();
        let sets = Vec::from_iter(
            sets.map(|(set, _)| (set, Arc::new(set.spec.clone()), set.spec.change())),
        );
        for Attended {
            member,
            orders,
            reports,
            ..
        } in self.members.values_mut()
        {
            let new = sets
                .iter()
                .filter_map(|(set, spec, change)| Order::of(set, (spec, change), member));
            let new = Vec::from_iter(new);
            if *orders.borrow() != new {
                reports.retain(|report| new.contains(&report.order));
                orders.send_replace(new);
            }
        }
    }

    async fn advance(&mut self, name: &str) -> Result<(), ApiError> {
        let (mut set, since) = self.sets[name].clone();
        let is_held = set.finalizers().iter().any(|one| one == keys::SET_CLEANUP);
        let should_be_held = !set.deleting() || is_held && !set.status.clusters.is_empty();
        if is_held != should_be_held {
            let others = set
                .finalizers()
                .iter()
                .map(String::as_str)
                .filter(|one| *one != keys::SET_CLEANUP);
            let all = Vec::from_iter(others.chain(should_be_held.then_some(keys::SET_CLEANUP)));
            let patch = json!({"metadata": {"resourceVersion": set.metadata.resource_version, "finalizers": all}});
            set = self.store.patch(name, &patch).await?;
            self.update_set(set.clone());
        }
        if !should_be_held {
            self.sets.remove(name);
            return Ok(());
        }
        let heard = Vec::from_iter(self.members.values().map(|one| {
            (
                &one.member,
                one.reports.iter().find(|report| report.order.set == name),
            )
        }));
        let status = rollout::next(&set, &heard, since.elapsed() < PATIENCE);
        if status != set.status {
            if let Some(pause) = status.pause().filter(|_| set.status.pause().is_none()) {
                tracing::warn!("set {name}: {}", pause.text());
            }
            self.update_set(self.store.set_status(&set, &status).await?);
        }
        Ok(())
    }
}
