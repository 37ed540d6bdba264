use harness::FileServer;
use pricelist::Digest;
use pricelist::archive::{Files, pack};

use super::*;

#[test]
fn every_edit_of_a_chart_applies_in_order() {
    let user = maintainer();
    let server = FileServer::start(user.path("web"));
    let release = format!(
        "# licence\n---\n{CRD}--- # next\napiVersion: v1\nkind: Namespace\nmetadata: {{name: demo}}\n---\n{MANIFEST}"
    );
    let tgz = pack(
        &Files::from([
            ("deploy/all.yml".into(), release.into()),
            ("README.md".into(), vec![]),
        ]),
        "v1/",
    )
    .unwrap();
    user.write("web/v1.tar.gz", &tgz);
    recipe(&user, "demo", "1.0.0", "");
    let utf16 = "\u{feff}apiVersion: v1\r\nkind: Secret\r\nmetadata: {name: s} # пароль\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes);
    user.write(
        "recipes/demo/manifests/greeting.yaml",
        Vec::from_iter(utf16),
    );
    user.write("recipes/demo/manifests/.greeting.yaml.swp.yaml", "junk");
    user.write("recipes/demo/over/values.schema.json", "{}");
    let sources = format!(
        "{{web: {{url: '{}/v1.tar.gz', sha256: {}, path: v1/deploy}}, made: {{plugin: echo, with: {{a: 'yes'}}}}, files:",
        server.url(),
        Digest::of(tgz).hex()
    );
    edit(&user, RECIPE, "{files:", &sources);
    let chart = "[web, files, made], exclude: [{kind: Namespace}], patches: [{name: greeting, merge: {data: {text: null, }}, ops: [{op: add, path: /data/mode, value: '0755'}]}], \
                 crdsDir: true, values: {size: 2}, overlay: over, steps: [{plugin: stamp}]";
    edit(&user, RECIPE, "[files]", chart);
    assert_says(
        &run(&user, PUBLISH).fails(),
        "kubepkg-source-echo is not installed",
    );
    with_program(
        &user,
        "kubepkg-source-echo",
        r#"printf '{apiVersion: v1, kind: ConfigMap, data: %s}' "$(cat)" > "$KUBEPKG_OUT/out.yaml""#,
    );
    let path = with_program(
        &user,
        "kubepkg-step-stamp",
        r#"cd "$KUBEPKG_CHART" && mv values.schema.json "$KUBEPKG_PACKAGE-$KUBEPKG_VERSION""#,
    );
    run(&user, PUBLISH).env("PATH", &path).ok();
    let mut files = chart_files(&user, "demo/demo-1.0.0-1.tgz");
    files.remove("templates/manifests.yaml").unwrap();
    let expected = [
        (
            "Chart.yaml",
            "apiVersion: v2\nname: demo\ntype: application\nversion: 1.0.0-1\n",
        ),
        ("crds/0000-all.yml", CRD),
        ("demo-1.0.0", "{}"),
        (
            "manifests/0000-all.yml",
            "apiVersion: v1\ndata:\n  mode: \"0755\"\nkind: ConfigMap\nmetadata:\n  name: greeting\n",
        ),
        (
            "manifests/0001-greeting.yaml",
            "apiVersion: v1\r\nkind: Secret\r\nmetadata: {name: s} # пароль\r\n",
        ),
        (
            "manifests/0002-out.yaml",
            r#"{apiVersion: v1, kind: ConfigMap, data: {"a":"yes"}}"#,
        ),
        ("values.yaml", "size: 2\n"),
    ];
    assert_eq!(
        Vec::from_iter(
            files
                .iter()
                .map(|(path, text)| (path.as_str(), text.as_str()))
        ),
        expected
    );
    assert_says(
        &run(&user, "validate recipes").env("PATH", path).fails(),
        "ships the CRD things.example.org, which `crds` does not list",
    );
}

