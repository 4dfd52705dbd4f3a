//! The core of vtx: logical types, lazy arrays, the plugin registry, editions, the plain encodings,
//! expressions, array serialization and the Arrow bridge.
//!
//! An [`Array`] is a tree of nodes, each with an [`Encoding`]. Nothing is decoded until rows are asked for,
//! and then a block at a time, straight into the caller's memory.
#![warn(missing_docs)]

mod array;
pub mod arrays;
pub mod arrow;
mod buffer;
pub mod conformance;
mod decode;
mod dtype;
mod editions;
pub mod efficiency;
mod error;
pub mod expr;
pub mod memory;
mod out;
pub mod parallel;
mod predicate;
mod ptype;
mod registry;
mod rows;
mod scalar;
pub mod scheme;
pub mod simd;
pub mod stats;
mod strings;
pub mod wire;

pub use array::{Array, Encoding, Op, set_rows};
pub use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, i256};
pub use buffer::{Buffer, BufferMut, ByteSource, MAX_BUFFER_BYTES, Values};
pub use decode::{Nested, bit_builder, both_valid, select_bits, uniform_bits};
pub use dtype::{DType, Extension, Field, Kind, Physical, Temporal};
pub use editions::{DEFAULT_EDITION, Editions, Member};
pub use error::{Error, Result};
pub use half::f16;
pub use out::{NestedBuilder, Out};
pub use predicate::{Predicate, ValueTest};
pub use ptype::{Int, Native, PType, Wide};
pub use registry::{Check, Importer, Reader, Registry};
pub use rows::{BLOCK_ROWS, Rows};
pub use scalar::{Scalar, wide_to_i256};
pub use stats::Stats;
pub use strings::{BytesBuilder, MAX_HEAP_BYTES, Strings};
pub use wire::{Wire, WireNode};
