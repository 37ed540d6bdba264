//! A solution as steps.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use super::graph::{ABSENT, Graph, Node, Solution};
use super::{Action, Fact, Notice, Plan, Step, Unsatisfiable};
use crate::{Constraint, Version};

/// The nodes that are requested or moved, with all that they need, requirements first.
pub fn order(graph: &Graph, solution: &Solution) -> Result<Vec<usize>, Unsatisfiable> {
    let needs = |node: usize| {
        let edges = graph.edges(node, solution.get(&node).copied().unwrap_or(ABSENT));
        Vec::from_iter(
            edges
                .iter()
                .rev()
                .filter(|edge| edge.is_hard())
                .map(|edge| edge.to),
        )
    };
    let starts = solution.keys().copied().filter(|node| {
        graph
            .chosen(solution, *node)
            .is_some_and(|(package, chosen)| {
                package.request.is_some() || package.from.is_some() && !chosen.current
            })
    });
    let (mut order, mut done) = (Vec::new(), BTreeSet::new());
    for start in starts {
        let mut path = vec![(start, needs(start))];
        let mut entered = BTreeSet::from([start]);
        while let Some((node, left)) = path.last_mut() {
            let Some(next) = left.pop() else {
                order.extend(done.insert(*node).then_some(*node));
                path.pop();
                continue;
            };
            if done.contains(&next) {
                continue;
            }
            if !entered.insert(next) {
                let names = path
                    .iter()
                    .skip_while(|(node, _)| *node != next)
                    .filter_map(|(node, _)| Some(graph.package(*node)?.name.to_owned()));
                return Err(Unsatisfiable(vec![Fact::Cycle(names.collect())]));
            }
            path.push((next, needs(next)));
        }
    }
    Ok(order)
}

/// What the other packages of a solution ask of one.
#[derive(Default)]
struct Demands {
    by: Vec<(String, Version)>,
    constraints: BTreeMap<String, Constraint>,
}

fn demands(graph: &Graph, solution: &Solution) -> BTreeMap<usize, Demands> {
    let mut all: BTreeMap<usize, Demands> = BTreeMap::new();
    for (node, choice) in solution {
        let Some((package, chosen)) = graph.chosen(solution, *node) else {
            continue;
        };
        for edge in graph.edges(*node, *choice) {
            let to = match &graph.nodes[edge.to] {
                Node::Capability(_, providers) => providers[solution[&edge.to] - 1],
                _ => edge.to,
            };
            let (demands, requirer) = (
                all.entry(to).or_default(),
                (package.name.to_owned(), chosen.version.clone()),
            );
            if edge.is_hard() && demands.by.last() != Some(&requirer) {
                demands.by.push(requirer);
            }
            demands
                .constraints
                .insert(edge.constraint.to_string(), edge.constraint);
        }
    }
    all
}

pub fn describe(graph: &Graph, solution: &Solution, order: &[usize]) -> Plan {
    let mut all = demands(graph, solution);
    let mut plan = Plan::default();
    for node in order {
        let Some((package, chosen)) = graph.chosen(solution, *node) else {
            continue;
        };
        let (name, version) = (package.name.to_owned(), chosen.version.clone());
        let demands = all.remove(node).unwrap_or_default();
        let action = match package
            .from
            .as_ref()
            .map(|(from, build)| (&version, chosen.spec.build).cmp(&(from, *build)))
        {
            None => Action::Install,
            Some(Ordering::Greater) => Action::Upgrade,
            Some(Ordering::Less) => Action::Downgrade,
            Some(Ordering::Equal) => Action::Keep,
        };
        let owners = package
            .request
            .map(|one| &one.constraint)
            .or(package.installed.map(|one| &one.constraint));
        let mut constraint = match owners.filter(|one| !one.is_any() && one.matches(&version)) {
            Some(constraint) => constraint.clone(),
            None if package.request.is_some() => Constraint::default(),
            None => demands
                .constraints
                .values()
                .fold(Constraint::default(), |all, one| all.and(one)),
        };
        if constraint.names_metadata() {
            plan.notices.push(Notice::MetadataIgnored {
                package: name.clone(),
                constraint: constraint.to_string(),
            });
        }
        if constraint.is_any() && version.bare() != Version::UNVERSIONED {
            if version.is_prerelease() && action != Action::Keep {
                plan.notices.push(Notice::Prerelease {
                    package: name.clone(),
                    version: version.clone(),
                });
            }
            constraint = Constraint::following(&version);
        }
        // The controller follows the written constraint alone, so it must not lead past the plan.
        let selected = graph
            .catalog
            .select(&name, &constraint, package.repository(), None)
            .ok();
        let moves = action != Action::Keep
            || package.request.is_some() && !package.installed.is_some_and(|one| one.fixed);
        if let Some((_, newest)) = selected.filter(|(_, newest)| moves && newest.version > version)
        {
            plan.notices.push(Notice::HeldBack {
                package: name.clone(),
                version: version.clone(),
                newest: newest.version.clone(),
            });
            constraint =
                constraint.and(&format!("<={}", version.bare()).parse().unwrap_or_default());
        }
        let listed = graph.catalog.listing(&name, package.repository());
        plan.steps.push(Step {
            repository: listed
                .filter(|(_, one)| one.get(&version, chosen.spec.build).is_some())
                .map(|(one, _)| one.name.clone()),
            name,
            action,
            from: package.from.as_ref().map(|(from, _)| from.clone()),
            to: version,
            spec: chosen.spec.clone(),
            variant: chosen.variant.to_owned(),
            requested: package.request.is_some(),
            required_by: demands.by,
            constraint,
        });
    }
    plan
}
