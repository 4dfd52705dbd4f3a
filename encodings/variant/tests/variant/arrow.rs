//! Arrow's `arrow.parquet.variant` passes both ways, and its rows are checked on the way in.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, BinaryViewArray, Int32Array, StructArray};
use arrow_schema::Field as ArrowField;
use vortex_array::{Kind, Result};

use super::*;

const KEYS: &[u8] = b"\x01\x02\x00\x01\x02ab";

fn group<const N: usize>(parts: [(&str, ArrayRef); N], valid: Option<Vec<bool>>) -> ArrayRef {
    let fields =
        parts.iter().map(|(name, part)| ArrowField::new(*name, part.data_type().clone(), true)).collect();
    Arc::new(StructArray::new(fields, parts.map(|(_, part)| part).into(), valid.map(Into::into)))
}

fn bytes<const N: usize>(rows: [Option<&[u8]>; N]) -> ArrayRef {
    Arc::new(BinaryArray::from_iter(rows))
}

fn import(array: &ArrayRef) -> Result<Array> {
    Array::from_arrow(&registry(), array, &DType::new(Kind::Variant, true))
}

#[test]
fn exported_rows_import() {
    let rows = ["NULL", "null", r#"{"a":1,"b":[2]}"#];
    let shredded = vortex_variant::shred(&variants(&rows), &object([("a", int64())])).unwrap();
    assert_eq!(json(&import(&shredded.to_arrow().unwrap()).unwrap()), rows);
}

#[test]
fn shredded_rows_import_whatever_the_order_and_flavour_of_their_parts() {
    let typed: ArrayRef = Arc::new(Int32Array::from(vec![Some(1), None, None, None, None]));
    let a = group([("typed_value", typed), ("value", bytes([None, Some(b"\x05x"), None, None, None]))], None);
    let array = group(
        [
            ("typed_value", group([("a", a)], Some(vec![true, true, true, false, false]))),
            ("value", bytes([Some(b"\x02\x01\x01\x00\x01\x04"), None, None, None, Some(b"\xff")])),
            ("metadata", Arc::new(BinaryViewArray::from_iter_values([KEYS; 5]))),
        ],
        Some(vec![true, true, true, true, false]),
    );
    let expected = [r#"{"a":1,"b":true}"#, r#"{"a":"x"}"#, "{}", "null", "NULL"];
    assert_eq!(json(&import(&array).unwrap()), expected);
    assert_eq!(json(&import(&array.slice(1, 3)).unwrap()), expected[1..4]);
}

#[test]
fn bad_rows_and_shapes_are_refused() {
    let (metadata, one) =
        (|| ("metadata", bytes([Some(KEYS)])), || -> ArrayRef { Arc::new(Int32Array::from(vec![1])) });
    let fields = group([("a", group([("typed_value", one())], None))], None);
    for (array, reason) in [
        (group([metadata(), ("value", bytes([Some(b"\x18")]))], None), "row 0: invalid Variant"),
        (
            group([metadata(), ("value", bytes([Some(b"\x0c\x02")])), ("typed_value", one())], None),
            "conflicts",
        ),
        (group([metadata(), ("value", bytes([Some(b"\x00")])), ("typed_value", fields)], None), "conflicts"),
        (group([metadata(), ("typed_value", group([("a", one())], None))], None), "not a group"),
        (group([metadata(), ("value", one())], None), "must be binary"),
        (group([metadata()], None), "needs a value"),
        (group([("metadata", bytes([None])), ("value", bytes([Some(b"\x00")]))], None), "metadata is null"),
    ] {
        let error = import(&array).unwrap_err();
        assert!(matches!(&error, vortex_array::Error::Invalid(why) if why.contains(reason)), "{error}");
    }
}

#[test]
fn rows_beneath_a_null_struct_may_hold_anything() {
    let parts =
        [("metadata", bytes([Some(b""), Some(KEYS)])), ("value", bytes([Some(b"\xff"), Some(b"\x04")]))];
    let array = group([("v", group(parts, None))], Some(vec![false, true]));
    let dtype = object([("v", DType::new(Kind::Variant, false))]).with_nullable(true);
    let imported = Array::from_arrow(&registry(), &array, &dtype).unwrap();
    vortex_variant::check_rows(&imported).unwrap();
    let shredded = vortex_variant::shred(&imported.nested().unwrap().children[0], &DType::BOOL).unwrap();
    assert_eq!(json(&shredded), ["null", "true"]);
}
