//! Finding the distinct values of plain rows, and each row's number among them.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::FixedState;
use vortex_array::scheme::Input;
use vortex_array::simd::largest;
use vortex_array::{BufferMut, Int, Physical, Result, Strings, vectorized, with_unsigned, with_width};

/// Rows as numbers that are equal where their values are.
pub(crate) struct Interned {
    /// The number of each row's value.
    pub codes: BufferMut<u32>,
    /// For each number, a row that has it.
    pub rows: Vec<usize>,
}

/// Integers that span fewer values than this, and than a few times their count, are looked up directly.
const MAX_DIRECT_SPAN: i128 = 1 << 18;

/// Strings whose runs are this long on average are faster to compare with their neighbours than to hash.
const LONG_RUN: usize = 8;

/// Runs `body` with `keys` as an iterator of something for each row that is equal where the values are.
macro_rules! with_keys {
    ($input:expr, $keys:ident => $body:expr) => {
        match $input.dtype().physical() {
            Physical::Fixed(width) => with_width!(width, T => {
                let values = $input.values().values::<T>()?;
                let $keys = values.iter().copied();
                $body
            }),
            _ => {
                let strings = $input.values().strings()?;
                match largest(&strings.lengths()) {
                    0..8 => with_keys!(@ $keys = packed::<1>(&strings), $body),
                    8..16 => with_keys!(@ $keys = packed::<2>(&strings), $body),
                    16..32 => with_keys!(@ $keys = packed::<4>(&strings), $body),
                    _ if strings.span().len() > MOSTLY_UNDER * strings.len() => with_keys!(@ $keys = strings.iter(), $body),
                    _ => with_keys!(@ $keys = mostly_packed(&strings), $body),
                }
            }
        }
    };
    (@ $keys:ident = $iterator:expr, $body:expr) => {{
        let $keys = $iterator;
        $body
    }};
}

/// Numbers the values, ignoring nulls; `None` once there are more than `limit`.
pub(crate) fn intern(input: &Input, limit: usize) -> Result<Option<Interned>> {
    let values = input.values();
    if let (Some(ptype), Some((min, max))) = (input.ptype(), input.int_bounds()?)
        && max - min < MAX_DIRECT_SPAN.min(4 * input.len() as i128)
    {
        let interned =
            with_unsigned!(ptype, T => by_table(&values.values::<T>()?, T::wrap(min), (max - min) as usize));
        return Ok((interned.rows.len() <= limit).then_some(interned));
    }
    Ok(match input.dtype().physical() {
        Physical::Bits | Physical::Nested => None,
        Physical::Bytes if has_long_runs(input)? => by_runs(input, limit)?,
        _ => with_keys!(input, keys => by_hash(keys, limit)),
    })
}

/// The number of distinct numbers or strings, to within a few percent. It is several times faster than [`intern`].
pub(crate) fn count_distinct(input: &Input) -> Result<usize> {
    // Each value sets one bit, and the share that stays unset tells how many did.
    let mut seen = BufferMut::filled(0u64, input.len().div_ceil(32).next_power_of_two());
    let (mask, seen) = (seen.len() - 1, &mut *seen);
    with_keys!(input, keys => keys.map(|key| hash(&key)).for_each(|hash| seen[hash >> 6 & mask] |= 1 << (hash % 64)));
    let unset: usize = vectorized!(seen.iter().map(|word| word.count_zeros() as usize).sum());
    let bits = (64 * seen.len()) as f64;
    Ok((bits * (bits / unset as f64).ln()) as usize)
}

#[inline(always)]
#[allow(clippy::manual_hash_one, reason = "that is not inlined")]
fn hash(key: &impl Hash) -> usize {
    let mut hasher = FixedState::default().build_hasher();
    key.hash(&mut hasher);
    hasher.finish() as usize
}

/// Whether strings are best handled a run at a time.
pub(crate) fn has_long_runs(input: &Input) -> Result<bool> {
    Ok(input.len() > Input::SAMPLE_ROWS
        && input.sample()?.order()?.runs * LONG_RUN < Input::SAMPLE_ROWS
        && input.order()?.runs * LONG_RUN < input.len())
}

/// Looks only at the first row of each run.
fn by_runs(input: &Input, limit: usize) -> Result<Option<Interned>> {
    let starts: Vec<usize> = [0].into_iter().chain(input.changes()?.set_indices()).collect();
    let Some(runs) = intern(&Input::new(&input.values().take(&starts)?)?, limit)? else { return Ok(None) };
    let mut codes = BufferMut::with_capacity(input.len());
    for (&code, &end) in runs.codes.iter().zip(starts[1..].iter().chain([&input.len()])) {
        codes.grow(end - codes.len()).fill(code);
    }
    Ok(Some(Interned { codes, rows: runs.rows.into_iter().map(|run| starts[run]).collect() }))
}

