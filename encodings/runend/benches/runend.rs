//! One chunk of integers, in short runs and in long ones.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use vortex_array::{Array, Predicate, Values};
use vortex_runend::RunEnd;

const ROWS: usize = 1 << 17;

fn runs(criterion: &mut Criterion) {
    for longest in [7, 200] {
        let mut random = fastrand::Rng::with_seed(1);
        let rows = (0i64..).flat_map(|run| std::iter::repeat_n(run, random.usize(1..=longest)));
        let plain: Array = rows.take(ROWS).collect::<Values<_>>().into();
        let encoded = RunEnd::encode(&plain).unwrap();
        let few = encoded.take(&[5, 40_000, 90_000, 130_000]).unwrap();

        let mut group = criterion.benchmark_group(format!("runs_up_to_{longest}"));
        group.throughput(Throughput::Elements(ROWS as u64));
        group.bench_function("encode", |bencher| bencher.iter(|| RunEnd::encode(&plain).unwrap()));
        group.bench_function("decode", |bencher| bencher.iter(|| encoded.values::<i64>().unwrap()));
        group.bench_function("test", |bencher| {
            bencher.iter(|| encoded.test(&Predicate::Int(100, 900), encoded.all()).unwrap());
        });
        group.throughput(Throughput::Elements(few.len() as u64));
        group.bench_function("take", |bencher| bencher.iter(|| few.values::<i64>().unwrap()));
    }
}

criterion_group!(benches, runs);
criterion_main!(benches);
