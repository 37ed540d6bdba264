//! Certificate authorities and what they issue.

use std::io;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use serde_json::json;
use sha2::{Digest, Sha256};
use wording::{Context, Message, message};

/// The group that the certificate of a caller of the node's API must name.
pub const ADMINISTRATORS: &str = "system:masters";
const ADMINISTRATORS_NAME: &str = "Assnetes administrator CA";

/// A certificate authority with its key.
pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    certificate: String,
    fingerprint: String,
}

/// A certificate and its key, as PEM.
pub struct Identity {
    /// The certificate.
    pub certificate: String,
    /// The private key.
    pub key: String,
}

/// The file with the administrator's certificate authority. Whoever has it administers every
/// node whose image was baked with it.
pub fn administrator_key() -> PathBuf {
    userfiles::folders::config().join("administrator-ca.pem")
}

impl Authority {
    /// The one in [`administrator_key`].
    pub fn of_user() -> Result<Self, Message> {
        Self::open(&administrator_key(), ADMINISTRATORS_NAME)
    }

    /// The content of a new administrator's key file.
    pub fn generate_administrators() -> Result<String, Message> {
        Self::generate(ADMINISTRATORS_NAME).map_err(Message::quote)
    }

    /// Credentials for the node's API, and for all of Kubernetes.
    pub fn administrator(&self) -> Result<Identity, Message> {
        self.client("administrator", Some(ADMINISTRATORS))
    }

    /// The authority in the file `path`, which holds its certificate and key and is made on
    /// first use. A damaged file is an error, and is never replaced.
    pub fn open(path: &Path, name: &str) -> Result<Self, Message> {
        let pem = match fs_err::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let pem = Self::generate(name).map_err(Message::quote)?;
                userfiles::write_private(path, &pem)?;
                pem
            }
            outcome => outcome?,
        };
        Self::parse(&pem).context(|| message!("pki-damaged", path))
    }

    fn generate(name: &str) -> Result<String, rcgen::Error> {
        let key = new_key()?;
        let mut params = subject(name, None);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Ok(params.self_signed(&key)?.pem() + &key.serialize_pem())
    }

    /// From the content of its file.
    pub fn parse(pem: &str) -> Result<Self, Message> {
        let key_start = pem.rfind("-----BEGIN").context(|| message!("pki-no-pem"))?;
        let (certificate, key) = pem.split_at(key_start);
        let issuer =
            KeyPair::from_pem(key).and_then(|key| Issuer::from_ca_cert_pem(certificate, key));
        Ok(Self {
            issuer: issuer.map_err(Message::quote)?,
            certificate: certificate.to_owned(),
            fingerprint: fingerprint_of_pem(certificate)?,
        })
    }

    /// Its certificate, as PEM.
    pub fn certificate(&self) -> &str {
        &self.certificate
    }

    /// What a person compares to be sure of the certificate.
    pub fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }

    /// A secret that only the holder of this authority's key can work out, one for each purpose.
    pub(crate) fn secret_for(&self, purpose: &str) -> Vec<u8> {
        // A P-256 key's own 32 bytes, so that it does not matter which tool last wrote the file.
        const BEFORE_KEY: [u8; 5] = [2, 1, 1, 4, 32];
        let der = self.issuer.key().serialized_der();
        let key = der
            .windows(37)
            .find_map(|part| part.strip_prefix(&BEFORE_KEY));
        let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, key.unwrap_or(der));
        ring::hmac::sign(&key, purpose.as_bytes()).as_ref().to_vec()
    }

    /// Credentials of a Kubernetes user in a group.
    pub fn client(&self, user: &str, group: Option<&str>) -> Result<Identity, Message> {
        self.issue(subject(user, group), ExtendedKeyUsagePurpose::ClientAuth)
    }

    /// Credentials of a server with these names and addresses. The authority's certificate
    /// follows the server's, so that a caller who knows only its fingerprint can verify both.
    pub fn server(&self, names: Vec<String>) -> Result<Identity, Message> {
        let mut params = subject(&names[0], None);
        params.subject_alt_names = CertificateParams::new(names)
            .map_err(Message::quote)?
            .subject_alt_names;
        let mut identity = self.issue(params, ExtendedKeyUsagePurpose::ServerAuth)?;
        identity.certificate += &self.certificate;
        Ok(identity)
    }

    /// The one certificate of a worker, for its own public key: its kubelet both calls and is called.
    pub fn worker(&self, name: &str, public_key: &str) -> Result<String, Message> {
        let mut params = subject(&format!("system:node:{name}"), Some("system:nodes"));
        params.subject_alt_names = CertificateParams::new([name.to_owned()])
            .map_err(Message::quote)?
            .subject_alt_names;
        let key = rcgen::SubjectPublicKeyInfo::from_pem(public_key).map_err(Message::quote)?;
        self.sign(
            params,
            &[
                ExtendedKeyUsagePurpose::ClientAuth,
                ExtendedKeyUsagePurpose::ServerAuth,
            ],
            &key,
        )
    }

    fn sign(
        &self,
        mut params: CertificateParams,
        purposes: &[ExtendedKeyUsagePurpose],
        key: &impl rcgen::PublicKeyData,
    ) -> Result<String, Message> {
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = purposes.to_vec();
        params.use_authority_key_identifier_extension = true;
        Ok(params
            .signed_by(key, &self.issuer)
            .map_err(Message::quote)?
            .pem())
    }

    fn issue(
        &self,
        params: CertificateParams,
        purpose: ExtendedKeyUsagePurpose,
    ) -> Result<Identity, Message> {
        let key = new_key().map_err(Message::quote)?;
        Ok(Identity {
            certificate: self.sign(params, &[purpose], &key)?,
            key: key.serialize_pem(),
        })
    }
}

