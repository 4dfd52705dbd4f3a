use fastrand::Rng;
use vortex_array::conformance::{assert_same, check};
use vortex_array::{Array, BooleanBuffer, PType, Predicate, Result, Scalar};
use vortex_fastlanes::{BitPacked, BlockFrames, Delta, FrameOfReference, Rle};
use vortex_patched::Patched;

use crate::{registry, round_trip};

/// Runs `encode` on short runs of integers up to 100 above `least(ptype)`, of every type, half with nulls.
fn check_every_type(id: &str, least: fn(PType) -> i128, encode: fn(&Array) -> Result<Array>) -> Result<()> {
    for (seed, &ptype) in PType::ALL[..8].iter().enumerate() {
        let (random, mut step) = (&mut Rng::with_seed(seed as u64), 0);
        let len = [2500, 1024, 5000, 1][seed % 4] + seed / 4;
        let values = (0..len).map(|row| {
            step = if random.bool() { step } else { random.i128(0..if row < 1024 { 101 } else { 9 }) };
            (least(ptype) + step) as u64
        });
        let plain = Array::from_slice(&values.collect::<Vec<_>>()).cast_ints(ptype)?;
        let plain = plain.with_validity(
            (seed % 3 == 0).then(|| BooleanBuffer::collect_bool(len, |_| random.f32() < 0.8)),
        )?;
        let encoded = encode(&plain)?;
        check(&registry(), &encoded, &plain);
        assert_eq!(round_trip(&encoded, &["preview"]).1[0], id);
    }
    Ok(())
}

#[test]
fn bit_packing() -> Result<()> {
    check_every_type("fastlanes.bitpacked", |_| 0, BitPacked::encode)
}

#[test]
fn frame_of_reference_at_both_ends_of_each_type() -> Result<()> {
    check_every_type("fastlanes.for", |ptype| ptype.bounds().0, FrameOfReference::encode)?;
    check_every_type("fastlanes.for", |ptype| ptype.bounds().1 - 100, FrameOfReference::encode)
}

#[test]
fn frames_and_widths_for_each_block() -> Result<()> {
    check_every_type("fastlanes.for.v2", |ptype| ptype.bounds().0 / 2 + 20, BlockFrames::encode)?;
    // Each block starts with its least value, zero, so the distances are the values.
    let plain = Array::from_slice(
        &(0..5000i32).map(|row| row % 1024 % [1, 700, 2, 90, 1024][row as usize / 1024]).collect::<Vec<_>>(),
    );
    let widths = BlockFrames::encode(&plain)?.child(0).clone();
    assert_eq!(widths.buffer(0).len(), 128 * (10 + 1 + 7 + 10));
    check(&registry(), &widths, &plain);
    Ok(())
}

#[test]
fn delta() -> Result<()> {
    check_every_type(
        "fastlanes.delta",
        |ptype| ptype.bounds().0,
        |array| Delta::encode(array, |_, child| FrameOfReference::encode(child)),
    )
}

#[test]
fn run_lengths() -> Result<()> {
    check_every_type(
        "fastlanes.rle",
        |_| 5,
        |array| Rle::encode(array, |_, child| BitPacked::encode(child)),
    )?;
    let floats = Array::from_slice(&[0.0, -0.0, -0.0, f64::NAN, f64::NAN, 1.5]);
    check(&registry(), &Rle::encode(&floats, |_, child| Ok(child.clone()))?, &floats);
    Ok(())
}

#[test]
fn a_frame_wider_than_its_signed_type_wraps_and_is_written_plain() -> Result<()> {
    let plain = Array::from_slice(&[-128i8, 0, 127]);
    let framed = FrameOfReference::encode(&plain)?;
    check(&registry(), &framed, &plain);
    assert_eq!(round_trip(&framed, &[]).1, ["vortex.primitive"]);
    Ok(())
}

#[test]
fn a_frame_may_start_above_the_signed_range() -> Result<()> {
    let plain = Array::from_slice(&[(1u64 << 63) + 5, (1 << 63) + 1, (1 << 63) + 9]);
    let (read, ids) = round_trip(&FrameOfReference::encode(&plain)?, &[]);
    assert_eq!((ids[0], read.scalar_at(1)?), ("fastlanes.for", Scalar::Int((1 << 63) + 1)));
    assert_same(&read, &plain);
    Ok(())
}

