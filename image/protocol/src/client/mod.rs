//! Calling a node.

mod members;

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use http::{Request, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use serde::de::DeserializeOwned;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::AsyncRead;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use wording::{Message, Worded, message};

use crate::api::{Claim, KEY_HEADER, NewSchedule, Refusal, SERVER_NAME, Taken};
use crate::backup::{Key, Overview, Recipient, Summary};
use crate::pinned::Pinned;
use crate::pki::Identity;
use crate::status::{LastBackup, Status};
use crate::storage::{Contents, NewStorage, Terms};

type Body = UnsyncBoxBody<Bytes, io::Error>;

const CONNECT: Duration = Duration::from_secs(30);

/// Why a call failed.
#[derive(Debug, thiserror::Error, Worded)]
#[worded("client")]
pub enum ClientError {
    /// Nothing answers at the address, or the connection broke.
    #[worded(transparent)]
    Unreachable(Message),
    /// What answers is not under the expected certificate authority.
    OtherNode,
    /// The node has another administrator.
    NotAdministrator,
    /// The node declined, for this cause.
    #[worded(transparent)]
    Refused(Message),
    /// What came could not be written.
    #[worded(transparent)]
    Output(io::Error),
}

impl ClientError {
    fn of(error: impl std::error::Error + 'static) -> Self {
        let mut chain =
            std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
        let Some(cause) = chain.find_map(|it| it.downcast_ref::<io::Error>()) else {
            return Self::Unreachable(Message::quote(error));
        };
        match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => Self::OtherNode,
            Some(rustls::Error::AlertReceived(_)) => Self::NotAdministrator,
            _ => Self::Unreachable(cause.message()),
        }
    }

    fn timeout(_: tokio::time::error::Elapsed) -> Self {
        Self::of(io::Error::from(io::ErrorKind::TimedOut))
    }
}

type Outcome<T> = Result<T, ClientError>;

