//! What the node's API asks of the init, over a socket that only root can open. The API is a
//! process of its own, so a fault in it does not end PID 1.

use std::io::{BufRead, Write};
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use anyhow::Context;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};

use crate::console::Console;
use crate::init::Ending;
use crate::pause::Pause;
use crate::supervisor::Supervisor;

const SOCKET: &str = "/run/node/control";
/// After so long the node goes on, whatever has become of the backup.
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

#[derive(Serialize, Deserialize)]
pub enum Order {
    Status,
    Restart(String),
    End(Ending),
    /// Commits the backup that has been staged, and reboots.
    Restore,
    /// A topic, and what is wrong with it unless it is mended.
    Trouble(String, Option<String>),
    /// The pods that have yet to come back.
    StartingPods(Vec<(String, String)>),
    /// Stops every process but the caller, until it sends `Resume` or closes the connection.
    Pause,
    /// Fails unless the pause has held throughout.
    Resume,
}

/// A connection to the init. It blocks.
pub struct Control(std::io::BufReader<std::os::unix::net::UnixStream>);

impl Control {
    pub fn connect() -> anyhow::Result<Self> {
        let socket = std::os::unix::net::UnixStream::connect(SOCKET);
        let socket = socket.context("the node's init does not answer")?;
        Ok(Self(std::io::BufReader::new(socket)))
    }

    pub fn ask<T: DeserializeOwned>(&mut self, order: Order) -> anyhow::Result<T> {
        let mut line = serde_json::to_string(&order)? + "\n";
        self.0.get_mut().write_all(line.as_bytes())?;
        line.clear();
        anyhow::ensure!(
            self.0.read_line(&mut line)? > 0,
            "the node is shutting down"
        );
        serde_json::from_str::<Result<T, String>>(&line)?.map_err(anyhow::Error::msg)
    }
}

pub fn listen() -> std::io::Result<UnixListener> {
    let listener = UnixListener::bind(SOCKET)?;
    fs_err::set_permissions(SOCKET, std::fs::Permissions::from_mode(0o600))?;
    Ok(listener)
}

/// Serves until the node is told to end. Dropping it ends any pause.
pub async fn serve(listener: UnixListener, supervisor: &Supervisor, console: &Console) -> Ending {
    let mut callers = FuturesUnordered::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => callers.push(attend(stream, supervisor, console)),
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            },
            Some(ending) = callers.next() => if let Some(ending) = ending {
                return ending;
            },
        }
    }
}

async fn attend(stream: UnixStream, supervisor: &Supervisor, console: &Console) -> Option<Ending> {
    let caller = stream.peer_cred().ok()?.pid()?;
    let mut lines = BufReader::new(stream).lines();
    let mut pause: Option<Pause> = None;
    loop {
        let line = tokio::select! {
            line = lines.next_line() => line.ok()??,
            () = tokio::time::sleep(LONGEST_PAUSE), if pause.is_some() => {
                pause = None;
                continue;
            }
        };
        let answer: Result<Value, String> = match serde_json::from_str(&line).ok()? {
            Order::End(ending) => return Some(ending),
            Order::Restore => match crate::backup::restore::commit("/var".as_ref()) {
                Ok(()) => return Some(Ending::Reboot),
                Err(error) => {
                    console.trouble("restore", format!("nothing was restored: {error}"));
                    Err(error.to_string())
                }
            },
            Order::Status => {
                console.look_around();
                Ok(json!(console.status()))
            }
            Order::Restart(service) => {
                supervisor.restart(&service).await;
                Ok(Value::Null)
            }
            Order::Trouble(topic, text) => {
                match text {
                    Some(text) => console.trouble(&topic, text),
                    None => console.mended(&topic),
                }
                Ok(Value::Null)
            }
            Order::StartingPods(pods) => {
                console.update(|status| status.starting_pods = pods);
                Ok(Value::Null)
            }
            Order::Pause => Pause::of_all_but(caller).await.map(|begun| {
                pause = Some(begun);
                Value::Null
            }),
            Order::Resume => match pause.take() {
                Some(pause) if pause.has_held() => Ok(Value::Null),
                Some(_) => Err("a process ran while the node was paused; try again".to_owned()),
                None => Err(format!(
                    "the last changes took over {LONGEST_PAUSE:?} to read, so the node went on; \
                     back up when less is being written"
                )),
            },
        };
        let line = format!("{}\n", json!(answer));
        lines.get_mut().write_all(line.as_bytes()).await.ok()?;
    }
}
