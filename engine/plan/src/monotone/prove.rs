//! Gives each node its fact, from those of its inputs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::fact::{Fact, Key};
use super::point::Point;
use super::reduce;
use crate::fixpoint::Fixpoint;
use crate::physical::{Join, Node, Operator, Plan, Scan};
use crate::{Arrangement, Columns, Growth, Lattice, LocalId, RecursionLimit, Role};

/// `stored` has the growth of each of the plan's inputs. The `unsealable` bindings must wait.
pub(super) fn run(plan: &mut Plan, stored: &[Growth], unsealable: &HashSet<LocalId>) {
    let (names, inputs) = (&plan.names, &plan.inputs[..]);
    let mut prover = Prover { names, inputs, stored, unsealable, locals: HashMap::new() };
    prover.visit(&mut plan.root, Position::Root);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Position {
    /// Its rows are the view's.
    Root,
    /// Only stages lie between it and the root.
    Tail,
    Inner,
}

pub(super) struct Prover<'a> {
    pub(super) names: &'a Columns,
    inputs: &'a [Arrangement],
    stored: &'a [Growth],
    unsealable: &'a HashSet<LocalId>,
    locals: HashMap<LocalId, Fact>,
}

impl Prover<'_> {
    pub(super) fn name(&self, node: &Node, column: usize) -> &str {
        match node.columns.get(column).map(|&id| self.names.name(id)) {
            None | Some("" | "?column?") => "an aggregate",
            Some(name) => name,
        }
    }

    fn visit(&mut self, node: &mut Node, position: Position) {
        (node.point, node.top) = (None, None);
        match &mut node.operator {
            Operator::Let { id, value, body } => {
                self.visit(value, Position::Inner);
                if self.unsealable.contains(id) && value.fact.is_growing() {
                    hold_back(value, Point::read_both_ways(self.names.local_name(*id)));
                }
                self.locals.insert(*id, value.fact.clone());
                self.visit(body, position);
                node.fact = body.fact.clone();
                return;
            }
            Operator::Loop(of) => {
                let of = Arc::make_mut(of);
                let has_limit = !matches!(of.limit, RecursionLimit::Guard(_));
                node.point = has_limit.then(Point::visible_rounds);
                self.bindings(&mut of.bindings, has_limit);
                self.visit(&mut of.body, position);
                node.fact = of.body.fact.clone();
                return;
            }
            Operator::Stage(input, _) if position != Position::Inner => {
                self.visit(input, Position::Tail)
            }
            _ => node.children_mut().into_iter().for_each(|it| self.visit(it, Position::Inner)),
        }
        match self.derive(node, position).and_then(|fact| mergeable(fact, position)) {
            Ok(mut fact) => {
                fact.tainted |= node.children().iter().any(|child| child.fact.tainted);
                node.fact = fact;
            }
            Err(point) => wait(node, point),
        }
        if let Operator::Stage(input, stage) = &mut node.operator
            && !node.fact.tainted
        {
            // A top at which nothing is read promises each group once, so the stage must append.
            let is_settled = (0..stage.output.len()).all(|at| node.fact.role(at) == Role::Fixed);
            let fits = !(is_settled && node.fact.is_growing());
            input.top = self.top(stage, input).filter(|_| fits).map(Arc::new);
        }
    }

    /// Takes the bindings to append, and assumes less until what is assumed is also proved.
    fn bindings(&mut self, bindings: &mut [(LocalId, Node)], mut tainted: bool) {
        let mut assumed = vec![Growth::Appends; bindings.len()];
        let mut settled = false;
        while !std::mem::replace(&mut settled, true) {
            for ((id, _), growth) in bindings.iter().zip(&assumed) {
                self.locals.insert(*id, Fact { tainted, ..Fact::new(growth.clone()) });
            }
            let is_relay = |((id, value), growth): (&(LocalId, Node), &Growth)| {
                (*growth != Growth::Appends && !value.ends_in_merge()).then_some(*id)
            };
            let relays: Vec<_> = bindings.iter().zip(&assumed).map(is_relay).collect();
            for (at, ((id, value), assumed)) in bindings.iter_mut().zip(&mut assumed).enumerate() {
                self.visit(value, Position::Inner);
                if is_below(assumed, &value.fact.growth) {
                    (*assumed, settled) = (value.fact.growth.clone(), false);
                    self.locals.insert(*id, Fact { tainted, ..Fact::new(assumed.clone()) });
                }
                let is_unproved = value.fact.growth != *assumed && !value.fact.tainted;
                // Every cycle of growing rows must pass through a merge, or it would not end.
                let circles = relays[at].is_some()
                    && (self.unsealable.contains(id)
                        || relays[at..].iter().flatten().any(|&other| value.reads(other)));
                if is_unproved || circles {
                    hold_back(value, Point::unmerged_binding(self.names.local_name(*id)));
                }
                if !tainted && !is_clean(value) {
                    (tainted, settled) = (true, false);
                }
            }
        }
        for (id, value) in bindings {
            value.fact.tainted = tainted;
            self.locals.insert(*id, value.fact.clone());
        }
    }

    fn derive(&self, node: &Node, position: Position) -> Result<Fact, Point> {
        match &node.operator {
            Operator::Values(rows) => Ok(Fact {
                key: (rows.len() < 2).then(|| Key::of([])),
                ..Fact::new(Growth::Appends)
            }),
            Operator::Scan(scan) => self.scan(scan, node),
            Operator::Get(id) => Ok(self.locals[id].clone()),
            Operator::Let { body, .. } => Ok(body.fact.clone()),
            Operator::Loop(of) => Ok(of.body.fact.clone()),
            Operator::Stagger(input, _) => Ok(input.fact.clone()),
            Operator::Stage(input, stage) => self.stage(stage, input, position),
            Operator::FlatMap(input, plan) => self.flat_map(plan, input),
            Operator::Join(sides, join) => self.join(join, sides, node),
            Operator::Union(inputs) => self.union(inputs, node),
            Operator::Reduce(input, plan) => self.reduce(plan, input, node),
            Operator::TopK(input, plan) => reduce::top_k(plan, input, position),
            Operator::Fixpoint(inputs, plan) => fixpoint(plan, inputs),
            Operator::Threshold(..) => Err(Point::moving_bound()),
            Operator::Timed(..) => Err(Point::clock()),
            Operator::Sort(..) => Err(Point::displaced()),
            Operator::Window(_, plan) => Err(Point::window(plan)),
        }
    }

    fn scan(&self, scan: &Scan, node: &Node) -> Result<Fact, Point> {
        let (input, growth) = (&self.inputs[scan.input], self.stored[scan.input].clone());
        let key = match &growth {
            Growth::Changes | Growth::Best if input.is_view => {
                return Err(Point::changing_view(&input.relation));
            }
            Growth::Changes | Growth::Best => return Err(Point::changing_table(&input.relation)),
            Growth::Grows(roles) => {
                Some(Key::of((0..roles.len()).filter(|&at| !matches!(roles[at], Role::Grows(_)))))
            }
            Growth::Appends => {
                let part = |part: &crate::Expr| {
                    let own = if part.op == crate::Op::Key { &part.args[0] } else { part };
                    own.as_column().map(|id| id.0)
                };
                let columns: Option<Vec<_>> = input.layout.key().iter().map(part).collect();
                // An index may hold NULLs, and may be dropped.
                columns.filter(|_| input.unique && input.name == input.relation).map(Key::of)
            }
        };
        let lost = |at| Point::payload_alone(self.name(node, at));
        Fact { key, ..Fact::new(growth) }.project(&scan.columns, |at| at).map_err(lost)
    }

    fn join(&self, join: &Join, sides: &[Node; 2], node: &Node) -> Result<Fact, Point> {
        if join.passage.is_some() {
            return Err(Point::delta_join());
        }
        for side in sides {
            if let Some(at) = (0..join.keys).find(|&at| side.fact.role(at) != Role::Fixed) {
                return Err(Point::growing_key("a join", self.name(side, at)));
            }
        }
        let [left, right] = [&sides[0].fact, &sides[1].fact];
        let shifted = |at: usize| at + join.widths[0];
        let mut both = Fact::new(Growth::Appends);
        if left.is_growing() || right.is_growing() {
            let moved = |at| right.role(at).with_rank(|rank| Some(shifted(rank)));
            let own = (0..join.widths[0]).map(|at| left.role(at));
            both = Fact::grows(own.chain((0..join.widths[1]).filter_map(moved)));
        }
        both.present = left
            .present
            .iter()
            .copied()
            .chain(right.present.iter().map(|&at| shifted(at)))
            .collect();
        both.key = join_key(join, [left, right]);
        both.project(&join.output, |at| at).map_err(|at| Point::payload_alone(self.name(node, at)))
    }

    fn union(&self, inputs: &[Node], node: &Node) -> Result<Fact, Point> {
        if !inputs.iter().any(|input| input.fact.is_growing()) {
            return Ok(Fact::new(Growth::Appends));
        }
        let role = |at| {
            let role =
                inputs.iter().try_fold(Role::Fixed, |role, it| role.either(it.fact.role(at)));
            role.ok_or_else(|| Point::mixed_union(self.name(node, at)))
        };
        Ok(Fact::grows((0..node.width()).map(role).collect::<Result<Vec<_>, _>>()?))
    }
}

