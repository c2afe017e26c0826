//! Sends each kind of statement to the code that runs it.

use std::rc::Rc;

use tidewell_data::{Env, Error, Result, SqlState, Value};
use tidewell_planner::{CopyOut, RowSource, Select, Work};
use tidewell_syntax::ast::{self, CopyDirection, Discard, Ident, SetValue, StatementKind};

use super::compile::Compiled;
use super::feed::Source;
use super::settings::Scope;
use super::{Prepared, Reply, Results, Session, Tag, Tell};
use crate::copy::CopyFormat;

/// Whether other statements came in the same query or pipeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Company {
    #[default]
    Alone,
    Accompanied,
}

impl Session {
    pub(crate) fn execute(
        &mut self,
        prepared: &Prepared,
        parameters: Vec<Value>,
        company: Company,
        tell: Tell<'_>,
    ) -> Result<Reply> {
        use StatementKind as Kind;
        self.check_usable(prepared)?;
        self.database.wait_until_loaded(&self.cancel)?;
        self.cancel.check()?;
        self.make_assignments()?;
        self.begin_statement(company);
        self.announce(&prepared.text);
        let Some(statement) = &prepared.statement else { return Ok(Reply::Empty) };
        self.begin_reading(prepared)?;
        let env = self.env(parameters);
        let command = match &statement.kind {
            Kind::Dml(_) | Kind::Copy(_) | Kind::Subscribe(_) | Kind::Explain { .. } => {
                return self.run(prepared, &env);
            }
            Kind::Execute { name, arguments } => {
                return self.run_named(prepared, name, arguments, &env);
            }
            Kind::Show(name) => return self.settings.show(name.as_ref()).map(Reply::Rows),
            Kind::Fetch(fetch) => return self.fetch(fetch).map(Reply::Rows),
            Kind::Move(fetch) => return self.skip(fetch).map(Reply::Done),
            Kind::Declare(declare) => self.declare(prepared, declare, &env)?,
            Kind::Close(name) => self.close_cursors(name.as_ref())?,
            Kind::Transaction(command) => self.control(command)?,
            Kind::Lock(request) => self.lock_named(prepared, request)?,
            Kind::Source(request) => self.act_on_source(prepared, request, &env, tell)?,
            Kind::Unlisten => "UNLISTEN",
            Kind::Checkpoint => self.checkpoint()?,
            Kind::Discard(what) => self.discard(*what)?,
            Kind::Set { name, value, local } => {
                let scope = if *local { Scope::Transaction } else { Scope::Session };
                if *local {
                    self.warn_outside_block("SET LOCAL");
                }
                self.set(&name.name, value, scope)?;
                "SET"
            }
            Kind::SetConstraints { names, deferred } => {
                self.warn_outside_block("SET CONSTRAINTS");
                self.set_constraints(names, *deferred).map(|()| "SET CONSTRAINTS")?
            }
            Kind::Reset(name) => {
                match name {
                    Some(name) => self.set(&name.name, &SetValue::Default, Scope::Session)?,
                    None => self.settings.reset_all(),
                }
                "RESET"
            }
            Kind::Prepare { name, parameter_types, statement } => {
                let declared = self.with_context(prepared, |context| {
                    let types = parameter_types.iter();
                    types.map(|name| tidewell_planner::plan_type(context, name)).collect()
                })?;
                let inner = Prepared::new(Rc::clone(&prepared.text), Some((**statement).clone()));
                self.prepare(&name.name, inner, declared)?;
                "PREPARE"
            }
            Kind::Deallocate(Some(name)) => {
                self.statement(&name.name)?;
                self.close_statement(&name.name);
                "DEALLOCATE"
            }
            Kind::Deallocate(None) => {
                self.deallocate_all();
                "DEALLOCATE ALL"
            }
            _ => return self.define(prepared, statement, &env, tell).map(Reply::Done),
        };
        Ok(Reply::Done(Tag::Plain(command)))
    }

