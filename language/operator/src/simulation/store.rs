//! Objects kept in memory as the API server keeps them. It fills in the defaults of the operator's
//! own kinds; it validates nothing, and no controller runs.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use cluster::{ApiError, Discovery, Resource, segment};
use manifest::Dictionary;
use serde_json::{Value, json};

use crate::api::Answered;
use crate::kind::Kind;
use crate::target::Target;
use crate::{Clock, Operator, items, patch, text};

/// The resource, the group, the namespace and the name.
type Key = [String; 4];

pub(crate) struct Change {
    pub object: Value,
    pub is_deletion: bool,
}

pub(crate) struct Store {
    clock: Clock,
    dictionary: Dictionary,
    schemas: BTreeMap<Kind, Value>,
    /// Kinds outside the dictionary that a test has brought, and whether they are namespaced.
    brought: BTreeMap<Kind, bool>,
    objects: BTreeMap<Key, Value>,
    /// What the operator last applied.
    applied: BTreeMap<Key, Value>,
    version: u64,
    pub changes: Vec<Change>,
}

fn key(target: &Target) -> Key {
    let group = Kind::new(&target.api_version, "").group().to_owned();
    [
        target.plural.clone(),
        group,
        target.namespace.clone(),
        target.name.clone(),
    ]
}

fn conflict() -> ApiError {
    ApiError::refusal(409, "the object has been modified")
}

fn fill_defaults(value: &mut Value, schema: &Value) {
    for item in value.as_array_mut().into_iter().flatten() {
        fill_defaults(item, &schema["items"]);
    }
    let Value::Object(fields) = value else {
        return;
    };
    for (name, inner) in schema["properties"].as_object().into_iter().flatten() {
        if let Some(default) = inner.get("default") {
            fields.entry(name).or_insert_with(|| default.clone());
        }
    }
    for (name, field) in fields {
        let inner = schema["properties"].get(name);
        fill_defaults(field, inner.unwrap_or(&schema["additionalProperties"]));
    }
}

fn matches(labels: &Value, selector: &str) -> bool {
    let mut in_set = false;
    let ends_term = |sign: char| {
        in_set = sign == '(' || in_set && sign != ')';
        sign == ',' && !in_set
    };
    let holds = |term: &str| {
        let label = |key: &str| labels[key.trim()].as_str();
        let is_among = |key, set: &str| {
            let mut values = set.split(['(', ',', ')']).map(str::trim);
            values.any(|value| !value.is_empty() && label(key) == Some(value))
        };
        if let Some((key, set)) = term.split_once(" notin") {
            !is_among(key, set)
        } else if let Some((key, set)) = term.split_once(" in") {
            is_among(key, set)
        } else if let Some((key, value)) = term.split_once("!=") {
            label(key) != Some(value.trim())
        } else if let Some((key, value)) = term.split_once('=') {
            label(key) == Some(value.trim_start_matches('=').trim())
        } else {
            label(term.trim_start_matches('!')).is_some() != term.starts_with('!')
        }
    };
    let terms = selector.split(ends_term).map(str::trim);
    terms.filter(|term| !term.is_empty()).all(holds)
}