/// Makes the node a point of order.
fn wait(node: &mut Node, point: Point) {
    node.fact = Fact { tainted: true, ..Fact::new(Growth::Appends) };
    node.fact.key = Some(Key::of([]));
    node.point = Some(point);
}

/// Makes a point of order of a node that would be monotone in another place.
fn hold_back(node: &mut Node, point: Point) {
    node.fact.tainted = true;
    node.point.get_or_insert(point);
}

/// Whether `later` differs only in letting more grow.
fn is_below(earlier: &Growth, later: &Growth) -> bool {
    let Growth::Grows(roles) = later else { return false };
    let covers = |(at, &role): (usize, &Role)| earlier.role(at).either(role) == Some(role);
    earlier != later && roles.iter().enumerate().all(covers)
}

/// Whoever reads a view as it grows must be able to tell which rows replace which.
fn mergeable(fact: Fact, position: Position) -> Result<Fact, Point> {
    match fact.growth {
        _ if position != Position::Root || fact.key.is_some() => Ok(fact),
        Growth::Grows(_) => Err(Point::hidden_key()),
        Growth::Best => Err(Point::hidden_order()),
        Growth::Changes | Growth::Appends => Ok(fact),
    }
}

fn is_clean(node: &Node) -> bool {
    !node.fact.tainted && node.children().into_iter().all(is_clean)
}

