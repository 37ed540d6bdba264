//! Where a channel sends, checked before anything is stored.

use serde_json::{Value, json};
use url::Url;
use wording::{Context, Message, ensure, message};

/// It holds a secret, so it has no `Debug`.
pub enum Route {
    Mail(Mail),
    Telegram {
        chat: String,
        token: String,
        /// A Bot API server other than Telegram's own.
        server: Option<Url>,
    },
    Webhook {
        url: String,
    },
}

pub struct Mail {
    /// `host` or `host:port`.
    pub server: String,
    /// If absent, the one that is usual on the port.
    pub encryption: Option<Encryption>,
    /// The user and the password.
    pub login: Option<(String, String)>,
    /// If absent, the user if that is an address, or else the first recipient.
    pub from: Option<String>,
    pub to: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encryption {
    Tls,
    StartTls,
    None,
}

fn is_address(text: &str) -> bool {
    let is_part = |part: &str| {
        !part.is_empty()
            && !part.contains(|sign: char| sign.is_whitespace() || "@,;<>".contains(sign))
    };
    text.split_once('@')
        .is_some_and(|(user, domain)| is_part(user) && is_part(domain))
}

impl Mail {
    fn spec(&self) -> Result<Value, Message> {
        let server = &self.server;
        let (host, port) = match server.split_once(':') {
            Some((host, port)) => (host, port.parse::<u16>().ok().or(Some(0))),
            None => (server.as_str(), None),
        };
        let host = url::Host::parse(host).ok().filter(|_| port != Some(0));
        let host = host.context(|| message!("alerts-bad-server", server))?;
        let encryption = self.encryption.unwrap_or(match port {
            None | Some(465) => Encryption::Tls,
            Some(_) => Encryption::StartTls,
        });
        let user = self.login.as_ref().map(|(user, _)| user);
        ensure!(
            user.is_none() || encryption != Encryption::None,
            "alerts-open-password"
        );
        let own = user.filter(|user| is_address(user));
        let from = self.from.as_ref().or(own).or(self.to.first());
        for address in self.to.iter().chain(from) {
            ensure!(is_address(address), "alerts-bad-address", address);
        }
        Ok(json!({
            "Способ": "Почта",
            "Сервер": host.to_string(),
            "Порт": port,
            "Шифрование": match encryption {
                Encryption::Tls => "TLS",
                Encryption::StartTls => "STARTTLS",
                Encryption::None => "Нет",
            },
            "Пользователь": user,
            "Отправитель": from,
            "Получатели": self.to,
        }))
    }
}

impl Route {
    /// The fields of a `КаналОповещения`; those that are null are to be left out.
    pub(super) fn spec(&self) -> Result<Value, Message> {
        let is_blank = self.secret().is_some_and(|(_, value)| value.is_empty());
        ensure!(!is_blank, "alerts-no-secret");
        match self {
            Self::Mail(mail) => mail.spec(),
            Self::Telegram {
                chat,
                token,
                server,
            } => {
                let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b":_-".contains(&byte);
                ensure!(
                    token.contains(':') && token.bytes().all(is_plain),
                    "alerts-bad-token"
                );
                let server = server.as_ref().map(Url::as_str);
                Ok(json!({"Способ": "Telegram", "Чат": chat, "Сервер": server}))
            }
            Self::Webhook { url } => {
                let is_web = |url: Url| matches!(url.scheme(), "http" | "https");
                ensure!(Url::parse(url).is_ok_and(is_web), "alerts-bad-url");
                Ok(json!({"Способ": "Вебхук"}))
            }
        }
    }

    /// The key in the channel's Secret, and its value.
    pub(super) fn secret(&self) -> Option<(&'static str, &str)> {
        match self {
            Self::Mail(mail) => Some(("password", &mail.login.as_ref()?.1)),
            Self::Telegram { token, .. } => Some(("token", token)),
            Self::Webhook { url } => Some(("url", url)),
        }
    }
}
