//! Frame of reference: integers as their distances above one value.

use std::ops::Range;

use vortex_array::arrays::Masked;
use vortex_array::efficiency::Parts;
use vortex_array::{
    Array, BooleanBuffer, Editions, Encoding, Int, Op, Out, Predicate, Result, Rows, Scalar, Wire, WireNode,
    err, vectorized, with_int, with_unsigned,
};

use crate::{BitPacked, grid};

pub(crate) const ID: &str = "fastlanes.for";

/// Its one child plus a reference value, wrapping.
#[derive(Clone, Copy, Debug)]
pub struct FrameOfReference {
    reference: i128,
    /// Some distance may overflow a signed type. The reference's filters misread that, so it is not written.
    wraps: bool,
}

impl FrameOfReference {
    /// Subtracts the least value and bit-packs the distances.
    pub fn encode(array: &Array) -> Result<Array> {
        let (min, max) = crate::scheme::bounds(array)?;
        let frame = Self { reference: min, wraps: max - min > array.dtype().int_ptype()?.bounds().1 };
        frame
            .wrap(BitPacked::pack(array, grid::bit_width(max - min), min)?)
            .with_validity(array.validity(array.all())?)
    }

    /// `distances`, none of them negative, plus `reference`.
    pub(crate) fn over(distances: Array, reference: i128) -> Array {
        if reference == 0 { distances } else { Self { reference, wraps: false }.wrap(distances) }
    }

    fn wrap(self, child: Array) -> Array {
        Array::new(self, child.dtype().clone(), child.len(), vec![child], vec![])
    }
}

/// The array beneath its masks, which decodes to the same numbers.
fn beneath_masks(array: &Array) -> &Array {
    if array.downcast::<Masked>().is_some() { beneath_masks(array.child(0)) } else { array }
}

impl Encoding for FrameOfReference {
    fn name(&self) -> &'static str {
        "for"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        let child = beneath_masks(this.child(0));
        with_unsigned!(this.dtype(), T => {
            let (reference, out) = (T::wrap(self.reference), out.fixed::<T>()?);
            if let Some(packed) = child.downcast::<BitPacked>() {
                return packed.decode_onto(child, rows, reference, out);
            }
            child.decode_into(rows, out)?;
            vectorized!(out.iter_mut().for_each(|value| *value = value.wrapping_add(reference)));
        });
        Ok(())
    }

    fn test(&self, this: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
        let (&Predicate::Int(low, high), child) = (predicate, this.child(0)) else { return Ok(None) };
        let ptype = this.dtype().int_ptype()?;
        let [low, high] =
            [low, high].map(|bound| with_int!(ptype, T => T::wrap(bound - self.reference).into()));
        // A range that wraps around is everything but the gap between its ends.
        Ok(Some(match low <= high {
            true => child.test(&Predicate::Int(low, high), rows)?,
            false => !&child.test(&Predicate::Int(high + 1, low - 1), rows)?,
        }))
    }

    fn write(&self, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
        let reference = Scalar::Int(self.reference).to_wire(this.dtype(), editions);
        Ok((!self.wraps).then(|| Wire::new(ID).metadata(&reference).children(this.children()).nulls_from(0)))
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        Ok(if let Op::Slice(_) = op { Some(self.wrap(this.child(0).apply(op)?)) } else { None })
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        parts.aligned(*self, this, rows)
    }
}

pub(crate) fn read(node: &WireNode) -> Result<Array> {
    let (ptype, scalar) = (node.int_ptype()?, Scalar::from_wire(node.metadata(), node.dtype())?);
    let reference = scalar.as_int().ok_or_else(|| err!(Corrupt, "the reference value is null"))?;
    node.expect_children(1)?;
    let frame =
        FrameOfReference { reference: with_int!(ptype, T => T::wrap(reference).into()), wraps: false };
    Ok(frame.wrap(node.child(0, node.dtype(), node.len())?))
}
