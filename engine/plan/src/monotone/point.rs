//! The causes for which an operator must wait for its input to be complete, and their remedies.

use std::fmt;

use crate::{Filter, physical};

/// A point of order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Point {
    pub(crate) cause: String,
    pub(crate) remedy: String,
}

impl fmt::Display for Point {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}; {}", self.cause, self.remedy)
    }
}

impl Point {
    fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { cause: cause.into(), remedy: remedy.into() }
    }

    pub(super) fn switched_off() -> Self {
        Self::new(
            "it was planned with lattice_paths off, so every operator waits",
            "SET lattice_paths = on before it is planned",
        )
    }

    pub(crate) fn fallen_back(cause: &str) -> Self {
        Self::new(
            format!("the view has left its first plan: {cause}"),
            "create the view again, once the cause is gone",
        )
    }

    pub(super) fn changing_table(name: &str) -> Self {
        Self::new(
            format!("UPDATE and DELETE can retract rows of {name}"),
            format!("create {name} WITH (append_only = true), or give it MERGE columns and no ttl"),
        )
    }

    pub(super) fn changing_view(name: &str) -> Self {
        Self::new(
            format!("the view {name} can retract rows"),
            format!("see EXPLAIN MATERIALIZED VIEW {name}"),
        )
    }

    pub(super) fn displaced() -> Self {
        Self::new(
            "a top-k retracts a row when a better one comes",
            "make the top-k the last step, or use min or max",
        )
    }

    pub(super) fn offset() -> Self {
        Self::new(
            "OFFSET makes a row depend on those before it",
            "apply OFFSET when the view is read",
        )
    }

    pub(super) fn ranks_growing() -> Self {
        Self::new(
            "a top-k ranks rows that are replaced as they grow",
            "apply ORDER BY and LIMIT when the view is read",
        )
    }

    pub(super) fn hidden_order() -> Self {
        Self::new(
            "the result lacks a column by which its top-k groups or orders",
            "select every such column",
        )
    }

    pub(super) fn delta_join() -> Self {
        Self::new(
            "a delta join reads its inputs as they were at one commit",
            "it is chosen only if some table of the view can lose rows",
        )
    }

    pub(super) fn window(plan: &physical::Window) -> Self {
        let mut filters: Vec<_> = plan.filters().map(Filter::name).collect();
        filters.sort_unstable();
        filters.dedup();
        let subject = match filters[..] {
            [] => {
                return Self::new(
                    "a window function depends on the order of rows",
                    "use GROUP BY, or apply the window when the view is read",
                );
            }
            [only] => format!("the filter {only} depends"),
            _ => format!("the filters {} depend", filters.join(" and ")),
        };
        Self::new(
            format!("{subject} on the order of rows, so a late row corrects those after it"),
            "keep it in a view of its own, or apply it when the view is read",
        )
    }

    pub(super) fn sample() -> Self {
        Self::new(
            "sample drops a value when one with a lesser hash comes",
            "use TABLESAMPLE with REPEATABLE, or keep it in a view of its own",
        )
    }

    pub(super) fn moving_bound() -> Self {
        Self::new(
            "rows are compared with a value that changes",
            "compare with a constant, or compare when the view is read",
        )
    }

    pub(super) fn clock() -> Self {
        Self::new(
            "a temporal filter on now() adds and retracts rows as time passes",
            "compare with now() when the view is read",
        )
    }

    pub(super) fn visible_rounds() -> Self {
        Self::new("RECURSION LIMIT makes the rounds of a loop visible", "remove the limit")
    }

    pub(super) fn unmerged_binding(name: &str) -> Self {
        Self::new(
            format!("the rows of {name} grow, but its last step does not merge them"),
            format!("end {name} in GROUP BY with lattice aggregates"),
        )
    }

    pub(super) fn read_both_ways(name: &str) -> Self {
        Self::new(
            format!("{name} is also read by an operator that waits"),
            "give that reader a copy of its query",
        )
    }

    pub(super) fn replaced_seeds() -> Self {
        Self::new(
            "a fixed point reads rows that are replaced as they grow",
            "give it inputs that only append",
        )
    }

    pub(super) fn filter(column: &str) -> Self {
        Self::new(
            format!("a filter on {column} can turn false as that grows"),
            "use a test that stays true, such as count(*) >= 10 or min(x) < 5",
        )
    }

    pub(super) fn negation() -> Self {
        Self::new(
            "negation (EXCEPT, NOT EXISTS, NOT IN or an outer join) retracts a row when its match comes",
            "use an inner join, EXISTS or INTERSECT, or negate when the view is read",
        )
    }

    pub(super) fn expression(column: &str) -> Self {
        Self::new(
            format!("an expression is not monotone in {column}"),
            "select the value itself, and compute from it when the view is read",
        )
    }

    pub(super) fn fallible(column: &str) -> Self {
        Self::new(
            format!("an expression can fail on a value of {column} that is not final"),
            "compute it in the outermost select list",
        )
    }

    pub(super) fn copies(column: &str) -> Self {
        Self::new(
            format!("the number of copies of a row depends on {column}"),
            "use the set operation without ALL",
        )
    }

    pub(super) fn growing_key(operator: &str, column: &str) -> Self {
        Self::new(
            format!("{operator} has {column} as a key, which is replaced as it grows"),
            "use keys that do not grow",
        )
    }

    pub(super) fn mixed_union(column: &str) -> Self {
        Self::new(
            format!("the branches of a union grow {column} in different lattices"),
            "give each lattice a column of its own",
        )
    }

    pub(super) fn not_a_lattice(aggregate: &str) -> Self {
        Self::new(
            format!("{aggregate} is not a lattice aggregate"),
            "use count, min, max, bool_or, set_union or the like, or keep it in a view of its own",
        )
    }

    pub(super) fn counts_replaced() -> Self {
        Self::new("count would meet a row again each time that it grows", "use count(DISTINCT key)")
    }

    pub(super) fn wrong_lattice(aggregate: &str, column: &str) -> Self {
        Self::new(
            format!("{aggregate} reads {column}, which grows in another lattice"),
            "merge it with the aggregate by which it grows",
        )
    }

    pub(super) fn payload_alone(column: &str) -> Self {
        Self::new(
            format!("{column} is chosen by a rank, and is monotone only together with it"),
            "select the rank too: max(rank) beside max_by, or min(rank) beside min_by",
        )
    }

    pub(super) fn hidden_key() -> Self {
        Self::new(
            "rows are replaced as they grow, and the result shows no key by which to merge them",
            "select the whole key, or end in GROUP BY with lattice aggregates",
        )
    }
}
