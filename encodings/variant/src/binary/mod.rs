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

pub(crate) use from_json::Parser;
pub(crate) use number::{EXACT_POWERS, Exact, MAX_DIGITS, shift};
pub(crate) use reader::{check_next_key, first_value, string_bytes, text};
pub(crate) use to_json::write_string;

/// The bytes of the Variant null.
pub const NULL_VALUE: &[u8] = &[0];

/// The most objects and lists that may enclose a value.
pub const MAX_DEPTH: usize = 512;

/// The reason why some bytes are not a Variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid Variant: {0}")]
pub struct Malformed(pub(crate) &'static str);

impl From<Malformed> for vortex_array::Error {
    fn from(malformed: Malformed) -> Self {
        Self::Corrupt(malformed.to_string())
    }
}

/// A set of kinds of value. The bits are stored in files.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Kinds(pub(crate) u64);

impl Kinds {
    pub(crate) const NULL: Self = Self(1);
    pub(crate) const BOOL: Self = Self(2);
    pub(crate) const NUMBER: Self = Self(4);
    pub(crate) const TEMPORAL: Self = Self(8);
    pub(crate) const STRING: Self = Self(16);
    pub(crate) const BYTES: Self = Self(32);
    pub(crate) const OBJECT: Self = Self(64);
    pub(crate) const LIST: Self = Self(128);

    /// The kind of the value at the start of `bytes`.
    pub(crate) fn of(bytes: &[u8]) -> Self {
        use primitive::*;
        let header = bytes.first().unwrap_or(&0);
        match (header & 3, header >> 2) {
            (basic::OBJECT, _) => Self::OBJECT,
            (basic::LIST, _) => Self::LIST,
            (basic::SHORT_STRING, _) | (_, STRING) => Self::STRING,
            (_, NULL) => Self::NULL,
            (_, TRUE | FALSE) => Self::BOOL,
            (_, INT8..=DECIMAL16 | FLOAT) => Self::NUMBER,
            (_, BINARY | UUID) => Self::BYTES,
            _ => Self::TEMPORAL,
        }
    }

    pub(crate) fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether such a value needs its row's metadata.
    pub(crate) fn may_have_keys(self) -> bool {
        self.meets(Self::OBJECT) || self.meets(Self::LIST)
    }
}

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
