//! How numbers and dates look without `Формат`.

use super::{Date, Number};

pub(crate) const NBSP: char = '\u{a0}';

pub(super) fn date(date: Date) -> String {
    if date == Date::default() {
        return String::new();
    }
    date.civil().strftime("%d.%m.%Y %H:%M:%S").to_string()
}

pub(super) fn number(number: &Number) -> String {
    let mut plain = String::with_capacity(20);
    number.append_to(&mut plain);
    if number
        .to_i64()
        .is_some_and(|integer| integer.unsigned_abs() < 1000)
    {
        return plain;
    }
    let digits = plain.trim_start_matches('-');
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut text = String::with_capacity(2 * plain.len());
    text.push_str(&plain[..plain.len() - digits.len()]);
    group(&mut text, whole, [3, 3], NBSP);
    text.extend((!fraction.is_empty()).then_some(','));
    text + fraction
}

/// `first` digits stand in the rightmost group and `others` in each of the rest; 0 is no limit.
pub(crate) fn group(text: &mut String, digits: &str, [first, others]: [usize; 2], separator: char) {
    for (position, digit) in digits.chars().enumerate() {
        let left = digits.len() - position;
        if position > 0 && first > 0 && left >= first && (left - first).is_multiple_of(others) {
            text.push(separator);
        }
        text.push(digit);
    }
}
