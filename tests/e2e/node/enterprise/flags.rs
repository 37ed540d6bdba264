//! The flags of `1sctl база обновить`, on a machine whose time zone is not the site's.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::office::Office;
use crate::Programs;

const SITE: &str = "Europe/Moscow";

/// A window that opens in so many hours, by the site's clock, and lasts for three.
fn window(hours: i8) -> String {
    let from = Timestamp::now().in_tz(SITE).unwrap().hour() + hours;
    format!(
        "--окно {}-{}",
        from.rem_euclid(24),
        (from + 3).rem_euclid(24)
    )
}

/// The infobase must have the version 1.0, and gets another configuration.
pub fn each_reaches_the_operator(office: &Office<'_>) {
    let (desk, user) = (office.desk, office.desk.0);
    let base = |command: &str, flags: &str| {
        let words = ["база", command, &office.name].into_iter();
        let words = Vec::from_iter(words.chain(flags.split_whitespace()));
        user.ctl(&words).env("TZ", "America/Lima")
    };
    let update = |flags: &str| base("обновить", &format!("--да {flags}"));
    let posted = || {
        let mut all = desk.get("configurationupdates")["items"].take();
        let all = all.as_array_mut().unwrap();
        all.retain(|one| one["metadata"]["ownerReferences"][0]["name"] == office.name);
        all.clone()
    };
    let name = office.info()["configuration"].take();
    let name = name.as_str().unwrap();
    user.write("older.cf", format!("Имя: {name}\nВерсия: 0.9"));
    user.write("newer.cf", format!("Имя: {name}\nВерсия: 1.10"));
    user.write("own.cfe", "Имя: Доработки\nВерсия: 2");

    let session = office.enter();
    let refusal = update(&format!("--из older.cf {}", window(6))).fails();
    let both = format!("в базе {name} 1.0, а в файле {name} 0.9");
    assert!(refusal.contains(&both), "{refusal}");
    // The command only begins the deletion of a refused document.
    harness::eventually("the refused update to go", || {
        posted().pop().map_or(Ok(()), Err)
    });
    let booked = update(&format!("--из newer.cf {}", window(6))).ok();
    assert!(booked.contains("Файл проверен"), "{booked}");
    let booked = posted().remove(0);
    assert_eq!(booked["status"]["Фаза"], "ОжидаетОкна");
    let delete = desk.kubectl("delete configurationupdate --timeout=3m");
    (delete.arg(booked["metadata"]["name"].as_str().unwrap())).ok();
    let question = base("обновить", &format!("--из newer.cf {}", window(-1))).fails();
    assert!(question.contains("завершится сеанс"), "{question}");
    office.leave(&session);

    update("--из own.cfe --расширение Доработки --предупредить 90с").ok();
    assert_eq!(posted()[0]["spec"]["ПредупредитьЗаМинут"], 2);
    let info = office.info();
    assert!(
        info["extensions"].to_string().contains("Доработки"),
        "{info}"
    );
    assert_eq!(info["version"], "1.0");

    let any = "--шаблон CRM-3.1.36.14 --любая-конфигурация";
    let done = update(&format!("{any} {}", window(-1))).ok();
    assert!(done.contains("обновлена"), "{done}");
    let status = desk.get(&format!("infobase/{}", office.name))["status"].take();
    let crm = json!({"Конфигурация": "CRM", "Версия": "3.1.36.14"});
    assert_eq!(status["Шаблон"], crm);

    let dumps: Vec<Value> = serde_json::from_str(&base("выгрузки", "-o json").ok()).unwrap();
    let dump = (dumps.iter()).find(|dump| dump["Вид"] == "ПередОбновлением");
    let made: Timestamp = dump.unwrap()["Дата"].as_str().unwrap().parse().unwrap();
    let made = made.in_tz(SITE).unwrap().strftime("%d.%m.%Y %H:%M");
    let table = base("выгрузки", "").ok();
    assert!(table.contains(&made.to_string()), "{table}");
}
