//! Rows laid over blocks of 1024, where row zero may lie inside the first block.

use std::ops::Range;

use vortex_array::efficiency::Reach;
use vortex_array::wire::Varints;
use vortex_array::{BooleanBuffer, BufferMut, Result, Rows, ensure};
use vortex_fastlanes_kernels::{BLOCK, FEW};

/// The position of row zero in its block, from a node's metadata.
pub fn read_offset(meta: &Varints, tag: usize) -> Result<usize> {
    ensure!(meta.get(tag) < BLOCK as u64, Corrupt, "offset {} is not below {BLOCK}", meta.get(tag));
    meta.size(tag)
}

/// The blocks that hold `rows`.
pub fn blocks(offset: usize, rows: Range<usize>) -> Range<usize> {
    (offset + rows.start) / BLOCK..(offset + rows.end).div_ceil(BLOCK)
}

/// Splits `rows` where they move to another block. Gives each part's block, and its positions in `rows`.
pub fn pieces(offset: usize, rows: Rows) -> impl Iterator<Item = (usize, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (start, block) = (done, (offset + (done < rows.len()).then(|| rows.get(done))?) / BLOCK);
        done = match rows {
            Rows::Range(first, _) => rows.len().min((block + 1) * BLOCK - offset - first),
            Rows::Indices(rows) => {
                start + rows[start..].iter().take_while(|&row| (offset + row) / BLOCK == block).count()
            }
        };
        Some((block, start..done))
    })
}

/// The bits of `rows`, given a way to fill in the bits of the whole blocks that hold them.
pub fn block_bits(
    offset: usize,
    rows: Range<usize>,
    fill: impl FnOnce(Range<usize>, &mut [u64]) -> Result<()>,
) -> Result<BooleanBuffer> {
    let blocks = blocks(offset, rows.clone());
    let mut words = BufferMut::try_scratch(blocks.len() * BLOCK / 64)?;
    fill(blocks, &mut words)?;
    Ok(BooleanBuffer::new(words.freeze().into_arrow(), (offset + rows.start) % BLOCK, rows.len()))
}

/// The first block that `rows` enter, and about how often they enter one.
pub fn visits(offset: usize, rows: &Reach) -> (usize, usize) {
    ((offset + rows.get(0)) / BLOCK, rows.visits(|row| (offset + row) / BLOCK))
}

/// The values that are unpacked for `rows` of a node of `len`: whole blocks, unless few of a block are wanted.
/// The padding after a longer range that reaches the node's end is left out, so that a whole array counts as its rows.
pub fn unpacked(offset: usize, len: usize, rows: &Reach) -> usize {
    let Some(Range { start, end }) = rows.range() else { return rows.len() };
    let each = rows.read_len();
    if each <= FEW {
        return rows.len();
    }
    let head = ((offset + start).wrapping_neg() % BLOCK).min(rows.len());
    let tail = if end == len && rows.len() > BLOCK { 0 } else { (rows.len() - head) % BLOCK };
    let wasted = |part: usize| if part <= FEW { 0 } else { BLOCK - part };
    // Both sides of a cut unpack its block. The first few cuts stand for all.
    let places = (1..=rows.cuts().min(16)).map(|cut| (offset + start + cut * each) % BLOCK);
    let twice = places.filter(|place| (FEW..BLOCK - FEW).contains(place)).count();
    rows.len() + wasted(head) + wasted(tail) + twice * BLOCK * rows.cuts() / rows.cuts().clamp(1, 16)
}

/// The bits needed for numbers up to `largest`.
pub fn bit_width(largest: i128) -> usize {
    (i128::BITS - largest.leading_zeros()) as usize
}
