//! The cast table. A cast keeps the value exactly or gives `None`; only a cast to a float rounds.

use std::str::FromStr;

use vortex_array::{Wide, i256};

use crate::binary::{EXACT_POWERS, Exact, Kinds, Value, shift};
use crate::leaf::{DAY_NANOS, Type};

/// The kinds of value of which some cast to `target`.
pub(crate) fn sources(target: Type) -> Kinds {
    match target {
        Type::Bool => Kinds::BOOL,
        Type::Int(_) | Type::Float | Type::Double | Type::Decimal { .. } => Kinds::NUMBER,
        Type::Date { .. } | Type::Time { .. } | Type::Timestamp { .. } => Kinds::TEMPORAL,
        Type::String => Kinds::STRING,
        Type::Binary | Type::Uuid => Kinds::BYTES,
    }
}

#[inline]
pub(crate) fn to_bytes(value: Value<'_>, target: Type) -> Option<&[u8]> {
    match (value, target) {
        (Value::String(text), Type::String) => Some(text.as_bytes()),
        (Value::Binary(bytes), Type::Binary) => Some(bytes),
        _ => None,
    }
}

/// The bits of a target of up to eight bytes.
#[inline]
pub(crate) fn to_word(value: Value, target: Type) -> Option<u64> {
    match target {
        Type::Int(ptype) => {
            let (min, max) = ptype.bounds();
            let integer = if let Value::Int(integer) = value { integer.into() } else { to_integer(value)? };
            (min..=max).contains(&integer).then_some(integer as u64)
        }
        Type::Double => to_double(value).map(f64::to_bits),
        Type::Float => to_float(value).map(|float| float.to_bits().into()),
        _ => to_ticks(value, target).map(|ticks| ticks as u64),
    }
}

/// The bits of a decimal or a UUID.
pub(crate) fn to_wide(value: Value, target: Type) -> Option<Wide> {
    match (value, target) {
        (Value::Uuid(bytes), Type::Uuid) => Some([u128::from_ne_bytes(bytes), 0]),
        (_, Type::Decimal { precision, scale }) => {
            let (digits, places) = to_digits(value)?;
            let (low, high) = rescale(digits, i64::from(scale) - places, precision.into())?.to_parts();
            Some([low, high as u128])
        }
        _ => None,
    }
}

fn rescale(digits: i128, places: i64, precision: i64) -> Option<i256> {
    let Some(log) = digits.unsigned_abs().checked_ilog10() else { return Some(i256::ZERO) };
    if i64::from(log) + places >= precision {
        return None;
    }
    let wide =
        || i256::from_i128(10).checked_pow(places.try_into().ok()?)?.checked_mul(i256::from_i128(digits));
    shift(digits, places).map(i256::from_i128).or_else(wide)
}

/// Whole floats up to 2^64 are the integers that they are in binary.
fn whole(float: f64) -> Option<i128> {
    (float.fract() == 0.0 && float.abs() <= 2f64.powi(64)).then_some(float as i128)
}

fn to_integer(value: Value) -> Option<i128> {
    match value {
        Value::Decimal { unscaled, scale } => shift(unscaled, -i64::from(scale)),
        Value::Double(double) => whole(double),
        Value::Float(float) => whole(float.into()),
        _ => None,
    }
}

/// A number's digits, and how many of them follow the point. Other floats are the digits that they print as.
fn to_digits(value: Value) -> Option<(i128, i64)> {
    match (value, to_integer(value)) {
        (Value::Int(integer), _) => Some((integer.into(), 0)),
        (Value::Decimal { unscaled, scale }, _) => Some((unscaled, scale.into())),
        (_, Some(integer)) => Some((integer, 0)),
        (Value::Double(double), _) => Exact::shortest(double).map(Exact::parts),
        (Value::Float(float), _) => Exact::shortest(float).map(Exact::parts),
        _ => None,
    }
}

/// The standard parser rounds once, which scaling in floating point would not.
fn nearest<F: FromStr>(unscaled: i128, scale: u8) -> Option<F> {
    format!("{unscaled}e-{scale}").parse().ok()
}

#[inline]
fn to_double(value: Value) -> Option<f64> {
    match value {
        Value::Double(double) => Some(double),
        Value::Float(float) => Some(float.into()),
        Value::Int(integer) => Some(integer as f64),
        Value::Decimal { unscaled, scale } => match EXACT_POWERS.get(usize::from(scale)) {
            Some(power) if unscaled.unsigned_abs() < 1 << 53 => Some(unscaled as i64 as f64 / power),
            _ => nearest(unscaled, scale),
        },
        _ => None,
    }
}

fn to_float(value: Value) -> Option<f32> {
    match value {
        Value::Float(float) => Some(float),
        Value::Double(double) => Some(double as f32).filter(|float| float.is_finite() == double.is_finite()),
        Value::Int(integer) => Some(integer as f32),
        Value::Decimal { unscaled, scale } => nearest(unscaled, scale),
        _ => None,
    }
}

/// Dates and local timestamps are readings of a calendar, and convert to each other. A moment in UTC is not.
fn to_ticks(value: Value, target: Type) -> Option<i64> {
    let (nanos, utc) = match (value, target) {
        (Value::Time(micros), Type::Time { .. }) => (i128::from(micros) * 1000, false),
        (_, Type::Time { .. }) => return None,
        (Value::Date(days), _) => (i128::from(days) * i128::from(DAY_NANOS), false),
        (Value::Timestamp { ticks, nanos, utc }, _) => {
            (i128::from(ticks) * if nanos { 1 } else { 1000 }, utc)
        }
        _ => return None,
    };
    let unit = i128::from(match target {
        Type::Time { unit_nanos } if (0..DAY_NANOS.into()).contains(&nanos) => unit_nanos,
        Type::Timestamp { unit_nanos, utc: zoned } if zoned == utc => unit_nanos,
        Type::Date { unit_nanos } if !utc && nanos % i128::from(DAY_NANOS) == 0 => unit_nanos,
        _ => return None,
    });
    let ticks = i64::try_from(nanos / unit).ok().filter(|_| nanos % unit == 0)?;
    (unit != DAY_NANOS.into() || i32::try_from(ticks).is_ok()).then_some(ticks)
}
