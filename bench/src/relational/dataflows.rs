//! Views against hand-written dataflows, both in this process.

use std::num::NonZeroUsize;
use std::time::Instant;

use anyhow::{Context, Result};
use tidewell::{Config, Server};
use tidewell_baselines::{Baseline, Input, Running};
use tidewell_data::Type;
use tidewell_dataflow::{Cue, Engine, Rehearsal};
use tokio_postgres::Client;

use super::answer::Answer;
use super::changes::{self, Event};
use super::results::Measure;
use super::suite::{Keys, Query, Table};
use super::{Part, Trial, columns, median, view, writes};
use crate::harness::{heap, wire};

/// How many batches either side may have begun and not finished.
const IN_FLIGHT: usize = Rehearsal::IN_FLIGHT;

pub(super) async fn run(trial: &Trial<'_>, workers: NonZeroUsize) -> Result<()> {
    let queries = || trial.queries.iter().filter(|query| query.baseline.is_some());
    let server = Server::start(&Config { workers: workers.get(), ..Config::default() })?;
    let client =
        wire::connect(&format!("postgresql://postgres@{}/tidewell", server.address())).await?;
    // The planner reads its statistics from these rows. With no key to seek, a view holds all of
    // its own state, as the hand-written dataflow does.
    for table in trial.tables_of(queries()) {
        wire::run(&client, &table.schema.create(Keys::Omitted)).await?;
        writes::copy(&client, table, &table.all()).await?;
    }
    for (query, baseline) in queries().filter_map(|query| Some((query, query.baseline?))) {
        trial.progress.detail(query.name());
        let contest = Contest { trial, query, baseline, tables: trial.tables_of([query]), workers };
        contest.run(&client, server.engine()).await.with_context(|| query.name())?;
    }
    Ok(())
}

struct Contest<'a> {
    trial: &'a Trial<'a>,
    query: &'a Query,
    baseline: Baseline,
    tables: Vec<&'a Table>,
    workers: NonZeroUsize,
}

impl Contest<'_> {
    async fn run(&self, client: &Client, engine: &Engine) -> Result<()> {
        let options = self.trial.options;
        if options.has(Part::Loaded) {
            self.over_loaded_tables(client).await?;
        }
        if options.has(Part::Dataflows) {
            view::create(client, self.query).await?;
            let statement = wire::prepare(client, &format!("SELECT * FROM {}", view::NAME)).await?;
            let oids = statement.columns().iter().map(|column| column.type_().oid());
            let types: Vec<_> =
                oids.map(tidewell_functions::types::by_oid).collect::<Result<_, _>>()?;
            let events = changes::stream(&self.tables);
            for batch in &options.batch {
                self.over_a_stream(&Sql { engine, types: &types }, &events, batch.get())?;
            }
            view::remove(client).await?;
        }
        Ok(())
    }

    async fn over_loaded_tables(&self, client: &Client) -> Result<()> {
        let theirs = self.measure(&self.baseline, &changes::load(&self.tables), usize::MAX)?;
        let (answer, mut times) = (self.answer(&theirs), Vec::new());
        for _ in 0..self.trial.options.runs.get() {
            heap::settled_megabytes();
            times.push(view::create(client, self.query).await?);
            answer.check(&view::rows(client).await?)?;
            view::remove(client).await?;
        }
        self.record(Measure::Loaded, median(times));
        self.record(Measure::BaselineLoaded, theirs.seconds);
        Ok(())
    }

    fn over_a_stream(&self, sql: &Sql<'_>, events: &[Event], batch: usize) -> Result<()> {
        let ours = self.measure(sql, events, batch)?;
        let theirs = self.measure(&self.baseline, events, batch)?;
        self.answer(&theirs).check(&ours.rows).with_context(|| format!("in batches of {batch}"))?;
        self.record(Measure::Rate(batch), events.len() as f64 / ours.seconds);
        self.record(Measure::BaselineRate(batch), events.len() as f64 / theirs.seconds);
        self.record(Measure::State(batch), ours.megabytes);
        self.record(Measure::BaselineState(batch), theirs.megabytes);
        Ok(())
    }

    /// The first dataflow to start is the last to play. Its memory is taken when the input is gone,
    /// so whatever it still shares with the input counts.
    fn measure<S: Side>(&self, side: &S, events: &[Event], batch: usize) -> Result<Outcome> {
        let before = heap::settled_megabytes();
        let kept = side.start(self.workers.get())?;
        let input = side.decode(&kept, &self.tables, events.chunks(batch))?;
        let play = |running: &S::Running| {
            heap::settled_megabytes();
            let start = Instant::now();
            side.play(running, &input).map(|()| start.elapsed().as_secs_f64())
        };
        let others =
            (1..self.trial.options.runs.get()).map(|_| play(&side.start(self.workers.get())?));
        let mut times = others.collect::<Result<Vec<_>>>()?;
        times.push(play(&kept)?);
        drop(input);
        let megabytes = heap::settled_megabytes() - before;
        Ok(Outcome { seconds: median(times), megabytes, rows: side.rows(&kept)? })
    }

    fn answer(&self, theirs: &Outcome) -> Answer {
        let answer = Answer::new("differential", &theirs.rows, self.baseline.floats.to_vec());
        self.trial.note_if_empty(self.query, &answer);
        answer
    }

    fn record(&self, measure: Measure, value: f64) {
        self.trial.record(self.workers, measure, &self.query.name(), value);
    }
}

