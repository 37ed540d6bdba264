//! The proxy that kubectl would use.

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

/// The kubeconfig's own `proxy-url` always applies. One from the environment spares loopback, and
/// the hosts and domains in `NO_PROXY`.
pub fn choose(
    server: &Uri,
    named: Option<&str>,
    from_environment: Option<Uri>,
    no_proxy: &str,
) -> Option<Uri> {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    let exemptions = Matcher::builder().all("http://proxy").no(no_proxy).build();
    let is_exempt = is_loopback || exemptions.intercept(server).is_none();
    let proxy = match named.filter(|named| !named.is_empty()) {
        Some(named) => named.parse().ok()?,
        None => from_environment.filter(|_| !is_exempt)?,
    };
    match proxy.scheme() {
        Some(_) => Some(proxy),
        None => format!("http://{proxy}").parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_environments_proxy_has_exceptions_and_the_kubeconfigs_has_none() {
        for (server, named, expected) in [
            ("https://api.example:6443", None, Some("http://env:3128/")),
            ("https://api.corp.example", None, None),
            ("https://10.1.2.3", None, None),
            ("https://localhost:6443", None, None),
            ("https://[::1]:6443", None, None),
            (
                "https://127.0.0.1",
                Some("socks5://own:1"),
                Some("socks5://own:1/"),
            ),
            (
                "https://corp.example",
                Some("http://own"),
                Some("http://own/"),
            ),
        ] {
            let (url, environment) = (server.parse().unwrap(), "env:3128".parse().ok());
            let proxy = super::choose(&url, named, environment, "corp.example, 10.0.0.0/8");
            assert_eq!(
                proxy.map(|proxy| proxy.to_string()).as_deref(),
                expected,
                "{server}"
            );
        }
    }
}
