//! Whole row numbers, seen as chunk-local indices and chunk offsets without being read.

use vortex_array::{Array, Encoding, Out, PType, Result, Rows, ensure, vectorized};

use crate::CHUNK;

/// The position in its chunk of each row number of its one child.
#[derive(Debug)]
pub(crate) struct LocalIndices {
    pub first_row: usize,
    /// The number of rows of the array that is patched.
    pub len: usize,
}

/// How many row numbers come before each chunk. The numbers are a child of the sibling [`LocalIndices`],
/// where their bytes are counted.
#[derive(Debug)]
struct ChunkOffsets {
    rows: Array,
    first_row: usize,
    len: usize,
}

/// The patch indices and the chunk offsets for `rows` of an array of `len` that starts at `first_row`.
pub(crate) fn split(rows: Array, first_row: usize, len: usize) -> Result<(Array, Array)> {
    let is_unsigned = rows.dtype().ptype().is_some_and(PType::is_unsigned) && !rows.dtype().is_nullable();
    ensure!(is_unsigned, Corrupt, "patched rows are {}, not unsigned integers", rows.dtype());
    ensure!(rows.len() <= len, Corrupt, "{} patches for {len} rows", rows.len());
    let indices = Array::new(
        LocalIndices { first_row, len },
        PType::U16.into(),
        rows.len(),
        vec![rows.clone()],
        vec![],
    );
    let chunk_offsets = ChunkOffsets { rows, first_row, len };
    Ok((indices, Array::new(chunk_offsets, PType::U32.into(), len.div_ceil(CHUNK) + 1, vec![], vec![])))
}

impl Encoding for LocalIndices {
    fn name(&self) -> &'static str {
        "local_indices"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        let (out, first_row) = (out.fixed::<u16>()?, self.first_row as u16);
        this.child(0).decode_as(rows, out)?;
        vectorized!(out.iter_mut().for_each(|index| *index = index.wrapping_sub(first_row) % CHUNK as u16));
        Ok(())
    }
}

impl ChunkOffsets {
    /// Searches outwards from where an even spread would put the answer, which touches few pages.
    fn patches_before(&self, chunk: usize) -> Result<usize> {
        let (count, row) = (self.rows.len(), chunk * CHUNK);
        if row == 0 || row >= self.len {
            return Ok(if row == 0 { 0 } else { count });
        }
        let (mut low, mut high, mut stride) = (0, count, 16);
        let mut probe = (count as u128 * row as u128 / self.len as u128) as usize;
        while low < high {
            if self.rows.index_at(probe)? < self.first_row + row {
                low = probe + 1;
                probe = (low + stride).min(low.midpoint(high));
            } else {
                high = probe;
                probe = high.saturating_sub(stride).max(low.midpoint(high));
            }
            stride = count.min(2 * stride);
        }
        Ok(low)
    }

    /// Fills in the offsets from chunk `first` on, checking the row numbers that lie between them.
    fn count(&self, first: usize, out: &mut [u32]) -> Result<()> {
        let last = first + out.len() - 1;
        let (start, end) = (self.patches_before(first)?, self.patches_before(last)?);
        ensure!(start <= end, Corrupt, "patched rows do not increase strictly");
        let (lowest, limit) =
            ((self.first_row + first * CHUNK) as u64, (self.first_row + self.len.min(last * CHUNK)) as u64);
        let mut least = lowest;
        out.fill(start as u32);
        for block in Rows::Range(start, end).blocks() {
            let rows = self.rows.ints::<u64>(Rows::Range(start + block.start, start + block.end))?;
            let rows = &*rows;
            let increase = vectorized!(rows.iter().zip(&rows[1..]).fold(true, |all, (a, b)| all & (a < b)));
            ensure!(increase, Corrupt, "patched rows do not increase strictly");
            let greatest = rows[rows.len() - 1];
            ensure!(
                least <= rows[0] && greatest < limit,
                Corrupt,
                "a patched row is out of order or out of bounds"
            );
            least = greatest + 1;
            let chunk_of = |row: u64| (row - lowest) as usize / CHUNK;
            for chunk in chunk_of(rows[0])..=chunk_of(greatest) {
                let next_chunk = lowest + ((chunk + 1) * CHUNK) as u64;
                out[chunk + 1] = (start + block.start + rows.partition_point(|&row| row < next_chunk)) as u32;
            }
        }
        (1..out.len()).for_each(|chunk| out[chunk] = out[chunk].max(out[chunk - 1]));
        Ok(())
    }
}

impl Encoding for ChunkOffsets {
    fn name(&self) -> &'static str {
        "chunk_offsets"
    }

    fn decode(&self, _: &Array, chunks: Rows, out: Out) -> Result<()> {
        let out = out.fixed::<u32>()?;
        match chunks {
            Rows::Range(first, _) => self.count(first, out),
            Rows::Indices(chunks) => {
                chunks.iter().zip(out.chunks_mut(1)).try_for_each(|(&chunk, out)| self.count(chunk, out))
            }
        }
    }
}
