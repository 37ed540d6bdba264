//! The main job: publish, bake, boot, buy, and come back from a restart.

use std::collections::BTreeMap;

use harness::{FileServer, User, eventually};
use serde_json::{Value, json};

use super::vm::days_ahead;
use super::{Node, Runtime};
use crate::Programs;

const BOUGHT: [&str; 13] = [
    "1c-bitrix",
    "1c-buhgalteriya",
    "1c-crm",
    "1c-predpriyatie",
    "1c-upravlenie-torgovlej",
    "assnetes",
    "assnetes-obrabotki",
    "coredns",
    "edge-ingress",
    "kuberoot-assnetes",
    "kuberoot-edge",
    "local-path-default",
    "okno",
];

const WORKLOAD: &str = "
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: ledger}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec: {selector: {app: shop}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: v1
kind: Pod
metadata: {name: shop, labels: {app: shop}}
spec:
  containers:
    - name: web
      image: node.invalid/busybox
      command: [sh, -c, 'trap exit TERM; echo open > /tmp/index.html; httpd -fp 8080 -h /tmp & wait']
";

/// Asks the Service by name until its pod answers, and adds the answer to the volume.
const CUSTOMER: &str = "
for try in $(seq 300); do wget -qT 10 -O /tmp/answer http://shop 2>/dev/null && break; sleep 1; done
cat /tmp/answer >> /data/ledger; cat /data/ledger";

/// The user's next VM has its clock so many days ahead, and is on the network 10.0.`network`.0.
fn move_the_vm(user: &User, days: i64, network: u8) {
    let time = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24 * days);
    let script = format!(
        "#!/bin/bash\nmoved=id=net,net=10.0.{network}.0/24,\n\
         exec '{}' \"${{@/id=net,/$moved}}\" -rtc base={}\n",
        harness::qemu().join("' '"),
        time.strftime("%Y-%m-%dT%H:%M:%S")
    );
    let file = user.write("bin/qemu-system-x86_64", script);
    user.command("chmod", &["+x"]).arg(file).ok();
}

#[test]
fn in_a_vm_a_year_old_image_buys_the_price_list_and_survives_a_move_400_days_later() {
    let user = User::baker();
    let node = buys_and_restarts(&user, Runtime::Vm);
    let console = std::fs::read(user.path("node/console.log")).unwrap();
    let console = String::from_utf8_lossy(&console);
    assert!(
        console.contains("UEFI") && console.contains("address: 10.0.3.15/24"),
        "{console}"
    );
    let status = node.status_when("its clock", |_| true);
    assert_eq!(days_ahead(status["time"].as_str().unwrap()), 766);
    // The host name has changed, and the name that its volumes are tied to has not.
    assert_eq!(node.get(&["nodes"])[0]["metadata"]["name"], "assnetes");

    // The second seed disk names no networks.
    let dns = node.get(&["service", "kube-dns", "-n=kube-system"]);
    assert_eq!(dns[0]["spec"]["clusterIP"], "172.31.0.10");

    // With a network, this address would lead to the host's loopback.
    let server = FileServer::start(user.home());
    let url = server.url().replace("127.0.0.1", "10.0.3.2");
    let script = format!("wget -T 10 {url} 2>&1 || true");
    let refusal = node.run_script("outside", json!({"emptyDir": {}}), &script);
    assert!(
        refusal.contains("wget: ") && server.requests().is_empty(),
        "{refusal}"
    );
    node.stop();
}

#[test]
fn in_the_sandbox_it_does_the_same_and_leaves_the_host_as_it_was() {
    let before = host();
    let user = User::baker();
    let node = buys_and_restarts(&user, Runtime::Sandbox);
    assert_eq!(host(), before);
    each_component_has_only_its_own_rights(&user, &node);
    super::closed::a_neighbour_reaches_only_the_nodes_own_ports(&user, &node);
    super::packages::real_pods_tell_why_they_are_not_ready(&user);

    let second = user.ctl(&[
        "образ",
        "запустить",
        "disk.img",
        "--среда",
        "песочница",
        "--состояние",
        "node",
    ]);
    assert!(second.fails().contains("уже запущен"));
    assert!(
        user.kubepkg(&["operator"])
            .fails()
            .contains("already runs the controller")
    );

    user.kubectl(&["delete", "pvc", "ledger"]).ok();
    eventually("the volume to go", || match node.get(&["pv"]).len() {
        0 => Ok(()),
        count => Err(count),
    });
    let folders = json!({"hostPath": {"path": "/var/lib/local-path"}});
    assert_eq!(node.run_script("folders", folders, "ls /data"), "");
    new_name_servers_get_the_cluster_a_new_dns_pod(&node);
    super::closed::a_silent_webhook_does_not_stop_a_boot(&user, &node);
    node.stop();
    assert_eq!(host(), before);
}

