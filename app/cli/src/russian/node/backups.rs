//! `узел копия`, `копии`, `расписание`, `проверить` and `восстановить`.

use std::io::{BufRead, BufReader, BufWriter, Seek};
use std::num::{NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::{Args, Subcommand};
use indicatif::HumanBytes;
use node::backup::{Header, Key, Lock, Overview, Plan, Summary};
use node::pki::Authority;

use super::status::moment;
use super::target::{Node, Target, open_key};
use super::{Wait, progress, sending};
use crate::output;
use crate::russian::Global;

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
pub struct Take {
    /// Новый файл на этой машине; по умолчанию ИМЯ-ДАТА.backup
    #[arg(long = "выход", visible_alias = "out", value_name = "ФАЙЛ")]
    file: Option<PathBuf>,
    /// Записать копию на второй диск узла, как по расписанию
    #[arg(long = "на-диск", visible_alias = "to-disk", conflicts_with_all = ["file", "stored"])]
    to_disk: bool,
    /// Не делать новую, а забрать эту со второго диска
    #[arg(long = "с-диска", visible_alias = "from-disk", value_name = "ИМЯ")]
    stored: Option<String>,
    /// Ключ администратора, для которого сделана копия с диска, если у узла теперь другой
    #[arg(
        long = "ключ-копии",
        visible_alias = "backup-key",
        value_name = "ФАЙЛ",
        requires = "stored"
    )]
    backup_key: Option<PathBuf>,
}

#[derive(Args)]
pub struct Schedule {
    /// Как часто: 30м, 6ч или 7д
    #[arg(long = "каждые", visible_alias = "every", value_name = "СРОК", default_value = "24ч", value_parser = minutes)]
    every: NonZeroU32,
    /// От какого времени считать, по часам этой машины; по умолчанию от этой минуты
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
    #[arg(value_name = "ФАЙЛ", required_unless_present = "stored")]
    file: Option<PathBuf>,
    /// Взять эту копию со второго диска узла
    #[arg(
        long = "с-диска",
        visible_alias = "from-disk",
        value_name = "ИМЯ",
        conflicts_with = "file"
    )]
    stored: Option<String>,
    /// Согласиться с тем, что нынешние данные узла пропадут
    #[arg(long = "заменить", visible_alias = "replace")]
    replace: bool,
    /// Ключ администратора, для которого сделана копия, если у узла теперь другой
    #[arg(long = "ключ-копии", visible_alias = "backup-key", value_name = "ФАЙЛ")]
    backup_key: Option<PathBuf>,
    #[command(flatten)]
    wait: Wait,
}

fn minutes(text: &str) -> Result<NonZeroU32, &'static str> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(0));
    let unit = match unit.trim() {
        "м" | "мин" | "m" => 1,
        "ч" | "h" => 60,
        "д" | "d" => 24 * 60,
        _ => 0,
    };
    let minutes = number
        .parse::<u32>()
        .ok()
        .and_then(|number| number.checked_mul(unit));
    minutes
        .and_then(NonZeroU32::new)
        .ok_or("нужно число и единица: 30м, 6ч или 7д")
}

fn time_of_day(text: &str) -> Result<jiff::civil::Time, &'static str> {
    jiff::civil::Time::strptime("%H:%M", text).map_err(|_| "нужны часы и минуты: 03:30")
}

impl Action {
    pub async fn run(self, target: &Target, global: &Global) -> anyhow::Result<()> {
        match self {
            Self::Take(take) => tokio::select! {
                outcome = async { take.run(&target.find().await?).await } => outcome,
                _ = tokio::signal::ctrl_c() => bail!("прервано; файл копии не записан"),
            },
            Self::List => {
                let node = target.find().await?;
                let overview = node.ask(node.client.backups()).await?;
                Ok(output::line(match global.json() {
                    true => serde_json::to_string_pretty(&overview)?,
                    false => describe(&overview),
                })?)
            }
            Self::Schedule(schedule) => schedule.run(&target.find().await?).await,
            Self::Verify { file } => {
                let checked = verify(reader(&file)?, &target.administrator()?);
                let (header, summary) = checked.with_context(|| unfit(&file))?;
                Ok(output::line(match global.json() {
                    true => serde_json::to_string_pretty(&summary)?,
                    false => format!("Копия цела: {}.", about(&header, &summary)),
                })?)
            }
            Self::Restore(restore) => restore.run(target).await,
        }
    }
}

fn reader(file: &Path) -> anyhow::Result<impl BufRead + use<>> {
    let opened = std::fs::File::open(file);
    let opened = opened.with_context(|| format!("не открыть файл {}", file.display()))?;
    Ok(BufReader::with_capacity(1 << 20, opened))
}

fn unfit(file: &Path) -> String {
    format!("копия {} не годится", file.display())
}

fn key(header: &Header, administrator: &Authority) -> anyhow::Result<Key> {
    header.key(administrator).with_context(|| {
        format!(
            "она зашифрована для другого администратора, с отпечатком {:?}; нужен его ключ",
            header.administrator
        )
    })
}

fn verify(mut file: impl BufRead, administrator: &Authority) -> anyhow::Result<(Header, Summary)> {
    let header = Header::read(&mut file)?;
    let summary = node::backup::verify(&header, &key(&header, administrator)?, file)?;
    Ok((header, summary))
}

fn about(header: &Header, summary: &Summary) -> String {
    let (node, time) = (&header.node, moment(summary.time));
    format!("узел {node} на {time}, томов: {}", summary.volumes)
}

