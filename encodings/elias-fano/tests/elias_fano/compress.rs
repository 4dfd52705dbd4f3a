//! What the compressor picks.

use fastrand::Rng;
use vortex_array::{Array, BooleanBuffer};
use vortex_btrblocks::Compressor;

use crate::{registry, round_trip};

/// The wire IDs of the compressed array, which must read back equal, and its serialized size.
fn compressed(plain: &Array, editions: &[&str]) -> (Vec<&'static str>, usize) {
    let registry = registry();
    let array =
        Compressor::new(&registry, registry.editions(editions).unwrap(), false).compress(plain).unwrap();
    let (read, ids, bytes) = round_trip(&array).unwrap();
    assert!(read.same_rows(plain).unwrap());
    (ids, bytes)
}

fn is_ours(id: &&str) -> bool {
    id.ends_with("unary") || id.ends_with("elias_fano")
}

#[test]
fn sorted_columns_get_elias_fano_only_when_the_family_is_on() {
    let (mut rng, mut value) = (Rng::with_seed(1), -100_000);
    let mut next = || {
        value += rng.i64(0..50);
        value
    };
    let values: Vec<i64> = (0..20_480).map(|_| next()).collect();
    let plain = Array::from_slice(&values);
    let with_nulls =
        plain.with_validity(Some(BooleanBuffer::collect_bool(plain.len(), |row| row % 9 > 0))).unwrap();
    for (plain, bits) in [(plain.nullable(), 6.8), (with_nulls, 7.8), (plain, 6.8)] {
        let (ids, bytes) = compressed(&plain, &["eliasfano"]);
        assert!(ids.contains(&"vtx.elias_fano") && (8 * bytes) as f64 <= bits * 20_480., "{ids:?}: {bytes}");
        assert!(!compressed(&plain, &[]).0.iter().any(is_ours));
    }
}

#[test]
fn unary_is_picked_only_where_it_wins() {
    let mut rng = Rng::with_seed(2);
    let geometric: Vec<u32> = (0..8192).map(|_| rng.u32(1..).trailing_zeros()).collect();
    assert_eq!(compressed(&Array::from_slice(&geometric), &["eliasfano"]).0, ["vortex.unary"]);
    let uniform: Vec<u32> = (0..8192).map(|_| rng.u32(..16)).collect();
    assert!(!compressed(&Array::from_slice(&uniform), &["eliasfano"]).0.iter().any(is_ours));
}
