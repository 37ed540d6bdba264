//! Packages of ConfigMaps.

use std::path::Path;
use std::time::Duration;

use harness::{Process, Product, Proxy, Shop, config_map};
use serde_json::Value;

use super::{
    ROUNDS, create_namespace, in_parallel, profiled, report, static_chart, stocked, timed,
};

/// The controller's defaults.
const REQUESTS_AT_ONCE: usize = 16;
const PACKAGES_AT_ONCE: usize = 4;

fn objects(count: usize, first: &str) -> Vec<Value> {
    let text = |at| {
        if at == 0 {
            first.to_owned()
        } else {
            format!("the text of number {at}")
        }
    };
    (0..count)
        .map(|at| config_map(&format!("map-{at}"), &text(at)))
        .collect()
}

fn apply(shop: &Shop, namespace: &str, object: &Value, query: &str) {
    let name = object["metadata"]["name"].as_str().unwrap();
    let path = format!(
        "/api/v1/namespaces/{namespace}/configmaps/{name}?fieldManager=bare&fieldValidation=Ignore{query}"
    );
    shop.request("PATCH", &path, "application/apply-patch+yaml", object)
        .unwrap();
}

pub fn config_maps(ctl: &Path) {
    let (first, second) = (objects(500, "one"), objects(500, "two"));
    let versions = |round| {
        let product = |version, objects: &[Value]| {
            Product::new(&format!("ours-{round}"), version).objects(objects.to_vec())
        };
        [product("1.0.0", &first), product("2.0.0", &second)]
    };
    let (shop, operator) = stocked(ctl, (0..=ROUNDS).flat_map(versions).collect());
    static_chart(&shop, "first", &first);
    static_chart(&shop, "second", &second);
    let (mut installs, mut upgrades) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        let [ours, helm, bare] = ["ours", "helm", "bare"].map(|name| format!("{name}-{round}"));
        [&ours, &helm, &bare]
            .iter()
            .for_each(|name| create_namespace(&shop, name));
        let floor = |query| {
            timed(|| {
                in_parallel(REQUESTS_AT_ONCE, &first, |object| {
                    apply(&shop, &bare, object, query)
                })
            })
        };
        installs.push([
            profiled(&shop, &operator, || {
                shop.run(&format!("install {ours}@1.0.0 -y --wait")).ok()
            }),
            timed(|| shop.helm(&format!("install maps ./first -n {helm}")).ok()),
            floor("&dryRun=All"),
            floor(""),
        ]);
        upgrades.push([
            timed(|| shop.run(&format!("install {ours}@2.0.0 -y --wait")).ok()),
            timed(|| shop.helm(&format!("upgrade maps ./second -n {helm}")).ok()),
            timed(|| apply(&shop, &bare, &second[0], "")),
        ]);
    }
    report(
        "Install 500 ConfigMaps",
        ["kubepkg", "Helm", "bare API, dry runs", "bare API, writes"],
        &installs,
    );
    let ratios = installs
        .iter()
        .map(|round| round[1].div_duration_f64(round[0]));
    println!(
        "  Helm's time over ours in each round: {:.1?}",
        Vec::from_iter(ratios)
    );
    report(
        "Upgrade them with one changed",
        ["kubepkg", "Helm", "bare API"],
        &upgrades,
    );

    drop(operator);
    let proxy = Proxy::start(&shop.cluster);
    shop.user.write("proxy", proxy.kubeconfig());
    let _operator = shop.operator("--kubeconfig proxy");
    shop.run(&format!("install ours-{ROUNDS}@1.0.0 -y --wait"))
        .ok();
    proxy.count(None);
    shop.run(&format!("install ours-{ROUNDS}@2.0.0 -y --wait"))
        .ok();
    println!(
        "  ConfigMaps written: {}",
        proxy
            .writes()
            .iter()
            .filter(|write| write.contains("/configmaps/"))
            .count()
    );
}

/// The API server's processor time for a diff of one change among many objects, and for the upgrade.
pub fn diff(ctl: &Path) {
    let version = |at| {
        Product::new("large", &format!("{at}.0.0")).objects(objects(3000, &format!("text {at}")))
    };
    let (shop, _operator) = stocked(ctl, (0..=ROUNDS).map(version).collect());
    shop.run("install large@0.0.0 -y --wait").ok();
    let cost = |words: String| {
        std::thread::sleep(Duration::from_secs(1));
        let before = shop.cluster.api_server().processor_time();
        shop.run(&words).ok();
        shop.cluster.api_server().processor_time() - before
    };
    let rounds = Vec::from_iter((1..=ROUNDS).map(|at| {
        let diff = cost(format!("plan large@{at}.0.0 --diff"));
        [cost(format!("install large@{at}.0.0 -y --wait")), diff]
    }));
    report(
        "The API server's time for one change among 3,000 objects",
        ["the upgrade", "plan --diff"],
        &rounds,
    );
}

