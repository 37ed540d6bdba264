//! The flags that upstream kubepkg's scripts use.

use harness::Registry;
use serde_json::{Value, json};

use super::*;

#[test]
fn upstreams_flags_do_what_they_do_there() {
    let (user, registry) = (maintainer(), Registry::plain());
    let (host, read) = (registry.host(), |path: &str| {
        std::fs::read_to_string(user.path(path)).unwrap()
    });
    run(&user, "init recipes/demo --description Greetings").ok();
    assert_says(&read("recipes/demo/recipe.yaml"), "Greetings");
    assert_says(&run(&user, "build recipes/demo").ok(), "demo 0.1.0 builds");
    assert!(!user.path("dist").exists());

    let push = format!(
        "push recipes/demo/manifests oci://{host}/tree:1 --plain-http --source https://example.org/git --revision abc"
    );
    run(&user, &push).ok();
    let mut stored = files_under(&registry.storage()).into_values();
    let manifest = stored.find_map(|bytes| {
        serde_json::from_slice::<Value>(&bytes)
            .ok()
            .filter(|one| one["layers"].is_array())
    });
    let notes = &manifest.unwrap()["annotations"];
    assert_eq!(
        [
            &notes["org.opencontainers.image.source"],
            &notes["org.opencontainers.image.revision"]
        ],
        ["https://example.org/git", "abc"]
    );

    recipe(&user, "app", "1.0.0", "");
    with_image(&user, "app", b"data");
    run(&user, PUBLISH).ok();
    let create = "bundle create app --repo site --public-key key.pub --variant";
    assert_says(&run(&user, &format!("{create} absent")).fails(), "absent");
    run(&user, &format!("{create} default")).ok();
    let import = format!(
        "bundle import bundle.tar --mirror oci://{host}/all --plain-http --public-key key.pub --allow-unpinned-images"
    );
    user.write("file", "");
    assert_says(
        &run(&user, &format!("{import} --work-dir file/work")).fails(),
        "file",
    );
    run(
        &user,
        &format!("{import} --work-dir work --node-config nodes"),
    )
    .ok();
    let patch: Value = userfiles::yaml::from_str(&read("nodes/talos-patch.yaml")).unwrap();
    assert_eq!(
        patch["machine"]["registries"]["mirrors"]["pricelist.invalid"],
        json!({"endpoints": [format!("http://{host}/v2/all/pricelist.invalid")], "overridePath": true})
    );

    assert_says(
        &run(&user, "operator --backend flux").fails(),
        "kubepkg render",
    );
}
