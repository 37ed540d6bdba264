//! What the cluster's objects are like now: one watch a kind, and a few words for each object.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use cluster::health::Health;
use cluster::object::{Key, resource_version};
use cluster::{ApiError, Change, Cluster, Live, Resource, health};
use futures::StreamExt;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::OwnerIndex;
use super::ownership::our_fields;
use crate::marks::MANAGED_BY;

/// One object, as last seen.
#[derive(Debug, Clone, PartialEq)]
pub struct CachedObject {
    pub version: u64,
    /// Stands for the set of fields that we manage. Whoever edits or removes one takes it out of
    /// that set, so drift shows here without a look at any value.
    pub fields: u64,
    pub health: Health,
}

struct Slot {
    version: u64,
    /// The listing during which it was last heard of.
    listing: u32,
    /// `None` once it is deleted, so that a late answer does not bring it back.
    seen: Option<CachedObject>,
}

#[derive(Default)]
struct Kind {
    slots: HashMap<(String, String), Slot>,
    listing: u32,
    listed: Option<watch::Receiver<Option<Result<(), ApiError>>>>,
}

type Kinds = Mutex<HashMap<(String, String), Kind>>;

pub struct ObjectCache {
    cluster: Cluster,
    shared: Arc<Shared>,
    watches: Mutex<JoinSet<()>>,
}

struct Shared {
    kinds: Kinds,
    owner_index: Arc<OwnerIndex>,
}

fn sort_of(resource: &Resource) -> (String, String) {
    (resource.group.clone(), resource.kind.clone())
}

impl ObjectCache {
    pub fn new(cluster: Cluster, owner_index: Arc<OwnerIndex>) -> Self {
        let shared = Arc::new(Shared {
            kinds: Kinds::default(),
            owner_index,
        });
        Self {
            cluster,
            shared,
            watches: Mutex::default(),
        }
    }

    pub fn get(&self, key: &Key) -> Option<CachedObject> {
        let kinds = self.shared.kinds.lock().unwrap();
        let kind = kinds.get(&(key.group.clone(), key.kind.clone()))?;
        kind.slots
            .get(&(key.namespace.clone(), key.name.clone()))?
            .seen
            .clone()
    }

    /// Takes in the answer to a request, which may be ahead of the watch.
    pub fn note(&self, resource: &Resource, object: &Live) -> CachedObject {
        let seen = summarise(resource, object);
        self.shared.store(resource, object, Some(seen.clone()));
        seen
    }

    /// Watches a kind from now on. The future ends when its objects have been listed.
    pub fn watch(&self, resource: &Resource) -> impl Future<Output = Result<(), ApiError>> + use<> {
        let mut kinds = self.shared.kinds.lock().unwrap();
        let kind = kinds.entry(sort_of(resource)).or_default();
        let mut listed = (kind.listed.get_or_insert_with(|| {
            let (sender, listed) = watch::channel(None);
            let mut watches = self.watches.lock().unwrap();
            while watches.try_join_next().is_some() {}
            watches.spawn(self.shared.clone().follow(
                self.cluster.clone(),
                resource.clone(),
                sender,
            ));
            listed
        }))
        .clone();
        async move {
            let outcome = listed
                .wait_for(Option::is_some)
                .await
                .ok()
                .and_then(|outcome| outcome.clone());
            outcome.unwrap_or(Err(ApiError::Unreachable(cluster::Outage::Silent)))
        }
    }
}

fn summarise(resource: &Resource, object: &Live) -> CachedObject {
    CachedObject {
        version: resource_version(&object.metadata),
        fields: our_fields(&object.metadata),
        health: health::assess(resource, object, crate::MANAGER),
    }
}

impl Shared {
    async fn follow(
        self: Arc<Self>,
        cluster: Cluster,
        resource: Resource,
        listed: watch::Sender<Option<Result<(), ApiError>>>,
    ) {
        // Those of `crds/` carry no label, as with Helm.
        let labels = if resource == Resource::crds() {
            String::new()
        } else {
            format!("{MANAGED_BY}=Helm")
        };
        let mut changes = cluster.watch(&resource, &labels, health::view(&resource));
        while let Some(change) = changes.next().await {
            match change {
                Change::Listing => self.with(&resource, |kind| kind.listing += 1),
                Change::Present(object) => {
                    self.update(&resource, &object, Some(summarise(&resource, &object)))
                }
                Change::Gone(object) => self.update(&resource, &object, None),
                Change::Listed => {
                    self.sweep(&resource);
                    listed.send_replace(Some(Ok(())));
                }
                Change::Broken(error) if error.is(404) => {
                    cluster.forget_discovery();
                    self.with(&resource, |kind| {
                        (kind.listing, kind.listed) = (kind.listing + 1, None)
                    });
                    self.sweep(&resource);
                    listed.send_replace(Some(Err(error)));
                    return;
                }
                Change::Broken(error) => {
                    tracing::debug!("the watch of {} broke: {error}", resource.plural);
                    if !matches!(*listed.borrow(), Some(Ok(()))) {
                        listed.send_replace(Some(Err(error)));
                    }
                }
            }
        }
    }

    fn with<T>(&self, resource: &Resource, act: impl FnOnce(&mut Kind) -> T) -> T {
        act(self
            .kinds
            .lock()
            .unwrap()
            .entry(sort_of(resource))
            .or_default())
    }

    /// Tells whether this was news.
    fn store(&self, resource: &Resource, object: &Live, seen: Option<CachedObject>) -> bool {
        let version = resource_version(&object.metadata);
        self.with(resource, |kind| {
            let listing = kind.listing;
            let slot = kind.slots.entry(name_of(object)).or_insert(Slot {
                version: 0,
                listing,
                seen: None,
            });
            slot.listing = listing;
            // A server whose versions are not numbers gives 0, and then the last word counts.
            let news =
                version > slot.version || version == 0 || seen.is_none() && version == slot.version;
            if news {
                (slot.version, slot.seen) = (version, seen);
            }
            news
        })
    }

    fn update(&self, resource: &Resource, object: &Live, seen: Option<CachedObject>) {
        let (name, gone) = (name_of(object), seen.is_none());
        let news = self.store(resource, object, seen);
        let interested = self.interested(resource, &name);
        if gone && interested.is_empty() {
            self.with(resource, |kind| kind.slots.remove(&name));
        }
        for package in interested.iter().filter(|_| news) {
            self.owner_index.wake(package);
        }
    }

    /// Forgets what the latest listing did not name.
    fn sweep(&self, resource: &Resource) {
        let gone: Vec<_> = self.with(resource, |Kind { slots, listing, .. }| {
            slots
                .extract_if(|_, slot| slot.listing != *listing)
                .map(|(name, _)| name)
                .collect()
        });
        for package in gone.iter().flat_map(|name| self.interested(resource, name)) {
            self.owner_index.wake(&package);
        }
    }

    fn interested(
        &self,
        resource: &Resource,
        (namespace, name): &(String, String),
    ) -> Vec<Arc<str>> {
        self.owner_index
            .interested(&Key::new(&resource.group, &resource.kind, namespace, name))
    }
}

fn name_of(object: &Live) -> (String, String) {
    let metadata = &object.metadata;
    (
        metadata.namespace.clone().unwrap_or_default(),
        metadata.name.clone().unwrap_or_default(),
    )
}
