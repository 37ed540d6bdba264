//! `узел копия`, `копии`, `расписание`, `проверить` and `восстановить`.

use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;

use clap::{ArgGroup, Args, Subcommand};
use operations::node::{self, Fetch, Node, Source, Target, moment};
use presentation::node::{disk_content, schedule};
use protocol::backup::{Overview, Plan};
use wording::{Message, bail, ensure, message};

use super::{Wait, json};
use crate::failure::Failure;
use crate::output;
use crate::russian::Global;
use crate::terminal::Terminal;

#[derive(Subcommand)]
pub enum Action {
    /// Сделать резервную копию кластера, ключей и томов, не выключая узел
    #[command(name = "копия", visible_alias = "backup")]
    Take(Take),
    /// Показать расписание, диски узла и копии на втором диске
    #[command(name = "копии", visible_alias = "backups")]
    List,
    /// Делать копии на второй диск по расписанию; первая делается сразу
    #[command(name = "расписание", visible_alias = "schedule")]
    Schedule(Schedule),
    /// Проверить файл копии целиком; узел для этого не нужен
    #[command(name = "проверить", visible_alias = "verify")]
    Verify {
        /// Файл копии
        #[arg(value_name = "ФАЙЛ")]
        file: PathBuf,
    },
    /// Заменить кластер, ключи и тома узла теми, что в копии
    #[command(name = "восстановить", visible_alias = "restore")]
    Restore(Restore),
}

#[derive(Args)]
#[command(group(ArgGroup::new("earlier").args(["stored", "remote"])))]
pub struct Take {
    /// Новый файл на этой машине; по умолчанию ИМЯ-ДАТА.backup
    #[arg(long = "выход", visible_alias = "out", value_name = "ФАЙЛ")]
    file: Option<PathBuf>,
    /// Записать копию на второй диск узла, как по расписанию
    #[arg(long = "на-диск", visible_alias = "to-disk", conflicts_with_all = ["file", "earlier"])]
    to_disk: bool,
    /// Отправить копию в хранилище, как по расписанию
    #[arg(long = "в-хранилище", visible_alias = "to-storage", conflicts_with_all = ["file", "earlier", "to_disk"])]
    to_storage: bool,
    /// Не делать новую, а забрать из хранилища эту копию узла или выгрузку базы
    #[arg(
        long = "из-хранилища",
        visible_alias = "from-storage",
        value_name = "ИМЯ"
    )]
    remote: Option<String>,
    /// Не делать новую, а забрать эту со второго диска
    #[arg(long = "с-диска", visible_alias = "from-disk", value_name = "ИМЯ")]
    stored: Option<String>,
    /// Ключ администратора, для которого сделана прежняя копия, если у узла теперь другой
    #[arg(
        long = "ключ-копии",
        visible_alias = "backup-key",
        value_name = "ФАЙЛ",
        requires = "earlier"
    )]
    backup_key: Option<PathBuf>,
}

#[derive(Args)]
pub struct Schedule {
    /// Как часто: 30м, 6ч или 7д
    #[arg(long = "каждые", visible_alias = "every", value_name = "СРОК", default_value = "24ч", value_parser = minutes)]
    every: NonZeroU32,
    /// От какого времени считать, по часовому поясу из «1sctl настройки»; по умолчанию от этой минуты
    #[arg(long = "в", visible_alias = "at", value_name = "ЧЧ:ММ", value_parser = time_of_day)]
    at: Option<jiff::civil::Time>,
    /// Сколько последних копий хранить
    #[arg(
        long = "хранить",
        visible_alias = "keep",
        value_name = "ЧИСЛО",
        default_value = "7"
    )]
    keep: NonZeroU16,
    /// Сначала стереть этот диск и отдать его под копии; имя — из «1sctl узел копии»
    #[arg(
        long = "стереть-диск",
        visible_alias = "erase-disk",
        value_name = "ДИСК"
    )]
    format: Option<String>,
    /// Больше не делать копий; сделанные останутся
    #[arg(long = "отменить", visible_alias = "off", conflicts_with_all = ["every", "at", "keep", "format"])]
    off: bool,
}

