//! The global `Кластер`: finding objects, and reading them.

mod changes;
mod document;

use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use bsl::{Args, Charge, Contents, Error, Name, Object, Result, Value};
use cluster::{Resource, View, absent_is_none, with_query};
use manifest::{api_name, api_name_of, hosting, is_marked};
use serde_json::Value as Json;

pub(super) use self::document::Document;
use super::{Call, Session, method, string, structure};
use crate::api::{Answered, Api, explain};
use crate::kind::Kind;
use crate::text;

pub(crate) const METHODS: [&str; 14] = [
    "Получить Get",
    "Выбрать Select List",
    "ВыбратьПомеченные SelectMarked",
    "ЕстьВид HasKind",
    "ВыбратьВиды SelectKinds",
    "Провести Apply",
    "Создать Create",
    "Удалить Delete",
    "ПометитьНаУдаление MarkForDeletion",
    "ЗаписатьСостояние WriteStatus",
    "ЗаписатьСобытие RecordEvent",
    "ВыполнитьВПоде ExecInPod",
    "ПрочитатьСекрет ReadSecret",
    "ПрочитатьЖурнал ReadLog",
];

pub(super) struct Cluster(pub Rc<Session>);

impl Object for Cluster {
    fn type_name(&self) -> &str {
        "Кластер"
    }

    fn call(&self, name: &Name, args: &mut Args<'_>) -> Result<Value> {
        let name = method(name, &METHODS)?;
        let only_reads = ["Получить", "Выбрать", "Есть", "Прочитать"]
            .iter()
            .any(|verb| name.starts_with(verb));
        if !only_reads {
            self.may_write(&format!("Кластер.{name}"))?;
        }
        match name {
            "Получить" => self.fetch(args.take(2)?),
            "Выбрать" => self.select(args.take(1)?),
            "ВыбратьПомеченные" => self.select_marked(args.take(1)?),
            "ВыбратьВиды" => args.take(0).and_then(|[]| self.kinds()),
            "ЕстьВид" => self.has_kind(args.take(1)?),
            "Провести" => {
                let arguments = args.take(1)?;
                self.post(&arguments, arguments[0].downcast())
            }
            "Создать" => self.create(args.take(1)?),
            "Удалить" => self.delete(args.take(1)?).map(|()| Value::Undefined),
            "ПометитьНаУдаление" => {
                self.mark(args.take(1)?).map(|()| Value::Undefined)
            }
            "ЗаписатьСостояние" => {
                self.write_status(args.take(1)?).map(|()| Value::Undefined)
            }
            "ЗаписатьСобытие" => {
                self.record_event(args.take(4)?).map(|()| Value::Undefined)
            }
            "ВыполнитьВПоде" => self.exec(args.take(3)?),
            "ПрочитатьСекрет" => self.read_secret(args.take(2)?),
            _ => self.read_log(args.take(1)?),
        }
    }
}

/// A selector as it is, or one made of keys and values as labels are.
fn selector(filter: &Value) -> Result<String> {
    let label = |(key, value): &(Value, Value)| {
        // Signs of the selectors' own syntax in a value must not become a part of it.
        let word = |word: String| {
            if word.contains([',', '=', '!', '(', ')']) {
                api_name(&word)
            } else {
                word
            }
        };
        [key, value].map(hosting::label_text).map(word).join("=")
    };
    match (filter, filter.contents()) {
        (_, Contents::Pairs(pairs)) => Ok(manifest::selector(
            &Vec::from_iter(pairs.iter().map(label)).join(","),
        )),
        (Value::Text(_) | Value::Undefined, _) => Ok(manifest::selector(&filter.to_text())),
        _ => Err(Error::new("Отбор — это строка, структура или соответствие")),
    }
}

fn optional_name(value: &Value) -> String {
    if value.is_filled() {
        api_name(&string(value))
    } else {
        String::new()
    }
}

impl Cluster {
    pub(super) fn may_write(&self, method: &str) -> Result<()> {
        match self.0.call {
            Call::Check(..) => Err(Error::new(format!(
                "{method} недоступно в проверке заполнения: она может только читать"
            ))),
            _ => Ok(()),
        }
    }

    fn api(&self) -> &Api {
        &self.0.shared.api
    }

    pub(super) fn ask<T>(
        &self,
        what: &str,
        request: impl Future<Output = Answered<T>>,
    ) -> Result<T> {
        self.0
            .wait(request)?
            .map_err(|error| Error::new(format!("Не удалось {what}: {}", explain(&error))))
    }

    fn resource(&self, kind: &Kind) -> Result<Resource> {
        self.ask("найти вид", self.api().resource(kind))
    }

