//! A fixed list of integers: the least, and each one's distance from it in as few bytes as serve.

use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Integers {
    least: i64,
    /// Unknown if they are taken as they are.
    most: Option<i64>,
    distances: Distances,
}

#[derive(Clone, Debug)]
enum Distances {
    /// So many zeros.
    None(usize),
    One(Box<[u8]>),
    Two(Box<[u16]>),
    Four(Box<[u32]>),
    Eight(Vec<i64>),
}

/// Runs `$some` on the distances as a slice, or `$none` on their number.
macro_rules! with_distances {
    ($integers:expr, |$slice:ident| $some:expr, |$count:pat_param| $none:expr) => {
        match &$integers.distances {
            Distances::None($count) => $none,
            Distances::One($slice) => $some,
            Distances::Two($slice) => $some,
            Distances::Four($slice) => $some,
            Distances::Eight($slice) => $some,
        }
    };
}

impl Integers {
    /// Takes them as they are.
    pub fn wide(integers: Vec<i64>) -> Self {
        Self { least: 0, most: None, distances: Distances::Eight(integers) }
    }

    pub fn narrow(integers: &[i64]) -> Self {
        let (least, most) = bounds(integers);
        let distances = integers.iter().map(|integer| integer.wrapping_sub(least));
        let distances = match most.abs_diff(least) {
            0 => Distances::None(integers.len()),
            1..=0xFF => Distances::One(distances.map(|distance| distance as u8).collect()),
            0x100..=0xFFFF => Distances::Two(distances.map(|distance| distance as u16).collect()),
            0x1_0000..=0xFFFF_FFFF => {
                Distances::Four(distances.map(|distance| distance as u32).collect())
            }
            _ => Distances::Eight(distances.collect()),
        };
        Self { least, most: Some(most), distances }
    }

    pub fn known_bounds(&self) -> Option<(i64, i64)> {
        Some((self.least, self.most?))
    }

    #[inline]
    pub fn len(&self) -> usize {
        with_distances!(self, |distances| distances.len(), |count| *count)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn bytes(&self) -> usize {
        with_distances!(self, |distances| size_of_val(&distances[..]), |_| 0)
    }

    #[inline]
    pub fn get(&self, at: usize) -> i64 {
        self.least.wrapping_add(with_distances!(self, |distances| widen(distances[at]), |_| 0))
    }

    #[inline]
    pub fn append_to(&self, rows: Range<usize>, out: &mut Vec<i64>) {
        let least = self.least;
        if rows.len() == 1 {
            return out.push(self.get(rows.start));
        }
        with_distances!(
            self,
            |all| out.extend(all[rows].iter().map(|&it| least.wrapping_add(widen(it)))),
            |_| out.resize(out.len() + rows.len(), least)
        );
    }

    pub fn to_vec(&self, rows: Range<usize>) -> Vec<i64> {
        let mut out = Vec::with_capacity(rows.len());
        self.append_to(rows, &mut out);
        out
    }
}

/// The least and the greatest, or zeros if there are none.
pub fn bounds(integers: &[i64]) -> (i64, i64) {
    let first = integers.first().copied().unwrap_or(0);
    // Most lists lie this near their first, and narrow numbers are compared many at a time.
    let offset = |integer: &i64| integer.wrapping_sub(first);
    let is_near =
        integers.iter().fold(0, |far, it| far | (offset(it) as u64).wrapping_add(1 << 31) >> 32)
            == 0;
    if is_near && first.unsigned_abs() < 1 << 62 {
        let widen = |(least, most): (i32, i32), it| (least.min(it), most.max(it));
        let (least, most) = integers.iter().map(|it| offset(it) as i32).fold((0, 0), widen);
        return (first + i64::from(least), first + i64::from(most));
    }
    integers.iter().fold((first, first), |(least, most), &it| (least.min(it), most.max(it)))
}

#[inline(always)]
fn widen(distance: impl Into<i64>) -> i64 {
    distance.into()
}
