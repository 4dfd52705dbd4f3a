//! Loading and checking patch positions on first use.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytemuck::Pod;
use vortex_array::scheme::cached;
use vortex_array::{Array, Result, Rows, Values};

use crate::view::{check_indices, check_offsets};
use crate::{CHUNK, PatchView};

/// Loading one chunk on its own takes about as long as loading this many patches together.
const PATCHES_PER_LOOKUP: usize = 1024;

/// The patch children of an array before any slicing, and their decoded forms, which slices share.
#[derive(Debug)]
pub(crate) struct Table {
    indices: Array,
    chunk_offsets: Array,
    whole: OnceLock<Window>,
    values: OnceLock<Values<u8>>,
    /// The cost so far, in patches, of loading chunks on their own.
    spent: AtomicUsize,
}

/// The checked positions of the patches of some consecutive chunks.
#[derive(Debug)]
pub(crate) struct Window {
    first_chunk: usize,
    chunk_offsets: Values<u32>,
    indices: Values<u16>,
}

impl Window {
    /// The view of an array whose row zero is at `origin` of the table's grid.
    #[inline]
    pub fn view(&self, origin: usize) -> PatchView<'_> {
        PatchView::unchecked(
            &self.indices,
            &self.chunk_offsets,
            origin.wrapping_sub(self.first_chunk * CHUNK),
        )
    }
}

impl Table {
    pub fn new(indices: Array, chunk_offsets: Array) -> Self {
        Self { indices, chunk_offsets, whole: OnceLock::new(), values: OnceLock::new(), spent: 0.into() }
    }

    /// Loads the chunks that hold `positions` of the grid.
    pub fn window(&self, positions: Range<usize>) -> Result<Window> {
        let first_chunk = positions.start / CHUNK;
        let chunk_offsets =
            self.chunk_offsets.slice(first_chunk..positions.end.div_ceil(CHUNK) + 1)?.values()?;
        let indices = self.indices.slice(check_offsets(&chunk_offsets, self.indices.len())?)?.values()?;
        check_indices(&indices, &chunk_offsets)?;
        Ok(Window { first_chunk, chunk_offsets, indices })
    }

    /// Every chunk.
    #[inline]
    pub fn whole(&self) -> Result<&Window> {
        cached(&self.whole, || self.window(0..(self.chunk_offsets.len() - 1) * CHUNK))
    }

    /// Every chunk, once loading them one by one has cost as much. So a point read in a file fetches
    /// little, and a count that a file claims is never allocated before work in proportion is asked for.
    #[inline]
    pub fn whole_if_worthwhile(&self, rows: Rows) -> Result<Option<&Window>> {
        if self.whole.get().is_none() {
            let cost = match rows {
                Rows::Range(..) => PATCHES_PER_LOOKUP + 16 * rows.len(),
                Rows::Indices(_) => PATCHES_PER_LOOKUP * rows.len(),
            };
            if self.spent.fetch_add(cost, Ordering::Relaxed) + cost
                < self.indices.len() + self.chunk_offsets.len()
            {
                return Ok(None);
            }
        }
        self.whole().map(Some)
    }

    /// The number of the first patch that a chunk owns, and the fixed-width `values` from there on.
    #[inline]
    pub fn values<T: Pod>(&self, values: &Array) -> Result<(usize, &[T])> {
        let whole = self.whole()?;
        let first = whole.chunk_offsets[0] as usize;
        let bytes = cached(&self.values, || {
            Values::from_arrow(values.slice(first..first + whole.indices.len())?.values::<T>()?.into_arrow())
        })?;
        Ok((first, if bytes.is_empty() { &[] } else { bytemuck::cast_slice(bytes) }))
    }
}
