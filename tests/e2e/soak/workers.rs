//! Several nodes: the long stories in sandboxes, and what needs our kernel in two guests.

use std::time::Instant;

use harness::{StorageServer, User, free_port};
use serde_json::json;

use super::upgrades::bundle;
use crate::Programs;
use crate::cluster::operators::{Desk, hasten_the_watchdog};
use crate::node::enterprise::office::{Office, change};
use crate::node::vm::{Hardware, bake_bare, bare_distro};
use crate::node::workers::{
    CONTROL_PLANE, Cluster, FIRST, SECOND, inside, places, serve, until_has, until_reaches,
};
use crate::node::{Node, Runtime, storage};

#[test]
fn servers_spread_sessions_hold_a_node_and_a_cut_off_workers_pods_move() {
    let user = &User::baker();
    let (cluster, desk) = (Cluster::start(user, &["демо", "--офлайн"]), Desk(user));
    user.ctl(&["провести", "--пример", "бухгалтерия"]).ok();
    desk.kubectl("config set-context --current --namespace=buhgalteriya")
        .ok();
    let (office, servers) = (Office::at(desk, "buhgalteriya"), "servercluster/osnovnoj");
    assert_eq!(
        office.url,
        format!("http://127.0.0.1:{}/buh/", cluster.node.http_port())
    );
    change(
        desk,
        servers,
        json!({"РабочиеСерверы": {"Количество": 2}, "Лицензии": {"Сеансов": 0}}),
    );
    desk.until(servers, |it| it["status"]["Серверов"] == "3/3");
    let node_of = |pod: &str| {
        desk.get(&format!("pod/{pod}"))["spec"]["nodeName"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let mut nodes =
        ["central-0", "rabochij-0", "rabochij-1"].map(|pod| node_of(&format!("osnovnoj-{pod}")));
    nodes.sort();
    assert_eq!(nodes, [CONTROL_PLANE, FIRST, SECOND]);

    let sessions = [(); 3].map(|()| office.enter());
    let server_of = |session: &&String| {
        office.session(session)["server"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let is_on_worker = |session: &&String| {
        server_of(session).contains("rabochij") && node_of(&server_of(session)) != CONTROL_PLANE
    };
    let held = sessions.iter().find(is_on_worker).unwrap();
    let (server, busy) = (server_of(&held), node_of(&server_of(&held)));
    desk.until("poddisruptionbudget/osnovnoj-seansy", |it| {
        it["status"]["currentHealthy"] == 4
    });
    let exclusion = cluster.node.ctl(&["исключить", &busy, "--да"]).spawn();
    desk.settled(
        servers,
        "Progressing",
        &format!("{server} дорабатывает, сеансов на нём: 1"),
    );
    assert!(exclusion.log().contains(&server), "{}", exclusion.log());
    drop(exclusion);
    office.write(held, "пока узел ждёт");
    office.leave(held);
    desk.settled(
        servers,
        "Progressing",
        &format!("ждёт, пока откроют узел {busy}"),
    );
    desk.kubectl(&format!("uncordon {busy}")).ok();
    desk.until(servers, |it| it["status"]["Серверов"] == "3/3");

    desk.kubectl("config set-context --current --namespace=default")
        .ok();
    serve(user, "zero", CONTROL_PLANE, false);
    serve(user, "free", FIRST, false);
    serve(user, "bound", FIRST, true);
    let cut = Instant::now();
    cluster.ip(FIRST, "link set lan down");
    until_has("не отвечает", || cluster.node.ctl(&["список"]));
    until_reaches(user, "zero", "free");
    println!(
        "the pod answered from another node {:.0?} after the cut",
        cut.elapsed()
    );
    assert_eq!(places(user, "bound").ok(), format!("{FIRST} false;"));
    hasten_the_watchdog(desk);
    until_has(&format!("Узел «{FIRST}» не готов"), || {
        user.ctl(&["тревоги"])
    });
    let refusal = cluster
        .node
        .ctl(&["копия", "--выход", "some.backup"])
        .fails();
    assert!(
        refusal.contains(FIRST) && user.path(format!("some-{SECOND}.backup")).exists(),
        "{refusal}"
    );
    until_has("не отвечает", || {
        cluster.at(FIRST, &["состояние"])
    });
    cluster.node.ctl(&["перезагрузить", "--ждать"]).ok();
    cluster.ip(FIRST, "link set lan up");
    until_reaches(user, "zero", "bound");
    assert_eq!(office.read(&office.enter()), json!(["пока узел ждёт"]));
    until_has(SECOND, || user.ctl(&["осв"]));
    cluster.node.stop();
}

#[test]
fn a_lone_node_gains_workers_and_all_are_restored_onto_fresh_machines() {
    let user = &User::baker();
    let demo = [
        "демо",
        "--офлайн",
        "--без",
        "assnetes",
        "--без",
        "okno",
        "--выход",
        "disk.img",
    ];
    let lone = Node::launch(user, Runtime::Sandbox, &demo).ready();
    serve(user, "zero", CONTROL_PLANE, true);
    inside(user, "zero", "echo first > /data/ledger").ok();
    lone.stop();

    let run = ["образ", "запустить", "disk.img"];
    let cluster = Cluster::start(user, &run);
    serve(user, "two", SECOND, true);
    inside(user, "two", "echo second > /data/ledger").ok();
    cluster
        .node
        .ctl(&["расписание", "--каждые", "1д", "--хранить", "1"])
        .ok();
    cluster.node.ctl(&["копия", "--на-диск"]).ok();
    let stored: serde_json::Value =
        serde_json::from_str(&cluster.node.ctl(&["копии", "--вывод", "json"]).ok()).unwrap();
    let stored = stored["backups"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(stored.iter().map(|it| &it["header"]["node"])),
        [CONTROL_PLANE, FIRST, SECOND]
    );
    for backup in stored {
        let (name, node) = (
            backup["name"].as_str().unwrap(),
            backup["header"]["node"].as_str().unwrap(),
        );
        cluster
            .node
            .ctl(&["копия", "--с-диска", name, "--выход", node])
            .ok();
    }
    user.write("storage/kontora/.keep", "");
    let outside = storage::serve(&cluster.node, &user.path("storage"));
    storage::connect(&cluster.node, StorageServer::PASSWORD).ok();
    cluster.node.ctl(&["копия", "--в-хранилище"]).ok();
    let copies = storage::copies(&cluster.node);
    assert_eq!(copies.len(), 3);
    let of_worker = copies
        .iter()
        .find(|copy| copy["header"]["node"] == SECOND)
        .unwrap();
    std::fs::remove_file(user.path(SECOND)).unwrap();
    cluster
        .node
        .ctl(&[
            "копия",
            "--из-хранилища",
            of_worker["name"].as_str().unwrap(),
            "--выход",
            SECOND,
        ])
        .ok();
    drop(outside);
    cluster.node.stop();

    user.command("mv", &["node", "lost"]).ok();
    let cluster = Cluster::start(user, &run);
    cluster
        .node
        .ctl(&["восстановить", CONTROL_PLANE, "--заменить", "--ждать"])
        .ok();
    cluster
        .at(SECOND, &["восстановить", SECOND, "--заменить", "--ждать"])
        .ok();
    user.use_kubeconfig(&user.path("node/kubeconfig"));
    until_has("first", || {
        inside(user, "zero", "/usr/bin/busybox cat /data/ledger")
    });
    until_has("second", || {
        inside(user, "two", "/usr/bin/busybox cat /data/ledger")
    });
    until_reaches(user, "zero", "two");
    cluster.node.stop();
}

#[test]
fn two_guests_join_through_a_power_cut_and_upgrade_past_a_fall_back() {
    let (user, other) = (&User::baker(), &User::baker());
    bare_distro(user);
    user.write(
        "bare/images.yaml",
        std::fs::read(harness::repository().join("image/distros/assnetes/images.yaml")).unwrap(),
    );
    bake_bare(user, "disk.img", "1.0.0");
    bake_bare(user, "next.img", "1.1.0");
    bundle(user, "next.img", "next", &["--испытание", "30m"]);
    user.command("cp", &["--sparse=always", "disk.img"])
        .arg(other.path("disk.img"))
        .ok();
    let ports = [free_port(), free_port()];
    let card = |own: usize| {
        format!(
            "-netdev socket,id=lan,udp=127.0.0.1:{},localaddr=127.0.0.1:{} -device virtio-net-pci,netdev=lan,mac=52:54:00:00:01:0{own},romfile=",
            ports[1 - own],
            ports[own]
        )
    };
    let main = Hardware {
        more: card(0),
        kernel_arguments: "assnetes.ip=eth1:192.168.77.1/24",
        ..Hardware::default()
    };
    let mut main = main.power_on(user, "disk.img");
    main.wait_for("everything is ready");
    main.log_in();
    main.ctl(&["пригласить", "sklad", "--выход", "ticket"]).ok();
    user.ctl(&[
        "образ",
        "настройки",
        "--билет",
        "ticket",
        "--адрес",
        "eth1:192.168.77.2/24",
        "--размер-пакета",
        "1400",
        "--выход",
    ])
    .arg(other.path("seed.iso"))
    .ok();

    let machine = Hardware {
        more: card(1) + " -drive if=virtio,format=raw,readonly=on,file=seed.iso",
        ..Hardware::default()
    };
    let worker = machine.power_on(other, "disk.img");
    let listed = || user.ctl(&["узел", "список", "--вывод", "json"]);
    until_has("\"address\"", listed);
    worker.cut_power();
    let mut worker = machine.power_on(other, "disk.img");
    worker.wait_for("everything is ready");
    serve(user, "zero", "bare", false);
    serve(user, "one", "sklad", false);
    let service = |name: &str| {
        user.kubectl(&["get", "service", name, "-o", "jsonpath={.spec.clusterIP}"])
            .ok()
    };
    until_reaches(user, "one", &service("zero"));
    until_reaches(user, "zero", &service("one"));

    let started = Instant::now();
    let mut upgrade = main.ctl(&["обновить", "next", "--все"]).spawn();
    main.wait_for("version: 1.1.0 in slot b, proved healthy");
    println!(
        "the control plane was upgraded in {:.0?}",
        started.elapsed()
    );
    worker.wait_for("version: 1.1.0 in slot b, on probation");
    assert!(places(user, "one").ok().starts_with("bare "));
    worker.cut_power();
    let mut worker = machine.power_on(other, "disk.img");
    worker.wait_for("fell back from 1.1.0 to 1.0.0");
    assert_eq!(upgrade.wait().code(), Some(1));
    println!("{}{}", upgrade.log(), main.ctl(&["список"]).ok());
    assert!(
        upgrade.log().contains("остановилось на узле «sklad»"),
        "{}",
        upgrade.log()
    );

    let started = Instant::now();
    let upgrade = main.ctl(&["обновить", "next", "--все"]).spawn();
    until_has("draining", listed);
    drop(upgrade);
    worker.wait_for("version: 1.1.0 in slot b, proved healthy");
    harness::eventually("the rollout's end", || {
        let said = listed().ok();
        if said.matches("\"done\"").count() == 2 {
            Ok(())
        } else {
            Err(said)
        }
    });
    println!("the worker was upgraded in {:.0?}", started.elapsed());
    assert!(
        !user
            .kubectl(&["get", "nodes"])
            .ok()
            .contains("SchedulingDisabled")
    );
    until_has("\"troubles\": {}", || {
        user.ctl(&["узел", "состояние", "--вывод", "json"])
    });
}
