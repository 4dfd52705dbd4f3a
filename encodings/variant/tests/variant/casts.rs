//! The cast table and the null rules.

use arrow_schema::TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
use vortex_array::{Temporal, i256};
use vortex_variant::binary::{Encoder, Metadata, Value};
use vortex_variant::{VariantBuilder, exists, get_strict, shred, type_of};

use super::*;

#[test]
fn numbers_are_kept_exactly_or_are_null() {
    use Scalar::{F32, F64, Int, Null};
    let decimal = |precision, scale| DType::decimal(precision, scale).unwrap();
    let digits = |digits: &str| Scalar::Decimal(digits.parse::<i256>().unwrap());
    for (json, dtype, expected) in [
        ("2.0", int64(), Int(2)),
        ("2.00", int64(), Int(2)),
        ("-0.0", PType::U8.into(), Int(0)),
        ("1.5", int64(), Null),
        ("1.50", int64(), Null),
        ("true", int64(), Null),
        (r#""12""#, int64(), Null),
        ("127", PType::I8.into(), Int(127)),
        ("128", PType::I8.into(), Null),
        ("-1", PType::U64.into(), Null),
        ("9223372036854775808", int64(), Null),
        ("18446744073709551615", PType::U64.into(), Int(u64::MAX.into())),
        ("1.234567890123457e18", int64(), Int(1_234_567_890_123_457_000)),
        ("1e300", int64(), Null),
        ("9007199254740993", PType::F64.into(), F64(9007199254740992.0)),
        ("0.12345678901234567890123", PType::F64.into(), F64(0.12345678901234568)),
        ("1.10", PType::F64.into(), F64(1.1)),
        ("0.1", PType::F32.into(), F32(0.1)),
        ("1.00000005960464477539062501", PType::F32.into(), F32(1.0000001)),
        ("1e39", PType::F32.into(), Null),
        ("19.99", decimal(10, 2), digits("1999")),
        ("1.50", decimal(2, 1), digits("15")),
        ("1.55", decimal(10, 1), Null),
        ("999", decimal(5, 2), digits("99900")),
        ("1000", decimal(5, 2), Null),
        ("1200", decimal(2, -2), digits("12")),
        ("-1e50", decimal(76, 1), digits(&format!("-1{}", "0".repeat(51)))),
        ("1", DType::BOOL, Null),
        ("1", DType::UTF8, Null),
        (r#""a""#, DType::BINARY, Null),
        ("[1]", int64(), Null),
        (r#""2020-01-01""#, Temporal::Days.into(), Null),
    ] {
        assert_eq!(scalars(&get(&variants(&[json]), "$", Some(&dtype))), [expected], "{json} as {dtype}");
    }
}

#[test]
fn times_convert_when_nothing_is_lost() {
    const DAY: i64 = 86_400_000_000;
    let stamp = |ticks, nanos, utc| Value::Timestamp { ticks, nanos, utc };
    let (local, zoned) =
        (|unit| Temporal::Timestamp(unit, None), |unit| Temporal::Timestamp(unit, Some("UTC".into())));
    for (value, target, expected) in [
        (Value::Date(-1), Temporal::Days, Some(-1)),
        (Value::Date(-1), Temporal::DateMillis, Some(-86_400_000)),
        (Value::Date(2), local(Second), Some(172_800)),
        (Value::Date(2), zoned(Second), None),
        (Value::Date(200_000), local(Nanosecond), None),
        (stamp(-DAY, false, false), Temporal::Days, Some(-1)),
        (stamp(DAY + 1000, false, false), Temporal::DateMillis, None),
        (stamp(DAY, false, true), Temporal::Days, None),
        (stamp(-5000, false, true), zoned(Millisecond), Some(-5)),
        (stamp(-5001, true, true), zoned(Microsecond), None),
        (stamp(5, false, true), zoned(Nanosecond), Some(5000)),
        (stamp(5, false, true), local(Microsecond), None),
        (Value::Time(3_000_000), Temporal::Time(Second), Some(3)),
        (Value::Time(3_000_001), Temporal::Time(Millisecond), None),
        (Value::Time(0), local(Second), None),
        (Value::Int(5), local(Second), None),
    ] {
        let (mut builder, mut encoder) = (VariantBuilder::default(), Encoder::default());
        let (metadata, bytes) = encoder.encode(&Metadata::read(Metadata::EMPTY).unwrap(), value).unwrap();
        builder.push(metadata, bytes).unwrap();
        let cast = get(&builder.finish().unwrap(), "$", Some(&target.clone().into()));
        assert_eq!(scalars(&cast), [expected.map_or(Scalar::Null, Scalar::Int)], "{value:?} as {target:?}");
    }
}

#[test]
fn the_kinds_of_null_differ() {
    let plain = variants(&["NULL", "null", "{}", r#"{"a":null}"#, r#"{"a":"x"}"#, r#"{"a":1}"#]);
    let path = "$.a".parse().unwrap();
    for rows in [shred(&plain, &object([("a", int64())])).unwrap(), plain] {
        assert_eq!(json(&get(&rows, "$.a", None)), ["NULL", "NULL", "NULL", "null", r#""x""#, "1"]);
        let typed = scalars(&get(&rows, "$.a", Some(&int64())));
        assert_eq!(
            typed.iter().map(Scalar::as_int).collect::<Vec<_>>(),
            [None, None, None, None, None, Some(1)]
        );
        assert_eq!(
            texts(&type_of(&rows, &path).unwrap()),
            ["NULL", "NULL", "NULL", "null", "string", "integer"]
        );
        let found = scalars(&exists(&rows, &path).unwrap());
        assert_eq!(
            (&found[0], &found[1..]),
            (&Scalar::Null, &[false, false, true, true, true].map(Scalar::Bool)[..])
        );
    }
}

#[test]
fn a_strict_cast_fails_only_on_selected_rows() {
    let plain = variants(&[r#"{"a":1}"#, r#"{"a":"x"}"#, r#"{"a":null}"#, "{}", "NULL"]);
    let strict = |rows: &Array| get_strict(rows, &"$.a".parse().unwrap(), &int64());
    for rows in [shred(&plain, &object([("a", int64())])).unwrap(), plain] {
        assert_eq!(strict(&rows).unwrap_err().to_string(), r#"the string "x" at $.a cannot be cast to i64"#);
        assert_eq!(scalars(&strict(&rows.take(&[0, 2, 3, 4]).unwrap()).unwrap())[0], Scalar::Int(1));
        let masked = rows.with_validity(Some((0..5).map(|row| row != 1).collect())).unwrap();
        assert_eq!(scalars(&strict(&masked).unwrap())[..2], [Scalar::Int(1), Scalar::Null]);
    }
}

#[test]
fn other_types_are_refused() {
    let root = "$".parse().unwrap();
    let error = vortex_variant::get(&variants(&["[1]"]), &root, Some(&DType::list(int64()))).unwrap_err();
    assert_eq!(error.to_string(), "a Variant cannot be read as list<i64>");
    let error = vortex_variant::get(&Array::from_slice(&[1u8]), &root, None).unwrap_err();
    assert_eq!(error.to_string(), "expected a Variant, found u8");
}
