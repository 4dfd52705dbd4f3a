//! What a read of coded strings costs, and the children of some of their rows.

use std::ops::Range;

use vortex_array::efficiency::{Content, Parts, Reach, Tally};
use vortex_array::{Array, BufferMut, Result, Rows, ensure};

use crate::{CODE_OFFSETS, CODES, LENGTHS, MAX_TOKEN_LEN};

/// The bytes of a [`crate::Table`] for each token.
pub const TABLE_BYTES_PER_TOKEN: usize = MAX_TOKEN_LEN + 1;

/// [`vortex_array::Encoding::work`] of a coded node.
pub fn work(this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
    let [codes, offsets, lengths] = [CODES, CODE_OFFSETS, LENGTHS].map(|child| this.child(child));
    let reached = Tally::owned_items(offsets, rows, codes.len())?;
    tally.visit(codes, &reached)?;
    tally.visit(lengths, rows)?;
    if rows.range().is_none() {
        tally.offsets(offsets, rows)?;
    }
    // The number of codes is known, and their mean length varies far less than that of the strings.
    let sample = Tally::sample(offsets, this.len(), &Tally::sample(lengths, this.len(), rows)?.into())?;
    let (starts, ends) = offsets.offset_pairs(Rows::Indices(&sample))?;
    let sampled_codes: f64 = starts.iter().zip(&*ends).map(|(start, end)| (end - start) as f64).sum();
    let sampled_bytes: f64 =
        lengths.ints::<u32>(Rows::Indices(&sample))?.iter().copied().map(f64::from).sum();
    let per_code = if sampled_codes > 0.0 { sampled_bytes / sampled_codes } else { 1.0 };
    Ok(Content::of(per_code.min(MAX_TOKEN_LEN as f64) * reached.len() as f64))
}

/// The first three children for just `rows`, each passed through `parts`.
pub fn rebuild(this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Vec<Array>> {
    let mut offsets = this.child(CODE_OFFSETS).slice(rows.start..rows.end + 1)?;
    let (first, end) = (offsets.index_at(0)?, offsets.index_at(rows.len())?);
    ensure!(first <= end && end <= this.child(CODES).len(), Corrupt, "a string ends past the last code");
    if first > 0 {
        let stored = offsets.ints::<u64>(offsets.all())?;
        let rebased: BufferMut<u64> = stored.iter().map(|offset| offset.wrapping_sub(first as u64)).collect();
        offsets = Array::from(rebased).narrowed()?;
    }
    Ok(vec![
        parts.rows(this.child(CODES), first..end)?,
        parts.child(&offsets)?,
        parts.rows(this.child(LENGTHS), rows)?,
    ])
}
