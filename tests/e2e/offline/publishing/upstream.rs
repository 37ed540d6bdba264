//! Other people's real files.

use pricelist::fetch::{IndexFiles, Seen};
use pricelist::recipe::Recipe;
use pricelist::resolve::{Catalog, Problem, RepositoryIndex, Request, resolve};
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
fn upstreams_signed_index_verifies_and_each_of_its_packages_has_a_plan() {
    let Some(dir) = harness::shared("upstream-data/kubepkg/index") else {
        return;
    };
    let key = pricelist::publish::read_public_key(&dir.join("kubepkg-recipes.pub")).unwrap();
    let (trust, mut files) = (Trust::Keys(vec![key]), IndexFiles::read_dir(&dir).unwrap());
    let verified = files.verify(&trust, &Seen::default(), None).unwrap();
    assert_eq!(verified.warnings, []);
    let index = verified.index;
    assert_eq!((index.packages.len(), index.entries().count()), (49, 79));
    for (name, entry) in index.entries() {
        assert_eq!(
            entry.spec.digest(),
            entry.digest,
            "{name} {}",
            entry.version
        );
    }
    files.index = [&files.index[..], b"\n"].concat().into();
    assert!(files.verify(&trust, &Seen::default(), None).is_err());

    let catalog = Catalog::new([RepositoryIndex {
        name: "upstream".to_owned(),
        priority: 0,
        index: index.clone(),
    }]);
    for (name, listing) in &index.packages {
        let problem = Problem {
            requests: vec![Request {
                name: name.clone(),
                ..Request::default()
            }],
            ..Problem::default()
        };
        let plan = resolve(&catalog, &problem).unwrap_or_else(|why| panic!("{name}: {why}"));
        let last = plan.steps.last().unwrap();
        assert_eq!((&last.name, &last.spec), (name, &*listing.versions[0].spec));
        for (at, step) in plan.steps.iter().enumerate() {
            let needs = step.spec.variant(&step.variant).unwrap().requirements();
            for need in needs.iter().filter(|need| !need.optional) {
                let constraint = pricelist::Constraint::optional(&need.version).unwrap();
                let is_met = plan.steps[..at].iter().any(|earlier| {
                    earlier.name == need.package && constraint.matches(&earlier.to)
                        || earlier.spec.provides.contains(&need.capability)
                });
                assert!(is_met, "{name}: {} lacks {}", step.name, need.target());
            }
        }
    }

    // An entry that passes values to its requirements.
    let file = std::fs::read(dir.join("passed-values.yaml")).unwrap();
    let (index, warnings) = Index::parse(&file).unwrap();
    assert_eq!((index.entries().count(), warnings), (1, Vec::new()));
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
