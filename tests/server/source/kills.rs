//! pgbench writes upstream, while either server is killed or the source is refreshed.

use std::net::SocketAddr;
use std::pin::pin;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::StreamExt;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tokio::process::Child;
use tokio::task::JoinHandle;

use super::Upstream;
use crate::faults::Process;
use crate::support::{Connection, eventually, output, program, seed};

/// At pgbench's smallest scale.
const ACCOUNTS: usize = 100_000;

const TOTALS: &str = "SELECT (SELECT sum(abalance) FROM pgbench_accounts) AS accounts,
    (SELECT sum(tbalance) FROM pgbench_tellers) AS tellers,
    (SELECT sum(bbalance) FROM pgbench_branches) AS branches,
    (SELECT coalesce(sum(delta), 0) FROM pgbench_history) AS history,
    (SELECT count(*) FROM pgbench_history) AS transactions";

/// A server in a process of its own, and a subscriber that checks every time of the view.
struct Downstream {
    process: Process,
    here: Connection,
    auditor: JoinHandle<()>,
    times: Arc<AtomicUsize>,
}

#[tokio::test]
async fn the_bank_is_balanced_at_every_time_through_ten_kills() {
    let (mut upstream, root) = (Upstream::start("").await, tempfile::tempdir().unwrap());
    output(program("pgbench", &["-iq", &upstream.postgres.url()])).await;
    upstream.there.run("ALTER TABLE pgbench_accounts DROP filler").await;
    let mut load = write(&upstream);
    let (process, address) = Process::sound(root.path(), 2).await;
    let here = connect(address).await;
    here.run(&upstream.create_source()).await;
    here.run(&format!("CREATE MATERIALIZED VIEW totals AS {TOTALS}")).await;
    let mut downstream = Downstream::new(process, address).await;

    let mut random = StdRng::seed_from_u64(seed());
    for kill in 0..10 {
        downstream.await_times(random.random_range(5..40)).await;
        if kill % 2 == 0 {
            downstream.kill().await;
            let (process, address) = Process::sound(root.path(), 1 + kill % 3).await;
            downstream = Downstream::new(process, address).await;
        } else {
            upstream.postgres.kill().await;
            load.kill().await.unwrap();
            upstream.postgres.restart().await;
            (upstream.there, load) = (upstream.postgres.connect().await, write(&upstream));
        }
    }
    // The other tables must be brought to the very position of one table's new snapshot.
    for refresh in ["TABLE pgbench_tellers", "TABLE pgbench_history", ""] {
        downstream.await_times(5).await;
        downstream.here.run(&format!("ALTER SOURCE s REFRESH {refresh}")).await;
    }
    downstream.await_times(5).await;
    load.kill().await.unwrap();
    let writers = "SELECT FROM pg_stat_activity WHERE application_name = 'pgbench'";
    eventually("pgbench's end", async || upstream.there.rows(writers).await.is_empty()).await;

    let here = &downstream.here;
    assert_eq!(upstream.agree(here, TOTALS).await, here.rows("TABLE totals").await);
    assert_eq!(upstream.agree(here, "TABLE pgbench_accounts").await.len(), ACCOUNTS);
    for table in ["tellers", "branches", "history"] {
        upstream.agree(here, &format!("TABLE pgbench_{table}")).await;
    }
    assert_eq!(upstream.slots().await.len(), 1);
    downstream.kill().await;
}

impl Downstream {
    async fn new(process: Process, address: SocketAddr) -> Self {
        let times = Arc::<AtomicUsize>::default();
        let auditor = tokio::spawn(audit(connect(address).await, Arc::clone(&times)));
        Self { process, here: connect(address).await, auditor, times }
    }

    async fn await_times(&mut self, more: usize) {
        let goal = self.times.load(Ordering::Relaxed) + more;
        let has_enough = async || self.times.load(Ordering::Relaxed) >= goal;
        tokio::select! {
            () = eventually("more times", has_enough) => {}
            ended = &mut self.auditor => panic!("the subscriber has ended: {ended:?}"),
        }
    }

    async fn kill(self) {
        self.process.kill().await;
        self.auditor.await.unwrap();
    }
}

/// Returns when the server has gone.
async fn audit(connection: Connection, times: Arc<AtomicUsize>) {
    let subscribed = connection.query_raw("SUBSCRIBE totals", std::iter::empty::<i64>()).await;
    let (mut changes, mut last) = (pin!(subscribed.unwrap()), None);
    while let Some(change) = changes.next().await {
        let row = match change {
            Ok(row) => row,
            Err(error) => return assert!(error.as_db_error().is_none(), "{error:?}"),
        };
        let totals = ["accounts", "tellers", "branches", "history"].map(|it| row.get::<_, i64>(it));
        assert_eq!(totals, [totals[0]; 4], "at {}", row.get::<_, i64>("_time"));
        if row.get::<_, i64>("_diff") > 0 {
            let transactions = Some(row.get::<_, i64>("transactions"));
            assert!(std::mem::replace(&mut last, transactions) < transactions, "it went back");
            times.fetch_add(1, Ordering::Relaxed);
        }
    }
}

fn write(upstream: &Upstream) -> Child {
    let url = upstream.postgres.url();
    let mut pgbench = program("pgbench", &["-n", "-c", "3", "-R", "300", "-T", "3600", &url]);
    pgbench.stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap()
}

async fn connect(address: SocketAddr) -> Connection {
    let here = Connection::open(&format!("postgresql://postgres@{address}/tidewell")).await;
    here.run("SET search_path = public, s").await;
    here
}
