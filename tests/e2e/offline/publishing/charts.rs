//! Recipes of Helm charts, beside Helm's own loader.

use std::os::unix::fs::symlink;

use super::*;

const CHART: &str = "recipes/demo/manifests";

fn chart(user: &User, files: &[(&str, &str)]) {
    recipe(user, "demo", "1.0.0", "");
    std::fs::remove_dir_all(user.path(CHART)).unwrap();
    user.write(
        format!("{CHART}/Chart.yaml"),
        "apiVersion: v2\nname: pg\nversion: 1.4.0\n",
    );
    for (path, content) in files {
        user.write(format!("{CHART}/{path}"), content);
    }
}

#[test]
fn a_folder_gives_the_files_that_helm_packs() {
    let user = maintainer();
    let rules = "\u{feff}# remark\r\nbuild/\r\n/top\n  *.bak  \ndocs/*.md\n*.{a,b}\n[!x]y\n[^m]z\n\\#n\ncharts/sub/gone\n";
    let names = "files/.htaccess .env build files/build/a top files/top files/a.bak docs/a.md docs/deep/a.md \
                 f.a f.{a,b} !y xy ay mz az #n templates/.swp templates/.dir/a templates/deep/.kept \
                 charts/sub/gone charts/sub/kept charts/sub/templates/.kept";
    let mut files = Vec::from_iter(names.split_whitespace().map(|name| (name, "")));
    files.extend([
        (".helmignore", rules),
        ("charts/sub/.helmignore", "kept"),
        ("charts/sub/Chart.yaml", "name: sub\nversion: 1.0.0\n"),
    ]);
    chart(&user, &files);
    user.write("recipes/demo/common/a.txt", "");
    let link = |target: &str, name: &str| symlink(target, user.path(CHART).join(name)).unwrap();
    link("../common", "linked");
    link("../common/a.txt", "linked.txt");
    user.helm(&["package", CHART, "-d", "site/charts"]).ok();
    user.write(format!("{CHART}/.git/config"), "");
    run(&user, PUBLISH).ok();
    let [ours, helms] = ["demo/demo-1.0.0-1.tgz", "pg-1.4.0.tgz"]
        .map(|file| Vec::from_iter(chart_files(&user, file).into_keys()));
    assert_eq!(ours, helms);
    for kept in ["files/.htaccess", "build", "linked/a.txt"] {
        assert!(ours.iter().any(|name| name == kept), "{kept}");
    }
    assert_eq!(
        chart_files(&user, "demo/demo-1.0.0-1.tgz")["Chart.yaml"],
        "annotations:\n  kubepkg.dev/chart-name: pg\n  kubepkg.dev/chart-version: 1.4.0\n\
         apiVersion: v2\nname: demo\nversion: 1.0.0-1\n"
    );

    // The same folder, inside a download.
    let archive = ["-czhf", "site/source.tgz", "--hard-dereference", CHART];
    user.command("tar", &archive).ok();
    let server = harness::FileServer::start(user.path("site"));
    let digest = pricelist::Digest::of(std::fs::read(user.path("site/source.tgz")).unwrap());
    let (url, digest) = (server.url(), digest.hex());
    let source = format!("url: '{url}/source.tgz', sha256: '{digest}', path: {CHART}");
    edit(&user, RECIPE, "dir: manifests", &source);
    assert_says(&run(&user, PUBLISH).ok(), "unchanged");
    edit(&user, RECIPE, &source, "dir: manifests");

    // A hidden file is content like any other.
    user.write(format!("{CHART}/files/.more"), "");
    assert_says(&run(&user, PUBLISH).fails(), "files/.more is new");
    for (target, complaint) in [(".", "a folder that holds it"), ("../..", "leads outside")] {
        link(target, "wrong");
        assert_says(&run(&user, PUBLISH).fails(), complaint);
        std::fs::remove_file(user.path(CHART).join("wrong")).unwrap();
    }
}

#[test]
fn a_stray_secret_in_a_folder_is_not_published() {
    let user = maintainer();
    let key = "-----BEGIN RSA PRIVATE KEY-----\n";
    chart(&user, &[(".env", "TOKEN=sesame"), ("files/tls.key", key)]);
    std::fs::create_dir(user.path("web")).unwrap();
    let server = harness::FileServer::start(user.path("web"));
    let registry = server.url().replace("http", "oci");
    for command in [PUBLISH, &format!("push {CHART} {registry}/tree:1")] {
        let said = run(&user, command).fails();
        for part in [".env, files/tls.key", ".helmignore"] {
            assert_says(&said, part);
        }
    }
    assert!(files_under(&user.path("site")).is_empty());

    // A download is public already.
    user.command("tar", &["-czf", "web/source.tgz", CHART]).ok();
    let digest = pricelist::Digest::of(std::fs::read(user.path("web/source.tgz")).unwrap());
    let (url, digest) = (server.url(), digest.hex());
    let source = format!("url: '{url}/source.tgz', sha256: '{digest}', path: {CHART}");
    edit(&user, RECIPE, "dir: manifests", &source);
    run(&user, "publish recipes --to other --sign-key key.key").ok();
    edit(&user, RECIPE, &source, "dir: manifests");

    user.write(format!("{CHART}/.helmignore"), ".env");
    user.write(format!("{CHART}/values.yaml"), "key: files/tls.key");
    run(&user, PUBLISH).ok();
    let files = chart_files(&user, "demo/demo-1.0.0-1.tgz");
    assert!(files.contains_key("files/tls.key") && !files.contains_key(".env"));
}

#[test]
fn a_chart_without_its_dependency_is_not_published() {
    let user = maintainer();
    let declaring = "apiVersion: v2\nname: pg\nversion: 1.4.0\ndependencies: [{name: cache}]\n";
    chart(&user, &[("Chart.yaml", declaring)]);
    for command in [
        PUBLISH,
        "validate recipes",
        &format!("init new --chart {CHART}"),
    ] {
        let said = run(&user, command).fails();
        assert_says(&said, "depends on cache");
        assert_says(&said, "helm dependency build");
    }
    assert!(!user.path("site/index.yaml").exists());
}

#[test]
fn a_chart_with_required_values_is_given_them_and_they_are_not_kept() {
    let user = maintainer();
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: '{{ required `no password` .Values.db.password }}'}, \
               spec: {containers: [{image: 'a.invalid/{{ .Chart.Name }}{{ required `no tag` .Values.db.tag }}:{{ .Chart.Version }}'}]}}";
    chart(
        &user,
        &[("templates/pod.yaml", pod), ("values.yaml", "db: {}")],
    );
    user.write("values.yaml", "db: {password: sesame, tag: 1}");
    let init = format!("init new --chart {CHART} --no-images");
    assert_says(&run(&user, &init).fails(), "--set or -f");
    let said = run(&user, &format!("{init} -f values.yaml")).run();
    assert_says(&said.stderr, "rollback.safe: true");
    assert_says(&run(&user, "validate new").fails(), "no password");
    let validated = run(&user, "validate new -f values.yaml --set db.tag=2").run();
    assert_says(&validated.stdout, "new 1.4.0 is valid");
    assert_says(&validated.stderr, "a.invalid/pg2:1.4.0 is not pinned");
    for content in files_under(&user.path("new")).values() {
        assert!(!String::from_utf8_lossy(content).contains("sesame"));
    }
}
