//! Lets the statistics of a shredded column answer a filter without its data.

use std::ops::Bound;

use vortex_array::efficiency::Kept;
use vortex_array::{
    Array, BooleanBuffer, Encoding, Op, Out, Predicate, Result, Rows, Scalar, Stats, uniform_bits,
};

/// The rows of its one child, which lie within the bounds of a whole chunk. Slices and takes keep them.
#[derive(Debug)]
pub(crate) struct Bounded {
    chunk: Array,
}

impl Bounded {
    pub(crate) fn around(chunk: &Array) -> Array {
        if chunk.stats().is_some() { Self::wrap(chunk, chunk.clone()) } else { chunk.clone() }
    }

    fn wrap(chunk: &Array, rows: Array) -> Array {
        Array::new(Self { chunk: chunk.clone() }, rows.dtype().clone(), rows.len(), vec![rows], vec![])
    }
}

/// Whether every value passes, or none does; `None` if the bounds cannot tell.
fn verdict(stats: &Stats, predicate: &Predicate) -> Option<bool> {
    fn compare<T: PartialOrd>(min: T, max: T, low: Bound<T>, high: Bound<T>) -> Option<bool> {
        use std::ops::RangeBounds;
        let (from_low, to_high) = ((low, Bound::Unbounded), (Bound::Unbounded, high));
        if !from_low.contains(&max) || !to_high.contains(&min) {
            return Some(false);
        }
        (from_low.contains(&min) && to_high.contains(&max)).then_some(true)
    }
    match (predicate, stats.min.as_ref()?, stats.max.as_ref()?) {
        (&Predicate::Int(low, high), min, max) => {
            compare(min.as_int()?, max.as_int()?, Bound::Included(low), Bound::Included(high))
        }
        (&Predicate::Float { low, high, nan }, min, max) => {
            compare(min.as_float()?, max.as_float()?, Bound::Included(low), Bound::Included(high))
                .filter(|&passes| passes == nan || stats.nan_count == Some(0))
        }
        (Predicate::Bytes(low, high), Scalar::Bytes(min), Scalar::Bytes(max)) => {
            compare(min, max, low.as_ref(), high.as_ref())
        }
        _ => None,
    }
}

impl Encoding for Bounded {
    fn name(&self) -> &'static str {
        "bounded"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        this.child(0).decode(rows, out)
    }

    fn test(&self, this: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
        match self.chunk.stats().and_then(|stats| verdict(stats, predicate)) {
            Some(passes) => Ok(Some(uniform_bits(passes, rows.len()))),
            None => this.child(0).test(predicate, rows).map(Some),
        }
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        let applied = this.child(0).apply(op)?;
        Ok(Some(if let Op::Map(_) = op { applied } else { Self::wrap(&self.chunk, applied) }))
    }

    fn keeps(&self, this: &Array, kept: &mut Kept) {
        kept.children(this);
        kept.array(&self.chunk);
    }
}
