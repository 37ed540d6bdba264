//! The webhook's answers.

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::routing::post;
use base64::prelude::{BASE64_STANDARD, Engine};
use cluster::events::Event;
use cluster::object::text;
use cluster::settings::ImagePolicy;
use cluster::{Json, Resource};
use serde_json::{Value, json};
use wording::{Message, message};

use super::Guard;
use super::pins::{self, Verdict};
use crate::MANAGER;
use crate::api::keys;

pub const PATH: &str = "/mutate-pods";
/// A review has the pod twice, and the API server takes none over 3 MiB.
const LARGEST_REVIEW: usize = 7 << 20;

pub fn router(guard: Arc<Guard>) -> Router {
    let answer = async |State(guard): State<Arc<Guard>>, axum::Json(review): axum::Json<Value>| {
        let response = guard.review(&review["request"]).await;
        axum::Json(
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}),
        )
    };
    Router::new()
        .route(PATH, post(answer))
        .layer(DefaultBodyLimit::max(LARGEST_REVIEW))
        .with_state(guard)
}

impl Guard {
    async fn review(&self, request: &Value) -> Value {
        let (pod, namespace) = (&request["object"], text(&request["namespace"]));
        let is_new = |(place, image): &(String, &str)| {
            request["oldObject"]
                .pointer(place)
                .is_none_or(|old| old != image)
        };
        let (mut patch, mut unpinned) = (Vec::new(), Vec::new());
        for (place, image) in pins::images(pod).filter(is_new) {
            match self.pins.borrow().judge(namespace, image) {
                Verdict::Pinned => {}
                Verdict::Pin(pin) => {
                    patch.push(json!({"op": "replace", "path": place, "value": pin}))
                }
                Verdict::Unpinned => unpinned.push(image),
            }
        }
        let mut response = json!({"uid": request["uid"], "allowed": true});
        if !unpinned.is_empty() {
            let path = Resource::namespaces().path("", namespace);
            let live = self
                .store
                .cluster
                .fetch(&path, Json)
                .await
                .unwrap_or_default();
            let labelled = text(&live["metadata"]["labels"][keys::IMAGE_POLICY]).parse();
            let is_refused = labelled.unwrap_or(self.options.mode).min(self.options.mode)
                == ImagePolicy::Enforce;
            let images = unpinned.join(", ");
            let cause = match is_refused {
                true => message!(
                    "image-refused",
                    images,
                    namespace,
                    label = keys::IMAGE_POLICY
                ),
                false => message!("image-unpinned", images),
            };
            match is_refused {
                true => json_patch::merge(
                    &mut response,
                    &json!({"allowed": false, "status": {"code": 403, "message": cause.to_string()}}),
                ),
                false => response["warnings"] = json!([cause.to_string()]),
            }
            if request["dryRun"] != true {
                let owner = pins::controller(pod).map(|owner| {
                    json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "metadata": {"namespace": namespace, "name": owner["name"], "uid": owner["uid"]}})
                });
                self.report(owner.unwrap_or(live), is_refused, cause);
            }
        }
        if !patch.is_empty() && response["allowed"] == true {
            response["patchType"] = json!("JSONPatch");
            response["patch"] = json!(BASE64_STANDARD.encode(json!(patch).to_string()));
        }
        response
    }

    fn report(&self, regarding: Value, is_refused: bool, cause: Message) {
        let cluster = self.store.cluster.clone();
        tokio::spawn(async move {
            let event = Event {
                regarding: &regarding,
                is_warning: true,
                action: "Admit",
                reason: if is_refused {
                    "ImageRefused"
                } else {
                    "UnpinnedImage"
                },
                note: &cause.to_string(),
                message: Some(&cause),
                controller: MANAGER,
                instance: MANAGER,
            };
            cluster.record(event).await
        });
    }
}
