//! Every function that a plan can call, for the processes of a cluster.

use tidewell_data::{ScalarFunction, TableFunction};

use crate::library::library;
use crate::routine::{Implementation, Routine, Scalar};
use crate::{filters, frame, lockstep};

/// Lets this process write and read plans.
pub fn register_functions() {
    tidewell_plan::registry::install(scalars(), tables());
}

pub(crate) fn tables() -> impl Iterator<Item = &'static TableFunction> {
    let named = routines().filter_map(|routine| match routine {
        Routine::Table(function) => Some(function),
        _ => None,
    });
    named.chain([&*lockstep::ROWS_FROM])
}

fn scalars() -> impl Iterator<Item = &'static ScalarFunction> {
    let named = routines().filter_map(|routine| match routine {
        Routine::Scalar(Scalar(Implementation::Function(function))) => Some(function),
        Routine::Aggregate(aggregate) => aggregate.finish.as_ref(),
        _ => None,
    });
    let internal = frame::INTERNALS.into_iter().chain(filters::INTERNALS).map(|it| &**it);
    named.chain(library().unnamed()).chain(internal)
}

fn routines() -> impl Iterator<Item = &'static Routine> {
    library().names().flat_map(|name| library().overloads(name)).map(|it| &it.routine)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_functions_share_an_id() {
        let scalars: Vec<_> = scalars().map(|function| &function.id).collect();
        for mut ids in [scalars, tables().map(|function| &function.id).collect()] {
            ids.sort_unstable();
            let shared: Vec<_> = ids.windows(2).filter(|pair| pair[0] == pair[1]).collect();
            assert!(shared.is_empty(), "{shared:?}");
        }
    }
}
