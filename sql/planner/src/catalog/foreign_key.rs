//! Foreign keys. Each is a part of the table that references, its child.

use std::sync::Arc;

use tidewell_data::{Result, Type};
use tidewell_functions::{CastContext, cast};
use tidewell_plan::{ArrangementId, Expr};
use tidewell_syntax::ast::{ReferentialAction, Timing};

use super::{Catalog, Table};

#[derive(Clone, Debug)]
pub struct ForeignKey {
    pub name: String,
    /// Stored positions in the child, as the constraint lists them.
    pub columns: Vec<usize>,
    pub parent: ArrangementId,
    /// The arrangement that keeps the referenced columns unique: the parent's own, or an index.
    pub key: ArrangementId,
    /// The stored position in the parent for each of `columns`.
    pub referenced: Vec<usize>,
    pub match_full: bool,
    pub on_delete: ReferentialAction,
    pub on_update: ReferentialAction,
    /// Those of `columns` that `ON DELETE SET NULL` or `SET DEFAULT` sets.
    pub cleared: Vec<usize>,
    pub timing: Timing,
    /// False after `NOT VALID`: older rows may break it.
    pub validated: bool,
}

impl Catalog {
    /// Whether the table has a foreign key, or is the parent of one.
    pub fn has_foreign_keys(&self, table: ArrangementId) -> bool {
        !self.children.0.is_empty()
            && (self.children.from(table).next().is_some()
                || self.table(table).is_some_and(|table| !table.foreign_keys.is_empty()))
    }

    /// The foreign keys whose parent it is, each with its child.
    pub fn references_to(
        &self,
        parent: ArrangementId,
    ) -> impl Iterator<Item = (&Arc<Table>, &Arc<ForeignKey>)> {
        self.children.from(parent).filter_map(|id| self.table(id)).flat_map(move |child| {
            let keys = child.foreign_keys.iter().filter(move |key| key.parent == parent);
            keys.map(move |key| (child, key))
        })
    }
}

/// A child's value as the canonical key that its parent would have in a column of type `parent`.
pub fn as_parent_key(value: Expr, parent: &Type) -> Result<Expr> {
    use Type::{Float4, Float8, Name, Text, Varchar};
    // Within each of these families values are stored alike, and a cast could lose something.
    let is_alike = match (&value.ty, parent) {
        (Float4 | Float8, Float4 | Float8) | (Text | Varchar | Name, Text | Varchar | Name) => true,
        (child, _) => child == parent || (child.is_integer() && parent.is_integer()),
    };
    if !is_alike && matches!(parent, Type::Array(_) | Type::Record(_)) {
        fail!(DATATYPE_MISMATCH, "cannot compare {} with {parent}", value.ty);
    }
    Ok(if is_alike { value } else { cast(value, parent, CastContext::Implicit)? }.key())
}
