//! What the limits on memory and time need to know of a session.

use std::time::Duration;

use tidewell_data::Result;
use tidewell_data::interrupt::{Budget, Intent};
use tidewell_syntax::ast::{CopyDirection, Dml, SourceAction, StatementKind};

use super::{Block, PortalState, Prepared, Session};
use crate::clients::Activity;

impl Session {
    /// Says what the statement will do with memory. Fails if it would add rows to a full server.
    pub(crate) fn declare_intent(&self, prepared: &Prepared) -> Result<()> {
        let intent = match prepared.kind() {
            Some(StatementKind::Execute { name, .. }) => {
                self.statements.get(&name.name).map_or(Intent::Compute, |it| intent(it.kind()))
            }
            kind => intent(kind),
        };
        self.cancel.task().set_intent(intent);
        let is_index = matches!(prepared.kind(), Some(StatementKind::CreateIndex(_)));
        if intent == Intent::Store || is_index {
            Budget::get().check_room_for_rows()
        } else {
            Ok(())
        }
    }

    /// What waiting for the client counts as now, and how long it may last.
    pub(crate) fn idleness(&self) -> (Activity, Option<Duration>) {
        if self.block() == Block::Implicit {
            return (Activity::Idle, self.settings.idle_session_timeout());
        }
        let timeout = self.settings.idle_in_transaction_timeout();
        (Activity::IdleInTransaction, timeout.filter(|_| !self.has_subscription()))
    }

    fn has_subscription(&self) -> bool {
        self.portals.values().any(|portal| {
            let state = portal.state.take();
            let follows = matches!(&state, PortalState::Open(open) if open.feed.borrow().follows());
            portal.state.set(state);
            follows
        })
    }
}

fn intent(statement: Option<&StatementKind>) -> Intent {
    match statement {
        Some(StatementKind::Dml(Dml::Insert(_) | Dml::Update(_))) => Intent::Store,
        Some(StatementKind::CreateTableAs(_)) => Intent::Store,
        Some(StatementKind::Copy(copy)) if copy.direction == CopyDirection::From => Intent::Store,
        Some(StatementKind::Source(it)) if matches!(it.action, SourceAction::Create { .. }) => {
            Intent::Store
        }
        Some(StatementKind::Dml(Dml::Delete(_)) | StatementKind::Truncate(_)) => Intent::Free,
        _ => Intent::Compute,
    }
}
