//! From one value a run to one a row. `ends` ascend strictly, and the last is the number of rows.

use vortex_array::{BooleanBuffer, BufferMut, vectorized};

/// Repeats each value over its run.
pub(crate) fn expand<T: Copy>(values: &[T], ends: &[u32], out: &mut [T]) {
    match size_of::<T>() {
        1 => expand_by::<T, 32>(values, ends, out),
        2 | 4 => expand_by::<T, 16>(values, ends, out),
        _ => expand_by::<T, 8>(values, ends, out),
    }
}

/// Stores `STEP` copies at a time and lets the next run overwrite the excess, so that a short run costs one
/// store and no branch on its length.
#[inline(always)]
fn expand_by<T: Copy, const STEP: usize>(values: &[T], ends: &[u32], out: &mut [T]) {
    vectorized!({
        let (out, mut start) = (&mut *out, 0);
        for (&value, &end) in values.iter().zip(ends) {
            let end = end as usize;
            match out.get_mut(start..start + STEP) {
                Some(slots) if end - start <= STEP => slots.fill(value),
                Some(_) => {
                    let run = &mut out[start..end];
                    run.as_chunks_mut::<STEP>().0.fill([value; STEP]);
                    run[end - start - STEP..].fill(value);
                }
                None => out[start..end].fill(value),
            }
            start = end;
        }
    });
}

/// Repeats each bit over its run: marks the rows where the value flips, then takes a running parity.
pub(crate) fn expand_bits(bits: &BooleanBuffer, ends: &[u32]) -> BooleanBuffer {
    let len = ends[ends.len() - 1] as usize;
    let mut words = BufferMut::filled(0u64, len.div_ceil(64));
    let (marks, inner) = (&mut *words, ends.len() - 1);
    for run in (&bits.slice(0, inner) ^ &bits.slice(1, inner)).set_indices() {
        marks[ends[run] as usize / 64] |= 1 << (ends[run] % 64);
    }
    let mut carry = if bits.value(0) { u64::MAX } else { 0 };
    for word in marks {
        *word = carry ^ [1, 2, 4, 8, 16, 32].iter().fold(*word, |parity, shift| parity ^ parity << shift);
        carry = (*word as i64 >> 63) as u64;
    }
    BooleanBuffer::new(words.freeze().into_arrow(), 0, len)
}
