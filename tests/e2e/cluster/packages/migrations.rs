//! Jobs that fail, hooks that change things, and what is tried again.

use harness::{Product, Shop, config_map, eventually, tool};
use serde_json::{Value, json};

use super::{
    PACKAGES, annotated, assert_has, config_map_path, deployment, doomed_job, history, job,
    report_pods, running, shop, value,
};

const CHART: &str = "apiVersion: v2\nname: main\nversion: 1.0.0\n";

fn hook(object: Value, events: &str) -> Value {
    annotated(object, json!({"helm.sh/hook": events}))
}

fn fleeting(mut job: Value) -> Value {
    job["spec"]["ttlSecondsAfterFinished"] = json!(0);
    job
}

fn templated(name: &str, text: &str) -> Product {
    Product::new(name, "1.0.0")
        .file("Chart.yaml", CHART)
        .file("templates/a.yaml", config_map("state", text).to_string())
}

#[test]
fn a_failure_stops_the_work_and_is_not_repeated_without_end() {
    let shop = shop();
    let helm = tool("kubernetes-helm", "helm");
    let log = shop.user.path("helm.log");
    let script = format!(
        "#!/bin/sh\necho \"$$ $*\" >> '{}'\nexec '{}' \"$@\"\n",
        log.display(),
        helm.display()
    );
    shop.user.write("helm", script);
    let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(shop.user.path("helm"), executable).unwrap();
    let _operator = shop
        .run("operator --leader-elect=false --retry-backoff 50ms --helm")
        .arg(shop.user.path("helm"))
        .spawn();
    let generated = |mut object: Value| {
        object["metadata"]["generateName"] = object["metadata"]["name"].take();
        object
    };
    let migrating = |version, migration| {
        Product::new("books", version).objects([
            config_map("state", version),
            hook(fleeting(migration), "pre-upgrade"),
        ])
    };
    let endless =
        "{{ range until (int .Values.rounds) }}{{ range until 100000 }}{{ end }}{{ end }}done";
    shop.publish(
        [
            Product::new("sealed", "1.0.0")
                .objects([deployment("vault", 1), hook(job("unseal"), "post-install")]),
            migrating("1.0.0", job("migrate")),
            migrating("2.0.0", doomed_job("migrate")),
            migrating("3.0.0", job("migrate")),
            Product::new("load", "1.0.0").objects([fleeting(doomed_job("load"))]),
            Product::new("load", "2.0.0").objects([fleeting(job("load"))]),
            Product::new("named", "1.0.0").objects([
                config_map("state", "a"),
                generated(hook(job("step-"), "pre-install")),
                generated(hook(job("step-"), "post-install")),
                generated(hook(config_map("probe-", "a"), "test")),
                hook(config_map("obsolete", "a"), "pre-install,crd-install"),
            ]),
            templated("tuned", "{{ .Values.first }} {{ .Values.second }}"),
            templated("refused", "{{ fail `no` }}"),
            templated("endless", endless),
        ]
        .into_iter()
        .chain(
            (0..12)
                .map(|at| Product::new(&format!("p{at}"), "1.0.0").objects([config_map("a", "a")])),
        )
        .chain([Product::new("bundle", "1.0.0")
            .requires(json!([{"package": "p10"}, {"package": "p11"}]))])
        .chain(super::ceding::products()),
    );
    shop.subscribe();
    shop.run("install sealed load@1.0.0 -y").ok();
    a_failed_migration(&shop);
    hooks_without_names(&shop);
    a_rollback_restores_values(&shop);
    super::ceding::story(&shop);
    a_refusal_keeps_its_back_off(&shop);
    an_endless_template_is_cancelled(&shop);
    an_interrupted_removal_carries_on(&shop);

    shop.until_row(
        "load",
        &[
            "UpgradeFailed",
            "Job load/load",
            "it was tried 5 times",
            "kubepkg install load",
        ],
    );
    assert_eq!(history(&shop, "load"), ["1.0.0 Failed"; 5]);
    shop.run("install load@2.0.0 -y --wait").ok();
    shop.until("/apis/batch/v1/namespaces/load/jobs/load", "", Value::Null);

    // Its pods become ready only after its post-install hook.
    shop.until(
        "/apis/batch/v1/namespaces/sealed/jobs/unseal",
        "/kind",
        json!("Job"),
    );
    assert_eq!(shop.row("sealed")["reason"], "Progressing");
    report_pods(&shop, "sealed", &running());
    assert_eq!(
        shop.until_row("sealed", &["ReconciliationSucceeded"])["revision"],
        1
    );
    assert_eq!(history(&shop, "books").len(), 4);
}

