//! `ЧислоПрописью`, in Russian and English.

use super::format::Settings;
use crate::error::fail;
use crate::{Args, Charge, Error, Result, Value, fold};

const UNITS: &str = "ноль один два три четыре пять шесть семь восемь девять десять одиннадцать \
    двенадцать тринадцать четырнадцать пятнадцать шестнадцать семнадцать восемнадцать девятнадцать";
const TENS: &str = "двадцать тридцать сорок пятьдесят шестьдесят семьдесят восемьдесят девяносто";
const HUNDREDS: &str = "сто двести триста четыреста пятьсот шестьсот семьсот восемьсот девятьсот";
const POWERS: &str = "миллион миллиард триллион квадриллион квинтиллион секстиллион";
const ENGLISH_UNITS: &str = "zero one two three four five six seven eight nine ten eleven twelve \
    thirteen fourteen fifteen sixteen seventeen eighteen nineteen";
const ENGLISH_TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
const ENGLISH_POWERS: &str = "thousand million billion trillion quadrillion quintillion sextillion";
/// As many as there are names of powers for.
const MAX_DIGITS: usize = 24;

fn nth(words: &'static str, position: u128) -> &'static str {
    words.split(' ').nth(position as usize).unwrap_or_default()
}

#[derive(Clone, Copy)]
enum Language {
    Russian,
    /// With whether tens and units follow "and".
    English(bool),
}

impl Language {
    /// How many parameters name a thing: its forms and, in Russian, its gender.
    fn parameters(self) -> usize {
        match self {
            Self::Russian => 4,
            Self::English(_) => 2,
        }
    }

    /// The form of a noun that follows this number.
    fn form(self, number: u128) -> usize {
        match (self, number % 100, number % 10) {
            (Self::English(_), ..) => usize::from(number != 1),
            (_, 11..=14, _) => 2,
            (.., 1) => 0,
            (.., 2..=4) => 1,
            _ => 2,
        }
    }

    fn spell(self, number: u128, gender: &str) -> Vec<String> {
        let mut words = Vec::new();
        for power in (0..MAX_DIGITS as u32 / 3).rev() {
            let group = number / 1000_u128.pow(power) % 1000;
            match self {
                _ if group == 0 && (number > 0 || power > 0) => {}
                Self::Russian => russian_group(&mut words, group, power.into(), gender),
                Self::English(and) => english_group(&mut words, group, power.into(), and),
            }
        }
        words
    }
}

/// The tens from twenty up, and what is left for a single word.
fn tens_and_units(group: u128) -> (Option<u128>, u128) {
    match group % 100 {
        units @ ..20 => (None, units),
        more => (Some(more / 10 - 2), more % 10),
    }
}

fn russian_group(words: &mut Vec<String>, group: u128, power: u128, gender: &str) {
    let (tens, units) = tens_and_units(group);
    words.extend(
        (group / 100)
            .checked_sub(1)
            .map(|at| nth(HUNDREDS, at).into()),
    );
    words.extend(tens.map(|at| nth(TENS, at).into()));
    if units > 0 || group == 0 {
        let word = match (units, power, gender) {
            (1, 1, _) | (1, 0, "ж") => "одна",
            (2, 1, _) | (2, 0, "ж") => "две",
            // The second is a Latin letter.
            (1, 0, "с" | "c") => "одно",
            _ => nth(UNITS, units),
        };
        words.push(word.into());
    }
    let form = Language::Russian.form(group);
    match power {
        0 => {}
        1 => words.push(["тысяча", "тысячи", "тысяч"][form].into()),
        _ => words.push([nth(POWERS, power - 2), ["", "а", "ов"][form]].concat()),
    }
}

fn english_group(words: &mut Vec<String>, group: u128, power: u128, and: bool) {
    if group >= 100 {
        words.push(format!("{} hundred", nth(ENGLISH_UNITS, group / 100)));
    }
    let follows = group >= 100 || (power == 0 && !words.is_empty());
    let rest = match tens_and_units(group) {
        (None, 0) if group > 0 => None,
        (None, units) => Some(nth(ENGLISH_UNITS, units).into()),
        (Some(tens), 0) => Some(nth(ENGLISH_TENS, tens).into()),
        (Some(tens), units) => Some([nth(ENGLISH_TENS, tens), nth(ENGLISH_UNITS, units)].join("-")),
    };
    words.extend((and && follows && rest.is_some()).then(|| "and".into()));
    words.extend(rest);
    words.extend(
        power
            .checked_sub(1)
            .map(|at| nth(ENGLISH_POWERS, at).into()),
    );
}

pub(super) fn number_in_words(args: &Args<'_>) -> Result<Value> {
    let (number, settings) = (args[0].to_number()?, Settings::read(&args[1].to_str())?);
    let flag = |russian, english, default| {
        let given = settings.get(russian, english).map(Value::from);
        given.unwrap_or_default().bool_or(default)
    };
    let locale = fold(settings.get("л", "l").unwrap_or("ru"));
    let language = match locale.split(['_', '-']).next() {
        Some("ru" | "") => Language::Russian,
        Some("en") => Language::English(matches!(
            settings.get("ии", "au").map(fold).as_deref(),
            Some("использовать" | "use")
        )),
        _ => {
            return Err(
                Error::new(format!("Нет прописи для языка «{locale}»")).hint("есть ru и en")
            );
        }
    };
    let subject = args[2].to_str();
    Charge::check(4 * subject.len())?;
    let parameters = Vec::from_iter(subject.split(',').take(9).map(str::trim));
    let parameter = |position: usize| parameters.get(position).copied().unwrap_or_default();
    // A count may be followed by a word, and may stand in place of the fraction's names.
    let count = |position| parameter(position).split(' ').next()?.parse::<usize>().ok();
    let width = language.parameters();
    let decimals = count(2 * width).or(count(width)).unwrap_or(2);
    let (whole, fraction) = number.digits(decimals.min(MAX_DIGITS));
    if whole.len().max(decimals) > MAX_DIGITS {
        fail!("Прописью пишутся числа не длиннее {MAX_DIGITS} цифр до запятой и после неё");
    }
    let [units, parts] = [&whole, &fraction].map(|digits| digits.parse().unwrap_or(0_u128));

    let mut words = Vec::new();
    if number.is_negative() && units + parts > 0 {
        words.push(
            if let Language::Russian = language {
                "минус"
            } else {
                "minus"
            }
            .to_owned(),
        );
    }
    words.extend(language.spell(units, &fold(parameter(3))));
    if flag("нп", "sn", true)? {
        words.push(parameter(language.form(units)).into());
    }
    if decimals > 0 {
        match flag("дп", "fs", false)? {
            true => words.extend(language.spell(parts, &fold(parameter(7)))),
            false => words.push(fraction),
        }
        if flag("нд", "fn", true)? && count(width).is_none() {
            words.push(parameter(width + language.form(parts)).into());
        }
    }
    words.retain(|word| !word.is_empty());
    let text = words.join(" ");
    let (first, rest) = text.split_at(text.ceil_char_boundary(1));
    Ok((first.to_uppercase() + rest).into())
}
