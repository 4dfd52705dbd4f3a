//! Decoding: joins each row's bucket to its low bits.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
use vortex_array::{BufferMut, Result};
use vortex_fastlanes_kernels::BLOCK;

use super::{Geometry, Integer};
use crate::bits::{ONE, Scanner, Selector, ZERO};

/// The upper half of a sequence, indexed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Upper<'a> {
    pub level: Level,
    pub selector: Selector<'a>,
    pub geometry: Geometry,
}

impl Upper<'_> {
    /// Decodes the rows from `start` on. `read_lows` fills a block with the low bits of some rows; that block stays
    /// in the cache, and `out` is written once, in order.
    pub fn join_range<T: Integer>(
        &self,
        start: usize,
        base: T,
        read_lows: impl Fn(Range<usize>, &mut [T]) -> Result<()>,
        out: &mut [T],
    ) -> Result<()> {
        let bucket = dispatch!(self.level, simd => self.bucket_of(simd, start));
        let mut scanner = Scanner::<ONE>::new(self.level, self.selector.bits, start, bucket);
        let (lower_bits, end) = (self.geometry.lower_bits, start + out.len());
        let (mut lows, mut row) = (BufferMut::scratch(BLOCK), start);
        while row < end {
            let block = row..end.min((row + 1).next_multiple_of(BLOCK));
            read_lows(block.clone(), &mut lows[..block.len()])?;
            while row < block.end {
                let (first, buckets) = scanner.next_batch(block.end - row);
                let (lows, out) = (&lows[row - block.start..], &mut out[row - start..]);
                let base = base.plus((first as u64) << lower_bits);
                dispatch!(self.level, _ => join(buckets, lower_bits, base, lows, out));
                row += buckets.len();
            }
        }
        Ok(())
    }

    /// Decodes `rows`, given their low bits.
    pub fn join_rows<T: Integer>(&self, rows: &[usize], base: T, lows: &[T], out: &mut [T]) {
        let mut buckets = BufferMut::<u32>::scratch(rows.len());
        self.selector.others_before_each::<ONE>(self.level, rows, &mut buckets);
        dispatch!(self.level, _ => join(&buckets, self.geometry.lower_bits, base, lows, out));
    }

    #[inline(always)]
    pub fn bucket_of<S: Simd>(&self, simd: S, row: usize) -> usize {
        self.selector.others_before::<S, ONE>(simd, row)
    }

    /// The number of rows in the buckets below `bucket`, which may be one past the last.
    #[inline(always)]
    pub fn rows_before<S: Simd>(&self, simd: S, bucket: usize) -> usize {
        if bucket == 0 { 0 } else { self.selector.others_before::<S, ZERO>(simd, bucket - 1) }
    }
}

#[inline(always)]
fn join<T: Integer, B: Copy + Into<u64>>(
    buckets: &[B],
    lower_bits: usize,
    base: T,
    lows: &[T],
    out: &mut [T],
) {
    for ((&bucket, low), value) in buckets.iter().zip(lows).zip(out) {
        *value = base.plus(bucket.into() << lower_bits).wrapping_add(low);
    }
}
