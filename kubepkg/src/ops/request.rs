//! What an install is asked to do.

use std::collections::BTreeMap;

use pricelist::resolve::Request;
use pricelist::spec::PackageSourceSpec;

use super::Settings;
use crate::Access;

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
}
