//! Elias-Fano over plain slices: splitting values into buckets and low bits, and every way to join them again.

mod cursor;
mod integer;
mod reader;
mod split;
mod upper;

pub use cursor::{Cursor, intersect};
pub use integer::Integer;
pub use reader::Reader;
pub(crate) use split::{Geometry, split};
pub(crate) use upper::Upper;
