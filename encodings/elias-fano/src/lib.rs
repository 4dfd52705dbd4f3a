//! Two encodings of the opt-in family `eliasfano`: [`Unary`] for small unsigned integers, and [`EliasFano`] for
//! sorted integers, within about half a bit a value of the information limit and with fast random access and search.
//!
//! ```
//! use vortex_array::Array;
//! use vortex_elias_fano::{EliasFano, intersect};
//!
//! let primes = EliasFano::encode(&Array::from_slice(&[2i64, 3, 5, 7, 11, 13]))?.expect("they are sorted");
//! assert_eq!(primes.search_sorted(&6.into())?, 3);
//!
//! let primes = EliasFano::reader::<i64>(&primes)?;
//! assert_eq!(primes.successor(8), Some((4, 11)));
//!
//! let fibonacci = EliasFano::encode(&Array::from_slice(&[1i64, 2, 3, 5, 8, 13]))?.expect("they are sorted");
//! assert_eq!(intersect(&primes, &EliasFano::reader(&fibonacci)?), [2, 3, 5, 13]);
//! # Ok::<(), vortex_array::Error>(())
//! ```
#![warn(missing_docs)]

mod array;
mod bits;
mod codes;
mod encode;
mod schemes;
mod sorted;
mod unary;
mod wire;

pub use array::EliasFano;
pub use sorted::{Cursor, Integer, Reader, intersect};
pub use unary::Unary;

/// The edition that holds both encodings.
const EDITION: &str = "eliasfano2027.01.0";

/// Adds both encodings and their compression schemes. Reading them also takes `vortex_fastlanes::register`.
pub fn register(registry: &mut vortex_array::Registry) {
    registry.add_array(unary::ID, Some(EDITION), unary::read);
    registry.add_array(wire::ID, Some(EDITION), wire::read);
    registry.add_array(wire::SIGNED_ID, Some(EDITION), wire::read_signed);
    registry.add_scheme(schemes::UnaryScheme);
    registry.add_scheme(schemes::EliasFanoScheme);
}
