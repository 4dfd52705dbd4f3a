//! One chunk of floats through each encoding, over plain children.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use vortex_alp::{Alp, AlpRd};
use vortex_array::{Array, Result, Values};

const ROWS: usize = 1 << 17;

fn floats(criterion: &mut Criterion) {
    let mut random = fastrand::Rng::with_seed(1);
    let prices: Vec<_> = (0..ROWS).map(|_| f64::from(random.u16(..)) / 100.0).collect();
    let reals: Vec<_> = (0..ROWS).map(|_| random.f64().ln()).collect();

    let mut group = criterion.benchmark_group("floats");
    group.throughput(Throughput::Elements(ROWS as u64));
    let mut bench = |name: &str, encode: fn(&Array) -> Result<Array>, values: &[f64]| {
        let singles: Values<f32> = values.iter().map(|&value| value as f32).collect();
        for plain in [Array::from_slice(values), singles.into()] {
            let (encoded, name) = (encode(&plain).unwrap(), format!("{name}_{}", plain.dtype()));
            group.bench_function(format!("{name}_encode"), |bencher| bencher.iter(|| encode(&plain)));
            group.bench_function(format!("{name}_decode"), |bencher| bencher.iter(|| encoded.canonical()));
        }
    };
    bench("alp", Alp::encode, &prices);
    bench("alprd", AlpRd::encode, &reals);
}

criterion_group!(benches, floats);
criterion_main!(benches);
