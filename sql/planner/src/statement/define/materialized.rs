//! Making, replacing and refreshing a materialized view.

use std::collections::BTreeSet;

use tidewell_data::Result;
use tidewell_plan::{ArrangementId, Query};
use tidewell_syntax::ast;

use super::draft::{Draft, Place};
use super::drop::{describe, with_dependents};
use crate::bind::Binder;
use crate::catalog::Commented;
use crate::{Action, Edit, Object, ObjectKind, View};

impl<'a> Draft<'a> {
    pub(super) fn create_materialized(
        &mut self,
        place: Place,
        view: View,
        query: Query,
        named: BTreeSet<ArrangementId>,
    ) -> Result<ArrangementId> {
        let (id, name) = (self.new_id(), place.name.clone());
        self.actions.push(Action::CreateView { id, name, query, layout: view.layout() });
        self.create(id, place, named, ObjectKind::MaterializedView(view)).map(|()| id)
    }

    pub(super) fn refresh(
        &mut self,
        name: &ast::Name,
        with_data: bool,
        binder: &Binder<'a>,
    ) -> Result<()> {
        let id = binder.materialized_view(name)?.0;
        self.actions.extend(with_data.then_some(Action::Refresh(id)));
        self.withhold(id, !with_data)
    }

    pub(super) fn withhold(&mut self, id: ArrangementId, is_withheld: bool) -> Result<()> {
        if self.object(id)?.is_withheld == is_withheld {
            return Ok(());
        }
        self.change(id, |object| object.is_withheld = is_withheld)
    }

    /// With the same columns the view keeps its id, and so its readers. Returns the id that it has.
    pub(super) fn replace_materialized(
        &mut self,
        old: &Object,
        view: View,
        query: Query,
        named: BTreeSet<ArrangementId>,
    ) -> Result<ArrangementId> {
        let name = &old.name;
        let ObjectKind::MaterializedView(before) = &old.kind else {
            fail!(WRONG_OBJECT_TYPE, "\"{name}\" is not a materialized view");
        };
        self.context.authority().check_owns(old)?;
        if with_dependents(self.context.catalog, [old])
            .iter()
            .any(|it| named.contains(&it.object.id))
        {
            fail!(INVALID_OBJECT_DEFINITION, "view \"{name}\" would depend on itself");
        }
        let (successor, is_alike) = (self.new_id(), before.fields == view.fields);
        if let Some(reader) = self.catalog.dependents(old.id).next().filter(|_| !is_alike) {
            let error = error!(
                DEPENDENT_OBJECTS_STILL_EXIST,
                "cannot change the columns of materialized view \"{name}\" because other objects depend on it"
            );
            return Err(error
                .with_detail(format!("{} depends on {}", describe(reader), describe(old)))
                .with_hint(
                    "Keep the columns' names and types, or first drop what depends on it.",
                ));
        }
        let (name, layout) = (name.clone(), view.layout());
        self.actions.push(Action::CreateView { id: successor, name, query, layout });
        let mut new = Object {
            dependencies: named.into_iter().collect(),
            kind: ObjectKind::MaterializedView(view),
            ..old.clone()
        };
        if is_alike {
            self.actions.push(Action::Replace { view: old.id, successor });
            return self.edit(Edit::Replace(new.into())).map(|()| old.id);
        }
        self.remove(&[old.id])?;
        new.id = successor;
        std::sync::Arc::make_mut(&mut new.comments).retain(|on, _| *on == Commented::Whole);
        self.edit(Edit::Create(new.into())).map(|()| successor)
    }
}

impl<'a> Binder<'a> {
    pub(in crate::statement) fn materialized_view(
        &self,
        name: &ast::Name,
    ) -> Result<(ArrangementId, &'a View)> {
        let object = self.context.relation(name)?;
        match &object.kind {
            ObjectKind::MaterializedView(view) => Ok((object.id, view)),
            _ => fail!(WRONG_OBJECT_TYPE, "\"{}\" is not a materialized view", object.name),
        }
    }
}
