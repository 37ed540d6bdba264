//! Fields whose text has a form of its own: how people write it, and how the API wants it.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::Value;

use crate::dictionary::{Dictionary, loose, rows};
use crate::encoded::{decode, may_be_typed};
use crate::timetable;
use crate::units::{self, Measure};

/// The values that some fields take.
#[derive(Debug)]
pub struct Enumeration {
    /// As `PodSpec.restartPolicy`.
    pub fields: Vec<&'static str>,
    /// Each in the API and in Russian, which may be empty. Commas part the values that one word gives.
    pub values: Vec<(&'static str, &'static str)>,
    /// Whether the API takes other values too.
    is_open: bool,
}

/// The enumerations of the dictionary.
pub fn enumerations() -> &'static [Enumeration] {
    static ALL: LazyLock<Vec<Enumeration>> = LazyLock::new(|| {
        let read = |row: Vec<&'static str>| Enumeration {
            fields: Vec::from_iter(row.iter().copied().filter(|word| word.contains('.'))),
            values: Vec::from_iter(row.iter().filter_map(|word| word.split_once('='))),
            is_open: row.contains(&"*"),
        };
        rows(include_str!("../data/values.txt")).map(read).collect()
    });
    &ALL
}

impl Enumeration {
    fn of(record: &str, field: &str) -> Option<&'static Self> {
        static BY_FIELD: LazyLock<HashMap<(&str, &str), &Enumeration>> = LazyLock::new(|| {
            let places = |one: &'static Enumeration| {
                let fields = one.fields.iter();
                fields.filter_map(move |field| Some((field.split_once('.')?, one)))
            };
            enumerations().iter().flat_map(places).collect()
        });
        BY_FIELD.get(&(record, field)).copied()
    }

    fn read(&self, text: &str) -> Result<Value, String> {
        let word = loose(text).replace(' ', "");
        let is_meant = |(api, russian): &&(&str, &str)| match text.is_ascii() {
            true => api.eq_ignore_ascii_case(&word),
            false => loose(russian) == word,
        };
        match self.values.iter().find(is_meant) {
            Some((api, _)) if api.contains(',') => Ok(api.split(',').collect()),
            Some((api, _)) => Ok((*api).into()),
            None if self.is_open && text.is_ascii() => Ok(text.into()),
            None => {
                let shown = self.values.iter().map(|(api, russian)| match *russian {
                    "" => (*api).to_owned(),
                    russian => format!("{russian} ({api})"),
                });
                Err(format!("Бывает: {}", Vec::from_iter(shown).join(", ")))
            }
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Form {
    Choice(&'static Enumeration),
    Kind,
    /// A kind as a role's rule names it.
    Resource,
    Quantity(Measure),
    /// A number, or a text such as a port's name or a percentage.
    NumberOrText,
    /// A number of periods that are so many seconds long.
    Periods(u64),
    Duration,
    Schedule,
    Hours,
    Zone,
    Base64,
    /// Base64 that may be a password which somebody forgot to encode.
    SecretData,
    /// Any text that a program will read.
    Argument,
    /// A value of a ConfigMap or a Secret, which may be a program's settings or any prose.
    Content,
    Image,
    /// A file's permissions.
    Mode,
    /// A label's value in a selector.
    Label,
}

impl Form {
    /// For a field of one of Kubernetes' own records.
    pub fn of(record: &str, field: &str) -> Option<Self> {
        let record = record.rsplit('.').next().unwrap_or(record);
        if let Some(enumeration) = Enumeration::of(record, field) {
            return Some(Self::Choice(enumeration));
        }
        Some(match (record, field) {
            ("Secret", "data") => Self::SecretData,
            ("ConfigMap", "data") | ("Secret", "stringData") => Self::Content,
            (_, "defaultMode") | ("KeyToPath" | "DownwardAPIVolumeFile", "mode") => Self::Mode,
            ("LabelSelectorRequirement", "values") => Self::Label,
            (_, "binaryData" | "caBundle") => Self::Base64,
            ("PolicyRule", "resources") => Self::Resource,
            ("CronJobSpec", "schedule") => Self::Schedule,
            ("CronJobSpec", "timeZone") => Self::Zone,
            ("Container", "image") => Self::Image,
            ("Container" | "ExecAction", "command" | "args") | ("EnvVar", "value") => {
                Self::Argument
            }
            ("HTTPGetAction" | "TCPSocketAction" | "NetworkPolicyPort", "port")
            | (_, "targetPort" | "maxSurge" | "maxUnavailable" | "minAvailable") => {
                Self::NumberOrText
            }
            (_, "kind") if record.ends_with("Reference") => Self::Kind,
            _ if field.contains("Seconds") => Self::Periods(1),
            _ => return None,
        })
    }

    /// For a field of one of the products' kinds, or of a Repository.
    pub fn of_product(field: &str) -> Option<Self> {
        Some(match field {
            "Процессор" => Self::Quantity(Measure::Cores),
            "Память" | "Объём" => Self::Quantity(Measure::Bytes),
            "Расписание" | "РасписаниеПроверки" => Self::Schedule,
            "ОкноРабот" => Self::Hours,
            "ЧасовойПояс" => Self::Zone,
            "interval" => Self::Duration,
            _ if field.ends_with("Минут") => Self::Periods(60),
            _ => return None,
        })
    }

    /// The value for the API, or a sentence on what is wanted. Nothing, if the field's type decides.
    pub fn read(self, text: &str, dictionary: &Dictionary) -> Result<Option<Value>, String> {
        let (read, wanted): (Option<Value>, _) = match self {
            Self::Choice(enumeration) => return enumeration.read(text).map(Some),
            Self::Kind | Self::Resource | Self::Duration if text.is_ascii() => return Ok(None),
            Self::Kind => (dictionary.named(text).map(|kind| kind.kind.into()), NO_KIND),
            Self::Resource => (
                dictionary.named(text).map(|kind| kind.resource.into()),
                NO_KIND,
            ),
            Self::Quantity(measure) => (
                units::quantity(text, measure).map(Value::from),
                measure.wanted(),
            ),
            Self::NumberOrText => {
                let bare = text.replace(char::is_whitespace, "");
                let share = bare.strip_suffix('%').and_then(|n| n.parse::<u32>().ok());
                let percentage = share.map(|share| Value::from(format!("{share}%")));
                return Ok(bare.parse::<i32>().ok().map(Value::from).or(percentage));
            }
            Self::Periods(_) if !text.ends_with(char::is_alphabetic) => return Ok(None),
            Self::Periods(period) => (
                units::duration(text)
                    .filter(|time| time.as_nanos() % u128::from(period * 1_000_000_000) == 0)
                    .map(|time| (time.as_secs() / period).into()),
                "Нужно целое число, или срок, который его даёт: 5мин, 2ч",
            ),
            Self::Duration => (
                units::duration(text).map(|time| format!("{}s", time.as_secs_f64()).into()),
                "Нужен срок: 30с, 10мин или 2ч",
            ),
            Self::Schedule => (
                timetable::schedule(text).map(Value::from),
                "Расписание пишется как «02:00», «по будням в 2:30», «каждые 15 минут» или как в cron: «0 2 * * *»",
            ),
            Self::Hours => (
                timetable::hours(text).map(Value::from),
                "Нужны целые часы, с которого и до которого: «23-5» или «с 23:00 до 05:00»",
            ),
            Self::Zone => (
                timetable::zone(text).map(Value::from),
                "Пояс пишется как Europe/Moscow или Asia/Yekaterinburg",
            ),
            Self::Base64 if decode(text).is_none() => (None, "Нужен Base64"),
            Self::SecretData if may_be_typed(text) => (
                None,
                "Данные секрета пишутся в Base64. Пароль или другой текст запишите в СтроковыеДанные (stringData), а Base64 двоичного значения — в ДвоичныеДанные",
            ),
            Self::Mode => (
                mode(text).map(Value::from),
                "Права пишутся строкой с нулём впереди: \"0400\" или \"0644\"",
            ),
            Self::Image if !text.is_ascii() => (None, "Имя образа пишется латиницей"),
            Self::Base64
            | Self::SecretData
            | Self::Argument
            | Self::Content
            | Self::Image
            | Self::Label => return Ok(None),
        };
        read.map(Some).ok_or_else(|| wanted.to_owned())
    }

    /// The numbers in a text for a program that look as `"" + 8080` does. Among Russian words that
    /// is meant, unless it is a port or a setting's value.
    pub fn grouped_numbers(self, text: &str) -> Vec<&str> {
        let is_digit = |letter: char| letter.is_ascii_digit();
        let mut found = Vec::new();
        for line in text.lines() {
            let is_latin = || line.chars().all(|c| c.is_ascii() || c == NBSP);
            let is_code = match self {
                Self::Argument | Self::Image => is_latin(),
                Self::Content => is_latin() && line.contains(char::is_alphabetic),
                _ => break,
            };
            for (at, space) in line.match_indices(NBSP) {
                let before = line[..at].trim_end_matches(is_digit);
                let after = line[at + space.len()..].trim_start_matches(is_digit);
                let end = line.len() - after.len();
                let is_group = before.len() < at && end - at - space.len() == 3;
                if is_group && (is_code || before.ends_with([':', '='])) {
                    found.push(&line[before.len()..end]);
                }
            }
        }
        found
    }
}

const NO_KIND: &str = "Такого вида нет в словаре; другой вид пишется латиницей";

const NBSP: char = '\u{a0}';

/// A leading zero makes it octal. The number `0400` has lost its zero, and would give 0620.
fn mode(text: &str) -> Option<u16> {
    match text.strip_prefix('0') {
        Some(digits) => u16::from_str_radix(&format!("0{}", digits.trim_start_matches('o')), 8),
        None if matches!(text, "400" | "440" | "444" | "500") => return None,
        None => text.parse(),
    }
    .ok()
    .filter(|mode| *mode <= 0o777)
}
