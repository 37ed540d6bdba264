//! Making, changing and ending subscriptions.

use std::path::PathBuf;

use anyhow::bail;
use kubepkg::Weakening;
use kubepkg::api::{GoDuration, RootTrust, SecretRef};

use super::{Language, Shop};
use crate::shop::Words;

/// A subscription, in either program's flags. What they do not name stays as it is.
pub struct Subscription {
    pub name: String,
    pub url: String,
    pub priority: Option<i32>,
    pub interval: Option<GoDuration>,
    pub public_keys: Vec<PathBuf>,
    pub root_keys: Vec<PathBuf>,
    pub root_threshold: Option<u32>,
    pub allow_unsigned: bool,
    pub plain_http_registries: Vec<String>,
    pub secret: Option<SecretRef>,
    pub ca_files: Vec<PathBuf>,
    pub yes: bool,
}

fn explain(language: Language, weakening: Weakening) -> &'static str {
    match weakening {
        Weakening::Unsigned => language.pick(
            "its keys are dropped, and any index is believed",
            "его ключи удаляются, и будет принят любой прайс-лист",
        ),
        Weakening::NewKey => language.pick(
            "a key is trusted that was not",
            "доверие получает новый ключ",
        ),
        Weakening::FewerSignatures => language.pick(
            "its root of trust is dropped, or needs fewer signatures",
            "корень доверия снимается или требует меньше подписей",
        ),
        Weakening::Transport => language.pick(
            "a server is reached without TLS, or under other certificate authorities",
            "сервер будет доступен без TLS или под другими удостоверяющими центрами",
        ),
        Weakening::LoginMoves => language.pick(
            "its login is sent to another host",
            "его пароль уйдёт на другой хост",
        ),
    }
}

impl Shop {
    pub async fn subscribe(&self, asked: Subscription) -> anyhow::Result<()> {
        let pems = |files| {
            let keys = crate::publishing::public_keys(files)?;
            anyhow::Ok(Vec::from_iter(keys.iter().map(signing::PublicKey::to_pem)))
        };
        let (public_keys, root_keys) = (pems(&asked.public_keys)?, pems(&asked.root_keys)?);
        let authorities = asked.ca_files.iter().map(userfiles::read_text);
        let authorities = authorities.collect::<Result<Vec<_>, _>>()?;
        let (name, old) = (&asked.name, self.manager.subscription(&asked.name).await?);
        let names_trust = !public_keys.is_empty() || !root_keys.is_empty() || asked.allow_unsigned;
        if old.is_none() && !names_trust {
            bail!(self.language.pick(
                "say whom to trust: pass the publisher's key with --public-key FILE or --root-key FILE, or else --allow-unsigned",
                "укажите, кому верить: ключ поставщика в --ключ ФАЙЛ или --корневой-ключ ФАЙЛ, либо --без-подписи",
            ));
        }
        let mut spec = old.clone().unwrap_or_default();
        spec.url = asked.url;
        spec.priority = asked.priority.unwrap_or(spec.priority);
        spec.interval = asked.interval.or(spec.interval);
        spec.secret_ref = asked.secret.or(spec.secret_ref);
        if names_trust {
            let threshold = spec.trust.take().and_then(|root| root.root_threshold);
            spec.trust = (!root_keys.is_empty()).then(|| RootTrust {
                root_keys,
                root_threshold: asked.root_threshold.or(threshold),
            });
            (spec.public_keys, spec.allow_unsigned) = (public_keys, asked.allow_unsigned);
        }
        if !asked.plain_http_registries.is_empty() {
            spec.plain_http_registries = asked.plain_http_registries;
        }
        if !authorities.is_empty() {
            spec.ca_bundle = authorities.join("\n");
        }
        let weakenings = Vec::from_iter(old.iter().flat_map(|old| Weakening::between(old, &spec)));
        for weakening in &weakenings {
            self.warn(format!("{name}: {}", explain(self.language, *weakening)));
        }
        super::confirm(self.language, asked.yes || weakenings.is_empty())?;
        let (count, warnings) = self.manager.add_repository(name, spec).await?;
        warnings.iter().for_each(|warning| self.warn(warning));
        let noun = if count == 1 { "package" } else { "packages" };
        let done = if old.is_none() { "added" } else { "updated" };
        Ok(self.say(
            format!("repository {name} is {done}, with {count} {noun}"),
            format!("✓ Поставщик «{name}» проведён, позиций: {count}"),
        )?)
    }

    pub async fn unsubscribe(&self, name: &str) -> anyhow::Result<()> {
        self.manager.remove_repository(name).await?;
        Ok(self.say(
            format!("repository {name} is removed; its packages stay at their versions"),
            format!("✗ Поставщик «{name}» удалён; его пакеты остаются на своих версиях"),
        )?)
    }
}
