//! Nexmark's queries in PostgreSQL's SQL. Every ranking breaks its ties, so each has one answer.
//!
//! There is no q12. It windows by the time of processing, so its rows are no function of the tables.

use tidewell_baselines::{Baseline, nexmark};

use super::tables::SCHEMAS;
use crate::relational::suite::Dialect::{self, Common, Postgres};
use crate::relational::suite::Query;

pub(super) fn all(_scale: f64) -> Vec<Query> {
    let query = |&(number, dialect, sql): &(usize, Dialect, &str)| {
        let sql = sql.replace("{counts}", &counts());
        Query { number, tables: tables_in(&sql), sql, dialect, baseline: baseline(number) }
    };
    QUERIES.iter().map(query).collect()
}

/// A column is called `auction` too, so the name alone does not tell.
fn tables_in(sql: &str) -> Vec<&'static str> {
    let is_read =
        |name: &&str| ["FROM", "JOIN"].iter().any(|it| sql.contains(&format!("{it} {name}")));
    SCHEMAS.iter().map(|schema| schema.name).filter(is_read).collect()
}

fn baseline(number: usize) -> Option<Baseline> {
    match number {
        3 => Some(nexmark::Q3),
        4 => Some(nexmark::Q4),
        9 => Some(nexmark::Q9),
        _ => None,
    }
}

/// The bids, bidders and auctions in all and in each of three ranges of price.
fn counts() -> String {
    let ranges = ["price < 10000", "price >= 10000 AND price < 1000000", "price >= 1000000"];
    let mut columns = Vec::new();
    for (name, of) in
        [("bids", "*"), ("bidders", "DISTINCT bidder"), ("auctions", "DISTINCT auction")]
    {
        columns.push(format!("count({of}) AS {name}"));
        for (rank, range) in (1..).zip(ranges) {
            columns.push(format!("count({of}) FILTER (WHERE {range}) AS rank{rank}_{name}"));
        }
    }
    columns.join(", ")
}

