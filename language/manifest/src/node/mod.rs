//! `ОбъектКластера`: an object whose fields appear when they are first mentioned.

pub(crate) mod guide;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;

use bsl::{Args, Charge, Contents, Error, Method, Name, Object, Result, Value, key_and_value};
use indexmap::IndexMap;
use serde_json::Value as Json;

use self::guide::{Access, Guide};
use crate::dictionary::{api_field, loose, russian_of_folded};
use crate::scalar::key_text;

pub(crate) const OBJECT: &str = "ОбъектКластера";
pub(crate) const LIST: &str = "СписокОбъектаКластера";

/// Fields that are lists before anything is added to them.
const LISTS: [&str; 24] = [
    "containers",
    "initContainers",
    "ports",
    "env",
    "envFrom",
    "volumes",
    "volumeMounts",
    "command",
    "args",
    "rules",
    "paths",
    "hosts",
    "tls",
    "ownerReferences",
    "finalizers",
    "tolerations",
    "conditions",
    "containerStatuses",
    "accessModes",
    "matchExpressions",
    "subjects",
    "verbs",
    "apiGroups",
    "volumeClaimTemplates",
];
const SECRET: &str = "Секрет";
/// Fields that hold the user's own keys.
pub(crate) const KEYED: [&str; 8] = [
    "labels",
    "annotations",
    "matchLabels",
    "nodeSelector",
    "data",
    "stringData",
    "binaryData",
    "parameters",
];

#[derive(PartialEq)]
enum Role {
    Root(Box<str>),
    Fields,
    List,
    /// Keys that differ only in letter case are different keys here, as they are in the API.
    Keyed,
}

/// It has fields or items, never both.
pub(crate) struct Node {
    role: Role,
    /// It came from the API as `{}` or `[]`, and goes back so.
    kept_empty: bool,
    /// Its fields were translated from the API's, and answer to those names too.
    is_translated: bool,
    /// It holds the values of a Secret, and is shown only by its type.
    is_secret: Cell<bool>,
    fields: RefCell<IndexMap<String, (Name, Value)>>,
    items: RefCell<Vec<Value>>,
    /// With one, only the fields of its kind appear.
    guide: OnceCell<Guide>,
    charge: Charge,
}

/// Whether a value is left out of an object: `Неопределено`, or nodes with nothing in them.
pub(crate) fn is_void(value: &Value) -> bool {
    if value.downcast::<Node>().is_none() {
        return value.given().is_none();
    }
    let (mut pending, mut seen) = (vec![value.clone()], HashSet::new());
    while let Some(value) = pending.pop() {
        match value.downcast::<Node>() {
            Some(node) if node.kept_empty => return false,
            Some(node) if seen.insert(std::ptr::from_ref(node)) => pending.extend(node.children()),
            None if value.given().is_some() => return false,
            _ => {}
        }
    }
    true
}

impl Node {
    fn new(role: Role) -> Self {
        Self {
            role,
            kept_empty: false,
            is_translated: false,
            is_secret: Cell::new(false),
            fields: RefCell::default(),
            items: RefCell::default(),
            guide: OnceCell::new(),
            charge: Charge::new(256),
        }
    }

    pub fn root(type_name: &str) -> Self {
        Self::new(Role::Root(type_name.into()))
    }

    /// An object in its Russian form.
    pub fn load(type_name: &str, object: &Json, is_translated: bool) -> Value {
        Self::value_of(object, Role::Root(type_name.into()), is_translated)
    }

    fn value_of(data: &Json, role: Role, is_translated: bool) -> Value {
        let mut node = match data {
            Json::Null => return Value::Undefined,
            Json::Bool(truth) => return (*truth).into(),
            Json::String(text) => return text.as_str().into(),
            Json::Number(number) => {
                return bsl::Number::parse(&number.to_string())
                    .map_or(Value::Undefined, Value::from);
            }
            Json::Array(_) => Self::new(Role::List),
            Json::Object(_) => Self::new(role),
        };
        node.is_translated = is_translated && node.role != Role::Keyed;
        for item in data.as_array().into_iter().flatten() {
            node.items
                .get_mut()
                .push(Self::value_of(item, Role::Fields, is_translated));
        }
        for (name, value) in data.as_object().into_iter().flatten() {
            let is_keyed = value.is_object() && KEYED.contains(&api_field(name).unwrap_or(name));
            let role = if is_keyed { Role::Keyed } else { Role::Fields };
            let value = Self::value_of(value, role, is_translated);
            node.conceal(&value);
            node.charge.add(128 + 3 * name.len());
            node.fields
                .get_mut()
                .insert(name.clone(), (Name::new(name), value));
        }
        node.kept_empty = node.items.get_mut().is_empty() && node.fields.get_mut().is_empty();
        Value::object(node)
    }

    fn conceal(&self, field: &Value) {
        if matches!(&self.role, Role::Root(kind) if **kind == *SECRET)
            && let Some(node) = field.downcast::<Self>()
        {
            node.is_secret.set(node.role == Role::Keyed);
        }
    }

