//! What a compressor asks about values before it packs them.

use fearless_simd::prelude::*;

use crate::Word;
use crate::layout::low_bits;
use crate::word::Lane;

#[inline(always)]
pub(crate) fn outliers<S: Simd, T: Lane>(
    simd: S,
    values: &[T],
    width: usize,
    reference: T,
    positions: &mut Vec<u32>,
) {
    assert!(width <= T::WIDTH && u32::try_from(values.len()).is_ok());
    let limit: T = low_bits(width);
    let (groups, rest) = values.as_chunks::<64>();
    let vector_len = T::Vector::<S>::LEN;
    for (number, group) in groups.iter().enumerate() {
        let mut found = 0;
        for (k, values) in group.chunks_exact(vector_len).enumerate() {
            let distances = T::Vector::from_slice(simd, values) - reference;
            found |= distances.simd_gt(limit).to_bitmask() << (k * vector_len);
        }
        while found != 0 {
            positions.push(64 * number as u32 + found.trailing_zeros());
            found &= found - 1;
        }
    }
    for (position, value) in (64 * groups.len() as u32..).zip(rest) {
        if value.wrapping_sub(&reference) > limit {
            positions.push(position);
        }
    }
}

#[inline(always)]
pub(crate) fn bounds<T: Word>(values: &[T], flip: T) -> (T, T) {
    let (mut least, mut greatest) = (values[0] ^ flip, values[0] ^ flip);
    for &value in values {
        least = least.min(value ^ flip);
        greatest = greatest.max(value ^ flip);
    }
    (least ^ flip, greatest ^ flip)
}
