//! A hash table from words to numbers, which is asked for many words at a time.
//!
//! Loading a graph is little but cache misses here. A general table takes two for each lookup, one
//! after the other. This one takes one, and overlaps those of neighbouring words.

use std::hash::BuildHasher;
use std::hint::black_box;

use foldhash::quality::RandomState;

/// How many words have their slots fetched together.
const AHEAD: usize = 128;
const EMPTY: u32 = u32::MAX;

/// Open addressing, by the top bits of the hash, so growing moves the slots in order.
#[derive(Default)]
pub(super) struct WordTable {
    hasher: RandomState,
    slots: Vec<Slot>,
    len: usize,
}

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Slot {
    word: i64,
    number: u32,
}

impl WordTable {
    /// Appends the number of each word. A new word gets the number that `new` gives it.
    pub(super) fn number(
        &mut self,
        words: &[i64],
        mut new: impl FnMut(i64) -> u32,
        out: &mut Vec<u32>,
    ) {
        for words in words.chunks(AHEAD) {
            if 8 * (self.len + words.len()) > 5 * self.slots.len() {
                self.grow();
            }
            let start = out.len();
            out.extend(words.iter().map(|&word| self.home(word) as u32));
            black_box(
                out[start..].iter().fold(0, |all, &home| all ^ self.slots[home as usize].number),
            );
            for (place, &word) in out[start..].iter_mut().zip(words) {
                let at = self.probe(*place as usize, word);
                if self.slots[at].number == EMPTY {
                    self.slots[at] = Slot { word, number: new(word) };
                    self.len += 1;
                }
                *place = self.slots[at].number;
            }
        }
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    #[inline]
    fn home(&self, word: i64) -> usize {
        ((u128::from(self.hasher.hash_one(word)) * self.slots.len() as u128) >> 64) as usize
    }

    /// The word's slot, or the empty one where it belongs.
    #[inline]
    fn probe(&self, mut at: usize, wanted: i64) -> usize {
        while let Slot { word, number } = self.slots[at]
            && word != wanted
            && number != EMPTY
        {
            at = (at + 1) & (self.slots.len() - 1);
        }
        at
    }

    fn grow(&mut self) {
        let size = (2 * self.slots.len()).max(2 * AHEAD);
        let old = std::mem::replace(&mut self.slots, vec![Slot { word: 0, number: EMPTY }; size]);
        for slot in old.into_iter().filter(|slot| slot.number != EMPTY) {
            let at = self.probe(self.home(slot.word), slot.word);
            self.slots[at] = slot;
        }
    }
}
