//! What all the `CREATE` statements share.

use std::sync::Arc;

use tidewell_data::{Error, Result};
use tidewell_syntax::MAX_IDENTIFIER_BYTES;

use crate::catalog::already_exists;
use crate::{Action, Catalog, Command, Ddl, Edit, Object};

/// As in PostgreSQL.
const MAX_COLUMNS: usize = 1600;

impl Ddl {
    pub(super) fn new(command: Command) -> Self {
        Self { command, edits: Vec::new(), actions: Vec::new(), notices: Vec::new() }
    }

    pub(super) fn create(command: Command, object: Object, action: Option<Action>) -> Self {
        let edits = vec![Edit::Create(Arc::new(object))];
        Self { edits, actions: action.into_iter().collect(), ..Self::new(command) }
    }

    /// The outcome of creating something under a name that is taken.
    pub(super) fn taken(command: Command, name: &str, if_not_exists: bool) -> Result<Self> {
        let error = already_exists(name);
        if !if_not_exists {
            return Err(error);
        }
        Ok(Self { notices: vec![skipping(error)], ..Self::new(command) })
    }
}

/// The notice that stands for an error under `IF [NOT] EXISTS`.
pub(super) fn skipping(error: Error) -> Error {
    Error::new(error.state, format!("{}, skipping", error.message))
}

pub(super) fn check_column_count(columns: usize) -> Result<()> {
    if columns > MAX_COLUMNS {
        fail!(TOO_MANY_COLUMNS, "tables can have at most {MAX_COLUMNS} columns");
    }
    Ok(())
}

/// A free name such as `edges_src_idx`. The longer of its first two parts is cut to make it fit.
pub(super) fn choose_name(
    catalog: &Catalog,
    schema: &str,
    parts: [&str; 2],
    label: &str,
) -> String {
    let mut attempt = 0;
    loop {
        let suffix = if attempt == 0 { label.to_owned() } else { format!("{label}{attempt}") };
        let [mut relation, mut columns] = parts.map(str::to_owned);
        let separators = if columns.is_empty() { 1 } else { 2 };
        while relation.len() + columns.len() + suffix.len() + separators > MAX_IDENTIFIER_BYTES {
            if relation.len() > columns.len() {
                relation.pop()
            } else {
                columns.pop()
            };
        }
        let name: Vec<_> =
            [relation, columns, suffix].into_iter().filter(|part| !part.is_empty()).collect();
        let name = name.join("_");
        if catalog.find(schema, &name).is_none() {
            return name;
        }
        attempt += 1;
    }
}
