//! An object of the API to a program that posts it.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::dictionary::{api_field, loose};
use crate::node::KEYED;
use crate::{Schemas, to_russian};

/// The metadata that the server fills in.
const SERVER_FIELDS: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "ownerReferences",
    "selfLink",
];

/// What the server adds to a Job and to its pods' template.
const JOB_LABELS: [&str; 4] = [
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
];

const BOUND_BY_CONTROLLER: &str = "pv.kubernetes.io/bound-by-controller";
/// What a claim gets on its way to a volume.
const BINDING_ANNOTATIONS: [&str; 5] = [
    BOUND_BY_CONTROLLER,
    "pv.kubernetes.io/bind-completed",
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
    "volume.beta.kubernetes.io/storage-provisioner",
];

const SECRET_NOTE: &str =
    "// Данные здесь в Base64. Пароль или другой текст дописывайте в СтроковыеДанные.";

/// The variables for the elements of the commonest lists.
const ELEMENTS: [(&str, &str); 9] = [
    ("Контейнеры", "Контейнер"),
    ("НачальныеКонтейнеры", "Контейнер"),
    ("Порты", "Порт"),
    ("Окружение", "Переменная"),
    ("Тома", "Том"),
    ("ПодключенияТомов", "Подключение"),
    ("Правила", "Правило"),
    ("Пути", "Путь"),
    ("Субъекты", "Субъект"),
];

/// A manifest in the 1C language whose posting gives this object, without its status and without
/// what the server fills in to identify it or allots to it.
pub fn export(object: &Value, schemas: &Schemas) -> String {
    let known = schemas.dictionary().of(
        object["apiVersion"].as_str().unwrap_or_default(),
        object["kind"].as_str().unwrap_or_default(),
    );
    let mut russian = match to_russian(&portable(object.clone()), schemas) {
        Value::Object(fields) => fields,
        _ => Map::new(),
    };
    let is_secret = known.is_some_and(|kind| kind.kind == "Secret");
    if is_secret {
        set_apart_binary(&mut russian);
    }
    let mut metadata = russian.remove("Метаданные").unwrap_or_default();
    let mut take = |field| {
        metadata
            .as_object_mut()?
            .remove(field)
            .as_ref()
            .map(literal)
    };
    let identity =
        Vec::from_iter([take("Имя"), take("Подразделение")].into_iter().flatten()).join(", ");
    let kind = literal(&russian.remove("Вид").unwrap_or_default());
    let variable = known.map_or("Объект", |kind| kind.singular);
    let mut program = Program {
        lines: Vec::new(),
        in_use: vec![variable.to_owned()],
    };
    program.lines.push(match known {
        Some(_) => format!("{variable} = Новый {variable}({identity});"),
        None => format!("{variable} = Новый ОбъектКластера({kind}, {identity});"),
    });
    program
        .lines
        .extend(is_secret.then(|| SECRET_NOTE.to_owned()));
    if let Some(version) = russian
        .remove("ВерсияAPI")
        .filter(|_| known.is_none_or(|kind| object["apiVersion"] != kind.api_version))
    {
        program
            .lines
            .push(format!("{variable}.ВерсияAPI = {};", literal(&version)));
    }
    if let Some(metadata) = metadata.as_object() {
        program.fields(&format!("{variable}.Метаданные"), metadata);
    }
    program.fields(variable, &russian);
    program.paragraph();
    program.lines.push(format!("Провести({variable});"));
    program.lines.join("\n") + "\n"
}

/// In `Данные` these values would be taken for passwords that were not encoded.
fn set_apart_binary(secret: &mut Map<String, Value>) {
    let Some(Value::Object(data)) = secret.get("Данные") else {
        return;
    };
    let (binary, rest): (Map<_, _>, Map<_, _>) = (data.clone().into_iter())
        .partition(|(_, value)| value.as_str().is_some_and(crate::encoded::may_be_typed));
    if !binary.is_empty() {
        secret.insert("ДвоичныеДанные".into(), binary.into());
        match rest.is_empty() {
            true => secret.remove("Данные"),
            false => secret.insert("Данные".into(), rest.into()),
        };
    }
}

