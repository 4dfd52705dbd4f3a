//! Encodings that are a line of arithmetic: zigzag, sequences, and timestamps and decimals in parts.
//!
//! ```
//! use vortex_array::PType;
//! let countdown = vortex_arithmetic::Sequence::try_new(&PType::U8.into(), 9, -3, 4)?;
//! assert_eq!(*countdown.values::<u8>()?, [9, 6, 3, 0]);
//! # Ok::<(), vortex_array::Error>(())
//! ```
#![warn(missing_docs)]

mod datetime;
mod decimal;
mod sequence;
mod zigzag;

use std::ops::RangeInclusive;

pub use datetime::DateTimeParts;
pub use decimal::DecimalParts;
pub use sequence::Sequence;
pub use zigzag::ZigZag;

/// Adds the readers and the compression schemes.
pub fn register(registry: &mut vortex_array::Registry) {
    registry.add_array(zigzag::ID, Some("core2025.05.0"), zigzag::read);
    registry.add_array(datetime::ID, Some("core2025.05.0"), datetime::read);
    registry.add_array(sequence::ID, Some("core2025.06.0"), sequence::read);
    registry.add_array(decimal::PARTS_ID, Some("preview2026.11.0"), decimal::read_parts);
    registry.add_array("vortex.widen", Some("preview2026.11.0"), decimal::read_widen);
    registry.add_scheme(sequence::SequenceScheme);
    registry.add_scheme(zigzag::ZigZagScheme);
    registry.add_scheme(datetime::DateTimeScheme);
    registry.add_scheme(decimal::DecimalScheme);
}

/// The `n` for which `base + n * step` is from `low` to `high`. `step` is positive, and all fit 65 bits.
fn steps_between(base: i128, step: i128, low: i128, high: i128) -> RangeInclusive<i128> {
    -(base - low).div_euclid(step)..=(high - base).div_euclid(step)
}
