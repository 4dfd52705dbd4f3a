//! Training and coding, decoding, point reads and comparisons of FSST and OnPair, on one chunk of short text.

use std::ops::Bound;

use criterion::{Criterion, criterion_group, criterion_main};
use vortex_array::{Array, DType, Kind, Predicate, Result};

const ROWS: usize = 128 << 10;

fn comments() -> Array {
    let mut random = fastrand::Rng::with_seed(1);
    let words: Vec<String> =
        (0..500).map(|_| (0..random.usize(2..10)).map(|_| random.lowercase()).collect()).collect();
    let comment = |_| {
        let words =
            (0..random.usize(2..8)).map(|_| words[random.usize(..500) * random.usize(..500) / 500].as_str());
        words.collect::<Vec<_>>().join(" ")
    };
    Array::from_strings(&DType::new(Kind::Utf8, false), (0..ROWS).map(comment).collect()).unwrap()
}

fn bench(criterion: &mut Criterion, name: &str, encode: fn(&Array) -> Result<Array>) {
    let (plain, mut group) = (comments(), criterion.benchmark_group(name));
    group.bench_function("encode", |bencher| bencher.iter(|| encode(&plain).unwrap()));
    let encoded = encode(&plain).unwrap();
    group.bench_function("decode", |bencher| bencher.iter(|| encoded.strings().unwrap()));
    for (name, step) in [("take 4", ROWS / 4), ("take every 10th", 10)] {
        let taken = encoded.take(&(0..ROWS).step_by(step).collect::<Vec<_>>()).unwrap();
        group.bench_function(name, |bencher| bencher.iter(|| taken.strings().unwrap()));
    }
    let value = Bound::Included(plain.strings().unwrap().get(7).to_vec());
    for (name, high) in [("equal", value.clone()), ("at least", Bound::Unbounded)] {
        let predicate = Predicate::Bytes(value.clone(), high);
        group.bench_function(name, |bencher| {
            bencher.iter(|| encoded.test(&predicate, encoded.all()).unwrap())
        });
    }
}

fn benches(criterion: &mut Criterion) {
    bench(criterion, "fsst", vortex_fsst::encode);
    bench(criterion, "onpair", vortex_onpair::encode);
}

criterion_group!(tokens, benches);
criterion_main!(tokens);
