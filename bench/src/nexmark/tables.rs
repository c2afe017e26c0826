//! Nexmark's tables, with events from the `nexmark` crate.

use std::fmt;

use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::{Auction, Bid, Event, Person};

use crate::relational::suite::Kind::{Bigint, Text, Timestamp};
use crate::relational::suite::{Churn, Schema, Table};

/// At scale 1. They come at 10,000 a second.
const EVENTS: f64 = 1e6;

pub(super) const SCHEMAS: [&Schema; 3] = [&PERSON, &AUCTION, &BID];

pub(super) fn generate(scale: f64) -> Vec<Table> {
    let [mut people, mut auctions, mut bids] = SCHEMAS.map(Table::new);
    let events = EventGenerator::new(NexmarkConfig { base_time: 0, ..NexmarkConfig::default() });
    for event in events.take((scale * EVENTS).round() as usize) {
        match event {
            Event::Person(person) => people.push(person_row(&person)),
            Event::Auction(auction) => auctions.push(auction_row(&auction)),
            Event::Bid(bid) => bids.push(bid_row(&bid)),
        }
    }
    vec![people, auctions, bids]
}

fn person_row(person: &Person) -> String {
    let Person { id, name, email_address, credit_card, city, state, date_time, extra } = person;
    let time = Time(*date_time);
    format!("{id}\t{name}\t{email_address}\t{credit_card}\t{city}\t{state}\t{time}\t{extra}")
}

fn auction_row(auction: &Auction) -> String {
    let Auction {
        id, item_name, description, initial_bid, reserve, seller, category, extra, ..
    } = auction;
    let (opens, expires) = (Time(auction.date_time), Time(auction.expires));
    format!(
        "{id}\t{item_name}\t{description}\t{initial_bid}\t{reserve}\t{opens}\t{expires}\t{seller}\t\
         {category}\t{extra}"
    )
}

fn bid_row(bid: &Bid) -> String {
    let Bid { auction, bidder, price, channel, url, date_time, extra } = bid;
    format!("{auction}\t{bidder}\t{price}\t{channel}\t{url}\t{}\t{extra}", Time(*date_time))
}

/// Milliseconds since the first event, which is at midnight. At the largest scale, the last is within
/// the hour.
struct Time(u64);

impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seconds, millis) = (self.0 / 1000, self.0 % 1000);
        let (hour, minute, second) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
        write!(out, "2020-01-01 {hour:02}:{minute:02}:{second:02}.{millis:03}")
    }
}

const PERSON: Schema = Schema {
    name: "person",
    columns: &[
        ("id", Bigint),
        ("name", Text),
        ("email_address", Text),
        ("credit_card", Text),
        ("city", Text),
        ("state", Text),
        ("date_time", Timestamp),
        ("extra", Text),
    ],
    key: &[0],
    churn: Churn::Inserts,
};

const AUCTION: Schema = Schema {
    name: "auction",
    columns: &[
        ("id", Bigint),
        ("item_name", Text),
        ("description", Text),
        ("initial_bid", Bigint),
        ("reserve", Bigint),
        ("date_time", Timestamp),
        ("expires", Timestamp),
        ("seller", Bigint),
        ("category", Bigint),
        ("extra", Text),
    ],
    key: &[0],
    churn: Churn::Inserts,
};

const BID: Schema = Schema {
    name: "bid",
    columns: &[
        ("auction", Bigint),
        ("bidder", Bigint),
        ("price", Bigint),
        ("channel", Text),
        ("url", Text),
        ("date_time", Timestamp),
        ("extra", Text),
    ],
    key: &[],
    churn: Churn::Inserts,
};
