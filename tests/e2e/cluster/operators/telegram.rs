//! A mock of Telegram's `sendMessage`, with its limits and errors, which also takes webhooks.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use harness::{FileServer, Reply};
use serde_json::{Value, json};

pub const TOKEN: &str = "123456:token-of-the-bot";
pub const CHAT: &str = "-1001";
pub const BLOCKED_CHAT: &str = "7";
pub const MOVED_CHAT: &str = "-8";
pub const HOOK: &str = "/hooks/key-of-the-hook";
const RETRY_AFTER: u64 = 3;

#[derive(Default)]
pub struct Received {
    pub texts: Vec<String>,
    pub hooks: Vec<Value>,
    /// Whether the next message is answered with 429.
    pub is_flooded: bool,
    /// Messages that were too long, or came before `retry_after` had passed.
    pub offences: usize,
    banned_until: Option<Instant>,
}

pub struct Telegram {
    server: FileServer,
    received: Arc<Mutex<Received>>,
}

fn reply(code: u16, body: Value) -> Reply {
    let response = http::Response::builder().status(code);
    response.body(body.to_string().into()).unwrap()
}

fn refusal(code: u16, description: &str, parameters: Value) -> Reply {
    let mut body = json!({"ok": false, "error_code": code, "description": description});
    if parameters.is_object() {
        body["parameters"] = parameters;
    }
    reply(code, body)
}

impl Received {
    fn send_message(&mut self, message: &Value) -> Reply {
        let text = message["text"].as_str().unwrap_or_default();
        let is_early = self.banned_until.is_some_and(|end| Instant::now() < end);
        if is_early || std::mem::take(&mut self.is_flooded) {
            self.offences += usize::from(is_early);
            self.banned_until = Some(Instant::now() + Duration::from_secs(RETRY_AFTER));
            let words = format!("Too Many Requests: retry after {RETRY_AFTER}");
            return refusal(429, &words, json!({"retry_after": RETRY_AFTER}));
        }
        let (code, words) = match message["chat_id"].as_str().unwrap_or_default() {
            MOVED_CHAT => {
                let words = "Bad Request: group chat was upgraded to a supergroup chat";
                return refusal(400, words, json!({"migrate_to_chat_id": -1001}));
            }
            BLOCKED_CHAT => (403, "Forbidden: bot was blocked by the user"),
            chat if chat != CHAT => (400, "Bad Request: chat not found"),
            _ if text.is_empty() => (400, "Bad Request: message text is empty"),
            _ if !message["parse_mode"].is_null() => (400, "Bad Request: can't parse entities"),
            _ if text.encode_utf16().count() > 4096 => {
                self.offences += 1;
                (400, "Bad Request: message is too long")
            }
            _ => {
                self.texts.push(text.to_owned());
                let sent = json!({"message_id": self.texts.len(), "text": text});
                return reply(200, json!({"ok": true, "result": sent}));
            }
        };
        refusal(code, words, Value::Null)
    }
}

impl Telegram {
    pub fn start() -> Self {
        let received = Arc::<Mutex<Received>>::default();
        let shared = received.clone();
        let server = FileServer::answering(move |request| {
            let (mut received, path) = (shared.lock().unwrap(), request.uri().path());
            assert_eq!(request.headers()["content-type"], "application/json");
            let body: Value = serde_json::from_slice(request.body()).unwrap();
            if path == HOOK {
                received.hooks.push(body);
                reply(200, json!({}))
            } else if path == format!("/bot{TOKEN}/sendMessage") {
                received.send_message(&body)
            } else if path.starts_with("/bot") {
                refusal(401, "Unauthorized", Value::Null)
            } else {
                refusal(404, "Not Found", Value::Null)
            }
        });
        Self { server, received }
    }

    pub fn url(&self) -> &str {
        self.server.url()
    }

    pub fn received(&self) -> MutexGuard<'_, Received> {
        self.received.lock().unwrap()
    }
}
