//! SQL values as the lattices order them: by canonical key, and then by spelling.

use std::cell::RefCell;

use tidewell_data::packed::{self, Packed};
use tidewell_data::sort::Direction;
use tidewell_data::{Array, Column, Datum, Type, key};

/// A value and its [canonical key](tidewell_data::key). `2.5` and `2.50` have one key, so they are
/// one value, and the least spelling is the one shown.
#[derive(Clone, Copy, Debug)]
pub struct Spelled<'a> {
    pub(super) key: Datum<'a>,
    spelling: Option<Datum<'a>>,
}

impl<'a> Spelled<'a> {
    pub fn new(key: Datum<'a>, spelling: Datum<'a>) -> Self {
        Self { key, spelling: Some(spelling) }
    }

    /// For a type that is its own key, or where no key is needed.
    pub fn plain(value: Datum<'a>) -> Self {
        Self { key: value, spelling: None }
    }

    pub fn spelling(self) -> Datum<'a> {
        self.spelling.unwrap_or(self.key)
    }

    /// Appends bytes that sort by key, with NULL last, and then by ascending spelling.
    pub fn pack(self, descending: bool, out: &mut Vec<u8>) {
        packed::pack_directed(self.key, Direction { descending, nulls_first: false }, out);
        if let Some(spelling) = self.spelling {
            packed::pack(spelling, out);
        }
    }

    /// Pushes the spelling that [`Self::pack`] wrote.
    pub fn unpack(bytes: &[u8], out: &mut Column) {
        let spelling = packed::skip(bytes, 1);
        packed::unpack(if spelling.is_empty() { bytes } else { spelling }, out);
    }

    /// The key in what [`Self::pack`] wrote.
    pub fn packed_key(bytes: &[u8]) -> &[u8] {
        &bytes[..bytes.len() - packed::skip(bytes, 1).len()]
    }

    /// An array as a set: its packed elements in order, with the least spelling of each. Its shape
    /// is ignored, and NULL is an element like any other.
    pub fn elements(array: &[u8], element: &Type) -> Vec<Packed> {
        let values = Array::decode(array).elements;
        let keys = (!element.is_own_key()).then(|| key::canonical(&values, element));
        let packed = values.iter().enumerate().map(|(at, value)| match &keys {
            Some(keys) => Spelled::new(keys.get(at), value).packed(false),
            None => Spelled::plain(value).packed(false),
        });
        let mut elements: Vec<_> = packed.collect();
        elements.sort_unstable();
        elements.dedup_by(|a, b| Self::packed_key(a) == Self::packed_key(b));
        elements
    }

    /// Pushes an array of sorted packed elements. Of those with one key it takes the first.
    pub fn unpack_set<'e>(elements: impl Iterator<Item = &'e [u8]>, out: &mut Column) {
        let (mut values, mut last_key) = (Column::default(), None);
        for element in elements {
            let key = Self::packed_key(element);
            if last_key.replace(key) != Some(key) {
                Self::unpack(element, &mut values);
            }
        }
        out.push_with(|bytes| Array::list(values).encode(bytes));
    }

    pub(super) fn packed(self, descending: bool) -> Packed {
        self.with_packed(descending, Packed::from_slice)
    }

    /// Packs it into the thread's own buffer, which spares an allocation.
    pub(super) fn with_packed<R>(self, descending: bool, read: impl FnOnce(&[u8]) -> R) -> R {
        const MOST_KEPT_BYTES: usize = 1024;
        thread_local!(static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        BUFFER.with_borrow_mut(|bytes| {
            self.pack(descending, bytes);
            let result = read(bytes);
            bytes.clear();
            bytes.shrink_to(MOST_KEPT_BYTES);
            result
        })
    }
}
