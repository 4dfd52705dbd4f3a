//! Statistics of values: those recorded in files, and the passes that find them.

use arrow_buffer::BooleanBuffer;
use bytemuck::Pod;
use num_traits::Float;

use crate::{Array, Physical, Result, Scalar, Wide, vectorized, wide_to_i256, with_int};

/// What is known about some rows. The bounds leave out nulls and NaNs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stats {
    /// No value is below this.
    pub min: Option<Scalar>,
    /// No value is above this.
    pub max: Option<Scalar>,
    /// The bounds are values of the rows, not merely bounds.
    pub exact: bool,
    /// The number of nulls.
    pub null_count: Option<u64>,
    /// The number of NaNs.
    pub nan_count: Option<u64>,
    /// Whether the rows ascend, nulls first.
    pub is_sorted: Option<bool>,
}

impl Stats {
    /// The statistics that [`Self::merge`] starts from.
    pub fn of_no_rows() -> Self {
        Self { exact: true, null_count: Some(0), ..Self::default() }
    }

    /// The statistics of both sets of rows, where a missing bound or NaN count means that there is no such value.
    pub fn merge(self, other: &Self) -> Self {
        let pick = |ours: Option<Scalar>, theirs: &Option<Scalar>, wanted| match (ours, theirs) {
            (Some(ours), Some(theirs)) if theirs.total_cmp(&ours) != wanted => Some(ours),
            (ours, theirs) => theirs.clone().or(ours),
        };
        Self {
            min: pick(self.min, &other.min, std::cmp::Ordering::Less),
            max: pick(self.max, &other.max, std::cmp::Ordering::Greater),
            exact: self.exact && other.exact,
            null_count: self.null_count.zip(other.null_count).map(|(ours, theirs)| ours + theirs),
            nan_count: self.nan_count.into_iter().chain(other.nan_count).reduce(|ours, theirs| ours + theirs),
            is_sorted: None,
        }
    }
}

/// The least and the greatest value.
pub fn min_max<T: Copy + Ord>(values: &[T]) -> Option<(T, T)> {
    let first = *values.first()?;
    Some(vectorized!(
        values.iter().fold((first, first), |(min, max), &value| (min.min(value), max.max(value)))
    ))
}

/// The bounds, in IEEE's total order, and the NaN count of floats.
fn float_bounds<F: Float + Pod>(values: &[F]) -> (Option<(F, F)>, usize) {
    const LANES: usize = 16;
    let (mut min, mut max, mut has_nans) = ([F::infinity(); LANES], [F::neg_infinity(); LANES], false);
    let (groups, rest) = values.as_chunks::<LANES>();
    let last = values.last().map(|last| std::array::from_fn(|at| *rest.get(at).unwrap_or(last)));
    // The compiler may not reorder a reduction of floats, so the lanes are spelt out.
    vectorized!(for groups in [groups, last.as_slice()] {
        let (mut low, mut high, mut sum) = (min, max, [F::zero(); LANES]);
        for group in groups {
            for (lane, &value) in group.iter().enumerate() {
                low[lane] = if value < low[lane] { value } else { low[lane] };
                high[lane] = if value > high[lane] { value } else { high[lane] };
                sum[lane] = sum[lane] + value;
            }
        }
        (min, max, has_nans) = (low, high, has_nans | sum.iter().any(|sum| sum.is_nan()));
    });
    let nans = if has_nans { vectorized!(values.iter().filter(|value| value.is_nan()).count()) } else { 0 };
    // The two zeros compare equal, so a bound may have met the wrong one first.
    let signed = |bound: F, zero: F| {
        let is_same = |value: &F| bytemuck::bytes_of(value) == bytemuck::bytes_of(&zero);
        let is_there = || vectorized!(values.iter().fold(false, |found, value| found | is_same(value)));
        if bound == zero && !is_same(&bound) && is_there() { zero } else { bound }
    };
    let (min, max) =
        (min.into_iter().fold(F::infinity(), F::min), max.into_iter().fold(F::neg_infinity(), F::max));
    ((nans < values.len()).then(|| (signed(min, F::neg_zero()), signed(max, F::zero()))), nans)
}

/// Overwrites the values under nulls with their nearest valid neighbour before, or else after, so that they
/// widen no range and break no run.
pub fn fill_nulls<T: Copy>(values: &mut [T], validity: &BooleanBuffer) {
    let Some(mut last) = validity.set_indices().next().map(|first| values[first]) else { return };
    vectorized!(for (values, mut valid) in values.chunks_mut(64).zip(validity.bit_chunks().iter_padded()) {
        match valid.count_ones() {
            0 => values.fill(last),
            56.. => {
                if valid & 1 == 0 {
                    (values[0], valid) = (last, valid | 1);
                }
                while let row @ ..64 = valid.trailing_ones() as usize
                    && row < values.len()
                {
                    (values[row], valid) = (values[row - 1], valid | 1 << row);
                }
            }
            _ => {
                for (bit, value) in values.iter_mut().enumerate() {
                    last = std::hint::select_unpredictable(valid >> bit & 1 == 1, *value, last);
                    *value = last;
                }
            }
        }
        last = values[values.len() - 1];
    });
}

impl Array {
    /// Decodes the rows and finds their exact bounds and counts. Nested types get only a null count.
    pub fn compute_stats(&self) -> Result<Stats> {
        let validity = self.validity(self.all())?;
        let null_count = validity.as_ref().map_or(0, |valid| valid.len() - valid.count_set_bits());
        let valid = validity.map_or_else(|| Ok(self.clone()), |valid| self.filter(&valid))?;
        Ok(Stats { null_count: Some(null_count as u64), ..valid.stats_ignoring_nulls()? })
    }

