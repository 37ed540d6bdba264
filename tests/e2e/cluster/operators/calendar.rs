//! The production calendar, and the purchase that it holds on a Sunday.

use harness::{Cluster, FileServer, User, eventually};
use serde_json::json;

use super::{Desk, Replica};
use crate::Programs;

const YEAR: &str = include_str!("calendar-2025.xml");
const FILE: &str = "source/ru/2025/calendar.xml";
const CALENDAR: &str = "productioncalendar/ru";
const ROLLOUT: &str = "create deployment kassa --image=kassa";
const SUNDAY: &str = "2025-10-26T12:00:00+03:00";
const MONDAY: &str = "2025-10-27T00:00:00+03:00";
const BAN: &str = "Сегодня 26 октября, выходной. Выкатки запрещены производственным календарём. Если очень надо — служебная записка: \
                   аннотация «оркестратор.бух/служебная-записка» с обоснованием на объекте или на его подразделении.";

#[test]
fn the_calendar_bans_by_its_last_good_days_and_holds_purchases() {
    let cluster = Cluster::start();
    let user = cluster.user();
    let desk = Desk(&user);
    let replica = Replica::general(&user, SUNDAY);
    desk.admitted(ROLLOUT);
    let source = FileServer::start(user.path("source"));
    desk.post(
        "ProductionCalendar",
        "ru",
        json!({"Год": 2025, "Источник": source.url()}),
    );
    desk.settled(
        CALENDAR,
        "Refused",
        "источник ответил кодом 404. Пока выходными считаются суббота и воскресенье",
    );
    desk.refused(ROLLOUT, BAN);

    loading(desk);
    days(desk, source.url());
    user.write("clock", SUNDAY);
    notes(desk, &replica);
    purchases(desk, &replica);
    without_the_pod(desk, replica, source.url());
}

/// The API server goes by the real time, so today and tomorrow are made days off.
fn without_the_pod(desk: Desk<'_>, replica: Replica, source: &str) {
    let now = jiff::Timestamp::now().in_tz("Europe/Moscow").unwrap();
    let days = [now.date(), now.date().tomorrow().unwrap()];
    for year in days.map(|day| day.year()) {
        let own = days.iter().filter(|day| day.year() == year);
        let own = own.map(|day| format!("<day d=\"{}\" t=\"1\"/>", day.strftime("%m.%d")));
        let file = format!(
            "<calendar year=\"{year}\"><days>{}</days></calendar>",
            String::from_iter(own)
        );
        desk.0.write(format!("source/ru/{year}/calendar.xml"), file);
    }
    desk.kubectl("create deployment staraya --image=kassa").ok();
    desk.0.write("clock", format!("{:.0}", now.timestamp()));
    desk.post("ProductionCalendar", "ru", json!({"Источник": source}));
    desk.settled(CALENDAR, "Posted", "");
    drop(replica);

    let (ban, change) = (
        "выходной. Выкатки запрещены",
        "set image deployment/staraya kassa=other",
    );
    desk.refused("create deployment novaya --image=kassa", ban);
    desk.refused(change, ban);
    desk.admitted("label deployment/staraya seen=yes");
    desk.admitted("set image deployment/kassa kassa=other");
    desk.admitted(&format!("{ROLLOUT} -n sklad"));
    desk.admitted(&format!("{ROLLOUT} -n kube-system"));
    desk.annotate("deployment/staraya", "sluzhebnaya-zapiska", "срочно");
    desk.admitted(change);

    let past = json!({"status": {"Запреты": [{"Начало": SUNDAY, "Конец": MONDAY, "Причина": "Выходной"}]}});
    desk.kubectl(&format!(
        "patch {CALENDAR} --subresource=status --type=merge -p {past}"
    ))
    .ok();
    eventually("a ban that is over", || {
        desk.kubectl("create deployment novaya --image=kassa")
            .run()
            .result()
    });
}