const QUERIES: [(usize, Dialect, &str); 22] = [
    // Pass through.
    (0, Common, "SELECT auction, bidder, price, date_time, extra FROM bid"),
    // Currency conversion.
    (1, Common, "SELECT auction, bidder, 0.908 * price AS price, date_time, extra FROM bid"),
    // Selection.
    (2, Common, "SELECT auction, price FROM bid WHERE auction % 123 = 0"),
    // Local item suggestion.
    (
        3,
        Common,
        "SELECT p.name, p.city, p.state, a.id
         FROM auction a JOIN person p ON a.seller = p.id
         WHERE a.category = 10 AND p.state IN ('or', 'id', 'ca')",
    ),
    // Average price for a category.
    (
        4,
        Common,
        "SELECT category, avg(final) AS average
         FROM (SELECT a.category, max(b.price) AS final
               FROM auction a JOIN bid b ON a.id = b.auction
               WHERE b.date_time BETWEEN a.date_time AND a.expires
               GROUP BY a.id, a.category) closed
         GROUP BY category",
    ),
    // Hot items, in windows of 10 seconds that start every 2.
    (
        5,
        Postgres,
        "WITH counts AS (
             SELECT auction, count(*) AS bids,
                    date_bin('2 seconds', date_time, timestamp '2000-01-01')
                        - hop * interval '2 seconds' AS opens
             FROM bid, generate_series(0, 4) AS hops (hop)
             GROUP BY auction, opens)
         SELECT opens, auction, bids
         FROM counts JOIN (SELECT opens, max(bids) AS bids FROM counts GROUP BY opens) most
              USING (opens, bids)",
    ),
    // Average selling price of a seller's last 10 auctions.
    (
        6,
        Common,
        "SELECT seller, id,
                avg(final) OVER (PARTITION BY seller ORDER BY expires, id
                                 ROWS BETWEEN 9 PRECEDING AND CURRENT ROW) AS average
         FROM (SELECT a.id, a.seller, a.expires, max(b.price) AS final
               FROM auction a JOIN bid b ON a.id = b.auction
               WHERE b.date_time BETWEEN a.date_time AND a.expires
               GROUP BY a.id, a.seller, a.expires) closed",
    ),
    // Highest bids of each 10 seconds.
    (
        7,
        Postgres,
        "SELECT b.auction, b.price, b.bidder, b.date_time, b.extra
         FROM bid b
         JOIN (SELECT date_bin('10 seconds', date_time, timestamp '2000-01-01') AS opens,
                      max(price) AS price
               FROM bid GROUP BY opens) highest
           ON b.price = highest.price
          AND b.date_time >= opens AND b.date_time < opens + interval '10 seconds'",
    ),
    // New users who opened an auction within the same 10 seconds.
    (
        8,
        Postgres,
        "SELECT p.id, p.name, p.opens
         FROM (SELECT DISTINCT id, name,
                      date_bin('10 seconds', date_time, timestamp '2000-01-01') AS opens
               FROM person) p
         JOIN (SELECT DISTINCT seller,
                      date_bin('10 seconds', date_time, timestamp '2000-01-01') AS opens
               FROM auction) a
           ON p.id = a.seller AND p.opens = a.opens",
    ),
    // Winning bids.
    (
        9,
        Common,
        "SELECT id, item_name, description, initial_bid, reserve, date_time, expires, seller,
                category, extra, bidder, price, bid_time
         FROM (SELECT a.*, b.bidder, b.price, b.date_time AS bid_time,
                      row_number() OVER (PARTITION BY a.id
                                         ORDER BY b.price DESC, b.date_time, b.bidder) AS place
               FROM auction a JOIN bid b ON a.id = b.auction
               WHERE b.date_time BETWEEN a.date_time AND a.expires) ranked
         WHERE place = 1",
    ),
    // The rows of a log that is partitioned by day and minute.
    (
        10,
        Common,
        "SELECT auction, bidder, price, date_time, extra, date_time::date AS day,
                date_trunc('minute', date_time) AS minute
         FROM bid",
    ),
    // User sessions, which a gap of over 10 seconds ends.
    (
        11,
        Common,
        "SELECT bidder, count(*) AS bids, min(date_time) AS opens, max(date_time) AS closes
         FROM (SELECT bidder, date_time,
                      sum(is_first) OVER (PARTITION BY bidder ORDER BY date_time) AS session
               FROM (SELECT bidder, date_time,
                            CASE WHEN lag(date_time) OVER (PARTITION BY bidder ORDER BY date_time)
                                      >= date_time - interval '10 seconds'
                                 THEN 0 ELSE 1 END AS is_first
                     FROM bid) marked) numbered
         GROUP BY bidder, session",
    ),
    // Join with a bounded side input.
    (
        13,
        Common,
        "SELECT b.auction, b.bidder, b.price, b.date_time, side.value
         FROM bid b
         JOIN (SELECT n, n::text AS value FROM generate_series(0, 9999) AS numbers (n)) side
           ON b.auction % 10000 = side.n",
    ),
    // Calculation.
    (
        14,
        Common,
        "SELECT auction, bidder, 0.908 * price AS price,
                CASE WHEN extract(hour FROM date_time) BETWEEN 8 AND 18 THEN 'day'
                     WHEN extract(hour FROM date_time) NOT BETWEEN 7 AND 19 THEN 'night'
                     ELSE 'other' END AS time_of_day,
                date_time, extra, length(extra) - length(replace(extra, 'c', '')) AS c_count
         FROM bid
         WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000",
    ),
    // Bidding statistics.
    (15, Common, "SELECT date_time::date AS day, {counts} FROM bid GROUP BY 1"),
    // Channel statistics.
    (
        16,
        Common,
        "SELECT channel, date_time::date AS day, max(date_trunc('minute', date_time)) AS minute,
                {counts}
         FROM bid GROUP BY 1, 2",
    ),
    // Auction statistics.
    (
        17,
        Common,
        "SELECT auction, date_time::date AS day, count(*) AS bids,
                count(*) FILTER (WHERE price < 10000) AS rank1_bids,
                count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS rank2_bids,
                count(*) FILTER (WHERE price >= 1000000) AS rank3_bids,
                min(price) AS lowest, max(price) AS highest, avg(price) AS average,
                sum(price) AS total
         FROM bid GROUP BY 1, 2",
    ),
    // Each bidder's last bid in each auction.
    (
        18,
        Common,
        "SELECT auction, bidder, price, channel, url, date_time, extra
         FROM (SELECT *, row_number() OVER (PARTITION BY bidder, auction
                                            ORDER BY date_time DESC, price DESC, extra) AS place
               FROM bid) ranked
         WHERE place = 1",
    ),
    // Each auction's 10 highest bids.
    (
        19,
        Common,
        "SELECT *
         FROM (SELECT *, row_number() OVER (PARTITION BY auction
                                            ORDER BY price DESC, date_time, extra) AS place
               FROM bid) ranked
         WHERE place <= 10",
    ),
    // Bids with their auctions.
    (
        20,
        Common,
        "SELECT b.*, a.item_name, a.description, a.initial_bid, a.reserve, a.date_time AS opens,
                a.expires, a.seller, a.category, a.extra AS auction_extra
         FROM bid b JOIN auction a ON b.auction = a.id
         WHERE a.category = 10",
    ),
    // Channel ids.
    (
        21,
        Postgres,
        "SELECT auction, bidder, price, channel,
                CASE lower(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1'
                                    WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
                                    ELSE substring(url FROM '[&?]channel_id=([^&]*)')
                END AS channel_id
         FROM bid
         WHERE url ~ '[&?]channel_id='
            OR lower(channel) IN ('apple', 'google', 'facebook', 'baidu')",
    ),
    // Directories of URLs.
    (
        22,
        Common,
        "SELECT auction, bidder, price, channel, split_part(url, '/', 4) AS dir1,
                split_part(url, '/', 5) AS dir2, split_part(url, '/', 6) AS dir3
         FROM bid",
    ),
];
