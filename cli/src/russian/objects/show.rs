//! `получить`, `описать` and `выгрузить`

use anyhow::{Context, ensure};
use manifest::Schemas;

use super::api::{Cluster, Resource};
use super::table::Table;
use super::{Tally, Targets, print};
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
        let definition = cluster.own_definition(&resource).await;
        let (mut table, mut objects) = (
            Table::new(
                &resource,
                &definition,
                resource.namespaced && namespace.is_none(),
            ),
            Vec::new(),
        );
        let each = |object| {
            if global.output == Format::Table {
                table.add(&object)
            } else {
                objects.push(object)
            }
        };
        let selector = manifest::selector(&self.selector.unwrap_or_default());
        cluster
            .list(&resource, namespace, &selector, each)
            .await
            .context("список не получен")?;
        if global.output != Format::Table {
            return print(&objects, global.output, &Schemas::built_in());
        }
        if let Some(text) = table.render() {
            output::line(text)?;
        } else {
            output::note(format!(
                "Список пуст{}.",
                namespace
                    .map(|name| format!(" в подразделении {name}"))
                    .unwrap_or_default()
            ));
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
            let definition = cluster.own_definition(&resource).await;
            let mut table = Table::new(&resource, &definition, false);
            objects.iter().for_each(|object| table.add(object));
            table.render().map_or(Ok(()), output::line)?;
            global.mind_the_calendar()?;
        }
        (format, _) => print(&objects, format, &schemas)?,
    }
    tally.finish("не получено объектов")
}
