//! What the encodings need of `f32` and `f64`, in forms that vectorize on every processor.

use vortex_array::{Int, Native};

/// Adding this to a double below 2^51 rounds it to an integer, which then sits in the low bits.
const DOUBLE_ROUNDER: f64 = (3u64 << 51) as f64;

pub(crate) trait Float: Native + num_traits::Float + Into<f64> {
    /// The signed integer of the same width.
    type Int: Int;
    /// The nearest values to 10^k. The format demands literals, since computed powers differ.
    const POWERS: &[Self];
    /// The nearest values to 10^−k.
    const INVERSES: &[Self];
    /// Adding and then subtracting this is the format's way to round.
    const ROUNDER: Self;

    /// Converts as `as` does.
    fn from_int(int: Self::Int) -> Self;
    /// A whole number as an integer; anything at all if it is out of range.
    fn to_int(self) -> Self::Int;

    #[inline(always)]
    fn bits(self) -> Self::Int {
        bytemuck::cast(self)
    }
}

impl Float for f32 {
    type Int = i32;
    const POWERS: &[Self] = &[1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10];
    const INVERSES: &[Self] = &[1e0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10];
    const ROUNDER: Self = (3u32 << 22) as f32;

    #[inline(always)]
    fn from_int(int: i32) -> Self {
        int as f32
    }

    #[inline(always)]
    fn to_int(self) -> i32 {
        (f64::from(self) + DOUBLE_ROUNDER).to_bits() as i32
    }
}

/// Before AVX-512 there is no vector conversion of 64-bit integers, so both directions go by halves.
impl Float for f64 {
    type Int = i64;
    const POWERS: &[Self] = &[
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17,
        1e18,
    ];
    const INVERSES: &[Self] = &[
        1e0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-11, 1e-12, 1e-13, 1e-14, 1e-15,
        1e-16, 1e-17, 1e-18,
    ];
    const ROUNDER: Self = DOUBLE_ROUNDER;

    #[inline(always)]
    fn from_int(int: i64) -> Self {
        const LOW_BIAS: f64 = (1u64 << 52) as f64;
        const HIGH_BIAS: f64 = ((1u128 << 84) + (1 << 63)) as f64;
        let low = Self::from_bits(LOW_BIAS.to_bits() | u64::from(int as u32));
        let high = Self::from_bits(HIGH_BIAS.to_bits() ^ (int as u64 >> 32));
        (high - (HIGH_BIAS + LOW_BIAS)) + low
    }

    #[inline(always)]
    fn to_int(self) -> i64 {
        const HALF: f64 = (1u64 << 32) as f64;
        let high = self / HALF + DOUBLE_ROUNDER;
        let low = (self - (high - DOUBLE_ROUNDER) * HALF) + DOUBLE_ROUNDER;
        (high.to_bits() << 32).wrapping_add(low.to_bits().wrapping_sub(DOUBLE_ROUNDER.to_bits())) as i64
    }
}

/// Runs `body` with `F` naming the float type of a `DType`; an error for any other type.
macro_rules! with_float {
    ($dtype:expr, $alias:ident => $body:expr) => {{
        let dtype: &vortex_array::DType = $dtype;
        vortex_array::ensure!($crate::float::is_float(dtype), Corrupt, "it cannot hold {dtype}");
        vortex_array::match_type!(dtype.width(), $alias => $body; 4 => f32, _ => f64)
    }};
}
pub(crate) use with_float;

pub(crate) fn is_float(dtype: &vortex_array::DType) -> bool {
    use vortex_array::{Kind, PType};
    matches!(dtype.kind(), Kind::Primitive(PType::F32 | PType::F64))
}

/// Up to `count` values from all over `values`, spaced unevenly so that no period in them is missed.
pub(crate) fn spread<T: Copy>(values: &[T], count: usize) -> Vec<T> {
    if values.len() <= count {
        return values.to_vec();
    }
    let stride = values.len() / count;
    let jitter =
        |step: usize| ((u64::from((step as u32).wrapping_mul(0x9E37_79B9)) * stride as u64) >> 32) as usize;
    (0..count).map(|step| values[step * values.len() / count + jitter(step)]).collect()
}

#[cfg(test)]
mod tests {
    use super::Float;

    #[test]
    fn conversions_by_halves_equal_casts() {
        let mut random = fastrand::Rng::with_seed(1);
        let ints = std::iter::repeat_with(|| random.i64(..) >> random.u8(..64)).take(20_000);
        for int in ints.chain([0, -1, i64::MIN, i64::MAX - 1024]) {
            assert_eq!(f64::from_int(int).to_bits(), (int as f64).to_bits());
            assert_eq!((int as f64).to_int(), int as f64 as i64);
            assert_eq!(((int >> 33) as f32).to_int(), (int >> 33) as f32 as i32);
        }
    }
}
