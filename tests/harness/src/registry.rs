//! A real container registry.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Process, User, eventually, free_port};

/// [`Registry::PASSWORD`] in bcrypt, at its lowest cost.
const PASSWORD_HASH: &str = "$2b$04$ddbhWApoySLkRBAV/Mke0OnDF6Hbn9WVL1X8inng658jy4dxBHtBW";

/// Debian's docker-registry, on loopback.
pub struct Registry {
    process: Process,
    dir: TempDir,
    host: String,
}

impl Registry {
    /// Who may use a [`secured`](Self::secured) registry.
    pub const USER: &str = "maintainer";
    /// Their password.
    pub const PASSWORD: &str = "open-sesame";

    /// One without TLS that anyone may use.
    pub fn plain() -> Self {
        Self::start(|_| {})
    }

    /// One with TLS under a private CA, and a password.
    pub fn secured() -> Self {
        Self::secured_in(&[], "127.0.0.1")
    }

    /// The same at `address` in another network namespace, which the words `enter` lead into.
    pub fn secured_in(enter: &[String], address: &str) -> Self {
        Self::start_in(enter, address, |config| {
            config["http"]["tls"] = json!({"certificate": "server.crt", "key": "server.key"});
            config["auth"] = json!({"htpasswd": {"realm": "test", "path": "htpasswd"}});
        })
    }

    /// One whose configuration `adjust` has changed.
    pub fn start(adjust: impl FnOnce(&mut Value)) -> Self {
        Self::start_in(&[], "127.0.0.1", adjust)
    }

    fn start_in(enter: &[String], address: &str, adjust: impl FnOnce(&mut Value)) -> Self {
        let dir = tempfile::Builder::new()
            .prefix("registry-")
            .tempdir()
            .unwrap();
        let port = free_port();
        let host = format!("{address}:{port}");
        let storage = json!({"filesystem": {"rootdirectory": dir.path().join("data")}});
        let mut config = json!({"version": "0.1", "log": {"level": "error"}, "storage": storage, "http": {"addr": host}});
        adjust(&mut config);
        let key = || rcgen::KeyPair::generate().unwrap();
        let mut ca = rcgen::CertificateParams::default();
        ca.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        ca.distinguished_name
            .push(rcgen::DnType::CommonName, "registry CA");
        let (ca, server_key) = (
            rcgen::CertifiedIssuer::self_signed(ca, key()).unwrap(),
            key(),
        );
        let server = rcgen::CertificateParams::new([address.to_owned()]).unwrap();
        for (name, content) in [
            ("config.yml", config.to_string()),
            ("htpasswd", format!("{}:{PASSWORD_HASH}\n", Self::USER)),
            (
                "server.crt",
                server.signed_by(&server_key, &ca).unwrap().pem(),
            ),
            ("server.key", server_key.serialize_pem()),
            ("ca.crt", ca.pem()),
        ] {
            std::fs::write(dir.path().join(name), content).unwrap();
        }
        let tree = components::Cache::default().debian(&["docker-registry"]);
        let mut command = Command::new("env");
        command
            .args(enter)
            .args(tree.unwrap().program("bin/docker-registry"));
        let process = Process::spawn(
            command
                .args(["serve", "config.yml"])
                .env_clear()
                .current_dir(dir.path()),
        );
        eventually("the registry to listen", || {
            let sockets = std::fs::read_to_string(format!("/proc/{}/net/tcp", process.id()));
            let listening = format!(":{port:04X} 00000000:0000 0A");
            let listens = sockets.is_ok_and(|sockets| sockets.contains(&listening));
            listens.then_some(()).ok_or_else(|| process.log())
        });
        Self { process, dir, host }
    }

    /// Its address and port.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The certificate of its CA.
    pub fn ca_file(&self) -> PathBuf {
        self.dir.path().join("ca.crt")
    }

    /// The login for it, as Docker's `config.json`.
    pub fn docker_config(&self) -> String {
        json!({"auths": {&self.host: {"username": Self::USER, "password": Self::PASSWORD}}})
            .to_string()
    }

    /// Does what `docker login` does.
    pub fn log_in(&self, user: &User) {
        user.write(".docker/config.json", self.docker_config());
    }

    /// Where it keeps what it is given.
    pub fn storage(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    /// Its log, with a line for each request.
    pub fn log(&self) -> String {
        self.process.log()
    }
}
