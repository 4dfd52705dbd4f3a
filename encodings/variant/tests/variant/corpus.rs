//! Apache's examples of the binary encoding.

use vortex_variant::binary::{Encoder, Metadata, Value};
use vortex_variant::{Shredding, VariantBuilder, check_rows, shred};

use super::*;

const EXAMPLES: [(&str, &str); 29] = [
    ("array_empty", "[]"),
    ("array_nested", r#"[{"id":1,"thing":{"names":["Contrarian","Spider"]}},null,{"id":2,"#),
    ("array_primitive", "[2,1,5,9]"),
    ("long_string", r#""This string is for sure"#),
    ("object_empty", "{}"),
    ("object_nested", r#"{"id":1,"observation":{"location":"In the Volcano","time":"12:34:56","value":{"#),
    (
        "object_primitive",
        r#"{"boolean_false_field":false,"boolean_true_field":true,"double_field":1.23456789,"#,
    ),
    ("primitive_binary", r#""AxM33q2+78r+""#),
    ("primitive_boolean_false", "false"),
    ("primitive_boolean_true", "true"),
    ("primitive_date", r#""2025-04-16""#),
    ("primitive_decimal16", "12345678912345678.90"),
    ("primitive_decimal4", "12.34"),
    ("primitive_decimal8", "12345678.90"),
    ("primitive_double", "1234567890.1234"),
    ("primitive_float", "1234568000.0"),
    ("primitive_int16", "1234"),
    ("primitive_int32", "123456"),
    ("primitive_int64", "1234567890123456789"),
    ("primitive_int8", "42"),
    ("primitive_null", "null"),
    ("primitive_string", r#""This string is longer than 64 bytes"#),
    ("primitive_time", r#""12:33:54.123456""#),
    ("primitive_timestamp", r#""2025-04-16T16:34:56.780+00:00""#),
    ("primitive_timestamp_nanos", r#""2024-11-07T12:33:54.123456789+00:00""#),
    ("primitive_timestampntz", r#""2025-04-16T12:34:56.780""#),
    ("primitive_timestampntz_nanos", r#""2024-11-07T12:33:54.123456789""#),
    ("primitive_uuid", r#""f24f9b64-81fa-49d1-b74e-8c09a6e31c56""#),
    ("short_string", r#""Less than 64 bytes (❤️ with utf8)""#),
];

#[test]
fn every_example_reads_and_survives_shredding() {
    let Some(corpus) = std::env::var_os("VTX_CORPUS") else {
        return eprintln!("skipped: VTX_CORPUS is not set");
    };
    let folder = std::path::Path::new(&corpus).join("parquet-testing/variant");
    for (name, start) in EXAMPLES {
        let [metadata, value] =
            ["metadata", "value"].map(|part| std::fs::read(folder.join(name).with_extension(part)).unwrap());
        let mut builder = VariantBuilder::default();
        builder.push(&metadata, &value).unwrap();
        let plain = builder.finish().unwrap();
        check_rows(&plain).unwrap();
        assert!(json(&plain)[0].starts_with(start), "{name}: {:?}", json(&plain));

        let Some(schema) = Shredding::default().schema_for(&plain).unwrap() else { continue };
        let merged = through_wire(&shred(&plain, &schema).unwrap()).nested().unwrap().children;
        let mut encoder = Encoder::default();
        let expected =
            encoder.encode(&Metadata::read(&metadata).unwrap(), Value::read(&value).unwrap()).unwrap();
        assert_eq!(
            (merged[0].strings().unwrap().get(0), merged[1].strings().unwrap().get(0)),
            expected,
            "{name}"
        );
    }
}
