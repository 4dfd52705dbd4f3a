//! One value, repeated.

use super::Relabel;
use crate::efficiency::{Content, Kept, Reach, Tally};
use crate::{
    Array, BooleanBuffer, BufferMut, DType, Editions, Encoding, Kind, Op, Out, Physical, Predicate, Result,
    Rows, Scalar, Wire, WireNode, ensure, uniform_bits, with_width,
};

/// The same value in every row.
#[derive(Debug)]
pub struct Constant {
    value: Scalar,
}

impl Constant {
    /// The value.
    pub fn value(&self) -> &Scalar {
        &self.value
    }

    /// The node's rows, all with the value in its first buffer.
    pub fn from_wire(node: &WireNode) -> Result<Array> {
        let mut value = Scalar::from_wire(node.buffer(0, 1)?.read_all()?, node.dtype())?;
        // Before 0.45, what lay beneath a signed frame of reference was written as unsigned.
        if let (Scalar::Int(number), Some(ptype)) = (&mut value, node.dtype().ptype())
            && (ptype.bounds().1 + 1..=ptype.unsigned().bounds().1).contains(number)
        {
            *number += 2 * ptype.bounds().0;
        }
        Array::constant(node.dtype(), value, node.len())
    }
}

impl Array {
    /// `len` rows of `value`.
    pub fn constant(dtype: &DType, value: Scalar, len: usize) -> Result<Self> {
        value.check(dtype)?;
        Ok(repeat(dtype, value, len))
    }

    /// `len` nulls. Of a non-nullable type they are zeros and empty values, fit to lie under a parent's nulls.
    pub fn null(dtype: &DType, len: usize) -> Self {
        repeat(dtype, Scalar::Null, len)
    }

    /// No rows.
    pub fn empty(dtype: &DType) -> Self {
        Self::null(dtype, 0)
    }

    /// A plain array of the given values.
    pub fn from_scalars(dtype: &DType, values: impl IntoIterator<Item = Scalar>) -> Result<Self> {
        let rows = values.into_iter().map(|value| Self::constant(dtype, value, 1));
        Self::chunked(dtype, rows.collect::<Result<_>>()?)?.canonical()
    }
}

fn repeat(dtype: &DType, value: Scalar, len: usize) -> Array {
    Array::new(Constant { value }, dtype.clone(), len, vec![], vec![])
}

impl Constant {
    fn decode_nested(&self, dtype: &DType, len: usize, out: Out) -> Result<()> {
        let items = if let Scalar::List(items) = &self.value { &items[..] } else { &[] };
        let Some(element) = dtype.element() else {
            let values = items.iter().cloned().chain(std::iter::repeat(Scalar::Null));
            return out.nested()?.push_children(
                dtype.children().zip(values).map(|(dtype, value)| Ok(repeat(dtype, value, len))),
            );
        };
        let one = match dtype.storage().kind() {
            Kind::FixedSizeList(_, size) if items.is_empty() => {
                return out
                    .nested()?
                    .push_children([Ok(Array::null(element, len.saturating_mul(*size as usize)))]);
            }
            Kind::FixedSizeList(..) => None,
            _ => Some(Array::from_slice(&[0, items.len() as u64])),
        };
        let one =
            Array::from_children(dtype, 1, vec![Array::from_scalars(element, items.iter().cloned())?], one)?;
        let mut zeros = BufferMut::try_scratch(len)?;
        zeros.fill(0);
        one.decode(Rows::Indices(&zeros), out)
    }
}

