//! The catalog as the optimizer sees it.

use std::sync::Arc;

use tidewell_plan::{Arrangement, ArrangementId, Contents, Layout, Storage, StoredRelation};

use super::{Catalog, Object, ObjectKind};

pub struct CatalogStorage<'a> {
    pub catalog: &'a Catalog,
    pub contents: &'a dyn Fn(ArrangementId) -> Contents,
}

impl Storage for CatalogStorage<'_> {
    fn describe(&self, relation: ArrangementId) -> StoredRelation {
        let own = self.catalog.get(relation);
        // A plain view is read through one of its indexes, and the others are indexes of that.
        let indexed = own.and_then(|object| object.owner()).unwrap_or(relation);
        let indexes = self.catalog.indexes(indexed).filter(|index| index.id != relation);
        let of = self.catalog.get(indexed);
        let arrangements =
            own.into_iter().chain(indexes).filter_map(|object| arrangement(object, of?)).collect();
        StoredRelation { arrangements, contents: (self.contents)(relation) }
    }
}

fn arrangement(object: &Object, relation: &Object) -> Option<Arrangement> {
    let (layout, unique) = match &object.kind {
        ObjectKind::Table(table) => {
            (Arc::clone(&table.layout), table.row_id.is_none_or(|at| at == 0))
        }
        ObjectKind::Index(index) => (Arc::clone(&index.layout), index.unique.is_some()),
        ObjectKind::MaterializedView(view) => (view.layout(), false),
        _ => return None,
    };
    Some(Arrangement {
        id: object.id,
        name: object.name.clone(),
        relation: relation.name.clone(),
        is_view: !matches!(relation.kind, ObjectKind::Table(_)),
        layout,
        unique,
    })
}

impl super::View {
    /// How its rows are kept when it is materialized.
    pub(crate) fn layout(&self) -> Arc<Layout> {
        Arc::new(Layout::new(self.fields.len(), Vec::new()))
    }
}
