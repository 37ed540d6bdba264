//! Finding the cluster the way kubectl does.

mod link;
mod proxy;

use std::path::Path;
use std::time::Duration;

use clap::{ArgMatches, Args, Command, FromArgMatches};
use http::{HeaderName, HeaderValue};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kubepkg::api::GoDuration;
use wording::Language;

/// How long the server may be silent: 13 s, or less if the command has a shorter `--timeout`.
/// It is no flag of its own. Flattened before a subcommand, it reads that subcommand's.
#[derive(Clone, Copy)]
pub struct Patience(Duration);

impl Default for Patience {
    fn default() -> Self {
        Self(Duration::from_secs(13))
    }
}

impl FromArgMatches for Patience {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let commands = std::iter::successors(Some(matches), |outer| Some(outer.subcommand()?.1));
        let given =
            commands.filter_map(|command| command.try_get_one::<GoDuration>("timeout").ok()?);
        Ok(Self(
            given
                .map(|timeout| timeout.0)
                .fold(Self::default().0, Duration::min),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

impl Args for Patience {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

/// Why there is no client. Each program words it in its own language.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error(
        "there is no kubeconfig; set KUBECONFIG, pass --kubeconfig, or start a cluster with `1sctl demo`"
    )]
    NoKubeconfig,
    #[error("the kubeconfig has no context {name:?}; it has: {known}")]
    NoContext { name: String, known: String },
    #[error("--as and --as-group each need a name, on one line")]
    BadName,
    #[error("the kubeconfig cannot be used")]
    Kubeconfig(#[from] KubeconfigError),
    #[error("the kubeconfig's credentials cannot be used")]
    Credentials(#[from] kube::Error),
}

/// Whom to act as, instead of the kubeconfig's own user.
#[derive(Debug, Clone, Copy)]
pub struct Impersonation<'a> {
    pub user: &'a str,
    pub groups: &'a [String],
}

/// A client from `kubeconfig`, else from the files in `KUBECONFIG`, else from `~/.kube/config`,
/// else from the pod that this runs in. Nothing is sent yet.
pub async fn client(
    kubeconfig: Option<&Path>,
    context: Option<&str>,
    acting_as: Option<Impersonation<'_>>,
    Patience(patience): Patience,
    language: Language,
) -> Result<kube::Client, ConnectError> {
    let mut config = config(kubeconfig, context).await?;
    if let Some(Impersonation { user, groups }) = acting_as {
        let identity = &mut config.auth_info;
        (identity.impersonate, identity.impersonate_groups) = (None, None);
        (identity.impersonate_uid, identity.impersonate_user_extra) = (None, None);
        // kube's own fields take only ASCII, and people here have Russian names.
        let groups = groups.iter().map(|group| ("impersonate-group", &**group));
        for (header, name) in [("impersonate-user", user)].into_iter().chain(groups) {
            let value = HeaderValue::from_bytes(name.as_bytes()).ok();
            // The API would take a blank name for none, and act as the caller.
            let value = value.filter(|_| !name.trim().is_empty());
            let header = HeaderName::from_static(header);
            config
                .headers
                .push((header, value.ok_or(ConnectError::BadName)?));
        }
    }
    Ok(link::client(config, patience, language)?)
}

async fn config(
    kubeconfig: Option<&Path>,
    context: Option<&str>,
) -> Result<kube::Config, ConnectError> {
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
        return kube::Config::incluster().map_err(|_| ConnectError::NoKubeconfig);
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
    let named = proxy_url(&merged, context);
    let mut config = kube::Config::from_custom_kubeconfig(merged, &options).await?;
    let mut no_proxy = ["NO_PROXY", "no_proxy"].into_iter().flat_map(std::env::var);
    let no_proxy = no_proxy.find(|list| !list.is_empty()).unwrap_or_default();
    config.proxy_url = proxy::choose(
        &config.cluster_url,
        named.as_deref(),
        config.proxy_url,
        &no_proxy,
    );
    Ok(config)
}

fn proxy_url(kubeconfig: &Kubeconfig, context: Option<&str>) -> Option<String> {
    let name = context.or(kubeconfig.current_context.as_deref())?;
    let context = kubeconfig.contexts.iter().find(|one| one.name == name)?;
    let name = &context.context.as_ref()?.cluster;
    let cluster = kubeconfig.clusters.iter().find(|one| one.name == *name)?;
    cluster.cluster.as_ref()?.proxy_url.clone()
}
