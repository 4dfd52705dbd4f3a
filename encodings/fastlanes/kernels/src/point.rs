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
        let straddles = self.shift + self.width > T::WIDTH;
        self.start..self.start + usize::from(straddles) * WORD_BYTES + size_of::<T>()
    }

    /// The value, given exactly its [`bytes`](Self::bytes).
    #[inline(always)]
    pub fn read(&self, bytes: &[u8]) -> T {
        if self.width == 0 {
            return T::zero();
        }
        let first: T = bytemuck::pod_read_unaligned(&bytes[..size_of::<T>()]);
        let last: T = bytemuck::pod_read_unaligned(&bytes[bytes.len() - size_of::<T>()..]);
        // When the value lies in one word, what `last` adds is above the mask.
        ((first >> self.shift) | (last << 1 << (T::WIDTH - 1 - self.shift))) & low_bits(self.width)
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
        if indices.get(done + FEW).is_some_and(|&later| block_of(later) == block) {
            let values = &mut scratch.get_or_insert_with(Aligned::zeroed).0;
            T::unpack(packed, width, reference, block * BLOCK, values);
            let first = (block * BLOCK).wrapping_sub(shift);
            for (index, target) in indices[done..].iter().zip(&mut out[done..]) {
                let Some(&value) = values.get(index.wrapping_sub(first)) else { break };
                *target = value;
                done += 1;
            }
        } else {
            for (index, target) in indices[done..].iter().zip(&mut out[done..]).take(FEW / 2) {
                let location = Location::<T>::of(width, index.wrapping_add(shift));
                *target = location.read(&packed[location.bytes()]).wrapping_add(&reference);
                done += 1;
            }
        }
    }
}
