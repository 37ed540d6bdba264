//! Choosing versions, requirements, and the commands of both programs.

use harness::{Product, Shop, config_map};
use serde_json::json;

use super::{PACKAGES, assert_has, history, shop, value};
use crate::Programs;
use crate::manual::Page;

fn product(name: &str, version: &str) -> Product {
    Product::new(name, version).objects([config_map("version", version)])
}

#[test]
fn packages_are_bought_with_their_requirements_and_follow_their_constraints() {
    let shop = shop();
    let _operator = shop.operator("");
    assert_has(
        &shop.run("search").fails(),
        &["no repositories", "kubepkg repo add"],
    );
    shop.publish([
        product("till", "0.2.0-rc.2"),
        product("base", "1.0.0"),
        product("base", "1.1.0"),
        product("base", "2.0.0"),
        product("base", "3.0.0-rc.1"),
        product("app", "1.0.0").requires(json!([{"package": "base", "version": "^1.1"}])),
        product("dns", "1.0.0").with("provides", json!(["names"])),
        product("extra", "1.0.0"),
        Product::new("all", "1.0.0")
            .requires(json!([{"package": "app"}, {"package": "extra"}, {"capability": "names"}])),
        product("1c-buhgalteriya", "8.3.0").requires(json!([{"package": "extra"}])),
    ]);
    shop.subscribe();
    release_candidates(&shop);
    requirements(&shop);
    the_controller_buys_requirements(&shop);
    in_russian(&shop);
    an_unpublished_recipe(&shop);
    the_guides(&shop);
}

fn release_candidates(shop: &Shop) {
    assert_has(
        &shop.run("install till@~0.2 -y").fails(),
        &["0.2.0-rc.2 is a prerelease", "~0.2.0-rc.2"],
    );
    assert_has(&shop.run("install til -y").fails(), &["did you mean till?"]);
    assert_has(
        &shop.run("install till").stdin("n\n").fails(),
        &["nothing was changed"],
    );
    assert_has(&shop.run("plan base").ok(), &["install  base", "2.0.0"]);

    let bought = shop.run("install till --wait").stdin("y\n").run();
    assert_eq!(bought.code, 0, "{bought}");
    assert_has(&bought.stderr, &["the prerelease 0.2.0-rc.2 is taken"]);
    assert_eq!(shop.row("till")["constraint"], "~0.2.0-rc.2");
    assert_eq!(value(shop, "till", "version"), "0.2.0-rc.2");

    shop.publish([product("till", "0.2.0"), product("till", "0.3.0")]);
    shop.refresh();
    let row = shop.until_row("till", &["ReconciliationSucceeded 0.2.0 "]);
    assert_eq!(
        (&row["revision"], &row["available"]),
        (&json!(2), &json!("0.3.0"))
    );

    shop.run("hold till").ok();
    shop.publish([product("till", "0.2.1")]);
    shop.refresh();
    assert_has(
        &shop.run("install till -y --wait").ok(),
        &["keep", "till: held; 0.3.0 is available"],
    );
    assert_eq!(
        history(shop, "till"),
        ["0.2.0-rc.2 Superseded", "0.2.0 Applied"]
    );
    shop.run("unhold till").ok();
    shop.until_row("till", &["ReconciliationSucceeded 0.2.1 "]);

    // The command has the controller fetch what was published a moment ago.
    shop.publish([product("till", "0.4.0")]);
    shop.run("install till -y --wait").ok();
    assert_eq!(value(shop, "till", "version"), "0.4.0");
    shop.run("yank till@0.4.0 --from site --sign-key key.key --reason leaks")
        .ok();
    shop.refresh();
    shop.until(
        &format!("{PACKAGES}/till"),
        "/status/conditions/1/type",
        json!("Yanked"),
    );
    assert_has(
        &shop.run("list").ok(),
        &["0.4.0 was withdrawn by its publisher: leaks"],
    );
}

fn requirements(shop: &Shop) {
    assert_has(&shop.run("plan base@1.0.0+2").run().stderr, &["is ignored"]);
    shop.run("install base@1.0.0 -y --wait").ok();
    assert_has(
        &shop.run("install app -y").fails(),
        &["app 1.0.0 requires base ^1.1", "1.0.0"],
    );
    shop.run("install app base@^1 -y --wait").ok();
    assert_eq!(
        shop.get(&format!("{PACKAGES}/app"))["status"]["dependencies"],
        json!({"base": {"ready": true}})
    );

    for command in ["install base@2.0.0 -y", "rollback base", "remove base -y"] {
        assert_has(&shop.run(command).fails(), &["app", "^1.1"]);
    }
    let base = format!("{PACKAGES}/base");
    shop.patch(&base, &json!({"spec": {"version": "2.0.0"}}));
    shop.until_row(
        "base",
        &["ConflictingRequirements 1.1.0", "app requires base ^1.1"],
    );
    shop.patch(&base, &json!({"spec": {"version": ""}}));
    shop.until_row("base", &["ReconciliationSucceeded 1.1.0"]);
    assert_eq!(value(shop, "base", "version"), "1.1.0");

    assert_has(&shop.run("remove bsae -y").fails(), &["did you mean base?"]);
    shop.run("remove app base -y --wait").ok();
    assert!(value(shop, "base", "version").is_null());
}

