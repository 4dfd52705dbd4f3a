//! Integers in arithmetic progression.

use vortex_array::scheme::{Cascade, Estimate, Input, Scheme};
use vortex_array::wire::fields;
use vortex_array::{
    Array, BooleanBuffer, DType, Editions, Encoding, Int, Kind, Op, Out, Predicate, Result, Rows, Scalar,
    Wire, WireNode, bail, bit_builder, ensure, vectorized, with_unsigned,
};

pub(crate) const ID: &str = "vortex.sequence";

/// Row `i` is `base + i * step`. There are no children, buffers or nulls.
#[derive(Clone, Copy, Debug)]
pub struct Sequence {
    base: i128,
    step: i128,
}

impl Sequence {
    /// An array of an integer type, which must hold every value.
    pub fn try_new(dtype: &DType, base: i128, step: i128, len: usize) -> Result<Array> {
        ensure!(matches!(dtype.kind(), Kind::Primitive(_)), Corrupt, "a sequence of {dtype}");
        let (min, max) = dtype.int_ptype()?.bounds();
        let step = if len > 1 { step } else { 0 };
        let last = step.checked_mul(len as i128 - 1).and_then(|span| span.checked_add(base));
        let fits = (min..=max).contains(&base) && last.is_some_and(|last| (min..=max).contains(&last));
        ensure!(fits, Corrupt, "{len} values from {base} in steps of {step} do not fit {dtype}");
        Ok(Array::new(Self { base, step }, dtype.clone(), len, vec![], vec![]))
    }

    #[inline(always)]
    fn value(self, row: usize) -> u64 {
        (self.base as u64).wrapping_add((self.step as u64).wrapping_mul(row as u64))
    }

    fn fill<T: Int>(self, rows: Rows, out: &mut [T]) {
        match rows {
            Rows::Range(start, _) => vectorized!({
                let (mut next, step) = (self.value(start).cast::<T>(), T::wrap(self.step));
                for slot in out {
                    (*slot, next) = (next, next.wrapping_add(&step));
                }
            }),
            Rows::Indices(rows) => {
                out.iter_mut().zip(rows).for_each(|(slot, &row)| *slot = self.value(row).cast());
            }
        }
    }

    /// Whether every reader can follow it: older ones multiply the row by the step in the array's own type.
    fn is_portable(self, dtype: &DType, len: usize) -> Result<bool> {
        let (min, max) = dtype.int_ptype()?.bounds();
        let last_row = len as i128 - 1;
        Ok(len > 0 && [last_row, self.step, last_row * self.step].iter().all(|n| (min..=max).contains(n)))
    }
}

impl Encoding for Sequence {
    fn name(&self) -> &'static str {
        "sequence"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        with_unsigned!(this.dtype().int_ptype()?, T => self.fill::<T>(rows, out.fixed()?));
        Ok(())
    }

    fn test(&self, _: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
        let passing = match (predicate, self.step) {
            (&Predicate::Int(low, high), 1..) => crate::steps_between(self.base, self.step, low, high),
            (&Predicate::Int(low, high), ..=-1) => crate::steps_between(-self.base, -self.step, -high, -low),
            _ => return Ok(None),
        };
        let Rows::Range(start, end) = rows else {
            let passes = |position| passing.contains(&(rows.get(position) as i128));
            return Ok(Some(BooleanBuffer::collect_bool(rows.len(), passes)));
        };
        let first = (*passing.start()).clamp(start as i128, end as i128) as usize;
        let after = (passing.end() + 1).clamp(first as i128, end as i128) as usize;
        let mut bits = bit_builder(rows.len())?;
        bits.append_n(first - start, false);
        bits.append_n(after - first, true);
        bits.append_n(end - after, false);
        Ok(Some(bits.build()))
    }

    fn write(&self, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
        let is_writable = editions.allows_array(ID) && self.is_portable(this.dtype(), this.len())?;
        let [base, step] = [self.base, self.step].map(|n| Scalar::Int(n).to_wire(this.dtype(), editions));
        Ok(is_writable.then(|| Wire::new(ID).message(1, &base).message(2, &step)))
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        let Op::Slice(rows) = op else { return Ok(None) };
        Self::try_new(this.dtype(), self.base + rows.start as i128 * self.step, self.step, rows.len())
            .map(Some)
    }
}

pub(crate) fn read(node: &WireNode) -> Result<Array> {
    node.expect_children(0)?;
    let mut numbers = [None; 2];
    for field in fields(node.metadata()) {
        if let (tag @ (1 | 2), _, scalar) = field? {
            numbers[tag as usize - 1] = Scalar::from_wire(scalar, node.dtype())?.as_int();
        }
    }
    let [Some(base), Some(step)] = numbers else { bail!(Corrupt, "the base or the step is missing") };
    Sequence::try_new(node.dtype(), base, step, node.len())
}

pub(crate) struct SequenceScheme;

/// The input as a sequence, if it is one that can be written.
fn recognize(input: &Input) -> Result<Option<Array>> {
    let Some(ptype) = input.ptype().filter(|ptype| ptype.is_int()) else { return Ok(None) };
    if input.null_count() > 0 || input.len() < 2 {
        return Ok(None);
    }
    let at = |row| Ok::<_, vortex_array::Error>(input.values().scalar_at(row)?.as_int().unwrap_or_default());
    let (base, last_row) = (at(0)?, input.len() - 1);
    let sequence = Sequence { base, step: at(1)? - base };
    let is_sequence = base + last_row as i128 * sequence.step == at(last_row)?
        && sequence.is_portable(input.dtype(), input.len())?
        && with_unsigned!(ptype, T => {
            let (values, step) = (&*input.values().values::<T>()?, T::wrap(sequence.step));
            vectorized!(values.iter().zip(&values[1..]).fold(true, |all, (a, b)| all & (b.wrapping_sub(*a) == step)))
        });
    is_sequence.then(|| Sequence::try_new(input.dtype(), base, sequence.step, input.len())).transpose()
}

impl Scheme for SequenceScheme {
    fn name(&self) -> &'static str {
        "sequence"
    }

    fn wire_ids(&self) -> &'static [&'static str] {
        &[ID]
    }

    fn estimate(&self, input: &Input, _: &mut dyn Cascade) -> Result<Estimate> {
        Ok(recognize(input)?.map_or(Estimate::Skip, |_| Estimate::Bytes(0)))
    }

    fn compress(&self, input: &Input, _: &mut dyn Cascade) -> Result<Option<Array>> {
        recognize(input)
    }
}
