//! `провести`

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use cluster::object::text;
use kubepkg::api::GoDuration;
use manifest::{Dictionary, Manifest, Schemas, display_name};
use operations::DEFAULT_WAIT;
use operations::objects::{self, Connection, Goal, Outcome, Posting};
use operations::scripts::{self, Loading};
use serde_json::Value;
use wording::{Message, ensure, message};

use super::{Tally, print};
use crate::output;
use crate::russian::voice::Subject;
use crate::russian::{Format, Global, durations};
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Apply {
    /// Манифесты или каталоги с ними; «-» — YAML со стандартного ввода
    #[arg(value_name = "ФАЙЛ", required_unless_present_any = ["flagged", "example"])]
    files: Vec<PathBuf>,
    /// То же, что ФАЙЛ; можно повторять
    #[arg(long = "файл", visible_aliases = ["file", "filename"], short = 'f', value_name = "ФАЙЛ")]
    flagged: Vec<PathBuf>,
    /// Встроенный манифест: «бухгалтерия» создаёт и публикует базу 1С, «обновление» обновляет её, «выгрузка» выгружает в .dt, «том» возвращает оставленный том
    #[arg(long = "пример", visible_alias = "example", value_name = "ИМЯ", value_parser = example)]
    example: Option<Example>,
    /// Строка, которую манифест прочитает как Параметры.ИМЯ; можно повторять
    #[arg(long = "параметр", visible_alias = "param", value_name = "ИМЯ=ЗНАЧЕНИЕ", value_parser = parameter)]
    parameters: Vec<(String, String)>,
    /// Только проверить и показать объекты, не обращаясь к кластеру
    #[arg(long = "пробно", visible_alias = "dry-run")]
    dry_run: bool,
    /// Дождаться, пока объекты заработают; если нет, назвать причину и выйти с кодом 1
    #[arg(long = "ждать", visible_alias = "wait", conflicts_with = "dry_run")]
    wait: bool,
    /// Ждать не дольше; по умолчанию 15мин
    #[arg(long = "таймаут", visible_alias = "timeout", value_name = "СРОК", value_parser = durations::parse, conflicts_with = "dry_run")]
    timeout: Option<GoDuration>,
}

/// A manifest that needs no checkout.
#[derive(Clone, Copy)]
struct Example {
    names: [&'static str; 2],
    text: &'static str,
}

const EXAMPLES: [Example; 4] = [
    Example {
        names: ["бухгалтерия", "accounting"],
        text: include_str!("../../../../../examples/1с/бухгалтерия.bsl"),
    },
    Example {
        names: ["обновление", "update"],
        text: include_str!("../../../../../examples/1с/обновление.bsl"),
    },
    Example {
        names: ["выгрузка", "dump"],
        text: include_str!("../../../../../examples/1с/выгрузка.bsl"),
    },
    Example {
        names: ["том", "volume"],
        text: include_str!("../../../../../examples/1с/том.bsl"),
    },
];

fn example(name: &str) -> Result<Example, Message> {
    let is_meant = |example: &Example| example.names.contains(&bsl::fold(name).as_str());
    EXAMPLES.into_iter().find(is_meant).ok_or_else(|| {
        let known = EXAMPLES.map(|Example { names, .. }| format!("{} ({})", names[0], names[1]));
        message!("flag-example", known = known[..])
    })
}

pub fn parameter(text: &str) -> Result<(String, String), Message> {
    let (name, value) = text.split_once('=').ok_or(message!("flag-parameter"))?;
    let name = bsl::compose(name.trim());
    ensure!(bsl::is_identifier(&name), "flag-parameter-name");
    Ok((name.into(), value.into()))
}

impl Apply {
    fn manifests(self, dictionary: &Dictionary) -> Result<Vec<Manifest>, Message> {
        let files = scripts::manifest_files(self.flagged.into_iter().chain(self.files))?;
        let loading = Loading {
            parameters: &BTreeMap::from_iter(self.parameters),
            dictionary,
            reporter: &Terminal::RUSSIAN,
        };
        let example = (self.example).map(|Example { names, text }| loading.program(text, names[0]));
        let own = files.iter().map(|file| loading.file(file));
        example.into_iter().chain(own).collect()
    }

    pub async fn run(self, global: &Global) -> Result<(), Message> {
        let wait = (self.timeout.map(|timeout| timeout.0)).or(self.wait.then_some(DEFAULT_WAIT));
        if self.dry_run {
            let objects = objects::translate_offline(
                &self.manifests(&Dictionary::default())?,
                global.namespace.as_deref(),
            )?;
            return print(&objects, global.output, &Schemas::built_in());
        }
        // First, because a manifest may name kinds that only the cluster knows.
        let connection = global.connect().await;
        let dictionary = connection.as_ref().map(|open| open.dictionary.clone());
        let manifests = self.manifests(&dictionary.unwrap_or_default())?;
        if connection.is_err() {
            objects::translate_offline(&manifests, None)?;
        }
        let connection = connection?;
        let (objects, schemas) = objects::translate(&connection, &manifests).await?;
        post_all(&connection, objects, &schemas, wait, global).await
    }
}

async fn post_all(
    connection: &Connection,
    objects: Vec<Value>,
    schemas: &Schemas,
    wait: Option<Duration>,
    global: &Global,
) -> Result<(), Message> {
    let (mut posting, mut tally) = (Posting::new(connection), Tally::default());
    let (mut posted, mut occasion) = (Vec::new(), "");
    let is_table = global.output == Format::Table;
    for object in objects {
        let Some((object, outcome)) = tally.record(posting.post(object).await) else {
            continue;
        };
        let (mention, gender) = (object.mention(), object.kind.gender);
        let line;
        (line, occasion) = match outcome {
            Outcome::Created => (
                format!("✓ {mention} {}", gender.agree("проведён")),
                "создание",
            ),
            Outcome::Changed => (
                format!("✓ {mention} {}", gender.agree("перепроведён")),
                "изменение",
            ),
            Outcome::Unchanged => (format!("= {mention} без изменений"), "без-изменений"),
        };
        if wait.is_some() {
            output::note(format!("○ {mention} {}", gender.agree("записан")));
        } else if is_table {
            output::line(line)?;
        }
        if manifest::is_marked(&object.json) {
            output::note(
                "  На объекте осталась пометка удаления; её снимает «1sctl пометить --снять»",
            );
        }
        posted.push(object);
    }
    // What was posted may be waiting for what was refused.
    if let Some(limit) = wait.filter(|_| tally.failed == 0) {
        tally
            .wait(connection, &mut posted, Goal::Working, limit, is_table)
            .await?;
    }
    if !is_table {
        let objects = Vec::from_iter(posted.iter().map(|object| object.json.clone()));
        print(&objects, global.output, schemas)?;
    }
    tally.finish("не проведено документов")?;
    if let Some(last) = posted.last() {
        let subject = Subject {
            kind: &last.kind.title,
            name: &display_name(&last.json),
            namespace: text(&last.json["metadata"]["namespace"]),
        };
        global.say(occasion, &subject)?;
    }
    Ok(global.mind_the_calendar()?)
}
