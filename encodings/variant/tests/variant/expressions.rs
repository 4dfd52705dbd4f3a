//! The functions, in projections and filters.

use arrow_schema::TimeUnit;
use vortex_array::expr::{Bound, Expr, col};
use vortex_array::{Result, Temporal};
use vortex_variant::{parse_type, variant_get};

use super::*;

fn evaluate(expr: &str) -> Result<Vec<Scalar>> {
    let table =
        Array::from_fields(4, [("v".to_owned(), variants(&[r#"{"a":1}"#, r#"{"a":"x"}"#, "{}", "NULL"]))])?;
    let root = Bound::root(vortex_array::arrow::field_of("", table.dtype()).into(), table.dtype().clone());
    Ok(scalars(&root.bind(&expr.parse()?, &registry())?.evaluate(&table, table.all())?))
}

#[test]
fn functions_compose() {
    use Scalar::{Bool, Int, Null};
    assert_eq!(
        evaluate("variant_get(variant_get(v, '$.a'), '$', 'int8')").unwrap(),
        [Int(1), Null, Null, Null]
    );
    assert_eq!(
        evaluate("variant_get(v, '$.a', 'string') LIKE 'x%'").unwrap(),
        [Null, Bool(true), Null, Null]
    );
    assert_eq!(
        evaluate("NOT variant_exists(v, '$.a')").unwrap(),
        [Bool(false), Bool(false), Bool(true), Null]
    );
    assert_eq!(evaluate("variant_typeof(v)").unwrap()[2..], ["object".into(), Null]);
}

#[test]
fn a_guard_keeps_a_strict_cast_from_other_rows() {
    let strict = "variant_get_strict(v, '$.a', 'int64') = 1";
    assert!(evaluate(strict).unwrap_err().to_string().contains("cannot be cast"));
    let guarded = evaluate(&format!("variant_typeof(v, '$.a') = 'integer' AND {strict}")).unwrap();
    assert_eq!(guarded, [Scalar::Bool(true), Scalar::Bool(false), Scalar::Null, Scalar::Null]);
}

#[test]
fn misuse_is_explained() {
    for (expr, reason) in [
        ("variant_get(v)", "the arguments are"),
        ("variant_get(v, 1)", "the arguments are"),
        ("variant_get_strict(v, '$')", "the arguments are"),
        ("variant_get('{}', '$')", "expected a Variant"),
        ("variant_get(v, '$[*]')", "position 3"),
        ("variant_get(v, '$', 'int65')", "unknown type"),
    ] {
        let error = evaluate(expr).unwrap_err().to_string();
        assert!(error.contains(reason), "{expr}: {error}");
    }
}

#[test]
fn every_type_has_a_name() {
    let times = [
        Temporal::Days,
        Temporal::DateMillis,
        Temporal::Time(TimeUnit::Second),
        Temporal::Timestamp(TimeUnit::Nanosecond, None),
        Temporal::Timestamp(TimeUnit::Millisecond, Some("Europe/Oslo".into())),
    ];
    let numbers = PType::ALL.into_iter().filter(|&ptype| ptype != PType::F16).map(DType::from);
    let others = [
        DType::BOOL,
        DType::UTF8,
        DType::BINARY,
        DType::decimal(50, -2).unwrap(),
        parse_type("UUID").unwrap(),
    ];
    for dtype in numbers.chain(times.map(DType::from)).chain(others) {
        let Expr::Call(_, arguments) = variant_get(col("v"), "$", Some(&dtype)).unwrap() else { panic!() };
        assert_eq!(
            parse_type(arguments[2].to_string().trim_matches('\'')).unwrap(),
            dtype.with_nullable(true)
        );
    }
}
