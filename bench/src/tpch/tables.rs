//! TPC-H's tables, with rows from `tpchgen`.

use std::fmt::{Display, Write};

use tpchgen::distribution::Distributions;
use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, PartGenerator,
    PartSuppGenerator, RegionGenerator, SupplierGenerator,
};
use tpchgen::text::TextPool;

use crate::relational::suite::Kind::{Char, Date, Integer, Money, Varchar};
use crate::relational::suite::{Churn, Schema, Table};

/// Below this scale, making the standard pool of text would take longer than the whole run.
const SMALL_SCALE: f64 = 0.1;
const SMALL_POOL_BYTES: i32 = 1 << 20;

/// The text from which comments are cut.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pool {
    Small,
    /// It has 300 MiB, and takes seconds to make.
    Standard,
}

pub(super) const SCHEMAS: [&Schema; 8] =
    [&REGION, &NATION, &PART, &SUPPLIER, &PARTSUPP, &CUSTOMER, &ORDERS, &LINEITEM];

pub(super) fn generate(scale: f64) -> Vec<Table> {
    generate_from(if scale < SMALL_SCALE { Pool::Small } else { Pool::Standard }, scale)
}

/// The tables are in the order of [`SCHEMAS`].
pub(crate) fn generate_from(pool: Pool, scale: f64) -> Vec<Table> {
    let words = Distributions::static_default();
    let small = (pool == Pool::Small).then(|| TextPool::new(SMALL_POOL_BYTES, words));
    let pool = small.as_ref().unwrap_or_else(|| TextPool::get_or_init_default());
    macro_rules! rows {
        ($generator:ident) => {
            $generator::new_with_distributions_and_text_pool(scale, 1, 1, words, pool).iter()
        };
    }
    vec![
        table(&REGION, RegionGenerator::new_with_distributions_and_text_pool(words, pool).iter()),
        table(&NATION, NationGenerator::new_with_distributions_and_text_pool(words, pool).iter()),
        table(&PART, rows!(PartGenerator)),
        table(&SUPPLIER, rows!(SupplierGenerator)),
        table(&PARTSUPP, PartSuppGenerator::new_with_text_pool(scale, 1, 1, pool).iter()),
        table(&CUSTOMER, rows!(CustomerGenerator)),
        table(&ORDERS, rows!(OrderGenerator)),
        table(&LINEITEM, rows!(LineItemGenerator)),
    ]
}

/// Each row displays with a bar after every field.
fn table(schema: &'static Schema, rows: impl Iterator<Item: Display>) -> Table {
    let (mut table, mut line) = (Table::new(schema), String::new());
    for row in rows {
        line.clear();
        write!(line, "{row}").expect("a string accepts any write");
        line.pop();
        table.push(line.replace('|', "\t"));
    }
    table
}

const REGION: Schema = Schema {
    name: "region",
    columns: &[("r_regionkey", Integer), ("r_name", Char(25)), ("r_comment", Varchar(152))],
    key: &[0],
    churn: Churn::Inserts,
};

const NATION: Schema = Schema {
    name: "nation",
    columns: &[
        ("n_nationkey", Integer),
        ("n_name", Char(25)),
        ("n_regionkey", Integer),
        ("n_comment", Varchar(152)),
    ],
    key: &[0],
    churn: Churn::Inserts,
};

const PART: Schema = Schema {
    name: "part",
    columns: &[
        ("p_partkey", Integer),
        ("p_name", Varchar(55)),
        ("p_mfgr", Char(25)),
        ("p_brand", Char(10)),
        ("p_type", Varchar(25)),
        ("p_size", Integer),
        ("p_container", Char(10)),
        ("p_retailprice", Money),
        ("p_comment", Varchar(23)),
    ],
    key: &[0],
    churn: Churn::Inserts,
};

const SUPPLIER: Schema = Schema {
    name: "supplier",
    columns: &[
        ("s_suppkey", Integer),
        ("s_name", Char(25)),
        ("s_address", Varchar(40)),
        ("s_nationkey", Integer),
        ("s_phone", Char(15)),
        ("s_acctbal", Money),
        ("s_comment", Varchar(101)),
    ],
    key: &[0],
    churn: Churn::Inserts,
};

const PARTSUPP: Schema = Schema {
    name: "partsupp",
    columns: &[
        ("ps_partkey", Integer),
        ("ps_suppkey", Integer),
        ("ps_availqty", Integer),
        ("ps_supplycost", Money),
        ("ps_comment", Varchar(199)),
    ],
    key: &[0, 1],
    churn: Churn::Inserts,
};

const CUSTOMER: Schema = Schema {
    name: "customer",
    columns: &[
        ("c_custkey", Integer),
        ("c_name", Varchar(25)),
        ("c_address", Varchar(40)),
        ("c_nationkey", Integer),
        ("c_phone", Char(15)),
        ("c_acctbal", Money),
        ("c_mktsegment", Char(10)),
        ("c_comment", Varchar(117)),
    ],
    key: &[0],
    churn: Churn::Deletes,
};

const ORDERS: Schema = Schema {
    name: "orders",
    columns: &[
        ("o_orderkey", Integer),
        ("o_custkey", Integer),
        ("o_orderstatus", Char(1)),
        ("o_totalprice", Money),
        ("o_orderdate", Date),
        ("o_orderpriority", Char(15)),
        ("o_clerk", Char(15)),
        ("o_shippriority", Integer),
        ("o_comment", Varchar(79)),
    ],
    key: &[0],
    churn: Churn::Deletes,
};

const LINEITEM: Schema = Schema {
    name: "lineitem",
    columns: &[
        ("l_orderkey", Integer),
        ("l_partkey", Integer),
        ("l_suppkey", Integer),
        ("l_linenumber", Integer),
        ("l_quantity", Money),
        ("l_extendedprice", Money),
        ("l_discount", Money),
        ("l_tax", Money),
        ("l_returnflag", Char(1)),
        ("l_linestatus", Char(1)),
        ("l_shipdate", Date),
        ("l_commitdate", Date),
        ("l_receiptdate", Date),
        ("l_shipinstruct", Char(25)),
        ("l_shipmode", Char(10)),
        ("l_comment", Varchar(44)),
    ],
    key: &[0, 3],
    churn: Churn::Deletes,
};
