//! `kubepkg bootstrap`.

use anyhow::bail;
use clap::Args;
use kubepkg::Manager;

use super::Global;
use crate::output;

#[derive(Args)]
pub struct Bootstrap {
    /// Install only the CRDs; the controller is then run with `kubepkg operator`
    #[arg(long)]
    no_controller: bool,
}

impl Bootstrap {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        if !self.no_controller {
            bail!(
                "pass --no-controller to install the CRDs, then run the controller with `kubepkg operator`"
            );
        }
        let group = global
            .api_group
            .as_deref()
            .unwrap_or(kubepkg::DEFAULT_GROUP);
        let manager = Manager::bootstrap(global.client().await?, group).await?;
        output::line(format!(
            "the package manager's kinds are served under {}",
            manager.group()
        ))?;
        output::note(
            "next: run `kubepkg operator`, then `kubepkg repo add NAME URL --public-key FILE`",
        );
        Ok(())
    }
}
