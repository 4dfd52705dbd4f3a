//! The Unary encoding.

use std::sync::Arc;

use fearless_simd::Level;
use vortex_array::wire::Varints;
use vortex_array::{
    Array, Buffer, BufferMut, DType, Editions, Encoding, Int, Kind, Op, Out, PType, Result, Rows, Wire,
    WireNode, err, vectorized, with_unsigned,
};

use crate::bits::{Scanner, ZERO};
use crate::codes::Codes;

pub(crate) const ID: &str = "vortex.unary";

/// Non-nullable unsigned integers, each as that many one bits and a closing zero.
///
/// ```
/// use vortex_array::Array;
/// use vortex_elias_fano::Unary;
///
/// let array = Unary::encode(&Array::from_slice(&[2u32, 0, 3]))?.expect("the values are small");
/// assert_eq!(array.buffer(0).read_all()?, [0b0111_0_011]);
/// assert_eq!(*array.slice(1..3)?.values::<u32>()?, [0, 3]);
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Debug)]
pub struct Unary {
    pub(crate) codes: Arc<Codes>,
    /// The code that is row zero.
    start: usize,
}

impl Unary {
    /// `None` unless the type is a non-nullable unsigned integer and the codes are no larger than plain values.
    pub fn encode(array: &Array) -> Result<Option<Array>> {
        let Some(sum) = Self::sum_if_suited(array)? else { return Ok(None) };
        Ok(Some(Self::wrap(Codes::encode(array, sum)?, array.dtype())))
    }

    /// The `len` values, adding up to `sum`, whose codes start at bit `offset` (below 8) of `bits`.
    /// An error unless the bits are exactly that and each value fits the type.
    pub fn try_new(dtype: &DType, bits: Buffer, offset: usize, len: usize, sum: usize) -> Result<Array> {
        let codes = Codes::try_new(bits, offset, len, sum, greatest(dtype)?)?;
        codes.bits()?;
        Ok(Self::wrap(codes, dtype))
    }

    /// The memory that the select index takes; none until a read needs it.
    pub fn index_bytes(&self) -> usize {
        self.codes.index_bytes()
    }

    pub(crate) fn sum_if_suited(array: &Array) -> Result<Option<usize>> {
        let Some(ptype) = unsigned(array.dtype()) else { return Ok(None) };
        Codes::sum_within(array, array.len().saturating_mul(8 * ptype.width()))
    }

    pub(crate) fn wrap(codes: Codes, dtype: &DType) -> Array {
        let (len, buffers) = (codes.zeros, vec![codes.buffer.clone()]);
        Array::new(Self { codes: codes.into(), start: 0 }, dtype.clone(), len, vec![], buffers)
    }

    fn decode_range<T: Int>(&self, start: usize, mut out: &mut [T]) -> Result<()> {
        let mut sum = self.codes.sum_before(start)?;
        let mut scanner = Scanner::<ZERO>::new(Level::new(), self.codes.bits()?, start, sum);
        while !out.is_empty() {
            let (base, sums) = scanner.next_batch(out.len());
            let (batch, rest) = out.split_at_mut(sums.len());
            if let Some((first, later)) = batch.split_first_mut() {
                *first = ((base.wrapping_add(sums[0].into()) - sum) as u64).cast();
                let steps = later.iter_mut().zip(sums).zip(&sums[1..]);
                vectorized!(steps.for_each(|((value, before), after)| *value = (after - before).cast()));
                sum = base.wrapping_add(sums[sums.len() - 1].into());
            }
            out = rest;
        }
        Ok(())
    }

    fn decode_rows<T: Int>(&self, rows: &[usize], out: &mut [T]) -> Result<()> {
        let selector = self.codes.selector(ZERO)?;
        let mut sums = BufferMut::<u32>::scratch(rows.len());
        selector.others_before_each::<ZERO>(Level::new(), rows, &mut sums);
        for ((&row, &sum), value) in rows.iter().zip(&*sums).zip(out) {
            let ones = match selector.bits.ones_ending_at(row + sum as usize) {
                Some(ones) => ones,
                None => sum as usize - self.codes.sum_before(row)?,
            };
            *value = (ones as u64).cast();
        }
        Ok(())
    }
}

/// The number type, if it is unsigned and not nullable.
pub(crate) fn unsigned(dtype: &DType) -> Option<PType> {
    match dtype.kind() {
        Kind::Primitive(ptype) if ptype.is_unsigned() && !dtype.is_nullable() => Some(*ptype),
        _ => None,
    }
}

fn greatest(dtype: &DType) -> Result<u64> {
    let ptype = unsigned(dtype).ok_or_else(|| err!(Corrupt, "unary codes cannot hold {dtype}"))?;
    Ok(ptype.bounds().1 as u64)
}

impl Encoding for Unary {
    fn name(&self) -> &'static str {
        "unary"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        with_unsigned!(this.dtype(), T => rows.shifted(self.start as isize, |rows| match rows {
            Rows::Range(start, _) => self.decode_range::<T>(start, out.fixed()?),
            Rows::Indices(rows) => self.decode_rows::<T>(rows, out.fixed()?),
        }))
    }

    fn write(&self, this: &Array, _: &Editions) -> Result<Option<Wire>> {
        let codes = self.codes.trimmed(self.start..self.start + this.len())?;
        let wire = Wire::new(ID).varints(&[(1, codes.ones as u64), (2, codes.offset as u64)]);
        Ok(Some(wire.buffer(codes.buffer, 1)))
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        let Op::Slice(rows) = op else { return Ok(None) };
        let slice = Self { codes: self.codes.clone(), start: self.start + rows.start };
        Ok(Some(Array::new(slice, this.dtype().clone(), rows.len(), vec![], this.buffers().to_vec())))
    }
}

pub(crate) fn read(node: &WireNode) -> Result<Array> {
    let (meta, max) = (Varints::parse(node.metadata())?, greatest(node.dtype())?);
    node.expect_children(0)?;
    let codes = Codes::try_new(node.buffer(0, 1)?, meta.size(2)?, node.len(), meta.size(1)?, max)?;
    Ok(Unary::wrap(codes, node.dtype()))
}