/// Codes come out in the order of the values.
fn by_table<T: Int>(values: &[T], min: T, span: usize) -> Interned {
    let (mut table, mut rows) = (BufferMut::filled(u32::MAX, span + 1), Vec::new());
    let (table, slot) = (&mut *table, |value: &T| value.wrapping_sub(&min).index());
    values.iter().zip(0..).for_each(|(value, row)| table[slot(value)] = row);
    for entry in table.iter_mut().filter(|entry| **entry != u32::MAX) {
        rows.push(std::mem::replace(entry, rows.len() as u32) as usize);
    }
    Interned { codes: values.iter().map(|value| table[slot(value)]).collect(), rows }
}

/// The start of a string in whole words: its bytes, zeros, and their number in the last byte.
#[derive(Clone, Copy, Eq)]
struct Packed<const WORDS: usize>([u64; WORDS]);

impl<const WORDS: usize> PartialEq for Packed<WORDS> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).fold(0, |differs, (a, b)| differs | (a ^ b)) == 0
    }
}

impl<const WORDS: usize> Hash for Packed<WORDS> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let (pairs, odd) = self.0.as_chunks::<2>();
        pairs.iter().for_each(|&pair| state.write_u128(bytemuck::cast(pair)));
        odd.iter().for_each(|&word| state.write_u64(word));
    }
}

#[inline(always)]
fn packed<const WORDS: usize>(strings: &Strings) -> impl ExactSizeIterator<Item = Packed<WORDS>> {
    const KEEP_THEN_DROP: [[u8; 64]; 2] = [[0xff; 64], [0; 64]];
    let heap = &**strings.heap();
    let words = |bytes: &[u8]| -> [u64; WORDS] {
        std::array::from_fn(|at| bytemuck::pod_read_unaligned(&bytes[8 * at..8 * at + 8]))
    };
    strings.offsets().windows(2).map(move |ends| {
        let (start, len) = (ends[0] as usize, ((ends[1] - ends[0]) as usize).min(8 * WORDS - 1));
        let mut key = heap
            .get(start..start + 8 * WORDS)
            .map_or_else(|| words(&[&heap[start..], &[0; 64][..]].concat()), words);
        let mask = words(&KEEP_THEN_DROP.as_flattened()[64 - len..]);
        key.iter_mut().zip(mask).for_each(|(word, mask)| *word &= mask);
        key[WORDS - 1] |= (len as u64) << 56;
        Packed(key)
    })
}

/// The length from which a [`MostlyPacked`] string no longer fits its words.
const MOSTLY_UNDER: usize = 48;

/// A string that is usually short. Unlike a slice, it is hashed and compared without branching on its length.
#[derive(Clone, Copy, Eq)]
struct MostlyPacked<'a>(Packed<{ MOSTLY_UNDER / 8 }>, &'a [u8]);

impl PartialEq for MostlyPacked<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
            && self.1.len() == other.1.len()
            && (self.1.len() < MOSTLY_UNDER || self.1 == other.1)
    }
}

impl Hash for MostlyPacked<'_> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
        if self.1.len() >= MOSTLY_UNDER {
            state.write(&self.1[MOSTLY_UNDER - 1..]);
        }
    }
}

#[inline(always)]
fn mostly_packed(strings: &Strings) -> impl ExactSizeIterator<Item = MostlyPacked<'_>> {
    packed(strings).zip(strings.iter()).map(|(start, whole)| MostlyPacked(start, whole))
}

/// Codes come out in order of first appearance. The table stays mostly empty, since a collision costs a
/// mispredicted branch on every row that has it.
fn by_hash<K: Copy + Eq + Hash>(keys: impl ExactSizeIterator<Item = K>, limit: usize) -> Option<Interned> {
    const FREE: u32 = u32::MAX;
    let (mut codes, mut rows, mut distinct) =
        (BufferMut::<u32>::scratch(keys.len()), Vec::new(), Vec::<K>::new());
    let mut storage = BufferMut::filled(FREE, keys.len().clamp(16, 1024).next_power_of_two() * 4);
    let mut table = &mut *storage;
    for ((row, key), code) in keys.enumerate().zip(codes.iter_mut()) {
        let mut slot = hash(&key) & (table.len() - 1);
        *code = loop {
            match distinct.get(table[slot] as usize) {
                Some(known) if *known == key => break table[slot],
                Some(_) => slot = (slot + 1) & (table.len() - 1),
                None if distinct.len() == limit => return None,
                None => {
                    table[slot] = distinct.len() as u32;
                    distinct.push(key);
                    rows.push(row);
                    if 4 * distinct.len() > table.len() {
                        storage = BufferMut::filled(FREE, 4 * table.len());
                        table = &mut *storage;
                        for (known, code) in distinct.iter().zip(0..) {
                            let mut free = (hash(known)..).map(|slot| slot & (table.len() - 1));
                            table[free.find(|&slot| table[slot] == FREE)?] = code;
                        }
                    }
                    break distinct.len() as u32 - 1;
                }
            }
        };
    }
    Some(Interned { codes, rows })
}
