//! `publish` and `yank`.

use std::path::PathBuf;

use clap::Args;
use operations::keys::Signing;
use operations::{Reporter, publishing};
use pricelist::publish::{self, Published};
use wording::{Context as _, Message, message};

use super::Context;
use super::flags::{Listing, NetworkFlags, SignFlags};
use crate::output;
use crate::terminal::Terminal;
use crate::translation::{Translated, is_russian};

/// Build recipes, add them to a price list, and sign it
#[derive(Args)]
#[command(
    listing(),
    ru(
        "опубликовать",
        "Собрать рецепты, внести их в прайс-лист и подписать его, по умолчанию вашим местным ключом"
    )
)]
pub struct Publish {
    /// A recipe's folder, or a folder with recipes under it
    #[arg(required_unless_present = "renew")]
    #[arg(ru("РЕЦЕПТЫ", "Папка рецепта или папка с рецептами"))]
    recipes: Option<PathBuf>,
    /// A folder, or oci://host/path
    #[arg(long, value_name = "DIR|URL")]
    #[arg(ru("--куда ПАПКА|АДРЕС", "Папка или oci://реестр/путь"))]
    to: String,
    /// The address at which the folder will be served [default: as before]
    #[arg(long, value_name = "URL")]
    #[arg(ru(
        "--адрес АДРЕС",
        "Адрес, по которому папка будет доступна; по умолчанию прежний"
    ))]
    base_url: Option<String>,
    /// Leave this package out
    #[arg(long, value_name = "PACKAGE", visible_aliases = is_russian().then_some("without"))]
    #[arg(ru("--без ПАКЕТ", "Не публиковать этот пакет"))]
    skip: Vec<String>,
    /// Give changed content the next build number, instead of refusing it
    #[arg(
        long,
        ru(
            "--новая-сборка",
            "Давать изменившемуся пакету следующий номер сборки, а не отказывать"
        )
    )]
    next_build: bool,
    /// Do not copy other people's images into the folder
    #[arg(long, ru("--без-образов", "Не копировать в папку чужие образы"))]
    no_images: bool,
    /// Sign again with a new date and expiry; without RECIPES, do only that
    #[arg(
        long,
        ru(
            "--продлить",
            "Переподписать с новой датой и сроком; без рецептов только это"
        )
    )]
    renew: bool,
    /// Build and check everything, and show what would be added, but publish nothing
    #[arg(long, requires = "recipes")]
    #[arg(ru(
        "--пробно",
        "Всё собрать, проверить и показать, что добавится, ничего не публикуя"
    ))]
    dry_run: bool,
    #[command(flatten)]
    sign: SignFlags,
    #[command(flatten)]
    network: NetworkFlags,
}

impl Publish {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let terminal = context.terminal;
        let to = publishing::destination(&self.to, self.base_url)?;
        let (signer, public_key) = Signing::from(self.sign).or_local()?;
        let (fetcher, reporter) = (self.network.fetcher()?, terminal.shared());
        let publish = publishing::Publish {
            recipes: self.recipes,
            renew: self.renew,
            skip: self.skip,
            next_build: self.next_build,
            leave_images: self.no_images,
            dry_run: self.dry_run,
        };
        let published = publish.run(&fetcher, &to, signer, &reporter).await?;
        if context.json {
            return Ok(output::line(format!("{:#}", as_json(&published)))?);
        }
        let rows = rows(terminal, &published);
        if !rows.is_empty() {
            output::line(context.wide_table(message!("publish-header"), &rows))?;
        }
        if self.dry_run {
            terminal.progress(message!("dry-run"));
            return Ok(());
        }
        if let Some(date) = published.expires {
            terminal.progress(message!("publish-expires", date));
        }
        let address = publishing::address(&published, &to);
        terminal.progress(match public_key {
            Some(key) => message!(
                "publish-done-with-key",
                address,
                key = output::shell_word(&key)
            ),
            None => message!("publish-done", address),
        });
        Ok(())
    }
}

fn as_json(published: &Published) -> serde_json::Value {
    serde_json::json!({
        "url": published.url,
        "added": published.added,
        "unchanged": published.unchanged,
        "expires": published.expires,
        "warnings": Vec::from_iter(published.warnings.iter().map(ToString::to_string)),
    })
}

fn rows(terminal: Terminal, published: &Published) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for (releases, state) in [
        (&published.added, message!("publish-added")),
        (&published.unchanged, message!("publish-unchanged")),
    ] {
        rows.extend(releases.iter().map(|one| {
            let (build, state) = (one.build.to_string(), terminal.text(&state));
            vec![one.package.clone(), one.version.clone(), build, state]
        }));
    }
    rows.sort_by(|a, b| a[0].cmp(&b[0]));
    rows
}

#[derive(Args)]
pub struct Yank {
    /// What to withdraw
    #[arg(value_name = "PACKAGE@VERSION", ru("ПАКЕТ@ВЕРСИЯ", "Что отозвать"))]
    version: String,
    /// The price list: a folder, or oci://host/path
    #[arg(long, value_name = "DIR|URL")]
    #[arg(ru("--из ПАПКА|АДРЕС", "Прайс-лист: папка или oci://реестр/путь"))]
    from: String,
    /// Only this build [default: all of the version]
    #[arg(
        long,
        ru("--сборка НОМЕР", "Только эту сборку, а не все сборки версии")
    )]
    build: Option<u32>,
    /// What subscribers are told
    #[arg(long, required_unless_present = "undo")]
    #[arg(ru("--причина ТЕКСТ", "Что увидят покупатели"))]
    reason: Option<String>,
    /// Offer the version again
    #[arg(
        long,
        conflicts_with = "reason",
        ru("--вернуть", "Снова предлагать эту версию")
    )]
    undo: bool,
    #[command(flatten)]
    sign: SignFlags,
    #[command(flatten)]
    network: NetworkFlags,
}

impl Yank {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let named = self.version.split_once('@');
        let (package, version) = named.context(|| message!("yank-no-version"))?;
        let (signer, _) = Signing::from(self.sign).or_local()?;
        let which = (package, &version.parse()?, self.build);
        let (fetcher, from) = (self.network.fetcher()?, self.from.parse()?);
        let reason = self.reason.as_deref();
        let (builds, warnings) = publish::yank(&fetcher, &from, &signer, which, reason).await?;
        operations::warn_of(&context.terminal, &warnings);
        for build in builds {
            context.say(message!(
                "yank-done",
                package,
                version,
                build,
                undo = self.undo
            ))?;
        }
        Ok(())
    }
}
