//! Reading and writing our own kinds.

use std::collections::HashMap;
use std::sync::Arc;

use cluster::{ApiError, Cluster, Live, Resource, View};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::CONCURRENCY;
use crate::api::{Kind, Object, Revision, keys};
use crate::blobs::BlobStore;

/// Our kinds in one cluster, under one API group.
#[derive(Clone)]
pub struct Store {
    pub cluster: Cluster,
    pub group: String,
    /// Whether a cluster without the kinds counts as having none of their objects.
    pub may_lack_kinds: bool,
    /// A thousand packages that all write at once would open a connection each.
    writers: Arc<Semaphore>,
}

/// What is stored of a package's past, oldest first.
#[derive(Default)]
pub struct History {
    pub revisions: Vec<Revision>,
    /// The addresses of its records. A crash may have left one that no revision names.
    pub records: Vec<String>,
}

fn typed<K: Kind>(live: Live) -> Result<Object<K>, ApiError> {
    Object::parse(live).map_err(ApiError::Unreadable)
}

impl Store {
    pub fn new(cluster: Cluster, group: String) -> Self {
        Self {
            cluster,
            group,
            may_lack_kinds: false,
            writers: Arc::new(Semaphore::new(CONCURRENCY)),
        }
    }

    pub fn resource<K: Kind>(&self) -> Resource {
        Resource::new(&format!("{}/v1", self.group), K::KIND, K::PLURAL, false)
    }

    pub fn path<K: Kind>(&self, name: &str) -> String {
        self.resource::<K>().path("", name)
    }

    pub async fn get<K: Kind>(&self, name: &str) -> Result<Option<Object<K>>, ApiError> {
        let live = self.cluster.get(&self.path::<K>(name), View::Whole).await?;
        live.map(typed).transpose()
    }

    /// An object that cannot be read is logged and left out, so that it holds up no other.
    pub async fn list<K: Kind>(&self, labels: &str) -> Result<Vec<Object<K>>, ApiError> {
        let collection = self.resource::<K>().collection("");
        let query = [("labelSelector", labels)];
        let items = match self.cluster.list(&collection, &query, View::Whole).await {
            Err(error) if error.is(404) && self.may_lack_kinds => Vec::new(),
            items => items?,
        };
        let read = |live| {
            Object::parse(live)
                .inspect_err(|cause| tracing::warn!("{cause}"))
                .ok()
        };
        Ok(items.into_iter().filter_map(read).collect())
    }

    /// A package's revisions, oldest first.
    pub async fn revisions(&self, package: &str) -> Result<Vec<Revision>, ApiError> {
        let mut revisions: Vec<Revision> =
            self.list(&format!("{}={package}", keys::PACKAGE)).await?;
        revisions.sort_by_key(|revision| revision.spec.revision);
        Ok(revisions)
    }

    /// All that is stored of one package or of all, from two listings.
    pub async fn histories(
        &self,
        package: Option<&str>,
    ) -> Result<HashMap<String, History>, ApiError> {
        let labels = package.map(|name| format!("{}={name}", keys::PACKAGE));
        let blobs = BlobStore::records(&self.cluster, package.unwrap_or_default());
        let (mut revisions, records): (Vec<Revision>, _) = tokio::try_join!(
            self.list(labels.as_deref().unwrap_or_default()),
            blobs.addresses_by_owner()
        )?;
        revisions.sort_by_key(|revision| revision.spec.revision);
        let mut all = HashMap::<String, History>::new();
        for revision in revisions {
            let history = all.entry(revision.spec.package.clone()).or_default();
            history.revisions.push(revision);
        }
        for (package, addresses) in records {
            all.entry(package).or_default().records = addresses;
        }
        Ok(all)
    }

    /// Creates the object, or replaces the very version of it that was read.
    pub async fn save<K: Kind>(&self, object: &Object<K>) -> Result<Object<K>, ApiError> {
        let _turn = self.writers.acquire().await;
        let (resource, body) = (self.resource::<K>(), object.body(&self.group));
        typed(match object.metadata.resource_version {
            None => {
                self.cluster
                    .create(&resource.collection(""), &body, View::Whole)
                    .await?
            }
            Some(_) => {
                self.cluster
                    .replace(&resource.path("", object.name()), &body, View::Whole)
                    .await?
            }
        })
    }

    pub async fn patch<K: Kind>(&self, name: &str, patch: &Value) -> Result<Object<K>, ApiError> {
        let _turn = self.writers.acquire().await;
        typed(
            self.cluster
                .patch(&self.path::<K>(name), patch, View::Whole)
                .await?,
        )
    }

    /// Sets annotations, or removes those that are `null`.
    pub async fn annotate<K: Kind>(
        &self,
        name: &str,
        annotations: Value,
    ) -> Result<Object<K>, ApiError> {
        self.patch(name, &json!({"metadata": {"annotations": annotations}}))
            .await
    }

    /// Replaces the status, unless the object has been deleted and made again since it was read.
    pub async fn set_status<K: Kind>(
        &self,
        object: &Object<K>,
        status: &K::Status,
    ) -> Result<Object<K>, ApiError>
    where
        K::Status: Serialize,
    {
        let _turn = self.writers.acquire().await;
        let patch = json!([
            {"op": "test", "path": "/metadata/uid", "value": object.metadata.uid},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let path = format!("{}/status", self.path::<K>(object.name()));
        typed(self.cluster.patch(&path, &patch, View::Whole).await?)
    }

    pub async fn delete<K: Kind>(&self, object: &Object<K>) -> Result<(), ApiError> {
        let path = self.path::<K>(object.name());
        self.cluster
            .delete(&path, object.metadata.uid.as_deref())
            .await
            .map(drop)
    }
}
