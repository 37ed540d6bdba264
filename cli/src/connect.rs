//! Finding the cluster the way kubectl does.

use std::path::Path;

use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

/// Why there is no client. Each program words it in its own language.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error(
        "there is no kubeconfig; set KUBECONFIG, pass --kubeconfig, or start a cluster with `1sctl demo`"
    )]
    NoKubeconfig,
    #[error("the kubeconfig has no context {name:?}; it has: {known}")]
    NoContext { name: String, known: String },
    #[error("the kubeconfig cannot be used")]
    Kubeconfig(#[from] KubeconfigError),
    #[error("the kubeconfig's credentials cannot be used")]
    Credentials(#[from] kube::Error),
}

/// A client from `kubeconfig`, else from the files in `KUBECONFIG`, else from `~/.kube/config`,
/// else from the pod that this runs in. Nothing is sent yet.
pub async fn client(
    kubeconfig: Option<&Path>,
    context: Option<&str>,
) -> Result<kube::Client, ConnectError> {
    let files = match (kubeconfig, std::env::var_os("KUBECONFIG")) {
        (Some(file), _) => vec![file.to_owned()],
        (None, Some(list)) if !list.is_empty() => {
            Vec::from_iter(std::env::split_paths(&list).filter(|file| file.is_file()))
        }
        (None, _) => {
            let default = std::env::home_dir().map(|home| home.join(".kube/config"));
            Vec::from_iter(default.filter(|file| file.is_file()))
        }
    };
    if files.is_empty() {
        let config = kube::Config::incluster().map_err(|_| ConnectError::NoKubeconfig)?;
        return Ok(config.try_into()?);
    }
    let mut merged = Kubeconfig::default();
    for file in files {
        merged = merged.merge(Kubeconfig::read_from(file)?)?;
    }
    let known = Vec::from_iter(merged.contexts.iter().map(|context| context.name.as_str()));
    if let Some(name) = context.filter(|name| !known.contains(name)) {
        return Err(ConnectError::NoContext {
            name: name.to_owned(),
            known: known.join(", "),
        });
    }
    let options = KubeConfigOptions {
        context: context.map(str::to_owned),
        ..KubeConfigOptions::default()
    };
    let config = kube::Config::from_custom_kubeconfig(merged, &options).await?;
    Ok(config.try_into()?)
}
