//! Three queries of Nexmark. Like the views, they keep every event and can take any of them back.

mod rows;

use std::cmp::Reverse;

use differential_dataflow::operators::CountTotal;
use differential_dataflow::trace::implementations::{ValBuilder, ValSpine};
use timely::dataflow::Scope;

use crate::circuit::{Circuit, Diff, decode};
use crate::fields::timestamp;
use crate::{Baseline, Running};
use rows::{Auction, Tables};

const fn baseline(start: fn(usize) -> anyhow::Result<Running>) -> Baseline {
    Baseline { decode: decode::<Tables>, start, floats: &[] }
}

pub const Q3: Baseline = baseline(|workers| Running::start(workers, local_item_suggestion));
pub const Q4: Baseline =
    Baseline { floats: &[1], ..baseline(|workers| Running::start(workers, average_price)) };
pub const Q9: Baseline = baseline(|workers| Running::start(workers, winning_bids));

fn local_item_suggestion(scope: Scope<'_, u64>, circuit: &mut Circuit<Tables>) {
    let auctions = circuit.scan(
        scope,
        |it| &it.auction,
        |auction, diff| (auction.category == 10).then_some(((auction.seller, auction.id), diff)),
    );
    let sellers = circuit.scan(
        scope,
        |it| &it.person,
        |person, diff| {
            matches!(&person.state, b"or" | b"id" | b"ca").then(|| {
                ((person.id, (person.name.clone(), person.city.clone(), person.state)), diff)
            })
        },
    );
    let local = auctions.join_map(sellers, |_, &auction, seller| (seller.clone(), auction));
    circuit.keep(local, |((name, city, state), auction)| {
        format!("{}\t{}\t{}\t{auction}", name.0, city.0, String::from_utf8_lossy(state))
    });
}

fn average_price(scope: Scope<'_, u64>, circuit: &mut Circuit<Tables>) {
    let auctions = circuit.scan(
        scope,
        |it| &it.auction,
        |auction, diff| {
            Some(((auction.id, (auction.opens, auction.expires, auction.category)), diff))
        },
    );
    let bids = circuit.scan(
        scope,
        |it| &it.bid,
        |bid, diff| Some(((bid.auction, (bid.time, bid.price)), diff)),
    );
    let sums = bids
        .join_core(auctions.arrange_by_key(), |&id, &(time, price), &(opens, expires, category)| {
            (opens..=expires).contains(&time).then_some(((id, category), price))
        })
        .reduce(|_, prices, highest| highest.push((*prices[prices.len() - 1].0, 1 as Diff)))
        .explode(|((_, category), price)| Some((category, (i64::from(price), 1 as Diff))))
        .consolidate_stream()
        .count_total_core();
    circuit.keep(sums, |&(category, (sum, count))| {
        format!("{category}\t{}", sum as f64 / count as f64)
    });
}

/// Bids compete without their auction's long columns, which only the winners fetch.
fn winning_bids(scope: Scope<'_, u64>, circuit: &mut Circuit<Tables>) {
    let auctions = circuit
        .scan(scope, |it| &it.auction, |auction, diff| Some(((auction.id, auction.clone()), diff)))
        .arrange_by_key();
    let bids = circuit.scan(
        scope,
        |it| &it.bid,
        |bid, diff| Some(((bid.auction, (bid.time, bid.price, bid.bidder)), diff)),
    );
    let winners = bids
        .join_core(auctions.clone(), |&id, &(time, price, bidder), auction: &Auction| {
            let is_open = (auction.opens..=auction.expires).contains(&time);
            is_open.then_some((id, (Reverse(price), time, bidder)))
        })
        .reduce_abelian::<_, ValBuilder<_, _, _, _>, ValSpine<_, _, _, _>>(
            "Best",
            |_, bids, best| best.push((*bids[0].0, 1 as Diff)),
        )
        .join_core(auctions, |_, &bid, auction: &Auction| Some((auction.clone(), bid)));
    circuit.keep(winners, |(auction, (Reverse(price), time, bidder))| {
        let Auction { id, initial_bid, reserve, seller, category, .. } = auction;
        let (item, description) = (&auction.item_name.0, &auction.description.0);
        let [opens, expires, time] = [auction.opens, auction.expires, *time].map(timestamp);
        format!(
            "{id}\t{item}\t{description}\t{initial_bid}\t{reserve}\t{opens}\t{expires}\t{seller}\t\
             {category}\t{}\t{bidder}\t{price}\t{time}",
            auction.extra.0
        )
    });
}
