//! The Russian words for the package manager's states and errors. What the cluster or the
//! controller says is quoted as it is.

use anyhow::anyhow;
use kubepkg::api::{Phase, reason};
use kubepkg::{ApiError, Error, Row};
use pricelist::resolve::{Action, Fact, NoVersion, Notice};

pub use wording::Language;

pub trait Words {
    fn pick<T>(self, english: T, russian: T) -> T;
    fn yes_no(self, yes: bool) -> String;
    fn action(self, action: Action) -> &'static str;
    fn phase(self, phase: Phase) -> &'static str;
    fn notice(self, notice: &Notice) -> String;
}

impl Words for Language {
    fn pick<T>(self, english: T, russian: T) -> T {
        if self == Self::English {
            english
        } else {
            russian
        }
    }

    fn yes_no(self, yes: bool) -> String {
        if yes {
            self.pick("True", "да")
        } else {
            self.pick("False", "нет")
        }
        .to_owned()
    }

    fn action(self, action: Action) -> &'static str {
        match action {
            Action::Install => self.pick("install", "закупить"),
            Action::Upgrade => self.pick("upgrade", "обновить"),
            Action::Downgrade => self.pick("downgrade", "понизить"),
            Action::Keep => self.pick("keep", "оставить"),
        }
    }

    fn phase(self, phase: Phase) -> &'static str {
        match phase {
            Phase::Applying => self.pick("Applying", "○ проводится"),
            Phase::Applied => self.pick("Applied", "✓ проведена"),
            Phase::Failed => self.pick("Failed", "✗ не проведена"),
            Phase::Superseded => self.pick("Superseded", "заменена"),
        }
    }

    fn notice(self, notice: &Notice) -> String {
        match notice {
            _ if self == Self::English => notice.to_string(),
            Notice::Prerelease { package, version } => {
                format!(
                    "у «{package}» нет подходящей стабильной версии, поэтому берётся предварительная {version}"
                )
            }
            Notice::HeldBack {
                package,
                version,
                newest,
            } => {
                format!(
                    "«{package}» остаётся на {version}: версия {newest} не подходит другим пакетам"
                )
            }
            Notice::MetadataIgnored {
                package,
                constraint,
            } => {
                format!(
                    "часть после «+» в {constraint} не учитывается при выборе версии «{package}»"
                )
            }
        }
    }
}

/// The СОСТОЯНИЕ column.
pub fn state(row: &Row) -> &str {
    match row.reason.as_str() {
        reason::SUCCEEDED => "✓ проведён",
        reason::PROGRESSING => "○ проводится",
        reason::REQUIREMENTS_NOT_MET => "○ ждёт поставки",
        reason::REMOVING => "○ списывается",
        reason::ROLLED_BACK => "↩ сторнировано",
        reason::UNHEALTHY => "! не работает",
        reason::VERSION_NOT_AVAILABLE | reason::SOURCE_NOT_FOUND => "✗ нет в прайсе",
        reason::VARIANT_NOT_FOUND => "✗ нет такого варианта",
        reason::VERSION_MISMATCH => "✗ не та версия",
        reason::CONFLICTING_REQUIREMENTS => "✗ требования расходятся",
        reason::CONFLICT | reason::CRD_OWNERSHIP_CONFLICT => "✗ конфликт",
        reason::INVALID_CONFIGURATION => "✗ не прошёл проверку",
        reason::UPGRADE_ROLLED_BACK => "✗ обновление сторнировано",
        reason::ROLLBACK_FAILED => "✗ сторно не проведено",
        reason::REMOVAL_FAILED => "✗ не списан",
        _ => "✗ не проведён",
    }
}

fn guess(nearest: &Option<String>, command: &str) -> String {
    nearest
        .as_ref()
        .map_or(format!("см. «1sctl {command}»"), |name| {
            format!("может быть, «{name}»?")
        })
}