#[derive(Args)]
pub struct Restore {
    /// Файл копии
    #[arg(value_name = "ФАЙЛ", required_unless_present_any = ["stored", "remote"])]
    file: Option<PathBuf>,
    /// Взять эту копию со второго диска узла
    #[arg(
        long = "с-диска",
        visible_alias = "from-disk",
        value_name = "ИМЯ",
        conflicts_with = "file"
    )]
    stored: Option<String>,
    /// Взять эту копию из хранилища
    #[arg(long = "из-хранилища", visible_alias = "from-storage", value_name = "ИМЯ", conflicts_with_all = ["file", "stored"])]
    remote: Option<String>,
    /// Согласиться с тем, что нынешние данные узла пропадут
    #[arg(long = "заменить", visible_alias = "replace")]
    replace: bool,
    /// Ключ администратора, для которого сделана копия, если у узла теперь другой
    #[arg(long = "ключ-копии", visible_alias = "backup-key", value_name = "ФАЙЛ")]
    backup_key: Option<PathBuf>,
    #[command(flatten)]
    wait: Wait,
}

fn minutes(text: &str) -> Result<NonZeroU32, Message> {
    let seconds = manifest::duration(text).map(|time| time.as_secs());
    let minutes = seconds
        .filter(|seconds| seconds % 60 == 0)
        .map(|seconds| seconds / 60);
    (minutes.and_then(|minutes| NonZeroU32::new(minutes.try_into().ok()?)))
        .ok_or(message!("flag-period"))
}

fn time_of_day(text: &str) -> Result<jiff::civil::Time, Message> {
    jiff::civil::Time::strptime("%H:%M", text).map_err(|_| message!("flag-time-of-day"))
}

impl Action {
    pub async fn run(self, target: &Target, global: &Global) -> Result<(), Failure> {
        match self {
            Self::Take(take) => tokio::select! {
                outcome = async { take.run(&target.find().await?).await } => outcome,
                _ = tokio::signal::ctrl_c() => bail!("node-backup-interrupted"),
            },
            Self::List => {
                let overview = target.find().await?.backups().await?;
                Ok(output::line(match global.json() {
                    true => json(&overview)?,
                    false => describe(&overview),
                })?)
            }
            Self::Schedule(schedule) => schedule.run(&target.find().await?).await,
            Self::Verify { file } => {
                let backup = node::verify(&file, target)?;
                Ok(output::line(match global.json() {
                    true => json(&backup.summary)?,
                    false => format!("Копия цела: {}.", Terminal::RUSSIAN.text(backup)),
                })?)
            }
            Self::Restore(restore) => restore.run(target.find().await?).await,
        }
    }
}

impl Take {
    async fn run(self, node: &Node) -> Result<(), Failure> {
        if self.to_disk {
            return Ok(output::line(node.store_backup().await?)?);
        }
        if self.to_storage {
            return Ok(output::line(node.send_backup().await?)?);
        }
        let backup_key = self.backup_key.as_deref().map(node::open_key).transpose()?;
        if let Some(name) = &self.remote {
            let key = backup_key.as_ref();
            let file = (node.fetch_remote_copy(name, self.file, key, &Terminal::RUSSIAN)).await?;
            return Ok(output::line(file.display())?);
        }
        let workers = match self.stored {
            Some(_) => Vec::new(),
            None => node.workers().await?,
        };
        let own = Fetch {
            file: self.file,
            worker: None,
            stored: self.stored,
            backup_key,
        };
        let (first, mut failures) = (fetch(node, own).await?, Vec::new());
        for name in workers {
            let file = first.with_file_name(format!(
                "{}-{name}.backup",
                first.file_stem().unwrap_or_default().display()
            ));
            let of_worker = Fetch {
                file: Some(file),
                worker: Some(name.clone()),
                stored: None,
                backup_key: None,
            };
            failures.extend(
                fetch(node, of_worker)
                    .await
                    .err()
                    .map(|cause| Message::verbatim(name).because(cause)),
            );
        }
        ensure!(
            failures.is_empty(),
            "node-workers-not-backed-up",
            failures = Message::join(failures, "; ")
        );
        Ok(())
    }
}

