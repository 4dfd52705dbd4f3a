//! Integer encodings that work on blocks of 1024 values: bit-packing, frame of reference, delta and
//! run-length encoding.
//!
//! ```
//! use vortex_array::{Array, Predicate};
//! use vortex_fastlanes::FrameOfReference;
//!
//! let years = Array::from_slice(&(0..4096).map(|row| 2000 + row % 30).collect::<Vec<i32>>());
//! let packed = FrameOfReference::encode(&years)?;
//! assert_eq!(packed.nbytes(), 4096 * 5 / 8);
//! assert_eq!(packed.test(&Predicate::Int(2029, 3000), packed.all())?.count_set_bits(), 136);
//! # Ok::<(), vortex_array::Error>(())
//! ```
#![warn(missing_docs)]

mod bitpacked;
mod block_frames;
mod block_widths;
mod delta;
mod frame;
mod grid;
mod rle;
mod scheme;

pub use bitpacked::BitPacked;
pub use block_frames::BlockFrames;
pub use block_widths::BlockWidths;
pub use delta::Delta;
pub use frame::FrameOfReference;
pub use rle::Rle;
use vortex_array::Registry;

/// Registers the encodings and their schemes. Delta and the per-block forms are in the `preview` family.
pub fn register(registry: &mut Registry) {
    registry.add_array(bitpacked::ID, Some("core2025.05.0"), bitpacked::read);
    registry.add_array(frame::ID, Some("core2025.05.0"), frame::read);
    registry.add_array(rle::ID, Some("core2025.10.0"), rle::read);
    registry.add_array(delta::ID, Some("preview2026.08.0"), delta::read);
    registry.add_array(block_frames::ID, Some("preview2027.01.0"), block_frames::read);
    registry.add_array(block_widths::ID, Some("preview2027.01.0"), block_widths::read);
    registry.add_scheme(scheme::PackScheme);
    registry.add_scheme(block_frames::BlockScheme);
    registry.add_scheme(delta::DeltaScheme);
    registry.add_scheme(rle::RleScheme);
}
