//! Values with properties and methods: the collections, and whatever a host adds.

pub(crate) mod heap;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::error::fail;
use crate::name::russian;
use crate::{Error, Method, Name, Place, Result, Value};

/// What an object holds, for JSON and for copying.
pub enum Contents {
    /// Nothing that can be listed.
    Opaque,
    /// Elements in order.
    List(Vec<Value>),
    /// Keys and their values in order.
    Pairs(Vec<(Value, Value)>),
}

/// A type of object. Everything but the name is optional.
pub trait Object: Any {
    /// The Russian name that `ТипЗнч` gives.
    fn type_name(&self) -> &str;

    /// Reads a property; `None` if there is no such property.
    fn get(&self, _name: &Name) -> Option<Value> {
        None
    }

    /// The error for a property that [`Self::get`] lacks, if it has a better one than the usual.
    fn why_absent(&self, _name: &Name) -> Option<Error> {
        None
    }

    /// Writes a property; `false` if it is absent or read-only.
    fn set(&self, _name: &Name, _value: Value) -> Result<bool> {
        Ok(false)
    }

    /// Reads `object[key]`; `None` makes a string key the name of a property.
    fn index(&self, _key: &Value) -> Result<Option<Value>> {
        Ok(None)
    }

    /// Writes `object[key]`; `false` makes a string key the name of a property.
    fn set_index(&self, _key: &Value, _value: &Value) -> Result<bool> {
        Ok(false)
    }

    /// Calls a method.
    fn call(&self, method: &Name, _args: &mut Args<'_>) -> Result<Value> {
        Err(Error::no_method(self.type_name(), method))
    }

    /// The element at or after `cursor`, which starts at 0 and which this moves on.
    fn next(&self, _cursor: &mut usize) -> Result<Option<Value>> {
        fail!("Итератор для значения не определен ({})", self.type_name())
    }

    /// What it holds.
    fn contents(&self) -> Contents {
        Contents::Opaque
    }

    /// What a message or a log shows of it.
    fn shown(&self) -> Contents {
        self.contents()
    }

    /// The answer of `ЗначениеЗаполнено`.
    fn is_filled(&self) -> bool {
        true
    }

    /// Whether it stands for a field that has no value, and so orders as any type's empty one.
    fn is_unset(&self) -> bool {
        false
    }

    /// The answer of `Строка`.
    fn present(&self) -> String {
        self.type_name().to_owned()
    }

    /// Objects of one type with the same identity are equal. Without one, an object equals only itself.
    fn identity(&self) -> Option<&str> {
        None
    }

    /// Drops the values that it holds. Every object that holds values must implement this: it is
    /// how cycles are freed, and how a long chain is dropped without overflowing the stack.
    fn release(&self) {}
}

impl Error {
    /// The error for a method that a type lacks.
    pub fn no_method(type_name: &str, method: &Name) -> Self {
        let error = Self::new(format!(
            "Метод объекта не обнаружен ({method}) у значения типа {type_name}"
        ));
        if method.method() != Method::Other {
            return error;
        }
        let latin = method.as_str().is_ascii();
        let spell = |names: &'static str| {
            if latin {
                names.rsplit(' ').next().unwrap_or(names)
            } else {
                russian(names)
            }
        };
        error.suggest(
            method.as_str(),
            Method::ALL.iter().map(|(names, _)| spell(names)),
        )
    }
}

/// A shared reference to an object.
#[derive(Clone)]
pub struct Handle(Rc<dyn Object>);

impl Handle {
    pub(crate) fn new(object: Rc<dyn Object>) -> Self {
        heap::register(&object);
        Self(object)
    }

    /// Another handle to an object that has had one.
    pub(crate) fn again(object: Rc<dyn Object>) -> Self {
        Self(object)
    }

    pub(crate) fn address(&self) -> *const () {
        Rc::as_ptr(&self.0).cast()
    }

