//! The kernels of the core, the compressor and the file, each through a column that leans on it.

use std::sync::Arc;

use criterion::{Criterion, criterion_group, criterion_main};
use vtx::arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use vtx::{Expr, File, WriteOptions, Writer};

const ROWS: usize = 1 << 17;

/// Each column with a condition on it.
fn columns() -> Vec<(&'static str, ArrayRef, &'static str)> {
    let mut random = fastrand::Rng::with_seed(0);
    let picks: Vec<i64> = (0..ROWS).map(|_| random.i64(0..300)).collect();
    let ints = |of: fn(i64) -> Option<i64>| {
        Arc::new(picks.iter().map(|&pick| of(pick)).collect::<Int64Array>()) as _
    };
    let labels = |width: usize, picks: &[i64]| {
        Arc::new(picks.iter().map(|pick| Some(format!("{pick:>width$}"))).collect::<StringArray>()) as _
    };
    let mut sorted = picks.clone();
    sorted.sort_unstable();
    vec![
        ("small_integers", ints(Some), "c IN (3, 5, 7, 11, 13, 17)"),
        ("scattered_integers", ints(|pick| Some(pick << 40 | pick)), "c < c"),
        ("patched_integers", ints(|pick| Some(if pick < 3 { pick << 30 } else { pick })), "c > 1000"),
        ("mostly_null", ints(|pick| (pick < 9).then_some(pick * 1_000_003)), "c IS NOT NULL"),
        (
            "plain_floats",
            Arc::new((0..ROWS).map(|_| f64::from_bits(random.u64(..) >> 2)).collect::<Float64Array>()),
            "c > 1",
        ),
        ("short_labels", labels(6, &picks), "c LIKE '%7'"),
        ("long_labels", labels(60, &picks), "c > '2'"),
        (
            "ids",
            Arc::new((0..ROWS).map(|row| Some(format!("order-{:x}", row * 7919))).collect::<StringArray>()),
            "c < 'order-2'",
        ),
        (
            "rare_notes",
            Arc::new(
                picks
                    .iter()
                    .zip(0..)
                    .map(|(&pick, row)| (pick < 60).then(|| format!("note {row}")))
                    .collect::<StringArray>(),
            ),
            "c IS NULL",
        ),
        (
            "documents",
            Arc::new(picks.chunks(ROWS / 8).map(|words| Some(format!("{words:?}"))).collect::<StringArray>()),
            "c LIKE '%7, 7%'",
        ),
        ("label_runs", labels(60, &sorted), "c IS NULL"),
    ]
}

fn write(batch: &RecordBatch) -> Vec<u8> {
    let mut writer =
        Writer::new(Vec::new(), batch.schema(), vtx::registry(), &WriteOptions::default()).unwrap();
    writer.write(batch).unwrap();
    writer.finish().unwrap().0
}

fn jobs(criterion: &mut Criterion) {
    for (name, column, condition) in columns() {
        let batch = RecordBatch::try_from_iter([("c", column)]).unwrap();
        let (bytes, condition) = (Arc::new(write(&batch)), condition.parse::<Expr>().unwrap());
        let scan = || File::from_source(bytes.clone(), vtx::registry()).unwrap().scan().threads(false);
        let rows = || (0..batch.num_rows() as u64).step_by(1301);
        let mut group = criterion.benchmark_group(name);
        group.bench_function("write", |bencher| bencher.iter(|| write(&batch)));
        group.bench_function("scan", |bencher| bencher.iter(|| scan().collect().unwrap()));
        group.bench_function("filter", |bencher| {
            bencher.iter(|| scan().filter(condition.clone()).collect().unwrap())
        });
        group.bench_function("take", |bencher| bencher.iter(|| scan().take(rows()).collect().unwrap()));
    }
}

criterion_group!(benches, jobs);
criterion_main!(benches);
