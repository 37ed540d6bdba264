//! Finding the cluster the way kubectl does.

mod endpoint;
mod link;
mod proxy;
mod transport;

pub use endpoint::Endpoint;

use std::error::Error;
use std::io;
use std::path::Path;
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use kube::client::AuthError;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError, LoadDataError};
use serde_json::Value;
use wording::{Message, Worded, message};

use crate::error::with_causes;

/// How long the server may be silent, unless a caller has less time.
pub const READ_TIMEOUT: Duration = Duration::from_secs(13);

/// Why there is no client.
#[derive(Debug, thiserror::Error, Worded)]
#[worded("connect")]
pub enum ConnectError {
    NoKubeconfig,
    NoContext { name: String, known: String },
    BadName,
    Kubeconfig(Message),
    Credentials(Message),
    NotInPod(Message),
}

impl From<KubeconfigError> for ConnectError {
    fn from(error: KubeconfigError) -> Self {
        Self::Kubeconfig(describe(&error))
    }
}

impl From<kube::Error> for ConnectError {
    fn from(error: kube::Error) -> Self {
        Self::Credentials(match error {
            kube::Error::RustlsTls(_) => {
                message!("kubeconfig-bad-certificate", words = with_causes(&error))
            }
            _ => describe(&error),
        })
    }
}

/// The usual faults of a kubeconfig have Russian words. English keeps kube's own.
fn describe(error: &(dyn Error + 'static)) -> Message {
    let words = with_causes(error);
    let unread = |cause: &io::Error, file: &Path| message!("kubeconfig-unread", words, file, cause);
    let known = crate::error::chain(error).find_map(|link| {
        Some(
            match (
                link.downcast_ref(),
                link.downcast_ref(),
                link.downcast_ref(),
            ) {
                (Some(KubeconfigError::ReadConfig(cause, file)), ..)
                | (_, Some(LoadDataError::ReadFile(cause, file)), _)
                | (.., Some(AuthError::ReadTokenFile(cause, file))) => unread(cause, file),
                (Some(KubeconfigError::CurrentContextNotSet), ..) => {
                    message!("kubeconfig-no-context", words)
                }
                (Some(KubeconfigError::LoadContext(name)), ..) => {
                    message!("kubeconfig-lacks-context", words, name)
                }
                (Some(KubeconfigError::Parse(cause)), ..) => {
                    let line = cause.location().map_or(1, |place| place.line());
                    message!("kubeconfig-malformed", words, line)
                }
                (Some(KubeconfigError::ParseCertificates(_)), ..)
                | (_, Some(LoadDataError::DecodeBase64(_)), _) => {
                    message!("kubeconfig-bad-certificate", words)
                }
                (.., Some(AuthError::AuthExecStart(cause))) => {
                    message!("kubeconfig-no-plugin", words, cause)
                }
                _ => return None,
            },
        )
    });
    known.unwrap_or(words)
}

/// Whom to act as, instead of the kubeconfig's own user.
#[derive(Debug, Clone, Copy)]
pub struct Impersonation<'a> {
    pub user: &'a str,
    pub groups: &'a [String],
}

/// What a person has chosen.
#[derive(Debug, Clone, Copy)]
pub struct Options<'a> {
    pub kubeconfig: Option<&'a Path>,
    pub context: Option<&'a str>,
    pub acting_as: Option<Impersonation<'a>>,
    /// How long the server may be silent.
    pub read_timeout: Duration,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            kubeconfig: None,
            context: None,
            acting_as: None,
            read_timeout: READ_TIMEOUT,
        }
    }
}

/// A client for one of our own services, from a kubeconfig that we wrote. It waits for the server
/// as long as that takes.
pub async fn for_service(kubeconfig: &Path) -> Result<kube::Client, ConnectError> {
    Ok(config(Some(kubeconfig), None).await?.try_into()?)
}

/// The same with the account of the pod that this runs in.
pub fn in_pod() -> Result<kube::Client, ConnectError> {
    let config = kube::Config::incluster();
    let config = config.map_err(|cause| ConnectError::NotInPod(with_causes(&cause)))?;
    Ok(config.try_into()?)
}

/// A client from the chosen kubeconfig, else from the files in `KUBECONFIG`, else from
/// `~/.kube/config`, else from the pod that this runs in. Nothing is sent yet. `warn` is given each
/// of the server's warnings once.
pub async fn client(
    options: Options<'_>,
    warn: impl Fn(&str) + Send + Sync + 'static,
) -> Result<kube::Client, ConnectError> {
    let config = config(options.kubeconfig, options.context).await?;
    client_with(config, options, warn)
}

/// The same from a kubeconfig that is in no file. The server's warnings are dropped.
pub async fn issued(kubeconfig: &Value) -> Result<(kube::Client, Endpoint), ConnectError> {
    let config = config_in(Kubeconfig::from_yaml(&kubeconfig.to_string())?, None).await?;
    let endpoint = Endpoint::of(config.clone());
    Ok((client_with(config, Options::default(), |_| {})?, endpoint))
}

fn client_with(
    mut config: kube::Config,
    options: Options<'_>,
    warn: impl Fn(&str) + Send + Sync + 'static,
) -> Result<kube::Client, ConnectError> {
    let identity = &mut config.auth_info;
    if options.acting_as.is_some() {
        (identity.impersonate_uid, identity.impersonate_user_extra) = (None, None);
    }
    // kube's own fields take only ASCII, and people here have Russian names.
    let user = identity.impersonate.take().filter(|user| !user.is_empty());
    let groups = &identity.impersonate_groups.take().unwrap_or_default();
    let own = user.as_deref().map(|user| Impersonation { user, groups });
    if let Some(Impersonation { user, groups }) = options.acting_as.or(own) {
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
    Ok(link::client(config, options.read_timeout, Box::new(warn))?)
}

/// The cluster that [`client`] would reach.
pub async fn endpoint(options: Options<'_>) -> Result<Endpoint, ConnectError> {
    Ok(Endpoint::of(
        config(options.kubeconfig, options.context).await?,
    ))
}

/// All that the kubeconfig's files hold, if there are any.
pub fn read_kubeconfig(kubeconfig: Option<&Path>) -> Result<Option<Kubeconfig>, ConnectError> {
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
        return Ok(None);
    }
    let mut merged = Kubeconfig::default();
    for file in files {
        merged = merged.merge(Kubeconfig::read_from(file)?)?;
    }
    Ok(Some(merged))
}

async fn config(
    kubeconfig: Option<&Path>,
    context: Option<&str>,
) -> Result<kube::Config, ConnectError> {
    match read_kubeconfig(kubeconfig)? {
        Some(merged) => config_in(merged, context).await,
        None => kube::Config::incluster().map_err(|_| ConnectError::NoKubeconfig),
    }
}

async fn config_in(
    merged: Kubeconfig,
    context: Option<&str>,
) -> Result<kube::Config, ConnectError> {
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
