//! One chunk of 64-bit values through each encoding, over plain children.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use vortex_arithmetic::{DateTimeParts, Sequence, ZigZag};
use vortex_array::{Array, PType, Result, Temporal, Values};

const ROWS: usize = 1 << 17;

fn arithmetic(criterion: &mut Criterion) {
    let mut random = fastrand::Rng::with_seed(1);
    let values: Values<i64> = (0..ROWS).map(|_| random.i64(-1 << 50..1 << 50)).collect();
    let timestamp = Temporal::Timestamp(arrow_schema::TimeUnit::Microsecond, None).into();
    let (timestamps, integers) = (Array::from_values(&timestamp, values.clone()).unwrap(), values.into());

    let mut group = criterion.benchmark_group("arithmetic");
    group.throughput(Throughput::Elements(ROWS as u64));
    let mut bench = |name: &str, encode: &dyn Fn() -> Result<Array>| {
        let encoded = encode().unwrap();
        group.bench_function(format!("{name}_encode"), |bencher| bencher.iter(encode));
        group.bench_function(format!("{name}_decode"), |bencher| bencher.iter(|| encoded.values::<i64>()));
    };
    bench("zigzag", &|| ZigZag::encode(&integers));
    bench("datetime", &|| DateTimeParts::encode(&timestamps));
    let sequence = Sequence::try_new(&PType::I64.into(), 5, 3, ROWS).unwrap();
    group.bench_function("sequence_decode", |bencher| bencher.iter(|| sequence.values::<i64>()));
}

criterion_group!(benches, arithmetic);
criterion_main!(benches);
