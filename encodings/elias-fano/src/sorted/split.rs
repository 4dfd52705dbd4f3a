//! Encoding.

use fearless_simd::{Level, dispatch};
use vortex_fastlanes_kernels::{BLOCK, Word, block_bytes};

use super::Integer;
use vortex_array::simd::prefetch;

use crate::bits::{MAX_BITS, place_ones};

/// The sizes of a sequence's parts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub len: usize,
    pub lower_bits: usize,
    pub buckets: usize,
}

impl Geometry {
    /// The smallest for `len` values of `type_bits` bits, the last of them `range` above the first.
    pub fn smallest(len: usize, range: u64, type_bits: usize) -> Option<Self> {
        let buckets = |lower_bits: usize| if len == 0 { 0 } else { u128::from(range >> lower_bits) + 1 };
        let lower_bits = (0..type_bits).min_by_key(|&bits| len as u128 * bits as u128 + buckets(bits))?;
        let fits = len as u128 + buckets(lower_bits) <= MAX_BITS as u128;
        fits.then(|| Self { len, lower_bits, buckets: buckets(lower_bits) as usize })
    }

    pub fn upper_bits(&self) -> usize {
        self.len + self.buckets
    }
}

/// Sets the bits of `upper`, which starts as zeros and has a word to spare, and packs `lower`, both relative to the
/// first value. Returns whether their distances above it ascend; if not, it stops early.
pub(crate) fn split<T: Integer + Word>(
    values: &[T],
    geometry: Geometry,
    upper: &mut [u64],
    lower: &mut [u8],
) -> bool {
    /// Values between two bursts of prefetches. The hardware's own prefetcher rests while bits are placed.
    const STEP: usize = 256;
    let (Some(&base), Some(&last)) = (values.first(), values.last()) else { return true };
    let (level, lower_bits) = (Level::new(), geometry.lower_bits);
    let mut buckets = [0; STEP];
    for start in (0..values.len()).step_by(BLOCK) {
        let block = start..values.len().min(start + BLOCK);
        for start in block.clone().step_by(STEP) {
            let end = block.end.min(start + STEP);
            // Each value is compared with the next, so that order holds across steps.
            let (values, buckets) = (&values[start..], &mut buckets[..end - start]);
            let sorted = dispatch!(level, _ => find_buckets(values, base, lower_bits, buckets));
            if !sorted || values[buckets.len() - 1].above(base) > last.above(base) {
                return false;
            }
            for ahead in (BLOCK..BLOCK + STEP).step_by(64 / size_of::<T>()) {
                prefetch(values, ahead);
            }
            place_ones(level, upper, start, buckets);
        }
        let packed = &mut lower[block_bytes(block.clone(), lower_bits)];
        T::pack(&values[block], lower_bits, base, packed);
    }
    true
}

/// Fills `buckets` from the first values, and returns whether none of those is above the one after it.
#[inline(always)]
fn find_buckets<T: Integer>(values: &[T], base: T, lower_bits: usize, buckets: &mut [u32]) -> bool {
    let bucket = |value: T| (value.above(base) >> lower_bits) as u32;
    let mut descents = 0u64;
    for ((&value, &next), out) in values.iter().zip(&values[1..]).zip(&mut *buckets) {
        descents += u64::from(value.wrapping_sub(&base) > next.wrapping_sub(&base));
        *out = bucket(value);
    }
    if let Some(last) = buckets.get_mut(values.len() - 1) {
        *last = bucket(values[values.len() - 1]);
    }
    descents == 0
}
