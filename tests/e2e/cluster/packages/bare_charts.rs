//! Charts as they are, and Helm's releases, on a cluster that has no controller.

use harness::{Cluster, Registry, Shop, eventually};
use serde_json::{Value, json};

use super::{CRDS, PACKAGES, assert_has, config_map_path, deployment, greeter, set_spec, value};

fn bare() -> Shop {
    Shop::bare(Cluster::start(), env!("CARGO_BIN_EXE_kubepkg"))
}

/// Writes the chart `hello` of this version into the folder `VERSION/files`.
fn write_chart(shop: &Shop, version: &str) {
    greeter("hello", version).write(&shop.user, version);
}

#[test]
fn a_chart_is_installed_changed_and_removed_by_the_command_alone() {
    let shop = bare();
    for version in ["1.0.0", "1.1.0", "2.0.0-rc.1"] {
        write_chart(&shop, version);
        shop.helm(&format!("package {version}/files -d site")).ok();
    }
    shop.helm("repo index site").ok();
    looks_without_changing(&shop);

    let said = shop
        .run("install web --chart 1.0.0/files -n a --set text=one -y")
        .run();
    assert_has(&said.stderr, &["no controller runs", "repair drift"]);
    assert_has(&said.result().unwrap(), &["web", "1.0.0", "True"]);
    assert_eq!(value(&shop, "a", "web"), "one");
    assert_has(&shop.helm("list -n a").ok(), &["web", "hello-1.0.0"]);
    takes_every_kind_of_address(&shop);

    shop.user.write("new.yaml", "text: two");
    shop.run("install web --chart 1.1.0/files -f new.yaml -y")
        .ok();
    let data = json!({"value": "two", "chart": "1.1.0"});
    assert_eq!(shop.get(&config_map_path("a", "web"))["data"], data);
    assert_eq!(shop.row("web")["revision"], 2);
    shop.delete(&config_map_path("a", "web"));
    assert_has(&shop.run("status web").ok(), &["└─ ✗ ConfigMap a/web"]);
    shop.run("install web --chart 1.1.0/files -y").ok();
    assert_eq!(value(&shop, "a", "web"), "two");

    shop.kubectl("create configmap more -n a --from-literal on=false")
        .ok();
    let from = json!([{"kind": "ConfigMap", "namespace": "a", "name": "more", "valuesKey": "on", "targetPath": "text", "optional": true}]);
    let other = "install other --chart 1.1.0/files -n a -y";
    shop.run(other).ok();
    shop.patch(
        &config_map_path("a", "more"),
        &json!({"data": {"on": "first"}}),
    );
    set_spec(
        &shop,
        "other",
        json!({"components": {"other": {"valuesFrom": from}}}),
    );
    shop.run(other).ok();
    assert_eq!(value(&shop, "a", "other"), "first");
    // Now it is a Boolean, which no ConfigMap takes, and the Package is still ready and unchanged.
    shop.patch(
        &config_map_path("a", "more"),
        &json!({"data": {"on": "false"}}),
    );
    assert_has(&shop.run(other).fails(), &["InvalidConfiguration"]);

    let context = |namespace: &str| {
        shop.kubectl(&format!(
            "config set-context --current --namespace={namespace}"
        ))
        .ok()
    };
    context("b");
    assert_has(
        &shop.run("install web --chart 1.0.0/files -y").fails(),
        &["namespace a"],
    );
    context("default");
    for (words, cause) in [
        (
            "web --chart 1.1.0/files -n b",
            "installed in the namespace a",
        ),
        ("web --package hello", "another package is installed"),
        ("x --chart bitnami/nginx", "whole address"),
        ("x --chart site", "no Chart.yaml"),
        ("x --chart new.yaml", "archive"),
        ("x --chart 1.1.0/files --version 1", "leave out --version"),
        ("x y --chart 1.1.0/files", "one plain name"),
        ("X_ --chart 1.1.0/files", "cannot name a release"),
    ] {
        assert_has(&shop.run(&format!("install {words} -y")).fails(), &[cause]);
    }
    shop.run("rollback web").ok();
    assert_eq!(value(&shop, "a", "web"), "one");
    assert_has(
        &shop.run("install web --set text=3 -y").fails(),
        &["--chart"],
    );
    waits_for_workloads_unless_told(&shop);
    shop.run("remove web -y").ok();
    assert_eq!(value(&shop, "a", "web"), Value::Null);
    let secrets = shop.names("/api/v1/namespaces/kubepkg-system/secrets");
    assert!(
        !secrets.iter().any(|name| name.contains(".web.")),
        "{secrets:?}"
    );

    let mark = config_map_path("kubepkg-system", "unelected-controller");
    let mut operator = shop.operator("");
    shop.until(&mark, "/kind", json!("ConfigMap"));
    let said = shop.run("install late --chart 1.0.0/files -y --wait").run();
    assert!(!said.stderr.contains("no controller"), "{}", said.stderr);
    assert_eq!(value(&shop, "default", "late"), "usual");
    operator.interrupt();
    assert_eq!(shop.get(&mark), Value::Null);
}

