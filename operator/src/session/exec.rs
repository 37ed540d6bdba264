//! Running a command in a pod, over the API's WebSocket protocol: the first byte of each message
//! names its stream.

use base64::Engine;
use futures::{SinkExt, StreamExt};
use http::{Request, StatusCode, header};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::Role;

use crate::api::{failure, with_query};
use crate::{items, text, with_causes};

const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const RESULT: u8 = 3;
const CLOSE: u8 = 255;
const LARGEST_OUTPUT: usize = 32 << 20;

pub(super) struct Ended {
    pub code: i64,
    pub output: Vec<u8>,
    pub errors: Vec<u8>,
}

fn broken(cause: impl std::error::Error) -> kube::Error {
    failure(
        502,
        &format!("связь с подом прервалась: {}", with_causes(&cause)),
    )
}

pub(super) async fn run(
    client: &kube::Client,
    pod: &str,
    container: &str,
    words: &[String],
    input: Option<String>,
) -> kube::Result<Ended> {
    let streams = [
        ("container", container),
        ("stdout", "true"),
        ("stderr", "true"),
        ("stdin", if input.is_some() { "true" } else { "false" }),
    ];
    let path = with_query(
        &format!("{pod}/exec"),
        streams
            .into_iter()
            .chain(words.iter().map(|word| ("command", word.as_str()))),
    );
    let request = Request::get(path)
        .header(header::CONNECTION, "Upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_VERSION, "13")
        .header(
            header::SEC_WEBSOCKET_KEY,
            base64::prelude::BASE64_STANDARD.encode(uuid::Uuid::new_v4()),
        )
        .header(header::SEC_WEBSOCKET_PROTOCOL, "v5.channel.k8s.io");
    let response = client
        .send(
            request
                .body(Vec::new().into())
                .map_err(kube::Error::HttpError)?,
        )
        .await?;
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        let (code, body) = (
            response.status().as_u16(),
            response.into_body().collect().await?.to_bytes(),
        );
        let status: Value = serde_json::from_slice(&body).unwrap_or_default();
        return Err(failure(
            code,
            status["message"]
                .as_str()
                .unwrap_or(&String::from_utf8_lossy(&body)),
        ));
    }
    let socket = TokioIo::new(hyper::upgrade::on(response).await.map_err(broken)?);
    let (mut sink, mut messages) = WebSocketStream::from_raw_socket(socket, Role::Client, None)
        .await
        .split();
    // A command may end without reading its input, so a failure to send is none.
    let send = async {
        if let Some(input) = input {
            let chunks = input
                .as_bytes()
                .chunks(16 << 10)
                .map(|chunk| [&[STDIN], chunk].concat());
            let mut frames = futures::stream::iter(
                chunks
                    .chain([vec![CLOSE, STDIN]])
                    .map(|frame| Ok(Message::binary(frame))),
            );
            let _ = sink.send_all(&mut frames).await;
        }
        std::future::pending().await
    };
    let receive = async {
        let (mut output, mut errors) = (Vec::new(), Vec::new());
        while let Some(message) = messages.next().await {
            let Message::Binary(frame) = message.map_err(broken)? else {
                continue;
            };
            match &frame[..] {
                [STDOUT, data @ ..] => output.extend(data),
                [STDERR, data @ ..] => errors.extend(data),
                [RESULT, result @ ..] if !result.is_empty() => {
                    return exit_code(result).map(|code| Ended {
                        code,
                        output,
                        errors,
                    });
                }
                _ => {}
            }
            if output.len() + errors.len() > LARGEST_OUTPUT {
                return Err(failure(413, "команда вывела больше 32 МиБ"));
            }
        }
        Err(failure(
            502,
            "связь с подом прервалась раньше, чем закончилась команда",
        ))
    };
    tokio::select! {
        ended = receive => ended,
        never = send => never,
    }
}

fn exit_code(result: &[u8]) -> kube::Result<i64> {
    let status: Value = serde_json::from_slice(result).map_err(kube::Error::SerdeError)?;
    let cause = items(&status["details"]["causes"])
        .iter()
        .find(|cause| cause["reason"] == "ExitCode");
    let code = cause.and_then(|cause| text(&cause["message"]).parse().ok());
    code.or((status["status"] == "Success").then_some(0))
        .ok_or_else(|| failure(500, text(&status["message"])))
}
