//! Numbers the distinct keys of some columns, densely from zero.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use tidewell_data::{Column, Datum, Type, key};
use tidewell_lattice::fixpoint::Unfit;

/// The plain plan shows a key's least live spelling, which a kernel does not follow.
const TWO_SPELLINGS: Unfit = Unfit("a key has two spellings, such as 2.5 and 2.50");
const TOO_MANY: Unfit = Unfit("the loop has more than 4,000,000,000 nodes");
const MOST_NAMES: usize = 4_000_000_000;

pub(super) struct Names {
    types: Vec<Type>,
    /// The row of each number.
    columns: Vec<Column>,
    /// The canonical keys of those columns that have them.
    keys: Vec<Option<Column>>,
    hasher: RandomState,
    /// The keys that are one word. The table has the word itself, which saves a cache miss.
    words: HashTable<WordEntry>,
    others: HashTable<u32>,
}

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct WordEntry {
    word: i64,
    number: u32,
}

impl Names {
    pub(super) fn new(types: &[Type]) -> Self {
        Self {
            types: types.to_vec(),
            columns: vec![Column::default(); types.len()],
            keys: types.iter().map(|ty| (!ty.is_own_key()).then(Column::default)).collect(),
            hasher: RandomState::default(),
            words: HashTable::new(),
            others: HashTable::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.words.len() + self.others.len()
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
        if let Some(words) = single.and_then(|only| only.dense_words()) {
            return Ok(words.iter().map(|&word| self.number_word(word)).collect());
        }
        let canonical = |(column, ty): (&Arc<Column>, &Type)| match ty.is_own_key() {
            true => Arc::clone(column),
            false => Arc::new(key::canonical(column, ty)),
        };
        let keys: Vec<_> = columns.iter().zip(&self.types).map(canonical).collect();
        let number = |row| match single.map(|only| only.get(row)) {
            Some(Datum::Word(word)) => Ok(self.number_word(word)),
            _ => self.number_row(columns, &keys, row),
        };
        (0..rows).map(number).collect()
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
        values.sum::<usize>() + self.words.allocation_size() + self.others.allocation_size()
    }

    #[inline]
    fn number_word(&mut self, word: i64) -> u32 {
        let (hasher, number) = (&self.hasher, self.len() as u32);
        let rehash = |&WordEntry { word, .. }: &WordEntry| hasher.hash_one(word);
        match self.words.entry(hasher.hash_one(word), |entry| { entry.word } == word, rehash) {
            Entry::Occupied(entry) => entry.get().number,
            Entry::Vacant(entry) => {
                entry.insert(WordEntry { word, number });
                self.columns[0].push_word(word);
                number
            }
        }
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
