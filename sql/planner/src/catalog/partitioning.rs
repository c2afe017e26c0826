//! The ranges into which a table is divided, and the rows that each has.

use std::cmp::Ordering;

use tidewell_data::{Batch, Datum, Type, Value, key};
use tidewell_plan::{ArrangementId, ColumnId, Comparison, Expr};

#[derive(Clone, Debug)]
pub struct Partitioning {
    /// The stored position and the type of each column of the key.
    pub key: Vec<(usize, Type)>,
    /// They ascend, and do not overlap.
    pub(crate) ranges: Vec<Range>,
    /// The partition of the rows that no range has.
    pub(crate) default: Option<ArrangementId>,
}

/// It includes `from`, but not `to`, nor any key that has a NULL.
#[derive(Clone, Debug)]
pub(crate) struct Range {
    pub(crate) partition: ArrangementId,
    pub(crate) from: Bound,
    pub(crate) to: Bound,
}

#[derive(Clone, Debug)]
pub(crate) struct Bound {
    /// One for each column of the key.
    pub(crate) limits: Vec<Limit<Value>>,
    /// The same in canonical form, in which bounds are compared.
    pub(crate) key: Vec<Limit<Value>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Limit<T> {
    Min,
    At(T),
    Max,
}

impl Partitioning {
    pub(crate) fn new(key: Vec<(usize, Type)>) -> Self {
        Self { key, ranges: Vec::new(), default: None }
    }

    pub fn partitions(&self) -> impl Iterator<Item = ArrangementId> {
        self.ranges.iter().map(|range| range.partition).chain(self.default)
    }

    /// The partition of each stored row.
    pub fn route(&self, rows: &Batch) -> impl Iterator<Item = Option<ArrangementId>> {
        let keys = self.key.iter().map(|(at, ty)| key::canonical(&rows.columns[*at], ty));
        let keys = Batch::new(keys, rows.diffs.clone());
        (0..keys.len()).map(move |row| {
            let is_past = |bound: &Bound| bound.compare(keys.row(row)).is_le();
            let range = self.ranges.get(self.ranges.partition_point(|it| is_past(&it.to)));
            let range = range.filter(|it| is_past(&it.from) && !keys.row(row).any(Datum::is_null));
            range.map(|range| range.partition).or(self.default)
        })
    }

    /// Whether a stored row is in a partition. It is never NULL.
    pub fn condition(&self, partition: ArrangementId) -> Expr {
        match self.range(partition) {
            Some(range) => self.within(range),
            None if self.ranges.is_empty() => Expr::boolean(true),
            None => Expr::or(self.ranges.iter().map(|it| self.within(it)).collect()).negate(),
        }
    }

    pub(crate) fn range(&self, partition: ArrangementId) -> Option<&Range> {
        self.ranges.iter().find(|range| range.partition == partition)
    }

    pub(crate) fn within(&self, range: &Range) -> Expr {
        let key = self.key.iter().map(|(at, ty)| Expr::column(ColumnId(*at), ty.clone()));
        let key: Vec<_> = key.collect();
        let present = key.iter().map(|column| column.clone().test_null().negate());
        let ends = [
            beyond(&key, &range.from.limits, Comparison::Ge),
            beyond(&key, &range.to.limits, Comparison::Lt),
        ];
        let ends = ends.into_iter().filter(|end| *end != Expr::boolean(true));
        Expr::and(present.chain(ends).collect())
    }

    pub(crate) fn bound(&self, limits: Vec<Limit<Value>>) -> Bound {
        let canonical = |(limit, (_, ty)): (&Limit<Value>, &(usize, Type))| match limit {
            Limit::At(value) => {
                let mut keys = Default::default();
                key::push_key(value.datum(), ty, &mut keys);
                Limit::At(keys.get(0).to_value())
            }
            infinite => infinite.clone(),
        };
        Bound { key: limits.iter().zip(&self.key).map(canonical).collect(), limits }
    }
}

impl Bound {
    fn compare<'a>(&'a self, key: impl Iterator<Item = Datum<'a>>) -> Ordering {
        let own = self.key.iter().map(|limit| match limit {
            Limit::Min => Limit::Min,
            Limit::At(value) => Limit::At(value.datum()),
            Limit::Max => Limit::Max,
        });
        own.cmp(key.map(Limit::At))
    }
}

/// Compares a key with a bound, column by column. `how` is `Ge` or `Lt`.
fn beyond(key: &[Expr], limits: &[Limit<Value>], how: Comparison) -> Expr {
    let (Some(column), Some(Limit::At(value))) = (key.first(), limits.first()) else {
        return Expr::boolean((limits.first() == Some(&Limit::Max)) == (how == Comparison::Lt));
    };
    let compare =
        |how| Expr::compare(how, column.clone(), Expr::literal(value.clone(), column.ty.clone()));
    if key.len() == 1 {
        return compare(how);
    }
    let tied = Expr::and(vec![compare(Comparison::Eq), beyond(&key[1..], &limits[1..], how)]);
    Expr::or(vec![compare(if how == Comparison::Ge { Comparison::Gt } else { how }), tied])
}
