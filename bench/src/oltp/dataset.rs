//! TPC-H's tables and five of its queries, from `tpchgen`.

use std::fmt::Display;

use anyhow::{Result, ensure};
use tpchgen::distribution::Distributions;
use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, PartGenerator,
    PartSuppGenerator, SupplierGenerator,
};
use tpchgen::q_and_a::queries;
use tpchgen::text::TextPool;

use super::answers::Amount;
use super::store::Store;
use crate::harness::wire::CopyData;

/// Comments are cut from this much text. The standard's 300 MB take seconds to make.
const TEXT_BYTES: i32 = 1 << 20;

/// Generated orders have at most this many lines, so higher numbers are free.
pub(super) const LAST_LINE: i64 = 7;

/// Takes the order, the part, the supplier, the line's number, its quantity and its price. The line
/// is in Q1's group `N`, `O`, passes the dates of Q3 and Q21, and has a discount of 5%.
pub(super) const INSERT_LINE: &str = "INSERT INTO lineitem VALUES (
    $1::bigint, $2::bigint, $3::bigint, $4::bigint, $5::bigint, $6::bigint, 0.05, 0.02, 'N', 'O',
    '1995-07-01', '1995-07-10', '1995-07-20', 'DELIVER IN PERSON', 'TRUCK', 'a line added later')";

const NATION: &str = "nation (n_nationkey int PRIMARY KEY, n_name char(25), n_regionkey int,
    n_comment varchar(152))";
const PART: &str = "part (p_partkey int PRIMARY KEY, p_name varchar(55), p_mfgr char(25),
    p_brand char(10), p_type varchar(25), p_size int, p_container char(10),
    p_retailprice numeric(15, 2), p_comment varchar(23))";
const SUPPLIER: &str =
    "supplier (s_suppkey int PRIMARY KEY, s_name char(25), s_address varchar(40),
    s_nationkey int, s_phone char(15), s_acctbal numeric(15, 2), s_comment varchar(101))";
const PARTSUPP: &str = "partsupp (ps_partkey int, ps_suppkey int, ps_availqty int,
    ps_supplycost numeric(15, 2), ps_comment varchar(199), PRIMARY KEY (ps_partkey, ps_suppkey))";
const CUSTOMER: &str = "customer (c_custkey int PRIMARY KEY, c_name varchar(25),
    c_address varchar(40), c_nationkey int, c_phone char(15), c_acctbal numeric(15, 2),
    c_mktsegment char(10), c_comment varchar(117))";
const ORDERS: &str = "orders (o_orderkey int PRIMARY KEY, o_custkey int, o_orderstatus char(1),
    o_totalprice numeric(15, 2), o_orderdate date, o_orderpriority char(15), o_clerk char(15),
    o_shippriority int, o_comment varchar(79))";
const LINEITEM: &str = "lineitem (l_orderkey int, l_partkey int, l_suppkey int, l_linenumber int,
    l_quantity numeric(15, 2), l_extendedprice numeric(15, 2), l_discount numeric(15, 2),
    l_tax numeric(15, 2), l_returnflag char(1), l_linestatus char(1), l_shipdate date,
    l_commitdate date, l_receiptdate date, l_shipinstruct char(25), l_shipmode char(10),
    l_comment varchar(44), PRIMARY KEY (l_orderkey, l_linenumber))";

pub(super) fn parse_scale(text: &str) -> Result<f64> {
    let scale = text.parse()?;
    // With fewer suppliers a part gets one of them twice, and with more orders their keys overflow.
    ensure!((0.01..=300.0).contains(&scale), "it must be from 0.01 to 300");
    Ok(scale)
}

