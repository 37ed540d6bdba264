//! Packages made of other people's charts and images.

use harness::{FileServer, Registry, tool};
use pricelist::image::ImageRef;
use serde_json::json;

use super::*;

/// Puts an image into the registry, and returns its pinned name.
fn vendor_image(user: &User, registry: &Registry) -> ImageRef {
    recipe(user, "vendor", "1.0.0", "");
    with_image(user, "vendor", b"theirs");
    let file = run(
        user,
        &format!(
            "build recipes/vendor --registry {} --plain-http",
            registry.host()
        ),
    )
    .ok();
    std::fs::remove_dir_all(user.path("recipes/vendor")).unwrap();
    std::fs::remove_dir_all(user.path(".cache/assnetes/blobs")).unwrap();
    let source: serde_json::Value =
        userfiles::yaml::from_str(&std::fs::read_to_string(user.path(file.trim())).unwrap())
            .unwrap();
    source["spec"]["images"][0]
        .as_str()
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn a_helm_chart_becomes_a_package_with_its_images_pinned_and_carried() {
    let (user, registry) = (maintainer(), Registry::plain());
    let image = vendor_image(&user, &registry);
    user.write(
        "theirs/Chart.yaml",
        "apiVersion: v2\nname: theirs\nversion: 2.1.0\nappVersion: 1.1\ndescription: 'A: b'\n",
    );
    user.write(
        "theirs/values.yaml",
        format!("image: {}:1.0.0\n", image.name()),
    );
    user.write("theirs/crds/crd.yaml", CRD);
    user.write("theirs/templates/pod.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{image: '{{ .Values.image }}'}]}}");
    user.helm(&["package", "theirs", "-d", "web"]).ok();
    user.helm(&["repo", "index", "web"]).ok();
    let server = FileServer::start(user.path("web"));
    let init = |version| {
        run(
            &user,
            &format!(
                "init recipes/demo --chart {}/theirs@{version} --plain-http",
                server.url()
            ),
        )
    };
    assert_says(&init("2.0.0").fails(), "which lists 2.1.0");
    assert!(!user.path("recipes/demo").exists());
    init("2.1.0").ok();
    assert_says(&init("2.1.0").fails(), "has a recipe.yaml already");
    assert_eq!(
        run(&user, "validate recipes").ok(),
        "demo 2.1.0 is valid (objects: 2, CRDs: 1)\n"
    );
    assert_eq!(
        userfiles::yaml::from_str::<serde_json::Value>(
            &run(&user, "images recipes/demo --plain-http").ok()
        )
        .unwrap()["images"][0],
        image.to_string()
    );

    assert_says(
        &run(&user, &format!("{PUBLISH} --offline")).run().stderr,
        "demo: an image is not carried along",
    );
    let offline = || {
        subscribe(
            &user,
            &site(&user),
            Options {
                offline: true,
                ..Options::default()
            },
        )
        .unwrap()
    };
    assert_eq!(offline().missing_images.len(), 1);
    run(&user, &format!("{PUBLISH} --plain-http")).ok();
    assert_eq!(
        (
            offline().missing_images.len(),
            offline().index.index.packages["demo"].description.as_str()
        ),
        (0, "A: b")
    );
    assert_says(
        &chart_files(&user, "demo/demo-2.1.0-1.tgz")["Chart.yaml"],
        "appVersion: \"1.1\"",
    );

    edit(
        &user,
        RECIPE,
        "      from:",
        &format!("      values: {{image: '{}:2'}}\n      from:", image.name()),
    );
    assert_says(&run(&user, "validate recipes").fails(), ":2 is not pinned");
}

#[test]
fn an_image_with_only_a_tag_is_pinned_when_its_registry_answers() {
    let (user, registry) = (maintainer(), Registry::plain());
    let image = vendor_image(&user, &registry);
    let loose = format!("{}:1.0.0", image.name());
    recipe(&user, "demo", "1.0.0", "");
    edit(
        &user,
        RECIPE,
        "  package:\n",
        &format!("  package:\n    images: ['{loose}']\n"),
    );
    assert_says(
        &run(&user, &format!("{PUBLISH} --offline")).run().stderr,
        "stays without a digest",
    );
    assert_eq!(
        subscribe(&user, &site(&user), plain_http())
            .unwrap()
            .missing_images
            .len(),
        1
    );
    assert_says(
        &run(
            &user,
            "bundle create --repo site --public-key key.pub --plain-http",
        )
        .fails(),
        "--allow-unpinned-images",
    );
    assert_says(
        &run(&user, "validate recipes --plain-http").fails(),
        "has no digest",
    );
    run(&user, &format!("{PUBLISH} --plain-http --next-build")).ok();
    assert_eq!(
        index(&user, "site").packages["demo"].versions[0]
            .spec
            .images,
        [image.to_string()]
    );
}

#[test]
fn helm_checks_the_signature_of_a_chart_source() {
    let user = maintainer();
    for (name, content) in
        files_under(&harness::repository().join("tests/e2e/offline/publishing/signed-chart"))
    {
        user.write(Path::new("web").join(name), content);
    }
    user.helm(&["repo", "index", "web"]).ok();
    let server = FileServer::start(user.path("web"));
    run(
        &user,
        &format!("init recipes/demo --chart {}/signed@1.0.0", server.url()),
    )
    .ok();
    user.write(
        "recipes/demo/keys.gpg",
        std::fs::read(user.path("web/keyring.gpg")).unwrap(),
    );
    edit(
        &user,
        RECIPE,
        "  package:\n",
        "  verify: {charts: [{sources: [chart], keyring: keys.gpg}]}\n  package:\n",
    );
    run(&user, PUBLISH).ok();
    edit(
        &user,
        "web/signed-1.0.0.tgz.prov",
        "name: signed",
        "name: forged",
    );
    assert_says(
        &run(&user, PUBLISH).fails(),
        "verifying source chart failed",
    );
}

#[test]
fn cosign_checks_the_signature_of_a_pinned_image() {
    let (user, registry) = (maintainer(), Registry::plain());
    let image = vendor_image(&user, &registry);
    // Whatever cosign would ask of Sigstore's servers ends here.
    let wall = FileServer::start(user.path("nothing"));
    let walled = |command: Run| {
        command
            .env("HTTPS_PROXY", wall.url())
            .env("HTTP_PROXY", wall.url())
            .env("COSIGN_PASSWORD", "")
    };
    let cosign = |line: &str| {
        walled(user.command(tool("cosign", "cosign"), &Vec::from_iter(line.split(' ')))).ok()
    };
    cosign("generate-key-pair");
    recipe(&user, "demo", "1.0.0", "");
    user.write(
        "recipes/demo/cosign.pub",
        std::fs::read(user.path("cosign.pub")).unwrap(),
    );
    let verify = "verify: {images: [{repositories: ['*/vendor/*'], key: cosign.pub, ignoreTransparencyLog: true}]}";
    edit(
        &user,
        RECIPE,
        "  package:\n",
        &format!("  {verify}\n  package:\n    images: ['{image}']\n"),
    );
    let publish = || walled(run(&user, &format!("{PUBLISH} --plain-http")));
    assert_says(&publish().fails(), "no signatures found");
    cosign(&format!(
        "sign --key=cosign.key --yes --use-signing-config=false --new-bundle-format=false --tlog-upload=false --allow-http-registry {image}"
    ));
    publish().ok();
    edit(&user, RECIPE, "*/vendor/*", "*/vendr/*");
    assert_says(&publish().fails(), "nothing would be verified");
}

#[test]
fn an_image_for_several_platforms_is_baked_for_one_and_mirrored_whole() {
    let (user, registry) = (maintainer(), Registry::plain());
    let fetcher = fetcher(&user, plain_http());
    let put = |media_type: &str, content: serde_json::Value| {
        let bytes = content.to_string();
        let (media_type, digest) = (
            format!("application/vnd.oci.image.{media_type}.v1+json"),
            fetcher.cache().put(bytes.as_bytes()).unwrap(),
        );
        json!({"mediaType": media_type, "digest": digest, "size": bytes.len()})
    };
    let platforms = ["amd64", "arm64"].map(|architecture| {
        let config = put("config", json!({"architecture": architecture}));
        let mut manifest = put(
            "manifest",
            json!({"schemaVersion": 2, "config": config, "layers": []}),
        );
        manifest["platform"] = json!({"os": "linux", "architecture": architecture});
        manifest
    });
    let top = put("index", json!({"schemaVersion": 2, "manifests": platforms}));
    let name = format!(
        "{}/both:1@{}",
        registry.host(),
        top["digest"].as_str().unwrap()
    );
    let reference: ImageRef = name.parse().unwrap();
    block_on(async {
        fetcher
            .push_image(&fetcher.whole_image(&reference).await?, &reference)
            .await
    })
    .unwrap();

    recipe(&user, "demo", "1.0.0", "");
    edit(
        &user,
        RECIPE,
        "  package:\n",
        &format!("  package:\n    images: ['{name}']\n"),
    );
    run(&user, &format!("{PUBLISH} --plain-http")).ok();
    assert_eq!(files_under(&user.path("site/blobs")).len(), 3);
    run(
        &user,
        "bundle create --repo site --public-key key.pub --plain-http",
    )
    .ok();
    drop(registry);
    let mirror = Registry::plain();
    run(
        &user,
        &format!(
            "bundle import bundle.tar --public-key key.pub --plain-http --mirror {}",
            mirror.host()
        ),
    )
    .ok();
    let mirrored = Options {
        mirror: Some(mirror.host().into()),
        ..plain_http()
    };
    let stranger = User::new();
    let copy = block_on(super::fetcher(&stranger, mirrored).whole_image(&reference));
    assert_eq!(copy.unwrap().parts().count(), 5);
}
