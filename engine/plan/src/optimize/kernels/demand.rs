//! How much of a relation its readers need. If they take only the `min` of a column, a loop may drop
//! the other values as it goes, and never make most of its rows.

use tidewell_data::Datum;

use crate::optimize::improving::Improving;
use crate::{AggregateKind, ColumnId, Rel, Top};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Demand {
    Bag,
    /// One copy of each row will do.
    Set,
    /// So will the best of the rows that differ only in one column.
    Best(Extreme),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Extreme {
    /// An id, or for a binding a position.
    pub(super) column: ColumnId,
    pub(super) greatest: bool,
    /// Otherwise NULL would win.
    pub(super) ignores_nulls: bool,
}

impl Extreme {
    pub(super) fn of(position: usize, greatest: bool) -> Self {
        Self { column: ColumnId(position), greatest, ignores_nulls: true }
    }

    /// What decides the one row that a top-k keeps of each group, if it keeps one.
    pub(super) fn of_top(top: &Top) -> Option<Self> {
        let offset = top.offset.as_literal().filter(|offset| offset.word() == 0);
        offset.filter(|_| top.limit.as_literal() == Some(Datum::Word(1)) && !top.ties)?;
        let key = top.order.iter().find(|key| !top.group.contains(&key.column))?;
        let (greatest, ignores_nulls) = (key.direction.descending, !key.direction.nulls_first);
        Some(Self { column: key.column, greatest, ignores_nulls })
    }
}

impl Demand {
    /// What satisfies two readers.
    pub(super) fn with(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Bag, _) | (_, Self::Bag) => Self::Bag,
            _ => Self::Set,
        }
    }

    /// From the columns of a read to the positions of its source.
    pub(super) fn by_position(self, read: &[(usize, ColumnId)]) -> Self {
        self.moved(|column| {
            let &(position, _) = read.iter().find(|(_, id)| *id == column)?;
            (read.iter().filter(|(at, _)| *at == position).count() == 1)
                .then_some(ColumnId(position))
        })
    }

    /// From positions to the columns that are there.
    pub(super) fn by_column(self, columns: &[ColumnId]) -> Self {
        self.moved(|position| {
            let column = columns[position.0];
            (columns.iter().filter(|&&id| id == column).count() == 1).then_some(column)
        })
    }

    /// One for each child. It is not for a node that binds a name.
    pub(super) fn on_children(self, rel: &Rel) -> Vec<Self> {
        let unless = |spoils: &dyn Fn(&Improving<'_>) -> bool| {
            self.moved(|column| {
                let greatest = matches!(self, Self::Best(best) if best.greatest);
                (!spoils(&Improving { columns: &[column], greatest })).then_some(column)
            })
        };
        let passed = match rel {
            Rel::Filter { predicates, .. } | Rel::Join { predicates, .. } => {
                unless(&|value| !predicates.iter().all(|it| value.always_stays_true(it)))
            }
            Rel::Map { .. } | Rel::FlatMap { .. } | Rel::OuterJoin { .. } => {
                unless(&|value| rel.exprs().into_iter().any(|expr| value.is_read_by(expr)))
            }
            Rel::Union { inputs, columns } => {
                let by_position =
                    self.moved(|id| columns.iter().position(|&c| c == id).map(ColumnId));
                return inputs.iter().map(|input| by_position.by_column(&input.columns)).collect();
            }
            Rel::Reduce { aggregates, .. } if aggregates.is_empty() && self != Self::Bag => self,
            Rel::Reduce { keys, aggregates, .. } => {
                let each = aggregates.iter().map(|(_, aggregate)| {
                    let greatest = aggregate.kind == AggregateKind::Max;
                    let column = aggregate.argument.as_column().filter(|id| !keys.contains(id));
                    match (aggregate.kind, column) {
                        (AggregateKind::Min | AggregateKind::Max, Some(column)) => {
                            Self::Best(Extreme { column, greatest, ignores_nulls: true })
                        }
                        (AggregateKind::Min | AggregateKind::Max, None) => Self::Set,
                        _ if aggregate.distinct => Self::Set,
                        _ => Self::Bag,
                    }
                });
                each.reduce(Self::with).unwrap_or(Self::Set)
            }
            Rel::TopK { top, .. } if top.keeps_all() => self,
            Rel::TopK { top, .. } => Extreme::of_top(top).map_or(Self::Bag, Self::Best),
            _ => Self::Bag,
        };
        let own = |child: &Rel| passed.moved(|id| child.columns().contains(&id).then_some(id));
        rel.children().into_iter().map(own).collect()
    }

    fn moved(self, to: impl FnOnce(ColumnId) -> Option<ColumnId>) -> Self {
        let Self::Best(best) = self else { return self };
        to(best.column).map_or(Self::Set, |column| Self::Best(Extreme { column, ..best }))
    }
}
