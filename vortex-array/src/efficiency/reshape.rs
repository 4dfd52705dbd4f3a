//! Bringing a figure within a bound by the cheapest means.

use std::ops::Range;

use super::Kept;
use crate::arrays::{Chunked, Dict, Slice, Take};
use crate::{
    Array, BooleanBuffer, Buffer, Encoding, Error, Kind, Nested, Physical, Result, Strings, ensure,
    with_width,
};

#[derive(Clone, Copy, PartialEq)]
enum Figure {
    Storage,
    /// As `Storage`, but a buffer that several nodes share is written once for each.
    Written,
    Compute,
}

/// Gives [`Encoding::rebuild`] an equal replacement for each part of a node.
pub struct Parts {
    figure: Figure,
    bound: f64,
}

impl Array {
    /// An equal array whose storage efficiency is at most `max_storage`: this one if it is, else with what no
    /// row needs trimmed away, and decoded only where that is not enough. A bound of 1 or more is always met;
    /// below that the result is the best form found without compressing (see [`Self::compact_with`]).
    pub fn compact(&self, max_storage: f64) -> Result<Self> {
        Parts::new(Figure::Storage, max_storage)?.child(self)
    }

    /// As [`Self::compact`]; what still breaks the bound is then passed to `compress`, field by field.
    pub fn compact_with(&self, max_storage: f64, compress: &dyn Fn(&Self) -> Result<Self>) -> Result<Self> {
        let parts = Parts::new(Figure::Storage, max_storage)?;
        parts.recompress(&parts.child(self)?, compress)
    }

    /// As [`Self::compact`], counting a shared buffer as often as serializing would write it.
    pub fn compact_for_writing(&self, max_storage: f64) -> Result<Self> {
        Parts::new(Figure::Written, max_storage)?.child(self)
    }

    /// An equal array whose compute efficiency is at most `max_compute`. Only the nodes that break the bound are
    /// executed. A bound of 1 or more is always met; below that the result is the best form found.
    pub fn execute_until(&self, max_compute: f64) -> Result<Self> {
        Parts::new(Figure::Compute, max_compute)?.child(self)
    }
}

impl Parts {
    fn new(figure: Figure, bound: f64) -> Result<Self> {
        ensure!(!bound.is_nan(), Invalid, "the bound is not a number");
        Ok(Self { figure, bound })
    }

    /// An equal array that is within the bound if that can be.
    pub fn child(&self, array: &Array) -> Result<Array> {
        let figure = self.measure(array, Kept::now)?;
        if figure <= self.bound {
            return Ok(array.clone());
        }
        if array.is_empty() {
            return Ok(Array::empty(array.dtype()));
        }
        let mut best = (figure, array.clone());
        if let Some(trimmed) = self.trim(array)? {
            // A new form must still hold once reading it has built its tables.
            let trimmed_figure = self.measure(&trimmed, Kept::once_read)?;
            // Compressed bytes that outweigh their rows are not worth keeping under any bound.
            let limit = if trimmed.buffers().is_empty() { self.bound.max(1.0) } else { 1.0 };
            if trimmed_figure <= limit && trimmed_figure < figure {
                return Ok(trimmed);
            }
            if trimmed_figure < figure {
                best = (trimmed_figure, trimmed);
            }
        }
        if best.0 <= 1.0 {
            return Ok(best.1);
        }
        match self.decode(array) {
            Err(Error::TooLarge(_)) => Ok(best.1),
            decoded => decoded,
        }
    }

    /// The given rows of a child; see [`Self::child`].
    pub fn rows(&self, child: &Array, rows: Range<usize>) -> Result<Array> {
        self.child(&child.slice(rows)?)
    }

    /// The same bytes; when compacting, in an allocation that holds nothing else.
    pub fn buffer(&self, buffer: &Buffer) -> Result<Buffer> {
        let pins_more = self.figure != Figure::Compute && buffer.allocation().1 > buffer.len();
        Ok(if pins_more { Buffer::copy_of(buffer.read_all()?) } else { buffer.clone() })
    }

