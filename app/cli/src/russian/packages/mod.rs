//! `1sctl пакеты`, and those of its commands that also stand at the top.

mod flags;
mod operator;
mod suppliers;

use std::collections::BTreeMap;

use clap::{Args, Subcommand};
use kubepkg::{Manager, RemovalOptions, Row};

pub use self::flags::Asking;
use self::flags::{AccessFlags, AllowFlags, WishFlags, product};
use super::Global;
use crate::shop::buying::Wish;
use crate::shop::{Language, Shop, listings, words};

/// The `остатки` table.
pub fn stock_table(rows: &[Row]) -> String {
    listings::stock(Language::Russian, rows)
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Daily(Daily),
    /// Все команды пакетного менеджера
    #[command(name = "пакеты", visible_alias = "packages")]
    Packages(Packages),
}

#[derive(Args)]
pub struct Packages {
    /// Группа API пакетного менеджера; обычно она находится сама
    #[arg(
        long = "группа",
        visible_alias = "api-group",
        global = true,
        value_name = "ГРУППА"
    )]
    group: Option<String>,
    #[command(subcommand)]
    command: All,
}

#[derive(Subcommand)]
pub enum Daily {
    /// Показать, что можно закупить
    #[command(name = "прайс", visible_alias = "search")]
    Search {
        /// Часть наименования или описания
        #[arg(value_name = "СЛОВО")]
        term: Option<String>,
    },
    /// Показать, что сделает закупка, ничего не меняя
    #[command(name = "смета", visible_alias = "plan")]
    Plan {
        #[command(flatten)]
        wish: WishFlags,
        /// Показать и объекты с полями, которые изменятся; секреты скрыты
        #[arg(long = "подробно", visible_alias = "diff")]
        diff: bool,
        #[command(flatten)]
        access: AccessFlags,
    },
    /// Установить или обновить пакеты со всем, что им нужно
    #[command(name = "закупить", visible_alias = "install")]
    Install {
        #[command(flatten)]
        wish: WishFlags,
        /// Служебная записка: час позволяет проводить пакеты, даже если календарь это запрещает
        #[arg(long = "записка", visible_alias = "memo", value_name = "ТЕКСТ", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        memo: Option<String>,
        #[command(flatten)]
        asking: Asking,
    },
    /// Показать закупленные пакеты
    #[command(name = "остатки", visible_alias = "list")]
    List,
    /// Удалить пакеты; их расширения, тома и подразделения остаются
    #[command(name = "списать", visible_alias = "remove")]
    Remove(Remove),
    /// Вернуть пакет к прежней редакции и оставить на ней
    #[command(name = "сторно", visible_alias = "rollback")]
    Rollback {
        /// Пакет
        #[arg(value_name = "ПАКЕТ", value_parser = product)]
        package: String,
        /// Редакция вместо предыдущей проведённой
        #[arg(long = "к", visible_alias = "to", value_name = "РЕДАКЦИЯ")]
        to: Option<i64>,
        /// Только показать, что станет с каждым объектом
        #[arg(long = "пробно", visible_alias = "dry-run")]
        dry_run: bool,
        #[command(flatten)]
        asking: Asking,
    },
}

#[derive(Args)]
pub struct Remove {
    /// Пакеты
    #[arg(required = true, value_name = "ПАКЕТ", value_parser = product)]
    packages: Vec<String>,
    /// Списать и то, что было закуплено для других и больше не нужно
    #[arg(long = "с-ненужными", visible_alias = "autoremove")]
    autoremove: bool,
    /// Пусть пакеты, которым эти нужны, обходятся без них
    #[arg(long = "исключить", visible_alias = "exclude")]
    exclude: bool,
    /// Удалить и их CRD со всеми объектами этих видов
    #[arg(long = "удалить-расширения", visible_alias = "delete-crds")]
    delete_crds: bool,
    /// Удалить и их тома с заявками
    #[arg(long = "удалить-тома", visible_alias = "delete-claims")]
    delete_claims: bool,
    /// Удалить и подразделения из их чартов со всем содержимым
    #[arg(long = "удалить-подразделения", visible_alias = "delete-namespaces")]
    delete_namespaces: bool,
    /// Не запускать их обработчики удаления
    #[arg(long = "без-обработчиков", visible_alias = "no-hooks")]
    skip_hooks: bool,
    #[command(flatten)]
    asking: Asking,
}

