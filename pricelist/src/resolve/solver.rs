//! The graph in PubGrub's terms.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use pubgrub::{
    Dependencies, DependencyProvider, PackageResolutionStatistics, PubGrubError, Ranges,
};

use super::graph::{ABSENT, Graph, ROOT, Solution};
use super::{Fact, Unsatisfiable, explain};

/// Resolution is NP-hard, and an index is someone else's input.
const MAX_STEPS: usize = 200_000;

#[derive(Debug, thiserror::Error)]
#[error("too many steps")]
struct GaveUp;

struct Provider<'a> {
    graph: &'a Graph<'a>,
    steps: Cell<usize>,
}

pub fn solve<'a>(graph: &'a Graph<'a>) -> Result<Solution, Unsatisfiable> {
    match pubgrub::resolve(
        &Provider {
            graph,
            steps: Cell::new(0),
        },
        ROOT,
        1usize,
    ) {
        Ok(solution) => Ok(solution.into_iter().collect()),
        Err(PubGrubError::NoSolution(proof)) => Err(explain::explain(graph, &proof)),
        Err(_) => Err(Unsatisfiable(vec![Fact::TooHard])),
    }
}

impl DependencyProvider for Provider<'_> {
    type P = usize;
    type V = usize;
    type VS = Ranges<usize>;
    type Priority = (bool, Reverse<usize>);
    type M = String;
    type Err = GaveUp;

    /// What may be absent is decided last, so that its absence never holds a newer version back.
    fn prioritize(
        &self,
        node: &usize,
        range: &Ranges<usize>,
        _: &PackageResolutionStatistics,
    ) -> Self::Priority {
        (!range.contains(&ABSENT), Reverse(*node))
    }

    fn choose_version(&self, node: &usize, range: &Ranges<usize>) -> Result<Option<usize>, GaveUp> {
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
    ) -> Result<Dependencies<usize, Ranges<usize>, String>, GaveUp> {
        let mut demands = BTreeMap::new();
        for edge in self.graph.edges(*node, *choice) {
            let allowed = edge.allowed.iter().fold(Ranges::empty(), |set, one| {
                set.union(&Ranges::between(*one, one + 1))
            });
            let demand = demands.entry(edge.to).or_insert_with(Ranges::full);
            *demand = demand.intersection(&allowed);
        }
        Ok(Dependencies::Available(demands.into_iter().collect()))
    }

    fn should_cancel(&self) -> Result<(), GaveUp> {
        if self.steps.replace(self.steps.get() + 1) > MAX_STEPS {
            Err(GaveUp)
        } else {
            Ok(())
        }
    }
}
