//! The extended protocol: prepared statements and portals.

use std::cell::Cell;
use std::rc::Rc;

use tidewell_data::{Column, Error, Result, SqlState, Type, Value};
use tidewell_functions::format::{read_binary, read_text};

use super::connection::{Batch, Connection};
use super::decode::{Bind, Target, tag};
use super::outbox::Signal;
use super::violation;
use crate::session::{Company, Format, Formats, Lifetime, Portal, PortalState, Prepared, Reply};

const UNSPECIFIED_OID: u32 = 0;

impl Connection<'_> {
    pub(super) fn parse(&mut self, name: &str, text: &str, oids: &[u32]) -> Result<()> {
        let text = Rc::clone(self.text.insert(text.into()));
        if name.is_empty() {
            self.session.close_statement(name);
        }
        let mut statements = tidewell_syntax::parse(&text)?;
        if statements.len() > 1 {
            let message = "cannot insert multiple commands into a prepared statement";
            return Err(Error::new(SqlState::SYNTAX_ERROR, message));
        }
        let declared = oids.iter().map(|&oid| match oid {
            UNSPECIFIED_OID => Ok(Type::Unknown),
            _ => self.session.type_by_oid(oid),
        });
        let declared = declared.collect::<Result<_>>()?;
        let prepared = Prepared::new(text, statements.pop());
        self.session.prepare(name, prepared, declared)?;
        self.outbox.signal(Signal::ParseComplete);
        Ok(())
    }

    pub(super) fn bind(&mut self, bind: Bind<'_>) -> Result<()> {
        let prepared = self.session.statement(bind.statement)?;
        self.session.check_usable(&prepared)?;
        let (given, needed) = (bind.parameters.len(), prepared.parameters().len());
        if given != needed {
            return Err(violation(format!(
                "bind message supplies {given} parameters, but prepared statement \"{}\" requires {needed}",
                bind.statement
            )));
        }
        let parameters = self.read_parameters(
            &bind.parameters,
            &Formats(bind.parameter_formats),
            prepared.parameters(),
        )?;
        let (fields, formats) = (self.session.describe(&prepared)?, Formats(bind.result_formats));
        if let Some(width) = fields.as_deref().map(<[_]>::len).filter(|&n| !formats.suits(n)) {
            return Err(violation(format!(
                "bind message has {} result formats but query has {width} columns",
                formats.0.len()
            )));
        }
        let state = Cell::new(PortalState::Bound(prepared, parameters));
        let lifetime = Cell::new(Lifetime::Transaction);
        self.session.open_portal(bind.portal, Portal { fields, formats, state, lifetime })?;
        self.outbox.signal(Signal::BindComplete);
        Ok(())
    }

    pub(super) fn describe(&mut self, target: Target<'_>) -> Result<()> {
        match target {
            Target::Statement(name) => {
                let prepared = self.session.statement(name)?;
                let fields = self.session.describe(&prepared)?;
                self.outbox.parameter_description(prepared.parameters());
                self.outbox.row_description(fields.as_deref(), &Formats::default());
            }
            Target::Portal(name) => {
                let portal = self.session.portal(name)?;
                self.outbox.row_description(portal.fields.as_deref(), &portal.formats);
            }
        }
        Ok(())
    }

    pub(super) fn execute(&mut self, name: &str, limit: Option<u64>) -> Result<()> {
        let portal = self.session.portal(name)?;
        let reply = match portal.state.take() {
            PortalState::Open(results) => Reply::Rows(results),
            PortalState::Bound(prepared, parameters) => {
                self.text = Some(Rc::clone(&prepared.text));
                let alone = self.batch == Batch::Fresh;
                let company = if alone { Company::Alone } else { Company::Accompanied };
                self.start(&prepared, parameters, company)?
            }
            PortalState::Finished => {
                let message = format!("portal \"{name}\" cannot be run");
                return Err(Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message));
            }
        };
        self.batch = Batch::Begun;
        if let Reply::Rows(mut results) = reply {
            let rows = self.send_rows(&mut results, &portal.formats, limit.unwrap_or(u64::MAX))?;
            if Some(rows) == limit {
                self.outbox.signal(Signal::PortalSuspended);
            } else {
                self.outbox.command_complete(results.tag(rows));
            }
            portal.state.set(PortalState::Open(results));
        } else {
            let is_load = matches!(reply, Reply::CopyIn(_));
            let tag = self.answer(reply)?;
            // Some drivers take the completion of a `COPY` for its commit, and read no further.
            if is_load && self.inbox.peek()? == tag::SYNC {
                self.end_batch()?;
            }
            self.complete(tag);
        }
        Ok(())
    }

    pub(super) fn close(&mut self, target: Target<'_>) {
        match target {
            Target::Statement(name) => self.session.close_statement(name),
            Target::Portal(name) => self.session.close_portal(name),
        }
        self.outbox.signal(Signal::CloseComplete);
    }

    fn read_parameters(
        &self,
        values: &[Option<&[u8]>],
        formats: &Formats,
        types: &[Type],
    ) -> Result<Vec<Value>> {
        if !formats.suits(values.len()) {
            return Err(violation(format!(
                "bind message has {} parameter formats but {} parameters",
                formats.0.len(),
                values.len()
            )));
        }
        let (env, mut column) = (self.session.env(Vec::new()), Column::default());
        let mut parameters = Vec::with_capacity(values.len());
        for (at, (value, ty)) in values.iter().zip(types).enumerate() {
            let Some(bytes) = value else {
                parameters.push(Value::Null);
                continue;
            };
            let outcome = match formats.get(at) {
                Format::Text => read_text(bytes, ty, &env, &mut column),
                Format::Binary => read_binary(bytes, ty, &env, &mut column),
            };
            outcome.map_err(|error| error.with_context(format!("parameter ${}", at + 1)))?;
            parameters.push(column.take_only());
        }
        Ok(parameters)
    }
}
