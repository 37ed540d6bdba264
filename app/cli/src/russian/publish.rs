//! `1sctl опубликовать`.

use std::path::PathBuf;

use anyhow::anyhow;
use clap::Args;
use jiff::SignedDuration;
use pricelist::publish::PublishError;

use super::network::NetworkFlags;
use crate::output;
use crate::publishing::{self, Signing};

#[derive(Args)]
pub struct Publish {
    /// Папка рецепта или папка с рецептами
    #[arg(value_name = "РЕЦЕПТЫ", required_unless_present = "renew")]
    recipes: Option<PathBuf>,
    /// Папка или oci://реестр/путь
    #[arg(long = "куда", visible_alias = "to", value_name = "ПАПКА|АДРЕС")]
    to: String,
    /// Адрес, по которому папка будет доступна; по умолчанию прежний
    #[arg(long = "адрес", visible_alias = "base-url", value_name = "АДРЕС")]
    base_url: Option<String>,
    /// Закрытый ключ подписи; по умолчанию ваш местный ключ
    #[arg(long = "ключ-подписи", visible_alias = "sign-key", value_name = "ФАЙЛ")]
    key_files: Vec<PathBuf>,
    /// Переменная окружения с закрытым ключом
    #[arg(
        long = "ключ-из-переменной",
        visible_alias = "sign-key-env",
        value_name = "ИМЯ"
    )]
    key_variables: Vec<String>,
    /// Открытый ключ, которым прайс-лист был подписан раньше
    #[arg(
        long = "прежний-ключ",
        visible_alias = "previous-key",
        value_name = "ФАЙЛ"
    )]
    previous_keys: Vec<PathBuf>,
    /// Подписанный корень доверия, который нужно выложить рядом
    #[arg(long = "корень", visible_alias = "root", value_name = "ФАЙЛ")]
    roots: Vec<PathBuf>,
    /// Срок действия прайс-листа, например 30д или 720h; по умолчанию прежний
    #[arg(long = "срок", visible_alias = "expires", value_name = "СРОК", value_parser = super::durations::positive)]
    life: Option<SignedDuration>,
    /// Переподписать с новой датой и сроком; без рецептов только это
    #[arg(long = "продлить", visible_alias = "renew")]
    renew: bool,
    /// Не публиковать этот пакет
    #[arg(long = "без", visible_aliases = ["without", "skip"], value_name = "ПАКЕТ")]
    skip: Vec<String>,
    /// Давать изменившемуся пакету следующий номер сборки, а не отказывать
    #[arg(long = "новая-сборка", visible_alias = "next-build")]
    next_build: bool,
    /// Не копировать в папку чужие образы
    #[arg(long = "без-образов", visible_alias = "no-images")]
    leave_images: bool,
    #[command(flatten)]
    network: NetworkFlags,
}

fn in_russian(error: PublishError) -> anyhow::Error {
    match error {
        PublishError::Changed {
            package,
            version,
            build,
            next,
            differences,
        } => anyhow!(
            "{package} {version}, сборка {build}, уже опубликован с другим содержимым:\n  - {}\n\
             Задним числом прайс-лист не правят: укажите в рецепте «build: {next}» или добавьте --новая-сборка.",
            differences.join("\n  - ")
        ),
        PublishError::Foreign => anyhow!(
            "прайс-лист, который там лежит, изменён или подписан другим ключом; если ключ был ваш, назовите его открытую часть в --прежний-ключ"
        ),
        PublishError::Build(error) if error.is_unavailable() => anyhow!(
            "{error}\nЧтобы опубликовать остальное, добавьте --без {}.",
            error.package
        ),
        other => anyhow!(other).context("прайс-лист не опубликован"),
    }
}

impl Publish {
    pub async fn run(self, global: &super::Global) -> anyhow::Result<()> {
        let to = publishing::destination(&self.to, self.base_url.as_deref())?;
        let Self {
            key_files,
            key_variables,
            previous_keys,
            roots,
            life,
            ..
        } = &self;
        let (signer, local) = Signing {
            key_files,
            key_variables,
            previous_keys,
            roots,
            life: *life,
        }
        .or_local()?;
        let fetcher = self.network.fetcher()?;
        let edition = publishing::Edition {
            recipes: self.recipes,
            renew: self.renew,
            skip: self.skip,
            next_build: self.next_build,
            leave_images: self.leave_images,
        };
        let published = edition
            .publish(&fetcher, &to, signer, ["Загружается", "Собирается"])
            .await;
        let published = published.map_err(in_russian)?;
        published
            .warnings
            .iter()
            .for_each(|warning| output::note(format!("Предупреждение: {warning}")));
        if global.json() {
            return Ok(output::line(format!(
                "{:#}",
                publishing::as_json(&published)
            ))?);
        }
        let rows = publishing::rows(&published, ["опубликован", "без изменений"]);
        if !rows.is_empty() {
            output::line(output::table(
                &["НОМЕНКЛАТУРА", "ВЕРСИЯ", "СБОРКА", "СОСТОЯНИЕ"],
                &rows,
                2,
            ))?;
        }
        output::note(format!(
            "Прайс-лист подписан: {}",
            publishing::address(&published, &to)
        ));
        published
            .expires
            .iter()
            .for_each(|at| output::note(format!("Цены действительны до {at}")));
        local.iter().for_each(|file| {
            output::note(format!("Открытый ключ для покупателей: {}", file.display()))
        });
        Ok(())
    }
}
