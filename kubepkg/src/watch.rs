//! Following our own kinds.

use std::collections::BTreeSet;

use cluster::{Change, View};
use futures::StreamExt;
use futures::stream::BoxStream;

use crate::api::{Kind, Object};
use crate::store::Store;

/// What a watch of one of our kinds comes to.
pub enum WatchEvent<K: Kind> {
    Present(Box<Object<K>>),
    Gone(String),
    Listed,
}

/// A watch that also reports what vanished while it was broken.
pub fn follow<K: Kind>(store: &Store) -> BoxStream<'static, WatchEvent<K>> {
    let (mut known, mut unconfirmed) = (BTreeSet::<String>::new(), BTreeSet::new());
    let changes = store.cluster.watch(&store.resource::<K>(), "", View::Whole);
    let news = changes.flat_map(move |change| {
        let mut news = Vec::new();
        match change {
            Change::Listing => unconfirmed.append(&mut known),
            Change::Listed => news.extend(
                std::mem::take(&mut unconfirmed)
                    .into_iter()
                    .map(WatchEvent::Gone)
                    .chain([WatchEvent::Listed]),
            ),
            Change::Present(live) => match Object::<K>::parse(live) {
                Ok(object) => {
                    unconfirmed.remove(object.name());
                    known.insert(object.name().to_owned());
                    news.push(WatchEvent::Present(Box::new(object)));
                }
                Err(cause) => tracing::warn!("{cause}"),
            },
            Change::Gone(live) => news.extend(
                live.metadata
                    .name
                    .and_then(|name| known.take(&name))
                    .map(WatchEvent::Gone),
            ),
            Change::Broken(error) => tracing::warn!("the watch of {} broke: {error}", K::PLURAL),
        }
        futures::stream::iter(news)
    });
    news.boxed()
}
