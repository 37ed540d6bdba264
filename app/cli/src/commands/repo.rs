//! `repo`: a cluster's subscriptions, and a publisher's keys and indexes.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use kubepkg::api::{GoDuration, SecretRef};
use operations::Reporter;
use operations::keys::Signing;
use operations::repositories::Change;
use pricelist::publish;
use wording::{Message, ensure, message};

use super::flags::{Listing, NetworkFlags, SignFlags, TlsFlags, pair};
use super::{Context, listings, names};
use crate::durations;
use crate::translation::Translated;

#[derive(Subcommand)]
pub enum Command {
    /// Verify a price list and subscribe the cluster to it, or change what is named of a subscription
    #[command(ru(
        "добавить",
        "Проверить прайс-лист и подписать на него кластер или изменить названное в подписке"
    ))]
    Add(Add),
    /// List the subscriptions
    #[command(listing(), ru("список", "Показать подписки"))]
    List,
    /// Have the controller fetch the price lists now
    #[command(listing(), ru("обновить", "Перечитать прайс-листы сейчас"))]
    Update {
        /// The repositories; all by default
        #[arg(value_name = "NAME", value_parser = names::repository(), ru("ИМЯ", "Поставщики; по умолчанию все"))]
        names: Vec<String>,
    },
    /// End a subscription; its packages stay
    #[command(ru("удалить", "Отменить подписку; её пакеты остаются"))]
    Remove {
        /// The repository
        #[arg(value_parser = names::repository(), ru("ИМЯ", "Поставщик"))]
        name: String,
    },
    /// Make a signing key pair: PREFIX.key and PREFIX.pub. Nothing is overwritten
    #[command(ru(
        "ключи",
        "Сделать пару ключей подписи: ИМЯ.key и ИМЯ.pub. Ничего не перезаписывается"
    ))]
    Keygen {
        /// The files' name, without an ending
        #[arg(ru("ИМЯ", "Имя файлов без расширения"))]
        prefix: PathBuf,
    },
    /// Write the index of a folder of PackageSource files, such as `build` makes
    #[command(ru(
        "индекс",
        "Составить прайс-лист по папке файлов PackageSource, какие пишет «собрать»"
    ))]
    Index(Index),
}

impl Command {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        match self {
            Self::Add(command) => command.run(context).await,
            Self::List => {
                listings::repositories(context, &context.manager().await?.repositories().await?)
            }
            Self::Update { names } => {
                let rows = context.manager().await?.update_repositories(&names).await?;
                listings::repositories(context, &rows)?;
                let names =
                    Vec::from_iter(rows.iter().filter(|row| !row.ready).map(|row| &row.name));
                ensure!(names.is_empty(), "repo-not-updated", names);
                Ok(())
            }
            Self::Remove { name } => {
                context.manager().await?.remove_repository(&name).await?;
                context.say(message!("repo-removed", name))
            }
            Self::Keygen { prefix } => {
                publish::keygen(&prefix)?;
                let [private, public] = publish::key_files(&prefix);
                context.say(message!("repo-keys", private, public))
            }
            Self::Index(command) => command.run(context).await,
        }
    }
}

#[derive(Args)]
pub struct Add {
    /// A name for it in this cluster
    #[arg(value_parser = names::repository(), ru("ИМЯ", "Имя поставщика в этом кластере"))]
    name: String,
    /// Its address: https://, http://, oci:// or file://
    #[arg(ru("АДРЕС", "Адрес прайс-листа: https://, http://, oci:// или file://"))]
    url: String,
    /// A key that may sign its index
    #[arg(long, value_name = "FILE")]
    #[arg(ru("--ключ ФАЙЛ", "Ключ, которым может быть подписан прайс-лист"))]
    public_key: Vec<PathBuf>,
    /// A key of its first root of trust
    #[arg(long, value_name = "FILE")]
    #[arg(ru("--корневой-ключ ФАЙЛ", "Ключ его первого корня доверия"))]
    root_key: Vec<PathBuf>,
    /// How many root keys must have signed; 1 by default
    #[arg(long, value_name = "N", requires = "root_key")]
    #[arg(ru(
        "--порог ЧИСЛО",
        "Сколько корневых ключей должны подписать; по умолчанию 1"
    ))]
    root_threshold: Option<u32>,
    /// Accept an index without a signature
    #[arg(long, conflicts_with_all = ["public_key", "root_key"])]
    #[arg(ru("--без-подписи", "Принимать прайс-лист без подписи"))]
    allow_unsigned: bool,
    /// Of the repositories that list a name, the highest hides the rest; 0 by default
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    #[arg(ru(
        "--приоритет ЧИСЛО",
        "Из поставщиков одного пакета виден только старший; по умолчанию 0"
    ))]
    priority: Option<i32>,
    /// How often it is fetched; 10m by default
    #[arg(long, value_name = "DURATION", value_parser = durations::parse)]
    #[arg(ru("--период СРОК", "Как часто его перечитывать; по умолчанию 10m"))]
    interval: Option<GoDuration>,
    /// A Secret with .dockerconfigjson, or with username and password
    #[arg(long, value_name = "NAMESPACE/NAME")]
    #[arg(ru(
        "--секрет ПОДРАЗДЕЛЕНИЕ/ИМЯ",
        "Секрет с .dockerconfigjson или с username и password"
    ))]
    secret: Option<SecretRef>,
    #[command(flatten)]
    tls: TlsFlags,
    /// Do not ask before an existing subscription's trust is weakened
    #[arg(
        long,
        short,
        ru("--да", "Не спрашивать, если доверие к поставщику ослабляется")
    )]
    yes: bool,
}

