//! Conversions, mathematics, exceptions and calls into the host.

use std::cmp::Ordering;
use std::time::Duration;

use super::binary::BinaryData;
use super::in_words::number_in_words;
use super::{ANY, Builtin, choice, define, format, json_reader, json_writer, pure, types};
use crate::collections::{names_in, pairs};
use crate::error::fail;
use crate::value::number::Half;
use crate::{Args, Charge, Date, Error, Name, Number, Object, Result, Structure, Text, Value};

pub(super) static FUNCTIONS: &[Builtin] = &[
    define("ТипЗнч TypeOf", 1, 1, |_, args| {
        Ok(Value::Type(args[0].type_name().into()))
    }),
    define("Тип Type", 1, 1, |context, args| {
        types::named(context, &args[0].to_text().to_name())
    }),
    define(
        "ЗначениеЗаполнено ValueIsFilled",
        1,
        1,
        |_, args| Ok(args[0].is_filled().into()),
    ),
    define("Строка String", 1, 1, |_, args| {
        Ok(args[0].to_text().into())
    }),
    define("Число Number", 1, 1, |_, args| {
        args[0].to_number().map(Value::from)
    }),
    define("Булево Boolean", 1, 1, |_, args| {
        args[0].to_bool().map(Value::from)
    }),
    define("Формат Format", 1, 2, |_, args| {
        format::format(&args[0], &args[1].to_str()).map(Value::from)
    }),
    pure("XMLСтрока XMLString", 1, 1, |args| {
        xml_string(args[0])
    }),
    define("XMLЗначение XMLValue", 2, 2, |_, args| {
        xml_value(&args[0], &args[1])
    }),
    define(
        "ЧислоПрописью NumberInWords",
        1,
        3,
        |_, args| number_in_words(args),
    ),
    define(
        "ПрочитатьЗначениеJSON ReadJSONValue",
        1,
        1,
        |_, args| json_reader::read_value(args[0].to_text()),
    ),
    define(
        "ЗаписатьЗначениеJSON WriteJSONValue",
        1,
        1,
        |_, args| json_writer::write_value(&args[0]),
    ),
    define("ПрочитатьJSON ReadJSON", 1, 3, |_, args| {
        json_reader::read_json(args)
    }),
    define("ЗаписатьJSON WriteJSON", 2, 2, |_, args| {
        json_writer::write_json(&args[0], &args[1])
    }),
    define(
        "ЗаполнитьЗначенияСвойств FillPropertyValues",
        2,
        4,
        |_, args| fill_properties(args),
    ),
    define("Приостановить Sleep", 1, 1, |context, args| {
        context
            .host
            .sleep(Duration::from_millis(args[0].to_integer()?.max(0) as u64))
            .map(|()| Value::Undefined)
    }),
    define(
        "ПолучитьПеременнуюСреды GetEnvironmentVariable",
        1,
        1,
        |context, args| {
            Ok(context
                .host
                .environment(&args[0].to_str())?
                .map(Value::from)
                .unwrap_or_default())
        },
    ),
    define(
        "ИнформацияОбОшибке ErrorInfo",
        0,
        0,
        |context, _| Ok(context.caller.exception()),
    ),
    define(
        "ОписаниеОшибки ErrorDescription",
        0,
        0,
        |context, _| Ok(Exception::of(&context.caller.exception())?.summary().into()),
    ),
    define(
        "КраткоеПредставлениеОшибки BriefErrorDescription",
        1,
        1,
        |_, args| Ok(Exception::of(&args[0])?.message().into()),
    ),
    define(
        "ПодробноеПредставлениеОшибки DetailErrorDescription",
        1,
        1,
        |_, args| Ok(Exception::of(&args[0])?.to_string().into()),
    ),
    define("Вычислить Eval", 1, 1, |_, _| {
        fail!("Вычислить не поддерживается")
    }),
    define("Выполнить Execute", 1, 1, |_, _| {
        fail!("Выполнить не поддерживается")
    }),
];

pub(super) static MATHEMATICS: &[Builtin] = &[
    define("Цел Int", 1, 1, |_, args| {
        args[0].to_number()?.truncated().map(Value::from)
    }),
    define("Окр Round", 1, 3, |_, args| {
        let down = if let Value::Number(mode) = &args[2] {
            mode.is_zero()
        } else {
            choice(&args[2], "РежимОкругления")? == 1
        };
        let half = if down {
            Half::TowardZero
        } else {
            Half::AwayFromZero
        };
        args[0]
            .to_number()?
            .rounded(args[1].integer_or(0)?, half)
            .map(Value::from)
    }),
    define("Мин Min", 1, ANY, |_, args| {
        extreme(args, Ordering::Less)
    }),
    define("Макс Max", 1, ANY, |_, args| {
        extreme(args, Ordering::Greater)
    }),
    define("Abs", 1, 1, |_, args| {
        args[0]
            .to_number()
            .and_then(|number| {
                if number.is_negative() {
                    number.negated()
                } else {
                    Ok(number)
                }
            })
            .map(Value::from)
    }),
    define("Pow", 2, 2, |_, args| {
        let (base, exponent) = (args[0].to_number()?, args[1].to_number()?);
        exponent
            .to_i64()
            .map_or_else(
                || Number::from_f64(base.to_f64().powf(exponent.to_f64())),
                |whole| base.power(whole),
            )
            .map(Value::from)
    }),
    define("Sqrt", 1, 1, |_, args| {
        args[0].to_number()?.square_root().map(Value::from)
    }),
    define("Exp", 1, 1, |_, args| approximate(args, f64::exp)),
    define("Log", 1, 1, |_, args| approximate(args, f64::ln)),
    define("Log10", 1, 1, |_, args| approximate(args, f64::log10)),
    define("Sin", 1, 1, |_, args| approximate(args, f64::sin)),
    define("Cos", 1, 1, |_, args| approximate(args, f64::cos)),
    define("Tan", 1, 1, |_, args| approximate(args, f64::tan)),
    define("ASin", 1, 1, |_, args| approximate(args, f64::asin)),
    define("ACos", 1, 1, |_, args| approximate(args, f64::acos)),
    define("ATan", 1, 1, |_, args| approximate(args, f64::atan)),
];

