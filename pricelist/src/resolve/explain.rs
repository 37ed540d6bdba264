//! The solver's proof that there is no plan, as facts.

use std::collections::BTreeSet;

use pubgrub::{DerivationTree, External, VersionSet};
use wording::{Message, message};

use super::choices::Choices;
use super::graph::{Edge, Graph, Node};
use super::{Fact, Unsatisfiable};
use crate::Constraint;
use crate::spec::DEFAULT_VARIANT;

impl Fact {
    fn versions(&mut self) -> Option<&mut Vec<String>> {
        match self {
            Self::Requires { versions, .. } | Self::Conflicts { versions, .. } => Some(versions),
            _ => None,
        }
    }
}

/// Facts in the order of their discovery, each with the versions for which it holds.
#[derive(Default)]
struct Facts(Vec<(Fact, Vec<String>)>);

impl Facts {
    /// The same fact is looked for only from position `since` on.
    fn add(&mut self, mut fact: Fact, since: usize) {
        let versions = fact.versions().map(std::mem::take).unwrap_or_default();
        match self.0[since..].iter_mut().find(|(known, _)| *known == fact) {
            Some((_, known)) if known.ends_with(&versions) => {}
            Some((_, known)) => known.extend(versions),
            None => self.0.push((fact, versions)),
        }
    }

    fn finish(self) -> Unsatisfiable {
        let complete = |(mut fact, versions): (Fact, Vec<String>)| {
            fact.versions()
                .into_iter()
                .for_each(|slot| slot.clone_from(&versions));
            fact
        };
        Unsatisfiable(self.0.into_iter().map(complete).collect())
    }
}

pub(super) fn explain(
    graph: &Graph,
    proof: &DerivationTree<usize, Choices, String>,
) -> Unsatisfiable {
    let (mut premises, mut seen, mut open) = (BTreeSet::new(), BTreeSet::new(), vec![proof]);
    while let Some(tree) = open.pop() {
        match tree {
            DerivationTree::Derived(step) if step.shared_id.is_none_or(|id| seen.insert(id)) => {
                open.extend([&*step.cause1, &*step.cause2])
            }
            DerivationTree::External(External::FromDependencyOf(node, choices, to, _)) => {
                premises.extend(
                    (1..=graph.count(*node))
                        .filter(|choice| choices.contains(choice))
                        .map(|choice| (*node, *to, choice)),
                );
            }
            _ => {}
        }
    }
    let mut facts = Facts::default();
    let mut shortages = Vec::new();
    let (mut subject, mut since) = (None, 0);
    for (node, to, choice) in premises {
        if subject.replace(node) != Some(node) {
            since = facts.0.len();
        }
        for edge in graph
            .edges(node, choice)
            .into_iter()
            .filter(|edge| edge.to == to)
        {
            shortages.extend(
                edge.allowed
                    .is_empty()
                    .then(|| shortage(graph, &edge))
                    .flatten(),
            );
            edge.fact
                .into_iter()
                .for_each(|fact| facts.add(fact, since));
        }
    }
    let since = facts.0.len();
    shortages
        .into_iter()
        .for_each(|fact| facts.add(fact, since));
    facts.finish()
}

/// Why nothing at all meets a demand.
fn shortage(graph: &Graph, edge: &Edge) -> Option<Fact> {
    let package = match &graph.nodes[edge.to] {
        Node::Package(package) => package,
        Node::Capability(name, _) => return Some(Fact::NoProvider(name.clone())),
        Node::Root => return None,
    };
    let Some(
        Fact::Requested {
            constraint,
            variant,
            ..
        }
        | Fact::Requires {
            constraint,
            variant,
            ..
        },
    ) = &edge.fact
    else {
        return None;
    };
    if let Err(error) = Constraint::optional(constraint) {
        return Some(Fact::InvalidConstraint(error));
    }
    let name = package.name.to_owned();
    if package.installed.is_some_and(|one| one.fixed) {
        return Some(Fact::Fixed(name));
    }
    Some(
        match graph
            .catalog
            .select(&name, &edge.constraint, package.repository(), None)
        {
            Err(why) => Fact::Unavailable(why),
            Ok((_, entry)) => {
                let variant = variant
                    .clone()
                    .unwrap_or_else(|| DEFAULT_VARIANT.to_owned());
                let available = match package
                    .installed
                    .zip(package.candidates.first())
                    .filter(|_| package.request.is_none())
                {
                    Some((_, installed)) => {
                        vec![message!("fact-installed-variant", name = installed.variant)]
                    }
                    None => entry
                        .spec
                        .variants
                        .iter()
                        .map(|one| Message::verbatim(&one.name))
                        .collect(),
                };
                Fact::NoVariant {
                    package: name,
                    variant,
                    available,
                }
            }
        },
    )
}
