//! The calendar and the rates when their source fails or falls silent.

use harness::{Cluster, FileServer, Reply};
use serde_json::json;

use super::ledgers::RATES;
use super::{Desk, Replica};

#[test]
fn the_last_good_data_outlasts_a_failing_and_a_silent_source() {
    let cluster = Cluster::start();
    let user = cluster.user();
    let desk = Desk(&user);
    let _replica = Replica::general(&user, "2025-03-07T12:00:00Z");
    user.write(
        "source/ru/2025/calendar.xml",
        include_str!("calendar-2025.xml"),
    );
    user.write("source/scripts/XML_daily.asp", RATES);
    let data_from = |source: &str, reason: &str, words: &str| {
        desk.post(
            "ProductionCalendar",
            "ru",
            json!({"Год": 2025, "Источник": source}),
        );
        desk.post("CurrencyRates", "bank", json!({"Источник": source}));
        [
            ("productioncalendar/ru", "Дни"),
            ("currencyrates/bank", "Курсы"),
        ]
        .map(|(object, field)| desk.settled(object, reason, words)[field].take())
    };

    let working = FileServer::start(user.path("source"));
    let good = data_from(working.url(), "Posted", "");
    assert!(good.iter().all(|data| data[0].is_object()), "{good:?}");

    let failing = FileServer::answering(|_| {
        let mut reply = Reply::default();
        *reply.status_mut() = 503.try_into().unwrap();
        reply
    });
    assert_eq!(data_from(failing.url(), "Refused", "503"), good);

    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let silent_url = format!("http://{}", silent.local_addr().unwrap());
    assert_eq!(
        data_from(&silent_url, "Refused", "превышено время ожидания"),
        good
    );
}
