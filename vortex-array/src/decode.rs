//! Reading an array's rows: the block loop around [`crate::Encoding::decode`], and typed ways to call it.

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use bytemuck::Pod;

use crate::arrays::{Bool, Masked, Plain, Relabel, VarBin};
use crate::simd::append_bits;
use crate::{
    Array, BLOCK_ROWS, BufferMut, BytesBuilder, Int, Kind, MAX_BUFFER_BYTES, NestedBuilder, Out, PType,
    Physical, Result, Rows, Scalar, Strings, Values, Wide, ensure, vectorized, with_int, with_unsigned,
    with_width,
};

/// One level of a decoded nested array; the children may still be lazy or compressed.
pub struct Nested {
    /// A struct's fields, or the one child of a list's elements.
    pub children: Vec<Array>,
    /// For lists of varying size: where each starts among the elements, from zero, and where the last ends.
    pub offsets: Option<Values<u32>>,
}

const MIN_SAMPLED_BYTES: usize = 1 << 20;

/// Fewer indices than this are always found one by one.
pub(crate) const DENSE_FROM: usize = 64;

/// Whether decoding the range that `count` indices span beats finding each on its own.
pub(crate) fn is_dense(count: usize, span: usize) -> bool {
    span <= 12 * count
}

impl Array {
    /// Decodes `rows` into `out`, block by block. The rows must be within the array.
    #[inline]
    pub fn decode(&self, rows: Rows, out: Out) -> Result<()> {
        match rows {
            _ if rows.is_empty() => Ok(()),
            Rows::Range(..) if rows.len() <= BLOCK_ROWS => self.encoding().decode(self, rows, out),
            Rows::Indices(indices) if indices.len() < DENSE_FROM => self.encoding().decode(self, rows, out),
            _ => self.decode_blocks(rows, out),
        }
    }

    fn decode_blocks(&self, rows: Rows, mut out: Out) -> Result<()> {
        let is_fixed_range = matches!((rows, &out), (Rows::Range(..), Out::Fixed(_)));
        if matches!(out, Out::Nested(_)) || is_fixed_range && self.encoding().takes_long_ranges() {
            return self.encoding().decode(self, rows, out);
        }
        rows.blocks().try_for_each(|block| {
            let (rows, out) = (rows.part(block.clone()), out.part(block, self.dtype()));
            if let (Rows::Indices(indices), Out::Fixed(_)) = (rows, &out)
                && self.downcast::<Plain>().is_none()
                && let span = rows.span()
                && is_dense(indices.len(), span.len())
            {
                return with_width!(self.dtype().width(), T => {
                    let mut all = BufferMut::<T>::scratch(span.len());
                    self.decode_into(span.clone().into(), &mut all)?;
                    let all = &*all;
                    out.fixed::<T>()?.iter_mut().zip(indices).for_each(|(slot, row)| *slot = all[row - span.start]);
                    Ok(())
                });
            }
            self.encoding().decode(self, rows, out)
        })
    }

    /// Decodes fixed-width `rows` as any plain type of their width.
    #[inline]
    pub fn decode_into<T: Pod>(&self, rows: Rows, out: &mut [T]) -> Result<()> {
        let fits = size_of::<T>() == self.dtype().width() && out.len() == rows.len();
        ensure!(fits, Corrupt, "{} does not decode as values of {} bytes", self.dtype(), size_of::<T>());
        self.decode(rows, out.into())
    }

    /// Decodes `rows` of any integer type, converting them to `T` as `as` does.
    pub fn decode_as<T: Int>(&self, rows: Rows, out: &mut [T]) -> Result<()> {
        let ptype = self.dtype().int_ptype()?;
        if ptype.width() == size_of::<T>() {
            return self.decode_into(rows, out);
        }
        with_int!(ptype, S => {
            let mut stored = BufferMut::<S>::scratch(rows.len().min(BLOCK_ROWS));
            rows.blocks().try_for_each(|block| {
                let (stored, out) = (&mut stored[..block.len()], &mut out[block.clone()]);
                self.decode_into(rows.part(block), stored)?;
                vectorized!(out.iter_mut().zip(&*stored).for_each(|(slot, value)| *slot = value.cast()));
                Ok(())
            })
        })
    }

