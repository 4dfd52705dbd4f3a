//! Delta coding. A block is transposed so that each lane holds consecutive values, which makes the
//! running sum one vector addition a row.
//!
//! The transposition treats the block as 16 × 64. One perfect shuffle rotates the ten bits of every
//! position by one, so four of them transpose it; `strip_start` then reorders the 64 strips.

use fearless_simd::prelude::*;

use crate::BLOCK;
use crate::layout::{Aligned, order, row_start};
use crate::word::Lane;

const STRIP: usize = 16;

/// Where the strip at `position` of a transposed block lies after the four shuffles.
#[inline(always)]
const fn strip_start(position: usize) -> usize {
    STRIP * (8 * order(position / STRIP % 8) + position / 128)
}

#[inline(always)]
fn shuffle<S: Simd, T: Lane>(simd: S, from: &[T; BLOCK], to: &mut [T; BLOCK]) {
    let len = T::Vector::<S>::LEN;
    let (front, back) = from.split_at(BLOCK / 2);
    for ((a, b), to) in front.chunks_exact(len).zip(back.chunks_exact(len)).zip(to.chunks_exact_mut(2 * len))
    {
        let (low, high) = T::Vector::from_slice(simd, a).interleave(T::Vector::from_slice(simd, b));
        low.store_slice(&mut to[..len]);
        high.store_slice(&mut to[len..]);
    }
}

#[inline(always)]
fn unshuffle<S: Simd, T: Lane>(simd: S, from: &[T; BLOCK], to: &mut [T; BLOCK]) {
    let len = T::Vector::<S>::LEN;
    let (front, back) = to.split_at_mut(BLOCK / 2);
    let halves = front.chunks_exact_mut(len).zip(back.chunks_exact_mut(len));
    for (from, (front, back)) in from.chunks_exact(2 * len).zip(halves) {
        let (a, b) = from.split_at(len);
        let (even, odd) = T::Vector::from_slice(simd, a).deinterleave(T::Vector::from_slice(simd, b));
        even.store_slice(front);
        odd.store_slice(back);
    }
}

#[inline(always)]
pub(crate) fn encode<S: Simd, T: Lane>(
    simd: S,
    values: &[T; BLOCK],
    bases: &mut [T],
    deltas: &mut [T; BLOCK],
) {
    assert_eq!(bases.len(), T::LANES);
    let shuffled = &mut Aligned::zeroed().0;
    for round in 0..2 {
        shuffle(simd, if round == 0 { values } else { &*shuffled }, deltas);
        shuffle(simd, deltas, shuffled);
    }
    for (lane, bases) in (0..).step_by(STRIP).zip(bases.as_chunks_mut::<STRIP>().0) {
        let strip = |row| &shuffled[strip_start(row_start(row) + lane)..][..STRIP];
        // Making the first difference repeat the second keeps a steady stride free of zeros.
        for ((base, first), second) in bases.iter_mut().zip(strip(0)).zip(strip(1)) {
            *base = first.wrapping_sub(&second.wrapping_sub(first));
        }
        let mut previous = *bases;
        for row in 0..T::WIDTH {
            let current: [T; STRIP] = std::array::from_fn(|k| strip(row)[k]);
            let differences: [T; STRIP] = std::array::from_fn(|k| current[k].wrapping_sub(&previous[k]));
            deltas[row_start(row) + lane..][..STRIP].copy_from_slice(&differences);
            previous = current;
        }
    }
}

#[inline(always)]
pub(crate) fn decode<S: Simd, T: Lane>(simd: S, bases: &[T], block: &mut [T; BLOCK]) {
    assert_eq!(bases.len(), T::LANES);
    let (shuffled, spare) = (&mut Aligned::zeroed().0, &mut Aligned::zeroed().0);
    for (lane, bases) in (0..).step_by(STRIP).zip(bases.as_chunks::<STRIP>().0) {
        let mut sums = *bases;
        for row in 0..T::WIDTH {
            let position = row_start(row) + lane;
            for (sum, delta) in sums.iter_mut().zip(&block[position..][..STRIP]) {
                *sum = sum.wrapping_add(delta);
            }
            shuffled[strip_start(position)..][..STRIP].copy_from_slice(&sums);
        }
    }
    for round in 0..2 {
        unshuffle(simd, shuffled, spare);
        unshuffle(simd, spare, if round == 0 { &mut *shuffled } else { &mut *block });
    }
}
