//! Reading single values.

use std::marker::PhantomData;
use std::ops::Range;

use crate::layout::{Aligned, WORD_BYTES, low_bits, row_of};
use crate::unpack::FEW;
use crate::{BLOCK, Word};

/// Where one packed value is, for a reader that fetches only the bytes that it needs.
///
/// ```
/// use vortex_fastlanes_kernels::{Location, Word, packed_len};
///
/// let mut packed = vec![0; packed_len(3, 5)];
/// u16::pack(&[7, 30, 2], 5, 0, &mut packed);
/// let location = Location::<u16>::of(5, 1);
/// assert_eq!(location.read(&packed[location.bytes()]), 30);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Location<T> {
    start: usize,
    shift: usize,
    width: usize,
    word: PhantomData<T>,
}

impl<T: Word> Location<T> {
    /// Locates value number `index` among values of `width` bits.
    #[inline(always)]
    pub fn of(width: usize, index: usize) -> Self {
        let bit = row_of::<T>(index % BLOCK) * width;
        let start = (index / BLOCK * width + bit / T::WIDTH) * WORD_BYTES + index % T::LANES * size_of::<T>();
        Self { start, shift: bit % T::WIDTH, width, word: PhantomData }
    }

    /// The bytes that hold the value: at most 136, and none at width zero.
    #[inline(always)]
    pub fn bytes(&self) -> Range<usize> {
        if self.width == 0 {
            return 0..0;
        }
        self.start..self.last() + size_of::<T>()
    }

    /// Where the lane that holds the value's top bit starts.
    #[inline(always)]
    fn last(&self) -> usize {
        self.start + usize::from(self.shift + self.width > T::WIDTH) * WORD_BYTES
    }

    /// The value, given exactly its [`bytes`](Self::bytes).
    #[inline(always)]
    pub fn read(&self, bytes: &[u8]) -> T {
        if self.width == 0 {
            return T::zero();
        }
        let first: T = bytemuck::pod_read_unaligned(&bytes[..size_of::<T>()]);
        let last: T = bytemuck::pod_read_unaligned(&bytes[bytes.len() - size_of::<T>()..]);
        join(first, last, self.shift, self.width)
    }
}

#[inline(always)]
pub(crate) fn gather<T: Word>(
    packed: &[u8],
    width: usize,
    reference: T,
    indices: &[usize],
    shift: usize,
    out: &mut [T],
) {
    assert!(width <= T::WIDTH && indices.len() == out.len());
    if width == 0 {
        return out.fill(reference);
    }
    let block_of = |index: usize| index.wrapping_add(shift) / BLOCK;
    let mut scratch = None;
    let mut done = 0;
    while done < indices.len() {
        let block = block_of(indices[done]);
        let ahead = indices.get(done..=done + FEW);
        if ahead.is_some_and(|ahead| ahead.iter().rev().step_by(4).all(|&later| block_of(later) == block)) {
            let values = &mut scratch.get_or_insert_with(Aligned::zeroed).0;
            T::unpack(packed, width, reference, block * BLOCK, values);
            let first = (block * BLOCK).wrapping_sub(shift);
            let mut taken = 0;
            for (index, target) in indices[done..].iter().zip(&mut out[done..]) {
                let Some(&value) = values.get(index.wrapping_sub(first)) else { break };
                *target = value;
                taken += 1;
            }
            done += taken;
        } else {
            let next = done..indices.len().min(done + FEW);
            read_each(packed, width, reference, &indices[next.clone()], shift, &mut out[next.clone()]);
            done = next.end;
        }
    }
}

/// Reads at most [`FEW`] values, locating them first in a loop that vectorizes.
#[inline(always)]
fn read_each<T: Word>(
    packed: &[u8],
    width: usize,
    reference: T,
    indices: &[usize],
    shift: usize,
    out: &mut [T],
) {
    let (mut firsts, mut lasts, mut shifts) = ([0; FEW], [0; FEW], [0u8; FEW]);
    for k in 0..indices.len().min(FEW) {
        let location = Location::<T>::of(width, indices[k].wrapping_add(shift));
        (firsts[k], lasts[k], shifts[k]) = (location.start, location.last(), location.shift as u8);
    }
    let load = |at: usize| bytemuck::pod_read_unaligned(&packed[at..at + size_of::<T>()]);
    for k in 0..out.len().min(FEW) {
        out[k] = join::<T>(load(firsts[k]), load(lasts[k]), shifts[k].into(), width).wrapping_add(&reference);
    }
}

#[inline(always)]
fn join<T: Word>(first: T, last: T, shift: usize, width: usize) -> T {
    // When the value lies in one word, what `last` adds is above the mask.
    ((first >> shift) | (last << 1 << (T::WIDTH - 1 - shift))) & low_bits(width)
}
