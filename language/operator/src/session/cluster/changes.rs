//! The methods of `Кластер` that write objects.

use std::sync::Arc;

use bsl::{Error, Name, Result, Value};
use cluster::{ApiError, Resource, absent_is_none};
use manifest::{DELETION_MARK, is_marked};
use serde_json::{Value as Json, json};

use super::Cluster;
use super::document::Document;
use crate::api::Answered;
use crate::kind::Kind;
use crate::runaway::Write;
use crate::session::{Call, part};
use crate::{patch, status, text};

/// How many times a write follows an object that others keep changing.
const ATTEMPTS: usize = 5;

fn set_version(object: &Value, live: &Json) -> Result<()> {
    if let Value::Object(metadata) = &part(object, "Метаданные", "metadata") {
        let version = text(&live["metadata"]["resourceVersion"]);
        metadata.set(&Name::new("ВерсияРесурса"), version.into())?;
    }
    Ok(())
}

impl Cluster {
    /// The object to send: in its namespace, with its owner, without what the server keeps.
    fn prepare(&self, [object, owner]: &[Value; 2]) -> Result<(Json, Resource)> {
        let mut object = self.0.to_api(object)?;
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
                self.0.mention(&owner),
                self.0.mention(&object)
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

    /// Applies an object that the handler has made; of one that it has read, writes what has changed.
    pub(in crate::session) fn post(
        &self,
        arguments: &[Value; 2],
        document: Option<&Document>,
    ) -> Result<Value> {
        let (object, resource) = self.prepare(arguments)?;
        let (what, path) = (
            format!("провести {}", self.0.mention(&object)),
            resource.path_of_json(&object),
        );
        // Under another name or in another namespace it is a copy.
        let is_itself = |origin: &Json| {
            Kind::of(origin) == Kind::of(&object) && resource.path_of_json(origin) == path
        };
        let read = document.and_then(|own| Some((own, own.origin().filter(is_itself)?)));
        let Some((document, mut origin)) = read else {
            let live = self.ask(&what, self.api().apply(&object))?;
            return Ok(self.written(&live));
        };
        let (unchanged, _) = self.prepare(&[self.0.to_value(&origin), Value::Undefined])?;
        let mut changes = patch::between(&unchanged, &object);
        // The status of the object in hand is written when the handler ends.
        let is_in_hand = matches!(&self.0.call, Call::Object(own) if own["metadata"]["uid"] == origin["metadata"]["uid"]);
        let status = changes.remove("status").filter(|_| !is_in_hand);
        let parts = [
            ("", (!changes.is_empty()).then_some(Json::Object(changes))),
            ("/status", status.map(|status| json!({"status": status}))),
        ];
        let mut live = origin.clone();
        for (subresource, patch) in parts {
            let Some(patch) = patch else { continue };
            let (written, was_current) =
                self.ask(&what, self.amend(&path, subresource, &patch, &origin))?;
            json_patch::merge(&mut origin, &patch);
            if was_current {
                origin["metadata"]["resourceVersion"] =
                    written["metadata"]["resourceVersion"].clone();
                set_version(&arguments[0], &written)?;
            }
            document.set_origin(&origin);
            live = written;
        }
        Ok(self.written(&live))
    }

    /// Notes how a write has left an object, and gives that object.
    fn written(&self, live: &Json) -> Value {
        self.0.writes.borrow_mut().push(Write::of(live));
        self.0.to_value(live)
    }

    /// Writes a merge patch over others' changes, unless it would undo them by replacing a list.
    /// Also tells whether the object was still as it had been `seen`.
    async fn amend(
        &self,
        path: &str,
        subresource: &str,
        patch: &Json,
        seen: &Json,
    ) -> Answered<(Json, bool)> {
        let target = format!("{path}{subresource}");
        let (mut guarded, mut live) = (patch.clone(), seen.clone());
        for attempt in 0..ATTEMPTS {
            guarded["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
            match self.api().patch(&target, &guarded).await {
                Err(error) if error.is(409) => live = self.api().get(path).await?,
                outcome => return outcome.map(|written| (written, attempt == 0)),
            }
            if live["metadata"]["uid"] != seen["metadata"]["uid"]
                || !patch::lists_hold(patch, seen, &live)
            {
                break;
            }
        }
        Err(ApiError::explained(
            409,
            "объект изменили после того, как он был прочитан; получите его заново",
        ))
    }

    /// Gives the object that is there, having made it if there was none.
    pub(super) fn create(&self, arguments: [Value; 2]) -> Result<Value> {
        let (object, resource) = self.prepare(&arguments)?;
        let path = resource.path_of_json(&object);
        let collection = resource.collection(text(&object["metadata"]["namespace"]));
        let once = async {
            if let Some(live) = absent_is_none(self.api().get(&path).await)? {
                return Ok(live);
            }
            match self.api().create(&collection, &object).await {
                Err(error) if error.is(409) => self.api().get(&path).await,
                outcome => outcome,
            }
        };
        Ok(self.written(&self.ask(&format!("создать {}", self.0.mention(&object)), once)?))
    }

    /// An object that is passed whole is deleted only if it is still as it was read.
    pub(super) fn delete(&self, [kind, name, namespace]: [Value; 3]) -> Result<()> {
        if let Value::Object(_) = kind {
            let (object, path) = self.identify(&kind)?;
            let preconditions = json!({"uid": object["metadata"]["uid"], "resourceVersion": object["metadata"]["resourceVersion"]});
            return self.ask(
                &format!("удалить {}", self.0.mention(&object)),
                self.api().delete(&path, preconditions),
            );
        }
        let kind = Kind::parse(&kind.to_text(), self.0.dictionary())?;
        let path = self.path(&kind, &name, &namespace)?;
        self.ask(
            &format!("удалить {} «{name}»", kind.title(self.0.dictionary())),
            self.api().delete(&path, Json::Null),
        )
    }

    pub(super) fn mark(&self, [object]: [Value; 1]) -> Result<()> {
        let (object, path) = self.identify(&object)?;
        let marking = async {
            // A new time on each pass would wake the marked object's handler for ever.
            if !is_marked(&self.api().get(&path).await?) {
                let patch = json!({"metadata": {"annotations": {DELETION_MARK: format!("{:.0}", self.0.shared.clock.now())}}});
                self.api().patch(&path, &patch).await?;
            }
            Ok(())
        };
        self.ask(
            &format!("пометить на удаление {}", self.0.mention(&object)),
            marking,
        )
    }

    pub(super) fn write_status(&self, [object]: [Value; 1]) -> Result<()> {
        let ((outline, path), wanted) = (self.identify_live(&object)?, self.0.status_of(&object)?);
        let (what, path) = (
            format!("записать состояние: {}", self.0.mention(&outline)),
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
            self.0.writes.borrow_mut().push(Write::of_status(&after));
            if let Some(document) = object.downcast::<Document>() {
                document.set_origin(&after);
            }
            return set_version(&object, &after);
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

    pub(super) fn record_event(&self, [object, level, reason, note]: [Value; 4]) -> Result<()> {
        let ((object, _), level) = (self.identify(&object)?, bsl::fold(&level.to_text()));
        let (is_warning, note) = (
            level.starts_with("пред") || level == "warning",
            self.0.hide(&note.to_text()),
        );
        self.ask(
            "записать событие",
            self.0
                .shared
                .record(&object, is_warning, &reason.to_text(), &note),
        )
    }
}