    /// The object, if it is a `T`.
    #[inline]
    pub fn downcast<T: Object>(&self) -> Option<&T> {
        (&*self.0 as &dyn Any).downcast_ref()
    }

    pub(crate) fn read(&self, name: &Name) -> Result<Value> {
        self.get(name).ok_or_else(|| self.no_property(name))
    }

    pub(crate) fn write(&self, name: &Name, value: Value) -> Result<()> {
        match self.set(name, value)? {
            true => Ok(()),
            false if self.get(name).is_some() => {
                fail!("Поле объекта недоступно для записи ({name})")
            }
            false => Err(self.no_property(name)),
        }
    }

    #[cold]
    fn no_property(&self, name: &Name) -> Error {
        if let Some(error) = self.why_absent(name) {
            return error;
        }
        let error = Error::new(format!("Поле объекта не обнаружено ({name})"));
        let Contents::Pairs(pairs) = self.contents() else {
            return error;
        };
        error.suggest(name.as_str(), pairs.iter().map(|(key, _)| key.to_string()))
    }
}

impl std::ops::Deref for Handle {
    type Target = dyn Object;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.type_name())
    }
}

impl Drop for Handle {
    #[inline]
    fn drop(&mut self) {
        if Rc::strong_count(&self.0) == 1 {
            release_last(&self.0);
        }
    }
}

/// Empties an object that is about to go. Those nested too deeply wait for the outermost.
fn release_last(object: &Rc<dyn Object>) {
    thread_local! {
        static DEPTH: Cell<usize> = const { Cell::new(0) };
        static WAITING: RefCell<Vec<Rc<dyn Object>>> = const { RefCell::new(Vec::new()) };
    }
    let depth = DEPTH.get();
    if depth == 32 {
        return WAITING.with_borrow_mut(|waiting| waiting.push(object.clone()));
    }
    DEPTH.set(depth + 1);
    object.release();
    while depth == 0
        && let Some(next) = WAITING.with_borrow_mut(Vec::pop)
    {
        next.release();
    }
    DEPTH.set(depth);
}

/// The arguments of a call. Indexing past the end gives `Неопределено`.
pub struct Args<'a> {
    values: &'a mut [Value],
    place: Place,
    /// A bit for each argument that was assigned.
    pub(crate) assigned: u64,
}

impl<'a> Args<'a> {
    pub(crate) fn new(values: &'a mut [Value], place: Place) -> Self {
        Self {
            values,
            place,
            assigned: 0,
        }
    }

    /// All of them.
    pub fn all(&self) -> &[Value] {
        self.values
    }

    /// Where the call stands.
    pub fn place(&self) -> Place {
        self.place
    }

    /// Takes from `required` to `N` arguments, filling up with `Неопределено`.
    #[inline]
    pub fn take<const N: usize>(&mut self, required: usize) -> Result<[Value; N]> {
        check_count(self.values.len(), required, N)?;
        Ok(std::array::from_fn(|at| {
            self.values
                .get_mut(at)
                .map(std::mem::take)
                .unwrap_or_default()
        }))
    }

    /// Assigns to the variable that was passed as this argument of a method, if one was.
    pub fn assign(&mut self, position: usize, value: Value) {
        if let Some(slot) = self.values.get_mut(position).filter(|_| position < 64) {
            *slot = value;
            self.assigned |= 1 << position;
        }
    }
}

#[inline]
pub(crate) fn check_count(given: usize, least: usize, most: usize) -> Result<()> {
    if given < least {
        fail!("Недостаточно фактических параметров: передано {given}, нужно {least}");
    }
    if given > most {
        fail!("Слишком много фактических параметров: передано {given}, допустимо {most}");
    }
    Ok(())
}

impl std::ops::Index<usize> for Args<'_> {
    type Output = Value;

    #[inline]
    fn index(&self, position: usize) -> &Value {
        self.values.get(position).unwrap_or(&Value::Undefined)
    }
}
