//! The test suite that every encoding must pass. It panics on a failure, as tests do.
//!
//! ```
//! use vortex_array::{Array, Registry, conformance};
//! let plain = Array::from_slice(&[1i32, 5, 9, 5]);
//! conformance::check(&Registry::default(), &plain.take(&[0, 1, 2, 1]).unwrap(), &plain);
//! ```

use std::ops::Bound;

use fastrand::Rng;

use crate::wire::{ArrayReader, IdTable, Lowered};
use crate::{Array, BooleanBuffer, Buffer, Editions, Predicate, Registry, Result, Rows, Scalar};

/// Checks that `encoded` behaves as the plain array `expected` does: under chains of slices, filters, takes,
/// point reads, predicates and compaction, after a round trip through the wire, and, for errors only, with damaged bytes.
pub fn check(registry: &Registry, encoded: &Array, expected: &Array) {
    let default = registry.editions(&[crate::DEFAULT_EDITION]).expect("the default edition");
    check_operations(encoded, expected, 0);
    check_wire(registry, &registry.all_editions().expect("registered editions"), encoded, expected);
    if Lowered::new(encoded, &default).is_ok() {
        check_wire(registry, &default, encoded, expected);
    }
}

/// The part of [`check`] that stays in memory, with other random choices for each `seed`.
pub fn check_operations(encoded: &Array, expected: &Array, seed: u64) {
    assert_eq!(encoded.dtype(), expected.dtype());
    run_chains(encoded, expected, &mut Rng::with_seed(seed))
        .unwrap_or_else(|error| panic!("{error}\n{}", encoded.tree()));
}

/// The part of [`check`] that writes under `editions` and reads back.
pub fn check_wire(registry: &Registry, editions: &Editions, encoded: &Array, expected: &Array) {
    let read = |ids: &IdTable, bytes: &[u8], like: &Array| {
        ArrayReader::new(registry, ids.ids()).read(&Buffer::copy_of(bytes), like.dtype(), like.len())
    };
    let (ids, mut bytes) = serialize(encoded, editions).expect("writing");
    check_operations(&read(&ids, &bytes, encoded).expect("reading"), expected, 1);

    let rows = encoded.len() / 3..encoded.len() - encoded.len() / 4;
    let slice = encoded.slice(rows.clone()).expect("slicing");
    let (slice_ids, slice_bytes) = serialize(&slice, editions).expect("writing a slice");
    assert_same(
        &read(&slice_ids, &slice_bytes, &slice).expect("reading a slice"),
        &expected.slice(rows).expect("slicing"),
    );

    let mut random = Rng::with_seed(2);
    for round in 0..60 {
        // Half of the damage hits the tree at the end, and half the data.
        let at = random.usize(if round % 2 == 0 { bytes.len().saturating_sub(400) } else { 0 }..bytes.len());
        let flip = 1 << random.u8(..8);
        bytes[at] ^= flip;
        let _only_must_not_panic = read(&ids, &bytes, encoded).and_then(|damaged| {
            let points = (0..damaged.len().min(5)).map(|_| damaged.scalar_at(random.usize(..damaged.len())));
            let tests =
                points.map(|value| damaged.test(&range_between(&value?, &Scalar::Null)?.0, damaged.all()));
            tests.for_each(drop);
            drop(damaged.slice(damaged.len() / 3..damaged.len()).and_then(|rest| rest.compact(0.0)));
            damaged.canonical()
        });
        bytes[at] ^= flip;
    }
}

/// The serialized bytes of `array`, and the IDs that they index into.
pub fn serialize(array: &Array, editions: &Editions) -> Result<(IdTable, Vec<u8>)> {
    let mut ids = IdTable::default();
    let (pieces, _) = Lowered::new(array, editions)?.serialize(&mut ids, editions, true)?;
    Ok((ids, pieces.iter().map(Buffer::read_all).collect::<Result<Vec<_>>>()?.concat()))
}

/// Panics, naming the first row that differs, unless both hold the same rows.
pub fn assert_same(found: &Array, expected: &Array) {
    assert_eq!(found.len(), expected.len());
    if !found.same_rows(expected).unwrap_or_else(|error| panic!("{error}\n{}", found.tree())) {
        let row = |array: &Array, row| array.scalar_at(row).expect("a point read");
        (0..found.len())
            .for_each(|at| assert_eq!(row(found, at), row(expected, at), "row {at} of\n{}", found.tree()));
        panic!("point reads agree, but a full decode does not:\n{}", found.tree());
    }
}

