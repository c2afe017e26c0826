//! The rows, as the structs that a hand-written dataflow would send. Each ends with its diff.
//!
//! Fields are no wider than they need be, and leave no padding, which abomonation would copy.

use abomonation::Abomonation;
use serde::{Deserialize, Serialize};
use tidewell_data::{Datum, Value};
use tpchgen::distribution::Distributions;
use tpchgen::generators::{LineItem, LineItemGenerator};
use tpchgen::text::TextPool;

/// Comments are cut from this much text.
const TEXT_BYTES: i32 = 1 << 20;

pub(super) type Values = Vec<Value>;

pub(super) trait Fields {
    fn visit(&self, visit: impl FnMut(Datum<'_>));

    fn values(&self) -> Values {
        let mut values = Vec::new();
        self.visit(|datum| values.push(datum.to_value()));
        values
    }
}

pub(super) trait Row: Fields + Abomonation + Serialize {
    /// The same with its strings borrowed, so that decoding need not allocate them.
    type Borrowed<'a>: Fields + Deserialize<'a>;

    fn of(item: &LineItem<'_>) -> Self;
}

pub(super) fn generate<R: Row>(count: usize) -> Vec<R> {
    let words = Distributions::static_default();
    let text = TextPool::new(TEXT_BYTES, words);
    let scale = (count as f64 / 5e6).max(1.0);
    let items = LineItemGenerator::new_with_distributions_and_text_pool(scale, 1, 1, words, &text);
    items.iter().take(count).map(|item| R::of(&item)).collect()
}

/// What reading a field comes to. It touches a string without scanning it, which would cost every
/// encoding the same and hide the difference.
#[inline]
pub(super) fn digest(datum: Datum<'_>) -> u64 {
    match datum {
        Datum::Word(word) => word as u64,
        Datum::Bytes(bytes) => bytes.len() as u64 + u64::from(bytes.last().copied().unwrap_or(0)),
        Datum::Null => 0,
    }
}

pub(super) fn digest_all(rows: &[impl Fields]) -> u64 {
    let mut sum = 0_u64;
    rows.iter().for_each(|row| row.visit(|datum| sum = sum.wrapping_add(digest(datum))));
    sum
}

#[derive(Serialize, Deserialize)]
pub(super) struct Integers {
    order: i64,
    part: i32,
    supplier: i32,
    cents: i64,
    diff: i64,
}

impl Fields for Integers {
    #[inline]
    fn visit(&self, visit: impl FnMut(Datum<'_>)) {
        let words = [self.order, self.part.into(), self.supplier.into(), self.cents, self.diff];
        words.into_iter().map(Datum::Word).for_each(visit);
    }
}

impl Row for Integers {
    type Borrowed<'a> = Self;

    fn of(item: &LineItem<'_>) -> Self {
        Self {
            order: item.l_orderkey,
            part: item.l_partkey as i32,
            supplier: item.l_suppkey as i32,
            cents: item.l_extendedprice.0,
            diff: 1,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Line<S = String> {
    order: i64,
    part: i32,
    supplier: i32,
    number: i16,
    /// The quantity, the price, the discount and the tax, in hundredths.
    decimals: [i64; 4],
    /// The return flag and the status.
    flags: [u8; 2],
    /// When it was shipped, promised and received.
    days: [i32; 3],
    /// The instructions, the mode and the comment.
    pub(super) texts: [S; 3],
    diff: i64,
}

impl<S: AsRef<str>> Fields for Line<S> {
    #[inline]
    fn visit(&self, mut visit: impl FnMut(Datum<'_>)) {
        let keys = [self.order, self.part.into(), self.supplier.into(), self.number.into()];
        keys.iter().for_each(|&key| visit(Datum::Word(key)));
        self.decimals.iter().for_each(|&decimal| visit(Datum::Word(decimal)));
        self.flags.iter().for_each(|flag| visit(Datum::Bytes(std::slice::from_ref(flag))));
        self.days.iter().for_each(|&day| visit(Datum::Word(day.into())));
        self.texts.iter().for_each(|text| visit(Datum::Bytes(text.as_ref().as_bytes())));
        visit(Datum::Word(self.diff));
    }
}

impl Row for Line {
    type Borrowed<'a> = Line<&'a str>;

    fn of(item: &LineItem<'_>) -> Self {
        let days = [item.l_shipdate, item.l_commitdate, item.l_receiptdate];
        let quantity = item.l_quantity * 100;
        Self {
            order: item.l_orderkey,
            part: item.l_partkey as i32,
            supplier: item.l_suppkey as i32,
            number: item.l_linenumber as i16,
            decimals: [quantity, item.l_extendedprice.0, item.l_discount.0, item.l_tax.0],
            flags: [item.l_returnflag, item.l_linestatus].map(|flag| flag.as_bytes()[0]),
            days: days.map(|day| day.to_unix_epoch()),
            texts: [item.l_shipinstruct, item.l_shipmode, item.l_comment].map(str::to_owned),
            diff: 1,
        }
    }
}
