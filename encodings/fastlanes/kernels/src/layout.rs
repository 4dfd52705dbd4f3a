//! Where a value lies in a block.

use std::ops::Range;

use crate::Word;

/// Values in a block.
pub const BLOCK: usize = 1024;

/// Bytes in a packed word, and in a row of unpacked values.
pub(crate) const WORD_BYTES: usize = 128;

/// A row is at most this many vectors, when they have 128 bits.
pub(crate) const MAX_VECTORS: usize = 8;

/// Aligns a scratch block to a cache line, since stores that straddle two take twice as long.
#[repr(align(64))]
pub(crate) struct Aligned<T>(pub [T; BLOCK]);

impl<T: Word> Aligned<T> {
    #[inline(always)]
    pub fn zeroed() -> Self {
        Self([T::zero(); BLOCK])
    }
}

/// The bytes that `len` values take at `width` bits, with the last block padded.
#[inline]
pub const fn packed_len(len: usize, width: usize) -> usize {
    len.div_ceil(BLOCK) * WORD_BYTES * width
}

/// The bytes of the blocks that hold `values`.
#[inline]
pub const fn block_bytes(values: Range<usize>, width: usize) -> Range<usize> {
    values.start / BLOCK * WORD_BYTES * width..packed_len(values.end, width)
}

/// The order `[0, 4, 2, 6, 1, 5, 3, 7]`, which is its own inverse.
#[inline(always)]
pub(crate) const fn order(index: usize) -> usize {
    (0x7351_6240 >> (4 * index)) & 7
}

/// The position in its block of the first value of `row`.
#[inline(always)]
pub(crate) const fn row_start(row: usize) -> usize {
    16 * order(row / 8) + 128 * (row % 8)
}

/// The row that holds `position` of a block.
#[inline(always)]
pub(crate) const fn row_of<T: Word>(position: usize) -> usize {
    8 * order((position % 128 - position % T::LANES) / 16) + position / 128
}

/// The largest value that fits in `width` bits.
#[inline(always)]
pub(crate) fn low_bits<T: Word>(width: usize) -> T {
    if width == 0 { T::zero() } else { T::max_value() >> (T::WIDTH - width) }
}
