//! Which versions to install: a pure function from what is asked for, what is installed and what
//! is on offer to a plan, or to the reasons why there is none.

mod candidates;
mod catalog;
mod choices;
mod explain;
mod fact;
mod graph;
mod plan;
mod solver;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use wording::Worded;

pub use catalog::{Catalog, NoVersion, RepositoryIndex};
pub use fact::{Fact, Unsatisfiable};

use crate::spec::PackageSourceSpec;
use crate::{Constraint, Version};

/// A package that someone asks for.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// Its name.
    pub name: String,
    /// The versions that they accept.
    pub constraint: Constraint,
    /// If absent, the installed variant, else the default one.
    pub variant: Option<String>,
    /// Take it from this repository only.
    pub repository: Option<String>,
}

/// A Package that the cluster has.
#[derive(Debug, Clone, Default)]
pub struct Installed {
    /// Its name.
    pub name: String,
    /// Its owner's constraint, within which it may move if a requested package needs that. Leave
    /// it empty if it was only written from its requirers' constraints.
    pub constraint: Constraint,
    /// Empty for the default one.
    pub variant: String,
    /// The repository that it is tied to.
    pub repository: Option<String>,
    /// Its `ignoreDependencies`.
    pub ignore: Vec<String>,
    /// Its PackageSource; absent if none has been selected yet.
    pub spec: Option<PackageSourceSpec>,
    /// It cannot move to another version: it is held, or its source is hand-written.
    pub fixed: bool,
}

/// Everything that a plan depends on, beside the catalog.
#[derive(Debug, Clone, Default)]
pub struct Problem {
    /// What is asked for.
    pub requests: Vec<Request>,
    /// What is there. All of it stays, and whatever requirement of it holds now still will.
    pub installed: Vec<Installed>,
    /// Packages and capabilities that the requested packages and their requirements do without.
    pub ignore: Vec<String>,
    /// The APIs that the cluster serves, as `group/version`, or `v1` for the core group.
    pub served_apis: BTreeSet<String>,
}

/// What happens to a package.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// It is new.
    Install,
    /// It moves to a higher version or build.
    Upgrade,
    /// It moves to a lower one.
    Downgrade,
    /// Its version stays.
    Keep,
}

/// One package of a plan.
#[derive(Debug, Clone)]
pub struct Step {
    /// Its name.
    pub name: String,
    /// What happens to it.
    pub action: Action,
    /// The installed version.
    pub from: Option<Version>,
    /// The chosen version.
    pub to: Version,
    /// The chosen version's spec.
    pub spec: PackageSourceSpec,
    /// The chosen variant.
    pub variant: String,
    /// Its repository; absent for an installed version that nobody lists.
    pub repository: Option<String>,
    /// Whether it was asked for by name.
    pub requested: bool,
    /// The packages that require it, with their versions after the plan.
    pub required_by: Vec<(String, Version)>,
    /// What to write as the Package's `spec.version`: its owner's constraint, else its requirers'
    /// joined, else [`Constraint::following`]. It always selects the chosen version.
    pub constraint: Constraint,
}

/// Something about a plan that the buyer should be told.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Worded)]
#[worded("notice")]
pub enum Notice {
    /// A prerelease is taken although no constraint asked for one.
    Prerelease {
        /// The package.
        package: String,
        /// The prerelease.
        version: Version,
    },
    /// A newer version is in range, but does not fit the other packages.
    HeldBack {
        /// The package.
        package: String,
        /// The chosen version.
        version: Version,
        /// The version that its constraint alone would select.
        newest: Version,
    },
    /// A constraint has a `+metadata` part.
    MetadataIgnored {
        /// The package.
        package: String,
        /// The constraint.
        constraint: String,
    },
}

/// The requested packages and all that they require.
#[derive(Debug, Clone, Default)]
pub struct Plan {
    /// Requirements come before the packages that need them.
    pub steps: Vec<Step>,
    /// What to tell the buyer.
    pub notices: Vec<Notice>,
}

/// Finds a plan if there is one.
///
/// Requested packages take the highest version, earlier requests first; requirements keep an
/// installed version that fits. A capability prefers a served API, then an installed or requested
/// provider, then providers by name. An optional requirement pulls nothing in.
pub fn resolve(catalog: &Catalog, problem: &Problem) -> Result<Plan, Unsatisfiable> {
    let mut graph = graph::Graph::new(catalog, problem);
    // Which installed packages matter, and which are asked for as prereleases, shows only in a
    // solution. Both sets only grow, so this ends.
    loop {
        let solution = solver::solve(&graph)?;
        let order = plan::order(&graph, &solution)?;
        if !graph.learn(&solution, &order) {
            return Ok(plan::describe(&graph, &solution, &order));
        }
    }
}
