use harness::{FileServer, Registry};

use super::*;

#[test]
fn a_bundle_carries_a_package_with_all_it_needs_to_a_mirror() {
    let (user, receiver, mirror) = (maintainer(), maintainer(), Registry::plain());
    let server = FileServer::start(user.path("site"));
    recipe(&user, "app", "1.0.0", "{package: base, version: ^1}");
    recipe(&user, "base", "1.2.0", "");
    recipe(&user, "unrelated", "1.0.0", "");
    with_image(&user, "base", b"data");
    run(&user, &format!("{PUBLISH} --base-url {}", server.url())).ok();
    let selection = format!("app --repo main={} --public-key key.pub", server.url());
    let create = |file: &str| run(&user, &format!("bundle create {selection} -o {file}")).ok();
    let table = "NAME   VERSION   BUILD   REPOSITORY   IMAGES\nbase   1.2.0     1       main         1\napp    1.0.0     1       main         0\n";
    assert_eq!([create("old.tar"), create("again.tar")], [table, table]);
    assert!(
        std::fs::read(user.path("old.tar")).unwrap()
            == std::fs::read(user.path("again.tar")).unwrap()
    );

    let sbom: serde_json::Value =
        serde_json::from_str(&run(&user, &format!("sbom {selection}")).ok()).unwrap();
    let kinds = Vec::from_iter(
        sbom["components"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| one["type"].as_str().unwrap()),
    );
    assert_eq!(
        kinds,
        ["file", "file", "container", "application", "application"]
    );
    assert_eq!(
        sbom["dependencies"][1]["dependsOn"][1],
        "package:base@1.2.0-1"
    );

    run(&user, "publish --renew --to site --sign-key key.key").ok();
    create("new.tar");
    drop(server);
    for name in ["old.tar", "new.tar"] {
        receiver.write(name, std::fs::read(user.path(name)).unwrap());
    }
    let import = |file: &str| {
        run(
            &receiver,
            &format!(
                "bundle import {file} --mirror oci://{}/all --plain-http --public-key key.pub --node-config hosts",
                mirror.host()
            ),
        )
    };
    assert_says(
        &import("new.tar").fails(),
        "repository main: the signature does not match",
    );
    assert_says(
        &run(&receiver, "bundle inspect new.tar").fails(),
        "--public-key",
    );
    receiver.write("key.pub", std::fs::read(user.path("key.pub")).unwrap());
    assert_eq!(
        run(&receiver, "bundle inspect new.tar --public-key key.pub").ok(),
        table
    );

    let whole = std::fs::read(user.path("new.tar")).unwrap();
    let changed = |needle: &[u8]| {
        let at = whole
            .windows(needle.len())
            .position(|window| window == needle)
            .unwrap()
            + needle.len()
            - 1;
        [&whole[..at], &[whole[at] ^ 1], &whole[at + 1..]].concat()
    };
    for (damaged, cause) in [
        (changed(b"\x1f\x8b\x08\x00\x00"), "has the digest"),
        (changed(b"RepositoryIndex"), "the signature does not match"),
        (
            changed(b"  repository: main\n  version: 1.2.0"),
            "which no verified index in it has",
        ),
        (whole[..whole.len() - 2048].to_vec(), "incomplete"),
        (b"<html>".repeat(200), "is not a bundle"),
    ] {
        receiver.write("damaged.tar", damaged);
        assert_says(&import("damaged.tar").fails(), cause);
    }
    assert!(
        !mirror.storage().exists(),
        "a refused bundle pushed something"
    );

    assert_eq!(import("new.tar").ok(), table);
    assert_says(
        &import("old.tar").run().stderr,
        "the mirror has a newer index of main, which stays",
    );
    let hosts =
        std::fs::read_to_string(receiver.path("hosts/pricelist.invalid/hosts.toml")).unwrap();
    assert_says(
        &hosts,
        &format!(
            "[host.\"http://{}/v2/all/pricelist.invalid\"]",
            mirror.host()
        ),
    );
    let fetcher = fetcher(
        &receiver,
        Options {
            mirror: Some(format!("oci://{}/all", mirror.host())),
            ..plain_http()
        },
    );
    let (url, wanted) = (
        format!("oci://{}/all/repositories/main", mirror.host()),
        Wanted {
            variant: None,
            packages: vec!["app".into()],
            ignore: vec![],
        },
    );
    let seeded = block_on(pricelist::seed::seed(
        &fetcher,
        &url,
        &trust_in(&user, "key.pub"),
        jiff::Timestamp::now(),
        &wanted,
        &receiver.path("seed"),
    ));
    assert_eq!(seeded.unwrap().packages.len(), 2);
    assert_eq!(
        files_under(&receiver.path("seed/blobs")).len(),
        6,
        "two charts, and an image of four parts"
    );
}
