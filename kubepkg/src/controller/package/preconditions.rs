//! What must hold before a package may be applied. Nothing here does I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use pricelist::Digest;
use pricelist::spec::{PackageSourceSpec, Requirement};
use serde::Serialize;
use wording::{Message, message};

use crate::api::{Dependency, Package, PackageSpec, Retention, Source, keys, reason};
use crate::failure::Refusal;
use crate::graph::{Member, PackageGraph, meets, passed_digest};
use crate::phrases::{some_of, suggest};
use crate::render::Passed;

/// All that the next revision is made from.
pub struct Desired {
    pub source: Arc<Source>,
    pub passed: Passed,
    pub digest: String,
}

impl Desired {
    /// The digest is upstream's, and so covers `crdPolicy`, which says nothing about what is to run.
    /// If the `recorded` digest differs by that alone, this is still the same state.
    pub fn continuing(
        mut self,
        recorded: Option<&str>,
        member: &Member,
        package: &Package,
    ) -> Self {
        let Some(recorded) = recorded.filter(|recorded| *recorded != self.digest) else {
            return self;
        };
        let mut package = package.clone();
        let passed = Some(&self.passed).filter(|passed| !passed.is_empty());
        let mut policies = [None, Some(Retention::Retain), Some(Retention::Delete)].into_iter();
        if policies.any(|policy| {
            package.spec.crd_policy = policy;
            digest(member, &package, Some(&self.source.spec), passed) == recorded
        }) {
            recorded.clone_into(&mut self.digest);
        }
        self
    }
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Digested<'a> {
    package: PackageSpec,
    retry: &'a str,
    source: Option<&'a PackageSourceSpec>,
    #[serde(skip_serializing_if = "Option::is_none")]
    passed: Option<&'a Passed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<&'a str>,
}

fn digest(
    member: &Member,
    package: &Package,
    source: Option<&PackageSourceSpec>,
    passed: Option<&Passed>,
) -> String {
    let mut spec = package.spec.digested_fields();
    // A constraint that the controller writes is no new order.
    if member.managed() {
        spec.version.clear();
    }
    Digest::of_json(&Digested {
        package: spec,
        retry: package.retry(),
        source,
        passed,
        values: Some(&*member.values_digest)
            .filter(|digest| source.is_some() && !digest.is_empty()),
    })
    .to_string()
}

/// Stands for what the Package's owner has asked for, whatever has been published since.
pub fn order_digest(member: &Member, package: &Package) -> String {
    // `remove` sets these, and they say nothing about what is to run.
    let mut package = package.clone();
    package.spec.crd_policy = None;
    package.spec.ignore_dependencies.clear();
    digest(member, &package, None, None)
}

/// The desired state, if there is one. `lack` is why the selection found no version.
pub fn desired_state(
    graph: &PackageGraph,
    member: &Member,
    package: &Package,
    lack: Option<Refusal>,
    running: Option<&str>,
) -> Result<Desired, Refusal> {
    let (name, spec) = (package.name(), &package.spec);
    let Some(source) = member.source.clone() else {
        return Err(lack.unwrap_or_else(|| {
            Refusal::new(reason::SOURCE_NOT_FOUND, message!("no-source", name))
        }));
    };
    if member.hand_written().is_some() && package.annotation(keys::LEAVE) == Some(&member.digest) {
        return Err(Refusal::new(reason::PROGRESSING, message!("chart-awaited")));
    }
    let version = &source.spec.version;
    if source.spec.variant(spec.variant()).is_none() {
        let known = Vec::from_iter(
            source
                .spec
                .variants
                .iter()
                .map(|variant| variant.name.as_str()),
        );
        let nearest = userfiles::nearest(spec.variant(), &known);
        let hint = suggest(nearest, message!("it-has", names = known));
        return Err(Refusal::new(
            reason::VARIANT_NOT_FOUND,
            message!("no-variant", name, version, variant = spec.variant(), hint),
        ));
    }
    let mismatch = match spec.build.filter(|build| *build != source.spec.build) {
        _ if !meets(version, &spec.version) => {
            Some(message!("version-mismatch", version, range = spec.version))
        }
        Some(build) => Some(message!(
            "build-mismatch",
            version,
            actual = source.spec.build,
            build
        )),
        None => None,
    };
    if let Some(mismatch) = mismatch {
        let mismatch = message!("source-is", name, mismatch);
        return Err(match lack {
            Some(waiting) if waiting.reason == reason::PROGRESSING => waiting,
            Some(lack) => Refusal::new(reason::VERSION_MISMATCH, mismatch.because(lack)),
            None => Refusal::new(reason::VERSION_MISMATCH, mismatch),
        });
    }
    if let Some(breakage) = running.and_then(|running| graph.broken_by_move(name, running, version))
    {
        return Err(Refusal::new(reason::CONFLICTING_REQUIREMENTS, breakage));
    }
    let passed = graph.passed(name)?;
    let digest = digest(
        member,
        package,
        Some(&source.spec),
        Some(&passed).filter(|passed| !passed.is_empty()),
    );
    Ok(Desired {
        source,
        passed,
        digest,
    })
}

