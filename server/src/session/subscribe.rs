//! `SUBSCRIBE` and `TAIL`: the engine's events as rows.

use std::iter::{once, repeat_n};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use tidewell_data::{Batch, Column, Datum, Env, Error, Result, SqlState};
use tidewell_dataflow::{
    Bookmark, Cancel, EagerSubscription, Event, OnError, Request, Start, Subscription, Time,
    ViewSpec,
};
use tidewell_plan::{ArrangementId, Layout, Mode, Query};
use tidewell_planner::{Subscribe, SubscribeSource};

use super::compile::Compiled;
use super::feed::Source;
use super::identity::Permit;
use super::{Results, Session, past};
use crate::database::TransientView;

/// What errors call the view of a subscribed query.
const TRANSIENT_NAME: &str = "subscription";

pub(super) struct Changes {
    source: Followed,
    permit: Permit,
    _view: Option<TransientView>,
    is_attached: Arc<AtomicBool>,
}

enum Followed {
    InOrder(Box<Timed>),
    Eagerly(Box<EagerSubscription>),
}

struct Timed {
    subscription: Subscription,
    progress: bool,
    /// Of a whole row, with `_time` and the like.
    width: usize,
}

impl Session {
    pub(super) fn subscribe(
        &self,
        request: &Subscribe,
        compiled: &Compiled,
        env: Env,
    ) -> Result<Results> {
        let time = |time: &Option<_>| time.as_ref().map(|it| past::evaluate(it, &env)).transpose();
        let (start_time, up_to) = (time(&request.as_of)?, time(&request.up_to)?);
        let (id, view, as_of) = match &request.source {
            SubscribeSource::Arrangement(id) => {
                let catalog = self.catalog();
                let name = catalog.get(*id).map_or("", |object| &object.name);
                let as_of = start_time.map(|time| self.database.engine.bookmark(*id, name, time));
                (*id, None, as_of.transpose()?)
            }
            SubscribeSource::Query(query) => {
                let id = self.database.engine.new_id();
                let as_of = self.create_transient(id, query, start_time, env)?;
                (id, Some(self.adopt_transient(id, &request.reads)?), as_of)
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
            let on_error = if request.skip_errors { OnError::Skip } else { OnError::End };
            let request = Request { start, as_of, up_to, on_error };
            let subscription = engine.subscribe(id, request, &self.cancel)?;
            let subscription = subscription.with_width(width - 2 - usize::from(progress));
            Followed::InOrder(Box::new(Timed { subscription, progress, width }))
        };
        let permit = self.permit(&request.reads, &compiled.catalog);
        let changes =
            Changes { source, permit, _view: view, is_attached: self.database.follow(id) };
        Ok(Results::new(request.fields.as_slice().into(), Source::Changes(changes)))
    }

    fn create_transient(
        &self,
        id: ArrangementId,
        query: &Query,
        as_of: Option<Time>,
        env: Env,
    ) -> Result<Option<Bookmark>> {
        let layout = Arc::new(Layout::new(query.output.columns.len(), Vec::new()));
        let spec = |plan| ViewSpec::new(TRANSIENT_NAME.to_owned(), plan, layout, env);
        let (engine, query) = (&self.database.engine, query.clone());
        match as_of {
            None => {
                engine.create_view(id, spec(self.optimize(query, Mode::Maintained))).map(|()| None)
            }
            Some(time) => {
                let spec = spec(self.optimize_for_past(query, Mode::Maintained));
                engine.create_view_as_of(id, spec, time, &self.cancel).map(Some)
            }
        }
    }

    fn adopt_transient(&self, id: ArrangementId, reads: &[ArrangementId]) -> Result<TransientView> {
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
    pub(super) fn is_finished(&self) -> bool {
        matches!(&self.source, Followed::InOrder(timed) if timed.subscription.is_finished())
    }

    /// Some rows, or `None` at the deadline or the end.
    pub(super) fn next(
        &mut self,
        deadline: Option<Instant>,
        cancel: &Cancel,
    ) -> Result<Option<Batch>> {
        let rows = match &mut self.source {
            Followed::InOrder(timed) => timed.next(deadline, cancel),
            Followed::Eagerly(subscription) => subscription.next(deadline, cancel),
        };
        if self.is_attached.load(Ordering::SeqCst) {
            return Err(Error::new(SqlState::UNDEFINED_TABLE, "the table has become a partition"));
        }
        self.permit.check().and(rows)
    }
}

impl Timed {
    fn next(&mut self, deadline: Option<Instant>, cancel: &Cancel) -> Result<Option<Batch>> {
        loop {
            match self.subscription.next(deadline, cancel)? {
                None => return Ok(None),
                Some(Event::Changes { time, batch }) => {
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
