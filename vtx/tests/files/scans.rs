//! What an engine can ask of a scan, and the shapes of data that take a way of their own through it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use vtx::arrow_array::cast::AsArray;
use vtx::arrow_array::types::Int64Type;
use vtx::arrow_array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, StringArray, StringViewArray};
use vtx::arrow_schema::DataType;
use vtx::file::Hint;
use vtx::{Scan, col};

use crate::tables::{file_of, read, table};

const ROWS: i64 = 200_000;

fn scattered() -> RecordBatch {
    table(vec![("n", Arc::new(Int64Array::from_iter_values((0..ROWS).map(|row| row * 7919 % 1000))))])
}

fn count(scan: Scan) -> i64 {
    read(scan).unwrap().num_rows() as i64
}

#[test]
fn a_hint_is_applied_only_where_most_rows_fail_it() {
    let (file, tested) = (file_of(&scattered()), Arc::new(AtomicUsize::new(0)));
    let below = |bound: i64| {
        let tested = tested.clone();
        let test = move |columns: Vec<ArrayRef>| {
            tested.fetch_add(columns[0].len(), Relaxed);
            Ok(BooleanArray::from_unary(columns[0].as_primitive::<Int64Type>(), |n| n < bound))
        };
        Hint::Function(vec![(col("n"), DataType::Int64)], Arc::new(test))
    };
    assert_eq!(count(file.scan().hint(below(900))), ROWS);
    assert!(tested.load(Relaxed) < ROWS as usize / 100);
    assert_eq!(count(file.scan().hint(below(10))), ROWS / 100);
    assert_eq!(count(file.scan().filter(col("n").at_least(5)).hint(below(10)).threads(false)), ROWS / 200);
    assert_eq!(count(file.scan().hint(Hint::Condition(col("n").less_than(10)))), ROWS / 100);
}

#[test]
fn columns_come_as_any_type_that_is_stored_alike() {
    let texts = [Some("more than twelve bytes"), None, Some("")];
    let file = file_of(&table(vec![("s", Arc::new(StringArray::from_iter(texts)))]));
    let views = read(file.scan().types([DataType::Utf8View])).unwrap();
    assert_eq!(views.column(0).as_string_view(), &StringViewArray::from_iter(texts));
    let refusal = file.scan().types([DataType::Int64]).schema().unwrap_err();
    assert_eq!(refusal.to_string(), "column 's' of type Utf8 cannot be read as Int64");
}

#[test]
fn a_set_of_near_integers_holds_nothing_else() {
    let values = [i64::MIN, i64::MIN + 1, -65, -1, 0, 63, 64, 127, 128, i64::MAX - 1, i64::MAX];
    let file = file_of(&table(vec![("n", Arc::new(Int64Array::from_iter_values(values)))]));
    for start in [i64::MIN, -65, 0, i64::MAX - 127] {
        let set = [0, 1, 63, 64, 127].map(|step| start + step);
        let found = read(file.scan().filter(col("n").is_in(set))).unwrap();
        let wanted: Vec<_> = values.into_iter().filter(|value| set.contains(value)).collect();
        assert_eq!(found.column(0).as_primitive::<Int64Type>().values()[..], wanted);
    }
}

#[test]
fn labels_of_any_length_come_back_in_runs_or_among_nulls() {
    for longest in [33, 64, 65, 96, 128, 129, 300] {
        let label = |number: usize| {
            format!("é{number}{}", "x".repeat(longest))[..4.max(longest - number % 40 * longest / 40)]
                .to_owned()
        };
        let runs = (0..40_000).map(|row| Some(label(row / 1000)));
        let rare = (0..40_000).map(|row| (row % 5 == 0).then(|| label(row % 37)));
        let batch = table(vec![
            ("runs", Arc::new(runs.collect::<StringArray>())),
            ("rare", Arc::new(rare.collect::<StringArray>())),
        ]);
        assert_eq!(read(file_of(&batch).scan()).unwrap(), batch, "{longest}");
    }
}

#[test]
fn a_part_that_is_split_among_threads_keeps_its_rows_in_order() {
    let mut random = fastrand::Rng::with_seed(3);
    let texts = (0..3001).map(|_| Some((0..600).map(|_| random.alphanumeric()).collect::<String>()));
    let batch = table(vec![("text", Arc::new(texts.collect::<StringArray>()))]);
    assert_eq!(read(file_of(&batch).scan()).unwrap(), batch);
}

#[test]
fn fingerprints_tell_files_apart() {
    let batch = scattered();
    let [first, again, other] = [0, 0, 1].map(|start| file_of(&batch.slice(start, 5000)).fingerprint());
    assert!(first == again && first != other);
}
