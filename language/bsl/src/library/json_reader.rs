//! `ЧтениеJSON` and `ПрочитатьJSON`. Numbers are read exactly, and keys keep their order.

use std::cell::RefCell;

use crate::collections::{counted_names, elements, names_in};
use crate::enumerations::member;
use crate::error::fail;
use crate::{
    Args, Charge, Error, Map, Method, Name, Number, Object, Result, Structure, Text, Value,
};

/// How deeply JSON may nest, in reading and in writing.
pub(super) const MAX_DEPTH: usize = 256;

pub(super) fn too_deep() -> Error {
    Error::new(format!("Превышен предел вложенности JSON: {MAX_DEPTH}"))
        .hint("проверьте, не ссылается ли коллекция на саму себя")
}

pub(super) struct JsonReader {
    cursor: RefCell<Cursor>,
    _charge: Charge,
}

impl JsonReader {
    pub fn new() -> Self {
        Self {
            cursor: RefCell::default(),
            _charge: Charge::object::<Self>(),
        }
    }
}

#[derive(Clone, Default)]
enum Token {
    #[default]
    Nothing,
    Open(char),
    Close(char),
    Key(Text),
    Scalar(Value),
}

#[derive(Default)]
struct Cursor {
    text: Option<Text>,
    offset: usize,
    /// The brackets that will close what is open.
    open: Vec<char>,
    current: Token,
}

const BLANKS: [char; 5] = [' ', '\n', '\r', '\t', '\u{feff}'];

impl Cursor {
    fn advance(&mut self) -> Result<Token> {
        Charge::check(0)?;
        let Some(text) = self.text.clone() else {
            fail!("Источник JSON не задан: вызовите УстановитьСтроку")
        };
        let mut rest = text[self.offset..].trim_start_matches(BLANKS);
        let Some(token) = self.token(&mut rest) else {
            let read = &text[..text.len() - rest.len()];
            let (line, column) = (
                read.split('\n').count(),
                read.rsplit('\n').next().unwrap_or_default().chars().count() + 1,
            );
            fail!("Ошибка в JSON: строка {line}, позиция {column}");
        };
        if self.open.len() > MAX_DEPTH {
            return Err(too_deep());
        }
        (self.offset, self.current) = (text.len() - rest.len(), token.clone());
        Ok(token)
    }

    fn token(&mut self, rest: &mut &str) -> Option<Token> {
        let (after_key, after_open) = (
            matches!(self.current, Token::Key(_)),
            matches!(self.current, Token::Open(_)),
        );
        let mut punctuation = |sign| {
            rest.strip_prefix(sign)
                .map(|after| *rest = after.trim_start_matches(BLANKS))
        };
        match self.open.last().copied() {
            None if self.offset > 0 => return rest.is_empty().then_some(Token::Nothing),
            None => {}
            Some(_) if after_key => punctuation(':')?,
            Some(close) if punctuation(close).is_some() => {
                return self.open.pop().map(Token::Close);
            }
            Some(_) if after_open => {}
            Some(_) => punctuation(',')?,
        }
        if self.open.last() == Some(&'}') && !after_key {
            return string(rest).map(Token::Key);
        }
        match rest.chars().next()? {
            open @ ('{' | '[') => {
                *rest = &rest[1..];
                self.open.push(if open == '{' { '}' } else { ']' });
                Some(Token::Open(open))
            }
            '"' => string(rest).map(|text| Token::Scalar(text.into())),
            _ => {
                let after = rest
                    .trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "+-.".contains(c));
                let value = match &rest[..rest.len() - after.len()] {
                    "true" => true.into(),
                    "false" => false.into(),
                    "null" => Value::Undefined,
                    digits => Number::parse(digits)?.into(),
                };
                *rest = after;
                Some(Token::Scalar(value))
            }
        }
    }

    fn value(&mut self, first: Token, as_map: bool, dates: &[Name]) -> Result<Value> {
        match first {
            Token::Scalar(value) => Ok(value),
            Token::Open('[') => {
                let (mut items, charge) = (Vec::new(), Charge::default());
                while let token @ (Token::Open(_) | Token::Scalar(_)) = self.advance()? {
                    items.push(self.value(token, as_map, dates)?);
                    charge.add(size_of::<Value>());
                }
                Ok(items.into())
            }
            Token::Open(_) => {
                let (map, structure) = (Map::new([]), Structure::new([]));
                while let Token::Key(key) = self.advance()? {
                    let token = self.advance()?;
                    let mut value = self.value(token, as_map, dates)?;
                    if !dates.is_empty() && dates.contains(&key.to_name()) {
                        value = crate::Date::from_iso(&value.to_str())
                            .ok_or_else(|| value.not_convertible("Дата"))?
                            .into();
                    }
                    if as_map {
                        map.insert(key.into(), value);
                    } else {
                        structure.insert(key.to_name(), value).map_err(|error| {
                            error.hint("читайте в соответствие: ПрочитатьJSON(Чтение, Истина)")
                        })?;
                    }
                }
                Ok(if as_map {
                    Value::object(map)
                } else {
                    Value::object(structure)
                })
            }
            _ => fail!("Ошибка в JSON: ожидается значение"),
        }
    }

    fn read(&mut self, as_map: bool, dates: &[Name]) -> Result<Value> {
        let first = self.advance()?;
        let value = self.value(first, as_map, dates)?;
        if self.open.is_empty() {
            self.advance()?;
        }
        Ok(value)
    }

    fn skip(&mut self) -> Result<()> {
        if matches!(self.current, Token::Key(_)) {
            self.advance()?;
        }
        let depth = self.open.len();
        if matches!(self.current, Token::Open(_)) {
            while self.open.len() >= depth {
                self.advance()?;
            }
        }
        Ok(())
    }
}