    /// `rows` of any integer type, converted to `T` as `as` does.
    #[inline]
    pub fn ints<T: Int>(&self, rows: Rows) -> Result<BufferMut<T>> {
        let mut values = BufferMut::try_scratch(rows.len())?;
        self.decode_as(rows, &mut values)?;
        Ok(values)
    }

    /// The same integers in the narrowest type of their signedness that holds them all.
    pub fn narrowed(&self) -> Result<Self> {
        let ptype = self.dtype().int_ptype()?;
        let (min, max) = with_int!(ptype, T => {
            let (min, max) = crate::stats::min_max(&self.values::<T>()?).unwrap_or_default();
            (min.into(), max.into())
        });
        self.cast_ints(ptype.narrowest(min, max))
    }

    /// The same integers as another integer type, converted as `as` does.
    pub fn cast_ints(&self, ptype: PType) -> Result<Self> {
        if self.dtype().kind() == &Kind::Primitive(ptype) {
            return Ok(self.clone());
        }
        let dtype = crate::DType::from(ptype).with_nullable(self.dtype().is_nullable());
        let values =
            with_unsigned!(ptype, T => Self::from_values(&dtype, self.ints::<T>(self.all())?.freeze()))?;
        values.with_validity(self.validity(self.all())?)
    }

    /// One row of an integer array as a position, ignoring nulls; an error if the row is past the end.
    pub fn index_at(&self, row: usize) -> Result<usize> {
        ensure!(row < self.len(), Corrupt, "position {row} is past the end of {} offsets", self.len());
        with_int!(self.dtype().int_ptype()?, T => {
            let mut value = [T::default()];
            self.decode_into(Rows::Indices(&[row]), &mut value)?;
            Ok(value[0].index())
        })
    }

    /// The node beneath those that change only nulls or the type's name.
    pub(crate) fn bare(&self) -> &Self {
        let mut array = self;
        while array.downcast::<Masked>().is_some() || array.downcast::<Relabel>().is_some() {
            array = array.child(0);
        }
        array
    }

    /// Whether the values lie in memory in canonical form, so that asking for all of them copies nothing.
    pub fn is_plain(&self) -> bool {
        let bare = self.bare();
        (bare.downcast::<Plain>().is_some() && bare.buffer(0).resident().is_some())
            || bare.downcast::<VarBin>().and_then(VarBin::decoded).is_some()
    }

    /// Every fixed-width value as any plain type of that width; not copied if the array is plain.
    pub fn values<T: Pod>(&self) -> Result<Values<T>> {
        if self.bare().downcast::<Plain>().is_some() && size_of::<T>() == self.dtype().width() {
            return self.bare().buffer(0).load();
        }
        let mut values = BufferMut::try_scratch(self.len())?;
        self.decode_into(self.all(), &mut values)?;
        Ok(values.freeze())
    }

    /// The booleans at `rows`, ignoring nulls.
    pub fn bits(&self, rows: Rows) -> Result<BooleanBuffer> {
        if let (Some(bool), Rows::Range(start, end)) = (self.bare().downcast::<Bool>(), rows) {
            return bool.share(self.bare(), start..end);
        }
        let mut bits = bit_builder(rows.len())?;
        self.decode(rows, Out::Bits(&mut bits))?;
        Ok(bits.build())
    }

    /// Every string; not copied if the array is plain. Text is validated.
    pub fn strings(&self) -> Result<Strings> {
        let is_text = *self.dtype().storage().kind() == Kind::Utf8;
        let strings = match self.bare().downcast::<VarBin>().and_then(VarBin::decoded) {
            Some(strings) => strings.clone(),
            None => self.decode_strings(is_text)?,
        };
        if is_text { strings.into_text(|| self.validity(self.all())) } else { Ok(strings) }
    }

