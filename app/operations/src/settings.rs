//! The site's time zone, authorities, proxy and image policy.

use std::path::PathBuf;

use cluster::Cluster;
use cluster::settings::{ImagePolicy, Setting, Settings, check};
use serde::Serialize;
use url::Url;
use wording::{Context, Message, ensure, message};

use crate::Reporter;

/// The settings in force, with nothing secret in them.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Shown {
    pub time_zone: String,
    /// Whether that is not merely the usual one.
    #[serde(skip)]
    pub is_zone_chosen: bool,
    /// The subject of each authority's certificate.
    pub authorities: Vec<String>,
    /// Without its password. Whoever may not read Secrets sees none.
    pub proxy: Option<String>,
    pub no_proxy: Vec<String>,
    pub image_policy: ImagePolicy,
}

/// What a person has typed. What is absent stays as it is, and what is empty is unset.
#[derive(Default)]
pub struct Change {
    pub time_zone: Option<String>,
    pub authority_files: Option<Vec<PathBuf>>,
    /// With its login, as [`Proxy`] gives it.
    pub proxy: Option<String>,
    pub no_proxy: Option<Vec<String>>,
    pub image_policy: Option<ImagePolicy>,
}

/// A proxy's address as a person may type it where others can see: with no login.
pub struct Proxy(Url);

impl Proxy {
    pub fn parse(text: &str) -> Result<Self, Message> {
        ensure!(!text.contains('@'), "settings-login-in-proxy");
        let url = check::proxy(text.trim()).ok();
        let url = url.and_then(|url| Url::parse(&url).ok());
        url.map(Self).context(|| message!("settings-bad-proxy"))
    }

    /// The setting's value.
    pub fn with_login(mut self, login: Option<(&str, &str)>) -> Result<String, Message> {
        if let Some((user, password)) = login {
            ensure!(!password.is_empty(), "settings-no-proxy-password");
            // The library escapes every other sign.
            let escaped = |part: &str| part.replace('%', "%25");
            let named = self.0.set_username(&escaped(user));
            (named.and_then(|()| self.0.set_password(Some(&escaped(password)))))
                .map_err(|()| message!("settings-bad-proxy"))?;
        }
        Ok(self.0.into())
    }
}

/// Warns of each setting that is stored but cannot be used.
pub async fn show(client: kube::Client, reporter: &dyn Reporter) -> Result<Shown, Message> {
    let stored = Settings::read(&Cluster::new(client, "1sctl")).await?;
    let (settings, faults) = stored.checked();
    crate::warn_of(reporter, &faults);
    let subject = |block: &pem::Pem| {
        let (_, certificate) = x509_parser::parse_x509_certificate(block.contents()).ok()?;
        Some(certificate.subject().to_string())
    };
    let blocks = pem::parse_many(&settings.ca).unwrap_or_default();
    let masked = |proxy: &str| {
        let mut url = Url::parse(proxy).ok()?;
        url.set_password(url.password().map(|_| "***")).ok()?;
        Some(url.into())
    };
    Ok(Shown {
        time_zone: settings.zone().iana_name().unwrap_or_default().to_owned(),
        is_zone_chosen: settings.time_zone.is_some(),
        authorities: blocks.iter().filter_map(subject).collect(),
        proxy: settings.proxy.as_deref().and_then(masked),
        image_policy: settings.image_policy(),
        no_proxy: settings.no_proxy,
    })
}

/// The certificates in these files, as PEM.
pub(crate) fn read_authorities(files: &[PathBuf]) -> Result<String, Message> {
    let read = |file: &PathBuf| {
        check::authorities(&fs_err::read(file)?).context(|| Message::verbatim(file.display()))
    };
    match files.iter().map(read).collect::<Result<String, _>>()? {
        none if none.is_empty() => Ok(none),
        bundle => check::authorities(bundle.as_bytes()),
    }
}

impl Change {
    /// Stores nothing unless every value is right.
    pub async fn apply(self, client: kube::Client) -> Result<(), Message> {
        let unless_empty = |check: fn(&str) -> Result<String, Message>| {
            move |text: String| match text.trim() {
                "" => Ok(String::new()),
                text => check(text),
            }
        };
        let zone = self.time_zone.map(unless_empty(check::time_zone));
        let zone = zone.transpose()?;
        let ca = self.authority_files.as_deref().map(read_authorities);
        let ca = ca.transpose()?;
        let proxy = self.proxy.map(unless_empty(check::proxy)).transpose()?;
        let exceptions = |names: Vec<String>| {
            let names = names.iter().map(|name| name.trim());
            let names = names.filter(|name| !name.is_empty());
            names.map(check::exception).collect::<Result<Vec<_>, _>>()
        };
        let no_proxy = self.no_proxy.map(exceptions).transpose()?;
        let image_policy = self.image_policy.map(|mode| mode.to_string());
        ensure!(
            image_policy.is_none() || kubepkg::Controller::is_built_in(client.clone()).await,
            "settings-not-appliance"
        );

        let cluster = Cluster::new(client, "1sctl");
        let settings = [
            image_policy.as_deref().map(Setting::ImagePolicy),
            zone.as_deref().map(Setting::TimeZone),
            ca.as_deref().map(Setting::Ca),
            no_proxy.as_deref().map(Setting::NoProxy),
            proxy.as_deref().map(Setting::Proxy),
        ];
        for setting in settings.into_iter().flatten() {
            setting.store(&cluster).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_keeps_every_sign() {
        let proxy = Proxy::parse("proxy.test:3128").unwrap();
        let stored = proxy
            .with_login(Some((r"FIRMA\buh", "50%41 @:/я")))
            .unwrap();
        let expected = "http://FIRMA%5Cbuh:50%2541%20%40%3A%2F%D1%8F@proxy.test:3128/";
        assert_eq!(check::proxy(&stored).unwrap(), expected);
    }
}
