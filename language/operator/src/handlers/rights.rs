//! An operator's permissions: those that it declares with `&Права`, and those that its handlers imply.

use std::collections::{BTreeMap, BTreeSet};

use bsl::{Error, Result};
use manifest::Dictionary;
use serde_json::{Value, json};

use super::{Check, Handlers, words};
use crate::kind::Kind;
use crate::{GROUP, choose};

const ACTIONS: [&str; 7] = [
    "Получение Get",
    "Чтение Read",
    "Проведение Apply",
    "Удаление Delete",
    "ЗаписьСостояния WriteStatus",
    "ВыполнениеКоманд Exec",
    "ЧтениеЖурнала ReadLog",
];
/// Every kind of every operator.
const DOCUMENTS: &str = "оркестратор.бух/*";
const READ: &[&str] = &["get", "list", "watch"];

/// How to grant a verb on a kind or on one of its subresources.
pub(crate) fn advice(
    kind: &Kind,
    subresource: &str,
    verb: &str,
    dictionary: &Dictionary,
) -> String {
    let action = match (subresource, verb) {
        ("status", _) => "ЗаписьСостояния",
        ("exec", _) => "ВыполнениеКоманд",
        ("log", _) => "ЧтениеЖурнала",
        (_, "get") => "Получение",
        (_, "list") => "Чтение",
        (_, "delete") => "Удаление",
        _ => "Проведение",
    };
    format!(
        "допишите над процедурой строку &Права(\"{}\", \"{action}\")",
        kind.written(dictionary)
    )
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Rights {
    /// By group and resource.
    verbs: BTreeMap<(String, String), BTreeSet<&'static str>>,
    dictionary: Dictionary,
}

impl Rights {
    pub fn new(dictionary: &Dictionary) -> Self {
        Self {
            verbs: BTreeMap::new(),
            dictionary: dictionary.clone(),
        }
    }

    fn grant(&mut self, kind: &Kind, subresource: &str, verbs: &[&'static str]) {
        self.verbs
            .entry((
                kind.group().to_owned(),
                kind.plural(&self.dictionary) + subresource,
            ))
            .or_default()
            .extend(verbs);
    }

    pub fn declare(&mut self, kinds: &str, actions: &str) -> Result<()> {
        if words(kinds).next().is_none() || words(actions).next().is_none() {
            return Err(Error::new("В правах нужны и виды, и действия")
                .hint("например: &Права(\"Под, Услуга\", \"Чтение\")"));
        }
        for action in words(actions) {
            let action = choose("Неизвестное действие", action, &ACTIONS)?;
            let (subresource, verbs): (_, &[_]) = match action {
                "Получение" => ("", &["get"]),
                "Чтение" => ("", READ),
                "Проведение" => ("", &["create", "patch"]),
                "Удаление" => ("", &["delete"]),
                "ЗаписьСостояния" => ("/status", &["patch"]),
                "ВыполнениеКоманд" => ("/exec", &["create", "get"]),
                _ => ("/log", &["get"]),
            };
            for word in words(kinds) {
                if matches!(subresource, "/exec" | "/log")
                    && Kind::parse(word, &self.dictionary).ok() != Some(Kind::new("v1", "Pod"))
                {
                    return Err(Error::new(format!(
                        "Действие {action} бывает только у вида Под"
                    )));
                } else if word != "*" && word != DOCUMENTS {
                    self.grant(&Kind::parse(word, &self.dictionary)?, subresource, verbs);
                } else if matches!(action, "Получение" | "Чтение") {
                    // Not RBAC's own `*`: its `get` would open every pod through exec and the nodes' proxy.
                    let standard = manifest::Kind::built_in()
                        .iter()
                        .map(|known| Kind::new(known.api_version, known.kind));
                    let all = standard
                        .filter(|kind| word != DOCUMENTS && kind.group() != GROUP)
                        .chain([Kind::new(&format!("{GROUP}/v1"), "*")]);
                    all.for_each(|kind| self.grant(&kind, "", verbs));
                } else {
                    return Err(Error::new("Все виды сразу можно только читать")
                        .hint("перечислите виды, которые обработка меняет"));
                }
            }
        }
        Ok(())
    }

    pub fn allow(&self, kind: &Kind, subresource: &str, verb: &str) -> bool {
        let own = format!("{}/{subresource}", kind.plural(&self.dictionary));
        [own.trim_end_matches('/'), "*"].iter().any(|resource| {
            let verbs = self
                .verbs
                .get(&(kind.group().to_owned(), (*resource).to_owned()));
            verbs.is_some_and(|verbs| verbs.contains(verb))
        })
    }

    /// All that an operator has.
    pub fn of(handlers: &Handlers) -> Self {
        let mut rights = handlers.rights.clone();
        rights.grant(
            &Kind::new("events.k8s.io/v1", "Event"),
            "",
            &["create", "get", "patch"],
        );
        for reconciler in &handlers.reconcilers {
            let kind = &reconciler.kind;
            for watched in reconciler.watches.iter().chain([kind]) {
                rights.grant(watched, "", READ);
            }
            if kind.group() == GROUP {
                rights.grant(kind, "/status", &["patch"]);
            }
            if kind.group() == GROUP || reconciler.before_delete.is_some() {
                rights.grant(kind, "", &["patch"]);
            }
            for owned in &reconciler.owns {
                rights.grant(
                    owned,
                    "",
                    &["get", "list", "watch", "create", "patch", "delete"],
                );
                // Some clusters ask for this of whoever sets blockOwnerDeletion.
                rights.grant(kind, "/finalizers", &["update"]);
            }
        }
        // A request to scale does not carry the object that a check is given.
        for (kind, subresource) in handlers.checks.iter().flat_map(Check::subresources) {
            if subresource == "scale" {
                rights.grant(&kind, "", &["get"]);
            }
        }
        rights
    }

    /// The rules of the operator's ClusterRole.
    pub fn rules(handlers: &Handlers) -> Vec<Value> {
        let mut rules: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for ((group, resource), verbs) in Self::of(handlers).verbs {
            rules.entry((group, verbs)).or_default().push(resource);
        }
        rules.into_iter().map(|((group, verbs), resources)| json!({"apiGroups": [group], "resources": resources, "verbs": verbs})).collect()
    }
}
