use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder, UnionBuilder};
use arrow_array::types::{Float64Type, Int32Type};
use arrow_array::{
    ArrayRef, BinaryArray, Decimal128Array, Float32Array, RecordBatch, RunArray, TimestampSecondArray,
};
use vtx_formats::{Format, WriteOptions, write_table};

use crate::{read, text, write};

#[test]
fn every_type_prints() {
    let mut map = MapBuilder::new(None, Int32Builder::new(), StringBuilder::new());
    map.keys().append_value(1);
    map.values().append_value("x");
    map.append(true).unwrap();
    let mut union = UnionBuilder::new_dense();
    union.append::<Float64Type>("f", 0.5).unwrap();
    let columns: [(&str, ArrayRef); 7] = [
        ("price", Arc::new(Decimal128Array::from(vec![-150]).with_precision_and_scale(5, 2).unwrap())),
        ("nan", Arc::new(Float32Array::from(vec![f32::NAN]))),
        ("at", Arc::new(TimestampSecondArray::from(vec![0]).with_timezone("America/New_York"))),
        ("bytes", Arc::new(BinaryArray::from_vec(vec![b"\x00\xff"]))),
        ("map", Arc::new(map.finish())),
        ("union", Arc::new(union.build().unwrap())),
        ("runs", Arc::new(RunArray::<Int32Type>::from_iter(["r"]))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let json = r#"{"price":-1.50,"nan":"NaN","at":"1969-12-31T19:00:00-05:00","bytes":"00ff","map":{"1":"x"},"union":0.5,"runs":"r"}"#;
    assert_eq!(text(Format::Ndjson, &batch).trim_end(), json);
    let csv = r#"-1.50,NaN,1969-12-31T19:00:00-05:00,00ff,"{""1"":""x""}",0.5,r"#;
    assert_eq!(text(Format::Csv, &batch).lines().nth(1), Some(csv));
}

#[test]
fn a_table_aligns_and_keeps_text_inert() {
    let batch = read(Format::Csv, "n,\x1b[1m\n5,日本\n,\"a\nb, and a great deal more\"\n").batch;
    let mut out = Vec::new();
    write_table(&batch.schema(), [Ok(batch.clone())].into_iter(), &mut out, Some(10)).unwrap();
    let expected =
        ["    n  \\u{1b}[1m", "int64  string", "─────  ──────────", "    5  日本", " null  a\\nb, and…"];
    assert_eq!(String::from_utf8(out).unwrap().lines().collect::<Vec<_>>(), expected);
}

#[test]
fn csv_for_a_spreadsheet_holds_no_formula() {
    let batch = read(Format::Csv, "=a,n\n=1+2,-1\nNA,\n").batch;
    let options = WriteOptions { spreadsheet: true, null: "NA".into(), ..Default::default() };
    assert_eq!(
        write(Format::Csv, &[batch], &options).unwrap(),
        "\u{feff}'=a,n\n'=1+2,-1\n\"NA\",NA\n".as_bytes()
    );
}
