//! `EXPLAIN`: finds the plans that a statement runs, or would run.

use std::rc::Rc;

use tidewell_data::{Datum, Env, Type};
use tidewell_plan::explain::{Description, Format, Render, Running};
use tidewell_plan::{Mode, Query};
use tidewell_planner::{CatalogStorage, Explain, Explained, Field, Step, Write};

use super::optimize::WithPassed;
use super::violation::render;
use super::{Results, Session};

pub(super) fn fields(format: Format) -> Rc<[Field]> {
    let ty = if format == Format::Json { Type::Json } else { Type::Text };
    Rc::new([Field::new("QUERY PLAN", ty)])
}

impl Session {
    pub(super) fn explain(&self, Explain { format, subject }: &Explain, env: &Env) -> Results {
        let render: Render<'_> = &|datum, ty| render(datum, ty, env);
        let once = |query: &Query| {
            self.optimize(query.clone(), Mode::Once).describe(Running::Once, render)
        };
        let maintained = |query: &Query| {
            self.optimize(query.clone(), Mode::Maintained).describe(Running::Maintained, render)
        };
        let plans = match subject {
            Explained::Once(query) => vec![once(query)],
            Explained::Select { query, view } => {
                let view = match view {
                    Err(error) => Description::impossible(error.message.clone()),
                    Ok(view) if self.settings.planning().lattice_paths => maintained(view),
                    Ok(_) => Description::impossible(
                        "lattice_paths is off, so every operator would wait".to_owned(),
                    ),
                };
                vec![once(query), view.titled("As a materialized view:")]
            }
            Explained::Write(write) => self.describe_write(write, render),
            Explained::Maintained(query) => vec![maintained(query)],
            Explained::Existing { view, query } => {
                vec![
                    self.database
                        .engine
                        .describe_view(*view, render)
                        .unwrap_or_else(|| maintained(query)),
                ]
            }
        };
        let column = format.print(&plans).iter().map(|row| Datum::from(row.as_str())).collect();
        Results::listing("EXPLAIN", fields(*format), vec![column])
    }

    /// Each step's plans, in the order in which they run.
    fn describe_write(&self, write: &Write, render: Render<'_>) -> Vec<Description> {
        let (catalog, contents) = (self.catalog(), |id| self.database.engine.contents(id));
        let catalog = CatalogStorage { catalog: &catalog, contents: &contents };
        let storage = WithPassed { catalog, passed: &write.passed };
        let mut parts = Vec::new();
        for step in &write.steps {
            match step {
                Step::Compute { query, passed } => {
                    parts.push((format!("With {}", write.passed[*passed].name), *query))
                }
                Step::Lock(lock) => parts.push(("Lock rows".to_owned(), lock.query)),
                Step::Change(change) => {
                    parts.push((
                        format!("{} on {}", change.kind.command(), change.table.name),
                        change.query,
                    ));
                    parts.extend(
                        change.conflict_update().map(|it| ("On conflict".to_owned(), it.query)),
                    );
                }
            }
        }
        parts.extend(write.answer.iter().map(|answer| ("Result".to_owned(), answer.query)));
        let plan = |query: usize| {
            let plan = self.optimize_over(write.queries[query].clone(), Mode::Once, &storage);
            plan.describe(Running::Once, render)
        };
        if let [(_, only)] = parts[..] {
            return vec![plan(only)];
        }
        parts.into_iter().map(|(title, query)| plan(query).titled(title)).collect()
    }
}
