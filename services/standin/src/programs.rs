//! `ragent`, `ras` and `rac`.

use std::io::Write;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::administration;
use crate::agent::Agent;
use crate::database::{Database, WRONG_LOGIN};
use crate::options::{BadOption, Options};
use crate::registry::{Registry, Server, Settings};
use crate::sessions::Cluster;
use crate::wire::{self, Call};

async fn answer(agent: &Agent, call: &Call) -> anyhow::Result<Value> {
    let place = |name: &str| anyhow::Ok(agent.cluster().registry.infobase_named(name)?.place());
    Ok(match call {
        Call::Administer(words) => administration::run(agent, words).await?.into(),
        Call::Attach => Value::Null,
        Call::Locate { infobase } => json!(place(infobase)?),
        Call::Open(login) => {
            let database = Database::open(&place(&login.infobase)?, false).await?;
            let admitted = database.admits(&login.user, &login.password).await?;
            ensure!(admitted, WRONG_LOGIN);
            json!(agent.cluster().open(login)?)
        }
        Call::Touch { infobase, session } => json!(agent.cluster().touch(infobase, *session)?),
        Call::Close { infobase, session } => json!(agent.cluster().close(infobase, *session)?),
    })
}

async fn attend(agent: Agent, mut stream: TcpStream) -> anyhow::Result<()> {
    let call = wire::receive(&mut stream).await?;
    reply(&mut stream, answer(&agent, &call).await).await?;
    if matches!(call, Call::Attach) {
        let _ = stream.read(&mut [0]).await;
    }
    Ok(())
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
        crate::VERSION
    );
    let serve = |stream| attend(agent.clone(), stream);
    tokio::try_join!(wire::serve(own, serve), wire::serve(manager, serve)).map(drop)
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
