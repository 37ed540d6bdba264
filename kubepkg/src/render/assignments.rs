//! Values in the form of Helm's `--set`.

use serde_json::{Value, json};
use wording::{Message, message};

/// Carries out assignments in the form of Helm's `--set`: `a.b=1,c[0]=x,d={p,q}`, where `\` escapes
/// the next character. Unless `strings`, `true`, `false`, `null` and whole numbers are what they say;
/// all else, `yes` and `0755` included, is a string.
pub fn assign(values: &mut Value, text: &str, strings: bool) -> Result<(), Message> {
    // Whatever follows the first key may be part of a password.
    let key = String::from_iter(
        text.chars()
            .take_while(|c| c.is_alphanumeric() || "._-[]\\".contains(*c)),
    );
    let wrong = |what: Message| message!("wrong-setting", key = format!("{key:?}"), what);
    let mut rest = text;
    loop {
        let mut place = &mut *values;
        let mut separator = Some('.');
        for _ in 0..userfiles::yaml::MAX_DEPTH / 2 {
            let word = take(&mut rest, if separator == Some('[') { "]" } else { ".[=," });
            if separator == Some('[') {
                let at: usize = word
                    .0
                    .parse()
                    .ok()
                    .filter(|at| *at < 10_000)
                    .ok_or_else(|| wrong(message!("setting-index")))?;
                let mut items = place
                    .take()
                    .as_array_mut()
                    .map(std::mem::take)
                    .unwrap_or_default();
                items.resize(items.len().max(at + 1), Value::Null);
                *place = Value::Array(items);
                place = &mut place[at];
                separator = Some(take(&mut rest, ".[=,"))
                    .filter(|(between, _)| between.is_empty())
                    .and_then(|(_, next)| next);
            } else if word.0.is_empty() {
                return Err(wrong(message!("setting-name")));
            } else {
                if !place.is_object() {
                    *place = json!({});
                }
                (place, separator) = (&mut place[word.0], word.1);
            }
            if !matches!(separator, Some('.' | '[')) {
                break;
            }
        }
        if separator != Some('=') {
            return Err(wrong(message!("setting-value")));
        }
        if let Some(list) = rest.strip_prefix('{') {
            rest = list;
            let mut items = Vec::new();
            loop {
                let (word, end) = take(&mut rest, ",}");
                items.extend(
                    (!(word.is_empty() && items.is_empty() && end == Some('}')))
                        .then(|| typed(word, strings)),
                );
                if end.ok_or_else(|| wrong(message!("setting-brace")))? == '}' {
                    break;
                }
            }
            *place = Value::Array(items);
            rest = rest.strip_prefix(',').unwrap_or(rest);
        } else {
            *place = typed(take(&mut rest, ",").0, strings);
        }
        if rest.is_empty() {
            return Ok(());
        }
    }
}

/// The text up to the first of `stops` that is not escaped, and that stop.
fn take(rest: &mut &str, stops: &str) -> (String, Option<char>) {
    let (mut word, mut characters) = (String::new(), rest.chars());
    let stop = loop {
        match characters.next() {
            Some('\\') => word.extend(characters.next()),
            Some(c) if !stops.contains(c) => word.push(c),
            stop => break stop,
        }
    };
    *rest = characters.as_str();
    (word, stop)
}

fn typed(word: String, strings: bool) -> Value {
    match (word.as_str(), word.parse::<i64>()) {
        _ if strings => word.into(),
        ("true" | "false", _) => (word == "true").into(),
        ("null", _) => Value::Null,
        (_, Ok(number)) if number.to_string() == word => number.into(),
        _ => word.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_assignment_does_not_show_its_value() {
        for text in [
            "db.key={hunter2",
            "db.key=a,hunter2",
            "db.key:hunter2",
            "db.key=hunter2,=1",
        ] {
            let error = assign(&mut json!({}), text, false).unwrap_err().to_string();
            assert!(
                error.contains("\"db.key\"") && !error.contains("hunter2"),
                "{error}"
            );
        }
    }

    #[test]
    fn assignments_follow_helm() {
        for (text, expected) in [
            (
                "a.b=1,c=true,d=null",
                json!({"a": {"b": 1}, "c": true, "d": null}),
            ),
            (
                "a=yes,b=0755,c=1e3,d=,e=1.10",
                json!({"a": "yes", "b": "0755", "c": "1e3", "d": "", "e": "1.10"}),
            ),
            ("n=9007199254740993", json!({"n": 9007199254740993_i64})),
            (r"a\.b=x\,y=z", json!({"a.b": "x,y=z"})),
            ("a[1].b=1,a[0][0]=я", json!({"a": [["я"], {"b": 1}]})),
            ("a={x,2},b={}", json!({"a": ["x", 2], "b": []})),
        ] {
            let mut values = json!({});
            assign(&mut values, text, false).unwrap();
            assert_eq!(values, expected, "{text}");
        }
        for text in [
            "",
            "a",
            "=1",
            "a,b=1",
            "a[x]=1",
            "a[99999999]=1",
            "a={x",
            "a[0]b=1",
            "a..b=1",
        ] {
            assert!(assign(&mut json!({}), text, false).is_err(), "{text}");
        }
    }
}
