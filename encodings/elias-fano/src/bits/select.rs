//! Random access: the number of other bits before the k-th one or the k-th zero.

use std::hint::select_unpredictable;

use fearless_simd::{Level, Simd, dispatch};

use vortex_array::simd::prefetch;

use super::cpu::select_in_word;
use super::{Bits, ONE, ZERO, marks};

/// The log of the closest spacing of samples. With 64 bits between them, a word holds at most one.
const DENSEST: u32 = 6;

/// Ranks that are selected together.
const BATCH: usize = 64;

/// In an Elias-Fano string these four words nearly always reach from one sample to the next.
type Window = [[u8; 8]; 4];

/// The positions of every `1 << shift`-th bit of one kind.
#[derive(Debug)]
struct Samples {
    positions: Vec<u32>,
    shift: u32,
}

/// Sampled positions of the ones and of the zeros. Each kind bounds the search through a long run of itself
/// when the other is sought, so that no query scans far.
#[derive(Debug)]
pub(crate) struct SelectIndex {
    /// For zeros, then for ones.
    samples: [Samples; 2],
}

impl SelectIndex {
    /// Indexes a string with `ones` ones, where each bit of the kind `value_bit` stands for a value. Those are
    /// sampled densely, and the others as densely as 1.5 bits a value allow.
    pub fn new(level: Level, bits: Bits, ones: usize, value_bit: bool) -> Self {
        let counts = [bits.end - bits.start - ones, ones];
        let (values, others) = (counts[usize::from(value_bit)], counts[usize::from(!value_bit)]);
        let room = (values + values / 2) / 32;
        let room = room.saturating_sub(values.div_ceil(1 << DENSEST)).max(1);
        let mut shifts = [DENSEST; 2];
        shifts[usize::from(!value_bit)] =
            others.div_ceil(room).next_power_of_two().ilog2().clamp(DENSEST, 31);
        Self {
            samples: dispatch!(level, simd => [
                sample::<_, ZERO>(simd, bits, counts[0], shifts[0]),
                sample::<_, ONE>(simd, bits, counts[1], shifts[1]),
            ]),
        }
    }

    pub fn nbytes(&self) -> usize {
        self.samples.iter().map(|samples| size_of::<u32>() * samples.positions.capacity()).sum()
    }

    /// Joins the index to the string that it was built on.
    pub fn over<'a>(&'a self, bits: Bits<'a>) -> Selector<'a> {
        Selector {
            bits,
            samples: self.samples.each_ref().map(|samples| (&*samples.positions, samples.shift)),
        }
    }
}

#[inline(always)]
fn sample<S: Simd, const BIT: bool>(simd: S, bits: Bits, count: usize, shift: u32) -> Samples {
    let mut positions = vec![0; count.div_ceil(1 << shift)];
    let (mut taken, mut seen, mut byte) = (0, 0, 0);
    let mut ahead = u64::MAX << bits.start;
    // Whether a word holds the next sample is a coin toss, so each word writes one and only a hit moves on.
    while let Some(position) = positions.get_mut(taken) {
        let word = bits.word::<BIT>(byte) & ahead;
        *position = (8 * byte + select_in_word(simd, word, 0usize.wrapping_sub(seen) % 64)) as u32;
        seen += word.count_ones() as usize;
        taken = (seen + (1 << shift) - 1) >> shift;
        byte += 8;
        ahead = u64::MAX;
    }
    Samples { positions, shift }
}

