//! Each kernel lets the inner array answer, then corrects the patched rows.

use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::{Level, dispatch};
use vortex_array::{
    Array, BooleanBuffer, BufferMut, BytesBuilder, Out, Result, Rows, ensure, select_bits, vectorized,
};

use crate::{CHUNK, PatchView, Patched};

/// The patched rows of a selection.
#[derive(Clone, Copy)]
pub(crate) struct Hits<'a> {
    /// Their positions in the selection, increasing, each plus `base` (wrapping).
    shifted: &'a [u32],
    base: u32,
    /// Their patches' numbers.
    pub patches: Rows<'a>,
}

impl Hits<'_> {
    #[inline(always)]
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.shifted.iter().map(|position| position.wrapping_sub(self.base) as usize)
    }
}

/// Calls `work` with the patched rows among `rows`.
#[inline]
pub(crate) fn with_hits<R>(patched: &Patched, rows: Rows, work: impl FnOnce(Hits) -> Result<R>) -> Result<R> {
    ensure!(u32::try_from(rows.len()).is_ok(), TooLarge, "{} rows are too many at once", rows.len());
    let (whole, origin) = (patched.table.whole_if_worthwhile(rows)?, patched.origin);
    let (part, found);
    work(match rows {
        Rows::Range(start, end) => {
            let window = match whole {
                Some(whole) => whole,
                None => {
                    part = patched.table.window(origin + start..origin + end)?;
                    &part
                }
            };
            let live = window.view(origin).live(start..end);
            Hits {
                shifted: window.positions(live.clone()),
                base: (origin + start) as u32,
                patches: live.into(),
            }
        }
        Rows::Indices(rows) => {
            found = search(patched, whole.map(|whole| whole.view(origin)), rows)?;
            Hits { shifted: &found.0, base: 0, patches: Rows::Indices(&found.1) }
        }
    })
}

/// The positions of the patched `rows`, and their patches. Searches `whole`, or else loads each row's chunk.
fn search(
    patched: &Patched,
    whole: Option<PatchView>,
    rows: &[usize],
) -> Result<(BufferMut<u32>, BufferMut<usize>)> {
    let Patched { table, origin, .. } = patched;
    let (mut positions, mut patches) = (BufferMut::scratch(rows.len()), BufferMut::scratch(rows.len()));
    let (position_slots, patch_slots) = (&mut positions[..rows.len()], &mut patches[..rows.len()]);
    let mut count = 0;
    let mut record = |position: usize, found: Option<usize>| {
        if let Some(patch) = found {
            (position_slots[count], patch_slots[count]) = (position as u32, patch);
            count += 1;
        }
    };
    match whole {
        Some(view) => dispatch!(Level::new(), simd => {
            // A copy of its own, which the stores cannot alias, stays in registers.
            let view = { view };
            for (position, &row) in rows.iter().enumerate() {
                record(position, view.search_with(simd, row));
            }
        }),
        None => {
            for (position, &row) in rows.iter().enumerate() {
                record(position, table.window(origin + row..origin + row + 1)?.view(*origin).search(row));
            }
        }
    }
    positions.truncate(count);
    patches.truncate(count);
    Ok((positions, patches))
}

pub(crate) fn decode_fixed<T: Pod>(patched: &Patched, rows: Rows, out: &mut [T]) -> Result<()> {
    /// Rows are patched while this much output is still in the cache.
    const STRETCH_BYTES: usize = 128 << 10;
    let stretch = STRETCH_BYTES / size_of::<T>();
    if out.len() <= stretch {
        return decode_stretch(patched, rows, out);
    }
    (0..)
        .step_by(stretch)
        .zip(out.chunks_mut(stretch))
        .try_for_each(|(start, out)| decode_stretch(patched, rows.part(start..start + out.len()), out))
}

fn decode_stretch<T: Pod>(patched: &Patched, rows: Rows, out: &mut [T]) -> Result<()> {
    let [inner, _, values, _] = patched.children();
    if let (Rows::Indices(&[row]), Some(whole)) = (rows, patched.table.loaded()) {
        return match whole.view(patched.origin).search(row) {
            Some(patch) => values.decode(Rows::Indices(&[patch]), out.into()),
            None => inner.decode(rows, out.into()),
        };
    }
    with_hits(patched, rows, |hits| {
        let mut decoded;
        let values = match hits.patches {
            patches if patches.is_empty() => return inner.decode(rows, out.into()),
            // A scan will want every value, and they are cheaper to decode together.
            Rows::Range(start, end) if rows.len() >= CHUNK && patched.table.loaded().is_some() => {
                patched.table.values::<T>(start..end)?
            }
            patches => {
                decoded = BufferMut::<T>::scratch(patches.len());
                values.decode_into(patches, &mut decoded)?;
                &decoded
            }
        };
        inner.decode(rows, (&mut *out).into())?;
        hits.positions().zip(values).for_each(|(position, &value)| out[position] = value);
        Ok(())
    })
}

