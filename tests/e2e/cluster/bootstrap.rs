//! What bootstrap checks, and its subscriptions. Its pod is tested on a node.

use harness::{Cluster, FileServer, eventually, free_port};
use serde_json::json;

use crate::Programs;

const COMMAND: &str = "ввод-начальных-остатков";

#[test]
fn it_checks_first_subscribes_in_order_and_installs_no_second_controller() {
    let cluster = Cluster::start();
    let user = cluster.user();
    let ctl = |words: &[&str]| user.ctl(&[&[COMMAND], words].concat());
    let image = format!("127.0.0.1:{}/controller:1", free_port());

    let arm = json!({"kubernetes.io/os": "linux", "kubernetes.io/arch": "arm64"});
    let node =
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "pi", "labels": arm}});
    user.kubectl(&["create", "-f", "-"])
        .stdin(node.to_string())
        .ok();
    assert!(
        ctl(&["--образ", &image])
            .fails()
            .contains("а в кластере linux/arm64")
    );

    user.kubectl(&["create", "serviceaccount", "clerk"]).ok();
    let token = user.kubectl(&["create", "token", "clerk"]).ok();
    let clerk = cluster.user();
    clerk
        .kubectl(&[
            "config",
            "set-credentials",
            "admin",
            "--token",
            token.trim(),
        ])
        .ok();
    assert!(
        clerk
            .ctl(&[COMMAND, "--образ", &image])
            .fails()
            .contains("cluster-admin")
    );

    let server = FileServer::start(user.home());
    for (supplier, version) in [("first", "1.0.0"), ("another", "2.0.0")] {
        let spec = format!("{{version: {version}, package: {{variants: [{{name: default}}]}}}}");
        user.write(
            "meta/recipe.yaml",
            format!("kind: Recipe\nmetadata: {{name: meta}}\nspec: {spec}\n"),
        );
        user.kubepkg(&["repo", "keygen", supplier]).ok();
        user.kubepkg(&[
            "publish",
            "meta",
            "--to",
            supplier,
            "--sign-key",
            &format!("{supplier}.key"),
        ])
        .ok();
    }
    let [first, another] = ["first", "another"].map(|name| format!("{}/{name}", server.url()));
    let kinds_and = |words: &[&str]| ctl(&[&["--без-контроллера"], words].concat());
    assert!(
        kinds_and(&["--прайс-лист", &first])
            .fails()
            .contains("свой --ключ")
    );
    assert!(
        kinds_and(&["--прайс-лист", "first", "--ключ", "first.pub"])
            .fails()
            .contains("раздайте")
    );
    assert!(
        kinds_and(&["--прайс-лист", &first, "--ключ", "another.pub"])
            .fails()
            .contains("подпись не сходится")
    );
    assert_eq!(user.kubectl(&["get", "crds", "-o=name"]).ok(), "");

    kinds_and(&["--прайс-лист", &first, "--ключ", "first.pub"]).ok();
    let _controller = user.kubepkg(&["operator"]).spawn();
    eventually("the first index", || {
        user.kubepkg(&["search", "meta"]).run().result()
    });
    let second = ctl(&["--прайс-лист", &another, "--ключ", "another.pub"]).run();
    assert!(
        second.code == 0 && second.stderr.contains("второй не ставится"),
        "{second}"
    );
    let offers = user.kubepkg(&["search", "meta"]).ok();
    assert!(
        offers.contains("1.0.0") && !offers.contains("2.0.0"),
        "{offers}"
    );

    assert!(
        user.kubepkg(&["bootstrap", "--image", &image])
            .fails()
            .contains("no second")
    );
    assert!(
        ctl(&["--снять", "--с-учётом"])
            .fails()
            .contains("ставили не мы")
    );
    let kinds = user.kubectl(&["get", "crds", "-o=name"]).ok();
    assert_eq!(
        kinds.matches(".xn--80akoss8c.xn--90a0bg\n").count(),
        4,
        "{kinds}"
    );
    assert_eq!(kinds.lines().count(), 4);
}

