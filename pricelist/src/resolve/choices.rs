//! Sets of choices that count the work done on them.
//!
//! One step of the solver can cost a millionth or a tenth of a second, so steps are no measure of
//! its time. Operations on sets are, and their number is the same on every machine.

use std::cell::Cell;
use std::fmt;

use pubgrub::{Ranges, VersionSet};

thread_local! {
    static OPERATIONS: Cell<u64> = const { Cell::new(0) };
}

/// How many operations this thread has done so far.
pub fn operations() -> u64 {
    OPERATIONS.get()
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Choices(Ranges<usize>);

impl Choices {
    pub fn of(choices: &[usize]) -> Self {
        let each = choices.iter().map(|one| Self::singleton(*one).0);
        Self(each.fold(Ranges::empty(), |set, one| set.union(&one)))
    }

    /// An operation walks through every run of the set.
    fn counted(&self) -> &Ranges<usize> {
        OPERATIONS.set(operations() + 1 + self.0.iter().count() as u64);
        &self.0
    }
}

impl fmt::Display for Choices {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl VersionSet for Choices {
    type V = usize;

    fn empty() -> Self {
        Self(Ranges::empty())
    }

    fn full() -> Self {
        Self(Ranges::full())
    }

    /// No gap is left between neighbours, which the solver would have to prove empty.
    fn singleton(choice: usize) -> Self {
        Self(Ranges::between(choice, choice + 1))
    }

    fn complement(&self) -> Self {
        Self(self.counted().complement())
    }

    fn intersection(&self, other: &Self) -> Self {
        Self(self.counted().intersection(other.counted()))
    }

    fn union(&self, other: &Self) -> Self {
        Self(self.counted().union(other.counted()))
    }

    fn contains(&self, choice: &usize) -> bool {
        OPERATIONS.set(operations() + 1);
        self.0.contains(choice)
    }

    fn is_disjoint(&self, other: &Self) -> bool {
        self.counted().is_disjoint(other.counted())
    }

    fn subset_of(&self, other: &Self) -> bool {
        self.counted().subset_of(other.counted())
    }
}
