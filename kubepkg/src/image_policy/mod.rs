//! The image policy: pods in the namespaces of packages run only the images that packages pin.
//!
//! Every replica of the controller answers the webhook, and the leader keeps the namespaces' labels.

mod admission;
mod labels;
pub mod pins;
mod registration;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::net::TcpListener;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinSet;
use webhook::{Keeper, News, TlsListener};

use self::pins::Pins;
use crate::api::RevisionSpec;
use crate::store::Store;
use crate::watch::{WatchEvent, follow};

pub use registration::{PolicyOptions, lift, withdraw_image_policy};

/// The policy at work.
pub struct Guard {
    store: Store,
    options: PolicyOptions,
    pins: watch::Sender<Pins>,
    /// So that an older view of the pins never overwrites a newer one's label.
    labelling: Mutex<()>,
}

enum Change {
    Source(WatchEvent<pricelist::spec::PackageSourceSpec>),
    Revision(WatchEvent<RevisionSpec>),
}

impl Guard {
    pub fn new(store: Store, options: PolicyOptions) -> Arc<Self> {
        Arc::new(Self {
            store,
            options,
            pins: watch::Sender::default(),
            labelling: Mutex::default(),
        })
    }

    /// Returns once it knows all the pins and the API server trusts it.
    pub async fn serve(
        self: &Arc<Self>,
        listener: TcpListener,
        keeper: Keeper,
        tasks: &mut JoinSet<io::Result<()>>,
    ) {
        let (guard, presented) = (self.clone(), keeper.presented.clone());
        let mut changes = stream::select(
            follow(&self.store).map(Change::Source),
            follow(&self.store).map(Change::Revision),
        )
        .boxed();
        let mut listed = [false; 2];
        while listed != [true; 2]
            && let Some(change) = changes.next().await
        {
            listed[0] |= matches!(change, Change::Source(WatchEvent::Listed));
            listed[1] |= matches!(change, Change::Revision(WatchEvent::Listed));
            self.take(change);
        }
        tasks.spawn(async move {
            let keep = keeper.keep(|news| match news {
                News::Issued => tracing::info!("the image policy's webhook has a new certificate"),
                News::Failed(error) => {
                    tracing::warn!("the certificate of the image policy's webhook: {error}")
                }
            });
            let take = async {
                while let Some(change) = changes.next().await {
                    guard.take(change);
                }
            };
            tokio::join!(keep, take);
            Ok(())
        });
        let listener = TlsListener::new(listener, presented.clone());
        tasks.spawn(axum::serve(listener, admission::router(self.clone())).into_future());
        while presented.read().unwrap().is_none() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    fn take(&self, change: Change) {
        self.pins.send_modify(|pins| match change {
            Change::Source(WatchEvent::Present(source)) => pins.note_source(&source),
            Change::Source(WatchEvent::Gone(name)) => pins.forget_source(&name),
            Change::Revision(WatchEvent::Present(revision)) => pins.note_revision(&revision),
            Change::Revision(WatchEvent::Gone(name)) => pins.forget_revision(&name),
            Change::Source(WatchEvent::Listed) | Change::Revision(WatchEvent::Listed) => {}
        });
    }
}
