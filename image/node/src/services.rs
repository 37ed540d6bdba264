//! The node's services and their arguments.

use std::process::Command;

use protocol::INTERNAL;
use protocol::api::API_PORT;

use crate::Role;
use crate::cluster_networks::{CONTROL_PLANE, ClusterNetworks};
use crate::configs::kubeconfig;
use crate::layout::*;
use crate::state::State;

/// etcd listens on sockets in this folder and on no port, so nothing but the API server gets in.
pub const ETCD_FOLDER: &str = "/run/node/etcd";
pub const ETCD_SOCKET: &str = "client:0";
pub const ETCD_DATA: &str = "/var/lib/etcd";
pub const PACKAGE_MANAGER: &str = "kubepkg";

/// There are no devices to allocate.
const FEATURES: &str = "--feature-gates=DynamicResourceAllocation=false";
/// These serve clouds, or APIs that are off. Nothing signs certificate requests.
const IDLE_CONTROLLERS: &str = "certificatesigningrequest-approving-controller
    certificatesigningrequest-cleaner-controller certificatesigningrequest-signing-controller
    cloud-node-lifecycle-controller node-ipam-controller node-route-controller
    service-lb-controller ttl-controller validatingadmissionpolicy-status-controller
    legacy-serviceaccount-token-cleaner-controller serviceaccount-token-controller";

#[derive(Clone, Copy)]
pub enum Stop {
    /// It keeps nothing that is not already in etcd.
    AtOnce,
    Gently,
}

pub struct Service {
    pub name: &'static str,
    words: Vec<String>,
    folder: &'static str,
    pub env: &'static [(&'static str, &'static str)],
    pub stop: Stop,
    /// Its output has events for the console.
    pub reports: bool,
    /// When memory runs out, the kernel ends what has the highest. No pod has less than -997.
    pub oom_score: i16,
}

impl Service {
    /// No argument has a space in it: each is a constant, an address or the node's checked name.
    fn new(name: &'static str, arguments: &str) -> Self {
        let program = format!("/usr/bin/{name}");
        let words = [program.as_str()]
            .into_iter()
            .chain(arguments.split_whitespace());
        Self {
            name,
            words: words.map(str::to_owned).collect(),
            folder: RUN,
            env: &[("GOMAXPROCS", "1")],
            stop: Stop::AtOnce,
            reports: false,
            oom_score: -998,
        }
    }

    fn client(name: &'static str, arguments: &str) -> Self {
        Self::new(
            name,
            &format!("--kubeconfig={} {arguments}", kubeconfig(name)),
        )
    }

    fn own(name: &'static str, role: Role) -> Self {
        let mut words = own_command("");
        words.extend([INTERNAL, role.name()].map(str::to_owned));
        Self {
            words,
            reports: true,
            ..Self::new(name, "")
        }
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).current_dir(self.folder);
        command
    }
}

pub fn etcd() -> Service {
    let arguments = format!(
        "--data-dir={ETCD_DATA} --log-level=warn --heartbeat-interval=200 --election-timeout=1000
         --listen-client-urls=unix://{ETCD_SOCKET} --advertise-client-urls=unix://{ETCD_SOCKET}
         --listen-peer-urls=unix://peer:0 --initial-advertise-peer-urls=unix://peer:0
         --initial-cluster=default=unix://peer:0 --snapshot-count=5000 --enable-grpc-gateway=false"
    );
    Service {
        folder: ETCD_FOLDER,
        stop: Stop::Gently,
        ..Service::new("etcd", &arguments)
    }
}

