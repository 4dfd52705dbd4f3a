//! Tests of single values, in the few forms that encodings can answer without decoding.

use std::fmt;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use bytemuck::Pod;
use half::f16;

use crate::simd::append_bits;
use crate::{
    Array, BLOCK_ROWS, BufferMut, BytesBuilder, Int, Out, PType, Physical, Result, Rows, Scalar, bail,
    bit_builder, uniform_bits, with_unsigned,
};

/// A test of one stored value. Every comparison with a constant is one of the ranges, or its negation.
#[derive(Clone, Debug)]
pub enum Predicate {
    /// From the first to the second, both included: integers, booleans as 0 and 1, and the unscaled digits
    /// of decimals of up to 38 digits.
    Int(i128, i128),
    /// From `low` to `high`, both included, where −0 equals 0.
    Float {
        /// The least number that passes.
        low: f64,
        /// The greatest number that passes.
        high: f64,
        /// Whether NaN passes.
        nan: bool,
    },
    /// A range of byte strings.
    Bytes(Bound<Vec<u8>>, Bound<Vec<u8>>),
    /// Anything else, such as a pattern or a set. Dictionaries and runs still test each value once.
    Other(Arc<dyn ValueTest>),
}

/// A test that needs decoded values.
pub trait ValueTest: fmt::Debug + Send + Sync {
    /// Appends one bit for each row of `block`, ignoring nulls.
    fn test(&self, block: &Array, out: &mut BooleanBufferBuilder) -> Result<()>;
}

impl Predicate {
    /// The one string that passes, if this is an equality of strings.
    pub fn equal_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Bytes(Bound::Included(low), Bound::Included(high)) if low == high => Some(low),
            _ => None,
        }
    }
}

impl Array {
    /// Which of `rows` pass. Bits of null rows are arbitrary.
    pub fn test(&self, predicate: &Predicate, rows: Rows) -> Result<BooleanBuffer> {
        let clamped;
        let predicate = match (predicate, self.dtype().ptype()) {
            _ if rows.is_empty() => return Ok(uniform_bits(false, 0)),
            (Predicate::Int(low, high), ptype) => {
                let (min, max) = ptype.map_or((i128::MIN, i128::MAX), PType::bounds);
                let (low, high) = (min.max(*low), max.min(*high));
                if low > high || (low, high) == (min, max) {
                    return Ok(uniform_bits(low <= high, rows.len()));
                }
                clamped = Predicate::Int(low, high);
                &clamped
            }
            _ => predicate,
        };
        if let Some(passed) = self.encoding().test(self, predicate, rows)? {
            return Ok(passed);
        }
        let mut bits = bit_builder(rows.len())?;
        self.decode_and_test(predicate, rows, &mut bits)?;
        Ok(bits.build())
    }

    fn decode_and_test(
        &self,
        predicate: &Predicate,
        rows: Rows,
        bits: &mut BooleanBufferBuilder,
    ) -> Result<()> {
        match (predicate, self.dtype().ptype(), self.dtype().physical()) {
            (&Predicate::Int(low, high), Some(ptype), _) if ptype.is_int() => with_unsigned!(ptype, T => {
                let (low, width) = (T::wrap(low), T::wrap(high - low));
                self.test_values(rows, bits, |value: T| value.wrapping_sub(low) <= width)
            }),
            (&Predicate::Int(low, high), None, Physical::Fixed(16)) => {
                self.test_values(rows, bits, |value: i128| (low <= value) & (value <= high))
            }
            (&Predicate::Int(low, high), None, Physical::Bits) => {
                bits.append_buffer(&match [0, 1].map(|value| (low..=high).contains(&value)) {
                    [false, true] => self.bits(rows)?,
                    [true, false] => !&self.bits(rows)?,
                    [both, _] => uniform_bits(both, rows.len()),
                });
                Ok(())
            }
            (&Predicate::Float { low, high, nan }, Some(ptype), _) if !ptype.is_int() => {
                let passes = move |value: f64| ((low <= value) & (value <= high)) | (nan & value.is_nan());
                match ptype {
                    PType::F16 => self.test_values(rows, bits, |value: f16| passes(value.to_f64())),
                    PType::F32 => self.test_values(rows, bits, |value: f32| passes(value.into())),
                    _ => self.test_values(rows, bits, passes),
                }
            }
            (Predicate::Bytes(low, high), _, Physical::Bytes) => match predicate.equal_bytes() {
                Some(wanted) => self.test_bytes(rows, bits, |value| value == wanted),
                None => {
                    let range = (low.as_ref().map(Vec::as_slice), high.as_ref().map(Vec::as_slice));
                    self.test_bytes(rows, bits, |value| RangeBounds::<[u8]>::contains(&range, value))
                }
            },
            (Predicate::Other(test), ..) => {
                rows.blocks().try_for_each(|block| test.test(&self.select(rows.part(block))?, bits))
            }
            _ => bail!(Invalid, "{predicate:?} cannot test values of type {}", self.dtype()),
        }
    }

    /// Decodes fixed-width `rows` block by block and appends whether each passes.
    pub fn test_values<T: Pod>(
        &self,
        rows: Rows,
        bits: &mut BooleanBufferBuilder,
        passes: impl Fn(T) -> bool,
    ) -> Result<()> {
        let mut values = BufferMut::<T>::scratch(rows.len().min(BLOCK_ROWS));
        rows.blocks().try_for_each(|block| {
            let values = &mut values[..block.len()];
            self.decode_into(rows.part(block), values)?;
            append_bits(values, bits, &passes);
            Ok(())
        })
    }

    /// Decodes string `rows` block by block and appends whether each passes.
    pub fn test_bytes(
        &self,
        rows: Rows,
        bits: &mut BooleanBufferBuilder,
        passes: impl Fn(&[u8]) -> bool,
    ) -> Result<()> {
        let mut strings = BytesBuilder::default();
        rows.blocks().try_for_each(|block| {
            strings.clear();
            self.decode(rows.part(block.clone()), Out::Bytes(&mut strings))?;
            let (offsets, heap) = strings.parts();
            let passes = |row: usize| passes(&heap[offsets[row] as usize..offsets[row + 1] as usize]);
            bits.append_buffer(&BooleanBuffer::collect_bool(block.len(), passes));
            Ok(())
        })
    }

    /// The first row that is not below `value`, in an array that ascends with its nulls first.
    /// `value` is a stored value of the array's type, though an integer need not fit it.
    pub fn search_sorted(&self, value: &Scalar) -> Result<usize> {
        if let Some(row) = self.encoding().search_sorted(self, value)? {
            return Ok(row);
        }
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low + (high - low) / 2;
            if is_below(&self.scalar_at(middle)?, value)? { low = middle + 1 } else { high = middle }
        }
        Ok(low)
    }
}

fn is_below(row: &Scalar, value: &Scalar) -> Result<bool> {
    Ok(match (row, value) {
        (_, Scalar::Null) => false,
        (Scalar::Null, _) => true,
        (Scalar::Bytes(a), Scalar::Bytes(b)) => a < b,
        (Scalar::Decimal(a), Scalar::Decimal(b)) => a < b,
        _ => match (row.as_int().zip(value.as_int()), row.as_float().zip(value.as_float())) {
            (Some((a, b)), _) => a < b,
            (_, Some((a, b))) => a < b || (b.is_nan() && !a.is_nan()),
            _ => bail!(Invalid, "{value:?} cannot be compared with {row:?}"),
        },
    })
}
