//! The laws of the algebra of dataflow networks. Two networks are equal if each output ends with the
//! same bag at each time, whatever their two schedules.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tidewell_lattice::network::Scheduler;
use tidewell_lattice::operator::Time;

use crate::blocks::{self, Bag, DOMAIN, Network, TIMES, bag_at, cross, map, random_input, split};

const TRIALS: usize = 8;

struct Judge {
    random: StdRng,
    scheduler: Scheduler,
}

#[test]
fn composition() {
    Judge::each_trial(|judge| {
        let [f, g, h, k] = [(2, 1), (1, 2), (2, 2), (2, 1)].map(|(i, o)| judge.any(i, o));
        judge.equal("identity before", &wires(2).then(&f), &f);
        judge.equal("identity after", &g.then(&wires(2)), &g);
        judge.equal("no wires on the left", &wires(0).beside(&h), &h);
        judge.equal("no wires on the right", &h.beside(&wires(0)), &h);
        judge.equal("wires side by side", &wires(1).beside(&wires(2)), &wires(3));
        judge.equal("sequence is associative", &f.then(&g).then(&h), &f.then(&g.then(&h)));
        judge.equal("parallel is associative", &f.beside(&g).beside(&h), &f.beside(&g.beside(&h)));
        let in_steps = f.beside(&h).then(&g.beside(&k));
        judge.equal("interchange", &in_steps, &f.then(&g).beside(&h.then(&k)));
    });
}

#[test]
fn transposition() {
    Judge::each_trial(|judge| {
        let (f, g) = (judge.any(2, 1), judge.any(1, 2));
        judge.equal("it undoes itself", &swap(1, 2).then(&swap(2, 1)), &wires(3));
        judge.equal("over no wires", &swap(2, 0), &wires(2));
        let one_by_one = swap(1, 1).beside(&wires(2)).then(&wires(1).beside(&swap(1, 2)));
        judge.equal("over wires in turn", &swap(1, 3), &one_by_one);
        judge.equal(
            "it is natural",
            &f.beside(&g).then(&swap(1, 2)),
            &swap(2, 1).then(&g.beside(&f)),
        );
    });
}

#[test]
fn feedback() {
    Judge::each_trial(|judge| {
        let [f, g] = [(); 2].map(|()| judge.any(1, 1));
        let (body, double) = (judge.loop_body(2), judge.loop_body(3));
        let closed = body.feedback(1);
        let (f_first, g_first, g_last) =
            (f.beside(&wires(1)), g.beside(&wires(1)), wires(1).beside(&g));
        judge.equal("tightening before", &f.then(&closed), &f_first.then(&body).feedback(1));
        judge.equal("tightening after", &closed.then(&g), &body.then(&g_first).feedback(1));
        judge.equal("superposing", &f.beside(&closed), &f.beside(&body).feedback(1));
        judge.equal("sliding", &body.then(&g_last).feedback(1), &g_last.then(&body).feedback(1));
        judge.equal("of no wires", &body.feedback(0), &body);
        judge.equal("of wires in turn", &double.feedback(1).feedback(1), &double.feedback(2));
        judge.equal("of a wire", &wires(2).feedback(1), &wires(1));
        judge.equal("yanking", &swap(1, 1).feedback(1), &wires(1));
    });
}

