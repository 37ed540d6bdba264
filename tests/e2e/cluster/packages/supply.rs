//! What is believed, and what goes on when a supplier fails.

use std::path::Path;
use std::sync::{Arc, Mutex};

use harness::{FileServer, Product, Shop, config_map, eventually};
use kubepkg::controller::{self, Baked, Options};
use serde_json::json;

use super::{CRDS, PACKAGES, assert_has, history, report_pods, running, shop, value};

const IMAGE: &str =
    "app.invalid/app:1@sha256:0000000000000000000000000000000000000000000000000000000000000000";
pub const REPOSITORIES: &str = "/apis/kubepkg.dev/v1/repositories";

fn product(name: &str, version: &str) -> Product {
    Product::new(name, version).objects([config_map("version", version)])
}

/// Changes one byte of a file, and gives what it was.
fn tamper(file: &Path, at: impl Fn(&[u8]) -> usize) -> Vec<u8> {
    let original = std::fs::read(file).unwrap();
    let (mut changed, at) = (original.clone(), at(&original));
    changed[at] = if changed[at] == b'A' { b'B' } else { b'A' };
    std::fs::write(file, changed).unwrap();
    original
}

#[test]
fn only_what_is_verified_is_applied_and_a_broken_supplier_holds_up_nothing() {
    let shop = shop();
    shop.publish([
        product("till", "1.0.0"),
        product("later", "1.0.0"),
        product("baked", "1.0.0").with("images", json!([IMAGE])),
    ]);
    shop.subscribe();
    let operator = shop.operator("");
    shop.run("install till -y --wait").ok();
    drop(operator);
    shop.publish([product("till", "1.0.1")]);
    a_changed_index_or_signature(&shop);
    let operator = shop.operator("");
    shop.until_row("till", &["ReconciliationSucceeded 1.0.1"]);
    a_changed_chart(&shop);
    priorities(&shop);
    // This puts its chart into the cache that then serves as the seed.
    shop.run("install baked -y --wait").ok();
    shop.run("remove baked -y --wait").ok();
    drop(operator);
    kept_versions(&shop);
    shop.run("repo remove site").ok();
    a_baked_copy(&shop);
}

fn a_changed_index_or_signature(shop: &Shop) {
    for file in ["site/index.yaml", "site/index.yaml.sig"] {
        let original = tamper(&shop.user.path(file), |bytes| bytes.len() / 2);
        let operator = shop.operator("");
        shop.refresh();
        let ready = &shop.get(&format!("{REPOSITORIES}/site"))["status"]["conditions"][0];
        assert_eq!(
            (&ready["status"], &ready["reason"]),
            (&json!("False"), &json!("IndexRefused"))
        );
        assert_has(
            &shop.run("repo list").ok(),
            &["signature", "the last verified index stays in use"],
        );
        assert_has(
            &shop.run("install till@1.0.1 -y").fails(),
            &["signature", "no version of till matches"],
        );
        let again = format!(
            "repo add again {}/index.yaml --public-key key.pub",
            shop.server.url()
        );
        assert_has(&shop.run(&again).fails(), &["signature"]);
        // This controller has never fetched a sound index.
        shop.run("install later -y --wait").ok();
        shop.run("remove later -y --wait").ok();
        assert_eq!(history(shop, "till"), ["1.0.0 Applied"]);
        drop(operator);
        std::fs::write(shop.user.path(file), original).unwrap();
    }
}

fn a_changed_chart(shop: &Shop) {
    shop.publish([
        Product::new("sealed", "1.0.0").objects([config_map("seal", "unlike any other chart")])
    ]);
    let index = std::fs::read_to_string(shop.user.path("site/index.yaml")).unwrap();
    let index: serde_json::Value = userfiles::yaml::from_str(&index).unwrap();
    let digest = &index["packages"]["sealed"]["versions"][0]["spec"]["variants"][0]["components"]
        [0]["chart"]["digest"];
    let blob = format!("blobs/{}", digest.as_str().unwrap().replace(':', "/"));
    let _ = std::fs::remove_file(shop.user.path(format!(".cache/assnetes/{blob}")));
    let file = file_with(&shop.user.path("site"), digest.as_str().unwrap()).unwrap();
    let chart = tamper(&file, |bytes| bytes.len() / 2);

    assert_has(
        &shop.run("install sealed -y --wait").fails(),
        &["InvalidConfiguration", digest.as_str().unwrap()],
    );
    assert!(shop.get("/api/v1/namespaces/sealed").is_null() && history(shop, "sealed").is_empty());
    std::fs::write(file, chart).unwrap();
    shop.until_row("sealed", &["ReconciliationSucceeded"]);
}

