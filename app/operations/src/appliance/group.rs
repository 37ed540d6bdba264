//! Running a control plane and its workers from one image, on a network of their own.

use std::sync::Arc;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use launcher::{Lan, Launch};
use protocol::members::Invitation;
use protocol::pki::Authority;
use protocol::{Caller, Client, ClientError, Pinned};
use wording::{Message, message};

use super::Session;
use crate::Reporter;

/// One node is a group too, and has no such network. Each method can be cancelled.
pub struct Group {
    pub control_plane: Session,
    pub workers: Vec<(String, Session)>,
    launch: Launch,
    lan: Option<Lan>,
    reporter: Arc<dyn Reporter>,
}

impl Group {
    /// Powers the control plane on.
    pub async fn start(
        mut launch: Launch,
        nodes: u8,
        reporter: Arc<dyn Reporter>,
    ) -> Result<Self, Message> {
        let lan = (nodes > 1).then(|| Lan::start(nodes)).transpose()?;
        launch.plug = lan.as_ref().map(|lan| lan.plugs[0]);
        let control_plane = Session::start(&launch, reporter.clone()).await?;
        Ok(Self {
            control_plane,
            workers: Vec::new(),
            launch,
            lan,
            reporter,
        })
    }

    /// Powers the workers on, and waits for all. One that the control plane will not invite stays off.
    pub async fn until_ready(&mut self) -> Result<(), Message> {
        let plugs = self
            .lan
            .as_ref()
            .map(|lan| lan.plugs.clone())
            .unwrap_or_default();
        if let Some((first, others)) = plugs.split_first() {
            self.control_plane.until_api().await?;
            for (plug, number) in others.iter().zip(1..) {
                let name = format!("rabochij-{number}");
                let mut launch =
                    self.launch
                        .worker(self.control_plane.node().state(), &name, *plug);
                let invitation = Invitation {
                    name: name.clone(),
                    host: Some(first.address().to_string()),
                    minutes: 60,
                };
                match self.ticket(&invitation).await? {
                    Ok(ticket) => launch.ticket = Some(ticket),
                    Err(cause) => {
                        self.reporter
                            .warning(message!("run-not-invited", name, cause));
                        continue;
                    }
                }
                let mut worker = Session::start(&launch, self.reporter.clone()).await?;
                (worker.name, worker.started) = (Some(name.clone()), self.control_plane.started);
                self.workers.push((name, worker));
            }
        }
        let workers = self.workers.iter_mut().map(|(_, worker)| worker);
        try_join_all(
            workers
                .chain([&mut self.control_plane])
                .map(Session::until_ready),
        )
        .await
        .map(drop)
    }

    async fn ticket(&self, invitation: &Invitation) -> Result<Result<String, Message>, Message> {
        let (address, fingerprint) = self.control_plane.node().api();
        let (pinned, identity) = (
            Pinned::new(Vec::from_iter(fingerprint.map(str::to_owned))),
            Authority::of_user()?.administrator()?,
        );
        let client = Client::new(&address, pinned, Caller::Certificate(&identity))?;
        let mut attempts = 0..1200;
        loop {
            match client.invite(invitation).await {
                Err(ClientError::Unreachable(_)) if attempts.next().is_some() => {
                    tokio::time::sleep(Duration::from_millis(50)).await
                }
                outcome => return Ok(outcome.map(|invited| invited.ticket).map_err(Into::into)),
            }
        }
    }

    /// Until the control plane is shut down from within. A worker's end is only reported.
    pub async fn until_off(&mut self) -> Result<(), Message> {
        let reporter = &self.reporter;
        let follow = async |(name, worker): &mut (String, Session)| {
            if let Err(cause) = worker.until_off().await {
                reporter.warning(Message::verbatim(name).because(cause));
            }
        };
        let workers = async {
            join_all(self.workers.iter_mut().map(follow)).await;
            std::future::pending().await
        };
        tokio::select! {
            outcome = self.control_plane.until_off() => outcome,
            outcome = workers => outcome,
        }
    }

    /// A worker that has crashed before has been reported.
    pub async fn shut_down(&mut self) -> Result<(), Message> {
        let workers = join_all(
            self.workers
                .iter_mut()
                .map(|(_, worker)| worker.shut_down()),
        );
        tokio::join!(self.control_plane.shut_down(), workers).0
    }
}
