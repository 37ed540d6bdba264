//! Removing packages.

use kubepkg::RemovalOptions;
use kubepkg::api::Kept;

use super::{Manner, Shop};
use crate::shop::Words;

impl Shop {
    pub async fn remove(
        &self,
        names: &[String],
        options: RemovalOptions,
        manner: Manner,
    ) -> anyhow::Result<()> {
        let removal = self.manager.plan_removal(names, options).await?;
        if !removal.absent.is_empty() {
            let absent = removal.absent.join(", ");
            self.say(
                format!("not installed: {absent}"),
                format!("Не числится: {absent}"),
            )?;
        }
        let names = removal.packages.join(", ");
        self.say(
            format!("to be removed: {names}"),
            format!("К списанию: {names}"),
        )?;
        for (requirer, ignored) in &removal.excluded {
            let ignored = ignored.join(", ");
            self.say(
                format!("{requirer} will do without {ignored}"),
                format!("«{requirer}» обойдётся без {ignored}"),
            )?;
        }
        for name in &removal.orphaned {
            self.say(
                format!(
                    "all objects of {name} stay, since it has the annotation kubepkg.dev/orphan"
                ),
                format!(
                    "Все объекты «{name}» остаются: у пакета есть аннотация kubepkg.dev/orphan"
                ),
            )?;
        }
        if !removal.kept.is_empty() {
            let line = |kept: &Kept| format!("{}\n      {}", kept.object, kept.command);
            let kept = Vec::from_iter(removal.kept.iter().map(line)).join("\n  ");
            self.say(
                format!("these stay, each with the command that deletes it (see also --delete-crds, --delete-claims and --delete-namespaces):\n  {kept}"),
                format!("Остаются; под каждым — команда, которая его удаляет (см. также --удалить-расширения, --удалить-тома и --удалить-подразделения):\n  {kept}"),
            )?;
        }
        if !removal.lost.is_empty() {
            let line = |(object, count): &(String, Option<usize>)| match count {
                Some(count) => self.language.pick(
                    format!("\n  {object} (objects of this kind: {count})"),
                    format!("\n  {object} (объектов этого вида: {count})"),
                ),
                None => format!("\n  {object}"),
            };
            let lost: String = removal.lost.iter().map(line).collect();
            self.say(
                format!("these are deleted with all that they hold:{lost}"),
                format!("Удаляются со всем содержимым:{lost}"),
            )?;
        }
        self.confirm(manner)?;
        let goals = self.manager.remove(&removal).await?;
        let Some(timeout) = manner.wait else {
            return Ok(self.say(
                format!("being removed: {names}"),
                format!("○ списывается: {names}"),
            )?);
        };
        self.wait(&goals, timeout).await?;
        Ok(self.say(format!("removed: {names}"), format!("✗ списано: {names}"))?)
    }
}
