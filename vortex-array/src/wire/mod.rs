//! The wire format of arrays, types, scalars and statistics.

mod dtype;
pub mod flat;
mod proto;
mod read;
mod scalar;
mod stats;
mod write;

pub use proto::{Varints, fields};
pub use read::{ArrayReader, WireNode};
pub use write::{IdTable, Lowered, Wire};

/// The most rows that one array may claim, so that sums and products of lengths cannot overflow.
pub const MAX_ROWS: usize = 1 << 48;
