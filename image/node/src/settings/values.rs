//! Checking single values. An error quotes the value, unless it may hold a secret.

use std::net::Ipv4Addr;

use anyhow::{Context, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;

use super::Card;
use crate::layout::{CLUSTER_NETWORK, SERVICE_NETWORK};

/// Words between commas or spaces.
pub fn list<T>(text: &str, item: fn(&str) -> anyhow::Result<T>) -> anyhow::Result<Vec<T>> {
    let words = text.split([',', ';', ' ', '\n']).map(str::trim);
    words.filter(|word| !word.is_empty()).map(item).collect()
}

pub fn host_name(text: &str) -> anyhow::Result<String> {
    let name = text.trim_end_matches('.').to_ascii_lowercase();
    let is_label = |label: &str| {
        let plain = label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        plain && (1..64).contains(&label.len()) && label.trim_matches('-') == label
    };
    ensure!(
        name.len() < 254 && name.split('.').all(is_label),
        "{text:?} is not a host name; use Latin letters, digits and hyphens"
    );
    Ok(name)
}

/// The address of one machine on the outside network.
pub fn host(text: &str) -> anyhow::Result<Ipv4Addr> {
    let Ok(ip) = text.trim().parse::<Ipv4Addr>() else {
        bail!("{text:?} is not an IPv4 address");
    };
    ensure!(
        !matches!(ip.octets()[0], 0 | 127 | 224..),
        "{ip} is not the address of a machine on a network"
    );
    ensure!(
        !matches!(ip.octets(), [10, 200 | 201, ..]),
        "{ip} is in the cluster's own networks, {CLUSTER_NETWORK} and {SERVICE_NETWORK}"
    );
    Ok(ip)
}

/// `10.0.0.5/24` or `10.0.0.5/255.255.255.0`.
pub fn address(text: &str) -> anyhow::Result<(Ipv4Addr, u8)> {
    let (ip, mask) = text.split_once('/').unwrap_or((text, ""));
    let ip = host(ip)?;
    ensure!(!mask.is_empty(), "{ip} has no mask; write it as {ip}/24");
    let dotted = || {
        let bits = mask.trim().parse::<Ipv4Addr>().ok()?.to_bits();
        (bits.leading_ones() == bits.count_ones()).then_some(bits.count_ones() as u8)
    };
    let prefix = mask.trim().parse().ok().or_else(dotted);
    let prefix = prefix.filter(|prefix| (1..=32).contains(prefix));
    let prefix = prefix.with_context(|| format!("{mask:?} is not a network mask"))?;
    if prefix < 31 {
        let machine_bits = u32::MAX >> prefix;
        ensure!(
            ![0, machine_bits].contains(&(ip.to_bits() & machine_bits)),
            "{ip}/{prefix} names a whole network, not a machine in it"
        );
    }
    Ok((ip, prefix))
}

/// `dhcp` or an [`address`], which may follow a card's name or MAC address and a colon.
pub fn card(text: &str) -> anyhow::Result<Card> {
    let (which, value) = match text.rsplit_once(':') {
        Some((which, value)) => (Some(which.to_ascii_lowercase()), value),
        None => (None, text),
    };
    let addresses = match value.eq_ignore_ascii_case("dhcp") {
        true => Vec::new(),
        false if text.contains("::") => bail!("{text:?} is not an IPv4 address"),
        false => vec![address(value)?],
    };
    Ok(Card {
        which,
        addresses,
        gateway: None,
    })
}

fn web_address(text: &str, usual_scheme: &str) -> Option<Url> {
    let url = match text.contains("://") {
        true => Url::parse(text),
        false => Url::parse(&format!("{usual_scheme}://{text}")),
    };
    let is_plain = |url: &Url| url.query().is_none() && url.fragment().is_none();
    (url.ok()).filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url))
}

pub fn proxy(text: &str) -> anyhow::Result<String> {
    let url = web_address(text, "http").filter(|url| url.path() == "/");
    Ok(url.context("write it as http://HOST:PORT")?.into())
}

pub fn mirror(text: &str) -> anyhow::Result<String> {
    let url = web_address(text, "https").filter(|url| !url.authority().contains('@'));
    let url = url.context("write it as https://HOST:PORT, with no password")?;
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

/// A name, a domain or a network that is reached without the proxy.
pub fn exception(text: &str) -> anyhow::Result<String> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_.:/".contains(c);
    let name = text.strip_prefix('*').unwrap_or(text);
    ensure!(
        !name.is_empty() && name.chars().all(plain),
        "{text:?} is not a name, a domain or a network"
    );
    Ok(name.to_owned())
}

/// A PEM block, or only its base64, which fits a kernel argument.
fn der(text: &str) -> anyhow::Result<Vec<u8>> {
    ensure!(
        !text.contains("PRIVATE KEY"),
        "this holds a private key, which must stay with its owner; give only the public part"
    );
    ensure!(text.matches("-----BEGIN").count() < 2, "give only one");
    let body = text.split("-----").nth(2).unwrap_or(text);
    let bytes = BASE64_STANDARD.decode(String::from_iter(body.split_whitespace()));
    bytes.ok().context("this is neither PEM nor base64")
}

fn pem(label: &str, der: Vec<u8>) -> String {
    let form = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new(label, der), form)
}

pub fn authority(text: &str) -> anyhow::Result<String> {
    let der = der(text)?;
    let Ok(([], certificate)) = x509_parser::parse_x509_certificate(&der) else {
        bail!("this is not a certificate");
    };
    ensure!(certificate.is_ca(), "this certificate is not a CA's");
    Ok(pem("CERTIFICATE", der))
}

pub fn public_key(text: &str) -> anyhow::Result<String> {
    Ok(signing::PublicKey::from_pem(&pem("PUBLIC KEY", der(text)?))?.to_pem())
}
