//! The certificates and configuration files of one boot, all under `/run`.

use std::net::Ipv4Addr;
use std::path::Path;

use pricelist::image::ImageRef;
use protocol::api::{API_PORT, SERVER_NAME};
use protocol::members::Grant;
use protocol::pki::Identity;
use serde_json::{Value, json};
use wording::Message;

use crate::baked::Baked;
use crate::cluster_networks::{CONTROL_PLANE, ClusterNetworks};
use crate::layout::*;
use crate::platform::Platform;
use crate::state::State;

/// The API server, when it calls the kubelet.
pub const KUBELET_CLIENT: &str = "kube-apiserver-kubelet-client";
pub const CONTROLLERS: &str = "system:kube-controller-manager";
pub const PACKAGE_MANAGER: &str = "kubepkg-controller";
/// On a worker, the file with the certificate of the cluster's authority.
pub const WORKERS_AUTHORITY: &str = "cluster-ca.crt";

/// Writes a file that only root reads. `/run` is memory, so there is nothing to flush.
fn write(name: &str, content: impl ToString) -> std::io::Result<()> {
    userfiles::write_private(Path::new(RUN).join(name), content.to_string())
}

pub fn kubeconfig(service: &str) -> String {
    format!("{RUN}/{service}.kubeconfig")
}

/// A client for one of our own services.
pub async fn client(service: &str) -> Result<kube::Client, Message> {
    Ok(cluster::connect::for_service(kubeconfig(service).as_ref()).await?)
}

pub fn write_all(
    state: &State,
    baked: &Baked,
    platform: Platform,
    closed_to_pods: Option<Ipv4Addr>,
) -> Result<(), Message> {
    let (ca, networks, node) = (&state.cluster_ca, state.record.networks, state.number());
    write("ca.crt", ca.certificate())?;
    write_administrator(baked.administrator_ca.as_deref().unwrap_or_default())?;
    write_identity("node-api", &ca.server(vec![SERVER_NAME.to_owned()])?)?;
    if state.worker.is_none() {
        write_credentials(state)?;
        write("encryption.json", encryption(&state.record.secrets_key))?;
        write("audit.json", audit())?;
    }
    write("machine-id", format!("{}\n", state.record.machine_id))?;
    write_hosts(state, [])?;
    write("kubelet.json", kubelet(platform, networks, node))?;
    write("containerd.toml", containerd(&baked.pause_image, platform))?;
    write("cni/10-pods.conflist", pod_network(networks, node))?;
    write("pods.nft", firewall(networks, node, closed_to_pods))?;
    Ok(crate::site::write_registries()?)
}

/// The API server finds each kubelet by its node's name.
pub fn write_hosts<'a>(
    state: &State,
    workers: impl IntoIterator<Item = (&'a String, u8)>,
) -> std::io::Result<()> {
    let line = |(name, number)| format!("{} {name}\n", state.record.networks.inner_address(number));
    let own = format!("127.0.0.1 localhost {}\n", state.record.name);
    write(
        "hosts",
        own + &String::from_iter(workers.into_iter().map(line)),
    )
}

fn write_identity(file: &str, identity: &Identity) -> std::io::Result<()> {
    write(&format!("{file}.crt"), &identity.certificate)?;
    write(&format!("{file}.key"), &identity.key)
}

/// The kubelet's kubeconfig comes last, since the init starts a worker's services when it appears.
/// They call the control plane's inner address, so their connections outlive a change of outside ones.
pub fn write_worker_credentials(
    state: &State,
    identity: &Identity,
    grant: &Grant,
) -> std::io::Result<()> {
    write(WORKERS_AUTHORITY, &grant.authority)?;
    write_identity("kubelet", identity)?;
    let url = format!(
        "https://{}:{API_PORT}",
        state.record.networks.inner_address(CONTROL_PLANE)
    );
    let config = identity
        .kubeconfig(&state.record.name, &url, &grant.authority)
        .to_string();
    ["kube-proxy", "kubelet"]
        .iter()
        .try_for_each(|service| userfiles::write_private(kubeconfig(service), &config))
}

/// With no server the node names itself, where nothing listens: CoreDNS needs some server to
/// start, and this way an outside name fails at once.
pub fn write_resolvers(servers: &[Ipv4Addr]) -> std::io::Result<()> {
    let servers = if servers.is_empty() {
        &[ClusterNetworks::current().inner_address(crate::worker::number())]
    } else {
        servers
    };
    let lines = servers
        .iter()
        .take(3)
        .map(|ip| format!("nameserver {ip}\n"));
    userfiles::write_atomic(Path::new(RUN).join("resolv.conf"), String::from_iter(lines))
}

