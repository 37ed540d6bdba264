use cluster::object::Key;

use super::*;

fn record(release: &str, names: &[&str]) -> Record {
    let manifest = |name: &&str| Manifest {
        key: Key::new("", "ConfigMap", "n", name),
        version: "v1".to_owned(),
        digest: 0,
        origin: Origin::Template,
        body: RawValue::NULL.to_owned(),
    };
    let part = Part {
        release: Release {
            namespace: "n".to_owned(),
            name: release.to_owned(),
        },
        objects: names.iter().map(manifest).collect(),
        ..Part::default()
    };
    Record {
        parts: vec![part],
        ..Record::default()
    }
}

fn leftovers(record: &Record) -> Vec<&str> {
    record
        .leftovers
        .iter()
        .map(|entry| &*entry.key.name)
        .collect()
}

#[test]
fn what_was_found_is_spared_until_a_revision_with_it_is_applied() {
    let mut adopting = record("theirs", &["found", "new"]);
    adopting
        .found
        .objects
        .insert(Key::new("", "ConfigMap", "n", "found"));
    adopting.found.releases = adopting.releases();
    let after = |previous: &Record, applied| {
        let mut next = record("ours", &[]);
        next.succeed(previous, applied);
        next
    };
    let disposition = |next: Record| {
        let spared = Vec::from_iter(next.leftovers.iter().map(|entry| entry.spared));
        (spared, next.leftover_releases.len())
    };
    assert_eq!(disposition(after(&adopting, false)), (vec![true, false], 0));
    assert_eq!(disposition(after(&adopting, true)), (vec![false, false], 1));

    // At the next attempt they bear the package's marks already.
    let mut again = record("theirs", &["found", "new"]);
    again.succeed(&after(&adopting, false), true);
    assert_eq!(disposition(after(&again, false)), (vec![true, false], 0));
}

#[test]
fn neither_an_object_whose_scope_was_unknown_nor_its_own_namespace_is_pruned() {
    let mut next = record("a", &["kept"]);
    next.parts[0].objects[0].key = Key::crd("kept");
    let misplaced = Key {
        namespace: "n".to_owned(),
        ..Key::crd("kept")
    };
    let [home, other] = ["n", "other"].map(|name| Key::new("", "Namespace", "", name));
    let entries = [misplaced, home, other.clone()].map(|key| Entry::new(key, "v1".to_owned(), 0));
    next.inherit(entries.into(), []);
    assert_eq!(leftovers(&next).len(), 3);
    assert_eq!(
        next.prunable(&crate::small_discovery()),
        [Entry::new(other, "v1".to_owned(), 0)]
    );
}

#[test]
fn leftovers_pass_through_failed_revisions_and_end_at_an_applied_one() {
    let mut second = record("new", &["b", "c"]);
    second.succeed(&record("old", &["a", "b"]), true);
    assert_eq!(leftovers(&second), ["a"]);

    let mut after_failure = record("new", &["d"]);
    after_failure.succeed(&second, false);
    assert_eq!(leftovers(&after_failure), ["a", "b", "c"]);
    assert_eq!(after_failure.releases().len(), 2);

    let mut after_success = record("new", &["d"]);
    after_success.succeed(&second, true);
    assert_eq!(leftovers(&after_success), ["b", "c"]);
    assert_eq!(after_success.releases().len(), 1);
}
