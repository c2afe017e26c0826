//! `ALTER`, `DROP` and `COMMENT`.

use tidewell_data::Result;

use super::Parser;
use super::create::OTHER_OBJECTS;
use crate::ast::{
    Alter, AlterAction, ColumnChange, Comment, CommentSubject, DropObjects, Ident, Name, ObjectKind,
};

const OBJECT_KINDS: [(&str, ObjectKind); 8] = [
    ("table", ObjectKind::Table),
    ("view", ObjectKind::View),
    ("materialized view", ObjectKind::MaterializedView),
    ("index", ObjectKind::Index),
    ("sequence", ObjectKind::Sequence),
    ("schema", ObjectKind::Schema),
    ("type", ObjectKind::Type),
    ("domain", ObjectKind::Domain),
];

/// The first words of the actions on a relation that have no syntax tree.
const OTHER_ACTIONS: &[&str] = &[
    "cluster on",
    "depends on",
    "detach partition",
    "disable",
    "enable",
    "force row level security",
    "inherit",
    "no depends on",
    "no force row level security",
    "no inherit",
    "not of",
    "of",
    "options",
    "replica identity",
    "set access method",
    "set logged",
    "set schema",
    "set tablespace",
    "set unlogged",
    "set without",
];

/// The same for a column.
const OTHER_COLUMN_CHANGES: &[&str] = &[
    "drop expression",
    "drop identity",
    "options",
    "reset",
    "restart",
    "set cache",
    "set compression",
    "set cycle",
    "set generated",
    "set increment",
    "set maxvalue",
    "set minvalue",
    "set no",
    "set start",
    "set statistics",
    "set storage",
];

