//! Four kinds of sorted sequence, shared by the benchmarks.

use fastrand::Rng;

pub const SHAPES: [&str; 4] = ["dense", "runs", "even", "clustered"];

/// `len` sorted values of the named shape, the same on every call.
pub fn sorted(shape: &str, len: usize) -> Vec<u64> {
    let gap: fn(&mut Rng) -> u64 = match shape {
        "dense" => |rng| rng.u64(1..=2),
        "runs" => |rng| if rng.u8(..16) == 0 { rng.u64(1..10_000) } else { 0 },
        "even" => |rng| rng.u64(..2000),
        "clustered" => |rng| if rng.u16(..1000) == 0 { rng.u64(..1 << 32) } else { rng.u64(1..=8) },
        _ => panic!("no shape is named {shape}"),
    };
    let (mut rng, mut value) = (Rng::with_seed(len as u64), 0);
    let mut next = || {
        value += gap(&mut rng);
        value
    };
    (0..len).map(|_| next()).collect()
}

/// `count` random rows below `len`, in no order.
pub fn random_rows(len: usize, count: usize) -> Vec<usize> {
    let mut rng = Rng::with_seed(1);
    (0..count).map(|_| rng.usize(..len)).collect()
}

/// `count` values to search for. Each lies between two random neighbours, so clusters get their share.
pub fn probes(values: &[u64], count: usize) -> Vec<u64> {
    let mut rng = Rng::with_seed(2);
    random_rows(values.len() - 1, count).iter().map(|&row| rng.u64(values[row]..=values[row + 1])).collect()
}
