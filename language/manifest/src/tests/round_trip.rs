//! Reading an object back and posting that changes nothing.
//!
//! `PROPTEST_RNG_SEED=7 PROPTEST_CASES=3000` runs other cases than the fixed ones.

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRng};
use serde_json::{Map, Value, json};

use crate::constraint::Constraint;
use crate::forms::Form;
use crate::schema::{Fields, METADATA, OTHER_FIELDS, Shape};
use crate::{Kind, Manifest, Schemas, compile, export, to_russian};

const WORDS: [&str; 17] = [
    "Имя",
    "name",
    "NAME",
    "Реплики",
    "spec",
    "Метки",
    "Процессор",
    "Касса №1",
    "счёт.xml",
    "a=б",
    "оркестратор.бух/курс",
    "пакеты.бух/ключ",
    "yes",
    "0755",
    "№6",
    "",
    "<<",
];

/// Makes objects as people write them, with any of their kinds' fields.
struct Author {
    random: TestRng,
    texts: Vec<String>,
    schemas: Schemas,
}

impl Author {
    fn below(&mut self, count: usize) -> usize {
        self.random.next_u32() as usize % count
    }

    fn text(&mut self) -> String {
        let position = self.below(WORDS.len() + self.texts.len());
        WORDS.get(position).map_or_else(
            || self.texts[position - WORDS.len()].clone(),
            |word| bsl::compose(word).into(),
        )
    }

    fn key(&mut self) -> String {
        WORDS[self.below(WORDS.len() - 1)].to_owned()
    }

    fn record(&mut self, name: &str, fields: &Fields, depth: usize) -> Map<String, Value> {
        let mut record = Map::new();
        for (field, shape) in fields.iter().filter(|(field, _)| *field != OTHER_FIELDS) {
            // Any text would not do for these.
            let form = Form::of(name, field).or(Form::of_product(field));
            if !matches!(
                form,
                None | Some(
                    Form::Argument
                        | Form::Content
                        | Form::Label
                        | Form::NumberOrText
                        | Form::Periods(_)
                )
            ) {
                continue;
            }
            if depth == 0 || (depth < 7 && self.below(fields.len() + 2) < 4) {
                let constraints = self.schemas.constraints(name);
                let value = match constraints.and_then(|all| all.get(field)).cloned() {
                    Some(Constraint { values, .. }) if !values.is_empty() => {
                        values[self.below(values.len())].as_str().into()
                    }
                    Some(Constraint {
                        minimum, maximum, ..
                    }) if minimum.or(maximum).is_some() => {
                        json!(maximum.or(minimum))
                    }
                    Some(Constraint { is_date: true, .. }) => "01.06.2027".into(),
                    _ => self.value(shape, depth + 1),
                };
                record.insert(field.clone(), value);
            }
        }
        record
    }

    fn value(&mut self, shape: &Shape, depth: usize) -> Value {
        let count = if depth < 7 { self.below(3) } else { 0 };
        match shape {
            Shape::Text => self.text().into(),
            Shape::Integer => (self.random.next_u64() as i64).into(),
            Shape::Number => [0.1, -2.5e-40, 1.5e300][count].into(),
            Shape::Boolean => (count == 0).into(),
            Shape::Quantity => "1Gi".into(),
            Shape::List(element) => (0..count).map(|_| self.value(element, depth + 1)).collect(),
            Shape::Map(values) if **values == Shape::Quantity => {
                json!({"Память": "1Gi", "nvidia.com/gpu": "1"})
            }
            Shape::Map(values) => (0..count)
                .map(|_| (self.key(), self.value(values, depth + 1)))
                .collect(),
            Shape::Record(name) if name == METADATA => {
                let texts = Shape::Map(Box::new(Shape::Text));
                json!({"name": self.text(), "labels": self.value(&texts, 0), "annotations": {self.key(): self.text()}})
            }
            Shape::Record(name) => self
                .record(name, &self.schemas.record(name).unwrap().clone(), depth)
                .into(),
            Shape::Any => match self.below(7) {
                0 => Value::Null,
                1 => self.value(&Shape::Number, depth),
                2 => self.value(&Shape::List(Box::new(Shape::Any)), depth),
                3 | 4 => self.value(&Shape::Map(Box::new(Shape::Any)), depth),
                _ => self.text().into(),
            },
        }
    }
}

