//! A control plane and two workers, in sandboxes on the launcher's private network.

use harness::{Run, User, eventually_within};
use protocol::members::Ticket;
use serde_json::{Value, json};

use super::running::PATIENCE;
use super::{Node, Runtime};
use crate::Programs;

pub const FIRST: &str = "rabochij-1";
pub const SECOND: &str = "rabochij-2";
pub const CONTROL_PLANE: &str = "assnetes";
const SERVE: &str = "echo started; /usr/bin/busybox seq 200000 > /tmp/index.html; trap exit TERM; /usr/bin/busybox httpd -f -p 8080 -h /tmp & wait";

pub struct Cluster<'a> {
    pub user: &'a User,
    pub node: Node<'a>,
}

#[track_caller]
pub fn until_has(wanted: &str, run: impl Fn() -> Run) -> String {
    eventually_within(PATIENCE / 4, wanted, || {
        let said = run().run();
        if said.stdout.contains(wanted) {
            Ok(said.stdout)
        } else {
            Err(said)
        }
    })
}

/// A web server `name` with a Service, on this node if it can be, and with a volume on `/data` if it `keeps` one.
pub fn serve(user: &User, name: &str, node: &str, keeps: bool) {
    let volume = match keeps {
        true => json!({"name": "data", "persistentVolumeClaim": {"claimName": name}}),
        false => json!({"name": "data", "emptyDir": {}}),
    };
    let place = json!({"weight": 100, "preference": {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}});
    let pod = json!({
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [place]}},
        "volumes": [volume],
        "containers": [{"name": "web", "image": "node.invalid/busybox", "args": ["sh", "-c", SERVE], "volumeMounts": [{"name": "data", "mountPath": "/data"}]}],
    });
    let (metadata, labels) = (json!({"name": name}), json!({"app": name}));
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}});
    let objects = [
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"selector": labels, "ports": [{"port": 80, "targetPort": 8080}]}}),
    ];
    let items = Vec::from_iter(objects.into_iter().chain(keeps.then_some(claim)));
    user.kubectl(&["apply", "-f", "-"])
        .stdin(json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string())
        .ok();
    until_has(&format!("{node} true"), || places(user, name));
}

/// The node of each of a server's pods, and whether the pod is ready.
pub fn places(user: &User, name: &str) -> Run {
    user.kubectl(&[
        "get",
        "pods",
        "-l",
        &format!("app={name}"),
        "-o",
        "jsonpath={range .items[*]}{.spec.nodeName} {.status.containerStatuses[0].ready};{end}",
    ])
}

pub fn inside(user: &User, name: &str, script: &str) -> Run {
    user.kubectl(&[
        "exec",
        &format!("deployment/{name}"),
        "--",
        "sh",
        "-c",
        script,
    ])
}

/// Waits until one server gets all of the other's page from `host`.
#[track_caller]
pub fn until_reaches(user: &User, from: &str, host: &str) {
    let script = format!(
        "/usr/bin/busybox timeout 5 /usr/bin/busybox wget -qO- http://{host}/ | /usr/bin/busybox wc -l"
    );
    until_has("200000", || inside(user, from, &script));
}

impl<'a> Cluster<'a> {
    pub fn start(user: &'a User, command: &[&str]) -> Self {
        let node = Node::launch(
            user,
            Runtime::Sandbox,
            &[command, &["--узлов", "3"]].concat(),
        )
        .ready();
        Self { user, node }
    }

    /// `1sctl узел` at a worker's own API, with the flags that the launcher has printed.
    pub fn at(&self, worker: &str, words: &[&str]) -> Run {
        let log = self.node.log();
        let (_, rest) = log
            .split_once(&format!("Рабочий узел {worker}: 1sctl узел состояние "))
            .unwrap();
        let flags = rest.lines().next().unwrap().split(' ');
        // Otherwise the worker would be remembered, and commands would no longer know which node is meant.
        let run = self
            .user
            .ctl(&[&["узел"], words].concat())
            .env("XDG_CONFIG_HOME", self.user.path("elsewhere"));
        flags
            .fold(run, Run::arg)
            .arg("--ключ-администратора")
            .arg(self.user.path(".config/assnetes/administrator-ca.pem"))
    }

    /// `ip` in a worker's network.
    pub fn ip(&self, worker: &str, words: &str) {
        let words = format!(
            "--target={} --user --net ip {words}",
            self.node.machine_of(worker)
        );
        self.user
            .command("nsenter", &Vec::from_iter(words.split(' ')))
            .ok();
    }

    fn invite(&self, name: &str) -> String {
        self.node.ctl(&["пригласить", name]).ok()
    }

    fn everyone_reaches_everyone(&self) {
        for (from, to) in [("one", "two"), ("two", "zero"), ("zero", "one")] {
            until_reaches(self.user, from, to);
        }
    }

    fn pods_work_across_nodes(&self) {
        let user = self.user;
        for (name, node, keeps) in [
            ("zero", CONTROL_PLANE, false),
            ("one", FIRST, false),
            ("two", SECOND, true),
        ] {
            serve(user, name, node, keeps);
        }
        self.everyone_reaches_everyone();
        assert_eq!(user.kubectl(&["logs", "deployment/two"]).ok(), "started\n");
        let address = self.node.get(&["pods", "-l", "app=two"])[0]["status"]["podIP"].take();
        until_has(" 0% packet loss", || {
            inside(
                user,
                "one",
                &format!(
                    "/usr/bin/busybox ping -c1 -W2 -s1472 {}",
                    address.as_str().unwrap()
                ),
            )
        });
        let registry = "/usr/bin/busybox nc -w1 10.200.255.1 5096 </dev/null; echo $?";
        assert_eq!(inside(user, "one", registry).ok(), "1\n");

        // Only the control plane knows what a bought image's tag stands for.
        let dns = self
            .node
            .get(&["pods", "-n", "kube-system", "-l", "k8s-app=kube-dns"])
            .remove(0);
        let (tagged, _) = dns["spec"]["containers"][0]["image"]
            .as_str()
            .unwrap()
            .split_once('@')
            .unwrap();
        let place = json!({"spec": {"nodeName": FIRST}}).to_string();
        user.kubectl(&[
            "run",
            "bought",
            "--restart=Never",
            "--image",
            tagged,
            "--overrides",
            &place,
            "--",
            "-version",
        ])
        .ok();
        until_has("CoreDNS", || user.kubectl(&["logs", "bought"]));
    }

