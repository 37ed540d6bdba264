//! The 1Ж:Предприятие window: the product in a browser.
//!
//! A `view` only reads, and gives a page's HTML. A `command` changes something: it runs as a job,
//! which asks its questions through a page of its own. Both call `operations`, with the rights of
//! the user's kubeconfig or, in a pod, of whoever has logged in. The scripts in `assets/` show
//! pages in tabs, and know no product.

mod access;
mod changes;
mod clusters;
mod commands;
mod dialog;
mod files;
mod form;
mod grid;
mod guard;
mod jobs;
mod page;
mod params;
mod pointers;
mod request;
mod routes;
mod served;
mod threads;
mod turns;
mod views;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use tokio::net::TcpListener;
use wording::{Message, ensure, message};

use crate::access::Access;
use crate::clusters::Clusters;
use crate::files::Files;
use crate::jobs::Jobs;
use crate::served::Served;

wording::catalogue!();

#[derive(Default)]
pub struct Settings {
    /// Instead of the usual one.
    pub kubeconfig: Option<PathBuf>,
    /// Selected in the launch window, instead of the current one.
    pub context: Option<String>,
    /// The accounting department says nothing.
    pub is_quiet: bool,
    /// Nobody mentions lunch.
    pub is_director: bool,
}

/// What all requests share.
struct App {
    settings: Settings,
    home: Home,
    clusters: Clusters,
    files: Files,
    jobs: Jobs,
}

/// Where the window runs.
enum Home {
    /// On a person's own machine, for them alone.
    Local(Access),
    /// In a pod, behind an ingress, for all the cluster's people.
    Served(Box<Served>),
}

/// A window that is listening, and does not answer yet.
pub struct Window {
    app: Arc<App>,
    listener: TcpListener,
}

impl Window {
    /// Gives two addresses with a secret. The first holds until the window closes. The second opens
    /// one visit, and is for a command line, which other users of the machine can read.
    pub async fn local(
        address: SocketAddr,
        settings: Settings,
    ) -> Result<(Self, [String; 2]), Message> {
        ensure!(address.ip().is_loopback(), "not-loopback", address);
        let listener = listen(address).await?;
        let address = listener.local_addr()?;
        let access = Access::new(address.port());
        let addresses = [
            access.address(address),
            access.address_for_one_visit(address),
        ];
        Ok((
            Self::new(listener, Home::Local(access), settings)?,
            addresses,
        ))
    }

    /// `host` is the address of the machine that the pod runs on.
    pub async fn in_pod(host: IpAddr) -> Result<Self, Message> {
        let home = Home::Served(Served::start(host).await?.into());
        let listener = listen((Ipv4Addr::UNSPECIFIED, cluster::WINDOW_PORT).into()).await?;
        Self::new(listener, home, Settings::default())
    }

    fn new(listener: TcpListener, home: Home, settings: Settings) -> Result<Self, Message> {
        let app = Arc::new(App {
            clusters: Clusters::default(),
            files: Files::new(matches!(home, Home::Served(_)))?,
            jobs: Jobs::default(),
            settings,
            home,
        });
        Ok(Self { app, listener })
    }

    /// Answers until `stop` ends. What its jobs have posted goes on without it.
    pub async fn serve(self, stop: impl Future<Output = ()>) -> Result<(), Message> {
        let serving = axum::serve(self.listener, routes::all(self.app.clone()));
        let outcome = tokio::select! {
            outcome = serving => outcome,
            () = self.app.files.keep_sweeping() => Ok(()),
            () = stop => Ok(()),
        };
        self.app.files.clear();
        Ok(outcome?)
    }
}

async fn listen(address: SocketAddr) -> Result<TcpListener, Message> {
    (TcpListener::bind(address).await).map_err(|cause| message!("not-bound", address, cause))
}

/// A name that nobody can guess.
fn random_name() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
