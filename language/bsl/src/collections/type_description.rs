//! `ОписаниеТипов`.

use super::record::{field, record};
use super::{elements, names_in};
use crate::enumerations::{choice, member_at, spells};
use crate::name::russian;
use crate::value::number::Half;
use crate::{Args, Charge, Date, Error, Method, Name, Number, Object, Result, Text, Value};

pub(crate) const QUALIFIERS: [&str; 3] = [
    "КвалификаторыЧисла NumberQualifiers",
    "КвалификаторыСтроки StringQualifiers",
    "КвалификаторыДаты DateQualifiers",
];

/// Constructs those at this position of [`QUALIFIERS`].
pub(crate) fn qualifiers(kind: usize, args: &[&Value; 5]) -> Result<Value> {
    let chosen = |value, of| choice(value, of).map(|position| (of, member_at(of, position)));
    let name = russian(QUALIFIERS[kind]);
    Ok(match kind {
        0 => {
            let sign = chosen(args[2], "ДопустимыйЗнак")?;
            let digits = ("Разрядность", size(args[0])?);
            let decimals = ("РазрядностьДробнойЧасти", size(args[1])?);
            record(name, [digits, decimals, sign])
        }
        1 => {
            let fixed = chosen(args[1], "ДопустимаяДлина")?;
            record(name, [("Длина", size(args[0])?), fixed])
        }
        _ => record(name, [chosen(args[0], "ЧастиДаты")?]),
    })
}

fn size(value: &Value) -> Result<Value> {
    value
        .given()
        .map_or(Ok(0), |size| size.to_position(1025))
        .map(Value::from)
}

/// The order of `Типы`, in which the empty name stands for all other types.
const ORDER: [&str; 7] = ["Булево", "", "Строка", "Дата", "Null", "Число", "Тип"];

/// With no types, it allows any.
pub(crate) struct TypeDescription {
    types: Vec<Value>,
    /// `Неопределено` stands for the default ones.
    qualifiers: [Value; 3],
    _charge: Charge,
}

impl Default for TypeDescription {
    fn default() -> Self {
        Self {
            types: Vec::new(),
            qualifiers: Default::default(),
            _charge: Charge::object::<(Self, [Value; 4])>(),
        }
    }
}

impl TypeDescription {
    /// `named` gives the type with a name.
    pub fn construct(args: &Args<'_>, named: impl Fn(&Name) -> Result<Value>) -> Result<Value> {
        let types = |list: &Value| match list {
            Value::Object(_) => elements(list)?
                .into_iter()
                .map(|item| {
                    if let Value::Type(_) = item {
                        Ok(item)
                    } else {
                        Err(item.not_convertible("Тип"))
                    }
                })
                .collect(),
            Value::Text(_) | Value::Undefined => names_in(list)?
                .iter()
                .map(|name| Charge::check(0).and_then(|()| named(name)))
                .collect(),
            other => Err(other.not_convertible("ОписаниеТипов")),
        };
        let base = args[0].downcast::<Self>();
        let (listed, removed, first_qualifier): (Vec<Value>, Vec<Value>, _) = match base {
            Some(base) => (
                [base.types.clone(), types(&args[1])?].concat(),
                types(&args[2])?,
                3,
            ),
            None => (types(&args[0])?, Vec::new(), 1),
        };
        let mut made = Self {
            qualifiers: base.map(|base| base.qualifiers.clone()).unwrap_or_default(),
            ..Self::default()
        };
        for item in listed {
            Charge::check(0)?;
            if !made.types.contains(&item) && !removed.contains(&item) {
                made.types.push(item);
            }
        }
        made.types.sort_by_key(|item| {
            let name = item.to_str();
            ORDER.iter().position(|known| *known == name).unwrap_or(1)
        });
        for given in args
            .all()
            .iter()
            .skip(first_qualifier)
            .filter_map(Value::given)
        {
            let kind = QUALIFIERS
                .iter()
                .position(|names| russian(names) == given.type_name())
                .ok_or_else(|| given.not_convertible("Квалификаторы"))?;
            made.qualifiers[kind] = given.clone();
        }
        for (kind, qualified) in ["Число", "Строка", "Дата"].into_iter().enumerate()
        {
            if !made.allows(qualified) {
                made.qualifiers[kind] = Value::Undefined;
            }
        }
        Ok(Value::object(made))
    }