fn run_chains(encoded: &Array, expected: &Array, random: &mut Rng) -> Result<()> {
    let model = (0..expected.len()).map(|row| expected.scalar_at(row)).collect::<Result<Vec<_>>>()?;
    compare(encoded, expected, &model, &(0..model.len()).collect::<Vec<_>>(), random)?;
    for chain in 0..5 {
        let (mut array, mut rows) = (encoded.clone(), (0..model.len()).collect::<Vec<_>>());
        for step in 0..3 {
            let len = rows.len();
            let picked: Vec<usize>;
            (array, picked) = match if chain == 0 && step < 2 { 0 } else { random.u8(..3) } {
                0 => {
                    let range = random.usize(..=len / 2)..random.usize(len / 2..=len);
                    (array.slice(range.clone())?, range.collect())
                }
                1 => {
                    let share = [0.02, 0.5, 0.95][random.usize(..3)];
                    let mask = BooleanBuffer::collect_bool(len, |_| random.f64() < share);
                    (array.filter(&mask)?, mask.set_indices().collect())
                }
                _ => {
                    let indices: Vec<_> =
                        (0..random.usize(..=len.min(300))).map(|_| random.usize(..len)).collect();
                    (array.take(&indices)?, indices)
                }
            };
            rows = picked.into_iter().map(|position| rows[position]).collect();
            compare(&array, expected, &model, &rows, random)?;
        }
    }
    Ok(())
}

/// Checks that compacting and executing change no value, and meet their bounds.
fn check_bounds(array: &Array) -> Result<()> {
    let (trimmed, executed) = (array.compact(0.0)?, array.execute_until(1.0)?);
    assert!(trimmed.storage_efficiency()? <= 1.0, "{}became\n{}", array.tree(), trimmed.tree());
    assert!(executed.compute_efficiency()? <= 1.0, "{}became\n{}", array.tree(), executed.tree());
    for reshaped in [trimmed, executed] {
        assert_eq!(reshaped.dtype(), array.dtype());
        assert_same(&reshaped, array);
    }
    Ok(())
}

/// Checks that `array` holds the `rows` of the model.
fn compare(
    array: &Array,
    expected: &Array,
    model: &[Scalar],
    rows: &[usize],
    random: &mut Rng,
) -> Result<()> {
    assert_same(array, &expected.take(rows)?);
    assert!(array.scalar_at(rows.len()).is_err());
    check_bounds(array)?;
    if rows.is_empty() {
        return Ok(());
    }
    for position in [0, rows.len() - 1, random.usize(..rows.len()), random.usize(..rows.len())] {
        assert_eq!(array.scalar_at(position)?, model[rows[position]], "row {position} of\n{}", array.tree());
    }
    let [a, b] = [(); 2].map(|()| &model[rows[random.usize(..rows.len())]]);
    let some: Vec<_> = (0..rows.len().min(40)).map(|_| random.usize(..rows.len())).collect();
    for (low, high, asked) in
        [(a, a, array.all()), (a, b, array.all()), (b, &Scalar::Null, Rows::Indices(&some))]
    {
        let Ok((predicate, passes)) = range_between(low, high) else { continue };
        let found = array.test(&predicate, asked)?;
        assert_eq!(found.len(), asked.len());
        for (position, bit) in asked.iter().zip(&found) {
            let value = &model[rows[position]];
            assert!(
                value.is_null() || bit == passes(value),
                "{predicate:?} on {value:?} in\n{}",
                array.tree()
            );
        }
    }
    Ok(())
}

type NaiveTest = Box<dyn Fn(&Scalar) -> bool>;

/// The range from `low` to `high`, or on up if that is null, and the same test done naively.
fn range_between(low: &Scalar, high: &Scalar) -> Result<(Predicate, NaiveTest)> {
    if let Some(low) = low.as_float() {
        let (nan, high) =
            (high.is_null(), high.as_float().filter(|high| !high.is_nan()).unwrap_or(f64::INFINITY));
        let low = if low.is_nan() { f64::NEG_INFINITY } else { low };
        let passes = move |value: f64| (low..=high).contains(&value) || (nan && value.is_nan());
        return Ok((
            Predicate::Float { low, high, nan },
            Box::new(move |value| value.as_float().is_some_and(passes)),
        ));
    }
    match (low, high.as_int().unwrap_or(i128::MAX)) {
        (Scalar::Bytes(low), _) => {
            let high = if let Scalar::Bytes(high) = high { Some(high.clone()) } else { None };
            let predicate = Predicate::Bytes(
                Bound::Included(low.clone()),
                high.clone().map_or(Bound::Unbounded, Bound::Included),
            );
            let low = low.clone();
            let passes =
                move |value: &Vec<u8>| *value >= low && high.as_ref().is_none_or(|high| value <= high);
            Ok((predicate, Box::new(move |value| matches!(value, Scalar::Bytes(value) if passes(value)))))
        }
        (Scalar::Int(_) | Scalar::Bool(_), high) => {
            let low = low.as_int().unwrap_or_default();
            Ok((
                Predicate::Int(low, high),
                Box::new(move |value| value.as_int().is_some_and(|value| (low..=high).contains(&value))),
            ))
        }
        _ => Err(crate::err!(Invalid, "{low:?} bounds no range")),
    }
}
