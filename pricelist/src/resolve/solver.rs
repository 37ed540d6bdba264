//! The graph in PubGrub's terms.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use pubgrub::{
    Dependencies, DependencyProvider, DerivationTree, PackageResolutionStatistics, PubGrubError,
    VersionSet,
};

use super::choices::{Choices, operations};
use super::graph::{ABSENT, Graph, ROOT, Solution};
use super::{Fact, Unsatisfiable, explain};

/// Resolution is NP-hard, and an index is someone else's input. So the search has a budget of
/// operations on sets, which grows a little with the problem.
const BUDGET: u64 = 100_000_000;
const BUDGET_PER_CANDIDATE: u64 = 200;

#[derive(Debug, thiserror::Error)]
#[error("the budget is spent")]
struct GaveUp;

struct Provider<'a> {
    graph: &'a Graph<'a>,
    /// The count of operations at which to give up.
    limit: u64,
}

pub fn solve<'a>(graph: &'a Graph<'a>) -> Result<Solution, Unsatisfiable> {
    let candidates: usize = (0..graph.nodes.len()).map(|node| graph.count(node)).sum();
    let limit = operations() + BUDGET + BUDGET_PER_CANDIDATE * candidates as u64;
    match pubgrub::resolve(&Provider { graph, limit }, ROOT, 1usize) {
        Ok(solution) => Ok(solution.into_iter().collect()),
        Err(PubGrubError::NoSolution(proof)) => {
            let explanation = explain::explain(graph, &proof);
            discard(proof);
            Err(explanation)
        }
        Err(_) => Err(Unsatisfiable(vec![Fact::TooHard])),
    }
}

/// Dropping a proof recurses, and one about a long chain would overflow the stack.
fn discard(proof: DerivationTree<usize, Choices, String>) {
    let mut open = vec![proof];
    while let Some(tree) = open.pop() {
        if let DerivationTree::Derived(step) = tree {
            open.extend(
                [step.cause1, step.cause2]
                    .into_iter()
                    .filter_map(Arc::into_inner),
            );
        }
    }
}

impl DependencyProvider for Provider<'_> {
    type P = usize;
    type V = usize;
    type VS = Choices;
    type Priority = (bool, Reverse<usize>);
    type M = String;
    type Err = GaveUp;

    /// What may be absent is decided last, so that its absence never holds a newer version back.
    fn prioritize(
        &self,
        node: &usize,
        range: &Choices,
        _: &PackageResolutionStatistics,
    ) -> Self::Priority {
        (!range.contains(&ABSENT), Reverse(*node))
    }

    fn choose_version(&self, node: &usize, range: &Choices) -> Result<Option<usize>, GaveUp> {
        let dislike = |choice: &usize| {
            let Some((package, position)) = self.graph.package(*node).zip(choice.checked_sub(1))
            else {
                return (false, false);
            };
            let candidate = &package.candidates[position];
            let kept = candidate.current && package.request.is_none();
            let on_prerelease = package
                .from
                .as_ref()
                .is_some_and(|(from, _)| from.is_prerelease() && *from == candidate.version);
            (
                !kept,
                candidate.version.is_prerelease() && !package.wants_prerelease && !on_prerelease,
            )
        };
        Ok((ABSENT..=self.graph.count(*node))
            .filter(|choice| range.contains(choice))
            .min_by_key(dislike))
    }

    fn get_dependencies(
        &self,
        node: &usize,
        choice: &usize,
    ) -> Result<Dependencies<usize, Choices, String>, GaveUp> {
        let mut demands = BTreeMap::new();
        for edge in self.graph.edges(*node, *choice) {
            let demand = demands.entry(edge.to).or_insert_with(Choices::full);
            *demand = demand.intersection(&Choices::of(&edge.allowed));
        }
        Ok(Dependencies::Available(demands.into_iter().collect()))
    }

    fn should_cancel(&self) -> Result<(), GaveUp> {
        if operations() > self.limit {
            Err(GaveUp)
        } else {
            Ok(())
        }
    }
}
