//! Statistics of values: those recorded in files, and the passes that find them.

use arrow_buffer::BooleanBuffer;

use crate::{Array, Int, Physical, Result, Scalar, Wide, vectorized, wide_to_i256, with_int};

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

/// Makes the bits of a float order as the float does in IEEE's total order, and back.
#[inline(always)]
fn total_order<T: Int>(bits: T) -> T {
    bits ^ (bits >> (8 * size_of::<T>() - 1)).unsigned_shr(1)
}

/// The bounds and the NaN count of floats given as signed integers.
fn float_bounds<T: Int>(values: &[T], infinity: T) -> (Option<(T, T)>, usize) {
    let (min, max, nans) =
        vectorized!(values.iter().fold((T::max_value(), T::min_value(), 0), |(min, max, nans), &bits| {
            let (is_nan, key) = (bits & T::max_value() > infinity, total_order(bits));
            let (low, high) = if is_nan { (T::max_value(), T::min_value()) } else { (key, key) };
            (min.min(low), max.max(high), nans + usize::from(is_nan))
        }));
    ((min <= max).then(|| (total_order(min), total_order(max))), nans)
}

/// Overwrites the values under nulls with their nearest valid neighbour before, or else after, so that they
/// widen no range and break no run.
pub fn fill_nulls<T: Copy>(values: &mut [T], validity: &BooleanBuffer) {
    for (start, end) in (!validity).set_slices() {
        if let Some(&neighbour) = values.get(start.checked_sub(1).unwrap_or(end)) {
            values[start..end].fill(neighbour);
        }
    }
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
            (Some(ptype), width) => {
                let infinity = match width {
                    Physical::Fixed(2) => 0x7c00,
                    Physical::Fixed(4) => 0x7f80_0000,
                    _ => 0x7ff0 << 48,
                };
                crate::match_type!(ptype.width(), T => {
                    let (bounds, nans) = float_bounds(&self.values::<T>()?, T::wrap(infinity));
                    nan_count = Some(nans as u64);
                    scalars(bounds, |bits| Scalar::from_bits(dtype, [bits as u128, 0]))
                }; 2 => i16, 4 => i32, _ => i64)
            }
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
                scalars(string_bounds(&strings), Scalar::from)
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
            Physical::Bytes => {
                let strings = self.strings()?;
                BooleanBuffer::collect_bool(len, |row| strings.get(row) != strings.get(row.saturating_sub(1)))
            }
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

/// Orders strings by one number each, of their first 15 bytes and then their length, and looks further only on a tie.
fn string_bounds(strings: &crate::Strings) -> Option<(&[u8], &[u8])> {
    const KEPT: [u128; 17] = {
        let (mut masks, mut len) = ([0; 17], 0);
        while len <= 16 {
            masks[len] = !(u128::MAX.unbounded_shr(8 * len as u32) | 0xFF);
            len += 1;
        }
        masks
    };
    let heap = &**strings.heap();
    let key = |ends: &[u32]| {
        let (start, len) = (ends[0] as usize, (ends[1] - ends[0]).min(16) as usize);
        let padded = || std::array::from_fn(|at| heap.get(start + at).map_or(0, |&byte| byte));
        u128::from_be_bytes(heap[start..].first_chunk().copied().unwrap_or_else(padded)) & KEPT[len]
            | len as u128
    };
    let keys: crate::BufferMut<u128> = strings.offsets().windows(2).map(key).collect();
    let (least, greatest) = min_max(&keys)?;
    let tied = |bound: u128| {
        // A key holds all of a string that is short.
        let rows = keys.iter().enumerate().filter(move |(_, key)| **key == bound);
        rows.take(if bound as u8 == 16 { usize::MAX } else { 1 }).map(|(row, _)| strings.get(row))
    };
    tied(least).min().zip(tied(greatest).max())
}
