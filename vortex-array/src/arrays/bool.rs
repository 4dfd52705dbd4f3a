//! Booleans, one bit each.

use std::ops::Range;

use super::{Plain, Relabel};
use crate::simd::append_bits;
use crate::wire::Varints;
use crate::{
    Array, BooleanBuffer, Buffer, DType, Editions, Encoding, Kind, Op, Out, PType, Result, Rows, Wire,
    WireNode, ensure,
};

/// A bitmap, least significant bit first.
#[derive(Debug)]
pub struct Bool {
    /// The bit of row zero.
    offset: usize,
}

impl Bool {
    fn try_new(dtype: &DType, buffer: &Buffer, offset: usize, len: usize) -> Result<Array> {
        ensure!(*dtype.kind() == Kind::Bool, Corrupt, "{dtype} is not a boolean type");
        let buffer = buffer.slice(offset / 8..offset.saturating_add(len).div_ceil(8))?;
        Ok(Array::new(Self { offset: offset % 8 }, dtype.clone(), len, vec![], vec![buffer]))
    }

    /// The bits of `rows`, not copied if they are in memory.
    pub(crate) fn share(&self, this: &Array, rows: Range<usize>) -> Result<BooleanBuffer> {
        let (start, end) = (self.offset + rows.start, self.offset + rows.end);
        let bytes = this.buffer(0).slice(start / 8..end.div_ceil(8))?.load::<u8>()?;
        Ok(BooleanBuffer::new(bytes.into_arrow(), start % 8, rows.len()))
    }
}

impl Array {
    /// An array of a boolean type, without nulls.
    pub fn from_bits(dtype: &DType, bits: BooleanBuffer) -> Result<Self> {
        Relabel::around(dtype, |dtype| {
            Bool::try_new(dtype, &bits.inner().clone().into(), bits.offset(), bits.len())
        })
    }
}

impl From<BooleanBuffer> for Array {
    fn from(bits: BooleanBuffer) -> Self {
        let bytes =
            bits.inner().slice_with_length(bits.offset() / 8, (bits.offset() % 8 + bits.len()).div_ceil(8));
        Self::new(Bool { offset: bits.offset() % 8 }, DType::BOOL, bits.len(), vec![], vec![bytes.into()])
    }
}

impl Encoding for Bool {
    fn name(&self) -> &'static str {
        "bool"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        let (out, buffer) = (out.bits()?, this.buffer(0));
        match rows {
            Rows::Range(start, end) => {
                let (start, end) = (self.offset + start, self.offset + end);
                out.append_packed_range(
                    start % 8..start % 8 + rows.len(),
                    buffer.read(start / 8..end.div_ceil(8))?,
                );
            }
            Rows::Indices(indices) if indices.len() < buffer.len() / 2048 => {
                for bit in indices.iter().map(|row| self.offset + row) {
                    out.append(buffer.read(bit / 8..bit / 8 + 1)?[0] >> (bit % 8) & 1 == 1);
                }
            }
            Rows::Indices(indices) => {
                let bytes = buffer.read_all()?;
                append_bits(indices, out, |row| arrow_buffer::bit_util::get_bit(bytes, self.offset + row));
            }
        }
        Ok(())
    }

    fn write(&self, this: &Array, _: &Editions) -> Result<Option<Wire>> {
        let wire = Wire::new("vortex.bool").varints(&[(1, self.offset as u64)]);
        Ok(Some(wire.buffer(this.buffer(0).clone(), 1).validity_last()))
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        let Op::Slice(rows) = op else { return Ok(None) };
        Self::try_new(this.dtype(), this.buffer(0), self.offset + rows.start, rows.len()).map(Some)
    }
}

pub(super) fn read(node: &WireNode) -> Result<Array> {
    let offset = Varints::parse(node.metadata())?.size(1)?;
    ensure!(offset < 8, Corrupt, "a bit offset of {offset}");
    node.masked(Bool::try_new(node.dtype(), &node.buffer(0, 1)?, offset, node.len())?, 0)
}

/// One byte a row, true unless it is zero. Only read.
#[derive(Debug)]
struct ByteBool;

impl Encoding for ByteBool {
    fn name(&self) -> &'static str {
        "bytebool"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        this.child(0).test_values(rows, out.bits()?, |byte: u8| byte != 0)
    }
}

pub(super) fn read_bytes(node: &WireNode) -> Result<Array> {
    let bytes = Plain::try_new(&PType::U8.into(), node.buffer(0, 1)?)?;
    node.masked(
        Array::new(
            ByteBool,
            DType::BOOL.with_nullable(node.dtype().is_nullable()),
            bytes.len(),
            vec![bytes],
            vec![],
        ),
        0,
    )
}