#[test]
fn a_faulty_recipe_is_told_where_and_publishes_nothing() {
    let user = maintainer();
    let server = FileServer::answering(|_| harness::Reply::new(MANIFEST.into()));
    let download = format!(
        "{{url: '{}/a.yaml', sha256: '{}'}}",
        server.url(),
        "0".repeat(64)
    );
    user.write("recipes/outside/a.yaml", MANIFEST);
    let manifest = "recipes/demo/manifests/greeting.yaml";
    for (file, from, to, message) in [
        (
            RECIPE,
            "build:",
            "biuld:",
            "recipe.yaml: line 5: unknown field `biuld`; did you mean `build`?",
        ),
        (RECIPE, "1.0.0", "1.0", "line 4: \"1.0\" is not a version"),
        (
            RECIPE,
            "{name: demo}",
            "{name: Демо}",
            "cannot name a package",
        ),
        (
            RECIPE,
            "[files]",
            "[fles]",
            "there is no source named \"fles\"; did you mean files?",
        ),
        (
            RECIPE,
            "[files]",
            "[files], patches: [{kind: Job}]",
            "the patch for Job matches nothing",
        ),
        (
            RECIPE,
            "[files]",
            "[files], patches: [{name: greeting, ops: [{op: remove, path: /spec}]}]",
            "the patch of ConfigMap greeting: ",
        ),
        (
            RECIPE,
            "dir: manifests",
            "dir: ../outside",
            "../outside leads outside",
        ),
        (
            RECIPE,
            "{dir: manifests}",
            &download,
            "was changed or damaged",
        ),
        (
            RECIPE,
            "requires: []",
            "requires: [{package: b, version: '>=1.0.0+2'}]",
            "which matching ignores",
        ),
        (
            RECIPE,
            "  package:\n",
            "  package:\n    images: [nginx:1]\n",
            "must be written in full",
        ),
        (
            manifest,
            "\"}\n",
            "\"}\n---\na: b: c\n",
            "greeting.yaml: line 6:",
        ),
        (manifest, "kind: ConfigMap\n", "", "not a Kubernetes object"),
        (
            manifest,
            "hello",
            "$(image:app)",
            "images.yaml has no image named \"app\"",
        ),
    ] {
        recipe(&user, "demo", "1.0.0", "");
        edit(&user, file, from, to);
        assert_says(&run(&user, PUBLISH).fails(), message);
    }
    recipe(&user, "demo", "1.0.0", "");
    std::os::unix::fs::symlink(
        user.path("recipes/outside/a.yaml"),
        user.path("recipes/demo/manifests/link.yaml"),
    )
    .unwrap();
    assert_says(&run(&user, PUBLISH).fails(), "leads outside");
    assert!(!user.path("site/index.yaml").exists());
}

#[test]
fn a_slip_in_a_recipe_is_explained_in_russian_down_to_its_cause() {
    let user = maintainer();
    for (from, to, message) in [
        (
            "1.0.0",
            "1.0",
            "строка 4: \"1.0\" — не версия; пишите так: 1.2.3",
        ),
        (
            "[files]",
            "[fles]",
            "чарт demo: нет источника с именем \"fles\"; может быть, «files»?",
        ),
        (
            "dir: manifests",
            "dir: absent",
            "absent»: нет такого файла или папки",
        ),
    ] {
        recipe(&user, "demo", "1.0.0", "");
        edit(&user, RECIPE, from, to);
        let publish = user.ctl(&["опубликовать", "recipes", "--куда", "site"]);
        assert_says(&publish.fails(), message);
    }
}

