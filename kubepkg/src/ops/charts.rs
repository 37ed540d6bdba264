//! Packages that are made from a chart alone: one that was given, or the one in Helm's record.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use cluster::object::{list, text};
use pricelist::archive::{self, Files};
use pricelist::chart::{self, CHART_FILE};
use pricelist::fetch::FoundChart;
use pricelist::spec::is_package_name;
use pricelist::{Digest, Version};
use serde_json::{Value, json};
use userfiles::yaml::value_to_string;
use wording::{Message, ensure, message};

use super::{Error, Manager, Unpublished, releases};
use crate::api::{PackageSpec, Source, keys};
use crate::phrases::some_of;
use crate::record::Release;

impl Unpublished {
    /// A package with one component of its own name. The Package says which namespace it goes to.
    pub fn of_chart(name: &str, found: FoundChart) -> Result<Self, Message> {
        ensure!(
            is_package_name(name) && name.len() <= 53,
            "wrong-release-name",
            name = format!("{name:?}")
        );
        let metadata = chart::load(archive::unpack_chart(&found.tgz)?)?.metadata;
        let numbered = text(&metadata["version"]);
        let version = Version::lenient(numbered)
            .map_err(|cause| message!("about", subject = CHART_FILE, cause))?;
        let chart = json!({"repository": found.repository, "name": text(&metadata["name"]), "version": numbered, "digest": Digest::of(&found.tgz)});
        let component = json!({"name": name, "chart": chart, "install": {"namespace": "default"}});
        let spec = json!({"version": version.canonical(), "variants": [{"name": "default", "components": [component]}]});
        Ok(Self {
            name: name.to_owned(),
            spec: serde_json::from_value(spec).map_err(Message::quote)?,
            charts: vec![found.tgz],
            renamed: BTreeMap::new(),
            from_chart: true,
        })
    }
}

impl Manager {
    /// Whether the cluster has a Package or a PackageSource of this name.
    pub async fn knows(&self, name: &str) -> Result<bool, Error> {
        let source: Option<Source> = self.store.get(name).await?;
        Ok(source.is_some() || self.store.get::<PackageSpec>(name).await?.is_some())
    }

    /// The namespace of Helm's only release of this name, if it has one.
    pub async fn find_release(&self, name: &str) -> Result<Option<String>, Error> {
        let mut found = releases::named(&self.store.cluster, Some(name)).await?;
        let all = Vec::from_iter(found.iter().map(|one| one.release.to_string()));
        if all.len() > 1 {
            return Err(message!("which-namespace", releases = some_of(&all, ", ")).into());
        }
        Ok(found.pop().map(|one| one.release.namespace))
    }

    /// The chart that a Helm release runs, and whether it is frozen. Helm keeps no subcharts, so a
    /// chart that has any is: it repeats the release's manifest, and takes no other values.
    pub async fn recorded_chart(
        &self,
        (namespace, name): (String, String),
        freeze: bool,
    ) -> Result<(FoundChart, bool), Error> {
        let release = Release { namespace, name };
        let Some((running, stored)) = releases::stored(&self.store.cluster, &release).await? else {
            return Err(message!("no-helm-release", release).into());
        };
        let own = format!("# Source: {}/charts/", running.chart);
        let freeze = freeze
            || !list(&stored["chart"]["metadata"]["dependencies"]).is_empty()
            || text(&stored["manifest"]).contains(&own);
        let mut metadata = stored["chart"]["metadata"].clone();
        let files = recorded_files(&stored["chart"]).filter(|_| metadata.is_object());
        let mut files = files.ok_or_else(|| message!("helm-record-unreadable", release))?;
        if freeze {
            files.retain(|path, _| chart::is_crd_file(path));
            let documents = list(&stored["hooks"]).iter().chain([&stored]);
            let documents = documents.map(|one| format!("---\n{}\n", text(&one["manifest"])));
            files.extend(archive::wrap_manifests(documents.collect()));
            // The chart's digest is shown, and must not let others test guesses at a password.
            let salt = getrandom::u64().map_err(Message::quote)?.to_string();
            metadata["dependencies"] = json!([]);
            metadata["annotations"] = json!({keys::FROZEN_VALUES: Digest::of_json(&running.values), "kubepkg.dev/salt": salt});
        }
        files.insert(CHART_FILE.to_owned(), value_to_string(&metadata).into());
        let tgz = archive::pack_quickly(&files, "chart/").map_err(Message::from)?;
        Ok((tgz.into(), freeze))
    }
}

/// All but `Chart.yaml`, and the lists of dependencies that it repeats.
fn recorded_files(chart: &Value) -> Option<Files> {
    let decode = |data: &Value| BASE64_STANDARD.decode(text(data)).ok();
    let mut files = Files::new();
    for file in list(&chart["templates"])
        .iter()
        .chain(list(&chart["files"]))
    {
        files.insert(text(&file["name"]).to_owned(), decode(&file["data"])?);
    }
    files.retain(|path, _| !["requirements.yaml", "requirements.lock"].contains(&path.as_str()));
    if chart["values"].is_object() {
        files.insert(
            "values.yaml".to_owned(),
            value_to_string(&chart["values"]).into(),
        );
    }
    if chart["schema"].is_string() {
        files.insert("values.schema.json".to_owned(), decode(&chart["schema"])?);
    }
    Some(files)
}
