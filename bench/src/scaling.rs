//! The `scaling` workload: whether the cost of a one-row change follows the change, or the data.

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use tokio_postgres::{Client, Statement};

use crate::harness::feed::Feed;
use crate::harness::latency::Latencies;
use crate::harness::progress::Progress;
use crate::harness::report::{Figures, Report, Table, Unit, counted};
use crate::harness::server::{Server, ServerOptions};
use crate::harness::wire;

/// There are this many groups at both sizes, so a group grows with the table.
const GROUPS: i64 = 10;
const GROWTH: i64 = 10;

/// Which row a commit adds, and the next one removes.
#[derive(Clone, Copy)]
enum Change {
    /// Anywhere in its group's order, with its group's greatest value.
    Within,
    /// Last in its group's order.
    Appended,
}

const FAMILIES: [(&str, Change, &str); 13] = [
    (
        "outer join",
        Change::Within,
        "SELECT s.name, r.id, r.value FROM sensors s FULL JOIN readings r ON r.sensor = s.id AND r.value > s.id",
    ),
    (
        "correlated subquery",
        Change::Within,
        "SELECT s.name, (SELECT sum(value) FROM readings r WHERE r.sensor = s.id) FROM sensors s \
         WHERE EXISTS (SELECT FROM readings r WHERE r.sensor = s.id AND r.value > s.id)",
    ),
    (
        "changing scalar",
        Change::Within,
        "SELECT id FROM readings WHERE value > (SELECT avg(value) FROM readings)",
    ),
    (
        "min and max",
        Change::Within,
        "SELECT sensor, min(value), max(value) FROM readings GROUP BY sensor",
    ),
    (
        "top-k",
        Change::Within,
        "SELECT * FROM (SELECT id, row_number() OVER (PARTITION BY sensor ORDER BY value DESC, id) AS place \
         FROM readings) ranked WHERE place <= 10",
    ),
    (
        "lag",
        Change::Within,
        "SELECT id, lag(value) OVER (PARTITION BY sensor ORDER BY id) FROM readings",
    ),
    (
        "bounded ROWS frame",
        Change::Within,
        "SELECT id, sum(value) OVER (PARTITION BY sensor ORDER BY id ROWS BETWEEN 5 PRECEDING AND 5 FOLLOWING) \
         FROM readings",
    ),
    (
        "bounded RANGE frame",
        Change::Within,
        "SELECT id, max(value) OVER (PARTITION BY sensor ORDER BY id RANGE 100 PRECEDING) FROM readings",
    ),
    (
        "running total, appended",
        Change::Appended,
        "SELECT id, rank() OVER w, sum(value) OVER w FROM readings WINDOW w AS (PARTITION BY sensor ORDER BY id)",
    ),
    (
        "ewma and kalman, appended",
        Change::Appended,
        "SELECT id, ewma(value, 0.1) OVER w, kalman(value, 1, 4) OVER w FROM readings \
         WINDOW w AS (PARTITION BY sensor ORDER BY id)",
    ),
    (
        "tumbling windows",
        Change::Within,
        "SELECT date_bin('1 hour', to_timestamp(id), 'epoch'), count(*) FROM readings GROUP BY 1",
    ),
    (
        "hopping windows",
        Change::Within,
        "SELECT date_bin('1 hour', to_timestamp(id), 'epoch') - hop * interval '1 hour' AS start, count(*) \
         FROM readings, generate_series(0, 3) hop GROUP BY 1",
    ),
    (
        "session windows, appended",
        Change::Appended,
        "SELECT sensor, start, max(id), count(*) FROM (SELECT *, max(id) FILTER (WHERE pause IS NULL OR pause > 19) \
         OVER (PARTITION BY sensor ORDER BY id) AS start FROM (SELECT *, id - lag(id) \
         OVER (PARTITION BY sensor ORDER BY id) AS pause FROM readings) p) s GROUP BY 1, 2",
    ),
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Rows in the smaller table
    #[arg(long, default_value = "50000")]
    rows: NonZeroUsize,
    /// Rows to add and remove again, for each family and size
    #[arg(long, default_value = "500")]
    changes: NonZeroUsize,
    #[arg(long, default_value = "1")]
    workers: NonZeroUsize,
    #[command(flatten)]
    server: ServerOptions,
}

