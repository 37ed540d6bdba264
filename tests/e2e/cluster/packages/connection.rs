//! Reaching the cluster as kubectl does, the logins that it is given, and a server that stops.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use harness::{Process, Product, Shop, config_map, eventually, free_port};
use serde_json::{Value, json};

use super::{assert_has, shop, value};
use crate::Programs;

/// A SOCKS5 proxy to ports of 127.0.0.1, and the count of its connections.
fn socks5() -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("socks5://{}", listener.local_addr().unwrap());
    let count = Arc::new(AtomicUsize::new(0));
    let counted = count.clone();
    std::thread::spawn(move || {
        for mut near in listener.incoming().flatten() {
            let (mut greeting, mut request) = ([0; 3], [0; 10]);
            near.read_exact(&mut greeting).unwrap();
            near.write_all(&[5, 0]).unwrap();
            near.read_exact(&mut request).unwrap();
            let port = u16::from_be_bytes([request[8], request[9]]);
            let far = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
            counted.fetch_add(1, SeqCst);
            near.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
            let back = (far.try_clone().unwrap(), near.try_clone().unwrap());
            for (mut from, mut to) in [(near, far), back] {
                std::thread::spawn(move || {
                    _ = std::io::copy(&mut from, &mut to);
                    _ = to.shutdown(Shutdown::Write);
                });
            }
        }
    });
    (url, count)
}

/// Writes the administrator's kubeconfig, changed, to the file `changed`.
fn with_kubeconfig(shop: &Shop, change: impl FnOnce(&mut Value)) {
    let text = std::fs::read(shop.cluster.kubeconfig()).unwrap();
    let mut config = serde_json::from_slice(&text).unwrap();
    change(&mut config);
    shop.user.write("changed", config.to_string());
}

fn until_logged(process: &Process, words: &str, times: usize) {
    eventually(words, || {
        let log = process.log();
        (log.matches(words).count() >= times)
            .then_some(())
            .ok_or(log)
    });
}

#[test]
fn the_cluster_is_reached_as_kubectl_does_and_given_up_when_it_stops() {
    let shop = shop();
    let endpoints = json!({"apiVersion": "v1", "kind": "Endpoints", "metadata": {"name": "old"}});
    shop.publish([
        Product::new("plain", "1.0.0").objects([config_map("a", "one")]),
        Product::new("dated", "1.0.0").objects([endpoints]),
    ]);
    shop.subscribe();
    let mut operator = shop.operator("--leader-elect");
    proxies(&shop);
    expiring_token(&shop);

    let warning = "warning: v1 Endpoints is deprecated";
    shop.kubectl("create namespace dated").ok();
    let diff = shop.run("plan dated --diff").run();
    assert_has(&diff.stderr, &[warning]);
    let install = shop.run("install dated -y --wait").run();
    assert_has(
        &install.stderr,
        &["is applied; the cluster warns: v1 Endpoints is deprecated"],
    );
    assert_eq!(operator.log().matches(warning).count(), 1);

    shop.cluster.api_server().while_stopped(|| {
        let commands = [
            (shop.run("list"), "it does not answer"),
            (
                shop.run("install plain -y --timeout 5s"),
                "it does not answer",
            ),
            (shop.user.ctl(&["остатки"]), "он не отвечает"),
        ];
        for (mut command, words) in commands.map(|(run, words)| (run.spawn(), words)) {
            assert_eq!(command.wait().code(), Some(1));
            assert_has(&command.log(), &[words]);
        }
        until_logged(&operator, "standing down", 1);
    });
    until_logged(&operator, "leading as", 2);
    shop.run("install plain -y --wait").ok();
    assert_eq!(value(&shop, "plain", "a"), "one");
    assert_eq!(shop.row("dated")["revision"], 1);
    assert!(operator.interrupt().success());
}

fn proxies(shop: &Shop) {
    let closed = format!("http://127.0.0.1:{}", free_port());
    shop.run("list").env("HTTPS_PROXY", &closed).ok();
    let (url, connections) = socks5();
    with_kubeconfig(shop, |config| {
        config["clusters"][0]["cluster"]["proxy-url"] = json!(url)
    });
    let list = shop.run("list --kubeconfig changed");
    list.env("NO_PROXY", "127.0.0.1").ok();
    assert!(connections.load(SeqCst) > 0);
}

