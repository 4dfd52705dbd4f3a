//! `ScalarValue` messages.

use prost::encoding::{double, float};

use super::proto::{fields, put_bytes, put_varint};
use crate::{DType, Editions, Kind, PType, Result, Scalar, bail, err, f16, i256};

impl Scalar {
    /// Parses a `ScalarValue` of `dtype`. Integers are not held to the type's range, nor nulls to its
    /// nullability; [`Self::check`] does that.
    pub fn from_wire(message: &[u8], dtype: &DType) -> Result<Self> {
        let (tag, number, bytes) =
            fields(message).last().ok_or_else(|| err!(Corrupt, "an empty scalar"))??;
        Ok(match (tag, dtype.storage().kind(), bytes.len()) {
            (1, ..) => Self::Null,
            (2, Kind::Bool, _) => Self::Bool(number != 0),
            (4 | 10, Kind::Primitive(PType::F16), _) => Self::F16(f16::from_bits(number as u16)),
            (3, Kind::Primitive(ptype), _) if ptype.is_int() => {
                ((number >> 1) as i64 ^ -((number & 1) as i64)).into()
            }
            (4, Kind::Primitive(ptype), _) if ptype.is_int() => number.into(),
            (5, Kind::Primitive(PType::F32), 4) => Self::F32(bytemuck::pod_read_unaligned(bytes)),
            (6, Kind::Primitive(PType::F64), 8) => Self::F64(bytemuck::pod_read_unaligned(bytes)),
            (7 | 8, Kind::Utf8 | Kind::Binary, _) => bytes.into(),
            (8, Kind::Decimal(..), len @ 1..=32) => {
                let mut extended = [(bytes[len - 1] as i8 >> 7) as u8; 32];
                extended[..len].copy_from_slice(bytes);
                Self::Decimal(i256::from_le_bytes(extended))
            }
            (9, Kind::Struct(_) | Kind::List(_) | Kind::FixedSizeList(..) | Kind::Map(..), _) => {
                let items = fields(bytes).zip(item_types(dtype));
                Self::List(items.map(|(item, dtype)| Self::from_wire(item?.2, dtype)).collect::<Result<_>>()?)
            }
            (11, Kind::Variant, _) => bail!(Unsupported, "a constant Variant"),
            _ => bail!(Corrupt, "a scalar with tag {tag} is not of type {dtype}"),
        })
    }

    /// The `ScalarValue` of this value of `dtype`, in a form that the editions' oldest reader knows.
    pub fn to_wire(&self, dtype: &DType, editions: &Editions) -> Vec<u8> {
        let mut message = Vec::new();
        match self {
            Self::Null => put_varint(&mut message, 1, 0),
            Self::Bool(value) => put_varint(&mut message, 2, (*value).into()),
            Self::Int(value) if dtype.ptype().is_some_and(PType::is_unsigned) && *value >= 0 => {
                put_varint(&mut message, 4, *value as u64);
            }
            Self::Int(value) => {
                put_varint(&mut message, 3, ((*value as i64) << 1 ^ (*value as i64) >> 63) as u64)
            }
            Self::F16(value) => {
                put_varint(
                    &mut message,
                    if editions.oldest_reader() < 44 { 4 } else { 10 },
                    value.to_bits().into(),
                );
            }
            Self::F32(value) => float::encode(5, value, &mut message),
            Self::F64(value) => double::encode(6, value, &mut message),
            Self::Decimal(value) => put_bytes(&mut message, 8, &value.to_le_bytes()[..dtype.width()]),
            Self::Bytes(bytes) => {
                put_bytes(&mut message, if *dtype.storage().kind() == Kind::Utf8 { 7 } else { 8 }, bytes)
            }
            Self::List(items) => {
                let mut list = Vec::new();
                for (item, dtype) in items.iter().zip(item_types(dtype)) {
                    put_bytes(&mut list, 1, &item.to_wire(dtype, editions));
                }
                put_bytes(&mut message, 9, &list);
            }
        }
        message
    }
}

/// A struct's field types, or a list's element type without end.
fn item_types(dtype: &DType) -> impl Iterator<Item = &DType> {
    dtype.children().chain(dtype.element().into_iter().cycle())
}
