//! The figures should take the same time at any length, and compacting a slice time in proportion to the slice.

#[path = "../tests/efficiency/catalog.rs"]
mod catalog;

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use vtx::array::BooleanBuffer;

const ENCODINGS: [&str; 7] = ["plain", "alp", "runend", "varbin", "fsst", "dict_strings", "list"];

fn efficiency(criterion: &mut Criterion) {
    for (name, make) in catalog::CATALOG.iter().filter(|entry| ENCODINGS.contains(&entry.0)) {
        for len in [20_000, 2_000_000] {
            let whole = make(len).unwrap();
            let half = whole.filter(&BooleanBuffer::collect_bool(len, |row| row % 2 == 0)).unwrap();
            let mut group = criterion.benchmark_group(format!("{name}_{len}"));
            group.bench_function("figures", |bencher| bencher.iter(|| whole.footprint().unwrap()));
            group.bench_function("figures_of_filter", |bencher| bencher.iter(|| half.footprint().unwrap()));
            for rows in [10, 1000, 100_000].into_iter().filter(|&rows| 20 * rows <= len) {
                let slice = whole.slice(len / 2..len / 2 + rows).unwrap();
                group.bench_function(BenchmarkId::new("compact", rows), |bencher| {
                    bencher.iter(|| slice.compact(3.0).unwrap());
                });
            }
        }
    }
}

criterion_group!(benches, efficiency);
criterion_main!(benches);
