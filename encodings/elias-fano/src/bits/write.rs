//! Writing a string.

use fearless_simd::{Level, dispatch};

/// Ones that are placed at once. In an Elias-Fano string they span 32 to 48 bits on average.
const GROUP: usize = 16;

/// Sets, in a string that has `first` ones so far and zeros after them, one more bit for each of `zeros_before`,
/// with that many zeros before it. The counts do not decrease, and `words` has a word to spare at its end.
pub(crate) fn place_ones(level: Level, words: &mut [u64], first: usize, zeros_before: &[u32]) {
    dispatch!(level, _ => place_groups(words, first, zeros_before));
}

#[inline(always)]
fn place_groups(words: &mut [u64], mut rank: usize, zeros_before: &[u32]) {
    let (groups, rest) = zeros_before.as_chunks::<GROUP>();
    for group in groups {
        if group[GROUP - 1] - group[0] <= (64 - GROUP) as u32 {
            let mut pattern = 0u64;
            for (i, zeros) in group.iter().enumerate() {
                pattern |= 1 << (zeros - group[0] + i as u32);
            }
            let position = rank + group[0] as usize;
            let pair = &mut words[position / 64..position / 64 + 2];
            pair[0] |= (pattern << (position % 64)).to_le();
            pair[1] |= (pattern >> 1 >> (63 - position % 64)).to_le();
        } else {
            place_each(words, rank, group);
        }
        rank += GROUP;
    }
    place_each(words, rank, rest);
}

#[inline(always)]
fn place_each(words: &mut [u64], rank: usize, zeros_before: &[u32]) {
    for (i, &zeros) in zeros_before.iter().enumerate() {
        let position = rank + i + zeros as usize;
        words[position / 64] |= (1u64 << (position % 64)).to_le();
    }
}
