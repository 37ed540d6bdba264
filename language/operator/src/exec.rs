//! Running a command in a pod, over the API's WebSocket protocol: the first byte of each message
//! names its stream.

use base64::Engine;
use futures::stream::BoxStream;
use futures::{SinkExt, StreamExt};
use http::{Request, StatusCode, header};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::Role;

use crate::api::{advised, failure, with_query};
use crate::{items, text, with_causes};

const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const RESULT: u8 = 3;
const CLOSE: u8 = 255;
const LARGEST_OUTPUT: usize = 32 << 20;

pub(crate) struct Ended {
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

/// Runs a command whose input and output fit in memory.
pub(crate) async fn run(
    client: &kube::Client,
    pod: &str,
    container: &str,
    words: &[String],
    input: Option<String>,
) -> kube::Result<Ended> {
    let input = input.map(|text| futures::stream::iter([text.into_bytes()]).boxed());
    let mut output = Vec::new();
    let keep = |data: &[u8]| gather(&mut output, data);
    let (code, errors) = exec(client, pod, container, words, input, keep)
        .await
        .map_err(|error| advised(error, &http::Method::GET, &format!("{pod}/exec")))?;
    Ok(Ended {
        code,
        output,
        errors,
    })
}

fn gather(so_far: &mut Vec<u8>, data: &[u8]) -> kube::Result<()> {
    so_far.extend(data);
    if so_far.len() > LARGEST_OUTPUT {
        return Err(failure(413, "команда вывела больше 32 МиБ"));
    }
    Ok(())
}

/// Runs a command in the pod at the API path `pod`, and gives its exit code and standard error.
/// Input and output stream; an error from `output` ends the exchange.
pub async fn exec<E: From<kube::Error>>(
    client: &kube::Client,
    pod: &str,
    container: &str,
    words: &[String],
    input: Option<BoxStream<'_, Vec<u8>>>,
    mut output: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(i64, Vec<u8>), E> {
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
        )
        .into());
    }
    let socket = TokioIo::new(hyper::upgrade::on(response).await.map_err(broken)?);
    let (mut sink, mut messages) = WebSocketStream::from_raw_socket(socket, Role::Client, None)
        .await
        .split();
    // A command may end without reading its input, so a failure to send is none.
    let send = async {
        if let Some(input) = input {
            let split = |data: Vec<u8>| {
                let frames = data
                    .chunks(16 << 10)
                    .map(|chunk| [&[STDIN], chunk].concat());
                futures::stream::iter(Vec::from_iter(frames))
            };
            let mut frames = input
                .flat_map(split)
                .chain(futures::stream::iter([vec![CLOSE, STDIN]]))
                .map(|frame| Ok(Message::binary(frame)));
            let _ = sink.send_all(&mut frames).await;
        }
        std::future::pending().await
    };
    let receive = async {
        let mut errors = Vec::new();
        while let Some(message) = messages.next().await {
            let Message::Binary(frame) = message.map_err(broken)? else {
                continue;
            };
            match &frame[..] {
                [STDOUT, data @ ..] => output(data)?,
                [STDERR, data @ ..] => gather(&mut errors, data)?,
                [RESULT, result @ ..] if !result.is_empty() => {
                    return Ok((exit_code(result)?, errors));
                }
                _ => {}
            }
        }
        Err(E::from(failure(
            502,
            "связь с подом прервалась раньше, чем закончилась команда",
        )))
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