fn loading(desk: Desk<'_>) {
    let mut attempt = 0;
    let mut serve = |content: &str| {
        desk.0.write(FILE, content);
        attempt += 1;
        desk.annotate(CALENDAR, "attempt", &attempt.to_string());
    };
    serve(&YEAR.replace('\n', "\r\n"));
    let good = desk.settled(CALENDAR, "Posted", "");
    assert_eq!(
        (
            &good["РабочихДней"],
            &good["СегодняРабочий"],
            &good["Сообщение"]
        ),
        (&json!(247), &json!(false), &json!(null))
    );
    assert_eq!(
        good["Дни"][6],
        json!({"Дата": "2025-01-07", "Тип": "Выходной", "Праздник": "Рождество Христово"})
    );
    assert_eq!(good["Праздники"][7], "День народного единства");
    for (content, words) in [
        (
            YEAR.split("<day d=\"06.11\"").next().unwrap(),
            "документ оборван",
        ),
        (
            "<html>Проверяем ваш браузер</html>",
            "нет календаря на 2025 год",
        ),
        ("{\"error\": 1}", "Ошибка разбора XML"),
        (
            &YEAR.replace("year=\"2025\"", "year=\"2024\""),
            "нет календаря на 2025 год",
        ),
        (&YEAR.replace("t=\"2\"", "t=\"7\""), "непонятный день"),
        (&YEAR.replace("02.23\" t", "02.30\" t"), "Такой даты нет"),
        ("<calendar year=\"2025\"/>", "нет ни одного дня"),
    ] {
        serve(content);
        let status = desk.settled(CALENDAR, "Refused", words);
        assert!(
            status["Сообщение"]
                .as_str()
                .unwrap()
                .ends_with("Действуют прежние данные")
        );
        assert_eq!(
            (&status["Дни"], &status["Загружен"]),
            (&good["Дни"], &good["Загружен"])
        );
    }
    // A file changes within its year.
    serve(&YEAR.replace("</days>", "<day d=\"12.27\" t=\"3\"/></days>"));
    assert_eq!(desk.settled(CALENDAR, "Posted", "")["РабочихДней"], 248);
}

fn days(desk: Desk<'_>, source: &str) {
    let expect = |time: &str, ban: &str| {
        desk.0.write("clock", time);
        match ban {
            "" => desk.admitted(ROLLOUT),
            ban => drop(desk.refused(ROLLOUT, &format!("Сегодня {ban}. Выкатки"))),
        }
    };
    expect("2025-06-11T14:59:59+03:00", "");
    expect(
        "2025-06-11T15:00:00+03:00",
        "11 июня, сокращённый день, после 15:00",
    );
    expect("2025-06-11T21:00:00Z", "12 июня, праздник «День России»");
    expect("2025-06-13T10:00:00+03:00", "13 июня, выходной");
    expect("2025-10-24T23:59:59+03:00", "");
    expect("2025-11-01T10:00:00+03:00", "");
    expect("2025-12-27T18:00:00+03:00", "");
    expect(
        "2026-01-05T10:00:00+03:00",
        "5 января, праздник «Новогодние каникулы»",
    );
    desk.0.write("clock", SUNDAY);

    desk.post(
        "ProductionCalendar",
        "ru",
        json!({"Год": 2025, "Источник": source, "ЧасовойПояс": "Марс"}),
    );
    desk.settled(
        CALENDAR,
        "Refused",
        "В поле ЧасовойПояс неизвестный пояс «Марс»",
    );
    expect(SUNDAY, "26 октября, выходной");
    desk.post("ProductionCalendar", "ru", json!({"Год": 2025, "Источник": source, "ЗапретВыкатки": {"ВВыходные": false, "ВПятницуПослеЧаса": 17}}));
    desk.settled(CALENDAR, "Posted", "");
    expect(
        "2025-10-24T17:00:00+03:00",
        "24 октября, пятница, после 17:00",
    );
    expect(
        "2025-03-08T10:00:00+03:00",
        "8 марта, праздник «Международный женский день»",
    );
    expect(SUNDAY, "");
    desk.post(
        "ProductionCalendar",
        "ru",
        json!({"Год": 2025, "Источник": source}),
    );
    desk.settled(CALENDAR, "Posted", "");
}

