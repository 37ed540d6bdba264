//! The package manager beside Helm, on one API server, taking turns.
//!
//! Helm gets a local chart and does not wait; we fetch a signed index and the chart, and our time
//! runs until the command has seen the package Ready.

mod charts;
mod fleet;
mod index;
mod parity;
mod plain;

use std::path::Path;
use std::time::{Duration, Instant};

use harness::{Process, Product, Shop};
use serde_json::Value;

pub use self::charts::{cloudnative_pg, templated, waiting};
pub use self::fleet::fleet;
pub use self::index::index;
pub use self::parity::parity;
pub use self::plain::{config_maps, diff, idle, many, scale};

const ROUNDS: usize = 5;

fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

/// The time of `work`. It prints how much of the processor the API server and the controller took.
fn profiled<T>(shop: &Shop, operator: &Process, work: impl FnOnce() -> T) -> Duration {
    let used = || [shop.cluster.api_server(), operator].map(Process::processor_time);
    let (before, time, after) = (used(), timed(work), used());
    let [server, own] = [0, 1].map(|at| after[at] - before[at]);
    println!("  in {time:.2?}: {server:.2?} of the API server, {own:.2?} of the controller");
    time
}

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64()
}

/// Prints the medians of each series, and how many times longer than the first each takes.
fn report<const N: usize>(work: &str, names: [&str; N], rounds: &[[Duration; N]]) {
    let medians: [f64; N] =
        std::array::from_fn(|at| median(rounds.iter().map(|round| round[at]).collect()));
    println!("{work}");
    for (name, seconds) in names.iter().zip(medians) {
        println!(
            "  {name:<36} {:>7.0} ms  {:>5.1}×",
            seconds * 1e3,
            seconds / medians[0]
        );
    }
}

/// A cluster whose controller offers these products, with a cache that has none of their charts.
fn stocked(ctl: &Path, products: Vec<Product>) -> (Shop, Process) {
    let shop = Shop::start(ctl.with_file_name("kubepkg"), "kubepkg.dev");
    shop.publish(products);
    shop.subscribe();
    let operator = shop.operator("--cache-dir controller-cache");
    shop.refresh();
    (shop, operator)
}

/// A chart whose one template is these objects as they are.
fn static_chart(shop: &Shop, folder: &str, objects: &[Value]) {
    shop.user.write(
        format!("{folder}/Chart.yaml"),
        "apiVersion: v2\nname: static\nversion: 1.0.0\n",
    );
    let documents: String = objects
        .iter()
        .map(|object| format!("---\n{}", userfiles::yaml::value_to_string(object)))
        .collect();
    shop.user
        .write(format!("{folder}/templates/objects.yaml"), documents);
}

fn create_namespace(shop: &Shop, name: &str) {
    shop.create(
        "/api/v1/namespaces",
        &serde_json::json!({"metadata": {"name": name}}),
    );
}

/// Calls `work` for every item, from this many threads.
fn in_parallel<T: Sync>(threads: usize, items: &[T], work: impl Fn(&T) + Sync) {
    std::thread::scope(|scope| {
        for share in items.chunks(items.len().div_ceil(threads)) {
            scope.spawn(|| share.iter().for_each(&work));
        }
    });
}
