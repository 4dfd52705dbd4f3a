//! `vortex.pco`: the valid rows of 16-, 32- or 64-bit numbers in the pages of the Pcodec compressor.
//!
//! ```
//! use vortex_array::Array;
//! let times: Vec<i64> = (0..10_000).map(|tick| 1000 * tick + tick * tick % 7).collect();
//! let encoded = vortex_pco::encode(&Array::from_slice(&times))?;
//! assert!(encoded.nbytes() < 10_000);
//! assert_eq!(*encoded.take(&[9000, 3])?.values::<i64>()?, [9_000_004, 3002]);
//! # Ok::<(), vortex_array::Error>(())
//! ```
#![warn(missing_docs)]

/// Runs `body` with `T` naming the Rust type of a [`vortex_array::PType`] of at least 16 bits.
macro_rules! with_number {
    ($ptype:expr, $alias:ident => $body:expr) => {{
        use vortex_array::PType::*;
        vortex_array::match_type!($ptype, $alias => $body; U16 => u16, U32 => u32, U64 => u64,
            I16 => i16, I32 => i32, I64 => i64, F16 => vortex_array::f16, F32 => f32, _ => f64)
    }};
}

mod array;
mod chunk;
mod scheme;

pub use scheme::encode;
use vortex_array::Registry;

const ID: &str = "vortex.pco";

/// Adds the reader and the compression scheme.
pub fn register(registry: &mut Registry) {
    registry.add_array(ID, Some("core2025.06.0"), array::read);
    registry.add_scheme(scheme::PcoScheme);
}
