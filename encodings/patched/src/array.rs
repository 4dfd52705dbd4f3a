//! The node, and the ways to build one.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use vortex_array::arrays::Slice;
use vortex_array::efficiency::{Content, Kept, Parts, Reach, Tally};
use vortex_array::scheme::NODE_BYTES;
use vortex_array::{
    Array, BooleanBuffer, BufferMut, DType, Editions, Encoding, Op, Out, PType, Predicate, Result, Rows,
    Wire, ensure, err, with_width,
};

use crate::kernels::with_hits;
use crate::table::Table;
use crate::view::check_grid;
use crate::{CHUNK, PATCHED_ID, PatchView, global, kernels, wire};

/// An array with some of its rows replaced. Its children are:
///
/// | Slot | Child | Type | Length |
/// |---|---|---|---|
/// | 0 | inner | the array's | the array's |
/// | 1 | patch indices, strictly increasing within a chunk | `u16` | the number of patches |
/// | 2 | patch values | the array's | the number of patches |
/// | 3 | chunk offsets: prefix counts with a terminator | `u32` | the number of chunks, plus one |
///
/// A slice shares the patch indices and values. It cuts the other two children when they are first asked for.
#[derive(Debug)]
pub struct Patched {
    /// The position of row zero in the table's grid, which is that of the array before any slicing.
    pub(crate) origin: usize,
    pub(crate) nulls: Nulls,
    pub(crate) table: Arc<Table>,
    len: usize,
    sliced_children: OnceLock<[Array; 4]>,
}

/// Whether a patched row is null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nulls {
    /// If its patch value is.
    FromPatches,
    /// If the inner row is: the meaning of interior and lane patches, kept without reading any of them.
    FromInner,
}

impl Patched {
    /// The slot of the array beneath the patches.
    pub const INNER: usize = 0;
    /// The slot of the patches' positions within their chunks.
    pub const INDICES: usize = 1;
    /// The slot of the patches' values.
    pub const VALUES: usize = 2;
    /// The slot of the number of patches before each chunk.
    pub const CHUNK_OFFSETS: usize = 3;

    /// Checks the whole layout. Row zero is at position `offset` of the first chunk.
    pub fn try_new(
        inner: Array,
        indices: Array,
        values: Array,
        chunk_offsets: Array,
        offset: usize,
    ) -> Result<Array> {
        checked(Self::lazy([inner, indices, values, chunk_offsets], offset, Nulls::FromPatches)?)
    }

    /// Replaces the `rows` of `inner`, which increase strictly and are of any unsigned type.
    pub fn from_rows(inner: Array, rows: Array, values: Array) -> Result<Array> {
        checked(Self::lazy_from_rows(inner, rows, 0, values, Nulls::FromPatches)?)
    }

    /// Checks types and lengths; the positions are checked when they are first used.
    pub(crate) fn lazy(children: [Array; 4], offset: usize, nulls: Nulls) -> Result<Array> {
        let [inner, indices, values, chunk_offsets] = &children;
        let is = |array: &Array, ptype| *array.dtype() == DType::from(ptype);
        let (dtype, count) = (inner.dtype(), indices.len());
        ensure!(is(indices, PType::U16), Corrupt, "patch indices are {}, not u16", indices.dtype());
        ensure!(
            is(chunk_offsets, PType::U32),
            Corrupt,
            "chunk offsets are {}, not u32",
            chunk_offsets.dtype()
        );
        ensure!(values.dtype() == dtype, Corrupt, "patch values are {}, not {dtype}", values.dtype());
        ensure!(values.len() == count, Corrupt, "{count} patch indices but {} patch values", values.len());
        ensure!(u32::try_from(count).is_ok(), TooLarge, "{count} patches in one array");
        check_grid(offset, inner.len(), chunk_offsets.len())?;
        let len = inner.len();
        Ok(Self::node(Arc::new(Table::new(children, offset)), offset, len, nulls))
    }

    fn node(table: Arc<Table>, origin: usize, len: usize, nulls: Nulls) -> Array {
        let dtype = table.children[Self::INNER].dtype().clone();
        Array::new(
            Self { origin, nulls, table, len, sliced_children: OnceLock::new() },
            dtype,
            len,
            vec![],
            vec![],
        )
    }

