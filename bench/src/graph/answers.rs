//! The right answer at any point of the script, from the plain algorithm.

use anyhow::{Result, ensure};
use foldhash::HashMap;

use super::model::{Digest, Edge, Query};
use super::plain;
use super::script::{Outcome, Script};

pub(crate) struct Answers<'a> {
    query: &'a Query,
    edges: &'a [Edge],
    script: &'a Script,
    /// By the number of steps taken.
    known: HashMap<usize, Digest>,
}

impl<'a> Answers<'a> {
    pub(crate) fn new(query: &'a Query, edges: &'a [Edge], script: &'a Script) -> Self {
        Self { query, edges, script, known: HashMap::default() }
    }

    pub(crate) fn after(&mut self, steps: usize) -> Digest {
        *self.known.entry(steps).or_insert_with(|| {
            let mut is_present = HashMap::default();
            for update in self.script.steps().take(steps).flatten() {
                is_present.extend(update.removed.map(|edge| (edge, false)));
                is_present.insert(update.added, true);
            }
            let untouched = self.edges.iter().filter(|edge| !is_present.contains_key(*edge));
            let added = is_present.iter().filter(|(_, present)| **present).map(|(edge, _)| edge);
            plain::answer(self.query, untouched.chain(added).copied())
        })
    }

    pub(crate) fn check(&mut self, contestant: &str, outcome: &Outcome) -> Result<()> {
        for &(steps, actual) in &outcome.answers {
            let expected = self.after(steps);
            let moment = if steps == 0 { "load" } else { "updates" };
            ensure!(
                actual == expected,
                "WRONG ANSWER: after the {moment}, {contestant} has {actual:?}, but the plain algorithm has {expected:?}"
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::generate::Update;

    #[test]
    fn an_answer_must_be_that_of_the_steps_taken() {
        let moved = |removed, added| Update { removed: Some(removed), added };
        let singles = vec![moved((1, 2), (3, 4)), moved((3, 4), (5, 6))];
        let script = Script { singles, ..Script::default() };
        let mut answers = Answers::new(&Query::Components, &[(1, 2)], &script);
        let halfway = Digest::from_iter([(3, 3), (4, 3)]);
        let outcome = |steps| Outcome { answers: vec![(steps, halfway)], ..Outcome::default() };
        assert!(answers.check("SQL", &outcome(1)).is_ok());
        let message = answers.check("SQL", &outcome(2)).unwrap_err().to_string();
        assert!(message.starts_with("WRONG ANSWER: after the updates, SQL"), "{message}");
    }
}
