//! Where a cluster is and how it is recognised, for somebody else's kubeconfig.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use url::{Host, Url};

/// It is written as a kubeconfig's `cluster`, and has nothing secret.
#[derive(Clone, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Endpoint {
    pub server: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    certificate_authority_data: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tls_server_name: Option<String>,
}

impl Endpoint {
    pub(super) fn of(config: kube::Config) -> Self {
        let bundle = |certificates: Vec<Vec<u8>>| {
            let blocks = certificates.into_iter();
            let blocks = Vec::from_iter(blocks.map(|der| pem::Pem::new("CERTIFICATE", der)));
            BASE64_STANDARD.encode(pem::encode_many(&blocks))
        };
        let server = config.cluster_url.to_string();
        Self {
            server: server.trim_end_matches('/').to_owned(),
            certificate_authority_data: config.root_cert.map(bundle),
            tls_server_name: config.tls_server_name,
        }
    }

    fn host(&self) -> Option<Host> {
        Some(Url::parse(&self.server).ok()?.host()?.to_owned())
    }

    /// Names another way to the same server, whose certificate is still checked by the old name.
    pub fn reach_at(&mut self, server: &Url) {
        let old = (self.host()).map(|host| host.to_string().replace(['[', ']'], ""));
        self.tls_server_name = self.tls_server_name.take().or(old);
        server
            .as_str()
            .trim_end_matches('/')
            .clone_into(&mut self.server);
    }

    pub fn is_loopback(&self) -> bool {
        self.host().is_some_and(|host| match host {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        })
    }
}
