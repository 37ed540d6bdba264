//! `Формат`.

use crate::value::number::PRINTED_DECIMALS;
use crate::value::present::{NBSP, group};
use crate::{Charge, Date, Number, Result, Value, fold};

/// Reads `ключ = значение; ключ = 'значение'`, with the keys folded.
pub(super) fn settings(mut rest: &str) -> Result<Vec<(String, String)>> {
    let length = rest.len();
    let mut settings = Vec::new();
    while let Some((key, after)) = rest.split_once('=') {
        let (after, mut value) = (after.trim_start(), String::new());
        if let Some(quote) = after
            .chars()
            .next()
            .filter(|first| matches!(first, '\'' | '"'))
        {
            rest = after;
            // A doubled quote stands for itself.
            while let Some(inside) = rest.strip_prefix(quote) {
                value.extend(Some(quote).filter(|_| rest.len() < after.len()));
                let (part, following) = inside.split_once(quote).unwrap_or((inside, ""));
                value.push_str(part);
                rest = following;
            }
        } else {
            let (part, following) = after.split_once(';').unwrap_or((after, ""));
            (value, rest) = (part.trim_end().to_owned(), following);
        }
        settings.push((fold(key.rsplit(';').next().unwrap_or(key).trim()), value));
        Charge::check(length + 128 * settings.len())?;
    }
    Ok(settings)
}

pub(super) struct Settings(Vec<(String, String)>);

impl Settings {
    pub fn read(text: &str) -> Result<Self> {
        settings(text).map(Self)
    }

    pub fn get(&self, russian: &str, english: &str) -> Option<&str> {
        self.0
            .iter()
            .rev()
            .find(|(key, _)| key == russian || key == english)
            .map(|(_, value)| value.as_str())
    }

    /// A count of digits. What is not a sensible one is 0.
    fn count(&self, russian: &str, english: &str) -> Option<usize> {
        self.get(russian, english)
            .map(|value| value.parse::<u16>().map_or(0, usize::from).min(2000))
    }

    fn is_english(&self) -> bool {
        self.get("л", "l")
            .is_some_and(|locale| fold(locale).starts_with("en"))
    }
}

pub(super) fn format(value: &Value, format: &str) -> Result<String> {
    Charge::check(format.len().saturating_mul(8))?;
    let settings = Settings::read(format)?;
    Ok(match value {
        Value::Bool(true) => settings
            .get("би", "bt")
            .unwrap_or(if settings.is_english() { "Yes" } else { "Да" })
            .to_owned(),
        Value::Bool(false) => settings
            .get("бл", "bf")
            .unwrap_or(if settings.is_english() {
                "No"
            } else {
                "Нет"
            })
            .to_owned(),
        Value::Number(number) => format_number(number, &settings)?,
        Value::Date(date) => format_date(*date, &settings),
        other => other.to_string(),
    })
}

fn format_number(number: &Number, settings: &Settings) -> Result<String> {
    let shift = settings
        .get("чс", "ns")
        .and_then(|shift| shift.parse::<i8>().ok())
        .unwrap_or(0);
    let number = number.over(&Number::from(10).power(shift.into())?)?;
    let width = settings.count("чц", "nd");
    let decimals = settings.count("чдц", "nfd").or(width.map(|_| 0));
    let width = width.filter(|width| *width > 0);
    let (mut whole, mut fraction) = number.digits(
        decimals
            .unwrap_or(PRINTED_DECIMALS)
            .min(width.unwrap_or(usize::MAX)),
    );
    if decimals.is_none() {
        fraction.truncate(fraction.trim_end_matches('0').len());
    }
    let is_zero = whole == "0" && fraction.bytes().all(|digit| digit == b'0');
    match settings.get("чн", "nz") {
        None if is_zero => return Ok(String::new()),
        Some(zero) if is_zero && !zero.is_empty() => return Ok(zero.to_owned()),
        _ => {}
    }
    if let Some(room) = width.map(|width| width - fraction.len()) {
        if whole.trim_start_matches('0').len() > room {
            (whole, fraction) = ("9".repeat(room), "9".repeat(fraction.len()));
        } else if room == 0 || settings.get("чвн", "nlz").is_some() {
            whole = format!("{:0>room$}", whole.trim_start_matches('0'));
        }
    }
    let first_letter = |russian, english| {
        settings
            .get(russian, english)
            .and_then(|value| value.chars().next())
    };
    let (point, separator) = if settings.is_english() {
        ('.', ',')
    } else {
        (',', NBSP)
    };
    let sizes = settings
        .get("чг", "ng")
        .unwrap_or("3,3")
        .split(|c: char| !c.is_ascii_digit());
    let mut sizes = sizes.filter_map(|size| size.parse().ok());
    let mut text = String::new();
    group(
        &mut text,
        &whole,
        [sizes.next().unwrap_or(0), sizes.next().unwrap_or(0)],
        first_letter("чрг", "ngs").unwrap_or(separator),
    );
    if !fraction.is_empty() {
        text.push(first_letter("чрд", "nds").unwrap_or(point));
        text.push_str(&fraction);
    }
    let text = match settings.get("чо", "nn") {
        _ if is_zero || !number.is_negative() => text,
        Some("0") => format!("({text})"),
        Some("2") => format!("- {text}"),
        Some("3") => format!("{text}-"),
        Some("4") => format!("{text} -"),
        _ => format!("-{text}"),
    };
    Ok(settings
        .get("чф", "nf")
        .map(|pattern| pattern.replacen(['Ч', 'N'], &text, 1))
        .unwrap_or(text))
}

