//! Wire forms that other writers produce and ours does not.

use vortex_array::conformance::{assert_same, serialize};
use vortex_array::wire::ArrayReader;
use vortex_array::{Array, Buffer, DType, Editions, Encoding, Out, PType, Result, Rows, Scalar, Wire};
use vortex_fastlanes::{BitPacked, Delta};

use crate::registry;

/// A node that is written exactly as given.
#[derive(Debug)]
struct Verbatim(&'static str, Vec<u8>);

impl Encoding for Verbatim {
    fn name(&self) -> &'static str {
        "verbatim"
    }

    fn decode(&self, _: &Array, _: Rows, _: Out) -> Result<()> {
        unreachable!("it is only written")
    }

    fn write(&self, this: &Array, _: &Editions) -> Result<Option<Wire>> {
        let wire = Wire::new(self.0).metadata(&self.1).children(this.children());
        Ok(Some(this.buffers().iter().fold(wire, |wire, buffer| wire.buffer(buffer.clone(), 8))))
    }
}

fn read(wire: Wire, dtype: impl Into<DType>, len: usize) -> Result<Array> {
    let (dtype, buffers) = (dtype.into(), wire.buffers.into_iter().map(|(buffer, _)| buffer).collect());
    let node = Array::new(Verbatim(wire.id, wire.metadata), dtype.clone(), len, wire.children, buffers);
    let (ids, bytes) = serialize(&node, &registry().all_editions()?)?;
    ArrayReader::new(&registry(), ids.ids()).read(&Buffer::copy_of(&bytes), &dtype, len)
}

#[test]
fn an_old_frame_has_an_unsigned_child() -> Result<()> {
    let reference = Scalar::Int(-100).to_wire(&PType::I8.into(), &registry().all_editions()?);
    let child = Array::constant(&PType::U8.into(), 200.into(), 2)?;
    let array = read(Wire::new("fastlanes.for").metadata(&reference).children(&[child]), PType::I8, 2)?;
    assert_same(&array, &Array::from_slice(&[100i8, 100]));
    Ok(())
}

#[test]
fn interior_patches_may_have_an_offset_and_chunk_offsets() -> Result<()> {
    let packed = BitPacked::encode(&Array::from_slice(&[1u16, 2, 3, 0, 1]))?.buffer(0).clone();
    let patches = vortex_array::wire::Varints::encode(&[(1, 1), (2, 5000), (3, 1), (4, 1), (5, 0)]);
    let valid = vortex_array::BooleanBuffer::from(vec![false, true, true]).into();
    let children =
        [Array::from_slice(&[5001u16]), Array::from_slice(&[999u16]), Array::from_slice(&[0u8]), valid];
    let wire = Wire::new("fastlanes.bitpacked").varints(&[(1, 2), (2, 2)]).message(3, &patches);
    let array =
        read(wire.buffer(packed, 2).children(&children), DType::from(PType::U16).with_nullable(true), 3)?;
    assert_same(&array, &Array::from_scalars(array.dtype(), [Scalar::Null, 999.into(), 1.into()])?);
    Ok(())
}

#[test]
fn delta_takes_a_validity_child_without_its_flag() -> Result<()> {
    let delta = Delta::encode(&Array::from_slice(&[5u32, 7, 4, 9]), |_, child| Ok(child.clone()))?;
    let wire = Wire::new("fastlanes.delta").varints(&[(1, 1024), (2, 1)]).children(delta.children());
    let valid = vortex_array::BooleanBuffer::from(vec![true, false, true]).into();
    let array = read(wire.children(&[valid]), DType::from(PType::U32).with_nullable(true), 3)?;
    assert_same(&array, &Array::from_scalars(array.dtype(), [7.into(), Scalar::Null, 9.into()])?);
    Ok(())
}

#[test]
fn the_indices_of_a_block_with_one_run_are_ignored() -> Result<()> {
    let read_with = |second_block: u8| {
        let indices = Array::from_slice(&[[200u8; 1024], [second_block; 1024]].concat());
        let children = [Array::from_slice(&[10i32, 20, 30]), indices, Array::from_slice(&[7u8, 8])];
        read(
            Wire::new("fastlanes.rle").varints(&[(1, 3), (2, 2048), (4, 2), (6, 1023)]).children(&children),
            PType::I32,
            2,
        )
    };
    assert_eq!(*read_with(1)?.values::<i32>()?, [10, 30]);
    assert!(read_with(2)?.values::<i32>().unwrap_err().to_string().contains("run 2 is outside a block of 2"));
    Ok(())
}
