//! The machine number types, and macros that pick Rust's type for one at run time.

use std::fmt;

use bytemuck::Pod;
use half::f16;

use crate::{Result, Scalar, err};

/// A machine number type. The discriminants are the wire's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum PType {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

impl PType {
    /// Every type, in wire order.
    pub const ALL: [Self; 11] = {
        use PType::*;
        [U8, U16, U32, U64, I8, I16, I32, I64, F16, F32, F64]
    };

    /// The type with this wire number.
    pub fn from_wire(number: u32) -> Result<Self> {
        Self::ALL.get(number as usize).copied().ok_or_else(|| err!(Corrupt, "unknown number type {number}"))
    }

    /// The width in bytes.
    #[inline]
    pub const fn width(self) -> usize {
        [1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8][self as usize]
    }

    /// Whether this is an integer type.
    pub const fn is_int(self) -> bool {
        (self as u8) < 8
    }

    /// Whether this is an unsigned integer type.
    pub const fn is_unsigned(self) -> bool {
        (self as u8) < 4
    }

    /// The unsigned integer type of the same width.
    pub const fn unsigned(self) -> Self {
        Self::ALL[self.width().ilog2() as usize]
    }

    /// The signed integer type of the same width.
    pub const fn signed(self) -> Self {
        Self::ALL[4 + self.width().ilog2() as usize]
    }

    /// The least and the greatest value of an integer type.
    pub const fn bounds(self) -> (i128, i128) {
        let count = 1i128 << (8 * self.width());
        if self.is_unsigned() { (0, count - 1) } else { (-count / 2, count / 2 - 1) }
    }

    /// The narrowest integer type of this one's signedness that holds `min` and `max`.
    pub fn narrowest(self, min: i128, max: i128) -> Self {
        let family = if self.is_unsigned() { &Self::ALL[..4] } else { &Self::ALL[4..8] };
        family
            .iter()
            .copied()
            .find(|ptype| ptype.bounds().0 <= min && max <= ptype.bounds().1)
            .unwrap_or(self)
    }
}

impl fmt::Display for PType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The Rust type of a [`PType`].
pub trait Native: Pod + Default + PartialOrd + fmt::Debug + Send + Sync + Into<Scalar> {
    /// Its run-time name.
    const PTYPE: PType;
}

/// The Rust type of an integer [`PType`].
pub trait Int:
    Native + Ord + num_traits::PrimInt + num_traits::WrappingAdd + num_traits::WrappingSub + Into<i128>
{
    /// The low bits of `value`.
    fn wrap(value: i128) -> Self;
    /// Converts as `as` does.
    #[inline(always)]
    fn cast<T: Int>(self) -> T {
        T::wrap(self.into())
    }
    /// Converts as `as usize` does.
    #[inline(always)]
    fn index(self) -> usize {
        Into::<i128>::into(self) as usize
    }
}

macro_rules! natives {
    ($($native:ident $ptype:ident),*) => {$(
        impl Native for $native {
            const PTYPE: PType = PType::$ptype;
        }
    )*};
}

macro_rules! ints {
    ($($native:ident),*) => {$(
        impl Int for $native {
            #[inline(always)]
            fn wrap(value: i128) -> Self {
                value as Self
            }
        }
    )*};
}

natives!(u8 U8, u16 U16, u32 U32, u64 U64, i8 I8, i16 I16, i32 I32, i64 I64, f16 F16, f32 F32, f64 F64);
ints!(u8, u16, u32, u64, i8, i16, i32, i64);

/// The bits of a 256-bit decimal: the low half, then the high half.
pub type Wide = [u128; 2];

#[doc(hidden)]
#[macro_export]
macro_rules! match_type {
    ($value:expr, $alias:ident => $body:expr; $($pattern:pat => $native:ty),*) => {
        match $value {
            $($pattern => {
                type $alias = $native;
                $body
            })*
        }
    };
}

/// Runs `body` with `T` naming the Rust type of an integer [`PType`]; a float counts as the unsigned integer
/// of its width.
#[macro_export]
macro_rules! with_int {
    ($ptype:expr, $alias:ident => $body:expr) => {{
        use $crate::PType::*;
        $crate::match_type!($ptype, $alias => $body; U8 => u8, U16 | F16 => u16, U32 | F32 => u32, U64 | F64 => u64,
            I8 => i8, I16 => i16, I32 => i32, I64 => i64)
    }};
}

/// Runs `body` with `T` naming the unsigned integer as wide as a [`PType`].
#[macro_export]
macro_rules! with_unsigned {
    ($ptype:expr, $alias:ident => $body:expr) => {
        $crate::match_type!($ptype.width(), $alias => $body; 1 => u8, 2 => u16, 4 => u32, _ => u64)
    };
}

/// Runs `body` with `T` naming the Rust type of any [`PType`].
#[macro_export]
macro_rules! with_native {
    ($ptype:expr, $alias:ident => $body:expr) => {{
        use $crate::PType::*;
        $crate::match_type!($ptype, $alias => $body; U8 => u8, U16 => u16, U32 => u32, U64 => u64,
            I8 => i8, I16 => i16, I32 => i32, I64 => i64, F16 => $crate::f16, F32 => f32, F64 => f64)
    }};
}

/// Runs `body` with `T` naming a plain type of `width` bytes (1 to 32), for code that only moves values.
#[macro_export]
macro_rules! with_width {
    ($width:expr, $alias:ident => $body:expr) => {
        $crate::match_type!($width, $alias => $body; 1 => u8, 2 => u16, 4 => u32, 8 => u64, 16 => u128, _ => $crate::Wide)
    };
}
