//! Results: named figures, side by side in tables, printed as text or JSON.

use std::fmt;
use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// Everything that one benchmark found.
pub(crate) struct Report {
    pub(crate) title: String,
    pub(crate) tables: Vec<Table>,
}

#[derive(clap::Args)]
pub(crate) struct ReportOptions {
    /// Print JSON instead of tables
    #[arg(long, global = true)]
    json: bool,
}

impl Report {
    pub(crate) fn print(&self, options: &ReportOptions) -> io::Result<()> {
        let text = if options.json {
            format!("{:#}\n", self.to_json())
        } else {
            let tables: Vec<_> = self.tables.iter().map(Table::to_string).collect();
            format!("{}\n{}\n\n{}", self.title, hardware(), tables.join("\n"))
        };
        match io::stdout().write_all(text.as_bytes()) {
            // A reader such as `head` has seen all it wants.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result,
        }
    }

    fn to_json(&self) -> Value {
        let tables: Map<_, _> =
            self.tables.iter().map(|table| (table.title.clone(), table.to_json())).collect();
        json!({ "title": self.title, "hardware": hardware(), "tables": tables })
    }
}

/// Columns of figures, with a row for each name that any of them has.
pub(crate) struct Table {
    title: String,
    columns: Vec<(String, Figures)>,
}

impl Table {
    pub(crate) fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), columns: Vec::new() }
    }

    /// Adds a column, unless it is empty.
    pub(crate) fn column(mut self, heading: impl Into<String>, figures: Figures) -> Self {
        if !figures.0.is_empty() {
            self.columns.push((heading.into(), figures));
        }
        self
    }

    fn to_json(&self) -> Value {
        let column = |figures: &Figures| -> Value {
            let cells = figures.0.iter();
            cells
                .map(|cell| (cell.name.clone(), json!({ "value": cell.value, "unit": cell.unit })))
                .collect()
        };
        self.columns.iter().map(|(heading, figures)| (heading.clone(), column(figures))).collect()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut names: Vec<&str> = Vec::new();
        for figure in self.columns.iter().flat_map(|(_, figures)| &figures.0) {
            if !names.contains(&figure.name.as_str()) {
                names.push(&figure.name);
            }
        }
        let width = names.iter().map(|name| name.len()).fold(self.title.len(), usize::max);
        let mut heading = format!("{:width$}", self.title);
        for (name, _) in &self.columns {
            heading += &format!("  {name:>18}");
        }
        writeln!(out, "{heading}\n{}", "-".repeat(heading.chars().count()))?;
        for name in names {
            let mut line = format!("{name:width$}");
            for (_, figures) in &self.columns {
                let cell = figures.find(name).map(Figure::to_string).unwrap_or_default();
                line += &format!("  {cell:>18}");
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

/// Named measurements, in the order in which they are shown.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Figures(Vec<Figure>);

impl Figures {
    /// Adds a figure, unless it was not measured.
    pub(crate) fn add(
        &mut self,
        name: impl Into<String>,
        unit: Unit,
        value: impl Into<Option<f64>>,
    ) {
        if let Some(value) = value.into().filter(|value| value.is_finite()) {
            self.0.push(Figure { name: name.into(), unit, value });
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<f64> {
        self.find(name).map(|figure| figure.value)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.iter().map(|figure| (figure.name.as_str(), figure.value))
    }

    /// Each figure divided by the one of the same name in `other`.
    pub(crate) fn over(&self, other: &Figures) -> Figures {
        let mut ratios = Figures::default();
        for Figure { name, value, .. } in &self.0 {
            ratios.add(name, Unit::Ratio, other.get(name).map(|base| value / base));
        }
        ratios
    }

    /// The median of each figure over several runs.
    pub(crate) fn median(runs: &[Figures]) -> Figures {
        let mut medians = runs.first().cloned().unwrap_or_default();
        for figure in &mut medians.0 {
            let mut values: Vec<f64> =
                runs.iter().filter_map(|run| run.get(&figure.name)).collect();
            values.sort_by(f64::total_cmp);
            figure.value = values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]);
        }
        medians
    }

    fn find(&self, name: &str) -> Option<&Figure> {
        self.0.iter().find(|figure| figure.name == name)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Unit {
    Seconds,
    Milliseconds,
    Nanoseconds,
    Bytes,
    Megabytes,
    PerSecond,
    Ratio,
    Percent,
}

/// A count and its noun, which takes an s unless the count is one.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", indicatif::HumanCount(count as u64))
}

#[derive(Clone, Serialize, Deserialize)]
struct Figure {
    name: String,
    unit: Unit,
    value: f64,
}

impl fmt::Display for Figure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = [100.0, 10.0, 1.0].iter().filter(|&&bound| self.value.abs() < bound).count();
        let unit = match self.unit {
            Unit::Seconds => "s",
            Unit::Milliseconds => "ms",
            Unit::Nanoseconds => "ns",
            Unit::Bytes => "B",
            Unit::Megabytes => "MB",
            Unit::PerSecond => "/s",
            Unit::Ratio => "×",
            Unit::Percent => "%",
        };
        write!(out, "{:.decimals$} {unit:2}", self.value)
    }
}

fn hardware() -> String {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(':'))
        .map_or(std::env::consts::ARCH, |(_, model)| model.trim());
    format!("{} of {model}", counted(cores, "core"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(seconds: f64) -> Figures {
        let mut figures = Figures::default();
        figures.add("load", Unit::Seconds, seconds);
        figures
    }

    #[test]
    fn the_median_ignores_an_outlier() {
        let median = |runs: &[Figures]| Figures::median(runs).get("load");
        assert_eq!(median(&[load(90.0), load(1.0), load(2.0)]), Some(2.0));
        assert_eq!(median(&[load(1.0), load(2.0)]), Some(1.5));
        assert_eq!(median(&[]), None);
    }

    #[test]
    fn a_table_lines_figures_up_by_name() {
        let mut ours = load(3.0);
        ours.add("peak", Unit::Megabytes, 280.4);
        let ratios = ours.over(&load(2.0));
        let table = Table::new("run")
            .column("ours", ours)
            .column("skipped", Figures::default())
            .column("ratio", ratios);
        let text = table.to_string();
        let rows: Vec<Vec<_>> =
            text.lines().map(|line| line.split_whitespace().collect()).collect();
        assert_eq!(rows[0], ["run", "ours", "ratio"]);
        assert_eq!(rows[2], ["load", "3.00", "s", "1.50", "×"]);
        assert_eq!(rows[3], ["peak", "280", "MB"]);
        assert_eq!(table.to_json()["ours"]["load"], json!({ "value": 3.0, "unit": "seconds" }));
    }
}
