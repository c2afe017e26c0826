//! The relations and functions of `pg_catalog` that tell the server's state. The planner has the others.

use std::sync::Arc;

use tidewell_data::{Column, Datum, Error, Result, SqlState, Value};
use tidewell_plan::ArrangementId;
use tidewell_planner::{Cell, Context, Inspector, Parameters, Sheet, row};

use super::facts::Facts;
use super::identity::{check_interrupts, oversees};
use super::restore::env_of;
use super::settings::{Assignment, Scope};
use crate::clients::{Activity, Interruption};
use crate::database::Database;

impl Facts {
    pub(super) fn rows(&self, relation: &str) -> Result<Vec<Column>> {
        let fill: fn(&Self, &mut Sheet) = match relation {
            _ if let Some(fill) = Self::filler_of(relation) => fill,
            "pg_settings" => |facts, sheet| facts.settings.list(sheet),
            "pg_stat_activity" => Self::activity,
            _ => return self.inspect(|inspector| inspector.rows(relation)),
        };
        let mut sheet =
            Sheet::of(relation).ok_or_else(|| Error::internal("an unknown relation"))?;
        fill(self, &mut sheet);
        Ok(sheet.into_columns())
    }

    pub(super) fn call(&self, function: &str, arguments: &[Datum<'_>]) -> Result<Value> {
        let text = |at: usize| String::from_utf8_lossy(arguments[at].bytes());
        let interrupt = |how| self.interrupt(arguments[0].word() as u32, how);
        Ok(match function {
            "pg_backend_pid" => self.server.as_ref().map(|it| it.pid).value(),
            "pg_cancel_backend" => interrupt(Interruption::Cancel)?.value(),
            "pg_terminate_backend" => interrupt(Interruption::Terminate)?.value(),
            "pg_database_size" => {
                let is_it = |it: &Arc<Database>| {
                    [Datum::Word(it.oid.into()), it.name.as_str().into()].contains(&arguments[0])
                };
                let missing =
                    || Error::new(SqlState::INVALID_CATALOG_NAME, "the database does not exist");
                let catalog =
                    self.all_databases().into_iter().find(is_it).ok_or_else(missing)?.catalog();
                let stored = catalog.objects().filter(|it| it.has_arrangement());
                stored.map(|it| self.database.engine.size(it.id).1).sum::<usize>().value()
            }
            "tidewell.wait_for_lsn" => self.wait_for_lsn(arguments)?,
            "set_config" => {
                let (name, given) =
                    (text(0).into_owned(), (!arguments[1].is_null()).then(|| text(1)));
                let text = self.settings.accept(&name, given.as_deref())?;
                let scope =
                    if arguments[2].word() == 0 { Scope::Session } else { Scope::Transaction };
                let shown = text.value();
                self.drawn.lock().assignments.push(Assignment { name, text, scope });
                shown
            }
            _ => self.inspect(|inspector| inspector.call(function, arguments))?,
        })
    }

    /// Returns whether there is such a connection.
    fn interrupt(&self, pid: u32, how: Interruption) -> Result<bool> {
        let Some(clients) = self.server.as_ref().map(|it| &it.shared.clients) else {
            return Ok(false);
        };
        let found = clients.census().into_iter().find(|it| it.0 == pid);
        found.map_or(Ok(false), |(_, _, client)| {
            check_interrupts(self.authority(), &client).map(|()| clients.interrupt(pid, how))
        })
    }

    fn inspect<T>(&self, look: impl FnOnce(&Inspector<'_>) -> T) -> T {
        let context = Context {
            catalog: &self.catalog,
            text: "",
            database: &self.database.name,
            user: self.user(),
            search_path: &self.settings.search_path,
            temporary_schema: &self.temporary_schema,
            recursion_limit: 1,
            parameters: Parameters::None,
            env: &|| self.settings.env.clone(),
            new_id: &|| ArrangementId(0),
        };
        let size = &|id| self.database.engine.size(id);
        look(&Inspector { context, env_of: &env_of, user: &self.settings.roles.session, size })
    }

    fn all_databases(&self) -> Vec<Arc<Database>> {
        self.server.iter().flat_map(|it| it.shared.databases.all()).collect()
    }

    fn activity(&self, sheet: &mut Sheet) {
        let Some(server) = &self.server else { return };
        for (pid, activity, client) in server.shared.clients.census() {
            let role = self.inspect(|it| it.roles().find(|it| it.name == client.user));
            let is_shown = oversees(self.authority(), &client);
            let address = client.address.filter(|_| is_shown);
            let query = if is_shown { client.query() } else { "<insufficient privilege>".into() };
            let state = match activity {
                Activity::Statement | Activity::Between => "active",
                Activity::Idle => "idle",
                Activity::IdleInTransaction => "idle in transaction",
            };
            row!(
                sheet,
                pid = pid,
                datid = client.database.1,
                datname = client.database.0,
                usesysid = role.map(|it| it.id.0),
                usename = client.user,
                application_name = client.application,
                state = state,
                client_addr = address.map(|it| it.ip().to_string()),
                client_port = address.map(|it| it.port()),
                backend_start = client.connected,
                xact_start = client.transaction_start.filter(|_| activity != Activity::Idle),
                query_start = client.query_start,
                query = query,
                backend_type = "client backend",
                leader_pid = Value::Null,
                backend_xid = Value::Null,
                backend_xmin = Value::Null,
                query_id = Value::Null,
            );
        }
    }
}
