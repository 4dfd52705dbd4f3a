//! The four value types. Their methods are not generic, so every kernel is compiled once, here.

use std::fmt::Debug;
use std::ops::RangeInclusive;

use bytemuck::Pod;
use fearless_simd::{Level, Simd, SimdInt, SimdIntElement, dispatch};
use num_traits::{AsPrimitive, PrimInt, WrappingAdd, WrappingSub};

use crate::{BLOCK, Location, delta, pack, point, search, unpack};

/// An unsigned integer type, with the kernels for it. All arithmetic wraps.
pub trait Word: Pod + PrimInt + WrappingAdd + WrappingSub + AsPrimitive<u64> + Debug + Send + Sync {
    /// Bits in the type, which is also the number of rows in a block.
    const WIDTH: usize = 8 * size_of::<Self>();
    /// Values in a row of a block.
    const LANES: usize = BLOCK / Self::WIDTH;

    /// Fills `packed` with the low `width` bits of each `value - reference`, padding with zeros.
    fn pack(values: &[Self], width: usize, reference: Self, packed: &mut [u8]);

    /// Fills `out` with the values from number `start` on, adding `reference` to each.
    fn unpack(packed: &[u8], width: usize, reference: Self, start: usize, out: &mut [Self]);

    /// Value number `index`.
    #[inline]
    fn get(packed: &[u8], width: usize, index: usize) -> Self {
        let location = Location::of(width, index);
        location.read(&packed[location.bytes()])
    }

    /// Sets `out[k]` to `reference` plus value number `indices[k] + shift`. The sum wraps, so a
    /// shift can be negative when `packed` starts at a later block.
    fn gather(
        packed: &[u8],
        width: usize,
        reference: Self,
        indices: &[usize],
        shift: usize,
        out: &mut [Self],
    );

    /// Sets bit `i` of `bits` to whether value `i` is in `range`, for `bits.len() / 16` whole blocks.
    /// A range whose start is above its end wraps around.
    fn test_range(packed: &[u8], width: usize, range: RangeInclusive<Self>, bits: &mut [u64]);

    /// Appends the position of every value whose distance above `reference` needs more than `width`
    /// bits. There must be fewer than 2³² values.
    fn find_outliers(values: &[Self], width: usize, reference: Self, positions: &mut Vec<u32>);

    /// The least and the greatest `value ^ flip`, flipped back. The sign bit as `flip` gives signed
    /// order. There must be at least one value.
    fn bounds(values: &[Self], flip: Self) -> (Self, Self);

    /// Splits a block into [`LANES`](Self::LANES) bases and transposed differences.
    fn delta_encode(values: &[Self; BLOCK], bases: &mut [Self], deltas: &mut [Self; BLOCK]);

    /// Turns a block of transposed differences into its values, in place and in row order.
    fn delta_decode(bases: &[Self], block: &mut [Self; BLOCK]);
}

/// A [`Word`] and the widest vector of it that an instruction set has.
pub(crate) trait Lane: Word + SimdIntElement {
    type Vector<S: Simd>: SimdInt<S, Element = Self, ByteVector = S::u8s>;
}

fn level() -> Level {
    #[cfg(test)]
    if let Some(level) = crate::tests::LEVEL.get() {
        return level;
    }
    Level::new()
}

macro_rules! word {
    ($($word:ty => $vector:ident),*) => {$(
        impl Lane for $word {
            type Vector<S: Simd> = S::$vector;
        }

        impl Word for $word {
            fn pack(values: &[Self], width: usize, reference: Self, packed: &mut [u8]) {
                pack::values(values, width, reference, packed, |blocks, packed| {
                    dispatch!(level(), simd => pack::blocks(simd, blocks, width, reference, packed))
                });
            }

            fn unpack(packed: &[u8], width: usize, reference: Self, start: usize, out: &mut [Self]) {
                unpack::values(packed, width, reference, start, out, |packed, blocks| {
                    dispatch!(level(), simd => unpack::blocks(simd, packed, width, reference, blocks))
                });
            }

            fn gather(
                packed: &[u8],
                width: usize,
                reference: Self,
                indices: &[usize],
                shift: usize,
                out: &mut [Self],
            ) {
                dispatch!(level(), _ => point::gather(packed, width, reference, indices, shift, out))
            }

            fn test_range(packed: &[u8], width: usize, range: RangeInclusive<Self>, bits: &mut [u64]) {
                dispatch!(level(), simd => unpack::test_range(simd, packed, width, range, bits))
            }

            fn find_outliers(values: &[Self], width: usize, reference: Self, positions: &mut Vec<u32>) {
                dispatch!(level(), simd => search::outliers(simd, values, width, reference, positions))
            }

            fn bounds(values: &[Self], flip: Self) -> (Self, Self) {
                dispatch!(level(), _ => search::bounds(values, flip))
            }

            fn delta_encode(values: &[Self; BLOCK], bases: &mut [Self], deltas: &mut [Self; BLOCK]) {
                dispatch!(level(), simd => delta::encode(simd, values, bases, deltas))
            }

            fn delta_decode(bases: &[Self], block: &mut [Self; BLOCK]) {
                dispatch!(level(), simd => delta::decode(simd, bases, block))
            }
        }
    )*};
}

word!(u8 => u8s, u16 => u16s, u32 => u32s, u64 => u64s);
