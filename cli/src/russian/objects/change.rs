//! `удалить` and `пометить`

use http::Method;
use manifest::{DELETION_MARK, Gender};
use serde_json::{Value, json};

use super::{Tally, Targets};
use crate::output;
use crate::russian::Global;
use crate::russian::voice::Subject;

#[derive(clap::Args)]
pub struct Mark {
    #[command(flatten)]
    targets: Targets,
    /// Снять пометку
    #[arg(long = "снять", visible_alias = "unmark")]
    unmark: bool,
}

#[derive(Clone, Copy)]
enum Change {
    Delete,
    Mark,
    Unmark,
}

impl Mark {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        if self.unmark {
            Change::Unmark
        } else {
            Change::Mark
        }
        .make(self.targets, global)
        .await
    }
}

pub async fn delete(targets: Targets, global: &Global) -> anyhow::Result<()> {
    Change::Delete.make(targets, global).await
}

impl Change {
    /// The request, which holds only for the very object that was looked up.
    fn request(self, uid: &Value) -> (Method, &'static str, Value) {
        let mark = match self {
            Self::Delete => {
                return (
                    Method::DELETE,
                    "application/json",
                    json!({"propagationPolicy": "Background", "preconditions": {"uid": uid}}),
                );
            }
            Self::Mark => Some(format!("{:.0}", jiff::Timestamp::now())),
            Self::Unmark => None,
        };
        (
            Method::PATCH,
            "application/merge-patch+json",
            json!({"metadata": {"uid": uid, "annotations": {DELETION_MARK: mark}}}),
        )
    }

    fn report(self, mention: &str, gender: Gender) -> String {
        match self {
            Self::Delete => format!("✗ {mention} {}", gender.agree("удалён")),
            Self::Mark => format!("✗ {mention} {} на удаление", gender.agree("помечен")),
            Self::Unmark => format!("✓ {mention}: пометка удаления снята"),
        }
    }

    async fn make(self, targets: Targets, global: &Global) -> anyhow::Result<()> {
        let (cluster, resource) = targets.open(global).await?;
        let mut tally = Tally::default();
        for name in &targets.names {
            let changed = async {
                let (object, path) = cluster.named(&resource, name).await?;
                let (method, content_type, body) = self.request(&object["metadata"]["uid"]);
                cluster
                    .send(method, &path, content_type, Some(&body))
                    .await?;
                anyhow::Ok(object)
            };
            if let Some(object) = tally.record(changed.await) {
                output::line(self.report(&resource.mention(&object), resource.gender()))?;
            }
        }
        let (failure, occasion) = match self {
            Self::Delete => ("не удалено объектов", "удаление"),
            Self::Mark => ("не помечено объектов", "пометка"),
            Self::Unmark => ("не снято пометок", "изменение"),
        };
        tally.finish(failure)?;
        let namespace = if resource.namespaced {
            cluster.namespace.as_str()
        } else {
            ""
        };
        Ok(global.say(
            occasion,
            &Subject {
                kind: resource.title(),
                name: &targets.names[0],
                namespace,
            },
        )?)
    }
}
