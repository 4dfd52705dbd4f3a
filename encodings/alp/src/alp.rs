//! ALP: floats as scaled integers.

use std::ops::Range;

use vortex_array::efficiency::Parts;
use vortex_array::scheme::Input;
use vortex_array::wire::Varints;
use vortex_array::{
    Array, BooleanBuffer, DType, Editions, Encoding, Int, Native, Op, Out, Predicate, Result, Rows, Values,
    Wire, WireNode, ensure, vectorized,
};
use vortex_patched::{Interior, Patched};

use crate::exponents::{Exponents, Trial};
use crate::float::{Float, with_float};

pub(crate) const ID: &str = "vortex.alp";
const PATCHES_TAG: u32 = 3;

/// Its one child holds the integers, and the nulls.
#[derive(Debug)]
pub struct Alp {
    exponents: Exponents,
}

/// Values in an encoding's form, and those that did not fit it. All are plain, and have no nulls.
pub(crate) struct Encoded {
    pub fitted: Array,
    /// The rows of the exceptions, without those that are null.
    pub rows: Vec<u32>,
    pub exceptions: Array,
}

impl Encoded {
    pub fn new<T: Native>(
        input: &Input,
        fitted: Values<impl Native>,
        mut rows: Vec<u32>,
        exception: impl Fn(usize) -> T,
    ) -> Result<Self> {
        ensure!(u32::try_from(input.len()).is_ok(), TooLarge, "{} floats are too many at once", input.len());
        if let Some(valid) = input.validity() {
            rows.retain(|&row| valid.value(row as usize));
        }
        let exceptions = like(input, rows.iter().map(|&row| exception(row as usize)).collect())?;
        Ok(Self { fitted: like(input, fitted)?, rows, exceptions })
    }

    /// `inner` under the exceptions, left plain.
    pub fn patch(&self, inner: Array) -> Result<Array> {
        match self.rows.is_empty() {
            true => Ok(inner),
            false => Patched::from_rows(inner, Array::from_slice(&self.rows), self.exceptions.clone()),
        }
    }
}

/// An array of `values` that is nullable if the input is.
fn like<T: Native>(input: &Input, values: Values<T>) -> Result<Array> {
    Array::from_values(&DType::from(T::PTYPE).with_nullable(input.dtype().is_nullable()), values)
}

impl Alp {
    /// An array of `f32` or `f64` over plain integers, under patches if any value needs one.
    pub fn encode(array: &Array) -> Result<Array> {
        let input = Input::new(array)?;
        let exponents =
            with_float!(array.dtype(), F => Trial::search(&input.values().values::<F>()?).exponents);
        let encoded = Self::scale(&input, exponents)?;
        let floats = Self::over(array.dtype(), encoded.fitted.clone(), exponents);
        encoded.patch(floats)?.with_validity(input.validity().cloned())
    }

    pub(crate) fn scale(input: &Input, exponents: Exponents) -> Result<Encoded> {
        with_float!(input.dtype(), F => {
            let values = &*input.values().values::<F>()?;
            let (ints, missed) = exponents.encode(values);
            Encoded::new(input, ints.freeze(), missed, |row| values[row])
        })
    }

    pub(crate) fn over(dtype: &DType, ints: Array, exponents: Exponents) -> Array {
        Array::new(Self { exponents }, dtype.clone(), ints.len(), vec![ints], vec![])
    }

    /// The first integer whose float is `reached`. Decoding never decreases, so a binary search is exact even
    /// where many integers round to one float.
    fn first_int<F: Float>(&self, reached: impl Fn(f64) -> bool) -> i128 {
        let (decode, (mut low, max)) = (self.exponents.decoder::<F>(), F::Int::PTYPE.bounds());
        let mut high = max + 1;
        while low < high {
            let middle = (low + high) >> 1;
            if reached(decode(F::Int::wrap(middle)).into()) { high = middle } else { low = middle + 1 }
        }
        low
    }
}

impl Encoding for Alp {
    fn name(&self) -> &'static str {
        "alp"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        with_float!(this.dtype(), F => {
            let (out, decode) = (out.fixed()?, self.exponents.decoder::<F>());
            this.child(0).decode_into(rows, out)?;
            vectorized!(out.iter_mut().for_each(move |slot| *slot = decode(*slot).bits()));
        });
        Ok(())
    }

    fn test(&self, this: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
        let &Predicate::Float { low, high, .. } = predicate else { return Ok(None) };
        let (first, after) = with_float!(this.dtype(), F => {
            (self.first_int::<F>(|value| value >= low), self.first_int::<F>(|value| value > high))
        });
        this.child(0).test(&Predicate::Int(first, after - 1), rows).map(Some)
    }

    fn write(&self, this: &Array, _: &Editions) -> Result<Option<Wire>> {
        let wire = Wire::new(ID).varints(&[(1, self.exponents.e as u64), (2, self.exponents.f as u64)]);
        Ok(Some(wire.children(this.children()).nulls_from(0).patch_slot(PATCHES_TAG, 1)))
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        let Op::Slice(_) = op else { return Ok(None) };
        Ok(Some(Self::over(this.dtype(), this.child(0).apply(op)?, self.exponents)))
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        parts.aligned(Self { ..*self }, this, rows)
    }
}

pub(crate) fn read(node: &WireNode) -> Result<Array> {
    let (meta, patches) = (Varints::parse(node.metadata())?, Interior::parse(node.metadata(), PATCHES_TAG)?);
    let (e, f, limit) = (meta.size(1)?, meta.size(2)?, with_float!(node.dtype(), F => F::POWERS.len()));
    ensure!(e < limit && f < limit, Corrupt, "exponents {e} and {f} are too large for {}", node.dtype());
    node.expect_children(1 + patches.map_or(0, |patches| patches.child_count()))?;
    let ints = node.child(0, &node.like(node.ptype()?.signed()), node.len())?;
    let floats = Alp::over(node.dtype(), ints, Exponents { e, f });
    patches.map_or(Ok(floats.clone()), |patches| patches.apply(floats, node, 1))
}