/// Checks requirements and conflicts, and fills in the state of each required package.
pub fn check_dependencies(
    graph: &PackageGraph,
    member: &Member,
    name: &str,
    apis: &BTreeSet<String>,
    dependencies: &mut BTreeMap<String, Dependency>,
) -> Result<(), Refusal> {
    let earlier = (member.package.as_ref()).map_or(&[][..], |package| &package.spec.depends_on);
    if !earlier.is_empty()
        && let Some(circle) = graph.circle(name)
    {
        let message = message!("package-circle", path = circle.join(" → "));
        return Err(Refusal::new(reason::INVALID_CONFIGURATION, message));
    }
    let mut lacking = Vec::new();
    for need in &member.needs {
        let lack = if need.package.is_empty() {
            lacks_capability(graph, need, apis)
        } else {
            lacks_package(graph, need, earlier.contains(&need.package))
        };
        if !need.package.is_empty() && (!need.optional || graph.package(&need.package).is_some()) {
            dependencies
                .entry(need.package.clone())
                .or_insert(Dependency { ready: true })
                .ready &= lack.is_none();
        }
        lacking.extend(lack);
    }
    if !lacking.is_empty() {
        return Err(Refusal::new(
            reason::REQUIREMENTS_NOT_MET,
            message!("waiting-for", what = some_of(&lacking, "; ")),
        ));
    }
    for (other, them) in graph
        .rivals(name)
        .filter(|(_, them)| them.package.is_some())
    {
        let ours = member
            .conflicts()
            .iter()
            .find(|target| them.provides(target))
            .map(|target| (name, target, other));
        let theirs = || {
            them.conflicts()
                .iter()
                .find(|target| member.provides(target))
                .map(|target| (other, target, name))
        };
        if let Some((declarer, target, provider)) = ours.or_else(theirs) {
            let message = match target == provider {
                true => message!("conflicts", declarer, target),
                false => message!("conflicts-through", declarer, target, provider),
            };
            return Err(Refusal::new(reason::CONFLICT, message));
        }
    }
    Ok(())
}

/// A package that `goes_first` must be ready with its latest change.
fn lacks_package(graph: &PackageGraph, need: &Requirement, goes_first: bool) -> Option<Message> {
    let wanted = format!("{} {}", need.package, need.version);
    let wanted = wanted.trim_end();
    let Some(package) = graph.get(&need.package).and_then(Member::wanted) else {
        return (!need.optional).then(|| message!("need-absent", wanted));
    };
    let status = &package.status;
    let has_values = || {
        graph
            .passed(&need.package)
            .is_ok_and(|passed| passed_digest(&passed) == status.observed_passed_values)
    };
    let observed = status
        .conditions
        .get("Ready")
        .map(|ready| ready.observed_generation);
    let is_behind = goes_first && !package.spec.suspend && observed < package.metadata.generation;
    if !status.conditions.ready() || is_behind || !need.components.is_empty() && !has_values() {
        Some(message!("need-unready", wanted))
    } else if !meets(&status.version, &need.version) {
        Some(message!("need-at", wanted, version = status.version))
    } else if !need.variant.is_empty() && need.variant != status.variant {
        Some(message!(
            "need-variant",
            wanted,
            variant = need.variant,
            actual = status.variant
        ))
    } else {
        None
    }
}

