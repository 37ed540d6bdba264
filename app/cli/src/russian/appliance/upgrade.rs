//! `образ обновление`.

use std::path::PathBuf;

use clap::Args;
use operations::appliance::Upgrade;
use wording::{Message, message};

use crate::failure::Failure;
use crate::output;

#[derive(Args)]
pub struct UpgradeFlags {
    /// Файл нового образа
    #[arg(value_name = "ФАЙЛ")]
    image: PathBuf,
    /// Файл обновления; по умолчанию рядом с образом, с расширением .upgrade
    #[arg(long = "выход", visible_alias = "out", value_name = "ФАЙЛ")]
    output: Option<PathBuf>,
    /// Закрытый ключ для подписи; по умолчанию ваш ключ издателя
    #[arg(long = "ключ-подписи", visible_alias = "sign-key", value_name = "ФАЙЛ")]
    key: Option<PathBuf>,
    /// За сколько новая версия должна заработать, чтобы узел не вернулся к прежней
    #[arg(
        long = "испытание",
        visible_alias = "probation",
        value_name = "СРОК",
        default_value = "15m",
        value_parser = seconds
    )]
    probation: u32,
    /// Передать узел администратору, с чьим ключом собран новый образ
    #[arg(
        long = "сменить-администратора",
        visible_alias = "change-administrator"
    )]
    change_administrator: bool,
    /// Перевести узел на прайс-лист, с которым собран новый образ
    #[arg(long = "сменить-прайс-лист", visible_alias = "change-price-list")]
    change_price_list: bool,
}

fn seconds(text: &str) -> Result<u32, Message> {
    let seconds = crate::russian::durations::positive(text).map(|time| time.as_secs());
    let seconds = seconds
        .ok()
        .filter(|seconds| (1..=86_400).contains(seconds));
    Ok(seconds.ok_or(message!("flag-probation"))? as u32)
}

pub fn run(flags: UpgradeFlags) -> Result<(), Failure> {
    let mut terms = builder::UpgradeTerms::new(flags.probation);
    terms.change_administrator = flags.change_administrator;
    terms.change_price_list = flags.change_price_list;
    let upgrade = Upgrade {
        image: flags.image,
        file: flags.output,
        key: flags.key,
        terms,
    };
    let written = upgrade.write()?;
    output::note(format!(
        "Обновление записано: {} ({} {}, {} МиБ)\n  подписано ключом {}\n\
         Установить: 1sctl узел обновить {}",
        written.file.display(),
        written.distro,
        written.version,
        written.size >> 20,
        written.key,
        output::shell_word(&written.file)
    ));
    Ok(())
}
