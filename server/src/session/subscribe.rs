//! `SUBSCRIBE` and `TAIL`: the engine's events as rows.

use std::iter::{once, repeat_n};
use std::sync::Arc;
use std::time::Instant;

use tidewell_data::{Batch, Column, Datum, Env, Error, Result, SqlState};
use tidewell_dataflow::{Cancel, EagerSubscription, Event, Start, Subscription, Time};
use tidewell_plan::{ArrangementId, Layout, Query};
use tidewell_planner::{Subscribe, SubscribeSource};

use super::feed::Source;
use super::{Results, Session};
use crate::database::TransientView;

pub(super) struct Changes {
    source: Followed,
    _view: Option<TransientView>,
}

enum Followed {
    InOrder(Timed),
    Eagerly(Box<EagerSubscription>),
}

struct Timed {
    subscription: Subscription,
    progress: bool,
    /// Of a whole row, with `_time` and the like.
    width: usize,
}

impl Session {
    pub(super) fn subscribe(&self, request: &Subscribe, env: Env) -> Result<Results> {
        let (id, view) = match &request.source {
            SubscribeSource::Arrangement(id) => (*id, None),
            SubscribeSource::Query(query) => {
                let id = self.database.engine.new_id();
                (id, Some(self.create_transient(id, query, &request.reads, env)?))
            }
        };
        let start = if request.snapshot { Start::Snapshot } else { Start::Changes };
        let (engine, width, progress) =
            (&self.database.engine, request.fields.len(), request.progress);
        // An eager snapshot may come after later rows.
        if view.is_some()
            && (request.eager.is_none() || !request.snapshot && engine.growth(id).is_monotone())
        {
            engine.wait_ready(id, &self.cancel)?;
        }
        let source = if let Some(name) = &request.eager {
            let subscription = engine.subscribe_eagerly(id, name, start, &self.cancel)?;
            Followed::Eagerly(Box::new(subscription.with_width(width)))
        } else {
            let subscription = engine.subscribe(id, start, &self.cancel)?;
            let subscription = subscription.with_width(width - 2 - usize::from(progress));
            Followed::InOrder(Timed { subscription, progress, width })
        };
        let changes = Changes { source, _view: view };
        Ok(Results::new(request.fields.as_slice().into(), Source::Changes(changes)))
    }

    fn create_transient(
        &self,
        id: ArrangementId,
        query: &Query,
        reads: &[ArrangementId],
        env: Env,
    ) -> Result<TransientView> {
        let layout = Arc::new(Layout::new(query.output.columns.len(), Vec::new()));
        self.create_view(id, "subscription", query, layout, env)?;
        let view = self.database.adopt(id, reads);
        // A drop that committed since planning did not know of this view.
        let catalog = self.catalog();
        if reads.iter().any(|&read| catalog.get(read).is_none()) {
            return Err(Error::new(SqlState::UNDEFINED_TABLE, "the relation was dropped"));
        }
        Ok(view)
    }
}

impl Changes {
    /// Some rows, or `None` at the deadline.
    pub(super) fn next(
        &mut self,
        deadline: Option<Instant>,
        cancel: &Cancel,
    ) -> Result<Option<Batch>> {
        match &mut self.source {
            Followed::InOrder(timed) => timed.next(deadline, cancel),
            Followed::Eagerly(subscription) => subscription.next(deadline, cancel),
        }
    }
}

impl Timed {
    fn next(&mut self, deadline: Option<Instant>, cancel: &Cancel) -> Result<Option<Batch>> {
        loop {
            match self.subscription.next(deadline, cancel)? {
                None => return Ok(None),
                Some(Event::Changes { time, batch }) if !batch.is_empty() => {
                    return Ok(Some(self.change_rows(time, batch)));
                }
                Some(Event::Progress(time)) if self.progress => {
                    return Ok(Some(self.progress_row(time)));
                }
                Some(_) => {}
            }
        }
    }

    fn change_rows(&self, time: Time, changes: Batch) -> Batch {
        let rows = changes.len();
        let columns = once(Column::repeat(Datum::Word(time.0 as i64), rows))
            .chain(self.progress.then(|| Column::repeat(false.into(), rows)))
            .chain(once(Column::from_words(changes.diffs)));
        let columns = columns.map(Arc::new).chain(changes.columns).take(self.width).collect();
        Batch { columns, diffs: vec![1; rows] }
    }

    fn progress_row(&self, time: Time) -> Batch {
        let known = [Datum::Word(time.0 as i64), true.into()];
        let row = known.into_iter().chain(repeat_n(Datum::Null, self.width - known.len()));
        Batch::new(row.map(|datum| Column::repeat(datum, 1)), vec![1])
    }
}
