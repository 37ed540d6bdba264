//! The task that visits one member, so that a slow one holds up no other.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use cluster::object::text;
use cluster::{Cluster, Json, Resource, connect};
use serde_json::Value;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout};
use wording::{Message, message};

use super::objects::Holdings;
use super::{Action, Facts, Order, Report, kubeconfig};
use crate::api::fleet::{KUBECONFIG_KEY, Member, SecretKey};
use crate::store::Store;

/// The pauses between visits: while the member is changing, while it is in trouble, and otherwise.
const BUSY: Duration = Duration::from_secs(1);
const TROUBLED: Duration = Duration::from_secs(5);
const IDLE: Duration = Duration::from_secs(30);
/// How long the Secret and the version are believed.
const CONNECTION: Duration = Duration::from_secs(60);

/// A member's name, and its answers to all of its orders.
pub type Answer = (String, Vec<Report>);

pub struct Link {
    pub store: Store,
    pub version: String,
    made: Instant,
}

impl Link {
    /// `kubeconfig` is one that [`kubeconfig::reduce`] has given.
    pub async fn open(kubeconfig: &Value, group: &str) -> Result<Self, Message> {
        // The library's complaint could quote the credentials.
        let connected = connect::issued(kubeconfig).await;
        let (client, _) = connected.map_err(|_| message!("member-kubeconfig-unusable"))?;
        let cluster = Cluster::new(client, crate::MANAGER);
        Ok(Self {
            version: text(&cluster.fetch("/version", Json).await?["gitVersion"]).to_owned(),
            store: Store::new(cluster, group.to_owned()),
            made: Instant::now(),
        })
    }

    async fn from_secret(
        hub: &Store,
        SecretKey {
            namespace,
            name,
            key,
        }: &SecretKey,
    ) -> Result<Self, Message> {
        let key = if key.is_empty() { KUBECONFIG_KEY } else { key };
        let secret = hub
            .cluster
            .fetch(&Resource::secrets().path(namespace, name), Json)
            .await?;
        // A parser's complaint could quote the Secret.
        let bytes = BASE64_STANDARD
            .decode(text(&secret["data"][key]))
            .unwrap_or_default();
        let whole = userfiles::decode(&bytes)
            .ok()
            .and_then(|text| userfiles::yaml::from_str(&text).ok());
        let whole = whole.filter(Value::is_object);
        let whole = whole.ok_or_else(|| message!("member-no-kubeconfig", namespace, name, key))?;
        Self::open(&kubeconfig::reduce(&whole, None, None)?, &hub.group).await
    }

    pub async fn holdings(&self) -> Result<Holdings, Message> {
        Holdings::read(&self.store)
            .await
            .map_err(|error| match error.is(404) {
                true => message!("member-no-manager", group = self.store.group),
                false => error.into(),
            })
    }
}

/// Runs until its orders are dropped.
pub async fn attend(
    hub: Store,
    mut member: Member,
    mut inbox: watch::Receiver<Vec<Order>>,
    answers: mpsc::UnboundedSender<Answer>,
) {
    let (mut link, mut last) = (None::<Link>, Vec::<Report>::new());
    let (mut busy_since, mut complaint) = (Instant::now(), None::<Message>);
    loop {
        let orders = inbox.borrow_and_update().clone();
        let stands = || !inbox.has_changed().unwrap_or(false);
        let visit = async {
            let link = match link.take().filter(|link| link.made.elapsed() < CONNECTION) {
                Some(link) => link,
                None => Link::from_secret(&hub, &member.spec.kubeconfig_secret_ref).await?,
            };
            let (mut holdings, mut all) = (link.holdings().await?, Vec::new());
            for order in orders.iter().take_while(|_| stands()) {
                all.push(holdings.obey(&link.store, order, &orders).await);
            }
            Ok::<_, Message>((link, all))
        };
        let outcome = match Box::pin(visit).await {
            Ok((open, all)) if all.len() < orders.len() => {
                link = Some(open);
                continue;
            }
            // Some causes quote the time or a port, which is no reason to write a status.
            Err(cause) => Err(complaint
                .take()
                .filter(|old| is_alike(old, &cause))
                .unwrap_or(cause)),
            outcome => outcome,
        };
        complaint = outcome.as_ref().err().cloned();
        let report = |(at, order): (usize, &Order)| {
            let was_quiet = last
                .iter()
                .any(|one| one.order == *order && one.facts.as_ref().is_ok_and(Facts::is_quiet));
            let facts = outcome
                .as_ref()
                .map_err(Clone::clone)
                .map(|(_, all)| Facts {
                    is_settled: was_quiet && all[at].is_quiet(),
                    ..all[at].clone()
                });
            Report {
                order: order.clone(),
                facts,
            }
        };
        last = orders.iter().enumerate().map(report).collect();
        let _ = answers.send((member.name().to_owned(), last.clone()));
        note_reach(
            &hub,
            &mut member,
            outcome.as_ref().map(|(link, _)| &*link.version),
        )
        .await;
        link = outcome.ok().map(|(link, _)| link);
        let usual = if link.is_some() { IDLE } else { TROUBLED };
        let pause = last.iter().map(pause_after).fold(usual, Duration::min);
        // A member that stays unready is asked less and less often.
        match timeout(
            (busy_since.elapsed() / 20).clamp(pause, IDLE),
            inbox.changed(),
        )
        .await
        {
            Ok(Err(_dropped)) => return,
            Err(_) if pause < IDLE => {}
            _ => busy_since = Instant::now(),
        }
    }
}

fn is_alike(one: &Message, other: &Message) -> bool {
    (one.parts().into_iter().map(Message::code)).eq(other.parts().into_iter().map(Message::code))
}

fn pause_after(report: &Report) -> Duration {
    match (report.order.action, &report.facts) {
        (_, Err(_)) => TROUBLED,
        (Action::Look, _) => IDLE,
        (Action::Write, Ok(facts)) if facts.is_settled => IDLE,
        (Action::Write, Ok(facts)) if !facts.failures.is_empty() => TROUBLED,
        _ => BUSY,
    }
}

async fn note_reach(hub: &Store, member: &mut Member, version: Result<&str, &Message>) {
    let mut status = member.status.clone();
    let (reason, message) = match version {
        Ok(version) => {
            version.clone_into(&mut status.kubernetes_version);
            ("Reachable", message!("member-reachable"))
        }
        Err(cause) => ("Unreachable", cause.clone()),
    };
    (status.conditions).set("Ready", version.is_ok(), reason, message, &member.metadata);
    if status != member.status {
        match hub.set_status(member, &status).await {
            Ok(_) => member.status = status,
            Err(error) => tracing::warn!("cluster {}: {error}", member.name()),
        }
    }
}
