//! Small inputs on which other implementations have gone wrong.

use std::sync::Arc;

use vtx::array::Scalar;
use vtx::arrow_array::cast::AsArray;
use vtx::arrow_array::*;
use vtx::arrow_schema::{DataType, Field, Schema};
use vtx::{Error, col};

use crate::tables::{file_of, read, table};

/// The value of a condition at each row of a column named `a`.
fn truths(column: impl Array + 'static, condition: &str) -> Vec<Option<bool>> {
    let file = file_of(&table(vec![("a", Arc::new(column))]));
    let projected = read(file.scan().project([("is".into(), condition.parse().unwrap())])).unwrap();
    let truths: Vec<_> = projected.column(0).as_boolean().iter().collect();
    let kept = read(file.scan().filter(condition.parse().unwrap())).unwrap().num_rows();
    assert_eq!(kept, truths.iter().filter(|truth| **truth == Some(true)).count(), "{condition}");
    truths
}

const T: Option<bool> = Some(true);
const F: Option<bool> = Some(false);

#[test]
fn a_field_of_a_null_struct_row_is_null() {
    let fields = vec![Field::new("x", DataType::Int32, false)];
    let column =
        StructArray::new(fields.into(), vec![Arc::new(Int32Array::from(vec![1]))], Some(vec![false].into()));
    let field = read(
        file_of(&table(vec![("a", Arc::new(column.clone()))]))
            .scan()
            .project([("x".into(), col("a").field("x"))]),
    )
    .unwrap();
    assert!(field.schema().field(0).is_nullable() && field.column(0).is_null(0));
    assert_eq!(truths(column, "a.x IS NULL"), [T]);
}

#[test]
fn shortened_string_bounds_are_flagged_and_prune_nothing_wrongly() {
    let strings = ["a", "b", "c"].map(|last| "x".repeat(99) + last);
    let column = StringArray::from(strings.to_vec());
    assert!(!file_of(&table(vec![("a", Arc::new(column.clone()))])).column_stats(0).unwrap().exact);
    let whole =
        vtx::Array::from_arrow(&vtx::registry(), &(Arc::new(column.clone()) as _), &vtx::array::DType::UTF8)
            .unwrap()
            .compute_stats()
            .unwrap();
    assert_eq!((whole.min, whole.max), (Some(Scalar::from(&*strings[0])), Some(Scalar::from(&*strings[2]))));
    assert_eq!(truths(column, &format!("a >= '{}'", strings[2])), [F, F, T]);
}

#[test]
fn time_units_and_zones_are_reconciled() {
    let dates = Date64Array::from(vec![915_148_800_000, 1_704_067_200_000]);
    assert_eq!(truths(dates, "a > TIMESTAMP '2020-01-01 00:00:00.000000001'"), [F, T]);
    let before_1970 = TimestampMillisecondArray::from(vec![-500, 0]);
    assert_eq!(truths(before_1970, "a = '1969-12-31 23:59:59.5'"), [T, F]);
    let new_york = TimestampSecondArray::from(vec![0, 5 * 3600]).with_timezone("America/New_York");
    assert_eq!(truths(new_york.clone(), "a = DATE '1970-01-01'"), [F, T]);
    assert_eq!(truths(new_york, "a = '1970-01-01T00:00:00Z'"), [T, F]);
    assert_eq!(
        truths(DurationMillisecondArray::from(vec![89_999, 90_000]), "a >= INTERVAL '90 seconds'"),
        [F, T]
    );
}

#[test]
fn literals_compare_by_value() {
    assert_eq!(truths(Int8Array::from(vec![-128, 127]), "a < 1000"), [T, T]);
    assert_eq!(truths(Int32Array::from(vec![1, 2]), "a = 1.5 OR a > 1.5"), [F, T]);
    assert_eq!(truths(UInt64Array::from(vec![0, u64::MAX]), "a > -1 AND a < 18446744073709551615"), [T, F]);
    assert_eq!(truths(Float32Array::from(vec![59.5, 60.5]), "a > 60"), [F, T]);
    assert_eq!(truths(Float64Array::from(vec![9_007_199_254_740_992.0]), "a < 9007199254740993"), [T]);
    let prices = Decimal128Array::from(vec![5, 6]).with_precision_and_scale(4, 2).unwrap();
    assert_eq!(truths(prices, "a <= 0.055 AND a < 1e99"), [T, F]);
}

