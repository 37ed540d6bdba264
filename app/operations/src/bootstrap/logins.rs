//! Which logins a cluster is given. Packages get only those of `--pull-config`: the
//! administrator's own may be able to push, and anyone who can read a namespace would have it.

use std::path::Path;

use kubepkg::Logins;
use pricelist::fetch::{Credentials, Login};
use wording::{Message, bail, ensure, message};

use super::Bootstrap;
use crate::Reporter;

const DOCKER_CONFIG: &str = r#"{"auths": {"HOST": {"username": "…", "password": "…"}}}"#;

impl Bootstrap {
    /// The cluster's logins with the new ones. The controller pulls from `hosts`.
    pub(super) async fn logins(
        &self,
        client: kube::Client,
        hosts: &[&str],
        reporter: &dyn Reporter,
    ) -> Result<Logins, Message> {
        let mut logins = Logins::stored(client).await?;
        if let Some(file) = &self.pull_config {
            self.add_for_pulling(&mut logins, file, hosts)?;
        }
        for host in hosts {
            let place = self
                .registry
                .as_deref()
                .map(|place| place.trim_start_matches("oci://"));
            let place = place.filter(|place| place.split('/').next() == Some(host));
            let own = self.fetcher.login(place.unwrap_or(host)).await;
            match (own, logins.for_pulling(host)) {
                (Some(Login::Password { user, password }), None) => {
                    logins.add_own(host, &user, &password);
                    reporter.notice(message!("bootstrap-no-pull-login", host));
                }
                (Some(Login::Password { user, .. }), Some((puller, _))) if user == puller => {
                    reporter.warning(message!("bootstrap-shared-login", host, user))
                }
                (Some(_), None) => bail!("bootstrap-no-password", host),
                _ => {}
            }
        }
        Ok(logins)
    }

    fn add_for_pulling(
        &self,
        logins: &mut Logins,
        file: &Path,
        hosts: &[&str],
    ) -> Result<(), Message> {
        fs_err::metadata(file)?;
        let given = Credentials::default().with_config_file(file);
        let mut named = given.hosts()?;
        named.extend(hosts.iter().map(|host| (*host).to_owned()));
        let mut any = false;
        for host in &named {
            let found = given.find(host);
            match (found.logins.first(), found.trouble) {
                (Some(Login::Password { user, password }), _) => {
                    logins.add_for_pulling(host, user, password);
                    any = true;
                }
                (Some(_), _) => bail!("bootstrap-no-password", host),
                (None, Some(cause)) => return Err(cause),
                (None, None) => {}
            }
        }
        ensure!(
            any,
            "bootstrap-empty-pull-config",
            file,
            example = DOCKER_CONFIG
        );
        Ok(())
    }
}
