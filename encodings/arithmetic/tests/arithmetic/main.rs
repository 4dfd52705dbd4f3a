use arrow_schema::TimeUnit;
use vortex_arithmetic::{DateTimeParts, DecimalParts, Sequence, ZigZag};
use vortex_array::conformance::check;
use vortex_array::{Array, BooleanBuffer, DType, PType, Registry, Scalar, Temporal, Values, i256};

fn registry() -> Registry {
    let mut registry = Registry::default();
    vortex_arithmetic::register(&mut registry);
    registry
}

fn with_and_without_nulls(array: Array) -> [Array; 2] {
    [array.mask(BooleanBuffer::collect_bool(array.len(), |row| row % 5 != 3).into()).unwrap(), array]
}

fn timestamps(unit: TimeUnit, values: &[i64]) -> Array {
    Array::from_values(&Temporal::Timestamp(unit, None).into(), values.into()).unwrap()
}

#[test]
fn zigzag_conforms() {
    let bytes: Array = (i8::MIN..=i8::MAX).collect::<Values<_>>().into();
    let longs = Array::from_slice(&[i64::MIN, -1, 0, 1, i64::MAX, -77]);
    for plain in [bytes, longs].into_iter().flat_map(with_and_without_nulls) {
        check(&registry(), &ZigZag::encode(&plain).unwrap(), &plain);
    }
}

#[test]
fn sequences_conform() {
    for (ptype, base, step, len) in [
        (PType::I64, -5000, 7, 4500),
        (PType::I32, 100, -3, 200),
        (PType::U8, 255, -1, 256),
        (PType::I8, -128, 255, 2),
        (PType::U64, u64::MAX.into(), -i128::from(i64::MAX), 3),
        (PType::U16, 9, 0, 10),
    ] {
        let values = (0..len).map(|row| Scalar::Int(base + row as i128 * step));
        let plain = Array::from_scalars(&ptype.into(), values).unwrap();
        check(&registry(), &Sequence::try_new(plain.dtype(), base, step, len).unwrap(), &plain);
    }
}

#[test]
fn a_sequence_must_fit_its_type() {
    for (base, step, len) in [(250, 1, 7), (256, -1, 2), (3, -1, 5), (0, i128::MAX, 3)] {
        let error = Sequence::try_new(&PType::U8.into(), base, step, len).unwrap_err();
        assert!(error.to_string().contains("do not fit u8"));
    }
}

#[test]
fn timestamps_split_toward_zero_on_both_sides_of_1970() {
    let mut random = fastrand::Rng::with_seed(1);
    for (unit, second) in [
        (TimeUnit::Second, 1i64),
        (TimeUnit::Millisecond, 1000),
        (TimeUnit::Microsecond, 1_000_000),
        (TimeUnit::Nanosecond, 1_000_000_000),
    ] {
        let (day, mut values) = (86_400 * second, vec![-second / 2]);
        let reach = day.saturating_mul(i32::MAX.into());
        values.extend([reach, -reach, -reach - 1]);
        for value in std::iter::repeat_with(|| random.i64(-reach + 1..reach) >> random.u8(..40)).take(100) {
            values.extend(
                [1, second, day].iter().flat_map(|unit| [-1, 0, 1].map(|near| value / unit * unit + near)),
            );
        }
        let encoded = DateTimeParts::encode(&timestamps(unit, &values)).unwrap();
        let parts = [0, 1, 2].map(|part| encoded.child(part).ints::<i64>(encoded.all()).unwrap());
        for (row, value) in values.iter().enumerate() {
            let expected = [value / day, value % day / second, value % second];
            assert_eq!(parts.each_ref().map(|part| part[row]), expected, "{value} in {unit:?}");
        }
        for plain in with_and_without_nulls(timestamps(unit, &values)) {
            check(&registry(), &DateTimeParts::encode(&plain).unwrap(), &plain);
        }
    }
}

#[test]
fn timestamps_with_one_time_of_day_conform() {
    let days: Vec<i16> = (-300..0).collect();
    let values: Vec<_> = days.iter().map(|&day| (i64::from(day) * 86_400 - 60) * 1000 - 5).collect();
    let plain = timestamps(TimeUnit::Millisecond, &values);
    let [seconds, fractions] =
        [-60, -5].map(|value| Array::constant(&PType::I8.into(), value.into(), 300).unwrap());
    let encoded = DateTimeParts::try_new(plain.dtype(), [Array::from_slice(&days), seconds, fractions]);
    check(&registry(), &encoded.unwrap(), &plain);
}

#[test]
fn days_past_32_bits_are_not_split() {
    assert!(DateTimeParts::encode(&timestamps(TimeUnit::Second, &[0, i64::MAX])).is_err());
}

#[test]
fn decimals_in_several_parts_conform() {
    let (highest, lower) = ([-3i8, 0, 5], [u64::MAX, 1 << 63, 7]);
    for (precision, count) in [(30, 0), (30, 1), (60, 1), (60, 2), (76, 3)] {
        let dtype = DType::decimal(precision, 2).unwrap();
        let join = |high: i256, low: u64| (high << 64) + i256::from_i128(low.into());
        let value = |row: usize| (0..count).fold(highest[row].into(), |high, _| join(high, lower[row]));
        let plain = Array::from_scalars(&dtype, (0..3).map(|row| Scalar::Decimal(value(row)))).unwrap();
        let mut parts = vec![Array::from_slice(&highest)];
        parts.extend(vec![Array::from_slice(&lower); count]);
        check(&registry(), &DecimalParts::try_new(&dtype, parts).unwrap(), &plain);
    }
}
