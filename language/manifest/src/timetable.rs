//! Schedules, working hours and time zones, as people write them.

use jiff::civil::Time;
use jiff::tz::TimeZoneDatabase;

use crate::dictionary::loose;

/// What may stand before a time of day, with its days of the week in cron.
const DAYS: [(&str, &str); 12] = [
    ("", "*"),
    ("ежедневно", "*"),
    ("каждый день", "*"),
    ("по будням", "1-5"),
    ("по выходным", "0,6"),
    ("по понедельникам", "1"),
    ("по вторникам", "2"),
    ("по средам", "3"),
    ("по четвергам", "4"),
    ("по пятницам", "5"),
    ("по субботам", "6"),
    ("по воскресеньям", "0"),
];
const MACROS: [&str; 8] = [
    "@yearly",
    "@annually",
    "@monthly",
    "@weekly",
    "@daily",
    "@midnight",
    "@hourly",
    "@every",
];
/// The numbers and the names that each field of cron takes.
const CRON_FIELDS: [(u8, u8, &str); 5] = [
    (0, 59, "* ?"),
    (0, 23, "* ?"),
    (1, 31, "* ?"),
    (1, 12, "* ? jan feb mar apr may jun jul aug sep oct nov dec"),
    (0, 6, "* ? sun mon tue wed thu fri sat"),
];

fn is_cron(words: &[&str]) -> bool {
    let fits = |(field, (least, most, names)): (&&str, (u8, u8, &str))| {
        let is_value = |value: &str| match value.parse() {
            Ok(number) => (least..=most).contains(&number),
            Err(_) => names.split(' ').any(|name| name == value),
        };
        field.split(',').all(|part| {
            let (range, step) = part.split_once('/').unwrap_or((part, "1"));
            step.parse::<u32>().is_ok_and(|step| step > 0) && range.splitn(2, '-').all(is_value)
        })
    };
    words.len() == CRON_FIELDS.len() && words.iter().zip(CRON_FIELDS).all(fits)
}

/// `2:00`, or a 1C date that holds only a time.
fn time_of_day(word: &str) -> Option<Time> {
    let clock = word.trim_start_matches("0001-01-01t").trim_end_matches('z');
    let (hour, rest) = clock.split_once(':')?;
    let time: Time = format!("{hour:0>2}:{rest}").parse().ok()?;
    (time.second() == 0).then_some(time)
}

/// A schedule as cron has it: `по будням в 2:30` is `30 2 * * 1-5`.
pub(crate) fn schedule(written: &str) -> Option<String> {
    let text = loose(written);
    let words = Vec::from_iter(text.split_whitespace());
    let first = *words.first()?;
    if is_cron(&words) || MACROS.contains(&first) || first.contains("tz=") {
        return Some(written.replace('\u{a0}', " "));
    }
    match words[..] {
        ["ежечасно"] | ["каждый", "час"] => Some("0 * * * *".to_owned()),
        ["каждые", ref period @ ..] => {
            // Cron starts again each hour and each day, so only their divisors give even steps.
            let seconds = crate::duration(&period.join(" "))?.as_secs();
            match (seconds / 3600, seconds / 60) {
                (0, minutes) if minutes * 60 == seconds && 60_u64.is_multiple_of(minutes) => {
                    Some(format!("*/{minutes} * * * *"))
                }
                (hours, _) if hours * 3600 == seconds && 24_u64.is_multiple_of(hours) => {
                    Some(format!("0 */{hours} * * *"))
                }
                _ => None,
            }
        }
        [ref days @ .., "в", time] | [ref days @ .., time] => {
            let (days, time) = (days.join(" "), time_of_day(time)?);
            let (_, days) = DAYS.iter().find(|(words, _)| *words == days)?;
            Some(format!("{} {} * * {days}", time.minute(), time.hour()))
        }
        [] => None,
    }
}

/// Whole hours from and to: `с 23:00 до 05:00` is `23-5`.
pub(crate) fn hours(written: &str) -> Option<String> {
    let text = loose(written).replace(char::is_whitespace, "");
    let text = text.trim_start_matches('с').replace("до", "-");
    let (from, to) = text.split_once(['-', '–', '—'])?;
    let hour = |text: &str| text.trim_end_matches(":00").parse::<u8>().ok();
    let (first, last) = (hour(from)?, hour(to)?);
    (first < 24 && last <= 24).then(|| match format!("{from}-{to}") {
        same if same == written && !same.contains(':') => same,
        _ => format!("{first}-{last}"),
    })
}

/// A zone by its name in the time zone database. An offset is left for its reader to judge.
pub(crate) fn zone(written: &str) -> Option<String> {
    let name = match loose(written.trim()).as_str() {
        "москва" | "мск" | "msk" => "Europe/Moscow",
        _ => written.trim(),
    };
    match TimeZoneDatabase::bundled().get(name) {
        Ok(zone) => zone.iana_name().map(String::from),
        Err(_) => (name.is_ascii() && name.contains(['+', '-']) && !name.contains('/'))
            .then(|| written.to_owned()),
    }
}
