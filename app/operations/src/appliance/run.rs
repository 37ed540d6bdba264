//! Running a node, from power-on to a clean shutdown.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use launcher::{Launch, Running};
use protocol::Event;
use wording::{Context, Message, Worded, ensure, message};

use crate::Reporter;

/// After so long with no news, the user is told what the packages wait for.
const QUIET: Duration = Duration::from_secs(15);
/// How long a node may take to shut down.
const SHUTDOWN: Duration = Duration::from_secs(180);

/// A node whose events are reported while one of these methods is awaited. Each can be cancelled.
/// Dropping it cuts the node's power.
pub struct Session {
    node: Running,
    reporter: Arc<dyn Reporter>,
    pub(super) started: Instant,
    /// What each package that is not ready waits for.
    waiting: BTreeMap<String, Message>,
    /// The same, as last reported.
    explained: BTreeMap<String, Message>,
    /// All that it has ordered.
    ordered: BTreeSet<String>,
    /// What its reports begin with, if it is a worker.
    pub(super) name: Option<String>,
}

impl Session {
    /// Powers the node on. A VM lives no longer than the thread that polls this.
    pub async fn start(launch: &Launch, reporter: Arc<dyn Reporter>) -> Result<Self, Message> {
        let started = Instant::now();
        let node = launch.start().await?;
        reporter.progress(message!("run-powered-on", state = node.state()));
        if node.is_emulated() {
            reporter.progress(message!("run-emulated"));
        }
        Ok(Self {
            node,
            reporter,
            started,
            waiting: BTreeMap::new(),
            explained: BTreeMap::new(),
            ordered: BTreeSet::new(),
            name: None,
        })
    }

    pub fn node(&self) -> &Running {
        &self.node
    }

    /// Nothing for a node that buys none, or that has another administrator.
    pub async fn packages(&self) -> Result<Vec<kubepkg::Row>, Message> {
        let Some(file) = self.node.kubeconfig().filter(|_| !self.ordered.is_empty()) else {
            return Ok(Vec::new());
        };
        let options = cluster::connect::Options {
            kubeconfig: Some(&file),
            ..Default::default()
        };
        let client = crate::connect::configured(options, self.reporter.clone()).await?;
        let manager = kubepkg::Manager::find(client, None).await?;
        Ok(manager.list().await?)
    }

    /// Until the node has filled its order. A package that was bought by hand may have failed.
    pub async fn until_ready(&mut self) -> Result<(), Message> {
        while self.next().await?.context(|| self.unfinished())? != Event::Ready {}
        Ok(())
    }

    /// Until its own API has been started.
    pub(super) async fn until_api(&mut self) -> Result<(), Message> {
        while !matches!(
            self.next().await?.context(|| self.unfinished())?,
            Event::Started { .. }
        ) {}
        Ok(())
    }

    /// Until it is shut down from within.
    pub async fn until_off(&mut self) -> Result<(), Message> {
        while self.next().await?.is_some() {}
        Ok(())
    }

    pub fn has_bought(&self, package: &str) -> bool {
        self.ordered.contains(package) && !self.waiting.contains_key(package)
    }

    /// Fails unless every package is ready.
    pub fn check_bought(&self) -> Result<(), Message> {
        self.waiting
            .is_empty()
            .then_some(())
            .context(|| self.unfinished())
    }

    /// What the node has yet to buy.
    pub fn unfinished(&self) -> Message {
        let causes = self
            .waiting
            .iter()
            .map(|(name, cause)| Message::verbatim(name).because(cause));
        message!(
            "run-unfinished",
            console = self.node.state().join("console.log"),
            causes = crate::node::indented(causes)
        )
    }

    /// Presses the power button until the node is off.
    pub async fn shut_down(&mut self) -> Result<(), Message> {
        let (mut presses, began) = (
            tokio::time::interval(Duration::from_secs(1)),
            Instant::now(),
        );
        while self.node.can_shut_down() {
            ensure!(began.elapsed() < SHUTDOWN, "run-power-cut");
            tokio::select! {
                _ = presses.tick() => self.node.press_power_button().await,
                event = self.next() => if event?.is_none() {
                    break;
                },
            }
        }
        Ok(())
    }

    async fn next(&mut self) -> Result<Option<Event>, Message> {
        loop {
            match tokio::time::timeout(QUIET, self.node.next()).await {
                Ok(event) => {
                    let event = event?;
                    event.iter().try_for_each(|event| self.report(event))?;
                    return Ok(event);
                }
                Err(_) => self.explain_the_wait(),
            }
        }
    }

    fn explain_the_wait(&mut self) {
        for (package, cause) in self.waiting.clone() {
            if self
                .explained
                .insert(package.clone(), cause.clone())
                .as_ref()
                != Some(&cause)
            {
                self.say(Event::Waiting { package, cause }.message());
            }
        }
    }

    fn say(&self, text: Message) {
        let text = self
            .name
            .iter()
            .fold(text, |text, name| Message::verbatim(name).because(text));
        let seconds = format!("{:4}", self.started.elapsed().as_secs());
        self.reporter.progress(message!("run-timed", seconds, text));
    }

    fn report(&mut self, event: &Event) -> Result<(), Message> {
        let text = match event {
            Event::Failed { .. } => return Err(event.message()),
            Event::Started { service } if service == "kube-apiserver" => {
                message!("run-api-starting")
            }
            Event::Started { .. }
            | Event::Authority { .. }
            | Event::Administrator { .. }
            | Event::Clock { .. }
            | Event::Ready => return Ok(()),
            Event::ApiReady => match self.node.kubeconfig() {
                Some(file) => message!("run-api-ready", file),
                None => message!("run-api-foreign"),
            },
            Event::Waiting { package, cause } => {
                self.ordered.insert(package.clone());
                // A cause is shown only if it lasts; the console has them all.
                if self
                    .waiting
                    .insert(package.clone(), cause.clone())
                    .is_some()
                {
                    return Ok(());
                }
                message!("run-ordered", package)
            }
            Event::Bought { package } | Event::Removed { package } => {
                match event {
                    Event::Bought { .. } => self.ordered.insert(package.clone()),
                    _ => self.ordered.remove(package),
                };
                self.waiting.remove(package);
                event.message()
            }
            _ => event.message(),
        };
        self.say(text);
        Ok(())
    }
}
