use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use vortex_array::conformance::{assert_same, serialize};
use vortex_array::wire::ArrayReader;
use vortex_array::{Array, BooleanBuffer, Buffer, ByteSource, DType, PType, Result, Scalar};
use vortex_patched::Patched;

use crate::{registry, round_trip};

/// Zeros, except that every `stride`-th row holds its own number.
fn sparse(len: u32, stride: usize) -> Result<Array> {
    let rows = Array::from_slice(&(0..len).step_by(stride).collect::<Vec<_>>());
    Patched::from_rows(Array::constant(rows.dtype(), 0.into(), len as usize)?, rows.clone(), rows)
}

#[test]
fn a_slice_is_written_with_its_dead_patches() -> Result<()> {
    let slice = sparse(5000, 100)?.slice(1150..3250)?;
    let (read, ids) = round_trip(&slice, &["patched"]);
    assert_eq!(ids[0], "vortex.patched_v2");
    assert_eq!(read.downcast::<Patched>().unwrap().offset(), 126);
    assert_eq!(*read.child(Patched::CHUNK_OFFSETS).values::<u32>()?, [11, 21, 31, 41]);
    assert_eq!(read.child(Patched::VALUES).len(), 50);
    assert_same(&read, &slice);
    Ok(())
}

#[test]
fn without_the_family_a_slice_is_lowered_to_its_live_patches() -> Result<()> {
    let array = sparse(5000, 100)?;
    let (read, ids) = round_trip(&array.slice(1150..3250)?, &[]);
    assert_eq!((ids[0], read.child(Patched::VALUES).len()), ("vortex.sparse", 21));
    assert_same(&read, &array.slice(1150..3250)?);
    assert_eq!(round_trip(&array.slice(101..200)?, &[]).1, ["vortex.constant"]);
    Ok(())
}

#[test]
fn a_mask_above_the_patches_hides_them_too() -> Result<()> {
    for hidden in [7, 100] {
        let masked =
            sparse(3000, 100)?.with_validity(Some(BooleanBuffer::collect_bool(3000, |row| row != hidden)))?;
        assert_same(&round_trip(&masked, &["patched"]).0, &masked);
        assert_same(&round_trip(&masked, &[]).0, &masked);
    }
    Ok(())
}

struct Counting(Buffer, AtomicUsize);

impl ByteSource for Counting {
    fn size(&self) -> usize {
        self.0.len()
    }

    fn read(&self, range: Range<usize>) -> Result<&[u8]> {
        self.1.fetch_add(range.len(), Ordering::Relaxed);
        self.0.read(range)
    }
}

#[test]
fn a_point_read_fetches_one_chunk_of_the_patches() -> Result<()> {
    let array = sparse(300_000, 10)?;
    for editions in [&["patched"][..], &[]] {
        let (ids, bytes) = serialize(&array, &registry().editions(editions)?)?;
        let source = Arc::new(Counting(Buffer::copy_of(&bytes), 0.into()));
        let reader = ArrayReader::new(&registry(), ids.ids());
        let read = reader.read(&Buffer::lazy(source.clone()), array.dtype(), array.len())?;
        assert_eq!(*read.take(&[200_000, 51, 299_990])?.values::<u32>()?, [200_000, 0, 299_990]);
        assert_eq!(*read.slice(10_239..10_242)?.values::<u32>()?, [0, 10_240, 0]);
        let fetched = source.1.load(Ordering::Relaxed);
        assert!(fetched < bytes.len() / 20, "{fetched} of {} bytes", bytes.len());
        let expected = (0..300_000u32).map(|row| if row % 10 == 0 { row } else { 0 });
        assert!(read.values::<u32>()?.iter().copied().eq(expected));
    }
    Ok(())
}

/// Checks a sample of `testdata/patched`, whose README gives the rule for its rows.
fn check_lane_sample(bytes: &[u8], ptype: PType, rows: Range<usize>, patched: &[usize]) -> Result<Array> {
    let (reader, dtype) =
        (ArrayReader::new(&registry(), ["vortex.patched", "vortex.primitive"]), DType::from(ptype));
    let array = reader.read(&Buffer::copy_of(bytes), &dtype, rows.len())?;
    let value = |row| patched.iter().position(|&at| at == row).map_or(row % 100, |patch| 200 + patch);
    let expected = Array::from_scalars(&dtype, rows.map(|row| Scalar::Int(value(row) as i128)))?;
    vortex_array::conformance::check(&registry(), &array, &expected);
    assert_eq!(round_trip(&array, &["patched"]).1[0], "vortex.patched_v2");
    Ok(array)
}

#[test]
fn lanes_that_reverse_the_rows_are_sorted() -> Result<()> {
    let bytes = include_bytes!("../../../../testdata/patched/reversed.bin");
    let array = check_lane_sample(bytes, PType::U32, 0..130, &[31, 62, 93, 124])?;
    assert_eq!(*array.child(Patched::INDICES).values::<u16>()?, [31, 62, 93, 124]);
    Ok(())
}

#[test]
fn wide_values_have_sixteen_lanes() -> Result<()> {
    let bytes = include_bytes!("../../../../testdata/patched/wide.bin");
    check_lane_sample(bytes, PType::U64, 0..60, &[0, 15, 16, 17, 59]).map(drop)
}

#[test]
fn lanes_sliced_mid_chunk_skip_a_dead_patch() -> Result<()> {
    let bytes = include_bytes!("../../../../testdata/patched/sliced.bin");
    let array = check_lane_sample(bytes, PType::U8, 1100..3200, &[7, 1030, 1500, 1505, 2047, 3072])?;
    let patched = array.downcast::<Patched>().unwrap();
    assert_eq!((patched.offset(), patched.view()?.live(0..array.len())), (76, 1..5));
    Ok(())
}
