//! The cluster as an operator sees it: JSON without managed fields, kinds by the dictionary, and
//! refusals that name the right that is lacking.

use cluster::exec::{Command, Output};
use cluster::{ApiError, Apply, Cluster, Json, Resource, Validation, View};
use futures::StreamExt;
use http::{HeaderValue, Method};
use manifest::Dictionary;
use serde_json::{Value, json};
use wording::{Language, Worded};

use crate::handlers::rights;
use crate::kind::Kind;
use crate::target::Target;
use crate::{Operator, items, text};

/// The field manager of what a replica installs.
const MANAGER: &str = "obrabotchik";
const LARGEST_OUTPUT: usize = 32 << 20;

pub(crate) type Answered<T> = Result<T, ApiError>;

/// What a command in a pod came to.
#[derive(Default)]
pub(crate) struct Ended {
    pub code: i64,
    pub output: Vec<u8>,
    pub errors: Vec<u8>,
}

/// A failure of the API as handlers, statuses and the journal give it.
pub(crate) fn explain(error: &ApiError) -> String {
    match error {
        ApiError::Unreachable(cause) => {
            format!(
                "нет связи с кластером: {}",
                cause.message().render(Language::Russian)
            )
        }
        other => other.message().render(Language::Russian),
    }
}

/// Adds the line that would grant the right, if an operator's request was refused for lack of it.
pub(crate) fn advised(
    error: ApiError,
    method: &Method,
    path: &str,
    dictionary: &Dictionary,
) -> ApiError {
    if !error.forbids_user("system:obrabotka:") {
        return error;
    }
    let target = Target::parse(path);
    let advice = rights::advice(
        &target.kind(dictionary),
        &target.subresource,
        target.verb(method),
        dictionary,
    );
    ApiError::explained(403, &format!("нарушение прав доступа; {advice}"))
}

/// Drops the record of who wrote what, which is most of an object's size.
pub(crate) fn slim(mut object: Value) -> Value {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("managedFields");
    }
    object
}

#[derive(Clone)]
pub(crate) struct Api {
    pub cluster: Cluster,
    pub dictionary: Dictionary,
}

impl Api {
    pub fn new(client: kube::Client, dictionary: Dictionary) -> Self {
        let cluster = Cluster::new(client, MANAGER).validating(Validation::Warn);
        Self {
            cluster,
            dictionary,
        }
    }

    /// The same connection with the rights of an operator, whose names are ASCII.
    pub fn as_operator(&self, operator: &Operator) -> Self {
        let (name, dictionary) = (operator.name(), operator.dictionary().clone());
        let user = HeaderValue::from_str(&operator.user()).expect("an ASCII name");
        let cluster = self.cluster.as_user(user, &format!("obrabotka-{name}"));
        Self {
            cluster,
            dictionary,
        }
    }

    fn take(&self, answer: Answered<Value>, method: Method, path: &str) -> Answered<Value> {
        answer
            .map(slim)
            .map_err(|error| advised(error, &method, path, &self.dictionary))
    }

    pub async fn get(&self, path: &str) -> Answered<Value> {
        self.take(self.cluster.fetch(path, Json).await, Method::GET, path)
    }

