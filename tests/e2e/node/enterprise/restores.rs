//! Snapshots of an infobase that is being written to, restores in place, and undoing them.

use serde_json::{Value, json};

use super::office::{Office, on_central, sql};

/// Adds a record and one byte of the attachment in each transaction, and keeps its connection, as
/// a real server does.
const WRITER: &str = "DO $$ BEGIN LOOP
    INSERT INTO records (body) VALUES ('проводка');
    INSERT INTO attachment (piece) VALUES ('x');
    COMMIT;
    PERFORM pg_sleep(0.002);
END LOOP; END $$";
const COUNTS: &str = "SELECT (SELECT count(*) FROM records), (SELECT count(*) FROM attachment)";

/// Posts a document about the infobase, and gives its status once it has ended so.
#[track_caller]
fn act(office: &Office<'_>, what: &str, mut spec: Value, reason: &str) -> Value {
    let (kind, name) = what.split_once('/').unwrap();
    spec["ИнформационнаяБаза"] = json!(office.name);
    office.desk.post(kind, name, spec);
    office.desk.settled(what, reason, "")
}

/// Leaves the infobase as empty as it was.
pub fn snapshot_restore_and_undo(store: &Office<'_>) {
    let (desk, name) = (store.desk, store.name.as_str());
    let empty = act(store, "InfobaseBackup/pustaya", json!({}), "Posted")["Файл"].take();
    let psql = format!("exec osnovnoj-pg-0 -- psql -U postgres -d {name} -c");
    let _writer = desk.kubectl(&psql).arg(WRITER).spawn();
    let busy = snapshots_are_consistent(store);

    on_central(desk, &format!("head -c -1 {busy} >/vygruzki/cut.dt"));
    let session = store.enter();
    let cut = json!({"Файл": {"ИмяФайла": "cut.dt"}});
    let status = act(store, "InfobaseRestore/cut", cut, "Refused");
    let cause = status["Сообщение"].as_str().unwrap();
    assert!(cause.contains("обрезана"), "{status}");
    assert_eq!(store.session(&session)["state"], "active");
    assert_ne!(store.info()["records"], 0);

    let dump = json!({"Файл": {"Выгрузка": "pustaya"}});
    act(store, "InfobaseRestore/whole", dump, "Posted");
    assert_eq!(store.session(&session)["state"], "cut");
    assert_eq!(store.info()["records"], 0);
    for (undo, is_empty) in [("back", false), ("forth", true)] {
        let what = format!("InfobaseRestore/{undo}");
        act(store, &what, json!({"Откатить": true}), "Posted");
        assert_eq!(store.info()["records"] == 0, is_empty, "{undo}");
    }
    store.leave(&store.enter());

    let summary = store.summary();
    assert!(summary["РазмерПрежней"].as_u64() > Some(0), "{summary}");
    assert!(summary["ТомСУБД"]["Свободно"].as_u64() > Some(0));
    assert!(summary["ТомВыгрузок"]["Всего"].as_u64() > Some(0));
    let file = empty.as_str().unwrap().strip_prefix("/vygruzki/").unwrap();
    assert!(summary["Выгрузки"].to_string().contains(file), "{summary}");
    let removal = json!({"Файлы": [file, "cut.dt"], "Прежняя": true});
    act(store, "DumpRemoval/old", removal, "Posted");
    let summary = store.summary().to_string();
    assert!(!summary.contains(file) && !summary.contains("cut.dt"));
    let beside = "SELECT datname FROM pg_database WHERE datname ~ '__'
                  AND datname <> 'buhgalteriya__prezhnyaya'";
    harness::eventually("the drafts to go", || match sql(desk, "postgres", beside) {
        left if left.is_empty() => Ok(()),
        left => Err(left),
    });
}

/// Gives the path of a dump that has records.
fn snapshots_are_consistent(store: &Office<'_>) -> String {
    let desk = store.desk;
    harness::eventually("the writer", || match store.info() {
        info if info["records"] == 0 => Err(info),
        _ => Ok(()),
    });
    let source = json!({"ИнформационнаяБаза": store.name});
    let copy = json!({"КластерСерверов": "Основной", "Шаблон": source});
    desk.post("Infobase", "proba", copy);
    let dump = act(store, "InfobaseBackup/na-hodu", json!({}), "Posted")["Файл"].take();
    let dump = dump.as_str().unwrap();
    let header: Value = on_central(desk, &format!("head -n 1 {dump}"))
        .parse()
        .unwrap();
    assert_ne!(header["records"], 0);
    assert_eq!(header["records"], header["attachmentBytes"]);

    let status = desk.settled("infobase/proba", "Posted", "");
    assert_eq!(status["Копия"], store.name);
    let counts = sql(desk, "proba", COUNTS);
    let (records, pieces) = counts.split_once('|').unwrap();
    assert!(records == pieces && records != "0", "{counts}");
    let summary = desk.settled("infobasesummary/proba", "Posted", "");
    assert_eq!(summary["РегламентныеЗадания"], false);
    dump.to_owned()
}

pub fn lock_and_end_a_session(store: &Office<'_>) {
    const WORDS: &str = "Закрываем \"месяц\": it's $(id)";
    let [leaves, stays] = [store.enter(), store.enter()];
    let lock = json!({"Сообщение": WORDS, "Конец": "2999-01-01T00:00:00Z", "КодРазрешения": "123"});
    act(store, "InfobaseLock/mesyac", lock, "Posted");
    let (code, answer) = store.knock();
    assert!(code == 403 && answer["error"].as_str().unwrap().contains(WORDS));
    let summary = store.summary();
    assert_eq!(
        summary["Блокировка"],
        json!({"Действует": true, "Сообщение": WORDS, "Конец": "2999-01-01T00:00:00Z", "ЕстьКод": true})
    );
    assert_eq!(summary["Людей"], 2);
    let mut sessions = summary["Сеансы"].as_array().unwrap().iter();
    let listed = sessions.find(|it| it["Идентификатор"] == leaves).unwrap();
    assert_eq!(listed["Приложение"], "WebClient");

    let one = json!({"Сеансы": [listed["Номер"].to_string()], "Сообщение": WORDS});
    act(store, "SessionTermination/odin", one, "Posted");
    assert_eq!(store.session(&leaves)["reason"], WORDS);
    store.leave(&stays);
    (store
        .desk
        .kubectl("delete infobaselock/mesyac --timeout=3m"))
    .ok();
    store.leave(&store.enter());
}
