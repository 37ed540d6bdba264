//! What an install is asked to do.

use std::collections::BTreeMap;

use pricelist::resolve::Request;
use pricelist::spec::PackageSourceSpec;

use super::Settings;
use crate::Access;
use crate::api::{Package, SecretRef};

/// What is asked for.
#[derive(Debug, Clone, Default)]
pub struct InstallRequest {
    /// The packages.
    pub requests: Vec<Request>,
    /// The build, if one exact version is asked for.
    pub build: Option<u32>,
    /// The repository chosen for each name that is [ambiguous](crate::Error::Ambiguous).
    pub repositories: BTreeMap<String, String>,
    /// Requirements to do without.
    pub ignore: Vec<String>,
    /// Values, if one package is asked for.
    pub settings: Settings,
    /// Where and how it is applied, if one package is asked for.
    pub placement: Placement,
    /// If present, the packages take over what is in their way. It maps a component to the
    /// namespace and name of its Helm release, where those are not the package's own.
    pub adopt: Option<BTreeMap<String, (String, String)>>,
    /// How an adoption reaches the charts.
    pub access: Access,
    /// Annotations for every Package of the plan. A requirement has its own, because it is applied
    /// before anything in the cluster says who requires it.
    pub annotations: BTreeMap<String, String>,
    /// Packages to install from recipes instead of from a repository.
    pub unpublished: Vec<Unpublished>,
}

/// Fields of the Package that a command sets. Those that are absent stay as they are.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Placement {
    /// The published package of which it is a further instance.
    pub instance_of: Option<String>,
    /// The namespace of its releases.
    pub namespace: Option<String>,
    /// Whose rights it is applied with.
    pub service_account: Option<SecretRef>,
    /// Whether its objects have to be ready for it to be.
    pub wait: Option<bool>,
}

impl Placement {
    /// A package that has a revision keeps its namespace.
    pub(super) fn enter(&self, package: &mut Package) {
        let instance_of = self.instance_of.clone().filter(|of| of != package.name());
        let spec = &mut package.spec;
        if let Some(published) = instance_of {
            spec.package = published;
        }
        if let (Some(namespace), 0) = (&self.namespace, package.status.current_revision) {
            spec.target_namespace.clone_from(namespace);
        }
        spec.service_account = self.service_account.clone().or(spec.service_account.take());
        if let Some(wait) = self.wait.filter(|wait| *wait != spec.waits()) {
            spec.upgrade.get_or_insert_default().wait = Some(wait);
        }
    }
}

/// A package that was built and not published. Its charts travel through the cluster.
#[derive(Debug, Clone)]
pub struct Unpublished {
    /// Its name.
    pub name: String,
    /// Its spec, with every chart pinned by digest.
    pub spec: PackageSourceSpec,
    /// Those charts' archives.
    pub charts: Vec<Vec<u8>>,
    /// The own name of each chart that has another in the spec, if the recipe chooses neither.
    pub renamed: BTreeMap<String, String>,
    /// Whether it was made from a chart alone, and not from a recipe.
    pub from_chart: bool,
}