    fn allows(&self, type_name: &str) -> bool {
        self.types
            .iter()
            .any(|allowed| allowed.to_str() == type_name)
    }

    /// The answer of `ПривестиЗначение`.
    pub fn adjust(&self, value: Value) -> Value {
        let wanted = match &self.types[..] {
            [] => return value,
            _ if self.allows(value.type_name()) => value.type_name().into(),
            [only] => only.to_str(),
            _ if value.given().is_some() && self.allows("Строка") => "Строка".into(),
            _ => return Value::Undefined,
        };
        match &*wanted {
            "Число" => value
                .to_number()
                .and_then(|number| self.fit_number(number))
                .unwrap_or(0.into())
                .into(),
            "Строка" => self.fit_text(value.to_text()).into(),
            "Дата" => value
                .to_date()
                .and_then(|date| self.fit_date(date))
                .unwrap_or_default()
                .into(),
            "Булево" => value.to_bool().unwrap_or(false).into(),
            same if same == value.type_name() => value.clone(),
            _ => Value::Undefined,
        }
    }

    fn fit_number(&self, number: Number) -> Result<Number> {
        let [digits, decimals, sign] = ["Разрядность", "РазрядностьДробнойЧасти", "ДопустимыйЗнак"]
            .map(|name| field(&self.qualifiers[0], name));
        let (digits, decimals) = (digits.integer_or(0)?, decimals.integer_or(0)?);
        if number.is_negative() && choice(&sign, "ДопустимыйЗнак")? == 1 {
            return Ok(0.into());
        }
        if digits == 0 {
            return Ok(number);
        }
        let ten = Number::from(10);
        let largest = ten
            .power(digits)?
            .minus(&1.into())?
            .over(&ten.power(decimals)?)?;
        Ok(number
            .rounded(decimals, Half::AwayFromZero)?
            .clamp(largest.negated()?, largest))
    }

    fn fit_text(&self, text: Text) -> Text {
        match field(&self.qualifiers[1], "Длина").as_int().unwrap_or(0) as usize {
            0 => text,
            length if field(&self.qualifiers[1], "ДопустимаяДлина").to_str() == "Фиксированная" => {
                format!("{:length$}", text.slice(0, length)).into()
            }
            length => text.slice(0, length).into(),
        }
    }

    fn fit_date(&self, date: Date) -> Result<Date> {
        let time = date.seconds() % 86_400;
        match choice(&field(&self.qualifiers[2], "ЧастиДаты"), "ЧастиДаты")? {
            0 => Ok(date),
            1 => date.plus(-time),
            _ => Date::default().plus(time),
        }
    }
}

impl Object for TypeDescription {
    fn type_name(&self) -> &str {
        "ОписаниеТипов"
    }

    fn get(&self, name: &Name) -> Option<Value> {
        let kind = QUALIFIERS.iter().position(|names| spells(names, name))?;
        match &self.qualifiers[kind] {
            Value::Undefined => qualifiers(kind, &[&Value::Undefined; _]).ok(),
            given => Some(given.clone()),
        }
    }

    fn call(&self, method: &Name, args: &mut Args<'_>) -> Result<Value> {
        match method.method() {
            Method::Types => args.take(0).map(|[]| {
                let listed = self
                    .types
                    .iter()
                    .filter(|item| item.to_str() != "Неопределено");
                Vec::from_iter(listed.cloned()).into()
            }),
            Method::ContainsType => args.take(1).map(|[wanted]| {
                (self.types.contains(&wanted)
                    || (self.types.len() > 1 && wanted.to_str() == "Неопределено"))
                    .into()
            }),
            Method::AdjustValue => args.take(0).map(|[value]| self.adjust(value)),
            _ => Err(Error::no_method(self.type_name(), method)),
        }
    }

    fn present(&self) -> String {
        Vec::from_iter(self.types.iter().map(Value::to_str)).join(", ")
    }
}
