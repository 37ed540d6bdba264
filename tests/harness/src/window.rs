//! The window, and the stories in `tests/browser` that a person goes through in it.

use std::path::Path;
use std::time::Duration;

use reqwest::Certificate;
use reqwest::blocking::Client;
use reqwest::redirect::Policy;

use crate::{Process, User, eventually, repository, tool};

/// A running `1sctl гуи`.
pub struct Window<'a> {
    user: &'a User,
    /// The program.
    pub process: Process,
    /// As it was printed, with the secret.
    pub address: String,
}

impl<'a> Window<'a> {
    /// `kubeconfig` is a list of the user's files.
    pub fn open(user: &'a User, ctl: impl AsRef<Path>, kubeconfig: &str) -> Self {
        let command = user.command(
            ctl.as_ref(),
            &["гуи", "--адрес=127.0.0.1:0", "--не-открывать"],
        );
        let process = command.env("KUBECONFIG", kubeconfig).spawn();
        let address = eventually("the window's address", || {
            let log = process.log();
            let line = log
                .split_inclusive('\n')
                .find(|line| line.starts_with("http://") && line.ends_with('\n'));
            line.map(|line| line.trim().to_owned()).ok_or(log.clone())
        });
        Self {
            user,
            process,
            address,
        }
    }

    /// Its address without the secret.
    pub fn origin(&self) -> &str {
        self.address.split_once("/?").unwrap().0
    }

    /// What a page gets for the secret, given that page.
    pub fn token_in(frame: &str) -> &str {
        let (_, rest) = frame.split_once(r#"name="token" content=""#).unwrap();
        rest.split('"').next().unwrap()
    }

    pub fn tell(&self, story: &str, facts: &[(&str, &str)]) {
        tell(self.user, &self.address, story, facts);
    }
}

/// The story gets `facts` in its environment.
fn tell(user: &User, address: &str, story: &str, facts: &[(&str, &str)]) {
    let script = repository().join("tests/browser").join(story);
    let mut run = (user.command("node", &[]).arg(script))
        .env("WINDOW", address)
        .env("KUBECTL", tool("kubernetes-client", "kubectl"));
    for (name, value) in facts {
        run = run.env(name, value);
    }
    for name in ["SCREENSHOTS", "STEPS", "PATIENCE_MS"] {
        run = std::env::var_os(name)
            .into_iter()
            .fold(run, |run, value| run.env(name, value));
    }
    println!("{}", run.ok());
}

/// The window that a launched node serves, by a client that trusts the node's authority alone.
pub struct ServedWindow {
    pub client: Client,
    pub origin: String,
}

impl ServedWindow {
    /// From what the launcher has printed.
    pub fn of(log: &str) -> Self {
        let (_, rest) = log.rsplit_once("Окно 1Ж:Предприятие: ").expect(log);
        let origin = rest.lines().next().unwrap().to_owned();
        let (_, rest) = log.rsplit_once("Порт 80 узла: ").expect(log);
        let plain = rest.lines().next().unwrap();
        components::use_tls();
        let builder = || {
            let builder = Client::builder().no_proxy().redirect(Policy::none());
            builder.timeout(Duration::from_secs(300))
        };
        let authority = eventually("the node's authority", || {
            let address = format!("{plain}/.well-known/ca.crt");
            builder()
                .build()?
                .get(address)
                .send()?
                .error_for_status()?
                .bytes()
        });
        let authority = Certificate::from_der(&authority).unwrap();
        let client = builder().tls_certs_only([authority]).build().unwrap();
        eventually("the window", || {
            client.get(&origin).send()?.error_for_status()
        });
        Self { client, origin }
    }

    /// The status and the text of the answer.
    pub fn post(&self, token: &str, path: &str, fields: &[(&str, &str)]) -> (u16, String) {
        let mut body = reqwest::Url::parse("form:").unwrap();
        body.query_pairs_mut().extend_pairs(fields);
        let request = self.client.post(format!("{}{path}", self.origin));
        let request = request.body(body.query().unwrap().to_owned());
        let answer = request.bearer_auth(token).send().unwrap();
        (answer.status().as_u16(), answer.text().unwrap())
    }

    /// Gives the session's token, or the refusal.
    pub fn log_in(&self, name: &str, password: &str) -> Result<String, String> {
        self.enter("password", &[("Пользователь", name), ("Пароль", password)])
    }

    /// The same with the administrator's key and a new password.
    pub fn enter_by_key(&self, key: &str, name: &str, password: &str) -> Result<String, String> {
        let fields = [
            ("Ключ восстановления", key),
            ("Пользователь", name),
            ("Новый пароль", password),
            ("Он же ещё раз", password),
        ];
        self.enter("key", &fields)
    }

    fn enter(&self, step: &str, fields: &[(&str, &str)]) -> Result<String, String> {
        match self.post("", &format!("/entrance/{step}"), fields) {
            (200, text) => {
                let entered: serde_json::Value = serde_json::from_str(&text).unwrap();
                Ok(entered["token"].as_str().unwrap().to_owned())
            }
            (_, refusal) => Err(refusal),
        }
    }

    pub fn tell(&self, user: &User, story: &str, facts: &[(&str, &str)]) {
        tell(user, &self.origin, story, facts);
    }
}
