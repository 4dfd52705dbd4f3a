use fastrand::Rng;
use vortex_array::conformance::assert_same;
use vortex_array::{Array, BooleanBuffer, DType, Native, Result, Scalar};
use vortex_btrblocks::Compressor;

use crate::{registry, round_trip};

const LEN: usize = 20 * 1024;

fn column<T: Native>(mut value: impl FnMut(usize, &mut Rng) -> T) -> Array {
    let mut random = Rng::with_seed(1);
    Array::from_slice(&(0..LEN).map(|row| value(row, &mut random)).collect::<Vec<_>>())
}

fn with_nulls(array: &Array, share: f64) -> Result<Array> {
    let mut random = Rng::with_seed(2);
    array.with_validity(Some(BooleanBuffer::collect_bool(array.len(), |_| random.f64() >= share)))
}

/// Compresses, writes and reads `plain`, expecting these IDs at the top and at most this many bits a row.
#[track_caller]
fn expect(plain: &Array, editions: &[&str], top: &[&str], bits: f64) {
    let compressor = Compressor::new(&registry(), registry().editions(editions).unwrap(), false);
    let (read, ids) = round_trip(&compressor.compress(plain).unwrap(), editions);
    assert_same(&read, plain);
    assert!(ids.starts_with(top), "{ids:?}");
    assert!((8 * read.nbytes()) as f64 <= bits * plain.len() as f64, "{}", read.tree());
}

#[test]
fn a_reference_value_is_used_only_where_it_saves_bits() {
    expect(&column(|_, random| random.i64(1..1000)), &[], &["fastlanes.bitpacked"], 10.0);
    expect(&column(|_, random| random.i64(-500..500)), &[], &["fastlanes.for", "fastlanes.bitpacked"], 10.0);
    expect(&column(|_, random| random.u32(70_000..71_000)), &[], &["fastlanes.for"], 10.0);
}

#[test]
fn a_range_that_overflows_its_signed_type_gets_no_frame() {
    let plain = column(|row, random| if row == 9 { i32::MAX } else { random.i32(-500_000..500_000) });
    expect(&plain, &[], &["vortex.primitive"], 32.0);
}

#[test]
fn outliers_are_patched_with_or_without_the_family() -> Result<()> {
    let plain = column(|_, random| if random.f32() < 0.01 { random.u32(..) } else { random.u32(..1024) });
    expect(&plain, &[], &["fastlanes.bitpacked"], 10.6);
    expect(&plain, &["core2025.05.0"], &["fastlanes.bitpacked"], 10.6);
    expect(&plain, &["patched"], &["vortex.patched_v2", "fastlanes.bitpacked"], 10.6);
    expect(&with_nulls(&plain, 0.3)?, &[], &["fastlanes.bitpacked"], 11.6);
    expect(&with_nulls(&plain, 0.3)?, &["patched", "core2025.05.0"], &["vortex.patched_v2"], 11.6);
    Ok(())
}

#[test]
fn one_outlier_among_equal_values_is_not_a_constant() {
    expect(&column(|row, _| if row == 1999 { 1u64 << 40 } else { 3 }), &[], &["vortex.sparse"], 0.01);
}

#[test]
fn mostly_null_or_mostly_equal_columns_are_sparse() -> Result<()> {
    let sparse = &["vortex.sparse"];
    expect(&with_nulls(&column(|_, random| random.i64(..)), 0.95)?, &[], sparse, 4.5);
    let zeros = column(|_, random| {
        if random.f32() < 0.02 { random.f64() } else { [0.0, -0.0][usize::from(random.f32() < 0.01)] }
    });
    expect(&with_nulls(&zeros, 0.01)?, &[], sparse, 3.5);
    expect(&BooleanBuffer::collect_bool(LEN, |row| row % 701 != 0).into(), &[], sparse, 0.05);
    let notes = (0..3000).map(|row| if row % 50 == 0 { format!("note {row}").into() } else { Scalar::Null });
    expect(&Array::from_scalars(&DType::UTF8.with_nullable(true), notes)?, &[], sparse, 3.0);
    Ok(())
}

#[test]
fn preview_adds_delta_blocks_and_short_runs() -> Result<()> {
    let mut time = 1 << 50;
    let times = column(|_, random| {
        time += random.i64(1000..1016);
        time
    });
    expect(&times, &[], &["fastlanes.for"], 25.0);
    expect(&times, &["preview"], &["fastlanes.delta"], 5.1);
    expect(
        &with_nulls(&column(|row, _| (row * row / 5000) as u32), 0.001)?,
        &["preview"],
        &["fastlanes.delta"],
        6.0,
    );

    let drifting =
        column(|row, random| (row / 1024 * 1_000_000) as i32 + random.i32(0..2 << (row / 1024 % 12)));
    expect(&drifting, &["preview"], &["fastlanes.for.v2", "fastlanes.bitpacked.v2"], 5.8);

    let mut value = 0;
    let short_runs = column(|row, random| {
        value = if row % 3 == 0 { random.u32(..1 << 30) } else { value };
        value
    });
    expect(&short_runs, &["preview"], &["fastlanes.rle"], 13.0);
    Ok(())
}
