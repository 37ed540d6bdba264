//! The site's zone, authorities and proxy. The cluster holds them: the node writes there what its
//! own settings say, follows what is there, and keeps a copy for the time before Kubernetes is up.

use std::future::ready;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use cluster::settings::{NAMESPACE, Settings};
use cluster::{Apply, Cluster, Json, Resource, View};
use futures::StreamExt;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::json;
use wording::Message;

use crate::control::{self, Command};
use crate::layout::{CLUSTER_NETWORK, RUN, SERVICE_NETWORK};

const KEPT: &str = "/var/lib/node/site.json";
const FORMAT: u32 = 1;
const PUBLIC_AUTHORITIES: &str = "/etc/ssl/certs/ca-certificates.crt";
/// The Secret with what the node's own settings said when they were last written to the cluster.
const SEEDED: &str = "assnetes-settings-seeded";
/// The services that reach outside. The last is the one that follows the settings.
const OUTGOING: [&str; 3] = ["containerd", "node-api", "kubepkg"];
const RETRY: Duration = Duration::from_secs(5);
/// One command may write several settings, which should cost one restart.
const SETTLING: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
struct Kept {
    format: u32,
    settings: Settings,
}

/// As the cluster last had them, or before that as the node's own settings do.
pub(crate) fn current() -> Settings {
    let kept = serde_json::from_slice::<Kept>(&std::fs::read(KEPT).unwrap_or_default());
    match kept {
        Ok(kept) if kept.format == FORMAT => kept.settings,
        _ => crate::settings::current().site(),
    }
}

/// The zone of the node's schedules. It is known while Kubernetes is down.
pub fn time_zone() -> TimeZone {
    current().zone()
}

/// The variables that give a service the proxy and the authorities, whose file this writes.
pub(crate) fn environment(service: &str) -> std::io::Result<Vec<(&'static str, String)>> {
    if !OUTGOING.contains(&service) {
        return Ok(Vec::new());
    }
    let settings = current();
    let mut variables = proxy_variables(&settings);
    if !settings.ca.is_empty() {
        let file = format!("{RUN}/authorities.pem");
        let bundle = fs_err::read_to_string(PUBLIC_AUTHORITIES)? + "\n" + &settings.ca;
        userfiles::write_private(&file, bundle)?;
        variables.push(("SSL_CERT_FILE", file));
    }
    Ok(variables)
}

pub(crate) fn proxy_variables(settings: &Settings) -> Vec<(&'static str, String)> {
    let Some(proxy) = &settings.proxy else {
        return Vec::new();
    };
    let direct = [CLUSTER_NETWORK, SERVICE_NETWORK, &settings.exceptions()].join(",");
    vec![
        ("HTTP_PROXY", proxy.clone()),
        ("HTTPS_PROXY", proxy.clone()),
        ("NO_PROXY", direct),
    ]
}

/// Never returns, though it restarts its own service when the proxy or the authorities change.
pub(crate) async fn follow(client: kube::Client) {
    let cluster = Cluster::new(client, "node");
    while let Err(error) = seed(&cluster).await {
        println!("the node's settings have not reached the cluster: {error}");
        tokio::time::sleep(RETRY).await;
    }
    let mut versions = Settings::follow(&cluster).filter_map(|version| ready(version.ok()));
    while let Some(mut settings) = versions.next().await {
        while let Ok(Some(newer)) = tokio::time::timeout(SETTLING, versions.next()).await {
            settings = newer;
        }
        let (settings, mut faults) = settings.checked();
        faults.extend(tokio::task::block_in_place(|| adopt(settings)).err());
        let trouble = (!faults.is_empty()).then(|| Message::join(faults, "; "));
        let command = Command::Trouble("site".to_owned(), trouble);
        let _ = tokio::task::block_in_place(|| control::ask::<()>(command));
    }
}

/// Writes those of the node's settings that have changed since they were last written. So a boot
/// does not undo what a person has set in the cluster. What another machine wrote, before a
/// restore, counts as a person's.
async fn seed(cluster: &Cluster) -> Result<(), Message> {
    let machine = crate::state::installation()?;
    let path = Resource::secrets().path(NAMESPACE, SEEDED);
    let mark = cluster.get(&path, Json).await?.unwrap_or_default();
    let written = BASE64_STANDARD.decode(cluster::object::text(&mark["data"][&machine]));
    let old: Settings = serde_json::from_slice(&written.unwrap_or_default()).unwrap_or_default();
    let new = crate::settings::current().site();
    if new == old {
        return Ok(());
    }
    for (setting, earlier) in new.each().into_iter().zip(old.each()) {
        if setting != earlier {
            setting.store(cluster).await?;
        }
    }
    let data = json!({machine: BASE64_STANDARD.encode(json!(new).to_string())});
    let mark =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": SEEDED}, "data": data});
    let how = Apply {
        force: true,
        dry_run: false,
        view: View::Metadata,
    };
    cluster.apply(&path, &mark.to_string(), how).await?;
    Ok(())
}

fn adopt(settings: Settings) -> Result<(), Message> {
    let old = current();
    if old == settings {
        return Ok(());
    }
    let is_same_way = old.ca == settings.ca && proxy_variables(&old) == proxy_variables(&settings);
    let format = FORMAT;
    userfiles::write_private(KEPT, json!(Kept { format, settings }).to_string())?;
    for service in OUTGOING.into_iter().filter(|_| !is_same_way) {
        control::ask::<()>(Command::Restart(service.to_owned()))?;
    }
    Ok(())
}
