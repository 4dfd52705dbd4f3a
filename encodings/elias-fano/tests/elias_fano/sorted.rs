//! Elias-Fano against a sorted `Vec`.

use fastrand::Rng;
use vortex_array::{Array, BooleanBuffer, DType, PType, Predicate, Scalar, conformance, with_int};
use vortex_elias_fano::{EliasFano, Integer, Unary, intersect};

use crate::{registry, round_trip};

fn encode(plain: &Array) -> Array {
    EliasFano::encode(plain).unwrap().expect("sorted values")
}

/// Sorted values of `T`: the corner cases, then random ones over ranges of many widths.
fn sequences<T: Integer>(rng: &mut Rng) -> Vec<Vec<T>> {
    let (min, max) = T::PTYPE.bounds();
    let mut all =
        vec![vec![], vec![0], vec![max], vec![min, max], vec![max / 3; 700], vec![min, 0, 0, max, max]];
    let clusters = [min, min / 2 + 1, max / 2, max - 60];
    all.push((0..2100).map(|_| clusters[rng.usize(..4)] + rng.i128(..=60).rem_euclid(61)).collect());
    let runs: Vec<i128> = (0..12).map(|_| rng.i128(min..=max)).collect();
    all.push((0..1024).map(|_| runs[rng.usize(..12).min(rng.usize(..12))]).collect());
    for bits in [3, 8, 13, 8 * size_of::<T>()] {
        let range = (max - min).min((1 << bits) - 1);
        let base = rng.i128(min..=max - range);
        all.push((0..rng.usize(1..1500)).map(|_| base + rng.i128(0..=range)).collect());
    }
    all.iter_mut().for_each(|values| values.sort());
    all.iter().map(|values| values.iter().map(|&value| T::wrap(value)).collect()).collect()
}

fn check_queries<T: Integer>(array: &Array, model: &[T], rng: &mut Rng) {
    let reader = EliasFano::reader::<T>(array).unwrap();
    assert_eq!(*array.values::<T>().unwrap(), *model);
    assert_eq!(reader.cursor().collect::<Vec<_>>(), model);
    assert_eq!((reader.min(), reader.max()), (model.first().copied(), model.last().copied()));
    assert!((0..=model.len()).all(|row| reader.get(row) == model.get(row).copied()));

    let (min, max) = T::PTYPE.bounds();
    let near = model.iter().step_by(1 + model.len() / 15).chain(model.last()).map(|&value| value.into());
    let mut targets: Vec<i128> = near.chain([min, max]).flat_map(|value| value - 1..=value + 1).collect();
    targets.extend((0..10).map(|_| rng.i128(min..=max)).chain([i128::MIN, i128::MAX]));
    targets.sort();
    let (mut cursor, entry) = (reader.cursor(), |row: usize| model.get(row).map(|&value| (row, value)));
    for target in targets {
        let below = model.partition_point(|&value| value.to_i128().unwrap() < target);
        assert_eq!(array.search_sorted(&Scalar::Int(target)).unwrap(), below, "{target} in {model:?}");
        if (min..=max).contains(&target) {
            let target = T::wrap(target);
            assert_eq!((reader.search_sorted(target), reader.successor(target)), (below, entry(below)));
            let last = model.partition_point(|&value| value <= target).checked_sub(1);
            assert_eq!(reader.predecessor(target), last.and_then(entry));
            assert_eq!((cursor.skip_to(target), cursor.row()), (model.get(below).copied(), below));
            assert_eq!((cursor.skip_to(T::min_value()), cursor.row()), (model.get(below).copied(), below));
        }
    }
}

#[test]
fn every_type_conforms_and_answers_as_a_vec_does() {
    fn check<T: Integer>(rng: &mut Rng) {
        for model in sequences::<T>(rng) {
            let plain = Array::from_slice(&model);
            let encoded = encode(&plain);
            conformance::check(&registry(), &encoded, &plain);
            for mut array in [round_trip(&encoded).unwrap().0, encoded] {
                let mut model = &model[..];
                check_queries(&array, model, rng);
                while model.len() > 100 {
                    let rows = rng.usize(..model.len() / 2)..rng.usize(model.len() / 2 + 1..model.len());
                    (array, model) = (array.slice(rows.clone()).unwrap(), &model[rows]);
                    check_queries(&array, model, rng);
                }
            }
        }
    }
    let mut rng = Rng::with_seed(3);
    PType::ALL[..8].iter().for_each(|ptype| with_int!(ptype, T => check::<T>(&mut rng)));
}

#[test]
fn every_number_of_lower_bits_works() {
    let mut rng = Rng::with_seed(4);
    for bits in 0..=62 {
        let len = 1000.min(u64::MAX >> bits >> 1).max(2);
        let mut model: Vec<u64> =
            (2..len).map(|_| rng.u64(..len << bits)).chain([0, (len << bits) / 2 * 3]).collect();
        model.sort();
        let array = encode(&Array::from_slice(&model));
        assert_eq!(array.downcast::<EliasFano>().unwrap().lower_bits(), bits);
        check_queries(&array, &model, &mut rng);
    }
}

