//! The controller in the foreground.

use std::net::SocketAddr;

use kubepkg::controller::{self, Options};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// An address to listen on, or none.
#[derive(Clone, Copy)]
pub struct Bind(pub Option<SocketAddr>);

/// Reads `HOST:PORT`, `:PORT` for every interface, or `0` for none.
pub fn bind(text: &str) -> Result<Bind, String> {
    let address = match text.strip_prefix(':') {
        _ if text == "0" => return Ok(Bind(None)),
        Some(port) => format!("0.0.0.0:{port}").parse(),
        None => text.replace("localhost:", "127.0.0.1:").parse(),
    };
    address
        .map(|address| Bind(Some(address)))
        .map_err(|_| "write it like :8080 or 127.0.0.1:8080, or 0 for none".to_owned())
}

pub fn label(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

/// Runs until SIGINT or SIGTERM. Only in a pod are the ports open unasked.
pub async fn run(
    client: kube::Client,
    mut options: Options,
    metrics: Option<Bind>,
    probes: Option<Bind>,
) -> anyhow::Result<()> {
    anyhow::ensure!(
        !kubepkg::Controller::is_built_in(client.clone()).await,
        "this cluster is an appliance, whose node already runs the controller; just use the other commands"
    );
    let in_pod = |port| {
        std::env::var_os("KUBERNETES_SERVICE_HOST").map(|_| SocketAddr::from(([0, 0, 0, 0], port)))
    };
    options.metrics_address = metrics.map_or(in_pod(8080), |Bind(address)| address);
    options.probe_address = probes.map_or(in_pod(8081), |Bind(address)| address);
    let log = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(false)
        .with_target(false);
    let _ = tracing_subscriber::registry()
        .with(log)
        .with(Targets::new().with_target("kubepkg", Level::INFO))
        .try_init();
    Ok(controller::run_until(client, options, shutdown::stop_signal()?).await?)
}
