//! What the node's API asks of the init, over a socket that only root can open. The API is a
//! process of its own, so a fault in it does not end PID 1.

use std::collections::BTreeMap;
use std::io::{BufRead, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wording::{Context, Message, ensure, message};

use crate::platform::Ending;

pub const SOCKET: &str = "/run/node/control";

#[derive(Serialize, Deserialize)]
pub enum Command {
    Status,
    Restart(String),
    End(Ending),
    /// Commits the backup that has been staged, and reboots.
    Restore,
    /// A topic, and what is wrong with it unless it is mended.
    Trouble(String, Option<Message>),
    /// All of the cluster's alerts, by their names.
    Alerts(BTreeMap<String, Message>),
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
    pub fn connect() -> Result<Self, Message> {
        let socket = std::os::unix::net::UnixStream::connect(SOCKET);
        let socket = socket.context(|| message!("control-no-answer"))?;
        Ok(Self(std::io::BufReader::new(socket)))
    }

    pub fn ask<T: DeserializeOwned>(&mut self, command: Command) -> Result<T, Message> {
        let mut line = format!("{}\n", serde_json::json!(command));
        self.0.get_mut().write_all(line.as_bytes())?;
        line.clear();
        ensure!(self.0.read_line(&mut line)? > 0, "control-stopping");
        serde_json::from_str::<Result<T, Message>>(&line).map_err(Message::quote)?
    }
}

/// One command, on a connection of its own.
pub fn ask<T: DeserializeOwned>(command: Command) -> Result<T, Message> {
    Control::connect()?.ask(command)
}