fn the_controller_buys_requirements(shop: &Shop) {
    let order = |name: &str, annotations, spec| {
        let metadata = json!({"name": name, "annotations": annotations});
        shop.create(PACKAGES, &json!({"apiVersion": "kubepkg.dev/v1", "kind": "Package", "metadata": metadata, "spec": spec}));
    };
    order("all", json!({}), json!({"ignoreDependencies": ["extra"]}));
    shop.until_row(
        "all",
        &[
            "RequirementsNotMet",
            "app, which is not installed",
            "names, which nothing provides",
        ],
    );
    shop.kubectl("annotate package all kubepkg.dev/install-requirements=true")
        .ok();
    shop.until_row("all", &["ReconciliationSucceeded"]);
    assert_eq!(shop.names(PACKAGES), ["all", "app", "base", "dns", "till"]);
    assert_eq!(history(shop, "base"), ["1.1.0 Applied"]);

    shop.publish([product("app", "2.0.0").requires(json!([{"package": "base", "version": "^2"}]))]);
    shop.refresh();
    shop.until_row("app", &["ReconciliationSucceeded 2.0.0"]);
    assert_eq!(shop.row("base")["constraint"], "^2");

    assert_has(
        &shop.run("remove dns --exclude -y --wait").ok(),
        &["all will do without names"],
    );
    shop.until_row("all", &["ReconciliationSucceeded"]);
    assert!(shop.row("dns").is_null());
    assert_has(
        &shop.run("remove all --autoremove -y --wait").ok(),
        &["removed: all, app, base"],
    );
    assert_eq!(shop.names(PACKAGES), ["till"]);

    order("nothing", json!({}), json!({}));
    shop.until_row(
        "nothing",
        &["VersionNotAvailable", "no repository lists nothing"],
    );
    shop.run("remove nothing till -y --wait").ok();
}

fn in_russian(shop: &Shop) {
    let ctl = |words: &str| shop.user.ctl(&Vec::from_iter(words.split(' ')));
    assert_has(
        &ctl("прайс buh").ok(),
        &["ПОСЛЕДНЯЯ", "1c-buhgalteriya  8.3.0"],
    );
    assert_has(
        &ctl("закупить dsn").fails(),
        &["«dsn» нет в прайсе; может быть, «dns»?"],
    );
    assert_has(
        &ctl("смета бухгалтерия").ok(),
        &["нужен для 1c-buhgalteriya"],
    );
    ctl("закупить бухгалтерия --без extra").ok();
    let expected = "НАИМЕНОВАНИЕ     ВЕРСИЯ  РЕДАКЦИЯ  ГОТОВ  СОСТОЯНИЕ\n1c-buhgalteriya  8.3.0   1         да     ✓ проведён\n";
    assert_eq!(ctl("остатки").ok(), expected);
    assert_eq!(ctl("packages list").ok(), expected);
    assert_has(&ctl("пакеты история бухгалтерия").ok(), &["✓ проведена"]);
    assert_has(&ctl("пакеты поставщики").ok(), &["ПОЗИЦИЙ", "site"]);
    assert_has(
        &ctl("списать бухгалтерию --да").ok(),
        &["✓ списано: 1c-buhgalteriya"],
    );
    assert_eq!(ctl("остатки -o json").ok().trim(), "[]");
}

fn an_unpublished_recipe(shop: &Shop) {
    for text in ["first", "second"] {
        Product::new("draft", "0.1.0")
            .objects([config_map("note", text)])
            .write(&shop.user, "draft");
        shop.run("install --from draft -y --wait").ok();
        assert_eq!(value(shop, "draft", "note"), text);
    }
    shop.run("remove draft -y --wait").ok();
    let secrets = shop.names("/api/v1/namespaces/kubepkg-system/secrets");
    assert!(
        secrets.iter().all(|name| name.starts_with("index.site.")),
        "{secrets:?}"
    );
    assert!(shop.names("/apis/kubepkg.dev/v1/packagesources").is_empty());
}

/// The platform engineer's guide installs what the maintainer's has published.
fn the_guides(shop: &Shop) {
    std::fs::remove_dir_all(shop.user.path("recipes")).unwrap();
    let read = |path| Page::read(path).replace("https://example.org", shop.server.url());
    let publishing = read("docs/maintainers.md").replace("public/", "site/");
    assert_has(&publishing.follow(&shop.user), &["1.0.0", "1.0.1"]);
    let shown = read("docs/platform-engineers.md").follow(&shop.user);
    assert_has(&shown, &["ConfigMap hello/hello", "Superseded"]);
    assert!(shop.row("hello").is_null());

    let shown = Page::chapter("манифесты").follow(&shop.user);
    assert_has(&shown, &["✓ Развёртывание «Касса» проведено"]);
}
