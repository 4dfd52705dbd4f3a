//! `vortex.zstd`: the valid rows of numbers or strings in zstd frames; and, to read only,
//! `vortex.zstd_buffers`: another node with each of its buffers as one frame.
//!
//! ```
//! use vortex_array::Array;
//! let plain = Array::from_slice(&[3u8, 1, 4, 1, 5].repeat(1000));
//! let encoded = vortex_zstd::encode(&plain)?;
//! assert!(encoded.nbytes() < 100);
//! assert_eq!(*encoded.slice(1001..1003)?.values::<u8>()?, [1, 4]);
//! # Ok::<(), vortex_array::Error>(())
//! ```
#![warn(missing_docs)]

mod array;
mod buffers;
mod frame;
mod scheme;

pub use scheme::encode;
use vortex_array::Registry;

const ID: &str = "vortex.zstd";

/// Adds the readers and the compression scheme.
pub fn register(registry: &mut Registry) {
    registry.add_array(ID, Some("core2025.06.0"), array::read);
    registry.add_array("vortex.zstd_buffers", Some("zstd2026.02.0"), buffers::read);
    registry.add_scheme(scheme::ZstdScheme);
}
