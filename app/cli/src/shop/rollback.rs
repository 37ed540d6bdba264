//! Going back to an earlier revision.

use std::io::IsTerminal;

use super::listings::{kept, with_build};
use super::{Manner, Shop};

impl Shop {
    /// With `dry_run` it only shows what would happen to each object.
    pub async fn rollback(
        &self,
        name: &str,
        to: Option<i64>,
        dry_run: bool,
        manner: Manner,
    ) -> anyhow::Result<()> {
        let target = self.manager.rollback_target(name, to).await?;
        let (revision, version) = (
            target.revision,
            with_build(self.language, &target.version, target.build),
        );
        let preview = self.manager.preview_rollback(name, revision);
        if dry_run {
            let changes = preview.await?;
            self.show(&changes, |changes| {
                super::diff::describe(self.language, changes)
            })?;
            return self.none_refused(&changes);
        }
        if !manner.yes {
            let changes = self.consequences(preview.await);
            self.show_changes(&changes)?;
            // Going back is what one does in a hurry, and from scripts.
            if !changes.is_empty() && std::io::stdin().is_terminal() {
                self.confirm(manner)?;
            }
        }
        let goal = self.manager.rollback(name, &target).await?;
        let Some(timeout) = manner.wait else {
            return Ok(self.say(
                format!("{name} is being rolled back to {version} (revision {revision})"),
                format!("○ «{name}» сторнируется к версии {version} (редакция {revision})"),
            )?);
        };
        let rows = self.wait(&[goal], timeout).await?;
        let kept = String::from_iter(rows.iter().map(|row| kept(self.language, name, &row.kept)));
        Ok(self.say(
            format!("{name} is rolled back to {version} (revision {revision}); `kubepkg install {name}` moves it on again{kept}"),
            format!("↩ «{name}» сторнирован к версии {version} (редакция {revision}); обновить снова: 1sctl закупить {name}{kept}"),
        )?)
    }
}
