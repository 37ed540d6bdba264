//! What the Ingresses ask for, as routes made of numbers and of bytes to compare.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use cluster::{PEOPLE_NAMESPACE, WINDOW};
use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::networking::v1::{Ingress, IngressBackend, IngressTLS};
use kube::ResourceExt;

const CLASS: &str = "nginx";
/// The annotations are those of ingress-nginx, so that one manifest serves for both.
const ANNOTATIONS: &str = "nginx.ingress.kubernetes.io/";
/// An annotation with one of these in its name may be what keeps strangers out.
const GUARDS: [&str; 5] = ["auth-", "source-range", "snippet", "modsecurity", "satisfy"];
/// Spelled out byte by byte, a path must fit nginx's limit of 4 KiB for a word.
const LONGEST_PATH: usize = 800;

/// In the order in which they are tried.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Host {
    Named(String),
    /// One more label before this name.
    Under(String),
    Any,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Path {
    Exact(Vec<u8>),
    /// Whole segments, with no slash at the end.
    Prefix(Vec<u8>),
    /// Whatever no other path takes.
    Rest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// 0 is no limit.
    pub body_bytes: u64,
    pub read_seconds: u32,
    pub send_seconds: u32,
}

/// What the annotations of an Ingress ask for.
#[derive(Clone, Copy)]
struct Options {
    limits: Limits,
    /// Unless it is said, the hosts that `tls` lists are redirected to HTTPS.
    redirects: Option<bool>,
}

#[derive(Debug, Clone)]
pub struct Route {
    /// Nothing if the Service is missing or the Ingress is refused: the path must not fall to a
    /// shorter one, which may be another application's or have no guard.
    pub target: Option<(SocketAddr, Limits)>,
    pub is_https_only: bool,
    owner: String,
}

pub struct Verdict {
    pub ingress: Arc<Ingress>,
    /// Those on which any of its routes is in force.
    pub hosts: BTreeSet<Host>,
    pub complaints: Vec<String>,
}

#[derive(Default)]
pub struct Plan {
    pub hosts: BTreeMap<Host, BTreeMap<Path, Route>>,
    /// One for each Ingress of our class.
    pub verdicts: Vec<Verdict>,
    /// The window's Service. Its port is an origin of its own, so no Ingress can ask for a path there.
    pub window: Option<SocketAddr>,
}

pub fn full_name(ingress: &Ingress) -> String {
    let namespace = ingress.namespace().unwrap_or_default();
    format!("{namespace}/{}", ingress.name_any())
}

impl Plan {
    /// Of two Ingresses that ask for the same host and path, the older one gets it.
    pub fn new(ingresses: &[Arc<Ingress>], services: &[Arc<Service>]) -> Self {
        let mut ours = Vec::from_iter(ingresses.iter().filter(|ingress| is_ours(ingress)));
        ours.sort_by_cached_key(|ingress| {
            // Times are in whole seconds, so within one the Ingress that is served stays so.
            let status = ingress.status.as_ref();
            let shown = status.and_then(|status| status.load_balancer.as_ref()?.ingress.as_ref());
            let is_waiting = shown.is_none_or(Vec::is_empty);
            (ingress.creation_timestamp(), is_waiting, full_name(ingress))
        });
        let mut plan = Self {
            window: services.iter().find_map(|service| window(service)),
            ..Self::default()
        };
        for ingress in ours {
            let mut verdict = Verdict {
                ingress: ingress.clone(),
                hosts: BTreeSet::new(),
                complaints: Vec::new(),
            };
            let options = options(ingress, &mut verdict.complaints);
            plan.add(&mut verdict, options.as_ref().ok().copied(), services);
            if let Err(refusal) = options {
                verdict.complaints = vec![format!("not served, its paths answer 503: {refusal}")];
            }
            plan.verdicts.push(verdict);
        }
        plan
    }

