//! Sizes, processor shares and lengths of time, as people write them.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

use crate::dictionary::loose;

/// What a quantity counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Measure {
    Cores,
    Bytes,
    Other,
}

impl Measure {
    /// For the name of a resource, such as `cpu` or `limits.memory`.
    pub fn of(resource: &str) -> Self {
        match resource.rsplit(['.', '-']).next() {
            Some("cpu") => Self::Cores,
            Some("memory" | "storage") => Self::Bytes,
            _ => Self::Other,
        }
    }

    pub fn wanted(self) -> &'static str {
        match self {
            Self::Cores => "Нужно число ядер: 2, 0,5 или 500m",
            Self::Bytes => "Нужен размер с единицей: 512МБ, 5ГБ или 5Gi",
            Self::Other => "Нужно количество: 2, 500m или 5ГБ",
        }
    }
}

const API_UNITS: [&str; 16] = [
    "", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei",
];
/// A gigabyte is 1024 megabytes, as it is in 1C and in Windows.
const BYTE_UNITS: [(&str, &str); 4] = [
    ("Ki", "к кб киб кбайт kb kib ki"),
    ("Mi", "м мб миб мбайт мегабайт мегабайта mb mib mi"),
    ("Gi", "г гб гиб гбайт гигабайт гигабайта g gb gib gi"),
    ("Ti", "т тб тиб тбайт терабайт терабайта t tb tib ti"),
];
const CORE_UNITS: [(&str, &str); 2] = [("m", "м"), ("", "ядро ядра ядер")];
/// Fewer bytes than this are megabytes or gigabytes whose unit was forgotten.
const FEWEST_BYTES: f64 = 100_000.0;
const TIME_UNITS: [(&str, &str); 5] = [
    ("ms", "мс"),
    ("s", "с сек секунда секунду секунды секунд"),
    ("m", "м мин минута минуту минуты минут"),
    ("h", "ч час часа часов"),
    ("d", "д дн день дня дней сутки суток"),
];

fn unit_named(word: &str, units: &[(&'static str, &str)]) -> Option<&'static str> {
    let word = loose(word);
    let is_meant = |(_, names): &&(_, &str)| names.split(' ').any(|name| name == word);
    units.iter().find(is_meant).map(|(unit, _)| *unit)
}

/// A quantity as the API writes it: `0,5` is `0.5`, and `5 ГБ` is `5Gi`.
pub(crate) fn quantity(written: &str, measure: Measure) -> Option<String> {
    let text = written.replace(char::is_whitespace, "").replace(',', ".");
    let (digits, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let number: f64 = digits.parse().ok()?;
    let is_power = |power: &str| power.parse::<i32>().is_ok();
    if unit.strip_prefix(['e', 'E']).is_some_and(is_power) {
        return Some(text);
    }
    let unit = match measure {
        // To the API, 500M is five hundred million cores.
        Measure::Cores if unit.starts_with(|first: char| first.is_ascii_uppercase()) => {
            return None;
        }
        _ if API_UNITS.contains(&unit) => unit,
        Measure::Cores => unit_named(unit, &CORE_UNITS)?,
        Measure::Other if loose(unit) == "м" => return None,
        _ => unit_named(unit, &BYTE_UNITS)?,
    };
    // To the API, 512m of memory is half a byte.
    let lacks_unit = measure == Measure::Bytes && matches!(unit, "" | "m");
    (!lacks_unit || number == 0.0 || number >= FEWEST_BYTES).then(|| format!("{digits}{unit}"))
}

/// A length of time with units in either language: `20с`, `1 час 30 минут`, `1,5ч`, `30d`.
pub fn duration(written: &str) -> Option<Duration> {
    let letters = Vec::from_iter(written.trim().chars());
    let runs = letters.chunk_by(|one, next| one.is_alphabetic() == next.is_alphabetic());
    let english = String::from_iter(runs.map(|run| {
        let word = String::from_iter(run).replace('\u{a0}', "");
        unit_named(&word, &TIME_UNITS).map_or(word, String::from)
    }));
    let span: Span = english.parse().ok()?;
    let signed = span.to_duration(SpanRelativeTo::days_are_24_hours());
    signed.ok()?.try_into().ok()
}