    pub async fn get_text(&self, path: &str) -> Answered<String> {
        let body = self.cluster.read(path, "*/*").await;
        let body = body.map_err(|error| advised(error, &Method::GET, path, &self.dictionary))?;
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    pub async fn create(&self, collection: &str, object: &Value) -> Answered<Value> {
        let answer = self.cluster.create(collection, object, Json).await;
        self.take(answer, Method::POST, collection)
    }

    /// A JSON patch if `patch` is a list, else a merge patch.
    pub async fn patch(&self, path: &str, patch: &Value) -> Answered<Value> {
        self.take(
            self.cluster.patch(path, patch, Json).await,
            Method::PATCH,
            path,
        )
    }

    /// A forced server-side apply.
    pub async fn apply(&self, object: &Value) -> Answered<Value> {
        let path = self.resource(&Kind::of(object)).await?.path_of_json(object);
        let how = Apply {
            force: true,
            dry_run: false,
            view: Json,
        };
        let answer = self.cluster.apply(&path, &object.to_string(), how).await;
        self.take(answer.map(|(live, _)| live), Method::PATCH, &path)
    }

    pub async fn delete(&self, path: &str, preconditions: Value) -> Answered<()> {
        let answer = self
            .cluster
            .delete_with(path, json!({"preconditions": preconditions}))
            .await;
        answer
            .map(drop)
            .map_err(|error| advised(error, &Method::DELETE, path, &self.dictionary))
    }

    /// One page of objects, and the token of the next, which is empty after the last.
    pub async fn page(
        &self,
        resource: &Resource,
        namespace: &str,
        selector: &str,
        token: &str,
        view: View,
    ) -> Answered<(Vec<Value>, String)> {
        let query = [("labelSelector", selector)];
        match self
            .cluster
            .json_page((resource, namespace), &query, view, token)
            .await
        {
            Ok((objects, next)) => Ok((objects.into_iter().map(slim).collect(), next)),
            Err(error) => Err(advised(
                error,
                &Method::GET,
                &resource.collection(namespace),
                &self.dictionary,
            )),
        }
    }

    /// Runs a command whose input and output fit in memory.
    pub async fn exec(
        &self,
        pod: &str,
        container: &str,
        words: &[String],
        input: Option<String>,
    ) -> Answered<Ended> {
        let input = input.map(|text| futures::stream::iter([text.into_bytes()]).boxed());
        let mut ended = Ended::default();
        let gather = |piece: Output<'_>| {
            let (so_far, data) = match piece {
                Output::Stdout(data) => (&mut ended.output, data),
                Output::Stderr(data) => (&mut ended.errors, data),
            };
            so_far.extend(data);
            match so_far.len() > LARGEST_OUTPUT {
                true => Err(ApiError::explained(413, "команда вывела больше 32 МиБ")),
                false => Ok(()),
            }
        };
        let code = self
            .cluster
            .exec(
                Command {
                    pod,
                    container,
                    words,
                    input,
                },
                gather,
            )
            .await;
        ended.code = code.map_err(|error| {
            advised(
                error,
                &Method::GET,
                &format!("{pod}/exec"),
                &self.dictionary,
            )
        })?;
        Ok(ended)
    }

    /// From the dictionary, or else from the cluster.
    pub async fn resource(&self, kind: &Kind) -> Answered<Resource> {
        let Kind { api_version, name } = kind;
        if let Some(known) = kind.known(&self.dictionary) {
            return Ok(Resource::new(
                api_version,
                name,
                known.resource,
                known.namespaced,
            ));
        }
        if let Some(resource) = self.cluster.discovery().await?.find(api_version, name) {
            return Ok(resource.clone());
        }
        let resource = self.discover(kind).await?;
        self.cluster.forget_discovery();
        Ok(resource)
    }

    /// Asks the cluster about the kind's API version alone; 404 if it does not serve the kind.
    pub async fn discover(&self, kind: &Kind) -> Answered<Resource> {
        let Kind { api_version, name } = kind;
        let root = if kind.group().is_empty() {
            "api"
        } else {
            "apis"
        };
        let refusal = |code, words: &str| {
            let (title, version) = (
                kind.title(&self.dictionary),
                manifest::readable_domain(api_version),
            );
            ApiError::explained(code, &format!("{words} {title} ({version})"))
        };
        let list = match self
            .cluster
            .get(&format!("/{root}/{api_version}"), Json)
            .await
        {
            Err(error) if error.is(503) => return Err(refusal(503, "не отвечает сервер вида")),
            answer => answer?.unwrap_or_default(),
        };
        let found = items(&list["resources"]).iter().find(|served| {
            let plural = text(&served["name"]);
            !plural.contains('/') && (served["kind"] == *name || plural == name)
        });
        let served = found.ok_or_else(|| refusal(404, "в кластере нет вида"))?;
        let (name, plural) = (text(&served["kind"]), text(&served["name"]));
        Ok(Resource::new(
            api_version,
            name,
            plural,
            served["namespaced"] == true,
        ))
    }
}
