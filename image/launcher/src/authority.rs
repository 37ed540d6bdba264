//! Getting the node's certificate authority when only its fingerprint is known.

use std::net::{Ipv4Addr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use protocol::Pinned;

/// The authority's PEM certificate, from the chain of the server on loopback `port`. The server
/// is verified in full against it.
pub fn fetch(port: u16, fingerprint: &str) -> Result<String, Box<dyn std::error::Error>> {
    let pinned = Pinned::new(vec![fingerprint.to_owned()]);
    let config = pinned.configure()?.with_no_client_auth();
    let mut tls = rustls::ClientConnection::new(Arc::new(config), "kubernetes".try_into()?)?;
    let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    socket.set_read_timeout(Some(Duration::from_secs(120)))?;
    while tls.is_handshaking() {
        tls.complete_io(&mut socket)?;
    }
    Ok(pinned.authority(tls.peer_certificates().unwrap_or_default())?)
}

#[cfg(test)]
mod tests {
    use components::tls_provider as provider;
    use protocol::pki::Authority;
    use rustls::pki_types::pem::PemObject;
    use rustls::pki_types::{CertificateDer, PrivateKeyDer};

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
