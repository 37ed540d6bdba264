//! `получить`, `описать` and `выгрузить`

use anyhow::{Context, ensure};
use manifest::{OWN_API_VERSION, Schemas};
use serde_json::Value;

use super::api::{Cluster, Resource};
use super::table::Table;
use super::{Tally, Targets, events, one_line, print, text};
use crate::output;
use crate::russian::voice::Subject;
use crate::russian::{Format, Global};

#[derive(clap::Args)]
pub struct Get {
    /// Вид в любом падеже: поды, услугу, deployments
    #[arg(value_name = "ВИД")]
    kind: String,
    /// Имена; без них — все объекты
    #[arg(value_name = "ИМЯ")]
    names: Vec<String>,
    /// Отбор по меткам, например приложение=витрина
    #[arg(
        long = "отбор",
        visible_alias = "selector",
        short = 'l',
        value_name = "УСЛОВИЕ",
        conflicts_with = "names"
    )]
    selector: Option<String>,
}

impl Get {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        if !self.names.is_empty() {
            return whole(
                Targets {
                    kind: self.kind,
                    names: self.names,
                },
                global,
                Format::Table,
            )
            .await;
        }
        let cluster = Cluster::connect(global).await?;
        let resource = cluster.resource(&self.kind).await?;
        let namespace = Some(cluster.namespace.as_str())
            .filter(|_| resource.namespaced && !global.all_namespaces);
        let selector = manifest::selector(&self.selector.unwrap_or_default());
        if global.output != Format::Table {
            let objects = cluster.all(&resource, namespace, &selector).await;
            return print(
                &objects.context("список не получен")?,
                global.output,
                &Schemas::built_in(),
            );
        }
        let mut table = Table::new(&resource, resource.namespaced && namespace.is_none());
        cluster
            .table(&resource.collection(namespace), &selector, |page| {
                table.add(&page)
            })
            .await
            .context("список не получен")?;
        if let Some(text) = table.render(&cluster).await {
            output::line(text)?;
        } else {
            output::note(match namespace {
                Some(name) => format!(
                    "Список пуст в подразделении {name}. Другое выбирает -n ИМЯ, а все сразу показывает -A."
                ),
                None => "Список пуст.".to_owned(),
            });
            global.say(
                "пусто",
                &Subject {
                    kind: resource.title(),
                    name: "",
                    namespace: namespace.unwrap_or_default(),
                },
            )?;
        }
        Ok(global.mind_the_calendar()?)
    }
}

impl Targets {
    pub(super) async fn open(&self, global: &Global) -> anyhow::Result<(Cluster, Resource)> {
        ensure!(
            !global.all_namespaces,
            "по имени объект ищется в одном подразделении: вместо --все-подразделения укажите --подразделение"
        );
        let cluster = Cluster::connect(global).await?;
        let resource = cluster.resource(&self.kind).await?;
        Ok((cluster, resource))
    }

    pub(super) fn subject<'a>(
        &'a self,
        cluster: &'a Cluster,
        resource: &'a Resource,
    ) -> Subject<'a> {
        Subject {
            kind: resource.title(),
            name: &self.names[0],
            namespace: if resource.namespaced {
                &cluster.namespace
            } else {
                ""
            },
        }
    }
}

/// What a manifest of this object lacks, for one who takes it for a backup.
fn missing_data(resource: &Resource, object: &Value) -> Option<String> {
    let [name, namespace] = ["name", "namespace"].map(|field| text(&object["metadata"][field]));
    let dump = |base: &str| {
        format!(
            "Выгрузку базы в .dt делает: 1sctl провести --пример выгрузка --параметр База={base} -n {namespace} --ждать"
        )
    };
    let next = match (resource.api_version.as_str(), resource.kind.as_str()) {
        (OWN_API_VERSION, "Infobase") => dump(name),
        (OWN_API_VERSION, "ServerCluster") => dump("ИМЯ"),
        (OWN_API_VERSION, "InfobaseBackup") => {
            format!("Сам файл .dt забирает: 1sctl скачать {name} -n {namespace}")
        }
        (OWN_API_VERSION, "BitrixSite")
        | ("v1", "Namespace" | "PersistentVolumeClaim" | "PersistentVolume") => {
            "Копию узла со всеми томами делает: 1sctl узел копия".to_owned()
        }
        _ => return None,
    };
    let mention = one_line(&resource.mention(object));
    Some(format!(
        "{mention}: это только манифест, данных в нём нет. {next}"
    ))
}

/// An object in YAML, and below it its events as comments.
async fn describe(cluster: &Cluster, object: &Value, schemas: &Schemas) -> anyhow::Result<()> {
    print(std::slice::from_ref(object), Format::Yaml, schemas)?;
    let events = match events::about(cluster, object).await {
        Ok(events) if events.is_empty() => "Событий нет.".to_owned(),
        Ok(events) => format!("События:\n{}", events::table(events, false)),
        Err(error) => one_line(&format!("События не получены: {error}")),
    };
    Ok(events
        .lines()
        .try_for_each(|line| output::line(format_args!("# {line}")))?)
}

/// Prints the named objects, in `usual` format unless the flag gives another.
pub async fn whole(targets: Targets, global: &Global, usual: Format) -> anyhow::Result<()> {
    let (cluster, resource) = targets.open(global).await?;
    let (mut tally, mut objects, schemas) = (Tally::default(), Vec::new(), Schemas::built_in());
    for name in &targets.names {
        objects.extend(
            tally
                .record(cluster.named(&resource, name).await)
                .map(|(object, _)| object),
        );
    }
    match (global.output_or(usual), &objects[..]) {
        (_, []) => {}
        (_, [only]) if global.json() && targets.names.len() == 1 => {
            output::line(format_args!("{:#}", manifest::to_russian(only, &schemas)))?
        }
        (Format::Table, _) => {
            let mut table = Table::new(&resource, false);
            for object in &objects {
                let path = resource.path_of(object);
                cluster.table(&path, "", |page| table.add(&page)).await?;
            }
            table.render(&cluster).await.map_or(Ok(()), output::line)?;
            global.mind_the_calendar()?;
        }
        (Format::Yaml, _) if global.output == Format::Table => {
            for (position, object) in objects.iter().enumerate() {
                if position > 0 {
                    output::line("---")?;
                }
                describe(&cluster, object, &schemas).await?;
            }
        }
        (format, _) => print(&objects, format, &schemas)?,
    }
    if usual == Format::Bsl {
        let warnings = objects
            .iter()
            .filter_map(|object| missing_data(&resource, object));
        warnings.for_each(output::note);
    }
    tally.finish("не получено объектов")
}
