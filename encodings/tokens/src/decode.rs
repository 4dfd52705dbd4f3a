//! From rows to their codes, and from codes to bytes.

use std::ops::Range;

use vortex_array::{Array, BLOCK_ROWS, BufferMut, BytesBuilder, Result, Rows, ensure, vectorized};

use crate::{CODE_OFFSETS, CODES, Codebook, LENGTHS, MAX_TOKEN_LEN};

/// Up to this many scattered rows are expanded one by one, which spares reading their lengths.
const FEW_ROWS: usize = 32;
/// Scattered rows of more codes than this on average are each read as a range.
const MANY_CODES: usize = 64;

/// Appends `rows` of `this` to `out`.
pub fn decode(book: &dyn Codebook, this: &Array, rows: Rows, out: &mut BytesBuilder) -> Result<()> {
    let (offsets, available) = (this.child(CODE_OFFSETS), this.child(CODES).len());
    if let Rows::Range(start, end) = rows {
        let (start, end) = (offsets.index_at(start)?, offsets.index_at(end)?);
        ensure!(start <= end && end <= available, Corrupt, "codes {start}..{end} of {available}");
        return expand_all(book, this, rows, &[Rows::Range(start, end)], out);
    }
    let (starts, ends) = offsets.offset_pairs(rows)?;
    ensure!(
        vortex_array::simd::largest(&ends) <= available as u64,
        Corrupt,
        "a string ends past the last code"
    );
    let spans = starts.iter().zip(&*ends).map(|(&start, &end)| start as usize..end as usize);
    let count: usize = spans.clone().map(|span| span.len()).sum();
    if count > MANY_CODES * rows.len() {
        return expand_all(book, this, rows, &spans.map(Rows::from).collect::<Vec<_>>(), out);
    }
    let positions = positions(spans.clone(), count);
    if rows.len() > FEW_ROWS {
        return expand_all(book, this, rows, &[Rows::Indices(&positions)], out);
    }
    let mut codes = this.child(CODES).ints::<u16>(Rows::Indices(&positions))?;
    out.extend_with(rows.len(), count * MAX_TOKEN_LEN, |heap, row_ends| {
        let (mut done, mut len, mut escaped) = (0, 0, false);
        for (span, row_end) in spans.zip(row_ends) {
            len += book.expand(this, &mut codes[done..done + span.len()], &mut escaped, &mut heap[len..])?;
            ensure!(!escaped, Corrupt, "a string ends in an escape code");
            (done, *row_end) = (done + span.len(), len as u32);
        }
        Ok(())
    })
}

/// Each of the `count` positions that `spans` cover.
fn positions(spans: impl Iterator<Item = Range<usize>>, count: usize) -> BufferMut<usize> {
    let mut positions = BufferMut::scratch(count + 8);
    let (slots, mut done) = (&mut *positions, 0);
    vectorized!(for span in spans {
        // Writing eight at once, needed or not, keeps the loop's exit predictable.
        for step in (0..span.len()).step_by(8) {
            slots[done + step..][..8]
                .copy_from_slice(&std::array::from_fn::<_, 8, _>(|at| span.start + step + at));
        }
        done += span.len();
    });
    positions.truncate(count);
    positions
}

/// Expands the selected codes as one stream, and cuts it into `rows` by their lengths.
fn expand_all(
    book: &dyn Codebook,
    this: &Array,
    rows: Rows,
    selections: &[Rows],
    out: &mut BytesBuilder,
) -> Result<()> {
    let lengths = this.child(LENGTHS).ints::<u32>(rows)?;
    let total: u64 = vectorized!(lengths.iter().map(|&len| u64::from(len)).sum());
    let count: usize = selections.iter().map(|selection| selection.len()).sum();
    // A byte takes at most two codes, an escape and itself.
    let plausible =
        (count as u64).div_ceil(2) <= total && total.div_ceil(MAX_TOKEN_LEN as u64) <= count as u64;
    ensure!(plausible, Corrupt, "{count} codes cannot make strings of {total} bytes");

    out.extend_with(rows.len(), usize::try_from(total).unwrap_or(usize::MAX), |heap, row_ends| {
        let (mut codes, mut len, mut escaped) = (BufferMut::scratch(count.min(BLOCK_ROWS)), 0, false);
        for selection in selections {
            for block in selection.blocks() {
                let codes = &mut codes[..block.len()];
                this.child(CODES).decode_as(selection.part(block), codes)?;
                len += book.expand(this, codes, &mut escaped, &mut heap[len..])?;
            }
        }
        ensure!(
            len as u64 == total && !escaped,
            Corrupt,
            "codes make {len} bytes of strings that have {total}"
        );
        let mut end = 0;
        for (row_end, len) in row_ends.iter_mut().zip(&*lengths) {
            end += len;
            *row_end = end;
        }
        Ok(())
    })
}
