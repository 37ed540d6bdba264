//! nginx and its configuration. No text of an Ingress is copied into it: hosts and paths are
//! spelled out as the codes of their bytes, and all else is a number.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use certificates::Certificate;
use cluster::WINDOW_PORT;
use rustix::process::{Pid, Signal};
use tokio::process::{Child, Command};

use crate::routes::{Host, Path, Plan, Route};
use crate::tls::Choice;

const CONFIGURATION: &str = "/tmp/nginx.conf";
const PID_FILE: &str = "/tmp/nginx.pid";
/// nginx reads a certificate at each handshake, so one that it cannot use harms no other.
const CERTIFICATES: &str = "/tmp/certificates";
/// A file in this folder is served on every host, in place of any route.
pub const PUBLIC: &str = "/tmp/public";

/// `Host` is passed on with its port, and bodies are streamed both ways.
const PREAMBLE: &str = r#"daemon off;
user nobody nogroup;
error_log stderr error;
worker_shutdown_timeout 1h;
events { worker_connections 1024; }
http {
access_log off;
server_tokens off;
client_body_temp_path /tmp/body;
proxy_temp_path /tmp/proxy;
fastcgi_temp_path /tmp/fastcgi;
scgi_temp_path /tmp/scgi;
uwsgi_temp_path /tmp/uwsgi;
large_client_header_buffers 4 16k;
map $http_upgrade $hop { default upgrade; "" close; }
map $http_host $authority { default $http_host; "" $server_addr; }
proxy_http_version 1.1;
proxy_request_buffering off;
proxy_buffering off;
proxy_buffer_size 32k;
proxy_buffers 4 32k;
proxy_redirect http://$authority/ $scheme://$authority/;
proxy_connect_timeout 30s;
proxy_set_header Host $authority;
proxy_set_header Upgrade $http_upgrade;
proxy_set_header Connection $hop;
proxy_set_header Proxy "";
proxy_set_header Forwarded "";
proxy_set_header X-Real-IP $remote_addr;
proxy_set_header X-Forwarded-For $remote_addr;
proxy_set_header X-Forwarded-Host $authority;
proxy_set_header X-Forwarded-Port "";
proxy_set_header X-Forwarded-Proto $scheme;
ssl_protocols TLSv1.2 TLSv1.3;
ssl_ciphers ECDHE+AESGCM:ECDHE+CHACHA20;
types { application/x-x509-ca-cert crt; }
map "$scheme $host" $is_exposed { ~^https 0; "http 127.0.0.1" 0; "http localhost" 0; default 1; }
"#;

/// It starts with its first plan.
#[derive(Default)]
pub struct Nginx {
    master: Option<Child>,
    configuration: String,
}

impl Nginx {
    /// Reloads if anything has changed. Requests that are under way run to their end.
    pub async fn serve(
        &mut self,
        plan: &Plan,
        choice: &Choice,
        is_forwarded: bool,
    ) -> io::Result<()> {
        let configuration = configuration(plan, choice, is_forwarded);
        if configuration == self.configuration {
            return Ok(());
        }
        write_certificates(choice, &self.configuration)?;
        userfiles::write_atomic(CONFIGURATION, &configuration)?;
        self.configuration = configuration;
        let Some(master) = &self.master else {
            return self.start().await;
        };
        let pid = master
            .id()
            .and_then(|pid| Pid::from_raw(pid.try_into().ok()?));
        Ok(rustix::process::kill_process(
            pid.ok_or(io::ErrorKind::NotFound)?,
            Signal::HUP,
        )?)
    }

    /// Returns once nginx can be told to reload.
    async fn start(&mut self) -> io::Result<()> {
        fs_err::write(PID_FILE, "")?;
        let mut command = Command::new("/usr/sbin/nginx");
        command.args(["-e", "stderr", "-c", CONFIGURATION]);
        self.master = Some(command.kill_on_drop(true).spawn()?);
        while fs_err::read(PID_FILE)?.is_empty() {
            if let Ok(error) = tokio::time::timeout(Duration::from_millis(50), self.ended()).await {
                return Err(error);
            }
        }
        Ok(())
    }

    pub async fn ended(&mut self) -> io::Error {
        let Some(master) = &mut self.master else {
            return std::future::pending().await;
        };
        match master.wait().await {
            Ok(status) => io::Error::other(format!("nginx has ended ({status})")),
            Err(error) => error,
        }
    }
}

/// Those of the configuration that is in force stay until the next one.
fn write_certificates(choice: &Choice, in_force: &str) -> io::Result<()> {
    for file in std::fs::read_dir(CERTIFICATES)
        .into_iter()
        .flatten()
        .flatten()
    {
        if !in_force.contains(&*file.file_name().to_string_lossy()) {
            fs_err::remove_file(file.path())?;
        }
    }
    for certificate in choice.offers.iter().map(|offer| &offer.certificate) {
        let path = std::path::Path::new(CERTIFICATES).join(file_name(certificate));
        userfiles::write_atomic(path, [&*certificate.chain, &certificate.key].concat())?;
    }
    let path = std::path::Path::new(PUBLIC).join(".well-known/ca.crt");
    (choice.authority.as_ref()).map_or(Ok(()), |authority| userfiles::write_atomic(path, authority))
}

/// The length tells a certificate that has been given its issuers from the bare one.
fn file_name(certificate: &Certificate) -> String {
    format!("{}-{}", certificate.fingerprint(), certificate.chain.len())
}

/// A regular expression that matches just these bytes.
fn spelled(bytes: impl AsRef<[u8]>) -> String {
    String::from_iter(bytes.as_ref().iter().map(|byte| format!("\\x{byte:02x}")))
}

/// A regular expression for a host, which is none for [`Host::Any`].
fn pattern(host: &Host) -> Option<String> {
    match host {
        Host::Named(name) => Some(format!("^{}\\z", spelled(name))),
        Host::Under(name) => Some(format!("^[^.]+[.]{}\\z", spelled(name))),
        Host::Any => None,
    }
}

/// Behind a launcher all plain requests have come through loopback, and none is redirected.
pub fn configuration(plan: &Plan, choice: &Choice, is_forwarded: bool) -> String {
    let no_paths = BTreeMap::new();
    let mut hosts = BTreeMap::from_iter(&plan.hosts);
    hosts.entry(&Host::Any).or_insert(&no_paths);
    let mut text = format!("pid {PID_FILE};\n{PREAMBLE}{}", certificates(choice));
    for (host, paths) in hosts {
        let name = match pattern(host) {
            Some(pattern) => format!("listen 80; listen 443 ssl; server_name ~{pattern};"),
            None => "listen 80 default_server; listen 443 ssl default_server;".to_owned(),
        };
        text += &format!(
            "server {{ {name}\n  \
             if (-f {PUBLIC}$uri) {{ return 418; }}\n  \
             error_page 418 = @public; location @public {{ root {PUBLIC}; }}\n{}}}\n",
            locations(paths, is_forwarded)
        );
    }
    text.extend(plan.window.map(window));
    text + "}\n"
}

/// The window bounds its own uploads. 497 is nginx's code for plain HTTP on a port for TLS.
fn window(target: SocketAddr) -> String {
    format!(
        "server {{ listen {WINDOW_PORT} ssl; error_page 497 =307 https://$authority$request_uri;\n  \
         location / {{ proxy_pass http://{target}; client_max_body_size 0; proxy_read_timeout 1h; }}\n}}\n"
    )
}

fn certificates(choice: &Choice) -> String {
    let mut text = "map $ssl_server_name $certificate {\n".to_owned();
    for offer in &choice.offers {
        let file = file_name(&offer.certificate);
        for pattern in (offer.names.iter()).filter_map(|name| pattern(&Host::parse(name))) {
            text += &format!("  ~*{pattern} {file};\n");
        }
    }
    let fallback = choice.fallback.as_ref().map_or("none".into(), file_name);
    let file = format!("{CERTIFICATES}/$certificate");
    text + &format!(
        "  default {fallback};\n}}\nssl_certificate {file}; ssl_certificate_key {file};\n"
    )
}

/// nginx takes the first expression that matches, so the most exact come first.
fn locations(paths: &BTreeMap<Path, Route>, is_forwarded: bool) -> String {
    let mut sorted = Vec::from_iter(paths);
    sorted.sort_by_key(|(path, _)| match path {
        Path::Exact(_) => Reverse(usize::MAX),
        Path::Prefix(bytes) => Reverse(bytes.len()),
        Path::Rest => Reverse(0),
    });
    let mut text = String::new();
    for (path, route) in sorted {
        let pattern = match path {
            Path::Exact(bytes) => format!("~ ^{}\\z", spelled(bytes)),
            Path::Prefix(bytes) => format!("~ ^{}(?:/|\\z)", spelled(bytes)),
            Path::Rest => "/".to_owned(),
        };
        let redirect = match route.is_https_only && !is_forwarded {
            true => "if ($is_exposed) { return 307 https://$host$request_uri; } ",
            false => "",
        };
        text += &format!("  location {pattern} {{ {redirect}{} }}\n", action(route));
    }
    if !paths.contains_key(&Path::Rest) {
        text += "  location / { return 404; }\n";
    }
    text
}

fn action(route: &Route) -> String {
    let Some((target, limits)) = route.target else {
        return "return 503;".to_owned();
    };
    format!(
        "proxy_pass http://{target}; client_max_body_size {}; \
         proxy_read_timeout {}s; proxy_send_timeout {}s;",
        limits.body_bytes, limits.read_seconds, limits.send_seconds
    )
}
