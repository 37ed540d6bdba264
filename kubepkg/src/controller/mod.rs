//! The controller: one task for each Repository and one for each Package, woken by watches.

mod context;
mod hub;
mod options;
mod outcomes;
mod package;
mod repository;
mod stand_in;
mod telemetry;

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use cluster::ApiError;
use cluster::lease::{Lease, Obstacle, Timing};
use futures::StreamExt;
use tokio::task::JoinSet;

use self::context::Context;
use self::package::{PackageState, Reconciler};
use crate::api::{PackageSpec, RepositorySpec};
use crate::engine::together;
use crate::image_policy::{self, Guard};
use crate::store::Store;
use crate::watch::{WatchEvent, follow};
use crate::{Error, Manager};

pub(crate) use self::context::Repositories;
pub use self::options::{Baked, BeforeApply, Delivery, Options};
pub(crate) use self::package::{desired_state, select};
pub use self::stand_in::StandIn;
pub(crate) use self::stand_in::{COMMAND, unelected_mark};
pub use crate::image_policy::{PolicyOptions, withdraw_image_policy};

/// Runs the controller until the future is dropped, which is safe at any moment. It waits for the
/// cluster and for the CRDs, and fails only if an address is taken.
pub async fn run(client: kube::Client, options: Options) -> Result<(), Error> {
    run_until(client, options, std::future::pending()).await
}

/// Like [`run`], but when `stop` ends it gives up the lease and returns.
pub async fn run_until(
    client: kube::Client,
    options: Options,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    let (mut servers, mut stop) = (JoinSet::new(), std::pin::pin!(stop));
    let telemetry = telemetry::Telemetry::serve(&options, &mut servers).await?;
    let policy = &options.image_policy;
    let listener = policy.listen().await?;
    let start = async {
        let find = || Manager::find(client.clone(), options.api_group.as_deref());
        let store = persistently("the package manager's CRDs", find).await.store;
        let Some(listener) = listener else {
            return (store, None);
        };
        let guard = Guard::new(store.clone(), policy.clone());
        let register = || policy.register(&store.cluster);
        let keeper = persistently("the image policy's webhook", register).await;
        guard.serve(listener, keeper, &mut servers).await;
        (store, Some(guard))
    };
    let (store, image_guard) = tokio::select! {
        started = start => started,
        () = &mut stop => return Ok(()),
    };
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "kubepkg".to_owned());
    let lease = options.leader_election.then(|| lease(&store, &host));
    if lease.is_none() {
        stand_in::mark_unelected(&store).await;
    }
    let term = || {
        let mut context = Context::new(store.clone(), options.clone());
        context.image_guard = image_guard.clone();
        let context = Arc::new(context);
        telemetry.attach(&context);
        context
    };
    lead(lease.as_ref(), term, stop).await;
    if lease.is_none() {
        let _ = store.cluster.delete(&unelected_mark(), None).await;
    }
    Ok(())
}

/// Works whenever it holds the lease, if there is one, and gives that up when `stop` ends.
async fn lead(
    lease: Option<&Lease>,
    term: impl Fn() -> Arc<Context>,
    stop: impl Future<Output = ()>,
) {
    let lead = async {
        loop {
            // Another may have led meanwhile, so each term starts from what the cluster holds.
            let context = term();
            let Some(lease) = lease else {
                match work(&context).await {}
            };
            let began = lease.acquire(log_obstacle).await;
            tracing::info!("leading as {}", lease.identity);
            let warn = |error: &ApiError| tracing::warn!("the lease cannot be renewed: {error}");
            tokio::select! {
                cause = lease.keep(began, warn) => tracing::warn!("standing down until the lease is taken again: {cause}"),
                never = work(&context) => match never {},
            }
        }
    };
    tokio::select! {
        () = lead => {}
        () = stop => {}
    }
    if let Some(lease) = lease {
        lease.release().await;
    }
}

fn lease(store: &Store, host: &str) -> Lease {
    let unique = getrandom::u64().unwrap_or_else(|_| std::process::id().into());
    Lease {
        cluster: store.cluster.clone(),
        namespace: crate::SYSTEM_NAMESPACE.to_owned(),
        name: format!("kubepkg.{}", store.group),
        identity: format!("{host}_{unique:016x}"),
        timing: Timing {
            duration: Duration::from_secs(15),
            renew_deadline: Duration::from_secs(10),
            period: Duration::from_secs(2),
        },
    }
}

