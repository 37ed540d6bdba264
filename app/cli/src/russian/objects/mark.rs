//! `пометить`

use operations::objects;
use wording::Message;

use super::{TERMINAL, Tally, Targets, show_losses};
use crate::output;
use crate::russian::Global;

#[derive(clap::Args)]
pub struct Mark {
    #[command(flatten)]
    targets: Targets,
    /// Снять пометку
    #[arg(long = "снять", visible_alias = "unmark")]
    unmark: bool,
    /// Не спрашивать подтверждения
    #[arg(long = "да", visible_alias = "yes", short = 'y')]
    yes: bool,
}

impl Mark {
    pub async fn run(self, global: &Global) -> Result<(), Message> {
        let (connection, kind) = self.targets.open(global).await?;
        if !self.unmark {
            objects::ensure_swept(&kind, &TERMINAL)?;
        }
        let (mut tally, mut found, mut must_ask) = (Tally::default(), Vec::new(), false);
        for name in &self.targets.names {
            found.extend(tally.record(connection.named(&kind, name).await));
        }
        // Nobody is asked when the marked objects are deleted.
        for object in found.iter().filter(|_| !self.unmark) {
            must_ask |= show_losses(object, &objects::losses(&connection, object).await);
        }
        TERMINAL.confirm(self.yes || !must_ask)?;
        for object in &found {
            let (mention, marked) = (object.mention(), kind.gender.agree("помечен"));
            match objects::mark(&connection, object, !self.unmark).await {
                Ok(()) if self.unmark => {
                    output::line(format!("✓ {mention}: пометка удаления снята"))?
                }
                Ok(()) => output::line(format!("✓ {mention} {marked} на удаление"))?,
                Err(error) => tally.fail(error),
            }
        }
        let (failure, occasion) = match self.unmark {
            true => ("не снято пометок", "изменение"),
            false => ("не помечено объектов", "пометка"),
        };
        tally.finish(failure)?;
        Ok(global.say(occasion, &self.targets.subject(&connection, &kind))?)
    }
}