/// A sandbox has no DHCP, so a pod writes what a new lease would.
fn new_name_servers_get_the_cluster_a_new_dns_pod(node: &Node) {
    let pods = || node.get(&["pods", "-n=kube-system", "-l=k8s-app=kube-dns"]);
    let old = pods()[0]["metadata"]["name"].take();
    let run = json!({"hostPath": {"path": "/run/node"}});
    node.run_script(
        "lease",
        run,
        "echo nameserver 10.200.255.2 >> /data/resolv.conf",
    );
    eventually("a new pod in place of the old", || match &pods()[..] {
        [only] if only["metadata"]["name"] != old => Ok(()),
        all => Err(json!(all).to_string()),
    });
}

fn buys_and_restarts(user: &User, runtime: Runtime) -> Node<'_> {
    move_the_vm(user, 366, 2);
    let mut first = vec!["демо", "--офлайн", "--выход", "disk.img"];
    if runtime == Runtime::Vm {
        let networks = "--сети-кластера=172.30.0.0/16,172.31.0.0/16";
        user.ctl(&["образ", "настройки", networks]).ok();
        first.extend(["--настройки", "seed.iso"]);
    }
    let node = Node::launch(user, runtime, &first).ready();
    let log = node.log();
    assert!(log.contains("Пакет cloudnative-pg недоступен"), "{log}");
    assert_eq!(posted(&log), BOUGHT, "{log}");
    assert!(log.contains(&format!(
        "export KUBECONFIG={}",
        user.path("node/kubeconfig").display()
    )));
    assert!(!log.contains("внимание"), "{log}");

    user.kubectl(&["apply", "-f", "-"]).stdin(WORKLOAD).ok();
    let ledger = json!({"persistentVolumeClaim": {"claimName": "ledger"}});
    assert_eq!(node.run_script("first", ledger.clone(), CUSTOMER), "open\n");
    let revisions = |node: &Node| field(&node.get(&["packagerevisions"]), "/metadata/uid");
    let containers = |node: &Node| {
        let pods = node.get(&[
            "pods",
            "--all-namespaces",
            "--field-selector=metadata.namespace!=default",
        ]);
        field(&pods, "/status/containerStatuses/0")
    };
    let (old_revisions, old_containers) = (revisions(&node), containers(&node));
    assert_eq!(
        (old_revisions.len(), old_containers.len()),
        (BOUGHT.len(), 8)
    );
    node.stop();

    let mut again = vec!["образ", "запустить", "disk.img"];
    if runtime == Runtime::Vm {
        move_the_vm(user, 766, 3);
        user.ctl(&["образ", "настройки", "--имя", "moved"]).ok();
        again.extend(["--настройки", "seed.iso"]);
    }
    let node = Node::launch(user, runtime, &again).ready();
    // Had "ready" come from the last boot, the statuses would still name its containers.
    for (pod, container) in containers(&node) {
        assert_eq!(container["ready"], true, "{pod}: {container}");
        assert_ne!(
            container["containerID"], old_containers[&pod]["containerID"],
            "{pod}"
        );
    }
    assert_eq!(posted(&node.log()), BOUGHT);
    assert!(!node.log().contains("внимание"), "{}", node.log());
    assert_eq!(node.run_script("second", ledger, CUSTOMER), "open\nopen\n");
    assert_eq!(revisions(&node), old_revisions);
    node
}

/// The packages that the table `остатки` shows as posted.
fn posted(log: &str) -> Vec<&str> {
    let rows = log.lines().filter(|line| line.ends_with("✓ проведён"));
    rows.filter_map(|row| row.split(' ').next()).collect()
}

fn field(objects: &[Value], pointer: &str) -> BTreeMap<String, Value> {
    let pair = |object: &Value| {
        (
            object["metadata"]["name"].to_string(),
            object.pointer(pointer).unwrap().clone(),
        )
    };
    objects.iter().map(pair).collect()
}

