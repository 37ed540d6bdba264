//! A hub with 100 members. Each is a namespace of one API server, on which Packages and Repositories
//! are namespaced, and has no controller.

use std::path::Path;
use std::time::Duration;

use harness::{Cluster, Proxy, Shop, eventually};
use serde_json::{Value, json};

use super::charts::CRDS;
use super::{create_namespace, in_parallel, report, timed};

const API: &str = "/apis/kubepkg.dev/v1";
const PACKAGES: [&str; 5] = ["a", "b", "c", "d", "e"];

fn packages(version: &str) -> Value {
    json!(PACKAGES.map(|name| json!({"name": name, "spec": {"version": version}})))
}

/// Adds the members to the hub, and gives the paths of their Packages.
fn enrol(hub: &Shop, members: &Shop, proxy: &Proxy) -> Vec<String> {
    for plural in ["packages", "repositories"] {
        let mut crd = hub.get(&format!("{CRDS}/{plural}.kubepkg.dev"));
        crd["metadata"] = json!({"name": crd["metadata"]["name"]});
        crd["spec"]["scope"] = json!("Namespaced");
        members.create(CRDS, &crd);
    }
    let names = (0..100).map(|at| format!("member-{at}"));
    let enrol = |name: String| {
        create_namespace(members, &name);
        let mut config: Value = serde_json::from_str(&proxy.kubeconfig()).unwrap();
        let server = &mut config["clusters"][0]["cluster"]["server"];
        *server = json!(format!("{}/as/{name}", server.as_str().unwrap()));
        hub.user.write("member", config.to_string());
        hub.run(&format!("cluster add {name} --kubeconfig member"))
            .ok();
        PACKAGES.map(|package| format!("{API}/namespaces/{name}/packages/{package}"))
    };
    names.flat_map(enrol).collect()
}

pub fn fleet(ctl: &Path) {
    let program = ctl.with_file_name("kubepkg");
    let (hub, members) = (
        Shop::start(&program, "kubepkg.dev"),
        Shop::bare(Cluster::start(), &program),
    );
    let proxies = [Proxy::start(&hub.cluster), Proxy::start(&members.cluster)];
    let (paths, set) = (
        enrol(&hub, &members, &proxies[1]),
        format!("{API}/packagesets/all"),
    );
    hub.user.write("proxy", proxies[0].kubeconfig());
    let operator = hub.operator("--kubeconfig proxy");
    let body = json!({"apiVersion": "kubepkg.dev/v1", "kind": "PackageSet", "metadata": {"name": "all"}, "spec": {"packages": packages("1.0.0")}});
    hub.create(&format!("{API}/packagesets"), &body);
    let settle = || {
        hub.until(&set, "/status/updatedClusters", json!(100));
        let ready = json!({"type": "Ready", "status": "True", "reason": "Done", "message": "", "observedGeneration": 0, "lastTransitionTime": "2027-01-01T00:00:00Z"});
        in_parallel(16, &paths, |path| {
            let mut ready = ready.clone();
            ready["observedGeneration"] = members.get(path)["metadata"]["generation"].clone();
            members.patch(
                &format!("{path}/status"),
                &json!({"status": {"conditions": [ready]}}),
            );
        });
        hub.until(&set, "/status/readyClusters", json!(100));
    };
    settle();
    let rounds = Vec::from_iter((1..=3).map(|round| {
        let edit = json!({"spec": {"version": format!("0.{round}.0")}});
        let direct = timed(|| in_parallel(16, &paths, |path| _ = members.patch(path, &edit)));
        proxies[1].count(None);
        let through_hub = timed(|| {
            let changed = hub.patch(
                &set,
                &json!({"spec": {"packages": packages(&format!("1.{round}.0"))}}),
            );
            while proxies[1].writes().len() < paths.len() {
                std::thread::sleep(Duration::from_millis(10));
            }
            eventually("the hub to say so", || {
                let status = &hub.get(&set)["status"];
                (status["change"] != changed["status"]["change"]
                    && status["updatedClusters"] == 100)
                    .then_some(())
                    .ok_or("it has not")
            });
        });
        settle();
        [direct, through_hub]
    }));
    report(
        "Change 5 Packages on each of 100 members",
        ["bare API, writes", "the hub"],
        &rounds,
    );
    proxies.iter().for_each(|proxy| proxy.count(None));
    std::thread::sleep(Duration::from_secs(65));
    let writes = proxies.each_ref().map(|proxy| proxy.writes().len());
    println!(
        "  at most {} MiB; in 65 s of rest, writes to the hub and to members: {writes:?}",
        operator.mebibytes("VmHWM")
    );
}
