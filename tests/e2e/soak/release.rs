//! A node that the last release baked and filled takes today's packages, and then today's system.

use std::path::{Path, PathBuf};

use harness::{User, eventually_within};
use serde_json::{Value, json};

use super::trial::{Trial, bake_whole};
use super::upgrades::bundle;
use crate::Programs;
use crate::cluster::operators::Desk;
use crate::node::bitrix::{SITE, page, passwords, serve_archive};
use crate::node::enterprise::office::{Office, change};
use crate::node::vm::PATIENCE;
use crate::node::web::{awaits, browser};
use crate::node::workers::Cluster;
use crate::node::{Node, Runtime};

const BAKE: &str = "image build --offline --without cloudnative-pg --out old.img";
const BUNDLE: &str = "bundle create --repo .local/share/assnetes/pricelist \
    --public-key .config/assnetes/publisher.pub --output packages.tar";

const SHOP: &str = r#"
Сайт = Новый Сайт("Магазин", "Торговля");
Сайт.Спецификация.Редакция = "start";
Сайт.Спецификация.Архив = "http://archive.default/site.tar.gz";
Провести(Новый Подразделение("Торговля"), Сайт);"#;

fn program_of_the_release() -> PathBuf {
    harness::build_release(Path::new(env!("CARGO_TARGET_TMPDIR")))
}

#[test]
fn a_machine_keeps_its_packages_through_a_failed_probation_and_its_data_through_all() {
    let (user, release) = (&User::baker(), program_of_the_release());
    let old = |words: &str| user.command(&release, &Vec::from_iter(words.split(' ')));
    old(&BAKE.replace("old.img", "disk.img")).ok();
    bake_whole(user, "next.img", "2.0.0");
    bundle(user, "next.img", "upgrade", &["--испытание", "30m"]);
    let revisions = || user.kubectl(&["get", "packagerevisions", "-o=name"]).ok();

    let mut trial = Trial::new(user, 1);
    let mut vm = trial.returns();
    old("провести --пример бухгалтерия").ok();
    trial.write_once();
    vm.status();
    old("узел копия --выход old.backup").ok();
    let before = revisions();
    vm.ctl(&["обновить", "upgrade"]).ok();
    vm.wait_for("version: 2.0.0 in slot b, on probation");
    vm.wait_for("everything is ready");
    vm.cut_power();

    let mut vm = trial.returns();
    vm.says("fell back from 2.0.0");
    trial.has_every_write();
    assert_eq!(revisions(), before);
    vm.ctl(&["обновить", "upgrade", "--ждать"]).ok();
    assert_ne!(revisions(), before);
    user.ctl(&["база", "список"]).ok();
    trial.has_every_write();
    // Both systems have one version of etcd, so the way back is open.
    vm.ctl(&["откатить", "--ждать"]).ok();
    vm.wait_for("version: 0.1.0 in slot a, proved healthy");
    trial.has_every_write();
    vm.cut_power();

    std::fs::remove_file(user.path(".config/assnetes/nodes.json")).unwrap();
    let node = Node::launch(user, Runtime::Sandbox, &["образ", "запустить", "next.img"]).ready();
    node.ctl(&["восстановить", "old.backup", "--заменить", "--ждать"])
        .ok();
    user.use_kubeconfig(&user.path("node/kubeconfig"));
    trial.has_every_write_at(node.http_port());
    node.stop();
}

#[test]
fn infobases_and_sites_keep_their_data_addresses_and_sessions() {
    let release = program_of_the_release();
    let user = &User::baker();
    let desk = Desk(user);
    let old = |words: &str| user.command(&release, &Vec::from_iter(words.split(' ')));

    old(BAKE).ok();
    let node = Node::launch_by(user, Runtime::Sandbox, old("образ запустить old.img")).ready();
    old("провести --пример бухгалтерия").ok();
    serve_archive(desk);
    user.write("магазин.bsl", SHOP);
    old("провести магазин.bsl").ok();
    install_shop(desk, &node);
    desk.kubectl("config set-context --current --namespace=buhgalteriya")
        .ok();
    let office = Office::at(desk, "buhgalteriya");
    let session = office.enter();
    office.write(&session, "до обновления");
    desk.post(
        "InfobaseBackup",
        "staraya",
        json!({"ИнформационнаяБаза": "Бухгалтерия"}),
    );
    let dump = desk.settled("infobasebackup/staraya", "Posted", "")["Файл"].take();
    let dump = dump.as_str().unwrap().rsplit('/').next().unwrap();

    bake_whole(user, "next.img", "2.0.0");
    user.kubepkg(&Vec::from_iter(BUNDLE.split_whitespace()))
        .ok();
    let before = versions(&node);
    node.ctl(&["пакеты", "packages.tar"]).ok();
    eventually_within(PATIENCE, "the operators to be upgraded", || {
        let now = versions(&node);
        let is_new = |name: &str| now[name].is_string() && now[name] != before[name];
        let are_new = is_new("1c-predpriyatie") && is_new("1c-bitrix");
        if are_new { Ok(()) } else { Err(now) }
    });
    // Only today's operator lists sessions, and it does so after it has looked at the servers.
    eventually_within(PATIENCE, "the session to be listed", || {
        let list = user
            .ctl(&["база", "сеансы", "Бухгалтерия", "-o", "json"])
            .run();
        if list.stdout.contains(&session) {
            Ok(())
        } else {
            Err(list)
        }
    });
    assert_eq!(Office::at(desk, "buhgalteriya").url, office.url);
    shop_is_whole(desk, &node);
    office.write(&session, "с новыми пакетами");
    office.leave(&session);
    // The stand-in's background job never ends.
    let impatient = json!({"Центральный": {"ЖдатьЗаданияМинут": 0}});
    change(desk, "servercluster/osnovnoj", impatient);
    eventually_within(PATIENCE, "the idle server to be replaced", || {
        let set = desk.get("statefulset/osnovnoj-central")["status"].take();
        let is_done = set["updatedReplicas"] == 1 && set["readyReplicas"] == 1;
        if is_done { Ok(()) } else { Err(set) }
    });
    assert_eq!(
        records(&office),
        json!(["до обновления", "с новыми пакетами"])
    );
    node.stop();

    // It comes back as a control plane.
    let node = Cluster::start(user, &["образ", "запустить", "next.img"]).node;
    assert_eq!(node.get(&["nodes"]).len(), 3);
    desk.kubectl("config set-context --current --namespace=buhgalteriya")
        .ok();
    let address = format!("http://127.0.0.1:{}/buh/", node.http_port());
    desk.until("publication/buhgalteriya", |it| {
        it["status"]["Адрес"] == address
    });
    let office = Office::at(desk, "buhgalteriya");
    assert_eq!(
        records(&office),
        json!(["до обновления", "с новыми пакетами"])
    );
    shop_is_whole(desk, &node);
    plain_http_stays_until_it_is_closed(user, &node);
    let restore = ["база", "восстановить", "Бухгалтерия", "--да", "--из", dump];
    user.ctl(&restore).ok();
    assert_eq!(records(&office), json!(["до обновления"]));
    let template = "БухгалтерияПредприятия-3.0.202.14";
    let report = user
        .ctl(&["база", "самопроверка", "--шаблон", template])
        .ok();
    assert_eq!(report.matches('✓').count(), 7, "{report}");
    node.stop();
}

