//! Single values.

use arrow_buffer::i256;
use half::f16;

use crate::{DType, Kind, PType, Result, Wide, bail, with_int, with_native};

/// One value. Its type comes from context: an extension's value is its storage's.
#[derive(Clone, Debug)]
pub enum Scalar {
    /// No value.
    Null,
    /// A boolean.
    Bool(bool),
    /// An integer of any width.
    Int(i128),
    /// A half float.
    F16(f16),
    /// A single float.
    F32(f32),
    /// A double float.
    F64(f64),
    /// A decimal's unscaled digits.
    Decimal(i256),
    /// Text or bytes.
    Bytes(Vec<u8>),
    /// A list's elements, a struct's fields or a map's entries.
    List(Vec<Scalar>),
}

/// Floats are equal when their bits are.
impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::F16(a), Self::F16(b)) => a.to_bits() == b.to_bits(),
            (Self::F32(a), Self::F32(b)) => a.to_bits() == b.to_bits(),
            (Self::F64(a), Self::F64(b)) => a.to_bits() == b.to_bits(),
            (Self::Decimal(a), Self::Decimal(b)) => a == b,
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            (Self::List(a), Self::List(b)) => a == b,
            _ => false,
        }
    }
}

/// The decimal that 256 bits stand for.
pub fn wide_to_i256([low, high]: Wide) -> i256 {
    i256::from_parts(low, high as i128)
}

impl Scalar {
    /// Whether this is [`Scalar::Null`].
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The value of an integer or a boolean, or a decimal's unscaled digits if they fit.
    pub fn as_int(&self) -> Option<i128> {
        match self {
            Self::Bool(value) => Some((*value).into()),
            Self::Int(value) => Some(*value),
            Self::Decimal(value) => value.to_i128(),
            _ => None,
        }
    }

    /// The value of a float.
    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::F16(value) => Some(value.to_f64()),
            Self::F32(value) => Some((*value).into()),
            Self::F64(value) => Some(*value),
            _ => None,
        }
    }

    /// Orders two values of one flat type as bounds do: floats in IEEE's total order.
    pub fn total_cmp(&self, other: &Self) -> std::cmp::Ordering {
        match (self, other, self.as_float().zip(other.as_float())) {
            (Self::Bytes(a), Self::Bytes(b), _) => a.cmp(b),
            (Self::Decimal(a), Self::Decimal(b), _) => a.cmp(b),
            (.., Some((a, b))) => a.total_cmp(&b),
            _ => self.as_int().cmp(&other.as_int()),
        }
    }

    /// The decoded bits of a fixed-width value, extended to 256; zero for a null.
    pub fn to_bits(&self) -> Wide {
        let (low, high) = match self {
            Self::Int(value) => i256::from_i128(*value).to_parts(),
            Self::Decimal(value) => value.to_parts(),
            Self::F16(value) => (value.to_bits().into(), 0),
            Self::F32(value) => (value.to_bits().into(), 0),
            Self::F64(value) => (value.to_bits().into(), 0),
            _ => (0, 0),
        };
        [low, high as u128]
    }

    /// The value of a fixed-width type whose decoded bits start `bits`.
    #[inline]
    pub fn from_bits(dtype: &DType, bits: Wide) -> Self {
        match (dtype.ptype(), dtype.width()) {
            (Some(ptype), _) => with_native!(ptype, T => bytemuck::cast_slice::<u128, T>(&bits)[0].into()),
            (None, 16) => Self::Decimal(i256::from_i128(bits[0] as i128)),
            (None, _) => Self::Decimal(wide_to_i256(bits)),
        }
    }

    /// An error unless this is a value of `dtype`.
    pub fn check(&self, dtype: &DType) -> Result<()> {
        let fits = match (self, dtype.storage().kind()) {
            (Self::Null, _) => dtype.is_nullable(),
            (Self::Int(value), Kind::Primitive(ptype)) if ptype.is_int() => {
                with_int!(*ptype, T => T::try_from(*value).is_ok())
            }
            (Self::Decimal(value), Kind::Decimal(..)) => dtype.width() == 32 || value.to_i128().is_some(),
            (Self::Bytes(text), Kind::Utf8) => std::str::from_utf8(text).is_ok(),
            (Self::Bool(_), Kind::Bool)
            | (Self::F16(_), Kind::Primitive(PType::F16))
            | (Self::F32(_), Kind::Primitive(PType::F32))
            | (Self::F64(_), Kind::Primitive(PType::F64))
            | (Self::Bytes(_), Kind::Binary) => true,
            (Self::List(items), kind) => match (dtype.fields(), dtype.element()) {
                (Some(fields), _) => {
                    items.iter().zip(fields).try_for_each(|(item, field)| item.check(&field.dtype))?;
                    items.len() == fields.len()
                }
                (_, Some(element)) => {
                    items.iter().try_for_each(|item| item.check(element))?;
                    !matches!(kind, Kind::FixedSizeList(_, size) if *size as usize != items.len())
                }
                _ => false,
            },
            _ => false,
        };
        if !fits {
            bail!(Corrupt, "{self:?} is not a value of type {dtype}");
        }
        Ok(())
    }
}

macro_rules! scalar_from {
    ($($variant:ident: $($native:ty),*;)*) => {$($(
        impl From<$native> for Scalar {
            #[inline]
            fn from(value: $native) -> Self {
                Self::$variant(value.into())
            }
        }
    )*)*};
}

scalar_from! {
    Bool: bool;
    Int: u8, u16, u32, u64, i8, i16, i32, i64, i128;
    F16: f16;
    F32: f32;
    F64: f64;
    Bytes: &str, String, &[u8];
}