    /// The namespace that is given, or else that of the object in hand.
    fn namespace(&self, resource: &Resource, given: String) -> Result<String> {
        let own = match &self.0.call {
            Call::Object(object) => text(&object["metadata"]["namespace"]),
            Call::Check(request, _) => text(&request["namespace"]),
            Call::Test => "default",
            Call::Scheduled => "",
        };
        match if given.is_empty() {
            own.to_owned()
        } else {
            given
        } {
            _ if !resource.namespaced => Ok(String::new()),
            namespace if namespace.trim_matches('.').is_empty() => Err(Error::new(format!(
                "Не указано подразделение для вида {}",
                Kind::new(&resource.api_version(), &resource.kind).title(self.0.dictionary())
            ))),
            namespace => Ok(namespace),
        }
    }

    pub(super) fn path(&self, kind: &Kind, name: &Value, namespace: &Value) -> Result<String> {
        if string(name).trim_matches(['.', ' ']).is_empty() {
            return Err(Error::new(format!(
                "Не заполнено имя объекта вида {}",
                kind.title(self.0.dictionary())
            )));
        }
        let resource = self.resource(kind)?;
        Ok(resource.path(
            &self.namespace(&resource, optional_name(namespace))?,
            &api_name_of(&kind.api_version, &string(name)),
        ))
    }

    /// Gives an object its namespace, or takes it away, and tells its resource.
    pub(super) fn place(&self, object: &mut Json, fallback: &Json) -> Result<Resource> {
        let resource = self.resource(&Kind::of(object))?;
        let given = object["metadata"]["namespace"]
            .as_str()
            .filter(|own| !own.is_empty())
            .unwrap_or(text(fallback));
        let namespace = self.namespace(&resource, given.to_owned())?;
        if text(&object["metadata"]["name"])
            .trim_matches('.')
            .is_empty()
        {
            return Err(Error::new("У объекта не заполнено Метаданные.Имя"));
        }
        if let Json::Object(metadata) = &mut object["metadata"] {
            metadata.remove("namespace");
            metadata.extend(
                resource
                    .namespaced
                    .then(|| ("namespace".to_owned(), namespace.into())),
            );
        }
        Ok(resource)
    }

    /// Which object a value is, and its path.
    fn identify(&self, object: &Value) -> Result<(Json, String)> {
        let mut outline = self.0.outline(object, Value::Undefined)?;
        let path = self
            .place(&mut outline, &Json::Null)?
            .path_of_json(&outline);
        Ok((outline, path))
    }

    /// [`Self::identify`] for an object that has been read from the cluster.
    fn identify_live(&self, object: &Value) -> Result<(Json, String)> {
        let (outline, path) = self.identify(object)?;
        if !outline["metadata"]["uid"].is_string() {
            return Err(
                Error::new(format!("{} ещё не из кластера", self.0.mention(&outline)))
                    .hint("передайте то, что вернули Получить, Выбрать или Провести"),
            );
        }
        Ok((outline, path))
    }

    fn has_kind(&self, [kind]: [Value; 1]) -> Result<Value> {
        let kind = Kind::parse(&kind.to_text(), self.0.dictionary())?;
        Ok(self
            .ask("найти вид", async {
                absent_is_none(self.api().discover(&kind).await)
            })?
            .is_some()
            .into())
    }

    /// Each served kind as `group/version/Kind`.
    fn kinds(&self) -> Result<Value> {
        let discovery = self.ask("выбрать виды", self.api().cluster.rediscover())?;
        let written = discovery.served().map(|served| {
            let version = manifest::readable_domain(&served.resource.api_version());
            Value::from(format!("{version}/{}", served.resource.kind))
        });
        Ok(Vec::from_iter(written).into())
    }

    fn fetch(&self, [kind, name, namespace]: [Value; 3]) -> Result<Value> {
        let kind = Kind::parse(&kind.to_text(), self.0.dictionary())?;
        if self
            .ask("найти вид", async {
                absent_is_none(self.api().resource(&kind).await)
            })?
            .is_none()
        {
            return Ok(Value::Undefined);
        }
        let path = self.path(&kind, &name, &namespace)?;
        let found = self.ask(
            &format!("получить {} «{name}»", kind.title(self.0.dictionary())),
            async { absent_is_none(self.api().get(&path).await) },
        )?;
        Ok(found
            .map(|object| self.0.to_value(&object))
            .unwrap_or_default())
    }

