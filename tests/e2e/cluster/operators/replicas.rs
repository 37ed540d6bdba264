//! Several replicas: one leader, one certificate, and a crash in the middle of a call.

use harness::{Cluster, free_port};

use super::runtime::{ask, write_operator};
use super::{Desk, Replica};

#[test]
fn replicas_share_a_renewed_certificate_and_take_over_unfinished_work() {
    let cluster = Cluster::start();
    let user = cluster.user();
    let desk = Desk(&user);
    write_operator(&user);
    let openssl = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -subj /CN=old -addext subjectAltName=IP:127.0.0.1 -keyout old.key -out old.crt";
    user.command("openssl", &Vec::from_iter(openssl.split(' ')))
        .ok();
    desk.kubectl(
        "create secret generic opyty-tls --from-file=tls.crt=old.crt --from-file=tls.key=old.key",
    )
    .ok();
    let certificate = || desk.get("secret/opyty-tls")["data"]["tls.crt"].take();
    let old = certificate();

    let start = |advertised: u16, own: u16| {
        Replica::start(
            &user,
            &[
                "опыты",
                "--адрес-проверок",
                &format!("127.0.0.1:{own}"),
                "--внешний-адрес",
                &format!("127.0.0.1:{advertised}"),
            ],
        )
    };
    let ports = [free_port(), free_port(), free_port()];
    let first = start(ports[0], ports[0]);
    first.logs("монопольный режим установлен");
    let renewed = certificate();
    assert_ne!(renewed, old);
    let bundle = desk.kubectl("get validatingwebhookconfigurations -o").arg("go-template={{range .items}}{{range .webhooks}}{{base64decode .clientConfig.caBundle}}{{end}}{{end}}").ok();
    assert!(bundle.ends_with(&std::fs::read_to_string(user.path("old.crt")).unwrap()));
    desk.refused("create quota banned", "Создание admin");

    // The API server now calls the second, which does not lead.
    let mut second = start(ports[1], ports[1]);
    harness::eventually("the second to answer a check", || {
        desk.refused("create quota banned", "Создание admin");
        second
            .page("/metrics")
            .contains("outcome=\"refused\"")
            .then_some(())
            .ok_or("it has not")
    });
    assert_eq!(certificate(), renewed);

    ask(desk, "steps", "шагать");
    let checkpoint =
        desk.until("trial/steps", |trial| trial["status"]["Итог"].is_string())["status"].take();
    assert!(checkpoint["conditions"].is_null());
    let metrics = second.page("/metrics");
    assert!(
        metrics.contains("obrabotka_leader 0") && metrics.contains("obrabotka_running_calls 0"),
        "{metrics}"
    );
    drop(first);
    desk.kubectl("create configmap mozhno").ok();
    let status = desk.settled("trial/steps", "Posted", "");
    assert_eq!(
        status["Итог"], checkpoint["Итог"],
        "the password was made again"
    );
    assert!(
        status["Вызовов"].as_i64() > Some(1),
        "the checkpoint was lost"
    );

    let third = start(ports[2], ports[2]);
    third.logs("монопольный режим занят");
    let holder = || desk.get("lease/opyty")["spec"]["holderIdentity"].take();
    let leader = holder();
    assert!(second.process.interrupt().success());
    assert_ne!(holder(), leader, "a replica that stops gives the lease up");
    third.logs("монопольный режим установлен");
    // The second has removed the webhooks, and the third puts them back.
    desk.until("validatingwebhookconfigurations", |all| {
        all["items"][0].is_object()
    });
    desk.refused("create quota banned", "Создание admin");
}
