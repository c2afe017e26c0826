//! Everything that was measured, before it is laid out.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;

use super::peer::PeerKind;
use crate::harness::report::{Figures, Unit, counted};

/// A measure is of SQL unless it says otherwise. A number is a batch size.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Measure {
    Rate(usize),
    BaselineRate(usize),
    State(usize),
    BaselineState(usize),
    /// The time to create a view in process.
    Loaded,
    BaselineLoaded,
    Create,
    Recompute(PeerKind),
    Memory,
    Tables,
    PostgresTables,
    WireRate(usize),
    LatencyP50,
    LatencyP99,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Setting {
    pub(super) scale: f64,
    pub(super) workers: NonZeroUsize,
}

#[derive(Default)]
pub(super) struct Results {
    /// Each has a figure for each query.
    columns: Vec<((Setting, Measure), Figures)>,
    /// Remarks, each with the queries that it is about.
    notes: BTreeMap<String, BTreeSet<usize>>,
}

impl Results {
    pub(super) fn record(&mut self, setting: Setting, measure: Measure, name: &str, value: f64) {
        let at = self.columns.iter().position(|(key, _)| *key == (setting, measure));
        let at = at.unwrap_or_else(|| {
            self.columns.push(((setting, measure), Figures::default()));
            self.columns.len() - 1
        });
        self.columns[at].1.add(name, measure.unit(), value);
    }

    /// Empty if it was not measured.
    pub(super) fn get(&self, setting: Setting, measure: Measure) -> Figures {
        let found = self.columns.iter().find(|(key, _)| *key == (setting, measure));
        found.map(|(_, figures)| figures.clone()).unwrap_or_default()
    }

    pub(super) fn note(&mut self, remark: String, query: usize) {
        self.notes.entry(remark).or_default().insert(query);
    }

    pub(super) fn notes(&self) -> impl Iterator<Item = String> {
        self.notes.iter().map(|(remark, queries)| {
            let names: Vec<_> = queries.iter().map(|number| format!("Q{number}")).collect();
            format!("{remark}: {}", names.join(", "))
        })
    }
}

impl std::fmt::Display for Setting {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "scale {}, {}", self.scale, counted(self.workers.get(), "worker"))
    }
}

impl Measure {
    fn unit(self) -> Unit {
        match self {
            Self::Rate(_) | Self::BaselineRate(_) | Self::WireRate(_) => Unit::PerSecond,
            Self::State(_)
            | Self::BaselineState(_)
            | Self::Memory
            | Self::Tables
            | Self::PostgresTables => Unit::Megabytes,
            Self::Loaded | Self::BaselineLoaded | Self::Create | Self::Recompute(_) => {
                Unit::Seconds
            }
            Self::LatencyP50 | Self::LatencyP99 => Unit::Milliseconds,
        }
    }
}
