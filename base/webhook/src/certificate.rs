//! The webhooks' certificate: one for all replicas, kept in a Secret and renewed before it expires.
//!
//! It signs itself. The API server is told to trust the newest and the one before it, and a replica
//! presents a new one only a round after that, so no call is lost to a renewal.

use std::sync::{Arc, RwLock};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use cluster::object::{list, text};
use cluster::{ApiError, Apply, Cluster, Json};
use jiff::Timestamp;
use jiff::tz::Offset;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use serde_json::{Value, json};
use tokio_rustls::TlsAcceptor;

const DAY: i64 = 24 * 3600;
const LIFE: i64 = 365 * DAY;
const RENEW_BEFORE: i64 = 90 * DAY;
const ROUND: Duration = Duration::from_secs(15);

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// What the webhooks' server presents, once there is something.
pub type Presented = Arc<RwLock<Option<TlsAcceptor>>>;

/// What a keeper has to tell.
pub enum News<'a> {
    Issued,
    /// It will try again.
    Failed(&'a (dyn std::error::Error + 'static)),
}

pub struct Keeper {
    pub cluster: Cluster,
    /// The path of a Secret that exists.
    pub secret: String,
    pub configurations: Vec<Value>,
    /// Whether a configuration that someone has deleted is written again.
    pub puts_back: bool,
    /// The name by which the API server calls.
    pub host: String,
    pub presented: Presented,
}

/// Of a validating or a mutating configuration.
pub fn configuration_path(configuration: &Value) -> String {
    let (kind, name) = (
        text(&configuration["kind"]).to_lowercase(),
        text(&configuration["metadata"]["name"]),
    );
    format!("/apis/admissionregistration.k8s.io/v1/{kind}s/{name}")
}

/// Writes a configuration, and leaves it the certificate that it has.
pub async fn put_configuration(cluster: &Cluster, wanted: &Value) -> Result<Value, ApiError> {
    let how = Apply {
        force: true,
        dry_run: false,
        view: Json,
    };
    Ok(cluster
        .apply(&configuration_path(wanted), &wanted.to_string(), how)
        .await?
        .0)
}

fn field(secret: &Value, key: &str) -> Vec<u8> {
    BASE64
        .decode(text(&secret["data"][key]))
        .unwrap_or_default()
}

/// The server's side of TLS, if the Secret holds a pair for `host` that is good for a long while.
fn usable(secret: &Value, host: &str, now: Timestamp) -> Result<TlsAcceptor, Failure> {
    let certificate = CertificateDer::from_pem_slice(&field(secret, "tls.crt"))?;
    rustls::client::verify_server_name(&(&certificate).try_into()?, &ServerName::try_from(host)?)?;
    let (_, parsed) = x509_parser::parse_x509_certificate(&certificate)?;
    if parsed.validity().not_after.timestamp() < now.as_second() + RENEW_BEFORE {
        return Err("the certificate ends soon".into());
    }
    let key = PrivateKeyDer::from_pem_slice(&field(secret, "tls.key"))?;
    let config = rustls::ServerConfig::builder_with_provider(components::tls_provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)?;
    Ok(Arc::new(config).into())
}

/// The Secret's next data.
fn renewed(secret: &Value, host: &str, now: Timestamp) -> Result<Value, Failure> {
    let mut wanted = rcgen::CertificateParams::new([host.to_owned()])?;
    let end = Offset::UTC.to_datetime(Timestamp::from_second(now.as_second() + LIFE)?);
    wanted.not_after = rcgen::date_time_ymd(end.year().into(), end.month() as u8, end.day() as u8);
    wanted
        .distinguished_name
        .push(rcgen::DnType::CommonName, format!("webhook {now:.0}"));
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    let certificate = wanted.self_signed(&key)?.pem();
    let trusted = [certificate.as_bytes(), &field(secret, "tls.crt")].concat();
    Ok(
        json!({"tls.crt": BASE64.encode(certificate), "tls.key": BASE64.encode(key.serialize_pem()), "ca.crt": BASE64.encode(trusted)}),
    )
}

impl Keeper {
    /// Never returns.
    pub async fn keep(self, tell: impl Fn(News<'_>) + Sync) {
        loop {
            let outcome = self.round(&tell).await;
            if let Err(error) = &outcome {
                tell(News::Failed(&**error));
            }
            tokio::time::sleep(if outcome.is_ok() { ROUND } else { ROUND / 10 }).await;
        }
    }

    /// Makes a configuration trust `bundle`, and tells whether it did so already.
    async fn entrust(&self, wanted: &Value, bundle: &Value) -> Result<bool, Failure> {
        let path = configuration_path(wanted);
        let configuration = match self.cluster.fetch(&path, Json).await {
            Err(error) if error.is(404) && self.puts_back => {
                put_configuration(&self.cluster, wanted).await?
            }
            found => found?,
        };
        let hooks = list(&configuration["webhooks"]).iter().enumerate();
        let stale = hooks.filter(|(_, hook)| hook["clientConfig"]["caBundle"] != *bundle);
        let patch = Vec::from_iter(stale.map(|(at, _)| json!({"op": "add", "path": format!("/webhooks/{at}/clientConfig/caBundle"), "value": bundle})));
        let was_trusted = patch.is_empty();
        if !was_trusted {
            self.cluster.patch(&path, &patch.into(), Json).await?;
        }
        Ok(was_trusted)
    }

    async fn round(&self, tell: impl Fn(News<'_>)) -> Result<(), Failure> {
        let (mut secret, now) = (
            self.cluster.fetch(&self.secret, Json).await?,
            Timestamp::now(),
        );
        if usable(&secret, &self.host, now).is_err() {
            // Of replicas that renew at once, one wins, and the others read its result next time.
            let version = &secret["metadata"]["resourceVersion"];
            let patch = json!({"metadata": {"resourceVersion": version}, "data": renewed(&secret, &self.host, now)?});
            secret = self.cluster.patch(&self.secret, &patch, Json).await?;
            tell(News::Issued);
        }
        let bundle = secret["data"]
            .get("ca.crt")
            .unwrap_or(&secret["data"]["tls.crt"]);
        let mut was_trusted = true;
        for configuration in &self.configurations {
            was_trusted &= self.entrust(configuration, bundle).await?;
        }
        let mut presented = self.presented.write().unwrap();
        if was_trusted || presented.is_none() {
            *presented = Some(usable(&secret, &self.host, now)?);
        }
        Ok(())
    }
}
