//! The tables of [`crate::tpch`] and five of its queries, as the short statements use them.

use anyhow::{Context, Result, ensure};

use super::answers::Amount;
use super::store::Store;
use crate::harness::wire::CopyData;
use crate::relational::suite::{Keys, Schema, Table};
use crate::tpch::queries;
use crate::tpch::tables::{self, Pool};

/// Generated orders have at most this many lines, so higher numbers are free.
pub(super) const LAST_LINE: i64 = 7;

/// Takes the order, the part, the supplier, the line's number, its quantity and its price. The line
/// is in Q1's group `N`, `O`, passes the dates of Q3 and Q21, and has a discount of 5%.
pub(super) const INSERT_LINE: &str = "INSERT INTO lineitem VALUES (
    $1::bigint, $2::bigint, $3::bigint, $4::bigint, $5::bigint, $6::bigint, 0.05, 0.02, 'N', 'O',
    '1995-07-01', '1995-07-10', '1995-07-20', 'DELIVER IN PERSON', 'TRUCK', 'a line added later')";

pub(super) fn parse_scale(text: &str) -> Result<f64> {
    let scale = text.parse()?;
    // With fewer suppliers a part gets one of them twice, and with more orders their keys overflow.
    ensure!((0.01..=300.0).contains(&scale), "it must be from 0.01 to 300");
    Ok(scale)
}

pub(super) struct Dataset {
    tables: Vec<(&'static Schema, CopyData)>,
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
    pub(super) fn generate(scale: f64) -> Result<Self> {
        let tables = tables::generate_from(Pool::Small, scale);
        let named = |name| tables.iter().find(|table| table.schema.name == name).context(name);
        let orders = summarize(named("orders")?, named("lineitem")?)?;
        let tables = tables.into_iter().map(|table| (table.schema, table.copy_data(&table.all())));
        Ok(Self { tables: tables.collect(), orders })
    }

    pub(super) async fn load(&self, store: &impl Store) -> Result<()> {
        let client = store.connect().await?;
        for (schema, rows) in &self.tables {
            store.create_table(&schema.definition(Keys::Declared)).await?;
            rows.send(&client, schema.name).await?;
        }
        store.settle().await
    }
}

/// Both tables are in the order of their keys, and every price has two decimals.
fn summarize(orders: &Table, lines: &Table) -> Result<Vec<Order>> {
    let cents = |price: &str| price.replace('.', "").parse::<i64>();
    let mut lines =
        lines.fields(["l_orderkey", "l_extendedprice", "l_partkey", "l_suppkey"]).peekable();
    let order = |[key, total_price]: [&str; 2]| {
        let (mut list_price, mut part, mut supplier) = (0, 0, 0);
        while let Some([_, price, its_part, its_supplier]) = lines.next_if(|line| line[0] == key) {
            list_price += cents(price)?;
            (part, supplier) = (its_part.parse()?, its_supplier.parse()?);
        }
        let [total_price, list_price] = [cents(total_price)?, list_price].map(Amount::of_cents);
        Ok(Order { key: key.parse()?, total_price, list_price, part, supplier })
    };
    orders.fields(["o_orderkey", "o_totalprice"]).map(order).collect()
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
        let (number, limit) = match self {
            Self::Q1 => (1, ""),
            Self::Q3 => (3, " LIMIT 10"),
            Self::Q9 => (9, ""),
            Self::Q18 => (18, " LIMIT 100"),
            Self::Q21 => (21, " LIMIT 100"),
        };
        queries::ordered(number) + limit
    }

    /// The statement that makes it a view of its own name, such as `q1`.
    pub(super) fn create_view(self) -> String {
        format!("CREATE MATERIALIZED VIEW {self:?} AS {}", self.sql())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_are_summarized_as_generated() {
        use tpchgen::generators::{LineItemGenerator, OrderGenerator};
        let words = tpchgen::distribution::Distributions::static_default();
        let text = &tpchgen::text::TextPool::new(1 << 20, words);
        let orders = OrderGenerator::new_with_distributions_and_text_pool(0.001, 1, 1, words, text);
        let lines =
            LineItemGenerator::new_with_distributions_and_text_pool(0.001, 1, 1, words, text);
        let found = Dataset::generate(0.001).unwrap().orders;
        let expected = orders.iter().map(|it| (it.o_orderkey, Amount::of_cents(it.o_totalprice.0)));
        assert!(found.iter().map(|it| (it.key, it.total_price)).eq(expected));
        let cents = lines.iter().map(|line| line.l_extendedprice.0).sum();
        assert_eq!(Amount(found.iter().map(|it| it.list_price.0).sum()), Amount::of_cents(cents));
    }
}
