//! Loading and checking patch positions on first use.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytemuck::Pod;
use vortex_array::efficiency::Kept;
use vortex_array::scheme::cached;
use vortex_array::{Array, BufferMut, Result, Rows, Values, vectorized};

use crate::view::{check_indices, check_offsets};
use crate::{CHUNK, PatchView, Patched};

/// Loading one chunk on its own takes about as long as loading this many patches together.
const PATCHES_PER_LOOKUP: usize = 1024;

/// An array before any slicing, and the decoded forms of its patches, which its slices share.
#[derive(Debug)]
pub(crate) struct Table {
    pub children: [Array; 4],
    /// The position of row zero in the first chunk.
    pub offset: usize,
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
    positions: OnceLock<Values<u32>>,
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

    /// The low bits of the positions in the grid of some patches, so that one loop crosses chunks.
    #[inline]
    pub fn positions(&self, patches: Range<usize>) -> &[u32] {
        &self.positions.get_or_init(|| self.find_positions())[self.relative(patches)]
    }

    fn find_positions(&self) -> Values<u32> {
        let (indices, mut found) = (&*self.indices, BufferMut::scratch(self.indices.len()));
        let positions = &mut *found;
        vectorized!(for (chunk, ends) in (self.first_chunk..).zip(self.chunk_offsets.windows(2)) {
            let patches = self.relative(ends[0] as usize..ends[1] as usize);
            for (position, &index) in positions[patches.clone()].iter_mut().zip(&indices[patches]) {
                *position = (chunk * CHUNK) as u32 + u32::from(index);
            }
        });
        found.freeze()
    }

    /// Patch numbers, counted from the first that is loaded here.
    #[inline(always)]
    fn relative(&self, patches: Range<usize>) -> Range<usize> {
        let skipped = self.chunk_offsets[0] as usize;
        patches.start - skipped..patches.end - skipped
    }
}

impl Table {
    pub fn new(children: [Array; 4], offset: usize) -> Self {
        Self { children, offset, whole: OnceLock::new(), values: OnceLock::new(), spent: 0.into() }
    }

    /// Counts the whole children, which a slice keeps alive too, and the decoded forms.
    pub fn keeps(&self, kept: &mut Kept) {
        self.children.iter().for_each(|child| kept.array(child));
        let decoded = |child: &Array| if child.is_plain() { 0 } else { child.len() * child.dtype().width() };
        let (window, positions) =
            (decoded(self.indices()) + decoded(self.chunk_offsets()), 4 * self.indices().len());
        let has_positions = self.whole.get().is_none_or(|whole| whole.positions.get().is_some());
        kept.table(&self.whole, window + if has_positions { positions } else { 0 });
        kept.table(&self.values, decoded(&self.children[Patched::VALUES]));
    }

    fn indices(&self) -> &Array {
        &self.children[Patched::INDICES]
    }

    fn chunk_offsets(&self) -> &Array {
        &self.children[Patched::CHUNK_OFFSETS]
    }

    /// Loads the chunks that hold `positions` of the grid.
    pub fn window(&self, positions: Range<usize>) -> Result<Window> {
        let first_chunk = positions.start / CHUNK;
        let chunk_offsets =
            self.chunk_offsets().slice(first_chunk..positions.end.div_ceil(CHUNK) + 1)?.values()?;
        let indices = self.indices().slice(check_offsets(&chunk_offsets, self.indices().len())?)?.values()?;
        check_indices(&indices, &chunk_offsets)?;
        Ok(Window { first_chunk, chunk_offsets, indices, positions: OnceLock::new() })
    }

    /// Every chunk.
    #[inline]
    pub fn whole(&self) -> Result<&Window> {
        cached(&self.whole, || self.window(0..(self.chunk_offsets().len() - 1) * CHUNK))
    }

    /// Every chunk, if they are loaded already.
    #[inline]
    pub fn loaded(&self) -> Option<&Window> {
        self.whole.get()
    }

    /// Every chunk, once loading them one by one has cost as much. So a point read in a file fetches
    /// little, and a count that a file claims is never allocated before work in proportion is asked for.
    #[inline]
    pub fn whole_if_worthwhile(&self, rows: Rows) -> Result<Option<&Window>> {
        if self.whole.get().is_none() {
            let cost = match rows {
                Rows::Range(..) if rows.len() < CHUNK => PATCHES_PER_LOOKUP,
                Rows::Range(..) => PATCHES_PER_LOOKUP + 16 * rows.len(),
                Rows::Indices(_) => PATCHES_PER_LOOKUP * rows.len(),
            };
            if self.spent.fetch_add(cost, Ordering::Relaxed) + cost
                < self.indices().len() + self.chunk_offsets().len()
            {
                return Ok(None);
            }
        }
        self.whole().map(Some)
    }

    /// The fixed-width values of some patches, decoding those of every chunk on first use.
    #[inline]
    pub fn values<T: Pod>(&self, patches: Range<usize>) -> Result<&[T]> {
        let whole = self.whole()?;
        let bytes = cached(&self.values, || {
            let first = whole.chunk_offsets[0] as usize;
            let values = self.children[Patched::VALUES].slice(first..first + whole.indices.len())?;
            Values::from_arrow(values.values::<T>()?.into_arrow())
        })?;
        Ok(&bytemuck::cast_slice(bytes)[whole.relative(patches)])
    }
}
