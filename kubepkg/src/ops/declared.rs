//! What the controller would do if Packages were applied as files have them.

use std::collections::BTreeMap;
use std::sync::Arc;

use pricelist::Version;
use pricelist::resolve::{Action, Step};
use serde::Deserialize;
use userfiles::yaml::{self, Node, Stream};
use wording::{Message, message};

use super::plan::start_from;
use super::{Error, Indexes, InstallPlan, Manager};
use crate::api::{Kind, Object, Package, Source, keys, reason};
use crate::controller::{Repositories, desired_state, select};
use crate::graph::PackageGraph;

/// The Packages and PackageSources of some files.
#[derive(Default)]
pub struct Declared {
    packages: Vec<Package>,
    sources: Vec<Source>,
    /// The other objects in the files, each as its kind and name.
    pub skipped: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Head {
    api_version: String,
    kind: String,
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    annotations: BTreeMap<String, String>,
}

/// A mistyped field is an error, as it is to `kubectl apply`.
fn add<K: Kind + Default>(
    all: &mut Vec<Object<K>>,
    head: Head,
    document: Node,
) -> Result<(), yaml::Error> {
    let Metadata { name, annotations } = head.metadata;
    if !pricelist::spec::is_package_name(&name) {
        return Err(document.error(message!("declared-name", kind = K::KIND)));
    } else if all.iter().any(|one| one.name() == name) {
        return Err(document.error(message!("declared-twice", kind = K::KIND, name)));
    }
    let spec = document.get("spec").map(Node::read_strict).transpose()?;
    let mut object = Object::new(&name, spec.unwrap_or_default());
    for (key, value) in annotations {
        object.annotate(&key, value);
    }
    all.push(object);
    Ok(())
}

impl Declared {
    /// Takes in one file. `group` is the package manager's.
    pub fn read(&mut self, text: &str, group: &str) -> Result<(), yaml::Error> {
        let stream = Stream::parse(text)?;
        let mut documents = Vec::from_iter(stream.documents());
        while !documents.is_empty() {
            let document = documents.remove(0);
            let head: Head = document.read()?;
            let is_ours = head.api_version == format!("{group}/v1");
            match (head.kind.as_str(), document.get("items")) {
                ("List", Some(items)) => documents.extend(items.items()?),
                ("Package", _) if is_ours => add(&mut self.packages, head, document)?,
                ("PackageSource", _) if is_ours => add(&mut self.sources, head, document)?,
                ("", _) => {}
                (kind, _) => self.skipped.push(format!("{kind} {}", head.metadata.name)),
            }
        }
        Ok(())
    }

    /// Each object's spec takes the place of the cluster's, and its annotations join those there.
    fn lay_over(self, graph: &mut PackageGraph) -> Vec<String> {
        fn over<K: Kind>(new: Object<K>, old: Option<&Arc<Object<K>>>) -> Arc<Object<K>> {
            let Some(old) = old else { return Arc::new(new) };
            let mut merged = Object::<K> {
                spec: new.spec,
                metadata: old.metadata.clone(),
                status: old.status.clone(),
            };
            for (key, value) in new.metadata.annotations.unwrap_or_default() {
                merged.annotate(&key, value);
            }
            Arc::new(merged)
        }
        let mut names = Vec::new();
        for package in self.packages {
            let name = package.name().to_owned();
            graph.update(&name, |member| {
                member.package = Some(over(package, member.package.as_ref()))
            });
            names.push(name);
        }
        for source in self.sources {
            let name = source.name().to_owned();
            graph.update(&name, |member| {
                member.source = Some(over(source, member.hand_written()))
            });
            if graph.package(&name).is_some() && !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }
}

impl Manager {
    /// A plan to be shown, not installed. Versions are selected as the controller selects them.
    pub async fn plan_declared(
        &self,
        declared: Declared,
        indexes: Indexes,
    ) -> Result<InstallPlan, Error> {
        let before = self.graph().await?;
        let mut after = before.clone();
        let names = declared.lay_over(&mut after);
        if names.is_empty() {
            return Err(message!("declared-nothing", group = self.group()).into());
        }
        let repositories = Repositories::of(&indexes.repositories, &indexes.catalog);
        let (mut lacks, mut builds) = (BTreeMap::new(), BTreeMap::new());
        let packages = Vec::from_iter(names.iter().filter_map(|name| after.package(name).cloned()));
        for package in &packages {
            let (name, old) = (package.name(), before.package(package.name()));
            if old.is_some_and(|old| old.spec.package != package.spec.package) {
                return Err(message!("name-taken", name).into());
            }
            let rests = |old: &Arc<Package>| {
                package.spec.suspend
                    || old.reason() == reason::ROLLED_BACK && old.spec == package.spec
            };
            let selection = select(&after, &repositories, package, self.group(), false);
            if let Some(source) = selection.source.filter(|_| !old.is_some_and(rests)) {
                after.update(name, |member| member.source = Some(Arc::new(source)));
            }
            lacks.insert(name, selection.lack);
        }
        let (mut steps, mut notices) = (Vec::new(), Vec::new());
        for package in &packages {
            let name = package.name();
            let about = |cause: Message| message!("about", subject = name, cause);
            let member = after.get(name).cloned().unwrap_or_default();
            let running = Some(package.status.version.as_str()).filter(|text| !text.is_empty());
            let desired = desired_state(
                &after,
                &member,
                package,
                lacks.remove(name).flatten(),
                running,
            );
            let source = desired.map_err(|refusal| about(refusal.message))?.source;
            let absent = member.needs.iter().filter(|need| {
                !need.optional && !need.package.is_empty() && after.package(&need.package).is_none()
            });
            notices.extend(
                absent.map(|need| match package.flag(keys::INSTALL_REQUIREMENTS) {
                    true => message!("declared-orders", name, other = need.package),
                    false => message!("declared-waits", name, other = need.package),
                }),
            );
            notices.extend(package.spec.suspend.then(|| message!("is-suspended", name)));
            let mut step = step_to(package, &source).map_err(about)?;
            if let Some(from) = running.and_then(|text| Version::lenient(text).ok()) {
                let build = package.status.build.unwrap_or(source.spec.build);
                start_from(&mut step, &from, build);
                builds.insert(name.to_owned(), build);
            }
            steps.push(step);
        }
        Ok(InstallPlan {
            steps,
            notices,
            adoption: Default::default(),
            builds,
            indexes,
            before,
            after,
            unpublished: Vec::new(),
        })
    }
}

fn step_to(package: &Package, source: &Source) -> Result<Step, Message> {
    Ok(Step {
        name: package.name().to_owned(),
        action: Action::Install,
        from: None,
        to: source.spec.parsed_version()?,
        spec: source.spec.clone(),
        variant: package.spec.variant().to_owned(),
        repository: source.label(keys::REPOSITORY).map(str::to_owned),
        requested: true,
        required_by: Vec::new(),
        constraint: Default::default(),
    })
}