    fn children(&self) -> Vec<Value> {
        self.fields
            .borrow()
            .values()
            .map(|(_, value)| value)
            .chain(&*self.items.borrow())
            .cloned()
            .collect()
    }

    fn position(&self, name: &Name) -> Option<usize> {
        let fields = self.fields.borrow();
        let canonical = |name: &Name| {
            api_field(name.key()).map_or_else(|| loose(name.key()), str::to_lowercase)
        };
        let is_same = |known: &Name| {
            known == name
                || (matches!(self.role, Role::Root(_)) && canonical(known) == canonical(name))
        };
        fields
            .get_index_of(name.as_str())
            .or_else(|| fields.values().position(|(known, _)| is_same(known)))
            .or_else(|| {
                let russian = russian_of_folded(name.key()).filter(|_| self.is_translated)?;
                fields.get_index_of(russian)
            })
    }

    fn find(&self, name: &Name) -> Option<Value> {
        self.position(name)
            .map(|position| self.fields.borrow()[position].1.clone())
    }

    fn store(&self, name: &Name, value: Value, exactly: bool) -> Result<()> {
        if !self.items.borrow().is_empty() {
            return Err(
                Error::new(format!("Это список, и поля «{name}» у него нет"))
                    .hint("возьмите элемент: Список[0] или Список.Добавить()"),
            );
        }
        self.conceal(&value);
        match if exactly {
            self.fields.borrow().get_index_of(name.as_str())
        } else {
            self.position(name)
        } {
            Some(position) => self.fields.borrow_mut()[position].1 = value,
            None => {
                self.charge.add(128 + 3 * name.as_str().len());
                self.fields
                    .borrow_mut()
                    .insert(name.to_string(), (name.clone(), value));
            }
        }
        Ok(())
    }

    /// Gives a node, and those inside it, their places in a kind.
    pub fn attach(value: &Value, guide: Guide) {
        let Some(node) = value.downcast::<Self>() else {
            return;
        };
        for (name, child) in node.fields.borrow().values() {
            if let Value::Object(_) = child {
                let found = guide.field(name.as_str(), Access::Write);
                Self::attach(
                    child,
                    found.map_or_else(|_| guide.free(), |(_, inner)| inner),
                );
            }
        }
        for item in &*node.items.borrow() {
            Self::attach(item, guide.element());
        }
        let _ = node.guide.set(guide);
    }

    pub fn is_guided(value: &Value) -> bool {
        let node = value.downcast::<Self>();
        node.is_some_and(|node| node.guide.get().is_some())
    }

    /// The name under which a field is kept, and its place. One that is there is never unknown.
    fn admit(&self, name: &Name, access: Access) -> Result<(Name, Option<Guide>)> {
        let Some(guide) = self.guide.get() else {
            return Ok((name.clone(), None));
        };
        match guide.field(name.as_str(), access) {
            Ok((key, inner)) if key != name.as_str() && self.position(name).is_none() => {
                Ok((Name::new(&key), Some(inner)))
            }
            Ok((_, inner)) => Ok((name.clone(), Some(inner))),
            Err(_) if self.position(name).is_some() => Ok((name.clone(), Some(guide.free()))),
            Err(unknown) => Err(unknown),
        }
    }

    /// [`Self::store`] for a program's value.
    fn assign(&self, name: &Name, value: Value, exactly: bool) -> Result<()> {
        let (name, guide) = self.admit(name, Access::Write)?;
        guide.map_or(Ok(()), |guide| guide.check(name.as_str(), &value))?;
        self.store(&name, value, exactly)
    }

    /// The field, which is made if it is absent.
    pub fn grow(&self, name: &Name) -> Result<Value> {
        if let Some(value) = self.find(name).filter(|value| value.given().is_some()) {
            return Ok(value);
        }
        let (name, guide) = self.admit(name, Access::Read)?;
        let name = &name;
        if let Some(value) = self.find(name).filter(|value| value.given().is_some()) {
            return Ok(value);
        }
        let field = api_field(name.key()).unwrap_or(name.as_str());
        let among = |fields: &[&str]| fields.iter().any(|known| known.eq_ignore_ascii_case(field));
        let child = Value::object(Self::new(if among(&LISTS) {
            Role::List
        } else if among(&KEYED) {
            Role::Keyed
        } else {
            Role::Fields
        }));
        if let Some(guide) = guide {
            Self::attach(&child, guide);
        }
        self.store(name, child.clone(), false).map(|()| child)
    }

    fn add(&self, position: usize, item: Value) -> Result<Value> {
        if !self
            .fields
            .borrow()
            .values()
            .all(|(_, value)| is_void(value))
        {
            return Err(Error::new(
                "У этого объекта уже есть поля, а Добавить бывает только у списка",
            )
            .hint("ключ со значением добавляет Вставить"));
        }
        if let Some(guide) = self.guide.get() {
            guide.element().check("элемент списка", &item)?;
        }
        self.fields.take();
        self.charge.add(size_of::<Value>());
        self.items.borrow_mut().insert(position, item.clone());
        Ok(item)
    }

    fn is_list(&self) -> bool {
        !self.items.borrow().is_empty()
            || (self.role == Role::List && self.fields.borrow().is_empty())
    }

