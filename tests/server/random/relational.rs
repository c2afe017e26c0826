//! Joins, aggregates, set operations and top-k, against nested loops and sorting.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::model::{Model, Record, Row, Table, Value};
use super::{Scenario, View};

const INDEXES: &str = "CREATE INDEX ON r (b); CREATE INDEX ON s (a); CREATE INDEX ON s (b);
    CREATE INDEX ON t (a); CREATE INDEX ON t (b)";

#[tokio::test]
async fn joins_of_bags() {
    scenario("int", [0, 0, 0], joins()).check().await;
}

#[tokio::test]
async fn joins_on_primary_keys() {
    scenario("bigint", [2, 1, 2], joins()).check().await;
}

#[tokio::test]
async fn joins_on_indexes() {
    Scenario { setup: INDEXES, ..scenario("int", [0, 2, 0], joins()) }.check().await;
}

#[tokio::test]
async fn joins_on_text() {
    let setup = "CREATE INDEX ON r (b)";
    Scenario { setup, ..scenario("text", [0, 1, 0], joins()) }.check().await;
}

#[tokio::test]
async fn aggregates_by_integers() {
    scenario("bigint", [0], aggregates()).check().await;
}

#[tokio::test]
async fn aggregates_by_text() {
    scenario("text", [2], aggregates()).check().await;
}

#[tokio::test]
async fn set_operations_on_bags() {
    scenario("int", [0, 0], set_operations()).check().await;
}

#[tokio::test]
async fn top_k_with_offsets() {
    scenario("int", [0], top_k()).check().await;
    scenario("text", [2], top_k()).check().await;
}

#[tokio::test]
async fn views_that_only_grow() {
    scenario("int", [0, 0], growing()).check().await;
    scenario("text", [2, 1], growing()).check().await;
}

#[tokio::test]
async fn views_on_views() {
    scenario("int", [0, 2], layers()).check().await;
}

#[tokio::test]
async fn pipelined_commits() {
    let views = [joins(), aggregates(), top_k(), layers(), growing()];
    let views = views.into_iter().flatten().collect();
    let scenario = Scenario { setup: INDEXES, commits: 120, ..scenario("int", [0, 2, 0], views) };
    scenario.check_in_bursts(40).await;
}

/// The tables `r`, `s` and `t`, or the first of them, with keys of the given widths.
fn scenario<const N: usize>(ty: &'static str, keys: [usize; N], views: Vec<View>) -> Scenario {
    let table = |(name, key)| Table { name, ty, key, values: 6, size: 14 };
    let tables = ["r", "s", "t"].into_iter().zip(keys).map(table).collect();
    Scenario { tables, setup: "", views, commits: 40 }
}

fn joins() -> Vec<View> {
    vec![
        View::new("pair", "SELECT r.a, s.b, s.c FROM r JOIN s ON r.b = s.a", |model| {
            chain(model, &["r", "s"]).iter().map(|p| vec![p[0][0], p[1][1], p[1][2]]).collect()
        })
        .monotone(),
        View::new(
            "triple",
            "SELECT r.a, t.b FROM t, r, s WHERE r.b = s.a AND s.b = t.a AND r.c <= t.c",
            |model| {
                let paths = chain(model, &["r", "s", "t"]).into_iter();
                let paths = paths.filter(|p| p[0][2].zip(p[2][2]).is_some_and(|(r, t)| r <= t));
                paths.map(|p| vec![p[0][0], p[2][1]]).collect()
            },
        ),
        View::new(
            "triangle",
            "SELECT x.a AS x, y.a AS y, z.a AS z
             FROM r x JOIN r y ON x.b = y.a JOIN r z ON y.b = z.a AND z.b = x.a",
            |model| {
                let paths = chain(model, &["r", "r", "r"]).into_iter();
                let cycles = paths.filter(|p| equal(p[2][1], p[0][0]));
                cycles.map(|p| p.iter().map(|record| record[0]).collect()).collect()
            },
        ),
        View::new("two_keys", "SELECT c, s.a FROM s JOIN t USING (c) WHERE s.b = t.a", |model| {
            let paths = chain(model, &["s", "t"]).into_iter().filter(|p| equal(p[0][2], p[1][2]));
            paths.map(|p| vec![p[0][2], p[0][0]]).collect()
        }),
        View::new("product", "SELECT count(*) FROM s, t WHERE s.c > 2", |model| {
            let left = model.table("s").iter().filter(|record| record[2] > Some(2)).count();
            vec![vec![number(left * model.table("t").len())]]
        }),
    ]
}

