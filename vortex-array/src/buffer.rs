//! Bytes: shared and possibly still on disk ([`Buffer`]), typed ([`Values`]), or being written ([`BufferMut`]).

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use bytemuck::Pod;

use crate::memory::Block;
use crate::{Result, ensure, err};

/// The largest buffer that a length read from a file can make us allocate.
pub const MAX_BUFFER_BYTES: usize = u32::MAX as usize;

/// Bytes that are fetched, and checked, when they are first asked for. Byte 0 is aligned to 64.
pub trait ByteSource: Send + Sync {
    /// The number of bytes.
    fn size(&self) -> usize;
    /// The bytes of `range`.
    fn read(&self, range: Range<usize>) -> Result<&[u8]>;
    /// As `read`, for a buffer that ends at `limit`: a source that reads ahead stops there.
    fn read_ahead(&self, range: Range<usize>, _limit: usize) -> Result<&[u8]> {
        self.read(range)
    }
}

/// Immutable shared bytes. Ask only for the range that you need: the rest may never be read.
#[derive(Clone)]
pub struct Buffer(Store);

#[derive(Clone)]
enum Store {
    Resident(arrow_buffer::Buffer),
    Lazy { source: Arc<dyn ByteSource>, start: usize, len: usize },
}

impl Buffer {
    /// All the bytes of a source, none of them read yet.
    pub fn lazy(source: Arc<dyn ByteSource>) -> Self {
        Self(Store::Lazy { start: 0, len: source.size(), source })
    }

    /// An aligned copy of `values`.
    pub fn copy_of<T: Pod>(values: &[T]) -> Self {
        BufferMut::from(values).freeze().into()
    }

    /// The number of bytes.
    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Store::Resident(bytes) => bytes.len(),
            Store::Lazy { len, .. } => *len,
        }
    }

    /// Whether there are no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    fn check(&self, range: &Range<usize>) -> Result<()> {
        #[cold]
        fn outside(range: &Range<usize>, len: usize) -> crate::Error {
            err!(Corrupt, "bytes {range:?} lie outside a buffer of {len}")
        }
        if range.start <= range.end && range.end <= self.len() {
            Ok(())
        } else {
            Err(outside(range, self.len()))
        }
    }

    /// The bytes of `range`; an error if it is out of bounds or the bytes are damaged.
    #[inline]
    pub fn read(&self, range: Range<usize>) -> Result<&[u8]> {
        self.check(&range)?;
        match &self.0 {
            Store::Resident(bytes) => Ok(&bytes[range]),
            Store::Lazy { source, start, len } => {
                source.read_ahead(start + range.start..start + range.end, start + len)
            }
        }
    }

    /// Every byte.
    pub fn read_all(&self) -> Result<&[u8]> {
        self.read(0..self.len())
    }

    /// Every byte, if they are all in memory already.
    #[inline]
    pub fn resident(&self) -> Option<&[u8]> {
        match &self.0 {
            Store::Resident(bytes) => Some(bytes),
            Store::Lazy { .. } => None,
        }
    }

    /// The elements of `range`, counted in `T`s.
    #[inline]
    pub fn typed<T: Pod>(&self, range: Range<usize>) -> Result<&[T]> {
        let bytes =
            self.read(range.start.saturating_mul(size_of::<T>())..range.end.saturating_mul(size_of::<T>()))?;
        if bytes.is_empty() {
            return Ok(&[]);
        }
        bytemuck::try_cast_slice(bytes).map_err(|_| err!(Corrupt, "a buffer is misaligned"))
    }

    /// A part of the buffer; reads nothing.
    pub fn slice(&self, range: Range<usize>) -> Result<Self> {
        self.check(&range)?;
        Ok(Self(match &self.0 {
            Store::Resident(bytes) => Store::Resident(bytes.slice_with_length(range.start, range.len())),
            Store::Lazy { source, start, .. } => {
                Store::Lazy { source: source.clone(), start: start + range.start, len: range.len() }
            }
        }))
    }

    /// The same bytes at the given alignment (at most 64), copied only if they are not there already.
    pub fn aligned(self, alignment: usize) -> Result<Self> {
        let address = match &self.0 {
            Store::Resident(bytes) => bytes.as_ptr() as usize,
            Store::Lazy { start, .. } => *start,
        };
        if address.is_multiple_of(alignment) { Ok(self) } else { Ok(Self::copy_of(self.read_all()?)) }
    }

    /// Reads everything. Anything but nearly all of a source is copied, so that it does not keep the source alive.
    pub fn load<T: Pod>(&self) -> Result<Values<T>> {
        match &self.0 {
            Store::Resident(bytes) => Values::from_arrow(bytes.clone()),
            Store::Lazy { source, start, len } if *len >= source.size() - source.size() / 8 => {
                Values::from_arrow(crate::memory::share(source, *start..start + len)?)
            }
            Store::Lazy { .. } => Self::copy_of(self.read_all()?).load(),
        }
    }

    /// The identity and size of the allocation that this buffer keeps alive.
    pub fn allocation(&self) -> (usize, usize) {
        match &self.0 {
            Store::Resident(bytes) => (bytes.data_ptr().as_ptr() as usize, bytes.capacity().max(bytes.len())),
            Store::Lazy { source, .. } => (Arc::as_ptr(source).cast::<u8>() as usize, source.size()),
        }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes)", self.len())
    }
}

