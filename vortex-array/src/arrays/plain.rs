//! Numbers and decimals, one after the other.

use bytemuck::Pod;

use super::{Relabel, Widen};
use crate::wire::Varints;
use crate::{
    Array, Buffer, DType, Editions, Encoding, Kind, Native, Op, Out, PType, Result, Rows, Values, Wire,
    WireNode, bail, ensure, with_width,
};

/// Fixed-width values in their decoded form.
#[derive(Debug)]
pub struct Plain;

impl Plain {
    /// An array of a fixed-width type over `buffer`.
    pub fn try_new(dtype: &DType, buffer: Buffer) -> Result<Array> {
        let width = dtype.width();
        let whole = width > 0 && buffer.len().is_multiple_of(width);
        ensure!(whole, Corrupt, "{} bytes are not values of type {dtype}", buffer.len());
        let (len, buffer) = (buffer.len() / width, buffer.aligned(width.min(16))?);
        Relabel::around(dtype, |dtype| Ok(Array::new(Self, dtype.clone(), len, vec![], vec![buffer])))
    }
}

impl Array {
    /// A non-nullable array of a copy of `values`.
    pub fn from_slice<T: Native>(values: &[T]) -> Self {
        Values::from(values).into()
    }

    /// An array of a fixed-width type, without nulls, from the bits of its values.
    pub fn from_values<T: Pod>(dtype: &DType, values: Values<T>) -> Result<Self> {
        Plain::try_new(dtype, values.into())
    }
}

impl<T: Native> From<Values<T>> for Array {
    fn from(values: Values<T>) -> Self {
        Self::new(Plain, T::PTYPE.into(), values.len(), vec![], vec![values.into()])
    }
}

impl<T: Native> From<crate::BufferMut<T>> for Array {
    fn from(values: crate::BufferMut<T>) -> Self {
        values.freeze().into()
    }
}

fn gather<T: Pod>(buffer: &Buffer, rows: Rows, out: &mut [T]) -> Result<()> {
    match rows {
        Rows::Range(start, end) => out.copy_from_slice(buffer.typed(start..end)?),
        // Few rows of a buffer that is still on disk: fetch only their pages.
        Rows::Indices(indices) if buffer.resident().is_none() && indices.len() < buffer.len() / 2048 => {
            for (slot, &row) in out.iter_mut().zip(indices) {
                *slot = buffer.typed(row..row + 1)?[0];
            }
        }
        Rows::Indices(indices) => {
            let values = buffer.typed::<T>(0..buffer.len() / size_of::<T>())?;
            out.iter_mut().zip(indices).for_each(|(slot, &row)| *slot = values[row]);
        }
    }
    Ok(())
}

impl Encoding for Plain {
    fn name(&self) -> &'static str {
        "plain"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        with_width!(this.dtype().width(), T => gather::<T>(this.buffer(0), rows, out.fixed()?))
    }

    fn write(&self, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
        let width = this.dtype().width();
        let too_wide = width == 32 && editions.oldest_reader() <= 36;
        ensure!(
            !too_wide,
            Unsupported,
            "{} needs edition core2025.06.0: older readers stop at 38 digits",
            this.dtype()
        );
        let wire = match this.dtype().ptype() {
            Some(_) => Wire::new("vortex.primitive"),
            None => Wire::new("vortex.decimal").varints(&[(1, width.ilog2().into())]),
        };
        Ok(Some(wire.buffer(this.buffer(0).clone(), width.min(16)).validity_last()))
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        let (Op::Slice(rows), width) = (op, this.dtype().width()) else { return Ok(None) };
        let buffer = this.buffer(0).slice(rows.start * width..rows.end * width)?;
        Ok(Some(Array::new(Self, this.dtype().clone(), rows.len(), vec![], vec![buffer])))
    }
}

pub(super) fn read(node: &WireNode) -> Result<Array> {
    node.ptype()?;
    node.masked(Plain::try_new(node.dtype(), node.buffer(0, 1)?)?, 0)
}

pub(super) fn read_decimal(node: &WireNode) -> Result<Array> {
    let dtype = node.dtype();
    ensure!(matches!(dtype.kind(), Kind::Decimal(..)), Corrupt, "{dtype} is not a decimal type");
    let stored = match Varints::parse(node.metadata())?.get(1) {
        narrow @ 0..4 => DType::from(PType::from_wire(4 + narrow as u32)?),
        4 => DType::decimal(38, 0)?,
        5 => DType::decimal(76, 0)?,
        other => bail!(Corrupt, "unknown decimal width {other}"),
    };
    let values = match stored.width() == dtype.width() {
        true => Plain::try_new(dtype, node.buffer(0, 1)?)?,
        false => Widen::try_new(
            dtype,
            Plain::try_new(&stored.with_nullable(dtype.is_nullable()), node.buffer(0, 1)?)?,
        )?,
    };
    node.masked(values, 0)
}