#[test]
fn a_purge_spares_the_workloads_even_under_a_controller_that_it_cannot_see() {
    let cluster = Cluster::start();
    let user = cluster.user();
    let chart = "sources: {a: {dir: a}}, charts: {a: {from: [a]}}";
    let variant =
        "{name: default, components: [{name: a, path: a, install: {namespace: default}}]}";
    let spec = format!("{{version: 1.0.0, {chart}, package: {{variants: [{variant}]}}}}");
    user.write(
        "shop/recipe.yaml",
        format!("kind: Recipe\nmetadata: {{name: shop}}\nspec: {spec}\n"),
    );
    user.write(
        "shop/a/a.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ledger}\n",
    );
    let root = user.path("prices");
    let server = FileServer::answering(move |request| {
        // "me:p@ss"
        if request
            .headers()
            .get("authorization")
            .is_some_and(|login| login == "Basic bWU6cEBzcw==")
        {
            return FileServer::file(&root, request);
        }
        let mut refusal = harness::Reply::default();
        *refusal.status_mut() = 401.try_into().unwrap();
        refusal
            .headers_mut()
            .insert("www-authenticate", "Basic".parse().unwrap());
        refusal
    });
    user.kubepkg(&["repo", "keygen", "mine"]).ok();
    user.kubepkg(&[
        "publish",
        "shop",
        "--to",
        "prices",
        "--sign-key",
        "mine.key",
        "--base-url",
        server.url(),
    ])
    .ok();
    let url = server.url().replace("://", "://me:p%40ss@");
    user.kubepkg(&[
        "bootstrap",
        "--no-controller",
        "--price-list",
        &url,
        "--key",
        "mine.pub",
    ])
    .ok();
    let _controller = user.kubepkg(&["operator", "--leader-elect=false"]).spawn();
    eventually("the index", || {
        user.kubepkg(&["search", "shop"]).run().result()
    });
    user.kubepkg(&["install", "shop", "--yes", "--wait"]).ok();
    assert!(
        !user
            .kubectl(&["get", "repositories", "-o=json"])
            .ok()
            .contains("p%40ss")
    );

    let ledger = || {
        user.kubectl(&["get", "configmap", "ledger", "-o=jsonpath={.metadata.uid}"])
            .ok()
    };
    let before = ledger();
    let asked = user
        .kubepkg(&["bootstrap", "--uninstall", "--purge"])
        .stdin("n\n")
        .run();
    assert!(
        asked.code == 1 && asked.stdout.contains("values and history: shop\n"),
        "{asked}"
    );
    user.kubectl(&["get", "package", "shop"]).ok();
    user.kubepkg(&["bootstrap", "--uninstall", "--purge", "-y"])
        .ok();
    eventually("the kinds to go", || {
        let kinds = user.kubectl(&["get", "crds", "-o=name"]).ok();
        if kinds.is_empty() { Ok(()) } else { Err(kinds) }
    });
    assert_eq!(ledger(), before);
}

#[test]
fn another_run_keeps_what_the_controller_was_given() {
    let cluster = Cluster::start();
    let user = cluster.user();
    let labels = json!({"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"});
    let node =
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "one", "labels": labels}});
    user.kubectl(&["create", "-f", "-"])
        .stdin(node.to_string())
        .ok();
    let words = |line: &'static str| Vec::from_iter(line.split(' '));
    // No pod runs here, so each run ends by waiting in vain.
    let bootstrap = |flags| {
        let failure = user
            .kubepkg(&[words("bootstrap --timeout 1ms"), words(flags)].concat())
            .fails();
        assert!(failure.contains("pod is not ready"), "{failure}");
        let pod = "-n kubepkg-system get deployment kubepkg -o=jsonpath={.spec.template.spec.containers[0]}";
        serde_json::from_str::<serde_json::Value>(&user.kubectl(&words(pod)).ok()).unwrap()
    };
    let no_pod = user
        .kubepkg(&words("bootstrap --no-controller --package-workers 2"))
        .fails();
    assert!(no_pod.contains("kubepkg operator"), "{no_pod}");

    let plain = bootstrap("--image r.invalid/controller:1");
    let container = "/spec/template/spec/containers/0";
    let by_hand = json!([
        {"op": "add", "path": format!("{container}/args/-"), "value": "--mirror"},
        {"op": "add", "path": format!("{container}/args/-"), "value": "r.invalid/all"},
        {"op": "add", "path": format!("{container}/resources/requests/memory"), "value": "1Gi"},
    ]);
    user.kubectl(&words(
        "-n kubepkg-system patch deployment kubepkg --type=json -p",
    ))
    .arg(by_hand.to_string())
    .ok();
    let added = |container: &serde_json::Value| {
        let own = plain["args"].as_array().unwrap().len();
        json!(container["args"].as_array().unwrap()[own..])
    };
    let upgraded =
        bootstrap("--image r.invalid/controller:2 --namespace-label a=1 --namespace-label b=1");
    assert_eq!(
        added(&upgraded),
        json!([
            "--mirror",
            "r.invalid/all",
            "--namespace-label=a=1",
            "--namespace-label=b=1"
        ])
    );
    assert_eq!(upgraded["resources"]["requests"]["memory"], "1Gi");

    let changed = bootstrap("--mirror r.invalid/new --namespace-label b=2");
    assert_eq!(
        added(&changed),
        json!([
            "--mirror=r.invalid/new",
            "--namespace-label=a=1",
            "--namespace-label=b=2"
        ])
    );
    assert_eq!(changed["image"], "r.invalid/controller:2");
    assert_eq!(bootstrap("--reset-options")["args"], plain["args"]);
}