fn each_component_has_only_its_own_rights(user: &User, node: &Node) {
    let components = [
        ("kubelet", "system:node:assnetes"),
        ("kube-proxy", "system:kube-proxy"),
        ("kube-scheduler", "system:kube-scheduler"),
        ("kube-controller-manager", "system:kube-controller-manager"),
    ];
    let files = components.map(|(name, _)| format!("cat /data/{name}.kubeconfig; echo; "));
    let configs = node.run_script(
        "keys",
        json!({"hostPath": {"path": "/run/node"}}),
        &files.concat(),
    );
    assert_eq!(configs.lines().count(), components.len());
    let server = user
        .kubectl(&[
            "config",
            "view",
            "-o=jsonpath={.clusters[0].cluster.server}",
        ])
        .ok();
    for ((_, identity), config) in components.into_iter().zip(configs.lines()) {
        user.write("component", config);
        let auth = |words: &[&str]| {
            user.kubectl(
                &[
                    &["--kubeconfig=component", "--server", &server, "auth"],
                    words,
                ]
                .concat(),
            )
            .run()
        };
        assert_eq!(
            auth(&["whoami", "-o=jsonpath={.status.userInfo.username}"]).stdout,
            identity
        );
        assert!(
            auth(&["can-i", "create", "clusterrolebindings"])
                .stdout
                .starts_with("no")
        );
    }
}

/// What a kubelet, kube-proxy or containerd would change if it could reach the host.
fn host() -> Vec<String> {
    let settings = "kernel/hostname kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys \
                    vm/overcommit_memory net/ipv4/ip_forward";
    let files = settings.split(' ').map(|name| format!("/proc/sys/{name}"));
    let files = files.chain(["/proc/self/mountinfo", "/proc/net/route"].map(str::to_owned));
    let mut state =
        Vec::from_iter(files.map(|file| std::fs::read_to_string(file).unwrap_or_default()));
    let links = std::fs::read_dir("/sys/class/net").unwrap();
    state.extend(links.map(|link| link.unwrap().path().display().to_string()));
    for folder in [
        "/sys/fs/cgroup",
        "/sys/fs/cgroup/memory",
        "/run",
        "/var/lib",
    ] {
        let made = ["kubepods", "k8s.io", "containerd", "kubelet", "node"]
            .map(|name| format!("{folder}/{name}"));
        state.extend(
            made.into_iter()
                .filter(|path| std::path::Path::new(path).exists()),
        );
    }
    state
}

#[test]
fn a_bake_is_repeatable_and_a_node_outlives_a_power_cut_and_a_rebake() {
    let user = User::baker();
    let refusal = user.ctl(&["образ", "собрать", "--офлайн"]).fails();
    assert!(refusal.contains("--без cloudnative-pg"), "{refusal}");
    assert!(!user.path("assnetes.img").exists());
    for image in ["a.img", "b.img"] {
        user.ctl(&[
            "image",
            "build",
            "--offline",
            "--without",
            "cloudnative-pg",
            "--out",
            image,
        ])
        .ok();
    }
    // The rest of the disk is empty.
    user.command("cmp", &["--bytes=2G", "a.img", "b.img"]).ok();
    let [bill, again] = ["a", "b"].map(|image| user.path(format!("{image}.img.cdx.json")));
    let [bill, again] = [bill, again].map(|file| std::fs::read_to_string(file).unwrap());
    assert!(bill == again && bill.contains("pkg:conda/coredns@"));

    let mut cut = user
        .ctl(&[
            "image",
            "build",
            "--offline",
            "--without",
            "cloudnative-pg",
            "--out",
            "cut/c.img",
        ])
        .spawn();
    let left = || user.path("cut").read_dir().map_or(0, Iterator::count);
    eventually("the bake to begin", || {
        (left() > 0).then_some(()).ok_or("no file yet")
    });
    assert_eq!(
        (cut.interrupt().code(), left()),
        (Some(1), 0),
        "{}",
        cut.log()
    );

    let ports = [harness::free_port(), harness::free_port()].map(|port| port.to_string());
    let run = [
        "image",
        "run",
        "a.img",
        "--state",
        "node",
        "--runtime",
        "sandbox",
        "--and-exit",
    ];
    let table = user
        .ctl(
            &[
                &run[..],
                &["--api-port", &ports[0], "--http-port", &ports[1]],
            ]
            .concat(),
        )
        .ok();
    assert_eq!(posted(&table), BOUGHT);

    // After a power cut, under a root that lacks one of the packages that the node has.
    let without = [
        "--without",
        "cloudnative-pg",
        "--without",
        "local-path-default",
    ];
    user.ctl(
        &[
            &["image", "build", "--offline", "--out", "a.img"][..],
            &without,
        ]
        .concat(),
    )
    .ok();
    Node::launch(&user, Runtime::Sandbox, &["image", "run", "b.img"])
        .ready()
        .cut_power();
    let node = Node::launch(&user, Runtime::Sandbox, &["image", "run", "a.img"]).ready();
    assert!(
        node.log().contains("не был выключен как следует"),
        "{}",
        node.log()
    );
    assert_eq!(posted(&node.log()), BOUGHT);
}
