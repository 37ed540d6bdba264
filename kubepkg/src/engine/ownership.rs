//! Whose an object and its fields are, by the marks on it. The marks are Helm's, so that Helm can
//! take a release over as it stands.

use std::collections::BTreeSet;

use cluster::Live;
use cluster::object::Key;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, ObjectMeta};
use serde_json::{Value, json};
use wording::{Message, message};

use crate::api::{annotation, keys};
use crate::field::Field;
use crate::marks::{HOOK, RELEASE_NAME, RELEASE_NAMESPACE};
use crate::record::{Manifest, Origin, Release, TakeOwnership};
use crate::{MANAGER, fingerprint};

#[derive(Debug, PartialEq, Eq)]
pub enum Owner<'a> {
    Us,
    /// A CRD that is marked as another package's.
    Package(&'a str),
    /// A release that is not the package's.
    Release(Release),
    Nobody,
}

pub fn owner<'a>(
    key: &Key,
    metadata: &'a ObjectMeta,
    package: &str,
    releases: &BTreeSet<Release>,
) -> Owner<'a> {
    let release = marked_release(metadata);
    let applied_by_us = entries(metadata).any(is_ours);
    match (
        annotation(metadata, keys::OWNED_BY).filter(|_| key.is_crd()),
        release,
    ) {
        (Some(owner), _) if owner == package => Owner::Us,
        (Some(other), _) => Owner::Package(other),
        // A package has let this CRD go.
        (None, _) if key.is_crd() && applied_by_us => Owner::Nobody,
        (None, Some(release)) if releases.contains(&release) => Owner::Us,
        (None, Some(release)) => Owner::Release(release),
        (None, None) => {
            match annotation(metadata, keys::HOOK_RUN).and_then(|run| run.split_once('/')) {
                Some((owner, _)) if owner == package => Owner::Us,
                _ => Owner::Nobody,
            }
        }
    }
}

/// The Helm release that an object's annotations name.
pub fn marked_release(metadata: &ObjectMeta) -> Option<Release> {
    annotation(metadata, RELEASE_NAME).map(|name| Release {
        name: name.to_owned(),
        namespace: annotation(metadata, RELEASE_NAMESPACE)
            .unwrap_or_default()
            .to_owned(),
    })
}

/// Whether an object that is there already is used as it is: a namespace that was not made for the
/// package, or a CRD of `crds/` that is someone else's.
pub fn is_shared(
    manifest: &Manifest,
    owner: &Owner<'_>,
    metadata: &ObjectMeta,
    package: &str,
    take_ownership: TakeOwnership,
) -> bool {
    match owner {
        Owner::Us => false,
        Owner::Nobody if manifest.key.is_namespace() => {
            take_ownership != TakeOwnership::Anything
                && annotation(metadata, keys::CREATED_FOR) != Some(package)
        }
        _ if manifest.key.is_namespace() || manifest.origin == Origin::FrozenDefinition => true,
        _ if manifest.origin == Origin::Template => false,
        Owner::Package(_) => true,
        // Helm does not say whose a CRD of `crds/` is, so an adoption takes it to be the release's.
        _ => obstacle(&manifest.key, owner, metadata, take_ownership).is_some(),
    }
}

/// Why taking an object needs `adopt`, if it does. Helm does not mark what it creates from
/// `crds/`, so a CRD is judged by its field managers.
pub fn obstacle(
    key: &Key,
    owner: &Owner<'_>,
    metadata: &ObjectMeta,
    take_ownership: TakeOwnership,
) -> Option<Message> {
    let unmarked = key.is_crd() || annotation(metadata, HOOK).is_some();
    match owner {
        _ if take_ownership == TakeOwnership::Anything => None,
        Owner::Nobody if unmarked && take_ownership == TakeOwnership::OwnRelease => None,
        Owner::Us | Owner::Package(_) => None,
        Owner::Release(release) => Some(message!("of-helm-release", release)),
        Owner::Nobody if annotation(metadata, HOOK).is_some() => Some(message!("helm-hook")),
        Owner::Nobody if key.is_crd() && is_from_helm(metadata) => {
            Some(message!("installed-by-helm"))
        }
        Owner::Nobody if key.is_crd() && entries(metadata).any(is_ours) => None,
        Owner::Nobody if key.is_namespace() => None,
        Owner::Nobody => Some(message!("of-no-package")),
    }
}

fn entries(metadata: &ObjectMeta) -> impl Iterator<Item = &ManagedFieldsEntry> {
    metadata.managed_fields.iter().flatten()
}

