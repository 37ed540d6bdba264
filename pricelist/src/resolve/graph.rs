//! A problem as nodes with numbered choices, and the demands that each choice makes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::candidates::{Candidate, Known, Package, Reach, package};
use super::{Catalog, Fact, Installed, Problem, Request};
use crate::Constraint;
use crate::spec::Requirement;

/// The node whose one choice demands what is requested and installed.
pub const ROOT: usize = 0;
/// Every node's choice of not being there. Candidates count from 1.
pub const ABSENT: usize = 0;

/// The choice of each node that has one.
pub type Solution = BTreeMap<usize, usize>;

pub enum Node<'a> {
    Root,
    Package(Package<'a>),
    /// Its candidates are the nodes of its providers, the preferred first.
    Capability(String, Vec<usize>),
}

/// One choice's demand on another node.
pub struct Edge {
    pub to: usize,
    pub allowed: Vec<usize>,
    pub constraint: Constraint,
    /// The demand in words; absent if it goes without saying.
    pub fact: Option<Fact>,
}

impl Edge {
    /// Whether the other node must be there.
    pub fn is_hard(&self) -> bool {
        !self.allowed.contains(&ABSENT)
    }
}

pub struct Graph<'a> {
    pub catalog: &'a Catalog,
    pub problem: &'a Problem,
    pub nodes: Vec<Node<'a>>,
    packages: HashMap<&'a str, usize>,
    capabilities: HashMap<String, usize>,
    /// By name or capability, the packages that are or provide it in some version.
    providers: HashMap<&'a str, BTreeSet<usize>>,
    known: Known<'a>,
}

impl<'a> Graph<'a> {
    pub fn new(catalog: &'a Catalog, problem: &'a Problem) -> Self {
        let known = Known::of(problem);
        let reach = Reach::of(catalog, problem, &known);
        let mut graph = Self {
            catalog,
            problem,
            nodes: vec![Node::Root],
            packages: HashMap::new(),
            capabilities: HashMap::new(),
            providers: HashMap::new(),
            known,
        };
        let bystanders = problem
            .installed
            .iter()
            .map(|one| (one.name.as_str(), None));
        for (name, reach) in reach
            .names
            .iter()
            .map(|name| (*name, Some(&reach)))
            .chain(bystanders)
        {
            if !graph.packages.contains_key(name) {
                let (node, package) = (
                    graph.nodes.len(),
                    package(catalog, &graph.known, name, reach),
                );
                for candidate in &package.candidates {
                    let provided = candidate.spec.provides.iter().map(String::as_str);
                    for capability in provided.chain([name]) {
                        graph.providers.entry(capability).or_default().insert(node);
                    }
                }
                graph.packages.insert(name, node);
                graph.nodes.push(Node::Package(package));
            }
        }
        let variants = graph
            .all()
            .flat_map(|(_, one)| &one.candidates)
            .filter_map(|one| one.spec.variant(one.variant));
        let required = variants
            .flat_map(|one| &one.requires)
            .filter(|one| one.package.is_empty());
        for capability in BTreeSet::from_iter(required.map(|one| one.capability.clone())) {
            let mut providers = Vec::from_iter(graph.providers_of(&capability));
            providers.sort_by_key(|(_, one)| {
                (
                    !one.current().is_some_and(|c| one.provides(c, &capability)),
                    one.request.is_none(),
                    one.name,
                )
            });
            let providers = providers.into_iter().map(|(node, _)| node).collect();
            graph
                .capabilities
                .insert(capability.clone(), graph.nodes.len());
            graph.nodes.push(Node::Capability(capability, providers));
        }
        graph
    }

