//! Taking the package manager out of a cluster. Workloads stay.

use std::time::Duration;

use kubepkg::Manager;
use wording::{Message, bail};

use super::{foreign_controller, inspect};

/// A package manager that bootstrap installed, and can remove.
pub struct Uninstall {
    manager: Manager,
    /// What is erased besides the controller, if anything is. A person should agree to that.
    pub purge: Option<Purge>,
}

/// The names of what is erased for good.
pub struct Purge {
    pub packages: Vec<String>,
    pub repositories: Vec<String>,
}

impl Uninstall {
    /// Nothing if the cluster has no package manager. With `purge`, its kinds and records go too.
    pub async fn plan(client: kube::Client, purge: bool) -> Result<Option<Self>, Message> {
        let cluster = inspect(client).await?;
        let Some(manager) = cluster.manager else {
            return Ok(None);
        };
        if let Some(controller) = foreign_controller(&cluster.controller) {
            bail!("bootstrap-not-ours", controller);
        }
        let purge = match purge {
            true => Some(Purge {
                packages: Vec::from_iter(manager.list().await?.into_iter().map(|row| row.name)),
                repositories: cluster.repositories.into_keys().collect(),
            }),
            false => None,
        };
        Ok(Some(Self { manager, purge }))
    }

    pub async fn apply(&self, timeout: Duration) -> Result<(), Message> {
        self.manager.uninstall_controller(timeout).await?;
        if self.purge.is_some() {
            self.manager.purge().await?;
        }
        Ok(())
    }
}
