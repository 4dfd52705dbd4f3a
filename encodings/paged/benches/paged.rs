//! Compressing, scanning and point reads of pco and zstd, on one chunk.

use criterion::{Criterion, criterion_group, criterion_main};
use vortex_array::{Array, BooleanBuffer, DType, Kind, Result};

const ROWS: usize = 128 << 10;

fn bench(criterion: &mut Criterion, name: &str, plain: &Array, encode: fn(&Array) -> Result<Array>) {
    let mut group = criterion.benchmark_group(name);
    group.bench_function("encode", |bencher| bencher.iter(|| encode(plain).unwrap()));
    // A node keeps pages that are read again, so each read gets a new one.
    let (fresh, size) = (|| encode(plain).unwrap(), criterion::BatchSize::PerIteration);
    group.bench_function("decode", |bencher| {
        bencher.iter_batched(fresh, |array| array.canonical().unwrap(), size)
    });
    group.bench_function("one row", |bencher| {
        bencher.iter_batched(fresh, |array| array.scalar_at(777).unwrap(), size)
    });
}

fn benches(criterion: &mut Criterion) {
    let mut random = fastrand::Rng::with_seed(1);
    let times: Vec<i64> = (0..ROWS as i64).map(|row| row * 1000 + random.i64(0..50)).collect();
    let valid = BooleanBuffer::collect_bool(ROWS, |_| random.u8(..10) > 0);
    let lines = times.iter().map(|time| format!("{time} GET /items/{} 200", time % 997)).collect();
    let lines = Array::from_strings(&DType::new(Kind::Utf8, false), lines).unwrap();
    let times = Array::from_slice(&times);
    bench(criterion, "pco", &times, vortex_pco::encode);
    bench(criterion, "pco with nulls", &times.with_validity(Some(valid)).unwrap(), vortex_pco::encode);
    bench(criterion, "zstd", &lines, vortex_zstd::encode);
}

criterion_group!(paged, benches);
criterion_main!(paged);
