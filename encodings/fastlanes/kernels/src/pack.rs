//! Writing blocks.

use fearless_simd::prelude::*;

use crate::layout::{MAX_VECTORS, WORD_BYTES, low_bits, packed_len, row_start};
use crate::word::Lane;
use crate::{BLOCK, Word};

/// Gives `pack_blocks` the whole blocks of `values`, then a padded copy of the rest.
pub(crate) fn values<T: Word>(
    values: &[T],
    width: usize,
    reference: T,
    packed: &mut [u8],
    pack_blocks: impl Fn(&[[T; BLOCK]], &mut [u8]),
) {
    assert!(width <= T::WIDTH && packed.len() == packed_len(values.len(), width));
    if width == 0 {
        return;
    }
    let (blocks, rest) = values.as_chunks();
    let (whole, last) = packed.split_at_mut(blocks.len() * width * WORD_BYTES);
    pack_blocks(blocks, whole);
    if !rest.is_empty() {
        let mut padded = [reference; BLOCK];
        padded[..rest.len()].copy_from_slice(rest);
        pack_blocks(&[padded], last);
    }
}

#[inline(always)]
pub(crate) fn blocks<S: Simd, T: Lane>(
    simd: S,
    blocks: &[[T; BLOCK]],
    width: usize,
    reference: T,
    packed: &mut [u8],
) {
    let splat = |value| T::Vector::<S>::splat(simd, value);
    let (zero, mask, reference) = (splat(T::zero()), splat(low_bits(width)), splat(reference));
    let vector_len = T::Vector::<S>::LEN;
    let vectors = T::LANES / vector_len;
    for (block, words) in blocks.iter().zip(packed.as_chunks_mut::<WORD_BYTES>().0.chunks_exact_mut(width)) {
        let mut word = [zero; MAX_VECTORS];
        for row in 0..T::WIDTH {
            let source = &block[row_start(row)..][..T::LANES];
            let shift = row * width % T::WIDTH;
            let mut values = [zero; MAX_VECTORS];
            for k in 0..vectors {
                let loaded = T::Vector::from_slice(simd, &source[k * vector_len..][..vector_len]);
                values[k] = (loaded - reference) & mask;
                word[k] |= values[k] << shift as u32;
            }
            if shift + width >= T::WIDTH {
                let target = &mut words[row * width / T::WIDTH];
                for k in 0..vectors {
                    word[k].to_bytes().store_slice(&mut target[k * S::u8s::LEN..][..S::u8s::LEN]);
                    // Two steps, because the whole shift can be as wide as the type.
                    word[k] = (values[k] >> 1) >> (T::WIDTH - 1 - shift) as u32;
                }
            }
        }
    }
}
