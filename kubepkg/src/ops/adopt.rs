//! Pointing a Package at Helm releases that exist.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Manager;
use crate::api::{ComponentOverride, Package, keys};
use crate::render::{Passed, layout, values};
use crate::{Error, helm_record};

impl Manager {
    /// Points the components at their Helm releases, and carries those releases' values over.
    /// Tells whether they had any.
    pub(super) async fn adopt(
        &self,
        package: &mut Package,
        variant: &pricelist::spec::Variant,
        releases: &BTreeMap<String, (String, String)>,
    ) -> Result<bool, Error> {
        let cluster = &self.store.cluster;
        package.annotate(keys::ADOPT, "true");
        for (component, release) in releases {
            let ComponentOverride {
                namespace,
                release_name,
                ..
            } = package
                .spec
                .components
                .entry(component.clone())
                .or_default();
            (*namespace, *release_name) = release.clone();
        }
        let mut copied = false;
        for placed in layout(variant, &package.spec, &Passed::new()).map_err(Error::Invalid)? {
            let (component, release) = (&placed.component.name, &placed.release);
            let Some(last) = helm_record::history(cluster, release).await?.pop() else {
                if releases.contains_key(component) {
                    return Err(Error::Invalid(format!(
                        "Helm has no release {release}; see `helm list --all-namespaces`"
                    )));
                }
                continue;
            };
            let stored = helm_record::read(cluster, release, last.number)
                .await?
                .filter(|_| last.package.is_none())
                .unwrap_or_default();
            let mut all = stored
                .get("config")
                .filter(|config| config.is_object())
                .cloned()
                .unwrap_or(json!({}));
            copied |= all != json!({});
            values::merge(&mut all, &placed.values);
            if let Value::Object(all) = all
                && !all.is_empty()
            {
                package
                    .spec
                    .components
                    .entry(component.clone())
                    .or_default()
                    .values = Some(all);
            }
        }
        Ok(copied)
    }
}
