//! `COMMENT ON`.

use std::sync::Arc;

use tidewell_data::Result;
use tidewell_plan::ArrangementId;
use tidewell_syntax::ast::{self, CommentSubject};

use super::draft::Draft;
use super::drop::check_kind;
use super::expression::stored_columns;
use crate::catalog::{Commented, no_column};

impl Draft<'_> {
    pub(super) fn comment(
        &mut self,
        ast::Comment { name, subject, text }: &ast::Comment,
    ) -> Result<()> {
        let (id, subject) = match subject {
            CommentSubject::Object(ast::ObjectKind::Schema) => {
                return self.change_schema(self.schema(name)?, |it| it.comment.clone_from(text));
            }
            CommentSubject::Object(kind) => {
                let object = self.context.object(name, *kind)?;
                check_kind(object, *kind).map(|()| (object.id, Commented::Whole))?
            }
            CommentSubject::Column(column) => {
                let relation = self.context.relation(name)?;
                let found =
                    stored_columns(relation).into_iter().find(|it| it.field.name == column.name);
                let found = found.ok_or_else(|| no_column(&column.name, &relation.name))?;
                (relation.id, Commented::Column(found.stored))
            }
            CommentSubject::Constraint(ast::Ident { name: constraint, .. }) => {
                let table = self.context.relation(name)?;
                if !self.catalog.has_constraint(table.id, constraint) {
                    fail!(
                        UNDEFINED_OBJECT,
                        "constraint \"{constraint}\" for table \"{}\" does not exist",
                        table.name
                    );
                }
                match self.key_constraint(table.id, constraint) {
                    Some(index) => (index.id, Commented::KeyConstraint),
                    None => (table.id, Commented::Constraint(constraint.clone())),
                }
            }
        };
        self.set_comment(id, subject, text.clone())
    }

    pub(super) fn set_comment(
        &mut self,
        id: ArrangementId,
        on: Commented,
        text: Option<String>,
    ) -> Result<()> {
        if self.object(id)?.comments.get(&on) == text.as_ref() {
            return Ok(());
        }
        self.change(id, |object| {
            let comments = Arc::make_mut(&mut object.comments);
            comments.remove(&on);
            comments.extend(text.map(|text| (on, text)));
        })
    }
}