#[test]
fn every_range_of_a_small_type_is_tested_exactly() -> Result<()> {
    for values in [(-128..=127).collect::<Vec<i8>>(), (-20..40).collect(), (90..=127).collect()] {
        let framed = FrameOfReference::encode(&Array::from_slice(&values))?;
        for (low, high) in (-129..=128).flat_map(|low| (low..=128).step_by(7).map(move |high| (low, high))) {
            let expected =
                BooleanBuffer::collect_bool(values.len(), |row| (low..=high).contains(&values[row].into()));
            assert_eq!(framed.test(&Predicate::Int(low, high), framed.all())?, expected, "{low}..={high}");
        }
    }
    Ok(())
}

#[test]
fn negative_values_are_not_packed() {
    assert!(
        BitPacked::encode(&Array::from_slice(&[3i32, -1]))
            .unwrap_err()
            .to_string()
            .contains("-1 is negative")
    );
}

/// 4000 small integers with an outlier in each block, and the plain array.
fn with_outliers(outlier: i32) -> Result<(Array, Array)> {
    let rows = [17u16, 1500, 2047, 3999];
    let values: Vec<i32> =
        (0..4000).map(|row| if rows.contains(&row) { outlier } else { i32::from(row % 8) }).collect();
    let plain = Array::from_slice(&values);
    Ok((
        Patched::from_rows(
            BitPacked::pack(&plain, 3, 0)?,
            Array::from_slice(&rows),
            Array::from_slice(&[outlier; 4]),
        )?,
        plain,
    ))
}

#[test]
fn patches_are_lowered_into_the_packed_node_after_two_slices() -> Result<()> {
    let (array, plain) = with_outliers(1 << 20)?;
    check(&registry(), &array, &plain);
    let slice = |array: &Array| array.slice(700..3500)?.slice(300..1400);
    let (read, ids) = round_trip(&slice(&array)?, &[]);
    assert_eq!(ids, ["fastlanes.bitpacked", "vortex.primitive"]);
    assert_eq!(read.child(Patched::VALUES).len(), 2);
    check(&registry(), &read, &slice(&plain)?);
    Ok(())
}

#[test]
fn interior_patches_keep_the_nulls_in_either_edition() -> Result<()> {
    let (array, plain) = with_outliers(1 << 20)?;
    let valid = BooleanBuffer::collect_bool(4000, |row| row != 1500 && row != 3);
    let (read, ids) = round_trip(&array.with_validity(Some(valid.clone()))?, &[]);
    assert_eq!(ids[0], "fastlanes.bitpacked");
    check(&registry(), &read, &plain.with_validity(Some(valid))?);
    assert_eq!(round_trip(&read, &["patched"]).1[..2], ["vortex.patched_v2", "fastlanes.bitpacked"]);
    Ok(())
}

#[test]
fn a_patch_that_changes_validity_is_still_lowered() -> Result<()> {
    let inner = BitPacked::encode(&Array::from_slice(&[1u32, 2, 3, 4]))?
        .with_validity(Some(vec![true, false, true, true].into()))?;
    let values = Array::from_slice(&[500u32, 600]).with_validity(Some(vec![true, false].into()))?;
    let array = Patched::from_rows(inner, Array::from_slice(&[1u8, 2]), values)?;
    let (read, ids) = round_trip(&array, &[]);
    assert_eq!(ids[0], "fastlanes.bitpacked");
    assert_same(&read, &Array::from_scalars(array.dtype(), [1.into(), 500.into(), Scalar::Null, 4.into()])?);
    Ok(())
}

#[test]
fn a_negative_patch_is_never_written_inside_a_packed_node() -> Result<()> {
    let (array, plain) = with_outliers(-5)?;
    let (read, ids) = round_trip(&array, &[]);
    assert_eq!(ids, ["vortex.primitive"]);
    assert_same(&read, &plain);
    Ok(())
}
