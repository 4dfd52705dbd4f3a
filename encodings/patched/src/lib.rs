//! [`Patched`]: an array with some of its rows replaced. It is the one patch mechanism in memory: the
//! exceptions of bit-packing, ALP and ALP-RD, and sparse arrays, all become it when they are read.
//!
//! ```
//! use vortex_array::Array;
//! use vortex_patched::Patched;
//!
//! let inner = Array::from_slice(&[1u32; 3000]);
//! let array = Patched::from_rows(inner, Array::from_slice(&[5u16, 2000]), Array::from_slice(&[70u32, 80]))?;
//! assert_eq!(*array.slice(1999..2002)?.values::<u32>()?, [1, 80, 1]);
//! # Ok::<(), vortex_array::Error>(())
//! ```
//!
//! An encoding whose wire form has interior patches reads them with [`Interior`], offers to take them back
//! with [`vortex_array::Wire::patch_slot`], and makes them with [`Patched::compress`].
#![warn(missing_docs)]

mod array;
mod global;
mod interior;
mod kernels;
mod lanes;
mod sparse;
mod table;
mod view;
mod wire;

pub use array::{Nulls, Patched};
pub use interior::{Interior, InteriorParts};
pub use view::{CHUNK, PatchView};
use vortex_array::Registry;

const PATCHED_ID: &str = "vortex.patched_v2";
const SPARSE_ID: &str = "vortex.sparse";

/// Registers both patch layouts, sparse arrays, the `patched` family of editions and the sparse scheme.
pub fn register(registry: &mut Registry) {
    registry.add_array(PATCHED_ID, Some("patched2027.01.0"), wire::read);
    registry.add_array("vortex.patched", None, lanes::read);
    registry.add_array(SPARSE_ID, Some("core2025.05.0"), wire::read_sparse);
    registry.add_scheme(sparse::SparseScheme);
}