impl From<arrow_buffer::Buffer> for Buffer {
    fn from(bytes: arrow_buffer::Buffer) -> Self {
        Self(Store::Resident(bytes))
    }
}

impl From<Vec<u8>> for Buffer {
    fn from(bytes: Vec<u8>) -> Self {
        arrow_buffer::Buffer::from_vec(bytes).into()
    }
}

impl<T> From<Values<T>> for Buffer {
    fn from(values: Values<T>) -> Self {
        values.bytes.into()
    }
}

impl<T: Pod> From<BufferMut<T>> for Buffer {
    fn from(values: BufferMut<T>) -> Self {
        values.freeze().into()
    }
}

/// An immutable shared slice in memory.
#[derive(Clone)]
pub struct Values<T> {
    bytes: arrow_buffer::Buffer,
    element: PhantomData<T>,
}

impl<T: Pod> Values<T> {
    /// Views Arrow's bytes as `T`s, copying only if they are misaligned.
    pub fn from_arrow(bytes: arrow_buffer::Buffer) -> Result<Self> {
        ensure!(bytes.len().is_multiple_of(size_of::<T>()), Corrupt, "a buffer ends inside a value");
        let aligned = bytes.as_ptr().cast::<T>().is_aligned();
        let bytes = if aligned { bytes } else { BufferMut::from(&bytes[..]).freeze().bytes };
        Ok(Self { bytes, element: PhantomData })
    }

    /// A part of the values, sharing their memory.
    pub fn slice(&self, range: Range<usize>) -> Self {
        let bytes = self.bytes.slice_with_length(range.start * size_of::<T>(), range.len() * size_of::<T>());
        Self { bytes, element: PhantomData }
    }

    /// The same memory as an Arrow buffer.
    pub fn into_arrow(self) -> arrow_buffer::Buffer {
        self.bytes
    }
}

impl<T: Pod> Deref for Values<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.bytes)
    }
}

impl<T> fmt::Debug for Values<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Values({} bytes)", self.bytes.len())
    }
}

impl<T: Pod> From<&[T]> for Values<T> {
    fn from(values: &[T]) -> Self {
        BufferMut::from(values).freeze()
    }
}

impl<T: Pod> From<BufferMut<T>> for Values<T> {
    fn from(values: BufferMut<T>) -> Self {
        values.freeze()
    }
}

impl<T: Pod> FromIterator<T> for Values<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        BufferMut::from_iter(values).freeze()
    }
}

