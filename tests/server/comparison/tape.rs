//! The choices that made a random query. Zero is always the simplest, so a query shrinks by cutting
//! and zeroing its tape, and whatever the tape then says is still a valid query.

use rand::Rng;

#[derive(Clone, Debug)]
pub(super) struct Tape {
    choices: Vec<u8>,
    read: usize,
}

impl Tape {
    pub(super) fn random(rng: &mut impl Rng) -> Self {
        Self { choices: (0..600).map(|_| rng.random()).collect(), read: 0 }
    }

    pub(super) fn below(&mut self, bound: usize) -> usize {
        self.read += 1;
        self.choices.get(self.read - 1).map_or(0, |&choice| usize::from(choice) % bound)
    }

    pub(super) fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    pub(super) fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    /// Drops what was not read, and rewinds.
    pub(super) fn trimmed(mut self) -> Self {
        self.choices.truncate(std::mem::take(&mut self.read));
        self
    }

    pub(super) fn len(&self) -> usize {
        self.choices.len()
    }

    /// The tape without `length` choices from `start`, and with them zeroed if they were not.
    pub(super) fn simpler(&self, start: usize, length: usize) -> Vec<Self> {
        let span = start.min(self.len())..(start + length).min(self.len());
        let (mut cut, mut zeroed) = (self.clone(), self.clone());
        cut.choices.drain(span.clone());
        zeroed.choices[span].fill(0);
        [cut, zeroed].into_iter().filter(|other| other.choices != self.choices).collect()
    }
}
