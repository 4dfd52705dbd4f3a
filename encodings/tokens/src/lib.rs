//! What FSST and OnPair share. Both store a string as codes that stand for short tokens, so they find a row's
//! codes, expand them, test predicates and keep a trained table from chunk to chunk in the same way.
//!
//! Such a node's first children are [`CODES`], [`CODE_OFFSETS`] and [`LENGTHS`]. None of them is trusted.
#![warn(missing_docs)]

mod decode;
mod efficiency;
mod predicate;
mod sample;
mod scheme;
mod table;

pub use decode::decode;
pub use efficiency::{TABLE_BYTES_PER_TOKEN, rebuild, work};
pub use predicate::test;
pub use sample::sample;
pub use scheme::{Coded, Coder, TokenScheme, code_in_parallel, encode};
pub use table::{MAX_TOKEN_LEN, Table};
use vortex_array::{Array, Result};

/// The child that holds the codes of all rows.
pub const CODES: usize = 0;
/// The child that says where each row starts among the codes, and where the last one ends.
pub const CODE_OFFSETS: usize = 1;
/// The child that holds each row's length in bytes.
pub const LENGTHS: usize = 2;

/// What the codes of a node stand for.
pub trait Codebook {
    /// The token of each code that starts a row; an empty one if that takes more than the code to tell.
    fn table(&self, this: &Array) -> Result<&Table>;

    /// Writes what `codes` stand for to the front of `out`, and returns its length. It may overwrite the
    /// codes and the rest of `out`. `escaped` carries the effect of the last code on to the next call.
    fn expand(&self, this: &Array, codes: &mut [u16], escaped: &mut bool, out: &mut [u8]) -> Result<usize>;
}