#[test]
fn an_image_holds_the_chosen_files_with_plain_modes() {
    let user = maintainer();
    recipe(&user, "demo", "1.0.0", "");
    ["bin/run", "bin/run.md", "doc/a"]
        .iter()
        .for_each(|name| _ = user.write(format!("recipes/demo/files/{name}"), name));
    let layers = "[{dir: files, include: [bin], exclude: ['**/*.md'], executable: ['bin/*'], to: /usr}, {links: {/run: usr/bin/run}}]";
    user.write(
        "recipes/demo/images.yaml",
        format!(
            "images: {{app: {{layers: {layers}, entrypoint: [/run], env: {{N: 1}}, user: 65534}}}}"
        ),
    );
    run(&user, PUBLISH).ok();
    let blob = |digest: Digest| user.path("site/blobs/sha256").join(digest.hex());
    let image = demo_image(&user);
    let manifest =
        pricelist::image::Manifest::parse(&std::fs::read(blob(image.digest.unwrap())).unwrap())
            .unwrap();
    let listing = String::from_iter(manifest.layers.iter().map(|layer| {
        user.command("tar", &["--utc", "-tvzf"])
            .arg(blob(layer.digest))
            .ok()
    }));
    let entries = Vec::from_iter(listing.lines().map(|line| {
        format!(
            "{} {}",
            &line[..14],
            line.split_once("1970-01-01 00:00 ").unwrap().1
        )
    }));
    assert_eq!(
        entries,
        [
            "drwxrwxrwt 0/0 tmp/",
            "drwxr-xr-x 0/0 usr/",
            "drwxr-xr-x 0/0 usr/bin/",
            "-rwxr-xr-x 0/0 usr/bin/run",
            "lrwxrwxrwx 0/0 run -> usr/bin/run"
        ]
    );
    let config = std::fs::read_to_string(blob(manifest.config.unwrap().digest)).unwrap();
    [r#""Entrypoint":["/run"]"#, r#""N=1""#, r#""User":"65534""#]
        .iter()
        .for_each(|part| assert_says(&config, part));
    edit(
        &user,
        "recipes/demo/images.yaml",
        "include: [bin]",
        "include: [sbin]",
    );
    assert_says(
        &run(&user, PUBLISH).fails(),
        "demo: image app: the include sbin matches no file",
    );
}

#[test]
fn a_folder_of_bsl_manifests_may_hold_their_modules() {
    let user = maintainer();
    recipe(&user, "demo", "1.0.0", "");
    edit(&user, RECIPE, "{dir: manifests}", "{bsl: app}");
    user.write(
        "recipes/demo/app/lib/Names.bsl",
        "Function Main() Export Return \"sklad\" EndFunction",
    );
    user.write(
        "recipes/demo/app/app.bsl",
        "#Use lib\nПровести(Новый Подразделение(Names.Main()));",
    );
    run(&user, PUBLISH).ok();
    let files = chart_files(&user, "demo/demo-1.0.0-1.tgz");
    assert_says(&String::from_iter(files.into_values()), "name: sklad");
}

#[test]
fn a_bsl_manifest_is_a_source() {
    let user = maintainer();
    recipe(&user, "demo", "1.0.0", "");
    edit(
        &user,
        RECIPE,
        "{dir: manifests}",
        "{bsl: app.bsl, with: {Имя: склад}}",
    );
    user.write(
        "recipes/demo/app.bsl",
        "П = Новый Подразделение(Параметры.Имя);\nПровести(П);\n",
    );
    run(&user, PUBLISH).ok();
    assert_says(
        &chart_files(&user, "demo/demo-1.0.0-1.tgz")["manifests/0000-app.bsl.yaml"],
        "name: sklad",
    );
    edit(&user, "recipes/demo/app.bsl", "Провести(П)", "Провести(Х)");
    assert_says(&run(&user, PUBLISH).fails(), "recipes/demo/app.bsl:2:10");
}

/// It is for Flux's HelmRelease. Our engine has one way to wait.
#[test]
fn a_wait_strategy_is_accepted_and_published() {
    let user = User::new();
    user.write(
        "r/manifests/a.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
    );
    let recipe = "{apiVersion: kubepkg.dev/v1alpha1, kind: Recipe, metadata: {name: a}, spec: {
        version: 1.0.0, build: 1, sources: {m: {dir: manifests}}, charts: {a: {from: [m]}},
        package: {variants: [{name: default, components: [
            {name: a, path: a, install: {namespace: a, waitStrategy: legacy}}]}]}}}";
    user.write("r/recipe.yaml", recipe);
    user.kubepkg(&["publish", "r", "--to", "site"]).ok();
    let index = std::fs::read_to_string(user.path("site/index.yaml")).unwrap();
    assert!(index.contains("waitStrategy: legacy"), "{index}");
}
