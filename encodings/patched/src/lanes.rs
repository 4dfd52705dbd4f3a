//! Reads `vortex.patched`, which groups each chunk's patches by lane. No other code knows about lanes.

use vortex_array::wire::Varints;
use vortex_array::{Array, BufferMut, PType, Result, WireNode, ensure};

use crate::view::check_offsets;
use crate::{CHUNK, Nulls, Patched};

/// This form is re-sorted as it is read, so the size that a node may claim is bounded.
const MAX_ROWS: usize = 1 << 26;

pub(crate) fn read(node: &WireNode) -> Result<Array> {
    let meta = Varints::parse(node.metadata())?;
    let (count, lanes, offset) = (meta.size(1)?, meta.size(2)?, meta.size(3)?);
    node.ptype()?;
    node.expect_children(4)?;
    ensure!(offset < CHUNK, Corrupt, "offset {offset} is not below {CHUNK}");
    ensure!((1..=128).contains(&lanes), Corrupt, "{lanes} lanes");
    ensure!(node.len() <= MAX_ROWS, TooLarge, "more than {MAX_ROWS} rows in one lane-layout array");
    let inner = node.child(0, node.dtype(), node.len())?;
    let lane_offsets =
        node.child(1, &PType::U32.into(), (offset + node.len()).div_ceil(CHUNK) * lanes + 1)?;
    let (indices, values) = (node.child(2, &PType::U16.into(), count)?, node.child(3, node.dtype(), count)?);

    let chunk_offsets: BufferMut<u32> = lane_offsets.values()?.iter().step_by(lanes).copied().collect();
    let owned = check_offsets(&chunk_offsets, count)?;
    let (mut sorted, mut order) = (BufferMut::<u16>::default(), BufferMut::<usize>::default());
    for ends in chunk_offsets.windows(2) {
        let patches = ends[0] as usize..ends[1] as usize;
        let mut chunk: Vec<_> =
            indices.ints::<u16>(patches.clone().into())?.iter().copied().zip(patches).collect();
        chunk.sort_unstable();
        ensure!(chunk.is_sorted_by(|a, b| a.0 < b.0), Corrupt, "two patches of one row");
        sorted.extend(chunk.iter().map(|patch| patch.0));
        order.extend(chunk.iter().map(|patch| patch.1));
    }
    let chunk_offsets: BufferMut<u32> = chunk_offsets.iter().map(|end| end - owned.start as u32).collect();
    let values = values.take_shared(&order.freeze())?;
    Patched::lazy([inner, sorted.into(), values, chunk_offsets.into()], offset, Nulls::FromInner)
}
