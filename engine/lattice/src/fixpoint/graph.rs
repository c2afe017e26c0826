//! The edges, as a list for each node.

use std::hash::Hash;
use std::hint::black_box;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::{Diff, Renumbering, bytes_of};

/// The node at the other end, and the weight.
pub(super) type Link<W> = (u32, W);
type Links<W> = SmallVec<[Link<W>; 4]>;

pub(super) type Edge<W> = (u32, u32, W);

/// How the edges into a node are found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Inbound {
    Unneeded,
    Listed,
    /// Each edge goes both ways, so they are the edges out of it.
    Mirrored,
}

/// A bag of edges. Each insertion has a link of its own, so adding one searches nothing.
pub(super) struct Graph<W> {
    inbound: Inbound,
    out: Vec<Links<W>>,
    into: Vec<Links<W>>,
    /// The copies that came with another, and share its link.
    copies: HashMap<Edge<W>, Diff>,
    dead_ends: HashSet<u32>,
    pub(super) edges: usize,
    /// The most that it had before a removal, since it last gave memory back.
    pub(super) most_edges: usize,
}

impl<W: Clone + Ord + Hash> Graph<W> {
    pub(super) fn new(inbound: Inbound) -> Self {
        let (out, into, copies, dead_ends) = Default::default();
        Self { inbound, out, into, copies, dead_ends, edges: 0, most_edges: 0 }
    }

    pub(super) fn nodes(&self) -> usize {
        self.out.len()
    }

    pub(super) fn make_dead_end(&mut self, node: u32) {
        self.dead_ends.insert(node);
    }

    #[inline]
    pub(super) fn leads_on(&self, node: u32) -> bool {
        self.dead_ends.is_empty() || !self.dead_ends.contains(&node)
    }

    #[inline]
    pub(super) fn out_of(&self, node: u32) -> &[Link<W>] {
        self.out.get(node as usize).filter(|_| self.leads_on(node)).map_or(&[], |links| links)
    }

    #[inline]
    pub(super) fn leading_to(&self, node: u32) -> impl Iterator<Item = &Link<W>> {
        let lists = if self.inbound == Inbound::Mirrored { &self.out } else { &self.into };
        lists.get(node as usize).into_iter().flatten().filter(|(from, _)| self.leads_on(*from))
    }

    /// Brings the nodes' lists into the cache.
    #[inline]
    pub(super) fn fetch(&self, nodes: impl Iterator<Item = u32> + Clone) {
        for lists in [&self.out, &self.into].into_iter().filter(|lists| !lists.is_empty()) {
            let links = || nodes.clone().filter_map(|node| lists.get(node as usize));
            black_box(links().map(SmallVec::capacity).sum::<usize>());
            black_box(links().filter_map(|links| links.last()).fold(0, |all, link| all ^ link.0));
        }
    }

    pub(super) fn is_linked(&self, node: u32) -> bool {
        [&self.out, &self.into]
            .iter()
            .any(|of| of.get(node as usize).is_some_and(|l| !l.is_empty()))
    }

    /// The ways in which an edge between two nodes can be followed.
    pub(super) fn directions(&self, from: u32, to: u32) -> impl Iterator<Item = (u32, u32)> {
        let back = (self.inbound == Inbound::Mirrored).then_some((to, from));
        [(from, to)].into_iter().chain(back).filter(|&(from, _)| self.leads_on(from))
    }

    #[inline]
    pub(super) fn insert(&mut self, (from, to, weight): Edge<W>, count: Diff) {
        let nodes = from.max(to) as usize + 1;
        if nodes > self.out.len() {
            self.out.resize_with(nodes, Links::new);
            if self.inbound == Inbound::Listed {
                self.into.resize_with(nodes, Links::new);
            }
        }
        if count > 1 {
            let copies = self.copies.entry((from, to, weight.clone())).or_default();
            *copies = copies.saturating_add(count - 1);
        }
        match self.inbound {
            Inbound::Unneeded => {}
            Inbound::Listed => self.into[to as usize].push((from, weight.clone())),
            Inbound::Mirrored => self.out[to as usize].push((from, weight.clone())),
        }
        self.out[from as usize].push((to, weight));
        self.edges += 1;
    }

    /// Removes many edges at once, so that no node's list is searched more than a few times.
    pub(super) fn remove<'a>(&mut self, edges: impl Iterator<Item = (&'a Edge<W>, Diff)>)
    where
        W: 'a,
    {
        let mut cuts = Vec::new();
        for (edge, mut count) in edges {
            if let Some(copies) = self.copies.get_mut(edge) {
                let taken = count.min(*copies);
                (*copies, count) = (*copies - taken, count - taken);
                if *copies == 0 {
                    self.copies.remove(edge);
                }
            }
            cuts.extend(std::iter::repeat_n(edge.clone(), self.edges.min(count as usize)));
        }
        self.most_edges = self.most_edges.max(self.edges);
        self.edges = self.edges.saturating_sub(cuts.len());
        cut(&mut self.out, &mut cuts);
        cuts.iter_mut().for_each(|(from, to, _)| std::mem::swap(from, to));
        cut(
            if self.inbound == Inbound::Mirrored { &mut self.out } else { &mut self.into },
            &mut cuts,
        );
    }

    pub(super) fn renumber(&mut self, nodes: &Renumbering) {
        self.most_edges = self.edges;
        for lists in [&mut self.out, &mut self.into] {
            nodes.retain(lists);
            for links in lists {
                links.iter_mut().for_each(|(node, _)| *node = nodes.new_number(*node));
                links.shrink_to_fit();
            }
        }
        let edge = |((from, to, weight), copies)| {
            ((nodes.new_number(from), nodes.new_number(to), weight), copies)
        };
        self.copies = std::mem::take(&mut self.copies).into_iter().map(edge).collect();
        self.dead_ends = self.dead_ends.iter().filter_map(|&node| nodes.get(node)).collect();
    }

    pub(super) fn bytes(&self) -> usize {
        let spilled = self.out.iter().chain(&self.into).filter(|links| links.spilled());
        bytes_of(&self.out)
            + bytes_of(&self.into)
            + spilled.map(|links| links.capacity() * size_of::<Link<W>>()).sum::<usize>()
            + self.copies.capacity() * size_of::<(Edge<W>, Diff)>()
    }
}

/// Takes one link from the list of each edge's first node.
fn cut<W: Ord>(lists: &mut [Links<W>], edges: &mut [Edge<W>]) {
    const FEW: usize = 8;
    edges.sort_unstable();
    for edges in edges.chunk_by(|a, b| a.0 == b.0) {
        let Some(links) = lists.get_mut(edges[0].0 as usize) else { continue };
        let is = |link: &Link<W>, edge: &Edge<W>| link.0 == edge.1 && link.1 == edge.2;
        if edges.len() <= FEW {
            for edge in edges {
                if let Some(at) = links.iter().position(|link| is(link, edge)) {
                    links.swap_remove(at);
                }
            }
        } else {
            links.sort();
            let mut edges = edges.iter().peekable();
            links.retain(|link| edges.next_if(|edge| is(link, edge)).is_none());
        }
    }
}
