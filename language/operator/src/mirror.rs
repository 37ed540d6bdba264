//! A watched copy of one kind's objects, and watches of other kinds' metadata.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cluster::{Change, Live, View};
use futures::StreamExt;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;

use crate::api::{Api, explain, slim};
use crate::kind::Kind;
use crate::text;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    fn of(object: &Value) -> Self {
        let [namespace, name] =
            ["namespace", "name"].map(|field| text(&object["metadata"][field]).to_owned());
        Self { namespace, name }
    }
}

pub(crate) enum Wake {
    /// The object itself may have changed.
    Changed(Key),
    /// Something that it owns has.
    Owner(Key),
    /// Something that all watch has; the object that did so is left out.
    AllBut(Option<Key>),
}

pub(crate) fn version(object: &Value) -> &str {
    text(&object["metadata"]["resourceVersion"])
}

/// Versions are whole numbers with no leading zeros.
fn is_newer(object: &Value, than: &Value) -> bool {
    (version(object).len(), version(object)) > (version(than).len(), version(than))
}

/// Passes on a kind's changes for ever, each with whether it is part of a listing. The kind need
/// not be served yet.
pub(crate) async fn watch(api: &Api, kind: &Kind, view: View, mut each: impl FnMut(Change, bool)) {
    let mut said = String::new();
    let mut complain = |cause: String| {
        if said != cause {
            tracing::warn!(
                "вид {} пока не отслеживается: {cause}",
                kind.title(&api.dictionary)
            );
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
    let (mut changes, mut is_listing) = (api.cluster.watch(&resource, "", view), false);
    while let Some(change) = changes.next().await {
        match &change {
            Change::Listing => is_listing = true,
            Change::Listed => is_listing = false,
            Change::Broken(error) => complain(explain(error)),
            Change::Present(_) | Change::Gone(_) => {}
        }
        each(change, is_listing);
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

    pub fn get(&self, key: &Key) -> Option<Arc<Value>> {
        self.state
            .lock()
            .unwrap()
            .objects
            .as_ref()?
            .get(key)
            .cloned()
    }

    /// Tells `listener` of every object now, and of each change from now on.
    pub fn report_to(&self, listener: UnboundedSender<Wake>) {
        let mut state = self.state.lock().unwrap();
        state.listener = Some(listener);
        state.tell(state.objects.iter().flat_map(BTreeMap::keys));
    }

    /// Takes the answer to our own write, so that no handler sees the object as it was before it.
    pub fn refresh(&self, object: Arc<Value>) {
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
        let entry = |object: Live| {
            let mut object = slim(serde_json::to_value(object).unwrap_or_default());
            object["apiVersion"] = self.kind.api_version.as_str().into();
            object["kind"] = self.kind.name.as_str().into();
            (Key::of(&object), Arc::new(object))
        };
        let mut listed = BTreeMap::new();
        let each = |change, is_listing: bool| match change {
            Change::Broken(_) => {}
            Change::Listing => listed.clear(),
            Change::Present(object) if is_listing => listed.extend([entry(object)]),
            Change::Listed => {
                let mut state = self.state.lock().unwrap();
                let old = state.objects.replace(std::mem::take(&mut listed));
                state.tell(old.iter().chain(&state.objects).flat_map(BTreeMap::keys));
            }
            Change::Present(object) => {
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
            Change::Gone(object) => {
                let ((key, _), mut state) = (entry(object), self.state.lock().unwrap());
                state.objects.get_or_insert_default().remove(&key);
                state.tell([&key]);
            }
        };
        watch(api, &self.kind, View::Whole, each).await;
    }
}
