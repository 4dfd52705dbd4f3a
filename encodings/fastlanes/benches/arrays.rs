//! Reading a million bit-packed values under patches, and in the other block encodings.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use vortex_array::{Array, Predicate, Result};
use vortex_fastlanes::{BitPacked, BlockFrames, Delta, FrameOfReference, Rle};
use vortex_patched::Patched;

const LEN: usize = 1 << 20;

fn patched(share: f64) -> Result<Array> {
    let mut random = fastrand::Rng::with_seed(1);
    let values: Vec<u32> = (0..LEN).map(|_| random.u32(..1024)).collect();
    let rows = Array::from_slice(&(0..LEN as u32).filter(|_| random.f64() < share).collect::<Vec<_>>());
    Patched::from_rows(BitPacked::encode(&Array::from_slice(&values))?, rows.clone(), rows)
}

fn arrays() -> Result<[(&'static str, Array); 6]> {
    let rising = Array::from_slice(&(0..LEN as u32).map(|row| 1000 + row / 3).collect::<Vec<_>>());
    let pack = |_, child: &Array| FrameOfReference::encode(child);
    Ok([
        ("patched_1_percent", patched(0.01)?),
        ("patched_10_percent", patched(0.1)?),
        ("frame", FrameOfReference::encode(&rising)?),
        ("block_frames", BlockFrames::encode(&rising)?),
        ("delta", Delta::encode(&rising, pack)?),
        ("rle", Rle::encode(&rising, pack)?),
    ])
}

fn read(criterion: &mut Criterion) {
    let mut random = fastrand::Rng::with_seed(2);
    let rows: Vec<usize> = (0..1000).map(|_| random.usize(..LEN)).collect();
    for (name, array) in arrays().unwrap() {
        let (mut group, array) = (criterion.benchmark_group(name), black_box(array));
        group.throughput(Throughput::Elements(LEN as u64));
        group.bench_function("decode", |bencher| bencher.iter(|| array.values::<u32>().unwrap()));
        let range = Predicate::Int(500, 5000);
        group.bench_function("compare", |bencher| bencher.iter(|| array.test(&range, array.all()).unwrap()));
        group.throughput(Throughput::Elements(rows.len() as u64));
        group.bench_function("take", |bencher| {
            bencher.iter(|| array.take(&rows).unwrap().values::<u32>().unwrap())
        });
    }
}

criterion_group!(benches, read);
criterion_main!(benches);