#[test]
fn a_uuid_compares_with_its_text() {
    let ids = FixedSizeBinaryArray::try_from_iter([0x0a, 0xa0].map(u128::to_be_bytes).iter()).unwrap();
    let field = Field::new("a", DataType::FixedSizeBinary(16), false);
    let field = field.with_metadata([("ARROW:extension:name", "arrow.uuid")]);
    let file = file_of(&RecordBatch::try_new(Schema::new(vec![field]).into(), vec![Arc::new(ids)]).unwrap());
    let found = |text: &str| read(file.scan().filter(col("a").equals(text))).map(|batch| batch.num_rows());
    assert_eq!(found("00000000-0000-0000-0000-00000000000A").unwrap(), 1);
    assert!(found("+0000000-0000-0000-0000-00000000000a").is_err());
}

#[test]
fn nan_is_the_greatest_float_and_zeros_are_equal() {
    let floats = || Float64Array::from(vec![-f64::NAN, f64::INFINITY, -0.0]);
    assert_eq!(truths(floats(), "a > DOUBLE 'inf'"), [T, F, F]);
    assert_eq!(truths(floats(), "a = DOUBLE 'NaN' OR a = 0"), [T, F, T]);
}

#[test]
fn logic_has_three_values() {
    let flags = DictionaryArray::new(
        Int8Array::from(vec![Some(0), Some(1), None]),
        Arc::new(BooleanArray::from(vec![true, false])),
    );
    assert_eq!(truths(flags, "a AND FALSE"), [F, F, F]);
    assert_eq!(truths(Int32Array::from(vec![1, 9]), "a BETWEEN NULL AND 5"), [None, F]);
    assert_eq!(truths(Int32Array::from(vec![1, 9]), "a NOT IN (1, NULL)"), [F, None]);
    assert_eq!(truths(NullArray::new(1), "a = 'x' OR a NOT LIKE 'x%'"), [None]);
}

#[test]
fn tables_without_rows_or_columns_keep_their_shape() {
    let nested = Field::new("s", DataType::Struct(vec![Field::new("x", DataType::Utf8, true)].into()), true);
    let no_rows = RecordBatch::new_empty(Schema::new(vec![nested]).into());
    let five = RecordBatchOptions::new().with_row_count(Some(5));
    let no_columns = RecordBatch::try_new_with_options(Schema::empty().into(), vec![], &five).unwrap();
    for batch in [no_rows, no_columns] {
        assert_eq!(read(file_of(&batch).scan()).unwrap(), batch);
    }
}

#[test]
fn wrong_requests_say_what_is_wrong() {
    let file = file_of(&crate::tables::mixed(10, 0));
    assert!(matches!(file.scan().take([1, 10]).collect(), Err(Error::OutOfBounds { index: 10, len: 10 })));
    let message = |filter: &str| {
        filter.parse().and_then(|filter| file.scan().filter(filter).collect()).unwrap_err().to_string()
    };
    assert!(message("Prise > 1").contains("'Prise'; the nearest names are ['price'"));
    assert!(message("mode > 1").contains("of type utf8 with the integer 1"));
    assert!(message("id = note").contains("'id' of type i64 with 'note' of type utf8"));
    assert!(message("id > ").contains("position 6"));
    assert!(message("note = X'+1'").contains("not hexadecimal"));
    assert!(message(&"(".repeat(100_000)).contains("nested more than"));
    let tests_of_tests = |depth| format!("{}id = 1{}", "(".repeat(depth), ") IS TRUE".repeat(depth));
    assert!(message(&tests_of_tests(60)).contains("more than 5 deep"));
    assert_eq!(file.scan().filter(tests_of_tests(4).parse().unwrap()).collect().unwrap()[0].num_rows(), 1);
}
