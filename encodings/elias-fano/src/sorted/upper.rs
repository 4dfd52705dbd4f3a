//! Decoding: adds each row's bucket to the low bits that the output already holds.

use fearless_simd::{Level, Simd, dispatch};
use vortex_array::BufferMut;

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
    /// Turns the low bits of the rows from `start` on into values.
    pub fn join_range<T: Integer>(&self, start: usize, base: T, mut out: &mut [T]) {
        if out.is_empty() {
            return;
        }
        let bucket = dispatch!(self.level, simd => self.bucket_of(simd, start));
        let mut scanner = Scanner::<ONE>::new(self.level, self.selector.bits, start, bucket);
        let lower_bits = self.geometry.lower_bits;
        while !out.is_empty() {
            let (first, buckets) = scanner.next_batch(out.len());
            let (batch, rest) = out.split_at_mut(buckets.len());
            let base = base.plus((first as u64) << lower_bits);
            dispatch!(self.level, _ => join(buckets, lower_bits, base, batch));
            out = rest;
        }
    }

    /// Turns the low bits of `rows` into values.
    pub fn join_rows<T: Integer>(&self, rows: &[usize], base: T, out: &mut [T]) {
        let mut buckets = BufferMut::<u32>::scratch(rows.len());
        self.selector.others_before_each::<ONE>(self.level, rows, &mut buckets);
        dispatch!(self.level, _ => join(&buckets, self.geometry.lower_bits, base, out));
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
fn join<T: Integer, B: Copy + Into<u64>>(buckets: &[B], lower_bits: usize, base: T, out: &mut [T]) {
    for (&bucket, low) in buckets.iter().zip(out) {
        *low = base.plus(low.above(T::zeroed())).plus(bucket.into() << lower_bits);
    }
}
