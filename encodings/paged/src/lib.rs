//! What pco and zstd share. Both store only the valid rows, in pages that must be decoded whole, so they
//! find a row's page, keep decoded pages and scatter their values in the same way.
//!
//! Such a node's only child, if it has one, is its validity.
#![warn(missing_docs)]

mod cache;
mod efficiency;
mod ranks;

use std::sync::{Arc, OnceLock};

pub use cache::CACHE_BYTES;
use vortex_array::scheme::{Input, cached};
use vortex_array::{Array, BooleanBuffer, BufferMut, Out, Result, Rows, ensure, err, with_width};

use crate::cache::Cache;
use crate::ranks::Ranks;

/// The decoded values of one page.
pub struct Page {
    /// Fixed-width values one after the other, or the heap of strings.
    pub bytes: BufferMut<u8>,
    /// For strings, where each starts in the heap.
    pub starts: BufferMut<u32>,
    /// For strings, how long each is.
    pub lengths: BufferMut<u32>,
}

impl From<BufferMut<u8>> for Page {
    /// A page of fixed-width values.
    fn from(bytes: BufferMut<u8>) -> Self {
        Self { bytes, starts: BufferMut::default(), lengths: BufferMut::default() }
    }
}

/// The pages of one node.
#[derive(Debug)]
pub struct Pages {
    /// The number of values before each page, then of all.
    starts: Vec<usize>,
    ranks: OnceLock<Ranks>,
    cache: Cache,
}

/// The valid rows of `input`, as a plain array.
pub fn valid_rows(input: &Input) -> Result<Array> {
    input
        .validity()
        .map_or_else(|| Ok(input.values().clone()), |valid| input.values().filter(valid)?.decode_level())
}

/// [`vortex_array::Encoding::validity`] of a paged node.
pub fn validity(this: &Array, rows: Rows) -> Result<Option<BooleanBuffer>> {
    this.children().first().map(|mask| mask.bits(rows)).transpose()
}

impl Pages {
    /// Pages of these many values, for `len` rows of which some may be null if `has_validity`.
    pub fn try_new(counts: impl Iterator<Item = u64>, len: usize, has_validity: bool) -> Result<Self> {
        let (mut starts, mut total) = (vec![0], 0);
        for count in counts {
            ensure!(count <= (len - total) as u64, Corrupt, "pages hold more values than the {len} rows");
            total += count as usize;
            starts.push(total);
        }
        ensure!(has_validity || total == len, Corrupt, "pages hold {total} values for {len} rows");
        Ok(Self { cache: Cache::new(starts.len() - 1), starts, ranks: OnceLock::new() })
    }

    /// The number of values in a page.
    pub fn count(&self, page: usize) -> usize {
        self.starts[page + 1] - self.starts[page]
    }

    fn total(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// Writes `rows` of `this` to `out`. `load` decodes a page to exactly its [`Self::count`] values.
    pub fn decode(
        &self,
        this: &Array,
        rows: Rows,
        out: Out,
        load: &dyn Fn(usize) -> Result<Page>,
    ) -> Result<()> {
        let Some(mask) = this.children().first() else { return self.copy(this, rows, None, out, load) };
        let ranks = cached(&self.ranks, || Ranks::try_new(mask, self.total()))?;
        let valid = vortex_array::select_bits(ranks.validity(), rows);
        match (ranks.positions(rows, &valid), out) {
            (Some(positions), out) => self.copy(this, Rows::Indices(&positions), Some(&valid), out, load)?,
            (None, Out::Fixed(bytes)) => bytes.fill(0),
            (None, out) => out.bytes()?.extend_with(rows.len(), 0, |_, ends| {
                ends.fill(0);
                Ok(())
            })?,
        }
        if let Rows::Range(start, end) = rows {
            self.release(ranks.before(start), ranks.before(end));
        }
        Ok(())
    }

    /// Copies the values at `positions`; strings that are not `valid` are left empty.
    fn copy(
        &self,
        this: &Array,
        positions: Rows,
        valid: Option<&BooleanBuffer>,
        mut out: Out,
        load: &dyn Fn(usize) -> Result<Page>,
    ) -> Result<()> {
        // Unordered positions come back to a page, which must outlast the call whatever the cache does.
        let mut held: Vec<Option<Arc<Page>>> = vec![None; self.starts.len() - 1];
        positions.for_each_run(&self.starts, |index, within, run| {
            let page = match &mut held[index] {
                Some(page) => page,
                slot => slot.insert(self.cache.get(index, load)?),
            };
            let valid = valid.map(|valid| valid.slice(run.start, run.len()));
            page.copy(this, within, valid, out.part(run, this.dtype()))
        })?;
        if let Rows::Range(start, end) = positions {
            self.release(start, end);
        }
        Ok(())
    }

    fn page_of(&self, position: usize) -> usize {
        self.starts.partition_point(|&start| start <= position) - 1
    }

    /// A scan does not come back to the pages that it has finished.
    fn release(&self, start: usize, end: usize) {
        (self.page_of(start)..self.page_of(end)).for_each(|page| self.cache.release(page));
    }
}

impl Page {
    fn copy(&self, this: &Array, rows: Rows, valid: Option<BooleanBuffer>, out: Out) -> Result<()> {
        let pick = |of: &[u32]| rows.iter().map(|row| of[row]).collect::<BufferMut<_>>();
        match (out, rows) {
            (Out::Bytes(out), Rows::Range(start, end)) => {
                out.gather(&self.bytes, &self.starts[start..end], &self.lengths[start..end])
            }
            (Out::Bytes(out), _) => {
                let mut lengths = pick(&self.lengths);
                valid.inspect(|valid| (!valid).set_indices().for_each(|null| lengths[null] = 0));
                out.gather(&self.bytes, &pick(&self.starts), &lengths)
            }
            (out, _) => with_width!(this.dtype().width(), T => {
                let values = bytemuck::try_cast_slice::<_, T>(&self.bytes).map_err(|_| err!(Corrupt, "a page ends inside a value"))?;
                match rows {
                    Rows::Range(start, end) => out.fixed()?.copy_from_slice(&values[start..end]),
                    Rows::Indices(indices) => out.fixed()?.iter_mut().zip(indices).for_each(|(slot, &row)| *slot = values[row]),
                }
                Ok(())
            }),
        }
    }
}
