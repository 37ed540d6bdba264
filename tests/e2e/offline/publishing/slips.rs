//! A maintainer's mistakes leak nothing, lose nothing, and can be undone.

use super::*;

#[test]
fn a_secret_in_the_wrong_place_is_neither_shown_nor_published() {
    let user = maintainer();
    recipe(&user, "demo", "1.0.0", "");
    let key = std::fs::read_to_string(user.path("key.key")).unwrap();
    let joined = format!("--sign-key={key}");
    for (command, advice) in [
        (
            user.kubepkg(&["publish", "recipes", "--to", "site", "--sign-key-env", &key]),
            "the name of its file",
        ),
        (
            user.kubepkg(&["publish", "recipes", "--to", "site", &joined]),
            "the name of its file",
        ),
        (
            user.ctl(&["опубликовать", "recipes", "--ключ-подписи", &key]),
            "имя его файла",
        ),
    ] {
        let said = command.fails();
        assert_says(&said, advice);
        assert!(!said.contains(key.lines().nth(1).unwrap()));
    }
    for line in [
        &format!("{PUBLISH} --base-url https://:sesame@prices.invalid"),
        "sbom demo --public-key key.pub --repo htps://prices.invalid/?token=sesame",
        "sbom demo --public-key key.pub --repo htps://me:sesame?@prices.invalid",
    ] {
        let said = run(&user, line).fails();
        assert!(
            said.contains("https://") && !said.contains("sesame"),
            "{said}"
        );
    }
    assert!(!user.path("site").exists());
}

#[test]
fn a_date_in_the_future_is_reported_and_a_renewal_takes_it_back() {
    let user = maintainer();
    recipe(&user, "demo", "1.0.0", "");
    let next_year = jiff::Timestamp::now().as_second() + 365 * 86_400;
    let wrong = run(&user, PUBLISH).env("SOURCE_DATE_EPOCH", next_year.to_string());
    assert_says(&wrong.run().stderr, "in the future");
    recipe(&user, "demo", "1.0.1", "");
    assert_says(&run(&user, PUBLISH).run().stderr, "publish --renew");
    let fetch = || subscribe(&user, &site(&user), Options::default()).map(drop);
    assert_says(&fetch().unwrap_err(), "in the future");

    let renew = || run(&user, "publish --renew --to site --sign-key key.key");
    renew().ok();
    fetch().unwrap();
    let mended = index(&user, "site");
    assert_eq!(mended.entries().count(), 2);
    renew().env("SOURCE_DATE_EPOCH", "1000").ok();
    assert!(index(&user, "site").generated > mended.generated);
}

#[test]
fn publishing_again_names_the_build_that_has_the_content_and_says_if_it_is_withdrawn() {
    let user = maintainer();
    recipe(&user, "demo", "1.0.0", "");
    assert_says(&run(&user, PUBLISH).run().stderr, "--public-key key.pub");
    let manifest = "recipes/demo/manifests/greeting.yaml";
    edit(&user, manifest, "hello", "goodbye");
    let next_build = || run(&user, &format!("{PUBLISH} --next-build"));
    next_build().ok();
    assert_says(&run(&user, PUBLISH).fails(), "Set `build: 2`");
    run(
        &user,
        "yank demo@1.0.0 --from site --reason bad --sign-key key.key",
    )
    .ok();
    assert_says(&next_build().run().stderr, "build 2 stays withdrawn");
    edit(&user, manifest, "goodbye", "again");
    assert_says(&run(&user, PUBLISH).fails(), "Set `build: 3`");
}

#[test]
fn an_index_written_without_merge_keeps_withdrawals_and_refuses_changed_content() {
    let user = maintainer();
    for version in ["1.0.0", "2.0.0"] {
        user.write(
            format!("dist/{version}.yaml"),
            format!("apiVersion: kubepkg.dev/v1\nkind: PackageSource\nmetadata: {{name: demo}}\nspec: {{version: {version}, variants: [{{name: default}}]}}"),
        );
    }
    let write = || {
        run(
            &user,
            "repo index dist -o site/index.yaml --sign-key key.key",
        )
    };
    write().ok();
    run(
        &user,
        "yank demo@2.0.0 --from site --reason bad --sign-key key.key",
    )
    .ok();
    std::fs::remove_file(user.path("dist/1.0.0.yaml")).unwrap();
    let refusal = write().fails();
    assert_says(&refusal, "demo 1.0.0 build 0");
    assert_says(&refusal, "--prune");
    assert_says(&write().arg("--merge=elsewhere.yaml").fails(), "--prune");
    assert_eq!(index(&user, "site").entries().count(), 2);
    let pruned = write().arg("--prune").run().stderr;
    assert_says(&pruned, "no longer listed: demo 1.0.0");
    let written = index(&user, "site");
    let marks = written.entries().map(|(_, entry)| entry.yanked.as_deref());
    assert_eq!(Vec::from_iter(marks), [Some("bad")]);
    edit(&user, "site/index.yaml", "yanked: bad", "yanked: forged");
    assert_says(&write().fails(), "its yanks cannot be believed");
    run(&user, "trust sign site/index.yaml --key key.key").ok();
    write().ok();
    edit(&user, "dist/2.0.0.yaml", "default", "other");
    assert_says(&write().fails(), "already published with other content");
    user.write("site/index.yaml", "<<<<<<< HEAD");
    assert_says(&write().fails(), "all that it holds");
}

#[test]
fn a_signing_key_inside_a_chart_is_not_published() {
    let user = maintainer();
    recipe(&user, "demo", "1.0.0", "");
    user.write(
        "recipes/demo/manifests/Chart.yaml",
        "apiVersion: v2\nname: demo\nversion: 1.0.0\n",
    );
    user.write(
        "recipes/demo/manifests/ci.key",
        std::fs::read(user.path("key.key")).unwrap(),
    );
    assert_says(&run(&user, PUBLISH).fails(), "ci.key holds the signing key");
    assert!(files_under(&user.path("site")).is_empty());
}

#[test]
fn a_signing_key_inside_an_image_is_not_published() {
    let user = maintainer();
    recipe(&user, "demo", "1.0.0", "");
    with_image(&user, "demo", b"data");
    let key = std::fs::read(user.path("key.key")).unwrap();
    user.write("recipes/demo/files/.ci", key);
    let said = run(&user, PUBLISH).fails();
    assert_says(&said, "image app");
    assert_says(&said, ".ci holds the signing key");
    assert!(files_under(&user.path("site")).is_empty());
    edit(
        &user,
        "recipes/demo/images.yaml",
        "to: /srv",
        "to: /srv, exclude: [.ci]",
    );
    run(&user, PUBLISH).ok();
}

#[test]
fn a_manifest_that_is_left_out_for_its_name_is_reported() {
    let user = maintainer();
    recipe(&user, "demo", "1.0.0", "");
    user.write("recipes/demo/manifests/OLD.YAML", MANIFEST);
    user.write(
        "recipes/demo/manifests/more.json",
        r#"{"apiVersion": "v1"}"#,
    );
    user.write("recipes/demo/manifests/package.json", "{}");
    let said = run(&user, PUBLISH).run().stderr;
    assert_says(&said, "OLD.YAML is left out");
    assert_says(&said, "more.json is left out");
    assert!(!said.contains("package.json"), "{said}");
}