/// For Kubernetes and for the node's own API. It is empty while the node has no owner.
pub fn write_administrator(authority: &str) -> std::io::Result<()> {
    let own = fs_err::read_to_string(format!("{RUN}/ca.crt"))?;
    write("clients.crt", own + authority)?;
    write("administrator.crt", authority)
}

fn write_credentials(state: &State) -> Result<(), Message> {
    let (ca, name) = (&state.cluster_ca, &state.record.name);
    write("proxy-ca.crt", state.proxy_ca.certificate())?;
    write("token.key", &state.record.token_key)?;
    write(
        "token.pub",
        rcgen::KeyPair::from_pem(&state.record.token_key)
            .map_err(Message::quote)?
            .public_key_pem(),
    )?;

    let mut names = vec![name.clone(), "localhost".to_owned()];
    names.extend(crate::settings::current().host_name.clone());
    let suffixes = ["", ".default", ".default.svc", ".default.svc.cluster.local"];
    names.extend(suffixes.map(|suffix| format!("kubernetes{suffix}")));
    let networks = state.record.networks;
    let addresses = [
        Ipv4Addr::LOCALHOST,
        state.inner_address(),
        networks.api_service(),
    ];
    names.extend(addresses.map(|ip| ip.to_string()));
    for (file, identity) in [
        ("api", ca.server(names)?),
        ("kubelet", ca.server(vec![name.clone()])?),
        ("kubelet-client", ca.client(KUBELET_CLIENT, None)?),
        ("proxy-client", state.proxy_ca.client("front-proxy", None)?),
    ] {
        write_identity(file, &identity)?;
    }

    let node_user = format!("system:node:{name}");
    for (service, user, group) in [
        ("kube-controller-manager", CONTROLLERS, None),
        ("kube-scheduler", "system:kube-scheduler", None),
        ("kube-proxy", "system:kube-proxy", None),
        ("kubelet", &node_user, Some("system:nodes")),
        ("prepare", "node-init", Some("system:masters")),
        ("kubepkg", PACKAGE_MANAGER, None),
    ] {
        let url = format!("https://127.0.0.1:{API_PORT}");
        let config = ca
            .client(user, group)?
            .kubeconfig(name, &url, ca.certificate());
        userfiles::write_private(kubeconfig(service), config.to_string())?;
    }
    Ok(())
}

/// What people change, and the commands that they run in pods. A person's request is matched by
/// the account that it comes from, and logged with their name.
fn audit() -> Value {
    let people = [
        "system:masters".to_owned(),
        format!("system:serviceaccounts:{}", cluster::PEOPLE_NAMESPACE),
    ];
    let window = format!(
        "system:serviceaccount:{}:{}",
        cluster::PEOPLE_NAMESPACE,
        cluster::WINDOW
    );
    let questions =
        ["authentication.k8s.io", "authorization.k8s.io"].map(|group| json!({"group": group}));
    let changes = ["create", "update", "patch", "delete", "deletecollection"];
    let inside = ["pods/exec", "pods/attach", "pods/portforward"];
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived", "ResponseStarted"],
        "rules": [
            {"level": "None", "users": ["system:apiserver", "node-init"]},
            {"level": "None", "users": [window], "resources": [{"resources": ["serviceaccounts/token"]}]},
            {"level": "None", "resources": questions},
            {"level": "Metadata", "userGroups": people, "verbs": changes},
            {"level": "Metadata", "userGroups": people, "resources": [{"resources": inside}]},
        ],
    })
}

fn encryption(key: &str) -> Value {
    json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [{
            "resources": ["secrets"],
            "providers": [{"secretbox": {"keys": [{"name": "first", "secret": key}]}}],
        }],
    })
}