    fn either_side_restarts_and_a_worker_moves(&self) {
        self.ip(FIRST, "address flush dev lan");
        self.ip(FIRST, "address add 192.168.208.77/24 dev lan");
        self.at(SECOND, &["перезагрузить", "--ждать"]).ok();
        until_has("192.168.208.77", || self.node.ctl(&["список"]));
        self.everyone_reaches_everyone();
        self.node.ctl(&["перезагрузить", "--ждать"]).ok();
        self.everyone_reaches_everyone();
        assert_eq!(
            inside(self.user, "two", "/usr/bin/busybox cat /data/ledger").ok(),
            "kept\n"
        );
    }

    fn an_excluded_worker_stays_out(&self) {
        let asked = self.node.ctl(&["исключить", SECOND]).fails();
        assert!(
            asked.contains("default/two") && asked.contains("--да"),
            "{asked}"
        );
        let former = self
            .user
            .path(format!("node/{SECOND}/sandbox/var/lib/local-path"));
        self.node.ctl(&["исключить", SECOND, "--да"]).ok();
        until_has("исключён из кластера", || {
            self.at(SECOND, &["состояние"])
        });
        let nodes = self.user.kubectl(&["get", "nodes", "-o=name"]).ok();
        assert_eq!(nodes, format!("node/{CONTROL_PLANE}\nnode/{FIRST}\n"));
        assert_eq!(former.read_dir().unwrap().count(), 1);
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": SECOND}});
        let register = self.user.kubectl(&[
            "create",
            "-f",
            "-",
            &format!("--as=system:node:{SECOND}"),
            "--as-group=system:nodes",
        ]);
        assert!(
            register
                .stdin(node.to_string())
                .fails()
                .contains("only the control plane")
        );
    }

    fn only_a_good_ticket_lets_it_back(&self) {
        for (name, cause) in [
            (SECOND, "исключённый"),
            (CONTROL_PLANE, "самого главного"),
            ("Склад", "латинских"),
        ] {
            let refusal = self.node.ctl(&["пригласить", name]).fails();
            assert!(refusal.contains(cause), "{refusal}");
        }
        let (replaced, good) = (self.invite("sklad"), self.invite("sklad"));
        let foreign = Ticket {
            fingerprint: format!("sha256:{}", "0".repeat(64)),
            ..good.parse().unwrap()
        }
        .to_string();
        let refuses = |worker, words: &[&str], cause: &str| {
            let refusal = self
                .at(worker, &[&["присоединить"], words].concat())
                .fails();
            assert!(refusal.contains(cause), "{refusal}");
        };
        refuses(SECOND, &[&good], "есть тома с данными (1)");
        refuses(
            SECOND,
            &[&replaced, "--заменить"],
            "такого билета он не знает",
        );
        refuses(SECOND, &[&foreign, "--заменить"], "не тот кластер");
        refuses(SECOND, &[&good[..100], "--заменить"], "обрезан");
        self.user.write(
            "билет.txt",
            format!("\u{feff}{}\r\n{}\r\n", &good[..70], &good[70..]),
        );
        self.at(SECOND, &["присоединить", "билет.txt", "--заменить"])
            .ok();
        refuses(FIRST, &[&good], "уже присоединилась другая машина");
        serve(self.user, "three", "sklad", false);
        until_reaches(self.user, "one", "three");
    }
}

#[test]
fn workers_join_carry_pods_outlive_restarts_and_are_excluded() {
    let user = &User::baker();
    let cluster = Cluster::start(
        user,
        &["демо", "--офлайн", "--без", "assnetes", "--без", "okno"],
    );
    let listed = cluster.node.ctl(&["состояние"]).ok();
    println!("{}{listed}", cluster.node.log());
    assert!(
        [FIRST, SECOND, "192.168.208.3"]
            .iter()
            .all(|word| listed.contains(word)),
        "{listed}"
    );
    cluster.pods_work_across_nodes();
    inside(user, "two", "echo kept > /data/ledger").ok();

    let files = cluster.node.ctl(&["копия", "--выход", "all.backup"]).ok();
    assert_eq!(
        files,
        format!("all.backup\nall-{FIRST}.backup\nall-{SECOND}.backup\n")
    );
    let of_worker = format!("all-{SECOND}.backup");
    let summary: Value = serde_json::from_str(
        &cluster
            .node
            .ctl(&["проверить", &of_worker, "--вывод", "json"])
            .ok(),
    )
    .unwrap();
    assert_eq!(summary["volumes"], 1);
    let refusal = cluster
        .node
        .ctl(&["восстановить", &of_worker, "--заменить"])
        .fails();
    assert!(refusal.contains("копия рабочего узла"), "{refusal}");

    cluster.either_side_restarts_and_a_worker_moves();
    cluster.an_excluded_worker_stays_out();
    cluster.only_a_good_ticket_lets_it_back();
    cluster.node.stop();
}
