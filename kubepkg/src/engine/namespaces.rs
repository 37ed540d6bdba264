//! The namespaces that releases live in. They are created on demand and never deleted.

use std::collections::BTreeSet;

use cluster::{Resource, View};
use serde_json::{Map, Value, json};
use wording::message;

use super::ResourceManager;
use crate::api::{annotation, keys, label, reason};
use crate::failure::{ReconcileError, Refusal};
use crate::marks::RESOURCE_POLICY;
use crate::record::Record;

const ENFORCE: &str = "pod-security.kubernetes.io/enforce";
const PRIVILEGED: &str = "privileged";

fn release_namespaces(record: &Record) -> impl Iterator<Item = &String> {
    record
        .parts
        .iter()
        .chain(&record.pre_upgrade)
        .map(|part| &part.release.namespace)
}

impl ResourceManager<'_> {
    /// Of the releases' namespaces and those among the record's objects, the ones that do not exist.
    pub(super) async fn absent_namespaces(
        &self,
        record: &Record,
    ) -> Result<BTreeSet<String>, ReconcileError> {
        let shipped = record
            .objects()
            .filter(|manifest| manifest.key.is_namespace());
        let names = BTreeSet::from_iter(
            release_namespaces(record).chain(shipped.map(|manifest| &manifest.key.name)),
        );
        let mut absent = BTreeSet::new();
        for name in names {
            if self
                .engine
                .cluster
                .get(&Resource::namespaces().path("", name), View::Metadata)
                .await?
                .is_none()
            {
                absent.insert(name.clone());
            }
        }
        Ok(absent)
    }

    pub(super) async fn create_namespaces(
        &self,
        record: &Record,
        names: &BTreeSet<String>,
    ) -> Result<(), ReconcileError> {
        for name in names {
            let mut body = json!({
                "apiVersion": "v1",
                "kind": "Namespace",
                "metadata": {"name": name, "labels": self.engine.namespace_labels, "annotations": {keys::CREATED_FOR: self.package}},
            });
            if release_namespaces(record).any(|namespace| namespace == name) {
                body["metadata"]["annotations"][RESOURCE_POLICY] = json!("keep");
            }
            match self
                .engine
                .cluster
                .create(
                    &Resource::namespaces().collection(""),
                    &body,
                    View::Metadata,
                )
                .await
            {
                Err(error) if error.is(409) => {}
                Err(error) if !error.transient() => {
                    let message = message!("namespace-refused", name, cause = error);
                    return Err(Refusal::of_request(
                        reason::INVALID_CONFIGURATION,
                        message,
                        &error,
                    )
                    .into());
                }
                outcome => drop(outcome?),
            }
        }
        self.label_namespaces(
            record
                .parts
                .iter()
                .filter(|part| part.privileged)
                .map(|part| &part.release.namespace)
                .filter(|name| names.contains(*name))
                .collect(),
        )
        .await
    }

    /// Brings the labels of these namespaces in line with the options and with what the packages
    /// in them need. The Pod Security label is taken off only where we put it.
    pub(super) async fn label_namespaces(
        &self,
        names: BTreeSet<&String>,
    ) -> Result<(), ReconcileError> {
        for name in names {
            let path = Resource::namespaces().path("", name);
            let Some(live) = self.engine.cluster.get(&path, View::Metadata).await? else {
                continue;
            };
            let common = self.engine.namespace_labels.iter();
            let lacking = common.filter(|(key, value)| label(&live.metadata, key) != Some(value));
            let mut labels: Map<_, _> = lacking
                .map(|(key, value)| (key.clone(), json!(value)))
                .collect();
            let mut annotations = Map::new();
            let marked = annotation(&live.metadata, keys::POD_SECURITY) == Some(PRIVILEGED);
            let mark = match self.engine.owner_index.needs_privileges(name) {
                true if label(&live.metadata, ENFORCE) != Some(PRIVILEGED) => {
                    Some(json!(PRIVILEGED))
                }
                true => labels.remove(ENFORCE).and(None),
                false => marked.then_some(Value::Null),
            };
            if let Some(mark) = mark {
                let common = self
                    .engine
                    .namespace_labels
                    .get(ENFORCE)
                    .filter(|_| mark.is_null());
                labels.insert(
                    ENFORCE.to_owned(),
                    common.map_or(mark.clone(), |level| json!(level)),
                );
                annotations.insert(keys::POD_SECURITY.to_owned(), mark);
            }
            if !labels.is_empty() {
                let patch = json!({"metadata": {"labels": labels, "annotations": annotations}});
                self.engine
                    .cluster
                    .patch(&path, &patch, View::Metadata)
                    .await?;
            }
        }
        Ok(())
    }

    /// The namespaces whose labels this record, or the one before it, has a say in.
    pub(super) fn labelled_namespaces<'r>(&'r self, record: &'r Record) -> BTreeSet<&'r String> {
        let parts = record
            .parts
            .iter()
            .chain(&record.pre_upgrade)
            .chain(self.previous.iter().flat_map(|old| &old.parts));
        let parts =
            parts.filter(|part| part.privileged || !self.engine.namespace_labels.is_empty());
        parts.map(|part| &part.release.namespace).collect()
    }
}
