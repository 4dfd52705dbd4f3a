//! Has the reference implementation write the lane-layout arrays of `testdata/patched`.

use reference_array::arrays::{Patched, PrimitiveArray};
use reference_array::dtype::NativePType;
use reference_array::optimizer::ArrayOptimizer;
use reference_array::patches::Patches;
use reference_array::serde::SerializeOptions;
use reference_array::session::ArraySessionExt;
use reference_array::{ArrayContext, IntoArray, VortexSessionExecute, array_session};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Writes rows `start..` of `inner`, in which patch number `k` sets row `rows[k]` to `200 + k`.
fn write<T: NativePType + From<u8>>(
    name: &str,
    inner: PrimitiveArray,
    rows: &[u32],
    start: usize,
) -> Result<()> {
    let session = array_session();
    session.arrays().register(Patched);
    let context = &mut session.create_execution_ctx();
    let len = inner.len();
    let indices = PrimitiveArray::from_iter(rows.iter().copied()).into_array();
    let values = PrimitiveArray::from_iter((200..).take(rows.len()).map(<T as From<u8>>::from)).into_array();
    let patches = Patches::new(len, 0, indices, values, None, context)?;
    let array = Patched::from_array_and_patches(inner.into_array(), &patches, context)?.into_array();
    let array = array.slice(start..len)?.optimize()?;

    let ids = ArrayContext::empty();
    let parts = array.serialize(&ids, &session, &SerializeOptions { offset: 0, include_padding: true })?;
    let bytes: Vec<u8> = parts.iter().flat_map(|part| part.iter().copied()).collect();
    std::fs::write(format!("{}/../../testdata/patched/{name}.bin", env!("CARGO_MANIFEST_DIR")), bytes)?;
    println!("{name}: {}, {} rows, IDs {:?}", array.dtype(), array.len(), ids.to_ids());
    Ok(())
}

fn main() -> Result<()> {
    let rows = |len: u32| (0..len).map(|row| (row % 100) as u8);
    write::<u32>("reversed", PrimitiveArray::from_iter(rows(130).map(u32::from)), &[31, 62, 93, 124], 0)?;
    write::<u64>("wide", PrimitiveArray::from_iter(rows(60).map(u64::from)), &[0, 15, 16, 17, 59], 0)?;
    write::<u8>("sliced", PrimitiveArray::from_iter(rows(3200)), &[7, 1030, 1500, 1505, 2047, 3072], 1100)
}
