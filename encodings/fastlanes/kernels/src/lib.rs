//! FastLanes bit-packing and delta coding over plain slices.
//!
//! Values are stored in blocks of [`BLOCK`]. A block of `W`-bit values is `W` words of 1024 bits, and
//! each word is cut into lanes as wide as the value type, so one shift moves a whole row of values.
//! The width is a run-time argument: it costs little next to one unrolled kernel for each width, and
//! builds in seconds. The instruction set is chosen at run time.
//!
//! The kernels are the methods of [`Word`]. They panic on slices of the wrong size, so check sizes
//! that come from a file against [`packed_len`] first.
//!
//! ```
//! use vortex_fastlanes_kernels::{Word, packed_len};
//!
//! let values: Vec<u32> = (1000..3000).collect();
//! let mut packed = vec![0; packed_len(values.len(), 11)];
//! u32::pack(&values, 11, 1000, &mut packed);
//!
//! let mut out = [0; 3];
//! u32::unpack(&packed, 11, 1000, 1023, &mut out);
//! assert_eq!(out, [2023, 2024, 2025]);
//! assert_eq!(u32::get(&packed, 11, 1500), 1500);
//! ```

mod delta;
mod layout;
mod pack;
mod point;
mod search;
#[cfg(test)]
mod tests;
mod unpack;
mod word;

pub use layout::{BLOCK, block_bytes, packed_len};
pub use point::Location;
pub use unpack::FEW;
pub use word::Word;
