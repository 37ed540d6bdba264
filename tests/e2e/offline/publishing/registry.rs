use harness::{FileServer, Registry, Reply, tool};
use pricelist::fetch::Credentials;

use super::*;

fn publish(registry: &Registry, recipes: &str) -> String {
    format!(
        "publish {recipes} --to oci://{}/prices --sign-key key.key --plain-http",
        registry.host()
    )
}

fn listed(user: &User, registry: &Registry) -> Vec<String> {
    let seeded = subscribe(
        user,
        &format!("oci://{}/prices", registry.host()),
        plain_http(),
    )
    .unwrap();
    seeded
        .packages
        .into_iter()
        .map(|package| package.name)
        .collect()
}

#[test]
fn a_price_list_lives_wholly_in_a_registry_with_tls_and_a_password() {
    let (user, registry) = (maintainer(), Registry::secured());
    let (url, ca) = (
        format!("oci://{}/prices", registry.host()),
        registry.ca_file().display().to_string(),
    );
    recipe(&user, "demo", "1.0.0+vendor", "");
    with_image(&user, "demo", b"data");
    let command = format!("publish recipes --to {url} --sign-key key.key");
    assert_says(&run(&user, &command).fails(), "--ca-file");
    let command = format!("{command} --ca-file {ca}");
    assert_says(&run(&user, &command).fails(), "docker login");
    user.write(
        ".docker/config.json",
        registry
            .docker_config()
            .replace(Registry::PASSWORD, "a-wrong-one"),
    );
    let refusal = run(&user, &command).fails();
    assert!(
        refusal.contains("was denied") && !refusal.contains("a-wrong-one"),
        "{refusal}"
    );

    user.write(".docker/config.json", r#"{"credsStore": "ours"}"#);
    let answer = format!(
        r#"{{"Username": "{}", "Secret": "{}"}}"#,
        Registry::USER,
        Registry::PASSWORD
    );
    let path = with_program(
        &user,
        "docker-credential-ours",
        &format!("cat >/dev/null; echo '{answer}'"),
    );
    run(&user, &command).env("PATH", path).ok();
    registry.log_in(&user);
    let stored = files_under(&registry.storage());
    let writes = || {
        registry
            .log()
            .lines()
            .filter(|line| line.contains("\"PUT ") || line.contains("\"POST "))
            .count()
    };
    let written = writes();
    assert_says(&run(&user, &command).ok(), "unchanged");
    assert!(written > 0 && writes() == written && stored == files_under(&registry.storage()));

    let credentials = Credentials::default().with_config_json(registry.docker_config());
    let options = Options {
        credentials,
        ca_pems: vec![std::fs::read_to_string(&ca).unwrap()],
        ..Options::default()
    };
    let seeded = subscribe(&user, &url, options).unwrap();
    let image = seeded.packages[0].spec.images[0]
        .parse::<pricelist::image::ImageRef>()
        .unwrap();
    assert_eq!(
        image.name(),
        format!("{}/prices/demo/images/app", registry.host())
    );
    assert!(seeded.missing_images.is_empty());

    let chart = format!("{url}/demo/demo");
    let login = [
        "--username",
        Registry::USER,
        "--password",
        Registry::PASSWORD,
    ];
    user.helm(
        &[
            &[
                "pull",
                &chart,
                "--version",
                "1.0.0+vendor-1",
                "--ca-file",
                &ca,
                "--untar",
            ],
            &login[..],
        ]
        .concat(),
    )
    .ok();
    assert_says(&user.helm(&["template", "./demo"]).ok(), &image.to_string());
    user.write("certs/ca.crt", std::fs::read(&ca).unwrap());
    let (from, login) = (
        format!("docker://{}:1.0.0_vendor", image.name()),
        format!("{}:{}", Registry::USER, Registry::PASSWORD),
    );
    user.command(
        tool("skopeo", "skopeo"),
        &[
            "--insecure-policy",
            "copy",
            "--src-cert-dir=certs",
            "--src-creds",
            &login,
            &from,
            "dir:copy",
        ],
    )
    .ok();
    assert_eq!(
        Some(pricelist::Digest::of(
            std::fs::read(user.path("copy/manifest.json")).unwrap()
        )),
        image.digest
    );

    with_image(&user, "demo", b"other data");
    assert_says(&run(&user, &command).fails(), "package.images[0] was");
}

#[test]
fn a_registry_that_hands_out_tokens_gets_asked_for_the_right_scope() {
    let scopes = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let heard = scopes.clone();
    let tokens = FileServer::answering(move |request| {
        heard.lock().unwrap().push(format!(
            "{:?} {}",
            request.headers().get("authorization"),
            request.uri()
        ));
        Reply::new(r#"{"token": "t"}"#.into())
    });
    let registry = Registry::start(|config| {
        config["auth"] = serde_json::json!({"silly": {"realm": tokens.url(), "service": "test"}})
    });
    let user = maintainer();
    registry.log_in(&user);
    recipe(&user, "demo", "1.0.0", "");
    run(&user, &publish(&registry, "recipes")).ok();
    assert_eq!(listed(&user, &registry), ["demo"]);
    let scopes = scopes.lock().unwrap().join("\n");
    assert_says(
        &scopes,
        "Some(\"Basic bWFpbnRhaW5lcjpvcGVuLXNlc2FtZQ==\") /?service=test&scope=repository%3Aprices%2Fdemo%2Fdemo%3Apull",
    );
}

#[test]
fn publishers_at_once_and_one_that_dies_lose_no_version() {
    let (user, registry) = (maintainer(), Registry::plain());
    let names = ["a", "b", "c", "d", "e", "f"];
    names
        .iter()
        .for_each(|name| recipe(&user, name, "1.0.0", ""));
    run(&user, &publish(&registry, "recipes/a")).ok();
    let latest = registry
        .storage()
        .join("docker/registry/v2/repositories/prices/index/_manifests/tags/latest/current/link");
    let first = std::fs::read(&latest).unwrap();
    for mut publisher in Vec::from_iter(
        names[1..5]
            .iter()
            .map(|name| run(&user, &publish(&registry, &format!("recipes/{name}"))).spawn()),
    ) {
        assert!(publisher.wait().success(), "{}", publisher.log());
    }
    assert_eq!(listed(&user, &registry), names[..5]);

    // What a slow publisher leaves if it moves `latest` last, and dies before it looks again.
    std::fs::write(&latest, first).unwrap();
    run(&user, &publish(&registry, "recipes/f")).ok();
    assert_eq!(listed(&user, &registry), names);

    let yank = format!(
        "yank b@1.0.0 --from oci://{}/prices --sign-key key.key --plain-http",
        registry.host()
    );
    run(&user, &format!("{yank} --reason broken")).ok();
    run(&user, &publish(&registry, "recipes")).ok();
    assert_eq!(listed(&user, &registry), ["a", "c", "d", "e", "f"]);
    run(&user, &format!("{yank} --undo")).ok();
    run(&user, &publish(&registry, "recipes")).ok();
    assert_eq!(listed(&user, &registry), names);
}

#[test]
fn a_teams_signature_on_a_built_file_reaches_the_index_and_relocation_moves_charts() {
    let (user, registry) = (maintainer(), Registry::plain());
    recipe(&user, "demo", "1.0.0", "");
    for line in [
        "repo keygen team",
        "trust root new --root-key key.pub --index-key key.pub --delegate team=d* --delegate-key team=team.pub",
        "trust sign root.yaml --key key.key",
        &format!(
            "build recipes --registry {}/old --plain-http",
            registry.host()
        ),
    ] {
        run(&user, line).ok();
    }
    let write_index =
        "repo index dist -o site/index.yaml --merge --root root.yaml --sign-key key.key";
    let sbom = || run(&user, "sbom demo --repo site --root-key key.pub");
    assert_says(
        &run(&user, write_index).run().stderr,
        "demo 1.0.0 lacks signatures from team",
    );
    assert_says(&sbom().fails(), "no repository lists demo");
    run(&user, "trust sign dist/demo-1.0.0-1.yaml --key team.key").ok();
    run(&user, write_index).ok();
    assert_says(&sbom().ok(), "/old/demo");
    run(
        &user,
        &format!(
            "{write_index} --sign-key team.key --relocate oci://{0}/old=oci://{0}/new",
            registry.host()
        ),
    )
    .ok();
    assert_says(&sbom().ok(), "/new/demo");
}

#[test]
fn build_push_and_index_publish_step_by_step() {
    let (user, registry) = (maintainer(), Registry::plain());
    recipe(&user, "demo", "1.0.0", "");
    let build = format!(
        "build recipes/demo --registry oci://{}/charts",
        registry.host()
    );
    assert_says(&run(&user, &build).fails(), "--plain-http-registry");
    let build = format!("{build} --plain-http-registry {}", registry.host());
    for _ in 0..2 {
        assert_eq!(run(&user, &build).ok(), "dist/demo-1.0.0-1.yaml\n");
    }
    let write_index =
        "repo index dist -o site/index.yaml --plain-http --merge --verify --sign-key key.key";
    run(&user, write_index).ok();
    edit(
        &user,
        "recipes/demo/manifests/greeting.yaml",
        "hello",
        "goodbye",
    );
    assert_says(&run(&user, &build).fails(), "Set `build: 2`");
    edit(
        &user,
        "dist/demo-1.0.0-1.yaml",
        "namespace: demo",
        "namespace: moved",
    );
    assert_says(
        &run(&user, write_index).fails(),
        r#"was "demo", and is now "moved""#,
    );

    let tree = run(
        &user,
        &format!(
            "push recipes/demo/manifests oci://{}/trees/demo:1 --plain-http",
            registry.host()
        ),
    )
    .ok();
    let source = |url: &str| {
        let spec = format!(
            "{{version: 2.0.0, sourceRef: {{kind: OCIArtifact, url: '{url}'}}, variants: [{{name: default}}]}}"
        );
        user.write("dist/demo-1.0.0-1.yaml", format!("apiVersion: kubepkg.dev/v1\nkind: PackageSource\nmetadata: {{name: demo}}\nspec: {spec}"));
    };
    source(tree.split('@').next().unwrap());
    assert_says(&run(&user, write_index).fails(), "must be pinned");
    source(tree.trim());
    assert_says(&run(&user, write_index).ok(), "versions: 2");
    subscribe(&user, &site(&user), plain_http()).unwrap();
    let files = block_on(fetcher(&user, plain_http()).tree(tree.trim())).unwrap();
    assert_says(str::from_utf8(&files["greeting.yaml"]).unwrap(), "goodbye");
}
