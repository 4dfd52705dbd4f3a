//! Comparing strings with each other, for statistics.

use arrow_buffer::BooleanBuffer;

use super::Strings;
use crate::simd::prefetch;
use crate::{BufferMut, vectorized};

/// Strings of this length or more may differ though their keys are equal.
const LONG: usize = 16;

/// A number that orders strings as their first 15 bytes and then their lengths do, up to [`LONG`].
#[inline(always)]
fn key(heap: &[u8], start: u32, end: u32) -> u128 {
    const KEPT: [u128; LONG + 1] = {
        let (mut masks, mut len) = ([0; LONG + 1], 0);
        while len <= LONG {
            masks[len] = !(u128::MAX.unbounded_shr(8 * len as u32) | 0xFF);
            len += 1;
        }
        masks
    };
    #[cold]
    fn padded(bytes: &[u8]) -> [u8; LONG] {
        std::array::from_fn(|at| bytes.get(at).map_or(0, |&byte| byte))
    }
    let (start, len) = (start as usize, LONG.min((end - start) as usize));
    let bytes = heap.get(start..start + LONG).and_then(|bytes| bytes.try_into().ok());
    u128::from_be_bytes(bytes.unwrap_or_else(|| padded(&heap[start..]))) & KEPT[len] | len as u128
}

/// The starts of long rows are too far apart for the processor to foresee.
#[inline(always)]
fn prefetch_after(heap: &[u8], offsets: &[u32], row: usize) {
    offsets.get(row + 16).inspect(|&&start| prefetch(heap, start as usize));
}

impl Strings {
    /// The least and the greatest string.
    pub(crate) fn bounds(&self) -> Option<(&[u8], &[u8])> {
        let (heap, offsets) = (&**self.heap(), &**self.offsets());
        let (mut least, mut greatest) = self.iter().next().map(|first| (first, first))?;
        // What all rows start with says nothing of their order.
        let shared = self.shared_prefix_len();
        let first = key(heap, offsets[0] + shared, offsets[1]);
        let (mut low, mut high) = (first, first);
        // Keys in this range belong to no new bound.
        let (mut inner, mut span) = (0, 0);
        vectorized!(for (row, ends) in offsets.windows(2).enumerate() {
            prefetch_after(heap, offsets, row);
            let key = key(heap, ends[0] + shared, ends[1]);
            if key.wrapping_sub(inner) < span {
                continue;
            }
            let row = &heap[ends[0] as usize..ends[1] as usize];
            if key < low || key == low && row < least {
                (low, least) = (key, row);
            }
            if key > high || key == high && row > greatest {
                (high, greatest) = (key, row);
            }
            let is_long = |key: u128| u128::from(key as u8 == LONG as u8);
            inner = low + is_long(low);
            span = (high + 1 - is_long(high)).saturating_sub(inner);
        });
        Some((least, greatest))
    }

    /// The length of a prefix that all rows have: zero unless it is long enough to crowd a key.
    fn shared_prefix_len(&self) -> u32 {
        let (heap, offsets) = (&**self.heap(), &**self.offsets());
        let (first, last) = (self.get(0), self.get(self.len() - 1));
        let words = first.as_chunks::<8>().0.iter().zip(last.as_chunks::<8>().0);
        let mut shared = words.take_while(|(a, b)| a == b).count();
        for (row, ends) in offsets.windows(2).enumerate() {
            if shared == 0 {
                break;
            }
            prefetch_after(heap, offsets, row);
            let words = heap[ends[0] as usize..ends[1] as usize].as_chunks::<8>().0.iter();
            shared = words.zip(&first.as_chunks::<8>().0[..shared]).take_while(|(a, b)| a == b).count();
        }
        8 * shared as u32
    }

    /// The rows that differ from the one before.
    pub(crate) fn changes(&self) -> BooleanBuffer {
        let (heap, offsets) = (&**self.heap(), &**self.offsets());
        let bytes = |start: u32, end: u32| &heap[start as usize..end as usize];
        // A word of zeros comes first, and its last bit stands for the first row.
        let mut words = BufferMut::filled(0u64, 1);
        vectorized!(for first in (1..self.len()).step_by(64) {
            // The ends of up to 64 rows, after those of the row before them.
            let ends = &offsets[first - 1..offsets.len().min(first + 65)];
            let (starts, middles, stops) = (ends.iter(), &ends[1..], &ends[2..]);
            let pairs = starts.zip(middles).zip(stops).enumerate();
            let (mut word, mut empty) = pairs.fold((0, 0), |(resized, empty), (bit, ((a, b), c))| {
                (resized | u64::from(b - a != c - b) << bit, empty | u64::from(b == c) << bit)
            });
            // Rows of one length are all equal if their bytes are the same when shifted by a row.
            if word == 0 && bytes(ends[0], ends[ends.len() - 2]) == bytes(ends[1], ends[ends.len() - 1]) {
                empty = u64::MAX;
            }
            let mut open = !(word | empty) & u64::MAX >> (64 - stops.len());
            while open != 0 {
                let bit = open.trailing_zeros() as usize;
                let [a, b, c] = [0, 1, 2].map(|at| ends[bit + at]);
                let differs = match (c - b) as usize {
                    ..LONG => key(heap, a, b) != key(heap, b, c),
                    _ => bytes(a, b) != bytes(b, c),
                };
                (word, open) = (word | u64::from(differs) << bit, open & (open - 1));
            }
            words.push(word);
        });
        BooleanBuffer::new(words.freeze().into_arrow(), 63, self.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_and_changes_equal_plain_comparisons() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (prefix, longest, run) =
                (random.usize(..3) * random.usize(..20), random.usize(1..24), random.usize(..200));
            let mut rows: Vec<Vec<u8>> = Vec::new();
            for _ in 0..random.usize(..200) {
                let start = vec![b'a'; if random.u8(..100) == 0 { prefix / 2 } else { prefix }];
                let tail: Vec<_> = (0..random.usize(..longest))
                    .map(|_| [0, 0, 0, 0, 0, 0, 255][random.usize(..7)])
                    .collect();
                let repeated = rows.last().filter(|_| random.usize(..=run) > 0).cloned();
                rows.push(repeated.unwrap_or([start, tail].concat()));
            }
            let strings = [vec![1]].iter().chain(&rows).collect::<Strings>().slice(1..rows.len() + 1);
            assert_eq!(strings.bounds(), strings.iter().min().zip(strings.iter().max()));
            let changes = (0..rows.len()).map(|row| rows[row] != rows[row.saturating_sub(1)]);
            assert_eq!(strings.changes(), changes.collect());
        }
    }
}
