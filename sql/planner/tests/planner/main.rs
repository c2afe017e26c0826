//! Plans statements against a small catalog.

mod catalog;
mod queries;
mod stored;

use std::cell::Cell;

use tidewell_data::{Error, Result};
use tidewell_plan::{ArrangementId, Query};
use tidewell_planner::{Catalog, Context, Ddl, Parameters, Planned, Work, plan};

struct Database {
    catalog: Catalog,
    last_id: Cell<u64>,
    recursion_limit: u32,
    search_path: Vec<String>,
}

impl Database {
    fn empty() -> Self {
        let (catalog, search_path) = (Catalog::default(), vec!["public".to_owned()]);
        Self { catalog, last_id: Cell::new(0), recursion_limit: 100, search_path }
    }

    fn new() -> Self {
        let mut database = Self::empty();
        database.run("CREATE TABLE t (a int PRIMARY KEY, b text, n numeric(5, 2))");
        database.run("CREATE TABLE u (a bigint, c float8)");
        database.run("CREATE VIEW v AS SELECT a, b FROM t");
        database
    }

    fn plan(&self, text: &str) -> Result<Planned> {
        let context = Context {
            catalog: &self.catalog,
            text,
            database: "tidewell",
            user: tidewell_planner::User::SUPERUSER,
            search_path: &self.search_path,
            temporary_schema: "pg_temp_1",
            recursion_limit: self.recursion_limit,
            parameters: Parameters::Declared(&[]),
            env: &Default::default,
            new_id: &|| {
                self.last_id.update(|id| id + 1);
                ArrangementId(self.last_id.get())
            },
        };
        plan(&tidewell_syntax::parse(text)?[0], &context)
    }

    fn ddl(&self, text: &str) -> Ddl {
        let planned = self.plan(text).unwrap_or_else(|error| panic!("{text}: {error:?}"));
        let Work::Ddl(ddl) = planned.work else { panic!("no DDL: {text}") };
        ddl
    }

    fn run(&mut self, text: &str) -> Ddl {
        let ddl = self.ddl(text);
        self.catalog.apply(&ddl.edits).unwrap();
        ddl
    }

    fn query(&self, text: &str) -> Query {
        match self.plan(text).unwrap().work {
            Work::Select(select) => select.query,
            Work::Write(mut write) => write.queries.swap_remove(0),
            _ => panic!("no query: {text}"),
        }
    }

    fn error(&self, text: &str) -> Error {
        self.plan(text).err().unwrap_or_else(|| panic!("no error: {text}"))
    }

    fn id(&self, name: &str) -> ArrangementId {
        self.catalog.find("public", name).unwrap().id
    }
}

fn describe(planned: Result<Planned>) -> String {
    let planned = match planned {
        Ok(planned) => planned,
        Err(error) => {
            let position = error.position.map(|at| format!(" @{at}")).unwrap_or_default();
            return format!("{}{position} {}", error.state.code(), error.message);
        }
    };
    let mut parts: Vec<_> =
        (1..).zip(planned.parameters).map(|(n, ty)| format!("${n} {ty}")).collect();
    if let Work::Select(select) = planned.work {
        parts.extend(select.fields.iter().map(|field| match field.typmod {
            ..0 => format!("{} {}", field.name, field.ty),
            typmod => format!("{} {} mod {typmod}", field.name, field.ty),
        }));
    }
    parts.join(", ")
}

#[test]
fn names_types_and_errors_are_those_of_postgres() {
    let database = Database::new();
    let lines = include_str!("postgres.txt").lines();
    let lines: Vec<_> = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let mut differences = Vec::new();
    for case in lines.chunks(2) {
        let (expected, actual) = (case[1].trim(), describe(database.plan(case[0])));
        if actual != expected {
            differences.push(format!("{}\n  expected {expected}\n  actual   {actual}", case[0]));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
