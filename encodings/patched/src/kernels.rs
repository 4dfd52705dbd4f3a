//! Each kernel lets the inner array answer, then corrects the patched rows.

use std::ops::Range;

use bytemuck::Pod;
use vortex_array::{
    Array, BooleanBuffer, BufferMut, BytesBuilder, Out, Result, Rows, select_bits, vectorized,
};

use crate::{PatchView, Patched};

/// The patched rows of a selection.
#[derive(Default)]
pub(crate) struct Hits {
    /// Their positions in the selection, increasing.
    pub positions: BufferMut<usize>,
    /// Their patches' numbers, if the selection is a range.
    consecutive: Option<Range<usize>>,
    scattered: BufferMut<usize>,
}

impl Hits {
    pub fn patches(&self) -> Rows<'_> {
        self.consecutive.clone().map_or(Rows::Indices(&self.scattered), Rows::from)
    }

    fn add_range(&mut self, view: PatchView, rows: Range<usize>) {
        let live = view.live(rows.clone());
        let positions = self.positions.grow(live.len());
        vectorized!(for (base, patches, indices) in view.chunks(rows.clone()) {
            for (position, &index) in positions[patches.start - live.start..].iter_mut().zip(indices) {
                *position = base.wrapping_sub(rows.start).wrapping_add(index.into());
            }
        });
        self.consecutive = Some(live);
    }

    #[inline]
    fn add_indices(&mut self, view: PatchView, rows: &[usize], first_position: usize) {
        for (position, &row) in (first_position..).zip(rows) {
            if let Some(patch) = view.search(row) {
                self.positions.push(position);
                self.scattered.push(patch);
            }
        }
    }
}

#[inline]
pub(crate) fn hits(patched: &Patched, rows: Rows) -> Result<Hits> {
    let (Patched { table, origin, .. }, mut hits) = (patched, Hits::default());
    match (table.whole_if_worthwhile(rows)?, rows) {
        (Some(whole), Rows::Range(start, end)) => hits.add_range(whole.view(*origin), start..end),
        (Some(whole), Rows::Indices(rows)) => hits.add_indices(whole.view(*origin), rows, 0),
        (None, Rows::Range(start, end)) => {
            hits.add_range(table.window(origin + start..origin + end)?.view(*origin), start..end);
        }
        (None, Rows::Indices(rows)) => {
            for (position, &row) in rows.iter().enumerate() {
                hits.add_indices(
                    table.window(origin + row..origin + row + 1)?.view(*origin),
                    &[row],
                    position,
                );
            }
        }
    }
    Ok(hits)
}

pub(crate) fn decode_fixed<T: Pod>(patched: &Patched, this: &Array, rows: Rows, out: &mut [T]) -> Result<()> {
    let values = this.child(Patched::VALUES);
    this.child(Patched::INNER).decode(rows, (&mut *out).into())?;
    if let Rows::Range(start, end) = rows
        && rows.len() >= crate::CHUNK
        && let Some(whole) = patched.table.whole_if_worthwhile(rows)?
    {
        let (first, values) = patched.table.values::<T>(values)?;
        for (base, patches, indices) in whole.view(patched.origin).chunks(start..end) {
            for (&index, &value) in indices.iter().zip(&values[patches.start - first..]) {
                out[base.wrapping_sub(start).wrapping_add(index.into())] = value;
            }
        }
        return Ok(());
    }
    let hits = hits(patched, rows)?;
    if !hits.positions.is_empty() {
        let mut decoded = BufferMut::<T>::scratch(hits.positions.len());
        values.decode_into(hits.patches(), &mut decoded)?;
        hits.positions.iter().zip(&*decoded).for_each(|(&position, &value)| out[position] = value);
    }
    Ok(())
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
    let (bits, hits) = (bits_of(this.child(Patched::INNER), rows)?, hits(patched, rows)?);
    if hits.positions.is_empty() {
        return Ok(bits);
    }
    let corrections = bits_of(this.child(Patched::VALUES), hits.patches())?;
    let mut corrected = BufferMut::from(&bits.sliced()[..rows.len().div_ceil(8)]);
    let bytes = &mut *corrected;
    for (positions, mut word) in hits.positions.chunks(64).zip(corrections.bit_chunks().iter_padded()) {
        for position in positions {
            let byte = &mut bytes[position / 8];
            *byte = *byte & !(1 << (position % 8)) | (word as u8 & 1) << (position % 8);
            word >>= 1;
        }
    }
    Ok(BooleanBuffer::new(corrected.freeze().into_arrow(), 0, rows.len()))
}

pub(crate) fn decode_bytes(
    patched: &Patched,
    this: &Array,
    rows: Rows,
    out: &mut BytesBuilder,
) -> Result<()> {
    let (inner, hits) = (this.child(Patched::INNER), hits(patched, rows)?);
    if hits.positions.is_empty() {
        return inner.decode(rows, Out::Bytes(out));
    }
    let mut both = BytesBuilder::with_capacity(rows.len() + hits.positions.len(), 0);
    inner.decode(rows, Out::Bytes(&mut both))?;
    this.child(Patched::VALUES).decode(hits.patches(), Out::Bytes(&mut both))?;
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
        for (value, &position) in (rows.len()..).zip(&*hits.positions) {
            copy(next..position);
            copy(value..value + 1);
            next = position + 1;
        }
        copy(next..rows.len());
        Ok(())
    })
}

pub(crate) fn decode_nested(patched: &Patched, this: &Array, rows: Rows, out: Out) -> Result<()> {
    let (mut order, hits) = (BufferMut::<usize>::try_scratch(rows.len())?, hits(patched, rows)?);
    order.iter_mut().enumerate().for_each(|(position, source)| *source = position);
    (rows.len()..).zip(&*hits.positions).for_each(|(value, &position)| order[position] = value);
    let parts =
        vec![this.child(Patched::INNER).select(rows)?, this.child(Patched::VALUES).select(hits.patches())?];
    Array::chunked(this.dtype(), parts)?.decode_level()?.decode(Rows::Indices(&order), out)
}