fn aggregates() -> Vec<View> {
    const ALL: &str = "count(*) AS n, count(c), sum(c - 2), (avg(c) * 1000)::bigint AS mean, \
        min(b), max(b), count(DISTINCT b) AS kinds, sum(DISTINCT c) AS distinct_sum";
    fn all(records: &[Record]) -> Row {
        let (b, c) = (present(records, 1), present(records, 2));
        let (count, total) = (c.len() as i64, c.iter().sum::<i64>());
        vec![
            number(records.len()),
            Some(count),
            sum(c.iter().map(|c| c - 2)),
            (total * 2000 + count).checked_div(count * 2),
            b.iter().min().copied(),
            b.iter().max().copied(),
            number(BTreeSet::from_iter(b).len()),
            sum(BTreeSet::from_iter(c)),
        ]
    }
    vec![
        View::new("global", format!("SELECT {ALL} FROM r"), |model| vec![all(model.table("r"))]),
        View::new("grouped", format!("SELECT a, {ALL} FROM r GROUP BY a"), |model| {
            let groups = by_a(model.table("r")).into_iter();
            groups.map(|(a, records)| [vec![a], all(&records)].concat()).collect()
        }),
        View::new("crowded", "SELECT a, max(c) FROM r GROUP BY a HAVING count(*) > 2", |model| {
            let groups = by_a(model.table("r")).into_iter().filter(|(_, group)| group.len() > 2);
            groups.map(|(a, group)| vec![a, present(&group, 2).into_iter().max()]).collect()
        }),
        View::new("different", "SELECT DISTINCT b, c FROM r", |model| {
            let rows = model.table("r").iter().map(|record| record[1..].to_vec());
            BTreeSet::from_iter(rows).into_iter().collect()
        })
        .monotone(),
    ]
}

fn set_operations() -> Vec<View> {
    let view = |name, operator: &str, copies: fn(usize, usize) -> usize| {
        View::new(name, format!("SELECT a FROM r {operator} SELECT a FROM s"), move |model| {
            let (left, right) = (by_a(model.table("r")), by_a(model.table("s")));
            let rows = |a: &Value| {
                let [left, right] = [&left, &right].map(|side| side.get(a).map_or(0, Vec::len));
                vec![vec![*a]; copies(left, right)]
            };
            BTreeSet::from_iter(left.keys().chain(right.keys()))
                .into_iter()
                .flat_map(rows)
                .collect()
        })
    };
    vec![
        view("union_all", "UNION ALL", |left, right| left + right),
        view("union_set", "UNION", |_, _| 1).monotone(),
        view("except_all", "EXCEPT ALL", usize::saturating_sub),
        view("except_set", "EXCEPT", |_, right| usize::from(right == 0)),
        view("intersect_all", "INTERSECT ALL", usize::min),
        view("intersect_set", "INTERSECT", |left, right| left.min(right).min(1)),
    ]
}

fn top_k() -> Vec<View> {
    let view = |name, range: &str, offset: usize, limit: usize| {
        let query = format!("SELECT * FROM r ORDER BY c DESC NULLS LAST, a NULLS FIRST, b {range}");
        View::new(name, query, move |model| {
            let mut records = model.table("r").to_vec();
            records.sort_by_key(|&[a, b, c]| (Reverse(c), a, b.is_none(), b));
            records.iter().skip(offset).take(limit).map(|record| record.to_vec()).collect()
        })
    };
    vec![
        view("best", "LIMIT 1", 0, 1),
        view("page", "LIMIT 4 OFFSET 3", 3, 4),
        view("rest", "OFFSET 5", 5, usize::MAX),
    ]
}

