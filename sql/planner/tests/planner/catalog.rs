//! Definitions, and what they do to the catalog.

use tidewell_plan::{Rel, Source, Storage};
use tidewell_planner::{Action, CatalogStorage};

use crate::Database;

#[test]
fn a_cascade_drops_dependents_first() {
    let mut database = Database::new();
    database.run("CREATE MATERIALIZED VIEW m AS SELECT v.a FROM v, t");
    database.run("CREATE INDEX ON m (a)");
    let detail = database.error("DROP VIEW v").detail.clone();
    assert_eq!(detail.unwrap(), "materialized view m depends on view v");
    let expected = ["m_a_idx", "m", "t"].map(|name| database.id(name));
    let ddl = database.run("DROP TABLE t CASCADE");
    let removed = |action: &Action| if let Action::Remove(id) = action { Some(*id) } else { None };
    assert_eq!(ddl.actions.iter().filter_map(removed).collect::<Vec<_>>(), expected);
    assert_eq!(ddl.notices[0].message, "drop cascades to 2 other objects");
    assert_eq!(database.catalog.contents("public").count(), 1);
}

#[test]
fn stale_edits_fail_and_change_nothing() {
    let mut database = Database::new();
    let drop = database.ddl("DROP TABLE u");
    database.run("CREATE VIEW w AS TABLE u");
    let version = database.catalog.version();
    assert_eq!(database.catalog.apply(&drop.edits).unwrap_err().state.code(), "40001");
    assert_eq!(database.catalog.version(), version);
}

#[test]
fn conditional_definitions_leave_notices() {
    let database = Database::new();
    for text in ["CREATE TABLE IF NOT EXISTS t ()", "DROP VIEW IF EXISTS missing"] {
        let ddl = database.ddl(text);
        assert!(ddl.edits.is_empty() && ddl.notices[0].message.ends_with("skipping"), "{text}");
    }
}

#[test]
fn a_view_is_read_through_its_index_for_as_long_as_that_exists() {
    let mut database = Database::new();
    let reads = |database: &Database| {
        let mut read = Vec::new();
        database.query("TABLE w").output.rel.walk(&mut |rel| {
            if let Rel::Get { source: Source::Stored(id), .. } = rel {
                read.push(*id);
            }
        });
        read
    };
    database.run("CREATE INDEX i ON v (b)");
    database.run("CREATE VIEW w AS TABLE v");
    assert_eq!(reads(&database), [database.id("i")]);
    let storage = CatalogStorage { catalog: &database.catalog, contents: &|_| Default::default() };
    assert_eq!(storage.describe(database.id("i")).arrangements[0].layout.order(), [1, 0]);
    assert_eq!(database.error("CREATE OR REPLACE VIEW v AS TABLE t").state.code(), "0A000");
    database.run("DROP INDEX i");
    assert_eq!(reads(&database), [database.id("t")]);
    assert_eq!(database.error("CREATE OR REPLACE VIEW v AS TABLE w").state.code(), "42P17");
}

#[test]
fn an_index_key_counts_the_row_id() {
    let ddl = Database::new().ddl("CREATE INDEX ON u (a, a)");
    let Action::CreateIndex { layout, .. } = &ddl.actions[0] else { panic!("{ddl:?}") };
    assert_eq!(layout.order(), [1, 0, 2]);
}
