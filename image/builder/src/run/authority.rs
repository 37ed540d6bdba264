//! Getting the node's certificate authority when only its fingerprint is known.

use std::net::{Ipv4Addr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use components::tls_provider as provider;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, Error, SignatureScheme};

/// The authority's PEM certificate, from the chain of the server on loopback `port`. The server
/// is verified in full against it.
pub fn fetch(port: u16, fingerprint: &str) -> anyhow::Result<String> {
    let pinned = Arc::new(Pinned {
        fingerprint: fingerprint.to_owned(),
        algorithms: provider().signature_verification_algorithms,
    });
    let config = rustls::ClientConfig::builder_with_provider(provider());
    let config = config.with_safe_default_protocol_versions()?.dangerous();
    let config = config
        .with_custom_certificate_verifier(pinned.clone())
        .with_no_client_auth();
    let mut tls = rustls::ClientConnection::new(Arc::new(config), "kubernetes".try_into()?)?;
    let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    socket.set_read_timeout(Some(Duration::from_secs(120)))?;
    while tls.is_handshaking() {
        tls.complete_io(&mut socket)?;
    }
    let der = pinned.find(tls.peer_certificates().unwrap_or_default())?;
    let form = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    Ok(pem::encode_config(
        &pem::Pem::new("CERTIFICATE", der.to_vec()),
        form,
    ))
}

#[derive(Debug)]
struct Pinned {
    fingerprint: String,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Pinned {
    fn find<'a>(&self, chain: &'a [CertificateDer<'a>]) -> Result<&'a CertificateDer<'a>, Error> {
        let found = chain
            .iter()
            .find(|der| node::pki::fingerprint(der) == self.fingerprint);
        found.ok_or(CertificateError::UnknownIssuer.into())
    }
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        server: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(self.find(chain)?.clone())?;
        let usual =
            WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider()).build();
        let usual = usual.map_err(|error| Error::General(error.to_string()))?;
        usual.verify_server_cert(server, &[], name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        rustls::crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        rustls::crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use node::pki::Authority;
    use rustls::pki_types::PrivateKeyDer;
    use rustls::pki_types::pem::PemObject;

    use super::*;

    /// Answers one handshake with a certificate from `issuer`, followed by that of `shown`.
    fn serve(issuer: &Authority, shown: &Authority) -> u16 {
        let identity = issuer.server(vec!["kubernetes".to_owned()]).unwrap();
        let chain = [&identity.certificate, shown.certificate()];
        let chain = chain.map(|pem| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap());
        let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
        let config = rustls::ServerConfig::builder_with_provider(provider());
        let config = config
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth();
        let config = Arc::new(config.with_single_cert(chain.to_vec(), key).unwrap());
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || {
            let mut tls = rustls::ServerConnection::new(config).unwrap();
            tls.complete_io(&mut listener.accept().unwrap().0)
        });
        port
    }

    #[test]
    fn only_a_server_under_the_authority_on_the_console_is_believed() {
        let dir = tempfile::tempdir().unwrap();
        let [real, other] =
            ["a", "b"].map(|file| Authority::open(&dir.path().join(file), "CA").unwrap());
        let ask = |issuer, shown| fetch(serve(issuer, shown), &real.fingerprint());
        assert_eq!(ask(&real, &real).unwrap(), real.certificate());
        for shown in [&other, &real] {
            let error = ask(&other, shown).unwrap_err().to_string();
            assert!(error.contains("invalid peer certificate"), "{error}");
        }
    }
}
