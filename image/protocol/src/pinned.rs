//! Verifying a node when only the fingerprint of its certificate authority is known.

use std::sync::Arc;

use components::tls_provider as provider;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WantsClientCert, WebPkiServerVerifier};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, Error, SignatureScheme};

/// Takes the authority from the server's own chain, and verifies the server in full against it.
#[derive(Debug, Clone)]
pub struct Pinned {
    fingerprints: Vec<String>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Pinned {
    /// The fewest hexadecimal digits of a fingerprint that are believed: 96 bits.
    pub const FEWEST_DIGITS: usize = 24;

    /// Believes an authority whose fingerprint begins with any of these.
    pub fn new(mut fingerprints: Vec<String>) -> Self {
        fingerprints.retain(|start| start.len() >= "sha256:".len() + Self::FEWEST_DIGITS);
        Self {
            fingerprints,
            algorithms: provider().signature_verification_algorithms,
        }
    }

    /// The start of a client's configuration.
    pub fn configure(
        &self,
    ) -> Result<rustls::ConfigBuilder<rustls::ClientConfig, WantsClientCert>, Error> {
        let config = rustls::ClientConfig::builder_with_provider(provider());
        let config = config.with_safe_default_protocol_versions()?.dangerous();
        Ok(config.with_custom_certificate_verifier(Arc::new(self.clone())))
    }

    /// The believed authority in a server's chain, as PEM.
    pub fn authority(&self, chain: &[CertificateDer<'_>]) -> Result<String, Error> {
        let block = pem::Pem::new("CERTIFICATE", self.find(chain)?.to_vec());
        let form = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        Ok(pem::encode_config(&block, form))
    }

    pub(super) fn find<'a>(
        &self,
        chain: &'a [CertificateDer<'a>],
    ) -> Result<&'a CertificateDer<'a>, Error> {
        let found = chain.iter().find(|der| {
            let whole = crate::pki::fingerprint(der);
            self.fingerprints
                .iter()
                .any(|start| whole.starts_with(start))
        });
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
