//! What a published chart's templates see, and what becomes of Helm when the controller dies.

use harness::{Process, Product, Shop, config_map, eventually};
use serde_json::json;

use super::{assert_has, crd, shop, value};

const SEEN: &str = "{{ .Chart.Name }} {{ .Chart.Version }} {{ len .Chart.Annotations }} {{ .Chart.KubeVersion }} {{ .Template.BasePath }} \
    {{ .Files.Get `files/.htaccess` }} {{ .Files.Get `build` }} {{ .Files.Get `.helmignore` }} \
    {{ .Capabilities.APIVersions.Has `example.org/v1/Wanted` }} {{ .Capabilities.APIVersions.Has `example.org/v1/Spare` }}";
const METADATA: &str = "apiVersion: v2\nname: pg\nversion: 1.4.0\nkubeVersion: '>=1.20.0'\n\
    dependencies: [{name: wanted, version: 1.0.0}, {name: spare, version: 1.0.0, condition: spare.enabled}]\n";

fn chart() -> Product {
    let product = Product::new("my-postgres", "2.0.0")
        .file("Chart.yaml", METADATA)
        .file(
            "values.yaml",
            "wanted: {a: 1}\n---\nspare: {enabled: false}\n",
        )
        .file(".helmignore", "build/")
        .file("build", "file")
        .file("files/.htaccess", "\u{feff}deny")
        .file("templates/.a.yaml.swp", "{{ junk")
        .file("templates/a.yaml", config_map("seen", SEEN).to_string());
    ["Wanted", "Spare"].iter().fold(product, |product, kind| {
        let name = kind.to_lowercase();
        let seen = config_map(&name, "{{ .Template.Name }} {{ .Values.a }}");
        product
            .file(
                &format!("charts/{name}/Chart.yaml"),
                format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n"),
            )
            .file(
                &format!("charts/{name}/crds/a.YAML"),
                crd(kind, &["v1"], &[]).to_string(),
            )
            .file(&format!("charts/{name}/templates/a.yaml"), seen.to_string())
    })
}

fn operator(shop: &Shop) -> Process {
    shop.run("operator --leader-elect=false --helm")
        .arg(harness::tool("kubernetes-helm", "helm"))
        .env("TMPDIR", shop.user.path("tmp"))
        .spawn()
}

#[test]
fn a_published_chart_is_rendered_as_its_source_and_helm_dies_with_the_controller() {
    let shop = shop();
    std::fs::create_dir(shop.user.path("tmp")).unwrap();
    let controller = operator(&shop);
    let endless = "{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}";
    let endless = Product::new("endless", "1.0.0")
        .file("Chart.yaml", "apiVersion: v2\nname: a\nversion: 1.0.0\n")
        .file("templates/a.yaml", endless);
    shop.publish([chart(), endless]);
    shop.subscribe();
    shop.run("install my-postgres -y --wait").ok();
    assert_eq!(
        ["seen", "wanted"].map(|name| value(&shop, "my-postgres", name)),
        [
            "pg 1.4.0 0 >=1.20.0 pg/templates deny file build/ true false",
            "pg/charts/wanted/templates/a.yaml 1"
        ]
    );
    assert_has(&shop.helm("list -n my-postgres").ok(), &["pg-1.4.0"]);
    a_missing_dependency_prunes_nothing(&shop);
    helm_dies_with(controller, &shop);
}

/// The chart has no `{{`, so Helm is not asked about it.
fn a_missing_dependency_prunes_nothing(shop: &Shop) {
    let whole = [
        (
            "Chart.yaml",
            "{name: far, version: 1.0.0, dependencies: [{name: sub}]}".to_owned(),
        ),
        (
            "charts/sub/Chart.yaml",
            "{name: sub, version: 1.0.0}".to_owned(),
        ),
        (
            "charts/sub/templates/a.yaml",
            config_map("sub", "here").to_string(),
        ),
    ];
    let repository = format!("{}/far", shop.server.url());
    let variants = |version: &str, files: &[(&str, String)]| {
        let files = files
            .iter()
            .map(|(path, text)| ((*path).into(), text.clone().into()));
        let packed = pricelist::archive::pack(&files.collect(), "far/").unwrap();
        shop.user.write(format!("site/far/{version}.tgz"), packed);
        let entry = json!({"version": version, "urls": [format!("{version}.tgz")]});
        let index = json!({"entries": {"far": [entry]}});
        shop.user.write("site/far/index.yaml", index.to_string());
        let chart = json!({"repository": repository, "name": "far", "version": version});
        let component = json!({"name": "far", "chart": chart, "install": {"namespace": "far"}});
        json!({"variants": [{"name": "default", "components": [component]}]})
    };
    let sources = "/apis/kubepkg.dev/v1/packagesources";
    let source = json!({"apiVersion": "kubepkg.dev/v1", "kind": "PackageSource", "metadata": {"name": "far"}, "spec": variants("1.0.0", &whole)});
    shop.create(sources, &source);
    shop.run("install far -y --wait").ok();
    let spec = variants("2.0.0", &whole[..1]);
    shop.patch(&format!("{sources}/far"), &json!({"spec": spec}));
    shop.until_row("far", &["InvalidConfiguration", "depends on sub"]);
    assert_eq!(value(shop, "far", "sub"), "here");
}

fn helm_dies_with(controller: Process, shop: &Shop) {
    shop.run("install endless --set password=sesame -y").ok();
    let tmp = shop.user.path("tmp").canonicalize().unwrap();
    let renderers = || {
        let processes = std::fs::read_dir("/proc").unwrap().flatten();
        let folders = processes.filter_map(|one| one.path().join("cwd").read_link().ok());
        Vec::from_iter(folders.filter(|folder| folder.starts_with(&tmp)))
    };
    let folder = eventually("Helm to run", || renderers().pop().ok_or("not yet"));
    let search = shop.user.command("grep", &["-r", "sesame", "tmp"]);
    assert_eq!(search.run().stdout, "");

    // Another process that renders leaves the folder of a living one alone.
    shop.run("plan my-postgres --diff --set a=1")
        .env("TMPDIR", &tmp)
        .ok();
    assert!(folder.exists());

    drop(controller);
    eventually("Helm to end", || {
        renderers().is_empty().then_some(()).ok_or("it runs")
    });
    assert!(folder.exists());
    let _controller = operator(shop);
    eventually("the folder to go", || {
        (!folder.exists()).then_some(()).ok_or("it is there")
    });

    // A rendering that is cancelled takes both with it.
    let folder = eventually("Helm to run again", || renderers().pop().ok_or("not yet"));
    shop.run("remove endless -y --wait").ok();
    eventually("Helm and its folder to go", || {
        let gone = renderers().is_empty() && !folder.exists();
        gone.then_some(()).ok_or("they are there")
    });
}