/// A string with its index. A rank given to it must be below the number of bits of that kind.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Selector<'a> {
    pub bits: Bits<'a>,
    samples: [(&'a [u32], u32); 2],
}

impl Selector<'_> {
    /// The number of other bits before the bit of the kind `BIT` that has `rank` of its own kind before it.
    #[inline(always)]
    pub fn others_before<S: Simd, const BIT: bool>(&self, simd: S, rank: usize) -> usize {
        let (from, skip) = self.sample_before::<BIT>(rank);
        let window = self.window::<BIT>(from);
        #[cfg(target_arch = "x86_64")]
        if BIT && let Some(token) = simd.level().as_avx512() {
            return self.finish::<S, BIT>(simd, rank, narrow_at_once(token, window, from, skip));
        }
        self.finish::<S, BIT>(simd, rank, narrow::<BIT>(window, from, skip))
    }

    /// [`Self::others_before`] for each of `ranks`. Each stage runs over a whole batch, so that cache misses
    /// overlap and the arithmetic is vectorized.
    pub fn others_before_each<const BIT: bool>(&self, level: Level, ranks: &[usize], out: &mut [u32]) {
        dispatch!(level, simd => {
            for (ranks, out) in ranks.chunks(BATCH).zip(out.chunks_mut(BATCH)) {
                self.select_batch::<_, BIT>(simd, ranks, out);
            }
        });
    }

    #[inline(always)]
    fn select_batch<S: Simd, const BIT: bool>(self, simd: S, ranks: &[usize], out: &mut [u32]) {
        let (mut froms, mut skips, mut windows) = ([0; BATCH], [0; BATCH], [[[0; 8]; 4]; BATCH]);
        let (mut words, len) = ([0; BATCH], ranks.len().min(BATCH));
        for i in 0..len {
            (froms[i], skips[i]) = self.sample_before::<BIT>(ranks[i]);
            prefetch(self.bits.bytes, froms[i] / 8);
        }
        for i in 0..len {
            windows[i] = *self.window::<BIT>(froms[i]);
        }
        for i in 0..len {
            (words[i], froms[i], skips[i]) = narrow::<BIT>(&windows[i], froms[i], skips[i]);
        }
        for (i, out) in out[..len].iter_mut().enumerate() {
            *out = self.finish::<S, BIT>(simd, ranks[i], (words[i], froms[i], skips[i])) as u32;
        }
    }

    /// At least 57 bits from where `passed` bits lie behind, then zeros. Past the string's end they are junk.
    #[inline(always)]
    pub fn peek(&self, passed: usize) -> u64 {
        let position = self.bits.start + passed;
        self.bits.word::<ONE>(position / 8) >> (position % 8)
    }

    /// The position of the last sample up to `rank`, and how many bits of its kind to skip from there.
    #[inline(always)]
    fn sample_before<const BIT: bool>(&self, rank: usize) -> (usize, usize) {
        let (positions, shift) = self.samples[usize::from(BIT)];
        (positions[rank >> shift] as usize, rank & ((1 << shift) - 1))
    }

    /// The four words from the byte of position `from` on. Near the end, words with no bit of the kind `BIT`.
    #[inline(always)]
    fn window<const BIT: bool>(&self, from: usize) -> &Window {
        match self.bits.bytes.get(from / 8..from / 8 + size_of::<Window>()) {
            Some(bytes) => bytemuck::from_bytes(bytes),
            None => const { &[[if BIT { 0 } else { 0xff }; 8]; 4] },
        }
    }

    /// Answers from what [`narrow`] found, or else the long way.
    #[inline(always)]
    fn finish<S: Simd, const BIT: bool>(&self, simd: S, rank: usize, found: (u64, usize, usize)) -> usize {
        let (word, word_start, skip) = found;
        let bit = select_in_word(simd, word, skip % 64);
        let position =
            if (skip | bit) < 64 { word_start + bit } else { self.select_far::<S, BIT>(simd, rank) };
        position - self.bits.start - rank
    }

    #[cold]
    #[inline(never)]
    fn select_far<S: Simd, const BIT: bool>(&self, simd: S, rank: usize) -> usize {
        simd.vectorize(
            #[inline(always)]
            || self.search::<S, BIT>(simd, rank),
        )
    }

    /// Starts from the last sample of either kind before the bit, and counts a word at a time.
    #[inline(always)]
    fn search<S: Simd, const BIT: bool>(&self, simd: S, rank: usize) -> usize {
        /// Scanning this many bits costs no more than a binary search.
        const SHORT: usize = 1024;
        let ((own, own_shift), (other, other_shift)) =
            (self.samples[usize::from(BIT)], self.samples[usize::from(!BIT)]);
        let sample = rank >> own_shift;
        let (mut from, mut seen) = (own[sample] as usize, sample << own_shift);
        let until = own.get(sample + 1).map_or(self.bits.end, |&position| position as usize);
        if until - from > SHORT {
            let seen_at = |sample: usize| other[sample] as usize - self.bits.start - (sample << other_shift);
            let others = from - self.bits.start - seen;
            let first = others.div_ceil(1 << other_shift);
            let end = ((others + until - from) >> other_shift).min(other.len());
            let after = super::partition_point(first..end.max(first), |sample| seen_at(sample) <= rank);
            if after > first {
                (from, seen) = (other[after - 1] as usize, seen_at(after - 1));
            }
        }
        let mut byte = from / 8;
        let mut word = self.bits.word::<BIT>(byte) & (u64::MAX << (from % 8));
        while seen + word.count_ones() as usize <= rank {
            seen += word.count_ones() as usize;
            byte += 8;
            word = self.bits.word::<BIT>(byte);
        }
        8 * byte + select_in_word(simd, word, rank - seen)
    }
}

/// Skips `skip` bits of the kind `BIT` from position `from` on, without a branch. Returns the word of the window
/// that holds the next one (else the last word), its position, and how many bits are left to skip within it.
#[inline(always)]
fn narrow<const BIT: bool>(window: &Window, from: usize, skip: usize) -> (u64, usize, usize) {
    let mut word = marks::<BIT>(window[0]) & (u64::MAX << (from % 8));
    let (mut found, mut left) = ((word, from / 8 * 8, skip), skip as isize);
    for (i, next) in window.iter().enumerate().skip(1) {
        left -= word.count_ones() as isize;
        word = marks::<BIT>(*next);
        found = (
            select_unpredictable(left >= 0, word, found.0),
            select_unpredictable(left >= 0, from / 8 * 8 + 64 * i, found.1),
            select_unpredictable(left >= 0, left as usize, found.2),
        );
    }
    found
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    /// As [`narrow`], for a lone query of a one. Few scalar instructions then wait on the window's cache miss, which lets the
    /// processor start on later queries.
    #[inline(always)]
    fn narrow_at_once(_token: Avx512, window: &Window, from: usize, skip: usize) -> (u64, usize, usize) {
        use std::arch::x86_64::*;
        let words: __m256i = bytemuck::cast(*window);
        let behind = _mm256_set_epi64x(0, 0, 0, (1 << (from % 8)) - 1);
        let words = _mm256_andnot_si256(behind, words);
        let counts = _mm256_popcnt_epi64(words);
        let zero = _mm256_setzero_si256();
        let pairs = _mm256_add_epi64(counts, _mm256_alignr_epi64::<3>(counts, zero));
        let through = _mm256_add_epi64(pairs, _mm256_alignr_epi64::<2>(pairs, zero));
        let skip = _mm256_set1_epi64x(skip as i64);
        let holds = _mm256_cmpgt_epu64_mask(through, skip);
        let left = _mm256_sub_epi64(_mm256_add_epi64(skip, counts), through);
        let first = |lanes| _mm256_extract_epi64::<0>(_mm256_maskz_compress_epi64(holds, lanes));
        (first(words) as u64, from / 8 * 8 + 64 * holds.trailing_zeros() as usize, first(left) as usize)
    }
);
