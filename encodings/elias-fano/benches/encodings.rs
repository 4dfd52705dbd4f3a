//! Both encodings on four shapes. Unary gets what it holds within Elias-Fano: the rows in each bucket.

mod shapes;

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use vortex_array::{Array, Result};
use vortex_elias_fano::{EliasFano, Unary, intersect};

const LEN: usize = 1 << 17;
const QUERIES: usize = 1000;

fn bench_encoding(
    criterion: &mut Criterion,
    name: String,
    plain: &Array,
    encode: fn(&Array) -> Result<Option<Array>>,
) {
    let array = encode(plain).unwrap().unwrap();
    let rows = shapes::random_rows(array.len(), QUERIES);
    let read = |row: usize| drop(black_box(array.scalar_at(row).unwrap()));
    let middle = array.len() / 3..array.len() / 3 + QUERIES;
    criterion
        .benchmark_group(name)
        .bench_function("encode", |b| b.iter(|| encode(plain).unwrap()))
        .bench_function("decode", |b| b.iter(|| array.values::<u64>().unwrap()))
        .bench_function("random_reads", |b| b.iter(|| rows.iter().copied().for_each(read)))
        .bench_function("sequential_reads", |b| b.iter(|| middle.clone().for_each(read)))
        .bench_function("take", |b| b.iter(|| array.take(&rows).unwrap().values::<u64>().unwrap()))
        .bench_function("slice_decode", |b| {
            b.iter(|| array.slice(middle.clone()).unwrap().values::<u64>().unwrap())
        });
}

fn encodings(criterion: &mut Criterion) {
    for shape in shapes::SHAPES {
        let values = shapes::sorted(shape, LEN);
        let plain = Array::from_slice(&values);
        let array = EliasFano::encode(&plain).unwrap().unwrap();
        bench_encoding(criterion, format!("elias_fano/{shape}"), &plain, EliasFano::encode);
        bench_encoding(
            criterion,
            format!("unary/{shape}"),
            &array.child(0).canonical().unwrap(),
            Unary::encode,
        );

        let (rows, mut probes) = (shapes::random_rows(LEN, QUERIES), shapes::probes(&values, QUERIES));
        let reader = EliasFano::reader::<u64>(&array).unwrap();
        let mut group = criterion.benchmark_group(format!("reader/{shape}"));
        group.bench_function("get", |b| b.iter(|| rows.iter().filter_map(|&row| reader.get(row)).max()));
        group.bench_function("successor", |b| {
            b.iter(|| probes.iter().filter_map(|&x| reader.successor(x)).max())
        });
        probes.sort();
        let few = EliasFano::encode(&Array::from_slice(&probes)).unwrap().unwrap();
        let few = EliasFano::reader(&few).unwrap();
        group.bench_function("intersect", |b| b.iter(|| intersect(&reader, &few)));
    }
}

criterion_group!(benches, encodings);
criterion_main!(benches);