fn string(rest: &mut &str) -> Option<Text> {
    let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
    let text = strings.next()?.ok()?;
    *rest = &rest[strings.byte_offset()..];
    Some(text.into())
}

pub(super) fn read_json(args: &Args<'_>) -> Result<Value> {
    let reader = args[0]
        .downcast::<JsonReader>()
        .ok_or_else(|| args[0].not_convertible("ЧтениеJSON"))?;
    let dates = match elements(&args[2]) {
        Ok(names) => counted_names(names.iter().map(|name| name.to_text().to_name()))?,
        Err(_) => names_in(&args[2])?,
    };
    let as_map = args[1].bool_or(false)?;
    reader.cursor.borrow_mut().read(as_map, &dates)
}

/// `ПрочитатьЗначениеJSON`
pub(super) fn read_value(text: Text) -> Result<Value> {
    let mut cursor = Cursor {
        text: Some(text),
        ..Cursor::default()
    };
    cursor.read(false, &[])
}

impl Object for JsonReader {
    fn type_name(&self) -> &str {
        "ЧтениеJSON"
    }

    fn get(&self, name: &Name) -> Option<Value> {
        let (kind, value) = match self.cursor.borrow().current.clone() {
            Token::Nothing => ("Ничего", Value::Undefined),
            Token::Open(open) => (
                if open == '{' {
                    "НачалоОбъекта"
                } else {
                    "НачалоМассива"
                },
                Value::Undefined,
            ),
            Token::Close(close) => (
                if close == '}' {
                    "КонецОбъекта"
                } else {
                    "КонецМассива"
                },
                Value::Undefined,
            ),
            Token::Key(key) => ("ИмяСвойства", key.into()),
            Token::Scalar(value @ Value::Bool(_)) => ("Булево", value),
            Token::Scalar(value @ Value::Number(_)) => ("Число", value),
            Token::Scalar(value @ Value::Text(_)) => ("Строка", value),
            Token::Scalar(value) => ("Null", value),
        };
        match name.key() {
            "типтекущегозначения" | "currentvaluetype" => {
                Some(member("ТипЗначенияJSON", kind))
            }
            "текущеезначение" | "currentvalue" => Some(value),
            _ => None,
        }
    }

    fn call(&self, method: &Name, args: &mut Args<'_>) -> Result<Value> {
        let mut cursor = self.cursor.borrow_mut();
        match method.method() {
            Method::SetString => {
                *cursor = Cursor {
                    text: Some(args.take::<1>(1)?[0].to_text()),
                    ..Cursor::default()
                }
            }
            Method::Close => *cursor = args.take(0).map(|[]| Cursor::default())?,
            Method::Skip => args.take(0).and_then(|[]| cursor.skip())?,
            Method::Read => {
                return args
                    .take(0)
                    .and_then(|[]| cursor.advance())
                    .map(|token| (!matches!(token, Token::Nothing)).into());
            }
            _ => return Err(Error::no_method(self.type_name(), method)),
        }
        Ok(Value::Undefined)
    }
}