    pub fn package(&self, node: usize) -> Option<&Package<'a>> {
        match &self.nodes[node] {
            Node::Package(package) => Some(package),
            _ => None,
        }
    }

    pub fn all(&self) -> impl Iterator<Item = (usize, &Package<'a>)> {
        (0..self.nodes.len()).filter_map(|node| Some((node, self.package(node)?)))
    }

    fn providers_of(&self, capability: &str) -> impl Iterator<Item = (usize, &Package<'a>)> {
        let nodes = self.providers.get(capability).into_iter().flatten();
        nodes.filter_map(|node| Some((*node, self.package(*node)?)))
    }

    /// The package and candidate that a solution has at this node.
    pub fn chosen(
        &self,
        solution: &Solution,
        node: usize,
    ) -> Option<(&Package<'a>, &Candidate<'a>)> {
        let package = self.package(node)?;
        Some((
            package,
            package
                .candidates
                .get(solution.get(&node)?.checked_sub(1)?)?,
        ))
    }

    /// How many candidates a node has.
    pub fn count(&self, node: usize) -> usize {
        match &self.nodes[node] {
            Node::Root => 1,
            Node::Package(package) => package.candidates.len(),
            Node::Capability(_, providers) => providers.len(),
        }
    }

    pub fn edges(&self, node: usize, choice: usize) -> Vec<Edge> {
        let Some(position) = choice.checked_sub(1) else {
            return Vec::new();
        };
        match &self.nodes[node] {
            Node::Root => self.root_edges(),
            Node::Package(package) => {
                let candidate = &package.candidates[position];
                let requirements = candidate
                    .spec
                    .variant(candidate.variant)
                    .map(|one| one.requirements())
                    .unwrap_or_default();
                let needs = requirements
                    .iter()
                    .filter_map(|one| self.requirement(package, candidate, one));
                needs.chain(self.conflicts(package, candidate)).collect()
            }
            Node::Capability(name, providers) => {
                let to = providers[position];
                let allowed = self
                    .package(to)
                    .map(|one| one.choices(|c| one.provides(c, name)))
                    .unwrap_or_default();
                vec![Edge {
                    to,
                    allowed,
                    constraint: Constraint::default(),
                    fact: None,
                }]
            }
        }
    }

    fn root_edges(&self) -> Vec<Edge> {
        let mut edges = Vec::new();
        for (to, package) in self.all() {
            let name = package.name.to_owned();
            for Request {
                constraint,
                variant,
                ..
            } in self.known.requests.get(package.name).into_iter().flatten()
            {
                let allowed = package.choices(|one| constraint.matches(&one.version));
                let fact = Fact::Requested {
                    package: name.clone(),
                    constraint: constraint.to_string(),
                    variant: variant.clone(),
                };
                edges.push(Edge {
                    to,
                    allowed,
                    constraint: constraint.clone(),
                    fact: Some(fact),
                });
            }
            if let (None, Some(Installed { constraint, .. }), Some((version, _))) =
                (package.request, package.installed, &package.from)
            {
                let allowed =
                    package.choices(|one| one.current || constraint.matches(&one.version));
                let fact = Fact::Installed {
                    package: name,
                    version: version.to_string(),
                    constraint: constraint.to_string(),
                };
                edges.push(Edge {
                    to,
                    allowed,
                    constraint: constraint.clone(),
                    fact: Some(fact),
                });
            }
        }
        edges
    }

    fn requirement(
        &self,
        package: &Package,
        candidate: &Candidate,
        requirement: &Requirement,
    ) -> Option<Edge> {
        let target = requirement.target();
        // An installed package outside the plan keeps what it has, and demands nothing new.
        let bystander = candidate.current && !package.planned;
        let own = package.installed.map_or(&[][..], |one| &one.ignore);
        let shared = if bystander {
            &[][..]
        } else {
            &self.problem.ignore
        };
        if own.iter().chain(shared).any(|one| one == target) || target == package.name {
            return None;
        }
        let fact = Some(Fact::Requires {
            package: package.name.to_owned(),
            versions: vec![candidate.version.to_string()],
            target: target.to_owned(),
            constraint: requirement.version.clone(),
            variant: Some(requirement.variant.clone()).filter(|one| !one.is_empty()),
            optional: requirement.optional,
        });
        if requirement.package.is_empty() {
            let served = target
                .strip_prefix("api:")
                .is_some_and(|api| self.problem.served_apis.contains(api));
            let met = || {
                self.providers_of(target)
                    .any(|(_, one)| one.current().is_some_and(|c| one.provides(c, target)))
            };
            if served
                || requirement.optional
                || package.provides(candidate, target)
                || bystander && !met()
            {
                return None;
            }
            let to = *self.capabilities.get(target)?;
            return Some(Edge {
                to,
                allowed: Vec::from_iter(1..=self.count(to)),
                constraint: Constraint::default(),
                fact,
            });
        }
        let to = *self.packages.get(target)?;
        let other = self.package(to)?;
        let constraint = Constraint::optional(&requirement.version).ok();
        let fits = |one: &Candidate| {
            constraint.as_ref().is_some_and(|c| c.matches(&one.version))
                && ["", one.variant].contains(&requirement.variant.as_str())
        };
        if bystander && other.current().is_some_and(|one| !fits(one)) {
            return None;
        }
        let mut allowed = other.choices(fits);
        if requirement.optional || bystander && other.current().is_none() {
            allowed.insert(0, ABSENT);
        }
        Some(Edge {
            to,
            allowed,
            constraint: constraint.unwrap_or_default(),
            fact,
        })
    }

    fn conflicts(&self, package: &Package, candidate: &Candidate) -> Vec<Edge> {
        let mut edges = Vec::new();
        for target in &candidate.spec.conflicts {
            for (to, other) in self
                .providers_of(target)
                .filter(|(_, other)| other.name != package.name)
            {
                let mut allowed = other.choices(|one| {
                    !other.provides(one, target) || one.current && candidate.current
                });
                if allowed.len() < other.candidates.len() {
                    allowed.insert(0, ABSENT);
                    let fact = Fact::Conflicts {
                        package: package.name.to_owned(),
                        versions: vec![candidate.version.to_string()],
                        target: target.clone(),
                        provider: other.name.to_owned(),
                    };
                    edges.push(Edge {
                        to,
                        allowed,
                        constraint: Constraint::default(),
                        fact: Some(fact),
                    });
                }
            }
        }
        edges
    }

    /// Marks the packages of a plan, and those that it wants as prereleases. Says if any is new.
    pub fn learn(&mut self, solution: &Solution, order: &[usize]) -> bool {
        let edges = order
            .iter()
            .flat_map(|node| self.edges(*node, solution[node]));
        let open = BTreeSet::from_iter(
            edges
                .filter(|edge| edge.constraint.names_prerelease())
                .map(|edge| edge.to),
        );
        let mut changed = false;
        for node in order {
            if let Node::Package(package) = &mut self.nodes[*node] {
                changed |= !package.planned && package.installed.is_some()
                    || !package.wants_prerelease && open.contains(node);
                package.planned = true;
                package.wants_prerelease |= open.contains(node);
            }
        }
        changed
    }
}
