//! The columns of Nexmark's tables that the dataflows read.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::Change;
use crate::circuit::{Batch, Rows};
use crate::fields::{Text, scaled, split};

#[derive(Default)]
pub(super) struct Tables {
    pub(super) person: Rows<Person>,
    pub(super) auction: Rows<Auction>,
    pub(super) bid: Rows<Bid>,
}

pub(super) struct Person {
    pub(super) id: u32,
    pub(super) name: Text,
    pub(super) city: Text,
    pub(super) state: [u8; 2],
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Auction {
    pub(super) id: u32,
    pub(super) item_name: Text,
    pub(super) description: Text,
    pub(super) initial_bid: u32,
    pub(super) reserve: u32,
    pub(super) opens: u64,
    pub(super) expires: u64,
    pub(super) seller: u32,
    pub(super) category: u32,
    pub(super) extra: Text,
}

pub(super) struct Bid {
    pub(super) auction: u32,
    pub(super) bidder: u32,
    pub(super) price: u32,
    pub(super) time: u64,
}

impl Batch for Tables {
    fn push(&mut self, &Change { table, row, diff }: &Change<'_>) -> Result<()> {
        match table {
            "person" => self.person.push((person(row)?, diff)),
            "auction" => self.auction.push((auction(row)?, diff)),
            "bid" => self.bid.push((bid(row)?, diff)),
            _ => bail!("no dataflow reads this table"),
        }
        Ok(())
    }
}

fn person(row: &str) -> Result<Person> {
    let [id, name, _, _, city, state] = split(row)?;
    let state = state.as_bytes().try_into()?;
    Ok(Person { id: id.parse()?, name: Text(name.into()), city: Text(city.into()), state })
}

fn auction(row: &str) -> Result<Auction> {
    let [id, item, description, initial_bid, reserve, opens, expires, seller, category, extra] =
        split(row)?;
    Ok(Auction {
        id: id.parse()?,
        item_name: Text(item.into()),
        description: Text(description.into()),
        initial_bid: initial_bid.parse()?,
        reserve: reserve.parse()?,
        opens: scaled(opens, 3)?,
        expires: scaled(expires, 3)?,
        seller: seller.parse()?,
        category: category.parse()?,
        extra: Text(extra.into()),
    })
}

fn bid(row: &str) -> Result<Bid> {
    let [auction, bidder, price, _, _, time] = split(row)?;
    Ok(Bid {
        auction: auction.parse()?,
        bidder: bidder.parse()?,
        price: price.parse()?,
        time: scaled(time, 3)?,
    })
}
