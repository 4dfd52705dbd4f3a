//! JSON goes to Variant and back without loss, and bad input is an error.

use vortex_variant::binary::{Encoder, JsonError, MAX_DEPTH, Metadata, Value, write_json};

fn round_trip(json: &str) -> Result<(String, &'static str), JsonError> {
    let mut encoder = Encoder::default();
    let (metadata, value) = encoder.encode_json(json.as_bytes())?;
    let (metadata, value) = (Metadata::read(metadata).unwrap(), Value::read(value).unwrap());
    value.validate(&metadata).unwrap();
    let mut out = Vec::new();
    write_json(&metadata, value, &mut out).unwrap();
    Ok((String::from_utf8(out).unwrap(), value.type_name()))
}

#[test]
fn numbers_keep_their_digits() {
    for (json, kind) in [
        ("0", "integer"),
        ("-128", "integer"),
        ("128", "integer"),
        ("-32769", "integer"),
        ("2147483648", "integer"),
        ("-9223372036854775808", "integer"),
        ("9223372036854775808", "decimal"),
        ("100000000000000000000000", "decimal"),
        ("-99999999999999999999999999999999999999", "decimal"),
        ("0.1", "double"),
        ("2.0", "double"),
        ("-0.0", "double"),
        ("0.30000000000000004", "double"),
        ("1e300", "double"),
        ("1.5e-9", "double"),
        ("1.50", "decimal"),
        ("0.00", "decimal"),
        ("0.30000000000000005", "decimal"),
        ("9007199254740993.0", "decimal"),
        ("0.10000000000000000000", "decimal"),
        ("-0.12345678901234567890123456789012345678", "decimal"),
    ] {
        assert_eq!(round_trip(json).unwrap(), (json.to_owned(), kind));
    }
}

#[test]
fn other_spellings_keep_their_value_or_the_nearest_double() {
    for (json, printed) in [
        ("-0", "-0.0"),
        ("1E+3", "1000.0"),
        ("0e99999999999", "0.0"),
        ("1e-99999999999", "0.0"),
        ("1.234567890123457e18", "1234567890123457000.0"),
        ("1.2345678901234567890123e5", "123456.78901234567890123"),
        ("100000000000000000000000000000000000001", "1e38"),
        ("0.333333333333333333333333333333333333333", "0.3333333333333333"),
        (r#" { "b" : [ ] , "a\u0041" : "\ud83d\ude00\/\b" } "#, r#"{"aA":"😀/\u0008","b":[]}"#),
    ] {
        assert_eq!(round_trip(json).unwrap().0, printed);
    }
}

#[test]
fn large_containers_round_trip() {
    for count in [255, 256, 257, 70_000] {
        let fields: Vec<_> = (0..count).map(|n| format!(r#""a long key {n:05}":[{n}]"#)).collect();
        let json = format!("[{{{}}},{}]", fields.join(","), vec!["null"; count].join(","));
        assert_eq!(round_trip(&json).unwrap().0, json);
    }
}

#[test]
fn bad_json_is_located() {
    for (json, offset, reason) in [
        ("", 0, "expected a value"),
        ("[1,]", 3, "expected a value"),
        ("NaN", 0, "expected a value"),
        ("01", 1, "more text"),
        ("1\0", 1, "more text"),
        ("1.", 2, "digit"),
        ("[1e999]", 1, "range of a double"),
        (r#"{"a":1,"\u0061":2}"#, 18, "repeats a key"),
        (r#"{"a" 1}"#, 5, "':'"),
        (r#"{"a":1,}"#, 7, "key"),
        (r#""\ud800x""#, 1, "escape"),
        (r#""\'""#, 1, "escape"),
        ("\"a\nb\"", 2, "control"),
        ("\"abc", 4, "not closed"),
    ] {
        let error = round_trip(json).unwrap_err();
        assert!(error.offset == offset && error.reason.contains(reason), "{json}: {error}");
    }
    assert_eq!(Encoder::default().encode_json(b"\"a\xff\"").unwrap_err().offset, 2);
}

#[test]
fn nesting_stops_at_the_limit() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(round_trip(&nested(MAX_DEPTH)).unwrap().0, nested(MAX_DEPTH));
    for depth in [MAX_DEPTH + 1, 50_000] {
        assert!(
            round_trip(&nested(depth)).unwrap_err().reason.contains(&format!("depth limit of {MAX_DEPTH}"))
        );
    }
}
