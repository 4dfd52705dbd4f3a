//! The row-by-row kernels of Variant arrays.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use vortex_array::{Array, DType, PType};
use vortex_variant::{Shredding, check_rows, from_json, get, shred, to_json};

const ROWS: usize = 10_000;

fn documents() -> Array {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut document = |id| {
        let (actor, score, tags) =
            (rng.u32(..1_000_000), rng.f32(), [r#""new""#, "null"][..rng.usize(..3)].join(","));
        format!(
            r#"{{"id":{id},"type":"click","actor":{{"id":{actor},"login":"user{actor}"}},"score":{score},"tags":[{tags}]}}"#
        )
    };
    Array::from_strings(&DType::UTF8, (0..ROWS).map(&mut document).collect()).unwrap()
}

fn kernels(criterion: &mut Criterion) {
    let json = documents();
    let plain = from_json(&json).unwrap();
    let schema = Shredding::default().schema_for(&plain).unwrap().unwrap();
    let shredded = shred(&plain, &schema).unwrap();
    let (path, int64) = ("$.actor.id".parse().unwrap(), PType::I64.into());

    let mut group = criterion.benchmark_group("variant");
    group.throughput(Throughput::Elements(ROWS as u64));
    group.bench_function("from_json", |bench| bench.iter(|| from_json(&json).unwrap()));
    group.bench_function("to_json", |bench| bench.iter(|| to_json(&plain).unwrap()));
    group.bench_function("check", |bench| bench.iter(|| check_rows(&plain).unwrap()));
    group.bench_function("get", |bench| bench.iter(|| get(&plain, &path, Some(&int64)).unwrap()));
    group.bench_function("shred", |bench| bench.iter(|| shred(&plain, &schema).unwrap()));
    group.bench_function("unshred", |bench| bench.iter(|| shredded.canonical().unwrap()));
    group.finish();
}

criterion_group!(benches, kernels);
criterion_main!(benches);
