//! Statements about sources.

use super::{Ident, Name, Secret};

#[derive(Clone, Debug, PartialEq)]
pub struct SourceStatement {
    pub name: Ident,
    pub action: SourceAction,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SourceAction {
    Create {
        connection: Secret,
        publication: String,
        /// Without `FOR TABLES` there are none.
        tables: Vec<ListedTable>,
    },
    /// Of one table, or of all.
    Refresh(Option<Name>),
    Reconnect(Secret),
    Drop {
        if_exists: bool,
        cascade: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct ListedTable {
    pub upstream: Name,
    pub alias: Option<Ident>,
}

impl SourceAction {
    pub fn tag(&self) -> &'static str {
        match self {
            Self::Create { .. } => "CREATE SOURCE",
            Self::Refresh(_) | Self::Reconnect(_) => "ALTER SOURCE",
            Self::Drop { .. } => "DROP SOURCE",
        }
    }
}