impl Parser<'_> {
    pub(super) fn drop_objects(&mut self) -> Result<DropObjects> {
        self.refuse_after("drop ", OTHER_OBJECTS)?;
        let kind = self.expect_choice(&OBJECT_KINDS)?;
        if kind == ObjectKind::Index {
            self.eat("concurrently");
        }
        let if_exists = self.if_exists();
        let names = self.list(|p| match kind {
            ObjectKind::Schema => p.ident().map(|ident| Name::bare(ident.name, ident.position)),
            _ => p.name(),
        })?;
        Ok(DropObjects { kind, names, if_exists, cascade: self.cascade() })
    }

    pub(super) fn cascade(&mut self) -> bool {
        !self.eat("restrict") && self.eat("cascade")
    }

    pub(super) fn alter(&mut self) -> Result<Alter> {
        self.refuse_after("alter ", OTHER_OBJECTS)?;
        let (word, position) = (self.word, self.position());
        let kind = self.expect_choice(&OBJECT_KINDS)?;
        self.refuse(&["all in tablespace"])?;
        let (if_exists, name) = (self.if_exists(), self.relation()?);
        if kind == ObjectKind::Sequence && matches!(self.word, "owned" | "restart") {
            let action = if self.eat("restart") {
                let has_value = self.eat("with") || !self.at_statement_end();
                AlterAction::Restart(has_value.then(|| self.signed_integer()).transpose()?)
            } else {
                self.expect_phrase("owned by")?;
                AlterAction::SetOwningColumn(self.owning_column()?)
            };
            if !self.at_statement_end() {
                return self.unsupported("ALTER SEQUENCE with several options");
            }
            return Ok(Alter { kind, name, if_exists, actions: vec![action] });
        }
        if ["sequence", "schema", "type", "domain"].contains(&word) && !self.at_phrase("owner to") {
            let feature = format!("alter {word}").to_ascii_uppercase();
            return Err(tidewell_data::Error::unsupported(feature).at(position));
        }
        let actions = match self.after("rename", Self::rename)? {
            Some(rename) => vec![rename],
            None if kind == ObjectKind::Index && self.word == "attach" => {
                return self.unsupported("ALTER INDEX ... ATTACH PARTITION");
            }
            None if self.eat_phrase("attach partition") => {
                vec![AlterAction::AttachPartition(self.name()?, self.partition_bound()?)]
            }
            None => self.list(Self::alter_action)?,
        };
        Ok(Alter { kind, name, if_exists, actions })
    }

    pub(super) fn comment(&mut self) -> Result<Comment> {
        self.expect("on")?;
        self.refuse_after("comment on ", OTHER_OBJECTS)?;
        let (name, subject) = if self.eat("column") {
            let first = self.ident()?;
            let mut path = self.dotted_from(first)?;
            let Some(column) = path.pop().filter(|_| !path.is_empty()) else {
                return super::malformed("column name must be qualified", self.position());
            };
            (super::names::qualify(path)?, CommentSubject::Column(column))
        } else if let Some(constraint) = self.after("constraint", Self::ident)? {
            self.expect("on")?;
            if self.word == "domain" && self.peek(1) != "is" && self.is_ident(1) {
                return self.unsupported("COMMENT ON CONSTRAINT of a domain");
            }
            (self.name()?, CommentSubject::Constraint(constraint))
        } else {
            let kind = self.expect_choice(&OBJECT_KINDS)?;
            (self.name()?, CommentSubject::Object(kind))
        };
        self.expect("is")?;
        let text = (!self.eat("null")).then(|| self.string()).transpose()?;
        Ok(Comment { name, subject, text: text.filter(|text| !text.is_empty()) })
    }

    fn if_exists(&mut self) -> bool {
        self.eat_phrase("if exists")
    }

    fn rename(&mut self) -> Result<AlterAction> {
        if self.word == "to" {
            return self.new_name().map(AlterAction::Rename);
        }
        if self.eat("constraint") {
            return Ok(AlterAction::RenameConstraint { from: self.ident()?, to: self.new_name()? });
        }
        self.eat("column");
        Ok(AlterAction::RenameColumn { from: self.ident()?, to: self.new_name()? })
    }

    fn new_name(&mut self) -> Result<Ident> {
        self.expect("to")?;
        self.ident()
    }

    fn alter_action(&mut self) -> Result<AlterAction> {
        self.refuse_after("alter ... ", OTHER_ACTIONS)?;
        match self.word {
            "add" => self.take_then(Self::add_action),
            "drop" => self.take_then(Self::drop_action),
            "set" => self.take_then(Self::options).map(AlterAction::SetOptions),
            "reset" => self.take_then(Self::options).map(AlterAction::ResetOptions),
            "owner" => {
                self.expect_phrase("owner to")?;
                self.role_spec().map(AlterAction::SetOwner)
            }
            "validate" => {
                self.expect_phrase("validate constraint")?;
                self.ident().map(AlterAction::ValidateConstraint)
            }
            "alter" if self.peek(1) == "constraint" => {
                self.skip(2);
                let (name, (timing, _)) = (self.ident()?, self.constraint_attributes(false)?);
                Ok(AlterAction::AlterConstraint { name, timing })
            }
            _ => {
                self.expect("alter")?;
                self.eat("column");
                if self.at_signed_number() {
                    return self.unsupported("ALTER COLUMN by number");
                }
                Ok(AlterAction::AlterColumn { name: self.ident()?, change: self.column_change()? })
            }
        }
    }

    fn add_action(&mut self) -> Result<AlterAction> {
        if self.at_table_constraint() {
            return self.table_constraint().map(AlterAction::AddConstraint);
        }
        self.eat("column");
        let if_not_exists = self.if_not_exists();
        Ok(AlterAction::AddColumn { column: self.column_definition()?, if_not_exists })
    }

    fn drop_action(&mut self) -> Result<AlterAction> {
        let is_constraint = !self.eat("column") && self.eat("constraint");
        let (if_exists, name, cascade) = (self.if_exists(), self.ident()?, self.cascade());
        Ok(if is_constraint {
            AlterAction::DropConstraint { name, if_exists, cascade }
        } else {
            AlterAction::DropColumn { name, if_exists, cascade }
        })
    }

    fn column_change(&mut self) -> Result<ColumnChange> {
        self.refuse_after("alter column ... ", OTHER_COLUMN_CHANGES)?;
        Ok(if self.at_phrase("set (") {
            return self.unsupported("ALTER COLUMN ... SET (options)");
        } else if self.eat_phrase("set default") {
            ColumnChange::SetDefault(self.stored(Self::expr)?)
        } else if self.eat_phrase("add generated") {
            let always = self.expect_choice(&[("always", true), ("by default", false)])?;
            self.expect_phrase("as identity")?;
            let options = (self.word == "(").then(|| self.in_parens(Self::sequence_options));
            ColumnChange::AddIdentity { always, options: options.transpose()?.unwrap_or_default() }
        } else if self.eat_phrase("drop default") {
            ColumnChange::DropDefault
        } else if self.eat_phrase("set not null") {
            ColumnChange::SetNotNull
        } else if self.eat_phrase("drop not null") {
            ColumnChange::DropNotNull
        } else {
            self.eat_phrase("set data");
            self.expect("type")?;
            let (type_name, collation) = (self.type_name()?, self.after("collate", Self::name)?);
            ColumnChange::SetType { type_name, collation, using: self.after("using", Self::expr)? }
        })
    }
}