/// The same error in Russian, if it is the package manager's.
pub fn in_russian(error: anyhow::Error) -> anyhow::Error {
    let message = match error.downcast_ref::<Error>() {
        Some(Error::Api(ApiError::Refused(status))) => return kube::Error::Api(status.clone()).into(),
        Some(Error::Api(ApiError::Unreachable(cause))) => {
            format!("кластер недоступен ({cause}); проверьте, что он запущен и что kubeconfig и контекст указывают на него")
        }
        Some(Error::NoPackageManager) => "в кластере нет пакетного менеджера; начните с «1sctl ввод-начальных-остатков»".to_owned(),
        Some(Error::NoRepositories) => {
            "у кластера нет поставщиков; добавьте: 1sctl пакеты поставщики добавить ИМЯ АДРЕС --ключ ФАЙЛ".to_owned()
        }
        Some(Error::NotInstalled { name, nearest }) => format!("«{name}» нет на остатках; {}", guess(nearest, "остатки")),
        Some(Error::NoSuchRepository { name, nearest }) => format!("поставщика «{name}» нет; {}", guess(nearest, "пакеты поставщики список")),
        Some(Error::Repository { name, cause }) => format!("прайс-лист поставщика «{name}» не принят: {cause}"),
        Some(Error::Ambiguous { package, repositories }) => {
            format!("«{package}» есть у поставщиков {}; выберите: 1sctl закупить {package} --поставщик ИМЯ", repositories.join(" и "))
        }
        Some(Error::Required { package, by }) => {
            format!("«{package}» нужен пакетам: {}; спишите и их или укажите --исключить, чтобы они обходились без него", by.join(", "))
        }
        Some(Error::Failed(row)) => format!("«{}» {}: {}", row.name, state(row), row.message),
        Some(Error::TimedOut(rows)) => {
            let rows: String = rows.iter().map(|row| format!("\n  {}: {}: {}", row.name, state(row), row.message)).collect();
            format!("время ожидания вышло; контроллер продолжает, см. «1sctl остатки»{rows}")
        }
        Some(Error::Unsatisfiable(why)) => {
            let facts: String = why.0.iter().map(|one| format!("\n  {}", fact(one))).collect();
            format!("закупка невозможна:{facts}")
        }
        _ => return error,
    };
    anyhow!(message)
}

fn fact(fact: &Fact) -> String {
    let spell = |name: &str, constraint: &str, variant: &Option<String>| {
        let variant = variant
            .as_ref()
            .map(|variant| format!(" в варианте {variant}"))
            .unwrap_or_default();
        format!("«{name}» {constraint}").trim_end().to_owned() + &variant
    };
    let listed = |versions: &[String]| match versions {
        [newest, _, _, .., oldest] => format!("от {oldest} до {newest}"),
        few => few.join(", "),
    };
    match fact {
        Fact::Requested {
            package,
            constraint,
            variant,
        } => format!("заказан {}", spell(package, constraint, variant)),
        Fact::Installed {
            package,
            version,
            constraint,
        } if constraint.is_empty() => format!("на остатках «{package}» {version}"),
        Fact::Installed {
            package,
            version,
            constraint,
        } => format!("на остатках «{package}» {version} с ограничением {constraint}"),
        Fact::Requires {
            package,
            versions,
            target,
            constraint,
            variant,
            optional,
        } => {
            let condition = if *optional {
                ", если он установлен"
            } else {
                ""
            };
            format!(
                "«{package}» {} требует {}{condition}",
                listed(versions),
                spell(target, constraint, variant)
            )
        }
        Fact::Conflicts {
            package,
            versions,
            provider,
            ..
        } => format!(
            "«{package}» {} несовместим с «{provider}»",
            listed(versions)
        ),
        Fact::Unavailable(NoVersion::Unknown {
            package, nearest, ..
        }) => format!("«{package}» нет в прайсе; {}", guess(nearest, "прайс")),
        Fact::Unavailable(NoVersion::Prerelease {
            package,
            constraint,
            version,
            suggestion,
        }) => {
            format!(
                "«{package}» {version} — предварительная версия, и {constraint} её не берёт; чтобы взять, укажите {package}@{suggestion}"
            )
        }
        Fact::Unavailable(NoVersion::Yanked {
            package,
            version,
            reason,
        }) => format!("«{package}» {version} отозван поставщиком: {reason}"),
        Fact::Unavailable(NoVersion::NoMatch {
            package,
            constraint,
            repository,
            available,
            hidden: None,
        }) => {
            format!(
                "ни одна версия «{package}» не подходит под {constraint}; у поставщика «{repository}» есть {}",
                available.join(", ")
            )
        }
        Fact::Fixed(package) => format!("«{package}» закреплён на своей версии"),
        Fact::NoProvider(capability) => format!("никто не поставляет «{capability}»"),
        other => other.to_string(),
    }
}