fn plain_http_stays_until_it_is_closed(user: &User, node: &Node) {
    let desk = Desk(user);
    desk.kubectl("delete -n kube-system configmap forwarded-ports")
        .ok();
    let ask = |path: &str| {
        let url = format!("http://127.0.0.1:{}{path}", node.http_port());
        browser().get(url).header("host", "assnetes")
    };
    let address_is = |address: &str| {
        desk.until("publication/buhgalteriya", |it| {
            it["status"]["Адрес"] == address
        });
    };
    address_is("http://10.200.255.1/buh/");
    awaits("200", ask("/buh/"));
    awaits("200", ask("/"));
    let listed = user.ctl(&["сертификаты"]).ok();
    assert!(listed.contains("Магазин (torgovlya)"), "{listed}");
    user.ctl(&["сертификаты", "только-https", "--да"]).ok();
    awaits("307 https://assnetes/buh/", ask("/buh/"));
    awaits("307 https://assnetes/", ask("/"));
    address_is("https://10.200.255.1/buh/");
    let note = format!("--from-literal=80=127.0.0.1:{}", node.http_port());
    (desk
        .kubectl("create -n kube-system configmap forwarded-ports")
        .arg(note))
    .ok();
    address_is(&format!("http://127.0.0.1:{}/buh/", node.http_port()));
}

fn install_shop(desk: Desk<'_>, node: &Node) {
    desk.settled(SITE, "Posted", "");
    let url = format!("http://127.0.0.1:{}/", node.http_port());
    let [password, ..] = passwords(desk);
    let form = format!("host=magazin-mysql&user=bitrix&database=bitrix&password={password}");
    for _ in ["database", "administrator", "solution"] {
        let step =
            (browser().post(&url)).header("content-type", "application/x-www-form-urlencoded");
        awaits("303", step.body(form.clone()));
    }
    awaits(
        "200 saved",
        browser()
            .post(format!("{url}?name=photo.txt"))
            .body("photo"),
    );
}

/// Waits until today's pods serve it.
fn shop_is_whole(desk: Desk<'_>, node: &Node) {
    let url = format!("http://127.0.0.1:{}/", node.http_port());
    desk.until("-n torgovlya statefulset/magazin-veb", |set| {
        let (status, generation) = (&set["status"], &set["metadata"]["generation"]);
        generation != 1
            && status["observedGeneration"] == *generation
            && status["currentRevision"] == status["updateRevision"]
    });
    desk.until(SITE, |site| {
        site["status"]["Фаза"] == "Работает" && site["status"]["Адрес"] == url
    });
    let seen = page(&url);
    assert_eq!(
        json!([seen["name"], seen["uploads"]]),
        json!(["Ромашка 🌼", ["photo.txt"]])
    );
}

/// What each ready package runs.
fn versions(node: &Node) -> Value {
    let packages = node.get(&["packages"]).into_iter();
    let ready = packages.filter(|package| {
        let mut conditions = package["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
    });
    Value::from_iter(ready.map(|package| {
        let name = package["metadata"]["name"].as_str().unwrap().to_owned();
        (name, package["status"]["currentRevision"].to_string())
    }))
}

fn records(office: &Office) -> Value {
    let session = eventually_within(PATIENCE, "a session", || match office.knock() {
        (201, answer) => Ok(answer["session"].as_str().unwrap().to_owned()),
        (_, refusal) => Err(refusal),
    });
    let records = office.read(&session);
    office.leave(&session);
    records
}
