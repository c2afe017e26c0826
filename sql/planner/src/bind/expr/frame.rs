//! Window definitions: a partitioning, an order and a frame.

use tidewell_data::sort::SortKey;
use tidewell_data::{Datum, Error, Result, Type};
use tidewell_functions::{CastContext, RangeBound, range_offset_type};
use tidewell_plan::{Bound, ColumnId, Exclusion, Expr, Frame};
use tidewell_syntax::ast::{self, FrameBound, FrameExclusion, FrameUnits, Ident};

use crate::bind::Binder;
use crate::bind::query::{check_comparable, check_width, direction};
use crate::bind::scope::Clause;

#[derive(Clone, Default)]
pub(super) struct Definition {
    pub(super) partition: Vec<ColumnId>,
    pub(super) order: Vec<SortKey<ColumnId>>,
    /// If one was written.
    frame: Option<Frame>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Edge {
    Start,
    End,
}

impl Definition {
    pub(super) fn frame(&self) -> Frame {
        self.frame.clone().unwrap_or_else(|| Frame {
            start: Bound::Unbounded,
            end: if self.order.is_empty() { Bound::Unbounded } else { peers() },
            exclusion: Exclusion::NoOthers,
        })
    }
}

impl<'a> Binder<'a> {
    /// The `WINDOW` clause.
    pub(crate) fn name_windows(&mut self, windows: &'a [(Ident, ast::Window)]) -> Result<()> {
        self.stack(windows.len())?;
        for (Ident { name, position }, window) in windows {
            if self.level.windows.named.iter().any(|(other, _)| other == name) {
                let error = error!(WINDOWING_ERROR, "window \"{name}\" is already defined");
                return Err(error.at(*position));
            }
            let definition = self.window_definition(window).map_err(|e| e.at(window.position))?;
            self.level.windows.named.push((name.clone(), definition));
        }
        Ok(())
    }

    pub(super) fn named_window(&self, Ident { name, position }: &Ident) -> Result<Definition> {
        let found = self.level.windows.named.iter().find(|(other, _)| other == name);
        found.map(|(_, definition)| definition.clone()).ok_or_else(|| {
            error!(UNDEFINED_OBJECT, "window \"{name}\" does not exist").at(*position)
        })
    }

    pub(super) fn window_definition(&mut self, window: &'a ast::Window) -> Result<Definition> {
        let mut definition = match &window.base {
            Some(base) => self.extended_window(base, window)?,
            None => Definition::default(),
        };
        for key in &window.order_by {
            let column = self.window_key(&key.expr, "an ordering")?;
            let key = SortKey { column, direction: direction(key)? };
            if !definition.order.contains(&key) {
                definition.order.push(key);
            }
        }
        for key in &window.partition_by {
            let column = self.window_key(key, "an equality")?;
            if !definition.partition.contains(&column) {
                definition.partition.push(column);
            }
        }
        let frame = window.frame.as_ref().map(|frame| self.frame(frame, &definition.order));
        definition.frame = frame.transpose()?;
        Ok(definition)
    }

    fn extended_window(&self, base: &Ident, window: &ast::Window) -> Result<Definition> {
        let (definition, name) = (self.named_window(base)?, &base.name);
        if !window.partition_by.is_empty() {
            fail!(WINDOWING_ERROR, "cannot override PARTITION BY clause of window \"{name}\"");
        }
        if !window.order_by.is_empty() && !definition.order.is_empty() {
            fail!(WINDOWING_ERROR, "cannot override ORDER BY clause of window \"{name}\"");
        }
        if definition.frame.is_some() {
            fail!(WINDOWING_ERROR, "cannot copy window \"{name}\" because it has a frame clause");
        }
        Ok(definition)
    }

    fn window_key(&mut self, source: &'a ast::Expr, operator: &str) -> Result<ColumnId> {
        let expr = self.in_clause(Clause::Output, |binder| binder.resolved(source))?;
        if self.columns_behind(vec![expr.clone()])?.iter().any(|&id| self.level.windows.defines(id))
        {
            let message = "window functions are not allowed in window definitions";
            return Err(error!(WINDOWING_ERROR, "{message}").at(source.position));
        }
        check_comparable(&expr.ty, operator).map_err(|error| error.at(source.position))?;
        if let Some((id, _)) = self.level.windows.keys.iter().find(|(_, other)| *other == expr) {
            return Ok(*id);
        }
        let name = expr.as_column().map_or("", |id| self.pool.name(id)).to_owned();
        let id = self.pool.add(name, expr.ty.clone());
        self.level.windows.keys.push((id, expr));
        check_width(self.level.windows.keys.len())?;
        Ok(id)
    }

