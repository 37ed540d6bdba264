//! A plan, as it is shown by itself and before the question.

use std::collections::BTreeMap;

use anyhow::bail;
use kubepkg::{Effect, Error, InstallPlan, ObjectChange, Remediation, SYSTEM_NAMESPACE};
use pricelist::resolve::{Action, Step};
use serde_json::{Value, json};

use super::buying::Wish;
use super::listings::{cell, table, with_build};
use super::{Language, Shop, diff};
use crate::shop::Words;

fn step_json(purchase: &InstallPlan, step: &Step) -> Value {
    json!({
        "action": step.action,
        "package": step.name,
        "from": step.from,
        "to": step.to,
        "fromBuild": purchase.build_before(step),
        "toBuild": step.spec.build,
        "constraint": purchase.constraint(step),
        "repository": step.repository,
        "requested": step.requested,
        "requiredBy": Vec::from_iter(step.required_by.iter().map(|(name, _)| name)),
        "undo": purchase.undo(step),
    })
}

fn line(language: Language, purchase: &InstallPlan, step: &Step) -> [String; 6] {
    let requirers =
        Vec::from_iter(step.required_by.iter().map(|(name, _)| name.as_str())).join(", ");
    let why = match step.requested {
        true => language.pick("requested", "заказан").to_owned(),
        false => language.pick(
            format!("required by {requirers}"),
            format!("нужен для {requirers}"),
        ),
    };
    let adopts = !purchase.adopted(step).is_empty();
    let action = match step.action {
        _ if adopts && step.from.as_ref().is_none_or(|from| *from == step.to) => {
            language.pick("adopt", "оприходовать")
        }
        Action::Keep if purchase.changes(step) => language.pick("reapply", "перепровести"),
        action => language.action(action),
    };
    let from = step.from.as_ref();
    let from = from.map(|from| with_build(language, from.as_str(), purchase.build_before(step)));
    [
        action.to_owned(),
        step.name.clone(),
        from.unwrap_or_default(),
        with_build(language, step.to.as_str(), Some(step.spec.build)),
        step.repository.clone().unwrap_or_default(),
        why,
    ]
}

fn on_failure(language: Language, undo: Remediation, packages: &[&str]) -> String {
    let names = packages.join(", ");
    let why = match undo {
        Remediation::Automatic => {
            return language.pick(
                format!("{names}: if the change fails, it is undone"),
                format!("{names}: при сбое изменение сторнируется само"),
            );
        }
        Remediation::NotSafe => language.pick(
            "the version does not say rollback.safe",
            "в версии нет rollback.safe",
        ),
        Remediation::NotAtomic => language.pick(
            "the Package has upgrade.atomic: false",
            "в Package стоит upgrade.atomic: false",
        ),
        Remediation::ReleaseMoves => language.pick(
            "a component moves to another release",
            "компонент переезжает в другой релиз",
        ),
    };
    let name = match packages {
        [only] => only,
        _ => language.pick("PACKAGE", "ПАКЕТ"),
    };
    language.pick(
        format!("{names}: if the change fails, it is not undone, since {why}; `kubepkg rollback {name}` goes back"),
        format!("{names}: при сбое изменение само не сторнируется, поскольку {why}; вернуться: 1sctl сторно {name}"),
    )
}

impl Shop {
    /// The steps, the releases that they take over, and what follows if they fail.
    pub(super) fn plan_text(&self, purchase: &InstallPlan) -> String {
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
        let (mut remarks, mut by_undo) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for step in &purchase.steps {
            for adopted in purchase.adopted(step) {
                let (name, release, chart) =
                    (&step.name, adopted.release(), cell(&adopted.chart()));
                let mut remark = language.pick(
                    format!("{name}: takes over the Helm release {release} ({chart})"),
                    format!("{name}: принимает релиз Helm {release} ({chart})"),
                );
                if let Some(secret) = &adopted.secret {
                    let words =
                        language.pick("its values go to the Secret", "его значения лягут в Secret");
                    remark += &format!("; {words} {SYSTEM_NAMESPACE}/{secret}");
                }
                remarks.push(remark);
            }
            if let Some(undo) = purchase.undo(step) {
                by_undo.entry(undo).or_default().push(step.name.as_str());
            }
        }
        remarks.extend(
            by_undo
                .iter()
                .map(|(undo, names)| on_failure(language, *undo, names)),
        );
        let steps = table(
            header,
            purchase
                .steps
                .iter()
                .map(|step| line(language, purchase, step)),
        );
        format!("{steps}\n\n{}", remarks.join("\n"))
            .trim_end()
            .to_owned()
    }

    pub(super) fn warn_unseen(&self, cause: &Error) {
        self.warn(self.language.pick(
            format!("what would be deleted or kept cannot be told from here: {cause}"),
            format!("отсюда не видно, что будет удалено и что останется: {cause}"),
        ));
    }

    /// What would be deleted, kept or refused. The controller may reach what this machine cannot,
    /// so a failure to find out stops nothing.
    pub(super) fn consequences(
        &self,
        preview: Result<Vec<ObjectChange>, Error>,
    ) -> Vec<ObjectChange> {
        let mut changes = preview
            .inspect_err(|cause| self.warn_unseen(cause))
            .unwrap_or_default();
        changes.retain(|change| !matches!(change.effect, Effect::Create | Effect::Update(_)));
        changes
    }

    pub(super) fn show_changes(&self, changes: &[ObjectChange]) -> std::io::Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let text = format!("\n{}", diff::describe(self.language, changes));
        self.say(text.clone(), text)
    }

    pub(super) fn none_refused(&self, changes: &[ObjectChange]) -> anyhow::Result<()> {
        let refusal = changes.iter().find_map(|change| match &change.effect {
            Effect::Refuse(cause) => Some(format!("{}: {}", change.object, cell(cause))),
            _ => None,
        });
        if let Some(first) = refusal {
            bail!(self.language.pick(
                format!("the objects marked with ! would be refused, first {first}"),
                format!("объекты, отмеченные «!», кластер не примет; первый — {first}"),
            ));
        }
        Ok(())
    }

    /// With `in_full`, what would happen to each object; else only what upgrades delete, keep or are refused.
    pub async fn plan(&self, wish: Wish, in_full: bool) -> anyhow::Result<()> {
        let access = wish.access.clone();
        let purchase = self.purchase(wish, true).await?;
        let changes = match in_full {
            true => self.manager.preview(&purchase, &access).await?,
            false => self.consequences(self.manager.preview(&purchase.upgrades(), &access).await),
        };
        let objects = Some(&changes).filter(|changes| in_full || !changes.is_empty());
        let steps = Vec::from_iter(purchase.steps.iter().map(|step| step_json(&purchase, step)));
        self.show(&json!({"steps": steps, "objects": objects}), |_| {
            let objects =
                objects.map(|changes| format!("\n\n{}", diff::describe(self.language, changes)));
            self.plan_text(&purchase) + &objects.unwrap_or_default()
        })?;
        self.none_refused(&changes)
    }
}
