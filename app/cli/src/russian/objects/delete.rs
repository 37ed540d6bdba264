//! `удалить`

use http::Method;
use serde_json::{Value, json};

use super::api::{Cluster, Resource};
use super::waiting::{self, Goal};
use super::{Tally, Targets, losses};
use crate::commands::Asking;
use crate::output;
use crate::russian::Global;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Delete {
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    asking: Asking,
}

/// The request holds only for the very object that was looked up and shown.
async fn delete(
    cluster: &Cluster,
    resource: &Resource,
    object: &Value,
    dry_run: &[&str],
) -> anyhow::Result<()> {
    let uid = &object["metadata"]["uid"];
    let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": uid}, "dryRun": dry_run});
    let path = resource.path_of(object);
    // Deleting the object would leave the files. The provisioner erases them, and then the object.
    if dry_run.is_empty() && losses::is_left_volume(object) {
        let erase = json!({"metadata": {"resourceVersion": object["metadata"]["resourceVersion"]}, "spec": {"persistentVolumeReclaimPolicy": "Delete"}});
        let merge = "application/merge-patch+json";
        cluster
            .send(Method::PATCH, &path, merge, Some(&erase))
            .await?;
        return Ok(());
    }
    cluster
        .send(Method::DELETE, &path, "application/json", Some(&options))
        .await?;
    Ok(())
}

impl Delete {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let (yes, wait) = (self.asking.yes, self.asking.limit());
        let (cluster, resource) = self.targets.open(global).await?;
        let (mut tally, mut found, mut must_ask) = (Tally::default(), Vec::new(), false);
        for name in &self.targets.names {
            let examined = async {
                let (object, _) = cluster.named(&resource, name).await?;
                if super::state::is_deleting(&object) {
                    return Ok(object);
                }
                if let Some(lost) = losses::of(&cluster, &resource, &object).await {
                    // Nobody is asked about what the cluster would refuse anyway.
                    delete(&cluster, &resource, &object, &["All"]).await?;
                    let mention = resource.mention(&object);
                    output::note(format!(
                        "{mention}: безвозвратно пропадёт\n  {}",
                        lost.join("\n  ")
                    ));
                    must_ask = true;
                }
                anyhow::Ok(object)
            };
            found.extend(tally.record(examined.await));
        }
        Terminal::RUSSIAN.confirm(yes || !must_ask)?;
        let mut going = Vec::new();
        for object in found {
            // A namespace refuses a second request.
            let requested = match super::state::is_deleting(&object) {
                true => Ok(()),
                false => delete(&cluster, &resource, &object, &[]).await,
            };
            match requested {
                Ok(()) => going.push((resource.clone(), object)),
                Err(error) => tally.fail(error),
            }
        }
        match wait {
            Some(limit) => {
                waiting::until(&cluster, &mut going, Goal::Gone, limit, true, &mut tally).await?
            }
            None => going.iter().try_for_each(|(_, object)| {
                output::line(format!("○ {}: удаление начато", resource.mention(object)))
            })?,
        }
        tally.finish("не удалено объектов")?;
        Ok(global.say("удаление", &self.targets.subject(&cluster, &resource))?)
    }
}
