//! An SVG chart of how many times faster SQL is than the others, on a log scale.
//!
//! Bars start at 1×, so a loss hangs below the line.

use anyhow::{Result, ensure};

use super::Options;
use super::peer::PeerKind;
use super::results::{Measure, Results, Setting};
use crate::harness::report::{Figures, counted};

const WIDTH: f64 = 900.0;
const PANEL_HEIGHT: f64 = 300.0;
const LEFT: f64 = 64.0;
const RIGHT: f64 = 16.0;
/// The room above a plot for its title and legend, and below it for the queries' names.
const ABOVE: f64 = 64.0;
const BELOW: f64 = 36.0;
const WIDEST_BAR: f64 = 40.0;
/// A narrower bar has no room for its value.
const LABELLED_BAR: f64 = 30.0;
/// These stay distinct to readers who cannot tell red from green.
const COLOURS: [&str; 4] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7"];

struct Panel {
    title: String,
    series: Vec<(String, Figures)>,
}

pub(super) fn draw(
    name: &str,
    results: &Results,
    options: &Options,
    setting: Setting,
) -> Result<String> {
    let get = |measure| results.get(setting, measure);
    let streamed = options.batch.iter().map(|batch| {
        let ratios = get(Measure::Rate(batch.get())).over(&get(Measure::BaselineRate(batch.get())));
        (format!("{} a batch", counted(batch.get(), "row")), ratios)
    });
    let created = [PeerKind::Duckdb, PeerKind::Postgres].map(|peer| {
        (peer.name().into(), get(Measure::Recompute(peer)).over(&get(Measure::Create)))
    });
    let mut panels = vec![
        Panel {
            title: format!(
                "{name}: a view's throughput against hand-written differential dataflow ({setting})"
            ),
            series: streamed.collect(),
        },
        Panel {
            title: format!(
                "{name}: speed of creating a view against running its query once ({setting})"
            ),
            series: created.into(),
        },
    ];
    for panel in &mut panels {
        panel.series.retain(|(_, ratios)| ratios.iter().next().is_some());
    }
    panels.retain(|panel| !panel.series.is_empty());
    ensure!(!panels.is_empty(), "a chart needs the part `dataflows`, or `create` with a peer");
    let height = PANEL_HEIGHT * panels.len() as f64;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' \
         viewBox='0 0 {WIDTH} {height}' font-family='sans-serif' font-size='12' fill='#222'>\n\
         <rect width='{WIDTH}' height='{height}' fill='white'/>\n"
    );
    for (index, panel) in panels.iter().enumerate() {
        let top = PANEL_HEIGHT * index as f64;
        svg += &format!("<g transform='translate(0 {top})'>\n{}</g>\n", panel.draw());
    }
    Ok(svg + "</svg>\n")
}

impl Panel {
    fn draw(&self) -> String {
        let values = self.series.iter().flat_map(|(_, ratios)| ratios.iter().map(|(_, it)| it));
        let axis = Axis::around(values);
        let title = format!(
            "<text x='{LEFT}' y='24' font-size='14' font-weight='bold'>{}</text>\n",
            self.title
        );
        [title, self.legend(), axis.draw(), self.bars(&axis)].concat()
    }

    fn legend(&self) -> String {
        let mut svg = String::new();
        for (index, ((name, _), colour)) in
            self.series.iter().zip(COLOURS.iter().cycle()).enumerate()
        {
            let x = LEFT + 160.0 * index as f64;
            svg += &format!("<rect x='{x}' y='36' width='12' height='12' fill='{colour}'/>\n");
            svg += &text(x + 18.0, 46.0, "start", name);
        }
        svg + &text(WIDTH - RIGHT, 46.0, "end", "Tidewell is faster above 1×, and slower below")
    }

    fn bars(&self, axis: &Axis) -> String {
        let names = self.series.iter().flat_map(|(_, ratios)| ratios.iter().map(|(name, _)| name));
        let mut names: Vec<_> = names.collect();
        names.sort_by_key(|name| (name.len(), *name));
        names.dedup();
        let (slot, count) = ((WIDTH - LEFT - RIGHT) / names.len() as f64, self.series.len() as f64);
        let (width, mut svg) = ((slot * 0.85 / count).min(WIDEST_BAR), String::new());
        for (index, name) in names.into_iter().enumerate() {
            let middle = LEFT + slot * (index as f64 + 0.5);
            svg += &text(middle, PANEL_HEIGHT - BELOW + 18.0, "middle", name);
            for (place, (_, ratios)) in self.series.iter().enumerate() {
                let x = middle + width * (place as f64 - count / 2.0);
                let colour = COLOURS[place % COLOURS.len()];
                svg.extend(ratios.get(name).map(|ratio| axis.bar(x, width, ratio, colour)));
            }
        }
        svg
    }
}

/// From one power of two to another.
struct Axis {
    low: i32,
    high: i32,
}

impl Axis {
    /// It shows both sides of 1×, and leaves room for the values' labels.
    fn around(ratios: impl Iterator<Item = f64>) -> Self {
        ratios.map(f64::log2).fold(Self { low: -1, high: 1 }, |Self { low, high }, power| Self {
            low: low.min((power - 0.5).floor() as i32),
            high: high.max((power + 0.5).ceil() as i32),
        })
    }

    fn y(&self, ratio: f64) -> f64 {
        let share = (f64::from(self.high) - ratio.log2()) / f64::from(self.high - self.low);
        ABOVE + share * (PANEL_HEIGHT - ABOVE - BELOW)
    }

    fn draw(&self) -> String {
        let line = |power: i32| {
            let (y, times) = (self.y(2_f64.powi(power)), 2_f64.powi(power.abs()));
            let colour = if power == 0 { "#222" } else { "#ddd" };
            let label = if power < 0 { format!("1/{times}×") } else { format!("{times}×") };
            format!("<path d='M{LEFT} {y:.1}H{}' stroke='{colour}'/>\n", WIDTH - RIGHT)
                + &text(LEFT - 6.0, y + 4.0, "end", &label)
        };
        (self.low..=self.high).map(line).collect()
    }

    fn bar(&self, x: f64, width: f64, ratio: f64, colour: &str) -> String {
        let (base, end) = (self.y(1.0), self.y(ratio));
        let (y, height) = (base.min(end), (base - end).abs());
        let mut svg = format!(
            "<rect x='{x:.1}' y='{y:.1}' width='{:.1}' height='{height:.1}' fill='{colour}'>\
             <title>{ratio:.2}×</title></rect>\n",
            width - 1.0
        );
        if width >= LABELLED_BAR {
            let y = if ratio < 1.0 { end + 13.0 } else { end - 4.0 };
            svg += &text(x + width / 2.0, y, "middle", &format!("{ratio:.2}"));
        }
        svg
    }
}

fn text(x: f64, y: f64, anchor: &str, content: &str) -> String {
    format!("<text x='{x:.1}' y='{y:.1}' text-anchor='{anchor}'>{content}</text>\n")
}