/// Who calls a node.
pub enum Caller<'a> {
    /// The holder of a certificate from the administrator's authority.
    Certificate(&'a Identity),
    /// A person, by a token for [`TOKEN_AUDIENCE`](crate::api::TOKEN_AUDIENCE).
    Token(&'a str),
    Anyone,
}

/// Each call makes a connection of its own, so a client outlives a reboot.
pub struct Client {
    address: String,
    pinned: Pinned,
    connector: TlsConnector,
    token: Option<String>,
}

impl Client {
    /// For the node at `address`, which is `HOST:PORT`.
    pub fn new(address: &str, pinned: Pinned, caller: Caller<'_>) -> Result<Self, Message> {
        let config = pinned.configure().map_err(Message::quote)?;
        let (mut config, token) = match caller {
            Caller::Certificate(Identity { certificate, key }) => {
                let certificate = CertificateDer::from_pem_slice(certificate.as_bytes())
                    .map_err(Message::quote)?;
                let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(Message::quote)?;
                let config = config.with_client_auth_cert(vec![certificate], key);
                (config.map_err(Message::quote)?, None)
            }
            Caller::Token(token) => (config.with_no_client_auth(), Some(token.to_owned())),
            Caller::Anyone => (config.with_no_client_auth(), None),
        };
        config.resumption = rustls::client::Resumption::disabled();
        Ok(Self {
            address: address.to_owned(),
            pinned,
            connector: Arc::new(config).into(),
            token,
        })
    }

    /// The node's certificate authority as PEM, and its whole fingerprint.
    pub async fn authority(&self) -> Outcome<(String, String)> {
        let stream = self.connect().await?;
        let chain = stream.get_ref().1.peer_certificates().unwrap_or_default();
        let found = self.pinned.authority(chain).and_then(|certificate| {
            Ok((
                certificate,
                crate::pki::fingerprint(self.pinned.find(chain)?),
            ))
        });
        found.map_err(|_| ClientError::OtherNode)
    }

    /// Becomes the administrator of a node that has none. Its administrator may repeat it.
    pub async fn claim(&self, claim: &Claim) -> Outcome<()> {
        self.json(Request::post("/v1/claim"), body(claim)).await
    }

    /// How the node stands.
    pub async fn status(&self) -> Outcome<Status> {
        let status = self.json(Request::get("/v1/status"), Body::default());
        tokio::time::timeout(2 * CONNECT, status)
            .await
            .map_err(ClientError::timeout)?
    }

    /// Writes the last `lines` of a service's log, and with `follow` all that comes after.
    pub async fn log(
        &self,
        service: &str,
        lines: usize,
        follow: bool,
        out: &mut impl Write,
    ) -> Outcome<()> {
        let follow = if follow { "&follow" } else { "" };
        let path = format!("/v1/services/{}/log?lines={lines}{follow}", word(service));
        copy(self.call(Request::get(path), Body::default()).await?, out).await
    }

    /// Has the service ended and started again. It returns before that happens.
    pub async fn restart(&self, service: &str) -> Outcome<()> {
        let path = format!("/v1/services/{}/restart", word(service));
        self.json(Request::post(path), Body::default()).await
    }

    /// Begins a clean reboot.
    pub async fn reboot(&self) -> Outcome<()> {
        self.json(Request::post("/v1/reboot"), Body::default())
            .await
    }

    /// Begins a clean shutdown.
    pub async fn shut_down(&self) -> Outcome<()> {
        self.json(Request::post("/v1/shutdown"), Body::default())
            .await
    }

    /// Sends an upgrade bundle, and gives the version that the node is rebooting into.
    pub async fn upgrade(&self, bundle: impl AsyncRead + Send + 'static) -> Outcome<String> {
        self.json(Request::post("/v1/upgrade"), upload(bundle))
            .await
    }

    /// Sends a package bundle, whose price list the node then buys from.
    pub async fn take_bundle(&self, bundle: impl AsyncRead + Send + 'static) -> Outcome<Taken> {
        self.json(Request::post("/v1/packages"), upload(bundle))
            .await
    }

    /// Takes a backup of the node or of one of its workers, and writes it to `out` as it comes.
    pub async fn back_up(
        &self,
        worker: Option<&str>,
        recipient: &Recipient,
        out: &mut impl Write,
    ) -> Outcome<()> {
        let request = Request::post(format!("/v1/backup?{}", parameter("worker", worker)));
        copy(self.call(request, body(recipient)).await?, out).await
    }

    /// Tells the node, or one of its workers, that a backup has been verified and kept.
    pub async fn note_backup(&self, worker: Option<&str>, backup: &LastBackup) -> Outcome<()> {
        let query = parameter("worker", worker) + &parameter("file", backup.file.as_deref());
        self.json(
            Request::put(format!("/v1/last-backup?{query}")),
            body(&backup.time),
        )
        .await
    }

    /// The schedule, and what is on the second disk.
    pub async fn backups(&self) -> Outcome<Overview> {
        self.json(Request::get("/v1/backups"), Body::default())
            .await
    }

    /// Takes a backup onto the second disk, and gives its name.
    pub async fn store_backup(&self) -> Outcome<String> {
        self.json(Request::post("/v1/backups"), Body::default())
            .await
    }

    /// Copies a backup from the second disk or the storage.
    pub async fn stored_backup(&self, name: &str, out: &mut impl Write) -> Outcome<()> {
        let request = Request::get(format!("/v1/backups/{}", word(name)));
        copy(self.call(request, Body::default()).await?, out).await
    }

    /// Sets the schedule, and gives the name of the first backup.
    pub async fn begin_schedule(&self, schedule: &NewSchedule) -> Outcome<String> {
        self.json(Request::put("/v1/schedule"), body(schedule))
            .await
    }

    /// Ends the schedule. Its backups stay.
    pub async fn end_schedule(&self) -> Outcome<()> {
        self.json(Request::delete("/v1/schedule"), Body::default())
            .await
    }

    /// Has the node try a storage, and keep it if it works.
    pub async fn connect_storage(&self, new: &NewStorage) -> Outcome<()> {
        self.json(Request::put("/v1/storage"), body(new)).await
    }

    /// Has the node forget its storage. The copies stay there.
    pub async fn disconnect_storage(&self) -> Outcome<()> {
        self.json(Request::delete("/v1/storage"), Body::default())
            .await
    }

    /// The storage, and the copies in it.
    pub async fn storage(&self) -> Outcome<Contents> {
        self.json(Request::get("/v1/storage"), Body::default())
            .await
    }

    /// How the storage is set up, if there is one. It need not be reachable.
    pub async fn storage_terms(&self) -> Outcome<Option<Terms>> {
        self.json(Request::get("/v1/storage/terms"), Body::default())
            .await
    }

    /// Takes a backup into the storage, and gives its name.
    pub async fn send_backup(&self) -> Outcome<String> {
        self.json(Request::post("/v1/storage/copies"), Body::default())
            .await
    }

    /// Deletes a copy from the storage.
    pub async fn delete_remote_copy(&self, name: &str) -> Outcome<()> {
        let request = Request::delete(format!("/v1/storage/copies/{}", word(name)));
        self.json(request, Body::default()).await
    }

    /// Sends a backup. If it is whole, the node reboots into it and loses all that it has now.
    pub async fn restore(
        &self,
        key: &Key,
        backup: impl AsyncRead + Send + 'static,
    ) -> Outcome<Summary> {
        self.json(
            Request::post("/v1/restore").header(KEY_HEADER, &key.0),
            upload(backup),
        )
        .await
    }

    /// The same, for a backup on the second disk or in the storage.
    pub async fn restore_stored(&self, key: &Key, name: &str) -> Outcome<Summary> {
        let request = Request::post(format!("/v1/restore?stored={}", word(name)));
        self.json(request.header(KEY_HEADER, &key.0), Body::default())
            .await
    }

    /// Has the node go back to its other slot, and gives the version that it is rebooting into.
    pub async fn roll_back(&self) -> Outcome<String> {
        self.json(Request::post("/v1/rollback"), Body::default())
            .await
    }

    async fn connect(&self) -> Outcome<TlsStream<TcpStream>> {
        let name = ServerName::try_from(SERVER_NAME).map_err(ClientError::of)?;
        let connected = tokio::time::timeout(CONNECT, async {
            let stream = TcpStream::connect(&self.address).await?;
            stream.set_nodelay(true)?;
            let probes = TcpKeepalive::new()
                .with_time(CONNECT)
                .with_interval(CONNECT / 3);
            SockRef::from(&stream).set_tcp_keepalive(&probes)?;
            self.connector.connect(name, stream).await
        });
        connected
            .await
            .map_err(ClientError::timeout)?
            .map_err(ClientError::of)
    }

    async fn call(&self, head: http::request::Builder, body: Body) -> Outcome<Incoming> {
        let stream = hyper_util::rt::TokioIo::new(self.connect().await?);
        let handshake = hyper::client::conn::http1::handshake(stream).await;
        let (mut sender, connection) = handshake.map_err(ClientError::of)?;
        let connection = tokio::spawn(connection);
        let mut request = head.header("host", SERVER_NAME).header("te", "trailers");
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let reply = match sender
            .send_request(request.body(body).map_err(ClientError::of)?)
            .await
        {
            Ok(reply) => reply,
            // If the node's alert came first, it is the connection that has it.
            Err(error) => {
                drop(sender);
                let earlier = connection.await.ok().and_then(Result::err);
                return Err(ClientError::of(earlier.unwrap_or(error)));
            }
        };
        match reply.status() {
            StatusCode::OK => Ok(reply.into_body()),
            StatusCode::UNAUTHORIZED => Err(ClientError::NotAdministrator),
            _ => Err(ClientError::Refused(
                parse::<Refusal>(reply.into_body()).await?.cause(),
            )),
        }
    }

    async fn json<T: DeserializeOwned>(
        &self,
        head: http::request::Builder,
        body: Body,
    ) -> Outcome<T> {
        parse(self.call(head, body).await?).await
    }
}

fn word(text: &str) -> String {
    const UNSAFE: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    utf8_percent_encode(text, UNSAFE).to_string()
}

fn parameter(name: &str, value: Option<&str>) -> String {
    value
        .map(|value| format!("{name}={}&", word(value)))
        .unwrap_or_default()
}

fn body(value: &impl serde::Serialize) -> Body {
    let whole = Full::new(Bytes::from(serde_json::json!(value).to_string()));
    whole.map_err(|never| match never {}).boxed_unsync()
}

fn upload(content: impl AsyncRead + Send + 'static) -> Body {
    let pieces = tokio_util::io::ReaderStream::with_capacity(content, 1 << 18);
    StreamBody::new(pieces.map_ok(Frame::data)).boxed_unsync()
}

async fn parse<T: DeserializeOwned>(body: Incoming) -> Outcome<T> {
    let mut text = Vec::new();
    copy(body, &mut text).await?;
    let unreadable = |error: serde_json::Error| {
        ClientError::Refused(message!("client-unreadable", cause = error))
    };
    serde_json::from_slice(&text).map_err(unreadable)
}

async fn copy(mut body: Incoming, out: &mut impl Write) -> Outcome<()> {
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(ClientError::of)?;
        if let Some(refusal) = frame.trailers_ref().and_then(Refusal::from_trailers) {
            return Err(ClientError::Refused(refusal.cause()));
        }
        let written = out.write_all(&frame.into_data().unwrap_or_default());
        written
            .and_then(|()| out.flush())
            .map_err(ClientError::Output)?;
    }
    Ok(())
}
