//! Verifying, parsing and resolving an index, in this process.

use std::path::Path;

use pricelist::fetch::{IndexFiles, Seen};
use pricelist::resolve::{Catalog, Problem, Request, Supplier, resolve};
use signing::{PrivateKey, Signatures, Trust};

use super::{ROUNDS, report, timed};

pub fn index(_: &Path) {
    let key = [PrivateKey::generate().unwrap()];
    let trust = Trust::Keys(vec![key[0].public()]);
    let indexes = [100, 1000].map(|packages| {
        let index = harness::large_index(packages).into_bytes();
        let signature = Some(Signatures::of(&index, &key).to_file().into_bytes());
        (
            packages,
            IndexFiles {
                index,
                signature,
                ..IndexFiles::default()
            },
        )
    });
    let measure = |(packages, files): &(usize, IndexFiles)| {
        timed(|| {
            let index = files.verify(&trust, &Seen::default(), None).unwrap().index;
            let catalog = Catalog::new([Supplier {
                name: "large".to_owned(),
                priority: 0,
                index,
            }]);
            let requests = vec![Request {
                name: "p0".to_owned(),
                ..Request::default()
            }];
            assert_eq!(
                resolve(
                    &catalog,
                    &Problem {
                        requests,
                        ..Problem::default()
                    }
                )
                .unwrap()
                .steps
                .len(),
                *packages
            );
        })
    };
    let rounds = Vec::from_iter((0..ROUNDS).map(|_| indexes.each_ref().map(measure)));
    let work = format!(
        "Verify, parse and resolve an index (the larger has {} MB)",
        indexes[1].1.index.len() / 1_000_000
    );
    report(&work, ["100 packages", "1,000 packages"], &rounds);
}