#[test]
fn declines_a_descent_anywhere() {
    for row in [1, 255, 256, 257, 1023, 1024, 2047, 2048] {
        for (at, value) in [(row, row as i32 - 1002), (row - 1, i32::MAX), (row, i32::MIN)] {
            let mut values: Vec<i32> = (-1000..1049).collect();
            values[at] = value;
            assert!(EliasFano::encode(&Array::from_slice(&values)).unwrap().is_none(), "{value} at {at}");
        }
    }
    assert!(EliasFano::encode(&Array::from_slice(&[1f64, 2.])).unwrap().is_none());
}

#[test]
fn nullable_columns_and_timestamps_keep_the_encoding() {
    let signed = Array::from_slice(&(-900..900).map(|row| row * 1001).collect::<Vec<i64>>());
    let unsigned = Array::from_slice(&(5..1805).map(|row| row * 1001).collect::<Vec<u64>>());
    let timestamp = DType::extension("vortex.timestamp", signed.nullable().dtype().clone(), vec![1, 0, 0]);
    let timestamps = vortex_array::arrays::Relabel::try_new(&timestamp, signed.nullable()).unwrap();
    assert_eq!(EliasFano::reader::<i64>(&encode(&timestamps)).unwrap().successor(-5), Some((900, 0)));
    for (plain, id) in
        [(signed, "vtx.elias_fano"), (timestamps, "vtx.elias_fano"), (unsigned, "vortex.elias_fano")]
    {
        for valid in [|_| true, |row| row % 7 > 0, |_| false] as [fn(usize) -> bool; 3] {
            let plain = plain.with_validity(Some(BooleanBuffer::collect_bool(1800, valid))).unwrap();
            let encoded = encode(&plain);
            conformance::check(&registry(), &encoded, &plain);
            assert!(round_trip(&encoded).unwrap().1.contains(&id), "{}", encoded.tree());
            // The compressor masks what a scheme made of a nullable type.
            let masked =
                encode(&plain.unmasked()).with_validity(plain.validity(plain.all()).unwrap()).unwrap();
            let (read, ids, _) = round_trip(&masked).unwrap();
            assert!(ids.contains(&id) && read.same_rows(&plain).unwrap(), "{}", read.tree());
            assert_eq!(encoded.stats().is_some_and(|stats| stats.is_sorted == Some(true)), valid(0));
        }
    }
}

#[test]
fn a_reader_refuses_other_arrays() {
    let plain = Array::from_slice(&[1u32, 2]);
    assert!(EliasFano::reader::<u32>(&plain).is_err());
    assert!(EliasFano::reader::<i32>(&encode(&plain)).is_err());
    let with_null = encode(&plain).with_validity(Some(vec![true, false].into())).unwrap();
    assert!(EliasFano::reader::<u32>(&with_null).is_err());
}

#[test]
fn a_comparison_is_answered_without_decoding() {
    let array = encode(&Array::from_slice(&[-5i16, 0, 0, 7, 300]));
    let passed = array.encoding().test(&array, &Predicate::Int(0, 299), array.all()).unwrap();
    assert_eq!(passed.unwrap().set_indices().collect::<Vec<_>>(), [1, 2, 3]);
}

#[test]
fn intersection_keeps_common_values() {
    let mut rng = Rng::with_seed(5);
    for (lens, range) in [([0, 9], 9), ([500, 500], 300), ([2000, 2000], 9000), ([20, 5000], 9000)] {
        let [left, right] = lens.map(|len| {
            let mut values: Vec<i32> = (0..len).map(|_| rng.i32(-range..range)).collect();
            values.sort();
            values
        });
        let mut unused = right.clone();
        let mut claim = |value: &i32| unused.binary_search(value).map(|at| unused.remove(at)).is_ok();
        let expected: Vec<i32> = left.iter().copied().filter(|value| claim(value)).collect();
        let arrays = [left, right].map(|values| encode(&Array::from_slice(&values)));
        let [left, right] = arrays.each_ref().map(|array| EliasFano::reader::<i32>(array).unwrap());
        assert_eq!([intersect(&left, &right), intersect(&right, &left)], [&*expected; 2]);
    }
}

#[test]
fn sizes_stay_near_the_bound() {
    // A power of two between the range and the length leaves no slack, and these lengths pad the most.
    for len in [65_536, 65_537, 73 * 1024 + 160, 81 * 1024 + 200, 102_401] {
        for gap in [1., 1.5, 2., 64., 1000., 1024., 2047., 65536., 1e12] {
            let values: Vec<u64> =
                (0..len).map(|row| (row as f64 * gap * len as f64 / (len - 1) as f64) as u64).collect();
            let array = encode(&Array::from_slice(&values));
            let (bits, bound) = (8. * array.nbytes() as f64, len as f64 * (2. + f64::log2(gap)));
            assert!(bits <= 1.01 * bound, "{bits} bits for {len} values {gap} apart");
            assert_eq!(array.index_at(len - 1).unwrap() as u64, values[len - 1]);
            let index_bytes = array.child(0).downcast::<Unary>().unwrap().index_bytes();
            assert!(index_bytes > 0 && 8 * index_bytes <= len * 3 / 2);
        }
    }
}
