//! Array builders for the parsers' inner loops, where nulls are rare and strings are short.

use arrow_array::{ArrowPrimitiveType, PrimitiveArray, StringArray};
use arrow_buffer::{ArrowNativeType, BooleanBufferBuilder, NullBuffer, OffsetBuffer};

/// The null rows of an array. A valid row costs nothing.
#[derive(Default)]
struct Nulls(Option<BooleanBufferBuilder>);

impl Nulls {
    #[inline]
    fn add(&mut self, first_row: usize, count: usize) {
        let valid = self.0.get_or_insert_with(|| BooleanBufferBuilder::new(0));
        valid.append_n(first_row - valid.len(), true);
        valid.append_n(count, false);
    }

    fn finish(self, rows: usize) -> Option<NullBuffer> {
        let mut valid = self.0?;
        valid.append_n(rows - valid.len(), true);
        Some(valid.finish().into())
    }
}

/// Fixed-width values.
pub(crate) struct Values<T> {
    values: Vec<T>,
    nulls: Nulls,
}

impl<T: ArrowNativeType> Values<T> {
    pub(crate) fn new(rows: usize) -> Self {
        Self { values: Vec::with_capacity(rows), nulls: Nulls::default() }
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, value: T) {
        self.values.push(value);
    }

    pub(crate) fn push_nulls(&mut self, count: usize) {
        self.nulls.add(self.values.len(), count);
        self.values.resize(self.values.len() + count, T::default());
    }

    pub(crate) fn finish<A: ArrowPrimitiveType<Native = T>>(self) -> PrimitiveArray<A> {
        let nulls = self.nulls.finish(self.values.len());
        PrimitiveArray::new(self.values.into(), nulls)
    }
}

/// Appends the first `len` of `bytes`. Copying a fixed length saves a call and its branches.
#[inline(always)]
pub(crate) fn extend_prefix(out: &mut Vec<u8>, bytes: &[u8], len: usize) {
    let end = out.len() + len;
    match bytes.first_chunk::<48>() {
        Some(chunk) if len <= chunk.len() => out.extend_from_slice(chunk),
        _ => out.extend_from_slice(&bytes[..len]),
    }
    out.truncate(end);
}

/// Strings, of less than 2 GiB in all.
pub(crate) struct Strings {
    bytes: Vec<u8>,
    offsets: Vec<i32>,
    nulls: Nulls,
}

impl Strings {
    pub(crate) fn new(rows: usize) -> Self {
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        Self { bytes: Vec::new(), offsets, nulls: Nulls::default() }
    }

    pub(crate) fn push(&mut self, text: &str) {
        self.push_prefix(text.as_bytes(), text.len());
    }

    /// Appends the first `len` of `bytes`, which are UTF-8.
    #[inline(always)]
    pub(crate) fn push_prefix(&mut self, bytes: &[u8], len: usize) {
        extend_prefix(&mut self.bytes, bytes, len);
        self.offsets.push(self.bytes.len() as i32);
    }

    /// Appends the UTF-8 that `write` adds to the bytes, unless it gives up.
    #[inline(always)]
    pub(crate) fn push_with<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Option<T>) -> Option<T> {
        let start = self.bytes.len();
        let written = write(&mut self.bytes);
        match written {
            Some(_) => self.offsets.push(self.bytes.len() as i32),
            None => self.bytes.truncate(start),
        }
        written
    }

    pub(crate) fn push_nulls(&mut self, count: usize) {
        self.nulls.add(self.offsets.len() - 1, count);
        self.offsets.resize(self.offsets.len() + count, self.bytes.len() as i32);
    }

    pub(crate) fn finish(self) -> StringArray {
        let nulls = self.nulls.finish(self.offsets.len() - 1);
        StringArray::new(OffsetBuffer::new(self.offsets.into()), self.bytes.into(), nulls)
    }
}
