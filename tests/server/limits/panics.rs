//! A panic in a view's operator fails that view alone.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tidewell_data::{Column, Env, ScalarFunction, Type, Volatility};
use tidewell_dataflow::{Cancel, Health, ViewSpec};
use tidewell_plan::{
    Arrangement, ArrangementId, Columns, Expr, Layout, Mode, Query, Rel, Source, Storage,
    StoredRelation, Top,
};

use crate::support::{Connection, TestServer, WORKER_COUNTS};

/// A server whose one view in SQL has the rows of `t`, and a view of that which counts its work.
struct Bench {
    server: TestServer,
    connection: Connection,
    source: Arrangement,
    witness: ArrangementId,
    rows_seen: Arc<AtomicUsize>,
}

impl Storage for Bench {
    fn describe(&self, _: ArrangementId) -> StoredRelation {
        StoredRelation {
            arrangements: vec![self.source.clone()],
            contents: tidewell_plan::Contents::sized(1),
        }
    }
}

impl Bench {
    async fn start(workers: usize) -> Self {
        let server = TestServer::start(workers);
        let connection = server.connect().await;
        connection.run("CREATE TABLE t AS SELECT 1::bigint AS n").await;
        connection.run("CREATE MATERIALIZED VIEW source AS TABLE t").await;
        let mut ids = (0..server.engine().new_id().0).map(ArrangementId);
        let id = ids.rfind(|&id| server.engine().view_status(id).is_some()).unwrap();
        let (name, layout) = ("source".to_owned(), Arc::new(Layout::new(1, Vec::new())));
        let source =
            Arrangement { id, relation: name.clone(), name, is_view: true, layout, unique: false };
        let mut bench = Self { server, connection, source, witness: id, rows_seen: Arc::default() };
        let rows_seen = Arc::clone(&bench.rows_seen);
        bench.witness = bench.create(|rel, n| {
            let count = move |_| _ = rows_seen.fetch_add(1, Ordering::SeqCst);
            rel.filter(vec![calling(count, n).test_null().negate()])
        });
        assert_eq!(bench.settled(bench.witness), (Health::Ready, 1));
        bench
    }

    fn create(&self, over: impl FnOnce(Rel, Expr) -> Rel) -> ArrangementId {
        let mut columns = Columns::default();
        let n = columns.add("n", Type::Int8);
        let rel = Rel::Get { source: Source::Stored(self.source.id), columns: vec![(0, n)] };
        let output = over(rel, columns.expr(n)).select(vec![columns.expr(n)], &mut columns);
        let query = Query { output, order: Vec::new(), columns };
        let plan = Arc::new(tidewell_plan::plan_plainly(query, Mode::Maintained, self));
        let (id, layout) = (self.server.engine().new_id(), Arc::clone(&self.source.layout));
        let spec = ViewSpec { name: "made".to_owned(), plan, layout, env: Env::default() };
        self.server.engine().create_view(id, spec).unwrap();
        id
    }

    fn settled(&self, view: ArrangementId) -> (Health, usize) {
        let engine = self.server.engine();
        engine.wait_ready(view, &Cancel::new()).unwrap();
        (engine.view_status(view).unwrap().health, engine.row_count(view))
    }
}

/// The argument, after `effect` has seen it.
fn calling(effect: impl Fn(i64) + Send + Sync + 'static, argument: Expr) -> Expr {
    let function = Box::leak(Box::new(ScalarFunction {
        id: "effect(bigint)".to_owned(),
        name: "effect",
        strict: false,
        fallible: true,
        volatility: Volatility::Stable,
        body: Box::new(move |call| {
            let words = (0..call.rows).map(|row| call.arguments[0].get(row).word());
            Column::from_words(words.inspect(|&word| effect(word)).collect())
        }),
    }));
    Expr::call(function, vec![argument], Type::Int8)
}

#[tokio::test]
async fn a_panic_in_an_operator_rebuilds_no_other_view() {
    for workers in WORKER_COUNTS {
        let bench = Bench::start(workers).await;
        let fragile = bench.create(|rel, n| {
            let panic = |n| assert_ne!(n, 13, "a panic that the test expects");
            rel.filter(vec![calling(panic, n).test_null().negate()])
        });
        bench.connection.run("INSERT INTO t SELECT generate_series(2, 20)").await;
        assert_eq!(bench.settled(fragile).0, Health::Failing);
        bench.connection.run("INSERT INTO t VALUES (21)").await;
        assert_eq!(bench.settled(bench.witness), (Health::Ready, 21));
        assert_eq!(bench.rows_seen.load(Ordering::SeqCst), 21);

        bench.connection.run("DELETE FROM t WHERE n = 13").await;
        assert_eq!(bench.settled(fragile), (Health::Ready, 20));
    }
}

#[tokio::test]
async fn a_panic_outside_the_operators_rebuilds_the_other_views() {
    for workers in WORKER_COUNTS {
        let bench = Bench::start(workers).await;
        // A worker evaluates the limit while it builds the dataflow.
        let creator = std::thread::current().id();
        let panic = move |_| assert_eq!(std::thread::current().id(), creator, "expected");
        let fragile = bench.create(|rel, _| Rel::TopK {
            input: Box::new(rel),
            top: Box::new(Top {
                group: Vec::new(),
                order: Vec::new(),
                tiebreak: Vec::new(),
                limit: calling(panic, Expr::bigint(5)),
                offset: Expr::bigint(0),
                ties: false,
            }),
        });
        assert_eq!(bench.settled(fragile).0, Health::Failing);
        bench.server.engine().remove(fragile);
        bench.connection.run("INSERT INTO t VALUES (2)").await;
        assert_eq!(bench.settled(bench.witness), (Health::Ready, 2));
        assert_eq!(bench.connection.rows("SELECT sum(n) FROM source").await, ["3"]);
    }
}
