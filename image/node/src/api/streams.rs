//! HTTP bodies, and their blocking ends for work that reads and writes files.

use std::io::{self, Read, Write};
use std::time::Duration;

use axum::body::{Body, BodyDataStream};
use axum::response::{IntoResponse, Response};
use bytes::{Buf, Bytes};
use futures::TryStreamExt;
use http_body_util::StreamBody;
use hyper::body::Frame;
use protocol::api::{FAILURE_TRAILERS, Refusal};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use wording::{Message, message};

/// A caller who stalls for so long loses the node's one permit for long work.
const STALL: Duration = Duration::from_secs(300);

pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Message> + Send + 'static,
) -> Result<T, Message> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(Message::quote)?
}

/// A request's body, for a thread outside the runtime.
pub struct Upload {
    body: BodyDataStream,
    piece: Bytes,
    runtime: Handle,
}

impl Upload {
    pub fn new(body: Body) -> Self {
        let (piece, runtime) = (Bytes::new(), Handle::current());
        Self {
            body: body.into_data_stream(),
            piece,
            runtime,
        }
    }
}

impl Read for Upload {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.is_empty() {
            let next = async { tokio::time::timeout(STALL, self.body.try_next()).await };
            match self.runtime.block_on(next)?.map_err(io::Error::other)? {
                Some(piece) => self.piece = piece,
                None => return Ok(0),
            }
        }
        let length = buffer.len().min(self.piece.len());
        self.piece.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}

/// A reply's body, for a thread outside the runtime.
pub struct Download {
    frames: mpsc::Sender<Frame<Bytes>>,
    runtime: Handle,
}

impl Download {
    /// A reply of all that `fill` writes. If it fails, a trailer says why.
    pub fn of(fill: impl FnOnce(&mut Self) -> Result<(), Message> + Send + 'static) -> Response {
        let (frames, mut received) = mpsc::channel(4);
        let runtime = Handle::current();
        tokio::task::spawn_blocking(move || {
            let mut download = Self { frames, runtime };
            if let Err(error) = fill(&mut download) {
                let _ = download.send(Frame::trailers(Refusal::new(error).to_trailers()));
            }
        });
        let frames = futures::stream::poll_fn(move |cx| {
            received.poll_recv(cx).map(|it| it.map(io::Result::Ok))
        });
        let announced = [("trailer", FAILURE_TRAILERS.join(", "))];
        (announced, Body::new(StreamBody::new(frames))).into_response()
    }

    pub fn is_wanted(&self) -> bool {
        !self.frames.is_closed()
    }

    fn send(&self, frame: Frame<Bytes>) -> io::Result<()> {
        let sent = self
            .runtime
            .block_on(self.frames.send_timeout(frame, STALL));
        sent.map_err(|_| io::Error::other(message!("api-caller-gone")))
    }
}

impl Write for Download {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(Frame::data(Bytes::copy_from_slice(bytes)))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
