//! One Variant as bytes, in the Parquet Variant encoding: reading, writing and JSON.
//!
//! ```
//! use vortex_variant::binary::{Encoder, Metadata, Value, write_json};
//!
//! let mut encoder = Encoder::default();
//! let (metadata, value) = encoder.encode_json(br#"{"b": [1.50], "a": null}"#)?;
//! let mut json = Vec::new();
//! write_json(&Metadata::read(metadata)?, Value::read(value)?, &mut json)?;
//! assert_eq!(json, br#"{"a":null,"b":[1.50]}"#);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod encoder;
mod from_json;
mod number;
mod reader;
mod to_json;

pub use encoder::Encoder;
pub use from_json::JsonError;
pub use reader::{Field, List, Metadata, Object, Value};
pub use to_json::write_json;

/// The most objects and lists that may enclose a value.
pub const MAX_DEPTH: usize = 512;

/// The reason why some bytes are not a Variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid Variant: {0}")]
pub struct Malformed(pub(crate) &'static str);

/// The depth of the members of a container that is at `depth`.
pub(crate) fn deeper(depth: usize) -> Result<usize, Malformed> {
    if depth < MAX_DEPTH { Ok(depth + 1) } else { Err(Malformed("nesting is past the depth limit of 512")) }
}

/// The low two bits of a value's first byte.
mod basic {
    pub const PRIMITIVE: u8 = 0;
    pub const SHORT_STRING: u8 = 1;
    pub const OBJECT: u8 = 2;
    pub const LIST: u8 = 3;
}

/// The high six bits of a primitive's first byte.
mod primitive {
    pub const NULL: u8 = 0;
    pub const TRUE: u8 = 1;
    pub const FALSE: u8 = 2;
    pub const INT8: u8 = 3;
    pub const INT16: u8 = 4;
    pub const INT32: u8 = 5;
    pub const INT64: u8 = 6;
    pub const DOUBLE: u8 = 7;
    pub const DECIMAL4: u8 = 8;
    pub const DECIMAL8: u8 = 9;
    pub const DECIMAL16: u8 = 10;
    pub const DATE: u8 = 11;
    pub const MICROS_UTC: u8 = 12;
    pub const MICROS_LOCAL: u8 = 13;
    pub const FLOAT: u8 = 14;
    pub const BINARY: u8 = 15;
    pub const STRING: u8 = 16;
    pub const TIME: u8 = 17;
    pub const NANOS_UTC: u8 = 18;
    pub const NANOS_LOCAL: u8 = 19;
    pub const UUID: u8 = 20;
}