    fn decode_strings(&self, mut check_text: bool) -> Result<Strings> {
        ensure!(self.len() < MAX_BUFFER_BYTES / 4, TooLarge, "{} strings are too many at once", self.len());
        let mut strings = BytesBuilder::with_capacity(self.len().min(1 << 20), 0);
        for block in self.all().blocks() {
            self.decode(block.clone().into(), Out::Bytes(&mut strings))?;
            if block.start == 0 && block.end < self.len() {
                strings.reserve(self.bytes_to_reserve(block.end, strings.heap_len())?);
            }
            if check_text {
                strings.check_text();
                check_text = strings.all_text();
            }
        }
        Ok(strings.finish())
    }

    /// Room for the strings after the first `rows`, which took `bytes`. Too little or far too much costs a copy.
    fn bytes_to_reserve(&self, rows: usize, bytes: usize) -> Result<usize> {
        let alike = bytes.saturating_mul(self.len() - rows) / rows;
        // In sorted data the first rows are not typical. A sample is worth its time if the strings are long and many.
        if alike > MIN_SAMPLED_BYTES && bytes > 16 * rows {
            let sampled = (self.footprint()?.canonical as usize).saturating_sub(4 * self.len() + bytes);
            if sampled.abs_diff(alike) > alike / 8 {
                return Ok(sampled.min(4 * alike) * 5 / 4);
            }
        }
        Ok(alike + alike / 16 + bytes)
    }

    /// The children of a struct, list, map or Variant. Decodes list offsets and nothing beneath them.
    /// Children know nothing of this array's nulls.
    pub fn nested(&self) -> Result<Nested> {
        ensure!(
            self.len() < MAX_BUFFER_BYTES / 8,
            TooLarge,
            "{} nested rows are too many at once",
            self.len()
        );
        let mut nested = NestedBuilder::new(self.dtype());
        self.decode(self.all(), Out::Nested(&mut nested))?;
        let children =
            self.dtype().children().zip(nested.pieces).map(|(dtype, pieces)| Self::chunked(dtype, pieces));
        let has_offsets = matches!(self.dtype().storage().kind(), Kind::List(_) | Kind::Map(..));
        Ok(Nested {
            children: children.collect::<Result<_>>()?,
            offsets: has_offsets.then(|| nested.offsets.freeze()),
        })
    }

    /// Which of `rows` are not null; `None` if that is known to be all of them.
    #[inline]
    pub fn validity(&self, rows: Rows) -> Result<Option<BooleanBuffer>> {
        if !self.dtype().is_nullable() || rows.is_empty() {
            return Ok(None);
        }
        ensure!(rows.len() <= MAX_BUFFER_BYTES, TooLarge, "{} rows are too many at once", rows.len());
        Ok(self.encoding().validity(self, rows)?.filter(BooleanBuffer::has_false))
    }

    /// One row.
    pub fn scalar_at(&self, row: usize) -> Result<Scalar> {
        self.check_row(row)?;
        let rows = Rows::Indices(&[row]);
        if self.validity(rows)?.is_some() {
            return Ok(Scalar::Null);
        }
        Ok(match self.dtype().physical() {
            Physical::Fixed(width) => {
                let mut bits = Wide::default();
                self.decode(rows, Out::Fixed(&mut bytemuck::bytes_of_mut(&mut bits)[..width]))?;
                Scalar::from_bits(self.dtype(), bits)
            }
            Physical::Bits => Scalar::Bool(self.bits(rows)?.value(0)),
            Physical::Bytes => Scalar::Bytes(self.slice(row..row + 1)?.strings()?.get(0).to_vec()),
            Physical::Nested => {
                let children = self.slice(row..row + 1)?.nested()?.children;
                let items =
                    children.iter().flat_map(|child| (0..child.len()).map(|row| child.scalar_at(row)));
                Scalar::List(items.collect::<Result<_>>()?)
            }
        })
    }