    /// As [`Self::from_rows`] for rows that count from `first_row`, without reading them.
    pub(crate) fn lazy_from_rows(
        inner: Array,
        rows: Array,
        first_row: usize,
        values: Array,
        nulls: Nulls,
    ) -> Result<Array> {
        let (indices, chunk_offsets) = global::split(rows, first_row, inner.len())?;
        Self::lazy([inner, indices, values, chunk_offsets], 0, nulls)
    }

    /// For a compression scheme: patches the increasing `rows` of `inner`, passing the children that the
    /// editions will write through `compress_child` with a slot from 0 to 2. No rows give `inner` itself.
    pub fn compress(
        inner: Array,
        rows: &[u32],
        values: &Array,
        nulls: Nulls,
        editions: &Editions,
        compress_child: &mut dyn FnMut(usize, &Array) -> Result<Array>,
    ) -> Result<Array> {
        if rows.is_empty() {
            return Ok(inner);
        }
        let (rows, values) = (Array::from_slice(rows), compress_child(0, values)?);
        if !editions.allows_array(PATCHED_ID) {
            return Self::lazy_from_rows(inner, compress_child(1, &rows.narrowed()?)?, 0, values, nulls);
        }
        let (indices, chunk_offsets) = global::split(rows, 0, inner.len())?;
        let indices = compress_child(1, &indices.decode_level()?)?;
        Self::lazy([inner, indices, values, compress_child(2, &chunk_offsets.decode_level()?)?], 0, nulls)
    }

    /// For a compression scheme: the bytes that `count` patches among `len` rows cost besides their values.
    pub fn overhead(count: usize, len: usize, editions: &Editions) -> usize {
        let plain_or_packed = |bits: usize| {
            (count * bits.next_power_of_two().max(8)).min(count.next_multiple_of(CHUNK) * bits) / 8
        };
        match count {
            0 => 0,
            _ if editions.allows_array(PATCHED_ID) => {
                plain_or_packed(10) + 4 * len.div_ceil(CHUNK) + 4 * NODE_BYTES
            }
            _ => plain_or_packed(len.next_power_of_two().ilog2() as usize) + 2 * NODE_BYTES,
        }
    }

    /// The position of row zero in its chunk.
    pub fn offset(&self) -> usize {
        self.origin % CHUNK
    }

    /// The positions of the patches, decoded and checked on first use.
    pub fn view(&self) -> Result<PatchView<'_>> {
        Ok(self.table.whole()?.view(self.origin))
    }

    /// The same rows with an offset of zero and no dead patches, sharing nothing with the patch positions of
    /// the array that it was sliced from.
    pub fn compact(array: &Array) -> Result<Array> {
        let patched = array.downcast::<Self>().ok_or_else(|| err!(Invalid, "{array:?} is not patched"))?;
        let (rows, values) = patched.live(array)?;
        let (indices, chunk_offsets) = global::split(rows_array(&rows), 0, array.len())?;
        let inner = array.child(Self::INNER).clone();
        Self::lazy([inner, indices.decode_level()?, values, chunk_offsets.decode_level()?], 0, patched.nulls)
    }

    /// The rows and the values of the patches that are not dead.
    pub(crate) fn live(&self, this: &Array) -> Result<(BufferMut<usize>, Array)> {
        with_hits(self, this.all(), |hits| {
            Ok((hits.positions().collect(), this.child(Self::VALUES).select(hits.patches)?))
        })
    }

    #[inline]
    pub(crate) fn children(&self) -> &[Array; 4] {
        match &self.table.children {
            whole if whole[Self::INNER].len() == self.len => whole,
            _ => self.sliced_children.get_or_init(|| self.slice_children()),
        }
    }

    fn slice_children(&self) -> [Array; 4] {
        let [inner, indices, values, chunk_offsets] = &self.table.children;
        let cut = |child: &Array, rows: Range<usize>| {
            child.slice(rows.clone()).unwrap_or_else(|_| Slice::wrap(child, rows))
        };
        let (start, chunks) = (
            self.origin - self.table.offset,
            self.origin / CHUNK..(self.origin + self.len).div_ceil(CHUNK) + 1,
        );
        [cut(inner, start..start + self.len), indices.clone(), values.clone(), cut(chunk_offsets, chunks)]
    }
}

