//! Every kernel, at every instruction set that the machine has, against a bit-by-bit model.

use std::cell::Cell;

use fastrand::Rng;
use fearless_simd::{Level, Simd};

use crate::{BLOCK, Location, Word, packed_len};

thread_local! {
    /// Overrides the detected instruction set.
    pub(crate) static LEVEL: Cell<Option<Level>> = const { Cell::new(None) };
}

fn at_every_level(check: impl Fn()) {
    let best = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let lower = [best.as_sse4_2().map(Simd::level), best.as_avx2().map(Simd::level)];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let lower = [];
    for level in lower.into_iter().flatten().chain([Level::baseline(), best]) {
        LEVEL.set(Some(level));
        check();
    }
}

const ORDER: [usize; 8] = [0, 4, 2, 6, 1, 5, 3, 7];

fn position(row: usize, lane: usize) -> usize {
    16 * ORDER[row / 8] + 128 * (row % 8) + lane
}

fn random<T: Word>(rng: &mut Rng, width: usize) -> T {
    T::from(rng.u64(..).checked_shr(64 - width as u32).unwrap_or(0)).unwrap()
}

fn model_pack<T: Word>(values: &[T], width: usize) -> Vec<u8> {
    let mut packed = vec![0; packed_len(values.len(), width)];
    for (number, block) in values.chunks(BLOCK).enumerate() {
        for (row, lane) in (0..T::WIDTH).flat_map(|row| (0..T::LANES).map(move |lane| (row, lane))) {
            let value: u64 = block.get(position(row, lane)).map_or(0, |value| value.as_());
            for bit in 0..width {
                let in_lane = row * width + bit;
                let at = 1024 * (number * width + in_lane / T::WIDTH) + lane * T::WIDTH + in_lane % T::WIDTH;
                packed[at / 8] |= (((value >> bit) & 1) as u8) << (at % 8);
            }
        }
    }
    packed
}

fn packing_matches_the_model<T: Word>() {
    for width in 0..=T::WIDTH {
        let rng = &mut Rng::with_seed(width as u64);
        let len = 2 * BLOCK + 100;
        let reference: T = random(rng, T::WIDTH);
        let small: Vec<T> = (0..len).map(|_| random(rng, width)).collect();
        let values: Vec<T> = small.iter().map(|value| value.wrapping_add(&reference)).collect();
        let packed = model_pack(&small, width);
        let noise = |rng: &mut Rng| random::<T>(rng, T::WIDTH - width) << (width % T::WIDTH);
        let too_wide: Vec<T> = values.iter().map(|value| value.wrapping_add(&noise(rng))).collect();
        let scattered = (0..60).map(|_| rng.usize(BLOCK..len));
        let indices: Vec<usize> = (BLOCK..BLOCK + 90).chain(scattered).chain(2000..2100).collect();
        let (low, high) = (small[0].min(small[1]), small[0].max(small[1]));

        for (index, &value) in small.iter().enumerate() {
            assert_eq!(T::get(&packed, width, index), value);
            assert!(Location::<T>::of(width, index).bytes().len() <= 136);
        }
        at_every_level(|| {
            let mut ours = vec![0xAA; packed.len()];
            T::pack(&too_wide, width, reference, &mut ours);
            assert!(ours == packed, "packing {width} bits");

            for range in [0..len, 5..9, 1000..2050, 30..900, len..len] {
                let mut out = vec![T::one(); range.len()];
                T::unpack(&packed, width, reference, range.start, &mut out);
                assert_eq!(out, values[range], "unpacking {width} bits");
            }

            let mut out = vec![T::one(); indices.len()];
            T::gather(&packed[128 * width..], width, reference, &indices, BLOCK.wrapping_neg(), &mut out);
            assert!(indices.iter().zip(&out).all(|(&index, &value)| values[index] == value));

            for (low, high) in [(low, high), (high, low), (low, low), (T::one(), T::max_value())] {
                let mut bits = [0x55; 32];
                T::test_range(&packed, width, low..=high, &mut bits);
                for (index, &value) in small[..2 * BLOCK].iter().enumerate() {
                    let expected = if low <= high {
                        low <= value && value <= high
                    } else {
                        low <= value || value <= high
                    };
                    assert_eq!((bits[index / 64] >> (index % 64)) & 1 == 1, expected, "testing {width} bits");
                }
            }
        });
    }
}

fn searches_match_the_model<T: Word>() {
    let rng = &mut Rng::with_seed(1);
    let values: Vec<T> = (0..333).map(|k| random(rng, k % (T::WIDTH + 1))).collect();
    let sign = T::one() << (T::WIDTH - 1);
    at_every_level(|| {
        for width in 0..=T::WIDTH {
            let needs = |value: T| T::WIDTH - value.wrapping_sub(&T::one()).leading_zeros() as usize;
            let expected: Vec<u32> = (0..333).filter(|&k| needs(values[k as usize]) > width).collect();
            let mut found = Vec::new();
            T::find_outliers(&values, width, T::one(), &mut found);
            assert_eq!(found, expected);
        }
        for flip in [T::zero(), sign] {
            let mut sorted = values.clone();
            sorted.sort_by_key(|&value| value ^ flip);
            assert_eq!(T::bounds(&values, flip), (sorted[0], sorted[332]));
        }
    });
}

fn delta_matches_the_model<T: Word>() {
    let rng = &mut Rng::with_seed(2);
    let values: [T; BLOCK] = std::array::from_fn(|_| random(rng, T::WIDTH));
    at_every_level(|| {
        let (mut bases, mut block) = (vec![T::zero(); T::LANES], [T::zero(); BLOCK]);
        T::delta_encode(&values, &mut bases, &mut block);
        for (lane, &base) in bases.iter().enumerate() {
            let mut sum = base;
            for j in (0..T::WIDTH).map(|row| position(row, lane)) {
                sum = sum.wrapping_add(&block[j]);
                assert_eq!(sum, values[64 * (j % 16) + 8 * ORDER[j / 16 % 8] + j / 128]);
            }
        }
        T::delta_decode(&bases, &mut block);
        assert_eq!(block, values);
    });
}

macro_rules! for_each_word {
    ($($word:ident),*) => {$(
        mod $word {
            #[test]
            fn packing_matches_the_model() {
                super::packing_matches_the_model::<$word>();
            }

            #[test]
            fn searches_match_the_model() {
                super::searches_match_the_model::<$word>();
            }

            #[test]
            fn delta_matches_the_model() {
                super::delta_matches_the_model::<$word>();
            }
        }
    )*};
}

for_each_word!(u8, u16, u32, u64);
