//! A watched copy of one kind's objects, and watches of other kinds' metadata.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;

use super::{Key, Wake};
use crate::api::{Api, explain, stamp};
use crate::kind::Kind;
use crate::{text, with_causes};

pub(super) fn version(object: &Value) -> &str {
    text(&object["metadata"]["resourceVersion"])
}

/// Versions are whole numbers with no leading zeros.
fn is_newer(object: &Value, than: &Value) -> bool {
    (version(object).len(), version(object)) > (version(than).len(), version(than))
}

/// Passes on a kind's events for ever. The kind need not be served yet.
pub(super) async fn watch<K>(api: &Api, kind: &Kind, mut each: impl FnMut(Event<K>))
where
    K: kube::Resource<DynamicType = ApiResource>
        + Clone
        + serde::de::DeserializeOwned
        + std::fmt::Debug
        + Send
        + 'static,
{
    let mut said = String::new();
    let mut complain = |cause: String| {
        if said != cause {
            tracing::warn!("вид {} пока не отслеживается: {cause}", kind.title());
            said = cause;
        }
    };
    let resource = loop {
        match api.discover(kind).await {
            Ok(resource) => break resource,
            Err(error) => complain(explain(&error)),
        }
        tokio::time::sleep(Duration::from_secs(5)).await;
    };
    let described = ApiResource {
        group: kind.group().into(),
        version: kind.version().into(),
        api_version: kind.api_version.clone(),
        kind: resource.kind.name,
        plural: resource.plural,
    };
    let objects = kube::Api::<K>::all_with(api.client.clone(), &described);
    let mut events = watcher::watcher(objects, watcher::Config::default().page_size(200))
        .default_backoff()
        .boxed();
    while let Some(event) = events.next().await {
        match event {
            Ok(event) => each(event),
            Err(error) => complain(with_causes(&error)),
        }
    }
}

#[derive(Default)]
struct State {
    /// `None` until the first list has come.
    objects: Option<BTreeMap<Key, Arc<Value>>>,
    listener: Option<UnboundedSender<Wake>>,
}

impl State {
    fn tell<'k>(&self, keys: impl IntoIterator<Item = &'k Key>) {
        if let Some(listener) = &self.listener {
            keys.into_iter()
                .for_each(|key| drop(listener.send(Wake::Changed(key.clone()))));
        }
    }
}

pub(crate) struct Mirror {
    pub kind: Kind,
    state: Mutex<State>,
}

impl Mirror {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            state: Mutex::default(),
        }
    }

    pub fn is_filled(&self) -> bool {
        self.state.lock().unwrap().objects.is_some()
    }

    pub fn all(&self) -> Option<Vec<Arc<Value>>> {
        Some(
            self.state
                .lock()
                .unwrap()
                .objects
                .as_ref()?
                .values()
                .cloned()
                .collect(),
        )
    }

    pub(super) fn get(&self, key: &Key) -> Option<Arc<Value>> {
        self.state
            .lock()
            .unwrap()
            .objects
            .as_ref()?
            .get(key)
            .cloned()
    }

    /// Tells `listener` of every object now, and of each change from now on.
    pub(super) fn report_to(&self, listener: UnboundedSender<Wake>) {
        let mut state = self.state.lock().unwrap();
        state.listener = Some(listener);
        state.tell(state.objects.iter().flat_map(BTreeMap::keys));
    }

    /// Takes the answer to our own write, so that no handler sees the object as it was before it.
    pub(super) fn refresh(&self, object: Arc<Value>) {
        let mut state = self.state.lock().unwrap();
        let known = state
            .objects
            .as_mut()
            .and_then(|objects| objects.get_mut(&Key::of(&object)));
        if let Some(known) = known.filter(|known| is_newer(&object, known)) {
            *known = object;
        }
    }

    /// Never returns.
    pub async fn follow(&self, api: &Api) {
        let entry = |object: DynamicObject| {
            let mut object = serde_json::to_value(object).unwrap_or_default();
            stamp(&mut object, &self.kind);
            (Key::of(&object), Arc::new(object))
        };
        let mut listed = BTreeMap::new();
        let each = |event| match event {
            Event::Init => listed.clear(),
            Event::InitApply(object) => listed.extend([entry(object)]),
            Event::InitDone => {
                let mut state = self.state.lock().unwrap();
                let old = state.objects.replace(std::mem::take(&mut listed));
                state.tell(old.iter().chain(&state.objects).flat_map(BTreeMap::keys));
            }
            Event::Apply(object) => {
                let ((key, object), mut state) = (entry(object), self.state.lock().unwrap());
                let objects = state.objects.get_or_insert_default();
                if objects
                    .get(&key)
                    .is_none_or(|known| is_newer(&object, known))
                {
                    objects.insert(key.clone(), object);
                    state.tell([&key]);
                }
            }
            Event::Delete(object) => {
                let ((key, _), mut state) = (entry(object), self.state.lock().unwrap());
                state.objects.get_or_insert_default().remove(&key);
                state.tell([&key]);
            }
        };
        watch(api, &self.kind, each).await;
    }
}
