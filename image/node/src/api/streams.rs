//! HTTP bodies, and their blocking ends for work that reads and writes files.

use std::io::{self, Read, Write};
use std::time::Duration;

use bytes::{Buf, Bytes};
use http::{HeaderMap, HeaderValue};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use percent_encoding::{CONTROLS, percent_decode, utf8_percent_encode};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::FAILURE_TRAILER;

pub type Body = UnsyncBoxBody<Bytes, io::Error>;

/// A caller who stalls for so long loses the node's one turn at long work.
const STALL: Duration = Duration::from_secs(300);

pub fn whole(content: impl Into<Bytes>) -> Body {
    let body = Full::new(content.into());
    body.map_err(|never| match never {}).boxed_unsync()
}

/// The next piece of a body, or the failure that its trailer names.
pub async fn next_piece(body: &mut Incoming) -> io::Result<Option<Bytes>> {
    while let Some(frame) = body.frame().await {
        let trailers = match frame.map_err(io::Error::other)?.into_data() {
            Ok(piece) => return Ok(Some(piece)),
            Err(frame) => frame.into_trailers().unwrap_or_default(),
        };
        if let Some(cause) = trailers.get(FAILURE_TRAILER) {
            let cause = percent_decode(cause.as_bytes()).decode_utf8_lossy();
            return Err(io::Error::other(cause.into_owned()));
        }
    }
    Ok(None)
}

/// A request's body, for a thread outside the runtime.
pub struct Upload {
    body: Incoming,
    piece: Bytes,
    runtime: Handle,
}

impl Upload {
    pub fn new(body: Incoming) -> Self {
        let (piece, runtime) = (Bytes::new(), Handle::current());
        Self {
            body,
            piece,
            runtime,
        }
    }

    pub fn json<T: serde::de::DeserializeOwned>(&mut self) -> anyhow::Result<T> {
        Ok(serde_json::from_reader(self.take(1 << 16))?)
    }
}

impl Read for Upload {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.is_empty() {
            let next = async { tokio::time::timeout(STALL, next_piece(&mut self.body)).await };
            match self.runtime.block_on(next)?? {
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
    /// A body of all that `fill` writes. If it fails, a trailer says why.
    pub fn of(fill: impl FnOnce(&mut Self) -> anyhow::Result<()> + Send + 'static) -> Body {
        let (frames, mut received) = mpsc::channel(4);
        let runtime = Handle::current();
        tokio::task::spawn_blocking(move || {
            let mut download = Self { frames, runtime };
            if let Err(error) = fill(&mut download) {
                let cause = utf8_percent_encode(&format!("{error:#}"), CONTROLS).to_string();
                let mut trailers = HeaderMap::new();
                let cause = cause.parse().unwrap_or(HeaderValue::from_static("unknown"));
                trailers.insert(FAILURE_TRAILER, cause);
                let _ = download.send(Frame::trailers(trailers));
            }
        });
        let frames =
            futures::stream::poll_fn(move |cx| received.poll_recv(cx).map(|it| it.map(Ok)));
        StreamBody::new(frames).boxed_unsync()
    }

    pub fn is_wanted(&self) -> bool {
        !self.frames.is_closed()
    }

    fn send(&self, frame: Frame<Bytes>) -> io::Result<()> {
        let sent = self
            .runtime
            .block_on(self.frames.send_timeout(frame, STALL));
        sent.map_err(|_| io::Error::other("the caller has gone"))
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
