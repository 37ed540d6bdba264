//! Requests about objects of any kind.

use anyhow::{Context, anyhow, bail};
use http::{Method, Request, header};
use manifest::{Gender, Kind, Schemas, api_name, api_name_of, display_name, readable_domain};
use serde_json::Value;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::{items, text};
use crate::russian::Global;

const PAGE_SIZE: &str = "500";
/// Asks for the columns that kubectl shows.
const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io,application/json";
const KINDS_PATIENCE: std::time::Duration = std::time::Duration::from_secs(20);

/// A kind that the cluster serves.
#[derive(Clone)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    plural: String,
    pub namespaced: bool,
    /// Whether its objects are stored, unlike requests such as a TokenReview.
    pub is_listed: bool,
}

impl From<&Kind> for Resource {
    fn from(kind: &Kind) -> Self {
        Self {
            api_version: kind.api_version.into(),
            kind: kind.kind.into(),
            plural: kind.resource.into(),
            namespaced: kind.namespaced,
            is_listed: true,
        }
    }
}

fn base(api_version: &str) -> String {
    let segments = Vec::from_iter(api_version.split('/').map(segment));
    format!(
        "/{}/{}",
        if segments.len() > 1 { "apis" } else { "api" },
        segments.join("/")
    )
}

fn segment(text: &str) -> String {
    byte_serialize(text.as_bytes())
        .collect::<String>()
        .replace('+', "%20")
}

impl Resource {
    /// The kind of a CustomResourceDefinition.
    pub fn defined_by(definition: &Value) -> Self {
        let spec = &definition["spec"];
        let mut versions = items(&spec["versions"]).iter();
        let served = versions.find(|version| version["served"] == true);
        let version = served.map_or("", |version| text(&version["name"]));
        Self {
            api_version: format!("{}/{version}", text(&spec["group"])),
            kind: text(&spec["names"]["kind"]).into(),
            plural: text(&spec["names"]["plural"]).into(),
            namespaced: spec["scope"] == "Namespaced",
            is_listed: true,
        }
    }

    /// The kind, unless it is a custom resource, which may share a name with a standard one.
    pub fn standard_kind(&self) -> &str {
        if Schemas::is_standard(&self.api_version) {
            &self.kind
        } else {
            ""
        }
    }

    fn known(&self) -> Option<&'static Kind> {
        Kind::of(&self.api_version, &self.kind)
    }

    pub fn title(&self) -> &str {
        self.known().map_or(&self.kind, |kind| kind.singular)
    }

    pub fn gender(&self) -> Gender {
        self.known().map_or(Gender::Masculine, |kind| kind.gender)
    }

    /// `Услуга «Касса»`
    pub fn mention(&self, object: &Value) -> String {
        format!("{} «{}»", self.title(), display_name(object))
    }

    /// The path of all objects in a namespace, or in the whole cluster.
    pub fn collection(&self, namespace: Option<&str>) -> String {
        let scope = namespace
            .filter(|_| self.namespaced)
            .map(|namespace| format!("/namespaces/{}", segment(namespace)));
        format!(
            "{}{}/{}",
            base(&self.api_version),
            scope.unwrap_or_default(),
            self.plural
        )
    }

    pub fn path(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.collection(Some(namespace)), segment(name))
    }

    pub fn path_of(&self, object: &Value) -> String {
        let metadata = &object["metadata"];
        self.path(text(&metadata["namespace"]), text(&metadata["name"]))
    }
}

pub fn is_not_found(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 404)
}

pub fn with_query(path: &str, query: &[(&str, &str)]) -> String {
    format!(
        "{path}?{}",
        Serializer::new(String::new()).extend_pairs(query).finish()
    )
}

pub struct Cluster {
    pub client: kube::Client,
    /// From the flag, or else from the context.
    pub namespace: String,
}

impl Cluster {
    pub async fn connect(global: &Global) -> anyhow::Result<Self> {
        let client = global.client().await?;
        let namespace = global
            .namespace
            .as_deref()
            .map_or_else(|| client.default_namespace().to_owned(), api_name);
        let cluster = Self { client, namespace };
        // Whatever is wrong with the cluster, the command's own requests will say it.
        let _ = tokio::time::timeout(KINDS_PATIENCE, cluster.learn_kinds()).await;
        Ok(cluster)
    }

