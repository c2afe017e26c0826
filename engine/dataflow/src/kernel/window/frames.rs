//! A window's frames with their offsets evaluated, and how far they reach.

use std::sync::Arc;

use tidewell_data::packed::{self, Packed};
use tidewell_data::sort::Direction;
use tidewell_data::{Column, Diff, Env, Error, Result, SqlState, Value};
use tidewell_plan::physical::Accumulate;
use tidewell_plan::{Bound, Expr, Frame, WindowFunction, physical};

#[derive(Clone)]
pub(crate) struct Frames {
    pub(super) plan: Arc<physical::Window>,
    /// One for each call.
    pub(super) frames: Vec<Frame<usize, i64>>,
    /// `None` if some call needs the whole partition.
    reach: Option<Reach>,
}

/// How far apart two rows can be, if one's results depend on the other.
#[derive(Clone, Default)]
struct Reach {
    rows: u64,
    /// `None` if no frame goes by peers.
    groups: Option<u64>,
    /// The columns of each bound by value: its key and its limit.
    values: Vec<[usize; 2]>,
    /// Some call depends on all the rows before, but only through what a prefix keeps of them.
    cumulative: bool,
}

impl Frames {
    pub(crate) fn new(plan: &Arc<physical::Window>, env: &Env) -> Result<Self> {
        let frame = |call: &physical::WindowCall| {
            let (start, end) = (
                bound(&call.frame.start, "starting", env)?,
                bound(&call.frame.end, "ending", env)?,
            );
            Ok(Frame { start, end, exclusion: call.frame.exclusion })
        };
        let frames = plan.calls.iter().map(frame).collect::<Result<Vec<_>>>()?;
        Ok(Self { plan: Arc::clone(plan), reach: Reach::of(plan, &frames), frames })
    }

    pub(super) fn direction(&self) -> Direction {
        self.plan.directions.first().copied().unwrap_or(Direction::ASCENDING)
    }

    pub(super) fn has_filters(&self) -> bool {
        self.plan.filters().next().is_some()
    }

    pub(super) fn is_cumulative(&self) -> bool {
        self.reach.as_ref().is_some_and(|reach| reach.cumulative)
    }

    /// The part of a packed row that its peers share.
    pub(super) fn peers<'a>(&self, row: &'a [u8]) -> &'a [u8] {
        &row[..row.len() - packed::skip(row, self.plan.peers).len()]
    }

    /// Walks `rows` away from `from`, and gives the first that is twice out of reach of it.
    pub(super) fn out_of_reach<'a>(
        &self,
        from: &'a [u8],
        mut rows: impl Iterator<Item = (&'a [u8], Diff)>,
    ) -> Option<Packed> {
        let reach = self.reach.as_ref()?;
        let once = self.hop(reach, from, &mut rows)?;
        self.hop(reach, once, &mut rows).map(Packed::from_slice)
    }

    fn hop<'a>(
        &self,
        reach: &Reach,
        from: &'a [u8],
        rows: &mut impl Iterator<Item = (&'a [u8], Diff)>,
    ) -> Option<&'a [u8]> {
        let (mut passed, mut groups, mut last) = (0u64, 0, self.peers(from));
        rows.find_map(|(row, count)| {
            passed = passed.saturating_add(count.unsigned_abs());
            groups += u64::from(std::mem::replace(&mut last, self.peers(row)) != last);
            let beyond = passed > reach.rows && reach.groups.is_none_or(|most| groups > most);
            (beyond && !self.are_linked(reach, from.min(row), from.max(row))).then_some(row)
        })
    }

    /// Whether a bound by value puts either row in the other's frame.
    fn are_linked(&self, reach: &Reach, earlier: &[u8], later: &[u8]) -> bool {
        reach.values.iter().any(|columns| {
            let [key, limit] = columns.map(|at| {
                let mut both = Column::default();
                for row in [earlier, later] {
                    packed::unpack(packed::skip(row, at - self.plan.keys), &mut both);
                }
                both
            });
            let compare = |a, b| self.direction().compare(a, b);
            compare(key.get(1), limit.get(0)).is_le() || compare(key.get(0), limit.get(1)).is_ge()
        })
    }
}

impl Reach {
    fn of(plan: &physical::Window, frames: &[Frame<usize, i64>]) -> Option<Self> {
        let mut reach = Self { rows: plan.longest_shift?, ..Self::default() };
        for (call, frame) in plan.calls.iter().zip(frames) {
            let mut bounds = &[&frame.start, &frame.end][..];
            match &call.function {
                WindowFunction::Shift { .. } => continue,
                WindowFunction::RowNumber | WindowFunction::Rank | WindowFunction::DenseRank => {
                    reach.cumulative = true;
                    continue;
                }
                WindowFunction::Aggregate(of)
                    if frame.start == Bound::Unbounded
                        && !matches!(of.function, Accumulate::Collect(_)) =>
                {
                    (reach.cumulative, bounds) = (true, &bounds[1..]);
                    // An exclusion may leave out peers, which must then be in the stretch.
                    reach.groups = reach.groups.max(Some(0));
                }
                WindowFunction::Nth { .. }
                | WindowFunction::Last(_)
                | WindowFunction::Aggregate(_) => {}
                _ => return None,
            }
            for &bound in bounds {
                match *bound {
                    Bound::Unbounded => return None,
                    Bound::Rows { offset, .. } => {
                        reach.rows = reach.rows.max(offset.unsigned_abs())
                    }
                    Bound::Groups { offset, .. } => {
                        reach.groups = reach.groups.max(Some(offset.unsigned_abs()))
                    }
                    Bound::Value { key, limit } => {
                        reach.groups = reach.groups.max(Some(0));
                        reach.values.push([key, limit]);
                    }
                }
            }
        }
        Some(reach)
    }
}

fn bound(bound: &Bound<usize, Expr>, which: &str, env: &Env) -> Result<Bound<usize, i64>> {
    let count = |offset: &Expr| {
        let (state, fault) = match offset.evaluate_constant(env)? {
            Value::Word(count @ 0..) => return Ok(count),
            Value::Word(_) => (SqlState::INVALID_PRECEDING_OR_FOLLOWING_SIZE, "negative"),
            _ => (SqlState::NULL_VALUE_NOT_ALLOWED, "null"),
        };
        Err(Error::new(state, format!("frame {which} offset must not be {fault}")))
    };
    Ok(match bound {
        Bound::Unbounded => Bound::Unbounded,
        Bound::Rows { offset, preceding } => {
            Bound::Rows { offset: count(offset)?, preceding: *preceding }
        }
        Bound::Groups { offset, preceding } => {
            Bound::Groups { offset: count(offset)?, preceding: *preceding }
        }
        &Bound::Value { key, limit } => Bound::Value { key, limit },
    })
}
