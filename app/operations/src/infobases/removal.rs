//! Deleting an infobase with its data, publications and schedules. Its dumps stay.

use serde_json::json;
use wording::{Message, message};

use super::base::Base;
use super::documents::{Kind, status};
use super::following::Waiting;
use super::summary::StoredFile;
use crate::Reporter;
use crate::objects::Object;
use crate::objects::transfer::amount;

pub struct Removal<'a> {
    base: &'a Base,
    /// The documents that are about it.
    companions: Vec<Object>,
    /// A person must agree to these.
    pub losses: Vec<Message>,
    /// What a new infobase could be made from.
    pub last_dump: Option<StoredFile>,
}

pub async fn plan_removal<'a>(
    base: &'a Base,
    reporter: &dyn Reporter,
) -> Result<Removal<'a>, Message> {
    // Nobody is asked about what the cluster would refuse anyway.
    let (cluster, trial) = (&base.connection.cluster, json!({"dryRun": ["All"]}));
    cluster.delete_with(&base.object.path(), trial).await?;
    let mut summary = base.summary(reporter).await?;
    let mut losses = vec![match summary.size {
        Some(size) => message!("loss-database", size = amount(size)),
        None => message!("loss-unmeasured-database"),
    }];
    losses.extend((base.previous().ok()).map(|state| message!("loss-previous", state)));
    let mut companions = base.documents(Kind::Publication).await?;
    let addresses = companions.iter().filter_map(|one| status(one, "Адрес"));
    losses.extend(addresses.map(|address| message!("loss-address", address)));
    let schedules = base.schedules().await?;
    losses.extend((!schedules.is_empty()).then(|| message!("loss-schedule")));
    losses.extend(summary.people_to_end());
    companions.extend(schedules);
    companions.extend(base.documents(Kind::Lock).await?);
    Ok(Removal {
        base,
        companions,
        losses,
        last_dump: summary.dumps.pop(),
    })
}

impl Removal<'_> {
    /// The infobase goes last, so that a removal that was interrupted can be asked for again.
    pub async fn carry_out(self, waiting: Waiting<'_>) -> Result<(), Message> {
        let connection = &self.base.connection;
        waiting.reporter.progress(message!("removal-begun"));
        waiting.delete(connection, &self.companions).await?;
        let doomed = self.base.change(json!({"УдалятьБазуДанных": true})).await?;
        waiting.delete(connection, &[doomed]).await
    }
}
