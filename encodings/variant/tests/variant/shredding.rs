//! Shredding changes no answer, and a shredded path is read on its own.

use vortex_array::{Encoding, Kind, Out, Predicate, Result, Rows, bail, conformance};
use vortex_variant::{ParquetVariant, Shredding, Variant, check_rows, shred};

use super::*;

/// The rows plain, shredded, and shredded and read back.
fn forms(rows: &[&str], schema: &DType) -> [Array; 3] {
    let shredded = shred(&variants(rows), schema).unwrap();
    [variants(rows), through_wire(&shredded), shredded]
}

#[test]
fn an_index_past_the_end_is_no_value() {
    for rows in forms(&["[]", "[null]", "[1]"], &DType::list(int64())) {
        assert_eq!(json(&get(&rows, "$[0]", None)), ["NULL", "null", "1"]);
    }
}

#[test]
fn shredding_never_coerces() {
    let rows = ["true", "1.5", "7", "2.0", "3.00", r#""4""#, "300"];
    let shredded = shred(&variants(&rows), &PType::I8.into()).unwrap();
    assert_eq!(json(&shredded), rows);
    let typed: Vec<_> = scalars(shredded.child(1)).iter().map(Scalar::as_int).collect();
    assert_eq!(typed, [None, None, Some(7), None, None, None, None]);
}

#[test]
fn booleans_and_lists_have_no_fields() {
    for rows in
        forms(&["true", "false"], &DType::BOOL).iter().chain(&forms(&["[1]", "[]"], &DType::list(int64())))
    {
        assert_eq!(json(&get(rows, "$.a", None)), ["NULL", "NULL"]);
        assert_eq!(scalars(&get(rows, "$.a", Some(&DType::BOOL))), [Scalar::Null, Scalar::Null]);
    }
}

#[test]
fn absent_and_leftover_fields_come_back_as_they_were() {
    let rows = [r#"{"a":{"b":1}}"#, r#"{"a":{}}"#, r#"{"a":{"z":2},"b":3,"c":[{"a":4}]}"#, "{}"];
    for array in forms(&rows, &object([("a", object([("b", int64())]))])) {
        assert_eq!(json(&array), rows);
    }
}

#[test]
fn a_decimal_reads_the_same_shredded_or_not() {
    let rows = ["1.50", "1.500", "1.5"];
    for array in forms(&rows, &DType::decimal(9, 2).unwrap()) {
        assert_eq!(json(&array), rows);
        assert_eq!(texts(&get(&array, "$", Some(&DType::UTF8))), ["NULL"; 3]);
    }
}

#[test]
fn a_valid_shredded_value_wins_and_the_check_reports_it() {
    let copy =
        Array::from_slice(&[10i64, 0, 3]).with_validity(Some([true, false, true].into_iter().collect()));
    let tree = Array::from_fields(3, [("a".to_owned(), copy.unwrap())]).unwrap();
    let rows =
        Variant::try_new(variants(&[r#"{"a":1,"b":0}"#, r#"{"a":2}"#, r#"{"a":3}"#]), Some(tree)).unwrap();
    assert_eq!(*get(&rows, "$.a", Some(&int64())).values::<i64>().unwrap(), [10, 2, 3]);
    assert_eq!(json(&through_wire(&rows)), [r#"{"a":10,"b":0}"#, r#"{"a":2}"#, r#"{"a":3}"#]);
    assert!(
        check_rows(&rows)
            .unwrap_err()
            .to_string()
            .contains("row 0: invalid Variant: the shredded value conflicts")
    );
    check_rows(&rows.slice(1..3).unwrap()).unwrap();
}

#[test]
fn shapes_are_checked_at_construction() {
    let error = |shredded| Variant::try_new(variants(&["1"]), Some(shredded)).unwrap_err().to_string();
    assert!(error(Array::from_slice(&[1i64, 2])).contains("2 shredded rows beside 1"));
    assert!(error(Array::null(&PType::F16.into(), 1)).contains("cannot be shredded as f16"));
    assert!(error(Array::null(&object([("a", int64()), ("a", int64())]), 1)).contains("repeats a key"));
    assert!(Variant::try_new(Array::from_slice(&[1i64]), None).is_err());
}

/// Rows that fail when they are decoded.
#[derive(Debug)]
struct Untouchable;

impl Encoding for Untouchable {
    fn name(&self) -> &'static str {
        "untouchable"
    }

    fn decode(&self, _: &Array, _: Rows, _: Out) -> Result<()> {
        bail!(Invalid, "decoded")
    }
}

/// A Variant whose decoding gives nothing.
#[derive(Debug)]
struct Stuck;

impl Encoding for Stuck {
    fn name(&self) -> &'static str {
        "stuck"
    }

    fn decode(&self, _: &Array, _: Rows, _: Out) -> Result<()> {
        Ok(())
    }
}

fn node(encoding: impl Encoding, dtype: DType) -> Array {
    Array::new(encoding, dtype, 3, vec![], vec![])
}

#[test]
fn a_shredded_path_is_not_copied_and_its_neighbours_are_not_decoded() {
    let (column, variant) = (Array::from_slice(&[1i64, 2, 3]), DType::new(Kind::Variant, false));
    let tree = Array::from_fields(
        3,
        [("a".to_owned(), column.clone()), ("b".to_owned(), node(Untouchable, int64()))],
    );
    let rows = Variant::try_new(node(Untouchable, variant), Some(tree.unwrap())).unwrap();
    let found = get(&rows.slice(1..3).unwrap(), "$.a", Some(&int64())).values::<i64>().unwrap();
    assert_eq!(found.as_ptr(), column.values::<i64>().unwrap()[1..].as_ptr());
    assert!(vortex_variant::to_json(&rows).is_err());
}

#[test]
fn storage_that_makes_no_progress_is_an_error() {
    let rows = Variant::try_new(node(Stuck, DType::new(Kind::Variant, false)), None).unwrap();
    let error = vortex_variant::get(&rows, &"$.a".parse().unwrap(), Some(&int64())).unwrap_err();
    assert!(error.to_string().contains("does not decode to a Variant"), "{error}");
}

#[test]
fn bounds_answer_a_filter_without_the_data() {
    let bounds = Array::from_slice(&[10i64, 20]).compute_stats().unwrap();
    let tree = Array::from_fields(3, [("a".to_owned(), node(Untouchable, int64()).with_stats(bounds))]);
    let rows = Variant::try_new(variants(&["{}"; 3]), Some(tree.unwrap())).unwrap();
    let column = get(&rows.slice(1..3).unwrap(), "$.a", Some(&int64()));
    let passed = |low, high| {
        column.test(&Predicate::Int(low, high), column.all()).map(|bits| bits.count_set_bits()).ok()
    };
    assert_eq!(
        [passed(21, 99), passed(0, 9), passed(10, 20), passed(20, 99)],
        [Some(0), Some(0), Some(2), None]
    );
}

#[test]
fn inference_takes_common_paths_under_their_dominant_type() {
    let row = |n: usize| {
        let mixed = if n % 5 < 2 { "1" } else { r#""x""# };
        let rare = ["", r#","tenth":1.50"#, r#","rare":1"#][usize::from(n < 10) + 2 * usize::from(n > 90)];
        format!(r#"{{"id":{n},"mixed":{mixed},"none":null,"deep":{{"list":[0.5,0.5,{{}}]}}{rare}}}"#)
    };
    let rows = variants(&(0..100).map(row).collect::<Vec<_>>());
    let schema = |shredding: Shredding| shredding.schema_for(&rows).unwrap().map(|schema| schema.to_string());
    let all = "{deep: {list: list<f64>}, id: i64, mixed: utf8, tenth: decimal(18, 2)}";
    assert_eq!(schema(Shredding::default()).unwrap(), all);
    assert_eq!(
        schema(Shredding { max_depth: 1, min_share: 0.5, ..Shredding::default() }).unwrap(),
        "{id: i64, mixed: utf8}"
    );
    assert_eq!(schema(Shredding { max_paths: 3, ..Shredding::default() }).unwrap(), "{id: i64}");
    assert_eq!(schema(Shredding { max_paths: 0, ..Shredding::default() }), None);
    assert_eq!(schema(Shredding { schema: Some(DType::BOOL), ..Shredding::default() }).unwrap(), "bool");
}

#[test]
fn both_encodings_conform() {
    let row = |n: usize| {
        if n.is_multiple_of(7) {
            "NULL".into()
        } else {
            format!(r#"{{"a":{},"b":[{n}],"c":{n}}}"#, ["1", "{}"][n % 2])
        }
    };
    let plain = variants(&(0..200).map(row).collect::<Vec<_>>());
    let shredded = shred(&plain, &object([("a", int64()), ("b", DType::list(int64()))])).unwrap();
    conformance::check(&registry(), &shredded, &plain);
    let [metadata, value] = plain.nested().unwrap().children.try_into().unwrap();
    let parquet = ParquetVariant::try_new(plain.dtype(), metadata, Some(value.nullable()), None).unwrap();
    conformance::check(
        &registry(),
        &parquet.with_validity(plain.validity(plain.all()).unwrap()).unwrap(),
        &plain,
    );
}
