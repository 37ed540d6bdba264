//! Generated charts under generated sequences of operations. `SEEDS=FIRST..END` chooses others.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use harness::{Product, Shop, config_map, eventually};
use serde_json::{Value, json};

use super::fixtures::*;
use super::{CRDS, PACKAGES, annotated, crd, shop};

const VERSIONS: usize = 4;
const STEPS: usize = 9;
/// Each holder, with a Secret that it needs and the object that shows the need.
const NEEDS: [(&str, &str, &str); 3] = [
    ("StatefulSet/set", "Secret/for-set", "StatefulSet/set"),
    ("Database/base", "Secret/for-base", "Database/base"),
    (
        "PersistentVolumeClaim/files",
        "Secret/for-files",
        "Deployment/web",
    ),
];

/// A package, its namespace and its release, all of one name, and what is known of them.
struct Case {
    name: String,
    seed: u64,
    random: Rng,
    charts: Vec<Vec<Value>>,
    /// What the last removal has listed, as long as it exists.
    left_behind: BTreeSet<String>,
    log: Vec<String>,
}

/// `Kind/name`, of an object or of the way in which the program shows one.
fn label(object: &Value) -> String {
    format!(
        "{}/{}",
        object["kind"].as_str().unwrap(),
        object["metadata"]["name"].as_str().unwrap()
    )
}

fn shown_label(shown: &str) -> String {
    let (kind, place) = shown.split_once(' ').unwrap();
    format!("{kind}/{}", place.rsplit('/').next().unwrap())
}

impl Case {
    fn new(seed: u64) -> Self {
        let (name, mut random) = (format!("case{seed}"), Rng::with_seed(seed));
        let mut pool = vec![
            stateful_set("set", "for-set"),
            database("base", "for-base"),
            claim("files"),
            mounting("web", "files", "for-files"),
            annotated(
                config_map("marked", "a"),
                json!({"helm.sh/resource-policy": "keep"}),
            ),
            config_map("plain", "a"),
            crd(&format!("Case{seed}"), &["v1"], &[]),
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": format!("{name}s")}}),
        ];
        pool.extend(["for-set", "for-base", "for-files", "unused"].map(secret));
        let chart = |version: usize| {
            // The last version is rolled back as soon as it is applied.
            let state = if version == VERSIONS - 1 {
                "broken"
            } else {
                "good"
            };
            let chosen = pool.iter().filter(|_| random.u8(..5) < 3).cloned();
            chosen.chain([config_map("state", state)]).collect()
        };
        let charts = (0..VERSIONS).map(chart).collect();
        Self {
            name,
            seed,
            random,
            charts,
            left_behind: BTreeSet::new(),
            log: Vec::new(),
        }
    }

    fn products(&self) -> impl Iterator<Item = Product> {
        self.charts.iter().enumerate().map(|(version, objects)| {
            let check = json!({"apiVersion": "v1", "kind": "ConfigMap", "current": "true", "failed": "data.value == 'broken'"});
            let documents = String::from_iter(objects.iter().map(|object| format!("---\n{object}\n")));
            Product::new(&self.name, &format!("{version}.0.0"))
                .file("Chart.yaml", "apiVersion: v2\nname: main\nversion: 1.0.0\n")
                .file("templates/all.yaml", documents)
                .install("healthCheckExprs", json!([check]))
                .with("rollback", json!({"safe": true}))
        })
    }

