//! The site's zone, authorities and proxy. The cluster holds them: the node writes there what its
//! own settings say, follows what is there, and keeps a copy for the time before Kubernetes is up.

pub(crate) mod relay;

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

use crate::cluster_networks::{CONTROL_PLANE, ClusterNetworks};
use crate::control::{self, Command};
use crate::layout::{REGISTRY_PORT, RUN};
use crate::services::PACKAGE_MANAGER;

pub(crate) const KEPT: &str = "/var/lib/node/site.json";
const FORMAT: u32 = 1;
const PUBLIC_AUTHORITIES: &str = "/etc/ssl/certs/ca-certificates.crt";
/// The Secret with what the node's own settings said when they were last written to the cluster.
const SEEDED: &str = "assnetes-settings-seeded";
const CONTAINERD: &str = "containerd";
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

/// The current settings, with the cluster's own networks among the proxy's exceptions.
pub(crate) fn outgoing() -> Settings {
    with_own_networks(current())
}

fn with_own_networks(mut settings: Settings) -> Settings {
    let ClusterNetworks { pods, services } = ClusterNetworks::current();
    (settings.no_proxy).extend([pods, services].map(|network| network.to_string()));
    settings
}

/// The variables that give a service the proxy and the authorities, whose file this writes.
pub(crate) fn environment(service: &str) -> std::io::Result<Vec<(&'static str, String)>> {
    match service {
        PACKAGE_MANAGER => {
            let settings = current();
            let mut variables = proxy_variables(settings.clone());
            if !settings.ca.is_empty() {
                let file = format!("{RUN}/authorities.pem");
                let bundle = fs_err::read_to_string(PUBLIC_AUTHORITIES)? + "\n" + &settings.ca;
                userfiles::write_private(&file, bundle)?;
                variables.push(("SSL_CERT_FILE", file));
            }
            Ok(variables)
        }
        CONTAINERD => {
            let fixed = with_own_networks(fixed_for_containerd(current()));
            let mut variables = vec![
                ("HTTPS_PROXY", relay::address()?),
                ("NO_PROXY", fixed.exceptions()),
            ];
            variables.extend(fixed.proxy.map(|proxy| ("HTTP_PROXY", proxy)));
            Ok(variables)
        }
        _ => Ok(Vec::new()),
    }
}

/// Where containerd asks for images, and whom it trusts there. It reads this for each pull.
pub(crate) fn write_registries() -> std::io::Result<()> {
    let (authorities, mut trust) = (current().ca, String::new());
    if !authorities.is_empty() {
        userfiles::write_private(format!("{RUN}/site-ca.crt"), authorities)?;
        trust = format!("ca = \"{RUN}/site-ca.crt\"\n");
    }
    let control_plane =
        crate::worker::current().map(|_| ClusterNetworks::current().inner_address(CONTROL_PLANE));
    let host = |ip| {
        format!("[host.\"http://{ip}:{REGISTRY_PORT}\"]\ncapabilities = [\"pull\", \"resolve\"]\n")
    };
    let own = String::from_iter(
        [std::net::Ipv4Addr::LOCALHOST]
            .into_iter()
            .chain(control_plane)
            .map(host),
    );
    let mirror = crate::settings::current().mirror_host();
    let mirror = mirror.map(|host| host + &trust).unwrap_or_default();
    let file = format!("{RUN}/registries/_default/hosts.toml");
    userfiles::write_private(file, trust + &own + &mirror)
}

/// What containerd cannot learn while it runs. The relay carries only TLS, so a mirror that has
/// none needs the proxy itself. A sandbox has no mirror.
fn fixed_for_containerd(settings: Settings) -> Settings {
    match crate::settings::current().has_plain_mirror() {
        true => Settings {
            proxy: settings.proxy,
            no_proxy: settings.no_proxy,
            ..Settings::default()
        },
        false => Settings::default(),
    }
}

pub(crate) fn proxy_variables(settings: Settings) -> Vec<(&'static str, String)> {
    let Some(proxy) = settings.proxy.clone() else {
        return Vec::new();
    };
    vec![
        ("HTTP_PROXY", proxy.clone()),
        ("HTTPS_PROXY", proxy),
        ("NO_PROXY", with_own_networks(settings).exceptions()),
    ]
}

/// Never returns, though it restarts its own service when the proxy, the authorities or the image policy change.
pub(crate) async fn follow(client: kube::Client) {
    let cluster = Cluster::new(client, "node");
    let own = crate::settings::current().site();
    let write_own = async || seed(&cluster, &crate::state::installation()?, &own).await;
    while let Err(error) = write_own().await {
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
pub async fn seed(cluster: &Cluster, machine: &str, new: &Settings) -> Result<(), Message> {
    let path = Resource::secrets().path(NAMESPACE, SEEDED);
    let mark = cluster.get(&path, Json).await?.unwrap_or_default();
    let written = BASE64_STANDARD.decode(cluster::object::text(&mark["data"][machine]));
    let old: Settings = serde_json::from_slice(&written.unwrap_or_default()).unwrap_or_default();
    if *new == old {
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

pub(crate) fn adopt(settings: Settings) -> Result<(), Message> {
    let old = current();
    if old == settings {
        return Ok(());
    }
    let way = |it: &Settings| {
        (
            it.ca.clone(),
            proxy_variables(it.clone()),
            it.image_policy(),
        )
    };
    let fixed = |it: &Settings| fixed_for_containerd(it.clone());
    // This runs in the package manager, which is therefore the last.
    let stale = [
        (CONTAINERD, fixed(&old) != fixed(&settings)),
        (PACKAGE_MANAGER, way(&old) != way(&settings)),
    ];
    let format = FORMAT;
    userfiles::write_private(KEPT, json!(Kept { format, settings }).to_string())?;
    write_registries()?;
    for (service, _) in stale.into_iter().filter(|(_, is_stale)| *is_stale) {
        control::ask::<()>(Command::Restart(service.to_owned()))?;
    }
    Ok(())
}