impl Store {
    pub fn new(operator: &Operator, clock: &Clock) -> Self {
        let own = |kind: Kind| {
            operator
                .own_schema(&kind)
                .cloned()
                .map(|schema| (kind, schema))
        };
        Self {
            clock: clock.clone(),
            dictionary: operator.dictionary().clone(),
            schemas: Kind::all(operator.dictionary()).filter_map(own).collect(),
            brought: BTreeMap::new(),
            objects: BTreeMap::new(),
            applied: BTreeMap::new(),
            version: 0,
            changes: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        self.brought.clear();
        self.objects.clear();
        self.applied.clear();
    }

    /// Begins to serve the kind of this object.
    pub fn serve(&mut self, object: &Value) {
        let kind = Kind::of(object);
        if kind.known(&self.dictionary).is_none() {
            self.brought
                .entry(kind)
                .or_insert(object["metadata"]["namespace"].is_string());
        }
    }

    pub fn discovery(&self) -> Discovery {
        let known = self
            .dictionary
            .kinds()
            .map(|own| (Kind::new(own.api_version, own.kind), own.namespaced));
        let resource = |(kind, namespaced): (Kind, bool)| {
            Resource::new(
                &kind.api_version,
                &kind.name,
                &kind.plural(&self.dictionary),
                namespaced,
            )
        };
        known.chain(self.brought.clone()).map(resource).collect()
    }

    pub fn get(&self, target: &Target) -> Option<Value> {
        self.objects.get(&key(target)).cloned()
    }

    pub fn existing(&self, target: &Target) -> Answered<Value> {
        let absent = || {
            ApiError::refusal(
                404,
                &format!("{} \"{}\" not found", target.plural, target.name),
            )
        };
        self.get(target).ok_or_else(absent)
    }

    pub fn list(&self, target: &Target, selector: &str) -> Vec<Value> {
        let wanted = key(target);
        let fits = |(key, object): &(&Key, &Value)| {
            key[..2] == wanted[..2]
                && (target.namespace.is_empty() || key[2] == target.namespace)
                && matches(&object["metadata"]["labels"], selector)
        };
        self.objects
            .iter()
            .filter(fits)
            .map(|(_, object)| object.clone())
            .collect()
    }

    /// The object as it would be stored. Without a status it keeps the one that it had.
    pub fn completed(&self, target: &Target, mut object: Value) -> Value {
        let old = self.get(target).unwrap_or_default();
        if let Some(status) = old.get("status").filter(|_| object["status"].is_null()) {
            object["status"] = status.clone();
        }
        if let Some(schema) = self.schemas.get(&Kind::of(&object)) {
            fill_defaults(&mut object, schema);
        }
        if let Some(Value::Object(plain)) = object
            .as_object_mut()
            .and_then(|all| all.remove("stringData"))
        {
            for (name, secret) in plain {
                object["data"][name] = BASE64.encode(text(&secret)).into();
            }
        }
        let first = [
            (
                "uid",
                format!("00000000-0000-4000-8000-{:012}", self.version),
            ),
            ("creationTimestamp", format!("{:.0}", self.clock.now())),
        ];
        for (field, fresh) in first {
            let kept = old["metadata"].get(field).or(object["metadata"].get(field));
            object["metadata"][field] = kept.cloned().unwrap_or(fresh.into());
        }
        let generation = old["metadata"]["generation"].as_i64().unwrap_or(0);
        let is_next = old.is_null() || old["spec"] != object["spec"];
        object["metadata"]["generation"] = (generation + i64::from(is_next)).into();
        object["metadata"]["resourceVersion"] = old["metadata"]["resourceVersion"].clone();
        object
    }

    /// Stores an object whole. One that is being deleted goes with its last finalizer.
    pub fn put(&mut self, target: &Target, object: Value) -> Value {
        let mut object = self.completed(target, object);
        if self.objects.get(&key(target)) == Some(&object) {
            return object;
        }
        self.version += 1;
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        let is_deletion = object["metadata"]["deletionTimestamp"].is_string();
        if is_deletion && items(&object["metadata"]["finalizers"]).is_empty() {
            self.objects.remove(&key(target));
            self.applied.remove(&key(target));
        } else {
            self.objects.insert(key(target), object.clone());
        }
        self.changes.push(Change {
            object: object.clone(),
            is_deletion,
        });
        object
    }

    pub fn create(&mut self, mut target: Target, mut object: Value) -> Answered<Value> {
        target.name = segment(text(&object["metadata"]["name"]));
        if self.get(&target).is_some() {
            return Err(ApiError::refusal(409, "it already exists"));
        }
        object["apiVersion"] = target.api_version.as_str().into();
        Ok(self.put(&target, object))
    }

    /// What was applied before and is not applied now is removed; the rest is merged.
    pub fn apply(&mut self, target: &Target, object: Value) -> Value {
        let mut live = self.get(target).unwrap_or_else(|| json!({}));
        if let Some(last) = self.applied.insert(key(target), object.clone()) {
            json_patch::merge(&mut live, &patch::between(&last, &object).into());
        }
        json_patch::merge(&mut live, &object);
        self.put(target, live)
    }

    /// A JSON patch if `patch` is a list, else a merge patch.
    pub fn patch(&mut self, target: &Target, patch: Value) -> Answered<Value> {
        let old = self.existing(target)?;
        let mut new = old.clone();
        if patch.is_array() {
            let steps: json_patch::Patch = serde_json::from_value(patch)
                .map_err(|cause| ApiError::refusal(400, &cause.to_string()))?;
            json_patch::patch(&mut new, &steps)
                .map_err(|cause| ApiError::refusal(422, &cause.to_string()))?;
        } else {
            json_patch::merge(&mut new, &patch);
        }
        if new["metadata"]["resourceVersion"] != old["metadata"]["resourceVersion"] {
            return Err(conflict());
        }
        Ok(self.put(target, new))
    }

    pub fn delete(&mut self, target: &Target, preconditions: &Value) -> Answered<Value> {
        let mut object = self.existing(target)?;
        let mut required = preconditions.as_object().into_iter().flatten();
        if required.any(|(field, value)| !value.is_null() && object["metadata"][field] != *value) {
            return Err(conflict());
        }
        object["metadata"]["deletionTimestamp"] = format!("{:.0}", self.clock.now()).into();
        Ok(self.put(target, object))
    }
}