fn approximate(args: &Args<'_>, function: fn(f64) -> f64) -> Result<Value> {
    Number::from_f64(function(args[0].to_number()?.to_f64())).map(Value::from)
}

fn extreme(args: &Args<'_>, better: Ordering) -> Result<Value> {
    args.all()
        .iter()
        .try_fold(&args[0], |best, next| {
            Ok(if next.compare(best)? == better {
                next
            } else {
                best
            })
        })
        .cloned()
}

fn xml_string(value: &Value) -> Result<Value> {
    Ok(match value {
        Value::Bool(truth) => truth.to_string().into(),
        Value::Number(number) => Text::build(20, |text| number.append_to(text)).into(),
        Value::Date(date) => date.to_string().into(),
        Value::Object(object) if let Some(data) = object.downcast::<BinaryData>() => {
            data.base64.as_str().into()
        }
        Value::Object(object) if object.identity().is_none() => fail!(
            "XMLСтрока не принимает значения типа {}",
            object.type_name()
        ),
        other => other.to_text().into(),
    })
}

fn xml_value(wanted: &Value, text: &Value) -> Result<Value> {
    let Value::Type(wanted) = wanted else {
        return Err(wanted.not_convertible("Тип"));
    };
    let written = text.to_text();
    match (wanted.as_str(), written.trim()) {
        ("Строка", _) => Some(written.clone().into()),
        ("Булево", "true" | "1") => Some(true.into()),
        ("Булево", "false" | "0") => Some(false.into()),
        ("Число", digits) => Number::parse(digits).map(Value::from),
        ("Дата", _) if matches!(text, Value::Date(_)) => Some(text.clone()),
        ("Дата", date) => Date::from_iso(date).map(Value::from),
        ("УникальныйИдентификатор", _) => types::identifier(text).ok(),
        ("Неопределено", "") => Some(Value::Undefined),
        ("Null", "") => Some(Value::Null),
        _ => None,
    }
    .ok_or_else(|| text.not_convertible(wanted))
}

fn fill_properties(args: &Args<'_>) -> Result<Value> {
    let (Value::Object(target), Value::Object(source)) = (&args[0], &args[1]) else {
        fail!("Приёмник и источник должны быть объектами со свойствами");
    };
    let (listed, excluded) = (names_in(&args[2])?, names_in(&args[3])?);
    for name in &listed {
        Charge::check(0)?;
        target.write(name, source.read(name)?)?;
    }
    if listed.is_empty() {
        for (key, value) in pairs(&args[1])? {
            Charge::check(0)?;
            if let Some(name) = Structure::key(&key)
                .ok()
                .filter(|name| !excluded.contains(name))
            {
                target.set(&name, value)?;
            }
        }
    }
    Ok(Value::Undefined)
}

/// `ИнформацияОбОшибке`
pub(crate) struct Exception {
    error: Error,
    _charge: Charge,
}

impl Exception {
    pub fn value(error: Error) -> Value {
        Value::object(Self {
            _charge: Charge::new(1024 + error.message().len()),
            error,
        })
    }

    /// What `ВызватьИсключение` makes of a value: an earlier exception keeps its place.
    pub fn raise(value: &Value) -> Error {
        Self::of(value).map_or_else(|_| Error::new(value.to_str()), Error::clone)
    }

    fn of(value: &Value) -> Result<&Error> {
        value
            .downcast::<Self>()
            .map(|exception| &exception.error)
            .ok_or_else(|| value.not_convertible("ИнформацияОбОшибке"))
    }
}

impl Object for Exception {
    fn type_name(&self) -> &str {
        "ИнформацияОбОшибке"
    }

    fn get(&self, name: &Name) -> Option<Value> {
        let location = || self.error.location().unwrap_or_default();
        Some(match name.key() {
            "описание" | "description" => self.error.message().into(),
            "имямодуля" | "modulename" => location().0.into(),
            "номерстроки" | "linenumber" => location().1.into(),
            "исходнаястрока" | "sourceline" => location().2.into(),
            "причина" | "cause" => Value::Undefined,
            _ => return None,
        })
    }
}