    /// Runs a statement that has a plan.
    pub(super) fn run(&mut self, prepared: &Prepared, env: &Env) -> Result<Reply> {
        loop {
            let compiled = self.compile(prepared)?;
            if self.lock_written(&compiled.work)?
                && compiled.catalog.version() != self.catalog().version()
            {
                continue;
            }
            // The plan may draw on a sequence that is newer than the statement.
            let is_newer = compiled.catalog.version() != self.statement_catalog;
            let renewed = is_newer.then(|| self.env(env.parameters.to_vec()));
            let locks = self.locks.mark();
            match self.start(&compiled, renewed.as_ref().unwrap_or(env)) {
                // Perhaps only an index has been dropped, and another plan needs none.
                Err(error)
                    if error.state == SqlState::UNDEFINED_TABLE
                        && self.locks.mark() == locks
                        && compiled.catalog.version() != self.catalog().version() => {}
                outcome => return outcome,
            }
        }
    }

    fn start(&mut self, compiled: &Compiled, env: &Env) -> Result<Reply> {
        self.check_lag(|| compiled.present_reads())?;
        Ok(match &compiled.work {
            Work::Select(select) => Reply::Rows(self.select(compiled, select, env)?),
            Work::Write(write) => {
                self.write(write, compiled, env)?.into_reply(compiled.fields.clone())
            }
            Work::CopyIn(copy) => Reply::CopyIn(Box::new(self.begin_load(copy)?)),
            Work::CopyOut(CopyOut { source, options }) => {
                let format = |fields| CopyFormat::new(options, fields, CopyDirection::To);
                let (format, results) = match source {
                    RowSource::Select(of) => (format(&of.fields)?, self.select(compiled, of, env)?),
                    RowSource::Write(write) => {
                        let fields = write.answer.as_ref().map_or(&[][..], |it| &it.fields);
                        let format = format(fields)?;
                        let written = self.write(write, compiled, env)?;
                        (format, written.into_results(fields.into()))
                    }
                    RowSource::Subscribe(to) => {
                        (format(&to.fields)?, self.subscribe(to, compiled, env.clone())?)
                    }
                };
                Reply::CopyOut(results, format)
            }
            Work::Subscribe(request) => {
                let results = self.subscribe(request, compiled, env.clone())?;
                match request.tail {
                    Some(tail) => {
                        Reply::CopyOut(results, CopyFormat::tail(tail, request.fields.len()))
                    }
                    None => Reply::Rows(results),
                }
            }
            Work::Explain(subject) => Reply::Rows(self.explain(subject, env)),
            Work::Ddl(_) => return Err(Error::internal("a change of the catalog was prepared")),
        })
    }

    fn select(&mut self, compiled: &Compiled, select: &Select, env: &Env) -> Result<Results> {
        let rows = match &select.as_of {
            Some(time) => self.query_as_of(&select.query, time, env)?,
            None => self.query(compiled.plan()?, env.clone())?,
        };
        let fields = compiled.fields.clone().unwrap_or_else(|| select.fields.as_slice().into());
        Ok(Results::new(fields, Source::Query(rows)))
    }

    /// `EXECUTE`.
    fn run_named(
        &mut self,
        caller: &Prepared,
        name: &Ident,
        arguments: &[ast::Expr],
        env: &Env,
    ) -> Result<Reply> {
        let callee = self.statement(&name.name)?;
        if !matches!(callee.kind(), Some(StatementKind::Dml(_))) {
            return Err(Error::unsupported("EXECUTE of a utility statement"));
        }
        let arguments = self.with_context(caller, |context| {
            tidewell_planner::plan_arguments(arguments, callee.parameters(), context)
        })?;
        let values = arguments.iter().map(|argument| argument.evaluate_constant(env));
        let env = self.env(values.collect::<Result<_>>()?);
        self.run(&callee, &env).map_err(Error::without_position)
    }

    /// No plan that is out of date is used, so there are none to discard.
    fn discard(&mut self, what: Discard) -> Result<&'static str> {
        Ok(match what {
            Discard::All => {
                self.check_outside_block("DISCARD ALL")?;
                self.portals.clear();
                self.deallocate_all();
                self.settings.reset_all();
                self.set("session_authorization", &SetValue::Default, Scope::Session)?;
                self.set("role", &SetValue::Default, Scope::Session)?;
                self.discard(Discard::Sequences)?;
                self.discard(Discard::Temporary)?;
                "DISCARD ALL"
            }
            Discard::Plans => "DISCARD PLANS",
            Discard::Sequences => {
                self.drawn = Default::default();
                "DISCARD SEQUENCES"
            }
            Discard::Temporary => self.discard_temporary().map(|()| "DISCARD TEMP")?,
        })
    }

    fn deallocate_all(&mut self) {
        self.statements.retain(|name, _| name.is_empty());
    }
}