    /// The bounds and the NaN count of the values, those under nulls included.
    pub fn stats_ignoring_nulls(&self) -> Result<Stats> {
        fn scalars<T>(bounds: Option<(T, T)>, scalar: impl Fn(T) -> Scalar) -> Option<(Scalar, Scalar)> {
            bounds.map(|(min, max)| (scalar(min), scalar(max)))
        }
        let (dtype, mut nan_count) = (self.dtype(), None);
        let bounds = match (dtype.ptype(), dtype.physical()) {
            (Some(ptype), _) if ptype.is_int() => {
                with_int!(ptype, T => scalars(min_max(&self.values::<T>()?), T::into))
            }
            (Some(ptype), _) => crate::match_type!(ptype.width(), F => {
                let (bounds, nans) = float_bounds(&self.values::<F>()?);
                nan_count = Some(nans as u64);
                scalars(bounds, |bound| Scalar::from_bits(dtype, [bound.to_bits().into(), 0]))
            }; 2 => half::f16, 4 => f32, _ => f64),
            (_, Physical::Fixed(16)) => scalars(decimal_bounds(&self.values()?), |digits| {
                Scalar::from_bits(dtype, [digits as u128, 0])
            }),
            (_, Physical::Fixed(_)) => {
                let values = self.values::<Wide>()?;
                let values = values.iter().map(|&bits| wide_to_i256(bits));
                scalars(values.clone().min().zip(values.max()), Scalar::Decimal)
            }
            (_, Physical::Bits) => {
                let bits = self.bits(self.all())?;
                scalars((!self.is_empty()).then(|| (!bits.has_false(), bits.has_true())), Scalar::Bool)
            }
            (_, Physical::Bytes) => {
                let strings = self.strings()?;
                scalars(strings.bounds(), Scalar::from)
            }
            (_, Physical::Nested) => None,
        };
        let (min, max) = bounds.unzip();
        Ok(Stats { min, max, exact: true, nan_count, ..Stats::default() })
    }

    /// The rows at which the value differs from the one before, as bits; the first is not set.
    /// Floats differ when their bits do. Nulls are ignored.
    pub fn changes(&self) -> Result<BooleanBuffer> {
        let len = self.len();
        Ok(match self.dtype().physical() {
            Physical::Fixed(width) => crate::with_width!(width, T => changed_bits(&self.values::<T>()?)),
            Physical::Bits => {
                let bits = self.bits(self.all())?;
                let mut changes = crate::bit_builder(len)?;
                if len > 0 {
                    changes.append(false);
                    changes.append_buffer(&(&bits.slice(0, len - 1) ^ &bits.slice(1, len - 1)));
                }
                changes.build()
            }
            Physical::Bytes => self.strings()?.changes(),
            Physical::Nested => BooleanBuffer::collect_bool(len, |row| row > 0),
        })
    }
}

/// Whether each value differs from the one before.
fn changed_bits<T: Copy + Eq>(values: &[T]) -> BooleanBuffer {
    // A word of zeros comes first, and its last bit stands for the first row.
    let (mut words, later) = (crate::BufferMut::filled(0u64, 1), values.get(1..).unwrap_or_default());
    let slots = words.grow(later.len().div_ceil(64));
    vectorized!(
        for (slot, (earlier, later)) in slots.iter_mut().zip(values.chunks(64).zip(later.chunks(64))) {
            let pairs = earlier.iter().zip(later).enumerate();
            *slot = pairs.fold(0, |word, (bit, (a, b))| word | u64::from(a != b) << bit);
        }
    );
    BooleanBuffer::new(words.freeze().into_arrow(), 63, values.len())
}

/// Most decimals fit 64 bits, where the comparison vectorizes.
fn decimal_bounds(values: &[i128]) -> Option<(i128, i128)> {
    let halves: &[[i64; 2]] = bytemuck::cast_slice(values);
    let (min, max, spill) =
        vectorized!(halves.iter().fold((i64::MAX, i64::MIN, 0), |(min, max, spill), &[low, high]| {
            (min.min(low), max.max(low), spill | (high ^ (low >> 63)))
        }));
    if spill == 0 && min <= max { Some((min.into(), max.into())) } else { min_max(values) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn float_bounds_follow_the_total_order_and_skip_nans() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let mut choices = [0.0, -0.0, 1.5, -2.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -f64::NAN];
            random.shuffle(&mut choices);
            let kinds = random.usize(1..5);
            let values: Vec<_> = (0..random.usize(..50)).map(|_| choices[random.usize(..kinds)]).collect();
            let numbers = values.iter().copied().filter(|value| !value.is_nan());
            let expected = numbers.clone().min_by(f64::total_cmp).zip(numbers.clone().max_by(f64::total_cmp));
            let (bits, (bounds, nans)) =
                (|(a, b): (f64, f64)| (a.to_bits(), b.to_bits()), float_bounds(&values));
            assert_eq!(
                (bounds.map(bits), nans),
                (expected.map(bits), values.len() - numbers.count()),
                "{values:?}"
            );
        }
    }

    #[test]
    fn nulls_take_the_nearest_value_before_them_or_else_the_first() {
        let mut random = fastrand::Rng::with_seed(1);
        for share in [0.0, 0.01, 0.5, 0.95, 1.0].repeat(100) {
            let len = random.usize(..300);
            let valid = BooleanBuffer::collect_bool(len + 3, |_| random.f64() < share).slice(3, len);
            let mut rows: Vec<_> = (0..len).collect();
            fill_nulls(&mut rows, &valid);
            let source = |row| (0..=row).rev().chain(row..len).find(|&at| valid.value(at)).unwrap_or(row);
            assert_eq!(rows, (0..len).map(source).collect::<Vec<_>>());
        }
    }
}
