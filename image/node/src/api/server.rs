//! Accepting connections, and telling the administrator from everyone else.

use std::collections::VecDeque;

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{Method, Request};
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use protocol::api::NODE_PORT;
use protocol::pki::ADMINISTRATORS;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, oneshot};
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;
use wording::Message;

use super::{backups, routes, tokens};
use crate::layout::RUN;

/// Callers not known to be the administrator get this long in all, and are this many at most.
/// The oldest makes way for the newest, so idle ones cannot shut the administrator out.
const ANONYMOUS_TIME: Duration = Duration::from_secs(30);
const MOST_ANONYMOUS: usize = 256;

/// How callers are met.
#[derive(Clone)]
struct Gate {
    acceptor: TlsAcceptor,
    has_owner: bool,
    for_anyone: Router,
    for_administrator: Router,
}

pub async fn run() -> Result<(), Message> {
    let mut gate = open_gate().map_err(Message::quote)?;
    let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, NODE_PORT)).await?;
    crate::site::relay::start().await?;
    std::thread::spawn(super::exclusive::keep_watch);
    std::thread::spawn(backups::keep_schedule);
    std::thread::spawn(backups::keep_published);
    let mut anonymous = VecDeque::<oneshot::Sender<()>>::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                anonymous.retain(|place| !place.is_closed());
                if anonymous.len() >= MOST_ANONYMOUS {
                    anonymous.pop_front();
                }
                let (place, displaced) = oneshot::channel();
                anonymous.push_back(place);
                if !gate.has_owner {
                    gate = open_gate().map_err(Message::quote)?;
                }
                tokio::spawn(serve(gate.clone(), stream, displaced));
            }
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

fn open_gate() -> Result<Gate, Box<dyn std::error::Error>> {
    let certificates = |file: &str| -> Result<Vec<_>, _> {
        CertificateDer::pem_file_iter(format!("{RUN}/{file}"))?.collect()
    };
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(certificates("administrator.crt")?);
    let provider = components::tls_provider();
    let has_owner = !roots.is_empty();
    let (callers, for_anyone) = if has_owner {
        let callers = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        let callers = callers.allow_unauthenticated().build()?;
        (callers, routes::for_anyone())
    } else {
        let callers = WebPkiClientVerifier::no_client_auth();
        (callers, routes::for_anyone_while_unowned())
    };
    let key = PrivateKeyDer::from_pem_file(format!("{RUN}/node-api.key"))?;
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_client_cert_verifier(callers)
        .with_single_cert(certificates("node-api.crt")?, key)?;
    Ok(Gate {
        acceptor: Arc::new(config).into(),
        for_administrator: routes::for_administrator(),
        has_owner,
        for_anyone,
    })
}

/// The administrator's authority may also issue lesser certificates, for Kubernetes alone.
fn is_administrators(verified: &CertificateDer<'_>) -> bool {
    x509_parser::parse_x509_certificate(verified).is_ok_and(|(_, certificate)| {
        let mut groups = certificate.subject().iter_organization();
        groups.any(|group| group.as_str().is_ok_and(|name| name == ADMINISTRATORS))
    })
}

/// `axum::serve` knows neither the certificate of a caller nor how to drop one.
async fn serve(gate: Gate, stream: TcpStream, displaced: oneshot::Receiver<()>) {
    let _ = stream.set_nodelay(true);
    // Someone who follows a quiet log may vanish without a word.
    let _ = rustix::net::sockopt::set_socket_keepalive(&stream, true);
    let mut evicted = Box::pin(tokio::time::timeout(ANONYMOUS_TIME, displaced));
    let accepted = tokio::select! {
        accepted = gate.acceptor.accept(stream) => accepted,
        _ = &mut evicted => return,
    };
    let Ok(stream) = accepted else { return };
    let certificate = stream
        .get_ref()
        .1
        .peer_certificates()
        .and_then(<[_]>::first);
    let has_certificate = certificate.is_some_and(is_administrators);
    let recognised = &Notify::new();
    if has_certificate {
        recognised.notify_one();
    }
    let gate = &gate;
    let service = hyper::service::service_fn(move |request: Request<Incoming>| async move {
        let router = if has_certificate {
            &gate.for_administrator
        } else if gate.has_owner
            && let Some(account) = tokens::administrator(request.headers()).await
        {
            if request.method() != Method::GET {
                println!("{:.0} asked by {account}:", jiff::Timestamp::now());
            }
            recognised.notify_one();
            &gate.for_administrator
        } else {
            &gate.for_anyone
        };
        router.clone().oneshot(request).await
    });
    let connection = hyper::server::conn::http1::Builder::new()
        .timer(TokioTimer::new())
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = std::pin::pin!(connection);
    tokio::select! {
        biased;
        () = recognised.notified() => {}
        _ = &mut connection => return,
        _ = evicted => return,
    }
    let _ = connection.await;
}
