//! `провести`

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use http::Method;
use kubepkg::api::GoDuration;
use manifest::{Kind, Manifest, Schemas, api_name, display_name};
use serde_json::Value;

use super::api::{Cluster, Resource, is_not_found, not_served, with_query};
use super::state::is_deleting;
use super::waiting::{self, Goal};
use super::{Tally, print, text};
use crate::output;
use crate::russian::voice::Subject;
use crate::russian::{Format, Global, durations, refusal, scripts};
use operations::DEFAULT_WAIT;

/// How long a kind that this run has defined may take to be served.
const DEFINITION_PATIENCE: Duration = Duration::from_secs(60);
pub const PROGRAMS: [&str; 4] = ["bsl", "os", "1с", "1c"];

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

fn example(name: &str) -> Result<Example, String> {
    let is_meant = |example: &Example| example.names.contains(&bsl::fold(name).as_str());
    EXAMPLES.into_iter().find(is_meant).ok_or_else(|| {
        let known = EXAMPLES.map(|Example { names, .. }| format!("{} ({})", names[0], names[1]));
        format!("есть примеры: {}", known.join(", "))
    })
}

pub fn parameter(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text
        .split_once('=')
        .ok_or("параметр пишется как Имя=Значение")?;
    let name = bsl::compose(name.trim());
    if bsl::is_identifier(&name) {
        Ok((name.into(), value.into()))
    } else {
        Err("имя параметра состоит из букв, цифр и знака _")
    }
}

pub fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|extension| {
        extensions.contains(&bsl::fold(&extension.to_string_lossy()).as_str())
    })
}

pub fn load(file: &Path, parameters: &BTreeMap<String, String>) -> anyhow::Result<Manifest> {
    let (text, name) = (scripts::read(file)?, file.display().to_string());
    if !has_extension(file, &PROGRAMS) {
        let hint = |error: manifest::Error| {
            if text.contains("Провести(") {
                error.hint("программе на языке 1С нужно расширение .bsl")
            } else {
                error
            }
        };
        return Ok(Manifest::read_yaml(&text, &name).map_err(hint)?);
    }
    let (say, loader) = (
        &mut |message: &str| output::note(message),
        bsl::DiskLoader::beside(file),
    );
    Manifest::run(&text, &name, parameters, say, &loader).map_err(|error| {
        let missing = error
            .message()
            .strip_prefix("Поле объекта не обнаружено (")
            .and_then(|rest| rest.strip_suffix(')'));
        match missing
            .filter(|name| text.contains(&format!("Параметры.{name}")))
            .map(String::from)
        {
            Some(name) => error
                .hint(format!("передайте параметр: --параметр {name}=ЗНАЧЕНИЕ"))
                .into(),
            None => error.into(),
        }
    })
}

fn translate(manifests: &[Manifest], schemas: &Schemas) -> Result<Vec<Value>, manifest::Error> {
    Ok(manifests
        .iter()
        .map(|manifest| manifest.translate(schemas))
        .collect::<Result<Vec<_>, _>>()?
        .concat())
}

impl Apply {
    fn manifests(self) -> anyhow::Result<Vec<Manifest>> {
        let (parameters, mut files) = (BTreeMap::from_iter(self.parameters), Vec::new());
        for path in self.flagged.into_iter().chain(self.files) {
            if !path.is_dir() {
                files.push(path);
                continue;
            }
            let mut inside = scripts::files_in(&path)?;
            inside.retain(|file| {
                (has_extension(file, &PROGRAMS) && !scripts::is_common_module(file))
                    || has_extension(file, &["yaml", "yml", "json"])
            });
            ensure!(
                !inside.is_empty(),
                "в каталоге «{}» нет манифестов",
                path.display()
            );
            files.extend(inside);
        }
        let example = self.example.map(|Example { names, text }| {
            let mut say = |message: &str| output::note(message);
            Ok(Manifest::run(
                text,
                names[0],
                &parameters,
                &mut say,
                &bsl::NoLoader,
            )?)
        });
        let own = files.iter().map(|file| load(file, &parameters));
        example.into_iter().chain(own).collect()
    }

    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let wait = (self.timeout.map(|timeout| timeout.0)).or(self.wait.then_some(DEFAULT_WAIT));
        // First, because a manifest may name kinds that only the cluster knows.
        let cluster = match self.dry_run {
            true => None,
            false => Some(Cluster::connect(global).await),
        };
        let (manifests, mut schemas) = (self.manifests()?, Schemas::built_in());
        let Some(cluster) = cluster else {
            let mut objects = translate(&manifests, &schemas)?;
            let is_namespaced = |object: &&mut Value| {
                Kind::of(text(&object["apiVersion"]), text(&object["kind"]))
                    .is_some_and(|kind| kind.namespaced)
            };
            if let Some(namespace) = global.namespace.as_deref().map(api_name) {
                objects
                    .iter_mut()
                    .filter(is_namespaced)
                    .try_for_each(|object| place(object, &namespace, true))?;
            }
            return print(&objects, global.output, &schemas);
        };
        let cluster = match cluster {
            Ok(cluster) => cluster,
            Err(error) => {
                return translate(&manifests, &schemas)
                    .map_err(Into::into)
                    .and(Err(error));
            }
        };
        let versions = BTreeSet::from_iter(manifests.iter().flat_map(Manifest::api_versions));
        let (standard, custom): (Vec<_>, Vec<_>) = versions
            .iter()
            .partition(|version| Schemas::is_standard(version));
        for version in custom {
            cluster.learn(&mut schemas, version).await;
        }
        let mut objects = translate(&manifests, &schemas);
        if objects.is_err() {
            // The cluster may be newer than the built-in schemas.
            for version in standard {
                cluster.learn(&mut schemas, version).await;
            }
            objects = translate(&manifests, &schemas);
        }
        Posting {
            cluster,
            global,
            resources: Vec::new(),
            defined: Vec::new(),
            living: BTreeSet::new(),
            wait,
        }
        .post_all(objects?, &schemas)
        .await
    }
}

