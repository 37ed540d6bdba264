//! A hub and three members, each a real API server with its own controller.

use harness::{Process, Product, Proxy, Shop, config_map, eventually};
use serde_json::{Value, json};

const SET: &str = "/apis/kubepkg.dev/v1/packagesets/branches";
const TILL: &str = "/apis/kubepkg.dev/v1/packages/till";

/// `c` is the canary. The hub reaches it and its own API server through proxies, and has only the
/// rights that `cluster invite` gives on `a` and `b`.
struct Fleet {
    _operators: [Process; 3],
    proxies: [Proxy; 2],
    hub: Shop,
    members: [Shop; 3],
}

impl Fleet {
    fn start() -> Self {
        let shop = || Shop::start(env!("CARGO_BIN_EXE_kubepkg"), "kubepkg.dev");
        let (hub, members) = (shop(), [(); 3].map(|()| shop()));
        let check = json!({"apiVersion": "v1", "kind": "ConfigMap", "current": "true", "failed": "data.value == '2.0.0'"});
        let till = |version| {
            Product::new("till", version)
                .objects([config_map("note", version)])
                .install("healthCheckExprs", json!([check]))
        };
        hub.publish(["1.0.0", "2.0.0", "3.0.0", "4.0.0"].map(till));
        let proxies = [
            Proxy::start(&hub.cluster),
            Proxy::start(&members[2].cluster),
        ];
        hub.user.write("proxy", proxies[0].kubeconfig());
        hub.user.write("c", proxies[1].kubeconfig());
        for (name, member) in ["a", "b"].into_iter().zip(&members) {
            member
                .run("cluster invite --out")
                .arg(hub.user.path(name))
                .ok();
        }
        for name in ["a", "b", "c"] {
            hub.run(&format!(
                "cluster add {name} --kubeconfig {name} --label name={name} --label kind=branch"
            ))
            .ok();
        }
        let key = std::fs::read_to_string(hub.user.path("key.pub")).unwrap();
        let spec = json!({
            "clusterSelector": {"matchLabels": {"kind": "branch"}},
            "repositories": [{"name": "site", "spec": {"url": format!("{}/index.yaml", hub.server.url()), "publicKeys": [key]}}],
            "packages": [{"name": "till", "spec": {"version": "1.0.0"}}],
            "rollout": {"maxInProgress": 1, "canary": {"matchLabels": {"name": "c"}}},
        });
        let set = json!({"apiVersion": "kubepkg.dev/v1", "kind": "PackageSet", "metadata": {"name": "branches"}, "spec": spec});
        hub.create("/apis/kubepkg.dev/v1/packagesets", &set);
        Self {
            _operators: members.each_ref().map(|member| member.operator("")),
            proxies,
            hub,
            members,
        }
    }

    fn operator(&self) -> Process {
        self.hub.operator("--kubeconfig proxy")
    }

    fn change(&self, version: &str) {
        self.hub.patch(
            SET,
            &json!({"spec": {"packages": [{"name": "till", "spec": {"version": version}}]}}),
        );
    }

    /// Whether the hub has answered the set as it is now with these stages.
    fn is_at(&self, stages: &str) -> Result<(), Value> {
        let set = self.hub.get(SET);
        let all = set["status"]["clusters"].as_array().into_iter().flatten();
        let all = Vec::from_iter(
            all.map(|one| format!("{}:{}", one["name"], one["stage"]).replace('"', "")),
        );
        let is_current =
            set["status"]["conditions"][0]["observedGeneration"] == set["metadata"]["generation"];
        (is_current && all.join(" ") == stages)
            .then_some(())
            .ok_or(set["status"].clone())
    }

    #[track_caller]
    fn until(&self, stages: &str) {
        eventually(stages, || self.is_at(stages));
    }

    fn ordered(&self) -> Value {
        json!(
            self.members
                .each_ref()
                .map(|member| member.get(TILL)["spec"]["version"].clone())
        )
    }
}

