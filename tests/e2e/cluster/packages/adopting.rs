//! Taking over Helm's releases.

use harness::{Product, Shop, config_map};
use serde_json::{Value, json};

use super::{PACKAGES, assert_has, config_map_path, crd, deployment, resource, shop, value};
use crate::Programs;

const PASSWORD: &str = "correct-horse";
const DATABASE: &str = "/apis/apps/v1/namespaces/demo/deployments/db-pg";
const SECRETS: &str = "/api/v1/namespaces/kubepkg-system/secrets";

/// The chart `pg`, whose objects are named after it, as the package `my-postgres`.
fn postgres(version: &str, chart_version: &str, change: impl FnOnce(&mut Value)) -> Product {
    let name = "{{ .Release.Name }}-{{ .Chart.Name }}";
    let mut server = deployment(name, 0);
    server["spec"]["template"]["spec"]["containers"][0]["env"] =
        json!([{"name": "MODE", "value": "safe"}]);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"password": "{{ .Values.password }}"}});
    let address = config_map(name, "u:{{ .Values.password }}@{{ .Values.host }}");
    let mut objects = json!({"server": server, "secret": secret, "address": address});
    change(&mut objects);
    let chart = Product::new("my-postgres", version)
        .file(
            "Chart.yaml",
            format!("apiVersion: v2\nname: pg\nversion: {chart_version}\n"),
        )
        .file("values.yaml", "password: none\nhost: here\n");
    objects
        .as_object()
        .unwrap()
        .iter()
        .fold(chart, |chart, (file, object)| {
            chart.file(&format!("templates/{file}.yaml"), object.to_string())
        })
}

#[test]
fn adopting_finds_the_release_and_loses_nothing_unless_told_to() {
    let shop = shop();
    let operator = shop.operator("");
    shop.publish([
        postgres("16.1.0", "1.4.0", |_| {}),
        postgres("16.1.1", "1.4.1", |objects| {
            objects["server"]["spec"]["template"]["spec"]["containers"][0]
                .as_object_mut()
                .unwrap()
                .remove("env");
            objects["secret"]["stringData"]["password"] = json!("{{ randAlphaNum 9 }}");
            objects["address"]["data"]["value"] = json!("{{ .Values.password }}");
        }),
        postgres("17.0.0", "2.0.0", |objects| {
            objects["address"]["metadata"]["labels"] = json!({"wrong": "{{ .Values.password }}!"});
        }),
    ]);
    shop.subscribe();
    refusals(&shop);
    the_live_version_and_its_values(&shop);
    assert!(!operator.log().contains(PASSWORD));
    a_release_is_taken_and_given_back(&shop);
}

fn refusals(shop: &Shop) {
    let adopt = |words: &str| shop.run(&format!("adopt my-postgres{words} -y"));
    assert_has(&adopt("").fails(), &["nothing to adopt", "--component"]);

    postgres("0.0.0", "1.3.0", |_| {}).write(&shop.user, "older");
    postgres("0.0.0", "1.4.0", |_| {}).write(&shop.user, "pg");
    shop.helm("install other older/files -n default").ok();
    assert_has(
        &adopt("").fails(),
        &["default/other runs pg 1.3.0", "my-postgres@"],
    );
    shop.helm(&format!(
        "install db pg/files -n demo --create-namespace --set password={PASSWORD}"
    ))
    .ok();
    assert_has(
        &adopt("").fails(),
        &[
            "default/other (pg 1.3.0), demo/db (pg 1.4.0)",
            "--component main=",
        ],
    );
    shop.helm("uninstall other -n default").ok();

    let upgrade = adopt("@16.1.1").run();
    assert_eq!(upgrade.code, 1, "{upgrade}");
    assert_has(
        &upgrade.stdout,
        &[
            "upgrade  my-postgres  16.1.0  16.1.1",
            "~ ConfigMap demo/db-pg",
            "u:***@here",
        ],
    );
    assert_has(
        &upgrade.stderr,
        &[
            "pods of Deployment demo/db-pg",
            "--allow-restart",
            "data of Secret demo/db-pg",
            "--allow-overwrite",
        ],
    );
    assert!(!upgrade.to_string().contains(PASSWORD));
    let words = [
        "пакеты",
        "оприходовать",
        "my-postgres@16.1.1",
        "--да",
        "--разрешить-перезапись",
    ];
    let refusal = shop.user.ctl(&words).fails();
    assert!(
        refusal.contains("--разрешить-перезапуск") && !refusal.contains("перезапишет"),
        "{refusal}"
    );
    let invalid = adopt("@17.0.0").fails();
    assert!(
        invalid.contains("\"***!\"") && !invalid.contains(PASSWORD),
        "{invalid}"
    );

    // The CRD of an earlier release would drop the Secret's name, and so the values.
    let crd = format!("{}/packages.kubepkg.dev", super::CRDS);
    let field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/components/additionalProperties/properties/valuesFrom";
    let patch =
        json!([{"op": "remove", "path": field}, {"op": "remove", "path": "/metadata/annotations"}]);
    shop.request("PATCH", &crd, "application/json-patch+json", &patch)
        .unwrap();
    let until_schema = |has_field: bool| {
        let component = json!({"valuesFrom": [{"kind": "Secret", "name": "a"}]});
        let probe = json!({"apiVersion": "kubepkg.dev/v1", "kind": "Package", "metadata": {"name": "a"}, "spec": {"components": {"a": component}}});
        harness::eventually("the schema", || {
            let answer = shop.request(
                "POST",
                &format!("{PACKAGES}?dryRun=All"),
                "application/json",
                &probe,
            )?;
            (answer["spec"]["components"]["a"]["valuesFrom"].is_array() == has_field)
                .then_some(())
                .ok_or(answer)
        });
    };
    until_schema(false);
    assert_has(&adopt("").fails(), &["too old", "kubepkg bootstrap"]);
    shop.run("bootstrap --no-controller").ok();
    until_schema(true);

    assert!(shop.names(PACKAGES).is_empty());
    assert!(
        shop.names(SECRETS)
            .iter()
            .all(|name| name.starts_with("index."))
    );
}

