//! Where decoded rows go.

use std::ops::Range;

use arrow_buffer::BooleanBufferBuilder;
use bytemuck::Pod;

use crate::{Array, BufferMut, BytesBuilder, DType, Error, Result, ensure, err};

/// The caller's memory for the rows being decoded; the variant follows [`DType::physical`].
/// Values under a null are arbitrary, but must be written.
pub enum Out<'a> {
    /// Exactly the bytes of the rows, aligned to their type.
    Fixed(&'a mut [u8]),
    /// Append one bit a row.
    Bits(&'a mut BooleanBufferBuilder),
    /// Append one byte string a row.
    Bytes(&'a mut BytesBuilder),
    /// Append the rows' children, which may stay lazy.
    Nested(&'a mut NestedBuilder),
}

fn mismatch() -> Error {
    err!(Corrupt, "an encoding was given a type that it cannot hold")
}

impl<'a, T: Pod> From<&'a mut [T]> for Out<'a> {
    #[inline]
    fn from(values: &'a mut [T]) -> Self {
        Self::Fixed(bytemuck::cast_slice_mut(values))
    }
}

impl<'a> Out<'a> {
    /// The same destination, for a child to fill before the parent fixes it in place.
    #[inline]
    pub fn reborrow(&mut self) -> Out<'_> {
        match self {
            Self::Fixed(bytes) => Out::Fixed(bytes),
            Self::Bits(bits) => Out::Bits(bits),
            Self::Bytes(bytes) => Out::Bytes(bytes),
            Self::Nested(nested) => Out::Nested(nested),
        }
    }

    /// The destination of the rows at `positions`. Parts must be decoded in order, since builders append.
    #[inline]
    pub fn part(&mut self, positions: Range<usize>, dtype: &DType) -> Out<'_> {
        match self {
            Self::Fixed(bytes) => {
                Out::Fixed(&mut bytes[positions.start * dtype.width()..positions.end * dtype.width()])
            }
            other => other.reborrow(),
        }
    }

    /// The destination of fixed-width rows, as any plain type of their width.
    #[inline]
    pub fn fixed<T: Pod>(self) -> Result<&'a mut [T]> {
        let Self::Fixed(bytes) = self else { return Err(mismatch()) };
        bytemuck::try_cast_slice_mut(bytes).map_err(|_| mismatch())
    }

    /// The destination of booleans.
    pub fn bits(self) -> Result<&'a mut BooleanBufferBuilder> {
        if let Self::Bits(bits) = self { Ok(bits) } else { Err(mismatch()) }
    }

    /// The destination of text or bytes.
    pub fn bytes(self) -> Result<&'a mut BytesBuilder> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(mismatch()) }
    }

    /// The destination of structs, lists, maps and Variants.
    pub fn nested(self) -> Result<&'a mut NestedBuilder> {
        if let Self::Nested(nested) = self { Ok(nested) } else { Err(mismatch()) }
    }
}

/// The most elements in one list.
const MAX_LIST_ELEMENTS: usize = 1 << 27;

/// Collects the children of nested rows, piece by piece, without decoding them.
pub struct NestedBuilder {
    pub(crate) pieces: Vec<Vec<Array>>,
    pub(crate) offsets: BufferMut<u32>,
}

impl NestedBuilder {
    pub(crate) fn new(dtype: &DType) -> Self {
        Self { pieces: dtype.children().map(|_| Vec::new()).collect(), offsets: BufferMut::filled(0, 1) }
    }

    /// Appends rows as their children: each field of a struct, or the elements of fixed-size lists.
    pub fn push_children(&mut self, children: impl IntoIterator<Item = Result<Array>>) -> Result<()> {
        self.pieces
            .iter_mut()
            .zip(children)
            .try_for_each(|(pieces, child)| child.map(|child| pieces.push(child)))
    }

    /// Appends lists: `elements` back to back, and where each list ends among them.
    pub fn push_lists(&mut self, ends: impl Iterator<Item = usize>, elements: Array) -> Result<()> {
        let base = self.offsets[self.offsets.len() - 1] as usize;
        ensure!(
            elements.len() <= i32::MAX as usize - base,
            TooLarge,
            "lists of over 2^31 elements in one batch"
        );
        let first = self.offsets.len() - 1;
        self.offsets.try_reserve(ends.size_hint().0)?;
        self.offsets.extend(ends.map(|end| (base + end) as u32));
        // A few bytes can claim any number of elements. Past the limit they must be in memory, and in several lists.
        if elements.len() > MAX_LIST_ELEMENTS {
            let longest = self.offsets[first..].windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(0);
            let is_backed = elements.len() / 8 <= elements.nbytes() && longest as usize <= MAX_LIST_ELEMENTS;
            ensure!(is_backed, TooLarge, "a list, or a batch of compressed lists, of over 2^27 elements");
        }
        self.push_children([Ok(elements)])
    }
}
