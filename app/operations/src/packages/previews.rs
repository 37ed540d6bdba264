//! What a person should see before agreeing to a change.

use kubepkg::{Access, ChangeSet, Effect, InstallPlan, Manager, ObjectChange};
use wording::{Message, bail, message};

use crate::Reporter;

/// What the plan's upgrades would delete, keep or be refused.
pub async fn upgrade_consequences(
    manager: &Manager,
    plan: &InstallPlan,
    access: &Access,
    reporter: &dyn Reporter,
) -> ChangeSet {
    consequences(manager.preview(&plan.upgrades(), access).await, reporter)
}

/// What going back to `revision` would delete, keep or be refused.
pub async fn rollback_consequences(
    manager: &Manager,
    name: &str,
    revision: i64,
    reporter: &dyn Reporter,
) -> ChangeSet {
    consequences(manager.preview_rollback(name, revision).await, reporter)
}

/// The controller may reach what this machine cannot, so a failure to find out stops nothing.
fn consequences(preview: Result<ChangeSet, kubepkg::Error>, reporter: &dyn Reporter) -> ChangeSet {
    let preview = preview.inspect_err(|cause| reporter.warning(message!("preview-failed", cause)));
    let mut changes = preview.unwrap_or_default();
    changes.retain(|change| {
        !matches!(
            change.effect,
            Effect::Create | Effect::Update(_) | Effect::Hook(_)
        )
    });
    changes
}

/// Fails if the cluster would refuse any of the changes.
pub fn ensure_accepted(changes: &[ObjectChange]) -> Result<(), Message> {
    for ObjectChange { object, effect, .. } in changes {
        if let Effect::Refuse(cause) = effect {
            bail!("preview-refused", object, cause);
        }
    }
    Ok(())
}
