//! Patch positions as plain slices, for the hot loops.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u16x32};
use vortex_array::simd::{ascends, largest};
use vortex_array::{Result, ensure, vectorized};

/// The rows in a chunk. Patch indices count from the start of theirs.
pub const CHUNK: usize = 1024;

/// Which rows are patched, and by which patch. Rows past the end make its methods panic.
///
/// ```
/// use vortex_patched::PatchView;
///
/// // Row zero is position 10 of the first chunk, so the patch at position 3 is dead.
/// let view = PatchView::try_new(&[3, 12, 0], &[0, 2, 3], 10, 2000)?;
/// assert_eq!(view.search(1014), Some(2));
/// assert_eq!(view.live(0..2000), 1..3);
/// assert_eq!(view.iter(0..2000).collect::<Vec<_>>(), [(2, 1), (1014, 2)]);
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct PatchView<'a> {
    /// The indices of the patches from number `chunk_offsets[0]` on.
    indices: &'a [u16],
    chunk_offsets: &'a [u32],
    /// The position of row zero, counted from the first chunk here. It wraps if row zero comes before that.
    origin: usize,
}

impl<'a> PatchView<'a> {
    /// Checks the layout of `len` rows that start at position `offset` of the first chunk.
    pub fn try_new(indices: &'a [u16], chunk_offsets: &'a [u32], offset: usize, len: usize) -> Result<Self> {
        check_grid(offset, len, chunk_offsets.len())?;
        let indices = &indices[check_offsets(chunk_offsets, indices.len())?];
        check_indices(indices, chunk_offsets)?;
        Ok(Self::unchecked(indices, chunk_offsets, offset))
    }

    #[inline]
    pub(crate) fn unchecked(indices: &'a [u16], chunk_offsets: &'a [u32], origin: usize) -> Self {
        Self { indices, chunk_offsets, origin }
    }

    /// The number of the patch at `row`, if there is one.
    pub fn search(&self, row: usize) -> Option<usize> {
        dispatch!(Level::new(), simd => self.search_with(simd, row))
    }

    /// A binary search that stops at one vector of candidates, so that few of its branches depend on the data.
    #[inline(always)]
    pub(crate) fn search_with<S: Simd>(&self, simd: S, row: usize) -> Option<usize> {
        let position = row.wrapping_add(self.origin);
        let (chunk, index, skipped) =
            (position / CHUNK, (position % CHUNK) as u16, self.chunk_offsets[0] as usize);
        let ends = &self.chunk_offsets[chunk..chunk + 2];
        let (mut first, mut count) = (ends[0] as usize - skipped, (ends[1] - ends[0]) as usize);
        while count > 32 {
            let half = count / 2;
            first += std::hint::select_unpredictable(self.indices[first + half] <= index, half, 0);
            count -= half;
        }
        let found = match self.indices.get(first..first + 32) {
            Some(window) => {
                u16x32::from_slice(simd, window).simd_eq(index).to_bitmask().trailing_zeros() as usize
            }
            None => self.indices[first..].iter().position(|&other| other == index)?,
        };
        (found < count).then_some(skipped + first + found)
    }

    /// The number of the first patch at or after `row`, which may be the end of the rows.
    #[inline]
    fn first_from(&self, row: usize) -> usize {
        let position = row.wrapping_add(self.origin);
        if position.is_multiple_of(CHUNK) {
            return self.chunk_offsets[position / CHUNK] as usize;
        }
        let offset = |chunk: usize| self.chunk_offsets[chunk] as usize;
        let (skipped, first, end) = (offset(0), offset(position / CHUNK), offset(position / CHUNK + 1));
        first
            + self.indices[first - skipped..end - skipped]
                .partition_point(|&index| usize::from(index) < position % CHUNK)
    }

    /// The numbers of the patches within `rows`.
    #[inline]
    pub fn live(&self, rows: Range<usize>) -> Range<usize> {
        self.first_from(rows.start)..self.first_from(rows.end)
    }

    /// The row and the number of each patch within `rows`, in row order.
    pub fn iter(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, usize)> + use<'a> {
        let (Self { indices, chunk_offsets, origin }, mut chunk) =
            (*self, rows.start.wrapping_add(self.origin) / CHUNK);
        self.live(rows).map(move |patch| {
            while chunk_offsets[chunk + 1] as usize <= patch {
                chunk += 1;
            }
            let index = indices[patch - chunk_offsets[0] as usize];
            ((chunk * CHUNK + usize::from(index)).wrapping_sub(origin), patch)
        })
    }
}

pub(crate) fn check_grid(offset: usize, len: usize, chunk_offsets: usize) -> Result<()> {
    ensure!(offset < CHUNK, Corrupt, "offset {offset} is not below {CHUNK}");
    let needed = offset.saturating_add(len).div_ceil(CHUNK) + 1;
    ensure!(chunk_offsets == needed, Corrupt, "{chunk_offsets} chunk offsets where {needed} belong");
    Ok(())
}

/// Checks the offsets of some chunks, and returns the numbers of the patches that they own.
pub(crate) fn check_offsets(chunk_offsets: &[u32], patches: usize) -> Result<Range<usize>> {
    ensure!(ascends(chunk_offsets), Corrupt, "chunk offsets decrease");
    let owned = chunk_offsets[0] as usize..chunk_offsets[chunk_offsets.len() - 1] as usize;
    ensure!(owned.end <= patches, Corrupt, "chunk offset {} is past the {patches} patches", owned.end);
    let crowded = chunk_offsets.windows(2).any(|pair| (pair[1] - pair[0]) as usize > CHUNK);
    ensure!(!crowded, Corrupt, "a chunk has more than {CHUNK} patches");
    Ok(owned)
}

/// Checks the indices that the chunks own.
pub(crate) fn check_indices(indices: &[u16], chunk_offsets: &[u32]) -> Result<()> {
    let largest = usize::from(largest(indices));
    ensure!(largest < CHUNK, Corrupt, "patch index {largest} is not below {CHUNK}");
    // Every place where the indices fail to rise must be the start of a chunk.
    let later = indices.get(1..).unwrap_or_default();
    let falls: u32 = vectorized!(indices.iter().zip(later).map(|(a, b)| u32::from(a >= b)).sum());
    let falls_at_start = |pair: &&[u32]| {
        let start = (pair[0] - chunk_offsets[0]) as usize;
        pair[0] < pair[1] && start > 0 && indices[start - 1] >= indices[start]
    };
    let excused = chunk_offsets.windows(2).filter(falls_at_start).count();
    ensure!(falls as usize == excused, Corrupt, "patch indices do not increase strictly within a chunk");
    Ok(())
}
