//! Each kernel on 4,096 values, which stay in the first-level cache.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use vortex_fastlanes_kernels::{BLOCK, Word, packed_len};

const LEN: usize = 4 * BLOCK;

#[repr(align(64))]
struct Aligned<T>(T);

fn kernels<T: Word>(criterion: &mut Criterion, width: usize) {
    let mut rng = fastrand::Rng::with_seed(1);
    let values = &Aligned(std::array::from_fn::<T, LEN, _>(|_| T::from(rng.u64(..1 << width)).unwrap())).0;
    let out = &mut Aligned([T::zero(); LEN]).0;
    let packed = &mut Aligned([0; 8 * LEN]).0[..packed_len(LEN, width)];
    let indices: Vec<usize> = (0..LEN).map(|_| rng.usize(..LEN)).collect();
    let mut bits = [0; LEN / 64];
    let mut bases = vec![T::zero(); T::LANES];
    T::pack(values, width, T::zero(), packed);

    let mut group = criterion.benchmark_group(format!("u{}_{width}_bits", T::WIDTH));
    group.throughput(Throughput::Elements(LEN as u64));
    let mut bench = |name: &str, run: &mut dyn FnMut()| {
        group.bench_function(name, |bencher| bencher.iter(&mut *run));
    };
    bench("pack", &mut || T::pack(black_box(values), width, T::zero(), packed));
    bench("unpack", &mut || T::unpack(black_box(packed), width, T::one(), 0, out));
    bench("gather", &mut || T::gather(black_box(packed), width, T::one(), &indices, 0, out));
    bench("test_range", &mut || T::test_range(black_box(packed), width, T::one()..=values[0], &mut bits));
    bench("find_outliers", &mut || T::find_outliers(black_box(values), width, T::zero(), &mut Vec::new()));
    bench("bounds", &mut || _ = black_box(T::bounds(black_box(values), T::zero())));
    bench("delta_encode", &mut || {
        for (values, deltas) in values.as_chunks().0.iter().zip(out.as_chunks_mut().0) {
            T::delta_encode(black_box(values), &mut bases, deltas);
        }
    });
    bench("delta_decode", &mut || {
        out.as_chunks_mut().0.iter_mut().for_each(|block| T::delta_decode(black_box(&bases), block));
    });
}

fn all(criterion: &mut Criterion) {
    kernels::<u8>(criterion, 3);
    kernels::<u16>(criterion, 11);
    kernels::<u32>(criterion, 17);
    kernels::<u64>(criterion, 23);
}

criterion_group!(benches, all);
criterion_main!(benches);
