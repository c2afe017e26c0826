//! Sort keys, windows and their frames.

use tidewell_data::{Error, Result, SqlState};

use super::Parser;
use crate::ast::{
    Direction, Frame, FrameBound, FrameExclusion, FrameUnits, NullsOrder, SortKey, Window,
};

impl Parser<'_> {
    pub(super) fn order_by(&mut self) -> Result<Vec<SortKey>> {
        self.by_list("order", Self::sort_key)
    }

    pub(super) fn sort_key(&mut self) -> Result<SortKey> {
        let expr = self.expr()?;
        let direction = match self.after("using", Self::operator_name)? {
            Some(operator) => Direction::Using(Box::new(operator)),
            None if self.descending() => Direction::Descending,
            None => Direction::Ascending,
        };
        Ok(SortKey { expr, direction, nulls: self.nulls_order() })
    }

    pub(super) fn descending(&mut self) -> bool {
        !self.eat("asc") && self.eat("desc")
    }

    pub(super) fn nulls_order(&mut self) -> Option<NullsOrder> {
        self.choose(&[("nulls first", NullsOrder::First), ("nulls last", NullsOrder::Last)])
    }

    pub(super) fn window(&mut self) -> Result<Window> {
        let position = self.position();
        self.in_parens(|p| {
            let at_clause = matches!(p.word, "partition" | "rows" | "range" | "groups");
            let base = if at_clause { None } else { p.optional_ident()? };
            let partition_by = p.by_list("partition", Self::expr)?;
            Ok(Window { base, partition_by, order_by: p.order_by()?, frame: p.frame()?, position })
        })
    }

    /// `word BY a, b`, or nothing.
    fn by_list<T>(&mut self, word: &str, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if !self.eat(word) {
            return Ok(Vec::new());
        }
        self.expect("by")?;
        self.list(item)
    }

    fn frame(&mut self) -> Result<Option<Frame>> {
        const UNITS: [(&str, FrameUnits); 3] = [
            ("rows", FrameUnits::Rows),
            ("range", FrameUnits::Range),
            ("groups", FrameUnits::Groups),
        ];
        const EXCLUSIONS: [(&str, FrameExclusion); 4] = [
            ("current row", FrameExclusion::CurrentRow),
            ("group", FrameExclusion::Group),
            ("ties", FrameExclusion::Ties),
            ("no others", FrameExclusion::NoOthers),
        ];
        let Some(units) = self.choose(&UNITS) else { return Ok(None) };
        let has_end = self.eat("between");
        let position = self.position();
        let start = self.frame_bound()?;
        let mut end = FrameBound::CurrentRow;
        if has_end {
            self.expect("and")?;
            end = self.frame_bound()?;
        }
        if let Some(problem) = impossible_order(&start, &end) {
            return Err(Error::new(SqlState::WINDOWING_ERROR, problem).at(position));
        }
        let exclusion = self.after("exclude", |p| p.expect_choice(&EXCLUSIONS))?;
        let exclusion = exclusion.unwrap_or(FrameExclusion::NoOthers);
        Ok(Some(Frame { units, start, end, exclusion }))
    }

    fn frame_bound(&mut self) -> Result<FrameBound> {
        Ok(if self.eat_phrase("unbounded preceding") {
            FrameBound::UnboundedPreceding
        } else if self.eat_phrase("unbounded following") {
            FrameBound::UnboundedFollowing
        } else if self.eat_phrase("current row") {
            FrameBound::CurrentRow
        } else {
            let offset = self.expr()?;
            let precedes = self.expect_choice(&[("preceding", true), ("following", false)])?;
            if precedes { FrameBound::Preceding(offset) } else { FrameBound::Following(offset) }
        })
    }
}

fn impossible_order(start: &FrameBound, end: &FrameBound) -> Option<&'static str> {
    use FrameBound::{CurrentRow, Following, Preceding, UnboundedFollowing, UnboundedPreceding};
    Some(match (start, end) {
        (UnboundedFollowing, _) => "frame start cannot be UNBOUNDED FOLLOWING",
        (_, UnboundedPreceding) => "frame end cannot be UNBOUNDED PRECEDING",
        (CurrentRow, Preceding(_)) => "frame starting from current row cannot have preceding rows",
        (Following(_), Preceding(_) | CurrentRow) => {
            "frame starting from following row cannot have preceding rows"
        }
        _ => return None,
    })
}
