//! Names, which ignore letter case.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock};

use crate::Place;

/// The form in which names are compared: lower case, with ё distinct from е.
pub fn fold(name: &str) -> String {
    let mut folded = String::with_capacity(name.len());
    for letter in name.chars() {
        match letter {
            '\0'..='\x7f' => folded.push(letter.to_ascii_lowercase()),
            'а'..='я' => folded.push(letter),
            'А'..='Я' => folded.extend(char::from_u32(letter as u32 + 0x20)),
            _ => folded.extend(letter.to_lowercase()),
        }
    }
    folded
}

/// Joins и and е with a following breve or diaeresis, as macOS and copying from PDF split them.
pub fn compose(text: &str) -> Cow<'_, str> {
    if !text.contains(['\u{306}', '\u{308}']) {
        return text.into();
    }
    let pairs = [
        ("и\u{306}", "й"),
        ("И\u{306}", "Й"),
        ("е\u{308}", "ё"),
        ("Е\u{308}", "Ё"),
    ];
    pairs
        .iter()
        .fold(text.to_owned(), |text, (split, whole)| {
            text.replace(split, whole)
        })
        .into()
}

/// Whether the text can name a property: a letter or `_`, then letters, digits and `_`.
pub fn is_identifier(text: &str) -> bool {
    text.starts_with(starts_word) && text.chars().all(continues_word)
}

pub(crate) fn starts_word(letter: char) -> bool {
    letter == '_' || matches!(letter, 'А'..='я') || letter.is_alphabetic()
}

pub(crate) fn continues_word(letter: char) -> bool {
    letter.is_ascii_digit() || starts_word(letter)
}

/// Indexes items by each of their space-separated spellings, folded.
pub(crate) fn index<T: Clone>(
    items: impl IntoIterator<Item = (&'static str, T)>,
) -> HashMap<String, T> {
    let spell = |(names, item): (&'static str, T)| {
        names.split(' ').map(move |name| (fold(name), item.clone()))
    };
    items.into_iter().flat_map(spell).collect()
}

/// The first of space-separated spellings, which is the Russian one.
pub(crate) fn russian(names: &str) -> &str {
    names.split(' ').next().unwrap_or(names)
}

/// The name of a variable, property or method. Its comparison, hash and [`Method`] are worked out
/// once, which for names in a program's text is at compile time.
#[derive(Debug, Clone)]
pub struct Name(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    text: Box<str>,
    key: Box<str>,
    hash: u64,
    method: Method,
    place: Option<Place>,
}

impl Name {
    /// A name that stands nowhere in a program.
    pub fn new(text: &str) -> Self {
        Self::placed(text, None)
    }

    pub(crate) fn placed(text: &str, place: Option<Place>) -> Self {
        static METHODS: LazyLock<HashMap<String, Method>> =
            LazyLock::new(|| index(Method::ALL.iter().copied()));
        let key = fold(text);
        let hash = foldhash::fast::FixedState::default().hash_one(&key);
        let method = METHODS.get(&key).copied().unwrap_or(Method::Other);
        Self(Arc::new(Parts {
            text: text.into(),
            key: key.into(),
            hash,
            method,
            place,
        }))
    }

    /// As it was written.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// In lower case.
    pub fn key(&self) -> &str {
        &self.0.key
    }

    /// The standard method that this names in either language.
    pub fn method(&self) -> Method {
        self.0.method
    }

    /// Where it is written, if it comes from a program's text.
    pub fn place(&self) -> Option<Place> {
        self.0.place
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.0.hash == other.0.hash && self.0.key == other.0.key
    }
}

impl Eq for Name {}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

macro_rules! methods {
    ($($english:ident $russian:literal)*) => {
        /// The methods of the standard types, by their English names.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Method {
            $(#[doc = $russian] $english,)*
            /// Any other name; tell them apart by [`Name::key`].
            Other,
        }

        impl Method {
            pub(crate) const ALL: &[(&str, Self)] = &[$((concat!($russian, " ", stringify!($english)), Self::$english)),*];
        }
    };
}

methods! {
    Add "Добавить" Insert "Вставить" Get "Получить" Set "Установить" Delete "Удалить"
    Clear "Очистить" Count "Количество" UBound "ВГраница" Find "Найти" Property "Свойство"
    IndexOf "Индекс" Move "Сдвинуть" Copy "Скопировать" CopyColumns "СкопироватьКолонки"
    FindRows "НайтиСтроки" Sort "Сортировать" GroupBy "Свернуть" Total "Итог" Owner "Владелец"
    UnloadColumn "ВыгрузитьКолонку" LoadColumn "ЗагрузитьКолонку" FillValues "ЗаполнитьЗначения"
    UnloadValues "ВыгрузитьЗначения" LoadValues "ЗагрузитьЗначения" FillChecks "ЗаполнитьПометки"
    FindByValue "НайтиПоЗначению" SortByValue "СортироватьПоЗначению"
    SortByPresentation "СортироватьПоПредставлению"
    Types "Типы" ContainsType "СодержитТип" AdjustValue "ПривестиЗначение"
    SetString "УстановитьСтроку" Close "Закрыть" Read "Прочитать" Skip "Пропустить"
    WriteStartObject "ЗаписатьНачалоОбъекта" WriteEndObject "ЗаписатьКонецОбъекта"
    WriteStartArray "ЗаписатьНачалоМассива" WriteEndArray "ЗаписатьКонецМассива"
    WritePropertyName "ЗаписатьИмяСвойства" WriteValue "ЗаписатьЗначение"
    WriteRaw "ЗаписатьБезОбработки"
    WriteXMLDeclaration "ЗаписатьОбъявлениеXML" WriteText "ЗаписатьТекст" WriteAttribute "ЗаписатьАтрибут"
    WriteStartElement "ЗаписатьНачалоЭлемента" WriteEndElement "ЗаписатьКонецЭлемента"
    WriteStartAttribute "ЗаписатьНачалоАтрибута" WriteEndAttribute "ЗаписатьКонецАтрибута"
    WriteNamespaceMapping "ЗаписатьСоответствиеПространстваИмен" LookupPrefix "НайтиПрефикс"
    WriteComment "ЗаписатьКомментарий" WriteCDATASection "ЗаписатьСекциюCDATA"
    WriteProcessingInstruction "ЗаписатьИнструкциюОбработки"
    Level "Уровень" Size "Размер" RandomNumber "СлучайноеЧисло" GetGroups "ПолучитьГруппы"
    Message "Сообщить" SetData "УстановитьДанные"
}
