//! Decoded byte strings, and the builder that encodings write them into.

mod compare;

use std::ops::Range;

use arrow_buffer::BooleanBuffer;

use crate::simd::ascends;
use crate::{BufferMut, Result, Values, ensure, parallel, vectorized};

/// The most bytes in one string, and in the strings of one decoded batch.
pub const MAX_HEAP_BYTES: usize = i32::MAX as usize;

/// Byte strings back to back. The offsets ascend and lie within the heap; the first may be above zero.
#[derive(Clone, Debug)]
pub struct Strings {
    offsets: Values<u32>,
    heap: Values<u8>,
    /// Every row is valid UTF-8.
    is_text: bool,
}

impl Strings {
    /// Checks that the offsets ascend within the heap.
    pub fn try_new(offsets: Values<u32>, heap: Values<u8>) -> Result<Self> {
        let in_bounds = offsets.last().is_some_and(|&end| end as usize <= heap.len().min(MAX_HEAP_BYTES));
        ensure!(in_bounds && ascends(&offsets), Corrupt, "string offsets do not ascend within their bytes");
        Ok(Self { offsets, heap, is_text: false })
    }

    /// The number of strings.
    #[inline]
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there are no strings.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Where each string starts, and where the last one ends.
    #[inline]
    pub fn offsets(&self) -> &Values<u32> {
        &self.offsets
    }

    /// The bytes that the offsets point into.
    #[inline]
    pub fn heap(&self) -> &Values<u8> {
        &self.heap
    }

    /// The part of the heap that the strings cover.
    pub fn span(&self) -> Range<usize> {
        self.offsets[0] as usize..self.offsets[self.len()] as usize
    }

    /// One string.
    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        &self.heap[self.offsets[row] as usize..self.offsets[row + 1] as usize]
    }

    /// The strings in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        let heap = &*self.heap;
        self.offsets.windows(2).map(move |ends| &heap[ends[0] as usize..ends[1] as usize])
    }

    /// The length of each string.
    pub fn lengths(&self) -> BufferMut<u32> {
        let offsets = &*self.offsets;
        vectorized!(offsets.iter().zip(&offsets[1..]).map(|(start, end)| end - start).collect())
    }

    /// Some of the strings, sharing their memory.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self { offsets: self.offsets.slice(rows.start..rows.end + 1), ..self.clone() }
    }

    /// The same strings on a heap that holds nothing else.
    pub fn trimmed(&self) -> Self {
        let (base, offsets) = (self.offsets[0], &*self.offsets);
        let offsets =
            if base == 0 { self.offsets.clone() } else { offsets.iter().map(|end| end - base).collect() };
        Self { offsets, heap: self.heap.slice(self.span()), is_text: self.is_text }
    }

    /// Whether every row is known to be valid UTF-8.
    pub(crate) fn is_text(&self) -> bool {
        self.is_text
    }

    /// Proves every row UTF-8. Bytes under a null may be anything, and are dropped if they are not text.
    pub(crate) fn into_text(self, validity: impl FnOnce() -> Result<Option<BooleanBuffer>>) -> Result<Self> {
        if self.is_text || self.is_text_in_pieces()? {
            return Ok(Self { is_text: true, ..self });
        }
        let cleaned = validity()?.map(|valid| self.without_nulls(&valid)).transpose()?;
        let cleaned = cleaned.filter(|cleaned| is_text(&cleaned.offsets, &cleaned.heap));
        Ok(Self { is_text: true, ..cleaned.ok_or_else(|| crate::err!(Corrupt, "text is not valid UTF-8"))? })
    }

    /// A piece at a time stays in the cache for all three tests, and threads can share the pieces.
    fn is_text_in_pieces(&self) -> Result<bool> {
        const PIECE_BYTES: usize = 128 << 10;
        const TASK_PIECES: usize = 16;
        let rows = (self.len() * PIECE_BYTES / self.span().len().max(1)).max(1);
        let piece = |start: usize| is_text(&self.offsets[start..=self.len().min(start + rows)], &self.heap);
        let tasks = parallel::map((0..self.len()).step_by(TASK_PIECES * rows), |start| {
            Ok((start..self.len()).step_by(rows).take(TASK_PIECES).all(piece))
        });
        Ok(tasks?.into_iter().all(|is_text| is_text))
    }

    /// The same strings with every null row empty.
    pub fn without_nulls(&self, validity: &BooleanBuffer) -> Result<Self> {
        let mut has_bytes = crate::bit_builder(self.len())?;
        crate::simd::append_bits(&self.lengths(), &mut has_bytes, |len| len > 0);
        if !(&has_bytes.build() & &!validity).has_true() {
            return Ok(self.clone());
        }
        let mut kept = BytesBuilder::with_capacity(self.len(), self.span().len());
        self.iter()
            .zip(validity)
            .try_for_each(|(bytes, valid)| kept.push(if valid { bytes } else { &[] }))?;
        Ok(Self { is_text: self.is_text, ..kept.finish() })
    }
}