fn remove(object: &mut Value, pointer: &str, keys: &[&str]) {
    if let Some(Value::Object(map)) = object.pointer_mut(pointer) {
        map.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

/// Takes out of a stored object what its cluster has chosen, and another would refuse or lack.
fn remove_allotted(object: &mut Value) {
    let stored = object.clone();
    let (metadata, spec) = (&stored["metadata"], &stored["spec"]);
    // What the API server allots has no field manager.
    let is_written = |field: String| {
        let mut managers = metadata["managedFields"].as_array().into_iter().flatten();
        managers.any(|manager| manager["fieldsV1"]["f:spec"].pointer(&field).is_some())
    };
    let mut remove_unwritten = |fields: &[&str]| {
        for &field in fields {
            if spec[field] != "None" && !is_written(format!("/f:{field}")) {
                remove(object, "/spec", &[field]);
            }
        }
    };
    match (stored["apiVersion"].as_str(), stored["kind"].as_str()) {
        (Some("v1"), Some("Pod")) => remove_unwritten(&["nodeName"]),
        (Some("v1"), Some("Service")) => {
            remove_unwritten(&["clusterIP", "clusterIPs", "healthCheckNodePort"]);
            for (at, port) in spec["ports"].as_array().into_iter().flatten().enumerate() {
                let (number, protocol) = (&port["port"], &port["protocol"]);
                let key = format!(r#"k:{{"port":{number},"protocol":{protocol}}}"#);
                if !is_written(format!("/f:ports/{key}/f:nodePort")) {
                    remove(object, &format!("/spec/ports/{at}"), &["nodePort"]);
                }
            }
        }
        (Some("v1"), Some("PersistentVolumeClaim")) => {
            if metadata["annotations"][BOUND_BY_CONTROLLER].is_string() {
                remove(object, "/spec", &["volumeName"]);
            }
            remove(object, "/metadata/annotations", &BINDING_ANNOTATIONS);
        }
        (Some("batch/v1"), Some("Job")) if spec["manualSelector"] != true => {
            remove(object, "/spec", &["selector"]);
            remove(object, "/metadata/labels", &JOB_LABELS);
            remove(object, "/spec/template/metadata/labels", &JOB_LABELS);
        }
        _ => {}
    }
}

fn portable(mut object: Value) -> Value {
    if object["metadata"]["uid"].is_string() {
        remove_allotted(&mut object);
    }
    remove(&mut object, "", &["status"]);
    remove(&mut object, "/metadata", &SERVER_FIELDS);
    remove(
        &mut object,
        "/metadata/annotations",
        &[
            crate::AUTHOR,
            "deployment.kubernetes.io/revision",
            "deprecated.daemonset.template.generation",
        ],
    );
    if object["metadata"]["annotations"]
        .as_object()
        .is_some_and(Map::is_empty)
    {
        object["metadata"]
            .as_object_mut()
            .map(|metadata| metadata.remove("annotations"));
    }
    object
}

struct Program {
    lines: Vec<String>,
    /// The variables of the objects that are being filled in.
    in_use: Vec<String>,
}

impl Program {
    fn paragraph(&mut self) {
        if self.lines.last().is_some_and(|line| !line.is_empty()) {
            self.lines.push(String::new());
        }
    }

    /// Fills in a new variable, and gives its name.
    fn with_variable(&mut self, name: &str, fill: impl FnOnce(&mut Self, &str)) -> String {
        let mut names = (1..).map(|number| {
            if number == 1 {
                name.to_owned()
            } else {
                format!("{name}{number}")
            }
        });
        let variable = names
            .find(|name| !self.in_use.contains(name))
            .unwrap_or_default();
        self.in_use.push(variable.clone());
        fill(self, &variable);
        self.in_use.pop();
        variable
    }

    fn fields(&mut self, path: &str, fields: &Map<String, Value>) {
        let mut fields = Vec::from_iter(fields);
        fields.sort_by_key(|(key, value)| (*key != "Имя", weight(value)));
        for (key, value) in fields {
            let is_word = bsl::is_identifier(key) && bsl::compose(key) == **key;
            let path = if is_word {
                format!("{path}.{key}")
            } else {
                format!("{path}[{}]", text(key))
            };
            match value {
                Value::Object(map)
                    if !map.is_empty() && KEYED.contains(&api_field(key).unwrap_or(key)) =>
                {
                    self.insertions(&path, map)
                }
                Value::Object(map) if grows(map) => self.fields(&path, map),
                Value::Array(items) if !items.is_empty() => self.items(&path, key, items),
                _ => {
                    let value = self.expression(value);
                    self.lines.push(format!("{path} = {value};"));
                }
            }
        }
    }

    fn insertions(&mut self, path: &str, map: &Map<String, Value>) {
        for (key, value) in map {
            let value = self.expression(value);
            self.lines
                .push(format!("{path}.Вставить({}, {value});", text(key)));
        }
    }

    fn items(&mut self, path: &str, key: &str, items: &[Value]) {
        let name = ELEMENTS
            .iter()
            .find(|(list, _)| *list == key)
            .map_or("Элемент", |(_, element)| element);
        for item in items {
            match item {
                Value::Object(map) if grows(map) => {
                    drop(self.with_variable(name, |program, variable| {
                        program.paragraph();
                        program
                            .lines
                            .push(format!("{variable} = {path}.Добавить();"));
                        program.fields(variable, map);
                    }))
                }
                _ => {
                    let item = self.expression(item);
                    self.lines.push(format!("{path}.Добавить({item});"));
                }
            }
        }
    }

    /// An expression for a value, after the statements that it needs.
    fn expression(&mut self, value: &Value) -> String {
        match value {
            Value::Object(map) if !map.is_empty() => {
                self.with_variable("Ключи", |program, variable| {
                    program
                        .lines
                        .push(format!("{variable} = Новый Соответствие;"));
                    program.insertions(variable, map);
                })
            }
            Value::Array(items) if !items.is_empty() => {
                self.with_variable("Список", |program, variable| {
                    program.lines.push(format!("{variable} = Новый Массив;"));
                    for item in items {
                        let item = program.expression(item);
                        program.lines.push(format!("{variable}.Добавить({item});"));
                    }
                })
            }
            _ => literal(value),
        }
    }
}

/// Whether the map can be written field by field, which ignores letter case.
fn grows(map: &Map<String, Value>) -> bool {
    !map.is_empty()
        && HashSet::<String>::from_iter(map.keys().map(|key| loose(key))).len() == map.len()
}

/// What has lists of objects in it comes last, since those take paragraphs of their own.
fn weight(value: &Value) -> u8 {
    match value {
        Value::Array(items) if items.iter().any(Value::is_object) => 2,
        Value::Object(map) => map.values().map(weight).max().unwrap_or(0).max(1),
        _ => 0,
    }
}

fn literal(value: &Value) -> String {
    match value {
        Value::Null => "Null".to_owned(),
        Value::Bool(truth) => if *truth { "Истина" } else { "Ложь" }.to_owned(),
        Value::Number(number) => number
            .as_f64()
            .filter(|_| number.is_f64())
            .map_or_else(|| number.to_string(), |float| float.to_string()),
        Value::String(string) => text(string),
        Value::Array(_) => "Новый Массив".to_owned(),
        Value::Object(_) => "Новый Структура".to_owned(),
    }
}

/// A string expression. What an editor or the reader of source text would change is given by its code.
fn text(string: &str) -> String {
    let mut expression = String::from('"');
    for letter in string.chars() {
        match letter {
            '"' => expression.push_str("\"\""),
            '\n' => expression.push_str("\n\t|"),
            '\t' => expression.push(letter),
            '\r' => expression.push_str("\" + Символы.ВК + \""),
            _ if letter.is_control() || matches!(letter, '\u{306}' | '\u{308}' | '\u{feff}') => {
                expression.push_str(&format!("\" + Символ({}) + \"", letter as u32))
            }
            _ => expression.push(letter),
        }
    }
    expression + "\""
}
