//! `настройки`

use std::path::PathBuf;

use operations::settings::{self, Change, Proxy, Shown};
use wording::{Message, message};

use super::Global;
use crate::output;
use crate::terminal::Terminal;

// What a cluster and a seed disk can both be told. A doc comment would become their help.
#[derive(clap::Args)]
pub struct SiteFlags {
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
    /// Прокси для всего, что узел и обработки берут из сети: http://ХОСТ:ПОРТ
    #[arg(long = "прокси", visible_alias = "proxy", value_name = "URL")]
    proxy: Option<String>,
    /// Имя для входа на прокси. Пароль команда спросит сама или прочтёт со стандартного ввода
    #[arg(
        long = "пользователь-прокси",
        visible_alias = "proxy-user",
        value_name = "ИМЯ",
        requires = "proxy"
    )]
    proxy_user: Option<String>,
    /// Имена, домены и сети через запятую, куда ходить без прокси. Заменяет прежние
    #[arg(
        long = "без-прокси",
        visible_alias = "no-proxy",
        value_name = "ИМЕНА",
        value_delimiter = ','
    )]
    no_proxy: Option<Vec<String>>,
}

impl SiteFlags {
    /// Asks for the proxy's password, if it has a user.
    pub fn change(self) -> Result<Change, Message> {
        let with_login = |address: String| {
            let proxy = Proxy::parse(&address)?;
            let Some(user) = &self.proxy_user else {
                return proxy.with_login(None);
            };
            let password = Terminal::RUSSIAN.ask_secret(message!("ask-password", user))?;
            proxy.with_login(Some((user, &password)))
        };
        Ok(Change {
            proxy: self.proxy.map(with_login).transpose()?,
            time_zone: self.time_zone,
            authority_files: self.authorities,
            no_proxy: self.no_proxy,
            image_policy: None,
        })
    }
}

#[derive(clap::Args)]
pub struct Settings {
    #[command(flatten)]
    site: SiteFlags,
    /// Доверять только общеизвестным удостоверяющим центрам
    #[arg(
        long = "убрать-сертификаты",
        visible_alias = "clear-ca",
        conflicts_with = "authorities"
    )]
    clear_authorities: bool,
    /// Ходить в сеть напрямую
    #[arg(
        long = "убрать-прокси",
        visible_alias = "clear-proxy",
        conflicts_with = "proxy"
    )]
    clear_proxy: bool,
    /// Что делать с подами пакетов, чьи образы не закреплены: выключена, предупреждать или запрещать
    #[arg(
        long = "политика-образов",
        visible_alias = "image-policy",
        value_name = "РЕЖИМ"
    )]
    image_policy: Option<String>,
}

impl Settings {
    pub async fn run(self, global: &Global) -> Result<(), Message> {
        let client = global.client().await?;
        let given = self.site.change()?;
        let change = Change {
            authority_files: (given.authority_files).or(self.clear_authorities.then(Vec::new)),
            proxy: given.proxy.or(self.clear_proxy.then(String::new)),
            image_policy: self.image_policy.as_deref().map(str::parse).transpose()?,
            ..given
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
        row("Политика образов", shown.image_policy.russian().to_owned()),
    ];
    output::table(&["НАСТРОЙКА", "ЗНАЧЕНИЕ"], &rows, 3)
}
