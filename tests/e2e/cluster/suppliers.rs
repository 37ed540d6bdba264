//! A cluster subscribes to price lists that are private, rotated, tampered with or out of reach.

use harness::{Cluster, FileServer, Process, Registry, User, eventually};

use crate::maintainer::*;

fn kubectl(user: &User, line: &str) -> String {
    user.kubectl(&Vec::from_iter(line.split_whitespace())).ok()
}

/// Waits until the object's JSON, status included, has this text.
#[track_caller]
fn wait_for(user: &User, object: &str, text: &str) {
    eventually(text, || {
        let json = user
            .kubectl(&Vec::from_iter(
                ["get", "-o=json"].into_iter().chain(object.split(' ')),
            ))
            .run()
            .stdout;
        if json.contains(text) {
            Ok(())
        } else {
            Err(json)
        }
    });
}

fn refresh(user: &User, repository: &str) {
    kubectl(
        user,
        &format!(
            "annotate --overwrite pkgrepo/{repository} test/refresh={}",
            jiff::Timestamp::now().as_nanosecond()
        ),
    );
}

fn subscriber(cluster: &Cluster) -> User {
    let user = maintainer();
    user.use_kubeconfig(&cluster.kubeconfig());
    run(&user, "bootstrap --no-controller").ok();
    user
}

fn controller(user: &User, flags: &str) -> Process {
    run(user, &format!("operator --leader-elect=false {flags}")).spawn()
}

#[test]
fn a_private_registry_under_a_root_of_trust_through_rotation_yank_and_expiry() {
    let (cluster, registry) = (Cluster::start(), Registry::secured());
    let (publisher, buyer) = (maintainer(), subscriber(&cluster));
    let operator = controller(&buyer, "");
    let (url, ca) = (
        format!("oci://{}/prices", registry.host()),
        format!("--ca-file {}", registry.ca_file().display()),
    );
    registry.log_in(&publisher);
    recipe(&publisher, "demo", "1.0.0", "");
    for line in [
        "repo keygen owner",
        "repo keygen fresh",
        "trust root new --root-key owner.pub --index-key key.pub",
        "trust sign root.yaml --key owner.key",
        &format!("publish recipes --to {url} {ca} --root root.yaml --sign-key key.key"),
    ] {
        run(&publisher, line).ok();
    }

    let add = format!(
        "repo add private {url} {ca} --root-key {}",
        publisher.path("owner.pub").display()
    );
    assert_says(&run(&buyer, &add).fails(), "was denied");
    buyer.write("login.json", registry.docker_config());
    kubectl(
        &buyer,
        "-n kubepkg-system create secret docker-registry login --from-file=.dockerconfigjson=login.json",
    );
    run(&buyer, &format!("{add} --secret kubepkg-system/login")).ok();
    run(&buyer, "install demo -y --wait").ok();
    assert_says(
        &kubectl(&buyer, "-n demo get configmap greeting -o yaml"),
        "{{ hello }}",
    );

    assert!(!kubectl(&buyer, "get pkgrepo/private -o json").contains("Expiring"));

    recipe(&publisher, "demo", "1.0.1", "");
    run(
        &publisher,
        "trust root next root.yaml --index-key fresh.pub --expires 3d",
    )
    .ok();
    run(&publisher, "trust sign root-2.yaml --key owner.key").ok();
    run(&publisher, &format!("publish recipes --to {url} {ca} --root root-2.yaml --sign-key fresh.key --previous-key key.pub")).ok();
    refresh(&buyer, "private");
    wait_for(&buyer, "pkgrepo/private", "\"rootVersion\": 2");
    wait_for(&buyer, "pkgrepo/private", "\"type\": \"Expiring\"");
    wait_for(&buyer, "pkgrev/demo-2", "\"phase\": \"Applied\"");

    run(
        &publisher,
        &format!("yank demo@1.0.1 --from {url} {ca} --reason eats-data --sign-key fresh.key"),
    )
    .ok();
    refresh(&buyer, "private");
    wait_for(&buyer, "pkg/demo", "eats-data");
    let listed = run(&buyer, "list").run();
    assert_says(&listed.stdout, "1.0.1");
    assert_says(&listed.to_string(), "eats-data");

    run(
        &publisher,
        &format!("publish --renew --to {url} {ca} --sign-key fresh.key --expires 1s"),
    )
    .ok();
    eventually("the index to be refused as expired", || {
        refresh(&buyer, "private");
        let status = kubectl(&buyer, "get pkgrepo/private -o json");
        if status.contains("IndexRefused") && status.contains("the index expired at") {
            Ok(())
        } else {
            Err(status)
        }
    });
    assert_says(&kubectl(&buyer, "get pkg/demo"), "True");
    let said = operator.log() + &kubectl(&buyer, "get pkgrepo,pkg,pkgrev,events -A -o yaml");
    assert!(!said.contains(Registry::PASSWORD) && !said.contains("bWFpbnRhaW5lcjpvcGVu"));
}

