//! `TRUNCATE`, and `VACUUM` and `ANALYZE`, which have nothing to do but check their names.

use std::collections::HashSet;
use std::sync::Arc;

use tidewell_data::Result;
use tidewell_syntax::ast::{self, NamedOption};

use super::draft::Draft;
use super::drop::check_kind;
use crate::catalog::no_column;
use crate::statement::options;
use crate::{Action, ObjectKind, Privileges, Sequence, Table};

const VACUUM_OPTIONS: [&str; 10] = [
    "analyze",
    "disable_page_skipping",
    "freeze",
    "full",
    "index_cleanup",
    "parallel",
    "process_toast",
    "skip_locked",
    "truncate",
    "verbose",
];

impl Draft<'_> {
    pub(super) fn truncate(&mut self, truncate: &ast::Truncate) -> Result<()> {
        for table in self.truncated(truncate)? {
            let object = self.object(table.id)?;
            self.context.authority().check(&object, Privileges::TRUNCATE)?;
            table.check_own("truncate")?;
            table.check_removable("TRUNCATE")?;
            self.actions.push(Action::Truncate(table.id));
            if !truncate.restart_identity {
                continue;
            }
            // A new counter, since a rollback brings the old one back.
            for (id, Sequence { range, owner, .. }) in self.owned_sequences(table.id) {
                self.context.authority().check_owns(&*self.object(id)?)?;
                self.change(id, |it| it.kind = ObjectKind::Sequence(Sequence::new(range, owner)))?;
            }
        }
        Ok(())
    }

    /// The tables that it names, and with `CASCADE` those that reference them.
    fn truncated(&mut self, truncate: &ast::Truncate) -> Result<Vec<Arc<Table>>> {
        let (mut tables, mut seen) = (Vec::new(), HashSet::new());
        for name in &truncate.tables {
            let object = self.context.relation(name)?;
            check_kind(object, ast::ObjectKind::Table)?;
            if name.only && self.partitioned(object).is_ok() {
                fail!(WRONG_OBJECT_TYPE, "cannot truncate only a partitioned table");
            }
            if seen.insert(object.id) {
                tables.push(self.table(object.id)?);
            }
        }
        let mut done = 0;
        while let Some(parent) = tables.get(done).cloned() {
            let keys = self.context.catalog.references_to(parent.parent().unwrap_or(parent.id));
            for (child, _) in keys {
                if child.parent().is_some_and(|it| seen.contains(&it)) || !seen.insert(child.id) {
                    continue;
                }
                let name = &child.name;
                if !truncate.cascade {
                    let message = "cannot truncate a table referenced in a foreign key constraint";
                    return Err(error!(FEATURE_NOT_SUPPORTED, "{message}")
                        .with_detail(format!("Table \"{name}\" references \"{}\".", parent.name))
                        .with_hint(format!(
                            "Truncate table \"{name}\" at the same time, or use TRUNCATE ... CASCADE."
                        )));
                }
                self.notices
                    .push(error!(SUCCESSFUL_COMPLETION, "truncate cascades to table \"{name}\""));
                tables.push(Arc::clone(child));
            }
            done += 1;
        }
        Ok(tables)
    }

    pub(super) fn vacuum(&self, list: &[NamedOption], tables: &[ast::TableColumns]) -> Result<()> {
        if let Some(option) = list.iter().find(|it| !VACUUM_OPTIONS.contains(&&*it.name.name)) {
            return Err(options::unrecognized("VACUUM", option));
        }
        for ast::TableColumns { table, columns } in tables {
            let relation = self.context.relation(table)?;
            let fields = relation.fields().unwrap_or_default();
            if let Some(it) = columns.iter().find(|it| fields.iter().all(|f| f.name != it.name)) {
                return Err(no_column(&it.name, &relation.name));
            }
        }
        Ok(())
    }
}