fn from_yaml(object: &Value) -> bsl::Result<Value> {
    let text = userfiles::yaml::value_to_string(object);
    Ok(Manifest::read_yaml(&text, "м.yaml")?
        .translate(&Schemas::built_in())?
        .remove(0))
}

fn check(object: &Value) -> Result<(), TestCaseError> {
    let schemas = Schemas::built_in();
    let program = export(object, &schemas);
    let posted = compile(&program, "м.bsl", &[].into(), &bsl::NoLoader)
        .map_err(|error| TestCaseError::fail(error.to_string()))?;
    prop_assert_eq!(posted[0].to_string(), object.to_string(), "{}", program);
    // A file's decomposed letters are read as whole ones, and only a program can spell them out.
    let is_whole = |form: &&Value| bsl::compose(&form.to_string()) == form.to_string();
    for form in [&to_russian(object, &schemas), object]
        .into_iter()
        .filter(is_whole)
    {
        prop_assert_eq!(
            from_yaml(form).unwrap().to_string(),
            object.to_string(),
            "{}",
            form
        );
    }
    Ok(())
}

fn any_text() -> impl Strategy<Value = String> {
    prop_oneof![
        any::<String>(),
        "(?s).{0,12}",
        "[\"|\r\n\t /#&'ие\u{306}\u{308}\u{a0}\u{feff}\0]{0,12}"
    ]
}

fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, max_shrink_iters: 0, ..seeded() })]

    #[test]
    fn for_every_kind(random in Just(()).prop_perturb(|(), random| random), texts in prop::collection::vec("(?s)[^\u{306}\u{308}]{0,12}", 16)) {
        let mut author = Author { random, texts, schemas: Schemas::built_in() };
        for kind in Kind::built_in() {
            // Names that clash are refused, and another object is tried.
            let object = loop {
                let mut written = author.record(kind.kind, &author.schemas.of_kind(kind.api_version, kind.kind), 0);
                written.remove("status");
                written.extend([("apiVersion".into(), kind.api_version.into()), ("kind".into(), kind.kind.into())]);
                match from_yaml(&written.into()) {
                    Ok(object) => break object,
                    Err(error) => prop_assert!(error.message().contains("одинаково"), "{error}"),
                }
            };
            check(&object)?;
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn for_any_text_in_a_value(text in any_text()) {
        check(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "annotations": {"a": text}}, "data": {"a": text, "A": ""}}))?;
        check(&json!({"apiVersion": "a.example/v1", "kind": "A", "metadata": {"name": "a"}, "spec": {"name": text, format!("к{text}"): [[text]]}}))?;
    }
}

#[test]
fn an_export_has_what_was_written_and_not_what_was_allotted() {
    let port = r#"k:{"port":80,"protocol":"TCP"}"#;
    let ports = json!([
        {"port": 80, "protocol": "TCP", "nodePort": 30080},
        {"port": 81, "protocol": "TCP", "nodePort": 31999},
    ]);
    let labels = json!({"batch.kubernetes.io/controller-uid": "allotted", "app": "own"});
    for (api_version, kind, spec, kept, gone) in [
        ("v1", "Service", json!({"ports": ports}), "30080", "31999"),
        (
            "v1",
            "Service",
            json!({"clusterIP": "10.0.0.7", "externalIPs": ["192.0.2.1"]}),
            "192.0.2.1",
            "10.0.0.7",
        ),
        (
            "v1",
            "Service",
            json!({"clusterIP": "None", "healthCheckNodePort": 31999}),
            "None",
            "31999",
        ),
        (
            "v1",
            "Pod",
            json!({"nodeName": "allotted", "hostname": "own"}),
            "own",
            "allotted",
        ),
        (
            "v1",
            "PersistentVolumeClaim",
            json!({"volumeName": "allotted", "storageClassName": "own"}),
            "own",
            "allotted",
        ),
        (
            "batch/v1",
            "Job",
            json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}),
            "own",
            "allotted",
        ),
    ] {
        let managers = json!([{"fieldsV1": {"f:spec": {"f:ports": {port: {"f:nodePort": {}}}}}}]);
        let annotations = json!({"pv.kubernetes.io/bound-by-controller": "yes"});
        let metadata =
            json!({"name": "a", "uid": "1", "annotations": annotations, "managedFields": managers});
        let object =
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec});
        let program = export(&object, &Schemas::built_in());
        assert!(
            program.contains(kept) && !program.contains(gone),
            "{program}"
        );
    }
}