impl Add {
    async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let (manager, terminal) = (context.manager().await?, context.terminal);
        let change = Change {
            name: self.name,
            url: self.url,
            priority: self.priority,
            interval: self.interval,
            public_keys: self.public_key,
            root_keys: self.root_key,
            root_threshold: self.root_threshold,
            allow_unsigned: self.allow_unsigned,
            plain_http_registries: self.tls.plain_http_registries,
            secret: self.secret,
            ca_files: self.tls.ca_files,
        };
        let plan = change.plan(&manager).await?;
        for weakening in &plan.weakenings {
            terminal.warning(Message::verbatim(&plan.name).because(weakening));
        }
        terminal.confirm(self.yes || plan.weakenings.is_empty())?;
        let count = plan.apply(&manager, &terminal).await?;
        context.say(message!(
            "repo-added",
            name = plan.name,
            new = plan.is_new,
            count
        ))
    }
}

#[derive(Args)]
pub struct Index {
    /// The folder
    #[arg(ru("ПАПКА", "Папка с файлами PackageSource"))]
    dir: PathBuf,
    /// The index to write [default: index.yaml in the folder]
    #[arg(short, long, value_name = "FILE")]
    #[arg(ru(
        "--выход ФАЙЛ",
        "Куда записать прайс-лист; по умолчанию index.yaml в той же папке"
    ))]
    output: Option<PathBuf>,
    /// Keep the versions of this published index [default: the one being written]
    #[arg(long, value_name = "FILE|URL")]
    #[arg(ru(
        "--объединить ФАЙЛ|АДРЕС",
        "Сохранить версии из этого опубликованного прайс-листа; без значения — из перезаписываемого"
    ))]
    merge: Option<Option<String>>,
    /// Drop the published versions that would no longer be listed, instead of refusing
    #[arg(
        long,
        ru(
            "--сократить",
            "Убрать опубликованные версии, которых больше нет в папке, а не отказывать"
        )
    )]
    prune: bool,
    /// Download every chart, and check it against its digest
    #[arg(
        long,
        ru("--сверить", "Загрузить каждый чарт и сверить его контрольную сумму")
    )]
    verify: bool,
    /// Replace the beginning of charts' repositories
    #[arg(long, value_name = "OLD=NEW", value_parser = pair::<String>)]
    #[arg(ru(
        "--перенести БЫЛО=СТАЛО",
        "Заменить начало адресов, по которым лежат чарты"
    ))]
    relocate: Vec<(String, String)>,
    #[command(flatten)]
    sign: SignFlags,
    #[command(flatten)]
    network: NetworkFlags,
}

impl Index {
    async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let terminal = context.terminal;
        let file = self.output.unwrap_or_else(|| self.dir.join("index.yaml"));
        let own = || file.to_string_lossy().into_owned();
        let indexing = publish::Indexing {
            output: file.clone(),
            merge: self.merge.map(|from| from.unwrap_or_else(own)),
            prune: self.prune,
            verify: self.verify,
            relocate: self.relocate,
            signer: Signing::from(self.sign).named()?,
        };
        let (index, warnings) = indexing.run(&self.network.fetcher()?, &self.dir).await?;
        operations::warn_of(&terminal, &warnings);
        if indexing.signer.keys.is_empty() {
            terminal.warning(message!("repo-index-unsigned", file));
        }
        let (packages, versions) = (index.packages.len(), index.entries().count());
        context.say(message!("repo-indexed", file, packages, versions))
    }
}
