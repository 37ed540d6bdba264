//! Other people's real files.

use pricelist::recipe::Recipe;
use signing::{RootChain, SignedRoot};

use super::*;

#[test]
fn upstreams_recipes_parse() {
    let Some(recipes) = harness::shared("upstream-data/kubepkg/recipes") else {
        return;
    };
    let found = Vec::from_iter(
        Recipe::find(&recipes)
            .unwrap()
            .iter()
            .map(|recipe| format!("{} {}", recipe.name(), recipe.version())),
    );
    assert_eq!(
        found,
        [
            "cert-manager 1.21.2",
            "gateway-api 1.6.1",
            "kubevirt 1.9.0",
            "virtualization 1.0.0"
        ]
    );
}

#[test]
fn upstreams_signed_root_verifies_and_is_written_back_alike() {
    let Some(dir) = harness::shared("upstream-data/kubepkg/derived") else {
        return;
    };
    let file = std::fs::read_to_string(dir.join("root.yaml")).unwrap();
    let root = SignedRoot::parse(file.as_bytes()).unwrap();
    assert_eq!(
        root.signed.message(),
        std::fs::read(dir.join("root.canonical.json")).unwrap()
    );
    assert_eq!(root.to_file(), file);
    let keys = root.signed.keys_of(&root.signed.roles.root.keyids);
    RootChain::start(file.as_bytes(), &keys, 2)
        .unwrap()
        .current(None, "2027-01-01T00:00:00Z".parse().unwrap())
        .unwrap();
    assert!(RootChain::start(file.replace("02:38:19Z", "02:38:20Z").as_bytes(), &keys, 2).is_err());
}

#[test]
fn cloudnative_pg_becomes_a_package_from_its_url_and_later_from_the_cache_alone() {
    let Some(dir) = harness::shared("upstream-data/cloudnative-pg") else {
        return;
    };
    let (user, server) = (maintainer(), harness::FileServer::start(dir));
    run(
        &user,
        &format!(
            "init recipes/cnpg --manifest {}/cnpg-1.30.0.yaml --version 1.30.0 --no-images",
            server.url()
        ),
    )
    .ok();
    assert_says(
        &std::fs::read_to_string(user.path("recipes/cnpg/recipe.yaml")).unwrap(),
        "namespace: cnpg-system",
    );
    let refusal = run(&user, &format!("{PUBLISH} --offline --cache-dir empty")).fails();
    assert_says(&refusal, "cnpg: source download-1:");
    assert_says(&refusal, "add --skip cnpg");
    assert_says(
        &run(&user, "validate recipes --offline").ok(),
        "(objects: 26, CRDs: 11)",
    );
    run(&user, &format!("{PUBLISH} --offline")).ok();
    assert_eq!(server.requests().len(), 1);
}
