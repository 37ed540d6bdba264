//! TLS for the webhooks' server, with whichever certificate is presented at the moment.

use std::net::SocketAddr;
use std::time::Duration;

use axum::serve::Listener;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::server::TlsStream;

use crate::certificate::Presented;

const HANDSHAKE: Duration = Duration::from_secs(30);

pub struct TlsListener {
    tcp: TcpListener,
    presented: Presented,
    /// Each has a task, so that a slow client holds up no other.
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl TlsListener {
    pub fn new(tcp: TcpListener, presented: Presented) -> Self {
        Self {
            tcp,
            presented,
            handshakes: JoinSet::new(),
        }
    }
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.tcp) => {
                    let _ = stream.set_nodelay(true);
                    let acceptor = self.presented.read().unwrap().clone();
                    self.handshakes.spawn(async move {
                        let secured = tokio::time::timeout(HANDSHAKE, acceptor?.accept(stream));
                        Some((secured.await.ok()?.ok()?, peer))
                    });
                }
                Some(ended) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = ended {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}
