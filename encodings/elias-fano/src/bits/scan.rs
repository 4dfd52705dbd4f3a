//! Bulk decoding: for each bit of one kind in turn, the number of other bits before it.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u16x8};

use super::Bits;

/// Counts a batch. With 16 bits a count, one or two vector stores cover a word of the string.
const BATCH: usize = 1024;
/// Words a batch, so that a count fits 16 bits.
const MAX_WORDS: usize = 1023;

/// For each byte and each of its set bits in turn, the number of clear bits below that one.
pub(super) static CLEAR_BITS_BELOW: [[u16; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut entry = 0;
    while entry < 256 * 8 {
        let (byte, bit) = (entry / 8, entry % 8);
        if (byte >> bit) & 1 == 1 {
            let rank = (byte & ((1usize << bit) - 1)).count_ones() as usize;
            table[byte][rank] = (bit - rank) as u16;
        }
        entry += 1;
    }
    table
};

/// The last word of a batch may write past the batch's end.
#[repr(align(64))]
struct Counts([u16; BATCH + 128]);

/// Walks over the bits of the kind `BIT`, a batch at a time.
pub(crate) struct Scanner<'a, const BIT: bool> {
    level: Level,
    bits: Bits<'a>,
    /// The bits of this kind, and of the other, that lie behind.
    own: usize,
    others: usize,
    counts: Counts,
}

impl<'a, const BIT: bool> Scanner<'a, BIT> {
    /// Starts where `own` bits of the kind `BIT` and `others` of the other kind lie behind.
    #[inline(always)]
    pub fn new(level: Level, bits: Bits<'a>, own: usize, others: usize) -> Self {
        Self { level, bits, own, others, counts: Counts([0; BATCH + 128]) }
    }

    /// Passes at most `wanted` (not 0) more bits, which must exist. Returns a base and, for each bit, what to add
    /// to the base, wrapping, for the number of other bits before it. A long gap gives an empty batch.
    pub fn next_batch(&mut self, wanted: usize) -> (usize, &[u16]) {
        let wanted = wanted.min(BATCH);
        let position = self.bits.start + self.own + self.others;
        let (found, passed) = dispatch!(self.level, simd => fill::<_, BIT>(simd, self.bits, position, wanted, &mut self.counts));
        // The bits of the first byte that lie behind were counted as others.
        let base = self.others.wrapping_sub(position % 8);
        let counts = &self.counts.0[..found.min(wanted)];
        self.own += counts.len();
        self.others = base.wrapping_add(if found < wanted { passed } else { counts[wanted - 1].into() });
        (base, counts)
    }
}

/// Reads whole words until `wanted` bits are found. Returns how many were, and how many others were passed.
#[inline(always)]
fn fill<S: Simd, const BIT: bool>(
    simd: S,
    bits: Bits,
    position: usize,
    wanted: usize,
    counts: &mut Counts,
) -> (usize, usize) {
    let (mut found, mut words) = (0, 0);
    let mut ahead = u64::MAX << (position % 8);
    while found < wanted.min(BATCH) && words < MAX_WORDS {
        let word = bits.word::<BIT>(position / 8 + 8 * words) & ahead;
        if word != 0 {
            let out = counts.0[found..].first_chunk_mut().expect("a batch has slack");
            expand(simd, word, (64 * words - found) as u16, out);
        }
        found += word.count_ones() as usize;
        words += 1;
        ahead = u64::MAX;
    }
    (found, 64 * words - found)
}

/// For each set bit of `word` in turn, writes `base` plus the clear bits below it. The rest of `out` is junk.
#[inline(always)]
fn expand<S: Simd>(simd: S, word: u64, base: u16, out: &mut [u16; 72]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(token) = simd.level().as_avx512() {
        return expand_by_compress(token, word, base, out);
    }
    for byte in 0..8 {
        let found = (word & ((1 << (8 * byte)) - 1)).count_ones() as usize;
        let within = u16x8::simd_from(simd, CLEAR_BITS_BELOW[usize::from((word >> (8 * byte)) as u8)]);
        (within + (base + (8 * byte - found) as u16)).store_slice(&mut out[found..found + 8]);
    }
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn expand_by_compress(token: Avx512, word: u64, base: u16, out: &mut [u16; 72]) {
        use std::arch::x86_64::*;
        let lanes: __m512i = fearless_simd::u8x64::from_fn(token, |lane| lane as u8).into();
        let within = _mm512_sub_epi8(_mm512_mask_compress_epi8(lanes, word, lanes), lanes);
        let halves = [_mm512_castsi512_si256(within), _mm512_extracti64x4_epi64::<1>(within)];
        for (half, out) in halves.into_iter().zip(out.chunks_exact_mut(32)) {
            let half = fearless_simd::u16x32::simd_from(token, _mm512_cvtepu8_epi16(half));
            (half + base).store_slice(out);
        }
    }
);