    fn is_index(&self, key: &Value) -> bool {
        matches!(key, Value::Number(_)) && self.is_list()
    }

    fn remove(&self, key: &Value) -> Result<()> {
        if self.is_index(key) {
            let position = key.to_position(self.items.borrow().len())?;
            self.items.borrow_mut().remove(position);
        } else if let Some(position) = self.position(&key_text(key).to_name()) {
            self.fields.borrow_mut().shift_remove_index(position);
        }
        Ok(())
    }

    fn lookup(&self, key: &Value) -> Result<Value> {
        if self.is_index(key) {
            let items = self.items.borrow();
            return Ok(items[key.to_position(items.len())?].clone());
        }
        Ok(self
            .find(&key_text(key).to_name())
            .filter(|value| !is_void(value))
            .unwrap_or_default())
    }
}

impl Object for Node {
    fn type_name(&self) -> &str {
        match &self.role {
            Role::Root(kind) => kind,
            _ if self.is_list() => LIST,
            _ => OBJECT,
        }
    }

    fn get(&self, name: &Name) -> Option<Value> {
        self.grow(name).ok()
    }

    fn set(&self, name: &Name, value: Value) -> Result<bool> {
        self.assign(name, value, false).map(|()| true)
    }

    fn why_absent(&self, name: &Name) -> Option<Error> {
        self.grow(name).err()
    }

    fn index(&self, key: &Value) -> Result<Option<Value>> {
        if self.is_index(key) {
            self.lookup(key)
        } else {
            self.grow(&key_text(key).to_name())
        }
        .map(Some)
    }

    fn set_index(&self, key: &Value, value: &Value) -> Result<bool> {
        if self.is_index(key) {
            let position = key.to_position(self.items.borrow().len())?;
            self.items.borrow_mut()[position] = value.clone();
        } else {
            self.assign(
                &key_text(key).to_name(),
                value.clone(),
                self.role == Role::Keyed,
            )?;
        }
        Ok(true)
    }

    fn call(&self, method: &Name, args: &mut Args<'_>) -> Result<Value> {
        let length = self.items.borrow().len();
        match method.method() {
            Method::Count => {
                return args.take(0).map(|[]| {
                    self.children()
                        .iter()
                        .filter(|child| !is_void(child))
                        .count()
                        .into()
                });
            }
            Method::Get => return self.lookup(&args.take::<1>(1)?[0]),
            Method::Add if args.all().is_empty() => {
                let item = Value::object(Self::new(Role::Fields));
                if let Some(guide) = self.guide.get() {
                    Self::attach(&item, guide.element());
                }
                return self.add(length, item);
            }
            Method::Add => return args.take(1).and_then(|[item]| self.add(length, item)),
            Method::Property => {
                let found = self.lookup(&args.take::<2>(1)?[0])?;
                args.assign(1, found.clone());
                return Ok(found.given().is_some().into());
            }
            Method::Insert => match args.take(2)? {
                [index, item] if self.is_index(&index) => {
                    drop(self.add(index.to_position(length + 1)?, item)?)
                }
                [key, value] => drop(self.set_index(&key, &value)?),
            },
            Method::Delete => self.remove(&args.take::<1>(1)?[0])?,
            Method::Clear => args.take(0).map(|[]| self.release())?,
            _ => return Err(Error::no_method(self.type_name(), method)),
        }
        Ok(Value::Undefined)
    }

    fn next(&self, cursor: &mut usize) -> Result<Option<Value>> {
        let (fields, items) = (self.fields.borrow(), self.items.borrow());
        loop {
            *cursor += 1;
            match (items.get(*cursor - 1), fields.get_index(*cursor - 1)) {
                (Some(item), _) if !is_void(item) => return Ok(Some(item.clone())),
                (_, Some((_, (name, value)))) if !is_void(value) => {
                    return Ok(Some(key_and_value(
                        bsl::Text::from(name).into(),
                        value.clone(),
                    )));
                }
                (None, None) => return Ok(None),
                _ => {}
            }
        }
    }

    fn contents(&self) -> Contents {
        if self.is_list() {
            return Contents::List(
                self.children()
                    .into_iter()
                    .filter(|item| !is_void(item))
                    .collect(),
            );
        }
        let fields = self.fields.borrow();
        let given = fields.values().filter(|(_, value)| !is_void(value));
        Contents::Pairs(
            given
                .map(|(name, value)| (bsl::Text::from(name).into(), value.clone()))
                .collect(),
        )
    }

    fn shown(&self) -> Contents {
        match self.type_name() {
            SECRET => Contents::Opaque,
            _ if self.is_secret.get() => Contents::Opaque,
            _ => self.contents(),
        }
    }

    fn is_filled(&self) -> bool {
        !self.children().iter().all(is_void)
    }

    fn is_unset(&self) -> bool {
        self.role == Role::Fields && !self.kept_empty && !self.is_filled()
    }

    fn present(&self) -> String {
        if self.is_filled() {
            self.type_name().to_owned()
        } else {
            String::new()
        }
    }

    fn release(&self) {
        self.fields.take();
        self.items.take();
    }
}