fn is_ours(entry: &ManagedFieldsEntry) -> bool {
    entry.manager.as_deref() == Some(MANAGER) && entry.operation.as_deref() == Some("Apply")
}

fn is_helms(entry: &ManagedFieldsEntry) -> bool {
    entry.manager.as_deref() == Some("helm")
}

pub fn is_from_helm(metadata: &ObjectMeta) -> bool {
    entries(metadata).any(is_helms)
}

fn set_of(entry: Option<&ManagedFieldsEntry>) -> &Value {
    let fields = entry.and_then(|entry| entry.fields_v1.as_ref());
    fields.map_or(&Value::Null, |fields| &fields.0)
}

/// The set of fields that we manage.
pub fn field_set(metadata: &ObjectMeta) -> &Value {
    set_of(entries(metadata).find(|entry| is_ours(entry)))
}

/// The fields that Helm manages and we do not.
pub fn helms_fields(metadata: &ObjectMeta) -> Vec<Field> {
    fields_of(metadata, is_helms)
}

/// The fields that neither Helm nor we manage.
fn rivals_fields(metadata: &ObjectMeta) -> Vec<Field> {
    fields_of(metadata, |entry| !is_helms(entry))
}

fn fields_of(metadata: &ObjectMeta, chosen: fn(&ManagedFieldsEntry) -> bool) -> Vec<Field> {
    let only = |entry| Field::difference(set_of(Some(entry)), field_set(metadata));
    (entries(metadata)
        .filter(|entry| chosen(entry))
        .flat_map(only))
    .collect()
}

/// A fingerprint of the set of fields that we manage.
pub fn our_fields(metadata: &ObjectMeta) -> u64 {
    match field_set(metadata) {
        Value::Null => 0,
        fields => fingerprint(fields.to_string().as_bytes()),
    }
}

pub fn is_our_field(field: &Field, metadata: &ObjectMeta) -> bool {
    entries(metadata).any(|entry| is_ours(entry) && field.is_in(entry))
}

/// Who else manages a field.
pub fn rival<'a>(field: &Field, metadata: &'a ObjectMeta) -> Option<&'a str> {
    let holders = entries(metadata).filter(|entry| field.is_in(entry));
    (holders.filter_map(|entry| entry.manager.as_deref())).find(|manager| *manager != MANAGER)
}

/// Whether the replicas are still among the fields that we manage.
pub fn replicas_are_ours(metadata: &ObjectMeta) -> bool {
    field_set(metadata).pointer("/f:spec/f:replicas").is_some()
}

/// Whether the replicas were set through the scale subresource by a program that calls itself a
/// scaler, as those do that work without a HorizontalPodAutoscaler.
pub fn set_by_scaler(metadata: &ObjectMeta) -> bool {
    let scaling = entries(metadata).filter(|entry| entry.subresource.as_deref() == Some("scale"));
    scaling
        .filter_map(|entry| entry.manager.as_deref())
        .any(|manager| manager.contains("scaler"))
}

/// A patch that joins a manager's fields, Helm's or those of our own patches, to the ones that we apply. A field
/// that a later version drops is then removed, rather than left for good.
pub fn inherit_fields(metadata: &ObjectMeta, manager: &str) -> Option<Value> {
    let (helms, mut others): (Vec<_>, Vec<_>) = entries(metadata).cloned().partition(|entry| {
        entry.subresource.is_none() && (entry.manager.as_deref() == Some(manager) || is_ours(entry))
    });
    let mut ours = helms.iter().find(|entry| !is_ours(entry))?.clone();
    let mut fields = json!({});
    for set in helms.iter().filter_map(|entry| entry.fields_v1.as_ref()) {
        pricelist::chart::merge(&mut fields, &set.0);
    }
    ours.manager = Some(MANAGER.to_owned());
    ours.operation = Some("Apply".to_owned());
    ours.fields_v1.get_or_insert_default().0 = fields;
    others.push(ours);
    Some(json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": metadata.resource_version},
        {"op": "replace", "path": "/metadata/managedFields", "value": others},
    ]))
}

/// The fields for which the chart gives no value, and another manager does.
pub fn filled_in(body: &Value, live: &Live) -> Vec<Field> {
    let empty = [Value::Null, json!(""), json!([]), json!({})];
    let mut fields = rivals_fields(&live.metadata);
    fields.retain(|field| field.get(body).is_some_and(|value| empty.contains(value)));
    fields
}
