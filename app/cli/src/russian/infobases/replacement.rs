//! `обновить`, `восстановить` and `откатить`

use std::path::PathBuf;

use kubepkg::api::GoDuration;
use operations::infobases::{self, Base, Replacement, Source};
use wording::Message;

use super::{Consent, Named, Patience, TERMINAL, ask_login};
use crate::russian::Global;
use crate::{durations, output};

/// What may stand for the name of an infobase's latest dump.
const LATEST: [&str; 2] = ["последняя", "latest"];

#[derive(clap::Args)]
struct Manner {
    /// Сколько ещё могут работать те, кто уже вошёл, например 15мин; иначе сеансы завершаются сразу
    #[arg(long = "предупредить", visible_alias = "warn", value_name = "СРОК", value_parser = durations::parse)]
    warning: Option<GoDuration>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    patience: Patience,
}

impl Manner {
    async fn carry_out(
        self,
        base: &Base,
        plan: Replacement<'_>,
        user: Option<String>,
    ) -> Result<(), Message> {
        self.consent.ask(base, &plan.consequences)?;
        let login = user.map(ask_login).transpose()?;
        let warning = self.warning.map(|warning| warning.0).unwrap_or_default();
        let work = async |waiting| plan.carry_out(warning, login.as_ref(), waiting).await;
        self.patience.wait(work).await
    }
}

#[derive(clap::Args)]
pub struct Update {
    #[command(flatten)]
    base: Named,
    /// Полная конфигурация, файл .cf, а для расширения .cfe
    #[arg(
        long = "из",
        visible_alias = "from",
        value_name = "ФАЙЛ",
        required_unless_present = "template"
    )]
    file: Option<PathBuf>,
    /// Шаблон новой версии вместо файла
    #[arg(
        long = "шаблон",
        visible_alias = "template",
        value_name = "ШАБЛОН",
        conflicts_with = "file"
    )]
    template: Option<String>,
    /// Обновить расширение с этим именем, а не конфигурацию
    #[arg(long = "расширение", visible_alias = "extension", value_name = "ИМЯ")]
    extension: Option<String>,
    /// Начать только в эти часы, например 23-5, и не ждать
    #[arg(long = "окно", visible_alias = "window", value_name = "ЧАСЫ")]
    window: Option<String>,
    #[command(flatten)]
    manner: Manner,
}

impl Update {
    pub async fn run(self, global: &Global) -> Result<(), Message> {
        let base = self.base.find(global).await?;
        let update = infobases::Update {
            source: match self.template {
                Some(template) => Source::Template(template),
                None => Source::file(self.file.unwrap_or_default()),
            },
            extension: self.extension,
            window: self.window.clone(),
        };
        let plan = infobases::plan_update(&base, update, &TERMINAL).await?;
        self.manner.carry_out(&base, plan, None).await?;
        let (name, word, namespace) = (base.name(), base.word(), base.namespace());
        Ok(output::line(match self.window {
            Some(hours) => format!(
                "○ База «{name}» обновится в часы {hours}. Итог покажет «1sctl получить ОбновленияКонфигурации -n {namespace}»"
            ),
            None => {
                format!("✓ База «{name}» обновлена. Прежнюю вернёт «1sctl база откатить {word}»")
            }
        })?)
    }
}

#[derive(clap::Args)]
pub struct Restore {
    #[command(flatten)]
    base: Named,
    /// Файл .dt на этой машине, имя из списка «1sctl база выгрузки» или слово «последняя»
    #[arg(long = "из", visible_alias = "from", value_name = "ВЫГРУЗКА")]
    file: PathBuf,
    /// Администратор базы в выгрузке, если он или его пароль были другими; пароль спрашивается
    #[arg(
        long = "администратор",
        visible_alias = "administrator",
        value_name = "ПОЛЬЗОВАТЕЛЬ"
    )]
    user: Option<String>,
    #[command(flatten)]
    manner: Manner,
}

impl Restore {
    pub async fn run(self, global: &Global) -> Result<(), Message> {
        let base = self.base.find(global).await?;
        let source = match LATEST.contains(&bsl::fold(&self.file.to_string_lossy()).as_str()) {
            true => Source::Stored(base.last_dump(&TERMINAL).await?),
            false => Source::file(self.file),
        };
        let plan = infobases::plan_restore(&base, source, &TERMINAL).await?;
        self.manner.carry_out(&base, plan, self.user).await?;
        Ok(output::line(format!(
            "✓ База «{}» восстановлена",
            base.name()
        ))?)
    }
}

#[derive(clap::Args)]
pub struct Undo {
    #[command(flatten)]
    base: Named,
    /// Администратор базы в прежнем состоянии, если он или его пароль были другими; пароль спрашивается
    #[arg(
        long = "администратор",
        visible_alias = "administrator",
        value_name = "ПОЛЬЗОВАТЕЛЬ"
    )]
    user: Option<String>,
    #[command(flatten)]
    manner: Manner,
}

impl Undo {
    pub async fn run(self, global: &Global) -> Result<(), Message> {
        let base = self.base.find(global).await?;
        let plan = infobases::plan_undo(&base, &TERMINAL).await?;
        self.manner.carry_out(&base, plan, self.user).await?;
        let (name, state) = (base.name(), TERMINAL.text(base.previous()?));
        Ok(output::line(format!("✓ Базе «{name}» возвращено {state}"))?)
    }
}
