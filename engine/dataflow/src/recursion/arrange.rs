//! From column batches to a trace, and back.

use std::collections::BTreeMap;
use std::rc::Rc;

use differential_dataflow::batcher::{Batcher, Extract};
use differential_dataflow::operators::arrange::arrangement::arrange_core;
use tidewell_data::sort::Direction;
use tidewell_data::{Batch, Column, Diff, interrupt, packed};
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::progress::Antichain;
use timely::progress::frontier::AntichainRef;
use timely::progress::operate::FrontierInterest;

use super::LoopTime;
use super::history::{Arranged, History, Trace};
use super::rows::{Head, Row, Rows};
use crate::errors;
use crate::render::{Collection, Context, Updates};

/// Starts a value that is an error row. No packed value starts with it.
pub(super) const ERROR_MARK: u8 = 0xFF;

/// How rows are cut into key and value.
#[derive(Default)]
pub(crate) struct Shape {
    pub(crate) keys: usize,
    /// How the first columns of the value sort. The others ascend.
    pub(crate) directions: Vec<Direction>,
    /// Rows with NULL in one of these columns are left out.
    pub(crate) strict: Vec<usize>,
}

pub(crate) fn arrange<'scope>(input: Collection<'scope>, shape: Shape) -> Arranged<'scope> {
    let pact = input.exchange(0..shape.keys);
    let batcher =
        Sorter { columns: input.columns, shape, waiting: BTreeMap::new(), lower: Antichain::new() };
    arrange_core::<_, _, _, Trace>(input.stream, pact, "Arrange", |_, _| batcher)
}

/// The updates of an arrangement as they are sealed: `keys` columns, then the rest of `width`.
pub(crate) fn flatten<'scope>(
    arranged: Arranged<'scope>,
    keys: usize,
    width: usize,
    context: &Rc<Context>,
) -> Collection<'scope> {
    let mut builder = OperatorBuilder::new("Flatten".to_owned(), arranged.stream.scope());
    let mut input = builder.new_input(arranged.stream, Pipeline);
    let (mut output, stream) = builder.new_output();
    builder.set_notify_for(0, FrontierInterest::Never);
    let context = Rc::clone(context);
    builder.build(move |_| {
        move |_| {
            let mut output = output.activate();
            input.for_each(|capability, spans| {
                for history in spans.drain(..).filter_map(|span| span.inner) {
                    output.give(&capability, &mut unpack(&history, keys, width, &context));
                }
            });
        }
    });
    Collection::new(stream, width)
}

fn unpack(history: &History, keys: usize, width: usize, context: &Context) -> Updates {
    let mut by_time = vec![(vec![Column::default(); width], Vec::new()); history.times.len()];
    let mut scratch = Vec::new();
    for key in 0..history.keys.len() {
        for update in history.updates(key) {
            interrupt::poll();
            let (value, diff) = (history.values.get(update), history.diffs[update]);
            if (value.head >> 56) as u8 == ERROR_MARK {
                let mut error = vec![Column::default(); errors::WIDTH];
                value.with_bytes(&mut scratch, |bytes| {
                    packed::unpack_row(&bytes[1..], &mut error).len()
                });
                context.add_error_rows(history.time(update).time(), Batch::new(error, vec![diff]));
                continue;
            }
            let (columns, diffs) = &mut by_time[history.stamps[update] as usize];
            history.keys.get(key).unpack(&mut columns[..keys], &mut scratch);
            value.unpack(&mut columns[keys..], &mut scratch);
            diffs.push(diff);
        }
    }
    let batches = by_time.into_iter().map(|(columns, diffs)| Batch::new(columns, diffs));
    history.times.iter().copied().zip(batches).collect()
}

/// Holds batches until their time is complete, and then sorts them.
struct Sorter {
    columns: Vec<usize>,
    shape: Shape,
    waiting: BTreeMap<LoopTime, Vec<Batch>>,
    lower: Antichain<LoopTime>,
}

/// What is sorted for each update.
#[derive(Clone, Copy)]
struct Entry {
    key: Head,
    value: Head,
    stamp: u32,
    row: u32,
}

impl Batcher<Updates> for Sorter {
    fn insert(&mut self, updates: &mut Updates) {
        for (time, batch) in updates.drain() {
            let batch = batch.project(&self.columns).without_nulls(&self.shape.strict);
            self.waiting.entry(time).or_default().push(batch);
        }
    }
}

impl Extract for Sorter {
    type Time = LoopTime;
    type Output = History;

    fn extract<'a>(
        &'a mut self,
        upper: AntichainRef<'_, LoopTime>,
    ) -> (Option<History>, AntichainRef<'a, LoopTime>) {
        let (mut keys, mut values) = (Rows::default(), Rows::default());
        let (mut times, mut entries, mut diffs) = (Vec::new(), Vec::new(), Vec::<Diff>::new());
        self.lower.clear();
        self.waiting.retain(|time, batches| {
            if upper.less_equal(time) {
                self.lower.insert(*time);
                return true;
            }
            for batch in batches.drain(..) {
                interrupt::reserve(batch.bytes());
                interrupt::reserve_in(&diffs, batch.len());
                keys.extend(&batch.columns[..self.shape.keys], &[], batch.len());
                values.extend(
                    &batch.columns[self.shape.keys..],
                    &self.shape.directions,
                    batch.len(),
                );
                diffs.extend(batch.diffs);
            }
            interrupt::reserve_in(&entries, diffs.len() - entries.len());
            entries.extend((entries.len()..diffs.len()).map(|row| Entry {
                key: keys.heads()[row],
                value: values.heads()[row],
                stamp: times.len() as u32,
                row: row as u32,
            }));
            times.push(*time);
            false
        });
        (seal(entries, &keys, &values, &diffs, times), self.lower.borrow())
    }
}

fn seal(
    mut entries: Vec<Entry>,
    keys: &Rows,
    values: &Rows,
    diffs: &[Diff],
    times: Vec<LoopTime>,
) -> Option<History> {
    let key = |entry: &Entry| row_of(entry.key, keys, entry.row);
    let value = |entry: &Entry| row_of(entry.value, values, entry.row);
    if times.len() > 1 || keys.has_long_rows() || values.has_long_rows() {
        entries.sort_unstable_by(|a, b| {
            key(a).cmp(&key(b)).then_with(|| value(a).cmp(&value(b))).then(a.stamp.cmp(&b.stamp))
        });
    } else {
        entries.sort_unstable_by_key(|entry| u128::from(entry.key) << 64 | u128::from(entry.value));
    }
    let mut history = History::with_capacity(times, entries.len(), entries.len());
    for of_key in entries.chunk_by(|a, b| key(a) == key(b)) {
        interrupt::poll();
        for equal in of_key.chunk_by(|a, b| value(a) == value(b) && a.stamp == b.stamp) {
            let sum: Diff = equal.iter().map(|entry| diffs[entry.row as usize]).sum();
            if sum != 0 {
                history.push(value(&equal[0]), equal[0].stamp, sum);
            }
        }
        history.end_key(key(&of_key[0]));
    }
    history.finish()
}

/// A short row is all in its head, so it costs no look-up.
#[inline]
fn row_of(head: Head, rows: &Rows, at: u32) -> Row<'_> {
    if Row::is_long(head) { rows.get(at as usize) } else { Row::short(head) }
}
