//! Running a command in a pod.
//!
//! kube opens the WebSocket. Its `AttachedProcess` is not used, because that reads nothing while
//! it sends, and drops the exit code of a command that ends before all its input is sent.

use futures::stream::BoxStream;
use futures::{SinkExt, StreamExt};
use kube::core::Status;
use kube::core::response::StatusSummary;
use tokio_tungstenite::tungstenite::Message as Frame;
use wording::{Message, message};

use crate::{ApiError, Cluster, Outage};

// The first byte of each frame names its stream.
const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const RESULT: u8 = 3;
const CLOSE: u8 = 255;

pub struct Command<'a> {
    /// The pod's path in the API.
    pub pod: &'a str,
    /// Empty for a pod's only one.
    pub container: &'a str,
    pub words: &'a [String],
    pub input: Option<BoxStream<'a, Vec<u8>>>,
}

/// A piece of what a command prints.
pub enum Output<'a> {
    Stdout(&'a [u8]),
    Stderr(&'a [u8]),
}

impl Command<'_> {
    fn request(&self) -> kube::Result<http::Request<Vec<u8>>> {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.extend_pairs([
            ("container", self.container),
            ("stdout", "true"),
            ("stderr", "true"),
        ]);
        query.append_pair("stdin", &self.input.is_some().to_string());
        query.extend_pairs(self.words.iter().map(|word| ("command", word)));
        let request = http::Request::get(format!("{}/exec?{}", self.pod, query.finish()));
        request.body(Vec::new()).map_err(kube::Error::HttpError)
    }
}

impl Cluster {
    /// Runs a command and gives its exit code. Input and output stream; an error from `output`
    /// ends the exchange.
    pub async fn exec<E: From<ApiError>>(
        &self,
        command: Command<'_>,
        mut output: impl FnMut(Output<'_>) -> Result<(), E>,
    ) -> Result<i64, E> {
        let request = command.request().map_err(ApiError::from)?;
        let connection = self.client.connect(request).await.map_err(ApiError::from)?;
        let (mut sink, mut frames) = connection.into_stream().split();
        // A command may end without reading its input, so a failure to send is none.
        let send = async {
            if let Some(input) = command.input {
                let split = |data: Vec<u8>| {
                    let frames = data
                        .chunks(16 << 10)
                        .map(|chunk| [&[STDIN], chunk].concat());
                    futures::stream::iter(Vec::from_iter(frames))
                };
                let mut frames = (input.flat_map(split))
                    .chain(futures::stream::iter([vec![CLOSE, STDIN]]))
                    .map(|frame| Ok(Frame::binary(frame)));
                let _ = sink.send_all(&mut frames).await;
            }
            std::future::pending().await
        };
        let receive = async {
            let broken = |cause| ApiError::Unreachable(Outage::Broken(cause));
            while let Some(frame) = frames.next().await {
                let frame = frame.map_err(|cause| broken(message!("exec-broken", cause)))?;
                let Frame::Binary(frame) = frame else {
                    continue;
                };
                match &frame[..] {
                    [STDOUT, data @ ..] => output(Output::Stdout(data))?,
                    [STDERR, data @ ..] => output(Output::Stderr(data))?,
                    [RESULT, result @ ..] if !result.is_empty() => return Ok(exit_code(result)?),
                    _ => {}
                }
            }
            Err(E::from(broken(message!("exec-cut"))))
        };
        tokio::select! {
            ended = receive => ended,
            never = send => never,
        }
    }
}

fn exit_code(result: &[u8]) -> Result<i64, ApiError> {
    let status: Status = serde_json::from_slice(result)
        .map_err(|cause| ApiError::Unreadable(Message::quote(cause)))?;
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    let exit = causes.find(|cause| cause.reason == "ExitCode");
    (exit.and_then(|exit| exit.message.parse().ok()))
        .or((status.status == Some(StatusSummary::Success)).then_some(0))
        .ok_or_else(|| ApiError::refusal(500, &status.message))
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;
    use tokio_tungstenite::tungstenite::handshake::server::{Request, Response};

    use super::*;

    /// Like `cat`, it reads no more until it has written what it has read.
    #[allow(clippy::result_large_err)]
    async fn echo(listener: TcpListener) {
        let agree = |request: &Request, mut response: Response| {
            assert!(
                request
                    .uri()
                    .to_string()
                    .ends_with("stdin=true&command=cat&command=")
            );
            let protocol = "v5.channel.k8s.io".parse().unwrap();
            response
                .headers_mut()
                .insert("sec-websocket-protocol", protocol);
            Ok(response)
        };
        let (stream, _) = listener.accept().await.unwrap();
        let mut socket = tokio_tungstenite::accept_hdr_async(stream, agree)
            .await
            .unwrap();
        while let [STDIN, data @ ..] = &socket.next().await.unwrap().unwrap().into_data()[..] {
            socket
                .send(Frame::binary([&[STDOUT], data].concat()))
                .await
                .unwrap();
        }
        let result = [&[RESULT], &br#"{"status":"Success"}"#[..]].concat();
        socket.send(Frame::binary(result)).await.unwrap();
    }

    #[tokio::test]
    async fn output_is_read_while_a_large_input_is_sent() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let client = kube::Config::new(url.parse().unwrap()).try_into().unwrap();
        tokio::spawn(echo(listener));
        let (sent, mut received) = (vec![7; 24 << 20], Vec::new());
        let command = Command {
            pod: "/api/v1/namespaces/a/pods/b",
            container: "",
            words: &["cat".to_owned(), String::new()],
            input: Some(futures::stream::iter([sent.clone()]).boxed()),
        };
        let keep = |piece: Output<'_>| {
            if let Output::Stdout(data) = piece {
                received.extend_from_slice(data);
            }
            Ok::<_, ApiError>(())
        };
        let code = Cluster::new(client, "test").exec(command, keep).await;
        assert_eq!(code.unwrap(), 0);
        assert!(received == sent);
    }

    #[test]
    fn the_result_gives_an_exit_code_or_the_runtimes_refusal() {
        let code = |result: &str| exit_code(result.as_bytes()).map_err(|e| e.to_string());
        assert_eq!(code(r#"{"metadata":{},"status":"Success"}"#), Ok(0));
        let exited = r#"{"metadata":{},"status":"Failure","reason":"NonZeroExitCode","details":{"causes":[{"reason":"ExitCode","message":"3"}]}}"#;
        assert_eq!(code(exited), Ok(3));
        let absent = r#"{"metadata":{},"status":"Failure","message":"no such file"}"#;
        assert_eq!(code(absent), Err("no such file".to_owned()));
    }
}
