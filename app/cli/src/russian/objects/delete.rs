//! `удалить`

use operations::objects::{self, Goal};
use wording::Message;

use super::{TERMINAL, Tally, Targets, show_losses};
use crate::commands::Asking;
use crate::output;
use crate::russian::Global;

#[derive(clap::Args)]
pub struct Delete {
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    asking: Asking,
}

impl Delete {
    pub async fn run(self, global: &Global) -> Result<(), Message> {
        let (connection, kind) = self.targets.open(global).await?;
        let (mut tally, mut plans, mut must_ask) = (Tally::default(), Vec::new(), false);
        for name in &self.targets.names {
            if let Some(plan) = tally.record(objects::plan_deletion(&connection, &kind, name).await)
            {
                must_ask |= show_losses(&plan.object, &plan.losses);
                plans.push(plan);
            }
        }
        TERMINAL.confirm(self.asking.yes || !must_ask)?;
        let mut going = Vec::new();
        for plan in plans {
            match objects::delete(&connection, plan).await {
                Ok(object) => going.push(object),
                Err(error) => tally.fail(error),
            }
        }
        match self.asking.limit() {
            Some(limit) => {
                tally
                    .wait(&connection, &mut going, Goal::Gone, limit, true)
                    .await?
            }
            None => going.iter().try_for_each(|object| {
                output::line(format!("○ {}: удаление начато", object.mention()))
            })?,
        }
        tally.finish("не удалено объектов")?;
        Ok(global.say("удаление", &self.targets.subject(&connection, &kind))?)
    }
}
