//! Signed integers folded so that those near zero are small.

use std::ops::Range;

use vortex_array::efficiency::Parts;
use vortex_array::scheme::{Cascade, Estimate, Input, Scheme};
use vortex_array::{
    Array, BooleanBuffer, BufferMut, DType, Editions, Encoding, Int, Op, Out, Predicate, Result, Rows, Wire,
    WireNode, ensure, vectorized, with_unsigned,
};

pub(crate) const ID: &str = "vortex.zigzag";

/// Its one child holds 0, −1, 1, −2 and so on as the unsigned 0, 1, 2, 3, and the nulls.
#[derive(Debug)]
pub struct ZigZag;

impl ZigZag {
    /// The signed integers that `folded` stands for.
    pub fn try_new(folded: Array) -> Result<Array> {
        let ptype = folded.dtype().int_ptype()?;
        ensure!(ptype.is_unsigned(), Corrupt, "zigzag over {ptype}");
        let dtype = DType::from(ptype.signed()).with_nullable(folded.dtype().is_nullable());
        Ok(Array::new(Self, dtype, folded.len(), vec![folded], vec![]))
    }

    /// Signed integers, folded into a plain child.
    pub fn encode(array: &Array) -> Result<Array> {
        let ptype = array.dtype().int_ptype()?;
        ensure!(!ptype.is_unsigned(), Invalid, "zigzag is for signed integers, not {ptype}");
        let dtype = DType::from(ptype.unsigned()).with_nullable(array.dtype().is_nullable());
        let folded = with_unsigned!(ptype, T => {
            let values = &*array.values::<T>()?;
            let folded: BufferMut<T> = vectorized!(values.iter().map(|&value| fold(value)).collect());
            Array::from_values(&dtype, folded.freeze())
        })?;
        Self::try_new(folded.with_validity(array.validity(array.all())?)?)
    }
}

#[inline(always)]
fn fold<T: Int>(value: T) -> T {
    value << 1 ^ value.signed_shr(8 * size_of::<T>() as u32 - 1)
}

impl Encoding for ZigZag {
    fn name(&self) -> &'static str {
        "zigzag"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        with_unsigned!(this.dtype().int_ptype()?, T => {
            let out = out.fixed::<T>()?;
            this.child(0).decode_into(rows, out)?;
            vectorized!(out.iter_mut().for_each(|value| *value = *value >> 1 ^ (*value & 1).wrapping_neg()));
        });
        Ok(())
    }

    fn test(&self, this: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
        // Folding interleaves the signs, so of all ranges only a single value is sure to stay one.
        let &Predicate::Int(low, high) = predicate else { return Ok(None) };
        let folded = fold(low as u64).into();
        (low == high).then(|| this.child(0).test(&Predicate::Int(folded, folded), rows)).transpose()
    }

    fn write(&self, this: &Array, _: &Editions) -> Result<Option<Wire>> {
        Ok(Some(Wire::new(ID).children(this.children()).nulls_from(0)))
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        let Op::Slice(_) = op else { return Ok(None) };
        Self::try_new(this.child(0).apply(op)?).map(Some)
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        parts.aligned(Self, this, rows)
    }
}

pub(crate) fn read(node: &WireNode) -> Result<Array> {
    node.expect_children(1)?;
    ZigZag::try_new(node.child(0, &node.like(node.int_ptype()?.unsigned()), node.len())?)
}

/// Folding changes nothing about repeats, which are better found before it.
const NOT_FOR_FOLDED: &[&str] = &["dictionary", "runend", "rle", "sparse"];

/// Beats a frame of reference when a few values lie far below the rest, since those can then be patches.
pub(crate) struct ZigZagScheme;

fn has_negatives(input: &Input) -> Result<bool> {
    Ok(input.int_bounds()?.is_some_and(|(min, _)| min < 0))
}

impl Scheme for ZigZagScheme {
    fn name(&self) -> &'static str {
        "zigzag"
    }

    fn wire_ids(&self) -> &'static [&'static str] {
        &[ID]
    }

    fn estimate(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Estimate> {
        if !has_negatives(input)? {
            return Ok(Estimate::Skip);
        }
        let sample = input.sample()?;
        let bytes = cascade.estimate(ZigZag::encode(sample.values())?.child(0), NOT_FOR_FOLDED)?;
        // A quarter of a bit a row stands for the ranges that can no longer be tested on packed data.
        Ok(Estimate::Bytes(bytes * input.len() / sample.len() + input.len() / 32))
    }

    fn compress(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Array>> {
        if !has_negatives(input)? {
            return Ok(None);
        }
        ZigZag::try_new(cascade.compress(0, ZigZag::encode(input.values())?.child(0), NOT_FOR_FOLDED)?)
            .map(Some)
    }
}
