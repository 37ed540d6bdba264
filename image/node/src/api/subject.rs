//! Whose backup is taken: this node's, or one of its workers'. Each is of a moment of its own.

use std::io::{self, Write};

use protocol::backup::Recipient;
use protocol::{Client, ClientError, LastBackup, Status};
use wording::{Message, ensure};

use crate::control::{self, Command};
use crate::members::{self, Roster, presence};

/// A worker by its name, or else this node. Its methods block.
#[derive(Clone, Copy)]
pub struct Subject<'a>(pub Option<&'a str>);

fn call<T>(
    worker: &str,
    call: impl AsyncFnOnce(Client) -> Result<T, ClientError>,
) -> Result<T, Message> {
    ensure!(!presence::is_silent(worker), "member-silent", name = worker);
    Ok(crate::single_thread()?.block_on(call(members::client(worker)?))?)
}

impl Subject<'_> {
    /// A worker is not believed about its fingerprint, which says whose old backups its new one displaces.
    pub fn status(self) -> Result<Status, Message> {
        let Some(worker) = self.0 else {
            return control::ask(Command::Status);
        };
        let fingerprint = Roster::read()?.machine(worker)?.fingerprint.clone();
        Ok(Status {
            fingerprint,
            ..call(worker, async |client| client.status().await)?
        })
    }

    /// What its backups are sealed for, of a schedule that has `common`.
    pub fn recipient(self, common: &Recipient) -> Recipient {
        self.0
            .map_or_else(|| common.clone(), |worker| common.for_worker(worker))
    }

    pub fn write(self, recipient: &Recipient, mut out: impl Write) -> Result<(), Message> {
        let Some(worker) = self.0 else {
            return crate::backup::of_this_node(recipient, out).map(drop);
        };
        // `out` may block on a runtime of its own, which it cannot do inside another.
        let (mut reader, mut writer) = io::pipe()?;
        std::thread::scope(|threads| {
            let fetch = threads.spawn(move || {
                call(worker, async |client| {
                    client.back_up(None, recipient, &mut writer).await
                })
            });
            let copied = io::copy(&mut reader, &mut out);
            drop(reader);
            copied?;
            fetch
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    pub fn note(self, backup: &LastBackup) -> Result<(), Message> {
        match self.0 {
            Some(worker) => call(worker, async |client| {
                client.note_backup(None, backup).await
            }),
            None => Ok(crate::state::note_backup("/var".as_ref(), backup)?),
        }
    }
}
