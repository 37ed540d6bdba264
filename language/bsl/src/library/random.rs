//! `ГенераторСлучайныхЧисел`.

use std::cell::RefCell;

use fastrand::Rng;

use crate::error::fail;
use crate::{Args, Charge, Error, Method, Name, Object, Result, Value};

pub(super) struct Generator {
    /// Without a seed each number comes from the system, so that none tells of the next.
    seeded: Option<RefCell<Rng>>,
    _charge: Charge,
}

impl Generator {
    pub fn construct(seed: &Value) -> Result<Value> {
        let seed = seed.given().map(Value::to_integer).transpose()?;
        Ok(Value::object(Self {
            seeded: seed.map(|seed| Rng::with_seed(seed as u64).into()),
            _charge: Charge::object::<Self>(),
        }))
    }
}

fn bound(value: &Value, default: i64) -> Result<i64> {
    let Some(value) = value.given() else {
        return Ok(default);
    };
    value.to_number()?.truncated()?.to_i64().ok_or_else(|| {
        Error::new(format!("Предел случайного числа слишком велик ({value})"))
            .hint("берите не больше 18 цифр за раз")
    })
}

impl Object for Generator {
    fn type_name(&self) -> &str {
        "ГенераторСлучайныхЧисел"
    }

    fn call(&self, method: &Name, args: &mut Args<'_>) -> Result<Value> {
        if method.method() != Method::RandomNumber {
            return Err(Error::no_method(self.type_name(), method));
        }
        let [least, most] = args.take(0)?;
        let (least, most) = (bound(&least, 0)?, bound(&most, u32::MAX.into())?);
        if least > most {
            fail!("Нижний предел {least} больше верхнего {most}");
        }
        let number = match &self.seeded {
            Some(generator) => generator.borrow_mut().i64(least..=most),
            None => getrandom::u64()
                .map(|seed| Rng::with_seed(seed).i64(least..=most))
                .map_err(|cause| Error::new(format!("Нет источника случайных чисел: {cause}")))?,
        };
        Ok(number.into())
    }
}
