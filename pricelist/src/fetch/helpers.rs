//! Docker's credential helpers. Their output can hold secrets, so it is never quoted.

use std::collections::HashMap;
use std::io::{self, IsTerminal, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use wording::{Message, message};

use super::Login;

/// How long an answer is reused, so that a keychain is not unlocked for each repository.
const REMEMBERED: Duration = Duration::from_secs(60);
const MAX_ANSWER: u64 = 1 << 20;

type Answer = Result<Option<Login>, Message>;
/// By helper and server.
type Answers = HashMap<(String, String), (Instant, Answer)>;

#[derive(Clone, Default)]
pub struct Helpers(Arc<Mutex<Answers>>);

impl Helpers {
    /// What `docker-credential-<name>` has for `server`. This blocks.
    pub fn ask(&self, name: &str, server: &str) -> Answer {
        let mut answers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        answers.retain(|_, (given, _)| given.elapsed() < REMEMBERED);
        let entry = answers.entry((name.to_owned(), server.to_owned()));
        let (_, answer) = entry.or_insert_with(|| {
            let program = format!("docker-credential-{name}");
            let answer =
                run(&program, server).map_err(|problem| message!("login-helper", program, problem));
            (Instant::now(), answer)
        });
        answer.clone()
    }
}

fn run(program: &str, server: &str) -> Answer {
    let mut child = Command::new(program)
        .arg("get")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .map_err(|cause| message!("login-helper-absent", cause))?;
    // A person may be typing a passphrase.
    let seconds = if io::stdin().is_terminal() { 60 } else { 10 };
    let output = exchange(&mut child, server, Duration::from_secs(seconds));
    _ = (child.kill(), child.wait());
    let output = output.ok_or(message!("login-helper-silent", seconds))?;
    let answer: serde_json::Value = serde_json::from_str(&output).unwrap_or_default();
    let [user, secret] =
        ["Username", "Secret"].map(|field| answer[field].as_str().unwrap_or_default().to_owned());
    match user.as_str() {
        // The protocol has no code for this, only these words.
        _ if output.contains("credentials not found") => Ok(None),
        _ if !answer.is_object() => Err(message!("login-helper-failed", server)),
        _ if secret.is_empty() => Ok(None),
        "<token>" => Ok(Some(Login::IdentityToken(secret))),
        _ => Ok(Some(Login::Password {
            user,
            password: secret,
        })),
    }
}

fn exchange(child: &mut Child, question: &str, timeout: Duration) -> Option<String> {
    // One that has no use for the question may have ended already.
    _ = child.stdin.take()?.write_all(question.as_bytes());
    let (stdout, (sender, receiver)) = (child.stdout.take()?, mpsc::channel());
    std::thread::spawn(move || {
        _ = sender.send(io::read_to_string(stdout.take(MAX_ANSWER)).unwrap_or_default());
    });
    receiver.recv_timeout(timeout).ok()
}
