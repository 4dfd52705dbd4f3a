mod compress;
mod sorted;
mod unary;
mod wire;

use vortex_array::wire::ArrayReader;
use vortex_array::{Array, Buffer, Editions, Registry, Result, conformance};

fn registry() -> Registry {
    let mut registry = Registry::default();
    vortex_fastlanes::register(&mut registry);
    vortex_elias_fano::register(&mut registry);
    registry
}

fn editions() -> Editions {
    registry().editions(&["eliasfano"]).unwrap()
}

/// The array as read back from its serialized form, the wire IDs in that, and its size.
fn round_trip(array: &Array) -> Result<(Array, Vec<&'static str>, usize)> {
    let (ids, bytes) = conformance::serialize(array, &editions())?;
    let read = ArrayReader::new(&registry(), ids.ids()).read(
        &Buffer::copy_of(&bytes),
        array.dtype(),
        array.len(),
    )?;
    Ok((read, ids.ids().to_vec(), bytes.len()))
}