/// Monotone views, views of them, and last some that read a growing value in a way that is not.
fn growing() -> Vec<View> {
    fn extremes(model: &Model) -> Vec<Row> {
        let row = |(a, group): (Value, Vec<Record>)| {
            let (b, c) = (present(&group, 1).into_iter(), present(&group, 2).into_iter());
            vec![a, b.min(), c.max(), number(group.len())]
        };
        by_a(model.table("r")).into_iter().map(row).collect()
    }
    fn keys(model: &Model, keep: impl Fn(&Row) -> bool) -> Vec<Row> {
        extremes(model).iter().filter(|row| keep(row)).map(|row| vec![row[0]]).collect()
    }
    let monotone = [
        View::new(
            "extremes",
            "SELECT a, min(b) AS low, max(c) AS high, count(*) AS n FROM r GROUP BY a",
            extremes,
        ),
        View::new("quorum", "SELECT a FROM r GROUP BY a HAVING count(DISTINCT b) >= 2", |model| {
            let groups = by_a(model.table("r")).into_iter();
            let groups = groups.filter(|(_, it)| BTreeSet::from_iter(present(it, 1)).len() >= 2);
            groups.map(|(a, _)| vec![a]).collect()
        }),
        View::new("known", "SELECT * FROM r WHERE b IN (SELECT a FROM s)", |model| {
            let is_known = |r: &&Record| model.table("s").iter().any(|s| equal(r[1], s[0]));
            model.table("r").iter().filter(is_known).map(|record| record.to_vec()).collect()
        }),
        View::new("high", "SELECT a FROM extremes WHERE high >= 4", |model| {
            keys(model, |row| row[2] >= Some(4))
        }),
        View::new("highest", "SELECT max(high) FROM extremes JOIN s USING (a)", |model| {
            let is_joined = |row: &Row| model.table("s").iter().any(|s| equal(row[0], s[0]));
            vec![vec![extremes(model).into_iter().filter(is_joined).filter_map(|row| row[2]).max()]]
        }),
    ];
    let others = [
        View::new("few", "SELECT a FROM extremes WHERE n < 3", |model| {
            keys(model, |row| row[3] < Some(3))
        }),
        View::new("lowest", "SELECT min(high) FROM extremes", |model| {
            vec![vec![extremes(model).iter().filter_map(|row| row[2]).min()]]
        }),
        View::new("heights", "SELECT DISTINCT high FROM extremes", |model| {
            let heights = BTreeSet::from_iter(extremes(model).iter().map(|row| vec![row[2]]));
            heights.into_iter().collect()
        }),
    ];
    monotone.into_iter().map(View::monotone).chain(others).collect()
}

fn layers() -> Vec<View> {
    fn joined(model: &Model) -> Vec<Record> {
        chain(model, &["r", "s"]).iter().map(|p| [p[0][0], p[1][1], p[1][2]]).collect()
    }
    fn sizes(model: &Model) -> Vec<Row> {
        by_a(&joined(model)).into_iter().map(|(a, group)| vec![a, number(group.len())]).collect()
    }
    vec![
        View::new("joined", "SELECT r.a, s.b, s.c FROM r JOIN s ON r.b = s.a", |model| {
            joined(model).iter().map(|record| record.to_vec()).collect()
        }),
        View::new("sizes", "SELECT a, count(*) AS n FROM joined GROUP BY a", sizes),
        View::new(
            "largest",
            "SELECT * FROM sizes ORDER BY n DESC, a NULLS FIRST LIMIT 2",
            |model| {
                let mut sizes = sizes(model);
                sizes.sort_by_key(|row| (Reverse(row[1]), row[0]));
                sizes.into_iter().take(2).collect()
            },
        ),
        // Reads a table both directly and through two views, which must be at the same commit.
        View::new("diamond", "SELECT r.c, n FROM r JOIN sizes USING (a)", |model| {
            let mut rows = Vec::new();
            for size in sizes(model) {
                let matches = model.table("r").iter().filter(|record| equal(record[0], size[0]));
                rows.extend(matches.map(|record| vec![record[2], size[1]]));
            }
            rows
        }),
    ]
}

/// Every choice of one record from each table in which each `b` equals the next `a`.
fn chain(model: &Model, tables: &[&str]) -> Vec<Vec<Record>> {
    tables.iter().fold(vec![Vec::new()], |paths, table| {
        let mut longer = Vec::new();
        for path in paths {
            let continues = |next: &&Record| path.last().is_none_or(|last| equal(last[1], next[0]));
            let steps = model.table(table).iter().filter(continues);
            longer.extend(steps.map(|&next| [&path[..], &[next]].concat()));
        }
        longer
    })
}

fn by_a(records: &[Record]) -> BTreeMap<Value, Vec<Record>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    records.iter().for_each(|record| groups.entry(record[0]).or_default().push(*record));
    groups
}

fn equal(left: Value, right: Value) -> bool {
    left.is_some() && left == right
}

fn present(records: &[Record], column: usize) -> Vec<i64> {
    records.iter().filter_map(|record| record[column]).collect()
}

fn sum(values: impl IntoIterator<Item = i64>) -> Value {
    values.into_iter().reduce(|sum, value| sum + value)
}

fn number(count: usize) -> Value {
    Some(count as i64)
}
