//! Planning and installing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use kubepkg::{Access, Effect, Order, Purchase, Row, Settings, Unpublished};
use pricelist::recipe::{Builder, NO_ADDRESS, Naming, Recipe};
use pricelist::resolve::{Action, Request, Step};
use serde_json::{Value, json};

use super::listings::table;
use super::{Language, Manner, Shop, diff};
use crate::{output, publishing};

/// An order, in either program's flags.
#[derive(Default)]
pub struct Wish {
    /// Each is `NAME` or `NAME@CONSTRAINT`.
    pub packages: Vec<String>,
    pub variant: Option<String>,
    pub repository: Option<String>,
    pub without: Vec<String>,
    pub from: Option<PathBuf>,
    pub component: Option<String>,
    pub values_files: Vec<PathBuf>,
    pub set: Vec<String>,
    pub set_string: Vec<String>,
    pub reset_values: bool,
    /// Each is `COMPONENT=NAMESPACE/RELEASE`.
    pub adopt: Option<Vec<String>>,
    pub annotations: BTreeMap<String, String>,
}

impl Wish {
    async fn order(self, language: Language) -> anyhow::Result<Order> {
        let mut unpublished = Vec::new();
        let mut packages = self.packages;
        if let Some(folder) = &self.from {
            let built = build(folder).await?;
            packages.push(built.name.clone());
            unpublished.push(built);
        }
        let mut requests = Vec::<Request>::new();
        for typed in &packages {
            let (name, constraint) = match typed.split_once('@') {
                Some((name, constraint)) => (name, constraint.parse()?),
                None => (typed.as_str(), Default::default()),
            };
            match requests.iter_mut().find(|request| request.name == name) {
                Some(earlier) => earlier.constraint = earlier.constraint.and(&constraint),
                None => requests.push(Request {
                    name: name.to_owned(),
                    constraint,
                    variant: self.variant.clone(),
                    repository: self.repository.clone(),
                }),
            }
        }
        let assignments = self
            .set
            .into_iter()
            .map(|text| (text, false))
            .chain(self.set_string.into_iter().map(|text| (text, true)));
        let settings = Settings {
            component: self.component,
            reset: self.reset_values,
            files: self
                .values_files
                .iter()
                .map(|file| read_values(file, language))
                .collect::<anyhow::Result<_>>()?,
            assignments: assignments.collect(),
        };
        let release = |typed: &String| {
            let parts = typed
                .split_once('=')
                .and_then(|(component, release)| Some((component, release.split_once('/')?)));
            let (component, (namespace, name)) = parts.with_context(|| {
                language.pick(
                    format!("write {typed:?} as COMPONENT=NAMESPACE/RELEASE"),
                    format!("вместо «{typed}» нужно КОМПОНЕНТ=ПОДРАЗДЕЛЕНИЕ/РЕЛИЗ"),
                )
            })?;
            anyhow::Ok((
                component.to_owned(),
                (namespace.to_owned(), name.to_owned()),
            ))
        };
        let adopt = self
            .adopt
            .map(|releases| {
                releases
                    .iter()
                    .map(release)
                    .collect::<anyhow::Result<BTreeMap<_, _>>>()
            })
            .transpose()?;
        Ok(Order {
            requests,
            ignore: self.without,
            settings,
            adopt,
            annotations: self.annotations,
            unpublished,
        })
    }
}

pub fn read_values(
    file: &Path,
    language: Language,
) -> anyhow::Result<serde_json::Map<String, Value>> {
    let text = if file == Path::new("-") {
        let mut bytes = Vec::new();
        std::io::Read::read_to_end(&mut std::io::stdin(), &mut bytes)?;
        userfiles::decode(&bytes)?.into_owned()
    } else {
        userfiles::read_text(file)?
    };
    match userfiles::yaml::from_str(&text).with_context(|| file.display().to_string())? {
        Value::Object(values) => Ok(values),
        Value::Null => Ok(Default::default()),
        _ => bail!(
            "{}: {}",
            file.display(),
            language.pick(
                "values must be a map of names to values",
                "значения задаются парами «имя: значение»"
            )
        ),
    }
}

async fn build(folder: &Path) -> anyhow::Result<Unpublished> {
    let (recipe, fetcher) = (
        Recipe::load(folder)?,
        publishing::Network::default().fetcher()?,
    );
    let builder = Builder::new(
        &fetcher,
        components::Cache::default(),
        None,
        publishing::compiler(),
    );
    let built = builder
        .draft(&recipe, &Naming::Directory(NO_ADDRESS.into()))
        .await?
        .seal(recipe.build())?;
    if !built.images.is_empty() {
        bail!(
            "this recipe builds container images, which nodes can only pull once they are published; use `kubepkg publish --to oci://…`"
        );
    }
    Ok(Unpublished {
        name: built.metadata.name,
        spec: built.spec,
        charts: built.charts.into_iter().map(|chart| chart.tgz).collect(),
    })
}

fn step_json(step: &Step) -> Value {
    json!({
        "action": step.action,
        "package": step.name,
        "from": step.from,
        "to": step.to,
        "constraint": step.constraint.as_str(),
        "repository": step.repository,
        "requested": step.requested,
        "requiredBy": Vec::from_iter(step.required_by.iter().map(|(name, _)| name)),
    })
}

