//! `array_agg` and `string_agg`.

use tidewell_data::{Column, Datum, Error, Result, SqlState, Type};

use crate::aggregate::Group;
use crate::errors::check_size;
use crate::library::Library;
use crate::library::array::{give, shape};
use crate::routine::{Pattern, Signature};

pub(super) fn register(library: &mut Library) {
    let to_array = |pattern| Signature::of(vec![pattern], Pattern::Array);
    library.collecting("array_agg", to_array(Pattern::NonArray), |mut group, column| {
        shape::push_list(group.columns.remove(0), 1, column)
    });
    library.collecting("array_agg", to_array(Pattern::Array), stack);
    for ty in [Type::Text, Type::Bytea] {
        library.collecting("string_agg", Signature::new(&[ty.clone(), ty.clone()], ty), join);
    }
}

fn stack(group: Group<'_>, column: &mut Column) -> Result<()> {
    let arrays = &group.columns[0];
    if !arrays.is_null(0) && shape::decode(arrays.get(0)).dimensions.is_empty() {
        return Err(shape::subscript_error("cannot accumulate empty arrays"));
    }
    if arrays.iter().any(Datum::is_null) {
        return Err(Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, "cannot accumulate null arrays"));
    }
    let uneven = || shape::subscript_error("cannot accumulate arrays of different dimensionality");
    shape::push(shape::stack(arrays.iter())?.ok_or_else(uneven)?, column)
}

/// Each row's separator goes before its value.
fn join(group: Group<'_>, column: &mut Column) -> Result<()> {
    let rows = group.columns[0].iter().zip(group.columns[1].iter());
    let present = rows.filter(|(value, _)| !value.is_null());
    let pieces: Vec<_> =
        present.flat_map(|(value, separator)| [separator.bytes(), value.bytes()]).skip(1).collect();
    check_size(pieces.iter().map(|piece| piece.len()).sum())?;
    let joined = pieces.concat();
    give(if pieces.is_empty() { Datum::Null } else { Datum::Bytes(&joined) }, column)
}
