//! HTTP for webhooks, probes and metrics.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::certificate::Presented;

pub(crate) type Reply = Response<Full<Bytes>>;

/// Longer than the API server keeps an idle connection, so it is never this side that closes one.
const IDLE: Duration = Duration::from_secs(300);

pub(crate) fn reply(status: StatusCode, content_type: &str, body: impl Into<Bytes>) -> Reply {
    let head = Response::builder()
        .status(status)
        .header(http::header::CONTENT_TYPE, content_type);
    head.body(Full::new(body.into()))
        .expect("a valid content type")
}

/// Serves until it is dropped, over TLS if `tls` is given.
pub(crate) async fn serve<A, F>(listener: TcpListener, tls: Option<Presented>, answer: A)
where
    A: Fn(Request<Incoming>) -> F + Clone + Send + 'static,
    F: Future<Output = Reply> + Send + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(200)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let (answer, tls) = (
            answer.clone(),
            tls.as_ref()
                .map(|presented| presented.read().unwrap().clone()),
        );
        let service = hyper::service::service_fn(move |request| {
            futures::FutureExt::map(answer(request), Ok::<_, Infallible>)
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(IDLE);
        connections.spawn(async move {
            match tls {
                None => http
                    .serve_connection(TokioIo::new(stream), service)
                    .await
                    .ok(),
                Some(acceptor) => {
                    let stream = tokio::time::timeout(IDLE, acceptor?.accept(stream))
                        .await
                        .ok()?
                        .ok()?;
                    http.serve_connection(TokioIo::new(stream), service)
                        .await
                        .ok()
                }
            }
        });
        while connections.try_join_next().is_some() {}
    }
}
