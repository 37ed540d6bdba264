//! The global `Кластер`.

use std::rc::Rc;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use bsl::{Args, Charge, Contents, Error, Name, Object, Result, Value};
use manifest::{DELETION_MARK, api_name, api_name_of, hosting};
use serde_json::{Value as Json, json};

use super::{Call, Session, exec, mention, method, part, string, structure};
use crate::api::{Api, Resource, explain, has_code, if_present, with_query};
use crate::kind::Kind;
use crate::reconcile::status;
use crate::{events, text};

const METHODS: [&str; 13] = [
    "Получить Get",
    "Выбрать Select List",
    "ВыбратьПомеченные SelectMarked",
    "ЕстьВид HasKind",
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
        if matches!(self.0.call, Call::Check(_)) && !only_reads {
            return Err(Error::new(format!(
                "Кластер.{name} недоступно в проверке заполнения: она может только читать"
            )));
        }
        match name {
            "Получить" => self.fetch(args.take(2)?),
            "Выбрать" => self.select(args.take(1)?),
            "ВыбратьПомеченные" => self.select_marked(args.take(1)?),
            "ЕстьВид" => self.has_kind(args.take(1)?),
            "Провести" => self.apply(args.take(1)?),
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
        format!("{}={}", word(key.to_string()), word(value.to_string()))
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
    fn api(&self) -> &Api {
        &self.0.shared.api
    }

    fn ask<T>(&self, what: &str, request: impl Future<Output = kube::Result<T>>) -> Result<T> {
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
            Call::Check(request) => text(&request["namespace"]),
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
                resource.kind.title()
            ))),
            namespace => Ok(namespace),
        }
    }

    fn path(&self, kind: &Kind, name: &Value, namespace: &Value) -> Result<String> {
        if string(name).trim_matches(['.', ' ']).is_empty() {
            return Err(Error::new(format!(
                "Не заполнено имя объекта вида {}",
                kind.title()
            )));
        }
        let resource = self.resource(kind)?;
        Ok(resource.path(
            &self.namespace(&resource, optional_name(namespace))?,
            &api_name_of(&kind.api_version, &string(name)),
        ))
    }

    /// Gives an object its namespace, or takes it away, and tells its resource.
    fn place(&self, object: &mut Json, fallback: &Json) -> Result<Resource> {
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
        let path = self.place(&mut outline, &Json::Null)?.path_of(&outline);
        Ok((outline, path))
    }

    /// [`Self::identify`] for an object that has been read from the cluster.
    fn identify_live(&self, object: &Value) -> Result<(Json, String)> {
        let (outline, path) = self.identify(object)?;
        if !outline["metadata"]["uid"].is_string() {
            return Err(
                Error::new(format!("{} ещё не из кластера", mention(&outline)))
                    .hint("передайте то, что вернули Получить, Выбрать или Провести"),
            );
        }
        Ok((outline, path))
    }

    fn has_kind(&self, [kind]: [Value; 1]) -> Result<Value> {
        let kind = Kind::parse(&kind.to_text())?;
        Ok(self
            .ask("найти вид", async {
                if_present(self.api().discover(&kind).await)
            })?
            .is_some()
            .into())
    }

    fn fetch(&self, [kind, name, namespace]: [Value; 3]) -> Result<Value> {
        let kind = Kind::parse(&kind.to_text())?;
        if self
            .ask("найти вид", async {
                if_present(self.api().resource(&kind).await)
            })?
            .is_none()
        {
            return Ok(Value::Undefined);
        }
        let path = self.path(&kind, &name, &namespace)?;
        let found = self.ask(&format!("получить {} «{name}»", kind.title()), async {
            if_present(self.api().get(&path).await)
        })?;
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
            format!("выбрать объекты вида {}", kind.title()),
        );
        let (mut found, mut token) = (Vec::new(), String::new());
        loop {
            let (page, next) = self.ask(
                &what,
                self.api()
                    .page(&resource, &namespace, selector, &token, !only_marked),
            )?;
            let is_marked = |object: &&Json| {
                !text(&object["metadata"]["annotations"][DELETION_MARK])
                    .trim()
                    .is_empty()
            };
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
        let (kind, selector) = (Kind::parse(&kind.to_text())?, selector(&filter)?);
        // A check keeps somebody waiting, so it reads the operator's own kinds from their watches.
        let may_lag =
            matches!(self.0.call, Call::Check(_)) && selector.is_empty() && !namespace.is_filled();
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
        self.list(&Kind::parse(&kind.to_text())?, &namespace, "", true)
    }

    /// The object to send: in its namespace, with its owner, without what the server keeps.
    fn prepare(&self, [object, owner]: &[Value; 2]) -> Result<(Json, Resource)> {
        let mut object = hosting::to_api(object, &self.0.shared.operator.schemas)?;
        let owner = owner
            .given()
            .map(|owner| self.identify_live(owner))
            .transpose()?
            .map(|(owner, _)| owner)
            .unwrap_or_default();
        let resource = self.place(&mut object, &owner["metadata"]["namespace"])?;
        if owner["metadata"]["namespace"].is_string()
            && owner["metadata"]["namespace"] != object["metadata"]["namespace"]
        {
            return Err(Error::new(format!(
                "{} не может владеть объектом вне своего подразделения: {}",
                mention(&owner),
                mention(&object)
            )));
        }
        if let Json::Object(metadata) = &mut object["metadata"] {
            metadata.retain(|field, _| {
                !["uid", "resourceVersion", "generation", "creationTimestamp"]
                    .contains(&field.as_str())
            });
        }
        if owner.is_object() {
            let uid = &owner["metadata"]["uid"];
            let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"], "uid": uid, "controller": true, "blockOwnerDeletion": true});
            let others = crate::items(&object["metadata"]["ownerReferences"])
                .iter()
                .filter(|other| other["uid"] != *uid);
            object["metadata"]["ownerReferences"] = others.cloned().chain([reference]).collect();
        }
        if Kind::of(&object) == Kind::new("v1", "Secret") {
            object["stringData"]
                .as_object()
                .into_iter()
                .flatten()
                .for_each(|(_, secret)| self.0.keep_secret(text(secret)));
        }
        Ok((object, resource))
    }

    fn manager(&self) -> String {
        format!("obrabotka-{}", self.0.shared.operator.name())
    }

    fn apply(&self, arguments: [Value; 2]) -> Result<Value> {
        let (object, _) = self.prepare(&arguments)?;
        let live = self.ask(
            &format!("провести {}", mention(&object)),
            self.api().apply(&object, &self.manager()),
        )?;
        Ok(self.0.to_value(&live))
    }

    /// Gives the object that is there, having made it if there was none.
    fn create(&self, arguments: [Value; 2]) -> Result<Value> {
        let (object, resource) = self.prepare(&arguments)?;
        let path = resource.path_of(&object);
        let collection = with_query(
            &resource.collection(text(&object["metadata"]["namespace"])),
            [("fieldManager", &*self.manager())],
        );
        let once = async {
            if let Some(live) = if_present(self.api().get(&path).await)? {
                return Ok(live);
            }
            match self.api().create(&collection, &object).await {
                Err(error) if has_code(&error, 409) => self.api().get(&path).await,
                outcome => outcome,
            }
        };
        Ok(self
            .0
            .to_value(&self.ask(&format!("создать {}", mention(&object)), once)?))
    }

    /// An object that is passed whole is deleted only if it is still as it was read.
    fn delete(&self, [kind, name, namespace]: [Value; 3]) -> Result<()> {
        if let Value::Object(_) = kind {
            let (object, path) = self.identify(&kind)?;
            let preconditions = json!({"uid": object["metadata"]["uid"], "resourceVersion": object["metadata"]["resourceVersion"]});
            return self.ask(
                &format!("удалить {}", mention(&object)),
                self.api().delete(&path, preconditions),
            );
        }
        let kind = Kind::parse(&kind.to_text())?;
        let path = self.path(&kind, &name, &namespace)?;
        self.ask(
            &format!("удалить {} «{name}»", kind.title()),
            self.api().delete(&path, Json::Null),
        )
    }

    fn mark(&self, [object]: [Value; 1]) -> Result<()> {
        let (object, path) = self.identify(&object)?;
        let marking = async {
            // A new time on each pass would wake the marked object's handler for ever.
            if self.api().get(&path).await?["metadata"]["annotations"][DELETION_MARK]
                .as_str()
                .is_none_or(str::is_empty)
            {
                let patch = json!({"metadata": {"annotations": {DELETION_MARK: format!("{:.0}", self.0.shared.clock.now())}}});
                self.api().patch(&path, &patch).await?;
            }
            Ok(())
        };
        self.ask(
            &format!("пометить на удаление {}", mention(&object)),
            marking,
        )
    }

    fn write_status(&self, [object]: [Value; 1]) -> Result<()> {
        let ((outline, path), wanted) = (self.identify_live(&object)?, self.0.status_of(&object)?);
        let (what, path) = (
            format!("записать состояние: {}", mention(&outline)),
            format!("{path}/status"),
        );
        let in_hand = match &self.0.call {
            Call::Object(own) if own["metadata"]["uid"] == outline["metadata"]["uid"] => {
                self.0.written.borrow().clone().or(Some(own.clone()))
            }
            _ => None,
        };
        let Some(before) = in_hand else {
            // Somebody else's object: the write fails if that has changed since it was read.
            let version = json!({"op": "replace", "path": "/metadata/resourceVersion", "value": outline["metadata"]["resourceVersion"]});
            let status = json!({"op": "add", "path": "/status", "value": if wanted.is_null() { json!({}) } else { wanted }});
            let after = self.ask(&what, self.api().patch(&path, &json!([version, status])))?;
            if let Value::Object(metadata) = &part(&object, "Метаданные", "metadata") {
                metadata.set(
                    &Name::new("ВерсияРесурса"),
                    text(&after["metadata"]["resourceVersion"]).into(),
                )?;
            }
            return Ok(());
        };
        if let Some(patch) = status::patch(&before, &wanted) {
            let mut after = self.ask(&what, self.api().patch(&path, &patch))?;
            if !status::is_all_ours(&before, &wanted, &after) {
                // The handler has not seen the other change, so this version does not count as handled.
                after = (*before).clone();
            }
            after["status"] = wanted;
            self.0.written.replace(Some(Arc::new(after)));
        }
        Ok(())
    }

    fn record_event(&self, [object, level, reason, note]: [Value; 4]) -> Result<()> {
        let ((object, _), level) = (self.identify(&object)?, bsl::fold(&level.to_text()));
        let (is_warning, note) = (
            level.starts_with("пред") || level == "warning",
            self.0.hide(&note.to_text()),
        );
        self.ask(
            "записать событие",
            events::record(
                &self.0.shared,
                &object,
                is_warning,
                &reason.to_text(),
                &note,
            ),
        )
    }

    fn read_secret(&self, [name, key, namespace]: [Value; 3]) -> Result<Value> {
        let path = self.path(&Kind::new("v1", "Secret"), &name, &namespace)?;
        let secret = self
            .ask(&format!("прочитать секрет «{name}»"), async {
                if_present(self.api().get(&path).await)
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
            [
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
        let words = match command.contents() {
            Contents::List(words) => words.iter().map(string).collect(),
            _ => vec!["sh".to_owned(), "-c".to_owned(), command.to_string()],
        };
        let (path, container) = (
            self.path(&Kind::new("v1", "Pod"), &pod, &namespace)?,
            optional_name(&container),
        );
        let running = exec::run(
            &self.api().client,
            &path,
            &container,
            &words,
            input.given().map(Value::to_string),
        );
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