const DONE: &str = "c:Done a:Done b:Done";
const PAUSED: &str = "c:Failed a:Waiting b:Waiting";

#[test]
fn a_fleet_survives_a_bad_change_a_dead_member_a_dead_hub_and_a_slip() {
    let fleet = Fleet::start();
    let (hub, [a, b, _]) = (&fleet.hub, &fleet.members);
    let operator = fleet.operator();
    fleet.until(DONE);

    fleet.change("2.0.0");
    fleet.until(PAUSED);
    assert_eq!(fleet.ordered(), json!(["1.0.0", "1.0.0", "2.0.0"]));
    let status = hub.run("set status branches").ok();
    assert!(
        status.contains("paused until c is ready or the set changes: Package till"),
        "{status}"
    );
    println!("{status}{}", hub.run("set list").ok());

    a.cluster.api_server().while_stopped(|| {
        fleet.change("3.0.0");
        fleet.until("c:Done a:Waiting b:Done");
        hub.until(
            "/apis/kubepkg.dev/v1/clusters/a",
            "/status/conditions/0/reason",
            json!("Unreachable"),
        );
        println!(
            "{}{}",
            hub.run("cluster list").ok(),
            hub.run("set status branches").ok()
        );
    });
    fleet.until(DONE);

    // An edit on a member is undone at its next visit, and nothing else is written until then.
    fleet.proxies.iter().for_each(|proxy| proxy.count(None));
    let before = b.patch(TILL, &json!({"spec": {"hold": true}}));
    b.until(TILL, "/spec/hold", Value::Null);
    assert_eq!(fleet.proxies[1].writes(), [""; 0]);
    assert_eq!(b.get(TILL)["metadata"]["uid"], before["metadata"]["uid"]);
    fleet.until(DONE);
    drop(operator);

    // Each round is a new change that no price list can meet.
    let mut round = 0;
    for proxy in &fleet.proxies {
        for limit in 1.. {
            round += 1;
            proxy.count(Some(limit));
            fleet.change(&format!("9.0.{round}"));
            let operator = fleet.operator();
            let was_cut = eventually("a cut or the pause", || match proxy.is_cut() {
                true => Ok(true),
                false => fleet.is_at(PAUSED).map(|()| false),
            });
            drop(operator);
            proxy.count(None);
            let _operator = fleet.operator();
            fleet.until(PAUSED);
            assert_eq!(
                fleet.ordered(),
                json!(["3.0.0", "3.0.0", format!("9.0.{round}")])
            );
            if !was_cut {
                break;
            }
        }
    }
    assert!(round >= 6, "{round}");
    let _operator = fleet.operator();
    fleet.change("4.0.0");
    fleet.until(DONE);

    // A version that somebody has rolled back is not done.
    fleet.members[2].run("rollback till -y --wait").ok();
    fleet.until("c:Failed a:Done b:Done");
    let suspended = json!([{"name": "till", "spec": {"version": "4.0.0", "suspend": true}}]);
    hub.patch(SET, &json!({"spec": {"packages": suspended}}));
    fleet.until(DONE);
    fleet.change("=4.0.0");
    fleet.until(DONE);

    let select = |labels: Value| {
        hub.patch(
            SET,
            &json!({"spec": {"clusterSelector": {"matchLabels": labels}}}),
        )
    };
    select(json!({"kind": "brnach"}));
    fleet.until("a:Done b:Done c:Done");
    select(json!({"kind": "branch"}));
    fleet.until(DONE);
    assert_eq!(b.get(TILL)["metadata"]["uid"], before["metadata"]["uid"]);

    hub.kubectl("label clusters.kubepkg.dev a kind-").ok();
    fleet.until("c:Done b:Done");
    assert_eq!(fleet.ordered(), json!([null, "=4.0.0", "=4.0.0"]));
    hub.delete(SET);
    hub.until(SET, "/kind", Value::Null);
    fleet
        .members
        .iter()
        .for_each(|member| member.until(TILL, "/kind", Value::Null));
}