#[derive(Subcommand)]
enum All {
    #[command(flatten)]
    Daily(Daily),
    /// Показать редакции пакета
    #[command(name = "история", visible_alias = "history")]
    History {
        /// Пакет
        #[arg(value_name = "ПАКЕТ", value_parser = product)]
        package: String,
    },
    /// Принять на учёт релиз Helm или чужие объекты и поля, которые мешают пакету
    #[command(name = "оприходовать", visible_alias = "adopt")]
    Adopt {
        /// ИМЯ, чтобы остаться на работающей версии, или ИМЯ@ОГРАНИЧЕНИЕ
        #[arg(value_name = "ПАКЕТ", value_parser = product)]
        package: String,
        /// Релиз Helm для компонента, если он не найден или их несколько
        #[arg(
            long = "компонент",
            visible_alias = "component",
            value_name = "ИМЯ=ПОДРАЗДЕЛЕНИЕ/РЕЛИЗ"
        )]
        component: Vec<String>,
        /// Вариант поставки
        #[arg(long = "вариант", visible_alias = "variant", value_name = "ИМЯ")]
        variant: Option<String>,
        /// Брать только у этого поставщика
        #[arg(long = "поставщик", visible_alias = "repository", value_name = "ИМЯ")]
        repository: Option<String>,
        #[command(flatten)]
        allowed: AllowFlags,
        #[command(flatten)]
        access: AccessFlags,
        #[command(flatten)]
        asking: Asking,
    },
    /// Оставить пакеты на их версиях
    #[command(name = "закрепить", visible_alias = "hold")]
    Hold {
        /// Пакеты
        #[arg(required = true, value_name = "ПАКЕТ", value_parser = product)]
        packages: Vec<String>,
    },
    /// Снова обновлять закреплённые пакеты
    #[command(name = "открепить", visible_alias = "unhold")]
    Unhold {
        /// Пакеты
        #[arg(required = true, value_name = "ПАКЕТ", value_parser = product)]
        packages: Vec<String>,
    },
    /// Подписки на прайс-листы
    #[command(name = "поставщики", visible_alias = "repo")]
    Suppliers {
        #[command(subcommand)]
        command: Option<suppliers::Command>,
    },
    /// Запустить контроллер пакетного менеджера
    #[command(name = "оператор", visible_alias = "operator")]
    Operator(operator::Operator),
}

impl Command {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let (group, command) = match self {
            Self::Daily(command) => (None, All::Daily(command)),
            Self::Packages(Packages { group, command }) => (group, command),
        };
        let group = group.map(|group| idna::domain_to_ascii(&group).unwrap_or(group));
        command.run(global, group).await.map_err(words::in_russian)
    }
}

impl All {
    async fn run(self, global: &Global, group: Option<String>) -> anyhow::Result<()> {
        let shop = async || {
            let manager = Manager::find(global.client().await?, group.as_deref()).await?;
            anyhow::Ok(Shop {
                manager,
                language: Language::Russian,
                json: global.json(),
            })
        };
        match self {
            Self::Daily(command) => command.run(&shop().await?).await,
            Self::History { package } => shop().await?.history(&package).await,
            Self::Adopt {
                package,
                component,
                variant,
                repository,
                allowed,
                access,
                asking,
            } => {
                let wish = Wish {
                    packages: vec![package],
                    variant,
                    repository,
                    adopt: Some(component),
                    access: access.into(),
                    ..Wish::default()
                };
                shop()
                    .await?
                    .adopt(wish, allowed.into(), asking.into())
                    .await
            }
            Self::Hold { packages } => shop().await?.hold(&packages, true).await,
            Self::Unhold { packages } => shop().await?.hold(&packages, false).await,
            Self::Suppliers { command } => {
                command
                    .unwrap_or(suppliers::Command::List)
                    .run(&shop().await?)
                    .await
            }
            Self::Operator(command) => command.run(global, group.clone()).await,
        }
    }
}

fn memo_annotations(text: String) -> BTreeMap<String, String> {
    let key = |name: &str| {
        format!(
            "{}/{name}",
            manifest::DELETION_MARK
                .split('/')
                .next()
                .unwrap_or_default()
        )
    };
    let until = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1);
    BTreeMap::from([
        (key("sluzhebnaya-zapiska"), text),
        (key("zapiska-do"), format!("{until:.0}")),
    ])
}

impl Daily {
    async fn run(self, shop: &Shop) -> anyhow::Result<()> {
        match self {
            Self::Search { term } => shop.search(&term.unwrap_or_default()).await,
            Self::Plan { wish, diff, access } => {
                shop.plan(
                    Wish {
                        access: access.into(),
                        ..wish.into()
                    },
                    diff,
                )
                .await
            }
            Self::Install { wish, memo, asking } => {
                // A purchase deletes nothing, so a script need not say yes.
                let mut manner = crate::shop::Manner::from(asking);
                manner.yes |= !std::io::IsTerminal::is_terminal(&std::io::stdin());
                let annotations = memo.map(memo_annotations).unwrap_or_default();
                shop.install(
                    Wish {
                        annotations,
                        ..wish.into()
                    },
                    manner,
                )
                .await
            }
            Self::List => shop.list().await,
            Self::Remove(Remove {
                packages,
                autoremove,
                exclude,
                delete_crds,
                delete_claims,
                delete_namespaces,
                skip_hooks,
                asking,
            }) => {
                let options = RemovalOptions {
                    autoremove,
                    exclude,
                    delete_crds,
                    delete_claims,
                    delete_namespaces,
                    skip_hooks,
                };
                shop.remove(&packages, options, asking.into()).await
            }
            Self::Rollback {
                package,
                to,
                dry_run,
                asking,
            } => shop.rollback(&package, to, dry_run, asking.into()).await,
        }
    }
}