    /// An Ingress with no `options` is refused, and only holds its paths.
    fn add(&mut self, verdict: &mut Verdict, options: Option<Options>, services: &[Arc<Service>]) {
        let (ingress, complaints) = (&verdict.ingress, &mut verdict.complaints);
        let Some(spec) = &ingress.spec else { return };
        let mut wishes = Vec::new();
        let mut hosts = Vec::new();
        for (i, rule) in spec.rules.iter().flatten().enumerate() {
            let host = Host::parse(rule.host.as_deref().unwrap_or_default());
            let paths = rule.http.iter().flat_map(|http| &http.paths);
            for (j, path) in paths.enumerate() {
                let text = path.path.as_deref().unwrap_or_default();
                let field = format!("spec.rules[{i}].http.paths[{j}]");
                match Path::parse(text, &path.path_type) {
                    Some(parsed) => wishes.push((field, host.clone(), parsed, &path.backend)),
                    None => complaints.push(format!(
                        "{field} is not served: the path is over {LONGEST_PATH} bytes"
                    )),
                }
            }
            if !hosts.contains(&host) {
                hosts.push(host);
            }
        }
        if let Some(backend) = &spec.default_backend {
            hosts.extend(hosts.is_empty().then_some(Host::Any));
            let field = "spec.defaultBackend";
            wishes
                .extend((hosts.into_iter()).map(|host| (field.into(), host, Path::Rest, backend)));
        }
        for (field, host, path, backend) in wishes {
            let paths = self.hosts.entry(host.clone()).or_default();
            if let Some(Route { owner, .. }) = paths.get(&path) {
                complaints.push(format!(
                    "{field} is not served: the Ingress {owner} already has this host and path"
                ));
                continue;
            }
            let target = target(ingress, backend, services)
                .map_err(|problem| complaints.push(format!("{field} answers 503: {problem}")));
            let name = host.name().unwrap_or_default();
            let has_tls = spec
                .tls
                .iter()
                .flatten()
                .any(|entry| is_listed(entry, &name));
            let route = Route {
                target: target.ok().zip(options.map(|options| options.limits)),
                is_https_only: options.is_some_and(|it| it.redirects.unwrap_or(has_tls)),
                owner: full_name(ingress),
            };
            paths.insert(path, route);
            verdict.hosts.extend(options.map(|_| host));
        }
    }
}

fn window(service: &Service) -> Option<SocketAddr> {
    let is_it = service.namespace()? == PEOPLE_NAMESPACE && service.name_any() == WINDOW;
    let address = service.spec.as_ref()?.cluster_ip.as_ref()?.parse().ok()?;
    is_it.then_some(SocketAddr::new(address, 80))
}

fn is_ours(ingress: &Ingress) -> bool {
    let old_way = ingress.annotations().get("kubernetes.io/ingress.class");
    let class = old_way.or_else(|| ingress.spec.as_ref()?.ingress_class_name.as_ref());
    class.is_none_or(|class| class == CLASS)
}

impl Host {
    /// As an Ingress and a certificate spell it.
    pub fn name(&self) -> Option<String> {
        match self {
            Self::Named(name) => Some(name.clone()),
            Self::Under(parent) => Some(format!("*.{parent}")),
            Self::Any => None,
        }
    }

    pub fn takes(&self, name: &str) -> bool {
        match self {
            Self::Named(own) => own == name,
            Self::Under(own) => name
                .split_once('.')
                .is_some_and(|(_, parent)| parent == own),
            Self::Any => false,
        }
    }

    pub fn parse(text: &str) -> Self {
        match text.strip_prefix("*.") {
            Some(parent) => Self::Under(parent.to_owned()),
            None if text.is_empty() => Self::Any,
            None => Self::Named(text.to_owned()),
        }
    }
}

impl Path {
    /// nginx compares decoded paths. `ImplementationSpecific` is a prefix too.
    fn parse(text: &str, kind: &str) -> Option<Self> {
        let mut bytes = Vec::from_iter(percent_encoding::percent_decode_str(text));
        if bytes.len() > LONGEST_PATH {
            return None;
        }
        if kind == "Exact" {
            return Some(Self::Exact(bytes));
        }
        while bytes.pop_if(|last| *last == b'/').is_some() {}
        Some(Self::Prefix(bytes))
    }
}

