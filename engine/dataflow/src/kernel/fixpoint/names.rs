//! Numbers the distinct keys of some columns, densely from zero.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use tidewell_data::{Column, Datum, Type, key};
use tidewell_lattice::fixpoint::Unfit;

use super::word_table::WordTable;

/// The plain plan shows a key's least live spelling, which a kernel does not follow.
const TWO_SPELLINGS: Unfit = Unfit("a key has two spellings, such as 2.5 and 2.50");
const TOO_MANY: Unfit = Unfit("the loop has more than 2,000,000,000 nodes");
const MOST_NAMES: usize = 2_000_000_000;

pub(super) struct Names {
    types: Vec<Type>,
    /// The row of each number.
    columns: Vec<Column>,
    /// The canonical keys of those columns that have them.
    keys: Vec<Option<Column>>,
    hasher: RandomState,
    /// The keys that are one word.
    words: WordTable,
    others: HashTable<u32>,
}

impl Names {
    pub(super) fn new(types: &[Type]) -> Self {
        Self {
            types: types.to_vec(),
            columns: vec![Column::default(); types.len()],
            keys: types.iter().map(|ty| (!ty.is_own_key()).then(Column::default)).collect(),
            hasher: RandomState::default(),
            words: WordTable::default(),
            others: HashTable::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.columns.first().map_or(0, Column::len)
    }

    pub(super) fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// With no columns, every row is number 0.
    pub(super) fn number(
        &mut self,
        columns: &[Arc<Column>],
        rows: usize,
    ) -> Result<Vec<u32>, Unfit> {
        if self.len() + rows > MOST_NAMES {
            return Err(TOO_MANY);
        }
        let single = match (columns, &self.keys[..]) {
            ([], _) => return Ok(vec![0; rows]),
            ([only], [None]) => Some(only),
            _ => None,
        };
        let mut numbers = Vec::with_capacity(rows);
        if let Some(words) = single.and_then(|only| only.dense_words()) {
            self.number_words(words, &mut numbers);
            return Ok(numbers);
        }
        let canonical = |(column, ty): (&Arc<Column>, &Type)| match ty.is_own_key() {
            true => Arc::clone(column),
            false => Arc::new(key::canonical(column, ty)),
        };
        let keys: Vec<_> = columns.iter().zip(&self.types).map(canonical).collect();
        for row in 0..rows {
            match single.map(|only| only.get(row)) {
                Some(Datum::Word(word)) => self.number_words(&[word], &mut numbers),
                _ => numbers.push(self.number_row(columns, &keys, row)?),
            }
        }
        Ok(numbers)
    }

    /// Keeps these numbers, each under its position in the list.
    pub(super) fn retain(&mut self, kept: &[u32]) {
        let columns: Vec<_> = self.columns.iter().map(|it| Arc::new(it.gather(kept))).collect();
        *self = Self::new(&self.types);
        self.number(&columns, kept.len()).expect("they were distinct and few enough before");
    }

    pub(super) fn bytes(&self) -> usize {
        let columns = self.columns.iter().chain(self.keys.iter().flatten());
        let values =
            columns.flat_map(Column::iter).map(|datum| size_of::<i64>() + datum.bytes().len());
        values.sum::<usize>() + self.words.bytes() + self.others.allocation_size()
    }

    fn number_words(&mut self, words: &[i64], numbers: &mut Vec<u32>) {
        let column = &mut self.columns[0];
        let new = |word| {
            column.push_word(word);
            column.len() as u32 - 1
        };
        self.words.number(words, new, numbers);
    }

    fn number_row(
        &mut self,
        columns: &[Arc<Column>],
        keys: &[Arc<Column>],
        row: usize,
    ) -> Result<u32, Unfit> {
        let (hasher, next) = (&self.hasher, self.len() as u32);
        let hash = |key: &mut dyn Iterator<Item = Datum<'_>>| {
            let mut state = hasher.build_hasher();
            key.for_each(|datum| datum.hash(&mut state));
            state.finish()
        };
        let stored = |number: u32| {
            let each = self.columns.iter().zip(&self.keys);
            each.map(move |(column, keys)| keys.as_ref().unwrap_or(column).get(number as usize))
        };
        let wanted = || keys.iter().map(|column| column.get(row));
        let is_wanted = |&number: &u32| stored(number).eq(wanted());
        match self.others.entry(hash(&mut wanted()), is_wanted, |&number| hash(&mut stored(number)))
        {
            Entry::Occupied(entry) => {
                let number = *entry.get();
                let mut spelled = (0..columns.len()).filter(|&at| self.keys[at].is_some());
                let differs =
                    |at: usize| self.columns[at].get(number as usize) != columns[at].get(row);
                if spelled.any(differs) { Err(TWO_SPELLINGS) } else { Ok(number) }
            }
            Entry::Vacant(entry) => {
                entry.insert(next);
                for at in 0..columns.len() {
                    self.columns[at].push(columns[at].get(row));
                    self.keys[at].iter_mut().for_each(|stored| stored.push(keys[at].get(row)));
                }
                Ok(next)
            }
        }
    }
}
