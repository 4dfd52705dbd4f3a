//! Values that fit their width but not their type. In a file without checksums they are damage, and Arrow forbids them.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, make_array};
use arrow_buffer::i256;
use arrow_schema::{DataType, TimeUnit};
use vortex_array::{Result, ensure, vectorized};

const DAY_SECONDS: i32 = 86_400;

fn all_within<T: ArrowPrimitiveType>(array: &ArrayRef, low: T::Native, high: T::Native) -> bool {
    let (array, within) = (array.as_primitive::<T>(), |value: T::Native| (low <= value) & (value <= high));
    vectorized!(array.values().iter().fold(true, |all, &value| all & within(value)))
        || array.iter().flatten().all(within)
}

/// Most decimals fit 64 bits, where the comparison vectorizes.
fn decimals_within(array: &ArrayRef, most: i128) -> bool {
    let halves: &[[i64; 2]] = bytemuck::cast_slice(array.as_primitive::<Decimal128Type>().values());
    let narrow = most.min(i64::MAX.into()) as u64;
    vectorized!(
        halves
            .iter()
            .fold(true, |all, &[low, high]| all & (high == low >> 63) & (low.unsigned_abs() <= narrow))
    ) || all_within::<Decimal128Type>(array, -most, most)
}

/// An error if a decimal has more digits than its precision, or a time lies outside the day.
pub(crate) fn check(array: &ArrayRef) -> Result<()> {
    let day = i64::from(DAY_SECONDS);
    let fits = match array.data_type() {
        DataType::Decimal128(precision, _) => {
            decimals_within(array, 10i128.saturating_pow((*precision).into()) - 1)
        }
        DataType::Decimal256(precision, _) => {
            let most = i256::from_i128(10).wrapping_pow((*precision).into()) - i256::ONE;
            all_within::<Decimal256Type>(array, -most, most)
        }
        DataType::Time32(TimeUnit::Second) => all_within::<Time32SecondType>(array, 0, DAY_SECONDS - 1),
        DataType::Time32(_) => all_within::<Time32MillisecondType>(array, 0, DAY_SECONDS * 1000 - 1),
        DataType::Time64(TimeUnit::Microsecond) => {
            all_within::<Time64MicrosecondType>(array, 0, day * 1_000_000 - 1)
        }
        DataType::Time64(_) => all_within::<Time64NanosecondType>(array, 0, day * 1_000_000_000 - 1),
        nested if nested.is_nested() => {
            return array
                .to_data()
                .child_data()
                .iter()
                .try_for_each(|child| check(&make_array(child.clone())));
        }
        _ => true,
    };
    ensure!(fits, Corrupt, "a value lies outside its type, {}", array.data_type());
    Ok(())
}