fn looks_without_changing(shop: &Shop) {
    let offline = |words: &str| shop.run(words).env("KUBECONFIG", "absent").ok();
    assert_eq!(
        offline("show values --chart 1.0.0/files"),
        "# What it says.\ntext: usual\n"
    );
    let objects = offline("template web --chart site/hello-1.0.0.tgz --set text=x");
    assert_has(&objects, &["name: web", "value: x"]);
    assert_has(&offline("completion bash"), &["kubepkg", "suspend"]);
    let plan = shop.run("plan web --chart 1.0.0/files -n a --diff").run();
    assert_has(&plan.stdout, &["+ ConfigMap a/web"]);
    assert_has(&plan.stderr, &["also adds the four CRDs"]);
    shop.run("install web --chart 1.0.0/files")
        .stdin("n\n")
        .fails();
    assert_has(
        &shop.run("install web 1.0.0/files").fails(),
        &["after --chart"],
    );
    assert!(shop.names(CRDS).is_empty());
}

fn takes_every_kind_of_address(shop: &Shop) {
    let (registry, web) = (Registry::plain(), shop.server.url());
    let oci = format!("oci://{}/charts", registry.host());
    for version in ["1.0.0", "1.1.0", "2.0.0-rc.1"] {
        shop.helm(&format!("push site/hello-{version}.tgz {oci} --plain-http"))
            .ok();
    }
    for (name, address, version) in [
        ("file", "site/hello-1.0.0.tgz".to_owned(), "1.0.0"),
        ("link", format!("{web}/hello-1.1.0.tgz"), "1.1.0"),
        ("newest", format!("{web}/hello"), "1.1.0"),
        ("range", format!("{web}/hello --version ~1.0"), "1.0.0"),
        ("oci", format!("{oci}/hello"), "1.1.0"),
        ("tag", format!("{oci}/hello:2.0.0-rc.1"), "2.0.0-rc.1"),
    ] {
        shop.run(&format!("install {name} --chart {address} --plain-http -y"))
            .ok();
        assert_eq!(
            shop.get(&config_map_path("default", name))["data"]["chart"],
            version
        );
        let source = shop.get(&format!("/apis/kubepkg.dev/v1/packagesources/{name}"));
        let archive = std::fs::read(shop.user.path(format!("site/hello-{version}.tgz")));
        assert_eq!(
            source["spec"]["variants"][0]["components"][0]["chart"]["digest"],
            pricelist::Digest::of(archive.unwrap()).to_string()
        );
    }
    let refusal = |address: &str| shop.run(&format!("install x --chart {address} -y")).fails();
    assert_has(&refusal(&format!("{web}/hello@3")), &["2.0.0-rc.1, 1.1.0"]);
    assert_has(&refusal(&format!("{web}/helo")), &["no chart helo"]);
    assert_has(&refusal(web), &["lacks the chart's name"]);
}

