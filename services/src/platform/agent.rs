//! `ragent`, `ras` and `rac`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use super::administration;
use super::database::{Database, WRONG_LOGIN};
use super::options::{BadOption, Options};
use super::registry::{Registry, Server, Settings};
use super::sessions::Cluster;
use super::wire::{self, Call};

#[derive(Clone)]
pub struct Agent {
    cluster: Arc<Mutex<Cluster>>,
    file: PathBuf,
}

impl Agent {
    pub fn new(cluster: Cluster, file: PathBuf) -> Self {
        let cluster = Arc::new(Mutex::new(cluster));
        Self { cluster, file }
    }

    /// The cluster as it is now.
    pub fn cluster(&self) -> MutexGuard<'_, Cluster> {
        let mut cluster = self.cluster.lock().unwrap_or_else(PoisonError::into_inner);
        cluster.advance(Timestamp::now());
        cluster
    }

    /// A change takes effect only once it is on disk.
    pub fn change(
        &self,
        change: impl FnOnce(&mut Registry) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut cluster = self.cluster();
        let mut registry = cluster.registry.clone();
        change(&mut registry)?;
        registry.write(&self.file)?;
        cluster.registry = registry;
        Ok(())
    }

    /// Gives a working server a process for as long as a connection to its agent stands. A slow
    /// agent is thus never taken for a dead one.
    pub fn follow(&self, server: &Server, mut link: Option<TcpStream>) {
        let (agent, id, address) = (self.clone(), server.id, server.address());
        if link.is_some() {
            agent.cluster().start_process(id);
        }
        tokio::spawn(async move {
            loop {
                if let Some(mut link) = link.take() {
                    let _ = link.read(&mut [0]).await;
                    (agent.cluster()).stop_server(id, "Рабочий процесс завершился аварийно");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
                let attached = wire::begin::<()>(&address, &Call::Attach).await;
                if agent.cluster().registry.server(id).is_err() {
                    return;
                }
                match attached {
                    Ok(((), stream)) => {
                        agent.cluster().start_process(id);
                        link = Some(stream);
                    }
                    Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
                }
            }
        });
    }

    async fn answer(&self, call: &Call) -> anyhow::Result<Value> {
        let place = |name: &str| anyhow::Ok(self.cluster().registry.infobase_named(name)?.place());
        Ok(match call {
            Call::Administer(words) => administration::run(self, words).await?.into(),
            Call::Attach => Value::Null,
            Call::Locate { infobase } => json!(place(infobase)?),
            Call::Open(login) => {
                let database = Database::open(&place(&login.infobase)?, false).await?;
                let admitted = database.admits(&login.user, &login.password).await?;
                ensure!(admitted, WRONG_LOGIN);
                json!(self.cluster().open(login)?)
            }
            Call::Touch { infobase, session } => json!(self.cluster().touch(infobase, *session)?),
            Call::Close { infobase, session } => json!(self.cluster().close(infobase, *session)?),
        })
    }

    pub async fn attend(self, mut stream: TcpStream) -> anyhow::Result<()> {
        let call = wire::receive(&mut stream).await?;
        reply(&mut stream, self.answer(&call).await).await?;
        if matches!(call, Call::Attach) {
            let _ = stream.read(&mut [0]).await;
        }
        Ok(())
    }
}

async fn reply(stream: &mut TcpStream, answer: anyhow::Result<Value>) -> anyhow::Result<()> {
    wire::send(stream, &answer.map_err(|error| format!("{error:#}"))).await
}

pub async fn ragent(words: &[String]) -> anyhow::Result<()> {
    let mut options = Options::short(words, &["debug"]);
    let port = options.optional("port")?.unwrap_or(1540);
    let cluster_port = options.optional("regport")?.unwrap_or(1541);
    let range = options.optional("range")?.unwrap_or("1560:1591".to_owned());
    let home = std::env::home_dir().unwrap_or_default();
    let folder = (options.optional("d")?).unwrap_or(home.join(".1cv8/1C/1cv8"));
    for unused in ["seclev", "pingPeriod", "pingTimeout"] {
        options.optional::<u32>(unused)?;
    }
    options.flag("debug");
    options.finish()?;
    let licences = std::env::var("ZAGLUSHKA_LICENZIJ").ok();
    let licences = (licences.map(|count| count.parse()).transpose())
        .context("В ZAGLUSHKA_LICENZIJ должно быть число сеансов")?;
    let host = std::env::var("ONEC_HOSTNAME")
        .unwrap_or_else(|_| rustix::system::uname().nodename().to_string_lossy().into());

    let file = folder.join("1CV8Clst.json");
    let registry = Registry::read(&file)?.unwrap_or_else(|| {
        let settings = [
            ("name", "Центральный сервер"),
            ("using", "main"),
            ("port-range", &range),
            ("cluster-port", &cluster_port.to_string()),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
        Registry::new(Server::new(host, port, Settings::from(settings)))
    });
    registry.write(&file)?;
    let (workers, licences) = (registry.servers[1..].to_vec(), licences.filter(|n| *n > 0));
    let cluster = Cluster::new(registry, cluster_port, licences, Timestamp::now());
    let agent = Agent::new(cluster, file);
    for worker in &workers {
        agent.follow(worker, None);
    }
    let (manager, own) = (wire::listen(cluster_port).await?, wire::listen(port).await?);
    println!(
        "1C:Enterprise 8.3 (x86-64) ({}) Server Agent started. Это заглушка, а не платформа.",
        super::VERSION
    );
    let attend = |stream| agent.clone().attend(stream);
    tokio::try_join!(wire::serve(own, attend), wire::serve(manager, attend)).map(drop)
}

pub async fn ras(words: &[String]) -> anyhow::Result<()> {
    let mut options = Options::long(words);
    let port = options.optional("port")?.unwrap_or(1545);
    let agent = match std::mem::take(&mut options.words).as_slice() {
        [mode] if mode == "cluster" => "localhost:1540".to_owned(),
        [mode, agent] if mode == "cluster" => wire::with_port(agent, 1540),
        other => return Err(BadOption(other.join(" ")).into()),
    };
    options.finish()?;
    let pass_on = |mut stream| {
        let agent = agent.clone();
        async move {
            let call = wire::receive(&mut stream).await?;
            reply(&mut stream, wire::call(&agent, &call).await).await
        }
    };
    wire::serve(wire::listen(port).await?, pass_on).await
}

pub async fn rac(words: &[String]) -> anyhow::Result<()> {
    const KEYWORDS: &str = "cluster server process session rule infobase summary \
                            list info insert update remove terminate apply create drop";
    let is_address = |word: &String| {
        !word.starts_with('-') && !KEYWORDS.split(' ').any(|keyword| keyword == word)
    };
    let (address, words) = match words {
        [first, rest @ ..] if is_address(first) => (first.as_str(), rest),
        [rest @ .., last] if is_address(last) && rest.len() > 1 => (last.as_str(), rest),
        all => ("localhost", all),
    };
    let call = Call::Administer(words.to_vec());
    let output: String = wire::call(&wire::with_port(address, 1545), &call).await?;
    Ok(std::io::stdout().write_all(output.as_bytes())?)
}