fn the_live_version_and_its_values(shop: &Shop) {
    let server = || {
        [
            &shop.get(DATABASE)["metadata"]["uid"],
            &shop.get(DATABASE)["spec"],
        ]
        .map(Value::clone)
    };
    let before = server();
    let adopted = shop.run("adopt my-postgres -y --wait").ok();
    assert_has(
        &adopted,
        &[
            "adopt   my-postgres  16.1.0  16.1.0",
            "the Helm release demo/db (pg 1.4.0)",
        ],
    );
    assert_eq!(server(), before);
    assert_eq!(shop.row("my-postgres")["constraint"], "16.1.0");

    let package = shop.get(&format!("{PACKAGES}/my-postgres"));
    let reference = &package["spec"]["components"]["main"]["valuesFrom"][0];
    let secret = shop.get(&format!(
        "{SECRETS}/{}",
        reference["name"].as_str().unwrap()
    ));
    assert_eq!(secret["immutable"], true);
    assert_eq!(
        secret["metadata"]["ownerReferences"][0]["uid"],
        package["metadata"]["uid"]
    );

    let diff = shop.run("plan my-postgres --set host=there --diff").ok();
    assert_has(&diff, &["\"u:***@here\" → \"u:***@there\""]);
    shop.run("install my-postgres --set host=there -y --wait")
        .ok();
    assert_eq!(value(shop, "demo", "db-pg"), format!("u:{PASSWORD}@there"));
    assert_has(
        &shop.run("rollback my-postgres --dry-run").ok(),
        &["\"u:***@there\" → \"u:***@here\""],
    );

    assert_has(
        &shop.run("install my-postgres@17.0.0 -y --wait").fails(),
        &["\"***!\""],
    );
    let public = shop
        .kubectl("get packages,packagerevisions,events -A -o yaml")
        .ok();
    assert!(!public.contains(PASSWORD), "{public}");

    shop.run("install my-postgres@16.1.0 --reset-values -y --wait")
        .ok();
    assert_eq!(value(shop, "demo", "db-pg"), "u:none@here");
}

fn a_release_is_taken_and_given_back(shop: &Shop) {
    let plain = |names: &[&str]| {
        let chart = Product::new("plain", "1.0.0").file(
            "Chart.yaml",
            "apiVersion: v2\nname: plain\nversion: 1.0.0\n",
        );
        let mut exact = crd("Sum", &["v1"], &[]);
        exact["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["x-kubernetes-preserve-unknown-fields"] =
            json!(true);
        let mut sum = resource("Sum", "v1", "sum", json!({}));
        sum["terms"] = json!([123456789, 9007199254740993_i64]);
        let chart = chart
            .file("crds/sum.yaml", exact.to_string())
            .file("templates/sum.yaml", sum.to_string());
        names.iter().fold(chart, |chart, name| {
            chart.file(
                &format!("templates/{name}.yaml"),
                config_map(name, name).to_string(),
            )
        })
    };
    plain(&["stays", "goes"]).write(&shop.user, "old");
    shop.helm("install legacy old/files -n default").ok();
    let uid = || shop.get(&config_map_path("default", "stays"))["metadata"]["uid"].clone();
    let before = uid();
    shop.publish([plain(&["stays"])]);
    assert_has(
        &shop
            .run("adopt plain --component main=default/legasy -y")
            .fails(),
        &["Helm has no release default/legasy"],
    );
    assert_has(
        &shop
            .run("adopt plain --component main=default/legacy -y")
            .fails(),
        &["delete ConfigMap default/goes", "--allow-delete"],
    );
    assert_eq!(value(shop, "default", "goes"), "goes");
    shop.run("adopt plain --component main=default/legacy --allow-delete -y --wait")
        .ok();
    assert!(uid() == before && value(shop, "default", "goes").is_null());
    assert_eq!(
        shop.get("/apis/example.org/v1/namespaces/default/sums/sum")["terms"],
        json!([123456789, 9007199254740993_i64])
    );

    // Leaving: Helm takes the release as it stands.
    shop.kubectl("annotate package plain kubepkg.dev/orphan=true")
        .ok();
    shop.kubectl("delete package plain").ok();
    let spec = json!({"components": {"main": {"namespace": "default", "releaseName": "legacy"}}});
    shop.create(PACKAGES, &json!({"apiVersion": "kubepkg.dev/v1", "kind": "Package", "metadata": {"name": "plain"}, "spec": spec}));
    shop.until_row("plain", &["Conflict", "Helm has a release default/legacy"]);
    shop.run("remove plain -y --wait").ok();
    shop.helm("upgrade legacy old/files -n default --force-conflicts")
        .ok();
    assert_eq!(value(shop, "default", "goes"), "goes");
    assert_eq!(uid(), before);
}