fn fixpoint(plan: &Fixpoint, inputs: &[Node; 2]) -> Result<Fact, Point> {
    if inputs.iter().any(|input| input.fact.is_growing()) {
        return Err(Point::replaced_seeds());
    }
    let fact = plan.value.as_ref().map_or(Fact::new(Growth::Appends), |best| {
        let value = Role::Grows(if best.greatest { Lattice::Max } else { Lattice::Min });
        Fact::grows(std::iter::repeat_n(Role::Fixed, plan.keys()).chain([value]))
    });
    Ok(Fact { key: Some(Key::of(0..plan.keys())), ..fact })
}

/// A key among the left's columns followed by the right's. A part that a side is joined on adds
/// nothing to the other side's key.
fn join_key(join: &Join, sides: [&Fact; 2]) -> Option<Key> {
    let keys = [sides[0].key.as_ref()?, sides[1].key.as_ref()?];
    let is_joined = |part: &[usize]| part.iter().any(|&at| at < join.keys);
    let open = |side: usize| keys[side].parts.iter().filter(|part| !is_joined(part)).count();
    let whole = usize::from(open(0) < open(1));
    let mut key = Key::of([]);
    for (side, own) in keys.iter().enumerate() {
        for part in own.parts.iter().filter(|part| side == whole || !is_joined(part)) {
            key.parts.push(part.iter().map(|at| at + side * join.widths[0]).collect());
        }
    }
    for at in 0..join.keys {
        key.alias(at, at + join.widths[0]);
        key.alias(at + join.widths[0], at);
    }
    Some(key)
}
