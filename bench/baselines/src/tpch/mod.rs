//! Five queries of TPC-H, with the specification's validation parameters and no `LIMIT`.
//!
//! Sums ride in the difference, so an arrangement holds one update for a key, not one for each row.
//! The dataflows rely on each table's key being unique.

mod rows;

use differential_dataflow::operators::CountTotal;
use memchr::memmem::Finder;
use timely::dataflow::Scope;

use crate::circuit::{Circuit, Collection, Diff, decode};
use crate::fields::{date, decimal};
use crate::{Baseline, Running};
use rows::Tables;

const fn baseline(start: fn(usize) -> anyhow::Result<Running>) -> Baseline {
    Baseline { decode: decode::<Tables>, start, floats: &[] }
}

pub const Q1: Baseline =
    Baseline { floats: &[6, 7, 8], ..baseline(|workers| Running::start(workers, pricing_summary)) };
pub const Q3: Baseline = baseline(|workers| Running::start(workers, shipping_priority));
pub const Q5: Baseline = baseline(|workers| Running::start(workers, local_supplier_volume));
pub const Q13: Baseline = baseline(|workers| Running::start(workers, customer_distribution));
pub const Q18: Baseline = baseline(|workers| Running::start(workers, large_volume_customer));

fn pricing_summary(scope: Scope<'_, u64>, circuit: &mut Circuit<Tables>) {
    let lines = circuit.scan(
        scope,
        |it| &it.lineitem,
        |line, diff| {
            (line.ship_date <= 19980902).then(|| {
                let revenue = line.revenue() * diff;
                let charge = revenue * (100 + i64::from(line.tax));
                let money = (i64::from(line.price) * diff, revenue, charge);
                let others =
                    (i64::from(line.quantity) * diff, i64::from(line.discount) * diff, diff);
                (u16::from_be_bytes([line.return_flag, line.status]), (money, others))
            })
        },
    );
    // There are four groups, so almost nothing is left to exchange.
    let sums = lines.consolidate_stream().count_total_core();
    circuit.keep(sums, |&(group, ((price, revenue, charge), (quantity, discount, count)))| {
        let [flag, status] = group.to_be_bytes().map(char::from);
        let sums = [(quantity, 2), (price, 2), (revenue, 4), (charge, 6)];
        let sums = sums.map(|(sum, places)| decimal(sum, places)).join("\t");
        let means = [quantity, price, discount].map(|sum| sum as f64 / 100.0 / count as f64);
        let means = means.map(|mean| mean.to_string()).join("\t");
        format!("{flag}\t{status}\t{sums}\t{means}\t{count}")
    });
}

fn shipping_priority(scope: Scope<'_, u64>, circuit: &mut Circuit<Tables>) {
    const DAY: u32 = 19950315;
    let customers = circuit.scan(
        scope,
        |it| &it.customer,
        |customer, diff| (customer.segment == b'B').then_some((customer.key, diff)),
    );
    let orders = circuit.scan(
        scope,
        |it| &it.orders,
        |order, diff| {
            let row = (order.customer, (order.key, order.date, order.ship_priority));
            (order.date < DAY).then_some((row, diff))
        },
    );
    let revenues = circuit.scan(
        scope,
        |it| &it.lineitem,
        |line, diff| (line.ship_date > DAY).then(|| (line.order, line.revenue() * diff)),
    );
    let sums = orders
        .join_core(customers.arrange_by_self(), |_, &(order, day, priority), ()| {
            Some((order, (day, priority)))
        })
        .join_core(revenues.arrange_by_self(), |&order, &(day, priority), ()| {
            Some((order, day, priority))
        })
        .count_total_core();
    circuit.keep(sums, |&((order, day, priority), revenue)| {
        format!("{order}\t{}\t{}\t{priority}", decimal(revenue, 4), date(day))
    });
}

