//! Choosing the cluster that an operation is for.

use std::path::PathBuf;
use std::sync::Arc;

use cluster::connect::{self, ConnectError, Endpoint, Options};
use wording::{Message, bail, ensure, message};

use crate::Reporter;

/// The cluster of the kubeconfig. `reporter` hears the server's warnings.
pub async fn configured(
    options: Options<'_>,
    reporter: Arc<dyn Reporter>,
) -> Result<kube::Client, ConnectError> {
    connect::client(options, move |words| {
        reporter.warning(Message::quote(words))
    })
    .await
}

/// The same or, for one who has no kubeconfig, the only node that they run on this machine.
pub async fn configured_or_local(
    options: Options<'_>,
    reporter: Arc<dyn Reporter>,
) -> Result<kube::Client, Message> {
    // A `KUBECONFIG` that names a missing file still means some other cluster.
    let is_named = std::env::var_os("KUBECONFIG").is_some_and(|list| !list.is_empty());
    match configured(options, reporter.clone()).await {
        Err(ConnectError::NoKubeconfig) if !is_named => {}
        outcome => return Ok(outcome?),
    }
    match &local_nodes()[..] {
        [] => Err(ConnectError::NoKubeconfig.into()),
        [(state, file)] => {
            ensure!(file.is_file(), "connect-local-unready", state);
            reporter.notice(message!("connect-local", state));
            let kubeconfig = Some(file.as_path());
            Ok(configured(
                Options {
                    kubeconfig,
                    ..options
                },
                reporter,
            )
            .await?)
        }
        all => {
            let flags = all
                .iter()
                .map(|(_, file)| format!("--kubeconfig {}", file.display()));
            bail!("connect-several", flags = Message::join(flags, "\n  "))
        }
    }
}

/// The cluster that [`configured_or_local`] has found.
pub async fn endpoint(options: Options<'_>) -> Result<Endpoint, ConnectError> {
    match (connect::endpoint(options).await, &local_nodes()[..]) {
        (Err(ConnectError::NoKubeconfig), [(_, file)]) => {
            let mut local = options;
            local.kubeconfig = Some(file);
            connect::endpoint(local).await
        }
        (outcome, _) => outcome,
    }
}

/// The state folder and the kubeconfig of each node that runs here.
fn local_nodes() -> Vec<(String, PathBuf)> {
    let all = protocol::LocalNode::all().into_iter();
    all.map(|node| {
        (
            node.state.clone(),
            PathBuf::from(node.state).join("kubeconfig"),
        )
    })
    .collect()
}
