//! The two efficiency figures, the operations that lower them, and the IPC stream.

mod catalog;
mod decoded;
mod examples;
mod ipc;
mod laziness;
mod retained;

use fastrand::Rng;
use vtx::Array;
use vtx::array::BooleanBuffer;

/// A random slice, filter or take, of few rows or of many.
fn select(array: &Array, random: &mut Rng) -> Array {
    let (len, share) = (array.len(), [0.003, 0.03, 0.3, 0.9][random.usize(..4)]);
    let count = (len as f64 * share).ceil() as usize;
    match random.u8(..3) {
        0 => {
            let start = random.usize(..=len - count);
            array.slice(start..start + count)
        }
        1 => array.filter(&BooleanBuffer::collect_bool(len, |_| random.f64() < share)),
        _ => array.take(&(0..count).map(|_| random.usize(..len)).collect::<Vec<_>>()),
    }
    .unwrap()
}

/// Up to two selections, one after the other.
fn chain(array: &Array, random: &mut Rng) -> Array {
    (0..random.u8(..3)).fold(array.clone(), |array, _| select(&array, random))
}

/// Whether an estimate is within 25% of a count, or both are only a few kilobytes apart.
fn is_honest(estimate: u64, counted: usize) -> bool {
    estimate.abs_diff(counted as u64) <= (counted as u64 / 4).max(4096)
}
