//! `CREATE VIEW`, and the definition that a materialized view shares with it.

use std::sync::Arc;

use tidewell_data::{Error, Result};
use tidewell_syntax::ast::{self, Persistence, ViewKind};

use super::draft::Draft;
use super::drop::with_dependents;
use super::expression::named_objects;
use super::parameters::Wanted;
use super::types::{check_fields, field_objects};
use crate::bind::Binder;
use crate::bind::expr::type_text;
use crate::bind::query::rename_fields;
use crate::statement::maintainable::{check_maintainable, check_no_parameters};
use crate::stored::form::Source;
use crate::stored::source::{Named, add_types};
use crate::{Field, Object, ObjectKind, View, refuse};

impl<'a> Draft<'a> {
    pub(super) fn create_view(
        &mut self,
        create: &'a ast::CreateView,
        binder: &mut Binder<'a>,
    ) -> Result<()> {
        let parameters = Wanted::set(&create.options)?;
        let mut view = binder.view_definition(create)?;
        let looked_up = self.catalog.take_named();
        let mut named = field_objects(&view.fields);
        named.extend(&binder.reads);
        view.query
            .output
            .rel
            .walk(&mut |rel| named.extend(rel.exprs().into_iter().flat_map(named_objects)));
        named.retain(|&id| self.catalog.get(id).is_some());
        let is_temporary = |schema: &str| schema == self.context.temporary_schema;
        let reads_temporary =
            named.iter().filter_map(|&id| self.catalog.get(id)).any(|it| is_temporary(&it.schema));
        let query = binder.expand(view.query.clone())?;
        let (or_replace, temporary) = match create.kind {
            ViewKind::Plain { or_replace, temporary, .. } => (or_replace, temporary),
            ViewKind::Materialized { or_replace, if_not_exists, with_data } => {
                let place = self.place(&create.name, Persistence::Permanent)?;
                refuse([(reads_temporary, "a materialized view of a temporary object")])?;
                let old =
                    self.context.catalog.find(&place.schema, &place.name).filter(|_| or_replace);
                if old.is_none() && !self.claim(&place, if_not_exists)? {
                    return Ok(());
                }
                let query = check_maintainable(query, "a materialized view")?;
                view.source = Some(self.view_source(&view, looked_up)?);
                let id = match old {
                    Some(old) => self.replace_materialized(old, view, query, named)?,
                    None => self.create_materialized(place, view, query, named)?,
                };
                self.withhold(id, !with_data)?;
                return self.set_parameters(id, parameters);
            }
        };
        check_no_parameters(&query, "a view")?;
        view.source = Some(self.view_source(&view, looked_up)?);
        if reads_temporary && !temporary {
            let name = &create.name.name;
            self.notices
                .push(error!(SUCCESSFUL_COMPLETION, "view \"{name}\" will be a temporary view"));
        }
        let persistence = if temporary || reads_temporary {
            Persistence::Temporary
        } else {
            Persistence::Permanent
        };
        let place = self.place(&create.name, persistence)?;
        let Some(old) =
            self.context.catalog.find(&place.schema, &place.name).filter(|_| or_replace)
        else {
            self.claim(&place, false)?;
            let id = self.new_id();
            self.create(id, place, named, ObjectKind::View(view))?;
            return self.set_parameters(id, parameters);
        };
        self.context.authority().check_owns(old)?;
        binder.reads.extend(&named);
        binder.check_replacement(old, &view.fields)?;
        self.change(old.id, |object| {
            (object.dependencies, object.kind) =
                (named.into_iter().collect(), ObjectKind::View(view));
        })?;
        self.set_parameters(old.id, parameters)
    }

    /// What is stored of a view. It is bound again now, so that nothing is stored that would not
    /// come back.
    fn view_source(&self, view: &View, mut named: Named) -> Result<Arc<Source>> {
        let again = |source: &Source| self.as_host(|host| source.bind_view(host));
        let mut source = Source::new(self.sql, &named, &self.context);
        if !again(&source).is_ok_and(|again| again.query == view.query) {
            add_types(&mut named, &[], self.context.catalog);
            source = Source::new(self.sql, &named, &self.context);
            again(&source)?;
        }
        Ok(Arc::new(source))
    }
}

impl<'a> Binder<'a> {
    pub(crate) fn view_definition(&mut self, create: &'a ast::CreateView) -> Result<View> {
        let mut relation = match create.kind {
            ViewKind::Plain { .. } => self.subquery(&create.query)?,
            ViewKind::Materialized { .. } => self.query(&create.query)?,
        };
        relation.order.clear();
        if create.columns.len() > relation.items.len() {
            fail!(SYNTAX_ERROR, "CREATE VIEW specifies more column names than columns");
        }
        let fields = rename_fields(relation.fields(), &create.columns);
        check_fields(&fields)?;
        Ok(View::new(fields, self.definition(relation)?))
    }

    /// Other views read a view's columns by position, and dataflows have its query built in.
    fn check_replacement(&self, old: &Object, fields: &[Field]) -> Result<()> {
        let ObjectKind::View(view) = &old.kind else {
            fail!(WRONG_OBJECT_TYPE, "\"{}\" is not a view", old.name);
        };
        if fields.len() < view.fields.len() {
            fail!(INVALID_TABLE_DEFINITION, "cannot drop columns from view");
        }
        if let Some((old, new)) = view.fields.iter().zip(fields).find(|(old, new)| old != new) {
            let name = &old.name;
            if *name != new.name {
                fail!(
                    INVALID_TABLE_DEFINITION,
                    "cannot change name of view column \"{name}\" to \"{}\"",
                    new.name
                );
            }
            let [from, to] = [old, new].map(|field| type_text(&field.ty, field.typmod));
            fail!(
                INVALID_TABLE_DEFINITION,
                "cannot change data type of view column \"{name}\" from {from} to {to}"
            );
        }
        for reached in with_dependents(self.context.catalog, [old]) {
            let object = reached.object;
            if self.reads.contains(&object.id) {
                fail!(INVALID_OBJECT_DEFINITION, "view \"{}\" would depend on itself", old.name);
            }
            if object.has_arrangement() {
                let hint = format!("Drop {} {} first.", object.noun(), object.name);
                return Err(
                    Error::unsupported("replacing a view that is being maintained").with_hint(hint)
                );
            }
        }
        Ok(())
    }
}
