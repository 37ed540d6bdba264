//! An administrator's first day in the window, on an appliance that has no owner.

use harness::{StorageServer, User, Window};

use crate::Programs;
use crate::cluster::operators::Desk;
use crate::node::enterprise::vendor;
use crate::node::ownerless::word_after;
use crate::node::workers::{CONTROL_PLANE, Cluster, SECOND, serve};
use crate::node::{Node, Runtime, bitrix, branch};

const RECOVERY_KEY: &str = "ключ-восстановления.pem";

fn ownerless(publisher: &User) -> Node<'_> {
    let demo = ["демо", "--офлайн", "--без-владельца"];
    Node::launch(publisher, Runtime::Sandbox, &demo).ready()
}

fn screen(publisher: &User, node: &Node) -> [(&'static str, String); 5] {
    let console = std::fs::read_to_string(publisher.path("node/console.log")).unwrap();
    [
        ("NODE", node.address.clone()),
        ("API_PORT", node.api_port.to_string()),
        ("HTTP_PORT", node.http_port().to_string()),
        ("CODE", word_after(&node.log(), "«1sctl узел принять»: ")),
        ("FINGERPRINT", word_after(&console, "CA fingerprint: ")),
    ]
}

#[test]
fn a_node_is_claimed_and_run_from_the_window_on_ones_own_machine() {
    let (publisher, owner) = (User::baker(), User::new());
    let node = ownerless(&publisher);
    let screen = screen(&publisher, &node);
    let facts = screen.each_ref().map(|(name, value)| (*name, &**value));
    Window::open(&owner, crate::CTL, "").tell("node.js", &facts);
    assert!(owner.path(RECOVERY_KEY).is_file());
    node.stop();
}

#[test]
fn a_served_window_takes_a_fresh_node_to_a_backed_up_infobase_with_a_browser_alone() {
    let (publisher, owner) = (User::baker(), User::new());
    let node = ownerless(&publisher);
    let (window, screen) = (node.window(), screen(&publisher, &node));
    let facts = screen.each_ref().map(|(name, value)| (*name, &**value));
    window.tell(&owner, "node.js", &facts);

    // The key that the browser has saved is the one that the command line takes.
    let line = format!(
        "узел доступ --адрес={} --отпечаток={} --ключ-администратора={RECOVERY_KEY} \
         --сервер=https://127.0.0.1:{} --выход=kubeconfig",
        node.address, facts[4].1, node.api_port
    );
    owner.ctl(&Vec::from_iter(line.split(' '))).ok();
    owner.use_kubeconfig(&owner.path("kubeconfig"));
    vendor::pack(&owner);
    bitrix::serve_archive(Desk(&owner));
    owner.write("storage/kontora/.keep", "");
    let (address, folder) = ("10.200.255.1:9000".to_owned(), owner.path("storage"));
    let storage = StorageServer::start_in(&node.enter_network(), address, "s3", &folder, &[]);
    let facts = [
        ("SITE", &*format!("https://127.0.0.1:{}", node.https_port())),
        ("STORAGE", &format!("http://{}/kontora", storage.address)),
        ("STORAGE_USER", StorageServer::USER),
        ("STORAGE_PASSWORD", StorageServer::PASSWORD),
    ];
    window.tell(&owner, "served.js", &facts);
    node.stop();
}

#[test]
fn a_vm_is_upgraded_from_its_own_window() {
    let user = User::baker();
    for (image, version) in [("disk.img", "1.0.0"), ("next.img", "1.1.0")] {
        let bake = [
            "образ",
            "собрать",
            "--офлайн",
            "--без=cloudnative-pg",
            "--выход",
            image,
        ];
        user.ctl(&bake)
            .arg(format!("--версия-образа={version}"))
            .ok();
    }
    super::upgrades::bundle(&user, "next.img", "next.upgrade", &["--испытание=30m"]);
    let node = Node::launch(&user, Runtime::Vm, &["образ", "запустить", "disk.img"]).ready();
    let key = user.path(".config/assnetes/administrator-ca.pem");
    std::fs::copy(key, user.path(RECOVERY_KEY)).unwrap();
    node.window()
        .tell(&user, "upgrade.js", &[("PATIENCE_MS", "900000")]);
    node.stop();
}

#[test]
fn a_node_that_has_run_alone_is_invited_joined_and_excluded_in_the_window() {
    let user = &User::baker();
    let lone = Node::launch(
        user,
        Runtime::Sandbox,
        &["демо", "--офлайн", "--выход", "disk.img"],
    )
    .ready();
    serve(user, "own", CONTROL_PLANE, true);
    lone.ctl(&["копия", "--выход", "lone.backup"]).ok();
    lone.stop();
    user.command("mv", &["node", "former"]).ok();

    // The backup makes a lone node of a machine on the private network, though the launcher still offers it a ticket.
    let cluster = Cluster::start(user, &["образ", "запустить", "disk.img"]);
    let restore = cluster
        .at(
            SECOND,
            &["восстановить", "lone.backup", "--заменить", "--ждать"],
        )
        .run();
    assert!(
        restore.code == 0
            && restore
                .stderr
                .contains("билет с диска настроек не использован"),
        "{restore}"
    );
    cluster
        .node
        .ctl(&["исключить", SECOND, "--да", "--ждать-сеансы", "0"])
        .ok();
    branch::a_set_reaches_it(user);
    let record = std::fs::read(user.path(format!("node/{SECOND}/launch.json"))).unwrap();
    let record: serde_json::Value = serde_json::from_slice(&record).unwrap();
    std::fs::copy(
        user.path(".config/assnetes/administrator-ca.pem"),
        user.path(RECOVERY_KEY),
    )
    .unwrap();
    let newcomer = format!("https://127.0.0.1:{}", record["ports"]["window"]);
    cluster
        .node
        .window()
        .tell(user, "workers.js", &[("NEWCOMER", &newcomer)]);
    cluster.node.stop();
}
