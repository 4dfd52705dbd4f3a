//! ALP's arithmetic, and the search for the exponents that suit some floats.

use num_traits::Bounded;
use vortex_array::{BufferMut, vectorized};

use crate::float::{Float, spread};

/// A float is stored as `round(value × 10^e × 10^−f)`. Pairs with the same difference keep as many digits, but
/// round differently, and so fail on different values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Exponents {
    pub e: usize,
    pub f: usize,
}

/// How a pair of exponents did on some values.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trial {
    pub exponents: Exponents,
    /// The share of the values that did not come back.
    misses: f64,
    /// The bits that a value cost on average.
    bits: f64,
}

impl Exponents {
    #[inline(always)]
    pub fn decoder<F: Float>(self) -> impl Fn(F::Int) -> F + Copy {
        let (up, down) = (F::POWERS[self.f], F::INVERSES[self.e]);
        #[inline(always)]
        move |int| F::from_int(int) * up * down
    }

    /// Gives a value's integer, and whether that fails to decode to the same bits.
    #[inline(always)]
    fn encoder<F: Float>(self) -> impl Fn(F) -> (F::Int, bool) + Copy {
        let (up, down, decode) = (F::POWERS[self.e], F::INVERSES[self.f], self.decoder::<F>());
        #[inline(always)]
        move |value| {
            let int = (value * up * down + F::ROUNDER - F::ROUNDER).to_int();
            (int, decode(int).bits() != value.bits())
        }
    }

    /// The integers, and the rows that are exceptions. Those repeat a neighbour, which widens no range.
    pub fn encode<F: Float>(self, values: &[F]) -> (BufferMut<F::Int>, Vec<u32>) {
        let (mut ints, mut missed) = (BufferMut::<F::Int>::scratch(values.len()), Vec::new());
        let (slots, encode) = (&mut *ints, self.encoder::<F>());
        vectorized!(for (word, (values, slots)) in values.chunks(64).zip(slots.chunks_mut(64)).enumerate() {
            let mut misses = 0u64;
            for (bit, (&value, slot)) in values.iter().zip(slots).enumerate() {
                let (int, is_miss) = encode(value);
                *slot = int;
                misses |= u64::from(is_miss) << bit;
            }
            while misses != 0 {
                missed.push(64 * word as u32 + misses.trailing_zeros());
                misses &= misses - 1;
            }
        });
        let leading = missed.iter().zip(0..).take_while(|&(&row, count)| row == count).count();
        let first_good = slots.get(leading).copied().unwrap_or_default();
        slots[..leading].fill(first_good);
        missed[leading..].iter().for_each(|&row| slots[row as usize] = slots[row as usize - 1]);
        (ints, missed)
    }

    fn try_on<F: Float>(self, values: &[F]) -> Trial {
        let (encode, least, most) = (self.encoder::<F>(), F::Int::min_value(), F::Int::max_value());
        let (min, max, misses) =
            vectorized!(values.iter().fold((most, least, 0u32), |(min, max, misses), &value| {
                let (int, is_miss) = encode(value);
                let (low, high) = if is_miss { (most, least) } else { (int, int) };
                (min.min(low), max.max(high), misses + u32::from(is_miss))
            }));
        let range = Into::<i128>::into(max) - Into::<i128>::into(min);
        let misses = f64::from(misses) / values.len().max(1) as f64;
        // An exception costs its value, its position, and time.
        let bits = (range.max(0) as f64 + 1.0).log2() + misses * (8 * size_of::<F>() + 24) as f64;
        Trial { exponents: self, misses, bits }
    }
}

impl Trial {
    fn cheapest(trials: impl Iterator<Item = Self>) -> Self {
        let worst = Self { exponents: Exponents { e: 0, f: 0 }, misses: 1.0, bits: f64::INFINITY };
        trials.fold(worst, |best, trial| if trial.bits < best.bits { trial } else { best })
    }

    /// The best pair among those that keep `digits` digits after the point.
    fn best_keeping<F: Float>(digits: usize, values: &[F]) -> Self {
        let mut is_exact = false;
        let pairs = (digits..F::POWERS.len()).rev().map(|e| Exponents { e, f: e - digits });
        Self::cheapest(pairs.map_while(|pair| {
            let trial = (!is_exact).then(|| pair.try_on(values))?;
            is_exact = trial.misses == 0.0;
            Some(trial)
        }))
    }

    /// Ranks the numbers of digits on a few values, then tries the pairs of the best two on more.
    pub fn search<F: Float>(values: &[F]) -> Self {
        let many = spread(values, 2048);
        let (few, mut ranked) = (spread(&many, 64), Vec::new());
        for digits in 0..F::POWERS.len() {
            let trial = Self::best_keeping(digits, &few);
            ranked.push((trial.bits, digits));
            // More digits cannot help, save for values too rare to be among the few.
            if trial.misses == 0.0 {
                ranked.extend((digits + 1 < F::POWERS.len()).then_some((trial.bits + 1.0, digits + 1)));
                break;
            }
        }
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let first = Self::best_keeping(ranked[0].1, &many);
        let second = (first.misses > 0.01).then(|| Self::best_keeping(ranked[1].1, &many));
        Self::cheapest([first].into_iter().chain(second))
    }

    /// Whether other values fail no more often than those it was found on, and need as many digits.
    pub fn still_suits<F: Float>(&self, values: &[F]) -> bool {
        let (some, Exponents { e, f }) = (spread(values, 512), self.exponents);
        let now = self.exponents.try_on(&some);
        let fewer_digits = (e > f).then(|| Exponents { e, f: f + 1 }.try_on(&some));
        now.misses <= 1.25 * self.misses + 0.005 && fewer_digits.is_none_or(|fewer| fewer.bits >= now.bits)
    }
}
