//! A suite at one scale: what every part of the benchmark starts from and reports to.

use std::cell::RefCell;
use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use tokio_postgres::Client;

use super::answer::{self, Answer};
use super::results::{Measure, Results, Setting};
use super::suite::{Query, Suite, Table};
use super::{Options, PeerKind, view};
use crate::harness::progress::Progress;

pub(super) struct Trial<'a> {
    pub(super) suite: &'a Suite,
    pub(super) options: &'a Options,
    pub(super) progress: &'a Progress,
    /// Those that the options chose.
    pub(super) queries: Vec<Query>,
    tables: Vec<Table>,
    scale: f64,
    results: &'a RefCell<Results>,
}

impl<'a> Trial<'a> {
    pub(super) fn new(
        suite: &'a Suite,
        options: &'a Options,
        scale: f64,
        progress: &'a Progress,
        results: &'a RefCell<Results>,
    ) -> Result<Self> {
        let mut queries = (suite.queries)(scale);
        for &number in &options.queries {
            let exists = queries.iter().any(|query| query.number == number);
            ensure!(exists, "the {} benchmark has no query {number}", suite.title);
        }
        queries.retain(|it| options.queries.is_empty() || options.queries.contains(&it.number));
        progress.detail("generating rows");
        Ok(Self {
            suite,
            options,
            progress,
            queries,
            tables: (suite.tables)(scale),
            scale,
            results,
        })
    }

    pub(super) fn tables_of<'q>(
        &self,
        queries: impl IntoIterator<Item = &'q Query>,
    ) -> Vec<&Table> {
        let queries: Vec<_> = queries.into_iter().collect();
        self.tables.iter().filter(|table| queries.iter().any(|query| query.reads(table))).collect()
    }

    pub(super) fn peers(&self) -> impl Iterator<Item = PeerKind> {
        self.suite.peers.iter().copied().filter(|peer| self.options.peers.contains(peer))
    }

    /// Fails unless the view has the rows of `answer`. With none, the server runs the query itself.
    pub(super) async fn check(
        &self,
        client: &Client,
        query: &Query,
        answer: Option<&Answer>,
    ) -> Result<()> {
        let own;
        let answer = match answer {
            Some(answer) => answer,
            None => {
                self.note("no peer answered, so Tidewell's own SELECT checked these", query);
                own = Answer::new("a SELECT", &answer::read(client, &query.sql).await?, Vec::new());
                &own
            }
        };
        self.note_if_empty(query, answer);
        answer.check(&view::rows(client).await?)
    }

    pub(super) fn record(&self, workers: NonZeroUsize, measure: Measure, name: &str, value: f64) {
        let setting = Setting { scale: self.scale, workers };
        self.results.borrow_mut().record(setting, measure, name, value);
    }

    pub(super) fn note(&self, remark: impl std::fmt::Display, query: &Query) {
        self.results.borrow_mut().note(format!("At scale {}, {remark}", self.scale), query.number);
    }

    pub(super) fn note_if_empty(&self, query: &Query, answer: &Answer) {
        if answer.is_empty() {
            self.note("these had no rows to check", query);
        }
    }
}
