//! `COPY`: which rows go in or out. Their format belongs to the server.

use std::sync::Arc;

use tidewell_data::{Error, Result};
use tidewell_plan::{ColumnId, Expr};
use tidewell_syntax::ast::{self, CopyDirection, CopyEndpoint, CopySubject, Dml, Ident};

use super::write::{default_row, target_columns};
use crate::bind::Binder;
use crate::{CopyIn, CopyOut, Object, ObjectKind, RowSource, Select, Table, Work, refuse};

impl<'a> Binder<'a> {
    pub(super) fn copy_statement(&mut self, copy: &'a ast::CopyStatement) -> Result<Work> {
        if copy.endpoint != CopyEndpoint::Client {
            return Err(Error::unsupported("COPY with a file or a program on the server")
                .with_hint("psql's \\copy reads and writes files on the client."));
        }
        refuse([(copy.filter.is_some(), "COPY with WHERE")])?;
        let options = copy.options.clone();
        let source = match &copy.subject {
            CopySubject::Table { name, columns } => {
                let (object, names) = (self.context.relation(name)?, Vec::from_iter(columns));
                if copy.direction == CopyDirection::From {
                    return self.copy_in(table(object, "to")?, &names, options).map(Work::CopyIn);
                }
                RowSource::Select(self.copy_out(object, &names)?)
            }
            CopySubject::Dml(Dml::Query(query)) => {
                let relation = self.query(query)?;
                RowSource::Select(self.result(relation)?)
            }
            CopySubject::Dml(_) => {
                return Err(Error::unsupported("COPY of INSERT, UPDATE or DELETE"));
            }
            CopySubject::Subscribe(subscribe) => RowSource::Subscribe(self.subscribe(subscribe)?),
        };
        Ok(Work::CopyOut(CopyOut { source, options }))
    }

    fn copy_in(
        &mut self,
        table: &Arc<Table>,
        names: &[&Ident],
        options: Vec<ast::NamedOption>,
    ) -> Result<CopyIn> {
        let (mut row, mut fields) = (default_row(table), Vec::new());
        for (at, column) in target_columns(table, names)?.into_iter().enumerate() {
            let input = Expr::column(ColumnId(at), column.field.ty.clone());
            row[column.stored] = self.assign(input.into(), &column.field)?;
            fields.push(column.field.clone());
        }
        Ok(CopyIn { table: Arc::clone(table), fields, row, options })
    }

    fn copy_out(&mut self, object: &Object, names: &[&Ident]) -> Result<Select> {
        let hint = |error: Error| error.with_hint("Try the COPY (SELECT ...) TO variant.");
        let columns = target_columns(table(object, "from").map_err(hint)?, names)?;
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
