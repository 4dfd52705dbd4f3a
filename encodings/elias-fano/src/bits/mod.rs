//! Kernels over a string of unary codes. They know nothing of arrays.
//!
//! Both encodings ask one question of the string: how many bits of the other kind precede the k-th one, or the
//! k-th zero? For a zero the answer is a prefix sum of Unary values; for a one it is a row's Elias-Fano bucket.

mod cpu;
mod scan;
mod select;
#[cfg(test)]
mod tests;
mod write;

use fearless_simd::{Level, dispatch};

pub(crate) use scan::Scanner;
pub(crate) use select::{SelectIndex, Selector};
pub(crate) use write::place_ones;

/// The longest string. It keeps every position within a `u32`.
pub(crate) const MAX_BITS: usize = u32::MAX as usize - 1024;

/// Names the kind of bit that a kernel looks for.
pub(crate) const ONE: bool = true;
pub(crate) const ZERO: bool = false;

/// Bits `start..end` of some bytes, least significant first. The bits around them may hold anything.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bits<'a> {
    bytes: &'a [u8],
    start: usize,
    end: usize,
}

impl<'a> Bits<'a> {
    /// The `len` bits from bit `offset` on, which `bytes` must hold.
    pub fn new(bytes: &'a [u8], offset: usize, len: usize) -> Self {
        Self {
            bytes: &bytes[offset / 8..(offset + len).div_ceil(8)],
            start: offset % 8,
            end: offset % 8 + len,
        }
    }

    /// The 64 bits from `byte` on, with each bit of the kind `BIT` set.
    #[inline(always)]
    fn word<const BIT: bool>(&self, byte: usize) -> u64 {
        let word = match self.bytes.get(byte..byte + 8) {
            Some(bytes) => bytemuck::pod_read_unaligned(bytes),
            None => self.last_word(byte),
        };
        marks::<BIT>(word)
    }

    #[cold]
    fn last_word(&self, byte: usize) -> [u8; 8] {
        std::array::from_fn(|i| self.bytes.get(byte + i).copied().unwrap_or(0))
    }

    /// The string's ones among the 64 bits from `byte` on.
    fn own_ones(&self, byte: usize) -> u64 {
        let before = self.start.saturating_sub(8 * byte);
        let after = (8 * byte + 64).saturating_sub(self.end);
        self.word::<ONE>(byte) & (u64::MAX << before) & u64::MAX.unbounded_shr(after as u32)
    }

    pub fn count_ones(&self, level: Level) -> usize {
        let (Some(&first), Some(&last)) = (self.bytes.first(), self.bytes.last()) else { return 0 };
        let before = u32::from(first) & ((1 << self.start) - 1);
        let after = u32::from(last) >> (self.end - 8 * (self.bytes.len() - 1));
        let all = dispatch!(level, _ => count_all_ones(self.bytes));
        all - (before.count_ones() + after.count_ones()) as usize
    }

    pub fn ends_in_one(&self) -> bool {
        self.end > self.start && (self.bytes[(self.end - 1) / 8] >> ((self.end - 1) % 8)) & 1 == 1
    }

    /// The length of the run of ones that ends where `passed` bits lie behind, if it is short.
    #[inline]
    pub fn ones_ending_at(&self, passed: usize) -> Option<usize> {
        let end = self.start + passed;
        let byte = (end / 8).saturating_sub(7);
        let behind = self.word::<ONE>(byte).unbounded_shl((8 * byte + 64 - end) as u32);
        Some((behind.leading_ones() as usize).min(passed)).filter(|&ones| ones < 56)
    }

    /// Whether more than `limit` ones stand in a row. `limit` is at least 64, so such a run crosses words.
    pub fn has_run_above(&self, limit: usize) -> bool {
        let mut run = 0;
        (0..self.bytes.len()).step_by(8).any(|byte| {
            let word = self.own_ones(byte);
            let longest = run + word.trailing_ones() as usize;
            run = if word == u64::MAX { longest } else { word.leading_ones() as usize };
            longest > limit
        })
    }
}

#[inline(always)]
fn marks<const BIT: bool>(bytes: [u8; 8]) -> u64 {
    let word = u64::from_le_bytes(bytes);
    if BIT { word } else { !word }
}

#[inline(always)]
fn count_all_ones(bytes: &[u8]) -> usize {
    let (words, rest) = bytes.as_chunks::<8>();
    let mut ones = 0;
    for word in words {
        ones += u64::from_le_bytes(*word).count_ones() as usize;
    }
    ones + rest.iter().map(|byte| byte.count_ones() as usize).sum::<usize>()
}

/// The first index of `range` at which `is_before` fails. A probe takes long to answer but little to ask, so each
/// round asks three, and no branch depends on their answers.
#[inline(always)]
pub(crate) fn partition_point(range: std::ops::Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    let (mut first, mut len) = (range.start, range.len());
    while len > 0 {
        // Three probes leave four gaps of at most `gap` indices. They may overlap.
        let gap = len / 4;
        let mut skipped = 0;
        for probe in [gap, 2 * gap + 1, 3 * gap + 2].map(|probe| probe.min(len - gap - 1)) {
            skipped = std::hint::select_unpredictable(is_before(first + probe), probe + 1, skipped);
        }
        (first, len) = (first + skipped, gap);
    }
    first
}
