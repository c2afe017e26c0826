//! Parsed statements, and their names.

use std::cell::RefCell;
use std::rc::Rc;

use tidewell_data::{Error, Result, SqlState, Type};
use tidewell_functions::types;
use tidewell_planner::Field;
use tidewell_syntax::ast::{CopySubject, Statement, StatementKind};

use super::compile::Compiled;
use super::{Session, settings};

pub(crate) const RESULT_TYPE_CHANGED: &str = "cached plan must not change result type";

pub(crate) struct Prepared {
    /// What the positions in errors refer to.
    pub(crate) text: Rc<str>,
    pub(super) statement: Option<Statement>,
    /// `None` if the statement can have none.
    pub(super) parameters: Option<Vec<Type>>,
    /// The columns that the client was promised.
    pub(super) fields: Option<Rc<[Field]>>,
    pub(super) compiled: RefCell<Option<Rc<Compiled>>>,
}

impl Prepared {
    /// A statement without parameters, which is planned when it is executed.
    pub(crate) fn new(text: Rc<str>, statement: Option<Statement>) -> Self {
        Self { text, statement, parameters: None, fields: None, compiled: RefCell::default() }
    }

    pub(crate) fn parameters(&self) -> &[Type] {
        self.parameters.as_deref().unwrap_or_default()
    }

    pub(crate) fn subscribes(&self) -> bool {
        match self.plannable().map(|statement| &statement.kind) {
            Some(StatementKind::Copy(copy)) => matches!(copy.subject, CopySubject::Subscribe(_)),
            kind => matches!(kind, Some(StatementKind::Subscribe(_))),
        }
    }

    pub(super) fn kind(&self) -> Option<&StatementKind> {
        self.statement.as_ref().map(|statement| &statement.kind)
    }

    /// The part that can be planned ahead of execution.
    pub(super) fn plannable(&self) -> Option<&Statement> {
        use StatementKind::{Copy, Declare, Dml, Explain, Subscribe};
        match self.kind()? {
            Declare(declare) => Some(&declare.statement),
            Dml(_) | Copy(_) | Subscribe(_) | Explain { .. } => self.statement.as_ref(),
            _ => None,
        }
    }
}

impl Session {
    /// Plans a statement and names it. Parameters that are `Unknown` or undeclared are inferred.
    pub(crate) fn prepare(
        &mut self,
        name: &str,
        mut prepared: Prepared,
        declared: Vec<Type>,
    ) -> Result<()> {
        self.database.wait_until_loaded(&self.cancel)?;
        self.check_usable(&prepared)?;
        prepared.parameters = Some(declared);
        if prepared.plannable().is_some() {
            self.refresh_catalog()?;
            let compiled = self.compile(&prepared)?;
            prepared.parameters = Some(compiled.parameters.clone());
            prepared.fields = compiled.fields.clone();
        }
        if !name.is_empty() && self.statements.contains_key(name) {
            let message = format!("prepared statement \"{name}\" already exists");
            return Err(Error::new(SqlState::DUPLICATE_PREPARED_STATEMENT, message));
        }
        self.statements.insert(name.to_owned(), Rc::new(prepared));
        Ok(())
    }

    /// The type that a client declares for a parameter: a built-in one, or one of the catalog's.
    pub(crate) fn type_by_oid(&self, oid: u32) -> Result<Type> {
        types::by_oid(oid).or_else(|unknown| {
            let catalog = self.catalog();
            let defined = catalog.objects().filter_map(|object| object.as_type());
            let mut with_arrays = defined.flat_map(|ty| [ty.clone().array(), ty]);
            with_arrays.find(|ty| types::info(ty).oid == oid).ok_or(unknown)
        })
    }

    pub(crate) fn statement(&self, name: &str) -> Result<Rc<Prepared>> {
        self.statements.get(name).cloned().ok_or_else(|| {
            let message = match name {
                "" => "unnamed prepared statement does not exist".to_owned(),
                _ => format!("prepared statement \"{name}\" does not exist"),
            };
            Error::new(SqlState::INVALID_SQL_STATEMENT_NAME, message)
        })
    }

    pub(crate) fn close_statement(&mut self, name: &str) {
        self.statements.remove(name);
    }

    /// The columns of a prepared statement's rows, if it answers with rows.
    pub(crate) fn describe(&self, prepared: &Prepared) -> Result<Option<Rc<[Field]>>> {
        Ok(match prepared.kind() {
            Some(StatementKind::Show(name)) => Some(settings::show_fields(name.as_ref())?),
            Some(StatementKind::Execute { name, .. }) => self.statement(&name.name)?.fields.clone(),
            Some(StatementKind::Fetch(fetch)) => {
                self.portals.get(&fetch.cursor.name).and_then(|cursor| cursor.fields.clone())
            }
            Some(StatementKind::Declare(_)) => None,
            _ => prepared.fields.clone(),
        })
    }
}
