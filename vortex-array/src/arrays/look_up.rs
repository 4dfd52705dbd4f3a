//! Writing out the values that a dictionary's codes stand for.

use crate::simd::largest;
use crate::{BufferMut, BytesBuilder, Result, Strings, Values, vectorized};

/// More slots of over 32 bytes would not stay in the cache.
const MOST_WIDE_SLOTS: usize = 4096;

/// A dictionary's strings. Short ones are also held at a fixed stride, so that each is copied with one store.
#[derive(Debug)]
pub(super) struct StringTable {
    strings: Strings,
    /// Zero if some string is too long for that.
    stride: usize,
    slots: Values<u8>,
    lengths: Values<u32>,
    /// The length of every string, if they have but one.
    only_length: Option<u32>,
}

impl StringTable {
    pub fn new(strings: Strings) -> Self {
        let lengths = strings.lengths().freeze();
        let longest = largest(&lengths);
        let only_length = lengths.iter().all(|&len| len == longest).then_some(longest);
        let stride = match longest {
            1 | 2 | 4 if only_length.is_some() => longest as usize,
            0..=32 => (longest as usize).next_power_of_two().max(8),
            33..=128 if strings.len() <= MOST_WIDE_SLOTS => (longest as usize).next_multiple_of(32),
            _ => 0,
        };
        let mut slots = BufferMut::filled(0, stride * strings.len());
        if stride > 0 {
            slots
                .chunks_mut(stride)
                .zip(strings.iter())
                .for_each(|(slot, bytes)| slot[..bytes.len()].copy_from_slice(bytes));
        }
        Self { strings, stride, slots: slots.freeze(), lengths, only_length }
    }

    /// The bytes that it holds besides the strings themselves.
    pub fn own_bytes(&self) -> usize {
        self.slots.len() + size_of_val(&*self.lengths)
    }

    /// Appends the string of each code. The codes are within the strings.
    pub fn append(&self, codes: &[u32], out: &mut BytesBuilder) -> Result<()> {
        let was_text = out.all_text();
        match self.stride {
            _ if is_worth_repeating(codes) => self.repeat(codes, out),
            1 => self.gather::<1>(codes, out),
            2 => self.gather::<2>(codes, out),
            4 => self.gather::<4>(codes, out),
            8 => self.gather::<8>(codes, out),
            16 => self.gather::<16>(codes, out),
            32 => self.gather::<32>(codes, out),
            64 => self.gather::<64>(codes, out),
            96 => self.gather::<96>(codes, out),
            128 => self.gather::<128>(codes, out),
            _ => {
                let [mut starts, mut lengths] = [(); 2].map(|()| BufferMut::scratch(codes.len()));
                gather(self.strings.offsets(), codes, &mut starts);
                gather(&self.lengths, codes, &mut lengths);
                out.gather(self.strings.heap(), &starts, &lengths)
            }
        }?;
        if was_text && self.strings.is_text() {
            out.vouch_for_text();
        }
        Ok(())
    }

    fn repeat(&self, mut codes: &[u32], out: &mut BytesBuilder) -> Result<()> {
        while let Some(&code) = codes.first() {
            let is_same =
                |group: &&[u32; 32]| group.iter().fold(0, |differs, next| differs | next ^ code) == 0;
            let whole = 32 * vectorized!(codes.as_chunks().0.iter().take_while(is_same).count());
            let rows = whole + codes[whole..].iter().take_while(|&&next| next == code).count();
            out.repeat(self.strings.get(code as usize), rows)?;
            codes = &codes[rows..];
        }
        Ok(())
    }

    fn gather<const STRIDE: usize>(&self, codes: &[u32], out: &mut BytesBuilder) -> Result<()> {
        let (slots, lengths) = (self.slots.as_chunks::<STRIDE>().0, &*self.lengths);
        // Wide slots are mostly padding, for which room would be wasted.
        let exact = || codes.iter().map(|&code| lengths[code as usize] as usize).sum::<usize>() + STRIDE;
        out.extend_with(
            codes.len(),
            if STRIDE > 32 { exact() } else { codes.len() * STRIDE },
            |heap, ends| {
                if let Some(len) = self.only_length {
                    vectorized!(
                        ends.iter_mut()
                            .zip(1..)
                            .for_each(|(end, rows): (_, u32)| *end = rows.wrapping_mul(len))
                    );
                    if len as usize == STRIDE {
                        gather(slots, codes, &mut heap.as_chunks_mut().0[..codes.len()]);
                        return Ok(());
                    }
                }
                vectorized!(pack(slots, lengths, codes, heap, ends));
                Ok(())
            },
        )
    }
}

fn is_worth_repeating(codes: &[u32]) -> bool {
    const RUN: usize = BytesBuilder::LONG_RUN;
    let changes = |codes: &[u32]| {
        vectorized!(codes.iter().zip(&codes[1..]).map(|(a, b)| u32::from(a != b)).sum::<u32>())
    };
    codes.len() > RUN && changes(&codes[..RUN]) <= 2 && changes(codes) as usize * RUN < codes.len()
}

/// Copies each code's whole slot, and lets the next overwrite its padding. As arguments, the slices stay in registers.
#[inline(always)]
fn pack<const STRIDE: usize>(
    slots: &[[u8; STRIDE]],
    lengths: &[u32],
    codes: &[u32],
    heap: &mut [u8],
    ends: &mut [u32],
) {
    let Some(last) = lengths.len().checked_sub(1) else { return };
    let (slots, mut at) = (&slots[..=last], 0);
    for (&code, end) in codes.iter().zip(ends) {
        let code = last.min(code as usize);
        heap[at..at + STRIDE].copy_from_slice(&slots[code]);
        at += lengths[code] as usize;
        *end = at as u32;
    }
}

/// Codes are within the values, which are not empty; the clamp only spares the bounds check.
pub(super) fn gather<T: Copy>(values: &[T], codes: &[u32], out: &mut [T]) {
    let Some(last) = values.len().checked_sub(1) else { return };
    out.iter_mut().zip(codes).for_each(|(slot, &code)| *slot = values[last.min(code as usize)]);
}
