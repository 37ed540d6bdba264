//! `ХешированиеДанных`.

use std::cell::RefCell;

use sha2::Digest;

use super::binary::{BinaryData, bytes_of};
use super::choice;
use crate::enumerations::member_at;
use crate::{Args, Charge, Error, Method, Name, Object, Result, Value};

trait Hasher {
    fn append(&mut self, bytes: &[u8]);
    fn sum(&self) -> Value;
}

struct Cryptographic<D>(D);

impl<D: Digest + Clone> Hasher for Cryptographic<D> {
    fn append(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn sum(&self) -> Value {
        BinaryData::value(self.0.clone().finalize().to_vec())
    }
}

impl Hasher for crc32fast::Hasher {
    fn append(&mut self, bytes: &[u8]) {
        self.update(bytes);
    }

    fn sum(&self) -> Value {
        i64::from(self.clone().finalize()).into()
    }
}

pub(super) struct DataHashing {
    /// Its position in `ХешФункция`.
    function: usize,
    hasher: RefCell<Box<dyn Hasher>>,
    _charge: Charge,
}

impl DataHashing {
    pub fn construct(function: &Value) -> Result<Value> {
        let given = function.given();
        let function = choice(
            given.ok_or_else(|| function.not_convertible("ХешФункция"))?,
            "ХешФункция",
        )?;
        let hasher: Box<dyn Hasher> = match function {
            0 => Box::new(crc32fast::Hasher::new()),
            1 => Box::new(Cryptographic(md5::Md5::new())),
            2 => Box::new(Cryptographic(sha1::Sha1::new())),
            3 => Box::new(Cryptographic(sha2::Sha256::new())),
            _ => Box::new(Cryptographic(sha2::Sha512::new())),
        };
        Ok(Value::object(Self {
            function,
            hasher: hasher.into(),
            _charge: Charge::object::<(Self, sha2::Sha512)>(),
        }))
    }
}

impl Object for DataHashing {
    fn type_name(&self) -> &str {
        "ХешированиеДанных"
    }

    fn get(&self, name: &Name) -> Option<Value> {
        match name.key() {
            "хешсумма" | "hashsum" => Some(self.hasher.borrow().sum()),
            "хешфункция" | "hashfunction" => Some(member_at("ХешФункция", self.function)),
            _ => None,
        }
    }

    fn call(&self, method: &Name, args: &mut Args<'_>) -> Result<Value> {
        // In English this method is Append, not Add.
        if method.method() != Method::Add && method.key() != "append" {
            return Err(Error::no_method(self.type_name(), method));
        }
        let [data] = args.take(1)?;
        if !matches!(data, Value::Text(_)) && data.downcast::<BinaryData>().is_none() {
            let error = data.not_convertible("Строка или ДвоичныеДанные");
            return Err(error.hint("строку из него сделает XMLСтрока или ЗаписатьЗначениеJSON"));
        }
        self.hasher.borrow_mut().append(&bytes_of(&data));
        Ok(Value::Undefined)
    }
}
