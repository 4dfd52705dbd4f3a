//! The value types.

use vortex_array::Int;
use vortex_fastlanes_kernels::Word;

/// One of the eight primitive integer types.
pub trait Integer: Int {
    /// The unsigned type of the same width.
    type Word: Word;

    /// How far above `base` this is, wrapping at the type's width.
    fn above(self, base: Self) -> u64;

    /// The value `distance` above this one, wrapping at the type's width.
    fn plus(self, distance: u64) -> Self;
}

macro_rules! integers {
    ($($integer:ty => $word:ty),*) => {$(
        impl Integer for $integer {
            type Word = $word;

            #[inline(always)]
            fn above(self, base: Self) -> u64 {
                self.wrapping_sub(base) as $word as u64
            }

            #[inline(always)]
            fn plus(self, distance: u64) -> Self {
                self.wrapping_add(distance as Self)
            }
        }
    )*};
}

integers!(u8 => u8, u16 => u16, u32 => u32, u64 => u64, i8 => u8, i16 => u16, i32 => u32, i64 => u64);