fn local_supplier_volume(scope: Scope<'_, u64>, circuit: &mut Circuit<Tables>) {
    let regions = circuit.scan(
        scope,
        |it| &it.region,
        |region, diff| (&*region.name == "ASIA").then_some(((region.key, 0), diff)),
    );
    let nations = circuit.scan(
        scope,
        |it| &it.nation,
        |nation, diff| Some(((nation.region, nation.key), diff)),
    );
    let names = circuit.scan(
        scope,
        |it| &it.nation,
        |nation, diff| Some(((nation.key, nation.name), diff)),
    );
    let customers = circuit.scan(
        scope,
        |it| &it.customer,
        |customer, diff| Some(((customer.nation, customer.key), diff)),
    );
    let suppliers = circuit.scan(
        scope,
        |it| &it.supplier,
        |supplier, diff| Some(((supplier.key, supplier.nation), diff)),
    );
    let orders = circuit.scan(
        scope,
        |it| &it.orders,
        |order, diff| {
            (19940101..19950101)
                .contains(&order.date)
                .then_some(((order.customer, order.key), diff))
        },
    );
    let lines = circuit.scan(
        scope,
        |it| &it.lineitem,
        |line, diff| Some(((line.order, line.supplier), line.revenue() * diff)),
    );
    // Each step carries the nation one table further.
    let asian = join(nations, regions, |nation, _| Some((nation, nation)));
    let by_customer = join(customers, asian, |customer, nation| Some((customer, nation)));
    let by_order = join(orders, by_customer, |order, nation| Some((order, nation)));
    let by_supplier = join(lines, by_order, |supplier, nation| Some((supplier, nation)));
    let local = join(suppliers, by_supplier, |home, nation| (home == nation).then_some((home, 0)));
    let revenues = local.map(|(nation, _)| nation).count_total_core::<Diff>();
    let named = revenues.join_map(names, |_, &revenue, &name| (name, revenue));
    circuit.keep(named, |&(name, revenue)| format!("{name}\t{}", decimal(revenue, 4)));
}

type Pairs<'scope> = Collection<'scope, (u32, u32)>;

/// Taking a pointer lets all of these joins share their code. It is called only for matches.
fn join<'scope>(
    left: Pairs<'scope>,
    right: Pairs<'scope>,
    logic: fn(u32, u32) -> Option<(u32, u32)>,
) -> Pairs<'scope> {
    left.join_core(right.arrange_by_key(), move |_, &left, &right| logic(left, right))
}

/// The outer join needs no join: one difference counts both a customer and its orders.
fn customer_distribution(scope: Scope<'_, u64>, circuit: &mut Circuit<Tables>) {
    let (special, requests) = (Finder::new("special"), Finder::new("requests"));
    let customers = circuit.scan(
        scope,
        |it| &it.customer,
        |customer, diff| Some((customer.key, (diff as i32, 0))),
    );
    let orders = circuit.scan(
        scope,
        |it| &it.orders,
        move |order, diff| {
            let rest = special
                .find(&order.comment)
                .map(|at| &order.comment[at + special.needle().len()..]);
            let is_special = rest.is_some_and(|rest| requests.find(rest).is_some());
            (!is_special).then_some((order.customer, (0, diff as i32)))
        },
    );
    let distribution = customers
        .concat(orders)
        .count_total_core::<Diff>()
        .flat_map(|(_, (customers, orders))| (customers > 0).then_some(orders as u32))
        .consolidate_stream()
        .count_total_core();
    circuit.keep(distribution, |(orders, customers)| format!("{orders}\t{customers}"));
}

/// The sum that picks an order is the sum that the answer shows, so lines are read once.
fn large_volume_customer(scope: Scope<'_, u64>, circuit: &mut Circuit<Tables>) {
    let quantities = circuit.scan(
        scope,
        |it| &it.lineitem,
        |line, diff| Some((line.order, i64::from(line.quantity) * diff)),
    );
    let orders = circuit.scan(
        scope,
        |it| &it.orders,
        |order, diff| Some(((order.key, (order.customer, order.date, order.price)), diff)),
    );
    let customers = circuit.scan(
        scope,
        |it| &it.customer,
        |customer, diff| Some(((customer.key, customer.name), diff)),
    );
    let large = quantities
        .consolidate_stream()
        .count_total_core::<Diff>()
        .filter(|&(_, quantity)| quantity > 300 * 100)
        .join_map(orders, |&order, &quantity, &(customer, day, price)| {
            (customer, (order, day, price, quantity))
        })
        .join_map(customers, |&customer, &order, &name| (name, customer, order));
    circuit.keep(large, |&(name, customer, (order, day, price, quantity))| {
        let (price, quantity) = (decimal(price.into(), 2), decimal(quantity, 2));
        format!("{name}\t{customer}\t{order}\t{}\t{price}\t{quantity}", date(day))
    });
}