    fn list(
        &self,
        kind: &Kind,
        namespace: &Value,
        selector: &str,
        only_marked: bool,
    ) -> Result<Value> {
        let (resource, namespace, what) = (
            self.resource(kind)?,
            optional_name(namespace),
            format!("выбрать объекты вида {}", kind.title(self.0.dictionary())),
        );
        let view = if only_marked {
            View::Metadata
        } else {
            View::Whole
        };
        let (mut found, mut token) = (Vec::new(), String::new());
        loop {
            let (page, next) = self.ask(
                &what,
                self.api()
                    .page(&resource, &namespace, selector, &token, view),
            )?;
            found.extend(
                page.iter()
                    .filter(|object| !only_marked || is_marked(object))
                    .map(|object| self.0.to_value(object)),
            );
            Charge::check(0)?;
            if next.is_empty() {
                return Ok(found.into());
            }
            token = next;
        }
    }

    fn select(&self, [kind, filter, namespace]: [Value; 3]) -> Result<Value> {
        let (kind, selector) = (
            Kind::parse(&kind.to_text(), self.0.dictionary())?,
            selector(&filter)?,
        );
        // A check keeps somebody waiting, so it reads the operator's own kinds from their watches.
        let may_lag =
            matches!(self.0.call, Call::Check(..)) && selector.is_empty() && !namespace.is_filled();
        let mirror = self
            .0
            .shared
            .mirrors
            .iter()
            .find(|mirror| may_lag && mirror.kind == kind);
        match mirror.and_then(|mirror| mirror.all()) {
            Some(objects) => {
                Ok(Vec::from_iter(objects.iter().map(|object| self.0.to_value(object))).into())
            }
            None => self.list(&kind, &namespace, &selector, false),
        }
    }

    fn select_marked(&self, [kind, namespace]: [Value; 2]) -> Result<Value> {
        self.list(
            &Kind::parse(&kind.to_text(), self.0.dictionary())?,
            &namespace,
            "",
            true,
        )
    }

    fn read_secret(&self, [name, key, namespace]: [Value; 3]) -> Result<Value> {
        let path = self.path(&Kind::new("v1", "Secret"), &name, &namespace)?;
        let secret = self
            .ask(&format!("прочитать секрет «{name}»"), async {
                absent_is_none(self.api().get(&path).await)
            })?
            .unwrap_or_default();
        let (russian, key) = (
            manifest::to_russian(&secret, &self.0.shared.operator.schemas),
            string(&key),
        );
        let Some(encoded) = secret["data"][&key]
            .as_str()
            .or(russian["Данные"][&key].as_str())
        else {
            return Ok(Value::Undefined);
        };
        let decoded = BASE64
            .decode(encoded)
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok());
        let decoded = decoded
            .ok_or_else(|| Error::new(format!("В секрете «{name}» под ключом «{key}» не текст")))?;
        self.0.keep_secret(&decoded);
        Ok(decoded.into())
    }

    fn read_log(&self, [pod, namespace, container, lines]: [Value; 4]) -> Result<Value> {
        let path = self.path(&Kind::new("v1", "Pod"), &pod, &namespace)? + "/log";
        let (container, lines) = (
            optional_name(&container),
            lines
                .given()
                .map_or(Ok(100), Value::to_integer)?
                .to_string(),
        );
        let path = with_query(
            &path,
            &[
                ("container", &*container),
                ("tailLines", &lines),
                ("limitBytes", "1048576"),
            ],
        );
        self.ask(
            &format!("прочитать журнал пода «{pod}»"),
            self.api().get_text(&path),
        )
        .map(Value::from)
    }

    fn exec(&self, [pod, namespace, command, container, input]: [Value; 5]) -> Result<Value> {
        let words: Vec<String> = match command.contents() {
            Contents::List(words) => words.iter().map(string).collect(),
            _ => vec!["sh".to_owned(), "-c".to_owned(), command.to_string()],
        };
        let (path, container) = (
            self.path(&Kind::new("v1", "Pod"), &pod, &namespace)?,
            optional_name(&container),
        );
        let input = input.given().map(Value::to_string);
        let running = async {
            match &self.0.shared.simulation {
                Some(simulation) => simulation.exec(&path, &words, input),
                None => self.api().exec(&path, &container, &words, input).await,
            }
        };
        let ended = self.ask(&format!("выполнить команду в поде «{pod}»"), running)?;
        let [output, errors] = [&ended.output, &ended.errors]
            .map(|bytes| Value::from(&*String::from_utf8_lossy(bytes)));
        Ok(structure([
            ("КодВозврата", ended.code.into()),
            ("Вывод", output),
            ("Ошибки", errors),
        ]))
    }
}