    /// The UID of each object that a chart or a StatefulSet has made, and that is not being deleted.
    fn objects(&self, shop: &Shop) -> BTreeMap<String, Value> {
        let (name, mut all) = (&self.name, Vec::new());
        for (group, plural) in [
            ("api/v1", "configmaps"),
            ("api/v1", "secrets"),
            ("api/v1", "persistentvolumeclaims"),
            ("apis/apps/v1", "statefulsets"),
            ("apis/apps/v1", "deployments"),
            ("apis/example.org/v1", "databases"),
        ] {
            let list = shop.get(&format!("/{group}/namespaces/{name}/{plural}"));
            for mut object in list["items"].as_array().unwrap().clone() {
                object["kind"] = json!(list["kind"].as_str().unwrap().strip_suffix("List"));
                all.push(object);
            }
        }
        all.extend(
            [
                format!("{CRDS}/{name}s.example.org"),
                format!("/api/v1/namespaces/{name}s"),
            ]
            .map(|path| shop.get(&path)),
        );
        all.retain(|object| {
            object.is_object() && object["metadata"]["deletionTimestamp"].is_null()
        });
        let all = all
            .iter()
            .map(|object| (label(object), object["metadata"]["uid"].clone()));
        all.filter(|(label, _)| !label.contains("/sh.helm") && !label.contains("/kube-root"))
            .collect()
    }

    /// Lets the controllers of the objects that hold data do their part.
    fn settle(&self, shop: &Shop) -> BTreeMap<String, Value> {
        provision(shop, &self.name, "base");
        eventually("the StatefulSet's claim", || {
            let all = self.objects(shop);
            let has = |label| all.contains_key(label);
            (!has("StatefulSet/set") || has("PersistentVolumeClaim/data-set-0"))
                .then_some(all.clone())
                .ok_or("not yet")
        })
    }

    fn check(&self, holds: bool, what: impl std::fmt::Display) {
        let charts = Vec::from_iter(
            self.charts
                .iter()
                .map(|chart| Vec::from_iter(chart.iter().map(label))),
        );
        assert!(
            holds,
            "seed {}: {what}\nafter {:#?}\nwith {charts:?}",
            self.seed, self.log
        );
    }

    fn run(&mut self, shop: &Shop, command: &str, may_fail: bool) -> String {
        self.log.push(command.to_owned());
        let output = shop.run(command).run();
        self.check(output.code == 0 || may_fail, &output);
        output.stdout
    }

    fn step(&mut self, shop: &Shop) {
        let name = self.name.clone();
        let installed = shop.get(&format!("{PACKAGES}/{name}")).is_object();
        let version = self.random.usize(..VERSIONS - usize::from(!installed));
        let choice = self.random.u8(..6);
        if !installed && choice < 3 {
            let live = self.random.usize(..VERSIONS - 1);
            let command = format!(
                "install {name} recipes/{name}-{live}.0.0/files -n {name} --create-namespace --force-conflicts"
            );
            shop.helm(&command).ok();
            self.log.push(format!("helm {command}"));
        }
        let before = self.settle(shop);
        let (mut removed, mut planned) = (false, None);
        let said = match (installed, choice) {
            (false, ..3) => self.run(shop, &format!("adopt {name}@{version}.0.0 --allow-delete --allow-restart --allow-overwrite -y --wait"), false),
            (true, 0) => {
                removed = true;
                self.run(shop, &format!("remove {name} -y --wait"), false)
            }
            // There may be no earlier revision.
            (true, 1) => self.run(shop, &format!("rollback {name} --wait"), true),
            _ => {
                let fails = version == VERSIONS - 1;
                let plan = self.run(shop, &format!("plan {name}@{version}.0.0 --diff"), false);
                planned = Some(plan).filter(|plan| !fails && !plan.contains("no object would change"));
                self.run(shop, &format!("install {name}@{version}.0.0 -y --wait"), fails)
            }
        };
        let after = self.objects(shop);
        let version = shop.row(&name)["version"]
            .as_str()
            .map(|text| text[..1].parse::<usize>().unwrap());
        let own = BTreeSet::from_iter(version.iter().flat_map(|at| &self.charts[*at]).map(label));
        self.nothing_is_lost(&before, &after, &own);
        match removed {
            true => self.the_removal_has_listed_the_rest(&said, &after),
            false => self.the_status_lists_the_rest(shop, planned, &after, &own),
        }
    }

