//! The compressor finds the numeric encodings where they pay, and keeps them from readers that fail on them.

use vtx::array::arrays::Widen;
use vtx::array::conformance::{assert_same, serialize};
use vtx::array::{BooleanBuffer, DType, Native, Temporal, Values};
use vtx::arrow_schema::TimeUnit;
use vtx::{Array, WriteOptions};

const ROWS: usize = 20_000;

fn column<T: Native>(mut value: impl FnMut(&mut fastrand::Rng, usize) -> T) -> Array {
    let mut random = fastrand::Rng::with_seed(1);
    (0..ROWS).map(|row| value(&mut random, row)).collect::<Values<T>>().into()
}

fn timestamps(seconds: std::ops::Range<i64>) -> Array {
    let nanos = column(|random, _| random.i64(seconds.clone()) * 1_000_000_000).values::<i64>().unwrap();
    Array::from_values(&Temporal::Timestamp(TimeUnit::Nanosecond, None).into(), nanos).unwrap()
}

fn decimals(precision: u8) -> Array {
    let digits = column(|random, _| random.i16(-5000..5000));
    Widen::try_new(&DType::decimal(precision, 2).unwrap(), digits).unwrap().canonical().unwrap()
}

/// The wire IDs and the bits a row of the compressed array, which must hold the same rows.
fn stored(plain: &Array, edition: &str) -> (Vec<&'static str>, f64) {
    let options = WriteOptions { editions: vec![edition.into()], ..Default::default() };
    let compressed = vtx::compress(plain, &options).unwrap();
    assert_same(&compressed, plain);
    let (ids, bytes) = serialize(&compressed, &vtx::registry().editions(&[edition]).unwrap()).unwrap();
    (ids.ids().to_vec(), 8.0 * bytes.len() as f64 / ROWS as f64)
}

#[test]
fn each_kind_of_column_gets_its_encoding() {
    let clustered_nulls = BooleanBuffer::collect_bool(ROWS, |row| row * row / 9_000_000 % 2 == 0);
    let huge_runs: Values<i128> = (0..ROWS as i128).map(|row| row.isqrt() << 90).collect();
    for (id, most_bits, plain) in [
        ("vortex.alp", 21.0, column(|random, _| f64::from(random.u32(..1 << 20)) / 100.0)),
        ("vortex.alprd", 58.0, column(|random, _| random.f64().ln())),
        ("vortex.alprd", 29.0, column(|random, _| random.f32().ln())),
        ("vortex.sequence", 0.1, column(|_, row| 1000 - 3 * row as i64)),
        ("vortex.runend", 1.0, column(|_, row| (row.isqrt() as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15))),
        ("vortex.runend", 8.3, column(|random, _| random.u8(..)).mask(clustered_nulls.into()).unwrap()),
        (
            "vortex.zigzag",
            8.0,
            column(|random, row| random.i32(-30..30) << if row % 200 == 0 { 20 } else { 0 }),
        ),
        ("vortex.datetimeparts", 29.0, timestamps(-20_000_000..20_000_000)),
        ("vortex.decimal_byte_parts", 15.0, decimals(38)),
        ("vortex.decimal_byte_parts", 15.0, decimals(60)),
        ("vortex.dict", 2.0, Array::from_values(&DType::decimal(38, 0).unwrap(), huge_runs).unwrap()),
    ] {
        let (ids, bits) = stored(&plain, "core");
        assert!(ids.contains(&id) && bits <= most_bits, "expected {id}, found {ids:?} at {bits} bits a row");
    }
}

#[test]
fn the_first_edition_avoids_what_its_reader_fails_on() {
    let uses = |plain: &Array, id| stored(plain, "core2025.05.0").0.contains(&id);
    assert!(uses(&timestamps(0..40_000_000), "vortex.datetimeparts"));
    assert!(!uses(&timestamps(-20_000_000..20_000_000), "vortex.datetimeparts"));
    assert!(uses(&decimals(18), "vortex.decimal_byte_parts"));
    assert!(!uses(&decimals(19), "vortex.decimal_byte_parts"));
}
