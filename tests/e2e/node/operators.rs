//! Operators in real pods, called by the API server through their Service.

use harness::{User, eventually};
use serde_json::json;

use super::{Node, Runtime};
use crate::Programs;
use crate::cluster::operators::{
    Desk, GROUP, RATES, hasten_the_watchdog, write_example, write_recipe,
};
use crate::manual::Page;

const SOURCE: &str = "http://source.default.svc.cluster.local";
const ROLLOUT: &str = "create deployment kassa --image=node.invalid/busybox --replicas=0";
const BAN: &str = "выходной. Выкатки запрещены производственным календарём";

/// Whatever the date is, it is in one of these years in every zone.
fn years() -> [i16; 3] {
    let year = jiff::Zoned::now().year();
    [year - 1, year, year + 1]
}

/// A pod that serves the bank's rates, and calendars in which every day is a day off.
fn source() -> String {
    let rates = String::from_iter(RATES.iter().map(|byte| format!("\\{byte:03o}")));
    let mut script = format!(
        "trap exit TERM; cd /tmp; mkdir scripts; printf '{rates}' > scripts/XML_daily.asp; "
    );
    for year in years() {
        let days = jiff::civil::date(year, 1, 1)
            .series(jiff::Span::new().days(1))
            .take_while(|day| day.year() == year);
        let days = String::from_iter(
            days.map(|day| format!("<day d=\"{}\" t=\"1\"/>", day.strftime("%m.%d"))),
        );
        script += &format!(
            "mkdir -p ru/{year}; echo '<calendar year=\"{year}\"><days>{days}</days></calendar>' > ru/{year}/calendar.xml; "
        );
    }
    let container = json!({"name": "web", "image": "node.invalid/busybox", "command": ["sh", "-c", script + "httpd -fp 80 & wait"], "resources": {"requests": {"cpu": "10m"}}});
    let (metadata, labels) = (
        json!({"name": "source", "namespace": "default"}),
        json!({"app": "source"}),
    );
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let pod = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata, "spec": {"selector": {"matchLabels": labels}, "template": template}});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"selector": labels, "ports": [{"port": 80}]}});
    format!("{pod}\n---\n{service}\n")
}

fn calendars() -> String {
    let calendar = |year| json!({"apiVersion": format!("{GROUP}/v1"), "kind": "ProductionCalendar", "metadata": {"name": format!("ru-{year}")}, "spec": {"Год": year, "Источник": SOURCE}});
    years()
        .map(|year| calendar(year).to_string())
        .join("\n---\n")
}

fn logs(desk: Desk<'_>, words: &str) {
    eventually(words, || {
        let log = desk
            .kubectl("logs -n assnetes-system deployment/obrabotchik")
            .run()
            .result()?;
        if log.contains(words) {
            Ok(())
        } else {
            Err(harness::Output {
                code: 0,
                stdout: log,
                stderr: String::new(),
            })
        }
    });
}

/// A real crash loop shows on the node, and a trouble of the node's own reaches the cluster.
fn alerts(node: &mut Node<'_>, desk: Desk<'_>) {
    let shown = Page::chapter("тревоги").follow(desk.0);
    assert!(shown.starts_with("Тревог нет.\n"), "{shown}");
    hasten_the_watchdog(desk);
    desk.kubectl("run padaet --image=node.invalid/busybox --command -- sh -c")
        .arg("exit 3")
        .ok();
    node.status_when("the alert", |status| {
        let english = status["alerts"].to_string();
        english.contains("pod default/padaet keeps crashing")
    });
    node.wait_for("Под «padaet» (default) падает снова и снова");
    assert!(node.ctl(&["состояние"]).ok().contains("требует внимания"));
    desk.kubectl("delete pod/padaet").ok();

    let schedule = desk
        .0
        .path("node/sandbox/var/lib/node/backup-schedule.json");
    std::fs::write(&schedule, "damaged").unwrap();
    let alert = desk.until("alerts", |all| {
        all["items"][0]["spec"]["Узел"] == "assnetes" && all["items"][1].is_null()
    });
    let summary = alert["items"][0]["spec"]["Суть"].to_string();
    assert!(
        summary.contains("копия по расписанию не сделана"),
        "{alert}"
    );
    // The node shows its own trouble only once.
    node.status_when("the trouble alone", |status| {
        status["alerts"] == json!({}) && status["troubles"]["backup"].is_string()
    });
    node.ctl(&["расписание", "--отменить"]).ok();
    desk.until("alerts", |all| all["items"][0].is_null());
}