impl Shop {
    async fn purchase(&self, wish: Wish) -> anyhow::Result<Purchase> {
        let order = wish.order(self.language).await?;
        let offers = self.manager.offers().await?;
        offers
            .warnings
            .iter()
            .for_each(|warning| self.warn(warning));
        let purchase = self.manager.plan(order, offers).await?;
        for notice in &purchase.notices {
            output::note(format!(
                "{}: {}",
                self.language.pick("note", "К сведению"),
                self.language.notice(notice)
            ));
        }
        for name in &purchase.copied_values {
            output::note(self.language.pick(
                format!("warning: the Helm release's values, with any passwords in them, are copied into the Package {name}, where whoever may read Packages sees them"),
                format!("Внимание: значения релиза Helm, включая пароли, копируются в Package «{name}» и видны всем, кто вправе читать Package"),
            ));
        }
        for name in purchase.held() {
            output::note(self.language.pick(
                format!("note: {name} is held at its version; `kubepkg unhold {name}` releases it"),
                format!("К сведению: «{name}» закреплён на своей версии; открепить: 1sctl пакеты открепить {name}"),
            ));
        }
        Ok(purchase)
    }

    fn plan_table(&self, purchase: &Purchase) -> String {
        let language = self.language;
        let header = language.pick(
            ["ACTION", "PACKAGE", "FROM", "TO", "REPOSITORY", "WHY"],
            [
                "ДЕЙСТВИЕ",
                "НАИМЕНОВАНИЕ",
                "БЫЛО",
                "СТАНЕТ",
                "ПОСТАВЩИК",
                "ОСНОВАНИЕ",
            ],
        );
        let line = |step: &Step| {
            let requirers =
                Vec::from_iter(step.required_by.iter().map(|(name, _)| name.as_str())).join(", ");
            let why = match step.requested {
                true => language.pick("requested", "заказан").to_owned(),
                false => language.pick(
                    format!("required by {requirers}"),
                    format!("нужен для {requirers}"),
                ),
            };
            let action = match step.action {
                Action::Keep if purchase.changes(step) => language.pick("reapply", "перепровести"),
                action => language.action(action),
            };
            let from = step
                .from
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default();
            [
                action.to_owned(),
                step.name.clone(),
                from,
                step.to.to_string(),
                step.repository.clone().unwrap_or_default(),
                why,
            ]
        };
        table(header, purchase.steps.iter().map(line))
    }

    /// With `access`, also what would happen to each object.
    pub async fn plan(&self, wish: Wish, access: Option<Access>) -> anyhow::Result<()> {
        let purchase = self.purchase(wish).await?;
        let changes = match &access {
            Some(access) => Some(self.manager.diff(&purchase, access).await?),
            None => None,
        };
        let plan = json!({"steps": Vec::from_iter(purchase.steps.iter().map(step_json)), "objects": changes});
        self.show(&plan, |_| {
            let objects = changes
                .as_ref()
                .map(|changes| format!("\n\n{}", diff::describe(self.language, changes)));
            self.plan_table(&purchase) + &objects.unwrap_or_default()
        })?;
        if changes
            .iter()
            .flatten()
            .any(|change| matches!(change.effect, Effect::Refuse(_)))
        {
            bail!(self.language.pick(
                "the objects marked with ! would be refused",
                "объекты, отмеченные «!», кластер не примет"
            ));
        }
        Ok(())
    }

    /// What the charts of the changed packages have to say.
    async fn show_notes(&self, purchase: &Purchase, rows: &[Row]) -> anyhow::Result<()> {
        let changed = purchase.steps.iter().filter(|step| purchase.changes(step));
        let changed = BTreeSet::from_iter(changed.map(|step| &step.name));
        let rows = Vec::from_iter(rows.iter().filter(|row| changed.contains(&row.name)));
        // They are in Secrets, which a buyer may have no right to read.
        let notes = self.manager.notes(&rows).await.inspect_err(|cause| {
            self.warn(self.language.pick(
                format!("the charts' notes cannot be read: {cause}"),
                format!("примечания чартов не прочитаны: {cause}"),
            ));
        });
        for (name, mut text) in notes.unwrap_or_default() {
            text.retain(|c| !c.is_control() || matches!(c, '\n' | '\t'));
            let text = text.trim();
            self.say(
                format!("\nNotes of {name}:\n{text}"),
                format!("\nПримечания к «{name}»:\n{text}"),
            )?;
        }
        Ok(())
    }

    pub async fn install(&self, wish: Wish, manner: Manner) -> anyhow::Result<()> {
        let purchase = self.purchase(wish).await?;
        self.say(self.plan_table(&purchase), self.plan_table(&purchase))?;
        let changes = purchase.steps.iter().any(|step| purchase.changes(step));
        if changes {
            self.confirm(manner)?;
        }
        let goals = self.manager.install(&purchase).await?;
        match manner.wait {
            Some(timeout) => {
                let rows = self.wait(&goals, timeout).await?;
                self.show(&rows, |rows| {
                    format!("\n{}", super::listings::stock(self.language, rows))
                })?;
                self.show_notes(&purchase, &rows).await?;
            }
            None if changes => output::note(self.language.pick(
                "ordered; follow it with `kubepkg list`",
                "Заказано; следить можно командой «1sctl остатки»",
            )),
            None => output::note(self.language.pick("nothing to change", "Без изменений")),
        }
        Ok(())
    }
}
