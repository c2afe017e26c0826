//! `TRUNCATE`, and `VACUUM` and `ANALYZE`, which have nothing to do but check their names.

use tidewell_data::Result;
use tidewell_syntax::ast::{self, NamedOption};

use super::draft::Draft;
use super::drop::check_kind;
use crate::catalog::no_column;
use crate::statement::options;
use crate::{Action, ObjectKind, Sequence};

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
        for name in &truncate.tables {
            let table = self.context.relation(name)?;
            check_kind(table, ast::ObjectKind::Table)?;
            self.table(table.id)?.check_removable("TRUNCATE")?;
            self.actions.push(Action::Truncate(table.id));
            if !truncate.restart_identity {
                continue;
            }
            // A new counter, since a rollback brings the old one back.
            for (id, Sequence { range, owner, .. }) in self.owned_sequences(table.id) {
                self.change(id, |it| it.kind = ObjectKind::Sequence(Sequence::new(range, owner)))?;
            }
        }
        Ok(())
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
