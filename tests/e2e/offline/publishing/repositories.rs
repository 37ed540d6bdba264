//! The less usual shapes in which Helm repositories and registries hold charts and images.

use harness::{FileServer, Registry};
use pricelist::Digest;
use pricelist::spec::ChartRef;
use serde_json::{Value, json};

use super::*;

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX_TYPE: &str = "application/vnd.oci.image.index.v1+json";

/// Stores a blob or a manifest of the repository `thing` where a web server will serve it as a registry.
fn put(user: &User, media_type: &str, content: impl ToString) -> Value {
    let content = content.to_string();
    let digest = Digest::of(&content);
    let kind = if [MANIFEST_TYPE, INDEX_TYPE].contains(&media_type) {
        "manifests"
    } else {
        "blobs"
    };
    user.write(format!("web/v2/thing/{kind}/{digest}"), &content);
    json!({"mediaType": media_type, "digest": digest, "size": content.len()})
}

fn manifest(user: &User, layers: &[Value]) -> Value {
    let config = put(user, "application/vnd.oci.image.config.v1+json", "{}");
    json!({"schemaVersion": 2, "mediaType": MANIFEST_TYPE, "config": config, "layers": layers})
}

fn index_of(manifests: &[Value]) -> Value {
    json!({"schemaVersion": 2, "mediaType": INDEX_TYPE, "manifests": manifests})
}

#[test]
fn a_chart_is_found_wherever_helm_finds_it() {
    let user = User::new();
    let server = FileServer::start(user.path("web"));
    let registry = server.url().replace("http", "oci");
    let layer = |media_type, content| manifest(&user, &[put(&user, media_type, content)]);
    let chart_type = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
    let listed = [layer("text/plain", "a note"), layer(chart_type, "listed")];
    for (tag, top) in [
        ("2.0.0", layer(chart_type, "tagged")),
        ("3.0.0_a", layer("application/tar+gzip", "legacy")),
        (
            "4.0.0",
            index_of(&listed.map(|one| put(&user, MANIFEST_TYPE, one))),
        ),
    ] {
        user.write(format!("web/v2/thing/manifests/{tag}"), top.to_string());
    }
    let entry = |version: &str, url: &str| json!({"version": version, "urls": [url]});
    let entries = json!([
        null,
        {"version": ["0.1.0"], "urls": "nowhere"},
        {"version": "1.2.3", "urls": []},
        entry("v1.2.3", "v.tgz"),
        entry("v1.3.0", "v.tgz"),
        entry("1.3.0", "exact.tgz"),
        entry("1.4.0+up2", "up.tgz"),
        entry("2.0.1", &format!("{registry}/thing:2.0.0")),
        entry("3.0.0+a", &format!("{registry}/thing")),
    ]);
    user.write(
        "web/index.yaml",
        json!({"entries": {"thing": entries, "other": 7}}).to_string(),
    );
    for name in ["v", "exact", "up"] {
        user.write(format!("web/{name}.tgz"), name);
    }
    let get = |repository: &str, version: &str| {
        let chart = ChartRef {
            repository: repository.to_owned(),
            name: "thing".to_owned(),
            version: version.to_owned(),
            ..ChartRef::default()
        };
        let fetched = block_on(fetcher(&user, plain_http()).chart(&chart));
        fetched.map_or_else(
            |error| error.to_string(),
            |bytes| String::from_utf8(bytes).unwrap(),
        )
    };
    for (repository, version, content) in [
        (server.url(), "1.2.3", "v"),
        (server.url(), "1.3.0", "exact"),
        (&format!("{}/?token=t", server.url()), "1.4.0", "up"),
        (server.url(), "2.0.1", "tagged"),
        (server.url(), "3.0.0+a", "legacy"),
        (&registry, "4.0.0", "listed"),
    ] {
        assert_eq!(get(repository, version), content);
    }
    assert_says(&get(server.url(), "1.4.0+up3"), "which lists v1.2.3, ");
}

#[test]
fn an_image_with_a_foreign_layer_is_bundled_whole_and_leftovers_are_swept() {
    let user = maintainer();
    let server = FileServer::start(user.path("web"));
    let own = |content| {
        put(
            &user,
            "application/vnd.oci.image.layer.v1.tar+gzip",
            content,
        )
    };
    let foreign = json!({
        "mediaType": "application/vnd.oci.image.layer.nondistributable.v1.tar+gzip",
        "digest": Digest::of("base"), "size": 4, "urls": ["https://base.invalid/layer"],
    });
    let platforms = [
        ("linux", vec![own("linux")]),
        ("windows", vec![foreign, own("windows")]),
    ];
    let children = platforms.map(|(os, layers)| {
        let mut child = put(&user, MANIFEST_TYPE, manifest(&user, &layers));
        child["platform"] = json!({"os": os, "architecture": "amd64"});
        child
    });
    let digest = put(&user, INDEX_TYPE, index_of(&children))["digest"].take();
    let image = format!(
        "{}/thing@{}",
        server.url().trim_start_matches("http://"),
        digest.as_str().unwrap()
    );
    recipe(&user, "demo", "1.0.0", "");
    edit(
        &user,
        RECIPE,
        "  package:\n",
        &format!("  package:\n    images: ['{image}']\n"),
    );
    run(&user, &format!("{PUBLISH} --plain-http")).ok();

    let leftovers = [
        "out/.partial-k1lleD",
        ".cache/assnetes/.partial-k1lleD/blob",
    ];
    let leftovers = leftovers.map(|path| user.write(path, "half"));
    run(
        &user,
        "bundle create --repo site --public-key key.pub --plain-http -o out/all.tar",
    )
    .ok();
    drop(server);
    let mirror = Registry::start(|config| config["validation"] = json!({"disabled": true}));
    let import = format!(
        "bundle import out/all.tar --public-key key.pub --plain-http --mirror oci://{}/m",
        mirror.host()
    );
    run(&user, &import).ok();
    let stored = Vec::from_iter(files_under(&mirror.storage()).into_values());
    assert!(
        ["linux", "windows"]
            .iter()
            .all(|layer| stored.contains(&layer.as_bytes().to_vec()))
    );
    assert!(leftovers.iter().all(|path| !path.exists()));
}
