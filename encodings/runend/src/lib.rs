//! Run-end encoding: each run of equal rows is one value and the row where the run ends.
//!
//! ```
//! use vortex_array::Array;
//! let runs = vortex_runend::RunEnd::encode(&Array::from_slice(&[7u8, 7, 7, 9]))?;
//! assert_eq!(*runs.child(1).values::<u8>()?, [7, 9]);
//! assert_eq!(*runs.values::<u8>()?, [7, 7, 7, 9]);
//! # Ok::<(), vortex_array::Error>(())
//! ```
#![warn(missing_docs)]

mod array;
mod ends;
mod expand;
mod scheme;

pub use array::RunEnd;

const ID: &str = "vortex.runend";

/// Adds the reader and the compression scheme.
pub fn register(registry: &mut vortex_array::Registry) {
    registry.add_array(ID, Some("core2025.05.0"), array::read);
    registry.add_scheme(scheme::RunEndScheme);
}