fn checked(array: Array) -> Result<Array> {
    array.downcast::<Patched>().map(Patched::view).transpose()?;
    Ok(array)
}

pub(crate) fn rows_array(rows: &[usize]) -> Array {
    rows.iter().map(|&row| row as u64).collect::<BufferMut<_>>().into()
}

impl Encoding for Patched {
    fn name(&self) -> &'static str {
        "patched"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        match out {
            Out::Fixed(_) => {
                with_width!(this.dtype().width(), T => kernels::decode_fixed::<T>(self, rows, out.fixed()?))
            }
            Out::Bits(out) => {
                let bits = kernels::patch_bits(self, this, rows, &|child, rows| child.bits(rows))?;
                out.append_buffer(&bits);
                Ok(())
            }
            Out::Bytes(out) => with_hits(self, rows, |hits| kernels::decode_bytes(this, rows, hits, out)),
            Out::Nested(_) => with_hits(self, rows, |hits| kernels::decode_nested(this, rows, hits, out)),
        }
    }

    fn takes_long_ranges(&self) -> bool {
        true
    }

    fn validity(&self, this: &Array, rows: Rows) -> Result<Option<BooleanBuffer>> {
        if self.nulls == Nulls::FromInner {
            return this.child(Self::INNER).validity(rows);
        }
        let valid = |child: &Array, rows: Rows| {
            Ok(child.validity(rows)?.unwrap_or_else(|| BooleanBuffer::new_set(rows.len())))
        };
        kernels::patch_bits(self, this, rows, &valid).map(Some)
    }

    fn test(&self, this: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
        kernels::patch_bits(self, this, rows, &|child, rows| child.test(predicate, rows)).map(Some)
    }

    fn write(&self, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
        if editions.allows_array(PATCHED_ID) {
            wire::write(self, this).map(Some)
        } else {
            wire::lower(self, this, editions)
        }
    }

    fn push(&self, _: &Array, op: &Op) -> Result<Option<Array>> {
        let Op::Slice(rows) = op else { return Ok(None) };
        Ok(Some(Self::node(self.table.clone(), self.origin + rows.start, rows.len(), self.nulls)))
    }

    fn deferred_children(&self) -> &[Array] {
        self.children()
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        let [inner, indices, values, chunk_offsets] = self.children();
        let span = rows.range().unwrap_or(0..this.len());
        let chunks = (self.offset() + span.start) / CHUNK..(self.offset() + span.end).div_ceil(CHUNK);
        let end = chunk_offsets.index_at(chunks.end)?.min(indices.len());
        let start = chunk_offsets.index_at(chunks.start)?.min(end);
        // Patches are taken to lie evenly in those chunks.
        let covered = (chunks.len() * CHUNK).min(self.table.children[Self::INNER].len());
        let count = Tally::extrapolate((end - start) as f64, covered, rows).min(rows.len());
        let patches = match rows.range() {
            Some(_) => (start..end.min(start + count)).into(),
            None => rows.spread(this.len(), end - start, count).shifted(start),
        };
        if self.table.loaded().is_none() {
            let visited = rows.visits(|row| (self.offset() + row) / CHUNK).min(chunks.len());
            let loaded = ((end - start) as f64 * visited as f64 / chunks.len() as f64) as usize;
            tally.visit_run(indices, start, loaded, loaded)?;
        }
        let unpatched = tally.visit(inner, rows)?.scaled(rows.len(), rows.len() - count);
        Ok(unpatched + tally.visit(values, &patches)?)
    }

    fn keeps(&self, _: &Array, kept: &mut Kept) {
        self.table.keeps(kept);
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        let live = Self::compact(&this.slice(rows)?)?;
        if live.child(Self::VALUES).is_empty() {
            return parts.child(live.child(Self::INNER)).map(Some);
        }
        let [inner, indices, values, chunk_offsets] = [0, 1, 2, 3].map(|slot| parts.child(live.child(slot)));
        Self::lazy([inner?, indices?, values?, chunk_offsets?], 0, self.nulls).map(Some)
    }
}