/// The API server verifies a client's certificate anew on every request, and Go has fast code for
/// no curve but P-256. With rcgen's default, P-384, that is a third of the server's work.
pub fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

/// Nothing expires: an offline node cannot trust its clock, and nobody is there to renew.
/// Instead the node's services get new keys on every boot.
fn subject(name: &str, organization: Option<&str>) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.not_before = rcgen::date_time_ymd(2000, 1, 1);
    params.not_after = rcgen::date_time_ymd(2200, 1, 1);
    params.distinguished_name.push(DnType::CommonName, name);
    if let Some(organization) = organization {
        (params.distinguished_name).push(DnType::OrganizationName, organization);
    }
    params
}

/// The fingerprint of a certificate in DER.
pub fn fingerprint(der: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(der)))
}

/// The same for one in PEM.
pub fn fingerprint_of_pem(certificate: &str) -> Result<String, Message> {
    Ok(fingerprint(
        ::pem::parse(certificate)
            .map_err(Message::quote)?
            .contents(),
    ))
}

impl Identity {
    /// A kubeconfig that holds everything itself, for the server at `url` under the CA `ca`.
    pub fn kubeconfig(&self, name: &str, url: &str, ca: &str) -> serde_json::Value {
        let data = |pem: &str| BASE64_STANDARD.encode(pem);
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": {
                "server": url,
                "certificate-authority-data": data(ca),
            }}],
            "users": [{"name": name, "user": {
                "client-certificate-data": data(&self.certificate),
                "client-key-data": data(&self.key),
            }}],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_p256_and_a_secret_comes_from_the_keys_number_alone() {
        let pem = Authority::generate("test").unwrap();
        let authority = Authority::parse(&pem).unwrap();
        let issued = KeyPair::from_pem(&authority.client("a", None).unwrap().key).unwrap();
        for key in [authority.issuer.key(), &issued] {
            assert_eq!(key.algorithm(), &rcgen::PKCS_ECDSA_P256_SHA256);
        }
        // In PKCS #8 the number follows a header of 36 bytes.
        let number = &authority.issuer.key().serialized_der()[36..68];
        let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, number);
        let expected = ring::hmac::sign(&key, b"backups");
        assert_eq!(authority.secret_for("backups"), expected.as_ref());
    }

    #[test]
    fn an_authority_is_made_once_and_a_damaged_one_is_kept() {
        let dir = tempfile::tempdir().unwrap();
        let open = |file: &str| Authority::open(&dir.path().join(file), "test");
        let first = open("a").unwrap().fingerprint();
        assert_eq!(open("a").unwrap().fingerprint(), first);
        assert_ne!(open("b").unwrap().fingerprint(), first);

        let half = open("a").unwrap().certificate().to_owned();
        std::fs::write(dir.path().join("a"), &half).unwrap();
        let error = open("a").err().unwrap().to_string();
        assert!(error.contains("restore it from a copy"), "{error}");
        assert_eq!(std::fs::read_to_string(dir.path().join("a")).unwrap(), half);
    }
}
