//! `пользователь`

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use operations::Reporter;
use operations::people::{Password, People, Person, Role};
use url::Url;
use wording::{Message, bail, message};

use super::Global;
use crate::output;
use crate::terminal::Terminal;

#[derive(Subcommand)]
pub enum Command {
    /// Дать человеку роль и записать его файл доступа
    #[command(name = "добавить", visible_alias = "add")]
    Add(Box<Add>),
    /// Показать пользователей и их роли
    #[command(name = "список", visible_alias = "list")]
    List,
    /// Выдать человеку новый пароль для окна на узле; прежний перестаёт действовать
    #[command(name = "пароль", visible_alias = "password")]
    Password {
        /// Имя из списка
        #[arg(value_name = "ИМЯ")]
        name: String,
    },
    /// Отозвать доступ: файл этого человека сразу перестаёт действовать
    #[command(name = "удалить", visible_alias = "remove")]
    Remove {
        /// Имя из списка
        #[arg(value_name = "ИМЯ")]
        name: String,
    },
    /// Дать ролям права, которые знает эта версия 1sctl; нужно после обновления
    #[command(name = "обновить-роли", visible_alias = "update-roles")]
    UpdateRoles,
}

#[derive(Args)]
pub struct Add {
    /// Имя, под которым человека увидят в документах: "Иванова Мария"
    #[arg(value_name = "ИМЯ")]
    name: String,
    /// Роль; оператору баз нужно подразделение, флаг -n
    #[arg(
        long = "роль",
        visible_alias = "role",
        value_name = "РОЛЬ",
        ignore_case = true
    )]
    role: RoleName,
    /// Файл доступа; иначе имя человека латиницей и .kubeconfig
    #[arg(long = "выход", visible_alias = "out", value_name = "ФАЙЛ")]
    output: Option<PathBuf>,
    /// Адрес кластера с машины этого человека, если он не тот, что у вас
    #[arg(long = "сервер", visible_alias = "server", value_name = "URL", value_parser = https)]
    server: Option<Url>,
}

#[derive(Clone, Copy, ValueEnum)]
enum RoleName {
    #[value(name = "Администратор", aliases = ["администратор", "administrator"])]
    Administrator,
    #[value(name = "Главбух", aliases = ["главбух", "chief-accountant"])]
    ChiefAccountant,
    #[value(
        name = "ОператорБаз",
        aliases = ["Оператор баз", "оператор баз", "оператор-баз", "операторбаз", "base-operator"]
    )]
    BaseOperator,
    #[value(name = "Наблюдатель", aliases = ["наблюдатель", "observer"])]
    Observer,
}

fn https(text: &str) -> Result<Url, Message> {
    let url = Url::parse(text).ok().filter(|url| url.scheme() == "https");
    url.ok_or(message!("flag-https"))
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<(), Message> {
        let people = async || global.client().await.map(People::of);
        let said = match self {
            Self::Add(add) => add.run(global).await?,
            Self::List => listing(&people().await?.list().await?, global),
            Self::Password { name } => {
                let (people, password) = (people().await?, Password::random());
                let person = people.named(&name).await?;
                people.set_password(&person, &password).await?;
                output::note(format!(
                    "✓ Передайте этот пароль пользователю «{}» лично. Сменить его можно в окне, в меню «Сервис»:",
                    person.name
                ));
                password.reveal().to_owned()
            }
            Self::Remove { name } => {
                people().await?.remove(&name).await?;
                format!("✓ Пользователь «{name}» удалён; его файл доступа больше не действует")
            }
            Self::UpdateRoles => {
                people().await?.install_roles().await?;
                "✓ Роли обновлены".to_owned()
            }
        };
        Ok(output::line(said)?)
    }
}

impl Add {
    async fn run(self, global: &Global) -> Result<String, Message> {
        let role = match (self.role, global.namespace.as_deref()) {
            (RoleName::BaseOperator, Some(name)) => Role::BaseOperator {
                namespace: manifest::api_name(name),
            },
            (RoleName::BaseOperator, None) => bail!("people-needs-namespace"),
            (_, Some(_)) => bail!("people-whole-cluster"),
            (RoleName::Administrator, None) => Role::Administrator,
            (RoleName::ChiefAccountant, None) => Role::ChiefAccountant,
            (RoleName::Observer, None) => Role::Observer,
        };
        let person = Person::new(&self.name, role)?;
        let usual = || format!("{}.kubeconfig", manifest::api_name(&person.name)).into();
        let file = self.output.unwrap_or_else(usual);
        let people = People::of(global.client().await?);
        let mut endpoint = operations::connect::endpoint(global.cluster.options()).await?;
        if let Some(server) = &self.server {
            endpoint.reach_at(server);
        }
        let terminal = Terminal::RUSSIAN;
        people.add(&person, &endpoint, &file, &terminal).await?;
        if endpoint.is_loopback() {
            terminal.notice(message!("people-loopback", server = endpoint.server));
        }
        Ok(format!(
            "✓ Пользователь «{}» добавлен с ролью «{}». Передайте ему лично файл {}: он заменяет пароль",
            person.name,
            presentation::role(&person.role)[0],
            file.display()
        ))
    }
}

fn listing(people: &[Person], global: &Global) -> String {
    if global.json() {
        return format!("{:#}", serde_json::json!(people));
    }
    let row = |person: &Person| {
        let [role, namespace] = presentation::role(&person.role);
        let added = person.added.strftime("%d.%m.%Y").to_string();
        Vec::from([&person.name, role, namespace, &added].map(String::from))
    };
    let header = ["ИМЯ", "РОЛЬ", "ПОДРАЗДЕЛЕНИЕ", "ДОБАВЛЕН"];
    output::table(&header, &Vec::from_iter(people.iter().map(row)), 3)
}