fn log_obstacle(obstacle: Obstacle<'_>) {
    match obstacle {
        Obstacle::HeldBy(holder) => tracing::info!("waiting while {holder} leads"),
        Obstacle::Failed(error) => tracing::warn!("the lease cannot be taken: {error}"),
    }
}

async fn persistently<T, E: std::fmt::Display, F: Future<Output = Result<T, E>>>(
    what: &str,
    attempt: impl Fn() -> F,
) -> T {
    let mut pause = Duration::from_millis(100);
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) => tracing::warn!("waiting for {what}: {error}"),
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_secs(5));
    }
}

async fn keep_image_policy(context: Arc<Context>) {
    let lift = || image_policy::lift(&context.store.cluster, &context.options.image_policy);
    match &context.image_guard {
        Some(guard) => guard.keep_labels().await,
        None => persistently("the end of the image policy", lift).await,
    }
}

async fn work(context: &Arc<Context>) -> Infallible {
    let store = &context.store;
    let mut repositories = follow::<RepositorySpec>(store);
    let mut sources = follow::<pricelist::spec::PackageSourceSpec>(store);
    let mut packages = follow::<PackageSpec>(store);
    let mut tasks = JoinSet::new();
    if context.scope.is_none() {
        tasks.spawn(hub::run(store.clone()));
        tasks.spawn(keep_image_policy(context.clone()));
    }
    let mut reconcilers = HashMap::<String, tokio::task::AbortHandle>::new();
    // No package acts before all three kinds are listed and every record is in the owner index.
    let (mut listed, mut states) = ([false; 3], None);
    loop {
        let mut newcomers = Vec::new();
        tokio::select! {
            Some(news) = repositories.next() => match news {
                WatchEvent::Present(repository) => {
                    if context.scope.is_none() && let Some(subscription) = context.subscribe(*repository) {
                        tasks.spawn(repository::follow(context.clone(), subscription));
                    }
                }
                WatchEvent::Gone(name) => context.unsubscribe(&name),
                WatchEvent::Listed => listed[0] = true,
            },
            Some(news) = sources.next() => match news {
                WatchEvent::Present(source) => context.update_source(*source),
                WatchEvent::Gone(name) => context.change(&name, |member| member.source = None),
                WatchEvent::Listed => listed[1] = true,
            },
            Some(news) = packages.next() => match news {
                WatchEvent::Present(package) => {
                    newcomers.push(package.name().to_owned());
                    context.update_package(*package, true);
                }
                WatchEvent::Gone(name) => {
                    reconcilers.remove(&name).inspect(|reconciler| reconciler.abort());
                    context.forget_package(&name);
                }
                WatchEvent::Listed => listed[2] = true,
            },
            Some(ended) = tasks.join_next_with_id() => {
                // A fault in one package's task is that package's alone.
                if let Some(error) = ended.err().filter(tokio::task::JoinError::is_panic) {
                    tracing::error!("{error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    newcomers.extend(reconcilers.extract_if(|_, reconciler| reconciler.id() == error.id()).map(|(name, _)| name));
                }
            }
        }
        if states.is_none() && listed == [true; 3] {
            states = Some(persistently("the revisions", || recover(context)).await);
            newcomers = context
                .graph()
                .members()
                .filter(|(_, member)| member.package.is_some())
                .map(|(name, _)| name.to_owned())
                .collect();
            tracing::info!("serving {} with {} packages", store.group, newcomers.len());
        }
        let Some(states) = &mut states else { continue };
        if let Some(scope) = &context.scope {
            newcomers.retain(|name| scope.borrow().contains_key(name));
        }
        for name in newcomers {
            reconcilers.entry(name).or_insert_with_key(|name| {
                tasks.spawn(
                    Reconciler::new(context.clone(), name.clone(), states.remove(name)).run(),
                )
            });
        }
    }
}

/// The state of every package, from two listings and one record each.
async fn recover(context: &Context) -> Result<HashMap<String, PackageState>, ApiError> {
    let mut histories = context.store.histories(None).await?;
    let packages = Vec::from_iter(
        context
            .graph()
            .members()
            .filter_map(|(_, member)| member.package.clone()),
    );
    let loads = packages.iter().map(|package| {
        PackageState::load(
            context,
            package,
            histories.remove(package.name()).unwrap_or_default(),
        )
    });
    let states = together(loads).all().await;
    Ok(packages
        .iter()
        .zip(states)
        .filter_map(|(package, state)| Some((package.name().to_owned(), state.ok()?)))
        .collect())
}
