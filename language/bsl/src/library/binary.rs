//! `ДвоичныеДанные`, and text as bytes: Base64, hexadecimal digits and the encoding of URLs.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use encoding_rs::{Encoding, IBM866, UTF_8, WINDOWS_1251};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::{Builtin, choice, define};
use crate::error::fail;
use crate::{Args, Charge, Error, Method, Name, Object, Result, Value};

pub(super) static FUNCTIONS: &[Builtin] = &[
    define("Base64Строка Base64String", 1, 1, |context, args| {
        let bytes = bytes_of(&args[0]);
        Charge::check(bytes.len() / 3 * 4)?;
        let text = STANDARD.encode(bytes);
        context.host.encoded(&text);
        Ok(text.into())
    }),
    define("Base64Значение Base64Value", 1, 1, |_, args| {
        from_base64(&args[0].to_str())
    }),
    define(
        "ПолучитьДвоичныеДанныеИзСтроки GetBinaryDataFromString",
        1,
        3,
        |_, args| {
            let text = args[0].to_str();
            Charge::check(text.len() / 3 * 7)?;
            let has_mark = args[2].bool_or(false)? && encoding(&args[1])? == UTF_8;
            let mark = if has_mark { "\u{feff}" } else { "" };
            Ok(BinaryData::value(
                [mark.as_bytes(), &encode(&text, &args[1])?].concat(),
            ))
        },
    ),
    define(
        "ПолучитьСтрокуИзДвоичныхДанных GetStringFromBinaryData",
        1,
        2,
        |_, args| decode(BinaryData::of(&args[0])?, &args[1]),
    ),
    define(
        "ПолучитьHexСтрокуИзДвоичныхДанных GetHexStringFromBinaryData",
        1,
        1,
        |_, args| {
            let bytes = BinaryData::of(&args[0])?;
            Charge::check(2 * bytes.len())?;
            Ok(hex::encode_upper(bytes).into())
        },
    ),
    define(
        "КодироватьСтроку EncodeString",
        2,
        3,
        |_, args| {
            let escaped = [COMPONENT, WHOLE_URL][choice(&args[1], "СпособКодированияСтроки")?];
            let text = args[0].to_str();
            let bytes = encode(&text, &args[2])?;
            let parts = percent_encode(&bytes, escaped);
            Charge::check(parts.clone().map(str::len).sum())?;
            Ok(String::from_iter(parts).into())
        },
    ),
    define(
        "РаскодироватьСтроку DecodeString",
        2,
        3,
        |_, args| {
            choice(&args[1], "СпособКодированияСтроки")?;
            let bytes = Vec::from_iter(percent_decode_str(&args[0].to_str()));
            decode(&bytes, &args[2])
        },
    ),
];

/// All but RFC 3986's unreserved characters.
const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// The same without `%` and the reserved ones, which give a URL its structure.
const WHOLE_URL: &AsciiSet = &{
    let mut set = COMPONENT.remove(b'!');
    let mut reserved: &[u8] = b"#$%&'()*+,/:;=?@[]";
    while let [first, rest @ ..] = reserved {
        (set, reserved) = (set.remove(*first), rest);
    }
    set
};

/// A member of `КодировкаТекста`, or a name such as `windows-1251`.
fn encoding(name: &Value) -> Result<&'static Encoding> {
    let Value::Text(label) = name else {
        return Ok([UTF_8, WINDOWS_1251, IBM866, UTF_8][choice(name, "КодировкаТекста")?]);
    };
    Encoding::for_label(label.as_bytes())
        .filter(|found| found.output_encoding() == *found)
        .ok_or_else(|| {
            Error::new(format!(
                "Кодировка «{}» не поддерживается",
                label.slice(0, 40)
            ))
            .hint("есть UTF-8, windows-1251, cp866, koi8-r и подобные")
        })
}

fn encode<'a>(text: &'a str, name: &Value) -> Result<Cow<'a, [u8]>> {
    Charge::check(text.len())?;
    match encoding(name)?.encode(text) {
        (bytes, _, false) => Ok(bytes),
        (_, used, true) => fail!("В строке есть символы, которых нет в {}", used.name()),
    }
}

fn decode(bytes: &[u8], name: &Value) -> Result<Value> {
    let encoding = encoding(name)?;
    Charge::check(bytes.len() * if encoding == UTF_8 { 1 } else { 3 })?;
    match encoding.decode_without_bom_handling_and_without_replacement(bytes) {
        Some(text) => Ok(text.into_owned().into()),
        None => fail!("Это не текст в кодировке {}", encoding.name()),
    }
}

fn from_base64(text: &str) -> Result<Value> {
    Charge::check(text.len())?;
    let Ok(bytes) = STANDARD.decode(text.replace(char::is_whitespace, "")) else {
        fail!("Строка не в формате Base64")
    };
    let Ok(text) = String::from_utf8(bytes) else {
        fail!("В Base64 закодирован не текст UTF-8")
    };
    Ok(text.into())
}

/// Binary data as it is, and anything else as its text in UTF-8.
pub(super) fn bytes_of(value: &Value) -> Cow<'_, [u8]> {
    match (value, value.downcast::<BinaryData>()) {
        (_, Some(data)) => data.bytes.as_slice().into(),
        (Value::Text(text), _) => text.as_bytes().into(),
        (other, _) => other.to_string().into_bytes().into(),
    }
}

pub(super) struct BinaryData {
    bytes: Vec<u8>,
    pub base64: String,
    _charge: Charge,
}

impl BinaryData {
    pub fn value(bytes: Vec<u8>) -> Value {
        let charge = Charge::object::<Self>();
        charge.add(bytes.len() / 3 * 7);
        Value::object(Self {
            base64: STANDARD.encode(&bytes),
            bytes,
            _charge: charge,
        })
    }

    fn of(value: &Value) -> Result<&[u8]> {
        let data = value.downcast::<Self>().map(|data| &data.bytes[..]);
        data.ok_or_else(|| value.not_convertible("ДвоичныеДанные"))
    }
}

impl Object for BinaryData {
    fn type_name(&self) -> &str {
        "ДвоичныеДанные"
    }

    fn call(&self, method: &Name, args: &mut Args<'_>) -> Result<Value> {
        match method.method() {
            Method::Size => args.take(0).map(|[]| self.bytes.len().into()),
            _ => Err(Error::no_method(self.type_name(), method)),
        }
    }

    fn is_filled(&self) -> bool {
        !self.bytes.is_empty()
    }

    fn present(&self) -> String {
        const SHOWN: usize = 256;
        let pairs = self
            .bytes
            .iter()
            .take(SHOWN)
            .map(|byte| format!("{byte:02X}"));
        Vec::from_iter(pairs).join(" ") + if self.bytes.len() > SHOWN { "..." } else { "" }
    }

    fn identity(&self) -> Option<&str> {
        Some(&self.base64)
    }
}
