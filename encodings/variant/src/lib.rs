//! Variant arrays: any JSON in a column, shredded so that one path reads like a plain column.
//!
//! ```
//! use vortex_array::{Array, DType, PType};
//!
//! let lines = [r#"{"user": {"id": 7}}"#, r#"{"user": {"id": 8, "name": "b"}}"#];
//! let variants = vortex_variant::from_json(&Array::from_strings(&DType::UTF8, lines.iter().collect())?)?;
//! let ids = vortex_variant::get(&variants, &"$.user.id".parse()?, Some(&PType::I64.into()))?;
//! assert_eq!(*ids.values::<i64>()?, [7, 8]);
//! # Ok::<(), vortex_array::Error>(())
//! ```
#![warn(missing_docs)]

mod array;
pub mod binary;
mod bounded;
mod builder;
mod cast;
mod check;
mod functions;
mod get;
mod infer;
mod json;
mod leaf;
mod parquet_form;
mod path;
mod place;
mod shred;
mod tree;

pub use array::{ParquetVariant, Variant};
pub use builder::VariantBuilder;
pub use check::check_rows;
pub use functions::{parse_type, variant_get};
pub use get::{VariantGet, exists, get, get_strict, type_of};
pub use infer::Shredding;
pub use json::{from_json, to_json};
pub use path::{Path, Step};
pub use shred::shred;

use vortex_array::{Error, Registry};

/// Registers the Variant arrays, their Arrow import, automatic shredding and the Variant functions.
pub fn register(registry: &mut Registry) {
    registry.add_check(check_rows);
    let edition = Some("core2026.08.3");
    registry.add_array(array::VARIANT_ID, edition, array::read_variant);
    registry.add_array(array::PARQUET_VARIANT_ID, edition, array::read_parquet_variant);
    registry.add_importer(vortex_array::arrow::VARIANT_EXTENSION, parquet_form::import);
    registry.add_scheme(Shredding::default());
    functions::register(registry);
}

/// Blames a file for what would be a caller's mistake.
fn corrupt(error: Error) -> Error {
    if let Error::Invalid(why) = error { Error::Corrupt(why) } else { error }
}

/// Blames the caller for what would be damage in a file.
fn invalid(error: Error) -> Error {
    if let Error::Corrupt(why) = error { Error::Invalid(why) } else { error }
}
