//! Checking single settings. Each function gives the value as it is stored. An error quotes the
//! value, unless it may hold a secret.

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use url::Url;
use wording::{Context, Message, ensure, message};

/// The authorities reach a pod as one variable, which Linux limits to twice this.
const LONGEST_BUNDLE: usize = 64 << 10;

/// A name from the time zone database, in any case.
pub fn time_zone(text: &str) -> Result<String, Message> {
    let zone = super::zone_named(text.trim());
    let name = zone.and_then(|zone| zone.iana_name().map(str::to_owned));
    name.context(|| message!("settings-time-zone", text = format!("{text:?}")))
}

/// An HTTP proxy's address, perhaps with a login.
pub fn proxy(text: &str) -> Result<String, Message> {
    let url = match text.contains("://") {
        true => Url::parse(text),
        false => Url::parse(&format!("http://{text}")),
    };
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && (url.path(), url.query(), url.fragment()) == ("/", None, None)
    };
    let url = url.ok().filter(is_plain);
    Ok(url.context(|| message!("settings-proxy"))?.into())
}

/// A name, a domain or a network that is reached without the proxy.
pub fn exception(text: &str) -> Result<String, Message> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_.:/".contains(c);
    let name = text.strip_prefix('*').unwrap_or(text);
    ensure!(
        !name.is_empty() && name.chars().all(plain),
        "settings-exception",
        text = format!("{text:?}")
    );
    Ok(name.to_owned())
}

/// Certificates as PEM, as one DER, or as base64 between commas, which fits a kernel argument.
pub fn authorities(content: &[u8]) -> Result<String, Message> {
    let text = String::from_utf8_lossy(content);
    ensure!(!text.contains("PRIVATE KEY"), "settings-private-key");
    let certificates = if text.contains("-----BEGIN") {
        let blocks = CertificateDer::pem_slice_iter(text.trim_start_matches('\u{feff}').as_bytes());
        blocks.collect::<Result<Vec<_>, _>>().unwrap_or_default()
    } else if content.is_ascii() {
        let decode =
            |part: &str| BASE64_STANDARD.decode(String::from_iter(part.split_whitespace()));
        let parts = text.split(',').map(decode);
        Vec::from_iter(parts.map(|der| der.unwrap_or_default().into()))
    } else {
        vec![content.to_vec().into()]
    };
    let (taken, refused) = RootCertStore::empty().add_parsable_certificates(certificates.clone());
    ensure!(taken > 0 && refused == 0, "settings-not-certificates");
    let blocks = certificates.iter();
    let blocks = Vec::from_iter(blocks.map(|der| pem::Pem::new("CERTIFICATE", der.to_vec())));
    let form = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    let bundle = pem::encode_many_config(&blocks, form);
    ensure!(bundle.len() <= LONGEST_BUNDLE, "settings-many-certificates");
    Ok(bundle)
}
