//! abomonation, which copies the structs' memory, and decodes by mending their pointers in place.
//! It has no safe interface, so this is the benchmarks' only `unsafe`.

use std::io::{self, Write};

use abomonation::Abomonation;
use anyhow::{Context, Result, ensure};

use super::Codec;
use super::rows::{Fields, Integers, Line, Row, Values, digest_all};

pub(super) struct Abomonated<'a, R> {
    rows: &'a Vec<R>,
    /// Empty, or the encoding of `rows`.
    bytes: Vec<u8>,
}

impl<'a, R: Row> Abomonated<'a, R> {
    pub(super) fn new(rows: &'a Vec<R>) -> Self {
        Self { rows, bytes: Vec::new() }
    }

    #[expect(unsafe_code)]
    fn decode(&mut self) -> Result<&[R]> {
        let start = self.bytes.as_ptr();
        let aligned = start.cast::<Vec<R>>().is_aligned() && start.cast::<R>().is_aligned();
        ensure!(aligned, "the allocator did not align abomonation's buffer");
        // SAFETY: the bytes are none, which it refuses, or what `encode` wrote for this type in
        // this process. They are aligned, and the rows follow a header of three words. Decoding
        // again only writes the same pointers again.
        let decoded = unsafe { abomonation::decode::<Vec<R>>(&mut self.bytes) };
        Ok(decoded.context("abomonation could not decode its bytes")?.0)
    }
}

impl<R: Row> Codec for Abomonated<'_, R> {
    #[expect(unsafe_code)]
    fn encode(&mut self) -> Result<()> {
        self.bytes.clear();
        // SAFETY: it reads the rows as bytes, and neither kind of row has padding.
        Ok(unsafe { abomonation::encode(self.rows, &mut self.bytes) }?)
    }

    fn encoded_bytes(&self) -> usize {
        self.bytes.len()
    }

    fn read(&mut self) -> Result<u64> {
        Ok(digest_all(self.decode()?))
    }

    fn values(&mut self) -> Result<Vec<Values>> {
        Ok(self.decode()?.iter().map(Fields::values).collect())
    }
}

/// The sums of their fields' sizes, so there is no padding.
const _: () =
    assert!(size_of::<Integers>() == 32 && size_of::<Line>() == 72 + size_of::<[String; 3]>());

impl Abomonation for Integers {}

#[expect(unsafe_code)]
impl Abomonation for Line {
    #[inline]
    unsafe fn entomb<W: Write>(&self, out: &mut W) -> io::Result<()> {
        // SAFETY: the texts are all that a line owns, and the caller's promises cover them.
        self.texts.iter().try_for_each(|text| unsafe { text.entomb(out) })
    }

    #[inline]
    unsafe fn exhume<'b>(&mut self, bytes: &'b mut [u8]) -> Option<&'b mut [u8]> {
        // SAFETY: as above, and they are taken in the order in which they were written.
        self.texts.iter_mut().try_fold(bytes, |rest, text| unsafe { text.exhume(rest) })
    }

    fn extent(&self) -> usize {
        self.texts.iter().map(String::len).sum()
    }
}