fn file_with(folder: &Path, digest: &str) -> Option<std::path::PathBuf> {
    let found = |path: std::path::PathBuf| match std::fs::read(&path) {
        Ok(bytes) => (pricelist::Digest::of(bytes).to_string() == digest).then_some(path),
        Err(_) => file_with(&path, digest),
    };
    std::fs::read_dir(folder)
        .unwrap()
        .find_map(|entry| found(entry.unwrap().path()))
}

pub fn repository(name: &str, spec: serde_json::Value) -> serde_json::Value {
    json!({"apiVersion": "kubepkg.dev/v1", "kind": "Repository", "metadata": {"name": name}, "spec": spec})
}

fn priorities(shop: &Shop) {
    // It accepts connections and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/index.yaml", silent.local_addr().unwrap());
    shop.create(
        REPOSITORIES,
        &repository(
            "silent",
            json!({"url": url, "priority": -5, "allowUnsigned": true}),
        ),
    );
    let package = json!({"apiVersion": "kubepkg.dev/v1", "kind": "Package", "metadata": {"name": "later"}, "spec": {}});
    shop.create(PACKAGES, &package);
    shop.until_row("later", &["ReconciliationSucceeded 1.0.0"]);
    assert!(shop.get(&format!("{REPOSITORIES}/silent"))["status"].is_null());
    shop.run("repo remove silent").ok();

    product("later", "9.0.0").write(&shop.user, "rival-recipes");
    let rival = FileServer::start(shop.user.path("rival"));
    shop.run(&format!(
        "publish rival-recipes --to rival --sign-key key.key --base-url {}",
        rival.url()
    ))
    .ok();
    let add = |priority: i32| {
        shop.run(&format!(
            "repo add rival {}/index.yaml --public-key key.pub --priority {priority}",
            rival.url()
        ))
        .ok()
    };
    add(-1);
    assert_has(
        &shop.run("install later@9 -y").fails(),
        &["repository rival has one, but is outranked"],
    );
    add(1);
    assert_has(&shop.run("plan later").ok(), &["keep", "site"]);
    shop.run("install later --repository rival -y").ok();
    shop.until_row("later", &["ReconciliationSucceeded 9.0.0"]);
    assert_has(
        &shop.kubectl("get pks later").ok(),
        &["REPOSITORY", "rival"],
    );
    assert_has(
        &shop.run("repo remove rivel").fails(),
        &["did you mean rival?"],
    );
    shop.run("repo remove rival").ok();
}

