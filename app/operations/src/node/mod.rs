//! Administering an appliance through its own API, with or without Kubernetes.

mod backups;
mod claim;
mod kubeconfig;
mod members;
mod own;
mod storage;
mod target;

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use protocol::api::Taken;
use protocol::{ClientError, Status};
use tokio::io::AsyncRead;
use tokio_util::io::InspectReader;
use wording::{Context, Message, bail, ensure, message};

pub use backups::{Backup, Fetch, Fetched, Restore, Source, moment, verify};
pub use members::{Exclusion, read_ticket, stage_in_words};
pub use own::{OwnNode, Ownership};
pub use storage::check_storage;
pub(crate) use target::listed;
pub use target::{Node, Target, forget, open_key};

use crate::Reporter;

/// How many minutes to wait for a node to come back from a reboot; nothing for not at all.
pub type Wait = Option<u16>;

impl Node {
    pub async fn status(&self) -> Result<Status, Message> {
        self.ask(self.client.status()).await
    }

    /// Writes the last `lines` of a service's log, and with `follow` all that comes after, for as
    /// long as `out` has a reader.
    pub async fn log(
        &self,
        service: &str,
        lines: usize,
        follow: bool,
        out: &mut impl Write,
    ) -> Result<(), Message> {
        match self.client.log(service, lines, follow, out).await {
            Err(ClientError::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            outcome => self.ask(async { outcome }).await,
        }
    }

    /// Returns once the service is running again.
    pub async fn restart(&self, name: &str) -> Result<(), Message> {
        let before = self
            .status()
            .await?
            .services
            .remove(name)
            .unwrap_or_default();
        self.ask(self.client.restart(name)).await?;
        let is_back = |status: &Status| {
            let service = status.services.get(name);
            service.is_some_and(|now| {
                now.running && (now.restarts > before.restarts || !before.running)
            })
        };
        let back = self.poll(Duration::from_secs(120), is_back).await;
        back.map(drop)
            .context(|| message!("node-service-down", name))
    }

    pub async fn reboot(&self, wait: Wait, reporter: &dyn Reporter) -> Result<(), Message> {
        let before = self.status().await?;
        self.ask(self.client.reboot()).await?;
        self.next_boot(&before, wait, reporter).await.map(drop)
    }

    /// Returns as the shutdown begins.
    pub async fn shut_down(&self) -> Result<(), Message> {
        self.ask(self.client.shut_down()).await
    }

    /// Installs an upgrade bundle, and reboots into it.
    pub async fn upgrade(
        &self,
        bundle: &Path,
        wait: Wait,
        reporter: &dyn Reporter,
    ) -> Result<(), Message> {
        let (bundle, before) = (upload(bundle, reporter).await?, self.status().await?);
        let version = self.ask(self.client.upgrade(bundle)).await?;
        reporter.progress(message!("node-upgrade-written", version));
        check_kept(self.next_boot(&before, wait, reporter).await?, &version)
    }

    /// Reboots into the other slot.
    pub async fn roll_back(&self, wait: Wait, reporter: &dyn Reporter) -> Result<(), Message> {
        let before = self.status().await?;
        let version = self.ask(self.client.roll_back()).await?;
        reporter.progress(message!("node-rolling-back", version));
        check_kept(self.next_boot(&before, wait, reporter).await?, &version)
    }

    /// Sends a bundle of packages, whose price list the node then buys from.
    pub async fn send_packages(
        &self,
        bundle: &Path,
        reporter: &dyn Reporter,
    ) -> Result<Taken, Message> {
        let bundle = upload(bundle, reporter).await?;
        self.ask(self.client.take_bundle(bundle)).await
    }

    /// The first status that `is_done` likes. The node may be away meanwhile.
    async fn poll(&self, limit: Duration, is_done: impl Fn(&Status) -> bool) -> Option<Status> {
        let poll = async {
            loop {
                match self.client.status().await {
                    Ok(status) if is_done(&status) => return status,
                    _ => tokio::time::sleep(Duration::from_millis(500)).await,
                }
            }
        };
        tokio::time::timeout(limit, poll).await.ok()
    }

    /// The status of the next boot once its packages and pods are back, if that is waited for.
    async fn next_boot(
        &self,
        before: &Status,
        wait: Wait,
        reporter: &dyn Reporter,
    ) -> Result<Option<Status>, Message> {
        reporter.progress(message!("node-rebooting"));
        let Some(minutes) = wait else {
            return Ok(None);
        };
        let has_booted = |now: &Status| now.boot != before.boot && now.ready && !now.on_probation;
        let limit = Duration::from_secs(u64::from(minutes) * 60);
        let is_back = |now: &Status| has_booted(now) && now.starting_pods.is_empty();
        let Some(status) = self.poll(limit, is_back).await else {
            let Some(last) = self.client.status().await.ok().filter(has_booted) else {
                bail!("node-not-back", minutes);
            };
            let pods = Vec::from_iter(
                last.starting_pods
                    .iter()
                    .map(|(namespace, name)| format!("{namespace}/{name}")),
            );
            bail!("node-pods-not-back", minutes, pods);
        };
        reporter.progress(message!("node-back"));
        for trouble in status.notes.troubles.values() {
            reporter.warning(trouble.clone());
        }
        Ok(Some(status))
    }
}

fn check_kept(after: Option<Status>, version: &str) -> Result<(), Message> {
    let fell_back = after.is_some_and(|status| status.notes.troubles.contains_key("upgrade"));
    ensure!(!fell_back, "node-fell-back", version);
    Ok(())
}

/// A file to send to the node.
async fn upload(
    path: &Path,
    reporter: &dyn Reporter,
) -> Result<impl AsyncRead + Send + use<>, Message> {
    let file = tokio::fs::File::open(path).await;
    let file = file.context(|| message!("node-file-not-opened", path))?;
    let about = file.metadata().await?;
    ensure!(!about.is_dir(), "node-file-is-folder", path);
    let transfer = reporter.transfer(None, Some(about.len()));
    Ok(InspectReader::new(file, move |piece: &[u8]| {
        transfer.advance(piece.len() as u64)
    }))
}

/// Each on a line of its own, below what is before them.
pub(crate) fn indented(lines: impl IntoIterator<Item = Message>) -> Message {
    Message::join(std::iter::once(Message::verbatim("")).chain(lines), "\n  ")
}