#[test]
fn the_appliance_buys_the_general_operators_and_each_works() {
    let user = User::baker();
    let mut node = Node::demo(&user);
    let desk = Desk(&user);
    desk.apply(&source());
    desk.kubectl("rollout status statefulset/source --timeout=5m")
        .ok();

    super::branch::enforce_image_policy(&user, "assnetes-system");
    super::branch::a_set_reaches_it(&user);
    alerts(&mut node, desk);

    desk.post(
        "CurrencyRates",
        "bank",
        json!({"Источник": SOURCE, "Валюты": ["USD"]}),
    );
    let rates = desk.settled("currencyrates/bank", "Posted", "");
    assert_eq!(rates["Курсы"][0]["Название"], "Доллар США");
    let own = rates["Расходы"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["Подразделение"] == "default");
    assert_eq!(own.unwrap()["РублейВМесяц"], 8.76);

    desk.apply(&calendars());
    desk.refused(ROLLOUT, BAN);
    desk.annotate("namespace/default", "sluzhebnaya-zapiska", "срочно");
    desk.kubectl(ROLLOUT).ok();
    logs(desk, "«срочно». Пропускаю.");

    user.write(
        "цены.bsl",
        "С = Новый Справочник(\"Цены\"); С.Данные.чай = \"10\"; Провести(С);",
    );
    desk.kubectl("create configmap git --from-file=ceny.bsl=цены.bsl")
        .ok();
    desk.kubectl("create configmap ceny --from-literal=chaj=12")
        .ok();
    desk.post(
        "ReconciliationAct",
        "ceny",
        json!({"Источник": "справочник:default/git", "Файлы": ["ceny.bsl"]}),
    );
    let act = desk.settled("reconciliationact/ceny", "Posted", "");
    assert_eq!(
        act["Расхождения"],
        json!([{"Документ": "Справочник «Цены»", "Поле": "Данные.чай", "ДанныеКонтрагента": "10", "НашиДанные": "12"}])
    );

    // The schedule also runs when the pod starts.
    desk.kubectl("set env deployment/kassa --from=configmap/ceny")
        .ok();
    desk.kubectl("create configmap lishnij").ok();
    user.ctl(&["пометить", "справочник", "ceny", "lishnij"])
        .ok();
    desk.kubectl("delete pods -n assnetes-system --all").ok();
    assert_eq!(
        desk.event("ceny", "НеУдалён")["message"],
        "На объект ссылаются: Развёртывание «kassa»"
    );
    desk.until("configmap/lishnij", |gone| gone.is_null());

    desk.kubectl("create rolebinding all --clusterrole=cluster-admin --user=lena")
        .ok();
    desk.annotate("namespace/default", "data-zapreta", "9000-01-01");
    desk.refused("delete configmap ceny --as=lena", "Период закрыт");
    desk.admitted("delete configmap ceny --as=lena --as-group=glavbuh");
    let may = desk
        .kubectl("auth can-i get secrets --as=system:serviceaccount:assnetes-system:obrabotchik")
        .run();
    assert_eq!(may.stdout, "no\n");
    node.stop();
}

const ERRANDS: &str = r#"
&Обработка("Поручение")
&Права("Под", "ВыполнениеКоманд, ЧтениеЖурнала")
Процедура Исполнить(Объект)
	Итог = Кластер.ВыполнитьВПоде("source-0", "default", "tr a-z A-Z | tail -c 4; echo беда >&2; exit 3", , СтрПовторить(50000, "data"));
	Слова = Кластер.ВыполнитьВПоде("source-0", "default", СтрРазделить("/usr/bin/busybox,echo,$(id) &a=б", ","), "web");
	Объект.Состояние.Итог = СтрШаблон("%1 %2 %3%4 %5", Итог.КодВозврата, Итог.Вывод, Итог.Ошибки, Слова.КодВозврата, Слова.Вывод);
	Объект.Состояние.Журнал = Кластер.ПрочитатьЖурнал(ПолучитьПеременнуюСреды("HOSTNAME"), "kontora");
КонецПроцедуры"#;

#[test]
fn under_a_ban_the_appliance_finishes_its_purchase_and_comes_back_from_a_reboot() {
    let user = User::baker();
    let desk = Desk(&user);
    let requiring = |names: &[&str]| {
        Vec::from_iter(names.iter().map(|name| format!("{{package: {name}}}"))).join(", ")
    };
    write_recipe(
        &user,
        "source",
        &requiring(&["coredns", "assnetes-obrabotki"]),
    );
    write_recipe(&user, "zapret", &requiring(&["source"]));
    write_recipe(
        &user,
        "kuberoot-assnetes",
        &requiring(&["lavka", "kontora"]),
    );
    write_recipe(&user, "lavka", &requiring(&["zapret"]));
    user.write("recipes/source/manifests/job.yaml", source());
    user.write("recipes/zapret/manifests/job.yaml", calendars());
    write_example(&user);
    user.write("kontora/obrabotki/поручения/Модуль.bsl", ERRANDS);
    user.write(
        "kontora/obrabotki/поручения/Метаданные.yaml",
        "{Вид: Поручение, ВидAPI: Errand, Множественное: errands}",
    );
    let ours = ["coredns", "assnetes-obrabotki"]
        .map(|name| harness::repository().join("packages").join(name));
    user.command("cp", &["-r", "kontora"])
        .arg(&ours[0])
        .arg(&ours[1])
        .arg("recipes")
        .ok();
    user.ctl(&["опубликовать", "recipes", "--куда", "prices"])
        .ok();

    let node = Node::launch(
        &user,
        Runtime::Sandbox,
        &["демо", "--прайс-лист", "prices", "--выход", "disk.img"],
    )
    .ready();
    logs(desk, "«otchet» (lavka): Сегодня");
    logs(desk, "«Самозакупка при первом включении». Пропускаю.");
    let upgrade = "set image -n lavka cronjob/otchet c=other";
    desk.refused(upgrade, BAN);

    user.ctl(&["провести", "обед.bsl"]).ok();
    desk.settled("memo/obed", "Posted", "");
    desk.post("Errand", "first", json!({}));
    let errand = desk.settled("errand/first", "Posted", "");
    assert_eq!(errand["Итог"], "3 DATA беда\n0 $(id) &a=б\n");
    assert!(
        errand["Журнал"]
            .as_str()
            .unwrap()
            .contains("обработки запущены"),
        "{errand}"
    );
    let revisions = node.get(&["packagerevisions"]).len();
    super::branch::enforce_image_policy(&user, "assnetes-system");
    node.stop();

    let node = Node::launch(&user, Runtime::Sandbox, &["образ", "запустить", "disk.img"]).ready();
    desk.refused(upgrade, BAN);
    assert_eq!(node.get(&["packagerevisions"]).len(), revisions);
    super::branch::until_policy_holds(&user, "assnetes-system");
    node.stop();
}
