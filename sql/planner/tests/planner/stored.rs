//! The stored form gives back the catalog, whatever has been done to it.

use std::collections::BTreeMap;

use tidewell_data::{Env, Result};
use tidewell_planner::{
    Action, Catalog, ObjectKind, Restored, TEMPORARY_PREFIX, restore, stored_changes,
};

use crate::Database;

type Values = BTreeMap<String, Vec<u8>>;

fn restored(values: &Values) -> Result<(Catalog, Vec<Restored>)> {
    restore("tidewell", values, &|_| Ok(Env::default()))
}

fn permanent(catalog: &Catalog) -> Vec<String> {
    let objects = catalog.objects().filter(|object| !object.schema.starts_with(TEMPORARY_PREFIX));
    objects.map(|object| format!("{object:?}")).collect()
}

/// Runs the script, and calls `check` after each statement with the actions so far.
fn run_script(mut check: impl FnMut(&str, &Catalog, &Values, &[Action])) -> Values {
    let (mut database, mut values, mut actions) = (Database::empty(), Values::new(), Vec::new());
    let lines = include_str!("definitions.sql").lines();
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with("--")) {
        if let Some(path) = line.strip_prefix("SET search_path = ") {
            database.search_path = path.split(", ").map(str::to_owned).collect();
            continue;
        }
        let ddl = database.run(line);
        for (key, value) in stored_changes(&ddl.edits) {
            match value {
                Some(value) => values.insert(key, value),
                None => values.remove(&key),
            };
        }
        actions.extend(ddl.actions);
        check(line, &database.catalog, &values, &actions);
    }
    values
}

#[test]
fn every_definition_comes_back() {
    run_script(|line, live, values, actions| {
        let (catalog, arrangements) =
            restored(values).unwrap_or_else(|it| panic!("{line}: {it:?}"));
        let (expected, actual) = (permanent(live), permanent(&catalog));
        assert_eq!(expected.len(), actual.len(), "{line}");
        expected.iter().zip(&actual).for_each(|(a, b)| assert_eq!(a, b, "{line}"));
        for schema in ["public", "a", "b"] {
            assert_eq!(catalog.has_schema(schema), live.has_schema(schema), "{line}");
        }
        let kept: Vec<_> = catalog.objects().filter(|object| object.has_arrangement()).collect();
        assert_eq!(kept.len(), arrangements.len(), "{line}");
        for (object, Restored { action, settings, .. }) in kept.into_iter().zip(arrangements) {
            match (action, &object.kind) {
                (Action::CreateTable { id, unique, .. }, ObjectKind::Table(table)) => {
                    assert_eq!((id, unique), (object.id, !table.has_row_id()));
                }
                (Action::CreateIndex { id, .. }, _) => assert_eq!(id, object.id),
                (Action::CreateView { id, query, .. }, _) => {
                    assert_eq!(settings.unwrap().values["recursion_limit"], "100");
                    let first = actions.iter().find_map(|action| match action {
                        Action::CreateView { id: made, query, .. } if *made == id => Some(query),
                        _ => None,
                    });
                    // An index takes its columns' names from the view, which may have new ones.
                    assert_eq!(query.output, first.unwrap().output, "{line}");
                }
                (other, _) => panic!("{other:?}"),
            }
        }
    });
}

#[test]
fn damage_gives_an_error_or_a_catalog() {
    let mut largest = Values::new();
    run_script(|_, _, values, _| {
        if values.len() > largest.len() {
            largest = values.clone();
        }
    });
    let mut refused = 0;
    for (round, (key, bytes)) in largest.iter().enumerate() {
        let digits: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at].is_ascii_digit()).collect();
        let mut values = largest.clone();
        values.insert(key.clone(), bytes[..bytes.len() / 2].to_vec());
        assert!(restored(&values).unwrap_err().message.contains(key));
        for &at in digits.iter().skip(round % 5).step_by(digits.len() / 2 + 1) {
            let mut changed = bytes.clone();
            changed[at] = if bytes[at] == b'9' { b'1' } else { b'9' };
            values.insert(key.clone(), changed);
            refused += usize::from(restored(&values).is_err());
        }
    }
    assert!(refused > 0);
}

#[test]
fn size_does_not_follow_history() {
    let mut database = Database::new();
    let mut size_after = |round: usize| {
        database.run(&format!("ALTER TABLE u ALTER c SET DEFAULT {}", round % 10));
        database.run("ALTER TABLE u ADD CONSTRAINT k CHECK (a > c)");
        database.run("ALTER TABLE u RENAME CONSTRAINT k TO l");
        let edits = database.run("ALTER TABLE u DROP CONSTRAINT l").edits;
        stored_changes(&edits)[0].1.as_ref().unwrap().len()
    };
    let first = size_after(0);
    assert!((1..20).all(|round| size_after(round) == first));
}

#[test]
fn nothing_permanent_depends_on_what_is_temporary() {
    let mut database = Database::new();
    assert!(stored_changes(&database.run("CREATE TEMP TABLE s (n serial)").edits).is_empty());
    for text in ["CREATE TABLE p (r s)", "CREATE TABLE p (LIKE s INCLUDING DEFAULTS)"] {
        assert_eq!(database.error(text).state.code(), "0A000");
    }
}

#[test]
fn retention_is_an_interval() {
    let mut database = Database::new();
    database.run("CREATE MATERIALIZED VIEW m WITH (retain_history = '1 hour') AS TABLE t");
    let mut seconds = |text: &str| {
        database.run(text);
        database.catalog.find("public", "m").unwrap().retention.as_secs()
    };
    assert_eq!(seconds("ALTER MATERIALIZED VIEW m SET (fillfactor = 50)"), 3600);
    assert_eq!(seconds("ALTER MATERIALIZED VIEW m SET (retain_history = 0)"), 0);
    assert_eq!(seconds("ALTER TABLE m SET (retain_history = '1 mon 1 day -1 s')"), 31 * 86400 - 1);
    assert_eq!(seconds("ALTER MATERIALIZED VIEW m RESET (retain_history)"), 0);
    for value in ["= '-1 s'", "= 'soon'", "", "= '1000000 years'"] {
        let error = database.error(&format!("ALTER TABLE t SET (retain_history {value})"));
        assert_eq!(error.state.code(), "22023");
    }
    assert_eq!(database.error("ALTER VIEW v SET (retain_history = '1 s')").state.code(), "0A000");
}
