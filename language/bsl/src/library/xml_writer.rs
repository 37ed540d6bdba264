//! `ЗаписьXML`, into a string.

use std::cell::{Cell, RefCell};

use indexmap::IndexMap;
use quick_xml::Writer;
use quick_xml::escape::partial_escape;
use quick_xml::events::{
    BytesCData, BytesComment, BytesDecl, BytesEnd, BytesPI, BytesStart, BytesText, Event,
};

use crate::collections::record::{field, record};
use crate::error::fail;
use crate::{Args, Charge, Error, Method, Name, Object, Result, Text, Value};

const SETTINGS: &str = "ПараметрыЗаписиXML";
const MAX_DEPTH: usize = 256;
/// How many bytes one byte may take when escaped.
const ESCAPED: usize = 6;

pub(super) fn settings(args: &Args<'_>) -> Result<Value> {
    let text = |position: usize, default| {
        args[position]
            .given()
            .map_or(Text::from(default), Value::to_text)
    };
    let (encoding, version, indent) = (text(0, "UTF-8"), text(1, "1.0"), text(4, "\t"));
    if !matches!(&*version, "1.0" | "1.1") {
        fail!("Версия XML — 1.0 или 1.1");
    }
    if indent.len() > 64
        || [' ', '\t']
            .iter()
            .all(|blank| indent.contains(|letter| letter != *blank))
    {
        fail!("Отступ в XML делается или пробелами, или табуляциями, не более 64");
    }
    if args[3].bool_or(false)? {
        fail!("ОтступАтрибутов не поддерживается");
    }
    Ok(record(
        SETTINGS,
        [
            ("Кодировка", encoding.slice(0, 64).into()),
            ("Версия", version.into()),
            ("Отступ", args[2].bool_or(true)?.into()),
            ("СимволыОтступа", indent.into()),
        ],
    ))
}

/// A name, and its namespace unless that is empty.
#[derive(PartialEq, Eq, Hash)]
struct Qualified {
    name: String,
    namespace: String,
}

impl Qualified {
    fn new(name: &Value, namespace: &Value) -> Result<Self> {
        let (name, namespace) = (xml_name(name)?, content(namespace)?.to_string());
        Ok(Self { name, namespace })
    }
}

fn xml_name(name: &Value) -> Result<String> {
    let name = name.to_text();
    let starts = |letter: char| letter.is_alphabetic() || letter == '_';
    let continues =
        |letter: char| starts(letter) || letter.is_ascii_digit() || "-.:".contains(letter);
    if name.len() > 1024 || !name.starts_with(starts) || !name.chars().all(continues) {
        fail!("Недопустимое имя XML «{}»", name.slice(0, 40));
    }
    Ok(name.to_string())
}

