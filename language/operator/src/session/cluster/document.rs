//! An object of the cluster as a handler holds it: it knows how it was read, and can be written.

use std::cell::RefCell;
use std::rc::Rc;

use bsl::{Args, Charge, Contents, Error, Handle, Name, Object, Result, Value};
use serde_json::Value as Json;

use super::Cluster;
use crate::session::Session;

pub(in crate::session) struct Document {
    session: Rc<Session>,
    fields: Handle,
    /// The JSON that it was read from, with its own writes since. Text takes the least room.
    origin: RefCell<Option<String>>,
    _charge: Charge,
}

impl Document {
    /// Anything but an object is given back as it is.
    pub fn wrap(session: &Rc<Session>, value: Value, origin: Option<&Json>) -> Value {
        let Value::Object(fields) = &value else {
            return value;
        };
        let origin = origin.map(Json::to_string);
        Value::object(Self {
            session: session.clone(),
            fields: fields.clone(),
            _charge: Charge::new(origin.as_ref().map_or(0, String::len)),
            origin: origin.into(),
        })
    }

    pub fn origin(&self) -> Option<Json> {
        serde_json::from_str(self.origin.borrow().as_ref()?).ok()
    }

    pub fn set_origin(&self, origin: &Json) {
        self.origin.replace(Some(origin.to_string()));
    }
}

impl Object for Document {
    fn type_name(&self) -> &str {
        self.fields.type_name()
    }

    fn get(&self, name: &Name) -> Option<Value> {
        self.fields.get(name)
    }

    fn why_absent(&self, name: &Name) -> Option<Error> {
        self.fields.why_absent(name)
    }

    fn set(&self, name: &Name, value: Value) -> Result<bool> {
        self.fields.set(name, value)
    }

    fn index(&self, key: &Value) -> Result<Option<Value>> {
        self.fields.index(key)
    }

    fn set_index(&self, key: &Value, value: &Value) -> Result<bool> {
        self.fields.set_index(key, value)
    }

    fn call(&self, method: &Name, args: &mut Args<'_>) -> Result<Value> {
        if !matches!(method.key(), "записать" | "write") {
            return self.fields.call(method, args);
        }
        let [] = args.take(0)?;
        let cluster = Cluster(self.session.clone());
        cluster.may_write("Записать")?;
        let object = Value::Object(self.fields.clone());
        cluster.post(&[object, Value::Undefined], Some(self))
    }

    fn next(&self, cursor: &mut usize) -> Result<Option<Value>> {
        self.fields.next(cursor)
    }

    fn contents(&self) -> Contents {
        self.fields.contents()
    }

    fn shown(&self) -> Contents {
        self.fields.shown()
    }

    fn is_filled(&self) -> bool {
        self.fields.is_filled()
    }

    fn present(&self) -> String {
        self.fields.present()
    }
}
