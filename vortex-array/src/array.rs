//! The array handle and the one trait that an encoding implements.

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow_buffer::BooleanBuffer;

use crate::arrays::{Slice, Take};
use crate::efficiency::{Content, Kept, Parts, Reach, Tally};
use crate::{
    Buffer, DType, Editions, Error, Out, Predicate, Result, Rows, Scalar, Stats, Values, Wire, ensure,
};

/// How an array's rows are stored. Only `name` and `decode` are required: slices, filters, takes, point
/// reads and predicates all work from `decode`, and the other methods make them cheaper or writable.
///
/// `this` is the node that holds the encoding, with its type, children and buffers. `rows` is within it
/// and never empty.
pub trait Encoding: Any + fmt::Debug + Send + Sync {
    /// A short name for people, such as `bitpacked`.
    fn name(&self) -> &'static str;

    /// Writes `rows` to `out`. Unless the type is nested, there are at most [`crate::BLOCK_ROWS`].
    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()>;

    /// Whether `decode` takes a range of fixed-width rows of any length, because it makes one pass over its
    /// output and so gains nothing from short blocks.
    fn takes_long_ranges(&self) -> bool {
        false
    }

    /// Which of `rows` (any number) are not null; `None` if all. Asked only of nullable types.
    /// By default nulls are those of the first child. A validity child on the wire is not the encoding's
    /// concern: see [`crate::WireNode::masked`] and [`Wire::validity_slot`].
    fn validity(&self, this: &Array, rows: Rows) -> Result<Option<BooleanBuffer>> {
        this.children().first().map_or(Ok(None), |child| child.validity(rows))
    }

    /// Which of `rows` (any number) pass, found without decoding; `None` to have them decoded and tested.
    /// Bits of null rows are arbitrary. An integer range is not empty, and lies within the type.
    fn test(&self, _this: &Array, _predicate: &Predicate, _rows: Rows) -> Result<Option<BooleanBuffer>> {
        Ok(None)
    }

    /// The wire form. `None` has the array decoded one level and written plain.
    fn write(&self, _this: &Array, _editions: &Editions) -> Result<Option<Wire>> {
        Ok(None)
    }

    /// A cheaper equivalent of `op`, built without reading data. `None` has the core add a lazy node.
    fn push(&self, _this: &Array, _op: &Op) -> Result<Option<Array>> {
        Ok(None)
    }

    /// The children of a node that was built without any, for an encoding that makes them on first use.
    fn deferred_children(&self) -> &[Array] {
        &[]
    }

    /// The result at `rows` of a function that another plugin defines, if this encoding knows a direct way to
    /// it. The type of `function` says which one it is.
    fn compute(&self, _this: &Array, _function: &dyn Any, _rows: Rows) -> Result<Option<Array>> {
        Ok(None)
    }

    /// The first row that is not below `value`, in an ascending array; `None` for a binary search.
    fn search_sorted(&self, _this: &Array, _value: &Scalar) -> Result<Option<usize>> {
        Ok(None)
    }

    /// Tells `tally` which rows of each child a read of `rows` reaches, and what the node produces itself.
    /// It decodes no values. By default the rows reach the same share of each child.
    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        tally.in_proportion(this, rows)
    }

    /// Counts what the node keeps alive besides its buffers: its children, and any tables or other arrays.
    fn keeps(&self, this: &Array, kept: &mut Kept) {
        kept.children(this);
    }

    /// `rows` in this encoding, built from just the pieces of the children and buffers that they need, each
    /// passed through `parts`. It may read offsets. `None` has the rows decoded instead.
    fn rebuild(&self, _this: &Array, _rows: Range<usize>, _parts: &Parts) -> Result<Option<Array>> {
        Ok(None)
    }
}

/// An operation offered to [`Encoding::push`].
pub enum Op<'a> {
    /// Keep a range of rows, neither empty nor all of them.
    Slice(Range<usize>),
    /// Keep these rows; a filter arrives as its ascending indices.
    Take(&'a Values<usize>),
    /// Apply a row-wise function that gives null for null. Only encodings that merely rearrange the rows of
    /// a child accept it, by applying it to that child.
    Map(&'a dyn Fn(&Array) -> Result<Array>),
}

struct Node<E: ?Sized> {
    dtype: DType,
    len: usize,
    children: Vec<Array>,
    buffers: Vec<Buffer>,
    stats: OnceLock<Box<Stats>>,
    encoding: E,
}

/// A cheap handle to an immutable, possibly compressed, column of values.
///
/// ```
/// use vortex_array::Array;
/// let array = Array::from_slice(&[10u32, 20, 30, 40]).slice(1..4)?.take(&[2, 0])?;
/// assert_eq!(*array.values::<u32>()?, [40, 20]);
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Clone)]
pub struct Array(Arc<Node<dyn Encoding>>);

impl Array {
    /// A node. The encoding's own constructor checks that the parts fit together. Everything that the node
    /// keeps alive belongs in `children` and `buffers`, where sizes are counted.
    pub fn new(
        encoding: impl Encoding,
        dtype: DType,
        len: usize,
        children: Vec<Self>,
        buffers: Vec<Buffer>,
    ) -> Self {
        Self(Arc::new(Node { dtype, len, children, buffers, stats: OnceLock::new(), encoding }))
    }

    /// The logical type.
    #[inline]
    pub fn dtype(&self) -> &DType {
        &self.0.dtype
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every row.
    #[inline]
    pub fn all(&self) -> Rows<'static> {
        Rows::Range(0, self.len())
    }

    /// The encoding.
    #[inline]
    pub fn encoding(&self) -> &dyn Encoding {
        &self.0.encoding
    }

