//! nginx and its configuration. No text of an Ingress is copied into it: hosts and paths are
//! spelled out as the codes of their bytes, and all else is a number.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use rustix::process::{Pid, Signal};
use tokio::process::{Child, Command};

use crate::routes::{Host, Path, Plan, Route};

const CONFIGURATION: &str = "/tmp/nginx.conf";
const PID_FILE: &str = "/tmp/nginx.pid";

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
proxy_redirect off;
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
proxy_set_header X-Forwarded-Proto http;
"#;

pub struct Nginx {
    master: Child,
    configuration: String,
}

impl Nginx {
    /// Returns once nginx can be told to reload.
    pub async fn start(plan: &Plan) -> io::Result<Self> {
        let configuration = configuration(plan);
        userfiles::write_atomic(CONFIGURATION, &configuration)?;
        fs_err::write(PID_FILE, "")?;
        let mut command = Command::new("/usr/sbin/nginx");
        command.args(["-e", "stderr", "-c", CONFIGURATION]);
        let mut nginx = Self {
            master: command.kill_on_drop(true).spawn()?,
            configuration,
        };
        while fs_err::read(PID_FILE)?.is_empty() {
            if let Ok(error) = tokio::time::timeout(Duration::from_millis(50), nginx.ended()).await
            {
                return Err(error);
            }
        }
        Ok(nginx)
    }

    /// Reloads if the routes have changed. Requests that are under way run to their end.
    pub fn serve(&mut self, plan: &Plan) -> io::Result<()> {
        let configuration = configuration(plan);
        if configuration != self.configuration {
            userfiles::write_atomic(CONFIGURATION, &configuration)?;
            let pid = (self.master.id()).and_then(|pid| Pid::from_raw(pid.try_into().ok()?));
            rustix::process::kill_process(pid.ok_or(io::ErrorKind::NotFound)?, Signal::HUP)?;
            self.configuration = configuration;
        }
        Ok(())
    }

    pub async fn ended(&mut self) -> io::Error {
        match self.master.wait().await {
            Ok(status) => io::Error::other(format!("nginx has ended ({status})")),
            Err(error) => error,
        }
    }
}

/// A regular expression that matches just these bytes.
fn spelled(bytes: impl AsRef<[u8]>) -> String {
    String::from_iter(bytes.as_ref().iter().map(|byte| format!("\\x{byte:02x}")))
}

pub fn configuration(plan: &Plan) -> String {
    let no_paths = BTreeMap::new();
    let mut hosts = BTreeMap::from_iter(&plan.hosts);
    hosts.entry(&Host::Any).or_insert(&no_paths);
    let mut text = format!("pid {PID_FILE};\n{PREAMBLE}");
    for (host, paths) in hosts {
        let name = match host {
            Host::Named(name) => format!("listen 80; server_name ~^{}\\z;", spelled(name)),
            Host::Under(name) => format!("listen 80; server_name ~^[^.]+[.]{}\\z;", spelled(name)),
            Host::Any => "listen 80 default_server;".to_owned(),
        };
        text += &format!("server {{ {name}\n{}}}\n", locations(paths));
    }
    text + "}\n"
}

/// nginx takes the first expression that matches, so the most exact come first.
fn locations(paths: &BTreeMap<Path, Route>) -> String {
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
        text += &format!("  location {pattern} {{ {} }}\n", action(route));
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
