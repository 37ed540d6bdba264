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
            .contains("sign")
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
