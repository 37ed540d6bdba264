//! `&ПроверкаЗаполнения`: validating webhooks. Only a refusal denies; whatever else happens admits.

use std::collections::HashMap;
use std::sync::Arc;

use http::{Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::api::explain;
use crate::events::shorten;
use crate::folder::word;
use crate::kind::Kind;
use crate::runtime::Shared;
use crate::server::{Reply, reply};
use crate::session::{self, Call, Verdict};
use crate::{Operator, text};

/// Twice the API's largest object, with room for JSON's escapes.
const LARGEST_REVIEW: usize = 8 << 20;

/// The name of each of an operator's checks, in order: its procedure's, numbered if that repeats.
pub(crate) fn check_names(operator: &Operator) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for (index, check) in operator.handlers.checks.iter().enumerate() {
        let name = word(check.procedure.name.as_str());
        names.push(if names.contains(&name) {
            format!("{index}-{name}")
        } else {
            name
        });
    }
    names
}

pub(crate) fn path(operator: &Operator, check: &str) -> String {
    format!("/proverka/{}/{check}", operator.name())
}

/// A request to scale has only the numbers; a check sees it as a change of the object itself.
async fn with_whole_objects(shared: &Shared, mut request: Value) -> kube::Result<Value> {
    if request["subResource"] != "scale" {
        return Ok(request);
    }
    let [group, version, plural] =
        ["group", "version", "resource"].map(|part| text(&request["resource"][part]));
    let kind = Kind::of_resource(&format!("{group}/{version}"), plural);
    let resource = shared.api.resource(&kind).await?;
    let path = resource.path(text(&request["namespace"]), text(&request["name"]));
    let whole = shared.api.get(&path).await?;
    for side in ["object", "oldObject"] {
        let replicas = request[side]["spec"]["replicas"].as_i64().unwrap_or(0);
        request[side] = whole.clone();
        request[side]["spec"]["replicas"] = replicas.into();
    }
    Ok(request)
}

/// Checks by their paths.
pub(crate) struct Routes(HashMap<String, (Arc<Shared>, usize)>);

impl Routes {
    pub fn new(operators: &[Arc<Shared>]) -> Self {
        let mut routes = HashMap::new();
        for shared in operators {
            for (index, name) in check_names(&shared.operator).iter().enumerate() {
                routes.insert(path(&shared.operator, name), (shared.clone(), index));
            }
        }
        Self(routes)
    }

    pub async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Reply {
        let Some((shared, index)) = self.0.get(request.uri().path()) else {
            return reply(
                StatusCode::NOT_FOUND,
                "text/plain",
                "there is no such check",
            );
        };
        let body = Limited::new(request.into_body(), LARGEST_REVIEW)
            .collect()
            .await
            .ok();
        let review = body.and_then(|body| serde_json::from_slice::<Value>(&body.to_bytes()).ok());
        let request = review.and_then(|mut review| review.get_mut("request").map(Value::take));
        let Some(request) = request.filter(|request| request["uid"].is_string()) else {
            return reply(
                StatusCode::BAD_REQUEST,
                "text/plain",
                "this is not an AdmissionReview",
            );
        };
        let mut response = json!({"uid": request["uid"], "allowed": true});
        let (procedure, title) = (
            &shared.operator.handlers.checks[*index].procedure,
            &shared.operator.title,
        );
        let verdict = match with_whole_objects(shared, request).await {
            Ok(request) => {
                let (call, never) = (Call::Check(request, *index), CancellationToken::new());
                session::call(shared, procedure, call, &never).await.verdict
            }
            Err(error) => Verdict::Failed(explain(&error)),
        };
        match verdict {
            Verdict::Refused(why) => {
                response["allowed"] = false.into();
                response["status"] =
                    json!({"code": 403, "reason": "ОтказВПроведении", "message": why});
            }
            Verdict::Failed(cause) => {
                tracing::error!("{title}: проверка {} пропущена: {cause}", procedure.name);
                let warning = format!(
                    "проверка «{title}» пропущена из-за ошибки; подробности в журнале обработки"
                );
                response["warnings"] = json!([shorten(&warning, 256)]);
            }
            Verdict::Done | Verdict::Pending(_) => {}
        }
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
        reply(StatusCode::OK, "application/json", review.to_string())
    }
}
