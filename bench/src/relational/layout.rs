//! The results as tables, with a row for each query. Every ratio is SQL's figure over the other's.

use std::num::NonZeroUsize;

use super::peer::PeerKind;
use super::results::{Measure, Results, Setting};
use super::{Options, Part};
use crate::harness::report::{Figures, Table, Unit, counted};

pub(super) struct Layout<'a> {
    pub(super) results: &'a Results,
    pub(super) options: &'a Options,
    pub(super) scales: &'a [f64],
}

/// Which way a ratio is worse.
#[derive(Clone, Copy)]
enum Worst {
    Least,
    Greatest,
}

impl Layout<'_> {
    pub(super) fn tables(&self) -> Vec<Table> {
        let (options, mut tables) = (self.options, Vec::new());
        let mut add = |part, table| tables.extend(options.has(part).then_some(table));
        let (fewest, more) = (options.workers[0], &options.workers[1..]);
        for &scale in self.scales {
            for &workers in &options.workers {
                let setting = Setting { scale, workers };
                for batch in &options.batch {
                    add(Part::Dataflows, self.dataflows(setting, batch.get()));
                }
                add(Part::Loaded, self.loaded(setting));
                add(Part::Create, self.create(setting));
                add(Part::Create, self.table_sizes(setting));
                add(Part::Stream, self.stream(setting));
                add(Part::Latency, self.latency(setting));
            }
            for &workers in more {
                add(Part::Loaded, self.gain(Setting { scale, workers: fewest }, workers));
            }
        }
        if options.has(Part::Create) || options.has(Part::Latency) {
            for pair in self.scales.windows(2) {
                let from = |&workers| Setting { scale: pair[0], workers };
                tables.extend(options.workers.iter().map(|it| self.growth(from(it), pair[1])));
            }
        }
        tables
    }

    fn dataflows(&self, setting: Setting, batch: usize) -> Table {
        let get = |measure| self.results.get(setting, measure);
        let (ours, theirs) = (get(Measure::Rate(batch)), get(Measure::BaselineRate(batch)));
        let (state, their_state) = (get(Measure::State(batch)), get(Measure::BaselineState(batch)));
        let mut wire = Figures::default();
        for (query, _) in ours.iter() {
            wire.add(query, Unit::PerSecond, get(Measure::WireRate(batch)).get(query));
        }
        let (speed, size) = (ours.over(&theirs), state.over(&their_state));
        Table::new(format!("in process, {} a batch, {setting}", counted(batch, "row")))
            .column("SQL", ours)
            .column("differential", theirs)
            .column("ratio", summarized(speed, Worst::Least))
            .column("over the wire", wire)
            .column("SQL state", state)
            .column("differential state", their_state)
            .column("state ratio", summarized(size, Worst::Greatest))
    }

    fn loaded(&self, setting: Setting) -> Table {
        let [ours, theirs] =
            [Measure::Loaded, Measure::BaselineLoaded].map(|it| self.results.get(setting, it));
        let ratios = summarized(ours.over(&theirs), Worst::Greatest);
        Table::new(format!("over loaded data, {setting}"))
            .column("SQL", ours)
            .column("differential", theirs)
            .column("ratio", ratios)
    }

    fn gain(&self, from: Setting, workers: NonZeroUsize) -> Table {
        let get = |setting, measure| self.results.get(setting, measure);
        let [ours, theirs] = [Measure::Loaded, Measure::BaselineLoaded]
            .map(|measure| get(from, measure).over(&get(Setting { workers, ..from }, measure)));
        let ratios = ours.over(&theirs);
        Table::new(format!("speed-up over loaded data, {from} to {workers}"))
            .column("SQL", summarized(ours, Worst::Least))
            .column("differential", summarized(theirs, Worst::Least))
            .column("ratio", summarized(ratios, Worst::Least))
    }

    fn create(&self, setting: Setting) -> Table {
        let ours = self.results.get(setting, Measure::Create);
        let mut table = Table::new(format!("create, {setting}"))
            .column("SQL", ours.clone())
            .column("memory", self.results.get(setting, Measure::Memory));
        for peer in [PeerKind::Duckdb, PeerKind::Postgres] {
            let theirs = self.results.get(setting, Measure::Recompute(peer));
            let ratios = summarized(ours.over(&theirs), Worst::Greatest);
            table =
                table.column(peer.name(), theirs).column(format!("over {}", peer.name()), ratios);
        }
        table
    }

    fn table_sizes(&self, setting: Setting) -> Table {
        let [ours, theirs] =
            [Measure::Tables, Measure::PostgresTables].map(|it| self.results.get(setting, it));
        let ratio = ours.over(&theirs);
        Table::new(format!("size, {setting}"))
            .column("resident", ours)
            .column("PostgreSQL", theirs)
            .column("ratio", ratio)
    }

    fn stream(&self, setting: Setting) -> Table {
        let table = Table::new(format!("over the wire, {setting}"));
        self.options.batch.iter().fold(table, |table, batch| {
            let rates = self.results.get(setting, Measure::WireRate(batch.get()));
            table.column(counted(batch.get(), "row"), rates)
        })
    }

    fn latency(&self, setting: Setting) -> Table {
        Table::new(format!("one-row latency, {setting}"))
            .column("p50", self.results.get(setting, Measure::LatencyP50))
            .column("p99", self.results.get(setting, Measure::LatencyP99))
    }

    fn growth(&self, from: Setting, scale: f64) -> Table {
        let growth = |measure| {
            let larger = self.results.get(Setting { scale, ..from }, measure);
            summarized(larger.over(&self.results.get(from, measure)), Worst::Greatest)
        };
        Table::new(format!("growth to scale {scale} from {from}"))
            .column("create", growth(Measure::Create))
            .column("memory", growth(Measure::Memory))
            .column("latency p50", growth(Measure::LatencyP50))
            .column("latency p99", growth(Measure::LatencyP99))
    }
}

/// Adds the geometric mean and the worst. A growth in memory too small to measure can make a ratio
/// zero or negative, and that is left out of both.
fn summarized(mut ratios: Figures, worst: Worst) -> Figures {
    let values: Vec<_> = ratios.iter().map(|(_, value)| value).filter(|&it| it > 0.0).collect();
    let mean = values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64;
    ratios.add("geometric mean", Unit::Ratio, mean.exp());
    let worse = match worst {
        Worst::Least => f64::min,
        Worst::Greatest => f64::max,
    };
    ratios.add("worst", Unit::Ratio, values.into_iter().reduce(worse));
    ratios
}
