//! Ordering and installing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use kubepkg::{Access, Error, InstallPlan, InstallRequest, Row, Settings, Unpublished};
use pricelist::recipe::{Builder, NO_ADDRESS, Naming, Recipe};
use pricelist::resolve::Request;
use serde_json::Value;

use super::{Language, Manner, Shop};
use crate::shop::Words;
use crate::{output, publishing};

/// An order, in either program's flags.
#[derive(Default)]
pub struct Wish {
    /// Each is `NAME` or `NAME@CONSTRAINT`.
    pub packages: Vec<String>,
    pub build: Option<u32>,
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
    /// How charts are reached from this machine.
    pub access: Access,
}

impl Wish {
    async fn order(self, language: Language) -> anyhow::Result<InstallRequest> {
        let mut unpublished = Vec::new();
        let mut packages = self.packages;
        if let Some(folder) = &self.from {
            let built = build(folder).await?;
            packages.push(built.name.clone());
            unpublished.push(built);
        }
        let mut requests = Vec::<Request>::new();
        let mut places = BTreeMap::new();
        for typed in &packages {
            let (name, constraint) = match typed.split_once('@') {
                Some((name, constraint)) => (name, constraint.parse()?),
                None => (typed.as_str(), Default::default()),
            };
            let place = *places.entry(name).or_insert(requests.len());
            match requests.get_mut(place) {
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
        Ok(InstallRequest {
            requests,
            build: self.build,
            suppliers: BTreeMap::new(),
            access: self.access,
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

impl Shop {
    /// Asks which repository an ambiguous name means, unless `silent`.
    pub(super) async fn purchase(&self, wish: Wish, silent: bool) -> anyhow::Result<InstallPlan> {
        let named = wish.repository.clone();
        let mut order = wish.order(self.language).await?;
        let offers = self.manager.indexes().await?;
        offers
            .warnings
            .iter()
            .for_each(|warning| self.warn(warning));
        let purchase = loop {
            let outcome = self.manager.plan(order.clone(), offers.clone()).await;
            let Err(Error::Ambiguous {
                package,
                repositories,
            }) = &outcome
            else {
                break outcome?;
            };
            let mut answer = named.clone().filter(|named| repositories.contains(named));
            if answer.is_none() && !silent {
                let choice = repositories.join("/");
                answer = Some(super::ask(&self.language.pick(
                    format!("Several repositories offer {package}. Which one? [{choice}]"),
                    format!(
                        "«{package}» есть у нескольких поставщиков. У какого брать? [{choice}]"
                    ),
                ))?);
            }
            match answer.filter(|answer| repositories.contains(answer)) {
                Some(answer) => drop(order.suppliers.insert(package.clone(), answer)),
                None => break outcome?,
            }
        };
        for notice in &purchase.notices {
            output::note(format!(
                "{}: {}",
                self.language.pick("note", "К сведению"),
                self.language.notice(notice)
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

    /// What the charts of the changed packages have to say.
    async fn show_notes(&self, purchase: &InstallPlan, rows: &[Row]) -> anyhow::Result<()> {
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
        let purchase = self.purchase(wish, manner.yes).await?;
        self.say(self.plan_text(&purchase), self.plan_text(&purchase))?;
        if !manner.yes {
            let preview = self
                .manager
                .preview(&purchase.upgrades(), &Access::default())
                .await;
            self.show_changes(&self.consequences(preview))?;
        }
        self.carry_out(&purchase, manner).await
    }

    /// Asks, writes the Packages, and waits.
    pub(super) async fn carry_out(
        &self,
        purchase: &InstallPlan,
        manner: Manner,
    ) -> anyhow::Result<()> {
        let changes = purchase.steps.iter().any(|step| purchase.changes(step));
        if changes {
            self.confirm(manner)?;
        }
        let goals = self.manager.install(purchase).await?;
        match manner.wait {
            Some(timeout) => {
                let rows = self.wait(&goals, timeout).await?;
                self.show(&rows, |rows| {
                    format!("\n{}", super::listings::stock(self.language, rows))
                })?;
                self.show_notes(purchase, &rows).await?;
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
