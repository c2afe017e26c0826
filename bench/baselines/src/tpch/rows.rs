//! The columns of TPC-H's tables that the dataflows read. Money is in cents, and rates are percentages.

use anyhow::{Context, Result, bail};

use crate::Change;
use crate::circuit::{Batch, Rows};
use crate::fields::{Name, scaled, split};

#[derive(Default)]
pub(super) struct Tables {
    pub(super) region: Rows<Region>,
    pub(super) nation: Rows<Nation>,
    pub(super) supplier: Rows<Supplier>,
    pub(super) customer: Rows<Customer>,
    pub(super) orders: Rows<Order>,
    pub(super) lineitem: Rows<Line>,
}

pub(super) struct Region {
    pub(super) key: u32,
    pub(super) name: Box<str>,
}

pub(super) struct Nation {
    pub(super) key: u32,
    pub(super) name: Name,
    pub(super) region: u32,
}

pub(super) struct Supplier {
    pub(super) key: u32,
    pub(super) nation: u32,
}

pub(super) struct Customer {
    pub(super) key: u32,
    pub(super) name: Name,
    pub(super) nation: u32,
    /// The first letter, in which all segments differ.
    pub(super) segment: u8,
}

pub(super) struct Order {
    pub(super) key: u32,
    pub(super) customer: u32,
    pub(super) price: u32,
    pub(super) date: u32,
    pub(super) ship_priority: u32,
    pub(super) comment: Box<[u8]>,
}

pub(super) struct Line {
    pub(super) order: u32,
    pub(super) supplier: u32,
    /// In hundredths.
    pub(super) quantity: u32,
    pub(super) price: u32,
    pub(super) discount: u8,
    pub(super) tax: u8,
    pub(super) return_flag: u8,
    pub(super) status: u8,
    pub(super) ship_date: u32,
}

impl Line {
    /// In hundredths of a cent. It is never zero, so a sum of it is zero only when it has no rows.
    pub(super) fn revenue(&self) -> i64 {
        i64::from(self.price) * (100 - i64::from(self.discount))
    }
}

impl Batch for Tables {
    fn push(&mut self, &Change { table, row, diff }: &Change<'_>) -> Result<()> {
        match table {
            "region" => {
                let [key, name] = split(row)?;
                self.region.push((Region { key: key.parse()?, name: name.into() }, diff));
            }
            "nation" => {
                let [key, name, region] = split(row)?;
                let (key, name, region) = (key.parse()?, Name::new(name)?, region.parse()?);
                self.nation.push((Nation { key, name, region }, diff));
            }
            "supplier" => {
                let [key, _, _, nation] = split(row)?;
                self.supplier.push((Supplier { key: key.parse()?, nation: nation.parse()? }, diff));
            }
            "customer" => self.customer.push((customer(row)?, diff)),
            "orders" => self.orders.push((order(row)?, diff)),
            "lineitem" => self.lineitem.push((line(row)?, diff)),
            _ => bail!("no dataflow reads this table"),
        }
        Ok(())
    }
}

fn customer(row: &str) -> Result<Customer> {
    let [key, name, _, nation, _, _, segment] = split(row)?;
    Ok(Customer {
        key: key.parse()?,
        name: Name::new(name)?,
        nation: nation.parse()?,
        segment: initial(segment)?,
    })
}

fn order(row: &str) -> Result<Order> {
    let [key, customer, _, price, date, _, _, ship_priority, comment] = split(row)?;
    Ok(Order {
        key: key.parse()?,
        customer: customer.parse()?,
        price: scaled(price, 2)?,
        date: scaled(date, 0)?,
        ship_priority: ship_priority.parse()?,
        comment: comment.as_bytes().into(),
    })
}

fn line(row: &str) -> Result<Line> {
    let [order, _, supplier, _, quantity, price, discount, tax, flag, status, shipped] =
        split(row)?;
    Ok(Line {
        order: order.parse()?,
        supplier: supplier.parse()?,
        quantity: scaled(quantity, 2)?,
        price: scaled(price, 2)?,
        discount: scaled(discount, 2)?,
        tax: scaled(tax, 2)?,
        return_flag: initial(flag)?,
        status: initial(status)?,
        ship_date: scaled(shipped, 0)?,
    })
}

fn initial(text: &str) -> Result<u8> {
    text.bytes().next().context("an empty field")
}
