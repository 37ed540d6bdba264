//! Someone who writes recipes and publishes them.

use harness::{Run, User};

use crate::Programs;

pub const PUBLISH: &str = "publish recipes --to site --sign-key key.key";
pub const MANIFEST: &str =
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: greeting}\ndata: {text: \"{{ hello }}\"}\n";

/// A user with the key pair `key`.
pub fn maintainer() -> User {
    let user = User::new();
    run(&user, "repo keygen key").ok();
    user
}

/// `kubepkg` with arguments that have no spaces in them.
pub fn run(user: &User, line: &str) -> Run {
    user.kubepkg(&Vec::from_iter(line.split_whitespace()))
}

/// Writes `recipes/<name>`: one ConfigMap, and `requires` as the variant's requirements.
pub fn recipe(user: &User, name: &str, version: &str, requires: &str) {
    let text = format!(
        "kind: Recipe\nmetadata: {{name: {name}}}\nspec:\n  version: {version}\n  build: 1\n  \
         sources: {{files: {{dir: manifests}}}}\n  charts: {{{name}: {{from: [files]}}}}\n  \
         package:\n    variants:\n    - name: default\n      requires: [{requires}]\n      \
         components: [{{name: main, path: {name}, install: {{namespace: {name}}}}}]\n"
    );
    user.write(format!("recipes/{name}/recipe.yaml"), text);
    user.write(format!("recipes/{name}/manifests/greeting.yaml"), MANIFEST);
}

/// Gives a recipe an image of one file, and a Pod that names it.
pub fn with_image(user: &User, name: &str, content: &[u8]) {
    user.write(
        format!("recipes/{name}/images.yaml"),
        "images:\n  app:\n    layers: [{dir: files, to: /srv}]\n",
    );
    user.write(format!("recipes/{name}/files/data"), content);
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: app}\nspec:\n  containers:\n  - name: app\n    image: $(image:app)\n";
    user.write(format!("recipes/{name}/manifests/pod.yaml"), pod);
}

#[track_caller]
pub fn edit(user: &User, path: &str, from: &str, to: &str) {
    let text = std::fs::read_to_string(user.path(path)).unwrap();
    assert!(text.contains(from), "{path} lacks {from}");
    user.write(path, text.replace(from, to));
}

#[track_caller]
pub fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}