fn notes(desk: Desk<'_>, replica: &Replica) {
    let user = desk.0;
    let manifest = |more: &str| {
        user.write("касса.bsl", format!(
            r#"К = Новый Развёртывание("Касса"); К.Спецификация.Отбор.ПоМеткам.роль = "касса"; Ш = К.Спецификация.Шаблон;
            Ш.Метаданные.Метки.роль = "касса"; Ш.Спецификация.Контейнеры.Добавить(Новый Структура("Имя, Образ", "касса", "kassa")); {more} Провести(К);"#
        ));
        user.ctl(&["провести", "--файл", "касса.bsl"])
    };
    assert_eq!(
        manifest("").fails(),
        format!("✗ Отказ в проведении. {BAN}\nОшибка: не проведено документов: 1 из 1\n")
    );
    manifest(r#"К.Метаданные.Аннотации["оркестратор.бух/служебная-записка"] = "Клиент ждёт";"#)
        .ok();
    replica.logs("Сегодня 26 октября, выходной, но есть служебная записка от admin: «Клиент ждёт». Пропускаю.");

    desk.annotate("deployment/kassa", "sluzhebnaya-zapiska", " ");
    desk.refused("set image deployment/kassa kassa=other", BAN);
    desk.refused("scale deployment/kassa --replicas=0", BAN);
    desk.admitted("scale deployment/kassa --replicas=0 --as=system:serviceaccount:kube-system:horizontal-pod-autoscaler --as-group=system:masters");
    let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": "default", "uid": desk.get("namespace/default")["metadata"]["uid"]});
    desk.kubectl("patch deployment kassa -p")
        .arg(json!({"metadata": {"ownerReferences": [owner]}}).to_string())
        .ok();
    desk.admitted("set image deployment/kassa kassa=other");
}

/// A package of one CronJob, which is ready with no node.
pub fn write_recipe(user: &User, name: &str, requires: &str) {
    let job = "{apiVersion: batch/v1, kind: CronJob, metadata: {name: otchet}, spec: {schedule: '@yearly', suspend: true, \
               jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: node.invalid/busybox}]}}}}}}";
    user.write(format!("recipes/{name}/manifests/job.yaml"), job);
    user.write(format!("recipes/{name}/recipe.yaml"), format!(
        "{{apiVersion: kubepkg.dev/v1alpha1, kind: Recipe, metadata: {{name: {name}}}, spec: {{version: 1.0.0, build: 1, \
         sources: {{own: {{dir: manifests}}}}, charts: {{main: {{from: [own]}}}}, package: {{variants: [{{name: default, \
         requires: [{requires}], components: [{{name: main, path: main, install: {{namespace: {name}}}}}]}}]}}}}}}"
    ));
}

fn purchases(desk: Desk<'_>, replica: &Replica) {
    let user = desk.0;
    for (name, requires) in [
        ("sklad", ""),
        ("lavka", ""),
        ("baza", ""),
        ("uchet", "{package: baza}"),
    ] {
        write_recipe(user, name, requires);
    }
    user.kubepkg(&["repo", "keygen", "key"]).ok();
    user.kubepkg(&[
        "publish",
        "recipes",
        "--to",
        "site",
        "--sign-key",
        "key.key",
    ])
    .ok();
    let site = FileServer::start(user.path("site"));
    user.kubepkg(&["bootstrap", "--no-controller"]).ok();
    desk.apply("{apiVersion: v1, kind: Namespace, metadata: {name: kubepkg-system}}");
    desk.refused(&format!("{ROLLOUT} -n kube-public"), BAN);
    desk.admitted(&format!("{ROLLOUT} -n kubepkg-system"));
    let _controller = user.kubepkg(&["operator"]).spawn();
    user.kubepkg(&[
        "repo",
        "add",
        "site",
        &format!("{}/index.yaml", site.url()),
        "--public-key",
        "key.pub",
    ])
    .ok();
    let stock = |name: &str, words: &str| {
        eventually(&format!("{name}: {words}"), || {
            let table = user.ctl(&["остатки"]).ok();
            let own = table
                .lines()
                .any(|row| row.contains(name) && row.contains(words));
            own.then_some(()).ok_or(table)
        })
    };
    for name in ["sklad", "lavka"] {
        user.kubepkg(&["install", name, "--yes"]).ok();
        stock(
            name,
            "Сегодня 26 октября, выходной. Выкатки запрещены производственным календарём",
        );
    }

    user.ctl(&["закупить", "uchet", "--yes", "--записка", "Квартал горит"])
        .ok();
    replica.logs("«otchet» (baza): Сегодня 26 октября, выходной, но есть служебная записка от admin: «Квартал горит». Пропускаю.");
    // Each note is enough: the requirement's own, and that of the package which requires it.
    let (change, past) = (
        "set image -n baza cronjob/otchet c=other",
        "2025-10-26T08:59:59Z",
    );
    let notes = desk.get("package/baza")["metadata"]["annotations"].to_string();
    assert!(notes.contains("Квартал горит"), "{notes}");
    desk.annotate("package/baza", "zapiska-do", past);
    desk.admitted(change);
    desk.annotate("package/uchet", "zapiska-do", past);
    desk.refused(change, BAN);

    desk.apply("{apiVersion: v1, kind: Namespace, metadata: {name: sklad}}");
    desk.annotate("namespace/sklad", "sluzhebnaya-zapiska", "срочно");
    stock("sklad", "✓ проведён");
    assert!(desk.get("-n lavka cronjob/otchet").is_null());
    user.write("clock", MONDAY);
    stock("lavka", "✓ проведён");
}