fn kubelet(platform: Platform, networks: ClusterNetworks, node: u8) -> Value {
    let mut config = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "address": "127.0.0.1",
        "healthzPort": 0,
        "tlsCertFile": format!("{RUN}/kubelet.crt"),
        "tlsPrivateKeyFile": format!("{RUN}/kubelet.key"),
        "authentication": {"x509": {"clientCAFile": format!("{RUN}/ca.crt")}},
        "clusterDNS": [networks.dns_service()],
        "clusterDomain": "cluster.local",
        "resolvConf": format!("{RUN}/resolv.conf"),
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        "containerLogMaxSize": "4Mi",
        "containerLogMaxFiles": 2,
        "makeIPTablesUtilChains": false,
        "failSwapOn": false,
        "serializeImagePulls": false,
        "registryPullQPS": 0,
        "runtimeRequestTimeout": "10m",
    });
    let particular = match platform {
        Platform::Vm => json!({
            // What the node's own services take when idle, with the pages of their programs.
            "kubeReserved": {"memory": if node == CONTROL_PLANE { "650Mi" } else { "250Mi" }},
            "evictionHard": {"memory.available": "50Mi", "nodefs.available": "300Mi"},
            // No other node can take an evicted pod, so it should not wait five minutes.
            "evictionPressureTransitionPeriod": "30s",
        }),
        // The host's memory, disk and control groups are not the sandbox's to manage.
        Platform::Sandbox => json!({
            "featureGates": {"KubeletInUserNamespace": true},
            "cgroupsPerQOS": false,
            "enforceNodeAllocatable": [],
            "localStorageCapacityIsolation": false,
            "evictionHard": {"memory.available": "0%"},
            "imageGCHighThresholdPercent": 100,
        }),
    };
    json_patch::merge(&mut config, &particular);
    if node != CONTROL_PLANE {
        let of_worker = json!({
            "address": networks.inner_address(node),
            "authentication": {"x509": {"clientCAFile": format!("{RUN}/{WORKERS_AUTHORITY}")}},
            // The control plane makes its Node, and only while it is a member.
            "registerNode": false,
        });
        json_patch::merge(&mut config, &of_worker);
    }
    config
}

fn containerd(pause_image: &ImageRef, platform: Platform) -> String {
    let confined = platform == Platform::Sandbox;
    let pause_image = json!(pause_image);
    // crun starts a container several times faster, but cannot do without control groups.
    let runtime = if confined { "runc" } else { "crun" };
    format!(
        r#"version = 2
disabled_plugins = [
  "io.containerd.internal.v1.opt", "io.containerd.nri.v1.nri",
  "io.containerd.snapshotter.v1.btrfs", "io.containerd.snapshotter.v1.devmapper",
]
[timeouts]
"io.containerd.timeout.shim.load" = "60s"
"io.containerd.timeout.task.state" = "30s"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = {pause_image}
enable_unprivileged_ports = true
disable_apparmor = true
disable_cgroup = {confined}
restrict_oom_score_adj = {confined}
containerd.discard_unpacked_layers = true
containerd.runtimes.runc = {{ runtime_type = "io.containerd.runc.v2", options.BinaryName = "{runtime}" }}
cni.bin_dir = "/usr/lib/cni"
cni.conf_dir = "{RUN}/cni"
registry.config_path = "{RUN}/registries"
"#
    )
}

/// Pods are routed rather than bridged, so Services work without the host's `br_netfilter`.
fn pod_network(networks: ClusterNetworks, node: u8) -> Value {
    json!({
        "cniVersion": "1.0.0",
        "name": "pods",
        "plugins": [
            {"type": "ptp", "ipam": {
                "type": "host-local",
                "dataDir": format!("{RUN}/addresses"),
                "ranges": [[{"subnet": networks.pods_of(node)}]],
                "routes": [{"dst": "0.0.0.0/0"}],
            }},
            {"type": "portmap", "capabilities": {"portMappings": true}},
        ],
    })
}

/// Pods go out under the node's address. A neighbour that routes through the node gets to no pod
/// and no Service, only to the ports that they have on the node. Pods still answer a closed
/// address, since a launcher's forwarded ports come from it. Their TCP segments are cut to fit a card
/// with a small MTU, which a lease may give after they have started.
fn firewall(networks: ClusterNetworks, node: u8, closed_to_pods: Option<Ipv4Addr>) -> String {
    let (ClusterNetworks { pods, services }, own) = (networks, networks.pods_of(node));
    let overlay = crate::overlay::LINK;
    let closed = closed_to_pods.map(|ip| format!("ip daddr {ip} ct state new drop"));
    let closed = closed.unwrap_or_default();
    format!(
        "table ip node {{
  chain leaving {{
    type nat hook postrouting priority srcnat + 10
    ip saddr {own} ip daddr != {pods} masquerade
  }}
  chain through {{
    type filter hook forward priority filter; policy drop
    {closed}
    tcp flags syn tcp option maxseg size set rt mtu
    iifname \"veth*\" accept
    iifname \"{overlay}\" accept
    ct state established,related accept
    ct status dnat ct original ip daddr != {services} accept
  }}
}}
"
    )
}
