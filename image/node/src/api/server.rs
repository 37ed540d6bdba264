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
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, oneshot};
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;
use wording::Message;

use super::{backups, routes, tokens};
use crate::configs::WORKERS_AUTHORITY;
use crate::layout::RUN;
use crate::members::{presence, rollout};
use crate::network::Network;
use crate::worker;

/// Callers not known to be the administrator get this long in all, and are this many at most.
/// The oldest makes way for the newest, so idle ones cannot shut the administrator out.
const ANONYMOUS_TIME: Duration = Duration::from_secs(30);
const MOST_ANONYMOUS: usize = 256;

/// How callers are met.
#[derive(Clone)]
struct Gate {
    acceptor: TlsAcceptor,
    /// Nothing while the node has no owner.
    administrators: Option<Arc<dyn ClientCertVerifier>>,
    /// Whether it knows every authority that it will.
    is_final: bool,
    for_workers: Router,
    for_anyone: Router,
    for_administrator: Router,
}

pub async fn run() -> Result<(), Message> {
    let mut gate = open_gate().map_err(Message::quote)?;
    let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, NODE_PORT)).await?;
    crate::site::relay::start().await?;
    std::thread::spawn(super::exclusive::keep_watch);
    std::thread::spawn(backups::keep_schedule);
    if let Some(worker) = worker::current() {
        tokio::spawn(worker::heartbeat::keep(worker, Network::connect()?));
    } else {
        std::thread::spawn(backups::keep_published);
        tokio::spawn(presence::keep());
        tokio::spawn(rollout::keep());
    }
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
                if !gate.is_final {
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
    let (has_owner, is_worker) = (!roots.is_empty(), worker::current().is_some());
    // The cluster's authority vouches for workers to a control plane, and makes that an administrator of theirs.
    let of_cluster = certificates(if is_worker {
        WORKERS_AUTHORITY
    } else {
        "ca.crt"
    });
    let (is_final, owners) = (has_owner && of_cluster.is_ok(), roots.clone());
    roots.add_parsable_certificates(of_cluster.unwrap_or_default());
    let administrators = if is_worker { roots.clone() } else { owners };
    let administrators =
        WebPkiClientVerifier::builder_with_provider(administrators.into(), provider.clone());
    let administrators = has_owner.then(|| administrators.build()).transpose()?;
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
        for_workers: super::members::for_workers().fallback_service(for_anyone.clone()),
        administrators,
        is_final,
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

fn caller(verified: &CertificateDer<'_>, stream: &TcpStream) -> Option<presence::Caller> {
    let (_, certificate) = x509_parser::parse_x509_certificate(verified).ok()?;
    let key = pricelist::Digest::of(certificate.public_key().raw).hex();
    Some(presence::Caller {
        user: certificate
            .subject()
            .iter_common_name()
            .next()?
            .as_str()
            .ok()?
            .to_owned(),
        key,
        address: stream.peer_addr().ok()?.ip(),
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
    let chain = stream.get_ref().1.peer_certificates().unwrap_or_default();
    let certificate = chain.first();
    let has_certificate =
        certificate
            .zip(gate.administrators.as_ref())
            .is_some_and(|(first, verifier)| {
                is_administrators(first)
                    && verifier
                        .verify_client_cert(first, &chain[1..], UnixTime::now())
                        .is_ok()
            });
    let recognised = &Notify::new();
    if has_certificate {
        recognised.notify_one();
    }
    let (gate, caller) = (
        &gate,
        &certificate.and_then(|verified| caller(verified, stream.get_ref().0)),
    );
    let service = hyper::service::service_fn(move |mut request: Request<Incoming>| async move {
        let router = if has_certificate {
            &gate.for_administrator
        } else if gate.administrators.is_some()
            && let Some(account) = tokens::administrator(request.headers()).await
        {
            if request.method() != Method::GET {
                println!("{:.0} asked by {account}:", jiff::Timestamp::now());
            }
            recognised.notify_one();
            &gate.for_administrator
        } else if let Some(caller) = caller {
            request.extensions_mut().insert(caller.clone());
            &gate.for_workers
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
