//! The node's own purchase: it applies the addons, orders the distro's meta package once, runs
//! the package manager, and tells the console how things stand.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Node;
use kube::api::Api;
use kube::runtime::wait::await_condition;
use kubepkg::Manager;
use kubepkg::controller;
use protocol::{Event, Status};
use wording::{Message, bail};

use crate::baked::{Baked, Purchase};
use crate::control::{self, Command};
use crate::layout::{CACHE, PRICE_LIST, WEBHOOK_PORT};
use crate::{
    alerts, cluster_dns, configs, console, defragment, images, prepare, probation_packages, prune,
    workloads,
};

/// Ends only with an error, after which the init starts it again.
pub async fn run() -> Result<(), Message> {
    let baked = Baked::read()?;
    let Some(purchase) = &baked.purchase else {
        let client = configs::client("prepare").await?;
        tokio::spawn(crate::site::follow(client.clone()));
        tokio::spawn(alerts::exchange(client.clone()));
        kubepkg::apply(client.clone(), &baked.addons).await?;
        node_ready(&client).await?;
        console::report(Event::Ready);
        workloads::follow(client).await?;
        return std::future::pending().await;
    };
    let status = tokio::task::block_in_place(|| control::ask::<Status>(Command::Status))?;
    // What a new system has broken is still recovering after the fall-back.
    if !status.on_probation {
        probation_packages::end_recovery_in_time();
    }
    let client = configs::client("kubepkg").await?;
    tokio::spawn(cluster_dns::follow_name_servers(client.clone()));
    tokio::spawn(crate::site::follow(client.clone()));
    tokio::spawn(alerts::exchange(client.clone()));
    if purchase.is_offline_only() {
        console::report(Event::OfflineOnly);
    }
    let manager = Manager::bootstrap(client.clone(), kubepkg::DEFAULT_GROUP).await?;
    manager.apply(&baked.addons).await?;
    manager
        .order_once(&purchase.package, &purchase.without)
        .await?;
    let mut options = options(&baked, purchase)?;
    // A fall-back may be to a system that has no such webhook.
    options.image_policy.fails_open = status.on_probation;
    let excused = probation_packages::held(&status, &manager).await?;
    if excused.is_some() {
        // The cluster's own copy of the price list then stays in force.
        options.baked.clear();
        options.keep_versions = true;
    } else if status.node_ready && !status.ready {
        // A probation may just have ended, and what was ready in it may have a newer version now.
        prepare::withdraw_packages(&client).await?;
    }
    let controller = controller::run(client.clone(), options);
    tokio::select! {
        outcome = controller => Ok(outcome?),
        outcome = report(&client, &manager, purchase, excused.unwrap_or_default()) => outcome,
    }
}

fn options(baked: &Baked, purchase: &Purchase) -> Result<controller::Options, Message> {
    let (files, judged_at) = crate::bundles::local_index(baked)?;
    Ok(controller::Options {
        cache_dir: CACHE.into(),
        seed_dirs: vec![PRICE_LIST.into()],
        baked: vec![controller::Baked {
            url: purchase.url.clone(),
            files,
            judged_at,
        }],
        leader_election: false,
        image_policy: controller::PolicyOptions {
            mode: crate::site::current().image_policy(),
            host: Some(std::net::Ipv4Addr::LOCALHOST.into()),
            port: WEBHOOK_PORT,
            ..Default::default()
        },
        before_apply: Some(Arc::new(|delivery| Box::pin(images::take_in(delivery)))),
        ..Default::default()
    })
}

async fn node_ready(client: &kube::Client) -> Result<(), Message> {
    let is_ready = |node: Option<&Node>| {
        let status = node.and_then(|node| node.status.as_ref());
        let mut conditions = status
            .iter()
            .flat_map(|status| status.conditions.iter().flatten());
        conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
    };
    let name = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned();
    await_condition(Api::all(client.clone()), &name, is_ready)
        .await
        .map_err(Message::quote)?;
    console::report(Event::NodeReady);
    Ok(())
}

/// Reports each change of a package for as long as the node runs.
async fn report(
    client: &kube::Client,
    manager: &Manager,
    purchase: &Purchase,
    excused: BTreeSet<String>,
) -> Result<(), Message> {
    node_ready(client).await?;
    let mut listings = std::pin::pin!(manager.follow());
    let (mut shown, mut announced) = (BTreeMap::new(), false);
    while let Some(rows) = listings.next().await {
        // The order must be filled. What was bought by hand need only have settled.
        let is_settled =
            |row: &kubepkg::Row| row.ready || row.failed() && row.name != purchase.package;
        let is_bought = (rows.iter()).all(|row| is_settled(row) || excused.contains(&row.name));
        for (name, _) in shown.extract_if(.., |name, _| rows.iter().all(|row| row.name != *name)) {
            console::report(Event::Removed { package: name });
        }
        for row in rows {
            let waiting = (!row.ready).then_some(row.message);
            if shown.insert(row.name.clone(), waiting.clone()).as_ref() != Some(&waiting) {
                let package = row.name;
                console::report(match waiting {
                    Some(cause) => Event::Waiting { package, cause },
                    None => Event::Bought { package },
                });
            }
        }
        if is_bought && !std::mem::replace(&mut announced, true) {
            probation_packages::end_recovery();
            console::report(Event::Ready);
            tokio::spawn(workloads::follow(client.clone()));
            tokio::spawn(prune::keep_pruning(client.clone()));
            tokio::spawn(defragment::daily());
            tokio::task::spawn_blocking(|| {
                if let Err(cause) = images::keep_those_of_the_root() {
                    console::report(Event::Warning { cause });
                }
            });
        }
    }
    bail!("purchase-watch-ended")
}
