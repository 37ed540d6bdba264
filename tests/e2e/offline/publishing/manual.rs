//! The commands of docs/reference/publishing.md, as they stand there.

use harness::Registry;

use super::*;
use crate::manual::Page;

#[test]
fn the_manuals_commands_and_its_workflow_run() {
    let (user, registry) = (User::new(), Registry::secured());
    registry.log_in(&user);
    let page =
        Page::read("docs/reference/publishing.md").replace("registry.example.org", registry.host());
    let shell =
        |script: &str| crate::manual::shell(&user, script).env("SSL_CERT_FILE", registry.ca_file());
    let scripts = page.texts("sh");
    assert!(scripts.len() >= 8);
    scripts.iter().for_each(|script| _ = shell(script).ok());

    let yaml = Vec::from_iter(
        page.texts("yaml")
            .iter()
            .map(|text| userfiles::yaml::from_str::<serde_json::Value>(text).unwrap()),
    );
    let steps = yaml
        .iter()
        .find_map(|file| file["jobs"]["publish"]["steps"].as_array())
        .unwrap();
    let signing = steps
        .iter()
        .find(|step| step["env"]["SIGNING_KEY"].is_string())
        .unwrap();
    let key = std::fs::read_to_string(user.path("ci.key")).unwrap();
    shell(signing["run"].as_str().unwrap())
        .env("SIGNING_KEY", key)
        .ok();
    assert!(index(&user, "pages").packages.contains_key("hello"));

    // The reference examples are read by the real parser.
    let example = |start: &str| {
        page.texts("yaml")
            .into_iter()
            .find(|text| text.contains(start))
            .unwrap()
    };
    user.write("example/recipe.yaml", example("kind: Recipe"));
    user.write("example/images.yaml", example("layers:"));
    pricelist::recipe::Recipe::load(&user.path("example")).unwrap();
}