fn format_date(date: Date, settings: &Settings) -> String {
    if date == Date::default() {
        return settings.get("дп", "de").unwrap_or_default().to_owned();
    }
    let english = settings.is_english();
    let (short, long, time) = if english {
        ("M/d/yyyy", "dddd, MMMM d, yyyy", "h:mm:ss tt")
    } else {
        ("dd.MM.yyyy", "d MMMM yyyy 'г.'", "HH:mm:ss")
    };
    let local = settings
        .get("длф", "dlf")
        .unwrap_or_default()
        .to_uppercase()
        .replace('Д', "D")
        .replace('В', "T");
    let pattern = match (settings.get("дф", "df"), local.as_str()) {
        (Some(pattern), _) if !pattern.is_empty() => pattern.to_owned(),
        (_, "D") => short.to_owned(),
        (_, "DD") => long.to_owned(),
        (_, "T") => time.to_owned(),
        (_, "DDT") => format!("{long} {time}"),
        _ => format!("{short} {time}"),
    };
    fill_pattern(date, &pattern, english)
}

const MONTHS: [&str; 12] = [
    "января",
    "февраля",
    "марта",
    "апреля",
    "мая",
    "июня",
    "июля",
    "августа",
    "сентября",
    "октября",
    "ноября",
    "декабря",
];
const SHORT_MONTHS: [&str; 12] = [
    "янв.",
    "февр.",
    "мар.",
    "апр.",
    "мая",
    "июн.",
    "июл.",
    "авг.",
    "сент.",
    "окт.",
    "нояб.",
    "дек.",
];
const WEEKDAYS: [&str; 7] = [
    "понедельник",
    "вторник",
    "среда",
    "четверг",
    "пятница",
    "суббота",
    "воскресенье",
];
const SHORT_WEEKDAYS: [&str; 7] = ["Пн", "Вт", "Ср", "Чт", "Пт", "Сб", "Вс"];

fn fill_pattern(date: Date, mut pattern: &str, english: bool) -> String {
    let (date, mut text) = (date.civil(), String::new());
    let (month, weekday) = (
        date.month() as usize - 1,
        date.weekday().to_monday_zero_offset() as usize,
    );
    while let Some(letter) = pattern.chars().next() {
        if matches!(letter, '\'' | '"') {
            let (quoted, rest) = pattern[1..]
                .split_once(letter)
                .unwrap_or((&pattern[1..], ""));
            text.push_str(quoted);
            pattern = rest;
            continue;
        }
        let (run, rest) =
            pattern.split_at(pattern.len() - pattern.trim_start_matches(letter).len());
        let count = run.chars().count();
        let number = |value: i8| format!("{value:00$}", count.min(2));
        let word = |russian: &str, code| {
            if english {
                date.strftime(code).to_string()
            } else {
                russian.to_owned()
            }
        };
        text += &match (letter, count) {
            ('d' | 'д', 1 | 2) => number(date.day()),
            ('d' | 'д', 3) => word(SHORT_WEEKDAYS[weekday], "%a"),
            ('d' | 'д', _) => word(WEEKDAYS[weekday], "%A"),
            ('M' | 'М', 1 | 2) => number(date.month()),
            ('M' | 'М', 3) => word(SHORT_MONTHS[month], "%b"),
            ('M' | 'М', _) => word(MONTHS[month], "%B"),
            ('y' | 'г', 1 | 2) => number((date.year() % 100) as i8),
            ('y' | 'г', _) => format!("{:04}", date.year()),
            ('q' | 'к', _) => number(month as i8 / 3 + 1),
            ('H' | 'Ч', _) => number(date.hour()),
            ('h' | 'ч', _) => number((date.hour() + 11) % 12 + 1),
            ('m' | 'м', _) => number(date.minute()),
            ('s' | 'с', _) => number(date.second()),
            ('t' | 'в', 2) => date.strftime("%p").to_string(),
            _ => run.to_owned(),
        };
        pattern = rest;
    }
    text
}
