//! A static web server.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::sync::oneshot;

/// What a [`FileServer`] answers with.
pub type Reply = Response<Full<Bytes>>;

/// An HTTP server on loopback, on a thread of its own.
pub struct FileServer {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
    _stop_on_drop: oneshot::Sender<()>,
}

impl FileServer {
    /// Serves the files under `root` as they are at each request.
    pub fn start(root: impl Into<PathBuf>) -> Self {
        let root = root.into();
        Self::answering(move |request| Self::file(&root, request))
    }

    /// Answers each request with `answer`.
    pub fn answering(answer: impl Fn(&Request<Bytes>) -> Reply + Send + Sync + 'static) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (seen, answer) = (requests.clone(), Arc::new(answer));
        let service = service_fn(move |request: Request<Incoming>| {
            seen.lock().unwrap().push(request.uri().path().to_owned());
            let (answer, (head, body)) = (answer.clone(), request.into_parts());
            async move {
                let body = body.collect().await?.to_bytes();
                Ok::<_, hyper::Error>(answer(&Request::from_parts(head, body)))
            }
        });
        let accept = async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            while let Ok((stream, _)) = listener.accept().await {
                let stream = TokioIo::new(stream);
                tokio::spawn(http1::Builder::new().serve_connection(stream, service.clone()));
            }
        };
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(|| {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            let runtime = runtime.enable_all().build().unwrap();
            runtime.spawn(accept);
            let _ = runtime.block_on(stopped);
        });
        Self {
            url,
            requests,
            _stop_on_drop: stop,
        }
    }

    /// The file under `root` that `request` names, or 404.
    pub fn file(root: &Path, request: &Request<Bytes>) -> Reply {
        match std::fs::read(root.join(request.uri().path().trim_start_matches('/'))) {
            Ok(content) => Response::new(content.into()),
            Err(_) => Response::builder().status(404).body("".into()).unwrap(),
        }
    }

    /// Its address, with no final slash.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The paths asked for so far.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}