pub fn many(ctl: &Path) {
    const ROUNDS: usize = 3;
    let five = objects(5, "one");
    let names =
        |kind: &str, round| Vec::from_iter((0..50).map(|at| format!("{kind}-{round}-{at}")));
    let products = (0..ROUNDS)
        .flat_map(|round| names("ours", round))
        .map(|name| Product::new(&name, "1.0.0").objects(objects(5, &name)));
    let (shop, operator) = stocked(ctl, products.collect());
    static_chart(&shop, "five", &five);
    let mut rounds = Vec::new();
    for round in 0..ROUNDS {
        let [ours, looped, parallel, bare] =
            ["ours", "loop", "parallel", "bare"].map(|kind| names(kind, round));
        [&ours, &looped, &parallel, &bare]
            .into_iter()
            .flatten()
            .for_each(|name| create_namespace(&shop, name));
        let helm = |name: &String| drop(shop.helm(&format!("install five ./five -n {name}")).ok());
        rounds.push([
            profiled(&shop, &operator, || {
                shop.run(&format!("install {} -y --wait", ours.join(" ")))
                    .ok()
            }),
            timed(|| looped.iter().for_each(helm)),
            timed(|| in_parallel(PACKAGES_AT_ONCE, &parallel, helm)),
            timed(|| {
                in_parallel(REQUESTS_AT_ONCE, &bare, |name| {
                    five.iter()
                        .for_each(|object| apply(&shop, name, object, ""))
                })
            }),
        ]);
    }
    report(
        "Install 50 packages of 5 objects",
        [
            "kubepkg",
            "Helm in a loop",
            "Helm, four at a time",
            "bare API, writes",
        ],
        &rounds,
    );
}

/// A cluster that offers this many packages of five objects, all for one namespace.
fn crowd(ctl: &Path, count: usize) -> (Vec<String>, Shop, Process) {
    let names = Vec::from_iter((0..count).map(|at| format!("p{at}")));
    let product = |name: &String| {
        let objects = (0..5).map(|at| config_map(&format!("{name}-{at}"), name));
        Product::new(name, "1.0.0")
            .objects(objects)
            .install("namespace", "default".into())
    };
    let (shop, operator) = stocked(ctl, names.iter().map(product).collect());
    (names, shop, operator)
}

pub fn scale(ctl: &Path) {
    let measure = |count| {
        let (names, shop, operator) = crowd(ctl, count);
        let all = |verb| {
            timed(|| {
                shop.run(&format!("{verb} {} -y --wait", names.join(" ")))
                    .ok()
            })
        };
        let idle = operator.processor_time();
        [
            all("install"),
            operator.processor_time() - idle,
            all("remove"),
        ]
    };
    let rounds = [(); 3].map(|()| [measure(100), measure(1000)]);
    let sizes = ["100 packages", "1,000 packages"];
    let works = [
        "Install",
        "The controller's processor time for that",
        "Remove",
    ];
    for (at, work) in works.into_iter().enumerate() {
        report(work, sizes, &rounds.map(|round| round.map(|size| size[at])));
    }
    let large = rounds.map(|[_, [install, _, remove]]| [install, remove]);
    report("1,000 packages", ["install", "remove"], &large);
}

pub fn idle(ctl: &Path) {
    const QUIET: Duration = Duration::from_secs(15);
    let (names, shop, operator) = crowd(ctl, 1000);
    let took = timed(|| {
        shop.run(&format!("install {} -y --wait", names.join(" ")))
            .ok()
    });
    println!("A controller with 1,000 Ready packages of 5 objects");
    println!(
        "  after installing them in {took:.0?}: {} MiB resident",
        operator.mebibytes("VmRSS")
    );
    drop(operator);

    let proxy = Proxy::start(&shop.cluster);
    shop.user.write("proxy", proxy.kubeconfig());
    let operator = shop.operator("--kubeconfig proxy --leader-elect");
    let last = "/api/v1/namespaces/default/configmaps/p999-4";
    shop.delete(last);
    let took = timed(|| shop.until(last, "/data/value", "p999".into()));
    shop.until(
        "/apis/kubepkg.dev/v1/packages/p999",
        "/status/lastRepair/message",
        "ConfigMap default/p999-4 was deleted".into(),
    );
    println!("  from a restart to the first repair: {took:.1?}");
    proxy.count(None);
    std::thread::sleep(QUIET);
    let (lease, others): (Vec<_>, Vec<_>) = proxy
        .writes()
        .into_iter()
        .partition(|write| write.contains("/leases/"));
    println!(
        "  idle: {} MiB resident, {} of them the program's file; in {QUIET:?}, {} writes of its lease and {} others",
        operator.mebibytes("VmRSS"),
        operator.mebibytes("RssFile"),
        lease.len(),
        others.len()
    );
}