    fn frame(&mut self, frame: &'a ast::Frame, order: &[SortKey<ColumnId>]) -> Result<Frame> {
        if frame.units == FrameUnits::Groups && order.is_empty() {
            fail!(WINDOWING_ERROR, "GROUPS mode requires an ORDER BY clause");
        }
        Ok(Frame {
            start: self.bound(frame, Edge::Start, order)?,
            end: self.bound(frame, Edge::End, order)?,
            exclusion: match frame.exclusion {
                FrameExclusion::NoOthers => Exclusion::NoOthers,
                FrameExclusion::CurrentRow => Exclusion::CurrentRow,
                FrameExclusion::Group => Exclusion::Group,
                FrameExclusion::Ties => Exclusion::Ties,
            },
        })
    }

    fn bound(
        &mut self,
        frame: &'a ast::Frame,
        edge: Edge,
        order: &[SortKey<ColumnId>],
    ) -> Result<Bound> {
        let (source, preceding) = match if edge == Edge::Start { &frame.start } else { &frame.end }
        {
            FrameBound::UnboundedPreceding | FrameBound::UnboundedFollowing => {
                return Ok(Bound::Unbounded);
            }
            FrameBound::CurrentRow if frame.units == FrameUnits::Rows => {
                return Ok(Bound::Rows { offset: Expr::bigint(0), preceding: false });
            }
            FrameBound::CurrentRow => return Ok(peers()),
            FrameBound::Preceding(offset) => (offset, true),
            FrameBound::Following(offset) => (offset, false),
        };
        let bound = match (frame.units, order) {
            (FrameUnits::Rows, _) => {
                self.counted_offset(source, "ROWS").map(|offset| Bound::Rows { offset, preceding })
            }
            (FrameUnits::Groups, _) => self
                .counted_offset(source, "GROUPS")
                .map(|offset| Bound::Groups { offset, preceding }),
            (FrameUnits::Range, [key]) => {
                let (value, descending) = (self.pool.expr(key.column), key.direction.descending);
                let (subtract, upper) =
                    (preceding != descending, (edge == Edge::End) != descending);
                self.range_offset(source, &value.ty)
                    .and_then(|offset| RangeBound { value, offset, subtract, upper }.build())
            }
            (FrameUnits::Range, _) => Err(error!(
                WINDOWING_ERROR,
                "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column"
            )),
        };
        bound.map_err(|error| error.at(source.position))
    }

    fn counted_offset(&mut self, source: &'a ast::Expr, mode: &str) -> Result<Expr> {
        let bind = |binder: &mut Self| binder.argument_of(source, &Type::Int8, mode);
        let offset = self.in_clause(Clause::Scalar("a window frame"), bind)?;
        self.check_no_variables(&offset, mode)?;
        if !offset.reads_only(|_| false) {
            let feature = format!("a subquery or an outer column in the offset of {mode}");
            return Err(Error::unsupported(feature));
        }
        Ok(offset)
    }

    fn range_offset(&mut self, source: &'a ast::Expr, ordered: &Type) -> Result<Expr> {
        let operand = self.in_clause(Clause::Scalar("a window frame"), |b| b.operand(source))?;
        let ty = range_offset_type(ordered, &operand.expr.ty)?;
        let offset = self.cast(operand, &ty, CastContext::Implicit)?;
        self.check_no_variables(&offset, "RANGE")?;
        if offset.is_volatile() {
            return Err(Error::unsupported("a volatile function in the offset of RANGE"));
        }
        if offset.as_literal() == Some(Datum::Null) {
            fail!(NULL_VALUE_NOT_ALLOWED, "frame offset must not be null");
        }
        Ok(offset)
    }
}

fn peers() -> Bound {
    Bound::Groups { offset: Expr::bigint(0), preceding: false }
}
