//! What `render` writes, given to the real helmfile and to the real kinds of Flux and Argo CD.

use harness::{Product, Registry, Shop, config_map, eventually, tool};
use serde_json::{Value, json};

/// `app` requires `db` through the meta package `stack`, which passes it a value.
fn stocked() -> Shop {
    let shop = Shop::start(env!("CARGO_BIN_EXE_kubepkg"), "kubepkg.dev");
    let check = json!({"apiVersion": "v1", "kind": "ConfigMap", "current": "true"});
    let db = Product::new("db", "1.0.0")
        .file("Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}")
        .file(
            "templates/map.yaml",
            config_map("db", "{{ .Values.text }}").to_string(),
        )
        .install("privileged", json!(true))
        .install("upgradeCRDs", json!("CreateReplace"))
        .install("healthCheckExprs", json!([check]));
    let passing =
        json!({"package": "db", "components": {"main": {"values": {"text": "{{ passed }}"}}}});
    shop.publish([
        db,
        Product::new("stack", "1.0.0").requires(json!([passing])),
        (Product::new("app", "1.0.0").objects([config_map("app", "own")]))
            .requires(json!([{"package": "stack"}])),
    ]);
    shop.subscribe();
    shop
}

#[test]
fn helmfile_installs_what_is_rendered_for_it() {
    let shop = stocked();
    let said = shop.run("render app --format helmfile").run();
    for warning in [
        "named by version alone",
        "rules of readiness",
        "privileged Pod Security",
    ] {
        assert!(said.stderr.contains(warning), "{said}");
    }
    shop.user.write("helmfile.yaml", said.result().unwrap());
    let sync = shop
        .user
        .command(tool("helmfile", "helmfile"), &["sync", "--helm-binary"]);
    let sync = sync.env("HELMFILE_UPGRADE_NOTICE_DISABLED", "1");
    sync.arg(tool("kubernetes-helm", "helm")).ok();
    let [db, app] =
        ["db", "app"].map(|name| shop.get(&format!("/api/v1/namespaces/{name}/configmaps/{name}")));
    assert_eq!(
        [&db["data"]["value"], &app["data"]["value"]],
        ["{{ passed }}", "own"]
    );
    let moment = |map: &Value| {
        map["metadata"]["resourceVersion"]
            .as_str()
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    assert!(moment(&db) < moment(&app));
}

/// `GITOPS_CRDS` is a folder with those projects' CRDs of HelmRelease, HelmRepository, OCIRepository
/// and Application. Their controllers do not run.
#[test]
fn flux_and_argo_cd_accept_what_is_rendered_for_them() {
    let Some(crds) = std::env::var_os("GITOPS_CRDS") else {
        let note = b"skipped: GITOPS_CRDS names no folder\n";
        return std::io::Write::write_all(&mut std::io::stderr(), note).unwrap();
    };
    let (shop, registry) = (stocked(), Registry::plain());
    shop.kubectl("apply --server-side -f").arg(crds).ok();
    shop.kubectl("create namespace argocd").ok();
    let oci = format!("oci://{}/prices", registry.host());
    shop.run(&format!(
        "publish recipes --to {oci} --sign-key key.key --plain-http"
    ))
    .ok();
    let from_registry = format!("--repo {oci} --public-key key.pub --insecure");
    let apply = |flags: &str| {
        let text = shop.run(&format!("render app {flags}")).ok();
        let apply = || {
            shop.kubectl("apply --server-side --validate=strict -f -")
                .stdin(text.clone())
        };
        eventually("the kinds", || apply().run().result());
    };
    let spec = |kind: &str, namespace: &str, name: &str| {
        let object = shop
            .kubectl(&format!("get {kind} {name} -n {namespace} -o json"))
            .ok();
        serde_json::from_str::<Value>(&object).unwrap()["spec"].clone()
    };
    apply("");
    assert_eq!(
        spec("helmrelease", "db", "db")["chart"]["spec"]["sourceRef"]["kind"],
        "HelmRepository"
    );
    apply(&from_registry);
    assert_eq!(
        spec("helmrelease", "app", "app")["dependsOn"],
        json!([{"namespace": "db", "name": "db"}])
    );
    let db = spec("helmrelease", "db", "db");
    assert_eq!(
        json!([db["values"], db["waitStrategy"], db["upgrade"]["crds"]]),
        json!([{"text": "{{ passed }}"}, {"name": "poller"}, "CreateReplace"])
    );
    let labels = &shop.get("/api/v1/namespaces/db")["metadata"]["labels"];
    assert_eq!(labels["pod-security.kubernetes.io/enforce"], "privileged");
    let source = spec("ocirepository", "db", "db");
    let [url, tag, digest] = [
        &source["url"],
        &source["ref"]["tag"],
        &source["ref"]["digest"],
    ]
    .map(|text| text.as_str().unwrap());
    shop.helm(&format!("pull {url}@{digest} --plain-http")).ok();

    apply("--format argo");
    apply(&format!("{from_registry} --format argo"));
    let source = &spec("application", "argocd", "db-db")["source"];
    assert_eq!(
        source["helm"]["valuesObject"],
        json!({"text": "{{ passed }}"})
    );
    assert_eq!(source["repoURL"], format!("{}/prices/db", registry.host()));

    // Someone with the right to push puts another chart under the signed tag.
    shop.user.write(
        "other/Chart.yaml",
        format!("{{apiVersion: v2, name: main, version: {tag}}}"),
    );
    shop.helm("package other").ok();
    shop.helm(&format!("push main-{tag}.tgz {oci}/db --plain-http"))
        .ok();
    let refusal = shop.run(&format!("render app {from_registry}")).fails();
    assert!(refusal.contains("sha256:"), "{refusal}");
}