fn place(object: &mut Value, namespace: &str, from_flag: bool) -> anyhow::Result<()> {
    match text(&object["metadata"]["namespace"]) {
        "" => object["metadata"]["namespace"] = namespace.into(),
        own if from_flag && own != namespace => bail!(
            "У «{}» в манифесте подразделение {own}, а флаг требует {namespace}: уберите одно из двух",
            display_name(object)
        ),
        _ => {}
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Outcome {
    Created,
    Changed,
    Unchanged,
}

struct Posting<'a> {
    cluster: Cluster,
    global: &'a Global,
    resources: Vec<Resource>,
    /// The kinds whose definitions this run has posted.
    defined: Vec<Value>,
    /// The namespaces that were seen not to be going.
    living: BTreeSet<String>,
    wait: Option<Duration>,
}

impl Posting<'_> {
    async fn post_all(mut self, objects: Vec<Value>, schemas: &Schemas) -> anyhow::Result<()> {
        let (mut tally, mut posted, mut last) = (Tally::default(), Vec::new(), None);
        let is_table = self.global.output == Format::Table;
        for object in objects {
            let Some((resource, live, outcome)) = tally.record(self.post(object).await) else {
                continue;
            };
            let (mention, gender) = (resource.mention(&live), resource.gender());
            let (line, occasion) = match outcome {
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
            if self.wait.is_some() {
                output::note(format!("○ {mention} {}", gender.agree("записан")));
            } else if is_table {
                output::line(line)?;
            }
            if manifest::is_marked(&live) {
                output::note(
                    "  На объекте осталась пометка удаления; её снимает «1sctl пометить --снять»",
                );
            }
            last = Some((occasion, resource.clone()));
            posted.push((resource, live));
        }
        // What was posted may be waiting for what was refused.
        if let Some(limit) = self.wait.filter(|_| tally.failed == 0) {
            let goal = Goal::Working;
            waiting::until(
                &self.cluster,
                &mut posted,
                goal,
                limit,
                is_table,
                &mut tally,
            )
            .await?;
        }
        let posted = Vec::from_iter(posted.into_iter().map(|(_, object)| object));
        if !is_table {
            print(&posted, self.global.output, schemas)?;
        }
        tally.finish("не проведено документов")?;
        if let Some(((occasion, resource), object)) = last.zip(posted.last()) {
            self.global.say(
                occasion,
                &Subject {
                    kind: resource.title(),
                    name: &display_name(object),
                    namespace: text(&object["metadata"]["namespace"]),
                },
            )?;
        }
        Ok(self.global.mind_the_calendar()?)
    }

    async fn resource(&mut self, object: &Value) -> anyhow::Result<Resource> {
        let (api_version, kind, started) = (
            text(&object["apiVersion"]),
            text(&object["kind"]),
            Instant::now(),
        );
        for attempt in 0.. {
            if let Some(resource) = self
                .resources
                .iter()
                .find(|known| known.api_version == api_version && known.kind == kind)
            {
                return Ok(resource.clone());
            }
            if attempt > 0 {
                if !self.defined.contains(&object["kind"])
                    || started.elapsed() > DEFINITION_PATIENCE
                {
                    break;
                }
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            self.resources.extend(
                self.cluster
                    .served(api_version)
                    .await?
                    .into_iter()
                    .map(|(resource, _)| resource),
            );
        }
        Err(not_served(
            Kind::of(api_version, kind).map_or(kind, |known| known.singular),
            api_version,
        ))
    }

    /// An object that is still there goes with its namespace.
    async fn ensure_living(&mut self, namespace: &str) -> anyhow::Result<()> {
        if self.living.contains(namespace) {
            return Ok(());
        }
        // One who works in a namespace may have no right to read it.
        let path = self
            .cluster
            .resource("Namespace")
            .await?
            .path("", namespace);
        if let Ok(found) = self.cluster.get(&path).await {
            ensure!(
                !is_deleting(&found),
                "Подразделение «{}» удаляется со всем содержимым. Дождитесь конца и проведите заново",
                display_name(&found)
            );
        }
        self.living.insert(namespace.to_owned());
        Ok(())
    }

    async fn post(&mut self, mut object: Value) -> anyhow::Result<(Resource, Value, Outcome)> {
        let resource = self.resource(&object).await?;
        if resource.namespaced {
            place(
                &mut object,
                &self.cluster.namespace,
                self.global.namespace.is_some(),
            )?;
            self.ensure_living(text(&object["metadata"]["namespace"]))
                .await?;
        }
        let (namespace, name) = (
            text(&object["metadata"]["namespace"]),
            text(&object["metadata"]["name"]),
        );
        let path = resource.path(namespace, name);
        let apply = async |extra: &[(&str, &str)]| {
            let query = [
                &[
                    ("fieldManager", "1sctl"),
                    ("force", "true"),
                    ("fieldValidation", "Strict"),
                ],
                extra,
            ]
            .concat();
            let answer = self
                .cluster
                .send(
                    Method::PATCH,
                    &with_query(&path, &query),
                    "application/apply-patch+yaml",
                    Some(&object),
                )
                .await;
            match answer {
                Ok(live) => refuse_deleting(&resource, &live).map(|()| live),
                Err(error) if is_not_found(&error) && resource.namespaced => {
                    Err(anyhow::Error::new(error).context(format!(
                        "Сначала заведите подразделение: Провести(Новый Подразделение(\"{namespace}\"));"
                    )))
                }
                Err(error) => {
                    let definition = self.cluster.own_definition(&resource).await;
                    Err(refusal::with_descriptions(error, &definition).into())
                }
            }
        };
        let existing = self.cluster.find(&path).await?;
        if let Some(existing) = &existing {
            refuse_deleting(&resource, existing)?;
            refuse_namesake(&resource, existing, &object)?;
            // Even a write that changes nothing would record a new owner of the fields.
            if substance(apply(&[("dryRun", "All")]).await?) == substance(existing.clone()) {
                return Ok((resource, existing.clone(), Outcome::Unchanged));
            }
        }
        let live = apply(&[]).await?;
        if resource.kind == "CustomResourceDefinition" {
            self.defined.push(live["spec"]["names"]["kind"].clone());
        }
        Ok((
            resource,
            live,
            if existing.is_some() {
                Outcome::Changed
            } else {
                Outcome::Created
            },
        ))
    }
}

fn refuse_deleting(resource: &Resource, live: &Value) -> anyhow::Result<()> {
    ensure!(
        !is_deleting(live),
        "{}: идёт удаление, и проведение его не отменит. Дождитесь конца («1sctl удалить» ждёт) и проведите заново",
        resource.mention(live)
    );
    Ok(())
}

/// Two names that differ in more than letter case are two objects, even if the API spells them alike.
fn refuse_namesake(resource: &Resource, existing: &Value, new: &Value) -> anyhow::Result<()> {
    let (old_name, new_name, latin) = (
        display_name(existing),
        display_name(new),
        text(&new["metadata"]["name"]),
    );
    // Objects show their namespace in Latin, so both of its spellings are in everyday use.
    let is_alias = resource.kind == "Namespace" && (old_name == latin || new_name == latin);
    if !is_alias && bsl::fold(&old_name) != bsl::fold(&new_name) {
        bail!(
            "Значение поля «Имя» не уникально: «{new_name}» записывается в API как {latin}, а под этим именем уже есть {}. Выберите другое имя",
            resource.mention(existing)
        );
    }
    Ok(())
}

/// An object without what changes by itself.
fn substance(mut object: Value) -> Value {
    object["status"] = Value::Null;
    for field in ["managedFields", "resourceVersion", "generation"] {
        object["metadata"][field] = Value::Null;
    }
    object["metadata"]["annotations"]["deployment.kubernetes.io/revision"] = Value::Null;
    object
}
