//! Watches that outlive errors.

use std::fmt::Debug;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::api::{Api, ApiResource, DynamicObject, PartialObjectMeta};
use kube::runtime::watcher::{self, Event, watcher};
use serde::de::DeserializeOwned;
use serde_json::Value;
use wording::Message;

use crate::{ApiError, Cluster, Live, Resource, View};

/// What a watch reports.
pub enum Change {
    /// A listing begins. Whatever it does not name before `Listed` is gone.
    Listing,
    Listed,
    Present(Live),
    Gone(Live),
    /// The watch goes on after a pause.
    Broken(ApiError),
}

impl Cluster {
    /// An endless stream of the changes to a kind in all namespaces.
    pub fn watch(
        &self,
        resource: &Resource,
        labels: &str,
        view: View,
    ) -> BoxStream<'static, Change> {
        let mut config = watcher::Config::default().page_size(250);
        config.label_selector = Some(labels.to_owned()).filter(|labels| !labels.is_empty());
        self.watch_with(resource, config, view)
    }

    /// The same for one object. A right to its name is enough.
    pub fn watch_one(
        &self,
        resource: &Resource,
        namespace: &str,
        name: &str,
    ) -> BoxStream<'static, Change> {
        let fields = format!("metadata.namespace={namespace},metadata.name={name}");
        let config = watcher::Config::default().fields(&fields);
        self.watch_with(resource, config, View::Whole)
    }

    fn watch_with(
        &self,
        resource: &Resource,
        config: watcher::Config,
        view: View,
    ) -> BoxStream<'static, Change> {
        let kind = ApiResource {
            group: resource.group.clone(),
            version: resource.version.clone(),
            api_version: resource.api_version(),
            kind: resource.kind.clone(),
            plural: resource.plural.clone(),
        };
        let client = self.client.clone();
        match view {
            View::Whole => changes(Api::all_with(client, &kind), config, |object| object),
            View::Metadata => {
                let api = Api::<PartialObjectMeta<DynamicObject>>::all_with(client, &kind);
                changes(api, config, |object| Live {
                    types: None,
                    metadata: object.metadata,
                    data: Value::Null,
                })
            }
        }
    }
}

fn changes<K>(
    api: Api<K>,
    config: watcher::Config,
    live: fn(K) -> Live,
) -> BoxStream<'static, Change>
where
    K: kube::Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let start = (watcher(api, config).boxed(), Duration::ZERO, false);
    futures::stream::unfold(start, move |(mut events, mut pause, broken)| async move {
        if broken {
            pause = (pause * 2).clamp(Duration::from_millis(100), Duration::from_secs(5));
            tokio::time::sleep(pause).await;
        }
        let change = match events.next().await? {
            Ok(Event::Init) => Change::Listing,
            Ok(Event::InitDone) => Change::Listed,
            Ok(Event::Apply(object) | Event::InitApply(object)) => Change::Present(live(object)),
            Ok(Event::Delete(object)) => Change::Gone(live(object)),
            Err(
                watcher::Error::InitialListFailed(error)
                | watcher::Error::WatchStartFailed(error)
                | watcher::Error::WatchFailed(error),
            ) => Change::Broken(error.into()),
            Err(watcher::Error::WatchError(status)) => Change::Broken(ApiError::Refused(status)),
            Err(other) => Change::Broken(ApiError::Unreadable(Message::quote(other))),
        };
        let broken = matches!(change, Change::Broken(_));
        if !broken && !matches!(change, Change::Listing) {
            pause = Duration::ZERO;
        }
        Some((change, (events, pause, broken)))
    })
    .boxed()
}
