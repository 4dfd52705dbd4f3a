//! Nulls. Every validity child of the wire becomes this node on load, and is put back on write.

use std::ops::Range;

use crate::efficiency::{Content, Parts, Reach, Tally};
use crate::{
    Array, BooleanBuffer, DType, Editions, Encoding, Op, Out, Predicate, Result, Rows, Scalar, Wire,
    WireNode, both_valid, ensure,
};

/// Children: the values, and a mask that is false where a row is null. Without a mask it only makes the type nullable.
#[derive(Debug)]
pub struct Masked;

impl Array {
    /// The same rows, null also where `mask`, a non-nullable boolean array, is false.
    pub fn mask(&self, mask: Self) -> Result<Self> {
        mask.expect(&DType::BOOL, self.len())?;
        Ok(Self::new(Masked, self.dtype().with_nullable(true), self.len(), vec![self.clone(), mask], vec![]))
    }

    /// As [`Self::mask`]; `None` changes nothing.
    pub fn with_validity(&self, validity: Option<BooleanBuffer>) -> Result<Self> {
        validity.map_or_else(|| Ok(self.clone()), |valid| self.mask(valid.into()))
    }

    /// The same rows under a nullable type.
    pub fn nullable(&self) -> Self {
        match self.dtype().is_nullable() {
            true => self.clone(),
            false => {
                Self::new(Masked, self.dtype().with_nullable(true), self.len(), vec![self.clone()], vec![])
            }
        }
    }

    /// The array beneath the outermost mask, with whatever values lie under its nulls.
    pub fn unmasked(&self) -> Self {
        if self.downcast::<Masked>().is_some() { self.child(0).nullable() } else { self.clone() }
    }
}

impl Encoding for Masked {
    fn name(&self) -> &'static str {
        "masked"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        this.child(0).decode(rows, out)
    }

    fn validity(&self, this: &Array, rows: Rows) -> Result<Option<BooleanBuffer>> {
        let mask = this.children().get(1).map(|mask| mask.bits(rows)).transpose()?;
        Ok(both_valid(mask, this.child(0).validity(rows)?))
    }

    fn test(&self, this: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
        this.child(0).test(predicate, rows).map(Some)
    }

    fn write(&self, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
        let (values, mask) = (this.child(0), this.children().get(1));
        let Some(wire) = values.encoding().write(values, editions)? else { return Ok(None) };
        let lowered = match mask {
            Some(mask) => wire.masked(mask.clone())?,
            None => wire.made_nullable(),
        };
        if lowered.is_some()
            || !editions.allows_array("vortex.masked")
            || values.validity(values.all())?.is_some()
        {
            return Ok(lowered);
        }
        // `vortex.masked` gives its child the non-nullable type, which only a form without nulls inside can take.
        let is_flat = values.dtype().physical() != crate::Physical::Nested || !values.dtype().is_nullable();
        let wire = Wire::new("vortex.masked").children(this.children());
        Ok((is_flat && !has_mask(values)).then(|| if mask.is_none() { wire.validity_last() } else { wire }))
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        let values = this.child(0).apply(op)?;
        Ok(Some(match (this.children().get(1), op) {
            (None, _) => values.nullable(),
            (Some(mask), Op::Map(_)) => values.mask(mask.clone())?,
            (Some(mask), _) => values.mask(mask.apply(op)?)?,
        }))
    }

    fn search_sorted(&self, this: &Array, value: &Scalar) -> Result<Option<usize>> {
        // Nulls come first, so a valid first row means that there are none.
        let has_nulls = this.is_empty() || this.validity(Rows::Range(0, 1))?.is_some();
        (!has_nulls).then(|| this.child(0).search_sorted(value)).transpose()
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        Ok(tally.visit(this.child(0), rows)? + tally.validity(this.children().get(1), rows)?)
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        parts.aligned(Self, this, rows)
    }
}

fn has_mask(array: &Array) -> bool {
    array.downcast::<Masked>().is_some() || array.children().iter().any(has_mask)
}

pub(super) fn read(node: &WireNode) -> Result<Array> {
    ensure!(node.dtype().is_nullable(), Corrupt, "{} cannot be masked", node.dtype());
    let values = node.child(0, &node.dtype().with_nullable(false), node.len())?;
    Ok(node.masked(values, 1)?.nullable())
}
