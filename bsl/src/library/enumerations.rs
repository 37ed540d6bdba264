//! System enumerations, and `Символы`.

use crate::name::russian;
use crate::{Name, Object, Result, Value, fold};

pub(crate) struct Enumeration {
    pub(super) names: &'static str,
    members: &'static [&'static str],
}

const CHARACTERS: [&str; 6] = ["\n", "\r", "\t", "\u{a0}", "\u{c}", "\u{b}"];

/// The first member of each is the default where a function takes one.
pub(super) static ALL: [Enumeration; 10] = [
    Enumeration {
        names: "Символы Chars",
        members: &[
            "ПС LF",
            "ВК CR",
            "Таб Tab",
            "НПП NBSp",
            "ПФ FF",
            "ВТаб VTab",
        ],
    },
    Enumeration {
        names: "НаправлениеПоиска SearchDirection",
        members: &["СНачала FromBegin", "СКонца FromEnd"],
    },
    Enumeration {
        names: "НаправлениеСортировки SortDirection",
        members: &["Возр Asc", "Убыв Desc"],
    },
    Enumeration {
        names: "РежимОкругления RoundMode",
        members: &["Окр15как20 Round15as20", "Окр15как10 Round15as10"],
    },
    Enumeration {
        names: "ДопустимыйЗнак AllowedSign",
        members: &["Любой Any", "Неотрицательный Nonnegative"],
    },
    Enumeration {
        names: "ДопустимаяДлина AllowedLength",
        members: &["Переменная Variable", "Фиксированная Fixed"],
    },
    Enumeration {
        names: "ЧастиДаты DateFractions",
        members: &["ДатаВремя DateTime", "Дата Date", "Время Time"],
    },
    Enumeration {
        names: "ПереносСтрокJSON JSONLineBreak",
        members: &["Авто Auto", "Unix", "Windows", "Нет None"],
    },
    Enumeration {
        names: "СтатусСообщения MessageStatus",
        members: &[
            "Обычное Ordinary",
            "БезСтатуса WithoutStatus",
            "Информация Information",
            "Внимание Attention",
            "Важное Important",
            "ОченьВажное VeryImportant",
        ],
    },
    Enumeration {
        names: "ТипЗначенияJSON JSONValueType",
        members: &[
            "Ничего None",
            "Null",
            "Булево Boolean",
            "Число Number",
            "Строка String",
            "ИмяСвойства PropertyName",
            "НачалоОбъекта ObjectStart",
            "КонецОбъекта ObjectEnd",
            "НачалоМассива ArrayStart",
            "КонецМассива ArrayEnd",
        ],
    },
];

pub(super) fn spells(names: &str, name: &Name) -> bool {
    names
        .split(' ')
        .any(|spelling| spelling.len() == name.key().len() && fold(spelling) == name.key())
}

pub(crate) fn enumeration(name: &Name) -> Option<&'static Enumeration> {
    ALL.iter()
        .find(|enumeration| spells(enumeration.names, name))
}

/// A member, by the Russian names.
pub(super) fn member(of: &'static str, name: &'static str) -> Value {
    Value::object(
        Member {
            of,
            name,
            position: 0,
        }
        .placed(),
    )
}

/// The position in its enumeration of an argument that must be a member of it. A skipped one is 0.
pub(crate) fn choice(value: &Value, of: &str) -> Result<usize> {
    match value.downcast::<Member>() {
        _ if value.given().is_none() => Ok(0),
        Some(member) if member.of == of => Ok(member.position),
        _ => Err(value.not_convertible(of)),
    }
}

impl Enumeration {
    pub fn find(&self, name: &Name) -> Option<usize> {
        self.members.iter().position(|names| spells(names, name))
    }

    pub fn member_names(&self) -> impl Iterator<Item = &'static str> {
        self.members.iter().flat_map(|names| names.split(' '))
    }

    /// The string, if this is `Символы`.
    pub fn character(&self, name: &Name) -> Option<&'static str> {
        self.find(name)
            .filter(|_| std::ptr::eq(self, &ALL[0]))
            .map(|position| CHARACTERS[position])
    }
}

impl Object for &'static Enumeration {
    fn type_name(&self) -> &str {
        russian(self.names)
    }

    fn get(&self, name: &Name) -> Option<Value> {
        let position = self.find(name)?;
        let member = || {
            Value::object(Member {
                of: russian(self.names),
                name: russian(self.members[position]),
                position,
            })
        };
        Some(self.character(name).map_or_else(member, Value::from))
    }

    fn identity(&self) -> Option<&str> {
        Some(self.names)
    }
}

struct Member {
    of: &'static str,
    name: &'static str,
    position: usize,
}

impl Member {
    fn placed(self) -> Self {
        let members = ALL
            .iter()
            .find(|enumeration| russian(enumeration.names) == self.of)
            .map_or(&[][..], |found| found.members);
        Self {
            position: members
                .iter()
                .position(|names| russian(names) == self.name)
                .unwrap_or(0),
            ..self
        }
    }
}

impl Object for Member {
    fn type_name(&self) -> &str {
        self.of
    }

    fn present(&self) -> String {
        self.name.to_owned()
    }

    fn identity(&self) -> Option<&str> {
        Some(self.name)
    }
}
