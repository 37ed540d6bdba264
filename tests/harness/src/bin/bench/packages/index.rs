//! Verifying, parsing and resolving an index, in this process.

use std::path::Path;
use std::sync::Arc;

use pricelist::fetch::{IndexFiles, Seen};
use pricelist::resolve::{
    Catalog, Plan, Problem, RepositoryIndex, Request, Unsatisfiable, resolve,
};
use pricelist::{Entry, Index};
use serde_json::{Value, json};
use signing::{PrivateKey, Signatures, Trust};

use super::{ROUNDS, report, timed};

pub fn index(_: &Path) {
    oversized_yaml();
    signed_index();
    chain();
    pigeonholes();
}

fn plan(index: Arc<Index>) -> Result<Plan, Unsatisfiable> {
    let catalog = Catalog::new([RepositoryIndex {
        name: "large".to_owned(),
        priority: 0,
        index,
    }]);
    let problem = Problem {
        requests: vec![Request {
            name: "p0".to_owned(),
            ..Request::default()
        }],
        ..Problem::default()
    };
    resolve(&catalog, &problem)
}

/// From each package's name, major version and requirements.
fn index_of(versions: impl Iterator<Item = (String, usize, Vec<Value>)>) -> Arc<Index> {
    let mut index = Index::default();
    for (name, major, requires) in versions {
        let spec = json!({"version": format!("{major}.0.0"), "variants": [{"name": "default", "requires": requires}]});
        let entry = Entry::new(serde_json::from_value(spec).unwrap()).unwrap();
        index.packages.entry(name).or_default().insert(entry);
    }
    Arc::new(index)
}

fn chain() {
    let chains = [1000, 10_000].map(|length| {
        index_of((0..length).map(|at| {
            let next = (at + 1 < length).then(|| json!({"package": format!("p{}", at + 1)}));
            (format!("p{at}"), 1, Vec::from_iter(next))
        }))
    });
    let measure = |index: &Arc<Index>| {
        timed(|| {
            assert_eq!(
                plan(index.clone()).unwrap().steps.len(),
                index.packages.len()
            )
        })
    };
    let rounds = Vec::from_iter((0..ROUNDS).map(|_| chains.each_ref().map(measure)));
    report(
        "Resolve a chain",
        ["1,000 packages", "10,000 packages"],
        &rounds,
    );
}

/// Version `h` of each of 12 packages needs its own version of the `h`th of 11 others.
fn pigeonholes() {
    let all = Vec::from_iter((1..=12).map(|i| json!({"package": format!("p{i}")})));
    let pairs = (1..=12).flat_map(|i| (1..=11).map(move |h| (i, h)));
    let versions = pairs.flat_map(|(i, h)| {
        let hole = json!({"package": format!("h{h}"), "version": format!("{i}.0.0")});
        [
            (format!("p{i}"), h, vec![hole]),
            (format!("h{h}"), i, Vec::new()),
        ]
    });
    let index = index_of(versions.chain([("p0".to_owned(), 1, all)]));
    let rounds = Vec::from_iter((0..ROUNDS).map(|_| [timed(|| plan(index.clone()).unwrap_err())]));
    report(
        "Refuse what no search can settle",
        ["12 packages in 11 places"],
        &rounds,
    );
}

fn oversized_yaml() {
    println!("Refuse 14 MB of YAML that is past the limits (peak resident memory)");
    for (name, item) in [("values", "0,"), ("maps", "{a: b},"), ("anchors", "&a,")] {
        // This resets the peak.
        std::fs::write("/proc/self/clear_refs", "5").unwrap();
        let text = format!("[{}]", item.repeat(14_000_000 / item.len()));
        userfiles::yaml::documents(&text).unwrap_err();
        let peak = harness::mebibytes(std::process::id(), "VmHWM");
        println!("  too many {name:<27} {peak:>7} MiB");
    }
}

fn signed_index() {
    let key = [PrivateKey::generate().unwrap()];
    let trust = Trust::Keys(vec![key[0].public()]);
    let indexes = [100, 1000].map(|packages| {
        let index = harness::large_index(packages).into_bytes();
        let signature = Some(Signatures::of(&index, &key).to_file().into_bytes());
        (
            packages,
            IndexFiles {
                index: index.into(),
                signature,
                ..IndexFiles::default()
            },
        )
    });
    let measure = |(packages, files): &(usize, IndexFiles)| {
        timed(|| {
            let index = files.verify(&trust, &Seen::default(), None).unwrap().index;
            assert_eq!(plan(index).unwrap().steps.len(), *packages);
        })
    };
    let rounds = Vec::from_iter((0..ROUNDS).map(|_| indexes.each_ref().map(measure)));
    let work = format!(
        "Verify, parse and resolve an index (the larger has {} MB)",
        indexes[1].1.index.len() / 1_000_000
    );
    report(&work, ["100 packages", "1,000 packages"], &rounds);
}
