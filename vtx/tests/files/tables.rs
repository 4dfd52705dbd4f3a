//! Generated tables, and short ways to write and compare them.

use std::sync::Arc;

use fastrand::Rng;
use vtx::arrow_array::builder::{Int32Builder, ListBuilder};
use vtx::arrow_array::*;
use vtx::arrow_schema::{DataType, Field};
use vtx::{File, Scan, WriteOptions, Writer};

pub fn table(columns: Vec<(&str, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, column)| (name, column, true)))
        .unwrap()
}

pub fn to_bytes(batches: &[RecordBatch], options: &WriteOptions) -> vtx::Result<Vec<u8>> {
    let mut writer = Writer::new(Vec::new(), batches[0].schema(), vtx::registry(), options)?;
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    Ok(writer.finish()?.0)
}

pub fn from_bytes(bytes: Vec<u8>) -> vtx::Result<File> {
    File::from_source(Arc::new(bytes), vtx::registry())
}

pub fn file_of(batch: &RecordBatch) -> File {
    from_bytes(to_bytes(std::slice::from_ref(batch), &WriteOptions::default()).unwrap()).unwrap()
}

pub fn read(scan: Scan) -> vtx::Result<RecordBatch> {
    Ok(arrow_select::concat::concat_batches(&scan.schema()?, &scan.collect()?)?)
}

pub fn options(compact: bool, editions: &[&str]) -> WriteOptions {
    WriteOptions {
        compact,
        editions: editions.iter().map(|name| name.to_string()).collect(),
        ..Default::default()
    }
}

/// Columns shaped to reach every scheme, with an `id` that numbers the rows.
pub fn mixed(rows: usize, seed: u64) -> RecordBatch {
    let random = std::cell::RefCell::new(Rng::with_seed(seed));
    let below = |limit: i64| random.borrow_mut().i64(0..limit);
    let ints = |make: &dyn Fn(i64) -> Option<i64>| (0..rows as i64).map(make).collect::<Int64Array>();
    let floats =
        |make: &dyn Fn(i64) -> Option<f64>| Arc::new((0..rows as i64).map(make).collect::<Float64Array>());
    let text =
        |make: &dyn Fn(i64) -> Option<String>| Arc::new((0..rows as i64).map(make).collect::<StringArray>());
    let specials = [f64::NAN, -0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY, -f64::NAN];
    let words = ["air", "mail", "a_b", "50%", "ünï", "", "truck"];
    let word = || words[below(7) as usize];
    let mut lists = ListBuilder::new(Int32Builder::new());
    (0..rows).for_each(|_| {
        lists.append_option((below(9) > 0).then(|| (0..below(4)).map(|_| Some(below(99) as i32))))
    });
    let inner = Arc::new(ints(&|row| (below(5) > 0).then_some(row / 100)));
    let present = (0..rows).map(|row| row % 1000 > 50).collect();
    let nested =
        StructArray::new(vec![Field::new("x", DataType::Int64, true)].into(), vec![inner], Some(present));
    let cents = ints(&|_| Some(below(100_000) - 500)).unary::<_, types::Decimal128Type>(i128::from);
    let seconds = ints(&|row| Some((row - 3000) * 600)).reinterpret_cast::<types::TimestampSecondType>();
    table(vec![
        ("id", Arc::new(ints(&Some))),
        ("packed", Arc::new(ints(&|_| Some(if below(100) == 0 { below(1 << 40) } else { below(500) })))),
        ("shifted", Arc::new(ints(&|_| (below(10) > 0).then(|| below(300) - 100)))),
        ("runs", Arc::new(ints(&|row| (row / 9000 != 1).then_some(row / 70 % 40)))),
        ("sparse", Arc::new(ints(&|_| (below(60) == 0).then(|| below(1000))))),
        ("few", Arc::new(ints(&|_| Some(below(5) * 1_000_003)))),
        (
            "price",
            floats(&|row| {
                Some(if below(300) == 0 && row > 9000 {
                    specials[below(6) as usize]
                } else {
                    (row + below(900)) as f64 / 100.0
                })
            }),
        ),
        ("real", floats(&|_| (below(20) > 0).then(|| (below(1 << 50) as f64).sqrt()))),
        ("mode", text(&|_| (below(12) > 0).then(|| word().to_owned()))),
        (
            "note",
            text(&|row| {
                (below(30) > 0).then(|| format!("{} {} {} {}", row / 4000, word(), word(), below(99_999)))
            }),
        ),
        ("long", text(&|row| Some(format!("{}{}", "é".repeat(40), row / 3000)))),
        (
            "flag",
            Arc::new(
                (0..rows).map(|row| (below(7) > 0).then_some(row / 8192 % 2 == 0)).collect::<BooleanArray>(),
            ),
        ),
        ("amount", Arc::new(cents.with_precision_and_scale(15, 2).unwrap())),
        ("time", Arc::new(seconds)),
        ("list", Arc::new(lists.finish())),
        ("nested", Arc::new(nested)),
    ])
}
