//! `trust`: roots of trust, and signing by several people.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use jiff::SignedDuration;
use operations::roots::NextRoot;
use operations::{Reporter, keys};
use wording::{Message, message};

use super::Context;
use super::flags::pair;
use crate::durations;
use crate::translation::Translated;

#[derive(Subcommand)]
pub enum Command {
    /// Write a root of trust, which names the keys of a price list
    #[command(
        subcommand,
        ru("корень", "Составить корень доверия: перечень ключей прайс-листа")
    )]
    Root(RootCommand),
    /// Add your signature to a root, an index, or a file of PackageSources
    #[command(ru(
        "подписать",
        "Добавить свою подпись к корню, прайс-листу или файлу PackageSource"
    ))]
    Sign {
        /// What to sign
        #[arg(ru("ФАЙЛ", "Что подписать"))]
        file: PathBuf,
        /// A private key
        #[arg(long, value_name = "FILE", required_unless_present = "key_env")]
        #[arg(ru("--ключ ФАЙЛ", "Закрытый ключ"))]
        key: Vec<PathBuf>,
        /// An environment variable that holds a private key
        #[arg(long, value_name = "NAME")]
        #[arg(ru("--ключ-из-переменной ИМЯ", "Переменная окружения с закрытым ключом"))]
        key_env: Vec<String>,
    },
}

#[derive(Subcommand)]
pub enum RootCommand {
    /// Write root version 1, unsigned
    #[command(ru("создать", "Записать первую версию корня, без подписей"))]
    New(RootFlags),
    /// Write the next version of a root, unsigned; what is not given stays as it was
    #[command(ru(
        "следующий",
        "Записать следующую версию корня, без подписей; что не указано, остаётся как было"
    ))]
    Next {
        /// The current root
        #[arg(ru("ФАЙЛ", "Действующий корень"))]
        file: PathBuf,
        #[command(flatten)]
        flags: RootFlags,
    },
}

#[derive(Args)]
pub struct RootFlags {
    /// A public key that signs roots; repeat it for each
    #[arg(long, value_name = "FILE")]
    #[arg(ru(
        "--корневой-ключ ФАЙЛ",
        "Открытый ключ того, кто подписывает корни; можно повторять"
    ))]
    root_key: Vec<PathBuf>,
    /// How many of those must sign
    #[arg(
        long,
        value_name = "N",
        ru("--порог ЧИСЛО", "Сколько из них должны подписать")
    )]
    root_threshold: Option<usize>,
    /// A public key that signs the index; repeat it for each
    #[arg(long, value_name = "FILE")]
    #[arg(ru(
        "--ключ-прайса ФАЙЛ",
        "Открытый ключ того, кто подписывает прайс-лист; можно повторять"
    ))]
    index_key: Vec<PathBuf>,
    /// How many of those must sign
    #[arg(long, value_name = "N")]
    #[arg(ru("--порог-прайса ЧИСЛО", "Сколько из них должны подписать"))]
    index_threshold: Option<usize>,
    /// How long the root is valid
    #[arg(long, value_name = "TIME", default_value = "8760h", value_parser = durations::positive)]
    #[arg(ru("--срок СРОК", "Срок действия корня"))]
    expires: SignedDuration,
    /// Packages whose every version a team must sign too
    #[arg(long, value_name = "TEAM=GLOB,…", value_parser = pair::<String>)]
    #[arg(ru(
        "--поручить ОТДЕЛ=МАСКА,…",
        "Пакеты, каждую версию которых должен подписать и этот отдел"
    ))]
    delegate: Vec<(String, String)>,
    /// A public key of that team; repeat it for each
    #[arg(long, value_name = "TEAM=FILE", value_parser = pair::<PathBuf>)]
    #[arg(ru(
        "--ключ-отдела ОТДЕЛ=ФАЙЛ",
        "Открытый ключ этого отдела; можно повторять"
    ))]
    delegate_key: Vec<(String, PathBuf)>,
    /// How many of the team's keys must sign
    #[arg(long, value_name = "TEAM=N", value_parser = pair::<usize>)]
    #[arg(ru("--порог-отдела ОТДЕЛ=ЧИСЛО", "Сколько ключей отдела должны подписать"))]
    delegate_threshold: Vec<(String, usize)>,
    /// End a team's delegation
    #[arg(long, value_name = "TEAM")]
    #[arg(ru("--снять-поручение ОТДЕЛ", "Больше не требовать подписи этого отдела"))]
    undelegate: Vec<String>,
    /// The file to write [default: root.yaml for the first, then root-N.yaml]
    #[arg(short, long, value_name = "FILE")]
    #[arg(ru(
        "--выход ФАЙЛ",
        "Куда записать; по умолчанию первый корень в root.yaml, следующие в root-N.yaml"
    ))]
    output: Option<PathBuf>,
}

impl RootFlags {
    fn write(self, context: &Context<'_>, current: Option<PathBuf>) -> Result<(), Message> {
        let next = NextRoot {
            current,
            root_keys: self.root_key,
            root_threshold: self.root_threshold,
            index_keys: self.index_key,
            index_threshold: self.index_threshold,
            life: self.expires,
            delegate: self.delegate,
            delegate_keys: self.delegate_key,
            delegate_thresholds: self.delegate_threshold,
            undelegate: self.undelegate,
            output: self.output,
        };
        let (file, root) = next.write()?;
        let (version, date) = (root.signed.version, root.signed.expires);
        context.say(message!("root-written", file, version, date))?;
        let next_step = message!("root-to-sign", file, version);
        context.terminal.progress(next_step);
        Ok(())
    }
}

impl Command {
    pub fn run(self, context: &Context<'_>) -> Result<(), Message> {
        match self {
            Self::Root(RootCommand::New(flags)) => flags.write(context, None),
            Self::Root(RootCommand::Next { file, flags }) => flags.write(context, Some(file)),
            Self::Sign { file, key, key_env } => {
                let keys = keys::private_keys(&key, &key_env)?;
                let signed = pricelist::publish::sign_file(&file, &keys)?;
                (signed.into_iter()).try_for_each(|line| context.say(line))
            }
        }
    }
}