pub fn api_server(networks: ClusterNetworks) -> Service {
    let (address, services) = (networks.inner_address(CONTROL_PLANE), networks.services);
    let arguments = format!(
        "--etcd-servers=unix://{ETCD_SOCKET} --etcd-healthcheck-timeout=30s
         --etcd-count-metric-poll-period=0 --etcd-db-metric-poll-interval=0
         --etcd-readycheck-timeout=30s --encryption-provider-config={RUN}/encryption.json
         --audit-policy-file={RUN}/audit.json --audit-log-path={LOGS}/audit.log
         --audit-log-maxsize=4 --audit-log-maxbackup=3
         --secure-port={API_PORT} --advertise-address={address}
         --tls-cert-file={RUN}/api.crt --tls-private-key-file={RUN}/api.key
         --client-ca-file={RUN}/clients.crt --anonymous-auth=false --profiling=false
         --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction
         --allow-privileged --enable-priority-and-fairness=false {FEATURES}
         --runtime-config=resource.k8s.io/v1=false,flowcontrol.apiserver.k8s.io/v1=false
         --service-cluster-ip-range={services}
         --service-account-issuer=https://kubernetes.default.svc.cluster.local
         --service-account-key-file={RUN}/token.pub
         --service-account-signing-key-file={RUN}/token.key
         --kubelet-preferred-address-types=Hostname --kubelet-timeout=30s
         --kubelet-certificate-authority={RUN}/ca.crt
         --kubelet-client-certificate={RUN}/kubelet-client.crt
         --kubelet-client-key={RUN}/kubelet-client.key
         --proxy-client-cert-file={RUN}/proxy-client.crt
         --proxy-client-key-file={RUN}/proxy-client.key
         --requestheader-client-ca-file={RUN}/proxy-ca.crt
         --requestheader-allowed-names=front-proxy
         --requestheader-username-headers=X-Remote-User
         --requestheader-group-headers=X-Remote-Group
         --requestheader-extra-headers-prefix=X-Remote-Extra-"
    );
    Service {
        folder: ETCD_FOLDER,
        env: &[],
        ..Service::new("kube-apiserver", &arguments)
    }
}

pub fn containerd() -> Service {
    Service {
        stop: Stop::Gently,
        oom_score: -999,
        ..Service::new("containerd", &format!("--config={RUN}/containerd.toml"))
    }
}

pub fn node_api() -> Service {
    Service::own("node-api", Role::Api)
}

pub fn guest_agent() -> Service {
    Service::own("guest-agent", Role::GuestAgent)
}

pub fn prepare() -> Service {
    Service::own("prepare", Role::Prepare)
}

/// What needs the API server. One slow node gains nothing from leader election but restarts.
pub fn clients(state: &State) -> [Service; 5] {
    let alone = "--leader-elect=false --secure-port=0 --kube-api-qps=200 --kube-api-burst=400";
    let idle = Vec::from_iter(IDLE_CONTROLLERS.split_whitespace()).join(",-");
    let controllers = format!(
        "{alone} --controllers=*,-{idle} {FEATURES} --root-ca-file={RUN}/ca.crt
         --flex-volume-plugin-dir=/var/lib/kubelet/volume-plugins --node-monitor-period=1s
         --node-monitor-grace-period=5m --node-startup-grace-period=5m
         --terminated-pod-gc-threshold=100"
    );
    let [kubelet, proxy] = of_every_node(state);
    [
        kubelet,
        Service::client("kube-controller-manager", &controllers),
        Service::own(PACKAGE_MANAGER, Role::Purchase),
        Service::client("kube-scheduler", &format!("{alone} {FEATURES}")),
        proxy,
    ]
}

/// Those of them that a worker runs too.
pub fn of_every_node(state: &State) -> [Service; 2] {
    let (node, pods) = (
        &state.record.name,
        state.record.networks.pods_of(state.number()),
    );
    let proxy = format!(
        "--hostname-override={node} --proxy-mode=nftables --cluster-cidr={pods}
         --nodeport-addresses=0.0.0.0/0 --healthz-bind-address=127.0.0.1:10256
         --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0
         --conntrack-tcp-timeout-close-wait=0"
    );
    let kubelet = format!("--config={RUN}/kubelet.json {FEATURES} --hostname-override={node}");
    [
        Service::client("kubelet", &kubelet),
        Service {
            // It would run the tools of iptables to clean up after modes that it never had.
            env: &[("GOMAXPROCS", "1"), ("PATH", NFT_ALONE)],
            ..Service::client("kube-proxy", &proxy)
        },
    ]
}