#[test]
fn copy_split_merge_source_and_sink() {
    let (merge, copy) = (Network::merge(), Network::copy());
    let (source, sink, wire) = (Network::source(), Network::sink(), wires(1));
    Judge::each_trial(|judge| {
        let (left, right) = (merge.beside(&wire), wire.beside(&merge));
        judge.equal("merge is associative", &left.then(&merge), &right.then(&merge));
        judge.equal("merge is commutative", &swap(1, 1).then(&merge), &merge);
        judge.equal("a source is its unit", &source.beside(&wire).then(&merge), &wire);
        judge.equal("merge into a sink", &merge.then(&sink), &sink.beside(&sink));
        judge.equal("a source into a sink", &source.then(&sink).beside(&wire), &wire);
        judge.equal("merge of sets fed back", &merge.then(&blocks::distinct()).feedback(1), &sink);
        let (left, right) = (copy.beside(&wire), wire.beside(&copy));
        judge.equal("copy is associative", &copy.then(&left), &copy.then(&right));
        judge.equal("copy is commutative", &copy.then(&swap(1, 1)), &copy);
        judge.equal("a sink is its unit", &copy.then(&sink.beside(&wire)), &wire);
        for (name, branch) in [("copy", &copy), ("split", &split())] {
            let each = branch.beside(branch).then(&cross()).then(&merge.beside(&merge));
            judge.equal(&format!("merge, then {name}"), &merge.then(branch), &each);
            judge.equal(
                &format!("{name} of a source"),
                &source.then(branch),
                &source.beside(&source),
            );
            judge.equal(&format!("{name} into sinks"), &branch.then(&sink.beside(&sink)), &sink);
            judge.equal(&format!("{name} fed back"), &branch.feedback(1), &source);
        }
        judge.equal("split, then merge", &split().then(&merge), &wire);
        let once = blocks::distinct();
        judge.equal("copy, then merge as sets", &copy.then(&merge).then(&once), &once);
        let f = judge.any(1, 1);
        judge.equal("copy is natural", &f.then(&copy), &copy.then(&f.beside(&f)));
        judge.equal("a sink is natural", &f.then(&sink), &sink);
        judge.equal("a source is natural", &source.then(&f), &source);
        for keyed in [blocks::distinct(), blocks::join()] {
            judge.equal("exchange", &blocks::exchanged(&keyed), &keyed);
        }
    });
}

#[test]
fn what_is_no_law_is_found_out() {
    let mut judge = Judge::new();
    let (merge, copy) = (Network::merge(), Network::copy());
    assert!(!judge.agree(&copy.then(&merge), &wires(1)), "a bag's merge is not idempotent");
    assert!(!judge.agree(&swap(1, 1), &wires(2)));
    let once = blocks::distinct();
    let in_parts = once.beside(&once).then(&merge);
    let differs = |_| !judge.agree(&merge.then(&once), &in_parts);
    assert!((0..TRIALS).any(differs), "distinct is no morphism of bags");
}

fn wires(count: usize) -> Network {
    Network::identity(count)
}

fn swap(first: usize, second: usize) -> Network {
    Network::transposition(first, second)
}

impl Judge {
    fn new() -> Self {
        let seed = crate::seed();
        Self { random: StdRng::seed_from_u64(seed), scheduler: Scheduler::new(seed) }
    }

    fn each_trial(mut trial: impl FnMut(&mut Self)) {
        let mut judge = Self::new();
        (0..TRIALS).for_each(|_| trial(&mut judge));
    }

    fn equal(&mut self, law: &str, left: &Network, right: &Network) {
        assert!(self.agree(left, right), "broken: {law}");
    }

    fn agree(&mut self, left: &Network, right: &Network) -> bool {
        let inputs: Vec<_> = (0..left.inputs()).map(|_| random_input(&mut self.random)).collect();
        let [left_ends, right_ends] = [left, right].map(|network| {
            let outputs = self.scheduler.run(network, &inputs).unwrap();
            let bags = outputs.iter().flat_map(|it| TIMES.map(|time| bag_at(it, Time(time))));
            bags.collect::<Vec<Bag>>()
        });
        left.inputs() == right.inputs() && left_ends == right_ends
    }

    /// A network of bags, with one or two ports on each side.
    fn any(&mut self, inputs: usize, outputs: usize) -> Network {
        let gather = match (inputs, self.random.random()) {
            (1, _) => wires(1),
            (_, true) => Network::merge(),
            (_, false) => blocks::join(),
        };
        let scatter = match (outputs, self.random.random()) {
            (1, _) => wires(1),
            (_, true) => Network::copy().then(&wires(1).beside(&self.unary())),
            (_, false) => split(),
        };
        gather.then(&self.unary()).then(&scatter)
    }

    fn unary(&mut self) -> Network {
        let step = self.random.random_range(1..DOMAIN);
        match self.random.random_range(0..3) {
            0 => map(move |(a, b)| Some((b, (a + step) % DOMAIN))),
            1 => map(move |(a, b)| (a != step).then_some((a, (a + b) % DOMAIN))),
            _ => blocks::distinct(),
        }
    }

    /// It has so many inputs and outputs, and ends when any of them are fed back.
    fn loop_body(&mut self, ports: usize) -> Network {
        let merged = Network::of(ports, 1, tidewell_lattice::operator::Merge::default);
        (1..ports).fold(merged.then(&blocks::distinct()), |body, made| {
            let branch = Network::copy().then(&wires(1).beside(&self.unary()));
            body.then(&wires(made - 1).beside(&branch))
        })
    }
}