#[test]
fn a_bundle_installs_with_its_source_gone_and_a_refused_index_changes_nothing() {
    let (cluster, mirror) = (Cluster::start(), Registry::plain());
    let (publisher, buyer) = (maintainer(), subscriber(&cluster));
    let (source, inside) = (
        FileServer::start(publisher.path("site")),
        FileServer::start(buyer.path("web")),
    );
    recipe(&publisher, "app", "1.0.0", "{package: base}");
    recipe(&publisher, "base", "1.0.0", "");
    recipe(&publisher, "later", "1.0.0", "");
    run(
        &publisher,
        &format!("{PUBLISH} --base-url {}", source.url()),
    )
    .ok();
    run(
        &publisher,
        &format!(
            "bundle create app later --repo {} --public-key key.pub",
            source.url()
        ),
    )
    .ok();
    for file in ["bundle.tar", "key.pub"] {
        buyer.write(file, std::fs::read(publisher.path(file)).unwrap());
    }
    drop(publisher);
    let asked = source.requests().len();

    let through_mirror = format!(
        "--mirror oci://{0}/all --plain-http-registry {0}",
        mirror.host()
    );
    run(
        &buyer,
        &format!("bundle import bundle.tar --public-key key.pub --site web {through_mirror}"),
    )
    .ok();
    let operator = controller(&buyer, &through_mirror);
    run(
        &buyer,
        &format!("repo add main {}/main --public-key key.pub", inside.url()),
    )
    .ok();
    run(&buyer, "install app -y --wait").ok();
    kubectl(&buyer, "-n base get configmap greeting");

    drop(operator);
    edit(
        &buyer,
        "web/main/index.yaml",
        "namespace: later",
        "namespace: taken",
    );
    let _operator = controller(&buyer, &through_mirror);
    wait_for(&buyer, "pkgrepo/main", "the signature does not match");
    run(&buyer, "install later -y --wait").ok();
    kubectl(&buyer, "-n later get configmap greeting");
    assert_eq!(kubectl(&buyer, "get pkgrev -o name").lines().count(), 3);

    recipe(&buyer, "draft", "0.1.0", "");
    run(&buyer, "install --from recipes/draft -y --wait").ok();
    kubectl(&buyer, "-n draft get configmap greeting");
    assert_eq!(source.requests().len(), asked);

    // An image that only runs, as those do that an operator starts.
    let image = format!("{}/helper:1", mirror.host());
    let pinned = run(
        &buyer,
        &format!("push recipes/draft/manifests oci://{image} --plain-http"),
    )
    .ok();
    wait_for(&buyer, "serviceaccount/default --namespace=draft", "uid");
    kubectl(&buyer, &format!("-n draft run helper --image {image}"));
    assert_says(
        &run(&buyer, "images recipes/draft --cluster --plain-http").ok(),
        pinned.trim().trim_start_matches("oci://"),
    );
}
