//! Blocks of units, named by 32-bit addresses. It grows a page at a time, and so never moves them.

use std::panic::resume_unwind;

use tidewell_data::{Error, SqlState, interrupt};

const PAGE_BITS: u32 = 16;

/// No block is longer.
pub(super) const PAGE_UNITS: usize = 1 << PAGE_BITS;

/// The last address is no value for a slot.
const MOST_PAGES: usize = (1 << (32 - PAGE_BITS)) - 1;

#[derive(Default)]
pub(super) struct Arena {
    pages: Vec<Vec<u32>>,
    /// The units handed out, and how many of them have been given up.
    used: usize,
    garbage: usize,
}

impl Arena {
    pub(super) fn bytes(&self) -> usize {
        self.pages.iter().map(|page| page.capacity() * size_of::<u32>()).sum()
    }

    /// Whether the live blocks ought to move to a new arena.
    pub(super) fn is_wasteful(&self) -> bool {
        self.garbage > self.used / 4 + 64
    }

    /// The units from an address to the end of its page.
    #[inline]
    pub(super) fn at(&self, address: u32) -> &[u32] {
        &self.pages[(address >> PAGE_BITS) as usize][address as usize % PAGE_UNITS..]
    }

    #[inline]
    pub(super) fn at_mut(&mut self, address: u32) -> &mut [u32] {
        &mut self.pages[(address >> PAGE_BITS) as usize][address as usize % PAGE_UNITS..]
    }

    #[inline]
    pub(super) fn allocate(&mut self, units: usize) -> u32 {
        if self.pages.last().is_none_or(|page| page.len() + units > PAGE_UNITS) {
            self.add_page();
        }
        let number = self.pages.len() - 1;
        let page = &mut self.pages[number];
        let start = page.len();
        page.resize(start + units, 0);
        self.used += units;
        (number * PAGE_UNITS + start) as u32
    }

    /// A new block of these units.
    #[inline]
    pub(super) fn push(&mut self, header: u32, key: &[u32], rows: &[u32]) -> u32 {
        let units = 1 + key.len() + rows.len();
        if self.pages.last().is_none_or(|page| page.len() + units > PAGE_UNITS) {
            self.add_page();
        }
        let number = self.pages.len() - 1;
        let page = &mut self.pages[number];
        let start = page.len();
        page.push(header);
        key.iter().for_each(|&unit| page.push(unit));
        page.extend_from_slice(rows);
        self.used += units;
        (number * PAGE_UNITS + start) as u32
    }

    /// Lengthens a block of `units`: by `in_place` if it is the last, and otherwise by `moved` at a new
    /// address. Returns its address.
    #[inline]
    pub(super) fn lengthen(
        &mut self,
        address: u32,
        units: usize,
        [in_place, moved]: [usize; 2],
    ) -> u32 {
        let (number, start) = ((address >> PAGE_BITS) as usize, address as usize % PAGE_UNITS);
        let is_last = number + 1 == self.pages.len() && start + units == self.pages[number].len();
        if is_last && start + units + in_place <= PAGE_UNITS {
            self.allocate(in_place);
            return address;
        }
        let new = self.allocate(units + moved);
        let (to, at) = (self.pages.len() - 1, new as usize % PAGE_UNITS);
        match self.pages.get_disjoint_mut([number, to]) {
            Ok([from, to]) => to[at..][..units].copy_from_slice(&from[start..][..units]),
            Err(_) => self.pages[to].copy_within(start..start + units, at),
        }
        self.garbage += units;
        new
    }

    #[inline]
    pub(super) fn give_up(&mut self, units: usize) {
        self.garbage += units;
    }

    #[cold]
    fn add_page(&mut self) {
        if self.pages.len() == MOST_PAGES {
            let message = "one side of a join exceeds 16 GiB on one worker";
            resume_unwind(Box::new(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)));
        }
        interrupt::poll();
        // The first page grows as it is filled, since most tables are small.
        self.pages.push(Vec::with_capacity(if self.pages.is_empty() { 0 } else { PAGE_UNITS }));
    }
}