/// Text that XML can hold. Other types are refused, as on the platform: `1 000` and `Да` are not XML's.
fn content(value: &Value) -> Result<Text> {
    if !matches!(value, Value::Text(_) | Value::Undefined) {
        let error = Error::new(format!(
            "В XML пишется строка, а не значение типа {}",
            value.type_name()
        ));
        return Err(error.hint("строку из него сделает XMLСтрока"));
    }
    let text = value.to_text();
    let is_banned = |letter: &char| matches!(letter, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    if let Some(letter) = text.chars().find(is_banned) {
        fail!("Символ U+{:04X} недопустим в XML", letter as u32);
    }
    let special = text
        .bytes()
        .filter(|byte| b"<>&'\"\r\n\t".contains(byte))
        .count();
    Charge::check(text.len() + special * ESCAPED)?;
    Ok(text)
}

fn out_of_order() -> Error {
    Error::new("Неверный порядок записи XML")
}

/// An element whose start tag may still get attributes and namespaces.
struct Starting {
    name: Qualified,
    attributes: IndexMap<Qualified, Text>,
    /// The attribute between `ЗаписатьНачалоАтрибута` and `ЗаписатьКонецАтрибута`.
    open_attribute: Option<usize>,
    charge: Charge,
}

struct Document {
    writer: Writer<Vec<u8>>,
    settings: Value,
    starting: Option<Starting>,
    /// The elements whose start tags are written.
    open: Vec<String>,
    /// Prefixes and their namespaces, for each open element and the starting one.
    scopes: Vec<IndexMap<String, String>>,
    has_root: bool,
    declarations: Charge,
    output: Charge,
}

fn writer(settings: &Value, indents: bool) -> Writer<Vec<u8>> {
    let indent = field(settings, "СимволыОтступа");
    let indent = indent.given().map_or("\t".into(), Value::to_str);
    match indents {
        true => Writer::new_with_indent(
            Vec::new(),
            indent.chars().next().unwrap_or(' '),
            indent.len(),
        ),
        false => Writer::new(Vec::new()),
    }
}

impl Document {
    fn emit(&mut self, event: Event<'_>) -> Result<()> {
        let written = self.writer.write_event(event);
        self.output.set(self.writer.get_mut().len());
        written.map_err(|cause| Error::new(cause.to_string()))?;
        Charge::check(0)
    }

    fn write(&mut self, event: Event<'_>) -> Result<()> {
        self.finish_start_tag(false)?;
        self.emit(event)
    }

    fn namespace_of(&self, prefix: &str) -> Option<&str> {
        self.scopes
            .iter()
            .rev()
            .find_map(|scope| scope.get(prefix))
            .map(String::as_str)
    }

    /// The innermost prefix that stands for a namespace. The empty one does not serve an attribute.
    fn prefix_of(&self, namespace: &str, of_attribute: bool) -> Option<String> {
        if namespace == "http://www.w3.org/XML/1998/namespace" {
            return Some("xml".into());
        }
        let fits = |(prefix, own): &(&String, &String)| {
            *own == namespace
                && !(of_attribute && prefix.is_empty())
                && self.namespace_of(prefix) == Some(namespace)
        };
        self.scopes
            .iter()
            .rev()
            .flatten()
            .find(fits)
            .map(|(prefix, _)| prefix.clone())
    }

    fn declare(&mut self, prefix: String, namespace: &str) -> Result<()> {
        self.declarations.add(128 + prefix.len() + namespace.len());
        let scope = self.scopes.last_mut().ok_or_else(out_of_order)?;
        if scope.entry(prefix).or_insert_with(|| namespace.into()) != namespace {
            fail!("Этот префикс XML уже означает другое пространство имён");
        }
        Charge::check(0)
    }

    /// The name as it is written. A namespace that has no prefix gets one.
    fn spell(
        &mut self,
        Qualified { name, namespace }: &Qualified,
        is_attribute: bool,
    ) -> Result<String> {
        if namespace.is_empty() {
            return Ok(name.clone());
        }
        if let Some((prefix, _)) = name.split_once(':') {
            if self.namespace_of(prefix) != Some(namespace) {
                self.declare(prefix.into(), namespace)?;
            }
            return Ok(name.clone());
        }
        let prefix = match (self.prefix_of(namespace, is_attribute), self.scopes.last()) {
            (Some(known), _) => known,
            (None, scope) => {
                let prefix = match scope.filter(|scope| is_attribute || scope.contains_key("")) {
                    Some(scope) => format!("d{}p{}", self.scopes.len(), scope.len() + 1),
                    None => String::new(),
                };
                self.declare(prefix.clone(), namespace)?;
                prefix
            }
        };
        Ok(if prefix.is_empty() {
            name.clone()
        } else {
            format!("{prefix}:{name}")
        })
    }

    fn finish_start_tag(&mut self, is_empty: bool) -> Result<()> {
        if self
            .starting
            .as_ref()
            .is_some_and(|element| element.open_attribute.is_some())
        {
            return Err(out_of_order());
        }
        let Some(element) = self.starting.take() else {
            return Ok(());
        };
        let name = self.spell(&element.name, false)?;
        let mut attributes = Vec::new();
        for (name, value) in &element.attributes {
            Charge::check(0)?;
            attributes.push((self.spell(name, true)?, value));
        }
        let mut tag = BytesStart::new(name.clone());
        for (prefix, namespace) in self.scopes.last().into_iter().flatten() {
            let colon = if prefix.is_empty() { "" } else { ":" };
            tag.push_attribute((&*format!("xmlns{colon}{prefix}"), namespace.as_str()));
        }
        for (name, value) in attributes {
            Charge::check(2 * (tag.len() + value.len()))?;
            tag.push_attribute((name.as_str(), value.as_str()));
        }
        if is_empty {
            return self.emit(Event::Empty(tag));
        }
        self.open.push(name);
        self.emit(Event::Start(tag))
    }

    fn start_element(&mut self, name: Qualified) -> Result<()> {
        self.finish_start_tag(false)?;
        if self.open.is_empty() && std::mem::replace(&mut self.has_root, true) {
            fail!("В XML может быть только один корневой элемент");
        }
        if self.open.len() == MAX_DEPTH {
            fail!("Превышен предел вложенности XML: {MAX_DEPTH}");
        }
        self.scopes.push(IndexMap::new());
        self.starting = Some(Starting {
            charge: Charge::new(name.namespace.len()),
            name,
            attributes: IndexMap::new(),
            open_attribute: None,
        });
        Ok(())
    }

    fn end_element(&mut self) -> Result<()> {
        if self.starting.is_some() {
            self.finish_start_tag(true)?;
        } else {
            let name = self.open.pop().ok_or_else(out_of_order)?;
            self.emit(Event::End(BytesEnd::new(name)))?;
        }
        self.scopes.pop();
        Ok(())
    }

    fn starting(&mut self) -> Result<&mut Starting> {
        let element = self.starting.as_mut();
        element
            .filter(|element| element.open_attribute.is_none())
            .ok_or_else(out_of_order)
    }

    /// Gives the attribute's position.
    fn attribute(&mut self, name: Qualified, value: Text) -> Result<usize> {
        let Starting {
            attributes, charge, ..
        } = self.starting()?;
        charge.add(256 + name.name.len() + name.namespace.len());
        if attributes.contains_key(&name) {
            fail!("Атрибут уже записан ({})", name.name);
        }
        Ok(attributes.insert_full(name, value).0)
    }

    fn text(&mut self, text: &str) -> Result<()> {
        match &mut self.starting {
            Some(Starting {
                attributes,
                open_attribute: Some(position),
                ..
            }) => attributes[*position].push(text),
            None if self.open.is_empty() => Err(out_of_order()),
            _ if text.is_empty() => Ok(()),
            _ => self.write(Event::Text(BytesText::from_escaped(partial_escape(text)))),
        }
    }

    fn declaration(&mut self) -> Result<()> {
        if self.has_root || !self.writer.get_mut().is_empty() {
            return Err(out_of_order());
        }
        let [version, encoding] =
            ["Версия", "Кодировка"].map(|name| field(&self.settings, name).to_text());
        let version = if version.is_empty() {
            "1.0"
        } else {
            version.as_str()
        };
        if !encoding.is_empty() {
            xml_name(&encoding.clone().into())?;
        }
        let encoding = Some(encoding.as_str()).filter(|name| !name.is_empty());
        self.emit(Event::Decl(BytesDecl::new(version, encoding, None)))
    }

    fn call(&mut self, method: &Name, args: &mut Args<'_>) -> Result<()> {
        match method.method() {
            Method::WriteXMLDeclaration => args.take(0).and_then(|[]| self.declaration()),
            Method::WriteStartElement => {
                let [name, namespace] = args.take(1)?;
                self.start_element(Qualified::new(&name, &namespace)?)
            }
            Method::WriteEndElement => args.take(0).and_then(|[]| self.end_element()),
            Method::WriteAttribute => {
                let has_namespace = args.all().len() == 3;
                let [name, mut namespace, mut value] = args.take(2)?;
                if !has_namespace {
                    std::mem::swap(&mut namespace, &mut value);
                }
                self.attribute(Qualified::new(&name, &namespace)?, content(&value)?)
                    .map(drop)
            }
            Method::WriteStartAttribute => {
                let [name, namespace] = args.take(1)?;
                let position = self.attribute(Qualified::new(&name, &namespace)?, "".into())?;
                self.starting()?.open_attribute = Some(position);
                Ok(())
            }
            Method::WriteEndAttribute => {
                let [] = args.take(0)?;
                let open = self
                    .starting
                    .as_mut()
                    .and_then(|element| element.open_attribute.take());
                open.map(drop).ok_or_else(out_of_order)
            }
            Method::WriteNamespaceMapping => {
                let [prefix, namespace] = args.take(2)?;
                self.starting()?;
                let prefix = if prefix.is_filled() {
                    xml_name(&prefix)?
                } else {
                    String::new()
                };
                self.declare(prefix, &content(&namespace)?)
            }
            Method::WriteText => self.text(&content(&args.take::<1>(1)?[0])?),
            Method::WriteRaw => {
                let text = content(&args.take::<1>(1)?[0])?;
                self.write(Event::Text(BytesText::from_escaped(text.as_str())))
            }
            Method::WriteCDATASection if self.scopes.is_empty() => Err(out_of_order()),
            Method::WriteCDATASection => {
                let text = content(&args.take::<1>(1)?[0])?;
                BytesCData::escaped(&text).try_for_each(|part| self.write(Event::CData(part)))
            }
            Method::WriteComment => {
                let text = content(&args.take::<1>(1)?[0])?;
                match BytesComment::new(&text) {
                    Ok(comment) if !text.contains("--") && !text.ends_with('-') => {
                        self.write(Event::Comment(comment))
                    }
                    _ => fail!("В комментарии XML не может быть «--», а в его конце — «-»"),
                }
            }
            Method::WriteProcessingInstruction => {
                let [name, text] = args.take(2)?;
                let instruction = format!("{} {}", xml_name(&name)?, content(&text)?);
                if instruction.contains("?>") {
                    fail!("В инструкции обработки XML не может быть «?>»");
                }
                self.write(Event::PI(BytesPI::new(instruction)))
            }
            _ => Err(Error::no_method("ЗаписьXML", method)),
        }
    }
}

pub(super) struct XmlWriter {
    document: RefCell<Option<Document>>,
    indents: Cell<bool>,
    _charge: Charge,
}

impl XmlWriter {
    pub fn empty() -> Value {
        Value::object(Self {
            document: RefCell::default(),
            indents: true.into(),
            _charge: Charge::object::<Self>(),
        })
    }

    /// `given` is an encoding's name or `ПараметрыЗаписиXML`.
    fn begin(&self, given: Value) -> Result<()> {
        let settings = match given {
            Value::Undefined => given,
            Value::Text(name) => record(SETTINGS, [("Кодировка", name.slice(0, 64).into())]),
            _ if given.type_name() == SETTINGS => given,
            _ => return Err(given.not_convertible(SETTINGS)),
        };
        self.indents
            .set(field(&settings, "Отступ").bool_or(self.indents.get())?);
        self.document.replace(Some(Document {
            writer: writer(&settings, self.indents.get()),
            settings,
            starting: None,
            open: Vec::new(),
            scopes: Vec::new(),
            has_root: false,
            declarations: Charge::default(),
            output: Charge::default(),
        }));
        Ok(())
    }
}

impl Object for XmlWriter {
    fn type_name(&self) -> &str {
        "ЗаписьXML"
    }

    fn get(&self, name: &Name) -> Option<Value> {
        matches!(name.key(), "отступ" | "indent").then(|| self.indents.get().into())
    }

    fn set(&self, name: &Name, value: Value) -> Result<bool> {
        if self.get(name).is_none() {
            return Ok(false);
        }
        self.indents.set(value.to_bool()?);
        if let Some(document) = &mut *self.document.borrow_mut() {
            if document.has_root {
                fail!("Отступ задаётся до первого элемента XML");
            }
            let written = std::mem::take(document.writer.get_mut());
            document.writer = writer(&document.settings, self.indents.get());
            *document.writer.get_mut() = written;
        }
        Ok(true)
    }

    fn call(&self, method: &Name, args: &mut Args<'_>) -> Result<Value> {
        if method.method() == Method::SetString {
            let [given] = args.take(0)?;
            return self.begin(given).map(|()| Value::Undefined);
        }
        let mut slot = self.document.borrow_mut();
        let Some(document) = &mut *slot else {
            fail!("Приёмник XML не задан: вызовите УстановитьСтроку")
        };
        match method.method() {
            Method::LookupPrefix => {
                let prefix = document.prefix_of(&args.take::<1>(1)?[0].to_str(), false);
                Ok(prefix.map(Value::from).unwrap_or_default())
            }
            Method::Close if !document.scopes.is_empty() => {
                fail!("Запись XML не закончена: не закрыт элемент")
            }
            Method::Close => {
                let [] = args.take(0)?;
                let written = std::mem::take(document.writer.get_mut());
                *slot = None;
                Ok(String::from_utf8(written).unwrap_or_default().into())
            }
            _ => document.call(method, args).map(|()| Value::Undefined),
        }
    }
}
