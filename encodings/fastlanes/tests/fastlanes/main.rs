//! Each encoding against plain arrays and hand-built wire forms, and the schemes' choices.

mod encodings;
mod forms;
mod schemes;

use vortex_array::wire::ArrayReader;
use vortex_array::{Array, Buffer, Registry, conformance};

fn registry() -> Registry {
    let mut registry = Registry::default();
    vortex_patched::register(&mut registry);
    vortex_fastlanes::register(&mut registry);
    registry
}

/// The array after a trip through the wire under `editions`, and the IDs that it used, the root's first.
fn round_trip(array: &Array, editions: &[&str]) -> (Array, Vec<&'static str>) {
    let (ids, bytes) = conformance::serialize(array, &registry().editions(editions).unwrap()).unwrap();
    let reader = ArrayReader::new(&registry(), ids.ids());
    (reader.read(&Buffer::copy_of(&bytes), array.dtype(), array.len()).unwrap(), ids.ids().to_vec())
}
