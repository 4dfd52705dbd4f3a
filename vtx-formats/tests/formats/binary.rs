use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, DictionaryArray, RecordBatch, StructArray, TimestampSecondArray};
use arrow_schema::Schema;
use parquet::basic::LogicalType;
use parquet::file::metadata::ParquetMetaDataReader;
use vtx_formats::{Format, ReadOptions, WriteOptions};

use crate::{read, read_all, refusal, text, write};

const FORMATS: [Format; 3] = [Format::Parquet, Format::Arrow, Format::ArrowStream];

fn events() -> RecordBatch {
    let batch =
        read(Format::Ndjson, "{\"u\":{\"metadata\":[1],\"k\":2},\"v\":1}\n{\"v\":{\"a\":\"x\"}}\n{}\n").batch;
    let nested: ArrayRef = Arc::new(StructArray::from(batch.clone()));
    let outer = RecordBatch::try_from_iter([("nested", nested.clone())]).unwrap().schema();
    let fields = [batch.schema().fields().to_vec(), outer.fields().to_vec()].concat();
    let schema = Schema::new(fields).with_metadata([("origin", "test")]);
    RecordBatch::try_new(schema.into(), [batch.columns(), &[nested]].concat()).unwrap()
}

fn bytes(format: Format, batches: &[RecordBatch]) -> Vec<u8> {
    write(format, batches, &WriteOptions::default()).unwrap()
}

#[test]
fn types_and_metadata_come_back() {
    for format in FORMATS {
        for batch in [events(), events().slice(0, 0)] {
            assert_eq!(read(format, bytes(format, std::slice::from_ref(&batch))).batch, batch);
        }
    }
}

#[test]
fn parquet_marks_variant_columns_for_other_programs() {
    let file = bytes::Bytes::from(bytes(Format::Parquet, &[events()]));
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    let columns = metadata.file_metadata().schema().get_fields();
    let is_variant = |group: &parquet::schema::types::TypePtr| {
        matches!(group.get_basic_info().logical_type_ref(), Some(LogicalType::Variant(_)))
    };
    assert_eq!(columns.iter().map(is_variant).collect::<Vec<_>>(), [false, true, false]);
    assert_eq!(columns[2].get_fields().iter().map(is_variant).collect::<Vec<_>>(), [false, true]);
}

#[test]
fn parquet_gets_milliseconds_for_seconds() {
    let column: ArrayRef = Arc::new(TimestampSecondArray::from(vec![86_400]));
    let table = read(
        Format::Parquet,
        bytes(Format::Parquet, &[RecordBatch::try_from_iter([("t", column)]).unwrap()]),
    );
    assert_eq!(
        (table.types(), table.json()),
        ("timestamp[ms]".into(), "{\"t\":\"1970-01-02T00:00:00\"}\n".into())
    );
}

#[test]
fn dictionaries_may_change_between_batches() {
    let batch = |values: [Option<&str>; 3]| {
        let column: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::from_iter(values));
        RecordBatch::try_from_iter_with_nullable([("d", column, true)]).unwrap()
    };
    let batches = [batch([Some("a"), None, Some("b")]), batch([Some("c"), Some("b"), Some("c")])];
    for format in FORMATS {
        assert_eq!(text(Format::Csv, &read(format, bytes(format, &batches)).batch), "d\na\n\nb\nc\nb\nc\n");
    }
}

#[test]
fn dictionary_values_that_look_alike_stay_apart() {
    let lines = "{\"d\":[\"a, b\"]}\n{\"d\":[\"a\",\"b\"]}\n{\"d\":[null]}\n{\"d\":[\"\"]}\n{\"d\":[]}\n";
    let lists = read(Format::Ndjson, lines).batch.column(0).clone();
    let column: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::new((0..5).collect(), lists));
    let file = bytes(Format::Arrow, &[RecordBatch::try_from_iter([("d", column)]).unwrap()]);
    assert_eq!(read(Format::Arrow, file).json(), lines);
}

#[test]
fn inputs_must_have_the_same_columns() {
    let file = |csv: &str| bytes(Format::Parquet, &[read(Format::Csv, csv).batch]);
    let both = |second| read_all(Format::Parquet, &[&file("a\n1\n"), &file(second)], &ReadOptions::default());
    assert_eq!(both("a\n2\n").unwrap().json(), "{\"a\":1}\n{\"a\":2}\n");
    assert_eq!(
        both("a\nx\n").err().unwrap().to_string(),
        "in: it has string in column \"a\", but in has int64"
    );
}

#[test]
fn a_truncated_or_foreign_file_is_refused() {
    for format in FORMATS {
        let file = bytes(format, &[events()]);
        assert!(refusal(format, &file[..file.len() - 20], &ReadOptions::default()).starts_with("in: "));
        assert!(refusal(format, "a,b\n1,2\n", &ReadOptions::default()).starts_with("in: not a"));
    }
}