/// One bit a row, which `bits_of` gives for rows of the inner array and for patch values.
pub(crate) fn patch_bits(
    patched: &Patched,
    this: &Array,
    rows: Rows,
    bits_of: &dyn Fn(&Array, Rows) -> Result<BooleanBuffer>,
) -> Result<BooleanBuffer> {
    // For the survivors of a mild filter, answering their whole span beats a search for each.
    if let Rows::Indices([_, _, ..]) = rows
        && let span = rows.span()
        && span.len() <= 16 * rows.len()
    {
        let bits = patch_bits(patched, this, span.clone().into(), bits_of)?;
        return Ok(rows.shifted(-(span.start as isize), |rows| select_bits(&bits, rows)));
    }
    let bits = bits_of(this.child(Patched::INNER), rows)?;
    with_hits(patched, rows, |hits| {
        if hits.patches.is_empty() {
            return Ok(bits);
        }
        let corrections = bits_of(this.child(Patched::VALUES), hits.patches)?;
        let mut corrected = BufferMut::from(&bits.sliced()[..rows.len().div_ceil(8)]);
        let bytes = &mut *corrected;
        // Patches mostly agree, being outliers or the valid rows: give all the common answer, then flip the rest.
        let mostly_set = 2 * corrections.count_set_bits() > corrections.len();
        match mostly_set {
            true => vectorized!(hits.positions().for_each(|at| bytes[at / 8] |= (1u32 << (at % 8)) as u8)),
            false => vectorized!(hits.positions().for_each(|at| bytes[at / 8] &= !(1u32 << (at % 8)) as u8)),
        }
        for patch in if mostly_set { !&corrections } else { corrections }.set_indices() {
            let at = hits.shifted[patch].wrapping_sub(hits.base) as usize;
            bytes[at / 8] ^= 1 << (at % 8);
        }
        Ok(BooleanBuffer::new(corrected.freeze().into_arrow(), 0, rows.len()))
    })
}

pub(crate) fn decode_bytes(this: &Array, rows: Rows, hits: Hits, out: &mut BytesBuilder) -> Result<()> {
    let inner = this.child(Patched::INNER);
    if hits.patches.is_empty() {
        return inner.decode(rows, Out::Bytes(out));
    }
    let mut both = BytesBuilder::with_capacity(rows.len() + hits.patches.len(), 0);
    inner.decode(rows, Out::Bytes(&mut both))?;
    if both.heap_len() == 0 {
        // Only the patches have bytes, so those can go straight to their place.
        this.child(Patched::VALUES).decode(hits.patches, Out::Bytes(out))?;
        out.spread(hits.patches.len(), hits.positions(), rows.len());
        return Ok(());
    }
    this.child(Patched::VALUES).decode(hits.patches, Out::Bytes(&mut both))?;
    let (offsets, source) = both.parts();
    out.extend_with(rows.len(), source.len(), |heap, ends| {
        let (mut row, mut written) = (0, 0);
        let mut copy = |run: Range<usize>| {
            let (from, to) = (offsets[run.start], offsets[run.end]);
            if from < to {
                heap[written as usize..][..(to - from) as usize]
                    .copy_from_slice(&source[from as usize..to as usize]);
            }
            for (end, offset) in ends[row..].iter_mut().zip(&offsets[run.start + 1..=run.end]) {
                *end = offset - from + written;
            }
            (row, written) = (row + run.len(), written + (to - from));
        };
        let mut next = 0;
        for (value, position) in (rows.len()..).zip(hits.positions()) {
            copy(next..position);
            copy(value..value + 1);
            next = position + 1;
        }
        copy(next..rows.len());
        Ok(())
    })
}

pub(crate) fn decode_nested(this: &Array, rows: Rows, hits: Hits, out: Out) -> Result<()> {
    let mut order = BufferMut::<usize>::try_scratch(rows.len())?;
    order.iter_mut().enumerate().for_each(|(position, source)| *source = position);
    (rows.len()..).zip(hits.positions()).for_each(|(value, position)| order[position] = value);
    let parts =
        vec![this.child(Patched::INNER).select(rows)?, this.child(Patched::VALUES).select(hits.patches)?];
    Array::chunked(this.dtype(), parts)?.decode_level()?.decode(Rows::Indices(&order), out)
}