/// As the appliance runs it on probation: only a person's order moves a package.
fn kept_versions(shop: &Shop) {
    shop.publish([product("kept", "1.0.0")]);
    let options = Options {
        cache_dir: shop.user.path("probation-cache"),
        leader_election: false,
        keep_versions: true,
        ..Options::default()
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let client = runtime.block_on(shop.cluster.client());
    runtime.spawn(controller::run(client, options));
    shop.refresh();
    shop.run("install kept -y --wait").ok();
    shop.publish([product("kept", "1.0.1"), product("kept", "1.0.2")]);
    shop.refresh();
    let path = format!("{PACKAGES}/kept");
    shop.until(&path, "/status/availableVersion", json!("1.0.2"));
    shop.run("install kept@=1.0.1 -y --wait").ok();
    assert_eq!(history(shop, "kept"), ["1.0.0 Superseded", "1.0.1 Applied"]);
}

/// As the appliance runs it: no address, a seed directory, and a hook for the images.
fn a_baked_copy(shop: &Shop) {
    let (url, read) = ("https://pricelist.invalid/index.yaml", |file| {
        std::fs::read(shop.user.path(file)).unwrap()
    });
    let key = String::from_utf8(read("key.pub")).unwrap();
    let asked = Arc::new(Mutex::new(Vec::new()));
    let deliveries = asked.clone();
    let options = Options {
        cache_dir: shop.user.path("node-cache"),
        seed_dirs: vec![shop.user.path(".cache/assnetes")],
        baked: vec![Baked {
            url: url.to_owned(),
            files: pricelist::fetch::IndexFiles {
                index: read("site/index.yaml").into(),
                signature: Some(read("site/index.yaml.sig")),
                ..Default::default()
            },
            judged_at: jiff::Timestamp::now(),
        }],
        leader_election: false,
        before_apply: Some(Arc::new(move |delivery| {
            let mut deliveries = deliveries.lock().unwrap();
            deliveries.push(delivery.images);
            Box::pin(std::future::ready(if deliveries.len() > 1 {
                Ok(())
            } else {
                Err(wording::Message::quote("the layer is damaged"))
            }))
        })),
        ..Options::default()
    };
    let (runtime, requests) = (
        tokio::runtime::Runtime::new().unwrap(),
        shop.server.requests().len(),
    );
    let client = runtime.block_on(shop.cluster.client());
    runtime.spawn(controller::run(client.clone(), options));
    let manager = runtime
        .block_on(kubepkg::Manager::find(client, None))
        .unwrap();
    runtime
        .block_on(manager.apply(&[repository("node", json!({"url": url, "publicKeys": [key]}))]))
        .unwrap();
    assert!(runtime.block_on(manager.order_once("baked", &[])).unwrap());
    shop.until_row("baked", &["ReconciliationSucceeded"]);
    assert_eq!(*asked.lock().unwrap(), [[IMAGE], [IMAGE]]);
    assert_eq!(value(shop, "baked", "version"), "1.0.0");
    eventually("the refusal's event", || {
        let events = shop.get("/api/v1/namespaces/default/events").to_string();
        events
            .contains("the layer is damaged")
            .then_some(())
            .ok_or(events)
    });
    assert_has(&shop.run("repo list").ok(), &["offline only"]);
    assert_has(&shop.run("search baked").ok(), &["baked  1.0.0"]);
    assert_eq!(shop.server.requests().len(), requests);
    shop.run("remove baked -y --wait").ok();
    assert!(!runtime.block_on(manager.order_once("baked", &[])).unwrap());
}

#[test]
fn cloudnative_pg_installs_also_over_crds_that_kubectl_created() {
    let Some(manifest) = harness::shared("upstream-data/cloudnative-pg/cnpg-1.30.0.yaml") else {
        return;
    };
    let (shop, manifest) = (shop(), std::fs::read_to_string(manifest).unwrap());
    let objects = userfiles::yaml::documents(&manifest).unwrap();
    assert_eq!(objects.len(), 26);
    let digest = pricelist::Digest::of(&manifest);
    shop.user.write(
        format!(".cache/assnetes/blobs/sha256/{}", digest.hex()),
        &manifest,
    );
    let publish = format!(
        "publish --offline --no-images --to site --sign-key key.key --base-url {}",
        shop.server.url()
    );
    shop.run(&publish)
        .arg(harness::repository().join("packages/cloudnative-pg"))
        .ok();
    shop.subscribe();

    let mut crds = Vec::from_iter(
        objects
            .iter()
            .filter(|object| object["kind"] == "CustomResourceDefinition")
            .cloned(),
    );
    crds[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] =
        json!("an older text");
    shop.kubectl("create -f -")
        .stdin(json!({"apiVersion": "v1", "kind": "List", "items": crds}).to_string())
        .ok();
    let _operator = shop.operator("");
    shop.run("install cloudnative-pg -y").ok();
    shop.until_row(
        "cloudnative-pg",
        &[
            "Progressing",
            "Deployment cnpg-system/cnpg-controller-manager",
        ],
    );
    report_pods(&shop, "cnpg-system", &running());
    assert_eq!(
        shop.until_row("cloudnative-pg", &["ReconciliationSucceeded"])["revision"],
        1
    );
    assert_eq!(
        shop.kubectl("get -o name -f -")
            .stdin(manifest)
            .ok()
            .lines()
            .count(),
        26
    );
    let theirs = shop.get(&format!(
        "{CRDS}/{}",
        crds[0]["metadata"]["name"].as_str().unwrap()
    ));
    assert!(theirs["metadata"]["annotations"]["kubepkg.dev/owned-by"].is_null());
    assert!(theirs["spec"].to_string().contains("an older text"));
}