impl<S: AsRef<[u8]>> FromIterator<S> for Strings {
    /// Panics past [`MAX_HEAP_BYTES`]; [`BytesBuilder::push`] returns an error instead.
    fn from_iter<I: IntoIterator<Item = S>>(strings: I) -> Self {
        let mut builder = BytesBuilder::default();
        strings.into_iter().try_for_each(|bytes| builder.push(bytes.as_ref())).expect("strings under 2 GiB");
        builder.finish()
    }
}

fn is_text(offsets: &[u32], heap: &[u8]) -> bool {
    let end = offsets[offsets.len() - 1] as usize;
    let bytes = &heap[offsets[0] as usize..end];
    let starts_a_character = |&at: &u32| at as usize == end || heap[at as usize] as i8 >= -0x40;
    // ASCII spares a look at each row, which matters only if they are short.
    bytes.len() < 64 * offsets.len() && vectorized!(bytes.iter().fold(0, |any, byte| any | byte)) < 0x80
        || (simdutf8::basic::from_utf8(bytes).is_ok() && offsets.iter().all(starts_a_character))
}

/// Builds [`Strings`].
pub struct BytesBuilder {
    offsets: BufferMut<u32>,
    heap: BufferMut<u8>,
    /// The rows before this one are valid UTF-8.
    text_rows: usize,
}

impl Default for BytesBuilder {
    fn default() -> Self {
        Self::with_capacity(0, 0)
    }
}

impl BytesBuilder {
    /// Spare bytes after those that [`Self::extend_with`] was asked for, so that kernels can store whole words.
    pub const SLACK: usize = 64;

    /// See [`Self::repeat`].
    pub const LONG_RUN: usize = 64;

    /// A builder with room for this many rows and bytes.
    pub fn with_capacity(rows: usize, bytes: usize) -> Self {
        let mut offsets = BufferMut::with_capacity(rows + 1);
        offsets.push(0);
        Self { offsets, heap: BufferMut::with_capacity(bytes), text_rows: 0 }
    }

    /// The number of bytes so far.
    pub fn heap_len(&self) -> usize {
        self.heap.len()
    }

    /// Makes room for this many more bytes, if there is the memory; they are only a guess.
    pub fn reserve(&mut self, bytes: usize) {
        let _ = self.heap.try_reserve(bytes.min(MAX_HEAP_BYTES - self.heap.len()) + Self::SLACK);
    }

    /// Forgets every row and keeps the memory.
    pub fn clear(&mut self) {
        self.offsets.truncate(1);
        self.heap.truncate(0);
        self.text_rows = 0;
    }

    /// The offsets and the heap so far.
    #[inline]
    pub fn parts(&self) -> (&[u32], &[u8]) {
        (&self.offsets, &self.heap)
    }

    #[inline]
    fn admit(&mut self, rows: usize, bytes: usize) -> Result<()> {
        ensure!(bytes <= MAX_HEAP_BYTES - self.heap.len(), TooLarge, "strings of over 2 GiB in one batch");
        self.offsets.try_reserve(rows)?;
        self.heap.try_reserve(bytes + Self::SLACK)
    }

    /// Appends one row.
    #[inline]
    pub fn push(&mut self, bytes: &[u8]) -> Result<()> {
        self.admit(1, bytes.len())?;
        self.heap.extend_from_slice(bytes);
        self.offsets.push(self.heap.len() as u32);
        Ok(())
    }