fn lacks_capability(
    graph: &PackageGraph,
    need: &Requirement,
    apis: &BTreeSet<String>,
) -> Option<Message> {
    let capability = &need.capability;
    if capability
        .strip_prefix("api:")
        .is_some_and(|api| apis.contains(api.trim_start_matches('/')))
    {
        return None;
    }
    let providers = Vec::from_iter(
        graph
            .providers(capability)
            .filter_map(|(_, them)| them.wanted()),
    );
    match providers.first() {
        _ if providers
            .iter()
            .any(|provider| provider.status.conditions.ready()) =>
        {
            None
        }
        Some(provider) => Some(message!(
            "capability-unready",
            capability,
            provider = provider.name()
        )),
        None => (!need.optional).then(|| message!("capability-absent", capability)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Each member is its name, its source's spec and, if it is ready, its applied version.
    fn graph(members: &[(&str, Value, Option<&str>)]) -> PackageGraph {
        let package = |(name, _, applied): &(&str, Value, Option<&str>)| {
            let mut package = Package::new(name, PackageSpec::default());
            package.status.conditions.set(
                "Ready",
                applied.is_some(),
                "",
                Message::verbatim(""),
                &package.metadata.clone(),
            );
            package.status.version = applied.unwrap_or_default().to_owned();
            package
        };
        let source = |(name, spec, _): &(&str, Value, _)| {
            Source::new(name, serde_json::from_value(spec.clone()).unwrap())
        };
        PackageGraph::new(
            members.iter().map(package).collect(),
            members.iter().map(source).collect(),
        )
    }

    fn requiring(need: Value) -> Value {
        json!({"version": "1.0.0", "variants": [{"name": "default", "requires": [need]}]})
    }

    fn verdict(graph: &PackageGraph, name: &str, running: Option<&str>) -> String {
        let member = graph.get(name).unwrap();
        let apis = BTreeSet::from(["apps/v1".to_owned()]);
        let desired = desired_state(
            graph,
            member,
            member.package.as_ref().unwrap(),
            None,
            running,
        );
        match desired
            .and_then(|_| check_dependencies(graph, member, name, &apis, &mut BTreeMap::new()))
        {
            Ok(()) => "fine".to_owned(),
            Err(refusal) => format!("{}: {}", refusal.reason, refusal.message),
        }
    }

    #[test]
    fn requirements_are_met_by_ready_packages_and_served_apis() {
        let plain =
            json!({"version": "1.2.0", "provides": ["dns"], "variants": [{"name": "default"}]});
        for (need, applied, expected) in [
            (
                json!({"package": "b", "version": "^1"}),
                Some("1.2.0"),
                "fine",
            ),
            (
                json!({"package": "b", "version": "^2"}),
                Some("1.2.0"),
                "RequirementsNotMet: waiting for b ^2, which is at 1.2.0",
            ),
            (
                json!({"package": "b", "optional": true}),
                None,
                "RequirementsNotMet: waiting for b, which is not ready",
            ),
            (json!({"package": "c", "optional": true}), None, "fine"),
            (
                json!({"package": "c"}),
                None,
                "RequirementsNotMet: waiting for c, which is not installed",
            ),
            (json!({"capability": "dns"}), Some("1.2.0"), "fine"),
            (
                json!({"capability": "dns"}),
                None,
                "RequirementsNotMet: waiting for dns from b, which is not ready",
            ),
            (json!({"capability": "api:apps/v1"}), None, "fine"),
            (
                json!({"capability": "api:x/v1"}),
                None,
                "RequirementsNotMet: waiting for api:x/v1, which nothing provides",
            ),
        ] {
            let graph = graph(&[("a", requiring(need), None), ("b", plain.clone(), applied)]);
            assert_eq!(verdict(&graph, "a", None), expected);
        }
    }

    #[test]
    fn conflicts_hold_in_both_directions() {
        let variants = json!([{"name": "default"}]);
        let graph = graph(&[
            (
                "a",
                json!({"conflicts": ["dns"], "variants": variants}),
                None,
            ),
            (
                "b",
                json!({"provides": ["dns"], "variants": variants}),
                None,
            ),
        ]);
        for name in ["a", "b"] {
            assert_eq!(
                verdict(&graph, name, None),
                "Conflict: a conflicts with dns, which b provides; remove one of the two"
            );
        }
    }

    #[test]
    fn requirers_must_agree_and_are_not_broken() {
        let passing = |size| {
            requiring(
                json!({"package": "c", "version": "^1", "components": {"main": {"values": {"x": {"size": size}}}}}),
            )
        };
        let c = |version| {
            (
                "c",
                json!({"version": version, "variants": [{"name": "default"}]}),
                None,
            )
        };
        let quarrel = graph(&[("a", passing(1), None), ("b", passing(2), None), c("1.0.0")]);
        assert_eq!(
            verdict(&quarrel, "c", None),
            "ConflictingRequirements: a and b disagree on the value x.size of its component main"
        );
        let ahead = graph(&[("a", passing(1), None), c("2.0.0")]);
        assert_eq!(
            verdict(&ahead, "c", Some("1.0.0")),
            "ConflictingRequirements: a requires c ^1, so c cannot move to 2.0.0"
        );
    }

    #[test]
    fn a_tenants_package_neither_configures_nor_blocks_another() {
        let mut spec = requiring(
            json!({"package": "c", "version": "^1", "components": {"main": {"values": {"x": 1}}}}),
        );
        spec["conflicts"] = json!(["c"]);
        let plain = json!({"version": "2.0.0", "variants": [{"name": "default"}]});
        let mut graph = graph(&[("a", spec, None), ("c", plain, None)]);
        assert!(!graph.passed("c").unwrap().is_empty());
        graph.update("a", |member| {
            let package = Arc::make_mut(member.package.as_mut().unwrap());
            package.spec.service_account = "team/deployer".parse().ok();
        });
        assert!(graph.passed("c").unwrap().is_empty());
        assert_eq!(verdict(&graph, "c", Some("1.0.0")), "fine");
    }

    #[test]
    fn the_desired_digest_is_upstreams() {
        let graph = graph(&[(
            "a",
            json!({"version": "1.0.0", "variants": [{"name": "default"}]}),
            None,
        )]);
        let spec =
            json!({"version": ">=1", "upgrade": {"timeout": "10m", "atomic": false}, "hold": true});
        let package = Package::new("a", serde_json::from_value(spec).unwrap());
        let json = r#"{"Package":{"version":"\u003e=1","upgrade":{"atomic":false,"timeout":"10m0s"}},"Retry":"","Source":{"version":"1.0.0","variants":[{"name":"default"}]}}"#;
        let desired = desired_state(&graph, graph.get("a").unwrap(), &package, None, None).unwrap();
        assert_eq!(desired.digest, Digest::of(json).to_string());
    }
}