struct Outcome {
    seconds: f64,
    megabytes: f64,
    rows: String,
}

type Batches<'a> = std::slice::Chunks<'a, Event>;

/// A way to maintain a query. Only `play` is timed.
trait Side {
    type Running;
    type Input;

    fn start(&self, workers: usize) -> Result<Self::Running>;
    fn decode(
        &self,
        running: &Self::Running,
        tables: &[&Table],
        batches: Batches<'_>,
    ) -> Result<Self::Input>;
    fn play(&self, running: &Self::Running, input: &Self::Input) -> Result<()>;
    fn rows(&self, running: &Self::Running) -> Result<String>;
}

/// The dataflow of the view that an engine has.
struct Sql<'a> {
    engine: &'a Engine,
    types: &'a [Type],
}

impl Side for Sql<'_> {
    type Running = Rehearsal;
    type Input = Vec<Cue>;

    fn start(&self, workers: usize) -> Result<Rehearsal> {
        Ok(self.engine.rehearse(view::NAME, workers)?)
    }

    fn decode(
        &self,
        rehearsal: &Rehearsal,
        tables: &[&Table],
        batches: Batches<'_>,
    ) -> Result<Vec<Cue>> {
        let cue = |events| {
            let mut decoded = Vec::new();
            for change in changes::by_table(tables, events).iter().filter(|it| !it.is_empty()) {
                decoded.push((change.table.schema.name, columns::decode(change)?));
            }
            Ok(rehearsal.cue(decoded)?)
        };
        batches.map(cue).collect()
    }

    fn play(&self, rehearsal: &Rehearsal, cues: &Vec<Cue>) -> Result<()> {
        Ok(rehearsal.play(cues)?)
    }

    fn rows(&self, rehearsal: &Rehearsal) -> Result<String> {
        columns::encode(&rehearsal.rows()?, self.types)
    }
}

impl Side for Baseline {
    type Running = Running;
    type Input = Input;

    fn start(&self, workers: usize) -> Result<Running> {
        Baseline::start(self, workers)
    }

    fn decode(&self, _: &Running, tables: &[&Table], batches: Batches<'_>) -> Result<Input> {
        let change = |&Event { table, row, diff, .. }: &Event| {
            let table = tables[usize::from(table)];
            tidewell_baselines::Change { table: table.schema.name, row: table.row(row), diff }
        };
        Baseline::decode(self, &mut batches.map(|events| events.iter().map(change).collect()))
    }

    fn play(&self, running: &Running, input: &Input) -> Result<()> {
        running.play(input, IN_FLIGHT)
    }

    fn rows(&self, running: &Running) -> Result<String> {
        Ok(running.rows()?.join("\n"))
    }
}
