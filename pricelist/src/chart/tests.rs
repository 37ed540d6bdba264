use super::*;
use crate::archive::pack;

fn files(files: &[(&str, &str)]) -> Files {
    Files::from_iter((files.iter()).map(|(path, text)| ((*path).into(), (*text).into())))
}

fn published(chart: &str, name: &str) -> Files {
    let mut files = files(&[(CHART_FILE, chart)]);
    carry_identity(&mut files, name).unwrap();
    let described = crate::recipe::described(&files, "other", "1.4.0-1").unwrap();
    set_metadata(&mut files, &described);
    files
}

#[test]
fn a_published_chart_is_loaded_under_its_own_name_and_version() {
    for (chart, name, seen) in [
        (
            "{name: pg, version: v1.4.0+b, annotations: {a: b}}",
            "",
            json!({"name": "pg", "version": "v1.4.0+b", "annotations": {"a": "b"}}),
        ),
        (
            "\u{feff}{name: 2048, version: 1.10}",
            "",
            json!({"name": "2048", "version": "1.10"}),
        ),
        (
            "{name: pg, version: '@VERSION@'}",
            "db",
            json!({"name": "db", "version": "1.4.0-1"}),
        ),
        ("{}", "", json!({"name": "other", "version": "1.4.0-1"})),
    ] {
        let mut once = published(chart, name);
        assert_eq!(metadata(&once).unwrap()["name"], "other");
        let loaded = load(once.clone()).unwrap();
        assert_eq!(loaded.metadata, seen);
        assert_eq!(metadata(&loaded.files).unwrap(), seen);
        carry_identity(&mut once, "").unwrap();
        assert_eq!(load(once).unwrap().metadata, seen, "published twice");
    }
}

#[test]
fn every_declared_dependency_must_be_among_the_subcharts() {
    let declaring = "{name: app, dependencies: [{name: db, alias: main, condition: never}]}";
    let db = "{name: db, dependencies: [{name: common}]}";
    for (more, complaint) in [
        (vec![], "depends on db"),
        (vec![("charts/_db/Chart.yaml", db)], "depends on db"),
        (vec![("charts/db/Chart.yaml", "name: x")], "depends on db"),
        (
            vec![("requirements.yaml", "dependencies: [{name: cache}]")],
            "depends on cache,",
        ),
        (
            vec![("charts/db-1.tgz", "version https://git-lfs")],
            "charts/db-1.tgz cannot be read",
        ),
        (vec![("charts/db/values.yaml", "")], "Chart.yaml is missing"),
        (vec![(CHART_FILE, "type: library")], "library chart"),
    ] {
        let chart = files(&[vec![(CHART_FILE, declaring)], more].concat());
        let error = load(chart).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
    let mut chart = files(&[
        (CHART_FILE, declaring),
        ("charts/.gitkeep", ""),
        ("charts/any.tgz.prov", ""),
    ]);
    let packed = pack(&files(&[(CHART_FILE, db)]), "db/").unwrap();
    chart.insert("charts/any.tgz".into(), packed);
    let loaded = load(chart).unwrap();
    assert_eq!(loaded.subcharts.len(), 1);
    assert_eq!(
        Vec::from_iter(loaded.warnings.iter().map(ToString::to_string)),
        ["charts/any.tgz depends on common, which its own charts/ folder lacks"]
    );
}

#[test]
fn the_documents_of_a_values_file_are_merged() {
    let chart = files(&[("v", "a: {b: 1, c: 1}\n---\n---\na: {c: null}\n")]);
    assert_eq!(
        values(&chart, "v").unwrap(),
        json!({"a": {"b": 1, "c": null}})
    );
}

#[test]
fn rules_that_helm_cannot_use_are_refused() {
    for (rules, complaint) in [
        ("[a", "the rule [a"),
        ("*.md\n!README.md", "leaves out Chart.yaml"),
    ] {
        let error = Ignore::of_chart(rules.as_bytes()).err().unwrap();
        assert!(error.to_string().contains(complaint), "{error}");
        assert!(
            !Ignore::of_manifests(rules.as_bytes())
                .unwrap()
                .drops("a.yaml")
        );
    }
}
