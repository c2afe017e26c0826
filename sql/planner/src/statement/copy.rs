//! `COPY`: which rows go in or out. Their format belongs to the server.

use std::sync::Arc;

use tidewell_data::{Error, Result};
use tidewell_plan::{ColumnId, Expr};
use tidewell_syntax::ast::{self, CopyDirection, CopyEndpoint, CopySubject, Ident};

use super::write::{by_position, default_value, null_row, target_column};
use crate::bind::Binder;
use crate::lookup::check_distinct_columns;
use crate::{
    CopyIn, CopyOut, Object, ObjectKind, Privileges, RowSource, Select, Table, TableColumn, Work,
};

impl<'a> Binder<'a> {
    pub(super) fn copy_statement(&mut self, copy: &'a ast::CopyStatement) -> Result<Work> {
        if copy.endpoint != CopyEndpoint::Client {
            return Err(Error::unsupported("COPY with a file or a program on the server")
                .with_hint("psql's \\copy reads and writes files on the client."));
        }
        let options = copy.options.clone();
        let source = match &copy.subject {
            CopySubject::Table { name, columns } => {
                let object = self.context.relation(name)?;
                if copy.direction == CopyDirection::From {
                    let table = self.context.catalog.as_stored(table(object, "to")?);
                    self.context.authority().check(object, Privileges::INSERT)?;
                    table.check_own("copy to")?;
                    let filter = copy.filter.as_ref().map(|it| self.copy_filter(it, name, table));
                    let filter = filter.transpose()?;
                    return Ok(Work::CopyIn(CopyIn {
                        filter,
                        ..self.copy_in(table, columns, options)?
                    }));
                }
                RowSource::Select(self.copy_out(object, columns)?)
            }
            CopySubject::Dml(dml) => match self.dml(dml)? {
                Work::Select(select) => RowSource::Select(select),
                Work::Write(write) if write.answer.is_some() => RowSource::Write(write),
                _ => fail!(FEATURE_NOT_SUPPORTED, "COPY query must have a RETURNING clause"),
            },
            CopySubject::Subscribe(subscribe) => RowSource::Subscribe(self.subscribe(subscribe)?),
        };
        Ok(Work::CopyOut(CopyOut { source, options }))
    }

    fn copy_in(
        &mut self,
        table: &Arc<Table>,
        names: &[Ident],
        options: Vec<ast::NamedOption>,
    ) -> Result<CopyIn> {
        let (mut row, mut fields) = (null_row(table), Vec::new());
        table.columns.iter().for_each(|column| row[column.stored] = default_value(column));
        for (at, column) in copied_columns(table, names)?.into_iter().enumerate() {
            let input = Expr::column(ColumnId(at), column.field.ty.clone());
            row[column.stored] = self.assign(input.into(), &column.field)?;
            fields.push(column.field.clone());
        }
        Ok(CopyIn { table: Arc::clone(table), fields, row, filter: None, options })
    }

    fn copy_filter(
        &mut self,
        source: &'a ast::Expr,
        name: &ast::Name,
        table: &Table,
    ) -> Result<Expr> {
        let stored = self.enter_stored_row(name, table)?;
        let mut filter = self.predicate(source, "COPY FROM WHERE conditions", "WHERE")?;
        if !filter.reads_only(|id| stored.contains(&id)) {
            fail!(FEATURE_NOT_SUPPORTED, "cannot use subquery in COPY FROM WHERE condition");
        }
        by_position(&mut filter, &stored);
        let read = filter.columns();
        let is_read = |column: &TableColumn| read.contains(&ColumnId(column.stored));
        if table.columns.iter().any(|column| column.generated.is_some() && is_read(column)) {
            fail!(
                INVALID_COLUMN_REFERENCE,
                "generated columns are not supported in COPY FROM WHERE conditions"
            );
        }
        Ok(filter)
    }

    fn copy_out(&mut self, object: &Object, names: &[Ident]) -> Result<Select> {
        let hint = |error: Error| error.with_hint("Try the COPY (SELECT ...) TO variant.");
        let columns = copied_columns(table(object, "from").map_err(hint)?, names)?;
        let mut relation = self.whole(object, 0)?;
        let item = |name: &str| relation.items.iter().find(|item| item.name == name).cloned();
        relation.items = columns.iter().filter_map(|column| item(&column.field.name)).collect();
        self.result(relation)
    }
}

fn table<'o>(object: &'o Object, direction: &str) -> Result<&'o Arc<Table>> {
    match &object.kind {
        ObjectKind::Table(table) => Ok(table),
        _ => fail!(
            WRONG_OBJECT_TYPE,
            "cannot copy {direction} {} \"{}\"",
            object.noun(),
            object.name
        ),
    }
}

/// The named columns, or else all that are not generated.
fn copied_columns<'t>(table: &'t Table, names: &[Ident]) -> Result<Vec<&'t TableColumn>> {
    if names.is_empty() {
        return Ok(table.columns.iter().filter(|column| column.generated.is_none()).collect());
    }
    let column = |name: &Ident| match target_column(table, name)? {
        TableColumn { generated: Some(_), .. } => {
            Err(error!(INVALID_COLUMN_REFERENCE, "column \"{}\" is a generated column", name.name)
                .with_detail("Generated columns cannot be used in COPY."))
        }
        column => Ok(column),
    };
    let columns = names.iter().map(column).collect::<Result<_>>()?;
    check_distinct_columns(names)?;
    Ok(columns)
}