    /// Appends `rows` copies of one row. From about [`Self::LONG_RUN`] rows on, this is the fastest way.
    pub fn repeat(&mut self, bytes: &[u8], rows: usize) -> Result<()> {
        let total = rows.saturating_mul(bytes.len());
        self.extend_with(rows, total, |heap, ends| {
            let mut filled = bytes.len().min(total);
            heap[..filled].copy_from_slice(&bytes[..filled]);
            while filled < total {
                let more = filled.min(total - filled);
                heap.copy_within(..more, filled);
                filled += more;
            }
            let len = bytes.len() as u32;
            vectorized!(
                ends.iter_mut().zip(1..).for_each(|(end, rows): (_, u32)| *end = rows.wrapping_mul(len))
            );
            Ok(())
        })
    }

    /// Appends `rows` rows of at most `max_bytes` in all. `fill` gets the heap, with [`Self::SLACK`] to spare,
    /// and writes where each row ends in it; ends that do not ascend within `max_bytes` are an error.
    #[inline]
    pub fn extend_with(
        &mut self,
        rows: usize,
        max_bytes: usize,
        fill: impl FnOnce(&mut [u8], &mut [u32]) -> Result<()>,
    ) -> Result<()> {
        self.admit(rows, max_bytes)?;
        let (first, base) = (self.offsets.len(), self.heap.len());
        let filled = fill(self.heap.grow(max_bytes + Self::SLACK), self.offsets.grow(rows));
        self.accept(filled, first, base, max_bytes)
    }

    fn accept(&mut self, filled: Result<()>, first: usize, base: usize, max_bytes: usize) -> Result<()> {
        let ends = &mut self.offsets[first..];
        let used = ends.last().map_or(0, |&end| end as usize);
        if filled.is_ok() && used <= max_bytes && ascends(ends) {
            vectorized!(ends.iter_mut().for_each(|end| *end += base as u32));
            self.heap.truncate(base + used);
            return Ok(());
        }
        self.offsets.truncate(first);
        self.heap.truncate(base);
        filled.and(Err(crate::err!(Corrupt, "string lengths disagree with their bytes")))
    }

    /// Appends the strings of `heap` that start at `starts` and have the given `lengths`.
    pub fn gather(&mut self, heap: &[u8], starts: &[u32], lengths: &[u32]) -> Result<()> {
        let total = vectorized!(lengths.iter().map(|&len| len as usize).sum());
        self.extend_with(starts.len(), total, |out, ends| {
            let mut at = 0;
            for ((&start, &len), end) in starts.iter().zip(lengths).zip(ends) {
                let (start, len) = (start as usize, len as usize);
                match heap.get(start..start + Self::SLACK) {
                    Some(word) if len <= Self::SLACK => out[at..at + Self::SLACK].copy_from_slice(word),
                    _ => {
                        ensure!(start + len <= heap.len(), Corrupt, "a string lies outside its bytes");
                        out[at..at + len].copy_from_slice(&heap[start..start + len]);
                    }
                }
                at += len;
                *end = at as u32;
            }
            Ok(())
        })
    }

    /// Turns the last `count` rows into `rows` rows: they go to the ascending `positions`, and the others are empty.
    pub fn spread(&mut self, count: usize, positions: impl Iterator<Item = usize>, rows: usize) {
        let first = self.offsets.len() - count;
        let (mut end, moved) = (self.offsets[first - 1], BufferMut::from(&self.offsets[first..]));
        self.text_rows = self.text_rows.min(first - 1);
        self.offsets.truncate(first);
        let ends = self.offsets.grow(rows);
        ends.fill(0);
        positions.zip(&*moved).for_each(|(position, &end)| ends[position] = end);
        for slot in ends {
            end = end.max(*slot);
            *slot = end;
        }
    }

    /// Validates the rows appended since the last call, while they are still in the cache.
    pub(crate) fn check_text(&mut self) {
        if is_text(&self.offsets[self.text_rows..], &self.heap) {
            self.text_rows = self.offsets.len() - 1;
        }
    }

    /// Takes the rows since the last check as text. Each must be a copy of a whole row of checked [`Strings`].
    pub(crate) fn vouch_for_text(&mut self) {
        self.text_rows = self.offsets.len() - 1;
    }

    pub(crate) fn all_text(&self) -> bool {
        self.text_rows == self.offsets.len() - 1
    }

    /// The strings.
    pub fn finish(self) -> Strings {
        Strings { is_text: self.all_text(), offsets: self.offsets.freeze(), heap: self.heap.freeze() }
    }
}