    fn nothing_is_lost(
        &self,
        before: &BTreeMap<String, Value>,
        after: &BTreeMap<String, Value>,
        own: &BTreeSet<String>,
    ) {
        for (label, uid) in before {
            let holds_data = match label.split_once('/').unwrap().0 {
                "StatefulSet" => !own.is_empty(),
                "Secret" | "Deployment" => false,
                "ConfigMap" => label == "ConfigMap/marked",
                _ => true,
            };
            self.check(
                !holds_data || after.get(label) == Some(uid),
                format!("{label} is lost"),
            );
        }
        for (holder, secret, witness) in NEEDS {
            let needed = [holder, secret, witness]
                .iter()
                .all(|label| before.contains_key(*label));
            // A chart may drop a Secret of what it still has, and a later Package knows nothing of an earlier one's.
            let parted = |label| !own.contains(label) && !self.left_behind.contains(label);
            let lost = needed
                && parted(holder)
                && parted(witness)
                && after.get(secret) != before.get(secret);
            self.check(!lost, format!("{secret} is lost"));
        }
    }

    fn the_status_lists_the_rest(
        &mut self,
        shop: &Shop,
        plan: Option<String>,
        after: &BTreeMap<String, Value>,
        own: &BTreeSet<String>,
    ) {
        let kept = kept(shop, &self.name);
        let listed = BTreeSet::from_iter(kept.iter().map(|(object, _)| shown_label(object)));
        self.left_behind
            .retain(|label| after.contains_key(label) && !own.contains(label));
        for label in after.keys() {
            let made = match label.as_str() {
                "PersistentVolumeClaim/base-shard" => true,
                "PersistentVolumeClaim/data-set-0" => own.contains("StatefulSet/set"),
                _ => false,
            };
            let known = made
                || own.contains(label)
                || listed.contains(label)
                || self.left_behind.contains(label);
            self.check(known, format!("{label} is not listed in {listed:?}"));
        }
        for label in &listed {
            self.check(
                after.contains_key(label) && !own.contains(label),
                format!("{label} is listed wrongly"),
            );
        }
        for label in own {
            self.check(after.contains_key(label), format!("{label} is missing"));
        }
        for (object, command) in kept {
            let shown = plan.as_ref().is_none_or(|plan| plan.contains(&command));
            self.check(shown, format!("the plan did not show {object}: {plan:?}"));
        }
    }

    fn the_removal_has_listed_the_rest(&mut self, said: &str, after: &BTreeMap<String, Value>) {
        let lines = Vec::from_iter(said.lines().map(str::trim));
        let listed = Vec::from_iter(
            lines
                .windows(2)
                .filter_map(|pair| Some((pair[0], pair[1].strip_prefix("kubectl delete")?))),
        );
        self.left_behind
            .extend(listed.iter().map(|(object, _)| shown_label(object)));
        for label in after.keys().filter(|label| !label.ends_with("-shard")) {
            self.check(
                self.left_behind.contains(label),
                format!("{label} is not listed in {said}"),
            );
        }
    }
}

#[test]
fn no_sequence_of_operations_loses_data_or_leaves_an_object_unlisted() {
    let seeds = std::env::var("SEEDS").map_or(vec![2, 4, 5, 23], |seeds| {
        let (first, end) = seeds.split_once("..").unwrap();
        Vec::from_iter(first.parse().unwrap()..end.parse().unwrap())
    });
    let mut cases = Vec::from_iter(seeds.into_iter().map(Case::new));
    let shop = shop();
    install_storage(&shop);
    let _operator = shop.operator("--retry-backoff 1h --retry-backoff-max 1h");
    shop.publish(cases.iter().flat_map(Case::products));
    shop.subscribe();
    for batch in cases.chunks_mut(4) {
        std::thread::scope(|scope| {
            for case in batch {
                scope.spawn(|| (0..STEPS).for_each(|_| case.step(&shop)));
            }
        });
    }
}
