//! The compressor, after BtrBlocks: estimate each registered scheme from cheap statistics or a sample, run the
//! best, and do the same for its children. Later chunks of a column reuse the plan until its ratio drifts.
//!
//! ```
//! use vortex_array::{Array, Registry};
//! use vortex_btrblocks::Compressor;
//!
//! let registry = Registry::default();
//! let compressor = Compressor::new(&registry, registry.all_editions()?, false);
//! let prices = Array::from_slice(&[9.99f64, 4.5].repeat(5000));
//! let compressed = compressor.compress(&prices)?;
//! assert!(compressed.nbytes() < prices.nbytes() / 3 && compressed.same_rows(&prices)?);
//! # Ok::<(), vortex_array::Error>(())
//! ```
#![warn(missing_docs)]

mod cascade;
mod column;
mod dictionary;
mod intern;
mod structural;

pub use cascade::Compressor;
pub use column::{Chunk, ColumnCompressor};