/// An entry with no hosts is for all those of its Ingress.
pub fn is_listed(entry: &IngressTLS, host: &str) -> bool {
    let hosts = entry.hosts.as_deref().unwrap_or_default();
    hosts.is_empty() || hosts.iter().any(|listed| Host::parse(listed).takes(host))
}

fn options(ingress: &Ingress, complaints: &mut Vec<String>) -> Result<Options, String> {
    let (mut redirects, mut is_forced) = (None, false);
    let mut limits = Limits {
        body_bytes: 1 << 20,
        read_seconds: 60,
        send_seconds: 60,
    };
    for (key, value) in ingress.annotations() {
        let Some(name) = key.strip_prefix(ANNOTATIONS) else {
            continue;
        };
        let seconds = || {
            let seconds = value.trim().parse().ok();
            (seconds.filter(|seconds| (1..=1_000_000).contains(seconds)))
                .ok_or_else(|| format!("{key} must be a number of seconds, from 1 to 1000000"))
        };
        let flag = || {
            let flag = value.trim().to_lowercase().parse::<bool>();
            flag.map_err(|_| format!("{key} must be true or false"))
        };
        match name {
            "ssl-redirect" => redirects = Some(flag()?),
            "force-ssl-redirect" => is_forced = flag()?,
            "proxy-body-size" => {
                limits.body_bytes = size(value.trim())
                    .ok_or_else(|| format!("{key} must be a size such as 8m, or 0 for any"))?;
            }
            "proxy-read-timeout" => limits.read_seconds = seconds()?,
            "proxy-send-timeout" => limits.send_seconds = seconds()?,
            _ if GUARDS.iter().any(|guard| name.contains(guard)) => {
                return Err(format!(
                    "{key} is not supported, and may be there to restrict access; remove it"
                ));
            }
            _ => complaints.push(format!("{key} is not supported, and is ignored")),
        }
    }
    let redirects = is_forced.then_some(true).or(redirects);
    Ok(Options { limits, redirects })
}

fn size(text: &str) -> Option<u64> {
    let text = text.to_ascii_lowercase();
    let units = [("k", 1 << 10), ("m", 1 << 20), ("g", 1 << 30), ("", 1)];
    let (number, unit) =
        (units.into_iter()).find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)))?;
    // nginx counts in signed 64 bits.
    u64::try_from(number.parse::<i64>().ok()?.checked_mul(unit)?).ok()
}

/// Only a Service's own address will do. A name could lead to the node's loopback.
fn target(
    ingress: &Ingress,
    backend: &IngressBackend,
    services: &[Arc<Service>],
) -> Result<SocketAddr, String> {
    let wanted = backend.service.as_ref().ok_or("it names no Service")?;
    let (name, namespace) = (&wanted.name, &ingress.metadata.namespace);
    let spec = services
        .iter()
        .find(|service| service.metadata.namespace == *namespace && service.name_any() == *name)
        .and_then(|service| service.spec.as_ref())
        .ok_or_else(|| format!("there is no Service {name}"))?;
    let ip = (spec.cluster_ip.as_ref()).and_then(|ip| ip.parse::<IpAddr>().ok());
    let ip = ip.ok_or_else(|| format!("the Service {name} has no cluster IP"))?;
    let wanted = wanted.port.clone().unwrap_or_default();
    let port = spec.ports.iter().flatten().find(|port| match &wanted.name {
        Some(name) => port.name.as_ref() == Some(name),
        None => Some(port.port) == wanted.number,
    });
    let port = port.and_then(|port| u16::try_from(port.port).ok());
    let port = port.ok_or_else(|| format!("the Service {name} has no such port"))?;
    Ok(SocketAddr::new(ip, port))
}
