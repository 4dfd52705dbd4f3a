//! Lossless encodings of floats. [`Alp`] turns those that began as decimals back into integers; [`AlpRd`]
//! shortens the sign and exponent of the rest. What fits neither is a [`vortex_patched::Patched`] exception.
//!
//! ```
//! use vortex_array::Array;
//! let prices = vortex_alp::Alp::encode(&Array::from_slice(&[9.99, 0.5, 120.25]))?;
//! assert_eq!(*prices.child(0).values::<i64>()?, [999, 50, 12025]);
//! assert_eq!(*prices.values::<f64>()?, [9.99, 0.5, 120.25]);
//! # Ok::<(), vortex_array::Error>(())
//! ```
#![warn(missing_docs)]

mod alp;
mod exponents;
mod float;
mod rd;
mod scheme;
mod split;

pub use alp::Alp;
pub use rd::AlpRd;

/// Adds the readers and the compression schemes.
pub fn register(registry: &mut vortex_array::Registry) {
    registry.add_array(alp::ID, Some("core2025.05.0"), alp::read);
    registry.add_array(rd::ID, Some("core2025.05.0"), rd::read);
    registry.add_scheme(scheme::AlpScheme);
    registry.add_scheme(scheme::AlpRdScheme);
}
