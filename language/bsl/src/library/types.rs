//! Constructors, and types as values.

use super::hashing::DataHashing;
use super::json_reader::JsonReader;
use super::json_writer::{self, JsonWriter};
use super::messages::UserMessage;
use super::random::Generator;
use super::xml_writer::{self, XmlWriter};
use super::{ANY, Builtin, Context, builtin, define, known_names, pure};
use crate::collections::type_description::{QUALIFIERS, TypeDescription, qualifiers};
use crate::collections::{Table, Tree, ValueList, elements, pairs};
use crate::enumerations::{enumeration, spells};
use crate::error::fail;
use crate::name::russian;
use crate::value::object::check_count;
use crate::{Args, Array, Error, Map, Name, Object, Result, Role, Structure, Text, Value};

pub(super) static CONSTRUCTORS: &[Builtin] = &[
    define("Массив Array", 0, 8, |_, args| match &args[0] {
        Value::Object(_) => elements(&args[0]).map(Value::from),
        _ => Array::sized(args.all()),
    }),
    define(
        "ФиксированныйМассив FixedArray",
        1,
        1,
        |_, args| Ok(Value::object(Array::new(elements(&args[0])?).fixed())),
    ),
    define("Структура Structure", 0, ANY, |_, args| {
        Structure::construct(args).map(Value::object)
    }),
    define(
        "ФиксированнаяСтруктура FixedStructure",
        0,
        ANY,
        |_, args| Ok(Value::object(Structure::construct(args)?.fixed())),
    ),
    define("Соответствие Map", 0, 1, |_, args| {
        Ok(Value::object(Map::new(
            args[0].given().map_or(Ok(Vec::new()), pairs)?,
        )))
    }),
    define(
        "ФиксированноеСоответствие FixedMap",
        1,
        1,
        |_, args| Ok(Value::object(Map::new(pairs(&args[0])?).fixed())),
    ),
    define("СписокЗначений ValueList", 0, 0, |_, _| {
        Ok(Value::object(ValueList::new(Vec::new())))
    }),
    define("ТаблицаЗначений ValueTable", 0, 0, |_, _| {
        Ok(Table::empty())
    }),
    define("ДеревоЗначений ValueTree", 0, 0, |_, _| {
        Ok(Tree::empty())
    }),
    define("ЗаписьXML XMLWriter", 0, 0, |_, _| {
        Ok(XmlWriter::empty())
    }),
    define(
        "ПараметрыЗаписиXML XMLWriterSettings",
        0,
        5,
        |_, args| xml_writer::settings(args),
    ),
    define(
        "ХешированиеДанных DataHashing",
        1,
        1,
        |_, args| DataHashing::construct(&args[0]),
    ),
    define(
        "СообщениеПользователю UserMessage",
        0,
        0,
        |_, _| Ok(UserMessage::empty()),
    ),
    define(
        "ГенераторСлучайныхЧисел RandomNumberGenerator",
        0,
        1,
        |_, args| Generator::construct(&args[0]),
    ),
    define(
        "УникальныйИдентификатор UUID",
        0,
        1,
        |_, args| identifier(&args[0]),
    ),
    define("ЧтениеJSON JSONReader", 0, 0, |_, _| {
        Ok(Value::object(JsonReader::new()))
    }),
    define("ЗаписьJSON JSONWriter", 0, 0, |_, _| {
        Ok(Value::object(JsonWriter::new()))
    }),
    define(
        "ПараметрыЗаписиJSON JSONWriterSettings",
        0,
        2,
        |_, args| json_writer::settings(args),
    ),
    define(
        "ОписаниеТипов TypeDescription",
        0,
        7,
        |context, args| TypeDescription::construct(args, |name| named(context, name)),
    ),
    pure(QUALIFIERS[0], 0, 3, |args| qualifiers(0, args)),
    pure(QUALIFIERS[1], 0, 2, |args| qualifiers(1, args)),
    pure(QUALIFIERS[2], 0, 1, |args| qualifiers(2, args)),
];

/// The types that `Новый` cannot make.
const OTHER_TYPES: [&str; 20] = [
    "Число Number",
    "Строка String",
    "Булево Boolean",
    "Дата Date",
    "Неопределено Undefined",
    "Null",
    "Тип Type",
    "КлючИЗначение KeyAndValue",
    "СтрокаТаблицыЗначений ValueTableRow",
    "КолонкаТаблицыЗначений ValueTableColumn",
    "КоллекцияКолонокТаблицыЗначений ValueTableColumnCollection",
    "СтрокаДереваЗначений ValueTreeRow",
    "КоллекцияСтрокДереваЗначений ValueTreeRowCollection",
    "КолонкаДереваЗначений ValueTreeColumn",
    "КоллекцияКолонокДереваЗначений ValueTreeColumnCollection",
    "ДвоичныеДанные BinaryData",
    "РезультатПоискаПоРегулярномуВыражению ResultOfSearchByRegularExpression",
    "ГруппаРезультатаПоискаПоРегулярномуВыражению ResultOfSearchByRegularExpressionGroup",
    "ЭлементСпискаЗначений ValueListItem",
    "ИнформацияОбОшибке ErrorInfo",
];

/// The answer of `Тип`.
pub(super) fn named(context: &Context<'_>, name: &Name) -> Result<Value> {
    let built_in = OTHER_TYPES.into_iter().find(|names| spells(names, name));
    let built_in = built_in
        .or_else(|| builtin(Role::Type, name).map(|found| found.names))
        .or_else(|| enumeration(name).map(|found| found.names));
    match built_in
        .map(|names| russian(names).to_owned())
        .or_else(|| context.caller.globals().find(Role::Type, name))
    {
        Some(name) => Ok(Value::Type(name.into())),
        None => {
            let known = known_names(Role::Type, context.caller.globals())
                .into_iter()
                .chain(OTHER_TYPES.map(|names| russian(names).to_owned()));
            Err(Error::new(format!("Тип не определен ({name})")).suggest(name.as_str(), known))
        }
    }
}

/// `Новый(тип, массив параметров)`
pub(crate) fn construct(context: &mut Context<'_>, args: &mut Args<'_>) -> Result<Value> {
    let [wanted, parameters] = args.take(1)?;
    let name = named(context, &wanted.to_text().to_name())?
        .to_text()
        .to_name();
    let mut parameters = parameters.given().map_or(Ok(Vec::new()), elements)?;
    let mut args = Args::new(&mut parameters, args.place());
    match builtin(Role::Type, &name) {
        Some(constructor) => check_count(args.all().len(), constructor.least, constructor.most)
            .and_then(|()| constructor.run(context, &args)),
        None if context.caller.globals().find(Role::Type, &name).is_some() => {
            context.host.global(Role::Type, name.as_str(), &mut args)
        }
        None => fail!("Конструктор не найден ({name})"),
    }
}

struct Identifier(Text);

pub(super) fn identifier(text: &Value) -> Result<Value> {
    let parsed = text
        .given()
        .map_or_else(|| Ok(uuid::Uuid::new_v4()), |text| text.to_str().parse());
    Ok(Value::object(Identifier(
        parsed
            .map_err(|_| text.not_convertible("УникальныйИдентификатор"))?
            .to_string()
            .into(),
    )))
}

impl Object for Identifier {
    fn type_name(&self) -> &str {
        "УникальныйИдентификатор"
    }

    fn is_filled(&self) -> bool {
        self.0.contains(|digit| !matches!(digit, '0' | '-'))
    }

    fn present(&self) -> String {
        self.0.to_string()
    }

    fn identity(&self) -> Option<&str> {
        Some(&self.0)
    }
}