    /// The encoding, if it is an `E`.
    #[inline]
    pub fn downcast<E: Encoding>(&self) -> Option<&E> {
        (self.encoding() as &dyn Any).downcast_ref()
    }

    /// The children.
    #[inline]
    pub fn children(&self) -> &[Self] {
        if self.0.children.is_empty() { self.encoding().deferred_children() } else { &self.0.children }
    }

    /// One child.
    #[inline]
    pub fn child(&self, index: usize) -> &Self {
        &self.children()[index]
    }

    /// The buffers.
    #[inline]
    pub fn buffers(&self) -> &[Buffer] {
        &self.0.buffers
    }

    /// One buffer.
    #[inline]
    pub fn buffer(&self, index: usize) -> &Buffer {
        &self.0.buffers[index]
    }

    /// Whether both handles lead to the same node.
    pub fn ptr_eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// What is recorded about the values.
    pub fn stats(&self) -> Option<&Stats> {
        self.0.stats.get().map(|stats| &**stats)
    }

    /// Records true statistics, which are written with the node. The first record stays.
    pub fn with_stats(self, stats: Stats) -> Self {
        self.0.stats.get_or_init(|| stats.into());
        self
    }

    /// The bytes of the buffers in this tree.
    pub fn nbytes(&self) -> usize {
        self.buffers().iter().map(Buffer::len).chain(self.children().iter().map(Self::nbytes)).sum()
    }

    /// An error unless the array has this length and type.
    pub fn expect(&self, dtype: &DType, len: usize) -> Result<()> {
        let (found_len, found) = (self.len(), self.dtype());
        ensure!(
            found_len == len && found == dtype,
            Corrupt,
            "expected {len} rows of {dtype}, found {found_len} of {found}"
        );
        Ok(())
    }

    #[inline]
    pub(crate) fn check_row(&self, row: usize) -> Result<()> {
        if row < self.len() {
            Ok(())
        } else {
            Err(Error::OutOfBounds { index: row as u64, len: self.len() as u64 })
        }
    }

    /// A range of rows. Reads no data.
    pub fn slice(&self, range: Range<usize>) -> Result<Self> {
        ensure!(range.start <= range.end, Invalid, "the range {range:?} runs backwards");
        range.end.checked_sub(1).map_or(Ok(()), |last| self.check_row(last))?;
        if range.len() == self.len() {
            return Ok(self.clone());
        }
        if range.is_empty() {
            return Ok(Self::empty(self.dtype()));
        }
        let pushed = self.encoding().push(self, &Op::Slice(range.clone()))?;
        Ok(pushed.unwrap_or_else(|| Slice::wrap(self, range)))
    }

    /// The rows at `indices`, in any order and with repeats. Reads no data.
    pub fn take(&self, indices: &[usize]) -> Result<Self> {
        self.take_shared(&indices.into())
    }

    /// As [`Self::take`], sharing the indices instead of copying them.
    pub fn take_shared(&self, indices: &Values<usize>) -> Result<Self> {
        if indices.is_empty() {
            return Ok(Self::empty(self.dtype()));
        }
        self.check_row(crate::simd::largest(indices))?;
        let pushed = self.encoding().push(self, &Op::Take(indices))?;
        Ok(pushed.unwrap_or_else(|| Take::wrap(self, indices.clone())))
    }

    /// The rows whose bit is set. Reads no data.
    pub fn filter(&self, mask: &BooleanBuffer) -> Result<Self> {
        ensure!(
            mask.len() == self.len(),
            Invalid,
            "a mask of {} rows cannot filter {}",
            mask.len(),
            self.len()
        );
        if mask.has_false() { self.take_shared(&set_rows(mask)) } else { Ok(self.clone()) }
    }

    /// A slice or a take.
    pub fn select(&self, rows: Rows) -> Result<Self> {
        match rows {
            Rows::Range(start, end) => self.slice(start..end),
            Rows::Indices(indices) => self.take(indices),
        }
    }

    /// Applies `op`, for an encoding that passes it on to its children.
    pub fn apply(&self, op: &Op) -> Result<Self> {
        match op {
            Op::Slice(range) => self.slice(range.clone()),
            Op::Take(indices) => self.take_shared(indices),
            Op::Map(function) => function(self),
        }
    }

    /// Applies a row-wise function beneath this node, if it merely rearranges a child's rows.
    pub fn map_beneath(&self, function: &dyn Fn(&Self) -> Result<Self>) -> Result<Option<Self>> {
        self.encoding().push(self, &Op::Map(function))
    }
}

/// The positions of the set bits.
pub fn set_rows(mask: &BooleanBuffer) -> Values<usize> {
    let words: crate::BufferMut<u64> = mask.bit_chunks().iter_padded().collect();
    let count = crate::vectorized!(words.iter().map(|word| word.count_ones() as usize).sum::<usize>());
    let (mut rows, mut filled) = (crate::BufferMut::scratch(count + 4), 0);
    let slots = &mut *rows;
    // Writing four at a time, wanted or not, spares a mispredicted branch for each word of a sparse mask.
    crate::vectorized!(for (index, mut word) in words.iter().copied().enumerate() {
        let end = filled + word.count_ones() as usize;
        loop {
            for slot in &mut slots[filled..filled + 4] {
                *slot = 64 * index + word.trailing_zeros() as usize;
                word &= word.wrapping_sub(1);
            }
            filled = end.min(filled + 4);
            if word == 0 {
                break;
            }
        }
    });
    rows.truncate(count);
    rows.freeze()
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}({}, {} rows, {} bytes)",
            self.encoding().name(),
            self.dtype(),
            self.len(),
            self.nbytes()
        )
    }
}
