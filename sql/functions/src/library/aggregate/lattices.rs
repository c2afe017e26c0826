//! The aggregates that are lattices, other than `min`, `max` and the boolean ones.

use tidewell_data::Type;
use tidewell_plan::AggregateKind::{BitAnd, BitOr, MaxBy, MinBy, SetIntersect, SetUnion, Sketch};

use crate::aggregate::AggregateFunction;
use crate::library::compare::check_comparable;
use crate::library::{INTEGERS, Library};
use crate::routine::{Pattern, Routine, Rule, Signature};

pub(super) fn register(library: &mut Library) {
    let mut add = |name, kind, parameters, result: Pattern| {
        let function = AggregateFunction::new(move |parts| {
            let arguments = &parts.call.arguments;
            arguments.iter().try_for_each(|argument| check_comparable(&argument.ty))?;
            // The last argument is the rank, or the only one.
            Ok(parts.part_of(kind, arguments[arguments.len() - 1].clone()))
        });
        library.add(name, Signature::of(parameters, result), Routine::Aggregate(function));
    };
    for integer in INTEGERS.iter().cloned().map(Pattern::Exact) {
        add("bit_or", BitOr, vec![integer.clone()], integer.clone());
        add("bit_and", BitAnd, vec![integer.clone()], integer);
    }
    add("set_union", SetUnion, vec![Pattern::Array], Pattern::Array);
    add("set_intersect", SetIntersect, vec![Pattern::Array], Pattern::Array);
    for (name, kind) in [("min_by", MinBy), ("max_by", MaxBy)] {
        let first = Pattern::Computed(Rule(|arguments| Ok(arguments[0].clone())));
        add(name, kind, vec![Pattern::Any, Pattern::Any], first);
    }
    add("approx_count_distinct", Sketch, vec![Pattern::Any], Pattern::Exact(Type::Int8));
}
