//! `SUBSCRIBE` and `TAIL`.

use tidewell_data::{Error, Result, Type};
use tidewell_syntax::ast::{self, NamedOption, SubscribeSubject};

use super::maintainable::check_maintainable;
use super::options;
use crate::bind::Binder;
use crate::{Field, Object, ObjectKind, Subscribe, SubscribeSource, TailFormat, refuse};

impl<'a> Binder<'a> {
    pub(super) fn subscribe(&mut self, subscribe: &'a ast::Subscribe) -> Result<Subscribe> {
        let as_of = subscribe.as_of.as_ref().map(|it| self.time(it, "AS OF")).transpose()?;
        let up_to = subscribe.up_to.as_ref().map(|it| self.time(it, "UP TO")).transpose()?;
        self.in_past = as_of.is_some();
        let (mut snapshot, mut progress, mut eager, mut skip_errors) = (true, false, false, false);
        let mut tail = subscribe.tail.then_some(TailFormat::Text);
        options::check_distinct(&subscribe.options)?;
        for option in &subscribe.options {
            match option.name.name.as_str() {
                "snapshot" => snapshot = options::boolean(option)?,
                "progress" => progress = options::boolean(option)?,
                "format" if subscribe.tail => tail = Some(format(option)?),
                "eager" => eager = options::boolean(option)?,
                "skip_errors" => skip_errors = options::boolean(option)?,
                _ => {
                    return Err(options::unrecognized(
                        if subscribe.tail { "TAIL" } else { "SUBSCRIBE" },
                        option,
                    ));
                }
            }
        }
        refuse([
            (eager && progress, "PROGRESS with EAGER"),
            (eager && skip_errors, "SKIP_ERRORS with EAGER"),
            (eager && as_of.is_some(), "AS OF with EAGER"),
            (eager && up_to.is_some(), "UP TO with EAGER"),
        ])?;
        let mut eager = eager.then(|| "the query".to_owned());
        let (relation, arranged) = match &subscribe.subject {
            SubscribeSubject::Query(query) => (self.query(query)?, None),
            SubscribeSubject::Relation(name) => {
                let object = self.context.relation(name)?;
                eager.iter_mut().for_each(|called| called.clone_from(&object.name));
                (self.whole(object, name.position)?, is_arranged(object).then_some(object.id))
            }
        };
        let mut fields = Vec::new();
        if eager.is_none() {
            fields.push(Field::new("_time", Type::Int8));
            fields.extend(progress.then(|| Field::new("_progress", Type::Bool)));
            fields.push(Field::new("_diff", Type::Int8));
        }
        fields.extend(relation.fields());
        let source = match arranged {
            Some(id) => SubscribeSource::Arrangement(id),
            None => SubscribeSource::Query(Box::new(check_maintainable(
                self.finish(relation)?,
                "a subscription",
            )?)),
        };
        let reads = self.reads.iter().copied().collect();
        Ok(Subscribe {
            source,
            fields,
            reads,
            as_of,
            up_to,
            skip_errors,
            snapshot,
            progress,
            eager,
            tail,
        })
    }
}

/// Whether its own arrangement holds its columns and no others.
fn is_arranged(object: &Object) -> bool {
    match &object.kind {
        ObjectKind::MaterializedView(_) => true,
        ObjectKind::Table(table) if table.parent().is_none() => {
            table.layout.stored_width() == table.columns.len()
        }
        _ => false,
    }
}

fn format(option: &NamedOption) -> Result<TailFormat, Error> {
    match options::word(option).as_deref() {
        Some("text") => Ok(TailFormat::Text),
        Some("csv") => Ok(TailFormat::Csv),
        _ => Err(error!(INVALID_PARAMETER_VALUE, "TAIL format must be text or csv")
            .at(option.name.position)),
    }
}
