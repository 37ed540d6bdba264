//! `демо` and `образ`: baking the appliance and running it.

mod bake;
mod boot;
mod export;
mod interrupts;
mod seed;
mod signer;
mod upgrade;

use std::path::PathBuf;

use clap::Subcommand;
use operations::appliance::Unavailable;

use crate::failure::Failure;
use bake::BakeFlags;
use boot::BootFlags;

#[derive(Subcommand)]
pub enum Command {
    /// Опубликовать прайс-лист, собрать образ, запустить его и дождаться закупки
    #[command(name = "демо", visible_alias = "demo")]
    Demo {
        /// Файл образа; по умолчанию в папке данных
        #[arg(long = "выход", visible_alias = "out", value_name = "ФАЙЛ")]
        output: Option<PathBuf>,
        #[command(flatten)]
        bake: BakeFlags,
        #[command(flatten)]
        boot: BootFlags,
    },
    /// Собрать или запустить загрузочный образ узла
    #[command(name = "образ", visible_alias = "image", subcommand)]
    Image(ImageCommand),
}

#[derive(Subcommand)]
pub enum ImageCommand {
    /// Собрать образ диска для UEFI, который при загрузке сам всё закупит
    #[command(name = "собрать", visible_alias = "build")]
    Build {
        /// Файл образа: .img, .qcow2, .vhdx, .vmdk или .ova; по умолчанию assnetes.img
        #[arg(long = "выход", visible_alias = "out", value_name = "ФАЙЛ")]
        output: Option<PathBuf>,
        #[command(flatten)]
        bake: BakeFlags,
    },
    /// Запустить образ и работать до Ctrl-C; сам файл образа не меняется
    #[command(name = "запустить", visible_alias = "run")]
    Run {
        /// Файл образа
        #[arg(value_name = "ФАЙЛ")]
        image: PathBuf,
        #[command(flatten)]
        boot: BootFlags,
    },
    /// Записать дистрибутив в исходники kuberoot, в distros/ИМЯ, для его собственной сборки
    #[command(name = "экспорт", visible_alias = "export")]
    Export(export::Export),
    /// Записать компакт-диск с настройками узла и вашими открытыми ключами
    #[command(name = "настройки", visible_alias = "seed")]
    Seed(Box<seed::SeedFlags>),
    /// Сделать из образа подписанное обновление для работающих узлов
    #[command(name = "обновление", visible_alias = "upgrade")]
    Upgrade(upgrade::UpgradeFlags),
}

impl Command {
    pub async fn run(self) -> Result<(), Failure> {
        match self {
            Self::Demo { output, bake, boot } => {
                boot.check()?;
                let image =
                    output.unwrap_or_else(|| userfiles::folders::data().join(bake.usual_name()));
                bake::run(&image, bake, Unavailable::GoWithout).await?;
                boot::run(image, boot).await
            }
            Self::Image(ImageCommand::Build { output, bake }) => {
                let output = output.unwrap_or_else(|| bake.usual_name());
                bake::run(&output, bake, Unavailable::Fail).await?;
                let output = crate::output::shell_word(&output);
                crate::output::note(format!("Запустить: 1sctl образ запустить {output}"));
                Ok(())
            }
            Self::Image(ImageCommand::Export(export)) => export.run(),
            Self::Image(ImageCommand::Seed(flags)) => seed::run(*flags),
            Self::Image(ImageCommand::Upgrade(flags)) => upgrade::run(flags),
            Self::Image(ImageCommand::Run { image, boot }) => boot::run(image, boot).await,
        }
    }
}