    /// Adds the kinds of the cluster's operators to the dictionary, by the names in their CRDs.
    async fn learn_kinds(&self) -> kube::Result<()> {
        for (resource, _) in self.served(manifest::OWN_API_VERSION).await? {
            if resource.known().is_none() {
                Kind::learn(&self.definition(&resource).await?);
            }
        }
        Ok(())
    }

    pub async fn send(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: Option<&Value>,
    ) -> kube::Result<Value> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::CONTENT_TYPE, content_type);
        let request = request.body(
            body.map(|body| body.to_string().into_bytes())
                .unwrap_or_default(),
        );
        self.client
            .request(request.map_err(kube::Error::HttpError)?)
            .await
    }

    pub async fn get(&self, path: &str) -> kube::Result<Value> {
        self.send(Method::GET, path, "application/json", None).await
    }

    /// The definition of an operator's own kind; null for another kind, or if it may not be read.
    pub async fn own_definition(&self, resource: &Resource) -> Value {
        if resource.api_version != manifest::OWN_API_VERSION {
            return Value::Null;
        }
        self.definition(resource).await.unwrap_or_default()
    }

    async fn definition(&self, resource: &Resource) -> kube::Result<Value> {
        let group = resource.api_version.trim_end_matches("/v1");
        let definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        let path = format!("{definitions}/{}.{group}", resource.plural);
        self.get(&path).await
    }

    pub async fn find(&self, path: &str) -> kube::Result<Option<Value>> {
        match self.get(path).await {
            Err(error) if is_not_found(&error) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// The object that a person named, with its path. One whose name only sounds the same is not it.
    pub async fn named(&self, resource: &Resource, name: &str) -> anyhow::Result<(Value, String)> {
        let latin = api_name_of(&resource.api_version, name);
        let path = resource.path(&self.namespace, &latin);
        let object = self.get(&path).await?;
        let (found, letters) = (display_name(&object), |name: &str| {
            bsl::fold(&bsl::compose(name)).replace('\u{a0}', " ")
        });
        if found != latin && name != latin && letters(&found) != letters(name) {
            bail!(
                "Объект не найден: «{name}» нет, а под именем {latin} записан другой — {}",
                resource.mention(&object)
            );
        }
        Ok((object, path))
    }

    /// Passes on each page of what a path has, as JSON of the type `accept`.
    async fn pages(
        &self,
        path: &str,
        query: &[(&str, &str)],
        accept: &str,
        mut each: impl FnMut(Value),
    ) -> kube::Result<()> {
        let mut token = String::new();
        loop {
            let query = [&[("limit", PAGE_SIZE), ("continue", token.as_str())], query].concat();
            let request = Request::get(with_query(path, &query)).header(header::ACCEPT, accept);
            let request = request.body(Vec::new()).map_err(kube::Error::HttpError)?;
            let page: Value = self.client.request(request).await?;
            token = text(&page["metadata"]["continue"]).to_owned();
            each(page);
            if token.is_empty() {
                return Ok(());
            }
        }
    }

    /// Passes on each page of the API server's table of a collection or of one object.
    pub async fn table(
        &self,
        path: &str,
        selector: &str,
        each: impl FnMut(Value),
    ) -> kube::Result<()> {
        let query = [("labelSelector", selector), ("includeObject", "Object")];
        self.pages(path, &query, TABLE, each).await
    }

    /// Passes each object to `each`, fetching them a page at a time.
    pub async fn list(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        selector: &str,
        mut each: impl FnMut(Value),
    ) -> kube::Result<()> {
        let open = |mut page: Value| {
            for mut object in page["items"]
                .as_array_mut()
                .map(std::mem::take)
                .unwrap_or_default()
            {
                object["apiVersion"] = resource.api_version.as_str().into();
                object["kind"] = resource.kind.as_str().into();
                each(object);
            }
        };
        let (path, query) = (
            resource.collection(namespace),
            [("labelSelector", selector)],
        );
        self.pages(&path, &query, "application/json", open).await
    }

    pub async fn all(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        selector: &str,
    ) -> kube::Result<Vec<Value>> {
        let mut all = Vec::new();
        self.list(resource, namespace, selector, |object| all.push(object))
            .await?;
        Ok(all)
    }

    /// What an API version serves, each with the words that name it.
    pub async fn served(&self, api_version: &str) -> kube::Result<Vec<(Resource, Vec<String>)>> {
        let list = self.find(&base(api_version)).await?.unwrap_or_default();
        let group = |version: &str| {
            version
                .rsplit_once('/')
                .map(|(group, _)| group.to_owned())
                .unwrap_or_default()
        };
        let describe = |entry: &Value| {
            let (plural, kind) = (
                entry["name"].as_str().filter(|name| !name.contains('/'))?,
                entry["kind"].as_str()?,
            );
            let short = entry["shortNames"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            let spell = |word: &str| {
                [
                    word.to_owned(),
                    format!("{word}.{}", group(api_version)),
                    format!("{word}.{}", group(&readable_domain(api_version))),
                ]
            };
            let words = [plural, &kind.to_lowercase()]
                .into_iter()
                .chain(short)
                .flat_map(spell)
                .collect();
            Some((
                Resource {
                    api_version: api_version.into(),
                    kind: kind.into(),
                    plural: plural.into(),
                    namespaced: entry["namespaced"] == true,
                    is_listed: items(&entry["verbs"]).contains(&"list".into()),
                },
                words,
            ))
        };
        Ok(list["resources"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(describe)
            .collect())
    }

    /// What every group serves in its preferred version.
    pub async fn everything_served(&self) -> kube::Result<Vec<(Resource, Vec<String>)>> {
        let groups = self.get("/apis").await?;
        let versions = items(&groups["groups"]).iter();
        let versions = versions.map(|group| text(&group["preferredVersion"]["groupVersion"]));
        let lists = ["v1"]
            .into_iter()
            .chain(versions)
            .map(|version| self.served(version));
        // A group whose server is down must not hide the others.
        let lists = futures::future::join_all(lists).await;
        Ok(lists.into_iter().flatten().flatten().collect())
    }

    /// The kind that a word means: by the dictionary, or else by what the cluster serves.
    pub async fn resource(&self, word: &str) -> anyhow::Result<Resource> {
        if let Some(kind) = Kind::find(word) {
            let is_served = Schemas::is_standard(kind.api_version)
                || self
                    .served(kind.api_version)
                    .await?
                    .iter()
                    .any(|(served, _)| served.kind == kind.kind);
            if is_served {
                return Ok(kind.into());
            } else if !word.is_ascii() {
                return Err(not_served(kind.singular, kind.api_version));
            }
        }
        let served = self
            .everything_served()
            .await
            .context("не удалось получить список видов")?;
        let wanted = bsl::fold(word);
        if let Some((resource, _)) = served.iter().find(|(_, words)| words.contains(&wanted)) {
            return Ok(resource.clone());
        }
        let mut names = Vec::from_iter(Kind::all().iter().flat_map(Kind::russian_names));
        names.extend(served.iter().map(|(resource, _)| resource.plural.as_str()));
        let hint = userfiles::nearest(word, names).map_or(
            "русские имена показывает «1sctl виды»".to_owned(),
            |name| format!("возможно, имелось в виду «{name}»"),
        );
        bail!("нет вида «{word}»\nПодсказка: {hint}")
    }

    /// Adds the cluster's schemas of an API version, if it gives them.
    pub async fn learn(&self, schemas: &mut Schemas, api_version: &str) {
        if let Ok(document) = self.get(&format!("/openapi/v3{}", base(api_version))).await {
            schemas.add_openapi(&document);
        }
    }
}

pub fn not_served(kind: &str, api_version: &str) -> anyhow::Error {
    anyhow!(
        "В кластере нет вида «{kind}» ({}): закупите пакет, который его приносит, или проверьте ВерсияAPI",
        readable_domain(api_version)
    )
}