async fn fetch(node: &Node, fetch: Fetch) -> Result<PathBuf, Message> {
    let fetched = node.fetch_backup(fetch, &Terminal::RUSSIAN).await?;
    output::note(format!(
        "Копия проверена: {}, {}. Узел стоял {} мс. Прочесть её можно только с ключом \
         администратора: храните его отдельно.",
        Terminal::RUSSIAN.text(&fetched.backup),
        Terminal::RUSSIAN.size(fetched.size),
        fetched.backup.summary.paused_ms
    ));
    output::line(fetched.file.display())?;
    Ok(fetched.file)
}

impl Schedule {
    async fn run(self, node: &Node) -> Result<(), Failure> {
        if self.off {
            node.end_schedule().await?;
            output::note("Расписание отменено; сделанные копии остались.");
            return Ok(());
        }
        let now = jiff::Zoned::now();
        let from = self
            .at
            .map_or(Ok(now.clone()), |time| now.with().time(time).build());
        let plan = Plan {
            every_minutes: self.every,
            from: from.map_err(Message::quote)?.timestamp(),
            at: self.at,
            keep: self.keep,
        };
        let first = node.begin_schedule(plan, self.format).await?;
        output::note(format!("{} Первая копия:", schedule(plan)));
        Ok(output::line(first)?)
    }
}

impl Restore {
    async fn run(self, mut node: Node) -> Result<(), Failure> {
        let source = match (self.file, self.remote) {
            (Some(file), _) => Source::File(file),
            (None, Some(name)) => Source::Remote(name),
            (None, None) => Source::Stored(self.stored.unwrap_or_default()),
        };
        let key = self.backup_key.as_deref().map(node::open_key).transpose()?;
        let plan = node.plan_restore(source, key.as_ref()).await?;
        let (address, time) = (&node.address, moment(plan.header.time));
        ensure!(self.replace, "node-restore-unconfirmed", address, time);
        Ok(node
            .restore(plan, self.wait.minutes(), &Terminal::RUSSIAN)
            .await?)
    }
}

fn describe(overview: &Overview) -> String {
    let disks = overview.disks.iter().map(|disk| {
        vec![
            disk.name.clone(),
            Terminal::RUSSIAN.size(disk.size),
            disk_content(disk).to_owned(),
        ]
    });
    let backups = overview.backups.iter().map(|backup| {
        let mut row = vec![backup.name.clone(), Terminal::RUSSIAN.size(backup.size)];
        row.extend(backup.header.as_ref().map_or(
            ["повреждена".to_owned(), String::new()],
            |header| {
                [
                    moment(header.time),
                    header.fingerprint.chars().take(15).collect(),
                ]
            },
        ));
        Vec::from_iter(row.iter().map(|cell| cell.replace(char::is_control, " ")))
    });
    let mut parts = vec![overview.plan.map_or(
        "Расписания нет; задать: 1sctl узел расписание".to_owned(),
        schedule,
    )];
    parts.push(match overview.disks.is_empty() {
        true => "Второго диска нет; подключите его к машине узла.".to_owned(),
        false => output::table(&["ДИСК", "РАЗМЕР", "СОДЕРЖИМОЕ"], &Vec::from_iter(disks), 2),
    });
    if !overview.backups.is_empty() {
        parts.push(output::table(
            &["КОПИЯ", "РАЗМЕР", "НАЧАТА", "ОТПЕЧАТОК"],
            &Vec::from_iter(backups),
            2,
        ));
    }
    parts.join("\n\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_period_needs_a_number_and_a_unit() {
        let read = |text| super::minutes(text).ok().map(u32::from);
        assert_eq!(["30м", "6 ч", "7d"].map(read), [30, 360, 10080].map(Some));
        assert_eq!(
            ["24", "0ч", "ч", "-1h", "9999999д", ""].map(read),
            [None; 6]
        );
    }
}
