//! Checks, on random values, that a type is a lattice and that a function respects one.

#[cfg(test)]
mod function_tests;
#[cfg(test)]
mod lattice_tests;

use std::fmt::{self, Debug};

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::Lattice;

/// Makes values of `L` from random deltas, and tries the laws on them.
///
/// Deltas drawn from a small range find the most, since they often meet.
///
/// ```
/// use rand::Rng;
/// use tidewell_lattice::lattices::{Max, SetUnion};
/// use tidewell_lattice::laws::{Checker, Law};
///
/// let sets = Checker::<SetUnion<u8>>::new(|random| random.random_range(0..9));
/// sets.lattice().unwrap();
/// let size = |set: &SetUnion<u8>| Max::new(set.len());
/// sets.monotone(size).unwrap();
/// assert_eq!(sets.morphism(size).unwrap_err().law, Law::Morphism);
/// ```
pub struct Checker<'a, L: Lattice> {
    delta: Box<Generator<'a, L::Delta>>,
    seed: u64,
    cases: usize,
    most_deltas: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Law {
    /// (a ⊔ b) ⊔ c = a ⊔ (b ⊔ c)
    Associative,
    /// a ⊔ b = b ⊔ a, and deltas may come in any order.
    Commutative,
    /// a ⊔ a = a
    Idempotent,
    /// a ⊔ ⊥ = a
    Bottom,
    /// `deltas` takes bottom to the value.
    Rebuilds,
    /// `merge` and `join` say whether the value changed, and `covers` and `includes` foretell it.
    Covers,
    /// A value that `is_top` covers every delta, and stays top.
    Top,
    /// f(a ⊔ b) = f(a) ⊔ f(b)
    Morphism,
    /// f(a) ⊑ f(a ⊔ b)
    Monotone,
}

/// A broken law, and the values that break it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub law: Law,
    pub seed: u64,
    pub witness: String,
}

type Generator<'a, Delta> = dyn Fn(&mut StdRng) -> Delta + 'a;

impl<'a, L: Lattice> Checker<'a, L> {
    /// The seed is a fixed one, until [`Self::seed`] gives another.
    pub fn new(delta: impl Fn(&mut StdRng) -> L::Delta + 'a) -> Self {
        Self { delta: Box::new(delta), seed: 1, cases: 400, most_deltas: 5 }
    }

    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// How many cases each check tries, and the most deltas that make up one value.
    pub fn sized(self, cases: usize, most_deltas: usize) -> Self {
        Self { cases, most_deltas, ..self }
    }

    /// Tries every law from [`Law::Associative`] to [`Law::Top`].
    pub fn lattice(&self) -> Result<(), Violation> {
        self.each_case(|case| {
            let deltas = case.deltas();
            let (a, b, c) = (L::from_deltas(deltas.clone()), case.value(), case.value());
            let (both, bottom) = (joined(&a, &b), L::default());
            let associates = joined(&both, &c) == joined(&a, &joined(&b, &c));
            case.require(Law::Associative, associates, (&a, &b, &c))?;
            case.require(Law::Idempotent, joined(&a, &a) == a, &a)?;
            case.require(Law::Bottom, joined(&a, &bottom) == a, &a)?;
            case.require(Law::Rebuilds, L::from_deltas(a.deltas()) == a, &a)?;
            case.require(Law::Commutative, both == joined(&b, &a), (&a, &b))?;
            let backward = L::from_deltas(deltas.iter().rev().cloned());
            case.require(Law::Commutative, backward == a, &deltas)?;
            let in_turn = L::from_deltas(b.deltas().chain(deltas.iter().cloned()));
            case.require(Law::Associative, in_turn == both, (&b, &deltas))?;
            let said = [a.clone().join(&b), !a.includes(&b)];
            case.require(Law::Covers, said == [both != a; 2], (&a, &b))?;
            case.require(Law::Top, !a.is_top() || (both == a && both.is_top()), (&a, &b))?;

            let (delta, mut after) = (case.delta(), a.clone());
            let said = [after.merge(&delta), !a.covers(&delta)];
            case.require(Law::Covers, said == [after != a; 2], (&a, &delta))?;
            case.require(Law::Idempotent, after.covers(&delta), (&a, &delta))?;
            case.require(Law::Top, !a.is_top() || after == a, (&a, &delta))
        })
    }

    /// A morphism may run on each part of a value apart.
    pub fn morphism<M: Lattice>(&self, function: impl Fn(&L) -> M) -> Result<(), Violation> {
        self.each_case(|case| {
            let (a, b) = (case.value(), case.value());
            let holds = function(&joined(&a, &b)) == joined(&function(&a), &function(&b));
            case.require(Law::Morphism, holds, (&a, &b))
        })
    }

    /// The same for a function of deltas. It must also give the same from the deltas that made a
    /// value as from the value's own, since a state-merge drops those that are not new.
    pub fn morphism_of_deltas<M: Lattice>(
        &self,
        function: impl Fn(Vec<L::Delta>) -> M,
    ) -> Result<(), Violation> {
        let of_value = |value: &L| function(value.deltas().collect());
        self.morphism(of_value)?;
        self.each_case(|case| {
            let deltas = case.deltas();
            let holds = function(deltas.clone()) == of_value(&L::from_deltas(deltas.clone()));
            case.require(Law::Morphism, holds, &deltas)
        })
    }

    /// A monotone function never falls, neither at one delta nor at a join.
    pub fn monotone<M: Lattice>(&self, function: impl Fn(&L) -> M) -> Result<(), Violation> {
        self.each_case(|case| {
            let mut value = L::default();
            let mut low = function(&value);
            for delta in case.deltas() {
                value.merge(&delta);
                let high = function(&value);
                case.require(Law::Monotone, high.includes(&low), (&value, &delta))?;
                low = high;
            }
            let other = case.value();
            let holds = function(&joined(&value, &other)).includes(&low);
            case.require(Law::Monotone, holds, (&value, &other))
        })
    }

    fn each_case(
        &self,
        check: impl Fn(&mut Case<'_, L>) -> Result<(), Violation>,
    ) -> Result<(), Violation> {
        println!("checking {} with seed {}", std::any::type_name::<L>(), self.seed);
        let mut case = Case { checker: self, random: StdRng::seed_from_u64(self.seed) };
        (0..self.cases).try_for_each(|_| check(&mut case))
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "with seed {}, the law {:?} fails for {}", self.seed, self.law, self.witness)
    }
}

impl std::error::Error for Violation {}

struct Case<'a, L: Lattice> {
    checker: &'a Checker<'a, L>,
    random: StdRng,
}

impl<L: Lattice> Case<'_, L> {
    fn delta(&mut self) -> L::Delta {
        (self.checker.delta)(&mut self.random)
    }

    fn deltas(&mut self) -> Vec<L::Delta> {
        let count = self.random.random_range(0..=self.checker.most_deltas);
        (0..count).map(|_| self.delta()).collect()
    }

    fn value(&mut self) -> L {
        L::from_deltas(self.deltas())
    }

    fn require(&self, law: Law, holds: bool, witness: impl Debug) -> Result<(), Violation> {
        let seed = self.checker.seed;
        if holds { Ok(()) } else { Err(Violation { law, seed, witness: format!("{witness:?}") }) }
    }
}

fn joined<L: Lattice>(a: &L, b: &L) -> L {
    let mut both = a.clone();
    both.join(b);
    both
}