pub(crate) async fn run(options: &Options) -> Result<Report> {
    let progress = Progress::new(FAMILIES.len());
    let sizes = [1, GROWTH].map(|factor| factor * options.rows.get() as i64);
    let mut figures = [Figures::default(), Figures::default()];
    for (name, change, query) in FAMILIES {
        let medians = progress.stage(name, compare(options, sizes, change, query)).await?;
        for (figures, median) in figures.iter_mut().zip(medians) {
            figures.add(name, Unit::Milliseconds, median);
        }
    }
    let [small, large] = figures;
    let ratios = large.over(&small);
    let table = Table::new(counted(options.workers.get(), "worker"))
        .column(counted(sizes[0] as usize, "row"), small)
        .column(counted(sizes[1] as usize, "row"), large)
        .column("ratio", ratios);
    let title =
        format!("A one-row change until the view's subscriber has it, median, in {GROUPS} groups");
    Ok(Report { title, tables: vec![table] })
}

async fn compare(
    options: &Options,
    sizes: [i64; 2],
    change: Change,
    query: &str,
) -> Result<Vec<Option<f64>>> {
    let mut subjects = Vec::new();
    for rows in sizes {
        subjects
            .push(Subject::new(options.server.start(options.workers).await?, rows, query).await?);
    }
    // The servers alternate, so that noise from the machine hits both alike.
    for number in 0..options.changes.get() as i64 {
        for subject in &mut subjects {
            subject.add_and_remove(number, change).await?;
        }
    }
    let mut medians = Vec::new();
    for subject in subjects {
        medians.push(subject.finish(query).await?);
    }
    Ok(medians)
}

struct Subject {
    server: Server,
    client: Client,
    rows: i64,
    insert: Statement,
    delete: Statement,
    feed: Feed,
    latencies: Latencies,
}

impl Subject {
    /// The loaded rows have even ids, which leaves room between them.
    async fn new(server: Server, rows: i64, query: &str) -> Result<Self> {
        let client = server.connect().await?;
        for sql in [
            "CREATE TABLE sensors (id bigint PRIMARY KEY, name bigint)".to_owned(),
            "CREATE TABLE readings (id bigint PRIMARY KEY, sensor bigint, value bigint)".to_owned(),
            format!("INSERT INTO sensors SELECT n, n FROM generate_series(0, {GROUPS}) n"),
            format!(
                "INSERT INTO readings SELECT 2 * n, n % {GROUPS}, n * 7919 % {rows} \
                 FROM generate_series(1::bigint, {rows}) n"
            ),
            format!("CREATE MATERIALIZED VIEW watched AS {query}"),
        ] {
            wire::run(&client, &sql).await?;
        }
        let insert = wire::prepare(&client, "INSERT INTO readings VALUES ($1, $2, $3)").await?;
        let delete = wire::prepare(&client, "DELETE FROM readings WHERE id = $1").await?;
        let feed = Feed::open(&server, "watched").await?;
        Ok(Self { server, client, rows, insert, delete, feed, latencies: Latencies::default() })
    }

    async fn add_and_remove(&mut self, number: i64, change: Change) -> Result<()> {
        let place = match change {
            Change::Within => number * 104_729 % self.rows,
            Change::Appended => self.rows + number,
        };
        let row = [2 * place + 1, number % GROUPS, self.rows + number];
        for (statement, values) in [(&self.insert, &row[..]), (&self.delete, &row[..1])] {
            let latency =
                self.feed.latency_of(wire::write(&self.client, statement, values, 1)).await?;
            ensure!(
                !self.feed.take_changes().is_empty(),
                "WRONG ANSWER: a write did not change its view"
            );
            self.latencies.record(latency);
        }
        Ok(())
    }

    /// Leaves one change in place, and checks the view against the query run afresh.
    async fn finish(self, query: &str) -> Result<Option<f64>> {
        wire::write(&self.client, &self.insert, &[self.rows | 1, 0, self.rows], 1).await?;
        let difference = format!(
            "SELECT count(*) FROM ((TABLE watched EXCEPT ALL ({query})) UNION ALL (({query}) EXCEPT ALL TABLE watched)) d"
        );
        let wrong: i64 = self.client.query_one(&difference, &[]).await?.try_get(0)?;
        ensure!(wrong == 0, "WRONG ANSWER: the view differs from its query in {wrong} rows");
        self.server.stop();
        Ok(self.latencies.quantile_ms(0.5))
    }
}