impl Take {
    async fn run(self, node: &Node) -> anyhow::Result<()> {
        if self.to_disk {
            return Ok(output::line(node.ask(node.client.store_backup()).await?)?);
        }
        let path = match (self.file, &self.stored) {
            (Some(file), _) => file,
            (None, Some(name)) => name.into(),
            (None, None) => {
                let now = jiff::Zoned::now().strftime("%Y%m%d-%H%M%S");
                let name = node.status().await?.distro.replace('/', "-");
                format!("{name}-{now}.backup").into()
            }
        };
        ensure!(
            !path.exists(),
            "{} уже есть; укажите в --выход новый файл",
            path.display()
        );
        let other = self.backup_key.as_deref().map(open_key).transpose()?;
        let mut file = output::backup_file(&path)?;
        let mut out = progress(None)?.wrap_write(BufWriter::new(file.file()));
        let lock = Lock::new(&node.administrator);
        match &self.stored {
            Some(name) => node.ask(node.client.stored_backup(name, &mut out)).await?,
            None => node.ask(node.client.back_up(&lock, &mut out)).await?,
        }
        drop(out);
        let size = HumanBytes(file.file().stream_position()?);
        file.file().rewind()?;
        let checked = verify(
            BufReader::new(file.file()),
            other.as_ref().unwrap_or(&node.administrator),
        );
        let (header, summary) = checked.with_context(|| unfit(&path))?;
        file.commit()?;
        output::note(format!(
            "Копия проверена: {}, {size}. Узел стоял {} мс. Прочесть её можно только с ключом \
             администратора: храните его отдельно.",
            about(&header, &summary),
            summary.paused_ms
        ));
        output::line(path.display())?;
        if self.stored.is_none() {
            node.ask(node.client.note_backup(summary.time)).await?;
        }
        Ok(())
    }
}

impl Schedule {
    async fn run(self, node: &Node) -> anyhow::Result<()> {
        if self.off {
            node.ask(node.client.end_schedule()).await?;
            output::note("Расписание отменено; сделанные копии остались.");
            return Ok(());
        }
        let now = jiff::Zoned::now();
        let from = self
            .at
            .map_or(Ok(now.clone()), |time| now.with().time(time).build())?;
        let plan = Plan {
            every_minutes: self.every,
            from: from.timestamp(),
            keep: self.keep,
        };
        let lock = Lock::new(&node.administrator);
        let first = node
            .ask(node.client.begin_schedule(plan, lock, self.format))
            .await?;
        output::note(format!("{} Первая копия:", describe_plan(Some(plan))));
        Ok(output::line(first)?)
    }
}

impl Restore {
    async fn run(self, target: &Target) -> anyhow::Result<()> {
        let mut node = target.find().await?;
        let (name, header) = match (&self.file, &self.stored) {
            (Some(file), _) => (file.clone(), Header::read(&mut reader(file)?)),
            (None, stored) => {
                let name = stored.clone().unwrap_or_default();
                let mut all = node.ask(node.client.backups()).await?.backups.into_iter();
                let found = all.find(|backup| backup.name == name);
                let found =
                    found.context("на втором диске нет такой копии; список: 1sctl узел копии")?;
                (name.into(), found.header.context("её заголовок повреждён"))
            }
        };
        let header = header.with_context(|| unfit(&name))?;
        let other = self.backup_key.as_deref().map(open_key).transpose()?;
        let key = key(&header, other.as_ref().unwrap_or(&node.administrator));
        let key = key.with_context(|| unfit(&name))?;
        ensure!(
            self.replace,
            "всё, что сейчас есть на узле {}, будет заменено копией от {}, и вернуть это будет \
             нельзя; если оно нужно, сначала выполните «1sctl узел копия», а затем повторите с \
             --заменить",
            node.address,
            moment(header.time)
        );
        let before = node.status().await?;
        let summary = match (&self.file, &self.stored) {
            (Some(file), _) => {
                node.ask(node.client.restore(&key, sending(file).await?))
                    .await?
            }
            (None, _) => {
                node.ask(node.client.restore_stored(&key, &name.to_string_lossy()))
                    .await?
            }
        };
        output::note(format!("Копия принята: {}.", about(&header, &summary)));
        if header.fingerprint != before.fingerprint {
            node.expect(&header.fingerprint)?;
            output::note(
                "Узел получит ключи из копии: к нему подойдут kubeconfig прежнего узла. \
                 Прежний больше не включайте.",
            );
        }
        self.wait.for_boot(&node, &before).await.map(drop)
    }
}

fn describe_plan(plan: Option<Plan>) -> String {
    let Some(Plan {
        every_minutes,
        from,
        keep,
    }) = plan
    else {
        return "Расписания нет; задать: 1sctl узел расписание".to_owned();
    };
    let every = match every_minutes.get() {
        minutes if minutes % 60 == 0 => format!("{} ч", minutes / 60),
        minutes => format!("{minutes} мин"),
    };
    format!(
        "Копии делаются каждые {every}, считая от {}; хранится последних: {keep}.",
        moment(from)
    )
}

fn describe(overview: &Overview) -> String {
    let disks = overview.disks.iter().map(|disk| {
        let content = match (disk.for_backups, disk.blank) {
            (true, _) => "копии",
            (false, true) => "пусто",
            (false, false) => "чужие данные",
        };
        vec![
            disk.name.clone(),
            HumanBytes(disk.size).to_string(),
            content.to_owned(),
        ]
    });
    let backups = overview.backups.iter().map(|backup| {
        let mut row = vec![backup.name.clone(), HumanBytes(backup.size).to_string()];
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
    let mut parts = vec![describe_plan(overview.plan)];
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
