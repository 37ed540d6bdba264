//! A mutating webhook that writes into a document who last changed its spec.

use axum::Json;
use base64::prelude::{BASE64_STANDARD, Engine};
use manifest::AUTHOR;
use serde_json::{Value, json};

pub(crate) const PATH: &str = "/avtor";

/// The document's annotations as they must be. Whatever the request says of the author is overruled.
fn annotations(request: &Value) -> Value {
    let (new, old) = (&request["object"], &request["oldObject"]);
    let author = match old.is_object() && new["spec"] == old["spec"] {
        true => &old["metadata"]["annotations"][AUTHOR],
        false => &request["userInfo"]["username"],
    };
    let given = new["metadata"]["annotations"].as_object();
    let mut annotations = given.cloned().unwrap_or_default();
    match author {
        Value::Null => annotations.remove(AUTHOR),
        author => annotations.insert(AUTHOR.to_owned(), author.clone()),
    };
    annotations.into()
}

pub(crate) async fn record(Json(review): Json<Value>) -> Json<Value> {
    let request = &review["request"];
    let patch =
        json!([{"op": "add", "path": "/metadata/annotations", "value": annotations(request)}]);
    Json(json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "response": {
            "uid": request["uid"],
            "allowed": true,
            "patchType": "JSONPatch",
            "patch": BASE64_STANDARD.encode(patch.to_string()),
        },
    }))
}
