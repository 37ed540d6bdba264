//! The controller as a process, under another API group, with a hand-written source.

use std::io::{Read, Write};

use harness::{Product, Shop, config_map, eventually, free_port};
use serde_json::{Value, json};

use super::{assert_has, deployment, history, job, value};

const GROUP: &str = "xn--80akoss8c.xn--90a0bg";

fn http_get(port: u16, path: &str) -> String {
    let mut stream = eventually("the port to open", || {
        std::net::TcpStream::connect(("127.0.0.1", port))
    });
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn one_controller_leads_and_components_go_in_order() {
    let shop = Shop::start(env!("CARGO_BIN_EXE_kubepkg"), GROUP);
    assert_has(&shop.run("bootstrap --no-controller").ok(), &[GROUP]);
    assert_eq!(shop.names(super::CRDS).len(), 4);
    assert_has(
        &shop.run("list --api-group kubepkg.dev").fails(),
        &["no package manager", "kubepkg bootstrap"],
    );
    let template = |name: &str, body: &str| {
        let chart = Product::new(name, "1.0.0")
            .file("Chart.yaml", "apiVersion: v2\nname: main\nversion: 1.0.0\n");
        chart.file(
            "templates/a.yaml",
            config_map("{{ .Release.Name }}", body).to_string(),
        )
    };
    shop.publish([
        template("echo", "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }}"),
        template("migration", "{{ .Values.kubepkg.fromVersion }} to {{ .Values.kubepkg.toVersion }}").file("templates/job.yaml", {
            let mut suspended = job("migrate");
            suspended["spec"]["completions"] = json!(1);
            suspended.to_string()
        }),
        Product::new("passer", "1.0.0").requires(json!([{"package": "echo", "components": {"main": {"values": {"b": "passed", "c": "passed"}}}}])),
        Product::new("broken", "1.0.0")
            .objects([config_map("a", "a")])
            .install("healthCheckExprs", json!([{"apiVersion": "v1", "kind": "ConfigMap", "current": "false", "failed": "true"}])),
    ]);
    shop.subscribe();
    shop.kubectl("create secret generic platform --from-literal")
        .arg("values.yaml={a: platform, b: platform}")
        .ok();
    let port = free_port();
    let flags = "--leader-elect --values-secret default/platform --namespace-label team=shop --retry-backoff 1s";
    let mut leader = shop.operator(&format!("{flags} --metrics-bind-address 127.0.0.1:{port} --health-probe-bind-address 127.0.0.1:{port}"));
    layers_of_values(&shop);
    let ready = [
        "kubepkg_package_ready{package=\"echo\"} 1",
        "kubepkg_repository_ready{repository=\"site\"} 1",
    ];
    assert_has(&http_get(port, "/metrics"), &ready);
    assert_has(
        &http_get(port, "/metrics"),
        &[
            "kubepkg_revisions_total{package=\"echo\",outcome=\"applied\"}",
            "kubepkg_package_info{",
            "index_generated_timestamp_seconds{",
        ],
    );
    assert_has(
        &(http_get(port, "/healthz") + &http_get(port, "/readyz")),
        &["200 OK"],
    );

    let second = shop.operator(flags);
    let logged = |process: &harness::Process, words: &str| {
        eventually(words, || {
            Some(process.log())
                .filter(|log| log.contains(words))
                .ok_or("not yet")
        })
    };
    logged(&second, "waiting while");
    assert_has(
        &shop.run("install broken -y --wait").fails(),
        &["UpgradeFailed"],
    );
    eventually("a retry", || {
        (history(&shop, "broken").len() > 1)
            .then_some(())
            .ok_or("not yet")
    });
    shop.run("remove broken -y --wait").ok();
    assert!(!second.log().contains("leading as"));
    assert!(leader.interrupt().success());
    logged(&second, "leading as");

    let third = shop.operator(flags);
    logged(&third, "waiting while");
    components(&shop, second);
    logged(&third, "resumed after the controller was interrupted");
}

fn layers_of_values(shop: &Shop) {
    shop.run("install echo --set c=own -y --wait").ok();
    assert_eq!(value(shop, "echo", "echo"), "platform platform own");
    // A plan learns of the Secret from the controller's Deployment, and masks its values.
    let deployments = "/apis/apps/v1/namespaces/kubepkg-system/deployments";
    let mut controller = deployment("kubepkg", 0);
    let container = &mut controller["spec"]["template"]["spec"]["containers"][0];
    container["name"] = json!("controller");
    container["args"] = json!(["operator", "--values-secret=default/platform"]);
    shop.create(deployments, &controller);
    let plan = shop.run("plan echo --set c=new --diff").ok();
    assert_has(&plan, &[r#""*** *** own" → "*** *** new""#]);
    shop.delete(&format!("{deployments}/kubepkg"));
    shop.run("install passer -y --wait").ok();
    assert_eq!(value(shop, "echo", "echo"), "platform passed own");
    assert_eq!(
        shop.get("/api/v1/namespaces/echo")["metadata"]["labels"]["team"],
        "shop"
    );
    for version in ["v1", "v1beta1", "v1alpha1"] {
        assert_eq!(
            shop.get(&format!("/apis/{GROUP}/{version}/packages/echo"))["status"]["version"],
            "1.0.0"
        );
    }
    let columns = |kind: &str| {
        Vec::from_iter(
            shop.kubectl(&format!("get {kind}"))
                .ok()
                .lines()
                .next()
                .unwrap()
                .split_whitespace(),
        )
        .join(" ")
    };
    assert_eq!(columns("pkg"), "NAME VARIANT VERSION REVISION READY STATUS");
    assert_eq!(
        columns("pkgrepo"),
        "NAME URL PRIORITY PACKAGES READY STATUS"
    );
    assert_eq!(columns("pks"), "NAME VERSION BUILD REPOSITORY AGE");
    assert_eq!(columns("pkgrev"), "NAME PACKAGE REVISION VERSION PHASE");
}

/// The leader is killed while an upgrade waits for its migration.
fn components(shop: &Shop, leader: harness::Process) {
    let index: Value = userfiles::yaml::from_str(
        &std::fs::read_to_string(shop.user.path("site/index.yaml")).unwrap(),
    )
    .unwrap();
    let component = |name: &str, package: &str, mut install: Value| {
        install["namespace"] = json!("suite");
        json!({"name": name, "chart": index["packages"][package]["versions"][0]["spec"]["variants"][0]["components"][0]["chart"], "install": install})
    };
    let write_source = |version: &str, components: &[Value]| {
        let spec = json!({"version": version, "variants": [{"name": "default"}, {"name": "full", "components": components}]});
        let source = json!({"apiVersion": format!("{GROUP}/v1"), "kind": "PackageSource", "metadata": {"name": "suite"}, "spec": spec});
        shop.kubectl("apply -f -").stdin(source.to_string()).ok();
    };
    let front = component("front", "echo", json!({"dependsOn": ["back"]}));
    let back = component("back", "echo", json!({"privileged": true}));
    let migration = component("migration", "migration", json!({"phase": "PreUpgrade"}));
    write_source("1.0.0", &[front, back, migration.clone()]);
    assert_has(
        &shop.run("install suite --variant ful -y").fails(),
        &["full"],
    );
    assert_has(
        &shop
            .run("install suite --variant full --set a=1 -y")
            .fails(),
        &["--component", "front, back"],
    );
    shop.run("install suite --variant full -y --wait").ok();
    let written = |name: &str| {
        shop.get(&super::config_map_path("suite", name))["metadata"]["resourceVersion"]
            .as_str()
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    assert!(written("back") < written("front") && value(shop, "suite", "migration").is_null());
    let security = || {
        shop.get("/api/v1/namespaces/suite")["metadata"]["labels"]["pod-security.kubernetes.io/enforce"].clone()
    };
    assert_eq!(security(), "privileged");

    write_source(
        "2.0.0",
        &[
            component("front", "echo", json!({"releaseName": "renamed"})),
            migration,
        ],
    );
    shop.until_row("suite", &["Progressing", "Job suite/migrate"]);
    assert_eq!(value(shop, "suite", "migration"), "1.0.0 to 2.0.0");
    drop(leader);
    super::report_pods(shop, "suite", &json!({"phase": "Succeeded"}));
    assert_eq!(
        shop.until_row("suite", &["ReconciliationSucceeded 2.0.0"])["revision"],
        2
    );
    assert_eq!(
        shop.names("/api/v1/namespaces/suite/configmaps"),
        ["kube-root-ca.crt", "renamed"]
    );
    assert_eq!(shop.helm("list -n suite -q").ok(), "renamed\n");
    assert!(
        security().is_null()
            && shop
                .names("/apis/batch/v1/namespaces/suite/jobs")
                .is_empty()
    );
}