fn a_failed_migration(shop: &Shop) {
    shop.run("install books@1.0.0 -y --wait").ok();
    for _asked in 0..2 {
        assert_has(
            &shop.run("install books@2.0.0 -y --wait").fails(),
            &[
                "the pre-upgrade hook failed: Job books/migrate",
                "it was not undone, since 2.0.0 is not marked as safe to roll back",
                "`kubepkg rollback books`",
                "a failed hook is not repeated unasked",
            ],
        );
        assert_eq!(value(shop, "books", "state"), "1.0.0");
    }
    shop.run("install books@3.0.0 -y --wait").ok();
    shop.until(
        "/apis/batch/v1/namespaces/books/jobs/migrate",
        "",
        Value::Null,
    );
}

fn hooks_without_names(shop: &Shop) {
    shop.run("install named -y --wait").ok();
    let jobs = || shop.names("/apis/batch/v1/namespaces/named/jobs");
    assert!(jobs().len() == 2 && jobs().iter().all(|name| name.starts_with("step-")));
    assert!(value(shop, "named", "obsolete").is_null());
    shop.run("remove named -y --wait").ok();
    assert!(jobs().is_empty());
}

fn a_rollback_restores_values(shop: &Shop) {
    shop.run("install tuned --set first=good,second=old -y --wait")
        .ok();
    shop.run("install tuned --set first=bad -y --wait").ok();
    shop.run("rollback tuned --wait").ok();
    let package = shop.get(&format!("{PACKAGES}/tuned"));
    assert_eq!(
        package["spec"]["components"]["main"]["values"]["first"],
        "good"
    );
    assert_eq!(shop.row("tuned")["reason"], "RolledBack");
    shop.run("install tuned --set second=new -y --wait").ok();
    assert_eq!(value(shop, "tuned", "state"), "good new");
}

/// The process ids of Helm's runs for a release.
fn renders(shop: &Shop, release: &str) -> Vec<String> {
    let log = std::fs::read_to_string(shop.user.path("helm.log")).unwrap();
    let runs = log.lines().filter(|line| line.contains(release));
    runs.map(|line| line.split(' ').next().unwrap().to_owned())
        .collect()
}

fn a_refusal_keeps_its_back_off(shop: &Shop) {
    let started = std::time::Instant::now();
    shop.run("install refused -y --wait").fails();
    for at in 0..10 {
        shop.run(&format!("install p{at} -y --wait")).ok();
    }
    let runs = renders(shop, "refused").len() as u32;
    // The pauses are 2 s, 4 s, 8 s and so on.
    let allowed = (started.elapsed().as_secs() + 2).ilog2();
    assert!(
        (1..=allowed).contains(&runs),
        "{runs} runs in {:?}",
        started.elapsed()
    );
}

fn an_endless_template_is_cancelled(shop: &Shop) {
    let stall = || {
        let before = renders(shop, "endless").len();
        shop.run("install endless --set rounds=1000000 -y").ok();
        eventually("Helm to start", || {
            renders(shop, "endless")
                .get(before)
                .cloned()
                .ok_or("not yet")
        })
    };
    let ended = |id: String| {
        eventually("Helm to end", || {
            let line = std::fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default();
            line.is_empty().then_some(()).ok_or("it still runs")
        });
    };
    let helm = stall();
    shop.run("install endless --set rounds=1 -y --wait --timeout 60s")
        .ok();
    assert_eq!(value(shop, "endless", "state"), "done");
    ended(helm);
    let helm = stall();
    shop.run("remove endless -y --wait --timeout 60s").ok();
    ended(helm);
}

fn an_interrupted_removal_carries_on(shop: &Shop) {
    shop.run("install bundle -y --wait").ok();
    // This is as far as the first command came.
    shop.kubectl("delete package bundle").ok();
    assert_has(
        &shop.run("remove bundle --autoremove -y --wait").ok(),
        &["not installed: bundle", "removed: p10, p11"],
    );
    assert!(shop.get(&config_map_path("p10", "a")).is_null());
    assert_has(
        &shop.run("remove bundle --autoremove -y").fails(),
        &["bundle is not installed"],
    );
}
