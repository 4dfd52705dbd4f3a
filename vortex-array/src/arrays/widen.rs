//! Decimals and integers held in a narrower type.

use std::ops::Range;

use crate::efficiency::Parts;
use crate::wire::Varints;
use crate::{
    Array, BooleanBuffer, BufferMut, DType, Editions, Encoding, Kind, Op, Out, PType, Predicate, Result,
    Rows, Scalar, Wide, Wire, WireNode, ensure, vectorized, with_unsigned,
};

/// The values of its one child, as a decimal or integer type of another width.
#[derive(Debug)]
pub struct Widen;

impl Widen {
    /// `child` holds integers, or for a decimal type its unscaled digits, and the nulls.
    pub fn try_new(dtype: &DType, child: Array) -> Result<Array> {
        let fits = match (dtype.kind(), child.dtype().kind()) {
            (Kind::Decimal(..), Kind::Decimal(..)) => true,
            (Kind::Decimal(..), Kind::Primitive(ptype)) => ptype.is_int() && !ptype.is_unsigned(),
            (Kind::Primitive(wide), Kind::Primitive(narrow)) => {
                wide.is_int()
                    && narrow.is_int()
                    && wide.is_unsigned() == narrow.is_unsigned()
                    && wide.width() >= narrow.width()
            }
            _ => false,
        };
        let nulls_fit = dtype.is_nullable() == child.dtype().is_nullable();
        ensure!(fits && nulls_fit, Corrupt, "{} cannot hold values of {dtype}", child.dtype());
        Ok(Array::new(Self, dtype.clone(), child.len(), vec![child], vec![]))
    }
}

impl Encoding for Widen {
    fn name(&self) -> &'static str {
        "widen"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        let child = this.child(0);
        if let Some(ptype) = this.dtype().ptype() {
            return with_unsigned!(ptype, T => child.decode_as::<T>(rows, out.fixed()?));
        }
        let (out, words) = (out.fixed::<i64>()?, this.dtype().width() / 8);
        let stored_words = child.dtype().width().div_ceil(8);
        let mut stored = BufferMut::<i64>::scratch(rows.len() * stored_words);
        match stored_words {
            1 => child.decode_as(rows, &mut stored)?,
            _ => child.decode(rows, (&mut *stored).into())?,
        }
        if (stored_words, words) == (1, 2) {
            let pairs = out.as_chunks_mut::<2>().0.iter_mut().zip(&*stored);
            vectorized!(pairs.for_each(|(slot, &value)| *slot = [value, value >> 63]));
            return Ok(());
        }
        for (slot, value) in out.chunks_mut(words).zip(stored.chunks(stored_words)) {
            let mut extended = [value[stored_words - 1] >> 63; size_of::<Wide>() / 8];
            extended[..stored_words].copy_from_slice(value);
            slot.copy_from_slice(&extended[..words]);
        }
        Ok(())
    }

    fn test(&self, this: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
        let passes_down = matches!(predicate, Predicate::Int(..)) && this.child(0).dtype().ptype().is_some();
        passes_down.then(|| this.child(0).test(predicate, rows)).transpose()
    }

    fn write(&self, this: &Array, _: &Editions) -> Result<Option<Wire>> {
        let (None, Some(stored)) = (this.dtype().ptype(), this.child(0).dtype().ptype()) else {
            return Ok(None);
        };
        let wire = Wire::new("vortex.decimal_byte_parts").varints(&[(1, stored as u64)]);
        Ok(Some(wire.children(this.children()).nulls_from(0)))
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        let Op::Slice(_) = op else { return Ok(None) };
        Self::try_new(this.dtype(), this.child(0).apply(op)?).map(Some)
    }

    fn search_sorted(&self, this: &Array, value: &Scalar) -> Result<Option<usize>> {
        let digits = value.as_int().filter(|_| this.child(0).dtype().ptype().is_some());
        digits.map(|digits| this.child(0).search_sorted(&digits.into())).transpose()
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        parts.aligned(Self, this, rows)
    }
}

pub(super) fn read_decimal_parts(node: &WireNode) -> Result<Array> {
    let meta = Varints::parse(node.metadata())?;
    ensure!(meta.get(2) == 0, Unsupported, "decimal parts beyond the first");
    node.expect_children(1)?;
    let stored: PType = meta.ptype(1)?;
    Widen::try_new(node.dtype(), node.child(0, &node.like(stored), node.len())?)
}
