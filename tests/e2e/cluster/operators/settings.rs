//! The site's zone, authority and proxy, as operators and their pods get them.

use harness::{FileServer, Office, User, eventually};
use serde_json::{Value, json};

use super::{Desk, Replica};
use crate::Programs;

const METADATA: &str = "
Вид: Поручение
ВидAPI: Errand
Множественное: errands
Состояние: {Пояс: Строка, Час: Целое, Ответ: Строка}
";

const MODULE: &str = r#"
&Обработка("Поручение")
Процедура Провести(Объект)
	Объект.Состояние.Пояс = ЧасовойПояс();
	Объект.Состояние.Час = Час(ТекущаяДатаСеанса());
	Если ОкружениеСети()["https_proxy"] <> "" Тогда
		Соединение = Новый HTTPСоединение("https://files.firma.test");
		Объект.Состояние.Ответ = Соединение.Получить(Новый HTTPЗапрос("/privet")).ПолучитьТелоКакСтроку();
	КонецЕсли;
КонецПроцедуры

&Расписание("0 16 * * *")
Процедура Полдник()
	Журнал.Информация("полдник в " + Формат(ТекущаяУниверсальнаяДата(), "ДФ=HH:mm"));
КонецПроцедуры"#;

fn settings(user: &User, flags: &[&str]) -> harness::Run {
    user.ctl(&[&["настройки"], flags].concat())
}

/// The operator of 1С:Предприятие must be running. The settings stay in force afterwards.
pub fn reach_operators_and_their_pods(user: &User) {
    let desk = Desk(user);
    user.write("www/privet", "здравствуйте");
    let server = FileServer::start(user.path("www"));
    let office = Office::start(&server);
    user.write("firma.crt", &office.ca);
    user.write("запросы/Метаданные.yaml", METADATA);
    user.write("запросы/Модуль.bsl", MODULE);
    user.write("errands-clock", "2027-01-15T09:00:00Z");
    let replica = Replica::start(user, &["запросы", "--часы", "errands-clock"]);
    desk.post("Errand", "a", json!({}));
    let status = desk.settled("errand/a", "Posted", "");
    assert_eq!(
        json!([status["Пояс"], status["Час"]]),
        json!(["Europe/Moscow", 12])
    );

    refusals(user);
    settings(user, &["--часовой-пояс", "asia/omsk"]).ok();
    let errand = desk.until("errand/a", |it| it["status"]["Пояс"] == "Asia/Omsk");
    assert_eq!(errand["status"]["Час"], 15);
    office.name_proxy(settings(user, &[]), "127.0.0.1").ok();
    desk.settled("errand/a", "Failed", "неизвестным удостоверяющим");
    let shown = settings(user, &["--сертификат", "firma.crt"]).ok();
    for part in ["Asia/Omsk", "CN=Firma CA", "buh:***@127.0.0.1"] {
        assert!(shown.contains(part), "{shown}");
    }
    assert_eq!(
        desk.settled("errand/a", "Posted", "")["Ответ"],
        "здравствуйте"
    );
    user.write("errands-clock", "2027-01-15T10:00:00Z");
    replica.logs("полдник в 10:00");
    downloads(desk);

    let plain = desk.kubectl("get configmaps,statefulsets,errands,events -A -o json");
    assert!(!(plain.ok() + &replica.process.log()).contains(Office::PASSWORD));
}

fn refusals(user: &User) {
    user.write("key.pem", "-----BEGIN PRIVATE KEY-----");
    for (flag, value, words) in [
        ("--часовой-пояс", "Europe/Omsk", "не часовой пояс"),
        ("--прокси", "ftp://proxy", "http://ХОСТ:ПОРТ"),
        (
            "--прокси",
            "http://buh:tajna@proxy",
            "--пользователь-прокси",
        ),
        ("--сертификат", "www/privet", "это не сертификат"),
        ("--сертификат", "key.pem", "закрытый ключ"),
    ] {
        let refusal = settings(user, &["--без-прокси", ".firma.test", flag, value]).fails();
        assert!(
            refusal.contains(words) && !refusal.contains("tajna"),
            "{refusal}"
        );
    }
    let shown: Value = serde_json::from_str(&settings(user, &["-o", "json"]).ok()).unwrap();
    assert_eq!(
        shown,
        json!({"timeZone": "Europe/Moscow", "authorities": [], "proxy": null, "noProxy": [], "imagePolicy": "off"})
    );
}

/// Does for the absent kubelet what it would do for the container that fetches a platform.
fn downloads(desk: Desk<'_>) {
    let user = desk.0;
    user.write("www/server.tar.gz", "платформа");
    let archive = format!("https://{}/server.tar.gz", Office::HOST);
    let platform =
        json!({"Версия": "8.3.27.1", "ОбразСУБД": "example.invalid/dbms", "Архив": archive});
    desk.post("Platform", "real", platform);
    let set = desk.until("deployment/postavka-real", Value::is_object);
    let container = &set["spec"]["template"]["spec"]["initContainers"][0];
    let secret = container["envFrom"][0]["secretRef"]["name"]
        .as_str()
        .unwrap();
    let variable = |name: &str| {
        let template = format!("go-template={{{{index .data {name:?} | base64decode}}}}");
        let value = user.kubectl(&["get", "secret", secret, "-o", &template]);
        value.ok()
    };
    let in_pod = |run: harness::Run| {
        let names = ["http_proxy", "https_proxy", "no_proxy", "SITE_CA"].into_iter();
        let run = names.fold(run, |run, name| run.env(name, variable(name)));
        run.env("TMPDIR", user.home())
    };
    let script = container["command"][2].as_str().unwrap().replace("$$", "$");
    let script = script.replace(
        ". /usr/local/bin/install.sh",
        "download fetched; cat fetched",
    );
    let installation = in_pod(user.command("sh", &["-euc", &script]));
    let said = installation.env("URL", &archive).env("SHA256", "").ok();
    assert_eq!(said, "платформа");

    // The stand-in's image has this instead of curl.
    let download = || in_pod(user.ctl(&["internal", "1c", "download", &archive, "got"]));
    let refusal = download().run();
    assert!(
        refusal.stderr.contains("invalid peer certificate"),
        "{refusal}"
    );
    download().env("SSL_CERT_FILE", user.path("firma.crt")).ok();
    user.command("cmp", &["got", "www/server.tar.gz"]).ok();

    settings(user, &["--без-прокси", "*.inner.test"]).ok();
    eventually("the pods' Secret to follow", || {
        match variable("no_proxy") {
            list if list.ends_with(".cluster.local,.inner.test") => Ok(()),
            list => Err(list),
        }
    });
}
