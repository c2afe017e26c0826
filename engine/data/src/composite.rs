//! Values that hold other values: arrays and records.

use crate::{Column, Datum, packed};

/// Stored as packed values: the number of dimensions, the length and lower bound of each, and then
/// the elements, with the last dimension varying fastest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Array {
    /// None for an empty array.
    pub dimensions: Vec<Dimension>,
    pub elements: Column,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimension {
    pub length: i64,
    pub lower: i64,
}

impl Array {
    /// One dimension, numbered from 1.
    pub fn list(elements: Column) -> Self {
        let length = elements.len() as i64;
        Self {
            dimensions: (length > 0)
                .then_some(Dimension { length, lower: 1 })
                .into_iter()
                .collect(),
            elements,
        }
    }

    pub fn decode(bytes: &[u8]) -> Self {
        let mut header = Column::default();
        let mut rest = packed::unpack(bytes, &mut header);
        for _ in 0..2 * header.words()[0] {
            rest = packed::unpack(rest, &mut header);
        }
        let dimension = |&[length, lower]: &[i64; 2]| Dimension { length, lower };
        let dimensions: Vec<_> = header.words()[1..].as_chunks().0.iter().map(dimension).collect();
        let count = dimensions.iter().fold(1_usize, |n, of| n.saturating_mul(of.length as usize));
        crate::interrupt::reserve(size_of::<i64>() * count.min(rest.len()));
        let mut elements = Column::with_capacity(count.min(rest.len()));
        while !rest.is_empty() {
            rest = packed::unpack(rest, &mut elements);
            elements.reserve_bytes(rest.len());
        }
        Self { dimensions, elements }
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        // A packed word takes up to nine bytes, and so does the framing of a short string.
        let most = 9 * (self.elements.len() + 3) + self.elements.byte_count();
        crate::interrupt::reserve_in(out, most);
        out.reserve(most);
        self.encode_dimensions(out);
        self.elements.iter().for_each(|element| packed::pack(element, out));
    }

    pub(crate) fn encode_dimensions(&self, out: &mut Vec<u8>) {
        let bounds = self.dimensions.iter().flat_map(|of| [of.length, of.lower]);
        for word in [self.dimensions.len() as i64].into_iter().chain(bounds) {
            packed::pack(Datum::Word(word), out);
        }
    }
}

/// The fields of a record, each as a column of one value.
pub fn record_fields(mut bytes: &[u8]) -> Vec<Column> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let mut field = Column::default();
        bytes = packed::unpack(bytes, &mut field);
        fields.push(field);
    }
    fields
}
