//! Reading whole blocks: into values, or straight into the bits of a range test.

use std::ops::RangeInclusive;

use fearless_simd::prelude::*;

use crate::layout::{Aligned, MAX_VECTORS, WORD_BYTES, block_bytes, low_bits, row_start};
use crate::word::Lane;
use crate::{BLOCK, Word};

/// Up to this many values, reading each alone beats unpacking their block.
pub const FEW: usize = 32;

/// Cuts a range into whole blocks, which `unpack_blocks` writes in place, and its ragged ends.
pub(crate) fn values<T: Word>(
    packed: &[u8],
    width: usize,
    reference: T,
    start: usize,
    out: &mut [T],
    unpack_blocks: impl Fn(&[u8], &mut [[T; BLOCK]]),
) {
    assert!(width <= T::WIDTH);
    if width == 0 {
        return out.fill(reference);
    }
    let part_of_block = |start: usize, out: &mut [T]| {
        if out.len() <= FEW {
            for (index, value) in (start..).zip(out) {
                *value = T::get(packed, width, index).wrapping_add(&reference);
            }
        } else {
            let mut block = Aligned::zeroed();
            unpack_blocks(&packed[block_bytes(start..start + 1, width)], std::slice::from_mut(&mut block.0));
            out.copy_from_slice(&block.0[start % BLOCK..][..out.len()]);
        }
    };
    let (head, rest) = out.split_at_mut((start.wrapping_neg() % BLOCK).min(out.len()));
    let (blocks, tail) = rest.as_chunks_mut();
    let whole = start + head.len()..start + head.len() + blocks.len() * BLOCK;
    if !head.is_empty() {
        part_of_block(start, head);
    }
    if !blocks.is_empty() {
        unpack_blocks(&packed[block_bytes(whole.clone(), width)], blocks);
    }
    if !tail.is_empty() {
        part_of_block(whole.end, tail);
    }
}

/// Hands `emit` each vector of a block with its position, row by row. `words` must not be empty.
#[inline(always)]
fn for_each_vector<S: Simd, T: Lane>(
    simd: S,
    words: &[[u8; WORD_BYTES]],
    mut emit: impl FnMut(usize, T::Vector<S>),
) {
    let width = words.len();
    let mask = T::Vector::splat(simd, low_bits(width));
    let vector_len = T::Vector::<S>::LEN;
    let vectors = T::LANES / vector_len;
    let mut later_words = words[1..].iter();
    // The bits of the current word that no row has taken yet, moved to the bottom of each lane.
    let mut unread = [mask; MAX_VECTORS];
    for (k, unread) in unread[..vectors].iter_mut().enumerate() {
        *unread = load::<S, T>(simd, &words[0], k);
    }
    let mut used = 0;
    for group in 0..T::WIDTH / 8 {
        for row in 0..8 {
            let mut values = unread;
            used += width;
            if used < T::WIDTH {
                for unread in &mut unread[..vectors] {
                    *unread >>= width as u32;
                }
            } else if let Some(word) = later_words.next() {
                used -= T::WIDTH;
                for k in 0..vectors {
                    unread[k] = load::<S, T>(simd, word, k);
                    if used > 0 {
                        values[k] |= unread[k] << (width - used) as u32;
                        unread[k] >>= used as u32;
                    }
                }
            }
            for (k, &values) in values[..vectors].iter().enumerate() {
                emit(row_start(8 * group + row) + k * vector_len, values & mask);
            }
        }
    }
}

#[inline(always)]
fn load<S: Simd, T: Lane>(simd: S, word: &[u8; WORD_BYTES], vector: usize) -> T::Vector<S> {
    Bytes::from_bytes(S::u8s::from_slice(simd, &word[vector * S::u8s::LEN..][..S::u8s::LEN]))
}

#[inline(always)]
pub(crate) fn blocks<S: Simd, T: Lane>(
    simd: S,
    packed: &[u8],
    width: usize,
    reference: T,
    out: &mut [[T; BLOCK]],
) {
    let reference = T::Vector::splat(simd, reference);
    for (words, block) in packed.as_chunks().0.chunks_exact(width).zip(out) {
        for_each_vector::<S, T>(
            simd,
            words,
            #[inline(always)]
            |position, values| {
                (values + reference).store_slice(&mut block[position..][..T::Vector::<S>::LEN])
            },
        );
    }
}

#[inline(always)]
pub(crate) fn test_range<S: Simd, T: Lane>(
    simd: S,
    packed: &[u8],
    width: usize,
    range: RangeInclusive<T>,
    bits: &mut [u64],
) {
    let (blocks, rest) = bytemuck::cast_slice_mut::<u64, u8>(bits).as_chunks_mut::<{ BLOCK / 8 }>();
    assert!(width <= T::WIDTH && rest.is_empty() && packed.len() >= blocks.len() * width * WORD_BYTES);
    let (low, span) = (*range.start(), range.end().wrapping_sub(range.start()));
    if width == 0 {
        return bits.fill(if T::zero().wrapping_sub(&low) <= span { u64::MAX } else { 0 });
    }
    let (low, span) = (T::Vector::splat(simd, low), T::Vector::splat(simd, span));
    let vector_len = T::Vector::<S>::LEN;
    for (words, block) in packed.as_chunks().0.chunks_exact(width).zip(blocks) {
        // Vectors of fewer than eight values fill a byte together.
        let mut pending = 0;
        for_each_vector::<S, T>(
            simd,
            words,
            #[inline(always)]
            |position, values| {
                pending |= (values - low).simd_le(span).to_bitmask() << (position % 8);
                if (position + vector_len).is_multiple_of(8) {
                    let bytes = vector_len.div_ceil(8);
                    block[position / 8..][..bytes].copy_from_slice(&pending.to_le_bytes()[..bytes]);
                    pending = 0;
                }
            },
        );
    }
}
