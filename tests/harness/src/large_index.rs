//! An index of any size.

use pricelist::{Digest, Entry, Index};
use serde_json::json;

/// The text of an index of the packages `p0`, `p1` and so on, about 14 kB each. Each has 20
/// versions, and each version requires three later packages, so `p0` needs them all.
pub fn large_index(packages: usize) -> String {
    let mut index = Index::default();
    for at in 0..packages {
        let name = format!("p{at}");
        let listing = index.packages.entry(name.clone()).or_default();
        for minor in 0..20 {
            let version = format!("1.{minor}.0");
            let needed = [at + 1, at * 2 + 2, at * 3 + 5]
                .map(|other| other.min(packages - 1))
                .into_iter()
                .filter(|other| *other != at);
            let requires = Vec::from_iter(needed.map(|other| json!({"package": format!("p{other}"), "version": format!(">=1.{}.0 <2", minor / 2)})));
            let chart = json!({"repository": format!("oci://registry.invalid/{name}"), "name": name, "version": version, "digest": Digest::of(format!("{name}{version}"))});
            let component = json!({"name": name, "chart": chart, "install": {"namespace": name}});
            let spec = json!({"version": version, "variants": [{"name": "default", "requires": requires, "components": [component]}]});
            listing.insert(Entry::new(serde_json::from_value(spec).unwrap()).unwrap());
        }
    }
    index.to_file()
}
