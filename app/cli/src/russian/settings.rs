//! `настройки`

use std::path::PathBuf;

use operations::settings::{self, Change, Shown};
use wording::Message;

use super::Global;
use crate::output;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Settings {
    /// Пояс всех расписаний: Europe/Moscow, Asia/Omsk
    #[arg(
        long = "часовой-пояс",
        visible_alias = "time-zone",
        value_name = "ПОЯС"
    )]
    time_zone: Option<String>,
    /// Сертификат своего удостоверяющего центра; можно повторять. Заменяет прежние
    #[arg(long = "сертификат", visible_alias = "ca", value_name = "ФАЙЛ")]
    authorities: Option<Vec<PathBuf>>,
    /// Доверять только общеизвестным удостоверяющим центрам
    #[arg(
        long = "убрать-сертификаты",
        visible_alias = "clear-ca",
        conflicts_with = "authorities"
    )]
    clear_authorities: bool,
    /// Прокси: http://ХОСТ:ПОРТ или http://ИМЯ:ПАРОЛЬ@ХОСТ:ПОРТ
    #[arg(long = "прокси", visible_alias = "proxy", value_name = "URL")]
    proxy: Option<String>,
    /// Ходить в сеть напрямую
    #[arg(
        long = "убрать-прокси",
        visible_alias = "clear-proxy",
        conflicts_with = "proxy"
    )]
    clear_proxy: bool,
    /// Имена, домены и сети через запятую, куда ходить без прокси. Заменяет прежние
    #[arg(
        long = "без-прокси",
        visible_alias = "no-proxy",
        value_name = "ИМЕНА",
        value_delimiter = ','
    )]
    no_proxy: Option<Vec<String>>,
}

impl Settings {
    pub async fn run(self, global: &Global) -> Result<(), Message> {
        let client = global.client().await?;
        let change = Change {
            time_zone: self.time_zone,
            authority_files: self.authorities.or(self.clear_authorities.then(Vec::new)),
            proxy: self.proxy.or(self.clear_proxy.then(String::new)),
            no_proxy: self.no_proxy,
        };
        change.apply(client.clone()).await?;
        let shown = settings::show(client, &Terminal::RUSSIAN).await?;
        Ok(output::line(match global.json() {
            true => format!("{:#}", serde_json::json!(shown)),
            false => table(shown),
        })?)
    }
}

fn table(shown: Shown) -> String {
    let row = |name: &str, value: String| match value.is_empty() {
        true => vec![name.to_owned(), "-".to_owned()],
        false => vec![name.to_owned(), value.replace(char::is_control, " ")],
    };
    let rows = [
        row("Часовой пояс", shown.time_zone),
        row("Сертификаты", shown.authorities.join("; ")),
        row("Прокси", shown.proxy.unwrap_or_default()),
        row("Без прокси", shown.no_proxy.join(", ")),
    ];
    output::table(&["НАСТРОЙКА", "ЗНАЧЕНИЕ"], &rows, 3)
}
