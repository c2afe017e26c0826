//! Runs the contestants in turn, checks their answers, and sets their figures side by side.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::baseline::{EdgeFile, Job, Method};
use super::generate::{Churn, Shape};
use super::model::{Digest, Graph, Ids, Query};
use super::script::{LOAD, Outcome, Script, ScriptOptions};
use super::{edge_list, plain, sql};
use crate::harness::progress::Progress;
use crate::harness::report::{Figures, Report, Table, Unit, counted};
use crate::harness::server::ServerOptions;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Read the graph from an edge list as SNAP publishes it, gzipped or not
    #[arg(long, value_name = "PATH", conflicts_with_all = ["nodes", "edges", "shape"])]
    file: Option<PathBuf>,
    /// Nodes of the generated graph
    #[arg(long, default_value_t = 500_000, value_parser = clap::value_parser!(u32).range(2..))]
    nodes: u32,
    /// Edges of the generated graph
    #[arg(long, default_value = "1000000")]
    edges: NonZeroUsize,
    /// Shape of the generated graph
    #[arg(long, value_enum, default_value_t = Shape::Uniform)]
    shape: Shape,
    /// Seed for the graph and the updates
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Worker counts to measure
    #[arg(long, value_delimiter = ',', default_value = "1,2")]
    workers: Vec<NonZeroUsize>,
    /// Run everything this often, and report medians
    #[arg(long, default_value = "1")]
    repeat: NonZeroUsize,
    /// Run only this side; its answers are still checked
    #[arg(long, value_enum)]
    only: Option<Side>,
    #[command(flatten)]
    server: ServerOptions,
    #[command(flatten)]
    script: ScriptOptions,
}

#[derive(Clone, Copy)]
pub(crate) enum Workload {
    Components,
    Reach { roots: NonZeroUsize },
}

pub(crate) async fn run(workload: Workload, options: &Options) -> Result<Report> {
    let sides = options.only.map_or(vec![Side::Sql, Side::Differential], |side| vec![side]);
    let progress =
        Progress::new(1 + options.repeat.get() * (1 + options.workers.len() * sides.len()));
    let contest =
        progress.stage("preparing the graph", async { Contest::new(workload, options) }).await?;
    let (edges, _file) = EdgeFile::create(&contest.graph.edges)?;
    let baseline =
        |method| Job { query: contest.query.clone(), edges: edges.clone(), method }.run_in_child();

    let mut plain_runs = Vec::new();
    let mut heats: Vec<_> = options.workers.iter().map(|&workers| Heat::new(workers)).collect();
    // Repeats go round all contestants, so that a slow spell of the machine hits them alike.
    for _ in 0..options.repeat.get() {
        let name = contest.plain_name();
        let outcome = progress.stage(name, async { baseline(Method::Plain) }).await?;
        plain_runs.push(contest.expected.check(name, outcome)?);
        for heat in &mut heats {
            let workers = heat.workers;
            for &side in &sides {
                let name = format!("{} on {}", side.name(), counted(workers.get(), "worker"));
                let work = async {
                    if side == Side::Differential {
                        return baseline(Method::Differential {
                            workers,
                            script: contest.script.clone(),
                        });
                    }
                    let server = options.server.start(workers).await?;
                    let outcome = sql::run(
                        &server,
                        &contest.query,
                        &contest.graph,
                        &contest.script,
                        &progress,
                    )
                    .await?;
                    server.stop();
                    Ok(outcome)
                };
                let outcome = progress.stage(&name, work).await?;
                heat.runs[side as usize].push(contest.expected.check(&name, outcome)?);
            }
        }
    }

    let plain = Figures::median(&plain_runs);
    let mut tables: Vec<_> =
        heats.iter().map(|heat| heat.table().column(contest.plain_name(), plain.clone())).collect();
    tables.extend(heats[1..].iter().map(|heat| heat.gain_over(&heats[0])));
    Ok(Report { title: contest.title(options), tables })
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Side {
    Sql,
    Differential,
}

impl Side {
    fn name(self) -> &'static str {
        match self {
            Side::Sql => "SQL",
            Side::Differential => "differential",
        }
    }
}

/// What the contestants are given, and what they must answer.
struct Contest {
    graph: Graph,
    query: Query,
    script: Script,
    expected: Expected,
}

impl Contest {
    fn new(workload: Workload, options: &Options) -> Result<Self> {
        let (mut churn, graph) = match &options.file {
            Some(path) => {
                let graph = edge_list::read(path)?;
                (Churn::starting_from(&graph.edges, options.seed), graph)
            }
            None => {
                let churn = Churn::generate(
                    options.shape,
                    options.nodes,
                    options.edges.get(),
                    options.seed,
                )?;
                let edges = churn.edges().to_vec();
                (churn, Graph { edges, ids: Ids::Same })
            }
        };
        let query = match workload {
            Workload::Components => Query::Components,
            Workload::Reach { roots } => Query::Reach { roots: graph.roots(roots.get()) },
        };
        let script = Script::draw(&options.script, &mut churn)?;
        let expected = Expected {
            loaded: plain::answer(&query, graph.edges.iter().copied()),
            updated: plain::answer(&query, churn.edges().iter().copied()),
        };
        Ok(Self { graph, query, script, expected })
    }

