//! The runs at one worker count, and the tables that set their figures side by side.

use std::num::NonZeroUsize;

use super::script::{BATCHED, LOAD, PEAK_MEMORY, UPDATE_MEDIAN};
use super::sql::CREATE_VIEW;
use crate::harness::report::{Figures, Table, Unit, counted};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Side {
    Sql,
    Differential,
}

impl Side {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Side::Sql => "SQL",
            Side::Differential => "differential",
        }
    }
}

pub(crate) struct Heat {
    pub(crate) workers: NonZeroUsize,
    /// Indexed by [`Side`].
    runs: [Vec<Figures>; 2],
}

impl Heat {
    pub(crate) fn new(workers: NonZeroUsize) -> Self {
        Self { workers, runs: Default::default() }
    }

    pub(crate) fn record(&mut self, side: Side, figures: Figures) {
        self.runs[side as usize].push(figures);
    }

    pub(crate) fn table(&self) -> Table {
        side_by_side(self.name(), |side| self.median(side))
    }

    /// The ratios that matter most, each worded so that it reads in one direction.
    pub(crate) fn summary(&self, plain_name: &str, plain: &Figures) -> Table {
        let (sql, differential) = (self.median(Side::Sql), self.median(Side::Differential));
        let (more, less) = (sql.over(&differential), differential.over(&sql));
        let mut ratios = Figures::default();
        for (name, ratio) in [
            ("load: times faster than differential", less.get(LOAD)),
            ("median update latency: times lower", less.get(UPDATE_MEDIAN)),
            ("throughput in batches: times higher", more.get(BATCHED)),
            ("peak memory: share of differential's", more.get(PEAK_MEMORY)),
            (&format!("load: times as long as {plain_name}"), sql.over(plain).get(LOAD)),
        ] {
            ratios.add(name, Unit::Ratio, ratio);
        }
        Table::new(format!("summary for {}", self.name())).column(Side::Sql.name(), ratios)
    }

    /// How many times faster the view is built here than in `base`. All of the baseline's load is
    /// building its view.
    pub(crate) fn gain_over(&self, base: &Heat) -> Table {
        let title = format!("gain from {} to {} workers", base.workers, self.workers);
        side_by_side(title, |side| {
            let figure = match side {
                Side::Sql => CREATE_VIEW,
                Side::Differential => LOAD,
            };
            let mut gain = Figures::default();
            gain.add(
                CREATE_VIEW,
                Unit::Ratio,
                base.median(side).over(&self.median(side)).get(figure),
            );
            gain
        })
    }

    pub(crate) fn name(&self) -> String {
        counted(self.workers.get(), "worker")
    }

    fn median(&self, side: Side) -> Figures {
        Figures::median(&self.runs[side as usize])
    }
}

fn side_by_side(title: String, figures: impl Fn(Side) -> Figures) -> Table {
    let (sql, differential) = (figures(Side::Sql), figures(Side::Differential));
    let ratios = sql.over(&differential);
    Table::new(title)
        .column(Side::Sql.name(), sql)
        .column(Side::Differential.name(), differential)
        .column("SQL/differential", ratios)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn figures(values: &[(&str, f64)]) -> Figures {
        let mut figures = Figures::default();
        values.iter().for_each(|&(name, value)| figures.add(name, Unit::Seconds, value));
        figures
    }

    fn heat(workers: usize, sql: &[(&str, f64)], differential: &[(&str, f64)]) -> Heat {
        let mut heat = Heat::new(NonZeroUsize::new(workers).unwrap());
        heat.record(Side::Sql, figures(sql));
        heat.record(Side::Differential, figures(differential));
        heat
    }

    #[test]
    fn gain_compares_view_creation_with_the_baselines_load() {
        let heat = |workers, create, load| heat(workers, &[(CREATE_VIEW, create)], &[(LOAD, load)]);
        let text = heat(2, 4.0, 2.0).gain_over(&heat(1, 6.0, 4.0)).to_string();
        let row: Vec<_> = text.lines().last().unwrap().split_whitespace().collect();
        assert_eq!(row, ["create", "view", "1.50", "×", "2.00", "×", "0.750", "×"]);
    }

    #[test]
    fn the_summary_turns_each_ratio_the_way_it_is_worded() {
        let sql = [(LOAD, 1.0), (UPDATE_MEDIAN, 1.0), (BATCHED, 40.0), (PEAK_MEMORY, 1.0)];
        let differential = [(LOAD, 3.0), (UPDATE_MEDIAN, 4.0), (BATCHED, 2.0), (PEAK_MEMORY, 2.0)];
        let text =
            heat(1, &sql, &differential).summary("BFS", &figures(&[(LOAD, 0.5)])).to_string();
        let ratios = text.lines().skip(2).filter_map(|row| row.split_whitespace().nth_back(1));
        assert_eq!(ratios.collect::<Vec<_>>(), ["3.00", "4.00", "20.0", "0.500", "2.00"]);
    }
}
