//! The 22 queries, from `tpchgen`'s templates. A view has no order, so the suite drops `ORDER BY`.

use tidewell_baselines::{Baseline, tpch};
use tpchgen::q_and_a::queries;

use super::tables::SCHEMAS;
use crate::relational::suite::{Dialect, Query};

/// The specification's values for validation. Q11's last depends on the scale.
const PARAMETERS: [&[&str]; 22] = [
    &["90"],
    &["15", "BRASS", "EUROPE"],
    &["BUILDING", "1995-03-15"],
    &["1993-07-01"],
    &["ASIA", "1994-01-01"],
    &["1994-01-01", "0.06", "24"],
    &["FRANCE", "GERMANY"],
    &["BRAZIL", "AMERICA", "ECONOMY ANODIZED STEEL"],
    &["green"],
    &["1993-10-01"],
    &["GERMANY"],
    &["MAIL", "SHIP", "1994-01-01"],
    &["special", "requests"],
    &["1995-09-01"],
    &["1996-01-01"],
    &["Brand#45", "MEDIUM POLISHED", "49", "14", "23", "45", "19", "3", "36", "9"],
    &["Brand#23", "MED BOX"],
    &["300"],
    &["Brand#12", "Brand#23", "Brand#34", "1", "10", "20"],
    &["forest", "1994-01-01", "CANADA"],
    &["SAUDI ARABIA"],
    &["13", "31", "23", "29", "30", "18", "17"],
];

pub(super) fn all(scale: f64) -> Vec<Query> {
    let query = |number| {
        let (sql, baseline) = (text(number, scale), baseline(number));
        Query { number, tables: tables_in(&sql), sql, dialect: Dialect::Common, baseline }
    };
    (1..=PARAMETERS.len()).map(query).collect()
}

fn tables_in(sql: &str) -> Vec<&'static str> {
    let words: Vec<_> = sql.split(|it: char| !it.is_alphanumeric() && it != '_').collect();
    SCHEMAS.iter().map(|schema| schema.name).filter(|name| words.contains(name)).collect()
}

fn baseline(number: usize) -> Option<Baseline> {
    match number {
        1 => Some(tpch::Q1),
        3 => Some(tpch::Q3),
        5 => Some(tpch::Q5),
        13 => Some(tpch::Q13),
        18 => Some(tpch::Q18),
        _ => None,
    }
}

/// A query's template with its parameters and its `ORDER BY`. Q11 and Q15 need more before they run.
pub(crate) fn ordered(number: usize) -> String {
    let template = queries::query(number as i32).expect("there are 22 queries");
    // PostgreSQL has no precision for days.
    let mut sql = template.trim().trim_end_matches(';').replace("day (3)", "day");
    // From the last, so that `:1` does not match the start of `:10`.
    for (index, value) in PARAMETERS[number - 1].iter().enumerate().rev() {
        sql = sql.replace(&format!(":{}", index + 1), value);
    }
    sql
}

fn text(number: usize, scale: f64) -> String {
    let ordered = ordered(number);
    let sql = ordered.split("order by").next().unwrap_or(&ordered).trim_end();
    match number {
        11 => sql.replace(":2", &format!("{:.10}", 0.0001 / scale)),
        // The view that it makes first becomes a common table expression.
        15 => sql
            .replace("create view", "with")
            .replace("revenue:s", "revenue")
            .replace("total_revenue) as", "total_revenue) as (")
            .replace(';', ")"),
        _ => sql.to_owned(),
    }
}