/// Every table but `region`, which none of the queries reads.
pub(super) struct Dataset {
    tables: [(&'static str, CopyData); 7],
    pub(super) orders: Vec<Order>,
}

/// What the workloads need to know of an order, to check a read or to add a line.
pub(super) struct Order {
    pub(super) key: i64,
    pub(super) total_price: Amount,
    /// The sum of its lines' `l_extendedprice`.
    pub(super) list_price: Amount,
    /// The part and the supplier of one of its lines.
    pub(super) part: i64,
    pub(super) supplier: i64,
}

impl Dataset {
    pub(super) fn generate(scale: f64) -> Self {
        let words = Distributions::static_default();
        let text = &TextPool::new(TEXT_BYTES, words);
        macro_rules! whole {
            ($generator:ident) => {
                $generator::new_with_distributions_and_text_pool(scale, 1, 1, words, text)
            };
        }
        let (orders, lines) = (whole!(OrderGenerator), whole!(LineItemGenerator));
        let nations = NationGenerator::new_with_distributions_and_text_pool(words, text);
        let tables = [
            (NATION, copy_data(nations.iter())),
            (PART, copy_data(whole!(PartGenerator).iter())),
            (SUPPLIER, copy_data(whole!(SupplierGenerator).iter())),
            (PARTSUPP, copy_data(PartSuppGenerator::new_with_text_pool(scale, 1, 1, text).iter())),
            (CUSTOMER, copy_data(whole!(CustomerGenerator).iter())),
            (ORDERS, copy_data(orders.iter())),
            (LINEITEM, copy_data(lines.iter())),
        ];
        let mut lines = lines.iter().peekable();
        let orders = orders.iter().map(|order| {
            let (key, mut cents, mut part, mut supplier) = (order.o_orderkey, 0, 0, 0);
            while let Some(line) = lines.next_if(|line| line.l_orderkey == key) {
                cents += line.l_extendedprice.0;
                (part, supplier) = (line.l_partkey, line.l_suppkey);
            }
            let [total_price, list_price] = [order.o_totalprice.0, cents].map(Amount::of_cents);
            Order { key, total_price, list_price, part, supplier }
        });
        Self { tables, orders: orders.collect() }
    }

    pub(super) async fn load(&self, store: &impl Store) -> Result<()> {
        let client = store.connect().await?;
        for (definition, rows) in &self.tables {
            store.create_table(definition).await?;
            rows.send(&client, definition.split(' ').next().unwrap_or_default()).await?;
        }
        store.settle().await
    }
}

/// A row displays with a `|` after each field.
fn copy_data(rows: impl Iterator<Item = impl Display>) -> CopyData {
    CopyData::of_lines(rows.map(|row| row.to_string().trim_end_matches('|').replace('|', "\t")))
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(super) enum Query {
    #[value(name = "1")]
    Q1,
    #[value(name = "3")]
    Q3,
    #[value(name = "9")]
    Q9,
    #[value(name = "18")]
    Q18,
    #[value(name = "21")]
    Q21,
}

impl Query {
    /// Its text, with its parameters and its limit.
    pub(super) fn sql(self) -> String {
        let (template, parameters, limit): (_, &[_], _) = match self {
            Self::Q1 => (queries::Q1, &[(":1", "90"), ("day (3)", "day")], ""),
            Self::Q3 => (queries::Q3, &[(":1", "BUILDING"), (":2", "1995-03-15")], " LIMIT 10"),
            Self::Q9 => (queries::Q9, &[(":1", "green")], ""),
            Self::Q18 => (queries::Q18, &[(":1", "300")], " LIMIT 100"),
            Self::Q21 => (queries::Q21, &[(":1", "SAUDI ARABIA")], " LIMIT 100"),
        };
        let text = template.trim().trim_end_matches(';').to_owned() + limit;
        parameters.iter().fold(text, |text, (from, to)| text.replace(from, to))
    }

    /// The statement that makes it a view of its own name, such as `q1`.
    pub(super) fn create_view(self) -> String {
        format!("CREATE MATERIALIZED VIEW {self:?} AS {}", self.sql())
    }
}