/// The plugin names no expiry, and gives a good token only once the controller has been refused.
fn expiring_token(shop: &Shop) {
    let mut good = Value::Null;
    with_kubeconfig(shop, |config| {
        let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "cat", "args": ["token"], "interactiveMode": "Never"});
        good = config["users"][0]["user"]["token"].take();
        config["users"][0]["user"] = json!({"exec": exec});
    });
    let give = |token: &Value| {
        let credential = json!({"kind": "ExecCredential", "status": {"token": token}});
        userfiles::write_atomic(shop.user.path("token"), credential.to_string()).unwrap();
    };
    give(&json!("expired"));
    let second = shop.operator("--leader-elect --kubeconfig changed");
    until_logged(&second, "credentials are not accepted", 1);
    give(&good);
    until_logged(&second, "waiting while", 1);
}

#[test]
fn packages_get_the_login_that_was_given_for_pulling_and_no_other() {
    let shop = shop();
    let labels = json!({"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"});
    shop.create(
        "/api/v1/nodes",
        &json!({"metadata": {"name": "node", "labels": labels}}),
    );
    let host = format!("127.0.0.1:{}", free_port());
    let image = format!("{host}/app@{}", pricelist::Digest::of("app"));
    let config = |user| json!({"auths": {&host: {"username": user, "password": "word"}}});
    shop.user
        .write(".docker/config.json", config("pusher").to_string());
    shop.user.write("pull.json", config("puller").to_string());
    let product = |name| {
        let mut idle = super::deployment("app", 0);
        idle["spec"]["template"]["spec"]["containers"][0]["image"] = json!(image);
        Product::new(name, "1.0.0")
            .objects([idle])
            .with("images", json!([image]))
    };
    shop.publish([product("before"), product("after")]);
    shop.subscribe();
    // No pod runs here, so it installs the controller and then waits in vain.
    let bootstrap = |flags| {
        let said = shop
            .run(&format!("bootstrap --image {image} --timeout 0s {flags}"))
            .fails();
        assert_has(&said, &["pod is not ready"]);
        said
    };
    let logins = |namespace: &str, name: &str| {
        let template = r#"{{index .data ".dockerconfigjson" | base64decode}}"#;
        let get = shop.kubectl(&format!(
            "get secret -n {namespace} {name} --ignore-not-found -o=go-template --template"
        ));
        serde_json::from_str::<Value>(&get.arg(template).ok()).unwrap_or_default()["auths"].take()
    };
    let (pusher, puller) = ("cHVzaGVyOndvcmQ=", "cHVsbGVyOndvcmQ=");
    let pull_secrets = |namespace: &str| {
        let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments/app");
        shop.get(&path)["spec"]["template"]["spec"]["imagePullSecrets"].take()
    };
    let _operator = shop.operator("");

    assert_has(
        &bootstrap(""),
        &["packages do not get your login", "--pull-config"],
    );
    assert_eq!(
        logins("kubepkg-system", "kubepkg-controller")[&host]["auth"],
        pusher
    );
    shop.run("install before -y --wait").ok();
    assert_eq!(
        (logins("before", "before-registry"), pull_secrets("before")),
        (Value::Null, Value::Null)
    );

    shop.user.write("empty.json", "{}");
    assert_has(
        &shop.run("bootstrap --pull-config empty.json").fails(),
        &["holds no login"],
    );
    bootstrap("--pull-config pull.json");
    // A later run keeps it, and does not bring the administrator's own back.
    assert!(!bootstrap("").contains("--pull-config"));
    assert_eq!(logins("kubepkg-system", "kubepkg-controller"), json!({}));
    shop.run("install after -y --wait").ok();
    assert_eq!(
        logins("after", "after-registry"),
        json!({&host: {"auth": puller}})
    );
    assert_eq!(pull_secrets("after"), json!([{"name": "after-registry"}]));

    let as_puller = shop.run(&format!(
        "bootstrap --image {image} --dry-run --registry-config pull.json"
    ));
    assert_has(&as_puller.run().stderr, &["as puller, as you do"]);
}
