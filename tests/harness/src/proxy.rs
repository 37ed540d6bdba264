//! A relay in front of a real API server, which sees every write and can stop after any one.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::runtime::Runtime;

use crate::Cluster;

#[derive(Default)]
struct Ledger {
    writes: Vec<String>,
    dry_runs: usize,
    answered: Arc<AtomicUsize>,
    limit: Option<usize>,
}

/// Passes requests on as the cluster's administrator. Events and dry runs do not count as writes.
pub struct Proxy {
    url: String,
    ledger: Arc<Mutex<Ledger>>,
    _runtime: Runtime,
}

impl Proxy {
    /// Starts relaying to `cluster`.
    pub fn start(cluster: &Cluster) -> Self {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        let client = runtime.block_on(cluster.client());
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let ledger = Arc::<Mutex<Ledger>>::default();
        let shared = ledger.clone();
        let service = service_fn(move |request| relay(client.clone(), shared.clone(), request));
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                stream.set_nodelay(true).unwrap();
                tokio::spawn(
                    http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone()),
                );
            }
        });
        Self {
            url,
            ledger,
            _runtime: runtime,
        }
    }

    /// The text of a kubeconfig that leads through it.
    pub fn kubeconfig(&self) -> String {
        json!({
            "current-context": "proxy",
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy"}}],
            "clusters": [{"name": "proxy", "cluster": {"server": self.url}}],
        })
        .to_string()
    }

    /// Starts counting anew. With a limit, the server gets that many writes; the last is not
    /// answered, and no later one is passed on.
    pub fn count(&self, limit: Option<usize>) {
        *self.ledger.lock().unwrap() = Ledger {
            limit,
            ..Ledger::default()
        };
    }

    /// The method and path of each write since counting began.
    pub fn writes(&self) -> Vec<String> {
        self.ledger.lock().unwrap().writes.clone()
    }

    /// How many dry runs there were since counting began.
    pub fn dry_runs(&self) -> usize {
        self.ledger.lock().unwrap().dry_runs
    }

    /// Whether the server has carried out the last write that it will get.
    pub fn is_cut(&self) -> bool {
        let ledger = self.ledger.lock().unwrap();
        ledger
            .limit
            .is_some_and(|limit| ledger.answered.load(Ordering::SeqCst) >= limit)
    }
}

async fn relay(
    client: kube::Client,
    ledger: Arc<Mutex<Ledger>>,
    request: Request<Incoming>,
) -> Result<Response<kube::client::Body>, Box<dyn std::error::Error + Send + Sync>> {
    let (mut head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    head.headers.remove("host");
    // Under `/as/NAME`, the namespace of that name plays a whole cluster for the package manager's kinds.
    if let Some((name, rest)) = head
        .uri
        .to_string()
        .strip_prefix("/as/")
        .and_then(|rest| rest.split_once('/'))
    {
        head.uri = format!("/{rest}")
            .replace(
                "kubepkg.dev/v1/",
                &format!("kubepkg.dev/v1/namespaces/{name}/"),
            )
            .parse()?;
    }
    let dry_run = head
        .uri
        .query()
        .is_some_and(|query| query.contains("dryRun"));
    let line = format!("{} {}", head.method, head.uri.path());
    let writes = head.method != Method::GET && !dry_run && !line.contains("/events");
    let request = Request::from_parts(head, body.into());
    if !writes {
        ledger.lock().unwrap().dry_runs += usize::from(dry_run);
        return Ok(client.send(request).await?);
    }
    let (passed, last, answered) = {
        let mut ledger = ledger.lock().unwrap();
        let passed = ledger.limit.is_none_or(|limit| ledger.writes.len() < limit);
        ledger.writes.extend(passed.then_some(line));
        (
            passed,
            ledger.limit == Some(ledger.writes.len()),
            ledger.answered.clone(),
        )
    };
    if passed {
        // A task of its own, so that it is counted even if the caller hangs up.
        let exchange = tokio::spawn(async move {
            let response = client.send(request).await;
            answered.fetch_add(1, Ordering::SeqCst);
            response
        });
        if !last {
            return Ok(exchange.await??);
        }
    }
    std::future::pending().await
}
