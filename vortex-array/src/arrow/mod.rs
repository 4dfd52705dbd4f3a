//! The Arrow bridge. It copies nothing where the layouts agree.
//!
//! Arrow types that Vortex lacks are stored as types that it has (see [`dtype_of`]), and are restored when the
//! Arrow type is given to [`crate::Array::to_arrow_as`].

mod export;
mod import;
mod schema;

pub use schema::{MAX_NESTING, UUID_EXTENSION, VARIANT_EXTENSION, dtype_of, exported_field, field_of, holds};
