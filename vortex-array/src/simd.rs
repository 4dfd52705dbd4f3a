//! Run-time SIMD dispatch for loops that the compiler vectorizes, and the kernels that every encoding shares.

use arrow_buffer::BooleanBufferBuilder;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, i8x64};

/// Compiles an expression once per SIMD level and runs the best one that the processor has.
/// Functions that it calls gain only if they are inlined.
///
/// ```
/// let mut values = [1u32; 100];
/// vortex_array::vectorized!(values.iter_mut().for_each(|value| *value += 2));
/// assert_eq!(values, [3; 100]);
/// ```
#[macro_export]
macro_rules! vectorized {
    ($body:expr) => {
        $crate::simd::run(
            #[inline(always)]
            || $body,
        )
    };
}

#[doc(hidden)]
#[inline(always)]
pub fn run<R>(body: impl FnOnce() -> R) -> R {
    dispatch!(Level::new(), _simd => body())
}

/// Appends one bit for each value: whether `test` holds.
#[inline]
pub fn append_bits<T: Copy>(values: &[T], out: &mut BooleanBufferBuilder, test: impl Fn(T) -> bool) {
    let (words, rest) = values.as_chunks::<64>();
    for words in words.chunks(64) {
        let mut packed = [0u64; 64];
        dispatch!(Level::new(), simd => for (word, bits) in words.iter().zip(&mut packed) {
            let mut flags = [0i8; 64];
            for (flag, &value) in flags.iter_mut().zip(word) {
                *flag = -i8::from(test(value));
            }
            *bits = i8x64::from_slice(simd, &flags).simd_lt(0).to_bitmask();
        });
        out.append_packed_range(0..64 * words.len(), bytemuck::cast_slice(&packed));
    }
    if !rest.is_empty() {
        out.append_word(
            rest.iter().rev().fold(0, |word, &value| word << 1 | u64::from(test(value))),
            rest.len(),
        );
    }
}

/// Whether no value is below the one before it.
pub fn ascends<T: Copy + PartialOrd>(values: &[T]) -> bool {
    let later = values.get(1..).unwrap_or_default();
    vectorized!(values.iter().zip(later).fold(true, |all, (a, b)| all & (a <= b)))
}

/// The largest value, or zero.
pub fn largest<T: Copy + Ord + Default>(values: &[T]) -> T {
    vectorized!(values.iter().fold(T::default(), |most, &value| most.max(value)))
}

/// Starts to load the cache line of `items[index]`. An index out of bounds is harmless.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch<T>(items: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    if let Some(token) = Level::baseline().as_sse2() {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        fearless_simd::kernel!(
            #[inline(always)]
            fn hint(_token: Sse2, address: *const i8) {
                _mm_prefetch::<_MM_HINT_T0>(address);
            }
        );
        hint(token, items.as_ptr().wrapping_add(index).cast());
    }
}
