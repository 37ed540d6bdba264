//! The commands of docs/reference/gitops.md. The soak gives their output to the tools themselves.

use super::*;
use crate::manual::Page;

#[test]
fn a_package_is_rendered_for_each_tool() {
    let user = User::new();
    run(&user, "repo keygen ci").ok();
    run(&user, "init recipes/hello").ok();
    let publish = "publish recipes --to site --sign-key ci.key";
    run(&user, publish).ok();
    assert_says(
        &run(&user, "render hello --repo site --public-key ci.pub").fails(),
        "--base-url",
    );
    std::fs::remove_dir_all(user.path("site")).unwrap();
    run(
        &user,
        &format!("{publish} --base-url https://example.org/prices"),
    )
    .ok();
    for script in Page::read("docs/reference/gitops.md").texts("sh") {
        crate::manual::shell(&user, script).ok();
    }
    for (file, line) in [
        ("flux.yaml", "kind: HelmRelease"),
        ("applications.yaml", "kind: Application"),
        ("helmfile.yaml", "chart: repo1/hello"),
    ] {
        let text = std::fs::read_to_string(user.path(file)).unwrap();
        assert_says(&text, line);
        assert_says(&text, "https://example.org/prices/charts/hello");
    }
}
