//! Where ALP-RD cuts floats, and which left parts get a code.

use vortex_array::{BufferMut, Int, vectorized};

use crate::float::spread;

/// The most left parts that have a code.
pub(crate) const MAX_CODES: usize = 8;

/// A cut and its dictionary.
#[derive(Clone, Debug)]
pub(crate) struct Split {
    /// The bits to the right of the cut. At most 16 lie to its left.
    pub right_width: usize,
    /// The commonest left parts.
    pub dictionary: Vec<u16>,
    /// The bits that a value is expected to cost.
    pub bits: f64,
    /// The share of the values whose left part had no code.
    misses: f64,
}

/// The greatest [`MAX_CODES`] of the counts, descending.
fn commonest(counts: &[(usize, u16)]) -> Vec<(usize, u16)> {
    let mut ranked = Vec::with_capacity(MAX_CODES + 1);
    for &count in counts {
        if ranked.get(MAX_CODES - 1).is_none_or(|&least| count > least) {
            ranked.insert(ranked.partition_point(|&other| other > count), count);
            ranked.truncate(MAX_CODES);
        }
    }
    ranked
}

impl Split {
    /// Tries every cut and every width of code on a sample of the floats' bits.
    pub fn search<T: Int>(values: &[T]) -> Self {
        let width = 8 * size_of::<T>();
        let mut tops: Vec<u16> = spread(values, (values.len() / 16).clamp(512, 2048))
            .iter()
            .map(|&bits| (bits >> (width - 16)).cast())
            .collect();
        tops.sort_unstable();
        let mut counts: Vec<_> = tops.chunk_by(u16::eq).map(|same| (same.len(), same[0])).collect();
        let mut best = Self { right_width: width - 1, dictionary: vec![0], bits: f64::INFINITY, misses: 1.0 };
        for right_width in width - 16..width {
            if right_width as f64 >= best.bits {
                break;
            }
            let ranked = commonest(&counts);
            for code_bits in 0..=MAX_CODES.ilog2() as usize {
                let coded = &ranked[..ranked.len().min(1 << code_bits)];
                let misses =
                    1.0 - coded.iter().map(|&(count, _)| count).sum::<usize>() as f64 / tops.len() as f64;
                // An exception costs its left part, its position, and time.
                let bits = (right_width + code_bits) as f64 + 40.0 * misses;
                if bits < best.bits {
                    best = Self {
                        right_width,
                        dictionary: coded.iter().map(|&(_, left)| left).collect(),
                        bits,
                        misses,
                    };
                }
            }
            let merged = counts.chunk_by(|a, b| a.1 >> 1 == b.1 >> 1);
            counts = merged.map(|pair| (pair.iter().map(|part| part.0).sum(), pair[0].1 >> 1)).collect();
        }
        best
    }

    /// Whether other values miss the dictionary about as seldom as those that it was found on.
    pub fn still_suits<T: Int>(&self, values: &[T]) -> bool {
        let some = spread(values, 256);
        let misses =
            some.iter().filter(|&&bits| !self.dictionary.contains(&(bits >> self.right_width).cast()));
        misses.count() as f64 <= (1.25 * self.misses + 0.015) * some.len() as f64
    }

    /// The codes, the right parts, and the rows whose left part has no code.
    pub fn encode<T: Int>(&self, values: &[T]) -> (BufferMut<u16>, BufferMut<T>, Vec<u32>) {
        let (mut codes, mut rights) = (BufferMut::scratch(values.len()), BufferMut::scratch(values.len()));
        let table: [u16; MAX_CODES] =
            std::array::from_fn(|code| self.dictionary[code % self.dictionary.len()]);
        let shift = self.right_width;
        let blocks = values.chunks(1024).zip(codes.chunks_mut(1024).zip(rights.chunks_mut(1024)));
        let mut uncoded = vortex_array::BooleanBufferBuilder::new(values.len());
        for (values, (codes, rights)) in blocks {
            vectorized!({
                let (table, mask) = (table, (T::one() << shift) - T::one());
                for (&bits, (left, right)) in values.iter().zip(codes.iter_mut().zip(rights)) {
                    (*left, *right) = ((bits >> shift).cast(), bits & mask);
                }
                for slot in codes.iter_mut() {
                    let pick = |found, code: usize| if *slot == table[code] { code as u16 } else { found };
                    *slot = (0..MAX_CODES).rev().fold(MAX_CODES as u16, pick);
                }
            });
            vortex_array::simd::append_bits(codes, &mut uncoded, |code| usize::from(code) == MAX_CODES);
        }
        let missed = uncoded.build().set_indices_u32().inspect(|&row| codes[row as usize] = 0).collect();
        (codes, rights, missed)
    }
}