/// A growable vector on recycled memory aligned to 64. Small ones cost a few nanoseconds, so it is also the
/// scratch space of kernels.
pub struct BufferMut<T> {
    block: Block,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> BufferMut<T> {
    /// An empty vector with room for `capacity` values.
    #[inline]
    pub fn with_capacity(capacity: usize) -> Self {
        Self { block: Block::new(capacity.saturating_mul(size_of::<T>())), len: 0, element: PhantomData }
    }

    /// `len` values of **arbitrary content**, left by earlier use: overwrite all that you hand on.
    #[inline]
    pub fn scratch(len: usize) -> Self {
        Self { len, ..Self::with_capacity(len) }
    }

    /// As [`Self::scratch`], for a length that comes from a file.
    pub fn try_scratch(len: usize) -> Result<Self> {
        let bytes = len.checked_mul(size_of::<T>()).filter(|&bytes| bytes <= MAX_BUFFER_BYTES);
        let block = bytes.and_then(Block::try_new);
        let block = block.ok_or_else(|| {
            err!(TooLarge, "{len} values at once pass the limit of 4 GiB or the free memory")
        })?;
        Ok(Self { block, len, element: PhantomData })
    }

    /// `len` copies of `value`.
    pub fn filled(value: T, len: usize) -> Self {
        let mut values = Self::scratch(len);
        values.fill(value);
        values
    }

    /// How many values fit before the memory moves.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.block.size() / size_of::<T>()
    }

    /// Makes room for `more` values.
    #[inline]
    pub fn reserve(&mut self, more: usize) {
        if self.capacity() - self.len < more {
            self.move_to(Self::with_capacity(self.len.saturating_add(more).max(2 * self.capacity())));
        }
    }

    /// As [`Self::reserve`], for an amount that comes from a file.
    #[inline]
    pub fn try_reserve(&mut self, more: usize) -> Result<()> {
        if self.capacity() - self.len < more {
            let doubled = (2 * self.capacity()).min(MAX_BUFFER_BYTES / size_of::<T>());
            self.move_to(Self::try_scratch(self.len.saturating_add(more).max(doubled))?);
        }
        Ok(())
    }

    #[cold]
    fn move_to(&mut self, mut moved: Self) {
        moved.len = self.len;
        moved.copy_from_slice(self);
        *self = moved;
    }

    /// Appends `more` values of arbitrary content and returns them to be overwritten.
    #[inline]
    pub fn grow(&mut self, more: usize) -> &mut [T] {
        self.reserve(more);
        let start = self.len;
        self.len += more;
        &mut self[start..]
    }

    /// Appends one value.
    #[inline]
    pub fn push(&mut self, value: T) {
        self.grow(1)[0] = value;
    }

    /// Appends a copy of `values`.
    #[inline]
    pub fn extend_from_slice(&mut self, values: &[T]) {
        self.grow(values.len()).copy_from_slice(values);
    }

    /// Keeps at most the first `len` values.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Makes the values immutable and shareable, moving them if most of the memory is unused.
    pub fn freeze(mut self) -> Values<T> {
        let bytes = self.len * size_of::<T>();
        if self.block.size() > bytes + bytes / 2 + 256 {
            self.move_to(Self::with_capacity(self.len));
        }
        Values { bytes: self.block.into_arrow(bytes), element: PhantomData }
    }
}

impl<T: Pod> Default for BufferMut<T> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<T: Pod> Deref for BufferMut<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.block.bytes()[..self.len * size_of::<T>()])
    }
}

impl<T: Pod> DerefMut for BufferMut<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.block.bytes_mut()[..self.len * size_of::<T>()])
    }
}

impl<T: Pod> From<&[T]> for BufferMut<T> {
    fn from(values: &[T]) -> Self {
        let mut copy = Self::scratch(values.len());
        copy.copy_from_slice(values);
        copy
    }
}

impl<T: Pod> Extend<T> for BufferMut<T> {
    #[inline(always)]
    fn extend<I: IntoIterator<Item = T>>(&mut self, values: I) {
        let mut values = values.into_iter();
        let (promised, most) = values.size_hint();
        if most == Some(promised) {
            self.grow(promised).iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
        } else {
            self.reserve(promised);
            values.by_ref().for_each(|value| self.push(value));
        }
    }
}

impl<T: Pod> FromIterator<T> for BufferMut<T> {
    #[inline(always)]
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        let mut collected = Self::default();
        collected.extend(values);
        collected
    }
}
