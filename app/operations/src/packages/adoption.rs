//! Taking over what is already in the cluster.

use std::collections::BTreeMap;

use kubepkg::{Access, ChangeSet, InstallPlan, Loss, Manager, ObjectChange};
use wording::{Message, bail, ensure, message};

use super::previews::ensure_accepted;
use crate::Reporter;

/// What adopting would do to each object. That may stay unknown only if every loss is allowed.
pub async fn preview_adoption(
    manager: &Manager,
    plan: &InstallPlan,
    access: &Access,
    allowed: &[Loss],
    reporter: &dyn Reporter,
) -> Result<Option<ChangeSet>, Message> {
    let all = [Loss::Delete, Loss::Restart, Loss::Overwrite];
    match manager.preview(plan, access).await {
        Ok(changes) => Ok(Some(changes)),
        Err(cause) if all.iter().all(|loss| allowed.contains(loss)) => {
            reporter.warning(message!("preview-failed", cause));
            Ok(None)
        }
        Err(cause) => bail!("adopt-unseen", cause),
    }
}

/// Fails unless there is something to adopt, and doing so loses only what is allowed.
pub fn check_adoption(
    plan: &InstallPlan,
    changes: &[ObjectChange],
    allowed: &[Loss],
) -> Result<(), Message> {
    ensure_accepted(changes)?;
    ensure!(!plan.adopts_nothing(changes), "adopt-nothing");
    let mut losses = BTreeMap::<_, Vec<_>>::new();
    for change in changes {
        if let Some(loss) = change.loss().filter(|loss| !allowed.contains(loss)) {
            losses.entry(loss).or_default().push(&change.object);
        }
    }
    let lines = losses.iter().map(|(loss, objects)| match loss {
        Loss::Delete => message!("adopt-deletes", objects = *objects),
        Loss::Restart => message!("adopt-restarts", objects = *objects),
        Loss::Overwrite => message!("adopt-overwrites", objects = *objects),
    });
    let lines = Message::join(lines, "\n  ");
    ensure!(losses.is_empty(), "adopt-losses", lines);
    Ok(())
}