    /// The whole of `rebuild`, for a node that has no buffers and whose children all have its rows.
    pub fn aligned(
        &self,
        encoding: impl Encoding,
        this: &Array,
        rows: Range<usize>,
    ) -> Result<Option<Array>> {
        let children = this.children().iter().map(|child| self.rows(child, rows.clone()));
        Ok(Some(Array::new(
            encoding,
            this.dtype().clone(),
            rows.len(),
            children.collect::<Result<_>>()?,
            vec![],
        )))
    }

    fn measure(&self, array: &Array, kept: fn(&Array) -> u64) -> Result<f64> {
        let (decoded, canonical) = super::Tally::measure(array)?;
        let bytes = match self.figure {
            Figure::Storage => kept(array),
            Figure::Written => kept(array).max(array.nbytes() as u64),
            Figure::Compute => decoded,
        };
        Ok(super::figure(bytes, canonical))
    }

    /// The same encoding over just the parts that the rows need.
    fn trim(&self, array: &Array) -> Result<Option<Array>> {
        if let Some(slice) = array.downcast::<Slice>() {
            let (whole, start) = (array.child(0), slice.start());
            return whole.encoding().rebuild(whole, start..start + array.len(), self);
        }
        // Pieces that share a dictionary are trimmed as one, so that they go on sharing it.
        if (array.downcast::<Chunked>().is_some() || array.downcast::<Take>().is_some())
            && let Some((codes, dictionary)) = array.as_dictionary()?
        {
            let codes = if array.dtype().is_nullable() { codes.nullable() } else { codes };
            return self.trim(&Dict::try_new(codes, dictionary)?);
        }
        array.encoding().rebuild(array, 0..array.len(), self)
    }

    /// The canonical form of one level.
    fn decode(&self, array: &Array) -> Result<Array> {
        let (dtype, len) = (array.dtype(), array.len());
        let values = match dtype.physical() {
            Physical::Fixed(width) => {
                let values = self.buffer(&with_width!(width, T => array.values::<T>()?.into()))?;
                crate::arrays::Plain::try_new(dtype, values)?
            }
            Physical::Bits if *dtype.storage().kind() == Kind::Null => return Ok(Array::null(dtype, len)),
            Physical::Bits => Array::from_bits(dtype, self.bits(&array.bits(array.all())?)?)?,
            Physical::Bytes => {
                let strings = array.strings()?.trimmed();
                let offsets = self.buffer(&strings.offsets().clone().into())?.load()?;
                let heap = self.buffer(&strings.heap().clone().into())?.load()?;
                Array::from_strings(dtype, Strings::try_new(offsets, heap)?)?
            }
            Physical::Nested => {
                let Nested { children, offsets } = array.nested()?;
                let children =
                    children.iter().map(|child| self.child(&self.joined(child)?)).collect::<Result<_>>()?;
                Array::from_children(dtype, len, children, offsets.map(Array::from))?
            }
        };
        values.with_validity(array.validity(array.all())?.map(|valid| self.bits(&valid)).transpose()?)
    }

    /// The array, in one piece if it is in crumbs.
    fn joined(&self, array: &Array) -> Result<Array> {
        match Chunked::is_in_crumbs(array) {
            true => self.trim(array)?.map_or_else(|| self.decode(array), Ok),
            false => Ok(array.clone()),
        }
    }

    fn bits(&self, bits: &BooleanBuffer) -> Result<BooleanBuffer> {
        let bytes = Buffer::from(bits.sliced()).slice(0..bits.len().div_ceil(8))?;
        Ok(BooleanBuffer::new(self.buffer(&bytes)?.load::<u8>()?.into_arrow(), 0, bits.len()))
    }

    fn recompress(&self, array: &Array, compress: &dyn Fn(&Array) -> Result<Array>) -> Result<Array> {
        let figure = self.measure(array, Kept::now)?;
        if figure <= self.bound || array.is_empty() {
            return Ok(array.clone());
        }
        let compressed = match array.dtype().kind() {
            Kind::Struct(_) => array.rebuild_plain(&|field| self.recompress(field, compress))?,
            _ => compress(array)?,
        };
        Ok(if self.measure(&compressed, Kept::once_read)? < figure { compressed } else { array.clone() })
    }
}
