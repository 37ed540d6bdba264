//! An admission webhook on loopback, which can be registered before it answers.

use std::sync::Arc;

use base64::Engine;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

/// A port and a certificate for it.
pub struct Webhook {
    port: u16,
    identity: rcgen::CertifiedKey<rcgen::KeyPair>,
}

impl Webhook {
    /// Nothing listens yet.
    pub fn new(port: u16) -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        Self { port, identity }
    }

    /// The `clientConfig` of a webhook configuration.
    pub fn client_config(&self) -> Value {
        let authority = base64::prelude::BASE64_STANDARD.encode(self.identity.cert.pem());
        json!({"url": format!("https://127.0.0.1:{}", self.port), "caBundle": authority})
    }

    /// Answers until the result is dropped, and denies the objects whose JSON contains `word`.
    pub fn deny_objects_with(&self, word: &'static str) -> Runtime {
        components::use_tls();
        let provider = rustls::crypto::CryptoProvider::get_default()
            .unwrap()
            .clone();
        let key = self
            .identity
            .signing_key
            .serialize_der()
            .try_into()
            .unwrap();
        let tls = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![self.identity.cert.der().clone()], key);
        let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(tls.unwrap()));
        let runtime = Runtime::new().unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind(("127.0.0.1", self.port)))
            .unwrap();
        let review = service_fn(move |request: Request<Incoming>| async move {
            let mut review: Value =
                serde_json::from_slice(&request.into_body().collect().await?.to_bytes()).unwrap();
            let request = review["request"].take();
            let allowed = !request["object"].to_string().contains(word);
            review["response"] = json!({"uid": request["uid"], "allowed": allowed, "status": {"message": format!("it says {word}")}});
            let reply = Response::builder().header("content-type", "application/json");
            Ok::<_, hyper::Error>(
                reply
                    .body(Full::new(Bytes::from(review.to_string())))
                    .unwrap(),
            )
        });
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                if let Ok(stream) = acceptor.accept(stream).await {
                    tokio::spawn(
                        http1::Builder::new().serve_connection(TokioIo::new(stream), review),
                    );
                }
            }
        });
        runtime
    }
}