    /// Whether both hold the same values and nulls, whatever their encodings. Floats are compared by their bits.
    pub fn same_rows(&self, other: &Self) -> Result<bool> {
        if self.len() != other.len() || self.dtype().with_nullable(true) != other.dtype().with_nullable(true)
        {
            return Ok(false);
        }
        let validity = self.validity(self.all())?;
        if validity != other.validity(other.all())? {
            return Ok(false);
        }
        let [a, b] = [self, other]
            .map(|array| validity.as_ref().map_or_else(|| Ok(array.clone()), |valid| array.filter(valid)));
        let (a, b) = (a?, b?);
        Ok(match a.dtype().physical() {
            Physical::Fixed(width) => with_width!(width, T => *a.values::<T>()? == *b.values::<T>()?),
            Physical::Bits => a.bits(a.all())? == b.bits(b.all())?,
            Physical::Bytes => a.strings()?.iter().eq(b.strings()?.iter()),
            Physical::Nested => {
                let (a, b) = (a.nested()?, b.nested()?);
                let mut children = a.children.iter().zip(&b.children);
                let same_children =
                    children.try_fold(true, |same, (a, b)| a.same_rows(b).map(|also| same && also))?;
                same_children && a.offsets.as_deref() == b.offsets.as_deref()
            }
        })
    }

    /// The same rows in a plain encoding; the children of a nested array stay as they are.
    pub fn decode_level(&self) -> Result<Self> {
        self.rebuild_plain(&|child| Ok(child.clone()))
    }

    /// The same rows, fully decoded.
    pub fn canonical(&self) -> Result<Self> {
        self.rebuild_plain(&Self::canonical)
    }

    pub(crate) fn rebuild_plain(&self, map_child: &dyn Fn(&Self) -> Result<Self>) -> Result<Self> {
        let (dtype, len) = (self.dtype(), self.len());
        let values = match dtype.physical() {
            Physical::Fixed(width) => with_width!(width, T => Self::from_values(dtype, self.values::<T>()?))?,
            Physical::Bits if *dtype.storage().kind() == Kind::Null => return Ok(Self::null(dtype, len)),
            Physical::Bits => Self::from_bits(dtype, self.bits(self.all())?)?,
            Physical::Bytes => Self::from_strings(dtype, self.strings()?)?,
            Physical::Nested => {
                let Nested { children, offsets } = self.nested()?;
                let children = children.iter().map(map_child).collect::<Result<_>>()?;
                Self::from_children(dtype, len, children, offsets.map(Self::from))?
            }
        };
        values.with_validity(self.validity(self.all())?)
    }
}

/// An empty builder with room for a number of bits that comes from a file.
pub fn bit_builder(len: usize) -> Result<BooleanBufferBuilder> {
    ensure!(len <= MAX_BUFFER_BYTES, TooLarge, "{len} rows are too many at once");
    Ok(BooleanBufferBuilder::new(len))
}

/// The bits at `rows`.
pub fn select_bits(bits: &BooleanBuffer, rows: Rows) -> BooleanBuffer {
    match rows {
        Rows::Range(start, end) => bits.slice(start, end - start),
        Rows::Indices(indices) => {
            let mut picked = BooleanBufferBuilder::new(indices.len());
            append_bits(indices, &mut picked, |row| bits.value(row));
            picked.build()
        }
    }
}

/// The rows valid in both; `None` stands for all.
pub fn both_valid(a: Option<BooleanBuffer>, b: Option<BooleanBuffer>) -> Option<BooleanBuffer> {
    match (a, b) {
        (Some(a), Some(b)) => Some(&a & &b),
        (a, b) => a.or(b),
    }
}

/// `len` equal bits.
pub fn uniform_bits(value: bool, len: usize) -> BooleanBuffer {
    if value { BooleanBuffer::new_set(len) } else { BooleanBuffer::new_unset(len) }
}