fn waits_for_workloads_unless_told(shop: &Shop) {
    write_chart(shop, "3.0.0");
    shop.user.write(
        "3.0.0/files/templates/app.yaml",
        deployment("app", 1).to_string(),
    );
    let install = "install web --chart 3.0.0/files -y";
    let late = shop.run(&format!("{install} --timeout 5s")).fails();
    assert_has(&late, &["no controller is there to go on"]);
    shop.run(&format!("{install} --wait-ready=false")).ok();
    let tree = shop.run("status web").ok();
    assert_has(
        &tree,
        &[
            "component web, release a/web",
            "✓ ConfigMap a/web",
            "○ Deployment a/app: ",
        ],
    );
}

#[test]
fn any_helm_release_is_adopted_with_what_its_record_has() {
    let shop = bare();
    write_chart(&shop, "1.0.0");
    shop.helm("install web 1.0.0/files -n a --create-namespace --set text=hunter2")
        .ok();
    shop.helm("install web 1.0.0/files -n b --create-namespace")
        .ok();
    assert_has(
        &shop.run("adopt web -y").fails(),
        &["a/web, b/web", "--namespace"],
    );
    assert_has(
        &shop.run("adopt wep -y").fails(),
        &["Helm has no release wep"],
    );
    let uid = || shop.get(&config_map_path("a", "web"))["metadata"]["uid"].clone();
    let before = uid();
    shop.run("adopt web -n a -y").ok();
    assert_eq!(
        (value(&shop, "a", "web"), uid()),
        (json!("hunter2"), before)
    );
    assert!(!shop.get(PACKAGES).to_string().contains("hunter2"));
    shop.run("install web --set text=new -y").ok();
    assert_eq!(value(&shop, "a", "web"), "new");
    shop.run("adopt other --component other=b/web -y").ok();
    shop.run("remove other -y").ok();
    assert_eq!(value(&shop, "b", "web"), Value::Null);

    write_chart(&shop, "2.0.0");
    let parent =
        "apiVersion: v2\nname: hello\nversion: 2.0.0\ndependencies: [{name: db, version: 1.0.0}]\n";
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: '{{ .Values.password }}', text: '{{ `{{ raw }}` }}'}\n";
    for (file, text) in [
        ("Chart.yaml", parent),
        (
            "charts/db/Chart.yaml",
            "apiVersion: v2\nname: db\nversion: 1.0.0\n",
        ),
        ("charts/db/templates/secret.yaml", secret),
    ] {
        shop.user.write(format!("2.0.0/files/{file}"), text);
    }
    shop.helm("install shop 2.0.0/files -n a --set db.password=hunter2,size=1000000,gone=null")
        .ok();
    let stored = || shop.get("/api/v1/namespaces/a/secrets/db")["data"].clone();
    let before = stored();
    assert_has(
        &shop.run("adopt shop -y").run().stderr,
        &["taken as it was rendered"],
    );
    assert_eq!(
        (shop.row("shop")["ready"].clone(), stored()),
        (json!(true), before.clone())
    );
    let refusal = shop.run("install shop --set text=x -y").fails();
    assert_has(&refusal, &["takes no other values", "--chart"]);
    shop.run("install shop --chart 2.0.0/files -y").ok();
    assert_eq!((value(&shop, "a", "shop"), stored()), (json!("x"), before));
    let cache = shop.user.command("grep", &["-rl", "hunter2", "."]).run();
    assert_eq!(cache.stdout, "");

    // A controller that is installed later carries on.
    let _operator = shop.operator("--leader-elect");
    set_spec(
        &shop,
        "web",
        json!({"components": {"web": {"values": {"text": "later"}}}}),
    );
    eventually("the upgrade", || {
        (value(&shop, "a", "web") == "later")
            .then_some(())
            .ok_or("not yet")
    });
}