/// The [`Content::bytes`] of one row.
fn content_bytes(dtype: &DType, value: &Scalar) -> f64 {
    // Many rows, so that bits and the last offset get their true share.
    const ROWS: usize = 1 << 16;
    let one = |dtype: &DType, value: &Scalar| {
        Content::of(content_bytes(dtype, value)).scaled(1, ROWS).canonical(dtype, ROWS) / ROWS as f64
    };
    match (value, dtype.storage().kind()) {
        (Scalar::Bytes(bytes), _) => bytes.len() as f64,
        (Scalar::List(items), _) => {
            let dtypes = dtype.children().chain(dtype.element().into_iter().cycle());
            items.iter().zip(dtypes).map(|(item, dtype)| one(dtype, item)).sum()
        }
        (_, Kind::FixedSizeList(element, size)) => f64::from(*size) * one(element, value),
        _ => dtype.fields().unwrap_or_default().iter().map(|field| one(&field.dtype, value)).sum(),
    }
}

fn held_bytes(value: &Scalar) -> usize {
    match value {
        Scalar::Bytes(bytes) => bytes.len(),
        Scalar::List(items) => items.iter().map(|item| size_of::<Scalar>() + held_bytes(item)).sum(),
        _ => 0,
    }
}

impl Encoding for Constant {
    fn name(&self) -> &'static str {
        "constant"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        match this.dtype().physical() {
            Physical::Fixed(width) => with_width!(width, T => {
                let (value, out) = (bytemuck::cast_slice::<u128, T>(&self.value.to_bits())[0], out.fixed::<T>()?);
                crate::vectorized!(out.fill(value));
            }),
            Physical::Bits => out.bits()?.append_n(rows.len(), self.value == Scalar::Bool(true)),
            Physical::Bytes => {
                let bytes = if let Scalar::Bytes(bytes) = &self.value { &bytes[..] } else { &[] };
                out.bytes()?.repeat(bytes, rows.len())?;
            }
            Physical::Nested => self.decode_nested(this.dtype(), rows.len(), out)?,
        }
        Ok(())
    }

    fn validity(&self, _: &Array, rows: Rows) -> Result<Option<BooleanBuffer>> {
        Ok(self.value.is_null().then(|| BooleanBuffer::new_unset(rows.len())))
    }

    fn test(&self, this: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
        let first = (rows.len() > 1).then(|| this.test(predicate, rows.part(0..1))).transpose()?;
        Ok(first.map(|first| uniform_bits(first.value(0), rows.len())))
    }

    fn write(&self, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
        let dtype = this.dtype();
        if *dtype.kind() == Kind::Null {
            return Ok(Some(Wire::new("vortex.null")));
        }
        // The reference validates a scalar of an extension type, and refuses some that a column may hold.
        if let (Kind::Extension(ext), false) = (dtype.kind(), self.value.is_null()) {
            let wrapped = Relabel::try_new(dtype, repeat(&ext.storage, self.value.clone(), this.len()))?;
            return wrapped.encoding().write(&wrapped, editions);
        }
        let is_filler = self.value.is_null() && !dtype.is_nullable();
        if this.is_empty()
            || is_filler
            || (dtype.physical() == Physical::Nested && editions.oldest_reader() < 84)
        {
            return Ok(None);
        }
        Ok(Some(Wire::new("vortex.constant").buffer(self.value.to_wire(dtype, editions).into(), 1)))
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        Ok(match op {
            Op::Slice(rows) => Some(repeat(this.dtype(), self.value.clone(), rows.len())),
            Op::Take(indices) => Some(repeat(this.dtype(), self.value.clone(), indices.len())),
            Op::Map(_) => None,
        })
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        let bytes = content_bytes(this.dtype(), &self.value) * rows.len() as f64;
        Ok(tally.leaf(
            this,
            rows,
            Content { bytes, has_nulls: self.value.is_null() && this.dtype().is_nullable() },
        ))
    }

    fn keeps(&self, _: &Array, kept: &mut Kept) {
        kept.bytes(self, held_bytes(&self.value));
    }
}

pub(super) fn read(node: &WireNode) -> Result<Array> {
    node.expect_children(0)?;
    Constant::from_wire(node)
}

pub(super) fn read_null(node: &WireNode) -> Result<Array> {
    ensure!(*node.dtype().kind() == Kind::Null, Corrupt, "{} is not the null type", node.dtype());
    Ok(Array::null(node.dtype(), node.len()))
}
