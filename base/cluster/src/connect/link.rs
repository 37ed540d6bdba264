//! What every request to the cluster goes through. It notices a server that has stopped, gets new
//! credentials when the old ones expire, and passes on the server's warnings.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{Request, Response, StatusCode};
use kube::client::Body;
use kube::{Client, Config};
use tokio::time::{Instant, sleep, timeout};

use super::transport;
use crate::Outage;
use crate::warnings::server_warnings;

type Warn = Box<dyn Fn(&str) + Send + Sync>;

/// How long a request is left alone before the server is checked, and how long a check holds.
const GRACE: Duration = Duration::from_secs(2);
const MAX_WARNINGS: usize = 1000;

struct Link {
    config: Config,
    current: tokio::sync::Mutex<Arc<Client>>,
    read_timeout: Duration,
    warn: Warn,
    /// Held while the server is being checked.
    checking: tokio::sync::Mutex<()>,
    /// When the last check ended, and whether the server answered it.
    checked: Mutex<Option<(Instant, bool)>>,
    shown: Mutex<HashSet<String>>,
}

/// A client that gives up on a server that is silent for `read_timeout`.
pub fn client(config: Config, read_timeout: Duration, warn: Warn) -> kube::Result<Client> {
    let namespace = config.default_namespace.clone();
    let link = Arc::new(Link {
        current: Arc::new(transport::client(config.clone())?).into(),
        config,
        read_timeout,
        warn,
        checking: Default::default(),
        checked: Mutex::default(),
        shown: Mutex::default(),
    });
    let service = tower::service_fn(move |request| link.clone().send(request));
    Ok(Client::new(service, namespace))
}

fn silence() -> kube::Error {
    kube::Error::Service(Outage::Silent.into())
}

impl Link {
    async fn send(self: Arc<Self>, request: Request<Body>) -> kube::Result<Response<Body>> {
        let mut client = self.current.lock().await.clone();
        let now = jiff::Timestamp::now();
        if client.valid_until().is_some_and(|end| end <= now) {
            client = self.renew(&client).await?;
        }
        let user = &self.config.auth_info;
        let is_renewable = user.exec.is_some() || user.token_file.is_some();
        let (head, body) = request.into_parts();
        let copy = is_renewable.then(|| Some(Request::from_parts(head.clone(), body.try_clone()?)));
        let mut response = self
            .exchange(&client, Request::from_parts(head, body))
            .await?;
        if let (StatusCode::UNAUTHORIZED, Some(Some(again))) = (response.status(), copy) {
            response = self.exchange(&*self.renew(&client).await?, again).await?;
        }
        server_warnings(response.headers()).for_each(|text| self.show(text));
        Ok(response)
    }

    /// Runs the kubeconfig's plugin again, unless another request has already replaced `stale`.
    async fn renew(&self, stale: &Arc<Client>) -> kube::Result<Arc<Client>> {
        let mut current = self.current.lock().await;
        if Arc::ptr_eq(&current, stale) {
            let config = self.config.clone();
            let fresh = tokio::task::spawn_blocking(|| transport::client(config)).await;
            *current = Arc::new(fresh.map_err(|cause| kube::Error::Service(cause.into()))??);
        }
        Ok(current.clone())
    }

    /// A request may take as long as it needs, say behind a slow webhook, while the server answers others.
    async fn exchange(
        &self,
        client: &Client,
        request: Request<Body>,
    ) -> kube::Result<Response<Body>> {
        if self.last_check() == Some(false) {
            return Err(silence());
        }
        let stopped = async {
            loop {
                sleep(GRACE).await;
                if !Box::pin(self.answers(client)).await {
                    break;
                }
            }
        };
        tokio::select! {
            biased;
            response = client.send(request) => response,
            () = stopped => Err(silence()),
        }
    }

    fn last_check(&self) -> Option<bool> {
        let (ended, answered) = (*self.checked.lock().unwrap())?;
        (ended.elapsed() < GRACE).then_some(answered)
    }

    /// Any answer will do. The server's flow control never queues this path.
    async fn answers(&self, client: &Client) -> bool {
        let _alone = self.checking.lock().await;
        if let Some(answered) = self.last_check() {
            return answered;
        }
        let mut request = Request::new(Body::empty());
        *request.uri_mut() = http::Uri::from_static("/livez");
        let limit = self.read_timeout.saturating_sub(GRACE).max(GRACE);
        let answered = timeout(limit, client.send(request)).await.is_ok();
        *self.checked.lock().unwrap() = Some((Instant::now(), answered));
        answered
    }

    fn show(&self, warning: String) {
        let mut shown = self.shown.lock().unwrap();
        if shown.len() == MAX_WARNINGS {
            shown.clear();
        }
        if shown.insert(warning.clone()) {
            (self.warn)(&warning);
        }
    }
}
