//! Comparing two columns, row by row.

use std::cmp::Ordering;

use super::literal::nearest_float;
use super::range::Domain;
use super::{Bound, Comparison};
use crate::simd::append_bits;
use crate::{
    Array, BooleanBuffer, Int, PType, Physical, Result, Wide, bit_builder, ensure, f16, i256, vectorized,
    wide_to_i256, with_int,
};

/// An error, naming both types, unless the two can be compared.
pub(super) fn check(left: &Bound, right: &Bound) -> Result<()> {
    let comparable = match (left.domain(), right.domain()) {
        (Domain::Unordered, _) => false,
        (Domain::Exact(_) | Domain::Float, Domain::Exact(_) | Domain::Float) => true,
        (Domain::Moment(_, a), Domain::Moment(_, b)) => a.is_some() == b.is_some(),
        (a, b) => std::mem::discriminant(&a) == std::mem::discriminant(&b),
    };
    let [a, b] = [left, right].map(|side| format!("'{}' of type {}", side.field.name(), side.type_name()));
    ensure!(comparable, Invalid, "cannot compare {a} with {b}");
    Ok(())
}

/// Every value of a float array.
pub(super) fn floats(array: &Array) -> Result<Vec<f64>> {
    Ok(match array.dtype().ptype() {
        Some(PType::F16) => array.values::<f16>()?.iter().map(|value| value.to_f64()).collect(),
        Some(PType::F32) => array.values::<f32>()?.iter().map(|&value| value.into()).collect(),
        _ => array.values::<f64>()?.to_vec(),
    })
}

/// Every stored value of a boolean, integer or decimal array.
pub(super) fn exact(array: &Array) -> Result<Vec<i256>> {
    Ok(match (array.dtype().ptype(), array.dtype().physical()) {
        (Some(ptype), _) => {
            with_int!(ptype, T => array.values::<T>()?.iter().map(|&value| i256::from_i128(value.into())).collect())
        }
        (_, Physical::Bits) => {
            array.bits(array.all())?.iter().map(|bit| i256::from_i128(bit.into())).collect()
        }
        (_, Physical::Fixed(16)) => {
            array.values::<i128>()?.iter().map(|&value| i256::from_i128(value)).collect()
        }
        _ => array.values::<Wide>()?.iter().map(|&bits| wide_to_i256(bits)).collect(),
    })
}

fn order_floats(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}

/// Orders `a` times `factor` against `b`; a product that overflows is beyond any value.
fn order_scaled(a: i256, factor: Option<i256>, b: i256) -> Ordering {
    match factor.and_then(|factor| a.checked_mul(factor)) {
        Some(scaled) => scaled.cmp(&b),
        None => a.cmp(&i256::ZERO).then(i256::ZERO.cmp(&b)),
    }
}

/// Compares integers that `T` holds, a block at a time.
fn integers<T: Int>(operator: Comparison, a: &Array, b: &Array) -> Result<BooleanBuffer> {
    let [less, equal, greater] =
        [Ordering::Less, Ordering::Equal, Ordering::Greater].map(|order| operator.holds(order));
    let mut bits = bit_builder(a.len())?;
    for block in a.all().blocks() {
        let (mut a, b) = (a.ints::<T>(block.clone().into())?, b.ints::<T>(block.into())?);
        vectorized!(a.iter_mut().zip(&*b).for_each(|(a, b)| {
            let holds = (less & (*a < *b)) | (equal & (*a == *b)) | (greater & (*a > *b));
            *a = if holds { T::one() } else { T::zero() };
        }));
        append_bits(&a, &mut bits, |holds| holds != T::zero());
    }
    Ok(bits.build())
}

/// For each row, whether `left operator right` holds, ignoring nulls.
pub(super) fn rows(
    operator: Comparison,
    left: (&Bound, &Array),
    right: (&Bound, &Array),
) -> Result<BooleanBuffer> {
    fn collect(operator: Comparison, len: usize, order: impl Fn(usize) -> Ordering) -> Result<BooleanBuffer> {
        let holds = [Ordering::Less, Ordering::Equal, Ordering::Greater].map(|order| operator.holds(order));
        Ok(BooleanBuffer::collect_bool(len, |row| holds[(order(row) as i8 + 1) as usize]))
    }
    let (a, b, len) = (left.1, right.1, left.1.len());
    let fits_i64 = |array: &Array| array.dtype().ptype().is_some_and(|ptype| ptype != PType::U64);
    // How many of the right side's stored units make one of the left side's.
    let factor = match (left.0.domain(), right.0.domain()) {
        (Domain::Bytes, _) => {
            let (a, b) = (a.strings()?, b.strings()?);
            return collect(operator, len, |row| a.get(row).cmp(b.get(row)));
        }
        (Domain::Float, Domain::Float) => {
            let (a, b) = (floats(a)?, floats(b)?);
            return collect(operator, len, |row| order_floats(a[row], b[row]));
        }
        (Domain::Exact(scale), Domain::Float) => {
            let (a, b) = (exact(a)?, floats(b)?);
            return collect(operator, len, |row| match a[row].to_i128().filter(|_| scale == 0) {
                Some(whole) => order_floats(whole as f64, b[row]).then_with(|| whole.cmp(&(b[row] as i128))),
                None => order_floats(nearest_float(a[row], scale), b[row]),
            });
        }
        (Domain::Exact(coarse), Domain::Exact(fine)) if coarse <= fine => {
            i256::from_i128(10).checked_pow((fine - coarse) as u32)
        }
        (Domain::Moment(coarse, _), Domain::Moment(fine, _))
        | (Domain::Time(coarse), Domain::Time(fine))
        | (Domain::Duration(coarse), Domain::Duration(fine))
            if coarse >= fine =>
        {
            Some(i256::from_i128((coarse / fine).into()))
        }
        (Domain::Bool, _) => Some(i256::ONE),
        _ => return rows(operator.swapped(), right, left),
    };
    match (a.dtype().ptype(), b.dtype().ptype()) {
        _ if factor != Some(i256::ONE) => {}
        (Some(ptype), Some(other)) if ptype == other => {
            return with_int!(ptype, T => integers::<T>(operator, a, b));
        }
        _ if fits_i64(a) && fits_i64(b) => return integers::<i64>(operator, a, b),
        _ => {}
    }
    let (a, b) = (exact(a)?, exact(b)?);
    collect(operator, len, |row| order_scaled(a[row], factor, b[row]))
}