    fn plain_name(&self) -> &'static str {
        match self.query {
            Query::Components => "union-find",
            Query::Reach { .. } => "BFS",
        }
    }

    fn title(&self, options: &Options) -> String {
        let question = match &self.query {
            Query::Components => "Connected components".to_owned(),
            Query::Reach { roots } => format!("Reachability from {}", counted(roots.len(), "root")),
        };
        let nodes = counted(options.nodes as usize, "node");
        let source = match (&options.file, options.shape) {
            (Some(path), _) => path.display().to_string(),
            (None, Shape::Uniform) => format!("a uniform graph of {nodes}"),
            (None, Shape::PowerLaw) => format!("a power-law graph of {nodes}"),
        };
        format!(
            "{question} on {source}: {}, {} in the view, seed {}, median of {}; all answers agree",
            counted(self.graph.edges.len(), "edge"),
            counted(self.expected.loaded.rows as usize, "row"),
            options.seed,
            counted(options.repeat.get(), "run"),
        )
    }
}

/// The plain algorithm's answers, before and after the script.
struct Expected {
    loaded: Digest,
    updated: Digest,
}

impl Expected {
    /// Gives out an outcome's figures only if its answers are right.
    fn check(&self, contestant: &str, outcome: Outcome) -> Result<Figures> {
        for (moment, expected, actual) in [
            ("load", self.loaded, Some(outcome.loaded)),
            ("updates", self.updated, outcome.updated),
        ] {
            let Some(actual) = actual else { continue };
            ensure!(
                actual == expected,
                "WRONG ANSWER: after the {moment}, {contestant} has {actual:?}, but the plain algorithm has {expected:?}"
            );
        }
        Ok(outcome.figures)
    }
}

/// The runs at one worker count.
struct Heat {
    workers: NonZeroUsize,
    /// Indexed by [`Side`].
    runs: [Vec<Figures>; 2],
}

impl Heat {
    fn new(workers: NonZeroUsize) -> Self {
        Self { workers, runs: Default::default() }
    }

    fn median(&self, side: Side) -> Figures {
        Figures::median(&self.runs[side as usize])
    }

    fn table(&self) -> Table {
        side_by_side(counted(self.workers.get(), "worker"), |side| self.median(side))
    }

    /// How many times faster the view is built here than in `base`. All of the baseline's load is
    /// building its view.
    fn gain_over(&self, base: &Heat) -> Table {
        let title = format!("gain from {} to {} workers", base.workers, self.workers);
        side_by_side(title, |side| {
            let figure = match side {
                Side::Sql => sql::CREATE_VIEW,
                Side::Differential => LOAD,
            };
            let mut gain = Figures::default();
            gain.add(
                sql::CREATE_VIEW,
                Unit::Ratio,
                base.median(side).over(&self.median(side)).get(figure),
            );
            gain
        })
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

    #[test]
    fn a_wrong_answer_after_the_updates_fails_the_run() {
        let (right, wrong) = (Digest::from_iter([(2, 1)]), Digest::from_iter([(2, 2)]));
        let expected = Expected { loaded: right, updated: right };
        let outcome = |updated| Outcome {
            figures: Figures::default(),
            loaded: right,
            updated: Some(updated),
        };
        assert!(expected.check("SQL", outcome(right)).is_ok());
        let message = expected.check("SQL", outcome(wrong)).err().unwrap().to_string();
        assert!(message.starts_with("WRONG ANSWER: after the updates, SQL"), "{message}");
    }

    #[test]
    fn gain_compares_view_creation_with_the_baselines_load() {
        let heat = |workers, create, load| {
            let mut heat = Heat::new(NonZeroUsize::new(workers).unwrap());
            for (side, name, seconds) in
                [(Side::Sql, sql::CREATE_VIEW, create), (Side::Differential, LOAD, load)]
            {
                let mut figures = Figures::default();
                figures.add(name, Unit::Seconds, seconds);
                heat.runs[side as usize].push(figures);
            }
            heat
        };
        let text = heat(2, 4.0, 2.0).gain_over(&heat(1, 6.0, 4.0)).to_string();
        let row: Vec<_> = text.lines().last().unwrap().split_whitespace().collect();
        assert_eq!(row, ["create", "view", "1.50", "×", "2.00", "×", "0.750", "×"]);
    }
}
