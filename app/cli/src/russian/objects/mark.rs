//! `пометить`

use anyhow::bail;
use http::Method;
use manifest::{DELETION_MARK, Kind, OWN_API_VERSION};
use serde_json::json;

use super::api::Resource;
use super::{Tally, Targets};
use crate::output;
use crate::russian::Global;

/// The kinds that the operator `udalenie-pomechennyh` deletes.
const SWEPT: [&str; 7] = [
    "Deployment",
    "StatefulSet",
    "Service",
    "ConfigMap",
    "Secret",
    "PersistentVolumeClaim",
    "ServiceAccount",
];

#[derive(clap::Args)]
pub struct Mark {
    #[command(flatten)]
    targets: Targets,
    /// Снять пометку
    #[arg(long = "снять", visible_alias = "unmark")]
    unmark: bool,
}

/// Refuses a mark that nothing would ever act on.
fn ensure_swept(resource: &Resource) -> anyhow::Result<()> {
    let is_built_in = Kind::all().iter().any(|kind| kind.kind == resource.kind);
    if resource.api_version == OWN_API_VERSION && !is_built_in {
        output::note(
            "Помеченный объект этого вида удалит только его собственная обработка, если умеет.",
        );
    } else if !SWEPT.contains(&resource.standard_kind()) {
        let swept = SWEPT.into_iter().filter_map(Kind::named);
        bail!(
            "помеченные объекты вида {} никто не удаляет; для них есть «1sctl удалить». Помечаются: {}",
            resource.title(),
            Vec::from_iter(swept.map(|kind| kind.plural)).join(", ")
        );
    }
    Ok(())
}

impl Mark {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let (cluster, resource) = self.targets.open(global).await?;
        if !self.unmark {
            ensure_swept(&resource)?;
        }
        let mark = (!self.unmark).then(|| format!("{:.0}", jiff::Timestamp::now()));
        let mut tally = Tally::default();
        for name in &self.targets.names {
            let marked = async {
                let (object, path) = cluster.named(&resource, name).await?;
                // It holds only for the very object that was looked up.
                let uid = &object["metadata"]["uid"];
                let patch = json!({"metadata": {"uid": uid, "annotations": {DELETION_MARK: mark}}});
                let merge = "application/merge-patch+json";
                cluster
                    .send(Method::PATCH, &path, merge, Some(&patch))
                    .await?;
                anyhow::Ok(resource.mention(&object))
            };
            if let Some(mention) = tally.record(marked.await) {
                output::line(match self.unmark {
                    true => format!("✓ {mention}: пометка удаления снята"),
                    false => format!(
                        "✗ {mention} {} на удаление",
                        resource.gender().agree("помечен")
                    ),
                })?;
            }
        }
        let (failure, occasion) = match self.unmark {
            true => ("не снято пометок", "изменение"),
            false => ("не помечено объектов", "пометка"),
        };
        tally.finish(failure)?;
        Ok(global.say(occasion, &self.targets.subject(&cluster, &resource))?)
    }
}
